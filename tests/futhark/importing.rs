//! What valid IR text becomes. `samples/VERSION/NAME.fut_soacs` is what that version prints for `samples/NAME.fut`.

use kenaz::front::futhark::read;
use kenaz::interpret::Settings;
use kenaz::ir::*;

use crate::cases::{self, Case, Expected};
use crate::{file, load};

/// The samples of 0.25.32 are made from the cases that every target runs.
fn source(version: &str, name: &str) -> String {
    file(format!("{}/{name}.fut", if version == "0.25.32" { "../futhark_cases" } else { "samples" }))
}

fn sample(version: &str, name: &str) -> Program {
    let (text, source) = (file(format!("samples/{version}/{name}.fut_soacs")), source(version, name));
    let program = read(&format!("{name}.fut"), &text, Some(&source)).unwrap();
    assert_eq!(kenaz::check::check(&program), Ok(()), "{version} {name}");
    program
}

fn function<'a>(program: &'a Program, name: &str) -> &'a Function {
    program.functions.iter().find(|function| function.name == name).unwrap()
}

fn statements(function: &Function, wanted: fn(&Op) -> bool) -> Vec<&Statement> {
    let mut found = Vec::new();
    function.body.each_statement(&mut |statement| found.extend(wanted(&statement.op).then_some(statement)));
    found
}

fn assert_gives(program: &Program, entry: &str, input: &str, output: &str, settings: &Settings) {
    let case = Case { entry: entry.into(), input: input.into(), expected: Expected::Output(output.into()) };
    assert_eq!(cases::run(program, &case, settings), Ok(()));
}

#[test]
fn samples_give_their_expected_results() {
    for version in ["0.25.27", "0.25.32", "0.27.1"] {
        for path in crate::support::files(format!("tests/futhark/samples/{version}")) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let program = sample(version, name);
            let cases = cases::cases(&source(version, name));
            assert!(!cases.is_empty(), "{name} has no cases");
            for case in cases {
                let outcome = cases::run(&program, &case, &Settings::default());
                assert_eq!(outcome, Ok(()), "{version} {name}: {} of {}", case.entry, case.input);
            }
            for function in &program.functions {
                assert!(statements(function, |_| true).iter().all(|statement| statement.origin.is_some()));
            }
        }
    }
}

#[test]
fn the_documented_example_runs() {
    let page = file("../../docs/futhark.md");
    let example = page.split("```fut_soacs").nth(1).unwrap().split("```").next().unwrap();
    assert_gives(&load(example).unwrap(), "main", "[1, 2, 3]", "[1, 4, 9]", &Settings::default());
}

#[test]
fn a_user_parameter_can_be_set() {
    let settings = Settings { tunables: [("step".into(), 2)].into(), ..Settings::default() };
    assert_gives(&sample("0.27.1", "user_param"), "stride", "[1, 2, 3, 4, 5]", "[1, 3, 5]", &settings);
}

#[test]
fn an_entry_point_fetches_only_the_constants_that_it_needs() {
    let program = sample("0.25.27", "constants");
    let constants = |entry| function(&program, entry).body.callees().into_iter().filter(|&id| program[id].constant);
    let [square, through_calls, neither] = ["square", "through_calls", "neither"].map(|e| Vec::from_iter(constants(e)));
    assert_eq!([square.len(), through_calls.len(), neither.len()], [1, 1, 0]);
    assert_ne!(square, through_calls);
}

#[test]
fn only_a_row_that_is_consumed_is_copied() {
    let program = load(
        r#"entry("main", {xs: *[][]i32, ys: [][]i32}, {[][]i32})
        entry_main (xs_1 : *[2i64][2i64]i32, ys_2 : [2i64][2i64]i32) : {[2i64][2i64]i32} = {
          let {zs_3 : [2i64][2i64]i32} = map(2i64, {xs_1, ys_2}, \ {x_4 : [2i64]i32, y_5 : [2i64]i32} : {[2i64]i32} ->
            let {v_6 : i32} = y_5[1i64]
            let {z_7 : [2i64]i32} = x_4 with [0i64] = v_6
            in {z_7})
          in {zs_3} }"#,
    )
    .unwrap();
    assert_eq!(statements(&program.functions[0], |op| matches!(op, Op::Copy(_))).len(), 1);
    assert_gives(&program, "main", "[[1, 2], [3, 4]] [[5, 6], [7, 8]]", "[[6, 2], [8, 4]]", &Settings::default());
}

#[test]
fn sizes_are_taken_from_arrays() {
    let program = sample("0.25.27", "arrays");
    let doubling = function(&program, "doubling");
    assert_eq!(doubling.results, [Type::array(Prim::I32, 1)]);
    let Op::Loop(repeat) = &statements(doubling, |op| matches!(op, Op::Loop(_)))[0].op else { unreachable!() };
    assert_eq!(repeat.params.len(), 1);
}

#[test]
fn one_entry_point_can_call_another() {
    let program = load(
        r#"entry("tail", {xs: []i32}, {[]i32}) entry_tail (n_1 : i64, xs_2 : [n_1]i32) : {i64, [?0]i32} = {
          let {m_3 : i64} = sub64(n_1, 1i64)
          let {ys_4 : [m_3]i32} = xs_2[1i64 :+ m_3 * 1i64]
          in {m_3, ys_4} }
        entry("main", {xs: []i32}, {i64}) entry_main (n_1 : i64, xs_2 : [n_1]i32) : {i64} = {
          let {m_3 : i64, ys_4 : [m_3]i32} = apply entry_tail(n_1, xs_2) : {i64, [?0]i32}
          in {m_3} }"#,
    );
    assert_gives(&program.unwrap(), "main", "[1, 2, 3]", "2i64", &Settings::default());
}

#[test]
fn a_loop_may_have_a_condition_that_never_changes() {
    let program = load(
        r#"entry("main", {go: bool}, {i32}) entry_main (go_1 : bool) : {i32} = {
          let {x_2 : i32} = loop {x_3 : i32} = {5i32} while go_1 do { {0i32} }
          in {x_2} }"#,
    );
    assert_gives(&program.unwrap(), "main", "false", "5", &Settings::default());
}

#[test]
fn statements_are_placed_in_the_source() {
    let place = |program: &Program, name, wanted| {
        let origin = statements(function(program, name), wanted)[0].origin.clone().unwrap();
        origin.frames().map(ToString::to_string).collect::<Vec<_>>()
    };
    let (sweep, assert) = (|op: &Op| matches!(op, Op::Sweep(_)), |op: &Op| matches!(op, Op::Assert { .. }));
    let frames = ["6:40-44", "8:45-54", "10:43-52"].map(|range| format!("call_locations.fut:{range}"));
    assert_eq!(place(&sample("0.27.1", "call_locations"), "main", assert), frames);

    // This version prints places for asserts alone.
    let arrays = sample("0.25.27", "arrays");
    assert_eq!(place(&arrays, "marked_rows", sweep), ["arrays.fut:65:71-91"]);
    assert_eq!(place(&arrays, "scan_and_product", sweep), ["arrays.fut:80:7-22"]);
    let bare = load("fun f_1 () : {} = {\n  let {a_1 : [2i64]i32} = replicate([2i64], 0i32) in {} }").unwrap();
    assert_eq!(place(&bare, "f_1", sweep), ["test.fut_soacs:2:3-5"]);
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let text = file("samples/0.25.27/arrays.fut_soacs");
    assert_eq!(load(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), load(&text).unwrap());
}

#[test]
fn odd_names_and_escapes_are_read() {
    let program = load(
        r#"fun +++_9 (0_1 : i64, d<{(+) x <{y}> 2}>_2 : i64, *_lhs₀_3 : bool) : {} = { -- a comment
          let {c_4 : unit} = #[a(b, 1)] assert(*_lhs₀_3, {"\8804\&1\t\"\\\SOH\SO", 0_1 : i64}, "a-b:c.fut:1:2-3:4")
          in {} }"#,
    );
    let statement = &program.unwrap().functions[0].body.statements[0];
    let Op::Assert { message, .. } = &statement.op else { unreachable!() };
    assert_eq!(message, &[MessagePart::Text("≤1\t\"\\\u{1}\u{e}".into()), MessagePart::Value(Var(0).into())]);
    assert_eq!(statement.origin.as_ref().unwrap().to_string(), "a-b:c.fut:1:2-3:3");
}
