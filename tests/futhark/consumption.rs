//! The checker's rules on aliases and consumption, with cases in Futhark's IR text, which spells out every type.

use std::fmt::Write;

use kenaz::check::Aliases;
use kenaz::error::{Code, Error};
use kenaz::ir::{FunctionId, Program, Var};

use crate::{file, load};

const LIBRARY: &str = "
fun take_99 (a_1 : *A, b_2 : A) : {A} = { {a_1} }
fun twice_98 () : {A, A} = { let {a_1 : A} = replicate([2i64], 0i32) in {a_1, a_1} }
fun rotate_97 (stop_1 : bool, a_2 : A, b_3 : A, c_4 : A) : {A} = {
  let {r_5 : A} = if stop_1 then {a_2} else {
    let {s_6 : A} = apply rotate_97(stop_1, b_3, c_4, a_2) : {A} in {s_6} } : {A}
  in {r_5} }
fun constant_96 () : {A} = { {table_9} }";

fn function_of(body: &str) -> Result<Program, Vec<Error>> {
    let text = format!(
        r#"let {{table_9 : A}} = replicate([2i64], 0i32)
        entry("test", {{own: *[]i32, other: *[]i32, lent: []i32, c: bool, n: i64}}, {{}})
        entry_test (own_1 : *A, other_2 : *A, lent_3 : A, c_4 : bool, n_5 : i64) : {{}} = {{ {body} in {{}} }}
        {LIBRARY}"#
    );
    load(&text.replace('A', "[2i64]i32"))
}

#[test]
fn cases_are_judged_as_expected() {
    for case in file("consumption.txt").split("\n== ").skip(1) {
        let (expected, body) = case.split_once('\n').unwrap();
        let verdict = function_of(body).map_or_else(
            |errors| {
                assert!(errors.len() == 1 && errors[0].code == Code::TypeError, "{case}\n{errors:?}");
                errors[0].message.clone()
            },
            |_| "valid".into(),
        );
        assert!(verdict.contains(expected), "{case}\n{verdict}");
    }
}

#[test]
fn several_findings_are_gathered() {
    let errors = function_of(
        "let {a_10 : A} = lent_3 with [0i64] = 1i32
        let {b_11 : A} = own_1 with [0i64] = 1i32
        let {x_12 : i32} = own_1[0i64]",
    );
    assert_eq!(Vec::from_iter(errors.unwrap_err().iter().map(|error| error.location.as_ref().unwrap().line)), [3, 5]);
}

#[test]
fn the_analysis_says_what_is_consumed() {
    let program = function_of(
        "let {view_10 : A} = own_1[0i64 :+ 2i64 * 1i64]
        let {a_11 : A, b_12 : A} = loop {p_13 : A, q_14 : A} = {view_10, other_2} for i_15:i64 < n_5 do {
          let {next_16 : A} = p_13 with [0i64] = 1i32
          in {next_16, q_14} }",
    )
    .unwrap();
    let (aliases, vars) = (Aliases::of(&program), &program.functions[0].vars);
    let consumed = aliases.consumed(FunctionId(0));
    let names = |test: &dyn Fn(Var) -> bool| -> Vec<_> {
        (0..vars.count() as u32)
            .map(Var)
            .filter(|&var| test(var))
            .map(|var| vars[var].name.as_deref().unwrap())
            .collect()
    };
    assert_eq!(names(&|var| consumed.contains(var)), ["own", "view", "p", "next"]);
    assert_eq!(names(&|var| consumed.by_loop(var)), ["p"]);
}

/// With a set of aliases for each variable, these would take hours.
#[test]
fn long_chains_of_aliases_are_followed() {
    const LINKS: usize = 10_000;
    let links = [
        "let {f_#1 : A} = copy(other_2) let {x_#0 : A} = if c_4 then {f_#1} else {x_@0} : {A}",
        "let {x_#0 : A} = if c_4 then { let {f_#1 : A} = x_@0 with [0i64] = 1i32 in {f_#1} } else {x_@0} : {A}",
    ];
    for link in links {
        let mut body = "let {x_100 : A} = own_1".to_string();
        for at in 10..10 + LINKS {
            writeln!(body, " {}", link.replace('#', &(at + 1).to_string()).replace('@', &at.to_string())).unwrap();
        }
        write!(body, "let {{y_6 : A}} = x_{}0 with [0i64] = 1i32 let {{z_7 : i32}} = own_1[0i64]", 10 + LINKS).unwrap();
        let errors = function_of(&body).unwrap_err();
        assert!(errors.len() == 1 && errors[0].message.starts_with("`own` is used after"), "{errors:?}");
    }
}
