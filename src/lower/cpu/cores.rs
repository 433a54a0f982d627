//! Spreads a sweep over cores. How it is cut depends only on sizes and the number of cores, so results repeat.

use rustc_hash::FxHashSet;

use super::GRANULE;
use crate::ir::*;
use crate::lower::accumulate::Sink;
use crate::lower::control::{Span, span};
use crate::lower::sweep::Job;
use crate::lower::view::Extent;
use crate::lower::{Lower, Value, View};
use crate::optimise::folder::cost;

/// The work, in additions, that repays starting a task.
const TASK_WORK: f64 = 100_000.0;
/// More tasks than cores even out rows of unequal cost, and cores that are busy with something else.
const TASKS_PER_CORE: i64 = 8;
/// Guesses of what cannot be known before the sweep starts.
const UNKNOWN_ROUNDS: f64 = 64.0;
const CALL_WORK: f64 = 1000.0;

fn real(value: f64) -> Atom {
    Scalar::from_float(Prim::F64, value).into()
}

impl Lower<'_, '_> {
    pub(super) fn tasks_for(&mut self, sweep: &Sweep) -> Atom {
        let mut varying = sweep.body.bound_vars();
        varying.insert(sweep.index);
        let each = self.work(&sweep.body, &varying);
        let width = self.out.cast(self.atom(sweep.width), Prim::F64);
        let work = self.out.mul(width, each);
        let tasks = self.out.mul(work, real(1.0 / TASK_WORK));
        let tasks = self.out.min(tasks, real(1e6));
        let tasks = self.out.cast(tasks, Prim::I64);
        let cores = self.out.query(Query::Cores);
        let (alone, most) = (self.out.equal(cores, 1), self.out.mul(cores, TASKS_PER_CORE));
        let most = self.out.select(alone, 1, most);
        let tasks = self.out.clamp(tasks, 1, most);
        if tasks != 1.into() {
            self.limit_width(self.atom(sweep.width));
        }
        tasks
    }

    /// An estimate, as an `f64`, of the additions that a block is worth.
    fn work(&mut self, block: &Block, varying: &FxHashSet<Var>) -> Atom {
        let (mut fixed, mut total) = (1.0, real(0.0));
        for Statement { op, .. } in &block.statements {
            let mut known = |count: Atom| match count.var().is_some_and(|var| varying.contains(&var)) {
                true => real(UNKNOWN_ROUNDS),
                false => self.out.cast(self.atom(count), Prim::F64),
            };
            let rounds = match op {
                Op::Sweep(sweep) => known(sweep.width),
                Op::Loop(repeat) => {
                    if let LoopForm::For { end, .. } = repeat.form {
                        known(end)
                    } else {
                        real(UNKNOWN_ROUNDS)
                    }
                }
                _ => real(1.0),
            };
            fixed += match op {
                Op::Scalar(op, _) => cost(*op).into(),
                Op::Call(..) => CALL_WORK,
                Op::Copy(_) => UNKNOWN_ROUNDS,
                Op::Contribute { .. } | Op::Scan { .. } => 8.0,
                _ => 1.0,
            };
            for inner in op.blocks() {
                let each = self.work(inner, varying);
                total = self.out.mul_add(rounds, each, total);
            }
        }
        self.out.add(total, real(fixed))
    }

    /// Runs the body for each of `strips`, over a `length` that is cut too if there are fewer strips than tasks.
    pub(super) fn share(
        &mut self,
        tasks: Atom,
        strips: Atom,
        (length, granule): (Atom, impl Into<Atom>),
        body: impl FnOnce(&mut Self, Atom, Span),
    ) {
        if tasks == 1.into() {
            return self.each(span(0, strips), LoopHint::Plain, |lower, strip| body(lower, strip, span(0, length)));
        }
        let groups = self.out.clamp(strips, 1, tasks);
        let group_length = self.chunk_length(strips, groups, 1);
        let cuts = self.out.quot(tasks, groups);
        let cut_length = self.chunk_length(length, cuts, granule);
        let count = self.out.mul(groups, cuts);
        self.forall(Level::Core, count, |lower, task| {
            let place = lower.unflatten(task, &[groups, cuts]);
            let range = lower.chunk(place[1], cut_length, length);
            let strips = if strips == 1.into() { span(0, 1) } else { lower.chunk(place[0], group_length, strips) };
            lower.each(strips, LoopHint::Plain, |lower, strip| body(lower, strip, range));
        });
    }

    /// For a sweep whose iterations combine. Each task but the first gets its own copy of each histogram.
    pub(super) fn on_cores(&mut self, job: Job, mut tasks: Atom) -> Vec<Value> {
        let (width, sinks) = (self.atom(job.sweep.width), self.combining_sinks(job.sweep));
        for (_, sink) in &sinks {
            // No more copies than can be cleared and merged in the time that the sweep takes.
            let (cores, size) = (self.out.query(Query::Cores), self.out.product(&sink.arrays[0].shape()));
            let work = self.out.mul(tasks, TASK_WORK as i64 / 16);
            let work = self.out.max(work, width);
            let affordable = self.out.quot(work, size);
            let most = self.out.min(cores, tasks);
            tasks = self.out.clamp(affordable, 1, most);
        }
        let extra = self.out.sub(tasks, 1);
        let copies: Vec<Vec<View>> =
            sinks.iter().map(|(_, sink)| sink.arrays.iter().map(|array| self.copies(array, extra)).collect()).collect();

        let granule = self.granule(width, tasks);
        let length = self.chunk_length(width, tasks, granule);
        let reduced = self.in_chunks("", job, (tasks, length), |lower, job, task, range, state| {
            let own = sinks
                .iter()
                .zip(&copies)
                .filter_map(|((var, sink), copies)| Some((*var, lower.own_sink(sink, copies, task?))));
            let own = own.collect();
            lower.diverting(own, |lower| lower.run_range(job, range, state))
        });

        for ((_, sink), copies) in sinks.iter().zip(&copies) {
            let bins = self.out.product(&sink.bins());
            let work = self.out.mul(bins, extra);
            let merging = self.out.quot(work, TASK_WORK as i64 / 4);
            let merging = self.out.clamp(merging, 1, tasks);
            self.share(merging, 1.into(), (bins, GRANULE), |lower, _, range| {
                lower.each(span(0, extra), LoopHint::Short, |lower, copy| {
                    lower.each(range, LoopHint::Plain, |lower, bin| {
                        let index = lower.unflatten(bin, &sink.bins());
                        let part = |lower: &mut Self, array: &View| array.at(&mut lower.out, &index);
                        let cells: Vec<View> = sink.arrays.iter().map(|array| part(lower, array)).collect();
                        let others: Vec<View> =
                            lower.rows(copies, copy).iter().map(|array| part(lower, array)).collect();
                        let values = others.into_iter().map(|other| lower.read(other)).collect();
                        lower.update(sink, &cells, values);
                    });
                });
            });
        }
        reduced
    }

    /// Room for copies of an array, far enough apart to share no cache line.
    fn copies(&mut self, array: &View, count: Atom) -> View {
        let size = self.out.product(&array.shape());
        let stride = self.out.add(size, 2 * GRANULE);
        let memory = self.allocate(self.elem(array), &[count, stride]).memory;
        let mut copies = View::dense(&mut self.out, memory, &array.shape());
        copies.axes.insert(0, Extent { size: count, stride });
        copies
    }

    fn own_sink(&mut self, sink: &Sink, copies: &[View], task: Atom) -> Sink {
        let first = self.out.equal(task, 0);
        let originals = |_: &mut Self| sink.arrays.iter().cloned().map(Value::Array).collect();
        let arrays = self.branch(first, originals, |lower| {
            let copy = lower.out.sub(task, 1);
            let own = lower.rows(copies, copy);
            own.iter()
                .zip(lower.neutral(sink.operators()))
                .for_each(|(array, neutral)| lower.tabulate("", array, &neutral));
            own.into_iter().map(Value::Array).collect()
        });
        Sink { arrays: arrays.into_iter().map(Value::into_view).collect(), ..sink.clone() }
    }
}
