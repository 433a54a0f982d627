//! Maps that hold nothing but one another, seen as one space of indices.

use rustc_hash::FxHashSet;

use super::control::span;
use super::sweep::Job;
use super::{Lower, Value, View};
use crate::ir::*;

/// The most bytes that the elements of a transposing tile may have.
const TRANSPOSING_BYTES: usize = 24;

pub struct Nest<'a> {
    /// Outermost first. Each but the last is some light statements and then the next.
    pub levels: Vec<&'a Sweep>,
    pub widths: Vec<Atom>,
    /// In the order of the last level's results.
    pub outputs: Vec<View>,
    /// The variables whose values differ within the nest.
    pub varying: FxHashSet<Var>,
}

impl<'a> Nest<'a> {
    pub fn last(&self) -> &'a Sweep {
        self.levels[self.levels.len() - 1]
    }

    pub fn columns(&self) -> Atom {
        self.widths[self.widths.len() - 1]
    }

    pub fn is_invariant(&self, atom: Atom) -> bool {
        atom.var().is_none_or(|var| !self.varying.contains(&var))
    }

    /// The statements of a level that come before the next level.
    pub fn lead_in(&self, level: usize) -> &'a [Statement] {
        self.levels[level].body.statements.split_last().map_or(&[], |(_, before)| before)
    }
}

/// The map that this map's body ends in, if its results are exactly this map's rows, and for each of them which row.
fn inner_map(outer: &Sweep) -> Option<(&Sweep, Vec<usize>)> {
    let (last, before) = outer.body.statements.split_last()?;
    let Op::Sweep(inner) = &last.op else { return None };
    let order = last.results.iter().map(|&result| outer.body.results.iter().position(|&row| row == result.into()));
    let order: Vec<usize> = order.collect::<Option<_>>()?;
    let same_shape = |(row, &k): (&Vec<Atom>, &usize)| outer.row_shapes[k].split_first() == Some((&inner.width, row));
    let perfect = Job::reducing(inner).is_map()
        && order.len() == outer.body.results.len()
        && inner.row_shapes.iter().zip(&order).all(same_shape)
        && before.iter().all(|statement| statement.op.is_repeatable());
    perfect.then_some((inner, order))
}

impl Lower<'_, '_> {
    pub(super) fn nest<'a>(&mut self, job: Job<'a>) -> Nest<'a> {
        let mut varying = job.sweep.body.bound_vars();
        varying.insert(job.sweep.index);
        let widths = vec![self.atom(job.sweep.width)];
        let mut nest = Nest { levels: vec![job.sweep], widths, outputs: job.outputs.to_vec(), varying };
        while let Some((inner, order)) = inner_map(nest.last()).filter(|(inner, _)| nest.is_invariant(inner.width)) {
            nest.outputs = order.into_iter().map(|row| nest.outputs[row].clone()).collect();
            nest.widths.push(self.atom(inner.width));
            nest.levels.push(inner);
        }
        // Strategies reach outer levels only on the way to an element, but their checks count even if there is none.
        let elements = self.out.product(&nest.widths[1..]);
        let empty = self.out.equal(elements, 0);
        self.when(empty, |lower| lower.run_lead_ins(&nest, 0));
        nest
    }

    fn run_lead_ins(&mut self, nest: &Nest, level: usize) {
        if level + 1 < nest.levels.len() {
            self.each(span(0, nest.widths[level]), LoopHint::Short, |lower, index| {
                lower.enter(nest, level, index, &[]);
                lower.run_lead_ins(nest, level + 1);
            });
        }
    }

    /// Goes into one iteration of a level that is not the last, and gives its rows of these outputs.
    pub(super) fn enter(&mut self, nest: &Nest, level: usize, index: Atom, outputs: &[View]) -> Vec<View> {
        self.values.insert(nest.levels[level].index, Value::Scalar(index));
        self.statements(nest.lead_in(level));
        self.rows(outputs, index)
    }

    /// How many points the levels have that lie outside the last `inner`.
    pub(super) fn points(&mut self, nest: &Nest, inner: usize) -> Atom {
        self.out.product(&nest.widths[..nest.widths.len() - inner])
    }

    /// Goes into one of those points, and gives its part of the outputs.
    pub(super) fn enter_point(&mut self, nest: &Nest, inner: usize, point: Atom) -> Vec<View> {
        let indices = self.unflatten(point, &nest.widths[..nest.widths.len() - inner]);
        let levels = indices.into_iter().enumerate();
        levels.fold(nest.outputs.clone(), |outputs, (level, index)| self.enter(nest, level, index, &outputs))
    }

    /// Goes into the row that a point of all the levels is in, and gives the row's outputs and the point's column.
    pub(super) fn enter_row_of(&mut self, nest: &Nest, point: Atom) -> (Vec<View>, Atom) {
        let rows = self.points(nest, 1);
        let place = self.unflatten(point, &[rows, nest.columns()]);
        (self.enter_point(nest, 1, place[0]), place[1])
    }

    pub(super) fn run_point(&mut self, nest: &Nest, point: Atom) {
        let (outputs, column) = self.enter_row_of(nest, point);
        self.element(Job { sweep: nest.last(), outputs: &outputs }, column);
    }

    /// The results at a point of the last two levels, not yet written anywhere.
    pub(super) fn compute_cell(&mut self, nest: &Nest, row: Atom, column: Atom) -> Vec<Value> {
        self.enter(nest, nest.levels.len() - 2, row, &[]);
        self.element(Job::reducing(nest.last()), column);
        self.values_of(&nest.last().body.results)
    }

    pub(super) fn fit_transposing_tile(&self, nest: &Nest) -> bool {
        (1..=TRANSPOSING_BYTES).contains(&nest.outputs.iter().map(|output| self.elem(output).bytes()).sum())
    }

    /// The indices of a row-major position in a shape.
    pub(super) fn unflatten(&mut self, mut position: Atom, shape: &[Atom]) -> Vec<Atom> {
        let mut indices = vec![0.into(); shape.len()];
        let Some(outermost) = shape.iter().position(|&size| size != 1.into()) else { return indices };
        for axis in (outermost + 1..shape.len()).rev() {
            // Unsigned division is quicker.
            let [dividend, divisor] = [position, shape[axis]].map(|side| self.out.cast(side, Prim::U64));
            let quotient = self.out.quot(dividend, divisor);
            let quotient = self.out.cast(quotient, Prim::I64);
            let whole = self.out.mul(quotient, shape[axis]);
            (indices[axis], position) = (self.out.sub(position, whole), quotient);
        }
        indices[outermost] = position;
        indices
    }
}
