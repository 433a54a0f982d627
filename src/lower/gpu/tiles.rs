//! Kernels that pass tiles through shared memory: transposing maps, and contractions.

use crate::ir::*;
use crate::lower::analysis::contraction::{Contraction, Side};
use crate::lower::control::span;
use crate::lower::nest::Nest;
use crate::lower::{Lower, Place, Value, View};

/// With fewer rows or columns than this, most of a tile would be empty.
const NARROWEST: i64 = 16;
/// A smaller square of threads could not cover one row of a tile.
const FEWEST_THREADS: i64 = 8;
/// A thread of a contraction takes rows and columns in runs of this length, which one load fetches.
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
        let threads = self.tile_threads();
        let enough = self.out.at_most(FEWEST_THREADS, threads);
        self.out.all(wide.into_iter().chain([enough]))
    }

    fn launch_tiles(&mut self, name: &str, nest: &Nest, side: Atom, body: impl FnOnce(&mut Self, Tile)) {
        let [down, across] = Self::last_two_widths(nest).map(|width| self.out.quot_up(width, side));
        let grid = [self.points(nest, 2), down, across];
        let tiles = self.out.product(&grid);
        let square = self.tile_threads();
        let threads = self.out.mul(square, square);
        self.launch(name, tiles, threads, Place::Thread, |lower| {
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
    fn each_cell(&mut self, rows: Atom, columns: Atom, body: impl FnOnce(&mut Self, Atom, Atom)) {
        let (thread, log_columns, mask) = (self.thread(), self.out.log2_up(columns), self.out.sub(columns, 1));
        let (first, column) = (self.out.shr(thread, log_columns), self.out.and(thread, mask));
        let step = self.out.shr(self.threads(), log_columns);
        let rounds = self.out.quot_up(rows, step);
        self.each(span(0, rounds), LoopHint::Unroll, |lower, round| {
            let row = lower.out.mul_add(round, step, first);
            let inside = lower.out.less(row, rows);
            lower.when(inside, |lower| lower.shielded(|lower| body(lower, row, column)));
        });
    }

    /// Computes a tile with threads going down its columns, as the reads do, and writes it along its rows.
    pub(super) fn transposing_tiles(&mut self, name: &str, nest: &Nest) {
        let ([height, width], square) = (Self::last_two_widths(nest), self.tile_threads());
        let side = self.out.mul(square, 2);
        self.launch_tiles(name, nest, side, |lower, Tile { outputs, top, left }| {
            // The extra column puts each row in another bank.
            let shape = [side, lower.out.add(side, 1)];
            let staged: Vec<View> =
                outputs.iter().map(|output| lower.allocate_in(Space::Shared, lower.elem(output), &shape)).collect();
            lower.barrier();
            lower.each_cell(side, side, |lower, across, down| {
                let (row, column) = (lower.clamped(top, down, height), lower.clamped(left, across, width));
                let staged = lower.rows(&staged, down);
                let values = lower.compute_cell(nest, row, column);
                lower.write_rows(&staged, across, &values);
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

    pub(super) fn shared_tiles(&mut self, name: &str, nest: &Nest, contraction: &Contraction) {
        let operands = contraction.row.operands.iter().chain(&contraction.column.operands);
        let bytes: usize = operands.map(|&operand| self.source[operand].ty.elem().bytes()).sum();
        let slight = bytes <= 8 && self.operand_bytes(&contraction.inner.sweep.reductions) <= 4;
        let (per_thread, steps) =
            (if slight && !self.is_portable() { 2 * RUN } else { RUN }, if bytes <= 24 { 16 } else { 4 });
        let wanted = self.wants_register_tile(per_thread);
        let tiles =
            |per_thread| move |lower: &mut Self| lower.contract_tiles(name, nest, contraction, per_thread, steps);
        self.either(wanted, tiles(per_thread), tiles(RUN / 2));
    }

    /// Stages the operands of a few steps at a time, and keeps a square of totals in each thread's registers.
    fn contract_tiles(&mut self, name: &str, nest: &Nest, contraction: &Contraction, per_thread: i64, steps: i64) {
        let (sweep, [height, width], square) =
            (contraction.inner.sweep, Self::last_two_widths(nest), self.tile_threads());
        let (side, run) = (self.out.mul(square, per_thread), RUN.min(per_thread));
        let (depth, neutral) = (self.atom(sweep.width), self.neutral(&sweep.reductions));

        self.launch_tiles(name, nest, side, |lower, Tile { outputs, top, left }| {
            let thread = lower.thread();
            let (down, across) = (lower.out.quot(thread, square), lower.out.rem(thread, square));
            let pitch = lower.out.add(side, RUN);
            let size = lower.out.mul(pitch, steps);
            let [rows, columns] =
                [&contraction.row, &contraction.column].map(|of| lower.allocate_operands(Space::Shared, of, size));
            // Where in the tile a thread's row or column number `k` is.
            let position = |lower: &mut Self, thread: Atom, k: Atom| {
                let (runs, within) = (lower.out.quot(k, run), lower.out.rem(k, run));
                let first = lower.out.mul_add(runs, square, thread);
                lower.out.mul_add(first, run, within)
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
                    let shape = if of.follows_reduction { (side, steps.into()) } else { (steps.into(), side) };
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
                lower.each(span(0, remaining), LoopHint::Unroll, |lower, step| {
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
                    lower.shielded(|lower| {
                        let outputs = lower.enter(nest, nest.levels.len() - 2, row, &outputs);
                        let total = lower.read_rows(&totals, slot);
                        lower.finish_column(nest, &contraction.inner, &outputs, column, total);
                    });
                });
            });
        });
    }
}
