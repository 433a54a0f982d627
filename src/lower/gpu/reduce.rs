//! Reductions by a block, and by the whole device.

use super::flat::{Stripe, batch_size};
use crate::ir::*;
use crate::lower::analysis::contraction::InnerReduction;
use crate::lower::control::{Span, span};
use crate::lower::nest::Nest;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Place, Value, View};

/// The iterations that a thread takes at a time if it must keep their order, which costs a reduction of the team.
const ORDERED_BATCH: i64 = 8;
/// Bounds the partial results, which the host combines.
const MOST_BLOCKS: i64 = 1024;
/// A part of a column has enough elements to repay storing its total.
const SHORTEST_PART: i64 = 16;

impl Lower<'_, '_> {
    pub(super) fn reduce_on_device(&mut self, name: &str, job: Job) -> Vec<Value> {
        let (operators, neutral) = (&job.sweep.reductions, self.start(job));
        let (partials, blocks, _) = self.reduce_parts(name, job, batch_size(job.sweep, ORDERED_BATCH));
        // The host needs the total anyway, so it finishes the job instead of a second kernel.
        let mut fetched = self.allocate_like(Space::Private, MOST_BLOCKS, &neutral);
        for (to, from) in fetched.iter_mut().zip(&partials) {
            to.axes[0].size = blocks;
            self.copy(to, from);
        }
        self.fold_rows(operators, neutral, &fetched, span(0, blocks))
    }

    /// Has each block reduce a part of a sweep, in which each thread gets a multiple of `granule` iterations. Gives
    /// the totals, their number, and the length of a part.
    pub(super) fn reduce_parts(&mut self, name: &str, job: Job, granule: i64) -> (Vec<View>, Atom, Atom) {
        let (width, threads) = (self.atom(job.sweep.width), self.block_threads());
        let (resident, granule) = (self.resident_blocks(threads), self.out.mul(threads, granule));
        let most = self.out.min(resident, MOST_BLOCKS);
        let length = self.chunk_length(width, most, granule);
        let blocks = self.out.quot_up(width, length);
        let partials = self.allocate_like(Space::Global, blocks, &self.start(job));
        self.launch(name, blocks, threads, Place::Thread, |lower| {
            lower.forall(Level::Block, blocks, |lower, block| {
                let range = lower.chunk(block, length, width);
                let total = lower.reduce_range(job, range, None);
                lower.in_first_thread(|lower| lower.write_rows(&partials, block, &total));
            });
        });
        (partials, blocks, length)
    }

    /// For too few columns to fill the device: a thread for each part of each, then a thread to finish each.
    pub(super) fn reduce_columns_in_parts(&mut self, name: &str, nest: &Nest, inner: &InnerReduction) {
        let (job, depth) = (Job::reducing(inner.sweep), self.atom(inner.sweep.width));
        let (points, capacity) = (self.points(nest, 0), self.out.query(Query::DeviceThreads));
        let (wanted, useful) = (self.out.quot(capacity, points), self.out.quot(depth, SHORTEST_PART));
        let parts = self.out.min(wanted, useful);
        let parts = self.out.clamp(parts, 1, MOST_BLOCKS);
        let (length, count) = (self.chunk_length(depth, parts, 1), self.out.mul(parts, points));
        let partials = self.allocate_like(Space::Global, count, &self.start(job));
        self.launch_threads(name, count, |lower, slot| {
            let place = lower.unflatten(slot, &[parts, points]);
            let (_, column) = lower.enter_row_of(nest, place[1]);
            lower.values.insert(nest.last().index, Value::Scalar(column));
            lower.statements(inner.before);
            let range = lower.chunk(place[0], length, depth);
            let total = lower.advance(job, range, LoopHint::Plain, lower.start(job));
            lower.write_rows(&partials, slot, &total);
        });
        self.launch_threads(name, points, |lower, point| {
            let total =
                lower.count(span(point, count).by(points), LoopHint::Plain, lower.start(job), |lower, slot, total| {
                    let next = lower.read_rows(&partials, slot);
                    lower.combine(&inner.sweep.reductions, total, next)
                });
            let (outputs, column) = lower.enter_row_of(nest, point);
            lower.finish_column(nest, inner, &outputs, column, total);
        });
    }

    /// Runs a range of a sweep with all threads of the block, and gives each the total.
    pub(super) fn reduce_range(&mut self, job: Job, range: Span, alarm: super::block::Alarm) -> Vec<Value> {
        let (operators, neutral) = (&job.sweep.reductions, self.start(job));
        let run = |lower: &mut Self, stripe: Stripe, reduced: Vec<Value>| {
            lower.watched(alarm, &neutral, |lower| lower.run_stripe(job, stripe, reduced, &|_, _| Vec::new()))
        };
        let per_team = if self.commute(operators) {
            let own = self.run_stripes(job, range, run);
            self.reduce_team(operators, own)
        } else {
            // Each team takes a stretch of the range, and each member a few neighbours at a time.
            let (count, team) = (batch_size(job.sweep, ORDERED_BATCH), self.team());
            let (reach, length) = (self.out.mul(team.size, count), self.out.sub(range.end, range.start));
            let stretch = self.chunk_length(length, team.count, reach);
            let offsets = self.chunk(team.index, stretch, length);
            self.count(offsets.by(reach), LoopHint::Short, neutral.clone(), |lower, offset, total| {
                let base = lower.out.add(range.start, offset);
                let first = lower.out.mul_add(team.member, count, base);
                let own = run(lower, Stripe { first, step: 1.into(), count, end: range.end }, neutral.clone());
                let batch = lower.reduce_team(operators, own);
                lower.combine_safely(operators, total, batch)
            })
        };
        self.reduce_teams(operators, per_team)
    }
}
