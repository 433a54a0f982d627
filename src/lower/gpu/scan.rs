//! A scan by the whole device, a tile at a time.

use super::flat::Stripe;
use crate::ir::*;
use crate::lower::control::span;
use crate::lower::operator::can_fail;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Place, Value};

/// The shared memory for each thread's elements. Large tiles make looking back rare. OpenCL promises less memory.
const BYTES_PER_THREAD: usize = 128;
const PORTABLE_BYTES_PER_THREAD: usize = 64;
const MOST_PER_THREAD: usize = 23;
/// The statements, over all of a thread's elements, that are worth writing out.
const UNROLLED_STATEMENTS: usize = 300;

impl Lower<'_, '_> {
    pub(super) fn scan_on_device(&mut self, name: &str, job: Job) {
        let (operators, width, threads) = (job.scan_operators(), self.atom(job.sweep.width), self.block_threads());
        let (neutral, totals) = (self.neutral(operators), job.sweep.scan_totals().expect("it has a scan"));
        let bytes = if self.is_portable() { PORTABLE_BYTES_PER_THREAD } else { BYTES_PER_THREAD };
        let room = (bytes / self.operand_bytes(operators).max(1)).min(UNROLLED_STATEMENTS / job.sweep.body.size());
        // An odd count puts the threads of a warp in different banks.
        let count = ((room.clamp(1, MOST_PER_THREAD) - 1) | 1) as i64;
        let reach = self.out.mul(threads, count);

        if self.is_portable() {
            // No block may wait for another, so a first pass finds where each starts.
            let (partials, blocks, length) = self.reduce_parts(name, Job::reducing(&totals), count);
            return self.launch(name, blocks, threads, Place::Thread, |lower| {
                lower.forall(Level::Block, blocks, |lower, block| {
                    let start = lower.guarded(&neutral, |lower| {
                        lower.fold_rows(operators, neutral.clone(), &partials, span(0, block))
                    });
                    let range = lower.chunk(block, length, width);
                    lower.count(range.by(reach), LoopHint::Short, start, |lower, base, carry| {
                        lower.barrier();
                        let total = lower.scan_tile(job, &totals, base, count, |_, _| carry.clone());
                        lower.combine_safely(operators, carry, total)
                    });
                });
            });
        }
        let tiles = self.out.quot_up(width, reach);
        let status = self.new_status(tiles, &neutral);
        self.launch(name, tiles, threads, Place::Thread, |lower| {
            lower.forall(Level::Block, tiles, |lower, _| {
                let tile = lower.next_tile(&status, tiles);
                let base = lower.out.mul(tile, reach);
                lower.scan_tile(job, &totals, base, count, |lower, total| {
                    lower.prefix_of_tile(operators, &status, tile, total)
                });
            });
        });
    }

    /// Runs `count` iterations for each thread, from `base`, and gives their total. `prefix` is told that total, and
    /// gives the total of all before them.
    fn scan_tile(
        &mut self,
        job: Job,
        totals: &Sweep,
        base: Atom,
        count: i64,
        prefix: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (operators, width) = (job.scan_operators(), self.atom(job.sweep.width));
        let (neutral, threads, thread) = (self.neutral(operators), self.threads(), self.thread());
        let (reach, last) = (self.out.mul(threads, count), self.out.sub(width, 1));
        let elements = self.allocate_like(Space::Shared, reach, &neutral);
        self.each(span(0, count), LoopHint::Unroll, |lower, round| {
            let slot = lower.out.mul_add(round, threads, thread);
            // What stands in past the end affects nothing before it, unless a check fails on it.
            let index = lower.out.add(base, slot);
            let counts = if can_fail(operators) { lower.out.at_most(index, last) } else { true.into() };
            let index = lower.out.min(index, last);
            let inputs = lower.guarded(&neutral, |lower| lower.element(Job::reducing(totals), index));
            let inputs = lower.choose(counts, &inputs, &neutral);
            lower.write_rows(&elements, slot, &inputs);
        });
        self.barrier();

        let first = self.out.mul(thread, count);
        let pass = |lower: &mut Self, start: Vec<Value>, keep: bool| {
            lower.count(span(0, count), LoopHint::Unroll, start, |lower, offset, total| {
                let slot = lower.out.add(first, offset);
                let next = lower.read_rows(&elements, slot);
                let total = lower.combine_safely(operators, total, next);
                if keep {
                    lower.write_rows(&elements, slot, &total);
                }
                total
            })
        };
        let own = pass(self, neutral.clone(), false);
        let (before, total) = self.scan_block(operators, own);
        let prefix = prefix(self, total.clone());
        let prefix = self.combine_safely(operators, prefix, before);
        pass(self, prefix, true);
        self.barrier();

        // Computing the inputs again is cheaper than keeping all that the rest of the body may use.
        let stripe = Stripe { first: self.out.add(base, thread), step: threads, count, end: width };
        let scanned = |lower: &mut Self, index: Atom| {
            let slot = lower.out.sub(index, base);
            lower.read_rows(&elements, slot)
        };
        self.guarded(&[], |lower| lower.run_stripe(job, stripe, Vec::new(), &scanned));
        total
    }
}
