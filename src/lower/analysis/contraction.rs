//! Recognises a reduction under maps, and the kind whose operands a tile can share, as a matrix product's.

use indexmap::IndexSet;

use super::access::{Accesses, COLUMN, INNER, Indices, ROW};
use crate::ir::*;
use crate::lower::nest::Nest;
use crate::lower::operator::is_scalar_formula;
use crate::lower::{Lower, Value, View};

/// A tile holds no more operands than this, on each side.
const OPERAND_LIMIT: usize = 4;

/// The body of a nest that is one light reduction of a fixed width, among light statements.
pub struct InnerReduction<'a> {
    pub before: &'a [Statement],
    pub sweep: &'a Sweep,
    results: &'a [Var],
    after: &'a [Statement],
}

/// An inner reduction whose inputs are formulas of operands that each depend on the row or the column, but not both.
pub struct Contraction<'a> {
    pub inner: InnerReduction<'a>,
    pub row: Side<'a>,
    pub column: Side<'a>,
    formulas: Vec<&'a Statement>,
}

pub struct Side<'a> {
    index: Var,
    statements: Vec<&'a Statement>,
    pub operands: Vec<Var>,
    /// Its reads go from neighbour to neighbour as the reduction goes on.
    pub follows_reduction: bool,
}

impl Lower<'_, '_> {
    pub(in crate::lower) fn inner_reduction<'a>(&self, nest: &Nest<'a>) -> Option<InnerReduction<'a>> {
        let body = &nest.last().body;
        let light = |statements: &[Statement]| statements.iter().all(|statement| statement.op.is_light());
        let position = body.statements.iter().position(|statement| !statement.op.is_light())?;
        let (before, Statement { results, op, .. }, after) =
            (&body.statements[..position], &body.statements[position], &body.statements[position + 1..]);
        let Op::Sweep(sweep) = op else { return None };
        let mut fixed = vec![sweep.width];
        for operator in &sweep.reductions {
            let free = operator.body.free_vars().into_iter().filter(|var| !operator.params.contains(var));
            fixed.extend(free.map(Atom::from).chain(operator.neutral.iter().copied()));
        }
        let suits = light(after)
            && light(&sweep.body.statements)
            && sweep.row_shapes.is_empty()
            && !sweep.reductions.is_empty()
            && self.are_light(&sweep.reductions)
            && nest.last().row_shapes.iter().all(Vec::is_empty)
            && fixed.into_iter().all(|atom| nest.is_invariant(atom))
            && !body.contributes();
        suits.then_some(InnerReduction { before, sweep, results, after })
    }

    pub(in crate::lower) fn contraction<'a>(&self, nest: &Nest<'a>, accesses: &Accesses) -> Option<Contraction<'a>> {
        let row_level = nest.levels.len().checked_sub(2)?;
        let inner = self.inner_reduction(nest).filter(|inner| inner.sweep.reductions.iter().all(is_scalar_formula))?;
        let is_mixed = |indices: Indices| indices & (ROW | COLUMN) == ROW | COLUMN;
        let body = &inner.sweep.body;
        let formulas: Vec<&Statement> =
            body.statements.iter().filter(|each| is_mixed(accesses.of_op(&each.op))).collect();
        let mixed_check = |each: &Statement| is_mixed(accesses.of_op(&each.op)) && each.op.any(&mut Op::can_fail);
        if !formulas.iter().all(|formula| matches!(formula.op, Op::Scalar(..))) || inner.before.iter().any(mixed_check)
        {
            return None;
        }

        let mut operands: IndexSet<Var> = body.results.iter().filter_map(|result| result.var()).collect();
        formulas.iter().for_each(|formula| formula.op.each_operand(|var| _ = operands.insert(var)));
        operands.retain(|&var| nest.varying.contains(&var) && !formulas.iter().any(|formula| formula.results == [var]));
        if operands.iter().any(|&var| is_mixed(accesses.of_var(var))) {
            return None;
        }
        let (columns, rows): (Vec<Var>, Vec<Var>) =
            operands.into_iter().partition(|&var| accesses.of_var(var) & COLUMN != 0);

        let side = |index: Var, own: Indices, operands: Vec<Var>| {
            let all = nest.lead_in(row_level).iter().chain(inner.before).chain(&body.statements);
            let statements = all.filter(|statement| accesses.of_op(&statement.op) & !(own | INNER) == 0).collect();
            let worthwhile =
                operands.len() <= OPERAND_LIMIT && operands.iter().any(|&var| accesses.of_var(var) == own | INNER);
            worthwhile.then_some(Side { index, statements, operands, follows_reduction: accesses.any(INNER, own) })
        };
        let (row, column) = (side(nest.levels[row_level].index, ROW, rows)?, side(nest.last().index, COLUMN, columns)?);
        (inner.sweep.reduced() <= OPERAND_LIMIT).then_some(Contraction { inner, row, column, formulas })
    }

    /// The operands of one side, at a row or column and a step of the reduction.
    pub(in crate::lower) fn operands(
        &mut self,
        contraction: &Contraction,
        side: &Side,
        index: Atom,
        step: Atom,
    ) -> Vec<Value> {
        self.bind(&[side.index, contraction.inner.sweep.index], vec![Value::Scalar(index), Value::Scalar(step)]);
        self.statements(side.statements.iter().copied());
        side.operands.iter().map(|&operand| self.value_of(operand)).collect()
    }

    /// Room for `count` of each operand of a side.
    pub(in crate::lower) fn allocate_operands(&mut self, space: Space, side: &Side, count: Atom) -> Vec<View> {
        side.operands.iter().map(|&operand| self.allocate_in(space, self.source[operand].ty.elem(), &[count])).collect()
    }

    /// One step of the reduction for one element.
    pub(in crate::lower) fn contract(
        &mut self,
        contraction: &Contraction,
        total: Vec<Value>,
        row: &[Value],
        column: &[Value],
    ) -> Vec<Value> {
        self.bind(&contraction.row.operands, row.to_vec());
        self.bind(&contraction.column.operands, column.to_vec());
        self.statements(contraction.formulas.iter().copied());
        let sweep = contraction.inner.sweep;
        self.combine(&sweep.reductions, total, self.values_of(&sweep.body.results))
    }

    /// Runs the body at a column, with the reduction already done.
    pub(in crate::lower) fn finish_column(
        &mut self,
        nest: &Nest,
        inner: &InnerReduction,
        outputs: &[View],
        column: Atom,
        total: Vec<Value>,
    ) {
        self.values.insert(nest.last().index, Value::Scalar(column));
        self.statements(inner.before);
        self.bind(inner.results, total);
        self.statements(inner.after);
        self.write_rows(outputs, column, &self.values_of(&nest.last().body.results));
    }
}
