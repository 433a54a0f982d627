//! Sizes of arrays, and indexing through views and formulas.

use std::rc::Rc;

use super::bounds::Interval;
use super::{Expression, Folder};
use crate::ir::*;

/// The most operations that an element may cost for it to be computed wherever it is read.
const FORMULA_LIMIT: usize = 4;

impl Folder {
    pub fn size(&mut self, array: Var, axis: usize) -> Atom {
        if let Some(&Some(size)) = self.known(array).shape.get(axis) {
            return self.resolve(size);
        }
        let var = self.reuse(Expression::Size(array, axis), Type::I64, self.known(array).depth);
        self.knowledge[var.0 as usize].interval = Interval { least: 0, most: (SIZE_LIMIT - 1).into() };
        self.resolve(var.into())
    }

    /// Says what the length of an axis is, before anything asks.
    pub fn set_size(&mut self, array: Var, axis: usize, size: Atom) {
        let shape = &mut self.knowledge[array.0 as usize].shape;
        shape.resize(shape.len().max(axis + 1), None);
        shape[axis] = Some(size);
    }

    pub fn shape(&mut self, array: Var) -> Vec<Atom> {
        (0..self.type_of(array).rank()).map(|axis| self.size(array, axis)).collect()
    }

    /// Indexes the array behind any views, so that passes see which of its axes each index runs along.
    pub fn index(&mut self, array: Var, slice: &[Axis]) -> Atom {
        let shape = self.shape(array);
        let whole = |size: Atom| Axis::Range { start: 0.into(), count: size, stride: 1.into() };
        let slice: Vec<Axis> = slice.iter().copied().chain(shape[slice.len()..].iter().copied().map(whole)).collect();
        if slice.iter().zip(&shape).all(|(&axis, &size)| axis == whole(size)) {
            return array.into();
        }
        let point: Option<Vec<Atom>> = slice.iter().map(|axis| axis.at()).collect();
        match (self.definition(array.into()).as_deref(), point) {
            (Some(Op::Index { array: base, slice: first }), _) => {
                let mut second = slice.iter();
                let composed: Vec<Axis> = first.iter().map(|&outer| self.compose(outer, &mut second)).collect();
                return self.index(*base, &composed);
            }
            (Some(Op::Transpose { array: base, order }), Some(point)) => {
                let mut permuted = slice.clone();
                order.iter().zip(point).for_each(|(&axis, index)| permuted[axis] = Axis::At(index));
                return self.index(*base, &permuted);
            }
            (Some(Op::Reshape { array: base, .. }), Some(point)) if self.type_of(*base).rank() == 1 => {
                let flat = point.iter().zip(&shape).fold(0.into(), |flat, (&i, &size)| self.mul_add(flat, size, i));
                return self.index(*base, &[Axis::At(flat)]);
            }
            (Some(Op::Sweep(formula)), Some(point)) => {
                return self.replay(&formula.body, &[(formula.index, point[0])])[0];
            }
            (Some(Op::Stack(rows)), Some(point)) => {
                if let Some(&row) = point[0].integer().and_then(|at| rows.get(usize::try_from(at).ok()?)) {
                    return row;
                }
            }
            _ => {}
        }
        let sizes: Vec<Atom> = slice.iter().filter_map(|axis| axis.count()).collect();
        let ty = Type::array(self.type_of(array).elem(), sizes.len());
        let var = self.reuse(Expression::Index(array, slice), ty, self.depth());
        self.knowledge[var.0 as usize].shape = sizes.into_iter().map(Some).collect();
        self.resolve(var.into())
    }

    fn compose<'a>(&mut self, outer: Axis, inner: &mut impl Iterator<Item = &'a Axis>) -> Axis {
        let Axis::Range { start: base, stride: step, .. } = outer else { return outer };
        match *inner.next().expect("an index for each axis of the view") {
            Axis::At(index) => Axis::At(self.mul_add(index, step, base)),
            Axis::Range { start, count, stride } => {
                Axis::Range { start: self.mul_add(start, step, base), count, stride: self.mul(stride, step) }
            }
        }
    }

    /// Records the shapes of the arrays that an operation is about to give, and those that `index` can see through.
    pub(super) fn note_arrays(&mut self, results: &[Var], op: &Op) {
        for (&result, shape) in results.iter().zip(op.result_shapes(self.vars())) {
            for (axis, size) in shape.into_iter().enumerate() {
                let size = match size {
                    Term::Atom(size) => size,
                    Term::Size(array, axis) => self.size(array, axis),
                };
                self.set_size(result, axis, size);
            }
        }
        if let Op::If { then, otherwise, .. } = op {
            for ((&result, yes), no) in results.iter().zip(&then.results).zip(&otherwise.results) {
                let [yes, no] =
                    [yes, no].map(|side| side.var().map(|array| self.known(array).shape.clone()).unwrap_or_default());
                self.knowledge[result.0 as usize].shape =
                    yes.into_iter().zip(no).map(|(yes, no)| yes.filter(|_| yes == no)).collect();
            }
        }
        let transparent = match op {
            Op::Transpose { .. } | Op::Reshape { .. } => true,
            Op::Stack(rows) => self.type_of(rows[0]).is_scalar(),
            Op::Sweep(sweep) => {
                let statements = &sweep.body.statements;
                let cheap = |statement: &Statement| matches!(statement.op, Op::Scalar(op, _) if super::cost(op) == 1);
                sweep.reductions.is_empty()
                    && sweep.row_shapes == [[]]
                    && statements.len() <= FORMULA_LIMIT
                    && statements.iter().all(cheap)
            }
            _ => false,
        };
        if transparent {
            self.knowledge[results[0].0 as usize].definition = Some(Rc::new(op.clone()));
        }
    }
}
