//! Runs calls as generated code, through one `kenaz serve` that all tests share.

use std::collections::HashMap;
use std::env;
use std::process::Command;
use std::sync::{Mutex, OnceLock};

use kenaz::error::{Code, Error, Result};
use kenaz::target::Target;
use kenaz::value::Value;
use kenaz::value::json::{self, Form};
use libtest_mimic::Completion;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::case::{Call, Case};
use crate::support::{KENAZ, SHARED_CACHE, Server, may_skip};

/// Starts when first needed.
#[derive(Default)]
pub struct Native {
    process: OnceLock<Process>,
    /// For each target that has been tried, what it lacks here.
    missing: Mutex<HashMap<Target, Option<String>>>,
}

struct Process {
    server: Server,
    token: String,
}

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    results: Vec<Box<RawValue>>,
    error: Option<Error>,
}

impl Native {
    pub fn judge(&self, case: &Case, target: Target) -> Result<Completion, String> {
        let process = self.process.get_or_init(Process::start);
        let missing = self.missing.lock().unwrap().entry(target).or_insert_with(|| process.lacks(target)).clone();
        if let Some(reason) = missing.filter(|_| may_skip(target == Target::Cuda)) {
            return Ok(Completion::ignored_with(format!("skipped: {reason}")));
        }
        case.prepare()?.calls.iter().try_for_each(|call| case.compare(call, process.call(case, call, target)))?;
        Ok(Completion::Completed)
    }
}

impl Process {
    fn start() -> Self {
        let token = hex::encode(getrandom::u64().unwrap().to_le_bytes()).repeat(2);
        let mut kenaz = Command::new(env::var_os("KENAZ_BINARY").unwrap_or_else(|| KENAZ.into()));
        kenaz.env("KENAZ_TOKEN", &token).env("KENAZ_CACHE_DIR", SHARED_CACHE);
        // This halves the time that PoCL takes to compile. The Futhark cases run with its optimiser on.
        kenaz.env("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable");
        Self { server: Server::logging_to(&mut kenaz, drop), token }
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
        let (_, reply) = self.server.exchange::<Reply>("POST", "/v1/run", Some(&self.token), &request.to_string());
        reply.error.map_or(Ok(reply.results), Err)
    }
}
