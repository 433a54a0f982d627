//! Runs the cases in the header of a Futhark program on the interpreter.

use kenaz::interpret::{self, BROKEN_PRECONDITION, Settings};
use kenaz::ir::{Port, Program};
use kenaz::value::Value;
use kenaz::value::text::Stream;
use regex_lite::Regex;

pub struct Case {
    pub entry: String,
    pub input: String,
    pub expected: Expected,
}

pub enum Expected {
    Success,
    Output(String),
    /// A pattern for the message.
    Error(String),
}

/// The cases whose input is written out.
pub fn cases(source: &str) -> Vec<Case> {
    let comments = source.lines().map(|line| line.strip_prefix("--").unwrap_or("=="));
    let text = comments.collect::<Vec<_>>().join("\n");
    let item = r"(?m)^ *== *$|entry:(.*)|(random |script )?input\s*\{([^}]*)\}\s*(?:output\s*\{([^}]*)\}|error:(.*))?";
    let (mut cases, mut entries) = (Vec::new(), "main");
    for found in Regex::new(item).unwrap().captures_iter(&text) {
        let group = |number| found.get(number).map(|group| group.as_str().trim());
        let Some(input) = group(3) else {
            entries = group(1).unwrap_or("main");
            continue;
        };
        for entry in entries.split_whitespace().filter(|_| group(2).is_none()) {
            let error = group(5).map_or(Expected::Success, |pattern| Expected::Error(pattern.into()));
            let expected = group(4).map_or(error, |output| Expected::Output(output.into()));
            cases.push(Case { entry: entry.into(), input: input.into(), expected });
        }
    }
    cases
}

pub fn run(program: &Program, case: &Case, settings: &Settings) -> Result<(), String> {
    let entry = program.entries.iter().find(|entry| entry.signature.name == case.entry).ok_or("no such entry")?;
    let arguments = values(program, &case.input, &entry.signature.params)?;
    match (interpret::run(program, &case.entry, arguments, settings), &case.expected) {
        (Ok(_), Expected::Success) => Ok(()),
        (Ok(actual), Expected::Output(output)) => {
            let expected = values(program, output, &entry.signature.results)?;
            let right = actual.len() == expected.len() && actual.iter().zip(&expected).all(|(a, b)| close(a, b));
            let shown = actual.iter().map(kenaz::value::text::write).collect::<Vec<_>>().join(" ");
            if right { Ok(()) } else { Err(format!("expected {output}, got {shown}")) }
        }
        (Ok(_), Expected::Error(pattern)) => Err(format!("expected an error like {pattern}")),
        (Err(error), Expected::Error(pattern))
            if !error.message.contains(BROKEN_PRECONDITION)
                && Regex::new(pattern).unwrap().is_match(&format!("Error: {}: {error}", error.code)) =>
        {
            Ok(())
        }
        (Err(error), _) => Err(error.to_string()),
    }
}

fn values(program: &Program, text: &str, ports: &[Port]) -> Result<Vec<Value>, String> {
    let mut stream = Stream::new(text.as_bytes());
    let types = ports.iter().flat_map(|port| port.ty.components(&program.opaque_types).unwrap());
    types.map(|&ty| stream.read(ty).map_err(|error| error.to_string())).collect()
}

fn close(actual: &Value, expected: &Value) -> bool {
    let near =
        |a: f64, b: f64| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= 1e-4 * a.abs().min(b.abs()).max(0.1);
    let mut pairs = actual.scalars().zip(expected.scalars());
    actual.shape == expected.shape
        && pairs.all(|(a, b)| a == b || a.ty().is_float() && near(a.to_float(), b.to_float()))
}
