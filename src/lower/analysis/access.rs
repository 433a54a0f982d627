//! Which indices of a nest each variable depends on, and how reads move through memory as those indices change.

use rustc_hash::FxHashMap;

use crate::ir::*;
use crate::lower::nest::Nest;
use crate::lower::{Lower, Value};

/// A set of the indices below.
pub type Indices = u8;
/// That of the last level but one.
pub const ROW: Indices = 1;
/// That of the last level.
pub const COLUMN: Indices = 2;
/// That of any sweep in the body.
pub const INNER: Indices = 4;

#[derive(Default)]
pub struct Accesses {
    depends: FxHashMap<Var, Indices>,
    pub reads: Vec<Read>,
}

/// One statement that reads an element.
#[derive(Clone, Copy)]
pub struct Read {
    /// The indices that move it to a neighbouring element.
    pub along: Indices,
    /// The indices that move it further.
    pub across: Indices,
}

impl Accesses {
    pub fn of_var(&self, var: Var) -> Indices {
        self.depends.get(&var).copied().unwrap_or(0)
    }

    pub fn of_op(&self, op: &Op) -> Indices {
        let mut indices = 0;
        op.each_use(&mut |var| indices |= self.of_var(var));
        indices
    }

    /// Whether the inner sweeps read down columns, and none along a row of its own.
    pub fn go_down_columns(&self) -> bool {
        self.any(COLUMN, INNER) && !self.any(INNER, COLUMN)
    }

    /// Whether some read goes from neighbour to neighbour with one index, and jumps with another.
    pub fn any(&self, along: Indices, across: Indices) -> bool {
        self.reads.iter().any(|read| read.along & !read.across & along != 0 && read.across & across != 0)
    }
}

impl Lower<'_, '_> {
    pub(in crate::lower) fn accesses(&self, nest: &Nest) -> Accesses {
        let mut accesses = Accesses::default();
        if let Some(level) = nest.levels.len().checked_sub(2) {
            accesses.depends.insert(nest.levels[level].index, ROW);
            self.trace(nest, nest.lead_in(level), &mut accesses);
        }
        accesses.depends.insert(nest.last().index, COLUMN);
        self.trace(nest, &nest.last().body.statements, &mut accesses);
        accesses
    }

    fn trace(&self, nest: &Nest, statements: &[Statement], accesses: &mut Accesses) {
        for Statement { results, op, .. } in statements {
            if let Op::Sweep(sweep) = op {
                accesses.depends.insert(sweep.index, INNER);
            }
            op.blocks().into_iter().for_each(|block| self.trace(nest, &block.statements, accesses));
            let indices = accesses.of_op(op);
            accesses.depends.extend(results.iter().map(|&result| (result, indices)));
            if let Op::Index { array, slice } = op
                && self.source[results[0]].ty.is_scalar()
            {
                let unit = match self.values.get(array) {
                    Some(Value::Array(view)) if nest.is_invariant((*array).into()) => view.unit_axis(),
                    _ => slice.len() - 1,
                };
                let mut read = Read { along: 0, across: accesses.of_var(*array) & !INNER };
                for (position, axis) in slice.iter().enumerate() {
                    let moved = axis.at().and_then(Atom::var).map_or(0, |index| accesses.of_var(index));
                    *(if position == unit { &mut read.along } else { &mut read.across }) |= moved;
                }
                accesses.reads.push(read);
            }
        }
    }
}
