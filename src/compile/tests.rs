//! That the passes do their work. That they keep a program's meaning is for `tests/programs` and `tests/random`.

use super::*;
use crate::front::{self, Language, Source};
use crate::ir::{Op, Space};

fn prepare(target: Target, text: &str) -> (Program, Options) {
    let source = Source { language: Language::Kenaz, name: "test.kz".into(), text: text.into() };
    let program = front::read(&source, &mut |_, _| unreachable!("nothing is imported")).unwrap();
    (program, Options { target, capabilities: Capabilities::default(), entry: None, standalone: false })
}

fn operations(stage: Stage, target: Target, text: &str) -> Vec<Op> {
    let (program, options) = prepare(target, text);
    let mut found = Vec::new();
    for function in &run_to(stage, program, &options).unwrap().functions {
        function.body.each_statement(&mut |statement| found.push(statement.op.clone()));
    }
    found
}

fn count(stage: Stage, target: Target, text: &str, test: fn(&Op) -> bool) -> usize {
    operations(stage, target, text).iter().filter(|op| test(op)).count()
}

#[test]
fn producers_are_fused_into_their_consumers() {
    let sweeps = |text| count(Stage::Optimised, Target::C, text, |op| matches!(op, Op::Sweep(_)));
    assert_eq!(sweeps("entry f(xs: []f32) -> f32 { sum(map(sqrt, map((+ 1.0), xs))) }"), 1);
    assert_eq!(sweeps("entry f(a: [][]f32) -> [][]f32 { map(|r| map(exp, r), map(|r| map(sin, r), a)) }"), 2);
    // The second map needs the whole sum first.
    assert_eq!(sweeps("entry f(xs: []f32) -> []f32 { let ys = map(exp, xs); map((/ sum(ys)), ys) }"), 2);
}

#[test]
fn a_filter_stores_only_its_result() {
    let text = "entry f(xs: []i32) -> []i32 { filter((> 0), xs) }";
    assert_eq!(count(Stage::Planned, Target::C, text, |op| matches!(op, Op::Alloc { .. })), 1);
}

#[test]
fn only_checks_that_can_fail_remain() {
    let checks = |index: &str| {
        let text =
            format!("entry f(xs: [n]i32) -> []i32 {{ for _ in 0..9 with a = xs {{ tabulate(n, |i| a[{index}]) }} }}");
        count(Stage::Optimised, Target::C, &text, |op| matches!(op, Op::Assert { .. }))
    };
    for safe in [
        "i",
        "n - 1 - i",
        "max(0, i - 1)",
        "min(n - 1, i + 1)",
        "(i + 5) % n",
        "i / 2",
        "if i > 0 { i - 1 } else { 0 }",
    ] {
        assert_eq!(checks(safe), 0, "{safe}");
    }
    for risky in ["i + 1", "i - 1", "n - i", "2 * i", "min(n, i + 1)", "i * 4611686018427387904 % (n + 1)"] {
        assert_eq!(checks(risky), 1, "{risky}");
    }
}

#[test]
fn an_intermediate_is_released_before_the_next_is_made() {
    let text = "entry f(xs: []i32) -> []i32 { scan(+, 0, scan(max, 0, scan(+, 0, xs))) }";
    let events = operations(Stage::Planned, Target::C, text).into_iter().filter_map(|op| match op {
        Op::Alloc { space: Space::Global, .. } => Some('+'),
        Op::Release(_) => Some('-'),
        _ => None,
    });
    assert_eq!(events.collect::<String>(), "++-+-");
}

#[test]
fn a_loop_that_may_never_end_stays() {
    let text = "entry f(n: i64) -> i64 { while n > 0 {} n }";
    assert_eq!(count(Stage::Planned, Target::C, text, |op| matches!(op, Op::Loop(_))), 1);
}

#[test]
fn a_nest_of_maps_is_one_kernel() {
    let text = "entry f(n: i64) -> [][][]i64 { tabulate(n, |i| tabulate(n, |j| tabulate(n, |k| i * j - k))) }";
    for target in [Target::Cuda, Target::Opencl] {
        assert_eq!(count(Stage::Lowered, target, text, |op| matches!(op, Op::Launch { .. })), 1);
    }
}

#[test]
fn a_recursive_body_runs_on_the_host_with_a_warning() {
    let text =
        "fn g(n: i64) -> i64 { if n < 1 { 0 } else { g(n - 1) + 2 } }\nentry f(ns: []i64) -> []i64 { map(g, ns) }";
    let (program, options) = prepare(Target::Cuda, text);
    let generated = generate(program, &options).unwrap();
    assert_eq!(generated.device, None);
    assert!(
        matches!(&generated.warnings[..], [warning] if warning.starts_with("test.kz:2:") && warning.contains("on the host"))
    );
}
