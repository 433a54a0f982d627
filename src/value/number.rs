//! Scalars in decimal, as JSON and text both write them.

use std::{fmt, io};

use crate::ir::{Prim, Scalar};

/// Why a word is not a scalar of the wanted type.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    WrongType,
    Fraction,
    OutOfRange,
}

/// Reads `true`, `false` or a decimal number. Integers are exact, in any notation, and floats are rounded once.
pub fn parse(word: &str, ty: Prim) -> Result<Scalar, Refusal> {
    let float = match ty {
        Prim::Bool => {
            return word.parse().map(|value: bool| Scalar::from_bits(ty, value.into())).or(Err(Refusal::WrongType));
        }
        // Rust's parser also takes words such as "inf".
        _ if !word.ends_with(|last: char| last.is_ascii_digit()) => return Err(Refusal::WrongType),
        Prim::F32 => word.parse::<f32>().map(f64::from),
        Prim::F16 | Prim::F64 => word.parse(),
        _ => return from_integer(word.parse::<i64>().map(i128::from).or_else(|_| whole_number(word))?, ty),
    };
    from_float(float.or(Err(Refusal::WrongType))?, ty)
}

pub fn from_integer(value: i128, ty: Prim) -> Result<Scalar, Refusal> {
    let (least, greatest) = ty.range();
    (least..=greatest).contains(&value).then(|| Scalar::from_integer(ty, value)).ok_or(Refusal::OutOfRange)
}

pub fn from_float(value: f64, ty: Prim) -> Result<Scalar, Refusal> {
    Some(Scalar::from_float(ty, value)).filter(|scalar| scalar.to_float().is_finite()).ok_or(Refusal::OutOfRange)
}

/// The exact value of a number such as `3.0` or `1e19`.
fn whole_number(word: &str) -> Result<i128, Refusal> {
    let rough: f64 = word.parse().or(Err(Refusal::WrongType))?;
    if rough.abs() > 1e20 {
        return Err(Refusal::OutOfRange);
    }
    let (mantissa, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let significant = digits.trim_end_matches('0');
    if !significant.ends_with(|last: char| last.is_ascii_digit()) {
        return Ok(0);
    }
    let exponent: i32 = exponent.parse().or(Err(Refusal::Fraction))?;
    let scale = i64::from(exponent) + whole.len() as i64 - significant.len() as i64;
    let scale = u32::try_from(scale).or(Err(Refusal::Fraction))?;
    Ok(significant.parse::<i128>().or(Err(Refusal::OutOfRange))? * 10_i128.pow(scale))
}

/// Writes the shortest text that [`parse`] reads as this scalar, which must be finite.
pub fn write(scalar: Scalar, out: &mut impl io::Write) -> io::Result<()> {
    let written = match scalar.ty() {
        Prim::Bool => serde_json::to_writer(out, &(scalar.bits() != 0)),
        Prim::F16 => serde_json::to_writer(out, &shortest_half(scalar)),
        Prim::F32 => serde_json::to_writer(out, &f32::from_bits(scalar.bits() as u32)),
        Prim::F64 => serde_json::to_writer(out, &scalar.to_float()),
        Prim::U64 => serde_json::to_writer(out, &scalar.bits()),
        _ => serde_json::to_writer(out, &(scalar.to_integer() as i64)),
    };
    Ok(written?)
}

/// The number with the fewest decimals that rounds to this `f16`.
fn shortest_half(scalar: Scalar) -> f64 {
    let exact = scalar.to_float();
    let scales = std::iter::successors(Some(1.0), |scale| Some(scale * 10.0)).take(13);
    let mut candidates = scales.map(|scale: f64| (exact * scale).round() / scale);
    candidates.find(|&candidate| Scalar::from_float(Prim::F16, candidate) == scalar).unwrap_or(exact)
}

/// A scalar as messages show it: in its shortest form, with no suffix.
pub struct Plain(pub Scalar);

impl fmt::Display for Plain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let float = self.0.to_float();
        if !float.is_finite() {
            return f.write_str(&float.to_string().to_lowercase());
        }
        let mut out = Vec::new();
        write(self.0, &mut out).or(Err(fmt::Error))?;
        f.write_str(String::from_utf8_lossy(&out).trim_end_matches(".0"))
    }
}
