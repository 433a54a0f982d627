//! Identities of scalar operations. None changes a floating-point result.

use super::{Expression, Folder};
use crate::ir::ScalarOp::*;
use crate::ir::*;

/// Roughly how many additions an operation is worth.
pub fn cost(op: ScalarOp) -> u32 {
    match op {
        Add | Sub | Mul | Min | Max | Neg | Abs | Sign | And | Or | Xor | Not | Shl | Shr | Eq | Ne | Lt | Le
        | Select | Fma | Cast(_) | Bitcast(_) | IsNan | IsInf | Copysign | Ceil | Floor | Round | Clz | Ctz
        | Popcount => 1,
        MulHigh | SaturatingMul => 3,
        Div | Mod | Quot | Rem | Sqrt => 10,
        _ => 30,
    }
}

fn commutes(op: ScalarOp) -> bool {
    matches!(op, Add | Mul | Min | Max | And | Or | Xor | Eq | Ne | MulHigh | SaturatingMul)
}

impl Folder {
    /// Applies an operation. If some operands are vectors, the others are spread over as many lanes.
    pub fn scalar(&mut self, op: ScalarOp, operands: &[Atom]) -> Atom {
        let mut operands: Vec<Atom> = operands.iter().map(|&operand| self.resolve(operand)).collect();
        let types = self.types_of(&operands);
        let elems: Vec<Prim> = types.iter().map(|ty| ty.elem()).collect();
        let elem = op.result(&elems).unwrap_or_else(|| panic!("{op:?} does not take {elems:?}"));
        let lanes = types.iter().find_map(|ty| if let Type::Vector { lanes, .. } = ty { Some(*lanes) } else { None });
        if let Some(lanes) = lanes {
            let operands = operands.iter().map(|&operand| self.spread(operand, lanes)).collect();
            return self.reuse(Expression::Scalar(op, operands), Type::Vector { elem, lanes }, self.depth()).into();
        }
        if let Some(constants) = operands.iter().map(|operand| operand.constant()).collect::<Option<Vec<_>>>() {
            return op.evaluate(&constants).into();
        }
        if commutes(op) {
            // Constants sort last.
            operands.sort();
        }
        if let Some(simpler) = self.simplify(op, &operands, elems[0]) {
            return simpler;
        }
        let depth = self.invariant_depth(&operands, cost(op) > 3);
        let interval = self.interval_of_result(op, &operands, elem, |atom| self.lasting_interval(atom));
        let var = self.reuse(Expression::Scalar(op, operands), Type::Scalar(elem), depth);
        self.knowledge[var.0 as usize].interval = interval;
        self.resolve(var.into())
    }

    /// A vector with the scalar in each lane. A vector stays as it is.
    pub fn spread(&mut self, value: Atom, lanes: u8) -> Atom {
        match self.type_of(value) {
            Type::Scalar(elem) => {
                let expression = Expression::Pack(vec![value; lanes.into()]);
                self.reuse(expression, Type::Vector { elem, lanes }, self.depth()).into()
            }
            _ => value,
        }
    }

    fn simplify(&mut self, op: ScalarOp, operands: &[Atom], ty: Prim) -> Option<Atom> {
        match (op, operands) {
            (Cast(to) | Bitcast(to), &[x]) if to == ty => Some(x),
            (Cast(to), &[x]) => self.simplify_cast(x, to),
            (Select, &[condition, yes, no]) => self.simplify_select(condition, yes, no),
            (Div, &[x, Atom::Const(divisor)]) if ty.is_float() => {
                // Only a power of two has an exact reciprocal.
                let reciprocal = Scalar::from_float(ty, 1.0 / divisor.to_float());
                let exact =
                    divisor.to_float().to_bits() << 12 == 0 && reciprocal.to_float() * divisor.to_float() == 1.0;
                exact.then(|| self.scalar(Mul, &[x, reciprocal.into()]))
            }
            (Pow, &[x, Atom::Const(power)]) if power.to_float() == 2.0 => Some(self.scalar(Mul, &[x, x])),
            _ if ty.is_float() => None,
            (Not, &[x]) => match self.computation(x)? {
                (Not, &[inner]) => Some(inner),
                (Lt, &[a, b]) if !self.type_of(a).elem().is_float() => Some(self.scalar(Le, &[b, a])),
                (Le, &[a, b]) if !self.type_of(a).elem().is_float() => Some(self.scalar(Lt, &[b, a])),
                _ => None,
            },
            (Abs, &[x]) => (self.interval(x).least >= 0).then_some(x),
            (Lt | Le | Eq | Ne | Min | Max, &[x, y]) => self.simplify_comparison(op, x, y, ty),
            (_, &[x, y]) => self.simplify_arithmetic(op, x, y, ty),
            _ => None,
        }
    }

    fn simplify_cast(&mut self, x: Atom, to: Prim) -> Option<Atom> {
        let (Cast(middle), &[inner]) = self.computation(x)? else { return None };
        let from = self.type_of(inner).elem();
        let keeps_value = !from.is_float() && self.interval(inner).fits(middle);
        let keeps_low_bits = from.is_integer() && to.is_integer() && middle.bytes() >= to.bytes();
        (middle.is_integer() && (keeps_value || keeps_low_bits)).then(|| self.scalar(Cast(to), &[inner]))
    }

    fn simplify_select(&mut self, condition: Atom, yes: Atom, no: Atom) -> Option<Atom> {
        if let Some(truth) = condition.integer() {
            return Some(if truth != 0 { yes } else { no });
        }
        if yes == no {
            return Some(yes);
        }
        if let Some((Not, &[inner])) = self.computation(condition) {
            return Some(self.select(inner, no, yes));
        }
        let ty = self.type_of(yes).elem();
        match (ty, yes.integer(), no.integer()) {
            (Prim::Bool, _, Some(0)) => Some(self.and(condition, yes)),
            (Prim::Bool, Some(1), _) => Some(self.or(condition, no)),
            (Prim::Bool, Some(0), _) => {
                let negated = self.not(condition);
                Some(self.and(negated, no))
            }
            (_, Some(1), Some(0)) => Some(self.cast(condition, ty)),
            _ => None,
        }
    }

    fn simplify_comparison(&mut self, op: ScalarOp, x: Atom, y: Atom, ty: Prim) -> Option<Atom> {
        match op {
            Lt | Le => {
                let gap = i128::from(op == Lt);
                let holds = self.is_ordered(x, y, gap);
                (holds || self.is_ordered(y, x, 1 - gap)).then(|| holds.into())
            }
            Min | Max if self.is_ordered(x, y, 0) => Some(if op == Min { x } else { y }),
            Min | Max => self.is_ordered(y, x, 0).then_some(if op == Min { y } else { x }),
            _ if x == y => Some((op == Eq).into()),
            _ if self.is_ordered(x, y, 1) || self.is_ordered(y, x, 1) => Some((op == Ne).into()),
            _ => {
                // A flag compared with a constant is the flag or its opposite.
                let flag = match self.computation(x) {
                    _ if ty == Prim::Bool => x,
                    Some((Cast(_), &[flag])) if self.type_of(flag) == Type::BOOL => flag,
                    _ => return None,
                };
                Some(if (y.integer()? == 1) == (op == Eq) { flag } else { self.not(flag) })
            }
        }
    }

    fn simplify_arithmetic(&mut self, op: ScalarOp, x: Atom, y: Atom, ty: Prim) -> Option<Atom> {
        let zero = Atom::Const(Scalar::zero(ty));
        let all_ones = y == Scalar::from_bits(ty, u64::MAX).into();
        let (left, right) = (self.interval(x), self.interval(y));
        match (op, y.integer()) {
            (Add | Sub | Or | Xor | Shl | Shr, Some(0)) | (Mul | SaturatingMul | Div | Quot, Some(1)) => Some(x),
            (Mul | SaturatingMul | And, Some(0)) | (Mod | Rem, Some(1)) => Some(zero),
            (And, _) if all_ones || x == y => Some(x),
            (Or, _) if all_ones || x == y => Some(y),
            (Sub | Xor, _) if x == y => Some(zero),
            (Div | Quot | Mod | Rem | Shl | Shr, _) if x == zero => Some(zero),
            (Sub, Some(amount)) => Some(self.scalar(Add, &[x, Scalar::from_integer(ty, -amount).into()])),
            (Add | Mul, Some(_)) => match self.computation(x)? {
                (inner, &[rest, first @ Atom::Const(_)]) if inner == op => {
                    let merged = self.scalar(op, &[first, y]);
                    Some(self.scalar(op, &[rest, merged]))
                }
                _ => None,
            },
            (Sub, _) => match self.computation(x)? {
                (Add, &[a, b]) if a == y || b == y => Some(if a == y { b } else { a }),
                _ => None,
            },
            (Div | Mod | Quot | Rem, _) if left.least >= 0 && self.is_ordered(x, y, 1) => {
                Some(if matches!(op, Div | Quot) { zero } else { x })
            }
            (Div | Mod, _) if left.least >= 0 && right.least >= 0 => {
                Some(self.scalar(if op == Div { Quot } else { Rem }, &[x, y]))
            }
            (SaturatingMul, _) if left.times(right).is_some_and(|product| product.fits(ty)) => Some(self.mul(x, y)),
            _ => None,
        }
    }
}
