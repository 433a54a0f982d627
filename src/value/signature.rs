//! Matches values with the parameters of an entry point.

use itertools::Itertools;

use super::{Value, within};
use crate::error::{Code, Error, Result};
use crate::ir::{OpaqueType, Port, PortType, Prim, Scalar, Signature, ValueType};

/// Checks the count and the types of the arguments, given as the components of each parameter in turn.
pub fn check_arguments(arguments: &[Value], signature: &Signature, opaque_types: &[OpaqueType]) -> Result<()> {
    let types = argument_types(signature, opaque_types)?;
    check_count(signature, types.len(), arguments.len())?;
    for (value, (position, ty)) in arguments.iter().zip(types) {
        value.check(ty).map_err(|error| in_argument(signature, position, error))?;
    }
    Ok(())
}

/// Has `read` find the arguments for the parameters other than Futhark's `()`, which says nothing, and fills those in.
pub fn read_without_units(
    signature: &Signature,
    opaque_types: &[OpaqueType],
    read: impl FnOnce(&Signature, &[OpaqueType]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    // Older Futhark gives it one component, which nothing reads.
    let is_unit = |port: &Port| {
        matches!(&port.ty, PortType::Opaque(name) if name == "()")
            && matches!(port.ty.components(opaque_types), Some([] | [ValueType { elem: Prim::Bool, rank: 0 }]))
    };
    if !signature.params.iter().any(is_unit) {
        return read(signature, opaque_types);
    }
    let params = signature.params.iter().filter(|port| !is_unit(port)).cloned().collect();
    let mut given = read(&Signature { params, ..signature.clone() }, opaque_types)?.into_iter();
    let argument = |(position, ty): (usize, ValueType)| {
        if is_unit(&signature.params[position]) { Some(Scalar::zero(ty.elem).into()) } else { given.next() }
    };
    Ok(argument_types(signature, opaque_types)?.into_iter().filter_map(argument).collect())
}

/// The type of every component of every parameter, with the position of its parameter.
pub fn argument_types(signature: &Signature, opaque_types: &[OpaqueType]) -> Result<Vec<(usize, ValueType)>> {
    let mut types = Vec::new();
    for (position, port) in signature.params.iter().enumerate() {
        types.extend(components(port, opaque_types)?.iter().map(|&ty| (position, ty)));
    }
    Ok(types)
}

pub(super) fn components<'a>(port: &'a Port, opaque_types: &'a [OpaqueType]) -> Result<&'a [ValueType]> {
    port.ty.components(opaque_types).ok_or_else(|| Error::new(Code::Internal, format!("unknown type {}", port.ty)))
}

/// Gives the `ArgumentCount` error, which lists the parameters, unless the counts agree.
pub fn check_count(signature: &Signature, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    let params = signature.params.iter().map(|port| format!("{}: {}", port.name, port.ty)).join(", ");
    let plural = if expected == 1 { "" } else { "s" };
    let message = format!("{}({params}) takes {expected} argument{plural}, but got {found}", signature.name);
    Err(Error::new(Code::ArgumentCount, message))
}

/// Says which argument an error is about. Positions count from 0, and the message counts from 1.
pub fn in_argument(signature: &Signature, position: usize, error: Error) -> Error {
    within(format_args!("argument {} ({})", position + 1, signature.params[position].name), error)
}
