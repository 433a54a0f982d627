//! What a runner and its parent say to each other.
//!
//! A frame on the socket is a 32-bit length and JSON. The parent sends a [`Setup`] and gets a [`Greeting`], and then
//! each [`Request`] gets a [`Reply`]. The elements of values lie back to back in a shared file: first those of the
//! arguments, then, over them, those of the results.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Artifact, Device, Failure, Kind, Report, Timings};
use crate::error::{Code, Error, Result};
use crate::ir::Prim;

/// How many programs a runner keeps loaded.
pub const LOADED_PROGRAMS: usize = 64;

/// A shared file that grew past this is emptied after the call.
pub const KEPT_SHARED_BYTES: usize = 256 << 20;

const MOST_FRAME_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub runtime: PathBuf,
    pub kind: Kind,
}

/// A CUDA or OpenCL runner names its device.
pub type Greeting = Result<Option<Device>>;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub program: Artifact,
    pub entry: usize,
    pub arguments: Vec<Layout>,
    pub profile: bool,
    pub tunables: Vec<(String, i64)>,
    pub most_result_bytes: usize,
}

pub type Reply = Result<Success, Failure>;

#[derive(Serialize, Deserialize)]
pub struct Success {
    pub results: Vec<Layout>,
    pub timings: Timings,
    pub report: Report,
}

/// A value without its elements.
#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub elem: Prim,
    pub shape: Vec<u64>,
}

impl Layout {
    pub fn bytes(&self) -> Result<usize> {
        const ENORMOUS: u64 = 1 << 56;
        let bytes = self.shape.iter().fold(self.elem.bytes() as u64, |bytes, &size| bytes.saturating_mul(size));
        if self.shape.iter().chain([&bytes]).any(|&size| size >= ENORMOUS) {
            return Err(Error::new(Code::LimitExceeded, format!("an array of shape {:?} is too large", self.shape)));
        }
        Ok(bytes as usize)
    }
}

pub fn total_bytes(layouts: &[Layout]) -> Result<usize> {
    layouts.iter().try_fold(0, |total: usize, layout| Ok(total.saturating_add(layout.bytes()?)))
}

pub fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    serde_json::to_writer(&mut frame, message)?;
    let length = (frame.len() - 4) as u32;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

/// Room for the rest of the frame that starts with these bytes.
pub fn frame_body(header: [u8; 4]) -> io::Result<Vec<u8>> {
    match u32::from_le_bytes(header) as usize {
        length @ ..=MOST_FRAME_BYTES => Ok(vec![0; length]),
        length => Err(io::Error::new(io::ErrorKind::InvalidData, format!("a frame of {length} bytes is too long"))),
    }
}
