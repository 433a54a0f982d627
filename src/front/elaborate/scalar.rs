//! Operators and the other operations on scalars and vectors.

use itertools::Itertools;

use super::Elaborator;
use super::builtin::SYMBOLS;
use super::infer::{Bound, Slot, fold};
use super::value::{Ty, Value};
use crate::error::Result;
use crate::ir::{Atom, Failure, Op, Prim, ScalarOp, Type};

impl<'a> Elaborator<'a> {
    pub(super) fn operator(&mut self, symbol: &str, args: &[Value<'a>]) -> Result<Value<'a>> {
        let (spelling, swapped) = match symbol {
            ">" => ("<", true),
            ">=" => ("<=", true),
            "&&" | "||" => {
                args.iter().try_for_each(|arg| self.expect(&Ty::scalar(Prim::Bool), arg))?;
                (&symbol[1..], false)
            }
            _ => (symbol, false),
        };
        match SYMBOLS.iter().find(|&&(_, known, arity)| known == spelling && arity == args.len()) {
            Some(&(op, ..)) => self.apply(op, symbol, args, swapped),
            None => self.fail(format!("`{symbol}` does not take {} operands", args.len())),
        }
    }

    /// Applies an operation that the user wrote, with the checks that it needs.
    pub(super) fn apply(&mut self, op: ScalarOp, name: &str, args: &[Value<'a>], swapped: bool) -> Result<Value<'a>> {
        let atoms = args.iter().map(|arg| if let Value::Atom(atom) = arg { Some(*atom) } else { None });
        let typed = atoms.collect::<Option<Vec<_>>>().and_then(|mut atoms| {
            if swapped {
                atoms.reverse();
            }
            Some((self.result_slot(op, &atoms)?, atoms))
        });
        let Some((slot, atoms)) = typed else {
            let types = args.iter().map(|arg| self.describe(&self.type_of(arg))).join(" and ");
            let types = if args.is_empty() { "nothing" } else { &types };
            return self.fail(format!("`{name}` does not apply to {types}{}", self.operand_advice(args)));
        };
        if self.context.checked
            && matches!(op, ScalarOp::Div | ScalarOp::Mod | ScalarOp::Quot | ScalarOp::Rem | ScalarOp::Pow)
        {
            self.check_right_operand(op, atoms[1])?;
        }
        Ok(self.write_scalar(op, &atoms, slot).into())
    }

    fn check_right_operand(&mut self, op: ScalarOp, operand: Atom) -> Result<()> {
        let slot = self.slot(operand);
        if self.bound(slot).default().is_float() {
            return Ok(());
        }
        if let (Some(lanes), Atom::Var(vector)) = (slot.lanes(), operand) {
            return (0..lanes.into()).try_for_each(|lane| {
                let scalar = self.emit(slot.with_lanes(None), Op::Lane { vector, lane });
                self.check_right_operand(op, scalar.into())
            });
        }
        let zero = self.number_like(operand, "0")?;
        let condition = self.scalar(if op == ScalarOp::Pow { ScalarOp::Le } else { ScalarOp::Ne }, &[zero, operand])?;
        self.state.integer_checks.extend(condition.var().map(|condition| (condition, operand)));
        match op {
            ScalarOp::Pow => self.require(
                condition,
                Failure::Assertion,
                "an integer cannot be raised to the negative power {}",
                &[operand],
            ),
            _ => self.require(condition, Failure::Division, "division by zero", &[]),
        }
        Ok(())
    }

    /// Applies an operation with no checks.
    pub(super) fn scalar(&mut self, op: ScalarOp, operands: &[Atom]) -> Result<Atom> {
        let slot = self
            .result_slot(op, operands)
            .ok_or_else(|| self.error(format!("`{op}` does not apply to these operands")))?;
        Ok(self.write_scalar(op, operands, slot))
    }

    /// A cast or a bit cast.
    pub(super) fn convert(&mut self, make: fn(Prim) -> ScalarOp, value: &Value<'a>, to: Slot) -> Result<Atom> {
        let atom = self.atom(value, "a scalar", |ty| matches!(ty, Type::Scalar(_) | Type::Vector { .. }))?;
        let (from, prim) = (self.slot(atom), self.bound(to).default());
        if let ScalarOp::Bitcast(_) = make(prim) {
            self.narrow(to, Bound::Exactly(prim));
            let candidates = [prim.unsigned(), Prim::F16, Prim::F32, Prim::F64];
            let mut as_wide = candidates.into_iter().filter(|candidate| candidate.bytes() == prim.bytes());
            _ = as_wide.any(|candidate| self.narrow(from, Bound::Exactly(candidate)));
        }
        if make(prim).result(&[self.bound(from).default()]).is_none() {
            return self.expected(&format!("a number as wide as {prim}"), value);
        }
        Ok(self.write_scalar(make(prim), &[atom], to.with_lanes(from.lanes())))
    }

    /// Unifies the types of the operands, and gives that of the result.
    fn result_slot(&mut self, op: ScalarOp, operands: &[Atom]) -> Option<Slot> {
        let slots: Vec<Slot> = operands.iter().map(|&operand| self.slot(operand)).collect();
        let lanes = slots.iter().find_map(|slot| slot.lanes());
        if !slots.iter().all(|slot| slot.ty.is_scalar() || lanes.is_some() && slot.lanes() == lanes) {
            return None;
        }
        let fixed = |position| match (op, position) {
            (ScalarOp::Select, 0) => Some(Prim::Bool),
            (ScalarOp::Ldexp, 1) => Some(Prim::I32),
            _ => None,
        };
        let shared = *slots.get(usize::from(op == ScalarOp::Select))?;
        for (position, &slot) in slots.iter().enumerate() {
            self.unify_elems(fixed(position).map_or(shared, |prim| Type::Scalar(prim).into()), slot).then_some(())?;
        }
        let result =
            |prim| op.result(&(0..slots.len()).map(|position| fixed(position).unwrap_or(prim)).collect::<Vec<_>>());
        let exactly = |prim| Slot::from(Type::Scalar(prim)).with_lanes(lanes);
        if let Bound::Exactly(prim) = self.bound(shared) {
            return result(prim).map(exactly);
        }
        // Sixteen bits tell a result that follows its operands from one that is always an `i32` or a `bool`.
        let (bound, sample) = match (result(Prim::I16), result(Prim::F16)) {
            (Some(sample), Some(_)) => (Bound::Number, sample),
            (Some(sample), None) => (Bound::Integer, sample),
            (None, sample) => (Bound::Float, sample?),
        };
        self.narrow(shared, bound).then(|| if sample.bits() == 16 { shared.with_lanes(lanes) } else { exactly(sample) })
    }

    pub(super) fn write_scalar(&mut self, op: ScalarOp, operands: &[Atom], slot: Slot) -> Atom {
        let mut operands: Vec<Atom> = operands.iter().map(|&operand| self.known(operand)).collect();
        if self.context.core {
            return self.emit(slot, Op::Scalar(op, operands)).into();
        }
        if let Some(value) = fold(op, &operands).filter(|_| slot.class.is_none()) {
            return value.into();
        }
        // An operation on vectors takes only vectors.
        for operand in &mut operands {
            if let (Some(lanes), None) = (slot.lanes(), self.slot(*operand).lanes()) {
                *operand = self
                    .emit(self.slot(*operand).with_lanes(Some(lanes)), Op::Pack(vec![*operand; lanes.into()]))
                    .into();
            }
        }
        let result = self.emit(slot, Op::Scalar(op, operands.clone()));
        self.facts_mut(result).definition = Some((op, operands));
        result.into()
    }
}
