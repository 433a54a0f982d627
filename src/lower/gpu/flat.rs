//! A nest with a light body, as one kernel whose threads each take a few elements.

use crate::ir::*;
use crate::lower::control::{Span, span};
use crate::lower::nest::Nest;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Place, Value};

/// A thread has this many iterations' reads in flight, if the body is short enough to write out so often.
const BATCH: i64 = 4;
const BATCHED_STATEMENTS: usize = 100;
/// With at least this many rows, a block takes that many, so that a stencil finds its neighbours in cache.
const TILE_ROWS: i64 = 8;

/// Indices `first`, `first + step` and so on: `count` of them, or those below `end`.
#[derive(Clone, Copy)]
pub struct Stripe {
    pub first: Atom,
    pub step: Atom,
    pub count: i64,
    pub end: Atom,
}

/// How many iterations of a sweep a thread should take at a time.
pub fn batch_size(sweep: &Sweep, most: i64) -> i64 {
    let light = sweep.body.is_light();
    if light && sweep.body.size() <= BATCHED_STATEMENTS { most } else { 1 }
}

impl Lower<'_, '_> {
    pub(super) fn flat(&mut self, name: &str, nest: &Nest) {
        let sinks = self.combining_sinks(nest.last());
        let fit = self.fit_shared_bins(&sinks);
        self.either(fit, |lower| lower.flat_tiles(name, nest, &sinks), |lower| lower.flat_tiles(name, nest, &[]));
    }

    /// Each block keeps its own copy of `sinks`.
    fn flat_tiles(&mut self, name: &str, nest: &Nest, sinks: &[super::atomic::NamedSink]) {
        let (rows, columns) = (self.points(nest, 1), nest.columns());
        // Longer stripes would leave more threads idle at the end of each row.
        let count = batch_size(nest.last(), if rows == 1.into() { 2 * BATCH } else { BATCH });
        // The threads of a block form a rectangle, `1 << log_width` wide.
        let threads = self.block_threads();
        let mut log_width = self.out.log2_up(threads);
        if rows != 1.into() {
            let (tall, narrow) = (self.out.at_most(TILE_ROWS, rows), self.out.quot(threads, TILE_ROWS));
            let (widest, needed) = (self.out.select(tall, narrow, threads), self.out.quot_up(columns, count));
            let width = self.out.min(needed, widest);
            log_width = self.out.log2_up(width);
        }
        let (width, height) = (self.out.shl(1, log_width), self.out.shr(threads, log_width));
        let reach = self.out.mul(width, count);
        let grid = [self.out.quot_up(rows, height), self.out.quot_up(columns, reach)];
        let tiles = self.out.product(&grid);
        let resident = self.resident_blocks(threads);
        let blocks = if sinks.is_empty() { tiles } else { self.out.min(tiles, resident) };

        self.launch(name, blocks, threads, Place::Thread, |lower| {
            lower.with_shared_bins(sinks, |lower| {
                lower.forall(Level::Block, tiles, |lower, tile| {
                    let (place, thread) = (lower.unflatten(tile, &grid), lower.thread());
                    let (down, mask) = (lower.out.shr(thread, log_width), lower.out.sub(width, 1));
                    let row = if rows == 1.into() { 0.into() } else { lower.out.mul_add(place[0], height, down) };
                    let (across, inside) = (lower.out.and(thread, mask), lower.out.less(row, rows));
                    let stripe =
                        Stripe { first: lower.out.mul_add(place[1], reach, across), step: width, count, end: columns };
                    lower.when(inside, |lower| {
                        lower.guarded(&[], |lower| {
                            let outputs = lower.enter_point(nest, 1, row);
                            lower.run_stripe(
                                Job { sweep: nest.last(), outputs: &outputs },
                                stripe,
                                Vec::new(),
                                &|_, _| Vec::new(),
                            )
                        });
                    });
                });
            });
        });
    }

    /// Shares a range among the threads of a block, a stripe at a time, and gives this thread's reduced values.
    pub(super) fn run_stripes(
        &mut self,
        job: Job,
        range: Span,
        run: impl FnOnce(&mut Self, Stripe, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (count, step, thread) = (batch_size(job.sweep, BATCH), self.threads(), self.thread());
        let (start, reach) = (self.out.add(range.start, thread), self.out.mul(step, count));
        self.count(span(start, range.end).by(reach), LoopHint::Short, self.start(job), |lower, first, reduced| {
            run(lower, Stripe { first, step, count, end: range.end }, reduced)
        })
    }

    /// Runs a stripe of iterations in this thread, and gives `reduced` combined with their inputs. `prefix` gives the
    /// scan's results at an index.
    pub(super) fn run_stripe(
        &mut self,
        job: Job,
        Stripe { first, step, count, end }: Stripe,
        reduced: Vec<Value>,
        prefix: &dyn Fn(&mut Self, Atom) -> Vec<Value>,
    ) -> Vec<Value> {
        let (sweep, statements) = (job.sweep, &job.sweep.body.statements);
        let finish = |lower: &mut Self, index: Atom, done: usize, reduced: Vec<Value>| {
            lower.values.insert(sweep.index, Value::Scalar(index));
            let inputs = lower.resume(job, index, done, |lower, _| prefix(lower, index));
            lower.combine(&sweep.reductions, reduced, inputs)
        };
        let last = self.out.mul_add(step, count - 1, first);
        let whole = self.out.less(last, end);
        // All reads that precede any check or write come first, so that they wait for memory together.
        let batched = |lower: &mut Self| {
            let is_quiet = |statement: &&Statement| {
                statement.op.is_light()
                    && !statement.op.any(&mut |op| matches!(op, Op::Assert { .. } | Op::Contribute { .. }))
            };
            let early: Vec<Var> =
                statements.iter().take_while(is_quiet).flat_map(|statement| statement.results.clone()).collect();
            let done = statements.iter().take_while(is_quiet).count();
            let mut started = Vec::new();
            for position in 0..count {
                let index = lower.out.mul_add(step, position, first);
                lower.values.insert(sweep.index, Value::Scalar(index));
                lower.statements(&statements[..done]);
                started.push((index, early.iter().map(|&var| lower.value_of(var)).collect()));
            }
            started.into_iter().fold(reduced.clone(), |reduced, (index, values)| {
                lower.bind(&early, values);
                finish(lower, index, done, reduced)
            })
        };
        self.branch(whole, batched, |lower| match count {
            1 => reduced.clone(),
            _ => lower.count(span(first, end).by(step), LoopHint::Short, reduced.clone(), |lower, index, reduced| {
                finish(lower, index, 0, reduced)
            }),
        })
    }
}
