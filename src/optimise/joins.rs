//! Finds loop parameters that keep their initial value or size, even when it travels through inner loops and branches.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::*;

/// A term that is defined by others, and the two that flow into it. Where control flow does not meet, they are the same.
type Join = (Term, [Term; 2]);

pub fn unchanging(function: &Function) -> FxHashSet<Term> {
    let mut joins = Vec::new();
    collect(&function.body, &function.vars, &mut joins);
    let all: FxHashSet<Term> = joins.iter().map(|join| join.0).collect();

    // Optimistic: a join that has no value yet agrees with anything. One that meets two values is its own.
    let mut values: FxHashMap<Term, Term> = FxHashMap::default();
    loop {
        let mut changed = false;
        for &(term, incoming) in &joins {
            let known = incoming.map(|from| if all.contains(&from) { values.get(&from).copied() } else { Some(from) });
            let value = match (known, values.get(&term)) {
                (_, Some(&own)) if own == term => continue,
                // The value that comes round a loop is a pass behind the initial one.
                ([Some(first), Some(_)], Some(&before)) if first != before => first,
                ([Some(first), Some(second)], _) if first != second => term,
                ([Some(value), _] | [_, Some(value)], _) => value,
                ([None, None], _) => continue,
            };
            changed |= values.insert(term, value) != Some(value);
        }
        if !changed {
            return values.into_iter().filter(|(term, value)| term != value).map(|entry| entry.0).collect();
        }
    }
}

/// Lists joins so that only the values that come round a loop are listed after their users.
fn collect(block: &Block, vars: &Vars, joins: &mut Vec<Join>) {
    let terms = |atom: Atom| std::iter::once(Term::Atom(atom)).chain(vars.shape_of(atom));
    let meet = |joins: &mut Vec<Join>, results: &[Var], first: &[Atom], second: &[Atom]| {
        for ((&result, &first), &second) in results.iter().zip(first).zip(second) {
            joins.extend(terms(result.into()).zip(terms(first).zip(terms(second)).map(Into::into)));
        }
    };
    for Statement { results, op, .. } in &block.statements {
        if let Op::Loop(repeat) = op {
            meet(joins, &repeat.params, &repeat.initial, &repeat.body.results);
        }
        op.blocks().into_iter().for_each(|block| collect(block, vars, joins));
        match op {
            Op::Loop(repeat) => {
                let params: Vec<Atom> = repeat.params.iter().map(|&param| param.into()).collect();
                meet(joins, results, &params, &params);
            }
            Op::If { then, otherwise, .. } => meet(joins, results, &then.results, &otherwise.results),
            Op::Size { array, axis } => joins.push((Term::Atom(results[0].into()), [Term::Size(*array, *axis); 2])),
            _ => {
                for (&result, shape) in results.iter().zip(op.result_shapes(vars)) {
                    joins.extend(
                        shape.into_iter().enumerate().map(|(axis, size)| (Term::Size(result, axis), [size; 2])),
                    );
                }
            }
        }
    }
}
