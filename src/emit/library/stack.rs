//! Whether a program's calls can run on the stack of whoever makes them.

use crate::ir::*;

/// What a call may take of its caller's stack: half of musl's default for a thread, which is the least in common use.
const CALLER_STACK_BYTES: usize = 64 << 10;

pub fn is_deep(program: &Program) -> bool {
    // Takes away the functions that call only those already taken. Any that are left can recurse.
    let mut callers = vec![Vec::new(); program.functions.len()];
    let mut waiting = vec![0; program.functions.len()];
    for (caller, function) in program.functions.iter().enumerate() {
        for callee in function.body.callees() {
            callers[callee.0 as usize].push(caller);
            waiting[caller] += 1;
        }
    }
    let mut ready: Vec<usize> = (0..waiting.len()).filter(|&at| waiting[at] == 0).collect();
    let mut below = vec![0; program.functions.len()];
    while let Some(at) = ready.pop() {
        let bytes = frame_bytes(&program.functions[at].body, &program.functions[at].vars).saturating_add(below[at]);
        if bytes > CALLER_STACK_BYTES {
            return true;
        }
        for &caller in &callers[at] {
            below[caller] = below[caller].max(bytes);
            waiting[caller] -= 1;
            if waiting[caller] == 0 {
                ready.push(caller);
            }
        }
    }
    waiting.iter().any(|&count| count > 0)
}

/// As a compiler that does not optimise lays it out, with a place for every variable.
fn frame_bytes(block: &Block, vars: &Vars) -> usize {
    let bytes_of = |&var: &Var| match vars[var].ty {
        Type::Vector { elem, lanes } => elem.bytes() * usize::from(lanes),
        ty => 8 * (1 + ty.rank()),
    };
    let statement_bytes = |Statement { results, op, .. }: &Statement| {
        let inner = match *op {
            Op::Alloc { space: Space::Private, elem, count } => {
                usize::try_from(count.integer().unwrap_or(1)).unwrap_or(0).saturating_mul(elem.bytes())
            }
            Op::Launch { .. } => 0,
            _ => op.blocks().into_iter().map(|block| frame_bytes(block, vars)).fold(0, usize::saturating_add),
        };
        results.iter().map(bytes_of).fold(inner, usize::saturating_add)
    };
    block.statements.iter().map(statement_bytes).fold(0, usize::saturating_add)
}
