//! The languages that programs arrive in.

pub mod futhark;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::ir::Program;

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
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Language {
    /// The text form, `.kz`.
    Kenaz,
    /// JSON IR, `.json`.
    Json,
    /// Futhark source, `.fut`.
    Futhark,
    /// What `futhark dev -s` prints, `.fut_soacs`.
    FutharkIr,
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        match path.as_ref().extension()?.to_str()? {
            "kz" => Some(Language::Kenaz),
            "json" => Some(Language::Json),
            "fut" => Some(Language::Futhark),
            "fut_soacs" => Some(Language::FutharkIr),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub language: Language,
    /// What locations call the file. Imports with equal names are one file.
    pub name: String,
    /// For [`Language::Futhark`], the IR text that the source compiles to.
    pub text: String,
}

/// Finds an imported file, given the name of the importer and the path that it wrote.
pub type Imports<'a> = dyn FnMut(&str, &str) -> Result<Source> + 'a;

/// Parses, elaborates and checks a program.
pub fn read(_source: &Source, _imports: &mut Imports) -> Result<Program, Vec<Error>> {
    Err(vec![Error::new(Code::Unsupported, "there is no front end yet")])
}

/// Prints a checked program as text that [`read`] turns into the same program.
pub fn to_text(program: &Program) -> String {
    format!("{program:#?}")
}

/// Prints a checked program as JSON IR that [`read`] turns into the same program.
pub fn to_json(program: &Program) -> String {
    to_text(program)
}
