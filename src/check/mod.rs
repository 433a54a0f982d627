//! Decides whether a program is valid.

use crate::error::Error;
use crate::ir::{FunctionId, Program, Var};

/// How deep blocks may nest.
pub const NESTING_LIMIT: usize = 2000;

pub fn check(_program: &Program) -> Result<(), Vec<Error>> {
    Ok(())
}

pub struct Aliases(Consumed);

pub struct Consumed;

impl Aliases {
    pub fn of(_program: &Program) -> Self {
        Self(Consumed)
    }

    pub fn consumed(&self, _function: FunctionId) -> &Consumed {
        &self.0
    }
}

impl Consumed {
    pub fn contains(&self, _var: Var) -> bool {
        false
    }
}
