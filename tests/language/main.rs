//! The text language and JSON IR.

mod cases;
mod files;
mod json;
mod limits;
mod round_trip;
#[path = "../support/mod.rs"]
pub mod support;

use kenaz::error::{Code, Error};
use kenaz::front::{self, Language, Source};
use kenaz::interpret::{self, Settings};
use kenaz::ir::Program;
use kenaz::value::text;
use support::on_compiler_stack;

fn source(name: &str, text: &str) -> Source {
    Source { language: Language::from_path(name).unwrap(), name: name.into(), text: text.into() }
}

fn read(name: &str, text: &str) -> Result<Program, Vec<Error>> {
    front::read(&source(name, text), &mut |_, path| Err(Error::new(Code::BadRequest, format!("there is no {path}"))))
}

fn only_error(name: &str, text: &str) -> Error {
    let mut errors = read(name, text).map(drop).expect_err("the program is wrong");
    assert_eq!(errors.len(), 1, "{errors:?}");
    errors.remove(0)
}

/// Interprets an entry point, with arguments and results as text.
fn run(program: &Program, entry: &str, arguments: &str) -> Result<String, Error> {
    let signature = &program.entries.iter().find(|each| each.signature.name == entry).expect(entry).signature;
    let arguments = text::read_arguments(arguments.as_bytes(), signature, &program.opaque_types)?;
    let results = interpret::run(program, entry, arguments, &Settings::default())?;
    Ok(itertools::join(results.iter().map(text::write), " "))
}
