//! Nested lists in square brackets, which JSON and text share. They differ only in how an element is spelt.

use std::io::{self, Write};

use itertools::Itertools;

use super::number::Refusal;
use super::{Value, shape_error, type_error, within};
use crate::error::{Error, Result};
use crate::ir::{Prim, Scalar, ValueType};

pub trait ParseElement: Fn(&str, Prim) -> Result<Scalar, Refusal> {}

impl<F: Fn(&str, Prim) -> Result<Scalar, Refusal>> ParseElement for F {}

/// Reads one value from the front of the input. Axes inside an empty one have length 0.
pub fn read(input: &mut &[u8], ty: ValueType, parse: impl ParseElement) -> Result<Value> {
    let mut reader =
        Reader { input, ty, parse, shape: vec![None; ty.rank.into()], path: Vec::new(), bytes: Vec::new() };
    if let Err(error) = reader.value() {
        let path = reader.path.iter().map(|index| format!("[{index}]")).join("");
        return Err(if path.is_empty() { error } else { within(format_args!("at {path}"), error) });
    }
    *input = reader.input;
    let shape = reader.shape.iter().map(|size| size.unwrap_or(0)).collect();
    Ok(Value { elem: ty.elem, shape, bytes: reader.bytes })
}

/// Passes over white space and `--` comments.
#[inline]
pub fn skip_blanks(input: &mut &[u8]) {
    *input = input.trim_ascii_start();
    while input.starts_with(b"--") {
        let end = input.iter().position(|&byte| byte == b'\n').unwrap_or(input.len());
        *input = input[end..].trim_ascii_start();
    }
}

/// Passes over blanks, and then over this text if it is next.
#[inline]
pub fn eat(input: &mut &[u8], text: &str) -> bool {
    skip_blanks(input);
    input.strip_prefix(text.as_bytes()).map(|rest| *input = rest).is_some()
}

/// Takes everything up to the next blank, comment or punctuation.
pub fn word<'a>(input: &mut &'a [u8]) -> &'a str {
    skip_blanks(input);
    let ends = |at: &usize| match input[*at] {
        b',' | b'[' | b']' | b'(' | b')' | b'{' | ..=b' ' => true,
        b'-' => input.get(at + 1) == Some(&b'-'),
        _ => false,
    };
    let (word, rest) = input.split_at((0..input.len()).find(ends).unwrap_or(input.len()));
    *input = rest;
    str::from_utf8(word).unwrap_or_default()
}

/// The start of the input, for a message.
pub fn describe(mut input: &[u8]) -> String {
    const SHOWN: usize = 40;
    skip_blanks(&mut input);
    match (input.first(), word(&mut input)) {
        (None, _) => "the end of the input".into(),
        (Some(b'['), _) => "a list".into(),
        (Some(b'{'), _) => "an object".into(),
        (Some(byte), "") => format!("`{}`", byte.escape_ascii()),
        (_, word) if word.len() > SHOWN => format!("`{}...`", &word[..word.floor_char_boundary(SHOWN)]),
        (_, word) => format!("`{word}`"),
    }
}

struct Reader<'a, P> {
    input: &'a [u8],
    ty: ValueType,
    parse: P,
    /// The length of each axis, once a list at that depth has ended.
    shape: Vec<Option<u64>>,
    /// The index in each open list.
    path: Vec<u64>,
    bytes: Vec<u8>,
}

impl<P: ParseElement> Reader<'_, P> {
    fn value(&mut self) -> Result<()> {
        let depth = self.path.len();
        if depth == self.shape.len() {
            return self.element();
        }
        if !eat(&mut self.input, "[") {
            let is_element = (self.parse)(word(&mut { self.input }), self.ty.elem).is_ok();
            let error = if is_element { shape_error } else { type_error };
            return Err(error(self.expected(self.input)));
        }
        let mut count = 0;
        while !eat(&mut self.input, "]") {
            self.path.push(count);
            self.value()?;
            self.path.pop();
            count += 1;
            if !eat(&mut self.input, ",") && !self.input.starts_with(b"]") {
                return Err(type_error(format!("expected `,` or `]`, found {}", describe(self.input))));
            }
        }
        match *self.shape[depth].get_or_insert(count) {
            size if size == count => Ok(()),
            size => Err(shape_error(format!("this row has length {count}, but those before it have length {size}"))),
        }
    }

    fn element(&mut self) -> Result<()> {
        let start = self.input;
        let scalar = (self.parse)(word(&mut self.input), self.ty.elem).map_err(|why| self.refuse(start, why))?;
        // A copy of constant length is one store, where any other is a call.
        let end = self.bytes.len() + self.ty.elem.bytes();
        self.bytes.extend_from_slice(&scalar.bits().to_le_bytes());
        self.bytes.truncate(end);
        Ok(())
    }

    fn refuse(&self, input: &[u8], why: Refusal) -> Error {
        match why {
            Refusal::WrongType if eat(&mut { input }, "[") => shape_error(self.expected(input)),
            Refusal::WrongType => type_error(self.expected(input)),
            Refusal::Fraction => type_error(format!("{}, which is not a whole number", self.expected(input))),
            Refusal::OutOfRange => type_error(format!("{} is out of range for {}", describe(input), self.ty.elem)),
        }
    }

    fn expected(&self, input: &[u8]) -> String {
        let ty = ValueType { rank: self.ty.rank - self.path.len() as u8, ..self.ty };
        format!("expected {ty}, found {}", describe(input))
    }
}

/// Writes the next elements as lists of this shape.
pub fn write<W: Write>(
    shape: &[u64],
    scalars: &mut impl Iterator<Item = Scalar>,
    separator: &[u8],
    element: &impl Fn(Scalar, &mut W) -> io::Result<()>,
    out: &mut W,
) -> io::Result<()> {
    let Some((&length, row)) = shape.split_first() else {
        return element(scalars.next().expect("a value has the elements of its shape"), out);
    };
    out.write_all(b"[")?;
    for index in 0..length {
        if index > 0 {
            out.write_all(separator)?;
        }
        match row {
            [] => element(scalars.next().expect("a value has the elements of its shape"), out)?,
            _ => write(row, scalars, separator, element, out)?,
        }
    }
    out.write_all(b"]")
}
