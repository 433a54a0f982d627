//! Turns small blocks that never leave their scope into private memory.

use rustc_hash::FxHashSet;

use crate::ir::*;

/// The largest block that is moved, in elements.
pub const PRIVATE_ELEMENTS: i128 = 64;

pub fn promote(function: &mut Function, on_gpu: bool) {
    let mut escaping: FxHashSet<Var> = function.body.results.iter().filter_map(|result| result.var()).collect();
    function.body.each_statement(&mut |statement| {
        escaping.extend(
            statement.op.blocks().into_iter().flat_map(|block| &block.results).filter_map(|result| result.var()),
        );
        if !matches!(statement.op, Op::Load { .. } | Op::Store { .. } | Op::Transfer { .. }) {
            statement.op.each_operand(|operand| _ = escaping.insert(operand));
        }
    });
    let vars = &mut function.vars;
    let mut visit = |statement: &mut Statement| {
        if let Op::Alloc { space: space @ Space::Global, elem, count } = &mut statement.op
            && count.integer().is_some_and(|count| (1..=PRIVATE_ELEMENTS).contains(&count))
            && !escaping.contains(&statement.results[0])
        {
            *space = Space::Private;
            vars[statement.results[0]].ty = Type::Memory { elem: *elem, space: Space::Private };
        }
    };
    // On a GPU, what the host allocates is for kernels to use.
    function.body.each_statement_mut(&mut |statement| match &mut statement.op {
        Op::Launch { body, .. } => body.each_statement_mut(&mut visit),
        _ if !on_gpu => visit(statement),
        _ => {}
    });
}
