//! A nest whose body has sweeps of its own: a thread, a block or the whole device for each point.

use crate::ir::*;
use crate::lower::analysis::access::{Accesses, COLUMN, INNER};
use crate::lower::control::span;
use crate::lower::nest::Nest;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Place, Value, View};

/// The inner width from which a block can be kept busy.
const BLOCK_WIDTH: i64 = 48;
/// The elements that each of its threads should get, when there are points enough to fill the device.
const PER_THREAD: i64 = 8;
/// A point is worth its own kernels if its inner width is this many times the number of points.
const DEVICE_WIDTH: i64 = 1 << 16;

/// A shared flag that a failing thread raises, so that the block does not go on to use what it left unwritten.
pub type Alarm = Option<Var>;

impl Lower<'_, '_> {
    pub(super) fn by_points(&mut self, name: &str, nest: &Nest, accesses: &Accesses) {
        let points = self.points(nest, 0);
        let in_threads =
            |lower: &mut Self| lower.launch_threads(name, points, |lower, point| lower.run_point(nest, point));
        let Some(inner) = self.inner_width(nest, &nest.last().body) else { return in_threads(self) };

        let per_point = self.out.quot(inner, points);
        let on_host = self.reaches("device_per_row", per_point, DEVICE_WIDTH, 1024);
        // Threads that each go along their own row cannot read or write together.
        let own_rows =
            accesses.reads.iter().any(|read| read.along & INNER != 0 && (read.along | read.across) & COLUMN != 0)
                || nest.last().body.any(&mut |op| matches!(op, Op::Sweep(sweep) if !sweep.row_shapes.is_empty()));
        let capacity = self.out.query(Query::DeviceThreads);
        let quiet = self.out.quot(capacity, 16);
        let (few, wide) = (self.out.less(points, quiet), self.reaches("block_per_row", inner, BLOCK_WIDTH, 8));
        let wanted = self.out.or(few, own_rows);
        if let Some(reduction) = self.inner_reduction(nest).filter(|_| accesses.go_down_columns()) {
            let idle = self.out.less(points, capacity);
            let split = self.out.and(idle, wide);
            return self.either(split, |lower| lower.reduce_columns_in_parts(name, nest, &reduction), in_threads);
        }
        let possible = self.suits_block(nest, &nest.last().body, false);
        let in_blocks = self.out.all([possible.into(), wide, wanted]);
        self.either(
            on_host,
            |lower| lower.points_on_host(nest, points),
            |lower| {
                lower.either(in_blocks, |lower| lower.in_blocks(name, nest, points, inner), in_threads);
            },
        );
    }

    /// The most iterations that a sweep in this block has, counting the sweeps nested in it, if the host can know.
    fn inner_width(&mut self, nest: &Nest, block: &Block) -> Option<Atom> {
        let mut widths = Vec::new();
        for Statement { op, .. } in &block.statements {
            match op {
                Op::Sweep(sweep) if nest.is_invariant(sweep.width) => {
                    let is_map = Job::reducing(sweep).is_map() && sweep.row_shapes.iter().any(|row| !row.is_empty());
                    let inner = if is_map { self.inner_width(nest, &sweep.body) } else { None };
                    widths.push(self.out.saturating_mul(self.atom(sweep.width), inner.unwrap_or(1.into())));
                }
                _ => widths.extend(op.blocks().into_iter().filter_map(|inner| self.inner_width(nest, inner))),
            }
        }
        widths.into_iter().reduce(|widest, width| self.out.max(widest, width))
    }

    /// Whether a block's threads can run this together: the host must be able to allocate every array it makes.
    fn suits_block(&self, nest: &Nest, block: &Block, carrying: bool) -> bool {
        let fixed = |sizes: &[Atom]| !carrying && sizes.iter().all(|&size| nest.is_invariant(size));
        let is_array = |atom: &Atom| self.source.type_of(*atom).rank() > 0;
        block.statements.iter().all(|Statement { op, .. }| match op {
            Op::Sweep(sweep) => {
                let scans = Job::reducing(sweep).scan_operators();
                sweep.row_shapes.iter().all(|row| fixed(row) && fixed(&[sweep.width]))
                    && self.fit_in_shared(&sweep.reductions)
                    && self.fit_in_shared(scans)
                    && (scans.is_empty() || sweep.reductions.is_empty())
            }
            Op::Scratch { shape, .. } => fixed(shape),
            Op::Stack(rows) => !carrying && !rows.iter().any(is_array),
            // Either may need room for an array of any size.
            Op::Copy(array) | Op::Reshape { array, .. } => !carrying && self.has_fixed_shape(nest, block, *array),
            Op::Loop(repeat) => self.suits_block(nest, &repeat.body, carrying || repeat.initial.iter().any(is_array)),
            Op::Accumulate(accumulate) => {
                accumulate.operator.as_ref().is_none_or(|operator| self.is_lock_free(operator))
                    && self.suits_block(nest, &accumulate.body, carrying)
            }
            _ => op.blocks().into_iter().all(|inner| self.suits_block(nest, inner, carrying)),
        })
    }

    fn has_fixed_shape(&self, nest: &Nest, block: &Block, array: Var) -> bool {
        let definition = block.statements.iter().find(|statement| statement.results.contains(&array));
        match definition.map(|statement| &statement.op) {
            Some(Op::Index { slice, .. }) => {
                slice.iter().filter_map(|axis| axis.count()).all(|size| nest.is_invariant(size))
            }
            Some(Op::Sweep(_) | Op::Scratch { .. } | Op::Copy(_)) => true,
            _ => nest.is_invariant(array.into()),
        }
    }

    fn in_blocks(&mut self, name: &str, nest: &Nest, points: Atom, inner: Atom) {
        let capacity = self.out.query(Query::DeviceThreads);
        let (spare, busy) = (self.out.quot(capacity, points), self.out.quot(inner, PER_THREAD));
        let usual = self.block_threads();
        let most = if self.is_portable() { usual } else { self.out.clamp(spare, usual, 1024) };
        let least = self.out.min(most, self.warp_width());
        let threads = self.out.clamp(busy, least, most);
        let exponent = self.out.log2_up(threads);
        let threads = self.out.shl(1, exponent);
        self.launch(name, points, threads, Place::Block, |lower| {
            lower.forall(Level::Block, points, |lower, point| lower.run_point(nest, point));
        });
    }

    /// Runs a sweep with all threads of a block, and gives each the reduced values.
    pub(in crate::lower) fn in_block(&mut self, job: Job) -> Vec<Value> {
        let width = self.atom(job.sweep.width);
        let quiet = |block: &Block| block.is_light() && !block.any(&mut Op::can_fail);
        let alarm = (!quiet(&job.sweep.body)).then(|| self.allocate_in(Space::Shared, Prim::Bool, &[]));
        let writes = !job.outputs.is_empty() || job.sweep.body.contributes();
        let flag = alarm.as_ref().map(|alarm| alarm.memory);
        let nest = job.is_map().then(|| self.nest(job));

        if let Some(alarm) = &alarm {
            self.write(alarm, &Value::Scalar(false.into()));
        } else if writes {
            self.barrier();
        }
        let reduced = self.at(Place::Thread, |lower| match &nest {
            Some(nest) => lower.watched(flag, &[], |lower| lower.map_in_block(job, nest)),
            None if job.sweep.scan().is_some() => lower.scan_in_block(job, width, flag),
            None => lower.reduce_range(job, span(0, width), flag),
        });
        if writes || alarm.is_some() {
            self.barrier();
        }
        if let Some(alarm) = &alarm {
            // The thread that raised it has already recorded why.
            let raised = self.load(alarm, Access::Plain);
            let calm = self.out.not(raised);
            self.out.assert(calm, Failure::Assertion, vec![MessagePart::Text("Another thread failed.".to_owned())]);
        }
        reduced
    }

    fn map_in_block(&mut self, job: Job, nest: &Nest) -> Vec<Value> {
        if let [width] = nest.widths[..] {
            return self.run_stripes(job, span(0, width), |lower, stripe, state| {
                lower.run_stripe(job, stripe, state, &|_, _| Vec::new())
            });
        }
        let points = self.points(nest, 0);
        self.forall(Level::Thread, points, |lower, point| lower.run_point(nest, point));
        Vec::new()
    }

    fn scan_in_block(&mut self, job: Job, width: Atom, alarm: Alarm) -> Vec<Value> {
        let (operators, totals) = (job.scan_operators(), job.sweep.scan_totals().expect("it has a scan"));
        let (neutral, threads, thread) = (self.neutral(operators), self.threads(), self.thread());
        self.count(span(0, width).by(threads), LoopHint::Short, neutral.clone(), |lower, base, carry| {
            let index = lower.out.add(base, thread);
            let inside = lower.out.less(index, width);
            let own =
                |lower: &mut Self| lower.watched(alarm, &neutral, |lower| lower.element(Job::reducing(&totals), index));
            let inputs = lower.branch(inside, own, |_| neutral.clone());
            let (before, total) = lower.scan_block(operators, inputs.clone());
            lower.when(inside, |lower| {
                lower.watched(alarm, &[], |lower| {
                    let before = lower.combine(operators, carry.clone(), before);
                    lower.iteration(job, index, |lower, _| lower.combine(operators, before, inputs))
                });
            });
            lower.combine_safely(operators, carry, total)
        });
        Vec::new()
    }

    /// As [`Lower::guarded`], and raises the alarm on failure.
    pub(super) fn watched(
        &mut self,
        alarm: Alarm,
        fallback: &[Value],
        body: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let with_flag = |values: Vec<Value>, failed: bool| [values, vec![Value::Scalar(failed.into())]].concat();
        let mut values = self.guarded(&with_flag(fallback.to_vec(), true), |lower| with_flag(body(lower), false));
        let failed = values.pop().expect("the flag is last").scalar();
        if let Some(memory) = alarm {
            self.store(&View { memory, offset: 0.into(), axes: Vec::new() }, true.into(), failed, Access::Plain);
        }
        values
    }

    /// Where a block's threads all run the same statements, has only one of them write, at a time when none reads.
    pub(in crate::lower) fn write_once(&mut self, write: impl FnOnce(&mut Self)) {
        if self.place != Place::Block {
            return write(self);
        }
        self.barrier();
        self.in_first_thread(|lower| lower.shielded(write));
        self.barrier();
    }

    pub(super) fn in_first_thread(&mut self, body: impl FnOnce(&mut Self)) {
        let thread = self.thread();
        let first = self.out.equal(thread, 0);
        self.when(first, |lower| lower.at(Place::Thread, body));
    }
}
