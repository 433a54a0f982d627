//! The result of each scalar operation, for the interpreter and the constant folder. `docs/scalars.md` is the table.

use super::{Prim, Scalar, ScalarOp};

impl ScalarOp {
    /// Applies the operation to operands whose types [`ScalarOp::result`] accepts.
    pub fn evaluate(self, operands: &[Scalar]) -> Scalar {
        let first = operands[0];
        match self {
            ScalarOp::Select => operands[if first.bits() != 0 { 1 } else { 2 }],
            ScalarOp::Bitcast(to) => Scalar::from_bits(to, first.bits()),
            ScalarOp::Cast(to) => cast(first, to),
            _ if first.ty().is_float() => on_floats(self, operands),
            _ => on_integers(self, operands),
        }
    }
}

fn boolean(value: bool) -> Scalar {
    Scalar::from_bits(Prim::Bool, value.into())
}

fn cast(value: Scalar, to: Prim) -> Scalar {
    if value.ty() == to {
        return value;
    }
    if !value.ty().is_float() {
        return Scalar::from_integer(to, value.to_integer());
    }
    let float = value.to_float();
    if to.is_float() {
        return Scalar::from_float(to, float);
    }
    if to == Prim::Bool {
        return boolean(float != 0.0);
    }
    let wide = if to.bits() == 64 { Prim::I64 } else { Prim::I32 };
    let greatest = if to.is_unsigned() { wide.unsigned() } else { wide }.range().1;
    Scalar::from_integer(to, if float.is_finite() { (float as i128).clamp(wide.range().0, greatest) } else { 0 })
}

/// Works in `i128`, where nothing but a product of two `u64` overflows, and then wraps.
fn on_integers(op: ScalarOp, operands: &[Scalar]) -> Scalar {
    use ScalarOp::*;
    let (ty, bits) = (operands[0].ty(), operands[0].bits());
    let a = operands[0].to_integer();
    let b = operands[operands.len() - 1].to_integer();
    let count = |count: u32| Scalar::from_bits(Prim::I32, count.into());
    let shift = || b as u32 % ty.bits().max(32);
    let rounds_up = || a % b != 0 && (a < 0) != (b < 0);
    let result = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div | Mod | Quot | Rem if b == 0 => 0,
        Div => a / b - i128::from(rounds_up()),
        Mod => a % b + if rounds_up() { b } else { 0 },
        Quot => a / b,
        Rem => a % b,
        Pow => u64::try_from(b).map_or(0, |exponent| wrapping_power(bits, exponent)).into(),
        Min => a.min(b),
        Max => a.max(b),
        Neg => -a,
        Abs => a.abs(),
        Sign => a.signum(),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Shl => a << shift(),
        Shr => a >> shift(),
        MulHigh => a.wrapping_mul(b) >> ty.bits(),
        SaturatingMul => a.saturating_mul(b).clamp(ty.range().0, ty.range().1),
        Clz => return count(bits.leading_zeros() - (64 - ty.bits())),
        Ctz => return count(bits.trailing_zeros().min(ty.bits())),
        Popcount => return count(bits.count_ones()),
        Eq => return boolean(a == b),
        Ne => return boolean(a != b),
        Lt => return boolean(a < b),
        Le => return boolean(a <= b),
        _ => unreachable!("{op} does not take {ty}"),
    };
    Scalar::from_bits(ty, result as u64)
}

fn wrapping_power(base: u64, exponent: u64) -> u64 {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power: u64, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}

/// Works in `f64`. That has more than twice the digits of `f32`, so rounding again gives correctly rounded arithmetic,
/// and elementary functions that are nearer the truth than any target's need be.
fn on_floats(op: ScalarOp, operands: &[Scalar]) -> Scalar {
    use ScalarOp::*;
    let (ty, bits) = (operands[0].ty(), operands[0].bits());
    let a = operands[0].to_float();
    let b = operands.get(1).map_or(0.0, |operand| operand.to_float());
    let sign_bit = 1 << (ty.bits() - 1);
    let result = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / b,
        Mod => libm::fmod(a, b),
        Pow => libm::pow(a, b),
        Min => a.min(b),
        Max => a.max(b),
        Sign if a == 0.0 => 0.0,
        Sign => a.signum(),
        Fma if ty == Prim::F64 => libm::fma(a, b, operands[2].to_float()),
        Fma => libm::fmaf(a as f32, b as f32, operands[2].to_float() as f32).into(),
        Sqrt => a.sqrt(),
        Cbrt => libm::cbrt(a),
        Exp => libm::exp(a),
        Log => libm::log(a),
        Log2 => libm::log2(a),
        Log10 => libm::log10(a),
        Log1p => libm::log1p(a),
        Sin => libm::sin(a),
        Cos => libm::cos(a),
        Tan => libm::tan(a),
        Asin => libm::asin(a),
        Acos => libm::acos(a),
        Atan => libm::atan(a),
        Sinh => libm::sinh(a),
        Cosh => libm::cosh(a),
        Tanh => libm::tanh(a),
        Asinh => libm::asinh(a),
        // libm gives a number for some large negative operands.
        Acosh if a < 1.0 => f64::NAN,
        Acosh => libm::acosh(a),
        Atanh => libm::atanh(a),
        Erf => libm::erf(a),
        Erfc => libm::erfc(a),
        Gamma => libm::tgamma(a),
        Lgamma => libm::lgamma(a),
        Ceil => a.ceil(),
        Floor => a.floor(),
        Round => a.round_ties_even(),
        Atan2 => libm::atan2(a, b),
        Hypot => libm::hypot(a, b),
        Ldexp => libm::ldexp(a, operands[1].to_integer() as i32),
        Nextafter if a.is_nan() || b.is_nan() => f64::NAN,
        Nextafter if a == b => b,
        Nextafter if a == 0.0 => return Scalar::from_bits(ty, operands[1].bits() & sign_bit | 1),
        Nextafter => return Scalar::from_bits(ty, if (a < b) == (a > 0.0) { bits + 1 } else { bits - 1 }),
        Neg => return Scalar::from_bits(ty, bits ^ sign_bit),
        Abs => return Scalar::from_bits(ty, bits & !sign_bit),
        Copysign => return Scalar::from_bits(ty, bits & !sign_bit | operands[1].bits() & sign_bit),
        Eq => return boolean(a == b),
        Ne => return boolean(a != b),
        Lt => return boolean(a < b),
        Le => return boolean(a <= b),
        IsNan => return boolean(a.is_nan()),
        IsInf => return boolean(a.is_infinite()),
        _ => unreachable!("{op} does not take {ty}"),
    };
    Scalar::from_float(ty, if ty == Prim::F16 { (result as f32).into() } else { result })
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::ir::ValueType;
    use crate::value::text;

    fn scalar(word: &str) -> Scalar {
        let elem = Prim::iter().find(|ty| word.contains(&ty.to_string())).unwrap_or(Prim::Bool);
        let ty = ValueType { elem, rank: 0 };
        text::read(word.as_bytes(), ty).expect(word).scalars().next().unwrap()
    }

    /// Each row of the manual's table has examples such as `div(-7i32, 2i32) = -4i32`.
    #[test]
    fn the_examples_in_the_manual_hold() {
        let example = regex_lite::Regex::new(r"`(\w+)\(([^)]*)\) = ([^`]+)`").unwrap();
        let manual = include_str!("../../docs/scalars.md");
        assert!(example.find_iter(manual).count() > 50);
        for (whole, [name, operands, result]) in example.captures_iter(manual).map(|found| found.extract()) {
            let (operands, expected): (Vec<_>, _) = (operands.split(", ").map(scalar).collect(), scalar(result));
            let op = match name {
                "cast" => ScalarOp::Cast(expected.ty()),
                "bitcast" => ScalarOp::Bitcast(expected.ty()),
                _ => name.parse().expect(whole),
            };
            let found = op.evaluate(&operands);
            assert!(
                found == expected || found.to_float().is_nan() && expected.to_float().is_nan(),
                "{whole}: {found:?}"
            );
        }
        for op in ScalarOp::iter() {
            assert!(manual.contains(&format!("`{op}`")), "the manual lacks {op}");
        }
    }

    #[test]
    fn every_operation_is_total_and_gives_its_type() {
        let casts = Prim::iter().flat_map(|to| [ScalarOp::Cast(to), ScalarOp::Bitcast(to)]);
        for (op, ty) in itertools::iproduct!(ScalarOp::iter().chain(casts).collect::<Vec<_>>(), Prim::iter()) {
            for types in [&[ty][..], &[ty; 2], &[ty; 3], &[ty, Prim::I32], &[Prim::Bool, ty, ty]] {
                let Some(result) = op.result(types) else { continue };
                let top = 1 << (ty.bits() - 1);
                for (a, b) in itertools::iproduct!([0, 1, top, top - 1, !0], [0, 1, top, top - 1, !0]) {
                    let operands: Vec<_> =
                        types.iter().zip([a, b, a]).map(|(&ty, bits)| Scalar::from_bits(ty, bits)).collect();
                    assert_eq!(op.evaluate(&operands).ty(), result, "{op:?} {operands:?}");
                }
            }
        }
    }
}
