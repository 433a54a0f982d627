//! What only the interpreter notices. `tests/programs` has the programs that are right.

use std::time::Instant;

use super::*;
use crate::front::{self, Language, Source};
use crate::value::text;

/// The results of `main`, or the code, line and message of its error.
fn outcome(text: &str, input: &str, settings: &Settings) -> String {
    let source = Source { language: Language::Kenaz, name: "test.kz".into(), text: text.into() };
    let program =
        front::read(&source, &mut |_, _| unreachable!()).unwrap_or_else(|errors| panic!("{text}: {errors:?}"));
    let arguments = text::read_arguments(input.as_bytes(), &program.entries[0].signature, &[]).unwrap();
    match run(&program, "main", arguments, settings) {
        Ok(results) => itertools::join(results.iter().map(text::write), " "),
        Err(Error { code, message, location }) => {
            format!("{code} {}: {}", location.unwrap().line, message.replace(BROKEN_PRECONDITION, "! "))
        }
    }
}

/// Runs the statements in a procedure that has an array `xs` of `[1, 2, 3, 4]` and its memory `m`, and gives `xs`.
fn in_procedure(statements: &str) -> String {
    let text = format!(
        "proc lowest(x: i64) -> i64 {{ shuffle_lane(x, 0) }} \
         unchecked entry proc main(xs: *[]i64) -> []i64 {{ let m = memory_of(xs);\n{statements}\nretain(xs); xs }}"
    );
    let settings = Settings { counted: true, warp_width: 4, ..Settings::default() };
    outcome(&text, "[1, 2, 3, 4]", &settings).replace("i64", "")
}

#[test]
fn broken_preconditions_of_arrays_are_errors_with_a_place() {
    for (body, expected) in [
        ("[xs[3]]", "index_out_of_bounds 2: ! index 3 is outside axis 0 of an array of shape [3]"),
        (
            "copy(xs[1..+3 by -1])",
            "index_out_of_bounds 2: ! the slice of 3 from 1 by -1 is outside axis 0 of an array of shape [3]",
        ),
        ("xs[1..+9][0..+2]", "[2i64, 3i64]"),
        ("xs[7..+9 by -2][3..+1]", "[2i64]"),
        ("[transpose(reshape(xs, 1, 3)[0..+2, 1..+3])[1, 0]]", "[3i64]"),
        (
            "[transpose(reshape(xs, 3, 1)[0..+2, 0..+2])[1, 0]]",
            "index_out_of_bounds 2: ! the slice of 2 from 0 by 1 is outside axis 1 of an array of shape [3, 1]",
        ),
        (
            "[xs[0..+2][0..+3][2]]",
            "index_out_of_bounds 2: ! the slice of 3 from 0 by 1 is outside axis 0 of an array of shape [2]",
        ),
        ("reshape(xs, 1, 3)[5][0..+0]", "empty([0]i64)"),
        ("[reshape(xs, 1, 3)[5][0]]", "index_out_of_bounds 2: ! index 5 is outside axis 0 of an array of shape [1, 3]"),
        ("copy(xs)[3 := 0]", "index_out_of_bounds 2: ! index 3 is outside axis 0 of an array of shape [3]"),
        ("xs[99..+0]", "empty([0]i64)"),
        ("copy(xs)[0..+2 := xs]", "size_mismatch 2: ! expected shape [2], found [3]"),
        ("reshape(xs, xs[1])", "size_mismatch 2: ! shape [3] cannot become [2]"),
        ("scratch(i64, -xs[0])", "size_mismatch 2: ! shape [-1] has a negative size"),
        ("sweep(2, |i| xs[0..+i], rows(0))[1]", "size_mismatch 2: ! expected shape [0], found [1]"),
        ("copy(xs)[0..+3 by 0][1 := 9]", "[1i64, 9i64, 1i64]"),
    ] {
        let text = format!("unchecked entry main(xs: []i64) -> []i64 {{\n{body} }}");
        assert_eq!(outcome(&text, "[1, 2, 3]", &Settings::default()), expected, "{body}");
    }
}

#[test]
fn messages_show_scalars_in_their_shortest_form() {
    let text = r#"entry main(x: f32) -> f32 { assert(x < 0, x, " ", 2.0, " ", 255u8, " ", true, " ", -f64.inf); x }"#;
    assert_eq!(outcome(text, "0.1", &Settings::default()), "assertion_failed 1: 0.1 2 255 true -inf");
}

#[test]
fn limits_end_a_call() {
    let settings = Settings::default;
    let endless = "fn down(n: i64) -> i64 { down(n + 1) + 1 } entry main(n: i64) -> i64 { down(n) }";
    assert_eq!(outcome(endless, "0", &settings()), "limit_exceeded 1: calls nest more than 100000 deep");
    let unbounded = Settings { depth_limit: usize::MAX, ..settings() };
    assert_eq!(
        outcome(endless, "0", &unbounded),
        "limit_exceeded 1: calls nest too deeply for the interpreter's stack"
    );

    let wide = "entry main(n: i64) -> i64 { sweep(n, |i| i, operator(+, 0i64)) }";
    let late = Settings { deadline: Some(Instant::now()), ..settings() };
    assert_eq!(outcome(wide, "1_000_000_000_000", &late), "timeout 1: the call did not finish in time");

    let churn = "entry main(n: i64) -> i64 { for _ in 0..100 with total = 0i64 { total + len(copy(iota(n))) } }";
    let small = Settings { memory_limit: 10_000, ..settings() };
    assert_eq!(outcome(churn, "100", &small), "10000i64");
    assert!(outcome(churn, "2000", &small).starts_with("out_of_memory 1: cannot allocate 16000 bytes"));
}

#[test]
fn updates_and_views_copy_nothing() {
    let text = "entry main(n: i64) -> i64 {
        var xs = scratch(i64, n);
        for i in 0..n { xs[i] = i; }
        transpose(reshape(xs, 10, n / 10))[1.., 2][0]
    }";
    assert_eq!(outcome(text, "10000", &Settings { memory_limit: 100_000, ..Settings::default() }), "2001i64");
}

#[test]
fn settings_describe_the_machine() {
    let text = r#"entry proc main() -> (i64, i64, i64) { (tunable("a", 1), tunable("b", 2), cores()) }"#;
    let settings = Settings { tunables: [("b".into(), 7)].into(), ..Settings::default() };
    assert_eq!(outcome(text, "", &settings), "1i64 7i64 3i64");
}

#[test]
fn memory_is_checked_and_counted() {
    for (statements, expected) in [
        ("store(m, 9, 0, false); store(m, 1, load(m, 2, 2)); store(m, 3, load(table(7i64, 8), 1));", "[1, 3, 4, 8]"),
        ("transfer(m, 0, m, 2, 2); transfer(m, 99, m, 99, 0);", "[3, 4, 3, 4]"),
        (
            "atomic_max(m, 0, 5); store(m, 1, compare_exchange(m, 2, 3, 9)); compare_exchange(m, 3, 0, 9);",
            "[5, 3, 9, 4]",
        ),
        ("let t = alloc_global(i64, 1); retain(t); release(t); load(t, 0); release(t);", "[1, 2, 3, 4]"),
        ("load(m, 3, 2);", "index_out_of_bounds 2: ! offset 3, count 2 is outside memory of 4 elements"),
        ("transfer(m, 0, m, 1, 2);", "index_out_of_bounds 2: ! 2 elements at 1 overlap their copy at 0"),
        ("let t = alloc_global(i64, 1); release(t); load(t, 0);", "crashed 2: ! memory is used after its last"),
        ("alloc_global(f32, 5);", "crashed 2: ! memory of 5 f32 is never released"),
        ("retain(m);", "crashed 1: ! memory of 4  is never released"),
        ("retain(m); release(m); retain(m); release(m); release(m);", "crashed 3: ! memory is used after its last"),
    ] {
        let found = in_procedure(statements);
        assert!(found.starts_with(expected), "{statements}: {found}");
    }
    let borrowed = "entry proc main(xs: []i64) -> []i64 { xs }";
    assert_eq!(outcome(borrowed, "[1]", &Settings::default()), "[1i64]");
    assert!(
        outcome(borrowed, "[1]", &Settings { counted: true, ..Settings::default() }).contains("too few references")
    );
}

#[test]
fn threads_meet_at_barriers_and_shuffles() {
    for (grid, body, expected) in [
        ("0, 4", "store(m, 99, 0);", "[1, 2, 3, 4]"),
        (
            "(1, 2), (1, 1, 2)",
            "store(m, block_index(1) * 2 + thread_index(2), grid_size(1) * 10 + block_index(1));",
            "[20, 20, 21, 21]",
        ),
        ("2, 3", "forall_grid(4, |i| { store(m, i, block_index(0)); });", "[0, 0, 0, 1]"),
        ("1, 8", "forall_warp(3, |i| { barrier_warp(); atomic_add(m, i, t); });", "[7, 24, 9, 4]"),
        (
            "1, 4",
            "let s = alloc_shared(i64, 4); store(s, t, t); barrier_block(); store(m, t, load(s, 3 - t));",
            "[3, 2, 1, 0]",
        ),
        ("1, 4", "store(m, t, shuffle_up(t, 1) * 10 + shuffle_down(t, 2));", "[2, 3, 12, 23]"),
        ("1, 6", "let low = lowest(t); if t >= 2 { store(m, t - 2, low); }", "[0, 0, 4, 4]"),
        ("1, 8", "var x = t; for _ in 0..t / 4 + 1 { x += shuffle_xor(x, 1); } store(m, t / 2, x);", "[1, 5, 18, 26]"),
        ("1, 8", "if t < 4 { barrier_block(); }", "crashed 2: ! only 4 of the 8 threads of a block reach this barrier"),
        ("1, 8", "if t < 6 { lowest(t); }", "crashed 1: ! only 2 of the 4 threads of a warp reach this shuffle"),
        ("1, 1", "load(m, 1, 2);", "crashed 2: ! a vector of 2 lanes is not aligned at offset 1"),
        (
            "1, 1",
            "alloc_shared(u8, 50000);",
            "limit_exceeded 2: a block needs 50000 bytes of shared memory, but can have 49152",
        ),
    ] {
        let launch = format!(r#"launch("test", {grid}, || {{ let t = thread_index(0); {body} }});"#);
        assert_eq!(in_procedure(&launch), expected, "{body}");
    }
}
