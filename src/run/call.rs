//! What goes into a runner, and what comes out.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::target::Target;
use crate::value::Value;

/// What a runner runs on, in the order of `kz_api`. `Cpu` serves the targets `c` and `multicore`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Cpu,
    Cuda,
    Opencl,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Cpu, Kind::Cuda, Kind::Opencl];

    pub fn of(target: Target) -> Self {
        match target {
            Target::Cuda => Kind::Cuda,
            Target::Opencl => Kind::Opencl,
            Target::C | Target::Multicore | Target::Interpreter => Kind::Cpu,
        }
    }
}

/// A built program. A runner reads its files only if it has not loaded this key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub kind: Kind,
    /// Names the contents of both files.
    pub key: String,
    /// A shared object that defines `kenaz_program`.
    pub object: PathBuf,
    /// A cubin, PTX or OpenCL C.
    pub device_image: Option<PathBuf>,
    /// Where the runner keeps the binary that it builds from OpenCL C.
    pub cache_file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub program: Artifact,
    /// The position in the program's table.
    pub entry: usize,
    /// The components of the parameters, in order.
    pub arguments: Vec<Value>,
    /// Records events. Peak memory is reported either way.
    pub profile: bool,
    /// For this call only. A name that the program lacks is an error.
    pub tunables: Vec<(String, i64)>,
    /// Larger results are an error, and are never copied out of the runner.
    pub most_result_bytes: usize,
    /// Includes any wait for a free runner.
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    /// The components of the results, in order.
    pub results: Vec<Value>,
    pub timings: Timings,
    pub report: Report,
}

/// As measured in the runner.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    pub load: Duration,
    pub upload: Duration,
    pub run: Duration,
    pub download: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The most bytes that the call added to each space, with its arguments: "default space", and "device" on a GPU.
    pub memory: BTreeMap<String, u64>,
    pub events: Vec<Event>,
}

/// A kernel, a copy, or a region of host code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub name: String,
    /// An index into [`crate::compile::Generated::sites`].
    pub site: Option<usize>,
    pub microseconds: f64,
    /// How many runs the duration covers. Above 1 only in a long profile, where later runs are merged.
    pub count: u64,
}

pub fn check_result_bytes(bytes: usize, most: usize) -> Result<()> {
    if bytes <= most {
        return Ok(());
    }
    let message = format!("the results take {bytes} bytes, but this reply can hold at most {} MiB", most >> 20);
    Err(Error::new(Code::LimitExceeded, message))
}

/// An error, which has no location yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub error: Error,
    /// An index into [`crate::compile::Generated::sites`].
    pub site: Option<usize>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, site: None }
    }
}

/// The device that the runners of one kind use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub platform: String,
    pub is_gpu: bool,
    /// For CUDA, the compute capability, as the 90 of `sm_90`.
    pub architecture: u32,
    pub memory_bytes: u64,
    /// For CUDA, the newest version that the driver supports, as 13000 for 13.0.
    pub driver_version: u32,
}
