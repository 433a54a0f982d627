//! Futhark as a toolchain, and Kenaz under Futhark's tools.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::harness::*;

fn futhark() -> Option<PathBuf> {
    has("Futhark").then(|| kenaz::build::Futhark::find().unwrap().path)
}

#[test]
fn futhark_test_passes_the_cases() {
    let Some(futhark) = futhark() else { return };
    let place = Place::new();
    for case in files("tests/futhark_cases") {
        place.write(&format!("cases/{}", case.file_name().unwrap().display()), fs::read(&case).unwrap());
    }
    place.write("cases/type_error.fut", "-- ==\n-- error: Cannot apply\nentry main (x: i32) = x + true\n");
    for target in compiled_targets() {
        let flags = [format!("--futhark={KENAZ}"), format!("--backend={target}")];
        assert!(
            finish(place.command(&futhark).args(["test", "-c", "cases"]).args(flags), "").success().contains("passed")
        );
    }
}

#[test]
fn translations_are_cached_on_the_source_and_its_imports() {
    let Some(futhark) = futhark() else { return };
    let place = Place::new();
    place.write_script("logged", &format!("exec '{ROOT}/tests/service/logged-tool' '{}' \"$@\"", futhark.display()));
    place.write("src/main.fut", "\u{feff}import \"../lib/outer\"\r\nentry main = outer\r\n");
    place.write("lib/outer.fut", "import \"inner\"\ndef outer = inner");
    for (value, runs) in [(1, 1), (1, 1), (2, 2), (1, 2)] {
        place.write("lib/inner.fut", format!("def inner = {value}i32"));
        let mut kenaz = place.command(KENAZ);
        kenaz.env("KENAZ_FUTHARK", place.path("logged")).args(["run", "src/main.fut", "--target", "interpreter"]);
        assert_eq!(finish(&mut kenaz, "").success(), format!("{value}i32\n"));
        assert_eq!(place.tool_runs(), runs);
    }
}

#[test]
fn locations_name_the_file_as_the_user_did() {
    if !has("Futhark") {
        return;
    }
    let place = Place::new();
    place.write("a/index.fut", "entry main (xs: []i32) (i: i64) = xs[i]");
    place.write("a/bad.fut", "entry main (x: i32) = x + true");
    for folder in ["a".to_owned(), "./a".to_owned(), place.path("a").display().to_string()] {
        let run = place.kenaz(&format!("run {folder}/index.fut --target interpreter [1] 3"));
        run.failure(1, &format!("--> {folder}/index.fut:1:35"));
        place.kenaz(&format!("check {folder}/bad.fut")).failure(2, &format!("--> {folder}/bad.fut:1:27"));
    }
}

#[test]
fn warnings_and_errors_reach_a_client() {
    if !has("Futhark") {
        return;
    }
    let place = Place::new();
    let server = place.serve();
    let request = |source| json!({"source": source, "language": "futhark", "target": "c", "args": [1]});
    for _ in 0..2 {
        let warnings = &server.run(&request("entry main (x: i32) = 2i32 -- import \"nothing\""))["warnings"];
        assert!(warnings[0].as_str().unwrap().starts_with("Warning at program.fut:1:13"), "{warnings}");
    }
    for (source, code, column) in [("entry main = )", "syntax_error", 14), ("entry main = absent", "type_error", 14)] {
        let (status, reply) = server.post(&request(source));
        let error = &reply["error"];
        assert_eq!((status, &error["code"], &error["location"]["column"]), (422, &json!(code), &json!(column)));
    }
}

#[test]
fn builds_take_the_flags_of_futharks_commands() {
    if !has("Futhark") {
        return;
    }
    let place = Place::new();
    place.write("p.fut", "def get (xs: []i32) (i: i64) = #[unsafe] xs[i]\nentry main (unused: i32) = 1i32");
    assert!(place.kenaz("c p.fut --server").stderr.contains("Unused name"));
    assert_eq!(place.kenaz("c p.fut --server -w --Werror").stderr, "");
    place.kenaz("c --Werror p.fut --server -o strict").failure(2, "Unused name");
    assert!(place.path("p").exists() && !place.path("strict").exists());

    place.kenaz("c p.fut --server --safe --entry-point get").success();
    place.write("values", "[1] 5");
    let replies = finish(&mut place.command(place.path("p")), "restore values xs []i32 i i64\ncall get x xs i\n");
    assert!(replies.success().contains("Index [5] out of bounds"));
}

#[test]
fn events_point_at_their_skeletons_and_a_unit_needs_no_argument() {
    if !has("Futhark") {
        return;
    }
    let place = Place::new();
    let source = "def main () (xs: []i32) (ys: []i32) =\n  (scan (+) 0 xs, -- no reduce\n   reduce (+) 0 ys)";
    let args = json!([[1, 2], [3, 4]]);
    let request = json!({"source": source, "language": "futhark", "target": "c", "args": args, "profile": true});
    let reply = place.serve().run(&request);
    assert_eq!(reply["results"], json!([[1, 3], 7]));
    for (name, line) in [("scan", 2), ("reduce", 3)] {
        let event = reply["report"]["events"].as_array().unwrap().iter().find(|event| event["name"] == name).unwrap();
        let mut frames = std::iter::successors(event.get("location"), |frame| frame.get("caller"));
        assert!(frames.any(|frame| frame["file"] == "program.fut" && frame["line"] == line), "{event}");
    }
}
