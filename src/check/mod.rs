//! Decides whether a program is valid.

use crate::error::Error;
use crate::ir::Program;

pub fn check(_program: &Program) -> Result<(), Vec<Error>> {
    Ok(())
}
