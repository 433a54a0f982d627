//! Runs neighbouring iterations in step, for a body that the C compiler cannot vectorise as one loop.
//!
//! Each scalar that differs between iterations gets a small array, and each stretch of plain statements becomes a
//! loop over the lanes. Inner loops and checks stand between those loops, and a scan or scatter comes after them.

mod plan;

use rustc_hash::FxHashSet;

use self::plan::{SHORT_ROW, Strip};
use crate::ir::*;
use crate::lower::control::{Span, span};
use crate::lower::sweep::Job;
use crate::lower::{Lower, Value, View, scalars};

impl Lower<'_, '_> {
    /// Runs the whole strips of a range, and gives where they end.
    pub(super) fn in_strips<'a>(
        &mut self,
        job: Job<'a>,
        mut strip: Strip<'a>,
        range: Span,
        state: Vec<Value>,
    ) -> (Vec<Value>, Atom) {
        let matrices: Vec<(Var, View)> = strip.reread.iter().map(|&matrix| (matrix, self.view(matrix))).collect();
        let fit = matrices
            .iter()
            .flat_map(|(_, matrix)| {
                [self.out.at_most(range.end, matrix.axes[0].size), self.out.at_most(matrix.axes[1].size, SHORT_ROW)]
            })
            .collect::<Vec<_>>();
        let fit = self.out.all(fit);
        let end = self.out.select(fit, range.end, range.start);
        let strips = self.whole_blocks(span(range.start, end), strip.lanes);
        let (early, late) = job.sweep.body.statements.split_at(strip.length);
        let state = self.count(strips, LoopHint::Plain, state, |lower, base, state| {
            strip.base = base;
            for (var, matrix) in &matrices {
                let rows = lower.copy_rows_across(matrix, base, strip.lanes);
                lower.values.insert(*var, Value::Array(rows));
            }
            let mut pending = lower.run_lanes(early, &mut strip);
            // The last stretch shares the loop that writes the rows, unless that loop must go in order.
            let hint = if state.is_empty() && late.is_empty() { LoopHint::Simd } else { LoopHint::Short };
            if hint == LoopHint::Short {
                lower.flush(&mut pending, &mut strip);
            }
            let mut needed = used_by(late);
            needed.extend(&job.sweep.body.results);
            lower.count(span(0, strip.lanes), hint, state, |lower, lane, state| {
                let index = lower.in_lane(&strip, lane, &pending, &needed);
                lower.step(job, index, strip.length, state)
            })
        });
        self.values.extend(matrices.into_iter().map(|(var, matrix)| (var, Value::Array(matrix))));
        (state, strips.end)
    }

    /// A view that stands in for the matrix at the rows of one strip.
    fn copy_rows_across(&mut self, matrix: &View, base: Atom, lanes: i64) -> View {
        let (columns, elem) = (matrix.axes[1].size, self.elem(matrix));
        let mut rows = self.allocate_in(Space::Private, elem, &[SHORT_ROW.into(), lanes.into()]);
        rows.axes.reverse();
        (rows.offset, rows.axes[0].size, rows.axes[1].size) = (self.out.sub(0, base), matrix.axes[0].size, columns);
        let end = self.out.add(base, lanes);
        self.each(span(base, end), LoopHint::Short, |lower, row| {
            lower.each(span(0, columns), LoopHint::Short, |lower, column| {
                let [from, to] = [matrix, &rows].map(|view| view.at(&mut lower.out, &[row, column]));
                let element = lower.read(from);
                lower.write(&to, &element);
            });
        });
        rows
    }

    /// Gives the last stretch of plain statements, which it has not run yet.
    fn run_lanes<'a>(&mut self, statements: &'a [Statement], strip: &mut Strip) -> Vec<&'a Statement> {
        let mut pending = Vec::new();
        for statement @ Statement { results, op, .. } in statements {
            match op {
                _ if !strip.varies(op) => self.statements([statement]),
                Op::Assert { condition, .. } => self.check_lanes(statement, *condition, &mut pending, strip),
                Op::Loop(repeat) => {
                    let arrays = self.start_lanes(&repeat.initial, &mut pending, strip);
                    strip.arrays.extend(repeat.params.iter().copied().zip(arrays.clone()));
                    self.loop_lanes(repeat, &arrays, strip);
                    strip.arrays.extend(results.iter().copied().zip(arrays));
                }
                Op::Sweep(sweep) => {
                    let neutral: Vec<Atom> =
                        sweep.reductions.iter().flat_map(|operator| operator.neutral.clone()).collect();
                    let totals = self.start_lanes(&neutral, &mut pending, strip);
                    self.reduce_lanes(sweep, &totals, strip);
                    strip.arrays.extend(results.iter().copied().zip(totals));
                }
                _ if strip.formulas.contains_key(&results[0]) => {}
                _ => pending.push(statement),
            }
        }
        pending
    }

    fn check_lanes(&mut self, check: &Statement, condition: Atom, pending: &mut Vec<&Statement>, strip: &mut Strip) {
        let passed = self.pass(pending, strip, &[condition], |lower, _| {
            let holds = lower.atom(condition);
            lower.out.not(holds)
        });
        let failed = self.out.not(passed);
        self.when(failed, |lower| {
            lower.each(span(0, strip.lanes), LoopHint::Short, |lower, lane| {
                _ = lower.in_lane(strip, lane, &[check], &[])
            });
        });
    }

    /// New arrays that hold these values.
    fn start_lanes(&mut self, values: &[Atom], pending: &mut Vec<&Statement>, strip: &mut Strip) -> Vec<View> {
        let arrays: Vec<View> =
            values.iter().map(|&value| self.lane_array(strip, self.source.type_of(value))).collect();
        self.pass(pending, strip, values, |lower, lane| {
            lower.put_lane(&arrays, lane, lower.values_of(values));
            false.into()
        });
        arrays
    }

    fn loop_lanes(&mut self, repeat: &Loop, arrays: &[View], strip: &mut Strip) {
        let needed: Vec<Atom> =
            repeat.body.results.iter().copied().chain(repeat.params.iter().map(|&param| param.into())).collect();
        // Gives whether every lane is done.
        let round = |lower: &mut Self, strip: &mut Strip| {
            let mut pending = lower.run_lanes(&repeat.body.statements, strip);
            lower.pass(&mut pending, strip, &needed, |lower, lane| {
                let (mut next, mut going) = (lower.values_of(&repeat.body.results), false.into());
                if let LoopForm::While { condition } = repeat.form {
                    let now = lower.values_of(&needed[next.len()..]);
                    next = lower.choose(now[condition].scalar(), &next, &now);
                    going = next[condition].scalar();
                }
                lower.put_lane(arrays, lane, next);
                going
            })
        };
        match repeat.form {
            LoopForm::For { index, start, end, step, .. } => {
                self.each(span(self.atom(start), self.atom(end)).by(self.atom(step)), LoopHint::Plain, |lower, at| {
                    lower.values.insert(index, Value::Scalar(at));
                    round(lower, strip);
                });
            }
            LoopForm::While { condition } => {
                let condition = repeat.params[condition].into();
                let done = self.pass(&mut Vec::new(), strip, &[condition], |lower, _| lower.atom(condition));
                let start = scalars([self.out.not(done)]);
                self.repeat(0, start, |lower, _| {
                    let done = round(lower, strip);
                    scalars([lower.out.not(done)])
                });
            }
        }
    }

    fn reduce_lanes(&mut self, sweep: &Sweep, totals: &[View], strip: &mut Strip) {
        let free = sweep
            .reductions
            .iter()
            .flat_map(|operator| operator.body.free_vars().into_iter().filter(|var| !operator.params.contains(var)));
        let needed: Vec<Atom> = sweep.body.results.iter().copied().chain(free.map(Atom::from)).collect();
        self.each(span(0, self.atom(sweep.width)), LoopHint::Plain, |lower, at| {
            lower.values.insert(sweep.index, Value::Scalar(at));
            let mut pending = lower.run_lanes(&sweep.body.statements, strip);
            lower.pass(&mut pending, strip, &needed, |lower, lane| {
                let inputs = lower.values_of(&sweep.body.results);
                let total = scalars(
                    totals.iter().zip(&inputs).map(|(array, like)| lower.get_lane(array, lane, lower.elem_of(like))),
                );
                let total = lower.combine(&sweep.reductions, total, inputs);
                lower.put_lane(totals, lane, total);
                false.into()
            });
        });
    }

    fn flush(&mut self, pending: &mut Vec<&Statement>, strip: &mut Strip) {
        self.pass(pending, strip, &[], |_, _| false.into());
    }

    /// One loop over the lanes, which runs the pending statements and then `finish`. Gives whether that gave false in
    /// every lane. Results that nothing reads later are dropped as dead code.
    fn pass(
        &mut self,
        pending: &mut Vec<&Statement>,
        strip: &mut Strip,
        needed: &[Atom],
        finish: impl FnOnce(&mut Self, Atom) -> Atom,
    ) -> Atom {
        let statements = std::mem::take(pending);
        let results: Vec<Var> = statements.iter().flat_map(|statement| statement.results.iter().copied()).collect();
        let arrays: Vec<View> = results.iter().map(|&result| self.lane_array(strip, self.source[result].ty)).collect();
        let none = Atom::from(Scalar::zero(Prim::I32));
        let any = self.count(span(0, strip.lanes), LoopHint::Simd, scalars([none]), |lower, lane, any| {
            lower.in_lane(strip, lane, &statements, needed);
            lower.put_lane(&arrays, lane, results.iter().map(|&result| lower.value_of(result)).collect());
            let flag = finish(lower, lane);
            let flag = lower.out.cast(flag, Prim::I32);
            scalars([lower.out.or(any[0].scalar(), flag)])
        });
        strip.arrays.extend(results.into_iter().zip(arrays));
        self.out.equal(any[0].scalar(), none)
    }

    /// Runs statements for one lane, leaves `needed` bound too, and gives the lane's index.
    fn in_lane(&mut self, strip: &Strip, lane: Atom, statements: &[&Statement], needed: &[Atom]) -> Atom {
        let index = self.out.add(strip.base, lane);
        self.values.insert(strip.index, Value::Scalar(index));
        let mut wanted: Vec<Var> =
            used_by(statements.iter().copied()).iter().chain(needed).filter_map(|atom| atom.var()).collect();
        // A formula inside a branch is computed there.
        let mut seen: FxHashSet<Var> =
            statements.iter().flat_map(|statement| statement.op.blocks()).flat_map(Block::bound_vars).collect();
        seen.extend(statements.iter().flat_map(|statement| &statement.results));
        let mut formulas = Vec::new();
        while let Some(var) = wanted.pop() {
            match (seen.insert(var), strip.formulas.get(&var), strip.arrays.get(&var)) {
                (true, Some(&formula), _) => {
                    formula.op.each_operand(|operand| wanted.push(operand));
                    formulas.push(formula);
                }
                (true, _, Some(array)) => {
                    let value = self.get_lane(array, lane, self.source[var].ty.elem());
                    self.values.insert(var, Value::Scalar(value));
                }
                _ => {}
            }
        }
        // An optimised function numbers each scalar after its operands.
        formulas.sort_by_key(|formula| formula.results[0]);
        self.statements(formulas.into_iter().chain(statements.iter().copied()));
        index
    }

    /// Flags are as wide as the commonest numbers, so that both fill the same vectors.
    fn lane_array(&mut self, strip: &Strip, ty: Type) -> View {
        self.allocate_in(Space::Private, if ty == Type::BOOL { Prim::I32 } else { ty.elem() }, &[strip.lanes.into()])
    }

    fn get_lane(&mut self, array: &View, lane: Atom, elem: Prim) -> Atom {
        let cell = array.at(&mut self.out, &[lane]);
        let stored = self.load(&cell, Access::Plain);
        self.out.cast(stored, elem)
    }

    fn put_lane(&mut self, arrays: &[View], lane: Atom, values: Vec<Value>) {
        let stored =
            scalars(arrays.iter().zip(values).map(|(array, value)| self.out.cast(value.scalar(), self.elem(array))));
        self.write_rows(arrays, lane, &stored);
    }
}

fn used_by<'a>(statements: impl IntoIterator<Item = &'a Statement>) -> Vec<Atom> {
    let mut used = Vec::new();
    statements.into_iter().for_each(|statement| statement.op.each_use(&mut |var| used.push(var.into())));
    used
}
