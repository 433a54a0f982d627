//! What is particular to JSON IR.

use std::fs;

use kenaz::error::{Code, Error};
use kenaz::front::syntax::json::schema;

use crate::{only_error, read, run};

const BODY: &str = "items[0].function.body";
const AT: &str = r#""at": {"file": "model.py", "line": 12, "column": 5}"#;

fn document(result: &str, body: &str) -> String {
    let params = r#"[{"name": "xs", "type": {"array": {"of": "i32"}}}]"#;
    let function =
        format!(r#"{{"name": "f", "entry": true, "params": {params}, "result": "{result}",{}"body": {body}}}"#, '\n');
    format!(r#"{{"version": 1, "items": [{{"function": {function}}}]}}"#)
}

fn place(error: &Error) -> (&str, u32, &str) {
    let location = error.location.as_ref().unwrap();
    (&location.file, location.line, location.path.as_ref().unwrap())
}

#[test]
fn the_schema_is_fresh() {
    let path = "protocol/ir.schema.json";
    if std::env::var_os("KENAZ_BLESS").is_some() {
        fs::write(path, schema()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == schema(), "{path} is stale: run the tests with KENAZ_BLESS=1");
}

#[test]
fn numbers_are_exact() {
    for (ty, number, expected) in [
        ("i64", "-9223372036854775808", "-9223372036854775808i64"),
        ("u64", "18446744073709551615", "18446744073709551615u64"),
        ("i64", r#"{"number": "9007199254740993"}"#, "9007199254740993i64"),
        ("f64", "-0.0", "-0.0f64"),
        ("f32", "0.1", "0.1f32"),
        ("f32", "3", "3.0f32"),
        ("f32", r#"{"number": "-inf"}"#, "-f32.inf"),
        ("f16", r#"{"number": "f16.nan"}"#, "f16.nan"),
    ] {
        assert_eq!(run(&read("a.json", &document(ty, number)).unwrap(), "f", "[1]").unwrap(), expected);
    }
}

#[test]
fn errors_give_the_path_and_the_clients_location() {
    for (node, code, text, path) in [
        (r#""call": {"function": "+", "args": ["xs", 1]}"#, Code::TypeError, "`+` does not apply", ""),
        (r#""call": {"function": "len", "args": ["ys"]}"#, Code::TypeError, "cannot find `ys`", ".call.args[0]"),
        (r#""number": "1x""#, Code::TypeError, "not a number", ""),
        (
            r#""call": {"function": "len", "arguments": []}"#,
            Code::SyntaxError,
            "unknown field `arguments`",
            ".call.arguments",
        ),
        (
            r#""call": {"function": "len", "args": [null]}"#,
            Code::SyntaxError,
            "expected an expression",
            ".call.args[0]",
        ),
        (r#""call": {"function": "len"}"#, Code::SyntaxError, "missing field `args`", ".call"),
        (r#""cal": 1"#, Code::SyntaxError, "unknown variant `cal`", ""),
        (r#""name": "xs", "bool": true"#, Code::SyntaxError, "unknown field `bool`", ""),
        (r#""index": {"array": "xs", "indices": [7]}"#, Code::IndexOutOfBounds, "Index [7] out of bounds", ""),
    ] {
        for (body, file, line) in [
            (format!("{{{node}}}"), "a.json", 2),
            (format!("{{{node}, {AT}}}"), "model.py", 12),
            (format!("{{{AT}, {node}}}"), "model.py", 12),
        ] {
            let program = read("a.json", &document("i32", &body)).map_err(|mut errors| errors.remove(0));
            let error = program.and_then(|program| run(&program, "f", "[1]")).unwrap_err();
            assert!(error.code == code && error.message.contains(text), "{body}: {error}");
            assert_eq!(place(&error), (file, line, &*format!("{BODY}{path}")), "{body}");
        }
    }
}

#[test]
fn wrong_documents_are_refused() {
    for (document, text) in [
        (r#"{"items": [{"novel": 1}], "version": 2}"#, "expected version 1 of JSON IR, found 2"),
        (r#"{"items": []}"#, "missing field `version`"),
        (r#"{"version": 1, "items": [], "extra": 1}"#, "unknown field `extra`"),
        (r#"{"version": 1, "items": [{}]}"#, "expected"),
        (r#"{"version": 1, "items": []} x"#, "trailing characters"),
        ("", "EOF"),
    ] {
        let error = only_error("a.json", document);
        assert!(error.code == Code::SyntaxError && error.message.contains(text), "{document}: {error}");
    }
}
