//! Runs calls as generated code, through one `kenaz serve` that all tests share.

use std::collections::HashMap;
use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use kenaz::error::{Code, Error, Result};
use kenaz::target::Target;
use kenaz::value::Value;
use kenaz::value::json::{self, Form};
use libtest_mimic::Completion;
use serde::Deserialize;
use serde_json::value::RawValue;
use tempfile::TempDir;

use super::case::{Call, Case};

/// Starts when first needed.
#[derive(Default)]
pub struct Server {
    process: OnceLock<Process>,
    /// For each target that has been tried, what it lacks here.
    missing: Mutex<HashMap<Target, Option<String>>>,
}

struct Process {
    child: Child,
    url: String,
    token: String,
    _cache: TempDir,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    results: Vec<Box<RawValue>>,
    error: Option<Error>,
}

impl Server {
    pub fn judge(&self, case: &Case, target: Target) -> Result<Completion, String> {
        let process = self.process.get_or_init(Process::start);
        let missing = self.missing.lock().unwrap().entry(target).or_insert_with(|| process.lacks(target)).clone();
        let may_skip = target == Target::Cuda || env::var("CI").as_deref() != Ok("true");
        if let Some(reason) = missing.filter(|_| may_skip) {
            return Ok(Completion::ignored_with(format!("skipped: {reason}")));
        }
        case.prepare()?.calls.iter().try_for_each(|call| case.compare(call, process.call(case, call, target)))?;
        Ok(Completion::Completed)
    }
}

impl Process {
    fn start() -> Self {
        let cache = TempDir::new().unwrap();
        let token = hex::encode(getrandom::u64().unwrap().to_le_bytes()).repeat(2);
        let mut child = Command::new(env::var_os("KENAZ_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_kenaz").into()))
            .args(["serve", "--listen", "127.0.0.1:0"])
            .env("KENAZ_TOKEN", &token)
            .env("KENAZ_CACHE_DIR", cache.path())
            // This halves the time that PoCL takes to compile. The Futhark cases run with its optimiser on.
            .env("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")
            .stderr(Stdio::piped())
            .spawn()
            .expect("kenaz starts");
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url =
            log.find_map(|line| Some(format!("http://{}/v1/run", line.split_once("http://")?.1.split(' ').next()?)));
        // The server would stall on a full pipe.
        std::thread::spawn(|| log.for_each(drop));
        Self { url: url.expect("the server says where it listens"), child, token, _cache: cache }
    }

    fn lacks(&self, target: Target) -> Option<String> {
        let error = self.post(&serde_json::json!({"source": "entry main() -> i32 { 0 }", "target": target})).err();
        error.filter(|error| error.code == Code::ToolchainMissing).map(|error| error.message)
    }

    fn call(&self, case: &Case, call: &Call, target: Target) -> Result<Vec<Value>> {
        let arguments: Vec<_> = call.arguments.iter().map(|value| json::write(value, Form::Binary)).collect();
        let results = self.post(&serde_json::json!({
            "source": case.text,
            "target": target,
            "entry": call.signature.name,
            "args": arguments,
            "timeout_ms": call.timeout().as_millis(),
        }))?;
        assert_eq!(results.len(), call.result_types().count());
        results.iter().zip(call.result_types()).map(|(result, ty)| json::read(result, ty)).collect()
    }

    fn post(&self, request: &serde_json::Value) -> Result<Vec<Box<RawValue>>> {
        let post = ureq::post(&self.url).config().http_status_as_error(false).proxy(None).build();
        let post = post.header("Authorization", format!("Bearer {}", self.token)).content_type("application/json");
        let response = post.send(request.to_string()).expect("the server answers");
        let reply: Reply = serde_json::from_reader(BufReader::new(response.into_body().into_reader())).unwrap();
        reply.error.map_or(Ok(reply.results), Err)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
