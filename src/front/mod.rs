//! The languages that programs arrive in.

mod elaborate;
pub mod futhark;
mod load;
mod quote;
pub mod syntax;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::elaborate::{CorePlaces, elaborate};
use crate::check::check;
use crate::error::{Error, Result};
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
        match path.as_ref().extension()?.to_ascii_lowercase().to_str()? {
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
pub fn read(source: &Source, imports: &mut Imports) -> Result<Program, Vec<Error>> {
    if let Language::Futhark | Language::FutharkIr = source.language {
        let program = futhark::read(&source.name, &source.text, None).map_err(|error| vec![error])?;
        return check(&program).map(|()| program);
    }
    let units = load::load(source, imports)?;
    let program = elaborate(&units, CorePlaces::Stated)?;
    let verdict = check(&program);
    // A fault in a core module is reported where it stands, not where its statement claims to come from.
    if verdict.is_err() && units.iter().any(|unit| unit.module.core) {
        check(&elaborate(&units, CorePlaces::Own)?)?;
    }
    verdict.map(|()| program)
}

/// Prints a checked program as text that [`read`] turns into the same program, but for the numbers and names of its
/// variables.
pub fn to_text(program: &Program) -> String {
    syntax::print(&quote::quote(program))
}

/// As [`to_text`], in JSON IR.
pub fn to_json(program: &Program) -> String {
    syntax::json::print(&quote::quote(program))
}
