//! Decides whether a program is valid. Every later stage relies on what is checked here:
//!
//! - `structure`: variables are bound once and used in scope, types agree, and each operation stands where it may.
//! - `placement`: a procedure is called only on the side of a launch where its operations can run.
//! - `entries`: entry points and opaque types agree with their functions and with each other.
//! - `aliases`: nothing can observe that an array function updates an array in place.
//!
//! The preconditions of operations, such as that an index is in bounds, depend on values and are not checked.

mod aliases;
mod entries;
mod placement;
mod structure;

pub use aliases::{Aliases, Consumed};

use crate::error::{Code, Error};
use crate::ir::{Atom, Function, Program};
use crate::location::Origin;

/// How deep blocks, and opaque types, may nest.
pub const NESTING_LIMIT: usize = 2000;

/// How many findings are reported.
const FINDING_LIMIT: usize = 20;

pub fn check(program: &Program) -> Result<(), Vec<Error>> {
    let mut findings = Vec::new();
    let needs: Vec<_> = program.functions.iter().map(|each| structure::check(program, each, &mut findings)).collect();
    entries::check(program, &mut findings);
    // These follow calls and variables, so they need a sound structure.
    if findings.is_empty() {
        placement::check(program, needs, &mut findings);
        Aliases::of(program).report(program, &mut findings);
    }
    findings.truncate(FINDING_LIMIT);
    if findings.is_empty() { Ok(()) } else { Err(findings) }
}

/// An error at a statement, or else at its function.
fn finding(function: &Function, origin: &Origin, message: String) -> Error {
    let message = if origin.is_some() { message } else { format!("in `{}`: {message}", function.name) };
    Error::new(Code::TypeError, message).at(origin).at(&function.origin)
}

/// How a message names an operand.
fn describe(function: &Function, atom: impl Into<Atom>) -> String {
    match atom.into() {
        Atom::Var(var) => match &function.vars[var].name {
            Some(name) => format!("`{name}`"),
            None => format!("variable {}", var.0),
        },
        Atom::Const(_) => "the constant".into(),
    }
}
