//! Requests and replies as clients see them. The schemas in `protocol/` are generated from these types.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use crate::error::Error;
use crate::front::Language;
use crate::location::Location;
use crate::target::Target;

pub const DEFAULT_TIMEOUT_MS: u32 = 60_000;

/// Runs one entry point of a program.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    /// The program's text.
    pub source: String,
    /// By default `kenaz`.
    pub language: Option<Language>,
    /// By default `cuda` if there is an NVIDIA GPU, `opencl` if there is another, or else `multicore`.
    pub target: Option<Target>,
    /// By default `main`, or the only entry point.
    pub entry: Option<String>,
    /// One value per parameter.
    #[serde(default)]
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    pub args: Option<Vec<Box<RawValue>>>,
    /// Records an event for each kernel and copy.
    pub profile: Option<bool>,
    /// Gives array results as base64.
    pub binary: Option<bool>,
    /// For building and running together. By default 60000.
    #[serde(default, deserialize_with = "milliseconds")]
    #[schemars(with = "Option<f64>", range(min = 1, max = u32::MAX))]
    pub timeout_ms: Option<u32>,
}

/// Clients compute these from seconds, so they are often floats.
fn milliseconds<'de, D: Deserializer<'de>>(json: D) -> Result<Option<u32>, D::Error> {
    match Option::<f64>::deserialize(json)? {
        Some(time) if !(1.0..=u32::MAX.into()).contains(&time) => {
            Err(de::Error::custom(format_args!("expected a number from 1 to {}", u32::MAX)))
        }
        time => Ok(time.map(|time| time.ceil() as u32)),
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunReply {
    /// One value per result.
    #[schemars(with = "Vec<serde_json::Value>")]
    pub results: Vec<Box<RawValue>>,
    #[serde(flatten)]
    pub account: Account,
}

/// How a call went.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Account {
    pub target: Target,
    pub cache: Cache,
    pub timings: Timings,
    pub warnings: Vec<String>,
    pub report: Report,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cache {
    /// This request parsed and compiled nothing.
    Hit,
    Miss,
}

/// Wall time in milliseconds. A phase that was not needed has 0.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Timings {
    /// Futhark's front end.
    pub futhark_ms: f64,
    /// Parsing and checking.
    pub read_ms: f64,
    /// From the checked program to C and CUDA.
    pub generate_ms: f64,
    pub cc_ms: f64,
    /// NVRTC or nvcc, at the same time as `cc_ms`.
    pub nvrtc_ms: f64,
    /// Loading the program into a runner. For `opencl` this includes compiling its kernels.
    pub load_ms: f64,
    pub upload_ms: f64,
    pub run_ms: f64,
    pub download_ms: f64,
    /// All of these, and any waiting.
    pub total_ms: f64,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    /// Peak bytes in each space.
    pub memory: BTreeMap<String, u64>,
    /// Empty unless a profile was asked for.
    pub events: Vec<Event>,
}

/// A kernel, a copy, or a region of host code.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Event {
    pub name: String,
    pub duration_us: f64,
    /// How many runs the duration covers. Above 1 only in a long profile, where later runs are merged.
    pub count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HealthReply {
    /// Always `ok`.
    pub status: &'static str,
    pub version: &'static str,
}

/// The body of every reply whose status is not 200.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ErrorReply {
    pub error: ErrorBody,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ErrorBody {
    #[serde(flatten)]
    pub first: Error,
    /// Every error as text for people, with its source line.
    pub rendered: String,
    /// Further errors in the same program.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Error>,
}
