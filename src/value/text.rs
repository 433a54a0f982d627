//! Values in Futhark's text syntax. Wherever a value may start, one in [`binary`] form may stand instead.

use std::borrow::Cow;
use std::io::{self, Write};

use itertools::Itertools;

use super::lists::{self, describe, eat, skip_blanks, word};
use super::number::{self, Refusal};
use super::{Value, argument_types, binary, check_count, in_argument, shape_error, type_error};
use crate::error::{Code, Error, Result};
use crate::ir::{OpaqueType, Prim, Scalar, Signature, ValueType};

/// Reads all the arguments of an entry point from one stream. An opaque value is its components, one after another.
pub fn read_arguments(input: &[u8], signature: &Signature, opaque_types: &[OpaqueType]) -> Result<Vec<Value>> {
    let types = argument_types(signature, opaque_types)?;
    let mut stream = Stream::new(input);
    let mut values = Vec::new();
    for &(position, ty) in &types {
        if stream.is_done() {
            break;
        }
        values.push(stream.read(ty).map_err(|error| in_argument(signature, position, error))?);
    }
    check_count(signature, types.len(), values.len())?;
    if !stream.is_done() {
        let message = format!("found {} after the last argument of {}", describe(stream.input), signature.name);
        return Err(Error::new(Code::ArgumentCount, message));
    }
    Ok(values)
}

/// Reads input that is exactly one value.
pub fn read(input: &[u8], ty: ValueType) -> Result<Value> {
    let mut stream = Stream::new(input);
    let value = stream.read(ty)?;
    if stream.is_done() {
        Ok(value)
    } else {
        Err(type_error(format!("found {} after the value", describe(stream.input))))
    }
}

/// Values, one after another.
pub struct Stream<'a> {
    input: &'a [u8],
}

impl<'a> Stream<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input: input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input) }
    }

    /// Whether only blanks and comments are left.
    pub fn is_done(&mut self) -> bool {
        skip_blanks(&mut self.input);
        self.input.is_empty()
    }

    pub fn read(&mut self, ty: ValueType) -> Result<Value> {
        if eat(&mut self.input, "empty") {
            self.empty_array(ty)
        } else if binary::starts(self.input) {
            binary::read(&mut self.input, ty)
        } else {
            lists::read(&mut self.input, ty, parse_element)
        }
    }

    /// Reads the rest of `empty([2][0]i32)`.
    fn empty_array(&mut self, ty: ValueType) -> Result<Value> {
        let input = &mut self.input;
        let mut parse = || {
            eat(input, "(").then_some(())?;
            let mut shape = Vec::new();
            while eat(input, "[") {
                shape.push(word(input).parse().ok().filter(|_| eat(input, "]"))?);
            }
            Some((word(input).parse().ok().filter(|_| eat(input, ")"))?, shape))
        };
        let (elem, shape) = parse().ok_or_else(|| type_error("expected an empty array such as `empty([0][3]i32)`"))?;
        if !shape.contains(&0) {
            return Err(shape_error(format!("an empty array has an axis of length 0, but this has shape {shape:?}")));
        }
        Value::checked(elem, shape, Vec::new(), ty)
    }
}

fn parse_element(word: &str, ty: Prim) -> Result<Scalar, Refusal> {
    let suffix: &str = ty.into();
    // Bulk data is plain decimals, which need none of the searches below.
    let plain =
        if word.bytes().nth_back(suffix.len() - 1) == suffix.bytes().next() { word.strip_suffix(suffix) } else { None };
    if let Ok(scalar) = number::parse(plain.unwrap_or(word), ty) {
        return Ok(scalar);
    }
    let word = if word.contains('_') { Cow::Owned(word.replace('_', "")) } else { word.into() };
    let (sign, magnitude) = word.strip_prefix('-').map_or((1, &*word), |magnitude| (-1, magnitude));
    if let Some(hex) = magnitude.strip_prefix("0x").or_else(|| magnitude.strip_prefix("0X")) {
        // The suffix of a float is itself made of hexadecimal digits, so it can only follow an exponent.
        let has_suffix = !ty.is_float() || hex.contains(['p', 'P']);
        return parse_hex(sign, hex.strip_suffix(suffix).filter(|_| has_suffix).unwrap_or(hex), ty);
    }
    match magnitude.strip_prefix(suffix) {
        Some(".nan") if ty.is_float() => Ok(Scalar::from_float(ty, f64::NAN)),
        Some(".inf") if ty.is_float() => Ok(Scalar::from_float(ty, f64::from(sign) * f64::INFINITY)),
        _ => number::parse(word.strip_suffix(suffix).unwrap_or(&word), ty),
    }
}

/// Reads what follows `0x`: digits and, for a float, a fraction and a power of two.
fn parse_hex(sign: i8, text: &str, ty: Prim) -> Result<Scalar, Refusal> {
    let (mantissa, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let well_formed = !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    if !well_formed || !(ty.is_float() || ty.is_integer() && whole == text) {
        return Err(Refusal::WrongType);
    }
    let magnitude = i128::from_str_radix(&digits, 16).or(Err(Refusal::OutOfRange))?;
    if ty.is_integer() {
        return number::from_integer(i128::from(sign) * magnitude, ty);
    }
    let exponent = f64::from(exponent.parse::<i32>().or(Err(Refusal::WrongType))?) - 4.0 * fraction.len() as f64;
    number::from_float(libm::ldexp(f64::from(sign) * magnitude as f64, exponent as i32), ty)
}

/// [`write_to`], as a string.
pub fn write(value: &Value) -> String {
    let mut out = Vec::with_capacity(value.bytes.len());
    write_to(value, &mut out).expect("a vector takes any write");
    String::from_utf8(out).expect("numbers are ASCII")
}

/// Writes a value on one line, so that it reads back exactly.
pub fn write_to(value: &Value, out: &mut impl Write) -> io::Result<()> {
    if value.shape.contains(&0) {
        return write!(out, "empty({}{})", value.shape.iter().map(|size| format!("[{size}]")).join(""), value.elem);
    }
    lists::write(&value.shape, &mut value.scalars(), b", ", &write_element, out)
}

fn write_element(scalar: Scalar, out: &mut impl Write) -> io::Result<()> {
    let (float, ty) = (scalar.to_float(), scalar.ty());
    if float.is_finite() {
        number::write(scalar, out)?;
        out.write_all(if ty == Prim::Bool { "" } else { ty.into() }.as_bytes())
    } else {
        let (sign, name) = (if float < 0.0 { "-" } else { "" }, if float.is_nan() { "nan" } else { "inf" });
        write!(out, "{sign}{ty}.{name}")
    }
}
