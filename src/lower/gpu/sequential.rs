//! A loop over single elements of arrays, as a kernel of one thread. From the host, each would be a transfer.

use rustc_hash::FxHashMap;

use crate::ir::*;
use crate::lower::{Lower, Value};

/// Follows each array back to the one whose memory it updates. Fails at anything that makes an array, or that
/// leaves a loop's array somewhere else than it found it.
fn trace(op: &Op, results: &[Var], vars: &Vars, roots: &mut FxHashMap<Var, Var>) -> Option<()> {
    let root = |roots: &FxHashMap<Var, Var>, atom: Atom| {
        atom.var().filter(|&var| vars[var].ty.rank() > 0).map(|var| roots.get(&var).copied().unwrap_or(var))
    };
    if let Op::Loop(repeat) = op {
        for (&param, &initial) in repeat.params.iter().zip(&repeat.initial) {
            roots.extend(root(roots, initial).map(|initial| (param, initial)));
        }
    }
    for statement in op.blocks().into_iter().flat_map(|block| &block.statements) {
        trace(&statement.op, &statement.results, vars, roots)?;
    }
    let (first, second) = match op {
        Op::Loop(repeat) => (&repeat.initial[..], &repeat.body.results[..]),
        Op::If { then, otherwise, .. } => (&then.results[..], &otherwise.results[..]),
        Op::Update { array, value, .. } if vars.type_of(*value).is_scalar() => {
            (&[Atom::Var(*array)][..], &[Atom::Var(*array)][..])
        }
        Op::Contribute { .. } => return None,
        _ => return op.is_light().then_some(()),
    };
    for ((&result, &first), &second) in results.iter().zip(first).zip(second) {
        let array = root(roots, first);
        (array == root(roots, second)).then_some(())?;
        roots.extend(array.map(|array| (result, array)));
    }
    Some(())
}

impl Lower<'_, '_> {
    /// `None` if the loop is better left on the host.
    pub(in crate::lower) fn loop_on_device(&mut self, op: &Op, repeat: &Loop, results: &[Var]) -> Option<Vec<Value>> {
        let touches_memory = repeat.body.any(&mut |op| matches!(op, Op::Index { .. } | Op::Update { .. }));
        touches_memory.then(|| trace(op, results, &self.source, &mut FxHashMap::default()))??;

        let mut values = self.values_of(&repeat.initial);
        let is_scalar = |value: &Value| matches!(value, Value::Scalar(_));
        let scalars: Vec<Value> = values.iter().filter(|value| is_scalar(value)).cloned().collect();
        let cells = self.allocate_like(Space::Global, 1, &scalars);
        self.launch_threads("loop", 1.into(), |lower, _| {
            let finished: Vec<Value> = lower.source_loop(repeat).into_iter().filter(is_scalar).collect();
            lower.write_rows(&cells, 0.into(), &finished);
        });
        let finished = self.read_rows(&cells, 0.into());
        values.iter_mut().filter(|value| is_scalar(value)).zip(finished).for_each(|(value, last)| *value = last);
        Some(values)
    }
}
