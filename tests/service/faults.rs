//! Each fault has its own code, and costs only its own request.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

/// Never ends for an odd argument.
pub const ENDLESS: &str = "entry main(n: i64) -> i64 { var x = n; while x != 0 { x = x * 3; } x }";
const INDEX: &str = "entry main(xs: []i32, is: []i64) -> []i32 {\n    map(|i| xs[i], is)\n}";

#[track_caller]
fn refused(server: &Server, request: Value, code: &str, part: &str) -> Value {
    let (status, mut reply) = server.post(&request);
    assert_eq!((status, &reply["error"]["code"]), (422, &json!(code)), "{request} gave {reply}");
    assert!(reply["error"]["rendered"].as_str().unwrap().contains(part), "{reply}");
    reply["error"].take()
}

#[test]
fn faults_of_the_program_and_its_arguments() {
    let place = Place::new();
    let server = place.serve();
    let cases = [
        ("entry main() -> i32 { 1 + }", json!([]), "syntax_error", "1 | entry main() -> i32 { 1 + }"),
        ("entry main() -> i32 { true }", json!([]), "type_error", "1 | entry main() -> i32 { true }"),
        ("entry a() -> i32 { 1 } entry b() -> i32 { 2 }", json!([]), "unknown_entry", "`a`, `b`"),
        (DOT, json!([[1]]), "argument_count", "takes 2 arguments"),
        (DOT, json!([[1], [true]]), "argument_type", "argument 2 (ys)"),
        (DOT, json!([[1], [[1]]]), "argument_shape", "argument 2 (ys)"),
        (DOT, json!([[1], [1, 2]]), "argument_shape", ""),
        ("entry main(x: i32) -> i32 { assert(x > 0, \"no\"); x }", json!([0]), "assertion_failed", "no"),
        (INDEX, json!([[1, 2], [0, 7]]), "index_out_of_bounds", "2 |     map(|i| xs[i], is)"),
        ("entry main(x: i32) -> i32 { 1 / x }", json!([0]), "division_by_zero", "program.kz:1:"),
        ("entry main(n: i64) -> []i64 { iota(n) }", json!([-1]), "size_mismatch", "-1"),
        ("entry main(n: i64) -> []i64 { map(|i| i * i, iota(n)) }", json!([1_i64 << 50]), "out_of_memory", ""),
    ];
    for target in compiled_targets().into_iter().chain(["interpreter"]) {
        for (source, args, code, part) in &cases {
            refused(&server, json!({"source": source, "target": target, "args": args}), code, part);
            server.dot(target);
        }
    }
}

#[test]
fn an_error_gives_its_place() {
    let place = Place::new();
    let request = json!({"source": INDEX, "target": "c", "args": [[1, 2], [7]]});
    let error = refused(&place.serve(), request, "index_out_of_bounds", "7");
    assert_eq!(
        error["location"],
        json!({"file": "program.kz", "line": 2, "column": 13, "end_line": 2, "end_column": 17})
    );
}

#[test]
fn wrong_arguments_start_no_compiler() {
    let place = Place::new();
    refused(&place.serve(), json!({"source": DOT, "target": "c", "args": [1, 2]}), "argument_shape", "xs");
    assert_eq!(place.tool_runs(), 0);
}

#[test]
fn a_crash_costs_one_call() {
    let place = Place::new();
    let server = place.serve();
    let source = format!("unchecked {INDEX}");
    for target in compiled_targets() {
        let request = |index: i64| json!({"source": source, "target": target, "args": [[5, 6], [index]]});
        refused(&server, request(1 << 55), "crashed", "");
        assert_eq!(server.run(&request(1))["results"], json!([[6]]));
    }
}

#[test]
fn an_endless_loop_costs_one_call() {
    let place = Place::new();
    let server = place.serve();
    for target in ["c", "interpreter"] {
        let mut request = json!({"source": ENDLESS, "target": target, "args": [0]});
        assert_eq!(server.run(&request)["results"], json!([0]));
        (request["args"], request["timeout_ms"]) = (json!([1]), json!(200));
        refused(&server, request, "timeout", "");
        server.dot(target);
    }
}

#[test]
fn a_compiler_that_hangs_is_killed_with_its_children() {
    let place = Place::new();
    let server = place.serve();
    server.dot("multicore");
    place.write("tools.hang", "");
    // On a busy machine, the time may run out before the compiler starts.
    let sleeper = [250, 1000, 4000, 16000].into_iter().find_map(|limit| {
        let request = json!({"source": DOT, "target": "c", "args": [[], []], "timeout_ms": limit});
        refused(&server, request, "timeout", &format!("{limit} ms"));
        fs::read_to_string(place.path("tools.pid")).ok()?.trim().parse().ok()
    });
    let sleeper = sleeper.expect("the compiler starts");
    eventually(|| parent_of(sleeper).is_none());
    fs::remove_file(place.path("tools.hang")).unwrap();
    assert_eq!(server.dot("c"), "miss");
}

#[test]
fn a_missing_toolchain_is_named() {
    let place = Place::new();
    let absent = ["CC", "KENAZ_FUTHARK"].map(|name| (name, place.path("absent")));
    let server = Server::start(place.command(KENAZ).envs(absent));
    refused(&server, json!({"source": DOT, "target": "c", "args": [[], []]}), "toolchain_missing", "CC");
    let futhark = json!({"source": "entry main = 1", "language": "futhark", "target": "interpreter"});
    refused(&server, futhark, "toolchain_missing", "KENAZ_FUTHARK");
    server.dot("interpreter");

    let server = Server::start(place.command(KENAZ).env("KENAZ_NVRTC", place.path("absent")));
    refused(&server, json!({"source": DOT, "target": "cuda", "args": [[], []]}), "toolchain_missing", "");
    server.dot("c");
}

#[test]
fn a_client_cannot_import_the_servers_files() {
    let place = Place::new();
    place.write("planted.kz", "fn planted() -> i32 { 1 }");
    place.write("planted.fut", "def planted = 1i32");
    let server = place.serve();
    for path in ["planted".to_owned(), place.path("planted").display().to_string()] {
        let programs = [
            ("kenaz", format!("import \"{path}.kz\";\nentry main() -> i32 {{ planted() }}")),
            ("futhark", format!("import \"{path}\"\nentry main = planted")),
        ];
        for (language, source) in programs {
            let error = refused(&server, json!({"source": source, "language": language}), "unsupported", "single file");
            assert_eq!(error["location"]["line"], 1);
        }
    }
}

#[test]
fn results_too_large_for_a_reply_stay_in_the_runner() {
    let place = Place::new();
    let server = place.serve();
    let source = "entry main(n: i64) -> []u8 { scratch(u8, n) }";
    for (binary, mebibytes) in [(false, 256), (true, 1024)] {
        let request = json!({"source": source, "target": "c", "args": [(mebibytes << 20) + 1], "binary": binary});
        refused(&server, request, "limit_exceeded", &format!("at most {mebibytes} MiB"));
    }
    server.dot("c");
}
