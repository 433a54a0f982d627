//! Reductions and scans of one value from each thread, by shuffles.

use crate::ir::*;
use crate::lower::control::span;
use crate::lower::operator::can_fail;
use crate::lower::{Lower, Value, scalars};

impl Lower<'_, '_> {
    pub(super) fn warp_width(&self) -> i64 {
        self.unit.capabilities.warp_width.into()
    }

    pub(super) fn lane(&mut self) -> Atom {
        let thread = self.thread();
        self.out.and(thread, self.warp_width() - 1)
    }

    pub(super) fn warp(&mut self) -> Atom {
        let thread = self.thread();
        self.out.quot(thread, self.warp_width())
    }

    pub(super) fn warps(&mut self) -> Atom {
        self.out.quot(self.threads(), self.warp_width())
    }

    pub(super) fn shuffle(&mut self, from: Shuffle, lane: impl Into<Atom>, values: &[Value]) -> Vec<Value> {
        let lane = lane.into();
        let values = values.iter().map(Value::scalar);
        scalars(values.map(|value| self.out.value(self.out.type_of(value), Op::Shuffle { from, value, lane }).into()))
    }

    /// Runs a step for each power of two below the warp's width.
    pub(super) fn doubling(
        &mut self,
        values: Vec<Value>,
        step: impl FnOnce(&mut Self, Atom, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        self.count(span(0, i64::from(self.warp_width().ilog2())), LoopHint::Unroll, values, |lower, round, values| {
            let distance = lower.out.shl(1, round);
            step(lower, distance, values)
        })
    }

    /// Only lane 0 gets the total.
    pub(super) fn reduce_warp(&mut self, operators: &[Operator], values: Vec<Value>) -> Vec<Value> {
        let lane = self.lane();
        self.doubling(values, |lower, distance, values| {
            let next = lower.shuffle(Shuffle::Down, distance, &values);
            // The other lanes' results go unused, but a check could fail on them.
            let leads = if can_fail(operators) { lower.leads(lane, distance) } else { true.into() };
            lower.branch(leads, |lower| lower.combine_safely(operators, values.clone(), next), |_| values.clone())
        })
    }

    fn scan_warp(&mut self, operators: &[Operator], values: Vec<Value>) -> Vec<Value> {
        let lane = self.lane();
        self.doubling(values, |lower, distance, values| {
            let (before, reaches) = (lower.shuffle(Shuffle::Up, distance, &values), lower.out.at_most(distance, lane));
            lower.branch(reaches, |lower| lower.combine_safely(operators, before, values.clone()), |_| values.clone())
        })
    }

    /// Gives lane `k` of every warp the values that lane `holder` of warp `k` has, or neutral elements.
    fn gather_warps(&mut self, operators: &[Operator], holder: i64, values: &[Value]) -> Vec<Value> {
        let (lane, warp, warps) = (self.lane(), self.warp(), self.warps());
        let exchange = self.exchange(values);
        let (holds, exists) = (self.out.equal(lane, holder), self.out.less(lane, warps));
        self.barrier();
        self.when(holds, |lower| lower.write_rows(&exchange, warp, values));
        self.barrier();
        self.branch(exists, |lower| lower.read_rows(&exchange, lane), |lower| lower.neutral(operators))
    }

    /// Gives every thread the total of the values in lane 0 of each warp.
    pub(super) fn reduce_warps(&mut self, operators: &[Operator], values: &[Value]) -> Vec<Value> {
        let totals = self.gather_warps(operators, 0, values);
        let total = self.reduce_warp(operators, totals);
        self.shuffle(Shuffle::Lane, 0, &total)
    }

    /// Gives the total of the threads before this one, and the total of all.
    pub(super) fn scan_warps(&mut self, operators: &[Operator], values: Vec<Value>) -> (Vec<Value>, Vec<Value>) {
        let (lane, warp, last) = (self.lane(), self.warp(), self.warp_width() - 1);
        let in_warp = self.scan_warp(operators, values);
        let totals = self.gather_warps(operators, last, &in_warp);
        let totals = self.scan_warp(operators, totals);
        let [warps_before, lanes_before] = [(warp, &totals), (lane, &in_warp)].map(|(position, scanned)| {
            let (previous, first) = (self.out.sub(position, 1), self.out.equal(position, 0));
            let previous = self.out.max(previous, 0);
            let before = self.shuffle(Shuffle::Lane, previous, scanned);
            self.choose(first, &self.neutral(operators), &before)
        });
        (self.combine_safely(operators, warps_before, lanes_before), self.shuffle(Shuffle::Lane, last, &totals))
    }
}
