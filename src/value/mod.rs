//! Arguments and results, as they cross into and out of a program. `docs/values.md` describes the formats.
//!
//! Every reader is given the type that it must find. A wrong element is an `ArgumentType` error, and a wrong rank or
//! a ragged array is an `ArgumentShape` error.

pub mod binary;
pub mod json;
mod lists;
pub mod npy;
mod number;
mod signature;
#[cfg(test)]
mod tests;
pub mod text;

pub use number::Plain;
pub use signature::{argument_types, check_arguments, check_count, in_argument, read_without_units};

use crate::error::{Code, Error, Result};
use crate::ir::{Prim, SIZE_LIMIT, Scalar, ValueType};

/// A scalar, if the shape is empty, or an array. An opaque value is one of these per component.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub elem: Prim,
    pub shape: Vec<u64>,
    /// The elements, row-major and little-endian. A `bool` is one byte, 0 or 1.
    pub bytes: Vec<u8>,
}

impl Value {
    pub fn from_scalars(elem: Prim, shape: Vec<u64>, scalars: impl IntoIterator<Item = Scalar>) -> Self {
        let bytes = scalars.into_iter().flat_map(|scalar| scalar.bits().to_le_bytes().into_iter().take(elem.bytes()));
        Self { elem, shape, bytes: bytes.collect() }
    }

    pub fn ty(&self) -> ValueType {
        ValueType { elem: self.elem, rank: self.shape.len() as u8 }
    }

    pub fn scalars(&self) -> impl ExactSizeIterator<Item = Scalar> {
        self.bytes.chunks_exact(self.elem.bytes()).map(|chunk| Scalar::from_le_bytes(self.elem, chunk))
    }

    /// Checks that the value has this type, and that its bytes are the elements of its shape.
    pub fn check(&self, ty: ValueType) -> Result<()> {
        check_type(self.elem, self.shape.len(), ty)?;
        let (needed, found) = (byte_count(self.elem, &self.shape)?, self.bytes.len());
        if needed != found {
            let (shape, elem) = (&self.shape, self.elem);
            return Err(shape_error(format!("shape {shape:?} takes {needed} bytes of {elem}, but there are {found}")));
        }
        if self.elem == Prim::Bool
            && let Some(at) = self.bytes.iter().position(|&byte| byte > 1)
        {
            return Err(type_error(format!("a bool is 0 or 1, but byte {at} is {}", self.bytes[at])));
        }
        Ok(())
    }

    fn checked(elem: Prim, shape: Vec<u64>, bytes: Vec<u8>, ty: ValueType) -> Result<Self> {
        let value = Self { elem, shape, bytes };
        value.check(ty).map(|()| value)
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        Self::from_scalars(scalar.ty(), Vec::new(), [scalar])
    }
}

impl Scalar {
    /// Reads the bytes of one element.
    pub fn from_le_bytes(ty: Prim, bytes: &[u8]) -> Self {
        let bits = match *bytes {
            [a] => a.into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => u64::from_le_bytes(bytes.try_into().expect("an element has 1, 2, 4 or 8 bytes")),
        };
        Self::from_bits(ty, bits)
    }
}

fn check_type(elem: Prim, rank: usize, ty: ValueType) -> Result<()> {
    let code = if elem == ty.elem { Code::ArgumentShape } else { Code::ArgumentType };
    if elem == ty.elem && rank == usize::from(ty.rank) {
        Ok(())
    } else {
        Err(Error::new(code, format!("expected {ty}, found {}{elem}", "[]".repeat(rank.min(u8::MAX.into())))))
    }
}

/// The bytes that an array takes, if its shape is within the limit.
fn byte_count(elem: Prim, shape: &[u64]) -> Result<usize> {
    let count = shape.iter().fold(1, |count: u64, &size| count.saturating_mul(size));
    if shape.iter().chain([&count]).any(|&size| size >= SIZE_LIMIT as u64) {
        return Err(shape_error(format!("shape {shape:?} is too large: sizes must be below {SIZE_LIMIT}")));
    }
    Ok(count as usize * elem.bytes())
}

fn type_error(message: impl Into<String>) -> Error {
    Error::new(Code::ArgumentType, message)
}

fn shape_error(message: impl Into<String>) -> Error {
    Error::new(Code::ArgumentShape, message)
}

/// Says where in a larger value an error is.
fn within(place: impl std::fmt::Display, error: Error) -> Error {
    Error { message: format!("{place}: {}", error.message), ..error }
}
