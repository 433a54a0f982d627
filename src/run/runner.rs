//! One runner, as its parent sees it.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use indexmap::IndexSet;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;

use super::linux::{self, ParentSocket, SharedFile};
use super::wire::{self, Greeting, Layout, Reply, Request, Setup};
use super::{Call, Failure, Kind, Outcome, Settings};
use crate::error::{Code, Error, Result};
use crate::value::Value;

/// Copies of more than this would hold up the executor's other tasks.
const QUICK_COPY_BYTES: usize = 1 << 20;

/// Dropping it kills the process.
pub struct Runner {
    child: Child,
    socket: BufReader<ParentSocket>,
    shared: Arc<SharedFile>,
    greeting: Option<Greeting>,
    /// The keys of the programs that it most likely has loaded, oldest first.
    loaded: IndexSet<String>,
    sound: bool,
}

impl Runner {
    pub fn start(settings: &Settings, kind: Kind) -> Result<Self> {
        let (child, socket, shared) = wire::frame(&Setup { runtime: settings.runtime.clone(), kind })
            .and_then(|setup| linux::spawn(settings, &setup))
            .map_err(|error| {
                Error::new(
                    Code::Internal,
                    format!("cannot start {} as a runner: {error}", settings.executable.display()),
                )
            })?;
        let (socket, shared) = (BufReader::new(socket), Arc::new(shared));
        Ok(Self { child, socket, shared, greeting: None, loaded: IndexSet::new(), sound: true })
    }

    pub fn has_loaded(&self, key: &str) -> bool {
        self.loaded.contains(key)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Whether it can take another call.
    pub fn is_sound(&self) -> bool {
        self.sound
    }

    pub async fn greet(&mut self) -> Greeting {
        if let Some(greeting) = &self.greeting {
            return greeting.clone();
        }
        let greeting = match self.receive::<Greeting>().await {
            Ok(greeting) => greeting,
            Err(error) => Err(self.explain(error, "the runner, before it was ready,").await),
        };
        self.sound = greeting.is_ok();
        self.greeting.insert(greeting).clone()
    }

    pub async fn call(&mut self, call: Call) -> Result<Outcome, Failure> {
        let Call { program, entry, arguments, profile, tunables, most_result_bytes, timeout: _ } = call;
        let (layouts, elements) = arguments.into_iter().map(split).collect::<Result<(Vec<_>, Vec<_>)>>()?;
        self.greet().await?;
        self.loaded.shift_remove(&program.key);
        self.loaded.insert(program.key.clone());
        self.loaded.drain(..self.loaded.len().saturating_sub(wire::LOADED_PROGRAMS));
        let request = Request { program, entry, arguments: layouts, profile, tunables, most_result_bytes };
        match self.exchange(&request, elements).await {
            Ok(result) => result.inspect_err(|failure| self.sound = failure.error.code != Code::Crashed),
            Err(error) => Err(self.explain(error, "the program").await.into()),
        }
    }

    async fn exchange(&mut self, request: &Request, elements: Vec<Vec<u8>>) -> io::Result<Result<Outcome, Failure>> {
        let sent = elements.iter().map(Vec::len).sum();
        self.copy(sent, move |shared| {
            elements.iter().try_fold(0, |offset, bytes| shared.write(bytes, offset).map(|()| offset + bytes.len()))
        })
        .await?;
        self.socket.write_all(&wire::frame(request)?).await?;

        let (layouts, rest) = match self.receive::<Reply>().await? {
            Ok(success) => (success.results, Ok((success.timings, success.report))),
            Err(failure) => (Vec::new(), Err(failure)),
        };
        let received = wire::total_bytes(&layouts).map_err(io::Error::other)?;
        let results = self.copy(sent.max(received), move |shared| collect(shared, layouts, received)).await?;
        Ok(rest.map(|(timings, report)| Outcome { results, timings, report }))
    }

    async fn copy<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce(&SharedFile) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        if bytes <= QUICK_COPY_BYTES {
            return work(&self.shared);
        }
        let shared = self.shared.clone();
        tokio::task::spawn_blocking(move || work(&shared)).await?
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut header = [0; 4];
        self.socket.read_exact(&mut header).await?;
        let mut body = wire::frame_body(header)?;
        self.socket.read_exact(&mut body).await?;
        Ok(serde_json::from_slice(&body)?)
    }

    async fn explain(&mut self, error: io::Error, subject: &str) -> Error {
        self.sound = false;
        let ended =
            matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
        if ended && let Ok(status) = self.child.wait().await {
            return Error::new(Code::Crashed, format!("{subject} {}", linux::describe_end(status)));
        }
        Error::new(Code::Internal, format!("cannot talk to the runner: {error}"))
    }
}

fn split(value: Value) -> Result<(Layout, Vec<u8>)> {
    let layout = Layout { elem: value.elem, shape: value.shape };
    if layout.bytes()? != value.bytes.len() {
        let message = format!("{} bytes do not make a value of shape {:?}", value.bytes.len(), layout.shape);
        return Err(Error::new(Code::ArgumentShape, message));
    }
    Ok((layout, value.bytes))
}

fn collect(shared: &SharedFile, layouts: Vec<Layout>, total: usize) -> io::Result<Vec<Value>> {
    let size = shared.size()?;
    if size < total {
        return Err(io::Error::other("the results are shorter than their shapes"));
    }
    let (mut offset, mut values) = (0, Vec::with_capacity(layouts.len()));
    for layout in layouts {
        let bytes = shared.read(layout.bytes().map_err(io::Error::other)?, offset)?;
        offset += bytes.len();
        values.push(Value { elem: layout.elem, shape: layout.shape, bytes });
    }
    if size > wire::KEPT_SHARED_BYTES {
        shared.empty()?;
    }
    Ok(values)
}
