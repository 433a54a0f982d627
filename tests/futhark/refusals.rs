//! IR text that is malformed, or past a limit.

use kenaz::check::NESTING_LIMIT;
use kenaz::error::Code::{self, *};
use kenaz::front::futhark::read;

use crate::{file, load, on_compiler_stack};

/// Each stands on line 2 of a function.
const STATEMENTS: [(&str, Code, &str); 10] = [
    ("let {y_3 : i32} = add32(x_1 x_1)", SyntaxError, "2:29-31: expected `,`, found `x_1` (Kenaz reads the IR of"),
    ("let {y_3 : i33} = x_1", SyntaxError, "2:12-14: expected a scalar type, found `i33`"),
    ("let {y : i32} = x_1", SyntaxError, "2:6-6: expected a variable, found `y`"),
    ("let {y_3 : i32} = apply frob32(x_1) : {i32}", SyntaxError, "2:1-3: no function or operation `frob32`"),
    (r#"let {y_3 : unit} = assert(true, {"\q"})"#, SyntaxError, "expected a complete string"),
    ("let {y_3 : i32} = z_9", TypeError, "2:1-3: `z_9` is not bound"),
    ("let {y_3 : f32} = x_1", TypeError, "`y_3` is declared as f32, but is given i32"),
    ("let {y_3 : i32} = add32(x_1, 1i64)", TypeError, "cannot take (i32, i64)"),
    ("let {y_3 : i32} = x_1[0i64]", TypeError, "expected an array, found i32"),
    (r"let {y_3 : i32} = redomap(2i64, {}, nilFn, {nilFn, {0i32}})", TypeError, "too few parameters or results"),
];

const PROGRAMS: [(&str, Code, &str); 5] = [
    ("def main x = x", SyntaxError, "1:1-3: expected `fun` or `entry`, found `def`"),
    ("fun f_1 () : {} = { {} } fun f_1 () : {} = { {} }", TypeError, "`f_1` is defined twice"),
    (r#"types { type "t" = record { a: opaque "t" } }"#, TypeError, "`t` is not declared, or contains itself"),
    (r#"entry("e", {x: i32}, {}) entry_e () : {} = { {} }"#, TypeError, "more components than its function"),
    ("fun f_1 (c_1 : unit, a_2 : acc(c_1, [2i64], {i32})) : {} = { {} }", Unsupported, "takes or gives an accumulator"),
];

fn assert_refused(text: &str, code: Code, message: &str) {
    let error = &load(text).unwrap_err()[0];
    assert!(error.code == code && error.to_string().contains(message), "expected {code}, {message}; got {error:?}");
}

#[test]
fn errors_have_their_place_and_cause() {
    for (statement, code, message) in STATEMENTS {
        assert_refused(&format!("fun f_1 (x_1 : i32) : {{}} = {{\n{statement}\nin {{}} }}"), code, message);
    }
    PROGRAMS.into_iter().for_each(|(text, code, message)| assert_refused(text, code, message));
}

#[test]
fn a_place_in_generated_text_is_not_given_as_one_in_the_source() {
    let error = read("x.fut", "\n\nsegmap", Some("")).unwrap_err();
    assert_eq!(error.location, None);
    assert!(error.message.contains("at line 3 of what `futhark dev -s` prints for x.fut"), "{error}");
}

#[test]
fn truncated_text_is_a_syntax_error_or_a_shorter_program() {
    let text = file("samples/0.27.1/call_locations.fut_soacs") + &file("samples/0.25.32/histogram_pairs.fut_soacs");
    for text in text.split("types {  }").chain([&*file("samples/0.27.1/entry_results.fut_soacs")]) {
        for (end, _) in text.char_indices() {
            match load(&text[..end]) {
                Ok(_) => assert!(text[..end].trim_end().chars().last().is_none_or(|last| last == '}')),
                Err(errors) => assert!(errors[0].code == SyntaxError && errors[0].location.is_some(), "{errors:?}"),
            }
        }
    }
}

/// Swaps words for others that end alike, so that much of the damage gets past the parser.
#[test]
fn damaged_text_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let samples = ["0.25.27/arrays", "0.25.27/constants", "0.27.1/flatmap_segments", "0.27.1/scatter_accumulators"];
    for sample in samples {
        let text = file(format!("samples/{sample}.fut_soacs"));
        let items: Vec<_> = text.split("\n\n").collect();
        let mut refused = 0;
        for _ in 0..300 {
            let item = if sample.ends_with("constants") { &text } else { items[random.usize(1..items.len())] };
            let mut words: Vec<_> = item.split_inclusive([' ', ',', '{', '}', '[', ']', '(', ')']).collect();
            words.retain(|word| *word != " ");
            let mut pick = || random.usize(..words.len().max(1));
            let (to, from) = (pick(), pick());
            let like = words.iter().cycle().skip(from).find(|word| word.chars().last() == words[to].chars().last());
            if let Some(&word) = like {
                words[to] = word;
            }
            refused += usize::from(load(&[items[0], "\n", &words.join(" ")].concat()).is_err());
        }
        assert!(refused > 100, "{sample}: {refused}");
    }
}

#[test]
fn depth_and_rank_are_limited() {
    on_compiler_stack(|| {
        let nest = |depth: usize| {
            let (open, close) = ("let {} = if true then {} else { ", " in {} } : {}");
            format!(
                "fun f_1 () : {{}} = {{ {}let {{y_1 : i32}} = 0i32{} in {{}} }}",
                open.repeat(depth),
                close.repeat(depth)
            )
        };
        assert!(load(&nest(NESTING_LIMIT - 1)).is_ok());
        assert_refused(&nest(100_000), LimitExceeded, "levels deep");
        let cases = "case {0i32} -> {} ".repeat(10 * NESTING_LIMIT);
        let long_match = format!(
            "fun f_1 (x_1 : i32) : {{}} = {{ let {{}} = match {{x_1}} {cases} default -> {{}} : {{}} in {{}} }}"
        );
        assert_refused(&long_match, LimitExceeded, "levels deep");
        assert_refused(
            &format!("fun f_1 (x_1 : {}i32) : {{}} = {{ {{}} }}", "[1i64]".repeat(256)),
            LimitExceeded,
            "255 axes",
        );
    });
}
