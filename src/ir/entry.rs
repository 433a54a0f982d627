//! What callers outside the program see.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FunctionId, Prim};

/// A function that can be called from outside. The components of the signature, in order, are the function's
/// parameters and results, except that an integer type may differ in sign.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub signature: Signature,
    pub function: FunctionId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// Any text.
    pub name: String,
    pub params: Vec<Port>,
    pub results: Vec<Port>,
}

/// A parameter or result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Port {
    /// Empty for a result.
    pub name: String,
    pub ty: PortType,
    /// A parameter that the call may overwrite, or a result that aliases no argument.
    pub unique: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PortType {
    Plain(ValueType),
    /// The name of an [`OpaqueType`].
    Opaque(String),
}

/// A scalar, at rank 0, or an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValueType {
    pub elem: Prim,
    pub rank: u8,
}

/// A type that callers hold as one value, and functions as its components.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpaqueType {
    /// Any text.
    pub name: String,
    pub components: Vec<ValueType>,
    pub form: OpaqueForm,
}

/// What callers may know of an opaque type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum OpaqueForm {
    Abstract,
    /// The components are those of the fields, in order.
    Record {
        fields: Vec<Field>,
    },
    /// The first component is the number of the variant, if there are several.
    Sum {
        variants: Vec<Variant>,
    },
    /// An array of the opaque type `elem`. If that is a record, `fields` has its fields as arrays.
    Array {
        rank: u8,
        elem: String,
        fields: Vec<Field>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    pub ty: PortType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub name: String,
    pub payload: Vec<Payload>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Payload {
    pub ty: PortType,
    /// Which components of the sum hold it.
    pub components: Vec<usize>,
}

impl PortType {
    /// The scalars and arrays that make up a value, or `None` if the type is not among `opaque_types`.
    pub fn components<'a>(&'a self, opaque_types: &'a [OpaqueType]) -> Option<&'a [ValueType]> {
        match self {
            PortType::Plain(ty) => Some(std::slice::from_ref(ty)),
            PortType::Opaque(name) => opaque_types.iter().find(|ty| ty.name == *name).map(|ty| &ty.components[..]),
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        super::Type::array(self.elem, self.rank.into()).fmt(f)
    }
}

impl fmt::Display for PortType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            PortType::Plain(ty) => ty.fmt(f),
            PortType::Opaque(name) => f.write_str(name),
        }
    }
}
