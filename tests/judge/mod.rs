//! Runs test programs in the interpreter after every stage, and natively on every target.
//!
//! Each program gives two tests for each target, `NAME::TARGET::stages` and `NAME::TARGET::native`. A test binary needs
//! no cargo to run: `KENAZ_BINARY` says where `kenaz` is.

mod case;
mod native;
mod stages;

use std::process::ExitCode;
use std::sync::Arc;

pub use case::Case;
use kenaz::target::Target;
use libtest_mimic::{Arguments, Completion, Trial};
use native::Server;
use strum::IntoEnumIterator;

/// Compiler work wants the stack that it has in the server.
const STACK_BYTES: usize = 256 << 20;

pub fn main(cases: Vec<Case>) -> ExitCode {
    let server = Arc::new(Server::default());
    let mut trials = Vec::new();
    let pairs = itertools::iproduct!(cases.into_iter().map(Arc::new), Target::iter());
    for (case, target) in pairs.filter(|(case, target)| case.runs_on(*target)) {
        trials.push(trial(&case, target, "stages", move |case| {
            stages::judge(case, target).map(|()| Completion::Completed)
        }));
        if target != Target::Interpreter {
            let server = server.clone();
            trials.push(trial(&case, target, "native", move |case| server.judge(case, target)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(
    case: &Arc<Case>,
    target: Target,
    kind: &str,
    judge: impl FnOnce(&Case) -> Result<Completion, String> + Send + 'static,
) -> Trial {
    let case = case.clone();
    Trial::ignorable_test(format!("{}::{target}::{kind}", case.name), move || {
        let verdict = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || judge(&case));
            thread.expect("a thread starts").join().unwrap_or_else(|_| Err("panicked".into()))
        });
        verdict.map_err(|problem| if case.generated { format!("{problem}\n\n{}", case.text) } else { problem }.into())
    })
}
