//! Orders of a nest that keep what it reads again in cache or in registers.

use crate::ir::*;
use crate::lower::analysis::contraction::{Contraction, InnerReduction};
use crate::lower::control::span;
use crate::lower::nest::Nest;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Value, View, scalars};

/// The side of a tile that reads across the rows that it writes.
const TRANSPOSING_SIDE: i64 = 128;
/// How many neighbouring columns are reduced side by side.
const COLUMN_STRIP: i64 = 1024;

/// The totals that stay in registers through a contraction.
#[derive(Clone, Copy)]
struct RegisterTile {
    rows: i64,
    vectors: i64,
    lanes: u8,
}

impl RegisterTile {
    fn columns(self) -> i64 {
        self.vectors * i64::from(self.lanes)
    }
}

impl Lower<'_, '_> {
    /// Computes a tile down its columns, as the reads go, and writes it along its rows.
    pub(super) fn cache_tiles(&mut self, nest: &Nest, tasks: Atom) {
        let (level, side) = (nest.levels.len() - 2, TRANSPOSING_SIDE);
        let (batches, bands) = (self.points(nest, 2), self.out.quot_up(nest.widths[level], side));
        let strips = self.out.mul(batches, bands);
        let hint = if nest.levels[level].body.any(&mut Op::can_fail) { LoopHint::Plain } else { LoopHint::Simd };
        self.share(tasks, strips, (nest.columns(), side), |lower, strip, range| {
            let place = lower.unflatten(strip, &[batches, bands]);
            let outputs = lower.enter_point(nest, 2, place[0]);
            let rows = lower.chunk(place[1], side.into(), nest.widths[level]);
            // The padding keeps a row's elements in different sets of the cache.
            let shape = [side.into(), (side + 16).into()];
            let staged: Vec<View> =
                outputs.iter().map(|output| lower.allocate_in(Space::Private, lower.elem(output), &shape)).collect();
            lower.each(range.by(side), LoopHint::Plain, |lower, left| {
                let right = lower.out.add(left, side);
                let columns = span(left, lower.out.min(right, range.end));
                let cell = |lower: &mut Self, row: Atom, column: Atom| {
                    let (down, across) = (lower.out.sub(row, rows.start), lower.out.sub(column, left));
                    (lower.rows(&staged, across), down)
                };
                lower.each(columns, LoopHint::Plain, |lower, column| {
                    lower.each(rows, hint, |lower, row| {
                        let (values, (line, down)) = (lower.compute_cell(nest, row, column), cell(lower, row, column));
                        lower.write_rows(&line, down, &values);
                    });
                });
                lower.each(rows, LoopHint::Plain, |lower, row| {
                    let outputs = lower.rows(&outputs, row);
                    lower.each(columns, LoopHint::Simd, |lower, column| {
                        let (line, down) = cell(lower, row, column);
                        let values = lower.read_rows(&line, down);
                        lower.write_rows(&outputs, column, &values);
                    });
                });
            });
        });
    }

    /// For a reduction that reads down columns: makes the columns the vector lanes.
    pub(super) fn reduce_columns(&mut self, nest: &Nest, inner: &InnerReduction, tasks: Atom) {
        let (rows, operators) = (self.points(nest, 1), &inner.sweep.reductions);
        let (depth, neutral) = (self.atom(inner.sweep.width), self.neutral(operators));
        let checks = nest.last().body.any(&mut Op::can_fail);
        let hint = if checks { LoopHint::Plain } else { LoopHint::Simd };
        self.share(tasks, rows, (nest.columns(), super::GRANULE), |lower, row, range| {
            let outputs = lower.enter_point(nest, 1, row);
            let totals = lower.allocate_like(Space::Private, COLUMN_STRIP, &neutral);
            lower.each(range.by(COLUMN_STRIP), LoopHint::Plain, |lower, first| {
                let left = lower.out.sub(range.end, first);
                let lanes = span(0, lower.out.min(left, COLUMN_STRIP));
                lower.each(lanes, LoopHint::Plain, |lower, lane| lower.write_rows(&totals, lane, &neutral));
                lower.each(span(0, depth), LoopHint::Plain, |lower, step| {
                    lower.each(lanes, hint, |lower, lane| {
                        let column = lower.out.add(first, lane);
                        lower.values.insert(nest.last().index, Value::Scalar(column));
                        lower.statements(inner.before);
                        let (inputs, total) =
                            (lower.element(Job::reducing(inner.sweep), step), lower.read_rows(&totals, lane));
                        let total = lower.combine(operators, total, inputs);
                        lower.write_rows(&totals, lane, &total);
                    });
                });
                lower.each(lanes, hint, |lower, lane| {
                    let (column, total) = (lower.out.add(first, lane), lower.read_rows(&totals, lane));
                    lower.finish_column(nest, inner, &outputs, column, total);
                });
            });
        });
    }

    fn register_tile(&self, contraction: &Contraction) -> RegisterTile {
        let (sweep, bytes) = (contraction.inner.sweep, self.unit.capabilities.vector_bytes as usize);
        let values =
            contraction.column.operands.iter().map(|&operand| operand.into()).chain(sweep.body.results.iter().copied());
        let widest = values.map(|value| self.source.type_of(value).elem().bytes()).max().unwrap_or(1);
        // Machines with the widest vectors also have twice the registers.
        let totals = if bytes >= 64 { 8 } else { 6 };
        RegisterTile {
            rows: (totals / sweep.reduced() as i64).max(1),
            vectors: 2,
            lanes: (bytes / widest).clamp(2, 16) as u8,
        }
    }

    pub(super) fn fills_register_tiles(&mut self, nest: &Nest, contraction: &Contraction) -> Atom {
        let tile = self.register_tile(contraction);
        let rows = self.out.at_most(tile.rows / 2 + 1, nest.widths[nest.levels.len() - 2]);
        let columns = self.out.at_most(tile.columns() / 4, nest.columns());
        self.out.and(rows, columns)
    }

    /// Packs the operands of a strip of columns, then runs each tile of rows over them.
    pub(super) fn register_tiles(&mut self, nest: &Nest, contraction: &Contraction, tasks: Atom) {
        let (tile, level) = (self.register_tile(contraction), nest.levels.len() - 2);
        let (depth, height) = (self.atom(contraction.inner.sweep.width), nest.widths[level]);
        let (batches, bands) = (self.points(nest, 2), self.out.quot_up(nest.columns(), tile.columns()));
        let strips = self.out.mul(batches, bands);
        self.share(tasks, strips, (height, tile.rows), |lower, strip, range| {
            let place = lower.unflatten(strip, &[batches, bands]);
            let outputs = lower.enter_point(nest, 2, place[0]);
            let columns = lower.chunk(place[1], tile.columns().into(), nest.columns());
            let lanes = lower.out.sub(columns.end, columns.start);

            let size = lower.out.saturating_mul(depth, tile.columns());
            let panels = lower.allocate_operands(Space::Global, &contraction.column, size);
            let zeros = scalars(panels.iter().map(|panel| Scalar::zero(lower.elem(panel)).into()));
            lower.each(span(0, depth), LoopHint::Plain, |lower, step| {
                lower.each(span(0, lanes), LoopHint::Plain, |lower, lane| {
                    let (column, slot) =
                        (lower.out.add(columns.start, lane), lower.out.mul_add(step, tile.columns(), lane));
                    let operands = lower.operands(contraction, &contraction.column, column, step);
                    lower.write_rows(&panels, slot, &operands);
                });
                // Leftover bits could be subnormal, and slow.
                lower.each(span(lanes, tile.columns()), LoopHint::Short, |lower, lane| {
                    let slot = lower.out.mul_add(step, tile.columns(), lane);
                    lower.write_rows(&panels, slot, &zeros);
                });
            });

            lower.each(range.by(tile.rows), LoopHint::Plain, |lower, top| {
                let totals = lower.contract_tile(contraction, tile, &panels, top, height);
                let left = lower.out.sub(range.end, top);
                let rows = lower.out.min(left, tile.rows);
                lower.each(span(0, rows), LoopHint::Plain, |lower, offset| {
                    let row = lower.out.add(top, offset);
                    let outputs = lower.enter(nest, level, row, &outputs);
                    lower.each(span(0, lanes), LoopHint::Simd, |lower, lane| {
                        let (column, slot) =
                            (lower.out.add(columns.start, lane), lower.out.mul_add(offset, tile.columns(), lane));
                        let total = lower.read_rows(&totals, slot);
                        lower.finish_column(nest, &contraction.inner, &outputs, column, total);
                    });
                });
            });
        });
    }

    /// Gives the totals of one tile, row by row. Rows past the last repeat it.
    fn contract_tile(
        &mut self,
        contraction: &Contraction,
        tile: RegisterTile,
        panels: &[View],
        top: Atom,
        height: Atom,
    ) -> Vec<View> {
        let (sweep, lanes) = (contraction.inner.sweep, tile.lanes);
        let neutral = self.neutral(&sweep.reductions);
        let spread = |lower: &mut Self, values: &[Value]| {
            scalars(values.iter().map(|value| lower.out.spread(value.scalar(), lanes)))
        };
        let start = vec![spread(self, &neutral); (tile.rows * tile.vectors) as usize].concat();
        let last = self.out.sub(height, 1);
        let finished = self.count(span(0, self.atom(sweep.width)), LoopHint::Short, start, |lower, step, totals| {
            let mut columns = Vec::new();
            for vector in 0..tile.vectors {
                let offset = lower.out.mul_add(step, tile.columns(), vector * i64::from(lanes));
                columns.push(scalars(panels.iter().map(|panel| {
                    let ty = Type::Vector { elem: lower.elem(panel), lanes };
                    lower.out.value(ty, Op::Load { memory: panel.memory, offset, access: Access::Plain }).into()
                })));
            }
            let (mut totals, mut next) = (totals.chunks(neutral.len()), Vec::new());
            for offset in 0..tile.rows {
                let row = lower.out.add(top, offset);
                let row = lower.out.min(row, last);
                let operands = lower.operands(contraction, &contraction.row, row, step);
                for (column, total) in columns.iter().zip(&mut totals) {
                    let total = lower.contract(contraction, total.to_vec(), &operands, column);
                    next.extend(spread(lower, &total));
                }
            }
            next
        });
        let totals = self.allocate_like(Space::Private, tile.rows * tile.columns(), &neutral);
        for (position, total) in finished.chunks(neutral.len()).enumerate() {
            self.write_rows(&totals, (position as i64 * i64::from(lanes)).into(), total);
        }
        totals
    }
}
