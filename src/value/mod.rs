//! Arguments and results, as they cross into and out of a program.

use crate::ir::{Prim, Scalar, ValueType};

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
        self.bytes.chunks_exact(self.elem.bytes()).map(|chunk| {
            let mut bits = [0; 8];
            bits[..chunk.len()].copy_from_slice(chunk);
            Scalar::from_bits(self.elem, u64::from_le_bytes(bits))
        })
    }
}
