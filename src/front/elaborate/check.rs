//! The asserts that establish the preconditions of core operations.

use itertools::Itertools;

use super::Elaborator;
use crate::error::Result;
use crate::ir::{Atom, Failure, MessagePart, Op, ScalarOp};

impl Elaborator<'_> {
    /// Writes an assert, unless it is sure to hold. Each `{}` of the message stands for a value.
    pub(super) fn require(&mut self, condition: Atom, failure: Failure, message: &str, values: &[Atom]) {
        if condition != true.into() {
            let texts = message.splitn(values.len() + 1, "{}").map(|text| MessagePart::Text(text.into()));
            let parts = texts.interleave(values.iter().map(|&value| MessagePart::Value(value)));
            let message = parts.filter(|part| !matches!(part, MessagePart::Text(text) if text.is_empty())).collect();
            self.emit_all(&[], Op::Assert { condition, failure, message });
        }
    }

    pub(super) fn all(&mut self, conditions: impl IntoIterator<Item = Atom>) -> Result<Atom> {
        let mut open = conditions.into_iter().filter(|&condition| condition != true.into());
        let first = open.next().unwrap_or(true.into());
        open.try_fold(first, |all, condition| self.scalar(ScalarOp::And, &[all, condition]))
    }

    pub(super) fn in_bounds(&mut self, index: Atom, length: Atom) -> Result<Atom> {
        let sides = [self.scalar(ScalarOp::Le, &[0.into(), index])?, self.scalar(ScalarOp::Lt, &[index, length])?];
        self.all(sides)
    }

    pub(super) fn is_natural(&self, size: Atom) -> bool {
        size.var().map_or(size.integer() >= Some(0), |var| self.facts(var).natural)
    }

    pub(super) fn check_sizes(&mut self, sizes: &[Atom]) -> Result<()> {
        for &size in sizes {
            if self.context.checked && !self.is_natural(size) {
                let condition = self.scalar(ScalarOp::Le, &[0.into(), size])?;
                self.require(condition, Failure::Size, "a size cannot be negative, but is {}", &[size]);
            }
        }
        Ok(())
    }

    /// Checks that two shapes of one rank are equal. Constants that differ are a type error.
    pub(super) fn same_shape(&mut self, expected: &[Atom], found: &[Atom], failure: Failure, what: &str) -> Result<()> {
        let mut conditions = Vec::new();
        for (&expected, &found) in expected.iter().zip(found).filter(|(expected, found)| expected != found) {
            if let (Some(expected), Some(found)) = (expected.integer(), found.integer()) {
                return self.fail(format!("expected {expected} for {what}, found {found}"));
            }
            if self.context.checked {
                conditions.push(self.scalar(ScalarOp::Eq, &[expected, found])?);
            }
        }
        if !conditions.is_empty() {
            let condition = self.all(conditions)?;
            let shape = if expected.len() == 1 { "{}".into() } else { "[{}]".repeat(expected.len()) };
            let message = format!("expected {shape} for {}, found {shape}", what.replace("{}", "{ }"));
            self.require(condition, failure, &message, &[expected, found].concat());
        }
        Ok(())
    }

    /// Checks that an atom has a shape, if it is an array. A `core` module does not even work the shape out.
    pub(super) fn check_shape(
        &mut self,
        found: Atom,
        what: &str,
        expected: impl FnOnce(&mut Self) -> Vec<Atom>,
    ) -> Result<()> {
        if self.context.core || self.slot(found).ty.rank() == 0 {
            return Ok(());
        }
        let (expected, found) = (expected(self), self.shape(found, 0));
        self.same_shape(&expected, &found, Failure::Size, &format!("the size of {what}"))
    }

    /// Checks that each atom has the shape of its model.
    pub(super) fn check_shapes(&mut self, models: &[Atom], found: &[Atom], what: &str) -> Result<()> {
        models
            .iter()
            .zip(found)
            .try_for_each(|(&model, &found)| self.check_shape(found, what, |this| this.shape(model, 0)))
    }

    /// How many elements a shape holds, or a huge number.
    pub(super) fn count(&mut self, shape: &[Atom]) -> Result<Atom> {
        let Some((&first, rest)) = shape.split_first() else { return Ok(1.into()) };
        rest.iter().try_fold(first, |count, &size| self.scalar(ScalarOp::SaturatingMul, &[count, size]))
    }
}
