//! The runner's own process: it loads programs and answers requests.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::library::{Context, Held, Module, Runtime};
use super::linux::{self, ChildSocket, Window};
use super::wire::{self, Greeting, Layout, Reply, Request, Setup, Success};
use super::{Artifact, Failure, Kind, Timings, check_result_bytes};
use crate::error::{Code, Error, Result};
use crate::ir::ValueType;

/// After this long without a request, pooled memory goes back to the system.
const IDLE: Duration = Duration::from_secs(60);

/// Serves the parent on standard input, until it goes away.
pub fn runner_main() -> ExitCode {
    if let Err(error) = serve()
        && !matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset)
    {
        eprintln!("error: a runner must be started by Kenaz, and this one cannot go on: {error}");
    }
    ExitCode::FAILURE
}

fn serve() -> io::Result<()> {
    let (socket, mut window) = linux::become_runner()?;
    let mut socket = BufReader::new(socket);
    let setup: Setup = receive(&mut socket)?;
    match Runtime::open(&setup.runtime) {
        Ok(runtime) => runtime.with_big_stack(&mut || converse(&runtime, setup.kind, &mut socket, &mut window)),
        Err(error) => socket.get_mut().write_all(&wire::frame(&Greeting::Err(error))?),
    }
}

fn converse(runtime: &Runtime, kind: Kind, socket: &mut BufReader<ChildSocket>, window: &mut Window) -> io::Result<()> {
    let context = Context::new(runtime, kind).ok_or(ErrorKind::OutOfMemory)?;
    let greeting: Greeting = (kind != Kind::Cpu).then(|| context.device()).transpose();
    socket.get_mut().write_all(&wire::frame(&greeting)?)?;
    if greeting.is_err() {
        return Ok(());
    }
    context.prepare();

    let mut programs = Programs { context: &context, loaded: IndexMap::new() };
    socket.get_ref().set_read_timeout(Some(IDLE))?;
    loop {
        match socket.fill_buf().map_err(|error| error.kind()) {
            Err(ErrorKind::WouldBlock) => context.clear_caches(),
            Err(ErrorKind::Interrupted) => {}
            _ => {
                let reply = answer(&mut programs, window, receive(socket)?);
                socket.get_mut().write_all(&wire::frame(&reply)?)?;
                window.close_if_over(wire::KEPT_SHARED_BYTES);
            }
        }
    }
}

fn receive<T: DeserializeOwned>(socket: &mut impl Read) -> io::Result<T> {
    let mut header = [0; 4];
    socket.read_exact(&mut header)?;
    let mut body = wire::frame_body(header)?;
    socket.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}

fn answer(programs: &mut Programs, window: &mut Window, request: Request) -> Reply {
    let mut clock = Instant::now();
    let mut lap = || {
        let began = std::mem::replace(&mut clock, Instant::now());
        clock - began
    };
    let context = programs.context;
    let module = programs.load(&request.program)?;
    module.tune(&request.tunables)?;
    let entry = module.entry(request.entry)?;
    check_arguments(&entry.params, &request.arguments)?;
    let load = lap();

    let recording = context.record(request.profile);
    let arguments = split(window, &request.arguments)?
        .map(|(layout, bytes)| context.upload(layout, bytes))
        .collect::<Result<Vec<_>, _>>()?;
    let upload = lap();

    // SAFETY: the arguments have the types of the parameters.
    let results = unsafe { entry.run(&arguments)? };
    let run = lap();

    let layouts = results.iter().map(Held::layout).collect_vec();
    check_result_bytes(wire::total_bytes(&layouts)?, request.most_result_bytes)?;
    for (result, (_, bytes)) in results.iter().zip(split(window, &layouts)?) {
        result.download(bytes)?;
    }
    let timings = Timings { load, upload, run, download: lap() };
    Ok(Success { results: layouts, timings, report: recording.finish() })
}

fn check_arguments(params: &[ValueType], arguments: &[Layout]) -> Result<()> {
    if params.len() != arguments.len() {
        let message = format!("expected {} arguments, but got {}", params.len(), arguments.len());
        return Err(Error::new(Code::ArgumentCount, message));
    }
    let differs =
        |(ty, layout): (&ValueType, &Layout)| ty.elem != layout.elem || layout.shape.len() != usize::from(ty.rank);
    match params.iter().zip(arguments).position(differs) {
        Some(k) => Err(Error::new(Code::ArgumentType, format!("argument {} must have type {}", k + 1, params[k]))),
        None => Ok(()),
    }
}

/// Each value with its part of the shared file.
fn split<'a>(
    window: &'a mut Window,
    layouts: &'a [Layout],
) -> Result<impl Iterator<Item = (&'a Layout, &'a mut [u8])>> {
    let total = wire::total_bytes(layouts)?;
    let mut rest = window
        .open(total)
        .map_err(|error| Error::new(Code::OutOfMemory, format!("cannot share {total} bytes of values: {error}")))?;
    Ok(layouts.iter().map_while(move |layout| Some((layout, rest.split_off_mut(..layout.bytes().ok()?)?))))
}

struct Programs<'a> {
    context: &'a Context<'a>,
    /// By key. The last to be used is last.
    loaded: IndexMap<String, Module<'a>>,
}

impl<'a> Programs<'a> {
    fn load(&mut self, program: &Artifact) -> Result<&Module<'a>, Failure> {
        let module = match self.loaded.shift_remove(&program.key) {
            Some(module) => module,
            None => {
                // The loader would give what it already has under this path, even if the file is new.
                self.loaded.retain(|_, module| module.path != program.object);
                self.loaded.drain(..self.loaded.len().saturating_sub(wire::LOADED_PROGRAMS - 1));
                Module::load(self.context, program)?
            }
        };
        Ok(self.loaded.entry(program.key.clone()).or_insert(module))
    }
}
