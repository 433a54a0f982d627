//! The only ways in which a program's names, text and constants reach generated source.

use std::fmt::Write;

use crate::ir::*;

/// An identifier that ends in a number, and so is no keyword or library name. The name is only a reading aid.
pub fn identifier(name: Option<&str>, number: u32) -> String {
    let letters = name.unwrap_or_default().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_');
    let stem: String =
        letters.skip_while(|c| !c.is_ascii_alphabetic()).take(24).collect::<String>().to_ascii_lowercase();
    if stem.is_empty() || stem.starts_with("kz") { format!("v{number}") } else { format!("{stem}_{number}") }
}

pub fn string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            // A question mark could start a trigraph.
            b' '..=b'~' if !b"\"\\?".contains(&byte) => literal.push(byte.into()),
            // It would end the text.
            0 => literal.push(' '),
            _ => _ = write!(literal, "\\{byte:03o}"),
        }
    }
    literal + "\""
}

pub fn literal(value: Scalar) -> String {
    let (ty, float) = (value.ty(), value.to_float());
    match ty {
        Prim::F16 => format!("(kz_f16){:#x}", value.bits()),
        Prim::F32 if float.is_finite() => parenthesise(format!("{:?}f", float as f32)),
        Prim::F64 if float.is_finite() => parenthesise(format!("{float:?}")),
        Prim::F32 | Prim::F64 => format!("kz_{ty}_from_bits({:#x}u)", value.bits()),
        Prim::U32 => format!("{}u", value.bits()),
        Prim::U64 => format!("{}ul", value.bits()),
        // C has no literal for the least value of a type.
        Prim::I32 | Prim::I64 if value.to_integer() == ty.range().0 => format!("(kz_{ty}){:#x}u", value.bits()),
        Prim::I64 => parenthesise(format!("{}l", value.to_integer())),
        _ => parenthesise(value.to_integer().to_string()),
    }
}

fn parenthesise(number: String) -> String {
    if number.starts_with('-') { format!("({number})") } else { number }
}

/// The C type of an element in memory. Memory may hold any bits, which a C boolean may not.
pub fn stored(elem: Prim) -> String {
    format!("kz_{}", if elem == Prim::Bool { Prim::U8 } else { elem })
}
