//! Drops the copies of a lambda's arguments that the lambda turns out not to consume.

use rustc_hash::FxHashMap;

use crate::check::Aliases;
use crate::ir::{Atom, Block, FunctionId, Op, Program, Var};

/// `provisional` has the results of such copies, for each function.
pub fn drop_needless(program: &mut Program, provisional: &[Vec<Var>]) {
    if provisional.iter().all(Vec::is_empty) {
        return;
    }
    let aliases = Aliases::of(program);
    for ((function, copies), id) in program.functions.iter_mut().zip(provisional).zip(0..) {
        let consumed = aliases.consumed(FunctionId(id));
        let needless = copies.iter().filter(|&&copy| !consumed.contains(copy));
        remove(&mut function.body, &mut needless.map(|&copy| (copy, copy)).collect());
    }
}

/// `sources` maps each copy to remove to what it copies, once that has been seen.
fn remove(block: &mut Block, sources: &mut FxHashMap<Var, Var>) {
    let source = |sources: &FxHashMap<Var, Var>, var| Atom::Var(*sources.get(&var).unwrap_or(&var));
    block.statements.retain_mut(|statement| {
        statement.op.replace_operands(|var| source(sources, var));
        statement.op.blocks_mut().into_iter().for_each(|block| remove(block, sources));
        let (Op::Copy(array), [copy]) = (&statement.op, &statement.results[..]) else { return true };
        sources.get_mut(copy).map(|source| *source = *array).is_none()
    });
    for result in &mut block.results {
        *result = result.var().map_or(*result, |var| source(sources, var));
    }
}
