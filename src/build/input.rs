//! A program as it arrives, and what can be wrong with it.

use std::path::Path;

use itertools::Itertools;

use crate::error::{Code, Error, Result};
use crate::front::{Language, Source};
use crate::ir::Program;

#[derive(Clone, Debug)]
pub struct Input {
    /// For Futhark source, the text is that of the `.fut` file.
    pub source: Source,
    /// The name is a path on this machine, and imports are read from beside it. Never so for a client's program.
    pub on_disk: bool,
    /// Passed to `futhark dev`.
    pub futhark_flags: Vec<String>,
}

impl Input {
    pub fn from_file(path: &Path) -> Result<Self> {
        Ok(Self { source: read_source(path)?, on_disk: true, futhark_flags: Vec::new() })
    }

    pub fn from_text(language: Language, text: String) -> Self {
        let name = match language {
            Language::Kenaz => "program.kz",
            Language::Json => "program.json",
            Language::Futhark => "program.fut",
            Language::FutharkIr => "program.fut_soacs",
        };
        Self { source: Source { language, name: name.into(), text }, on_disk: false, futhark_flags: Vec::new() }
    }

    /// Finds a file that the program imports.
    pub fn import(&self, importer: &str, path: &str) -> Result<Source> {
        if !self.on_disk {
            return Err(no_imports(path));
        }
        let path = Path::new(importer).with_file_name("").join(path);
        let source = read_source(&path)?;
        // Imports with equal names are one file, however each was reached.
        let real = path.canonicalize().unwrap_or(path);
        if Path::new(&self.source.name).canonicalize().is_ok_and(|program| program == real) {
            return Ok(self.source.clone());
        }
        let current = std::env::current_dir().unwrap_or_default();
        Ok(Source { name: real.strip_prefix(current).unwrap_or(&real).to_string_lossy().into_owned(), ..source })
    }

    /// The text of a file that a location names, if it may be shown.
    pub fn text_of(&self, file: &str) -> Option<String> {
        if file == self.source.name {
            return Some(self.source.text.clone());
        }
        // IR can name any path as a location, so only source files are opened.
        self.on_disk.then(|| read_source(file.as_ref()).ok()).flatten().map(|source| source.text)
    }
}

fn read_source(path: &Path) -> Result<Source> {
    let name = path.to_string_lossy().into_owned();
    let problem = |cause: &dyn std::fmt::Display| Error::new(Code::BadRequest, format!("cannot read {name}: {cause}"));
    let unknown = || problem(&"a program's name must end in .kz, .json, .fut or .fut_soacs");
    let language = Language::from_path(path).ok_or_else(unknown)?;
    let text = std::fs::read_to_string(path).map_err(|error| problem(&error))?;
    Ok(Source { language, name, text })
}

pub fn no_imports(path: &str) -> Error {
    Error::new(Code::Unsupported, format!("cannot import \"{path}\": a program sent as text must be a single file"))
}

/// The position of the entry point with this name or, with no name, of `main` or the only one.
pub fn find_entry(program: &Program, name: Option<&str>) -> Result<usize> {
    let names = || program.entries.iter().map(|entry| &entry.signature.name);
    if name.is_none() && program.entries.len() == 1 {
        return Ok(0);
    }
    let name = name.unwrap_or("main");
    names().position(|known| known == name).ok_or_else(|| {
        let known = if program.entries.is_empty() {
            "none: declare a function with `entry`".into()
        } else {
            format!("`{}`", names().join("`, `"))
        };
        Error::new(Code::UnknownEntry, format!("there is no entry point `{name}`; the program has {known}"))
    })
}

/// One error or more, in the order found.
#[derive(Clone, Debug)]
pub struct Errors(pub Vec<Error>);

impl From<Error> for Errors {
    fn from(error: Error) -> Self {
        Self(vec![error])
    }
}
