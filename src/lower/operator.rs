//! Applies the operators of reductions, scans and accumulators, and recognises simple ones.

use super::{Lower, Value};
use crate::ir::*;
use crate::optimise::folder::Scope;

impl Lower<'_, '_> {
    pub(super) fn neutral(&self, operators: &[Operator]) -> Vec<Value> {
        operators.iter().flat_map(|operator| self.values_of(&operator.neutral)).collect()
    }

    /// Applies each operator to its own components of two tuples.
    pub(super) fn combine(&mut self, operators: &[Operator], left: Vec<Value>, right: Vec<Value>) -> Vec<Value> {
        let (mut left, mut right, mut results) = (left.into_iter(), right.into_iter(), Vec::new());
        for operator in operators {
            let width = operator.neutral.len();
            self.bind(&operator.params, left.by_ref().take(width).chain(right.by_ref().take(width)).collect());
            results.extend(self.block(&operator.body));
        }
        results
    }

    /// Whether each operator is declared to commute, or folds to the same expression with its operands swapped.
    pub(super) fn commute(&mut self, operators: &[Operator]) -> bool {
        operators.iter().all(|operator| {
            operator.commutative
                || is_scalar_formula(operator) && {
                    let operators = std::slice::from_ref(operator);
                    self.out.begin(Scope::Maybe);
                    let operands = operator
                        .params
                        .iter()
                        .map(|&param| Value::Scalar(self.out.fresh(self.source[param].ty).into()));
                    let mut left: Vec<Value> = operands.collect();
                    let right = left.split_off(operator.neutral.len());
                    let forwards = self.combine(operators, left.clone(), right.clone());
                    let backwards = self.combine(operators, right, left);
                    self.out.end(Vec::new());
                    forwards.iter().map(Value::scalar).eq(backwards.iter().map(Value::scalar))
                }
        })
    }

    /// Whether the operators take only scalars, and a bounded number of steps.
    pub(super) fn are_light(&self, operators: &[Operator]) -> bool {
        self.are_scalar(operators) && operators.iter().all(|operator| operator.body.is_light())
    }

    pub(super) fn are_scalar(&self, operators: &[Operator]) -> bool {
        operators.iter().flat_map(|operator| &operator.params).all(|&param| self.source[param].ty.is_scalar())
    }
}

pub fn can_fail(operators: &[Operator]) -> bool {
    operators.iter().any(|operator| operator.body.any(&mut Op::can_fail))
}

pub fn is_scalar_formula(operator: &Operator) -> bool {
    let statements = &operator.body.statements;
    let binds = |result: &Atom| statements.iter().any(|statement| Some(statement.results[0]) == result.var());
    statements.iter().all(|statement| matches!(statement.op, Op::Scalar(..))) && operator.body.results.iter().all(binds)
}

/// The one operation that gives a component from the same component of both operands, if that is all there is to it.
pub fn component_op(operator: &Operator, component: usize) -> Option<ScalarOp> {
    let result = operator.body.results[component].var()?;
    let statement = operator.body.statements.iter().find(|statement| statement.results == [result])?;
    let Op::Scalar(op, operands) = &statement.op else { return None };
    let [left, right] = [component, operator.neutral.len() + component].map(|k| Atom::from(operator.params[k]));
    (*operands == [left, right] || *operands == [right, left]).then_some(*op)
}
