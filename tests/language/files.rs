//! Files as people save them, imports, and what the syntax tree keeps.

use kenaz::error::{Code, Error};
use kenaz::front;
use kenaz::front::syntax::{self, File};
use kenaz::ir::Program;

use crate::{only_error, read, run, source};

fn read_files(files: &[(&str, &str)]) -> Result<Program, Vec<Error>> {
    front::read(&source(files[0].0, files[0].1), &mut |_, path| {
        let found = files.iter().find(|(name, _)| *name == path);
        found.map(|(name, text)| source(name, text)).ok_or_else(|| Error::new(Code::BadRequest, "no such file"))
    })
}

#[test]
fn a_saved_file_gives_the_clean_files_result() {
    let text = "\u{feff}// café\r\n\r\nentry f(größe: i32) -> i32 {\r\n\tgröße / (größe - 1)\r\n}\r\n";
    let program = read("a.kz", text).unwrap();
    assert_eq!(run(&program, "f", "2").unwrap(), "2i32");
    assert_eq!(run(&program, "f", "1").unwrap_err().to_string(), "a.kz:4:2-20: division by zero");
    let program = read("a.kz", &text.replace("\r\n", "\r")).unwrap();
    assert_eq!(run(&program, "f", "1").unwrap_err().to_string(), "a.kz:4:2-20: division by zero");
    assert_eq!(read("a.json", "\u{feff}{\"version\": 1,\r\n\"items\": []}"), Ok(Program::default()));
}

#[test]
fn imports_share_functions_and_constants_but_not_entries() {
    let program = read_files(&[
        ("main.kz", r#"import "a.kz"; import "b.json"; entry f(x: i64) -> i64 { twice(x) + K } fn one() -> i64 { 1 }"#),
        ("a.kz", r#"import "main.kz"; entry twice(x: i64) -> i64 { 2 * x * one() }"#),
        ("b.json", r#"{"version": 1, "items": [{"constant": {"name": "K", "value": 100}}]}"#),
    ]);
    let program = program.unwrap();
    assert_eq!((run(&program, "f", "4").unwrap().as_str(), program.entries.len()), ("108i64", 1));
}

#[test]
fn faults_of_imports_are_placed() {
    let library = "fn g() {}\nfn h<T>(x: T) -> T { x + true }";
    for (main, expected) in [
        (r#"import "none.kz";"#, "main.kz:1:1-17: no such file"),
        (r#"import "c.fut";"#, "main.kz:1:1-15: cannot import c.fut: only Kenaz text and JSON IR can be imported"),
        (r#"import "a.kz"; import "b.kz"; fn f() { g() }"#, "main.kz:1:40-40: `g` is defined in both a.kz and b.kz"),
        (
            r#"import "a.kz"; fn f() { h(1i8); }"#,
            "a.kz:2:22-29: `+` does not apply to i8 and bool; convert one of them with `as`",
        ),
    ] {
        let errors = read_files(&[("main.kz", main), ("a.kz", library), ("b.kz", library), ("c.fut", "")]).unwrap_err();
        assert_eq!(errors[0].to_string(), expected);
    }
}

#[test]
fn an_error_in_an_inlined_function_names_the_call() {
    let error = only_error("a.kz", "fn h<T>(x: T) -> T { -x }\nfn f() { h(true); }");
    let frames: Vec<_> = error.location.as_ref().unwrap().frames().map(ToString::to_string).collect();
    assert_eq!(frames, ["a.kz:1:22-23", "a.kz:2:10-16"]);
}

#[test]
fn the_tree_keeps_comments_and_what_lies_around_an_error() {
    let text = "// one\nfn f() { let a = ; let b = 1; } // two\nfn g() {}";
    let (module, errors) = syntax::parse(&File::new("a.kz", text), text);
    let comments: Vec<_> = module.comments.iter().map(|span| &text[span.start as usize..span.end as usize]).collect();
    assert_eq!((comments, errors.len()), (vec!["// one", "// two"], 1));
    assert_eq!(syntax::print(&module), "fn f() {\n    ?;\n    let b = 1;\n}\n\nfn g() {}\n");
}

#[test]
fn damaged_programs_get_a_verdict() {
    let mut random = fastrand::Rng::with_seed(7);
    let files = ["arrays", "control", "core", "functions", "procedures", "scalars"];
    let texts = files.map(|name| std::fs::read_to_string(format!("tests/language/cases/{name}.kz")).unwrap());
    let words = regex_lite::Regex::new(r#"//.*|"[^"]*"|\w+|\.\.\+?|[-=<>:!|&*]+|\S"#).unwrap();
    let programs = texts.iter().flat_map(|text| text.split("// ---"));
    let programs: Vec<Vec<_>> = programs
        .map(|text| words.find_iter(text).map(|word| word.as_str()).filter(|word| !word.starts_with("//")).collect())
        .collect();
    for _ in 0..2000 {
        let mut words = random.choice(&programs).unwrap().clone();
        let (to, from) = (random.usize(..words.len()), random.usize(..words.len()));
        let alike =
            |word: &&str| word.starts_with(char::is_alphanumeric) == words[to].starts_with(char::is_alphanumeric);
        words[to] = words[from..].iter().copied().find(alike).unwrap_or_default();
        let text = words.join(" ").replace(" . ", ".");
        if let Err(errors) = crate::on_compiler_stack(|| read("a.kz", &text)) {
            assert!(!errors.is_empty() && errors.iter().all(|error| error.code != Code::Internal), "{text}");
        }
    }
}
