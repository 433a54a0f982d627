//! Runs commands to their end.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::KENAZ;

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command, input: impl AsRef<[u8]>) -> Finished {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that fails early reads nothing.
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { code: output.status.code(), stdout, stderr }
}

impl Finished {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn failure(self, code: i32, part: &str) {
        assert!(self.code == Some(code) && self.stderr.contains(part), "wanted {code} and `{part}`: {self:?}");
    }
}

/// A `PATH` on which `kenaz` is the binary under test.
pub fn path_with_kenaz() -> String {
    format!("{}:{}", Path::new(KENAZ).parent().unwrap().display(), std::env::var("PATH").unwrap())
}
