//! Assignment. In an array function it gives a name a new value; in a procedure, an indexed one stores.

use super::Elaborator;
use super::scope::LocalId;
use super::value::Value;
use crate::error::Result;
use crate::front::syntax::{Expr, ExprKind};

impl<'a> Elaborator<'a> {
    pub(super) fn assign(&mut self, target: &'a Expr, operator: Option<&'a str>, value: Value<'a>) -> Result<()> {
        let combine = |this: &mut Self, old: Value<'a>, value| match operator {
            Some(operator) => this.operator(operator, &[old, value]),
            None => Ok(value),
        };
        let (root, indices) = split_target(target);
        match (&target.kind, value) {
            (ExprKind::Tuple(targets), Value::Tuple(0, parts)) if targets.len() == parts.len() => {
                targets.iter().zip(parts).try_for_each(|(target, part)| self.assign(target, operator, part))
            }
            (ExprKind::Tuple(targets), value) => self.expected(&format!("a tuple of {}", targets.len()), &value),
            (ExprKind::Index { .. }, mut value) => {
                let id = (!self.state.procedure).then(|| self.assignable(root)).transpose()?;
                let array = self.evaluate(root)?;
                let slice = self.at(target, |this| this.slice(&array, &indices))?;
                if operator.is_some() {
                    let old = self.select(&array, &slice)?;
                    value = combine(self, old, value)?;
                }
                match id {
                    Some(id) => self.update(&array, &slice, &value).map(|updated| self.set(id, updated)),
                    None => self.store_element(&array, &slice, &value),
                }
            }
            (_, value) => {
                let id = self.assignable(target)?;
                let old = self.value_of(id);
                let ty = self.type_of(&old);
                let value = combine(self, old, value)?;
                self.expect(&ty, &value)?;
                self.set(id, value);
                Ok(())
            }
        }
    }

    fn assignable(&mut self, target: &'a Expr) -> Result<LocalId> {
        self.at(target, |this| {
            let ExprKind::Name(name) = &target.kind else {
                return this.fail("only a `var`, or a part of one, can be assigned to");
            };
            match this.local(name) {
                None => this.fail(format!("cannot find a variable named `{name}`")),
                Some(id) if !this.state.locals.all[id].mutable => {
                    this.fail(format!("cannot assign to `{name}`, which is not a `var`"))
                }
                Some(id) if id < this.context.first_local => {
                    this.fail(format!("a lambda cannot assign to `{name}`, which is declared outside it"))
                }
                Some(id) => Ok(id),
            }
        })
    }

    /// Visits the locals that an assignment may give a new value, with whether their shapes may change.
    pub(super) fn each_assigned(&self, target: &'a Expr, visit: &mut impl FnMut(LocalId, bool)) {
        let (root, _) = split_target(target);
        let whole = !matches!(target.kind, ExprKind::Index { .. });
        match &root.kind {
            ExprKind::Tuple(targets) => targets.iter().for_each(|target| self.each_assigned(target, visit)),
            ExprKind::Name(name) if whole || !self.state.procedure => {
                let assignable = |&id: &LocalId| self.state.locals.all[id].mutable && id >= self.context.first_local;
                self.local(name).filter(assignable).into_iter().for_each(|id| visit(id, whole));
            }
            _ => {}
        }
    }
}

/// What is indexed, and the indices, taking `a[i][j]` as `a[i, j]`.
fn split_target(target: &Expr) -> (&Expr, Vec<&Expr>) {
    let ExprKind::Index { array, indices } = &target.kind else { return (target, Vec::new()) };
    let (root, mut outer) = split_target(array);
    if outer.iter().any(|index| matches!(index.kind, ExprKind::Range(_))) {
        return (array, indices.iter().collect());
    }
    outer.extend(indices);
    (root, outer)
}
