//! Reads the IR text that `futhark dev -s` prints. `docs/futhark.md` says how each construct maps to the core IR.

mod mentions;
mod origins;
mod parse;
mod syntax;
mod translate;

use rustc_hash::FxHashMap;

use crate::error::{Code, Error, Result};
use crate::ir::Program;

/// Translates IR text into a program that has yet to be checked. If the text was made from a `.fut` file, `original` is
/// that file's text and `name` its name.
pub fn read(name: &str, ir_text: &str, original: Option<&str>) -> Result<Program> {
    Ok(read_with_remarks(name, ir_text, original)?.0)
}

/// Also gives what the text says that the core IR has no place for.
pub fn read_with_remarks(name: &str, ir_text: &str, original: Option<&str>) -> Result<(Program, Remarks)> {
    let parsed = parse::program(without_byte_order_mark(ir_text));
    let origins = origins::Origins::new(name, original.map(without_byte_order_mark));
    let program = parsed.and_then(|(syntax, remarks)| Ok((translate::program(&syntax, origins)?, remarks)));
    program.map_err(|error| explain(error, name, original.is_some()))
}

#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// Entry points have lists of results, as Futhark printed them before 0.26.
    pub list_results: bool,
    /// By the entry point's name.
    pub notes: FxHashMap<String, Notes>,
    /// Those that Futhark gives only after the stage that printed the text.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// Without their `#[` and `]`.
    pub attributes: Vec<String>,
    pub documentation: Option<String>,
}

fn without_byte_order_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Completes an error that is placed in the IR text.
fn explain(mut error: Error, name: &str, generated: bool) -> Error {
    // The user has never seen generated text, so a place in it must not pass for one in their file.
    if let Some(place) = error.location.take_if(|_| generated) {
        error.message += &format!(", at line {} of what `futhark dev -s` prints for {name}", place.line);
    }
    if let Some(place) = &mut error.location {
        place.file = name.into();
    }
    if error.code == Code::SyntaxError {
        error.message += " (Kenaz reads the IR of Futhark 0.25.27 to 0.27.1)";
    }
    error
}
