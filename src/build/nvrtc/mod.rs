//! NVRTC, which is a library. It runs in warm children, so that it can crash or be killed at the cost of one build.

mod locate;
mod worker;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::key::{FileIdentity, Key};
use super::pool::Pool;
use crate::error::{Code, Error, Result};
pub(super) use locate::toolkits;
pub use worker::worker_main;

/// The hidden subcommand that must lead to [`worker_main`]. It takes the library's path.
pub const SUBCOMMAND: &str = "nvrtc-worker";

/// Floating point stays IEEE, apart from fused multiply and add. nvcc takes these too.
pub(super) const FLAGS: &[&str] =
    &["--std=c++17", "--fmad=true", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "-w"];

/// Flags that only save time, with the first version that has each. `--minimal` leaves out declarations that generated
/// code never uses, and `--no-cache` keeps NVRTC from starting the driver for a cache that repeats ours.
const QUICK_FLAGS: &[((i32, i32), &str)] = &[((12, 4), "--minimal"), ((12, 9), "--no-cache")];

/// Has glibc keep freed memory for the next compilation. Faulting it in again takes a tenth of a small one's time.
const KEEP_MEMORY: [(&str, &str); 2] =
    [("MALLOC_TRIM_THRESHOLD_", "268435456"), ("MALLOC_MMAP_THRESHOLD_", "33554432")];

/// With no device to ask, PTX is for the oldest architecture from this one on that the compiler knows.
const PORTABLE_ARCHITECTURE: u32 = 70;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub source: String,
    /// The device's, as the 90 of `sm_90`, if there is a device.
    pub architecture: Option<u32>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// Machine code, if the compiler knows the architecture, or else PTX.
    Cubin,
    /// Text, ended by a zero byte.
    Ptx,
}

impl Job {
    /// The form that `compiler` can give, and the name of the newest architecture among those it knows that will do.
    pub(super) fn settle(&self, compiler: &str, known: &[u32]) -> Result<(Form, String)> {
        let known = known.iter().copied();
        let chosen = match self.architecture {
            Some(device) => known.filter(|known| *known <= device).max(),
            None => known.filter(|known| *known >= PORTABLE_ARCHITECTURE).min(),
        };
        let Some(chosen) = chosen else {
            let wanted = self.architecture.unwrap_or(PORTABLE_ARCHITECTURE);
            let advice = "Name a compiler that can in KENAZ_NVRTC or KENAZ_NVCC";
            let message = format!("{compiler} cannot compile for sm_{wanted}. {advice}.");
            return Err(Error::new(Code::ToolchainMissing, message));
        };
        Ok(match self.form {
            Form::Cubin if self.architecture == Some(chosen) => (Form::Cubin, format!("sm_{chosen}")),
            _ => (Form::Ptx, format!("compute_{chosen}")),
        })
    }
}

pub struct Nvrtc {
    pub library: FileIdentity,
    executable: PathBuf,
    idle: Mutex<Vec<Worker>>,
}

impl Nvrtc {
    /// Starts no worker. `executable` is the `kenaz` binary.
    pub async fn find(executable: PathBuf, pool: &Pool) -> Result<Self> {
        Ok(Self { library: locate::library(pool).await?, executable, idle: Mutex::default() })
    }

    pub fn key(&self, job: &Job) -> Key {
        Key::image(&self.library, FLAGS, job)
    }

    /// Dropping the future kills the worker.
    pub async fn compile(&self, job: &Job, pool: &Pool) -> Result<Vec<u8>> {
        let _slot = pool.slot().await;
        let mut worker = self.worker().map_err(super::failed("start NVRTC"))?;
        let reply = worker.ask(job).await.map_err(super::failed("get an answer from NVRTC"))?;
        self.idle.lock().expect("no holder panics").push(worker);
        reply
    }

    /// Leaves a worker ready that has paid for its first compilation, which is several times slower than the next.
    pub async fn warm(&self, architecture: Option<u32>, pool: &Pool) -> Result<()> {
        let source = "extern \"C\" __global__ void warm(float *x) { x[threadIdx.x] = expf(x[blockIdx.x]); }".into();
        self.compile(&Job { source, architecture, form: Form::Cubin }, pool).await.map(drop)
    }

    fn worker(&self) -> io::Result<Worker> {
        while let Some(mut worker) = self.idle.lock().expect("no holder panics").pop() {
            if worker.child.try_wait()?.is_none() {
                return Ok(worker);
            }
        }
        let mut command = Command::new(&self.executable);
        command.arg(SUBCOMMAND).arg(&self.library.path).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.envs(KEEP_MEMORY).process_group(0).kill_on_drop(true).spawn()?;
        let (jobs, replies) = child.stdin.take().zip(child.stdout.take()).expect("they are piped");
        Ok(Worker { child, jobs, replies: BufReader::new(replies) })
    }
}

struct Worker {
    child: Child,
    jobs: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    /// A job is a line of JSON. So is a reply, which is an error or the number of bytes that follow.
    async fn ask(&mut self, job: &Job) -> io::Result<Result<Vec<u8>>> {
        self.jobs.write_all((serde_json::to_string(job)? + "\n").as_bytes()).await?;
        let mut line = String::new();
        if self.replies.read_line(&mut line).await? == 0 {
            return Err(io::Error::other(format!("it ended ({})", self.child.wait().await?)));
        }
        match serde_json::from_str::<Result<usize>>(&line)? {
            Ok(bytes) => {
                let mut image = vec![0; bytes];
                self.replies.read_exact(&mut image).await?;
                Ok(Ok(image))
            }
            Err(error) => Ok(Err(error)),
        }
    }
}
