//! Runs test programs in the interpreter after every stage, and natively on every target.
//!
//! Each program gives two tests for each target, `NAME::TARGET::stages` and `NAME::TARGET::native`. A test binary needs
//! no cargo to run: `KENAZ_BINARY` says where `kenaz` is.

mod case;
mod native;
mod stages;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;

pub use case::Case;
use kenaz::target::Target;
use libtest_mimic::{Arguments, Completion, Trial};
use native::Native;
use strum::IntoEnumIterator;

use crate::support::on_compiler_stack;

pub fn main(cases: Vec<Case>) -> ExitCode {
    let native = Arc::new(Native::default());
    let mut trials = Vec::new();
    let pairs = itertools::iproduct!(cases.into_iter().map(Arc::new), Target::iter());
    for (case, target) in pairs.filter(|(case, target)| case.runs_on(*target)) {
        trials.push(trial(&case, target, "stages", move |case| {
            stages::judge(case, target).map(|()| Completion::Completed)
        }));
        if target != Target::Interpreter {
            let native = native.clone();
            trials.push(trial(&case, target, "native", move |case| native.judge(case, target)));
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
        let verdict = on_compiler_stack(|| catch_unwind(AssertUnwindSafe(|| judge(&case))));
        let verdict = verdict.unwrap_or_else(|_| Err("panicked".into()));
        verdict.map_err(|problem| if case.generated { format!("{problem}\n\n{}", case.text) } else { problem }.into())
    })
}
