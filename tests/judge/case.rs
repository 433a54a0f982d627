//! A test program, and the calls that its header asks for:
//!
//! ```text
//! // test main: [1, 2] 3 => [4, 5]
//! // test main: [1] 7 => error index_out_of_bounds: part of the message
//! // test main: 0 | 1 | 33
//! // native main: 1000003 => true
//! // targets c multicore
//! ```
//!
//! Values are in the text format, and `|` parts several inputs. Where no outcome is stated, the interpreter's outcome for
//! the checked program is the right one. If that is a failed check, any failed check will do. A program runs on
//! all targets unless it lists some. A `native` call is too large to interpret, so it states its outcome.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use kenaz::error::{Code, Error, Result};
use kenaz::front::{self, Language, Source};
use kenaz::interpret::{self, BROKEN_PRECONDITION, Settings};
use kenaz::ir::{Program, Scalar, Signature, ValueType};
use kenaz::target::Target;
use kenaz::value::{Value, text};

/// Whether a scalar of the result at some position is near enough to the expected one, which comes first.
pub type Tolerance = dyn Fn(usize, Scalar, Scalar) -> bool + Send + Sync;

pub struct Case {
    pub name: String,
    pub text: String,
    /// No file holds the text, so a failure prints it.
    pub generated: bool,
    /// For scalars that differ in their bits, and are not both NaN.
    pub tolerance: Box<Tolerance>,
    /// What messages call the results, if not by their positions.
    pub labels: Vec<String>,
    prepared: OnceLock<Result<Prepared, String>>,
}

pub struct Prepared {
    pub program: Program,
    pub calls: Vec<Call>,
    /// The stages' outputs that have passed, and whether their memory was counted. Targets have many in common.
    pub passed: Mutex<Vec<(Program, bool)>>,
}

pub struct Call {
    pub signature: Signature,
    pub arguments: Vec<Value>,
    pub native_only: bool,
    input: String,
    expected: Expected,
}

enum Expected {
    Values(Vec<Value>),
    Error(Code, String),
    FailedCheck,
}

impl Case {
    pub fn new(name: String, text: String, generated: bool) -> Self {
        Self {
            name,
            text,
            generated,
            tolerance: Box::new(|_, _, _| false),
            labels: Vec::new(),
            prepared: OnceLock::new(),
        }
    }

    pub fn runs_on(&self, target: Target) -> bool {
        let listed = self.text.lines().find_map(|line| line.strip_prefix("// targets "));
        target == Target::Interpreter
            || listed.is_none_or(|names| names.split(' ').any(|name| name.parse() == Ok(target)))
    }

    pub fn prepare(&self) -> Result<&Prepared, String> {
        let prepare = || {
            let program = read(Language::Kenaz, &format!("{}.kz", self.name), &self.text)?;
            let mut calls = Vec::new();
            for line in self.text.lines().filter_map(|line| line.strip_prefix("// ")) {
                let Some((kind @ ("test" | "native"), line)) = line.split_once(' ') else { continue };
                calls.extend(
                    read_calls(&program, line, kind == "native")
                        .map_err(|error| format!("test {}: {error}", brief(line)))?,
                );
            }
            if calls.is_empty() {
                Err("the header has no test".into())
            } else {
                Ok(Prepared { program, calls, passed: Mutex::default() })
            }
        };
        self.prepared.get_or_init(prepare).as_ref().map_err(Clone::clone)
    }

    pub fn compare(&self, call: &Call, outcome: Result<Vec<Value>>) -> Result<(), String> {
        let problem = match (&call.expected, outcome) {
            (Expected::Values(expected), Ok(found)) if expected.len() == found.len() => {
                let differences = (0..found.len()).filter_map(|at| self.difference(at, &expected[at], &found[at]));
                differences.reduce(|all, next| format!("{all}\n{next}"))
            }
            (Expected::Values(expected), Ok(found)) => Some(format!("{} results, not {}", found.len(), expected.len())),
            (_, Ok(_)) => Some("the call should have failed".into()),
            (Expected::FailedCheck, Err(error)) if is_failed_check(&error) => None,
            (Expected::Error(code, part), Err(error)) if error.code == *code && !is_broken(&error) => {
                let right = error.message.contains(part) && (error.location.is_some() || !is_failed_check(&error));
                (!right).then(|| format!("expected a place and `{part}`, found {error}"))
            }
            (_, Err(error)) => Some(format!("unexpected {}: {error}", error.code)),
        };
        problem.map_or(Ok(()), |problem| Err(format!("{}({}): {problem}", call.signature.name, brief(&call.input))))
    }

    fn difference(&self, position: usize, expected: &Value, found: &Value) -> Option<String> {
        let label = self.labels.get(position).cloned().unwrap_or_else(|| position.to_string());
        if (expected.elem, &expected.shape) != (found.elem, &found.shape) {
            let show = |value: &Value| format!("{:?}{}", value.shape, value.elem);
            return Some(format!("result {label} is {}, not {}", show(found), show(expected)));
        }
        let agree = |a: Scalar, b: Scalar| {
            a == b || a.to_float().is_nan() && b.to_float().is_nan() || (self.tolerance)(position, a, b)
        };
        let (at, (a, b)) = expected.scalars().zip(found.scalars()).enumerate().find(|&(_, (a, b))| !agree(a, b))?;
        let [a, b] = [a, b].map(|scalar| text::write(&scalar.into()));
        Some(format!("result {label}, of shape {:?}, has {b} for {a} at element {at}", found.shape))
    }
}

impl Call {
    /// Long enough for any machine, unless the call is meant to run out of time.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(if matches!(self.expected, Expected::Error(Code::Timeout, _)) { 50 } else { 120_000 })
    }

    pub fn interpret(&self, program: &Program, counted: bool) -> Result<Vec<Value>> {
        let settings = Settings { deadline: Some(Instant::now() + self.timeout()), counted, ..Settings::default() };
        interpret::run(program, &self.signature.name, self.arguments.clone(), &settings)
    }

    pub fn result_types(&self) -> impl Iterator<Item = ValueType> {
        self.signature.results.iter().flat_map(|port| port.ty.components(&[]).expect("results are not opaque")).copied()
    }
}

pub fn read(language: Language, name: &str, text: &str) -> Result<Program, String> {
    let source = Source { language, name: name.into(), text: text.into() };
    front::read(&source, &mut |_, path| Err(mistake(format!("a test cannot import {path}"))))
        .map_err(|errors| itertools::join(errors, "\n"))
}

fn read_calls(program: &Program, line: &str, native_only: bool) -> Result<Vec<Call>> {
    let (name, rest) = line.split_once(':').ok_or_else(|| mistake("expected `:`"))?;
    let entry = program.entries.iter().find(|entry| entry.signature.name == name);
    let signature = &entry.ok_or_else(|| mistake("no such entry point"))?.signature;
    let (inputs, outcome) = rest.split_once("=>").map_or((rest, None), |(inputs, outcome)| (inputs, Some(outcome)));
    let read_call = |input: &str| {
        let arguments = text::read_arguments(input.as_bytes(), signature, &[])?;
        let call = Call {
            signature: signature.clone(),
            arguments,
            native_only,
            input: input.into(),
            expected: Expected::FailedCheck,
        };
        let expected = match outcome.map(|outcome| outcome.trim().strip_prefix("error ").ok_or(outcome)) {
            Some(Ok(error)) => {
                let (code, part) = error.split_once(": ").unwrap_or((error, ""));
                Expected::Error(code.parse().map_err(|_| mistake("no such error code"))?, part.into())
            }
            Some(Err(values)) => {
                let results = Signature { params: signature.results.clone(), ..signature.clone() };
                Expected::Values(text::read_arguments(values.as_bytes(), &results, &[])?)
            }
            None => match call.interpret(program, false) {
                Err(error) if is_failed_check(&error) => Expected::FailedCheck,
                reference => Expected::Values(reference?),
            },
        };
        Ok(Call { expected, ..call })
    };
    inputs.split('|').map(str::trim).map(read_call).collect()
}

fn is_failed_check(error: &Error) -> bool {
    use Code::{ArgumentShape, AssertionFailed, DivisionByZero, IndexOutOfBounds, SizeMismatch};
    matches!(error.code, AssertionFailed | IndexOutOfBounds | DivisionByZero | SizeMismatch | ArgumentShape)
        && !is_broken(error)
}

fn is_broken(error: &Error) -> bool {
    error.message.starts_with(BROKEN_PRECONDITION)
}

fn mistake(message: impl Into<String>) -> Error {
    Error::new(Code::BadRequest, message)
}

fn brief(text: &str) -> &str {
    &text[..text.floor_char_boundary(80)]
}
