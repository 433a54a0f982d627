//! The types of variables.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A scalar type. The order is that of `kz_prim` in `rts/program.h`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Prim {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
}

impl Prim {
    pub fn bytes(self) -> usize {
        match self {
            Prim::Bool | Prim::I8 | Prim::U8 => 1,
            Prim::I16 | Prim::U16 | Prim::F16 => 2,
            Prim::I32 | Prim::U32 | Prim::F32 => 4,
            Prim::I64 | Prim::U64 | Prim::F64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Prim::I8 | Prim::I16 | Prim::I32 | Prim::I64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Prim::U8 | Prim::U16 | Prim::U32 | Prim::U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Prim::F16 | Prim::F32 | Prim::F64)
    }

    /// The signed integer type of the same width.
    pub fn signed(self) -> Prim {
        [Prim::I8, Prim::I16, Prim::I32, Prim::I64][self.bytes().ilog2() as usize]
    }

    /// The unsigned integer type of the same width.
    pub fn unsigned(self) -> Prim {
        [Prim::U8, Prim::U16, Prim::U32, Prim::U64][self.bytes().ilog2() as usize]
    }

    /// The least and greatest value of an integer type or `bool`.
    pub fn range(self) -> (i128, i128) {
        match self {
            Prim::Bool => (0, 1),
            _ if self.is_signed() => (-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1),
            _ => (0, (1 << self.bits()) - 1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Prim),
    /// A regular array of rank 1 or more. An array of tuples is one array per component.
    Array {
        elem: Prim,
        rank: u8,
    },
    /// The write-only handle that [`Op::Accumulate`](super::Op::Accumulate) binds. Only `Contribute` can use it: it
    /// is never passed, carried or returned.
    Accumulator,
    /// In procedures: 2, 4, 8, 16, 32 or 64 scalars. Scalar operations apply lane by lane.
    Vector {
        elem: Prim,
        lanes: u8,
    },
    /// In procedures: a flat block of scalars. Only `Global` memory can be carried, yielded or returned.
    Memory {
        elem: Prim,
        space: Space,
    },
}

/// Where a block of memory lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    /// Where the target keeps arrays: the heap on a CPU, the device's memory on a GPU. Reference-counted. On a GPU
    /// target, host code can read and write it too, at the price of a transfer each time.
    Global,
    /// One per block of a launch. Its size is a constant or is computed outside the launch.
    Shared,
    /// One per thread, of constant size, until its block of statements ends. A launch cannot use the host's.
    Private,
    /// A read-only table in the program's code.
    Constant,
}

impl Type {
    pub const BOOL: Type = Type::Scalar(Prim::Bool);
    /// The type of sizes and indices.
    pub const I64: Type = Type::Scalar(Prim::I64);

    /// An array, or at rank 0 a scalar.
    pub fn array(elem: Prim, rank: usize) -> Type {
        if rank == 0 { Type::Scalar(elem) } else { Type::Array { elem, rank: rank as u8 } }
    }

    /// The scalar type inside. An accumulator has none, and gives `bool`.
    pub fn elem(self) -> Prim {
        match self {
            Type::Scalar(elem) | Type::Array { elem, .. } | Type::Vector { elem, .. } | Type::Memory { elem, .. } => {
                elem
            }
            Type::Accumulator => Prim::Bool,
        }
    }

    pub fn rank(self) -> usize {
        match self {
            Type::Array { rank, .. } => rank.into(),
            _ => 0,
        }
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Type::Scalar(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Scalar(prim) => write!(f, "{prim}"),
            Type::Array { elem, rank } => write!(f, "{}{elem}", "[]".repeat(usize::from(*rank))),
            Type::Accumulator => f.write_str("accumulator"),
            Type::Vector { elem, lanes } => write!(f, "{elem}x{lanes}"),
            Type::Memory { elem, space } => write!(f, "{space} {elem}"),
        }
    }
}
