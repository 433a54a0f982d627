//! The programs in this folder, and every scalar operation, on every stage and target. `tests/judge` says how.
//!
//! Away from the source tree, `KENAZ_TEST_PROGRAMS` names the folder.

#[path = "../judge/mod.rs"]
mod judge;
mod scalars;
#[path = "../support/mod.rs"]
pub mod support;

use std::process::ExitCode;
use std::{env, fs};

use itertools::Itertools;
use judge::Case;

fn main() -> ExitCode {
    let folder = env::var_os("KENAZ_TEST_PROGRAMS");
    let folder = folder.unwrap_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs").into());
    let paths = fs::read_dir(folder).expect("the folder of programs exists").map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "kz")).sorted();
    let read = |path: std::path::PathBuf| {
        Case::new(path.file_stem().unwrap().display().to_string(), fs::read_to_string(path).unwrap(), false)
    };
    judge::main(files.map(read).chain(scalars::cases()).collect())
}
