//! What this machine has, and what becomes of a test that needs more.

use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

use super::{KENAZ, SHARED_CACHE, finish};

static DOCTOR: LazyLock<String> =
    LazyLock::new(|| finish(Command::new(KENAZ).env("KENAZ_CACHE_DIR", SHARED_CACHE).arg("doctor"), "").success());

/// What `kenaz doctor` says of something.
pub fn found(subject: &str) -> &'static str {
    DOCTOR.lines().find_map(|line| line.strip_prefix(subject)).expect("a known subject").trim()
}

/// Whether `kenaz doctor` finds something.
pub fn has(subject: &str) -> bool {
    present(subject, !found(subject).starts_with("missing"))
}

pub fn has_tool(name: &str) -> bool {
    present(name, which::which(name).is_ok())
}

/// Gives `is_present`. If that is false, says that the test skips something, or fails it where it may not.
pub fn present(subject: &str, is_present: bool) -> bool {
    if !is_present {
        assert!(may_skip(subject == "NVIDIA GPU"), "CI lacks {subject}. `kenaz doctor` says:\n{}", *DOCTOR);
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Unlike `eprintln!`, this is shown for a test that passes.
        std::io::stderr().write_all(format!("{test} skipped what needs: {subject}\n").as_bytes()).unwrap();
    }
    is_present
}

/// In CI, only a GPU may be missing.
pub fn may_skip(needs_gpu: bool) -> bool {
    needs_gpu || std::env::var("CI").as_deref() != Ok("true")
}
