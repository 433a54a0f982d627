//! Big programs work, and those past a limit are refused.

use itertools::Itertools;
use kenaz::error::Code;

use crate::round_trip::round_trip;
use crate::{on_compiler_stack, only_error, read, run};

fn nest(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

fn entry(body: &str) -> String {
    format!("entry f(x: i64) -> i64 {{ {body} }}")
}

#[test]
fn a_hundred_thousand_statements_or_constants_work() {
    for (body, expected) in [
        ("let x = x + 1; ".repeat(100_000) + "x", "100007i64"),
        (format!("[{}][x]", (0..100_000).rev().join(", ")), "99992i64"),
    ] {
        let program = read("a.kz", &entry(&body)).unwrap();
        assert_eq!(run(&program, "f", "7").unwrap(), expected);
        round_trip(&program).unwrap();
    }
}

#[test]
fn deep_programs_work() {
    on_compiler_stack(|| {
        for (body, expected) in [
            (nest("(", "x", ")", 1900), "7i64"),
            (nest("", "x", " + 1", 1900), "1907i64"),
            (nest("if x > 0 { ", "x", " } else { 0 }", 600), "7i64"),
            (nest("tabulate(1, |_| ", "x", ")[0]", 300), "7i64"),
        ] {
            let program = read("a.kz", &entry(&body)).unwrap();
            assert_eq!(run(&program, "f", "7").unwrap(), expected);
            round_trip(&program).unwrap();
        }
    });
}

#[test]
fn programs_past_a_limit_are_refused() {
    let deep = 100_000;
    let doubling = (0..40).map(|level| format!("let g{} = |x| g{level}(g{level}(x));", level + 1)).join("");
    let constants = (0..deep / 10).map(|level| format!("const C{level}: i64 = C{};", level + 1)).join("");
    on_compiler_stack(|| {
        for text in [
            entry(&nest("(", "x", ")", deep)),
            entry(&nest("{", "x", "}", deep)),
            entry(&nest("-", "x", "", deep)),
            entry(&nest("", "x", " + 1", deep)),
            entry(&nest("", "x", " as i64", deep)),
            entry(&nest("", "x", "[0]", deep)),
            entry(&nest("if true { 1 } else ", "{ x }", "", deep)),
            entry(&nest("|| ", "x", "", deep)),
            entry(&nest("[", "x", "]", 65)),
            entry(&format!("let {} = x; x", nest("(", "y", ",)", deep))),
            entry(&format!("let y: {} = x; x", nest("[]", "i64", "", deep))),
            entry(&format!("let g0 = |x| x; {doubling} g40(x)")),
            entry(&format!("{} 1", "let x = (x, x);".repeat(40))),
            entry(&format!("{} 1", "let x = (x,);".repeat(deep / 10))),
            entry("let again = |g| g(g); again(again)"),
            entry("forever(x)") + "fn forever<T>(x: T) -> T { forever(x) }",
            constants,
        ] {
            assert_eq!(read("a.kz", &text).unwrap_err()[0].code, Code::LimitExceeded, "{}", &text[..60]);
        }
        let constant =
            |value| format!(r#"{{"version": 1, "items": [{{"constant": {{"name": "c", "value": {value}}}}}]}}"#);
        for (depth, inner, code) in
            [(deep, "1", Code::LimitExceeded), (4990, "1", Code::LimitExceeded), (4990, "null", Code::SyntaxError)]
        {
            assert_eq!(only_error("a.json", &constant(nest(r#"{"tuple": ["#, inner, "]}", depth))).code, code);
        }
    });
}
