//! Places in a user's source.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a statement came from, if that is known.
pub type Origin = Option<Arc<Location>>;

/// A range of source text. Lines and columns count characters from 1, and the end is inclusive.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
    /// For JSON IR, the path of the node in the document.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<Arc<str>>,
    /// The call through which this place was reached, where the front end inlined it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Origin,
}

impl Location {
    /// This place, then each caller in turn.
    pub fn frames(&self) -> impl Iterator<Item = &Location> {
        std::iter::successors(Some(self), |frame| frame.caller.as_deref())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, line, column, end_line, end_column, .. } = self;
        if line == end_line {
            write!(f, "{file}:{line}:{column}-{end_column}")
        } else {
            write!(f, "{file}:{line}:{column}-{end_line}:{end_column}")
        }
    }
}
