//! Passes that make a program faster and keep its meaning. They work on both kinds of function.

mod dead;
mod elementwise;
pub mod folder;
mod fuse;
mod inline;
mod joins;
mod rewrite;

use indexmap::IndexSet;

use crate::ir::*;

/// A round fuses one more level of a nest of sweeps.
const FUSION_ROUNDS: usize = 8;

/// Inlines, simplifies and fuses, and drops the functions that no entry point reaches.
pub fn optimise(program: Program, on_gpu: bool) -> Program {
    // Calls from functions that are never reached must not count against inlining.
    let source = reachable(&program, |id| program[id].clone());
    let inliner = inline::Inliner::new(&source, on_gpu);
    reachable(&source, |id| {
        let mut function = rewrite::rewrite(&source[id], Some(&inliner));
        // What a loop leaves unchanged shows only once its calls are inlined.
        simplify(&mut function);
        if elementwise::lower_operators(&mut function, on_gpu) {
            simplify(&mut function);
        }
        for _ in 0..FUSION_ROUNDS {
            if !fuse::fuse(&mut function) {
                break;
            }
            simplify(&mut function);
        }
        function
    })
}

pub fn simplify(function: &mut Function) {
    *function = rewrite::rewrite(function, None);
    dead::remove_dead_code(function);
}

/// The program with what `make` gives for each function that entry points reach, numbered as they are reached.
fn reachable(program: &Program, make: impl Fn(FunctionId) -> Function) -> Program {
    let mut entries = program.entries.clone();
    let mut reached = IndexSet::new();
    let renumber = |reached: &mut IndexSet<FunctionId>, id: &mut FunctionId| {
        *id = FunctionId(reached.insert_full(*id).0 as u32);
    };
    entries.iter_mut().for_each(|entry| renumber(&mut reached, &mut entry.function));
    let mut functions = Vec::new();
    while let Some(&id) = reached.get_index(functions.len()) {
        let mut function = make(id);
        function.body.each_statement_mut(&mut |statement| {
            if let Op::Call(callee, _) = &mut statement.op {
                renumber(&mut reached, callee);
            }
        });
        functions.push(function);
    }
    Program { functions, entries, opaque_types: program.opaque_types.clone() }
}
