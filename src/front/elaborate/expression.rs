//! Expressions and statements.

use std::rc::Rc;

use super::value::{Callable, Ty, Value};
use super::{Context, Elaborator};
use crate::error::Result;
use crate::front::syntax::{Block, Expr, ExprKind, Statement, StatementKind, precedence};
use crate::ir::{Atom, Prim, ScalarOp};

impl<'a> Elaborator<'a> {
    pub(super) fn evaluate(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        self.at(expr, |this| this.evaluate_kind(&expr.kind))
    }

    /// Evaluates an expression and inspects its value, so that an error points at it.
    pub(super) fn evaluate_then<T>(
        &mut self,
        expr: &'a Expr,
        inspect: impl FnOnce(&mut Self, &Value<'a>) -> Result<T>,
    ) -> Result<T> {
        self.at(expr, |this| this.evaluate_kind(&expr.kind).and_then(|value| inspect(this, &value)))
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Result<Atom> {
        self.evaluate_then(expr, |this, value| this.scalar_of(Prim::Bool, value))
    }

    fn evaluate_all(&mut self, exprs: &'a [Expr]) -> Result<Vec<Value<'a>>> {
        exprs.iter().map(|expr| self.evaluate(expr)).collect()
    }

    fn evaluate_kind(&mut self, kind: &'a ExprKind) -> Result<Value<'a>> {
        match kind {
            ExprKind::Name(name) => self.name(name, false),
            ExprKind::Number(text) => self.number(text).map(Value::Atom),
            ExprKind::Bool(value) => Ok((*value).into()),
            ExprKind::Text(text) => Ok(Value::Text(text)),
            ExprKind::Tuple(parts) => self.evaluate_all(parts).map(|parts| Value::Tuple(0, parts)),
            ExprKind::Array(rows) => self.evaluate_all(rows).and_then(|rows| self.stack(&rows)),
            ExprKind::Call { function, args } => self.evaluate_call(function, args),
            ExprKind::Lambda { params, body } => {
                let context = Context { scope: self.new_scope(), ..self.context.clone() };
                Ok(Value::Function(Rc::new(Callable::Lambda { params, body, context })))
            }
            ExprKind::Section { operator, operand, right } => self
                .evaluate(operand)
                .map(|operand| Value::Function(Rc::new(Callable::Section { operator, operand, right: *right }))),
            ExprKind::Cast { value, to } => self.evaluate(value).and_then(|value| {
                let to = self.resolve(to).and_then(|to| self.scalar_type(&to))?;
                self.convert(ScalarOp::Cast, &value, to).map(Value::Atom)
            }),
            ExprKind::Field { tuple, index } => self.evaluate(tuple).and_then(|tuple| match tuple {
                Value::Tuple(0, mut parts) if (*index as usize) < parts.len() => Ok(parts.swap_remove(*index as usize)),
                _ => self.expected(&format!("a tuple with a component {index}"), &tuple),
            }),
            ExprKind::Index { array, indices } => self.evaluate(array).and_then(|array| {
                let slice = self.slice(&array, &indices.iter().collect::<Vec<_>>())?;
                self.select(&array, &slice)
            }),
            ExprKind::Update { array, indices, value } => self.evaluate(array).and_then(|array| {
                let slice = self.slice(&array, &indices.iter().collect::<Vec<_>>())?;
                let value = self.evaluate(value)?;
                self.update(&array, &slice, &value)
            }),
            ExprKind::Range(_) => self.fail("a range can only be an index, or what a `for` counts through"),
            ExprKind::Block(block) => self.block(block),
            ExprKind::If { condition, then, otherwise } => self.evaluate_if(condition, then, otherwise.as_deref()),
            ExprKind::For(each) => self.scoped(|this| this.for_loop(each)),
            ExprKind::While(each) => self.scoped(|this| this.while_loop(each)),
            ExprKind::Error => self.fail("this does not parse"),
        }
    }

    fn evaluate_call(&mut self, function: &'a Expr, args: &'a [Expr]) -> Result<Value<'a>> {
        let function = match (&function.kind, args) {
            (ExprKind::Name(name), [left, right]) if name == "&&" || name == "||" => {
                return self.short_circuit(name == "&&", left, right);
            }
            (ExprKind::Name(name), _) => self.at(function, |this| this.name(name, true))?,
            _ => self.evaluate(function)?,
        };
        let args = self.evaluate_all(args)?;
        self.call(&function, args)
    }

    fn evaluate_if(&mut self, condition: &'a Expr, then: &'a Expr, otherwise: Option<&'a Expr>) -> Result<Value<'a>> {
        let condition = self.condition(condition)?;
        let then = self.arm(|this| this.evaluate(then))?;
        if otherwise.is_none() && !self.unify(&Ty::Tuple(0, Vec::new()), &self.type_of(&then.value)) {
            return self.expected("no value from an `if` without `else`", &then.value);
        }
        let otherwise = self.arm(|this| otherwise.map_or(Ok(Value::UNIT), |otherwise| this.evaluate(otherwise)))?;
        self.join(condition, then, otherwise)
    }

    fn block(&mut self, block: &'a Block) -> Result<Value<'a>> {
        let checked = self.context.checked;
        self.context.checked &= !block.unchecked;
        let value = self.scoped(|this| {
            for statement in &block.statements {
                // In a core module, a statement that states no location has none.
                let stated = this.context.stated;
                this.context.stated = stated.filter(|_| !this.context.core);
                this.at(statement, |this| this.statement(statement))?;
                this.context.stated = stated;
            }
            block.result.as_ref().map_or(Ok(Value::UNIT), |result| this.evaluate(result))
        });
        self.context.checked = checked;
        value
    }

    fn statement(&mut self, statement: &'a Statement) -> Result<()> {
        match &statement.kind {
            StatementKind::Let(binding) | StatementKind::Var(binding) => {
                let value = self.evaluate(&binding.value)?;
                self.bind_pattern(&binding.pattern, value, matches!(statement.kind, StatementKind::Var(_)))
            }
            StatementKind::Assign { operator: Some(operator), .. } if precedence(operator).is_none() => {
                self.fail(format!("`{operator}` is not an operator"))
            }
            StatementKind::Assign { target, operator, value } => {
                let value = self.evaluate(value)?;
                self.assign(target, operator.as_deref(), value)
            }
            StatementKind::Local { space, name, ty } => {
                let array = self.local_array(space, ty)?;
                self.bind(name, array, false);
                Ok(())
            }
            StatementKind::Do(expr) => self.evaluate(expr).map(drop),
        }
    }
}
