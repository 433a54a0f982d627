//! The reference semantics of the core IR, for the output of every stage.
//!
//! Of the orders that the IR allows, it takes the plainest: sweeps and blocks run in index order, and the first failure
//! ends the call. It also looks at the preconditions that generated code takes on trust.

mod array;
mod launch;
mod limits;
mod machine;
mod memory;
mod procedure;
mod skeleton;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Instant;

use self::array::Array;
use self::machine::{Datum, Machine};
use crate::error::{Code, Error, Result};
use crate::ir::{Entry, Program, Scalar};
use crate::value::{self, Value};

/// Starts the message of an error that no assert raised, and that generated code would not have noticed.
pub const BROKEN_PRECONDITION: &str = "broken precondition: ";

#[derive(Clone, Debug)]
pub struct Settings {
    pub deadline: Option<Instant>,
    pub tunables: BTreeMap<String, i64>,
    /// How deep calls may nest.
    pub depth_limit: usize,
    /// The bytes that arrays, memory and variables may take at once.
    pub memory_limit: usize,
    /// For a program whose memory has been planned: checks that the call leaks nothing, and that it gives a reference
    /// with each result.
    pub counted: bool,
    pub cores: i64,
    pub device_threads: i64,
    pub warp_width: i64,
    pub shared_bytes: i64,
}

impl Default for Settings {
    /// The machine is small and odd, so that small inputs already divide unevenly.
    fn default() -> Self {
        Self {
            deadline: None,
            tunables: BTreeMap::new(),
            depth_limit: 100_000,
            memory_limit: 4 << 30,
            counted: false,
            cores: 3,
            device_threads: 512,
            warp_width: 32,
            shared_bytes: 48 << 10,
        }
    }
}

/// Calls an entry point of a checked program. Arguments and results are the components of each value in turn.
pub fn run(program: &Program, entry: &str, args: Vec<Value>, settings: &Settings) -> Result<Vec<Value>> {
    let entry = program.entries.iter().find(|each| each.signature.name == entry).ok_or_else(|| {
        let names = itertools::join(program.entries.iter().map(|each| &each.signature.name), ", ");
        Error::new(Code::UnknownEntry, format!("there is no entry point `{entry}`; the program has: {names}"))
    })?;
    value::check_arguments(&args, &entry.signature, &program.opaque_types)?;
    // A thread of its own has a stack of known size, whoever calls.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("interpreter".into()).stack_size(limits::STACK_BYTES);
        let thread = thread.spawn_scoped(scope, || call_entry(program, entry, args, settings));
        let thread = thread.map_err(|error| Error::new(Code::OutOfMemory, format!("cannot interpret: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(Error::new(Code::Internal, "the interpreter panicked")))
    })
}

fn call_entry(program: &Program, entry: &Entry, args: Vec<Value>, settings: &Settings) -> Result<Vec<Value>> {
    let mut machine = Machine::new(program, settings);
    let function = &program[entry.function];
    let mut arguments = Vec::new();
    for (value, param) in args.into_iter().zip(&function.params) {
        // The signature and the function may differ in sign.
        let value = Value { elem: function.vars[param.var].ty.elem(), ..value };
        arguments.push(if value.shape.is_empty() {
            Datum::Scalar(Scalar::from_le_bytes(value.elem, &value.bytes))
        } else {
            Array::from_value(value, &machine.limits)?.into()
        });
    }
    let results = machine.call(entry.function, arguments.clone(), 0).map_err(|error| error.at(&function.origin))?;

    let ports = entry.signature.results.iter();
    let types = ports.filter_map(|port| port.ty.components(&program.opaque_types)).flatten();
    let values = results.iter().zip(types).map(|(result, ty)| {
        let value = if let Datum::Array(array) = result { array.to_value()? } else { result.scalar().into() };
        Ok(Value { elem: ty.elem, ..value })
    });
    let values = values.collect::<Result<_>>()?;
    if settings.counted {
        machine.check_counts(results.iter().chain(&arguments)).map_err(|error| error.at(&function.origin))?;
    }
    Ok(values)
}

fn broken(code: Code, message: impl Display) -> Error {
    Error::new(code, format!("{BROKEN_PRECONDITION}{message}"))
}
