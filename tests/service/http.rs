//! The door itself: routes, tokens, replies, and starting and stopping.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::*;

#[test]
fn each_language_runs_on_each_target_with_a_profile() {
    let place = Place::new();
    place.write("dot.kz", DOT);
    let mut programs =
        vec![("kenaz", DOT.to_owned()), ("json", place.kenaz("show dot.kz --stage checked --json").success())];
    if has("Futhark") {
        let source = "entry main [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)";
        place.write("dot.fut", source);
        programs.extend([("futhark", source.into()), ("futhark-ir", place.kenaz("dev -s dot.fut").success())]);
    }
    let server = place.serve();
    for (language, source) in programs {
        for target in compiled_targets().into_iter().chain(["interpreter"]) {
            let args = json!([[1, 2, 3], [4, 5, 6.5]]);
            let request =
                json!({"source": source, "language": language, "target": target, "args": args, "profile": true});
            let (first, runs) = (server.run(&request), place.tool_runs());
            let second = server.run(&request);
            assert_eq!([&first["cache"], &second["cache"]], ["miss", "hit"], "{language} on {target}");
            assert_eq!(place.tool_runs(), runs);
            assert!(first["timings"]["read_ms"].as_f64() > Some(0.0) && second["timings"]["read_ms"] == 0.0);
            for reply in [first, second] {
                assert_eq!((&reply["results"], &reply["target"]), (&json!([33.5]), &json!(target)));
                if target != "interpreter" {
                    let (memory, events) = (&reply["report"]["memory"], reply["report"]["events"].as_array().unwrap());
                    assert!(memory.as_object().unwrap().values().any(|peak| peak.as_u64() >= Some(24)), "{reply}");
                    assert!(!events.is_empty(), "{reply}");
                    assert!(
                        language != "kenaz" || events.iter().any(|event| event["location"]["line"] == 2),
                        "{reply}"
                    );
                }
            }
        }
    }
}

#[test]
fn only_the_source_is_required() {
    let place = Place::new();
    let server = place.serve();
    let reply = server.run(&json!({"source": "entry answer() -> i64 { 9007199254740993 }"}));
    assert_eq!(reply["results"], json!([9007199254740993_i64]));
    let has_gpu = !found("NVIDIA GPU").starts_with("missing") || found("OpenCL device").contains("(a GPU");
    assert_eq!(reply["target"], if has_gpu { found("Default target") } else { "multicore" });
    assert_eq!(reply["report"]["events"], json!([]));

    let source = "entry other() -> i32 { 1 }\nentry main() -> i32 { 2 }";
    assert_eq!(server.run(&json!({"source": source}))["results"], json!([2]));
    assert_eq!(server.run(&json!({"source": source, "entry": "other"}))["results"], json!([1]));
}

#[test]
fn large_values_go_in_and_out_as_lists_or_bytes() {
    let place = Place::new();
    let server = place.serve();
    let source = "entry main(xs: []i32) -> []i32 { map(|x| x + 1, xs) }";
    let reply = server.run(&json!({"source": source, "target": "c", "args": [Vec::from_iter(0..400_000)]}));
    assert!(reply["results"] == json!([Vec::from_iter(1..400_001)]));

    let reply = server.run(&json!({"source": source, "target": "c", "args": [[0]], "binary": true}));
    assert_eq!(reply["results"], json!([{"type": "i32", "shape": [1], "base64": "AQAAAA=="}]));
}

#[test]
fn a_bad_request_gets_a_json_error() {
    let place = Place::new();
    let server = place.serve();
    let deep = format!(r#"{{"source": {}}}"#, "[".repeat(100_000));
    let cases = [
        ("POST", "/v1/run", None, "{}", 401, "Bearer"),
        ("POST", "/v1/run", Some("a-token-for-test"), "{}", 401, "Bearer"),
        ("POST", "/v1/run", Some(TOKEN), "", 400, "EOF"),
        ("POST", "/v1/run", Some(TOKEN), "{}", 400, "missing field `source`"),
        ("POST", "/v1/run", Some(TOKEN), r#"{"source": ""} x"#, 400, "trailing"),
        ("POST", "/v1/run", Some(TOKEN), r#"{"source": "", "flags": "-O0"}"#, 400, "unknown field `flags`"),
        ("POST", "/v1/run", Some(TOKEN), r#"{"source": "", "target": "fpga"}"#, 400, "multicore"),
        ("POST", "/v1/run", Some(TOKEN), r#"{"source": "", "timeout_ms": 0}"#, 400, "timeout_ms"),
        ("POST", "/v1/run", Some(TOKEN), &deep, 400, "source"),
        ("GET", "/v1/run", Some(TOKEN), "", 405, "POST /v1/run"),
        ("GET", "/v2/run", None, "", 404, "POST /v1/run"),
    ];
    for (method, path, token, body, status, part) in cases {
        let (found, reply) = server.send(method, path, token, body);
        let code = if status == 401 { "unauthorized" } else { "bad_request" };
        assert_eq!((found, &reply["error"]["code"]), (status, &json!(code)), "{reply}");
        assert!(reply["error"]["message"].as_str().unwrap().contains(part), "{reply}");
        assert_eq!(server.send("GET", "/v1/health", None, "").1["status"], "ok");
    }
}

#[test]
fn a_body_past_the_limit_is_refused_unread() {
    let place = Place::new();
    let server = place.serve();
    let mut stream = TcpStream::connect(&server.address).unwrap();
    let length = kenaz::transport::http::MOST_BODY_BYTES + 1;
    let headers = format!("Authorization: Bearer {TOKEN}\r\nContent-Length: {length}\r\nConnection: close");
    stream.write_all(format!("POST /v1/run HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains(r#""code":"limit_exceeded""#), "{reply}");
}

#[test]
fn without_a_token_one_is_generated_for_the_owner_only() {
    let place = Place::new();
    let (start, path) = (|| Server::start(place.command(KENAZ).env_remove("KENAZ_TOKEN")), place.path("cache/token"));
    let (first, second) = (start(), start());
    let token = fs::read_to_string(&path).unwrap().trim().to_owned();
    assert_eq!((token.len(), path.metadata().unwrap().permissions().mode() & 0o777), (64, 0o600));
    for server in [first, second] {
        assert!(server.greeting.contains(path.to_str().unwrap()) && !server.greeting.contains(&token));
        assert_eq!(server.send("POST", "/v1/run", Some(&token), "{}").0, 400);
        assert_eq!(server.send("POST", "/v1/run", Some(""), "{}").0, 401);
    }

    let serve = ["serve", "--listen", "127.0.0.1:0"];
    fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
    finish(place.command(KENAZ).env_remove("KENAZ_TOKEN").args(serve), "").failure(2, "other users");
    finish(place.command(KENAZ).env("KENAZ_TOKEN", "").args(serve), "").failure(2, "not empty");
}

#[test]
fn termination_in_the_middle_of_a_call_leaves_nothing_behind() {
    let place = Place::new();
    let mut server = place.serve();
    server.dot("multicore");
    let body = json!({"source": crate::faults::ENDLESS, "target": "c", "args": [1]}).to_string();
    let headers = format!("Authorization: Bearer {TOKEN}\r\nContent-Length: {}", body.len());
    let (runs, mut stream) = (place.tool_runs(), TcpStream::connect(&server.address).unwrap());
    write!(stream, "POST /v1/run HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    eventually(|| place.tool_runs() > runs);
    server.dot("c");

    let processes = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children: Vec<u32> = processes.filter(|&process| parent_of(process) == Some(server.process.id())).collect();
    assert!(!children.is_empty());
    assert!(server.stop().success());
    eventually(|| children.iter().all(|&child| parent_of(child).is_none()));
    assert_eq!(place.list("tmp").len(), 0, "{:?}", place.list("tmp"));
}

#[test]
fn requests_can_be_written_as_other_languages_write_them() {
    let place = Place::new();
    let server = place.serve();
    let source = "entry main() -> i32 { 1 }";
    let request = json!({"source": source, "target": "interpreter", "args": null, "profile": null, "timeout_ms": 6e4});
    assert_eq!(server.run(&request)["results"], json!([1]));
    let (status, reply) = server.send("POST", "/v1/run", Some(TOKEN), r#"{"source": "", "args": [[1, NaN]]}"#);
    assert_eq!(status, 400);
    assert!(reply["error"]["message"].as_str().unwrap().contains(r#"the strings "NaN""#), "{reply}");
}
