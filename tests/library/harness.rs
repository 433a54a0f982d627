//! A private folder for each test, and libraries built in it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

pub const KENAZ: &str = env!("CARGO_BIN_EXE_kenaz");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const STRICT: &str = "-std=c99 -Wall -Wextra -Werror";

static DOCTOR: LazyLock<String> = LazyLock::new(|| Place::new().run("kenaz doctor"));

/// Whether `kenaz doctor` finds something. In CI, only a GPU may be missing.
pub fn has(subject: &str) -> bool {
    let finding = DOCTOR.lines().find_map(|line| line.strip_prefix(subject)).expect("a known subject");
    present_or_skipped(!finding.trim().starts_with("missing"), subject)
}

pub fn has_tool(name: &str) -> bool {
    present_or_skipped(which::which(name).is_ok(), name)
}

fn present_or_skipped(present: bool, subject: &str) -> bool {
    if !present {
        assert!(subject == "NVIDIA GPU" || std::env::var("CI").as_deref() != Ok("true"), "CI lacks {subject}");
        // Unlike `eprintln!`, this is shown for a test that passes.
        std::io::stderr().write_all(format!("skipped what needs: {subject}\n").as_bytes()).unwrap();
    }
    present
}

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
    pub fn try_run(&self, script: &str) -> Output {
        let path = format!("{}:{}", Path::new(KENAZ).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("library-cache");
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("PATH", path).env("KENAZ_CACHE_DIR", cache).output().unwrap()
    }

    /// Gives the standard output of a script that succeeds.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.try_run(script);
        assert!(status.success(), "`{script}` ended with {status}:\n{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }
}
