//! Warm child processes that run generated code, so that a crash costs one call.

mod call;
pub mod rts;

use std::path::PathBuf;
use std::process::ExitCode;

pub use call::{Artifact, Call, Device, Event, Failure, Kind, Outcome, Report, Timings};

use crate::error::{Code, Error, Result};

/// The hidden subcommand that must lead to [`runner_main`]. It takes no arguments.
pub const SUBCOMMAND: &str = "runner";

#[derive(Clone, Debug)]
pub struct Settings {
    /// The `kenaz` binary.
    pub executable: PathBuf,
    /// The shared library made of [`rts::LIBRARY`].
    pub runtime: PathBuf,
    /// The most runners of each kind.
    pub cpu_runners: usize,
    pub cuda_runners: usize,
    /// How many idle runners to keep ready, of each kind in use. 0 suits a process that makes one call.
    pub spares: usize,
    /// Variables that runners get besides those that the driver needs.
    pub environment: Vec<(String, String)>,
}

impl Settings {
    pub fn new(executable: PathBuf, runtime: PathBuf) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { executable, runtime, cpu_runners: cores.clamp(2, 16), cuda_runners: 2, spares: 1, environment: vec![] }
    }
}

/// A bounded pool of runners of each kind. Clones share it, and its runners end with the last clone.
#[derive(Clone)]
pub struct Runners {}

impl Runners {
    /// Starts no process.
    pub fn new(_settings: Settings) -> Self {
        Self {}
    }

    /// Starts a runner ahead of need, unless one is idle, and returns at once. Needs a tokio runtime.
    pub fn warm(&self, _kind: Kind) {}

    /// Dropping the future kills the runner.
    pub async fn call(&self, _call: Call) -> Result<Outcome, Failure> {
        Err(Error::new(Code::Unsupported, "there are no runners yet").into())
    }

    /// Asks a CUDA runner, which answers before it makes its context and then stays warm. The error is
    /// `ToolchainMissing` if there is no driver or no device.
    pub async fn device(&self) -> Result<Device> {
        Err(Error::new(Code::ToolchainMissing, "there are no runners yet"))
    }
}

/// Serves the parent on standard input. Call it on the main thread, before starting any other.
pub fn runner_main() -> ExitCode {
    ExitCode::FAILURE
}
