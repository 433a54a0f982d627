//! Plans memory: small arrays go on the stack, and every other block is released right after its last use.

mod private;
mod references;

pub use self::private::PRIVATE_ELEMENTS;
use crate::ir::*;

/// Takes a lowered program, which has no reference counts.
pub fn plan(mut program: Program, on_gpu: bool) -> Program {
    for function in &mut program.functions {
        private::promote(function, on_gpu);
        references::count(function);
    }
    program
}
