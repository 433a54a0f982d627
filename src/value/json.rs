//! Values as JSON. No tree is built in either direction, so bulk data costs one pass over its text.

use std::borrow::{Borrow, Cow};
use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::number::{self, Refusal};
use super::signature::components;
use super::{Value, byte_count, check_count, check_type, in_argument, lists, shape_error, type_error, within};
use crate::error::{Code, Error, Result};
use crate::ir::{OpaqueType, Port, PortType, Prim, Scalar, Signature, ValueType};

/// How arrays are written. Scalars are always plain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// Nested lists, unless they would lose the shape.
    #[default]
    Lists,
    /// An object with the shape and the bytes in base64.
    Binary,
}

/// Reads one argument per parameter, and gives their components in order.
pub fn read_arguments(
    arguments: &[impl Borrow<RawValue>],
    signature: &Signature,
    opaque_types: &[OpaqueType],
) -> Result<Vec<Value>> {
    check_count(signature, signature.params.len(), arguments.len())?;
    let mut values = Vec::new();
    for (position, (json, port)) in arguments.iter().zip(&signature.params).enumerate() {
        let read = read_port(json.borrow(), port, opaque_types);
        values.extend(read.map_err(|error| in_argument(signature, position, error))?);
    }
    Ok(values)
}

/// Writes one JSON value per result, from their components in order.
pub fn write_results(
    mut values: &[Value],
    signature: &Signature,
    opaque_types: &[OpaqueType],
    form: Form,
) -> Result<Vec<Box<RawValue>>> {
    let write_port = |port: &Port| {
        let own = values.split_off(..components(port, opaque_types)?.len());
        let own = own.ok_or_else(|| Error::new(Code::Internal, "the call gave too few results"))?;
        let mut parts: Vec<_> = own.iter().map(|value| write(value, form)).collect();
        Ok(match port.ty {
            PortType::Plain(_) => parts.remove(0),
            PortType::Opaque(_) => serde_json::value::to_raw_value(&parts).expect("the parts are JSON"),
        })
    };
    signature.results.iter().map(write_port).collect()
}

fn read_port(json: &RawValue, port: &Port, opaque_types: &[OpaqueType]) -> Result<Vec<Value>> {
    if let PortType::Plain(ty) = port.ty {
        return Ok(vec![read(json, ty)?]);
    }
    let types = components(port, opaque_types)?;
    let parts = serde_json::from_str::<Vec<&RawValue>>(json.get()).ok().filter(|parts| parts.len() == types.len());
    let parts = parts.ok_or_else(|| {
        type_error(format!("expected {} as a list of its components: [{}]", port.ty, itertools::join(types, ", ")))
    })?;
    let read_part = |(index, (part, &ty))| read(part, ty).map_err(|error| within(format!("component {index}"), error));
    parts.into_iter().zip(types).enumerate().map(read_part).collect()
}

pub fn read(json: &RawValue, ty: ValueType) -> Result<Value> {
    if json.get().starts_with('{') {
        read_object(json, ty)
    } else {
        lists::read(&mut json.get().as_bytes(), ty, parse_element)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Object<'a> {
    #[serde(rename = "type")]
    elem: Option<Prim>,
    shape: Vec<u64>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(borrow)]
    base64: Option<Text<'a>>,
}

/// Serde borrows a string only where it is a whole field.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn read_object(json: &RawValue, ty: ValueType) -> Result<Value> {
    let Object { elem, shape, data, base64 } = serde_json::from_str(json.get())
        .map_err(|error| type_error(format!("expected {ty}, found an object that is not an array: {error}")))?;
    check_type(elem.unwrap_or(ty.elem), shape.len(), ty)?;
    let bytes = match (data, base64) {
        (Some(_), Some(_)) => return Err(type_error("an array has `data` or `base64`, but not both")),
        (None, Some(Text(text))) => BASE64.decode(&*text).map_err(|error| type_error(format!("in base64: {error}")))?,
        (None, None) => Vec::new(),
        (Some(data), None) => {
            let flat = lists::read(&mut data.get().as_bytes(), ValueType { rank: 1, ..ty }, parse_element)
                .map_err(|error| within("in data", error))?;
            let (needed, found) = (byte_count(ty.elem, &shape)? / ty.elem.bytes(), flat.shape[0]);
            if needed as u64 != found {
                return Err(shape_error(format!("shape {shape:?} has {needed} elements, but data has {found}")));
            }
            flat.bytes
        }
    };
    Value::checked(ty.elem, shape, bytes, ty)
}

fn parse_element(word: &str, ty: Prim) -> Result<Scalar, Refusal> {
    match word {
        "\"NaN\"" if ty.is_float() => Ok(Scalar::from_float(ty, f64::NAN)),
        "\"Infinity\"" if ty.is_float() => Ok(Scalar::from_float(ty, f64::INFINITY)),
        "\"-Infinity\"" if ty.is_float() => Ok(Scalar::from_float(ty, f64::NEG_INFINITY)),
        _ => number::parse(word, ty),
    }
}

pub fn write(value: &Value, form: Form) -> Box<RawValue> {
    let Value { elem, shape, bytes } = value;
    let object = |field| format!(r#"{{"type":"{elem}","shape":[{}],"{field}":"#, itertools::join(shape, ","));
    let text = if form == Form::Binary && !shape.is_empty() {
        let mut text = object("base64") + "\"";
        text.reserve(bytes.len().div_ceil(3) * 4 + "\"}".len());
        BASE64.encode_string(bytes, &mut text);
        text + "\"}"
    } else if lists_can_show(shape) {
        let mut out = Vec::with_capacity(bytes.len());
        lists::write(shape, &mut value.scalars(), b",", &write_element, &mut out).expect("a vector takes any write");
        String::from_utf8(out).expect("numbers are ASCII")
    } else {
        object("data") + "[]}"
    };
    // SAFETY: each branch gives one JSON value with no blanks around it, which debug builds check.
    unsafe { RawValue::from_string_unchecked(text) }
}

/// Lists lose the sizes inside an empty axis, and an empty array must not take unbounded text.
fn lists_can_show(shape: &[u64]) -> bool {
    const MOST_EMPTY_LISTS: u64 = 1 << 16;
    let Some(empty) = shape.iter().position(|&size| size == 0) else { return true };
    let lists = shape[..empty].iter().fold(1, |lists: u64, &size| lists.saturating_mul(size));
    lists <= MOST_EMPTY_LISTS && shape[empty..].iter().all(|&size| size == 0)
}

fn write_element(scalar: Scalar, out: &mut impl Write) -> io::Result<()> {
    match scalar.to_float() {
        float if float.is_finite() => number::write(scalar, out),
        f64::INFINITY => out.write_all(b"\"Infinity\""),
        f64::NEG_INFINITY => out.write_all(b"\"-Infinity\""),
        _ => out.write_all(b"\"NaN\""),
    }
}
