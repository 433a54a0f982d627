//! Values as NumPy's `.npy` files.

use npyz::{DType, Endianness, NpyHeader, Order, TypeStr, WriteOptions, WriterBuilder};
use strum::IntoEnumIterator;

use super::{Value, type_error};
use crate::error::Result;
use crate::ir::{Prim, ValueType};

/// The header of a plain array opens two. Its parser takes time exponential in how deep they nest.
const MOST_BRACKETS: usize = 6;

/// Reads a whole file, in either byte order and either order of axes.
pub fn read(file: impl Into<Vec<u8>>, ty: ValueType) -> Result<Value> {
    let mut bytes = file.into();
    let mut file = &bytes[..];
    if header_text(file).iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(type_error(format!("expected {ty}, found a .npy file of nested types")));
    }
    let header = NpyHeader::from_reader(&mut file).map_err(|error| type_error(format!("not a .npy file: {error}")))?;
    let unknown = || type_error(format!("expected {ty}, found NumPy's type {}", header.dtype().descr()));
    let DType::Plain(found) = header.dtype() else { return Err(unknown()) };
    let kind = |name: &TypeStr| (name.type_char(), name.size_field());
    let elem = Prim::iter().find(|&elem| kind(&type_name(elem)) == kind(&found)).ok_or_else(unknown)?;
    bytes.drain(..bytes.len() - file.len());
    let mut value = Value::checked(elem, header.shape().to_vec(), bytes, ty)?;
    let width = elem.bytes();
    if header.order() == Order::Fortran {
        let file = value.bytes.clone();
        for (position, element) in value.bytes.chunks_exact_mut(width).enumerate() {
            let axes = header.shape().iter().zip(header.strides()).rev();
            let (offset, _) = axes.fold((0, position as u64), |(offset, rest), (size, stride)| {
                (offset + rest % size * stride, rest / size)
            });
            element.copy_from_slice(&file[offset as usize * width..][..width]);
        }
    }
    if found.endianness() == Endianness::Big {
        value.bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    Ok(value)
}

fn header_text(file: &[u8]) -> &[u8] {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => ([a, b, 0, 0], rest),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => ([a, b, c, d], rest),
        _ => return &[],
    };
    rest.get(..u32::from_le_bytes(length) as usize).unwrap_or_default()
}

pub fn write(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    let options = WriteOptions::new_header_only().dtype(DType::Plain(type_name(value.elem))).shape(&value.shape);
    options.writer(&mut out).write_header_only().expect("a vector takes any write");
    out.extend(&value.bytes);
    out
}

fn type_name(elem: Prim) -> TypeStr {
    let order = if elem.bytes() == 1 { '|' } else { '<' };
    // Our names start with the letters that NumPy uses: b, i, u and f.
    format!("{order}{}{}", &elem.to_string()[..1], elem.bytes()).parse().expect("NumPy has every scalar type")
}
