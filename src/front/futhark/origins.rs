//! Finds the best place in the user's source for each function and statement.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::mentions::Mentions;
use super::syntax::{Function, Place, Statement};
use crate::location::{Location, Origin};

/// The folder that Futhark says its own library is in.
pub const PRELUDE: &str = "/prelude/";

/// A longer chain of callers keeps only its innermost frames.
const FRAME_LIMIT: usize = 64;

pub struct Origins<'a> {
    file: Arc<str>,
    /// Where the `.fut` source defines each name, if there is such a source.
    definitions: Option<FxHashMap<&'a str, Place>>,
    mentions: Mentions,
    parsed: FxHashMap<&'a str, Origin>,
}

impl<'a> Origins<'a> {
    pub fn new(file: &str, original: Option<&'a str>) -> Self {
        let mentions = original.map(Mentions::new).unwrap_or_default();
        Self { file: file.into(), definitions: original.map(definitions), mentions, parsed: FxHashMap::default() }
    }

    pub fn of_function(&self, function: &Function) -> Origin {
        let untagged = function.name.rsplit_once('_').map_or(function.name, |(base, _)| base);
        self.of_definition(function.entry.as_ref().map_or(untagged, |entry| &entry.name), function.place)
    }

    /// The definition of a name in the source, or else `place` in the IR text.
    pub fn of_definition(&self, name: &str, place: Place) -> Origin {
        let start = Place { line: 1, column: 1, end_column: 1 };
        self.at(self.definitions.as_ref().map_or(place, |places| *places.get(name).unwrap_or(&start)))
    }

    /// `enclosing` is the origin of the statement or function around this one.
    pub fn of_statement(&mut self, statement: &'a Statement, enclosing: &Origin) -> Origin {
        let printed = statement.provenance.as_deref().and_then(|text| self.parse(text));
        match printed {
            Some(place) if place.caller.is_none() && place.file.starts_with(PRELUDE) && self.definitions.is_some() => {
                let caller = enclosing.iter().flat_map(|place| place.frames()).last().cloned().map(Arc::new);
                Some(Arc::new(Location { caller, ..Location::clone(&place) }))
            }
            Some(place) => Some(place),
            None if self.definitions.is_none() => self.at(statement.place),
            None => (self.mentions.place(&statement.expression).and_then(|place| self.at(place)))
                .or_else(|| self.parse(statement.landmark.as_deref()?))
                .or_else(|| enclosing.clone()),
        }
    }

    fn at(&self, place: Place) -> Origin {
        Some(Arc::new(Location { file: self.file.clone(), ..place.location() }))
    }

    /// Reads frames with `->` between them, outermost first.
    fn parse(&mut self, text: &'a str) -> Origin {
        let users_file = &self.file;
        let chain = || {
            let frames: Vec<_> = text.rsplit("->").filter_map(frame).take(FRAME_LIMIT).collect();
            frames.into_iter().rfold(None, |caller, mut frame| {
                // Futhark may have been given a shorter path than we were.
                if Path::new(&**users_file).ends_with(&*frame.file) {
                    frame.file = users_file.clone();
                }
                Some(Arc::new(Location { caller, ..frame }))
            })
        };
        self.parsed.entry(text).or_insert_with(chain).clone()
    }
}

/// Reads `file:line:column-column` or `file:line:column-line:column`, whose end is exclusive.
fn frame(text: &str) -> Option<Location> {
    let (start, end) = text.rsplit_once('-')?;
    let (start, column) = start.rsplit_once(':')?;
    let (file, line) = start.rsplit_once(':')?;
    let (end_line, end_column) = end.split_once(':').unwrap_or((line, end));
    let start = (line.parse().ok()?, column.parse().ok()?);
    let end = (end_line.parse().ok()?, end_column.parse::<u32>().ok()?.saturating_sub(1).max(1));
    // Futhark sometimes joins the start of a range in one file to an end in another.
    let ((line, column), (end_line, end_column)) = (start, end.max(start));
    Some(Location { file: file.into(), line, column, end_line, end_column, ..Location::default() })
}

/// The name after each `def` or `entry` that starts a line, and after each `let` that is not indented.
fn definitions(source: &str) -> FxHashMap<&str, Place> {
    let definition = |(text, line): (_, u32)| {
        let code = str::trim_start(text).trim_start_matches("local ");
        let rest = code.strip_prefix("def ").or(code.strip_prefix("entry ")).or(text.strip_prefix("let "))?;
        let rest = rest.trim_start();
        let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '\'').next()?;
        let column = text[..text.len() - rest.len()].chars().count() as u32 + 1;
        Some((name, Place { line, column, end_column: column + name.chars().skip(1).count() as u32 }))
    };
    source.lines().zip(1..).filter_map(definition).collect()
}
