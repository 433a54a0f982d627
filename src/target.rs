//! What code is generated for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Target {
    /// One core, vectorised.
    C,
    /// All cores, vectorised.
    Multicore,
    Opencl,
    Cuda,
    /// The reference semantics.
    Interpreter,
}

impl Target {
    /// Whether sweeps run as kernels.
    pub fn has_device(self) -> bool {
        matches!(self, Target::Opencl | Target::Cuda)
    }
}

/// What the machine can do. It steers lowering, so it is part of the cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Capabilities {
    /// The width of the CPU's vector registers.
    pub vector_bytes: u32,
    /// The C functions, such as `expf`, that the C compiler and glibc's libmvec can run on vectors.
    pub vector_math: Vec<String>,
    pub warp_width: u32,
}

impl Default for Capabilities {
    /// What every machine has.
    fn default() -> Self {
        Self { vector_bytes: 16, vector_math: Vec::new(), warp_width: 32 }
    }
}
