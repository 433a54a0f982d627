//! Scalar values, and the operations on them.

use half::f16;

use super::Prim;

/// A scalar value. Equality is on bits, so a NaN equals itself and the two zeros differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scalar {
    ty: Prim,
    bits: u64,
}

impl Scalar {
    /// Keeps the low bits that the type has.
    pub fn from_bits(ty: Prim, bits: u64) -> Self {
        let mask = if ty == Prim::Bool { 1 } else { u64::MAX >> (64 - ty.bits()) };
        Self { ty, bits: bits & mask }
    }

    /// Wraps into an integer type, rounds to a float type, and is true if not zero.
    pub fn from_integer(ty: Prim, value: i128) -> Self {
        match ty {
            Prim::Bool => Self::from_bits(ty, (value != 0).into()),
            // Going through f64 would round twice.
            Prim::F32 => Self::from_bits(ty, (value as f32).to_bits().into()),
            Prim::F16 | Prim::F64 => Self::from_float(ty, value as f64),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// Rounds to the nearest value of a float type.
    pub fn from_float(ty: Prim, value: f64) -> Self {
        let bits = match ty {
            Prim::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Prim::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Self::from_bits(ty, bits)
    }

    pub fn zero(ty: Prim) -> Self {
        Self::from_bits(ty, 0)
    }

    pub fn ty(self) -> Prim {
        self.ty
    }

    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or boolean.
    pub fn to_integer(self) -> i128 {
        let spare = 64 - self.ty.bits();
        if self.ty.is_signed() { (((self.bits << spare) as i64) >> spare).into() } else { self.bits.into() }
    }

    /// The value of a float, exactly, or the nearest to an integer.
    pub fn to_float(self) -> f64 {
        match self.ty {
            Prim::F16 => f16::from_bits(self.bits as u16).to_f64(),
            Prim::F32 => f32::from_bits(self.bits as u32).into(),
            Prim::F64 => f64::from_bits(self.bits),
            _ => self.to_integer() as f64,
        }
    }
}

/// Narrows so that a second, coarser rounding gives what one rounding of `value` would.
fn round_to_odd(value: f64) -> f32 {
    let near = value as f32;
    if !near.is_finite() || f64::from(near) == value {
        return near;
    }
    let towards_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    f32::from_bits(towards_zero | 1)
}

/// A total operation on scalars. Unless said otherwise, operands and result have one type, and integers wrap.
/// `f16` arithmetic is that of `f32`, rounded after each operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum ScalarOp {
    Add,
    Sub,
    Mul,
    /// Integers round down, `x / 0` is 0, and `MIN / -1` is `MIN`.
    Div,
    /// For integers, what `Div` leaves, and 0 for a divisor of 0. For floats, C's `fmod`.
    Mod,
    /// As `Div` on integers, but rounds towards zero.
    Quot,
    /// What `Quot` leaves, and 0 for a divisor of 0.
    Rem,
    /// An integer to a negative power is 0.
    Pow,
    /// `Min` and `Max` ignore a NaN, and may give either of two zeros.
    Min,
    Max,
    Neg,
    Abs,
    /// -1, 0 or 1, and NaN for NaN. Both float zeros give +0.
    Sign,
    And,
    Or,
    Xor,
    Not,
    /// The count of a shift is taken modulo 64 for 64-bit types, and modulo 32 for the others.
    Shl,
    /// Copies the sign bit of a signed type.
    Shr,
    /// The upper half of the double-width product.
    MulHigh,
    /// Clamps to the type's range, so that the size of a huge array is huge.
    SaturatingMul,
    /// The three bit counts give an `i32`.
    Clz,
    Ctz,
    Popcount,
    /// Comparisons give a `bool`. Only `Ne` holds of a NaN, and `false < true`.
    Eq,
    Ne,
    Lt,
    Le,
    /// A `bool`, then the result if it is true, then the result if it is not.
    Select,
    /// `a * b + c`, rounded once.
    Fma,
    Sqrt,
    Cbrt,
    Exp,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Gamma,
    Lgamma,
    Ceil,
    Floor,
    /// Halves go to the even neighbour.
    Round,
    Atan2,
    Hypot,
    Copysign,
    Nextafter,
    /// A float, and an `i32` power of two.
    Ldexp,
    IsNan,
    IsInf,
    /// Integers wrap, floats round to nearest, and anything but zero is true. A finite float is truncated, clamped
    /// from the least `i32` to the greatest `i32` or, for an unsigned result, `u32`, and then wraps. For 64-bit
    /// results the bounds are those of `i64` and `u64`. NaN and the infinities give 0.
    #[strum(disabled)]
    Cast(Prim),
    /// The same bits as another number type of the same width.
    #[strum(disabled)]
    Bitcast(Prim),
}

impl ScalarOp {
    /// The type of the result, if the operation takes these operands.
    pub fn result(self, operands: &[Prim]) -> Option<Prim> {
        use ScalarOp::*;
        let number = |ty: Prim| ty != Prim::Bool;
        let logical = |ty: Prim| !ty.is_float();
        let all = |count: usize, allowed: fn(Prim) -> bool| {
            let first = *operands.first()?;
            (operands.len() == count && allowed(first) && operands.iter().all(|&ty| ty == first)).then_some(first)
        };
        match (self, operands) {
            (Add | Sub | Mul | Div | Mod | Pow | Min | Max, _) => all(2, number),
            (Quot | Rem | Shl | Shr | MulHigh | SaturatingMul, _) => all(2, Prim::is_integer),
            (Neg | Abs | Sign, _) => all(1, number),
            (And | Or | Xor, _) => all(2, logical),
            (Not, _) => all(1, logical),
            (Clz | Ctz | Popcount, _) => all(1, Prim::is_integer).and(Some(Prim::I32)),
            (Eq | Ne | Lt | Le, _) => all(2, |_| true).and(Some(Prim::Bool)),
            (Select, &[Prim::Bool, yes, no]) => (yes == no).then_some(yes),
            (Fma, _) => all(3, Prim::is_float),
            (Atan2 | Hypot | Copysign | Nextafter, _) => all(2, Prim::is_float),
            (Ldexp, &[ty, Prim::I32]) => ty.is_float().then_some(ty),
            (IsNan | IsInf, _) => all(1, Prim::is_float).and(Some(Prim::Bool)),
            (Cast(to), &[_]) => Some(to),
            (Bitcast(to), &[from]) => (number(from) && number(to) && from.bytes() == to.bytes()).then_some(to),
            (Select | Ldexp | Cast(_) | Bitcast(_), _) => None,
            (
                Sqrt | Cbrt | Exp | Log | Log2 | Log10 | Log1p | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh
                | Tanh | Asinh | Acosh | Atanh | Erf | Erfc | Gamma | Lgamma | Ceil | Floor | Round,
                _,
            ) => all(1, Prim::is_float),
        }
    }
}
