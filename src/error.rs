//! The one error type: a stable code, a message for people, and a place.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::location::{Location, Origin};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Clients match on these names, so they never change.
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
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    /// The request itself is malformed.
    BadRequest,
    Unauthorized,
    /// The program cannot be parsed.
    SyntaxError,
    /// The program parses, but is ill-typed or uses an array that it has consumed.
    TypeError,
    /// The program is valid, but this target cannot run it.
    Unsupported,
    LimitExceeded,
    UnknownEntry,
    ArgumentCount,
    ArgumentType,
    ArgumentShape,
    AssertionFailed,
    IndexOutOfBounds,
    DivisionByZero,
    /// Two sizes that must be equal are not, or a size is negative.
    SizeMismatch,
    OutOfMemory,
    Timeout,
    /// Generated code took its process or its device down.
    Crashed,
    ToolchainMissing,
    /// Our fault.
    Internal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Box<Location>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), location: None }
    }

    /// Places the error, unless it already has a place.
    pub fn at(mut self, origin: &Origin) -> Self {
        self.location = self.location.or_else(|| origin.as_deref().cloned().map(Box::new));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}
