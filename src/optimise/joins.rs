//! Finds loop parameters that keep their initial value, even when it travels through inner loops and branches.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::*;

pub fn unchanging_params(body: &Block) -> FxHashSet<Var> {
    // Each variable where control flow meets, with the values that flow in.
    let mut joins: Vec<(Var, [Atom; 2])> = Vec::new();
    collect(body, &mut joins);
    let all: FxHashSet<Var> = joins.iter().map(|join| join.0).collect();

    // Optimistic: a join that has no value yet agrees with anything. One that meets two values is its own.
    let mut values: FxHashMap<Var, Atom> = FxHashMap::default();
    loop {
        let mut changed = false;
        for &(var, incoming) in &joins {
            let known = incoming.map(|atom| match atom.var().filter(|var| all.contains(var)) {
                Some(join) => values.get(&join).copied(),
                None => Some(atom),
            });
            let value = match (known, values.get(&var)) {
                (_, Some(&own)) if own == var.into() => continue,
                // The value that comes round a loop is a pass behind the initial one.
                ([Some(first), Some(_)], Some(&before)) if first != before => first,
                ([Some(first), Some(second)], _) if first != second => var.into(),
                ([Some(value), _] | [_, Some(value)], _) => value,
                ([None, None], _) => continue,
            };
            changed |= values.insert(var, value) != Some(value);
        }
        if !changed {
            return values.into_iter().filter(|&(var, value)| value != var.into()).map(|entry| entry.0).collect();
        }
    }
}

/// Lists joins so that only the values that come round a loop are listed after their users.
fn collect(block: &Block, joins: &mut Vec<(Var, [Atom; 2])>) {
    for statement in &block.statements {
        if let Op::Loop(repeat) = &statement.op {
            let incoming = repeat.initial.iter().zip(&repeat.body.results);
            joins.extend(repeat.params.iter().zip(incoming).map(|(&param, (&first, &next))| (param, [first, next])));
        }
        statement.op.blocks().into_iter().for_each(|block| collect(block, joins));
        let results = statement.results.iter().copied();
        match &statement.op {
            Op::Loop(repeat) => joins.extend(results.zip(repeat.params.iter().map(|&param| [param.into(); 2]))),
            Op::If { then, otherwise, .. } => {
                joins.extend(results.zip(then.results.iter().zip(&otherwise.results).map(|(&yes, &no)| [yes, no])));
            }
            _ => {}
        }
    }
}
