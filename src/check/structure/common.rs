//! The operations of both kinds of function.

use itertools::Itertools;

use super::{Checked, Checker, ensure, same_types};
use crate::check::placement::Call;
use crate::ir::*;

impl<'p> Checker<'p, '_> {
    /// A scalar among vectors stands for itself in each lane.
    pub(super) fn scalar(&self, op: ScalarOp, operands: &[Atom]) -> Checked<Vec<Type>> {
        let types = || operands.iter().map(|&operand| self.type_of(operand));
        let widths = || types().filter_map(|ty| if let Type::Vector { lanes, .. } = ty { Some(lanes) } else { None });
        let fits = types().all(|ty| matches!(ty, Type::Scalar(_) | Type::Vector { .. })) && widths().all_equal();
        let elem = op.result(&types().map(Type::elem).collect_vec()).filter(|_| fits).ok_or_else(|| {
            let name = match op {
                ScalarOp::Cast(to) => format!("a cast to {to}"),
                ScalarOp::Bitcast(to) => format!("a bitcast to {to}"),
                _ => format!("`{op}`"),
            };
            let mut typed =
                operands.iter().map(|&operand| format!("{}: {}", self.name(operand), self.type_of(operand)));
            format!("{name} cannot take ({})", typed.join(", "))
        })?;
        Ok(vec![widths().next().map_or(Type::Scalar(elem), |lanes| Type::Vector { elem, lanes })])
    }

    pub(super) fn branch(&mut self, condition: Atom, then: &'p Block, otherwise: &'p Block) -> Checked<Vec<Type>> {
        self.expect("a condition", condition, Type::BOOL)?;
        let (first, second) = (self.block(then, |_| Ok(()))?, self.block(otherwise, |_| Ok(()))?);
        same_types("the second branch, like the first,", &second, &first)?;
        Ok(first)
    }

    pub(super) fn repeat(&mut self, Loop { params, initial, form, body }: &'p Loop) -> Checked<Vec<Type>> {
        let types: Vec<_> = initial.iter().map(|&value| self.carried(value)).try_collect()?;
        let next = self.block(body, |this| {
            let declared: Vec<_> = params.iter().map(|&param| this.bind(param)).try_collect()?;
            this.expect_all("the start of the loop", initial, &declared)?;
            match *form {
                LoopForm::For { index, start, end, step, hint: _ } => {
                    let ty = this.bind(index)?;
                    let counts = ty.is_scalar() && ty.elem().is_integer();
                    ensure(counts, || this.mismatch("a loop's index", index, "an integer"))?;
                    this.expect_all("the loop's start, end and step", &[start, end, step], &[ty; 3])
                }
                LoopForm::While { condition } => {
                    let missing = || format!("the loop has no parameter {condition} to be its condition");
                    this.expect("a loop's condition", *params.get(condition).ok_or_else(missing)?, Type::BOOL)
                }
            }
        })?;
        same_types("the loop's body", &next, &types)?;
        Ok(types)
    }

    pub(super) fn call(&mut self, id: FunctionId, arguments: &[Atom], results: &[Var]) -> Checked<Vec<Type>> {
        let callee =
            self.program.functions.get(id.0 as usize).ok_or_else(|| format!("there is no function {}", id.0))?;
        let (name, in_procedure) = (&callee.name, self.function.kind == FunctionKind::Procedure);
        ensure(!in_procedure || callee.kind == FunctionKind::Procedure, || {
            format!("a procedure cannot call the array function `{name}`")
        })?;
        let (wanted, found) = (callee.params.len(), arguments.len());
        ensure(wanted == found, || format!("`{name}` takes {wanted} arguments, but is given {found}"))?;
        for (&argument, param) in arguments.iter().zip(&callee.params) {
            // A parameter that does not exist is reported in the callee.
            if (param.var.0 as usize) < callee.vars.count() && callee.vars[param.var].ty != self.type_of(argument) {
                return Err(self.mismatch(&format!("an argument of `{name}`"), argument, callee.vars[param.var].ty));
            }
            argument.var().filter(|_| in_procedure && param.consumed).map_or(Ok(()), |var| self.writable(var))?;
        }
        if callee.constant {
            self.read_only.extend(results);
        }
        self.needs.calls.push(Call { callee: id, side: self.side(), origin: self.origin });
        Ok(callee.results.clone())
    }

    pub(super) fn assert(&self, condition: Atom, message: &[MessagePart]) -> Checked<Vec<Type>> {
        self.expect("a condition", condition, Type::BOOL)?;
        for part in message {
            if let MessagePart::Value(value) = part {
                self.prim("a value in a message", *value)?;
            }
        }
        Ok(Vec::new())
    }

    pub(super) fn size(&self, array: Var, axis: usize) -> Checked<Vec<Type>> {
        let ty = self.array("a size", array)?;
        ensure(axis < ty.rank(), || format!("{} has type {ty}, so it has no axis {axis}", self.name(array)))?;
        Ok(vec![Type::I64])
    }
}
