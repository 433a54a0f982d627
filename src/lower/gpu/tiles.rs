//! Kernels that pass tiles through shared memory: transposing maps, and contractions.

use super::THREADS;
use crate::ir::*;
use crate::lower::analysis::contraction::{Contraction, Side};
use crate::lower::control::{span, without_results};
use crate::lower::nest::Nest;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Place, Value, View};

/// With fewer rows or columns than this, most of a tile would be empty.
const NARROWEST: i64 = 16;
/// The side of a transposing tile, and the most bytes that its elements may have.
const TRANSPOSING_SIDE: i64 = 32;
const TRANSPOSING_BYTES: usize = 32;
/// A contraction's threads form a square of this side, and each takes rows and columns in runs that one load fetches.
const THREAD_SIDE: i64 = 16;
const RUN: i64 = 4;

/// The part of a nest's last two levels that a block has.
struct Tile {
    outputs: Vec<View>,
    top: Atom,
    left: Atom,
}

impl Lower<'_, '_> {
    fn last_two_widths(nest: &Nest) -> [Atom; 2] {
        [nest.widths[nest.levels.len() - 2], nest.columns()]
    }

    pub(super) fn fills_shared_tiles(&mut self, nest: &Nest) -> Atom {
        let wide = Self::last_two_widths(nest).map(|width| self.out.at_most(NARROWEST, width));
        self.out.all(wide)
    }

    pub(super) fn fit_transposing_tile(&self, nest: &Nest) -> bool {
        (1..=TRANSPOSING_BYTES).contains(&nest.outputs.iter().map(|output| self.elem(output).bytes()).sum())
    }

    fn launch_tiles(&mut self, name: &str, nest: &Nest, side: i64, body: impl FnOnce(&mut Self, Tile)) {
        let [down, across] = Self::last_two_widths(nest).map(|width| self.out.quot_up(width, side));
        let grid = [self.points(nest, 2), down, across];
        let tiles = self.out.product(&grid);
        self.launch(name, tiles, THREADS, Place::Thread, |lower| {
            lower.forall(Level::Block, tiles, |lower, tile| {
                let place = lower.unflatten(tile, &grid);
                let (top, left) = (lower.out.mul(place[1], side), lower.out.mul(place[2], side));
                let outputs = lower.enter_point(nest, 2, place[0]);
                body(lower, Tile { outputs, top, left });
            });
        });
    }

    /// `base + offset`, or the last index if that is past the end.
    fn clamped(&mut self, base: Atom, offset: Atom, end: Atom) -> Atom {
        let (index, last) = (self.out.add(base, offset), self.out.sub(end, 1));
        self.out.min(index, last)
    }

    /// Has the block's threads visit each cell of a rectangle, neighbouring threads going along a row.
    fn each_cell(&mut self, rows: i64, columns: i64, body: impl FnOnce(&mut Self, Atom, Atom)) {
        let thread = self.thread();
        let (first, column) = (self.out.quot(thread, columns), self.out.rem(thread, columns));
        self.each(span(0, rows * columns / THREADS), LoopHint::Unroll, |lower, round| {
            let row = lower.out.mul_add(round, THREADS / columns, first);
            lower.guarded(&[], without_results(|lower: &mut Self| body(lower, row, column)));
        });
    }

    /// Computes a tile with threads going down its columns, as the reads do, and writes it along its rows.
    pub(super) fn transposing_tiles(&mut self, name: &str, nest: &Nest) {
        let ([height, width], level, side) = (Self::last_two_widths(nest), nest.levels.len() - 2, TRANSPOSING_SIDE);
        self.launch_tiles(name, nest, side, |lower, Tile { outputs, top, left }| {
            // The extra column puts each row in another bank.
            let shape = [side.into(), (side + 1).into()];
            let staged: Vec<View> =
                outputs.iter().map(|output| lower.allocate_in(Space::Shared, lower.elem(output), &shape)).collect();
            lower.barrier();
            lower.each_cell(side, side, |lower, across, down| {
                let (row, column) = (lower.clamped(top, down, height), lower.clamped(left, across, width));
                let staged = lower.rows(&staged, down);
                lower.enter(nest, level, row, &[]);
                lower.element(Job::reducing(nest.last()), column);
                lower.write_rows(&staged, across, &lower.values_of(&nest.last().body.results));
            });
            lower.barrier();
            lower.each_cell(side, side, |lower, down, across| {
                let (row, column) = (lower.out.add(top, down), lower.out.add(left, across));
                let inside = [lower.out.less(row, height), lower.out.less(column, width)];
                let inside = lower.out.all(inside);
                lower.when(inside, |lower| {
                    let (from, to) = (lower.rows(&staged, down), lower.rows(&outputs, row));
                    let values = lower.read_rows(&from, across);
                    lower.write_rows(&to, column, &values);
                });
            });
        });
    }

    /// Stages the operands of a few steps at a time, and keeps a square of totals in each thread's registers.
    pub(super) fn shared_tiles(&mut self, name: &str, nest: &Nest, contraction: &Contraction) {
        let (sweep, [height, width]) = (contraction.inner.sweep, Self::last_two_widths(nest));
        let operands = contraction.row.operands.iter().chain(&contraction.column.operands);
        let operand_bytes: usize = operands.map(|&operand| self.source[operand].ty.elem().bytes()).sum();
        let per_thread = if self.operand_bytes(&sweep.reductions) <= 4 && operand_bytes <= 8 { 2 * RUN } else { RUN };
        let (side, steps) = (per_thread * THREAD_SIDE, if operand_bytes <= 32 { 16 } else { 8 });
        let (depth, neutral) = (self.atom(sweep.width), self.neutral(&sweep.reductions));

        self.launch_tiles(name, nest, side, |lower, Tile { outputs, top, left }| {
            let thread = lower.thread();
            let (down, across) = (lower.out.quot(thread, THREAD_SIDE), lower.out.rem(thread, THREAD_SIDE));
            let pitch = side + RUN;
            let [rows, columns] = [&contraction.row, &contraction.column]
                .map(|of| lower.allocate_operands(Space::Shared, of, (steps * pitch).into()));
            // Where in the tile a thread's row or column number `k` is.
            let position = |lower: &mut Self, thread: Atom, k: Atom| {
                let (run, within) = (lower.out.quot(k, RUN), lower.out.rem(k, RUN));
                let first = lower.out.mul_add(run, THREAD_SIDE, thread);
                lower.out.mul_add(first, RUN, within)
            };
            let each_total = |lower: &mut Self, body: &dyn Fn(&mut Self, Atom, Atom, Atom)| {
                lower.each(span(0, per_thread), LoopHint::Unroll, |lower, i| {
                    lower.each(span(0, per_thread), LoopHint::Unroll, |lower, j| {
                        let (slot, row, column) =
                            (lower.out.mul_add(i, per_thread, j), position(lower, down, i), position(lower, across, j));
                        body(lower, slot, row, column);
                    });
                });
            };
            let totals = lower.allocate_like(Space::Private, per_thread * per_thread, &neutral);
            each_total(lower, &|lower, slot, _, _| lower.write_rows(&totals, slot, &neutral));

            lower.each(span(0, depth).by(steps), LoopHint::Short, |lower, base| {
                let stage = |lower: &mut Self, of: &Side, staged: &[View], first: Atom, end: Atom| {
                    let shape = if of.follows_reduction { (side, steps) } else { (steps, side) };
                    lower.each_cell(shape.0, shape.1, |lower, slow, fast| {
                        let (offset, step) = if of.follows_reduction { (slow, fast) } else { (fast, slow) };
                        let (index, at) = (lower.clamped(first, offset, end), lower.clamped(base, step, depth));
                        let (operands, slot) =
                            (lower.operands(contraction, of, index, at), lower.out.mul_add(step, pitch, offset));
                        lower.write_rows(staged, slot, &operands);
                    });
                };
                lower.barrier();
                stage(lower, &contraction.row, &rows, top, height);
                stage(lower, &contraction.column, &columns, left, width);
                lower.barrier();
                let remaining = lower.out.sub(depth, base);
                let remaining = lower.out.min(remaining, steps);
                lower.each(span(0, remaining), LoopHint::Plain, |lower, step| {
                    each_total(lower, &|lower, slot, row, column| {
                        let [row, column]: [Vec<Value>; 2] =
                            [(&rows, row), (&columns, column)].map(|(staged, offset)| {
                                let slot = lower.out.mul_add(step, pitch, offset);
                                lower.read_rows(staged, slot)
                            });
                        let total = lower.read_rows(&totals, slot);
                        let total = lower.contract(contraction, total, &row, &column);
                        lower.write_rows(&totals, slot, &total);
                    });
                });
            });

            each_total(lower, &|lower, slot, row, column| {
                let (row, column) = (lower.out.add(top, row), lower.out.add(left, column));
                let inside = [lower.out.less(row, height), lower.out.less(column, width)];
                let inside = lower.out.all(inside);
                lower.when(inside, |lower| {
                    lower.guarded(
                        &[],
                        without_results(|lower: &mut Self| {
                            let (outputs, total) = (
                                lower.enter(nest, nest.levels.len() - 2, row, &outputs),
                                lower.read_rows(&totals, slot),
                            );
                            lower.finish_column(nest, &contraction.inner, &outputs, column, total);
                        }),
                    );
                });
            });
        });
    }
}
