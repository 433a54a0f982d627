//! A private folder and cache for each test, and the binary run in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

pub use crate::support::*;

pub const TOKEN: &str = "a-token-for-tests";
pub const DOT: &str = "entry main(xs: [n]f32, ys: [n]f32) -> f32 {\n    reduce(+, 0.0, map(|x, y| x * y, xs, ys))\n}\n";

/// The cache that each test starts from. It holds the runtime, for runners, servers and executables.
static FIRST_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let (cache, place) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("service-cache"), Place::bare());
    place.write("first.kz", "entry first() -> bool { true }");
    for words in ["run first.kz --target c", "c --server first.kz", "c first.kz"] {
        finish(place.command(KENAZ).env("KENAZ_CACHE_DIR", &cache).args(words.split(' ')), "").success();
    }
    cache
});

pub fn compiled_targets() -> Vec<&'static str> {
    let cuda = (has("NVIDIA GPU") && has("NVRTC")).then_some("cuda");
    ["c", "multicore"].into_iter().chain(has("OpenCL device").then_some("opencl")).chain(cuda).collect()
}

/// Shows a stage of every Futhark case and workload. Each must hold `mark`, unless it has no kernels.
pub fn show_every_futhark_program(stage: &str, mark: &str) {
    let place = Place::new();
    for file in ["tests/futhark_cases", "benches/workloads"].into_iter().flat_map(files) {
        let mut kenaz = place.command(KENAZ);
        let shown = finish(kenaz.args(["show", "--stage", stage]).arg(&file), "").success();
        assert!(shown.contains(mark) || shown.contains("no kernels"), "{}", file.display());
    }
}

pub struct Place {
    folder: TempDir,
}

impl Place {
    fn bare() -> Self {
        let place = Self { folder: tempfile::tempdir().unwrap() };
        fs::create_dir(place.path("tmp")).unwrap();
        place
    }

    pub fn new() -> Self {
        let place = Self::bare();
        finish(Command::new("cp").arg("-a").arg(&*FIRST_CACHE).arg(place.path("cache")), "").success();
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_script(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    pub fn list(&self, folder: &str) -> Vec<PathBuf> {
        files(self.path(folder))
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env("TMPDIR", self.path("tmp")).env("KENAZ_TOKEN", TOKEN);
        command.env("KENAZ_CACHE_DIR", self.path("cache")).env("TOOL_LOG", self.path("tools"));
        command.env("CC", format!("{ROOT}/tests/service/logged-tool cc"));
        command
    }

    /// Runs `kenaz` with words that are split at spaces.
    pub fn kenaz(&self, words: &str) -> Finished {
        finish(self.command(KENAZ).args(words.split(' ')), "")
    }

    pub fn serve(&self) -> Server {
        Server::start(&mut self.command(KENAZ))
    }

    /// How many times the C compiler, or another tool behind `logged-tool`, has been started.
    pub fn tool_runs(&self) -> usize {
        fs::read_to_string(self.path("tools")).unwrap_or_default().lines().count()
    }
}

impl Server {
    pub fn start(kenaz: &mut Command) -> Self {
        Self::logging_to(kenaz, |line| eprintln!("{line}"))
    }

    pub fn send(&self, method: &str, path: &str, token: Option<&str>, body: &str) -> (u16, Value) {
        self.exchange(method, path, token, body)
    }

    pub fn post(&self, request: &Value) -> (u16, Value) {
        self.send("POST", "/v1/run", Some(TOKEN), &request.to_string())
    }

    #[track_caller]
    pub fn run(&self, request: &Value) -> Value {
        let (status, reply) = self.post(request);
        assert_eq!(status, 200, "{request} gave {reply}");
        reply
    }

    /// Runs a dot product, checks its result, and gives `hit` or `miss`.
    #[track_caller]
    pub fn dot(&self, target: &str) -> Value {
        let mut reply = self.run(&json!({"source": DOT, "target": target, "args": [[1, 2, 3], [4, 5, 6.5]]}));
        assert_eq!(reply["results"], json!([33.5]));
        reply["cache"].take()
    }
}

/// Waits for something that another process does in its own time.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let happened = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    });
    assert!(happened, "it never happened");
}

/// The parent of a process that is still running.
pub fn parent_of(process: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.next()?.parse().ok()
}
