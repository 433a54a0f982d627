//! The shapes of the arrays that operations give.

use super::*;

/// A value, or the length of an array's axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Atom(Atom),
    Size(Var, usize),
}

impl Vars {
    /// The length of each axis. A scalar has none.
    pub fn shape_of(&self, atom: Atom) -> Vec<Term> {
        atom.var().into_iter().flat_map(|var| (0..self[var].ty.rank()).map(move |axis| Term::Size(var, axis))).collect()
    }
}

impl Op {
    /// The shapes of the first results, as far as the operands decide them.
    pub fn result_shapes(&self, vars: &Vars) -> Vec<Vec<Term>> {
        let given = |sizes: &[Atom]| sizes.iter().copied().map(Term::Atom).collect::<Vec<_>>();
        match self {
            Op::Update { array, .. } | Op::Copy(array) => vec![vars.shape_of((*array).into())],
            Op::Opaque(value) => vec![vars.shape_of(*value)],
            Op::Index { array, slice } => {
                let ranges = slice.iter().filter_map(|axis| axis.count()).map(Term::Atom);
                vec![ranges.chain(vars.shape_of((*array).into()).split_off(slice.len())).collect()]
            }
            Op::Transpose { array, order } => vec![order.iter().map(|&axis| Term::Size(*array, axis)).collect()],
            Op::Reshape { shape, .. } | Op::Scratch { shape, .. } | Op::ArrayOf { shape, .. } => vec![given(shape)],
            Op::Stack(rows) => vec![[given(&[(rows.len() as i64).into()]), vars.shape_of(rows[0])].concat()],
            Op::Accumulate(accumulate) => accumulate.arrays.iter().map(|&array| vars.shape_of(array.into())).collect(),
            Op::Sweep(sweep) => {
                let neutral = sweep.reductions.iter().flat_map(|operator| &operator.neutral);
                let arrays = sweep.row_shapes.iter().map(|row| [given(&[sweep.width]), given(row)].concat());
                neutral.map(|&atom| vars.shape_of(atom)).chain(arrays).collect()
            }
            _ => Vec::new(),
        }
    }
}
