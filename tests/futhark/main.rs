//! The reader of Futhark's IR, and the checker. No test here needs Futhark.

mod cases;
mod consumption;
mod importing;
mod refusals;
mod structure;
#[path = "../support/mod.rs"]
pub mod support;

use std::fs;
use std::path::Path;

use kenaz::error::Error;
use kenaz::ir::Program;
use support::on_compiler_stack;

/// Reads and checks IR text.
fn load(text: &str) -> Result<Program, Vec<Error>> {
    let program = kenaz::front::futhark::read("test.fut_soacs", text, None).map_err(|error| vec![error])?;
    kenaz::check::check(&program).map(|()| program)
}

fn file(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/futhark").join(path)).unwrap()
}
