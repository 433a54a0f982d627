//! What the suites share. Each includes it as a public module, since none uses all of it.

mod command;
mod machine;
mod server;

use std::fs;
use std::path::{Path, PathBuf};

pub use command::{Finished, finish, path_with_kenaz};
use itertools::Itertools;
pub use machine::{found, has, has_tool, may_skip, present};
pub use server::Server;

pub const KENAZ: &str = env!("CARGO_BIN_EXE_kenaz");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The cache of the tests that do not care what is in it, so that the runtime is compiled once.
pub const SHARED_CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");

/// What a folder holds, in order. A relative path starts at the repository's root.
pub fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).expect("the folder exists");
    entries.map(|entry| entry.unwrap().path()).sorted().collect()
}

/// Runs with the stack that compiler work has in the service.
pub fn on_compiler_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}
