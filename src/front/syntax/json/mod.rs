//! JSON IR: the serde form of the tree.

mod node;
mod outline;

use std::io;

pub(super) use outline::Outline;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::de::StrRead;
use serde_path_to_error::{Path, Segment};

use super::{File, Module, Place, Span, VERSION};
use crate::error::{Code, Error, Result};
use crate::location::Location;

/// Reads a document, and gives the file the paths of its nodes.
pub fn parse(file: &mut File, text: &str) -> Result<Module> {
    // The outline comes first because it refuses depth that the other passes could not survive.
    let outline = Outline::of(text).map_err(|error| {
        let code = if error.is_data() { Code::LimitExceeded } else { Code::SyntaxError };
        Error { code, message: message(&error), location: Some(Box::new(position(file, &error))) }
    })?;
    let module = node::within(text, || Module::deserialize(&mut deserializer(text)));
    let module = module.ok().filter(|module| module.version == VERSION).ok_or_else(|| explain(file, text))?;
    file.outline = Some(outline);
    Ok(module)
}

/// Writes a document with one item or statement to a line.
pub fn print(module: &Module) -> String {
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), Lines::default());
    module.serialize(&mut serializer).expect("a tree without errors is JSON");
    String::from_utf8(serializer.into_inner()).expect("JSON is UTF-8") + "\n"
}

/// The JSON Schema of a document.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(Module).as_value())
}

fn deserializer(text: &str) -> serde_json::Deserializer<StrRead<'_>> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    deserializer
}

/// Reads a document of the wrong shape again, slowly, to say where it goes wrong.
fn explain(file: &File, text: &str) -> Error {
    let document = Value::deserialize(&mut deserializer(text)).unwrap_or_default();
    let other_version = document.get("version").filter(|&version| version != VERSION);
    let (message, location) = match serde_path_to_error::deserialize::<_, Module>(&mut deserializer(text)) {
        Err(error) if other_version.is_none() => {
            let place = stated_place(&document, error.path());
            let location = place.map_or_else(|| position(file, error.inner()), |place| (&place).into());
            (message(error.inner()), Location { path: Some(error.path().to_string().into()), ..location })
        }
        _ => {
            let message = format!("expected version {VERSION} of JSON IR, found {}", document["version"]);
            (message, Location { path: Some("version".into()), ..file.locate(Span::default()) })
        }
    };
    Error { code: Code::SyntaxError, message, location: Some(Box::new(location)) }
}

/// The innermost of the client's locations on a path.
fn stated_place(document: &Value, path: &Path) -> Option<Place> {
    let values = path.iter().scan(document, |value, segment| {
        *value = match segment {
            Segment::Seq { index } => value.get(index)?,
            Segment::Map { key } | Segment::Enum { variant: key } => value.get(key)?,
            Segment::Unknown => return None,
        };
        Some(*value)
    });
    values.filter_map(|value| Place::deserialize(value.get("at")?).ok()).last()
}

fn position(file: &File, error: &serde_json::Error) -> Location {
    let start = file.offset(error.line(), error.column());
    file.locate(Span { start, end: start })
}

/// The message without its position, which counts bytes.
fn message(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&text[..], |(message, _)| message).into()
}

/// Compact, except that the elements of `items` and `statements` each start a line.
#[derive(Default)]
struct Lines {
    after_listing_key: bool,
    /// For each open array, whether it is such a listing.
    arrays: Vec<bool>,
    indent: usize,
}

impl serde_json::ser::Formatter for Lines {
    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        self.after_listing_key = matches!(fragment, "items" | "statements");
        out.write_all(fragment.as_bytes())
    }

    fn begin_array<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.arrays.push(self.after_listing_key);
        self.indent += usize::from(self.after_listing_key);
        out.write_all(b"[")
    }

    fn begin_array_value<W: ?Sized + io::Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b"," })?;
        if self.arrays.last() == Some(&true) { write!(out, "\n{}", "  ".repeat(self.indent)) } else { Ok(()) }
    }

    fn end_array<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.indent -= usize::from(self.arrays.pop() == Some(true));
        out.write_all(b"]")
    }
}
