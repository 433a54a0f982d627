//! Decides whether a body can run in strips, and finds what differs between its lanes.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::*;
use crate::lower::{Lower, View};
use crate::optimise::folder::cost;

/// Several vectors of lanes hide latency. Where lanes must wait for the slowest, fewer waste less.
const LANES: i64 = 64;
const WAITING_LANES: i64 = 32;
/// Without an inner loop, the work that repays the extra passes.
const LEAST_WORK: u32 = 12;
const MOST_STATEMENTS: usize = 400;
/// Rows that are longer than this fill vectors on their own.
pub const SHORT_ROW: i64 = 31;

pub struct Strip<'a> {
    pub(super) index: Var,
    pub(super) lanes: i64,
    /// How many of the body's statements run as lanes.
    pub(super) length: usize,
    pub(super) varying: FxHashSet<Var>,
    /// Integer formulas of the index are computed again where needed, so that reads through them stay contiguous.
    pub(super) formulas: FxHashMap<Var, &'a Statement>,
    /// Matrices whose own row each iteration reads many times. A strip copies its rows so that lanes are neighbours.
    pub(super) reread: IndexSet<Var>,
    /// The index of the first lane, and the arrays so far.
    pub(super) base: Atom,
    pub(super) arrays: FxHashMap<Var, View>,
}

/// What surrounds a statement.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Body,
    Loop,
    NestedLoop,
    /// A loop that some lanes have left. They run on, so nothing there may fail or read memory for them.
    Wait,
}

impl Strip<'_> {
    pub(super) fn varies(&self, op: &Op) -> bool {
        let mut varies = false;
        op.each_use(&mut |var| varies |= self.varying.contains(&var));
        varies
    }

    fn is_uniform(&self, atom: Atom) -> bool {
        atom.var().is_none_or(|var| !self.varying.contains(&var))
    }
}

impl Lower<'_, '_> {
    /// `None` if the body cannot run so, or would not gain.
    pub(in crate::lower::cpu) fn plan_strip<'a>(&self, sweep: &'a Sweep) -> Option<Strip<'a>> {
        let statements = &sweep.body.statements;
        let in_order =
            |statement: &Statement| statement.op.any(&mut |op| matches!(op, Op::Scan { .. } | Op::Contribute { .. }));
        let length = statements.iter().position(in_order).unwrap_or(statements.len());
        let (varying, formulas, arrays) =
            (FxHashSet::from_iter([sweep.index]), FxHashMap::default(), FxHashMap::default());
        let mut strip = Strip {
            index: sweep.index,
            lanes: LANES,
            length,
            varying,
            formulas,
            reread: IndexSet::new(),
            base: 0.into(),
            arrays,
        };
        let fits = sweep.body.size() <= MOST_STATEMENTS && sweep.row_shapes.iter().all(Vec::is_empty);
        let work = fits.then(|| self.survey(&statements[..length], Within::Body, &mut strip))??;
        // The copy of a matrix holds only the strip's own rows.
        let (local, mut other_uses) = (sweep.body.bound_vars(), 0);
        sweep.body.each_use(&mut |var| other_uses += usize::from(strip.reread.contains(&var)));
        sweep.body.each_statement(&mut |statement| {
            if let Op::Index { array, slice } = &statement.op {
                other_uses -= usize::from(
                    strip.reread.contains(array)
                        && matches!(slice[..], [row, Axis::At(_)] if row == Axis::At(sweep.index.into())),
                );
            }
        });
        let copies_suffice = other_uses == 0 && !strip.reread.iter().any(|matrix| local.contains(matrix));
        (work >= LEAST_WORK && copies_suffice).then_some(strip)
    }

    /// Notes what varies, and gives the work that lanes would share.
    fn survey<'a>(&self, statements: &'a [Statement], within: Within, strip: &mut Strip<'a>) -> Option<u32> {
        let mut work = 0;
        for statement @ Statement { results, op, .. } in statements {
            if !strip.varies(op) {
                op.is_light().then_some(())?;
                continue;
            }
            results.iter().all(|&result| self.source[result].ty.is_scalar()).then_some(())?;
            let inner = match within {
                Within::Body => Within::Loop,
                Within::Loop => Within::NestedLoop,
                _ => within,
            };
            work += match op {
                Op::Scalar(scalar, operands) => {
                    let is_formula = |atom: &Atom| {
                        strip.is_uniform(*atom)
                            || atom.var().is_some_and(|var| var == strip.index || strip.formulas.contains_key(&var))
                    };
                    if cost(*scalar) == 1
                        && !self.source[results[0]].ty.elem().is_float()
                        && operands.iter().all(is_formula)
                    {
                        strip.formulas.insert(results[0], statement);
                    }
                    self.has_vector_form(*scalar, operands).then(|| cost(*scalar))?
                }
                Op::Index { array, slice }
                    if within == Within::NestedLoop
                        && matches!(slice[..], [row, Axis::At(column)] if row == Axis::At(strip.index.into()) && strip.is_uniform(column)) =>
                {
                    strip.reread.insert(*array);
                    0
                }
                // An iteration that goes along its own row once is better vectorised along that.
                Op::Index { slice, .. } => {
                    let same_row =
                        slice.iter().rev().skip(1).all(|axis| axis.at().is_some_and(|at| strip.is_uniform(at)));
                    (within == Within::Body || within != Within::Wait && same_row).then_some(0)?
                }
                Op::Assert { .. } if within != Within::Wait => 0,
                Op::If { then, otherwise, .. } if op.is_light() && !op.any(&mut Op::can_fail) => {
                    self.survey(&then.statements, within, strip)? + self.survey(&otherwise.statements, within, strip)?
                }
                Op::Loop(repeat) => {
                    strip.varying.extend(&repeat.params);
                    let inner = match repeat.form {
                        LoopForm::For { start, end, step, .. } => {
                            [start, end, step].iter().all(|&bound| strip.is_uniform(bound)).then_some(inner)?
                        }
                        LoopForm::While { .. } => {
                            strip.lanes = WAITING_LANES;
                            (within != Within::Wait).then_some(Within::Wait)?
                        }
                    };
                    LEAST_WORK + self.survey(&repeat.body.statements, inner, strip)?
                }
                Op::Sweep(sweep)
                    if sweep.scan().is_none() && strip.is_uniform(sweep.width) && self.are_light(&sweep.reductions) =>
                {
                    for operator in &sweep.reductions {
                        strip.varying.extend(&operator.params);
                        self.survey(&operator.body.statements, Within::Wait, strip)?;
                    }
                    LEAST_WORK + self.survey(&sweep.body.statements, inner, strip)?
                }
                _ => return None,
            };
            strip.varying.extend(results);
        }
        Some(work)
    }

    fn has_vector_form(&self, op: ScalarOp, operands: &[Atom]) -> bool {
        use ScalarOp::*;
        let ty = self.source.type_of(operands[0]).elem();
        match op {
            Div | Mod | Quot | Rem if ty.is_integer() => {
                operands[1].integer().is_some_and(|by| ty.bytes() < 8 || by.count_ones() == 1)
            }
            Div | Sqrt => true,
            _ if cost(op) == 1 => true,
            _ => {
                ty.is_float()
                    && self
                        .unit
                        .capabilities
                        .vector_math
                        .contains(&format!("{op}{}", if ty == Prim::F64 { "" } else { "f" }))
            }
        }
    }
}
