//! Runs a range of iterations in one thread, as vector lanes where it can.

use crate::ir::*;
use crate::lower::control::{Span, span};
use crate::lower::operator::component_op;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Value, scalars};

/// Partial results of a reduction that commutes. More than one vector of them hides the operator's latency.
const LANES: i64 = 32;
/// A reduction that must keep its order pairs up neighbours in blocks of this many, `GROUP` pairs at a time.
const TREE: i64 = 512;
const GROUP: i64 = 16;
/// Fewer iterations than this fill no vector.
const TOO_FEW: i128 = 4;

impl Lower<'_, '_> {
    /// Takes and gives a state as [`Lower::start`] does.
    pub(in crate::lower) fn run_range(&mut self, job: Job, range: Span, state: Vec<Value>) -> Vec<Value> {
        let suits = self.is_vector_shaped(job.sweep) && self.out.interval(range.end).most >= TOO_FEW;
        let Some(interior) = suits.then(|| self.interior(job.sweep, range)).flatten() else {
            let strip = self.plan_strip(job.sweep).filter(|_| self.out.interval(range.end).most >= LANES.into());
            let Some(strip) = strip else { return self.advance(job, range, LoopHint::Plain, state) };
            let (state, reached) = self.in_strips(job, strip, range, state);
            return self.advance(job, span(reached, range.end), LoopHint::Short, state);
        };
        // Gives the state, and then how far it got.
        let fast = |lower: &mut Self, state| {
            lower.decided = interior.decided.clone();
            let (mut state, reached) = lower.as_lanes(job, interior.range, state);
            lower.decided.clear();
            state.push(Value::Scalar(reached));
            state
        };
        let edge = |lower: &mut Self, mut state: Vec<Value>, end: Atom| {
            let reached = state.pop().expect("the state ends in a position").scalar();
            lower.advance(job, span(reached, end), LoopHint::Short, state)
        };
        if interior.range.start == range.start {
            let state = fast(self, state);
            return edge(self, state, range.end);
        }
        // One copy of the general body serves both edges.
        let state = [state, scalars([range.start])].concat();
        let mut state = self.count(span(0, 2), LoopHint::Short, state, |lower, round, state| {
            let first = lower.out.equal(round, 0);
            let end = lower.out.select(first, interior.range.start, range.end);
            let state = edge(lower, state, end);
            lower.branch(first, |lower| fast(lower, state.clone()), |_| [state.clone(), scalars([end])].concat())
        });
        state.pop();
        state
    }

    /// Runs most of a range, and gives where it stopped.
    fn as_lanes(&mut self, job: Job, range: Span, state: Vec<Value>) -> (Vec<Value>, Atom) {
        let operators = &job.sweep.reductions;
        // The C compiler regroups these itself.
        let regroups = |operator: &Operator| {
            use ScalarOp::*;
            (0..operator.neutral.len()).all(|k| {
                self.source[operator.params[k]].ty.elem().is_integer()
                    && matches!(component_op(operator, k), Some(Add | Min | Max | And | Or | Xor))
            })
        };
        if operators.iter().all(regroups) {
            return (self.advance(job, range, LoopHint::Simd, state), range.end);
        }
        let commutes = self.commute(operators);
        let whole = self.whole_blocks(range, if commutes { LANES } else { TREE });
        let any = self.out.less(whole.start, whole.end);
        let reduce = |lower: &mut Self| match commutes {
            true => lower.reduce_in_lanes(job, whole, state.clone()),
            false => lower.reduce_as_trees(job, whole, state.clone()),
        };
        (self.branch(any, reduce, |_| state.clone()), whole.end)
    }

    /// The start of each block of this size that lies wholly in a range.
    pub(super) fn whole_blocks(&mut self, range: Span, size: i64) -> Span {
        let length = self.out.sub(range.end, range.start);
        let blocks = self.out.quot(length, size);
        span(range.start, self.out.mul_add(blocks, size, range.start)).by(size)
    }

    fn reduce_in_lanes(&mut self, job: Job, blocks: Span, state: Vec<Value>) -> Vec<Value> {
        let (operators, neutral) = (&job.sweep.reductions, self.start(job));
        let lanes = self.allocate_like(Space::Private, LANES, &neutral);
        let absorb = |lower: &mut Self, lane: Atom, values: Vec<Value>| {
            let own = lower.read_rows(&lanes, lane);
            let combined = lower.combine(operators, own, values);
            lower.write_rows(&lanes, lane, &combined);
        };
        self.each(span(0, LANES), LoopHint::Simd, |lower, lane| lower.write_rows(&lanes, lane, &neutral));
        self.each(blocks, LoopHint::Plain, |lower, base| {
            lower.each(span(0, LANES), LoopHint::Simd, |lower, lane| {
                let index = lower.out.add(base, lane);
                let inputs = lower.element(job, index);
                absorb(lower, lane, inputs);
            });
        });
        self.each(span(0, LANES / 2), LoopHint::Simd, |lower, lane| {
            let other = lower.out.add(lane, LANES / 2);
            let values = lower.read_rows(&lanes, other);
            absorb(lower, lane, values);
        });
        self.fold_rows(operators, state, &lanes, span(0, LANES / 2))
    }

    fn reduce_as_trees(&mut self, job: Job, blocks: Span, state: Vec<Value>) -> Vec<Value> {
        let operators = &job.sweep.reductions;
        // The leaves, then each level above them. Node `TREE + k` joins nodes `2k` and `2k + 1`.
        let nodes = self.allocate_like(Space::Private, 2 * TREE, &state);
        self.count(blocks, LoopHint::Plain, state, |lower, base, state| {
            lower.each(span(0, TREE), LoopHint::Simd, |lower, leaf| {
                let index = lower.out.add(base, leaf);
                let inputs = lower.element(job, index);
                lower.write_rows(&nodes, leaf, &inputs);
            });
            lower.each(span(0, TREE - GROUP).by(GROUP), LoopHint::Plain, |lower, first| {
                lower.each(span(0, GROUP), LoopHint::Simd, |lower, lane| {
                    let pair = lower.out.add(first, lane);
                    let [left, right] = [0, 1].map(|side| {
                        let child = lower.out.mul_add(pair, 2, side);
                        lower.read_rows(&nodes, child)
                    });
                    let (joined, parent) = (lower.combine(operators, left, right), lower.out.add(pair, TREE));
                    lower.write_rows(&nodes, parent, &joined);
                });
            });
            lower.fold_rows(operators, state, &nodes, span(2 * (TREE - GROUP), 2 * TREE - GROUP))
        })
    }
}
