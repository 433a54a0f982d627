//! Every stage's output must check, survive printing, and mean what the source does.

use kenaz::check::check;
use kenaz::compile::{self, Options, Stage};
use kenaz::front::{self, Language};
use kenaz::ir::Program;
use kenaz::target::{Capabilities, Target};
use strum::IntoEnumIterator;

use super::case::{Case, read};

pub fn judge(case: &Case, target: Target) -> Result<(), String> {
    // The checked program is the same for all targets, and is the only one that the interpreter as a target runs.
    Stage::iter()
        .filter(|&stage| (stage == Stage::Checked) == (target == Target::Interpreter))
        .try_for_each(|stage| judge_stage(case, target, stage).map_err(|problem| format!("{stage}: {problem}")))
}

fn judge_stage(case: &Case, target: Target, stage: Stage) -> Result<(), String> {
    let prepared = case.prepare()?;
    // The CPU targets share their loops, so each tries a vector width of its own.
    let vector_bytes = if target == Target::Multicore { 32 } else { 16 };
    let capabilities = Capabilities { vector_bytes, ..Capabilities::default() };
    let options = Options { target, capabilities, entry: None, standalone: false };
    let program = match stage {
        Stage::Checked => prepared.program.clone(),
        _ => compile::run_to(stage, prepared.program.clone(), &options).map_err(|error| error.to_string())?,
    };
    let output = (program, stage == Stage::Planned);
    if !prepared.passed.lock().unwrap().contains(&output) {
        judge_program(case, &output.0, output.1)?;
        prepared.passed.lock().unwrap().push(output);
    }
    Ok(())
}

fn judge_program(case: &Case, program: &Program, counted: bool) -> Result<(), String> {
    let prepared = case.prepare()?;
    check(program).map_err(|errors| format!("does not check: {}", itertools::join(errors, "\n")))?;
    let mut calls = prepared.calls.iter().filter(|call| !call.native_only);
    calls.try_for_each(|call| case.compare(call, call.interpret(program, counted)))?;

    let text = front::to_text(program);
    for (language, printed) in [(Language::Kenaz, &text), (Language::Json, &front::to_json(program))] {
        let trip = |problem| format!("after a round trip through {language}: {problem}");
        let copy = read(language, "printed", printed).map_err(trip)?;
        let reprinted = front::to_text(&copy);
        if reprinted != text {
            return Err(trip(format!(
                "{:?}",
                text.lines().zip(reprinted.lines()).find(|(before, after)| before != after)
            )));
        }
        // Equal text would not show what the printer leaves out.
        case.compare(&prepared.calls[0], prepared.calls[0].interpret(&copy, counted)).map_err(trip)?;
    }
    Ok(())
}
