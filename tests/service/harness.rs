//! A private folder and cache for each test, and the binary run in it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const KENAZ: &str = env!("CARGO_BIN_EXE_kenaz");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const TOKEN: &str = "a-token-for-tests";
pub const DOT: &str = "entry main(xs: [n]f32, ys: [n]f32) -> f32 {\n    reduce(+, 0.0, map(|x, y| x * y, xs, ys))\n}\n";

/// A cache that holds the runtime and a server's part of it, which each test starts from, and what `kenaz doctor` said.
static SEED: LazyLock<(PathBuf, String)> = LazyLock::new(|| {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("service-seed");
    let report = finish(Place::bare().command(KENAZ).env("KENAZ_CACHE_DIR", &cache).arg("doctor"), "").success();
    let place = Place::bare();
    place.write("seed.kz", "entry seed() -> bool { true }");
    finish(place.command(KENAZ).env("KENAZ_CACHE_DIR", &cache).args(["c", "--server", "seed.kz"]), "").success();
    (cache, report)
});

/// What `kenaz doctor` says of something.
pub fn found(subject: &str) -> &'static str {
    SEED.1.lines().find_map(|line| line.strip_prefix(subject)).expect("a known subject").trim()
}

/// In CI, only a GPU may be missing.
pub fn has(subject: &str) -> bool {
    let missing = found(subject).starts_with("missing");
    if missing {
        assert!(subject == "NVIDIA GPU" || std::env::var("CI").as_deref() != Ok("true"), "{}", SEED.1);
        // Unlike `eprintln!`, this is shown for a test that passes.
        std::io::stderr().write_all(format!("skipped what needs: {subject}\n").as_bytes()).unwrap();
    }
    !missing
}

pub fn compiled_targets() -> Vec<&'static str> {
    let cuda = (has("NVIDIA GPU") && has("NVRTC")).then_some("cuda");
    ["c", "multicore"].into_iter().chain(has("OpenCL device").then_some("opencl")).chain(cuda).collect()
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
        finish(Command::new("cp").arg("-a").arg(&SEED.0).arg(place.path("cache")), "").success();
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn list(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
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

pub struct Server {
    pub address: String,
    pub process: Child,
    /// All that it has logged before it listens.
    pub greeting: String,
}

impl Server {
    pub fn start(kenaz: &mut Command) -> Self {
        let mut process = kenaz.args(["serve", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let (mut log, mut greeting) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        log.read_line(&mut greeting).unwrap();
        std::thread::spawn(move || log.lines().map_while(Result::ok).for_each(|line| eprintln!("{line}")));
        let address = greeting.split(' ').find_map(|word| word.strip_prefix("http://")).expect(&greeting).to_owned();
        Self { address, process, greeting }
    }

    /// Gives the status and the body, which must be JSON.
    pub fn send(&self, method: &str, path: &str, token: Option<&str>, body: &str) -> (u16, Value) {
        let agent: ureq::Agent = ureq::config::Config::builder().http_status_as_error(false).proxy(None).build().into();
        let mut request = ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let mut reply = agent.run(request.body(body).unwrap()).unwrap();
        assert_eq!(reply.headers()["content-type"], "application/json");
        (reply.status().as_u16(), serde_json::from_reader(BufReader::new(reply.body_mut().as_reader())).unwrap())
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

    pub fn stop(&mut self) -> ExitStatus {
        if self.process.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        }
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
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
