//! The user's Futhark, which turns `.fut` source into IR text.

mod imports;

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::key::{FileIdentity, Key};
use super::{Workshop, failed};
use crate::error::{Code, Error, Result};
use crate::location::Location;
pub use imports::files;

/// Stands for `/` in the copy of a program. No user's file has this in its name, so it can be cut from what is printed.
const ROOT: &str = "kenaz-root-5f0c1e";

/// `KENAZ_FUTHARK`, or else `futhark`.
pub struct Futhark {
    pub path: PathBuf,
    pub identity: FileIdentity,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Translation {
    pub key: Key,
    pub ir: String,
    pub warnings: Vec<String>,
}

impl Futhark {
    pub fn find() -> Result<Self> {
        let name = std::env::var_os("KENAZ_FUTHARK").unwrap_or_else(|| "futhark".into());
        let missing = |cause: &dyn std::fmt::Display| {
            let advice = "Futhark source needs it: install it, and put it on PATH or name it in KENAZ_FUTHARK";
            Error::new(Code::ToolchainMissing, format!("cannot use `{}`: {cause}. {advice}.", name.display()))
        };
        let path = which::which(&name).map_err(|error| missing(&error))?;
        let identity = FileIdentity::of(&path).map_err(|error| missing(&error))?;
        if std::env::current_exe().is_ok_and(|kenaz| kenaz == identity.path) {
            return Err(missing(&"it is a link to Kenaz"));
        }
        Ok(Self { path, identity })
    }

    pub async fn version(&self, workshop: &Workshop) -> Result<String> {
        let output = workshop.compilers.run(Command::new(&self.path).arg("--version"), &[]).await;
        let output = output.map_err(failed("run Futhark"))?;
        Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().trim_end_matches('.').into())
    }

    /// Translates a copy of the files, of which the first is the program, so that Futhark sees just what `key` covers.
    pub async fn translate(
        &self,
        workshop: &Workshop,
        key: Key,
        files: &[(String, String)],
        flags: &[String],
    ) -> Result<Translation> {
        let copy = workshop.folder()?;
        let (folder, program) = mirror(copy.path(), files).map_err(failed("copy the Futhark source"))?;
        let mut command = Command::new(&self.path);
        command.args(["dev", "-s"]).args(flags).arg("--").arg(program).current_dir(folder).env("LC_ALL", "C.UTF-8");
        let output = workshop.compilers.run(&mut command, &[]).await.map_err(failed("run Futhark"))?;
        let [ir, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).replace(ROOT, ""));
        match output.status.code() {
            Some(0) => Ok(Translation { key, ir, warnings: warnings(&log) }),
            Some(2) => Err(error(&log)),
            _ => Err(Error::new(Code::Internal, format!("Futhark failed ({}):\n{}", output.status, log.trim()))),
        }
    }
}

/// Writes the files under `copy`. Gives the folder to run Futhark in, and the name to give it there, which is the
/// user's own apart from [`ROOT`].
fn mirror(copy: &Path, files: &[(String, String)]) -> io::Result<(PathBuf, PathBuf)> {
    let current = std::env::current_dir().unwrap_or_else(|_| "/".into());
    let inside = |path: &Path| {
        let absolute = imports::normalise(&current.join(path));
        Path::new(ROOT).join(absolute.strip_prefix("/").expect("the current folder is absolute"))
    };
    for (name, text) in files {
        let path = copy.join(inside(name.as_ref()));
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    let program = Path::new(&files[0].0);
    if program.is_absolute() {
        return Ok((copy.to_owned(), inside(program)));
    }
    let folder = copy.join(inside(&current));
    fs::create_dir_all(&folder)?;
    let climbs = program.components().any(|component| component == Component::ParentDir);
    Ok((folder, if climbs { imports::normalise(program) } else { program.to_owned() }))
}

fn warnings(log: &str) -> Vec<String> {
    let mut starts: Vec<usize> = log.match_indices("\nWarning").map(|(start, _)| start).collect();
    starts.push(log.len());
    let mut previous = 0;
    let texts = starts.into_iter().map(|end| log[std::mem::replace(&mut previous, end)..end].trim());
    texts.filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

/// Reads `Error at FILE:LINE:COLUMN-COLUMN:` and the message below it.
fn error(log: &str) -> Error {
    let log = log.split("\nIf you find this error message").next().unwrap_or_default().trim();
    let placed = log.split_once("Error at ").and_then(|(_, rest)| rest.split_once(":\n"));
    let placed = placed.and_then(|(place, message)| Some((Some(Box::new(location(place)?)), message.trim())));
    let (location, message) = placed.unwrap_or((None, log));
    let is_syntax = ["Unexpected ", "Invalid lexical", "Syntax error"].iter().any(|start| message.starts_with(start));
    Error { code: if is_syntax { Code::SyntaxError } else { Code::TypeError }, message: message.into(), location }
}

/// Futhark's ranges end one past their last character.
fn location(place: &str) -> Option<Location> {
    let (start, end) = place.rsplit_once('-')?;
    let (file_and_line, column) = start.rsplit_once(':')?;
    let (file, line) = file_and_line.rsplit_once(':')?;
    let (end_line, end_column) = end.split_once(':').unwrap_or((line, end));
    let [line, column, end_line, past] = [line, column, end_line, end_column].map(|number| number.parse::<u32>().ok());
    let (line, column, end_line) = (line?, column?, end_line?);
    let end_column = past?.saturating_sub(1).max(if end_line == line { column } else { 1 });
    Some(Location { file: file.into(), line, column, end_line, end_column, ..Location::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_get_their_code_place_and_message() {
        let cases = [
            (
                "Error at a-b.fut:1:27-31:\nCannot apply.\nIf you find this error message",
                Code::TypeError,
                "a-b.fut:1:27-30: Cannot apply.",
            ),
            (
                "Error at a.fut:2:1-1:\nUnexpected end of file.\n",
                Code::SyntaxError,
                "a.fut:2:1-1: Unexpected end of file.",
            ),
            ("Error at a.fut:2:5-4:9:\nNo.", Code::TypeError, "a.fut:2:5-4:8: No."),
            ("Something else.", Code::TypeError, "Something else."),
        ];
        for (log, code, text) in cases {
            assert_eq!((error(log).code, &*error(log).to_string()), (code, text));
        }
    }

    #[test]
    fn warnings_are_split() {
        let log = "Warning at a.fut:2:22-23:\n  Unused.\n\nWarning at b.fut:2:8-9:\n  Also.\n";
        assert_eq!(warnings(log), ["Warning at a.fut:2:22-23:\n  Unused.", "Warning at b.fut:2:8-9:\n  Also."]);
        assert_eq!(warnings(""), [""; 0]);
    }
}
