//! The spelling of numbers. Every scalar has one that reads back to the same bits.

use crate::ir::{Prim, Scalar};

#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    text: &'a str,
    negative: bool,
    /// Without sign or type.
    body: &'a str,
    pub suffix: Option<Prim>,
}

impl<'a> Number<'a> {
    pub fn new(text: &'a str) -> Self {
        let (negative, rest) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let typed = |body, ty: &str| Some((body, Some(ty.parse().ok().filter(|&ty| ty != Prim::Bool)?)));
        let prefixed = || rest.split_once('.').and_then(|(ty, body)| typed(body, ty));
        let letters: &[char] = if rest.starts_with("0x") { &['i', 'u'] } else { &['i', 'u', 'f'] };
        let suffixed = || rest.rfind(letters).and_then(|at| typed(&rest[..at], &rest[at..]));
        let (body, suffix) = prefixed().or_else(suffixed).unwrap_or((rest, None));
        Self { text, negative, body, suffix }
    }

    /// Whether only a float type can hold it.
    pub fn is_float(&self) -> bool {
        !self.body.starts_with("0x") && self.body.contains(['.', 'e', 'E', 'n'])
    }

    pub fn value(&self, ty: Prim) -> Result<Scalar, String> {
        let text = self.text;
        let malformed = || format!("`{text}` is not a number of type {ty}");
        let too_large = || format!("`{text}` does not fit in {ty}");
        let digits = self.body.replace('_', "");
        let sign = u64::from(self.negative) << (ty.bits() - 1);
        if ty.is_float() && !digits.starts_with("0x") && !digits.starts_with("0b") {
            let bits = match digits.strip_prefix("nan") {
                Some("") => quiet_nan(ty),
                Some(hex) => (u64::from_str_radix(hex, 16).ok())
                    .filter(|&bits| Scalar::from_bits(ty, bits).to_float().is_nan())
                    .ok_or_else(malformed)?,
                None if digits == "inf" => Scalar::from_float(ty, f64::INFINITY).bits(),
                None if !digits.starts_with(|first: char| first.is_ascii_digit()) => return Err(malformed()),
                None => {
                    // Going through f64 would round an f32 twice.
                    let value = if ty == Prim::F32 { digits.parse::<f32>().map(f64::from) } else { digits.parse() };
                    let value = Scalar::from_float(ty, value.map_err(|_| malformed())?);
                    value.to_float().is_finite().then_some(value.bits()).ok_or_else(too_large)?
                }
            };
            return Ok(Scalar::from_bits(ty, bits ^ sign));
        }
        let (least, greatest) = if ty.is_float() { (i128::MIN, i128::MAX) } else { ty.range() };
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0b", digits)) => (2, digits),
            _ => (10, &digits[..]),
        };
        let magnitude = match digits {
            "min" if self.suffix.is_some() => least,
            "max" if self.suffix.is_some() => greatest,
            _ if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) => return Err(malformed()),
            _ => u64::from_str_radix(digits, radix).map_err(|_| too_large())?.into(),
        };
        let value = if self.negative { magnitude.saturating_neg() } else { magnitude };
        (least..=greatest).contains(&value).then(|| Scalar::from_integer(ty, value)).ok_or_else(too_large)
    }
}

/// Writes a number, with its type unless that is `i64`.
pub fn spell(value: Scalar) -> String {
    let (ty, float) = (value.ty(), value.to_float());
    match ty {
        Prim::I64 => value.to_integer().to_string(),
        _ if !ty.is_float() => format!("{}{ty}", value.to_integer()),
        _ if value.bits() == quiet_nan(ty) => format!("{ty}.nan"),
        _ if float.is_nan() => format!("{ty}.nan_{:x}", value.bits()),
        _ if float.is_infinite() => format!("{}{ty}.inf", if float < 0.0 { "-" } else { "" }),
        Prim::F64 => format!("{float:?}{ty}"),
        _ => format!("{:?}{ty}", float as f32),
    }
}

fn quiet_nan(ty: Prim) -> u64 {
    match ty {
        Prim::F16 => 0x7e00,
        Prim::F32 => 0x7fc0_0000,
        _ => 0x7ff8 << 48,
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_scalar_reads_back_to_its_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        for ty in Prim::iter().filter(|&ty| ty != Prim::Bool) {
            let top = 1 << (ty.bits() - 1);
            let infinities = [f64::INFINITY, f64::NEG_INFINITY].map(|value| Scalar::from_float(ty, value).bits());
            let edges =
                [0, 1, top, top - 1, u64::MAX, quiet_nan(ty), quiet_nan(ty) | top].into_iter().chain(infinities);
            for bits in edges.chain(std::iter::repeat_with(|| random.u64(..)).take(3000)) {
                let value = Scalar::from_bits(ty, bits);
                let text = spell(value);
                let number = Number::new(&text);
                assert_eq!(number.value(number.suffix.unwrap_or(Prim::I64)), Ok(value), "{text}");
            }
        }
    }
}
