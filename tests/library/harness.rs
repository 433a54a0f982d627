//! A private folder for each test, and libraries built in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub use crate::support::*;

pub const STRICT: &str = "-std=c99 -Wall -Wextra -Werror";

pub struct Place(TempDir);

impl Place {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `lib.c`, `lib.h` and `lib.json` made from a file of the repository. `how` is the target and any options.
    pub fn with_library(program: &str, how: &str) -> Self {
        let place = Self::new();
        place.run(&format!("kenaz {how} {} -w --library -o lib", place.copy(program)));
        place
    }

    /// Gives the name of the copy.
    pub fn copy<'a>(&self, file: &'a str) -> &'a str {
        let name = file.rsplit('/').next().unwrap();
        fs::copy(Path::new(ROOT).join(file), self.path(name)).unwrap();
        name
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_str(&self.read("lib.json")).unwrap()
    }

    /// Runs a script, with `kenaz` on its path.
    pub fn try_run(&self, script: &str) -> Finished {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.0.path());
        finish(command.env("PATH", path_with_kenaz()).env("KENAZ_CACHE_DIR", SHARED_CACHE), "")
    }

    /// Gives the standard output of a script that succeeds.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let run = self.try_run(script);
        assert_eq!(run.code, Some(0), "`{script}`:\n{}", run.stderr);
        run.stdout
    }
}
