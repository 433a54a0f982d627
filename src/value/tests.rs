use serde_json::value::RawValue;
use strum::IntoEnumIterator;

use super::json::Form;
use super::*;
use crate::ir::{OpaqueForm, OpaqueType, Port, PortType, Signature};

fn ty(name: &str) -> ValueType {
    ValueType { elem: name.trim_start_matches("[]").parse().unwrap(), rank: name.matches("[]").count() as u8 }
}

fn raw(text: &str) -> &RawValue {
    serde_json::from_str(text).unwrap()
}

fn show(read: Result<Value>) -> String {
    read.map_or_else(|error| format!("{}: {error}", error.code), |value| text::write(&value))
}

/// The rows of the table under a heading of the manual: a type, some input, and the value or error that it gives.
fn examples(heading: &str) -> Vec<[&'static str; 3]> {
    let section = include_str!("../../docs/values.md").split("\n## ").find(|section| section.starts_with(heading));
    let cells =
        |row: &'static str| row.strip_suffix(" |")?.split(" | ").map(unquote).collect::<Vec<_>>().try_into().ok();
    let rows: Vec<_> = section.unwrap().lines().filter(|row| row.starts_with("| `")).filter_map(cells).collect();
    assert!(rows.len() > 5);
    rows
}

fn unquote(cell: &str) -> &str {
    let cell = cell.trim_start_matches("| ");
    cell.strip_prefix('`').and_then(|cell| cell.strip_suffix('`')).unwrap_or(cell)
}

#[test]
fn the_examples_in_the_manual_hold() {
    for [name, input, expected] in examples("JSON") {
        assert_eq!(show(json::read(raw(input), ty(name))), expected, "{input}");
    }
    for [name, input, expected] in examples("Text") {
        assert_eq!(show(text::read(input.as_bytes(), ty(name))), expected, "{input}");
    }
}

#[test]
fn json_is_read_exactly_or_refused() {
    for (name, input, expected) in [
        // Through f64 this would round to a tie, and then down.
        ("f32", "1.00000005960464477539062500001", "1.0000001f32"),
        ("i64", "-92233720368547758.08e2", "-9223372036854775808i64"),
        ("i8", "-0.0e999999999999", "0i8"),
        ("i64", "9007199254740993.5", "argument_type"),
        ("i64", "1e-999999999999", "argument_type"),
        ("u64", "18446744073709551616", "argument_type"),
        ("u64", "1e400", "argument_type"),
        ("f32", "1e39", "argument_type"),
        ("f16", "65520", "argument_type"),
        ("i32", "\"NaN\"", "argument_type"),
        ("f32", "\"1\"", "argument_type"),
        ("bool", "1", "argument_type"),
        ("[]i32", "null", "argument_type"),
        ("[]i32", "[[1]]", "argument_shape"),
        ("[][]i32", "[[], [1]]", "argument_shape"),
        ("[]bool", r#"{"shape": [1], "base64": "Ag=="}"#, "argument_type"),
        ("[]i32", r#"{"shape": [1], "base64": "Ag=="}"#, "argument_shape"),
        ("[]i32", r#"{"shape": [-1], "data": []}"#, "argument_type"),
        ("[]i32", r#"{"shape": [1], "type": "u32", "data": [1]}"#, "argument_type"),
        ("[][]i32", r#"{"shape": [4294967296, 4294967296], "data": []}"#, "argument_shape"),
    ] {
        assert_eq!(show(json::read(raw(input), ty(name))).split(':').next(), Some(expected), "{input}");
    }
}

#[test]
fn json_is_written_shortest() {
    for (name, input, expected) in [
        ("[]f32", "[0.1, 1e-10, f32.nan, -f32.inf]", r#"[0.1,1e-10,"NaN","-Infinity"]"#),
        ("[]f16", "[0.1, 65504, 6e-8]", "[0.1,65504.0,6e-8]"),
        ("[][]u8", "empty([2][0]u8)", "[[],[]]"),
        ("[][]u8", "empty([0][2]u8)", r#"{"type":"u8","shape":[0,2],"data":[]}"#),
    ] {
        assert_eq!(json::write(&text::read(input.as_bytes(), ty(name)).unwrap(), Form::Lists).get(), expected);
    }
}

#[test]
fn every_format_gives_back_what_it_wrote() {
    let mut random = fastrand::Rng::with_seed(1);
    let shapes = [&[][..], &[0], &[500], &[2, 3, 4], &[0, 3], &[3, 0], &[1 << 40, 0]];
    let all_halves = (0..1 << 16).map(|bits| Scalar::from_bits(Prim::F16, bits));
    let no_nan = |scalar: &Scalar| !scalar.to_float().is_nan();
    let halves: Vec<_> = all_halves.filter(no_nan).collect();
    let mut values = vec![Value::from_scalars(Prim::F16, vec![halves.len() as u64], halves)];
    for (elem, shape) in itertools::iproduct!(Prim::iter(), shapes) {
        let scalars = std::iter::repeat_with(|| Scalar::from_bits(elem, random.u64(..))).filter(no_nan);
        values.push(Value::from_scalars(elem, shape.to_vec(), scalars.take(shape.iter().product::<u64>() as usize)));
    }
    for value in values {
        let ty = value.ty();
        let copies = [
            json::read(&json::write(&value, Form::Lists), ty),
            json::read(&json::write(&value, Form::Binary), ty),
            text::read(text::write(&value).as_bytes(), ty),
            text::read(&binary::write(&value), ty),
            npy::read(npy::write(&value), ty),
        ];
        for (format, copy) in copies.into_iter().enumerate() {
            assert!(copy.as_ref() == Ok(&value), "format {format}, {ty} {:?}: {:?}", value.shape, copy.err());
        }
    }
}

#[test]
fn binary_values_that_are_cut_short_are_refused() {
    let bytes = b"b\x02\x01 i16\x02\0\0\0\0\0\0\0\x01\0\xff\xff";
    assert_eq!(show(text::read(bytes, ty("[]i16"))), "[1i16, -1i16]");
    assert_eq!(show(text::read(bytes, ty("[]u16"))), "argument_type: expected []u16, found []i16");
    assert!((0..bytes.len()).all(|end| text::read(&bytes[..end], ty("[]i16")).is_err()));
}

#[test]
fn npy_files_may_be_big_endian_and_in_fortran_order() {
    let file = |header: &str| {
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), b"\0\x01\0\x04\0\x02\0\x05\0\x03\0\x06"]
            .concat()
    };
    let good = file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n");
    assert_eq!(show(npy::read(&good[..], ty("[][]i16"))), "[[1i16, 2i16, 3i16], [4i16, 5i16, 6i16]]");
    assert!((0..good.len()).all(|end| npy::read(&good[..end], ty("[][]i16")).is_err()));
    let huge = file("{'descr': '<i2', 'fortran_order': False, 'shape': (4294967296, 4294967296), }\n");
    assert_eq!(npy::read(huge, ty("[][]i16")).unwrap_err().code, Code::ArgumentShape);
    assert_eq!(npy::read(file(&"{".repeat(100)), ty("[][]i16")).unwrap_err().code, Code::ArgumentType);
    let complex = file("{'descr': '<c8', 'fortran_order': False, 'shape': (1,), }\n");
    assert_eq!(show(npy::read(complex, ty("[]f32"))), "argument_type: expected []f32, found NumPy's type '<c8'");
}

#[test]
fn arguments_follow_the_signature() {
    let port = |name: &str, ty| Port { name: name.into(), ty, unique: false };
    let params = vec![port("n", PortType::Plain(ty("i32"))), port("p", PortType::Opaque("pair".into()))];
    let signature = Signature { name: "f".into(), results: params.clone(), params };
    let types =
        [OpaqueType { name: "pair".into(), components: vec![ty("bool"), ty("[]u8")], form: OpaqueForm::Abstract }];

    let values = json::read_arguments(&[raw("1"), raw("[true, [2]]")], &signature, &types).unwrap();
    check_arguments(&values, &signature, &types).unwrap();
    let written = json::write_results(&values, &signature, &types, Form::Lists).unwrap();
    assert_eq!(serde_json::to_string(&written).unwrap(), "[1,[true,[2]]]");

    let stream = ["\u{feff}1-- é\r\n\t".as_bytes(), &binary::write(&values[1]), b"\n[2,]\r\n"].concat();
    assert_eq!(text::read_arguments(&stream, &signature, &types).unwrap(), values);
    for input in ["1 true", "1 true [2] 3"] {
        assert_eq!(text::read_arguments(input.as_bytes(), &signature, &types).unwrap_err().code, Code::ArgumentCount);
    }
    let error = json::read_arguments(&[raw("1"), raw("[true, [2, 256]]")], &signature, &types).unwrap_err();
    assert_eq!(error.message, "argument 2 (p): component 1: at [1]: `256` is out of range for u8");
    let swapped = [values[1].clone(), values[0].clone(), values[2].clone()];
    let error = check_arguments(&swapped, &signature, &types).unwrap_err();
    assert_eq!(error.message, "argument 1 (n): expected i32, found bool");
}
