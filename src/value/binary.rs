//! Values in Futhark's binary format: `b`, the version, the rank, the type in four characters, the sizes, the elements.

use super::{Value, byte_count, check_type, shape_error, type_error};
use crate::error::Result;
use crate::ir::ValueType;

const VERSION: u8 = 2;

/// Whether a binary value is next. Text never has a control character for its version.
pub(super) fn starts(input: &[u8]) -> bool {
    matches!(input, [b'b', ..b'\t', ..])
}

/// Reads one value from the front of the input.
pub fn read(input: &mut &[u8], ty: ValueType) -> Result<Value> {
    let mut take = |count: usize| {
        let missing = count.saturating_sub(input.len());
        input.split_off(..count).ok_or_else(|| shape_error(format!("the binary value is cut short by {missing} bytes")))
    };
    let &[b'b', VERSION, rank, ref name @ ..] = take(7)? else {
        return Err(type_error(format!("expected a binary value of format version {VERSION}")));
    };
    let elem = String::from_utf8_lossy(name).trim_start().parse();
    let elem =
        elem.map_err(|_| type_error(format!("the binary value has the unknown type `{}`", name.escape_ascii())))?;
    check_type(elem, rank.into(), ty)?;
    let sizes = take(8 * usize::from(rank))?.as_chunks().0;
    let shape: Vec<_> = sizes.iter().map(|&size| u64::from_le_bytes(size)).collect();
    let bytes = take(byte_count(elem, &shape)?)?.to_vec();
    Value::checked(elem, shape, bytes, ty)
}

pub fn write(value: &Value) -> Vec<u8> {
    let mut out = vec![b'b', VERSION, value.ty().rank];
    out.extend(format!("{:>4}", value.elem).bytes());
    out.extend(value.shape.iter().flat_map(|size| size.to_le_bytes()));
    out.extend(&value.bytes);
    out
}
