//! Warm child processes that run generated code, so that a crash costs one call.
//!
//! `pool` and `runner` are the parent's side, `child`, `library` and `abi` the child's, and `wire` lies between.

mod abi;
mod call;
mod child;
mod library;
mod linux;
mod pool;
pub mod rts;
mod runner;
mod wire;

use std::path::PathBuf;

pub use call::{Artifact, Call, Device, Event, Failure, Kind, Outcome, Report, Timings, check_result_bytes};
pub use child::runner_main;
pub use linux::may_have_gpu;
pub use pool::Runners;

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
    pub device_runners: usize,
    /// How many idle runners to keep ready, of each kind in use. 0 suits a process that makes one call.
    pub spares: usize,
    /// Variables that runners get besides those that the driver needs.
    pub environment: Vec<(String, String)>,
}

impl Settings {
    pub fn new(executable: PathBuf, runtime: PathBuf) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { executable, runtime, cpu_runners: cores.clamp(2, 16), device_runners: 2, spares: 1, environment: vec![] }
    }
}
