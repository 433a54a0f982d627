//! Reductions and scans of one value from each thread of a block. All keep the order of threads.

use crate::ir::*;
use crate::lower::control::span;
use crate::lower::{Lower, Value, View};

/// The most bytes that the operands of operators may have, for threads to exchange them.
const OPERAND_BYTES: usize = 128;
const PORTABLE_OPERAND_BYTES: usize = 48;

/// The threads that combine values most cheaply: a warp or, without shuffles, the whole block.
pub struct Team {
    pub size: Atom,
    pub member: Atom,
    /// How many the block has, and which this is.
    pub count: Atom,
    pub index: Atom,
}

impl Lower<'_, '_> {
    pub(super) fn operand_bytes(&self, operators: &[Operator]) -> usize {
        operators
            .iter()
            .flat_map(|operator| &operator.neutral)
            .map(|&atom| self.source.type_of(atom).elem().bytes())
            .sum()
    }

    pub(super) fn fit_in_shared(&self, operators: &[Operator]) -> bool {
        let most = if self.is_portable() { PORTABLE_OPERAND_BYTES } else { OPERAND_BYTES };
        self.are_scalar(operators) && self.operand_bytes(operators) <= most
    }

    /// Combines where the thread must go on to a shuffle or barrier, even if the operator fails.
    pub(super) fn combine_safely(&mut self, operators: &[Operator], left: Vec<Value>, right: Vec<Value>) -> Vec<Value> {
        self.guarded(&self.neutral(operators), |lower| lower.combine(operators, left, right))
    }

    /// Shared memory for a value like each of these from each warp or, without warps, from each thread. All exchanges
    /// use the same, so each starts with a barrier.
    pub(super) fn exchange(&mut self, like: &[Value]) -> Vec<View> {
        let count = if self.is_portable() { self.threads() } else { self.warp_width().into() };
        let mut spare = self.kernel().exchanges.clone();
        let mut find = |value| match spare.iter().position(|array| self.elem(array) == self.elem_of(value)) {
            Some(position) => spare.remove(position),
            None => {
                let array = self.allocate_in(Space::Shared, self.elem_of(value), &[count]);
                self.kernel.iter_mut().for_each(|kernel| kernel.exchanges.push(array.clone()));
                array
            }
        };
        like.iter().map(&mut find).collect()
    }

    pub(super) fn team(&mut self) -> Team {
        match self.is_portable() {
            true => Team { size: self.threads(), member: self.thread(), count: 1.into(), index: 0.into() },
            false => {
                Team { size: self.warp_width().into(), member: self.lane(), count: self.warps(), index: self.warp() }
            }
        }
    }

    /// Gives the total to the team's first member, at least.
    pub(super) fn reduce_team(&mut self, operators: &[Operator], values: Vec<Value>) -> Vec<Value> {
        if !self.is_portable() {
            return self.reduce_warp(operators, values);
        }
        let (slots, thread) = (self.post(&values), self.thread());
        self.block_doubling(|lower, distance| {
            let (leads, other) = (lower.leads(thread, distance), lower.out.add(thread, distance));
            lower.when(leads, |lower| {
                let (left, right) = (lower.read_rows(&slots, thread), lower.read_rows(&slots, other));
                let both = lower.combine_safely(operators, left, right);
                lower.write_rows(&slots, thread, &both);
            });
        });
        self.read_rows(&slots, 0.into())
    }

    /// Whether a member takes in the total of the one `distance` after it, in a tree of neighbours.
    pub(super) fn leads(&mut self, member: Atom, distance: Atom) -> Atom {
        let mask = self.out.mul_add(distance, 2, -1);
        let offset = self.out.and(member, mask);
        self.out.equal(offset, 0)
    }

    /// Gives every thread the total of what `reduce_team` gave each team.
    pub(super) fn reduce_teams(&mut self, operators: &[Operator], values: Vec<Value>) -> Vec<Value> {
        if self.is_portable() { values } else { self.reduce_warps(operators, &values) }
    }

    /// Gives the total of the threads before this one, and the total of all.
    pub(super) fn scan_block(&mut self, operators: &[Operator], values: Vec<Value>) -> (Vec<Value>, Vec<Value>) {
        if !self.is_portable() {
            return self.scan_warps(operators, values);
        }
        let (slots, thread, neutral) = (self.post(&values), self.thread(), self.neutral(operators));
        let earlier = |lower: &mut Self, distance: Atom| {
            let (exists, other) = (lower.out.at_most(distance, thread), lower.out.sub(thread, distance));
            lower.branch(exists, |lower| lower.read_rows(&slots, other), |_| neutral.clone())
        };
        self.block_doubling(|lower, distance| {
            let (left, right) = (earlier(lower, distance), lower.read_rows(&slots, thread));
            let both = lower.combine_safely(operators, left, right);
            lower.barrier();
            lower.write_rows(&slots, thread, &both);
        });
        let last = self.out.sub(self.threads(), 1);
        (earlier(self, 1.into()), self.read_rows(&slots, last))
    }

    /// Shows each thread's values to the block.
    fn post(&mut self, values: &[Value]) -> Vec<View> {
        let (slots, thread) = (self.exchange(values), self.thread());
        self.barrier();
        self.write_rows(&slots, thread, values);
        self.barrier();
        slots
    }

    /// Runs a step, and then a barrier, for each power of two below the size of the block.
    fn block_doubling(&mut self, step: impl FnOnce(&mut Self, Atom)) {
        let rounds = self.out.log2_up(self.threads());
        self.each(span(0, rounds), LoopHint::Short, |lower, round| {
            let distance = lower.out.shl(1, round);
            step(lower, distance);
            lower.barrier();
        });
    }
}
