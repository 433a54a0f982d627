//! The manual's examples, which call a library from C and through PyPI's `futhark-ffi`.

use crate::harness::*;

/// Saves the manual's code in a language as `file`, then runs the console example that follows it.
fn follow_the_manual(language: &str, file: &str) {
    let place = Place::new();
    place.copy("examples/dot.kz");
    let manual = place.read(place.copy("docs/library.md"));
    let (code, rest) = manual.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap();
    place.write(file, code);
    let console = rest.split_once("```console\n").unwrap().1.split_once("```").unwrap().0;
    let (commands, output): (Vec<_>, Vec<_>) = console.lines().partition(|line| line.starts_with("$ "));
    let script: Vec<_> = commands.iter().map(|command| &command[2..]).collect();
    assert_eq!(place.run(&script.join("\n")).lines().collect::<Vec<_>>(), output);
}

#[test]
fn from_c() {
    follow_the_manual("c", "main.c");
}

#[test]
fn from_python() {
    if has_tool("build_futhark_ffi") {
        follow_the_manual("python", "main.py");
    }
}

#[test]
fn futhark_ffi_handles_several_results_stored_values_and_errors() {
    if !has_tool("build_futhark_ffi") {
        return;
    }
    let place = Place::with_library("tests/library/opaques.kz", "c --abi 0.25");
    place.copy("tests/library/opaques.py");
    place.run("CFLAGS=-O0 build_futhark_ffi lib; python3 opaques.py");
}
