//! Programs that say in their comments what they should do. A line of `// ---` separates two programs in a file.
//!
//! - `//! CODE: TEXT` expects an error on this line, whose message holds the text.
//! - `//= ENTRY ARGUMENTS => RESULTS` expects these results.
//! - `//= ENTRY ARGUMENTS => CODE: TEXT` expects the call to fail on this line.

use std::fs;

use kenaz::error::Error;
use kenaz::front::syntax::{self, File};
use kenaz::ir::{Op, Program};

use crate::round_trip::round_trip_stages;
use crate::{on_compiler_stack, read, run};

#[test]
fn cases_do_what_they_say() {
    let mut faults = Vec::new();
    for file in fs::read_dir("tests/language/cases").unwrap() {
        let path = file.unwrap().path();
        let (text, mut lines) = (fs::read_to_string(&path).unwrap(), 0);
        for program in text.split("// ---") {
            faults.extend(on_compiler_stack(|| check(path.to_str().unwrap(), &("\n".repeat(lines) + program))));
            lines += program.matches('\n').count();
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn code_in_the_manual_does_what_it_says() {
    let mut faults = Vec::new();
    for page in ["docs/language.md", "docs/ir.md"] {
        let text = fs::read_to_string(page).unwrap();
        let blocks: Vec<_> =
            text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
        assert!(blocks.len() > 3);
        for (index, &(language, code)) in blocks.iter().enumerate() {
            if language == "kz" || language == "json" {
                faults.extend(on_compiler_stack(|| check(&format!("{page}-{index}.{language}"), code)));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn examples_give_right_results() {
    for (file, entry, arguments, results) in [
        ("dot.kz", "dot", "[1, 2, 3] [4, 5, 6]", "32.0f32"),
        ("dot.json", "dot", "[1, 2, 3] [4, 5, 6]", "32.0f32"),
        ("mandelbrot.kz", "mandelbrot", "2 3 20", "[[1i32, 3i32, 20i32], [20i32, 20i32, 20i32]]"),
        ("matmul.kz", "matmul", "[[1, 2], [3, 4]] [[5], [6]]", "[[17.0f32], [39.0f32]]"),
        ("histogram.kz", "counts", "2 0 1 [0.1, 0.5, 0.9, 1.0, -0.1]", "[1i32, 2i32]"),
        ("smooth.kz", "smooth", "[[3, 6, 0]]", "[[4.0f32, 3.0f32, 2.0f32]]"),
    ] {
        let program = read(file, &fs::read_to_string(format!("examples/{file}")).unwrap()).unwrap();
        assert_eq!(run(&program, entry, arguments).unwrap(), results, "{file}");
        on_compiler_stack(|| round_trip_stages(&program)).unwrap();
    }
}

#[test]
fn checks_are_left_out_where_they_are_not_wanted_or_needed() {
    for (body, asserts, branches) in [
        ("xs[i] / i", 2, 0),
        ("unchecked { xs[i] / i }", 0, 0),
        ("let get = |j| xs[j]; unchecked { get(i) }", 1, 0),
        ("sum(map(|a, b| a + b / 2, xs, iota(n)))", 0, 0),
        ("len(filter(|x| xs[x] > 0, xs))", 1, 1),
        // The size of a row is hoisted in the first, and taken from the first row in the second.
        ("len(map(|x| replicate(i * 2 + 1, x), xs))", 1, 0),
        ("len(map(|x| iota(x), xs))", 3, 1),
    ] {
        let program = read("a.kz", &format!("entry f(xs: [n]i64, i: i64) -> i64 {{ {body} }}")).unwrap();
        let mut found = (0, 0);
        program.functions[0].body.each_statement(&mut |statement| {
            found.0 += usize::from(matches!(statement.op, Op::Assert { .. }));
            found.1 += usize::from(matches!(statement.op, Op::If { .. }));
        });
        assert_eq!(found, (asserts, branches), "{body}");
    }
}

/// The ways in which a program does not do what it says.
fn check(name: &str, text: &str) -> Vec<String> {
    let marks = |mark| (1..).zip(text.lines()).filter_map(move |(line, text)| Some((line, text.split_once(mark)?.1)));
    let program = read(name, text);
    let errors = program.as_ref().err().map_or(&[][..], |errors| errors);
    let unexpected = errors.iter().filter(|error| !marks("//! ").any(|(line, mark)| matches(error, line, mark)));
    let missing = marks("//! ").filter(|&(line, mark)| !errors.iter().any(|error| matches(error, line, mark)));
    let mut faults: Vec<_> = unexpected.map(|error| format!("{name}: unexpected {}: {error}", error.code)).collect();
    faults.extend(missing.map(|(line, mark)| format!("{name}:{line}: missing {mark}")));
    let Ok(program) = program else { return faults };
    faults.extend(round_trip_stages(&program).err().map(|fault| format!("{name}: {fault}")));
    let respelt = if name.ends_with(".kz") { respell(text) } else { Vec::new() };
    for (line, mark) in marks("//= ") {
        let (call, expected) = mark.split_once(" => ").unwrap();
        let (entry, arguments) = call.split_once(' ').unwrap_or((call, ""));
        let outcome = run(&program, entry, arguments);
        if !outcome.as_ref().map_or_else(|error| matches(error, line, expected), |results| results == expected) {
            faults.push(format!(
                "{name}:{line}: got {:?}",
                outcome.as_ref().map_err(|error| format!("{}: {error}", error.code))
            ));
        }
        for other in &respelt {
            let message = |error: Error| error.message;
            assert_eq!(
                run(other, entry, arguments).map_err(message),
                outcome.clone().map_err(message),
                "{name}:{line}"
            );
        }
    }
    faults
}

fn matches(error: &Error, line: u32, mark: &str) -> bool {
    let (code, text) = mark.split_once(": ").unwrap_or_default();
    error.code.to_string() == code
        && error.message.contains(text)
        && error.location.as_ref().is_some_and(|at| at.line == line)
}

/// The program after its syntax tree has been printed, as text and as JSON.
fn respell(text: &str) -> Vec<Program> {
    let (module, _) = syntax::parse(&File::new("a.kz", text), text);
    let forms = [("a.kz", syntax::print(&module)), ("a.json", syntax::json::print(&module))];
    forms.iter().map(|(name, text)| read(name, text).unwrap_or_else(|errors| panic!("{errors:?} in {text}"))).collect()
}
