//! What is built again, and what is not.

use std::fs;

use serde_json::json;

use crate::harness::*;

#[test]
fn equal_requests_at_once_start_one_build() {
    let place = Place::new();
    let server = place.serve();
    std::thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(|| server.dot("c"))));
    assert_eq!(place.tool_runs(), 1);
}

#[test]
fn a_new_server_hits_and_starts_no_compiler() {
    let place = Place::new();
    for target in compiled_targets() {
        assert_eq!(place.serve().dot(target), "miss");
        let runs = place.tool_runs();
        assert_eq!(place.serve().dot(target), "hit");
        assert_eq!(place.tool_runs(), runs);
    }
}

#[test]
fn a_warm_hit_needs_no_cache_on_disk() {
    let place = Place::new();
    let server = place.serve();
    server.dot("c");
    fs::remove_dir_all(place.path("cache")).unwrap();
    assert_eq!(server.dot("c"), "hit");
    assert!(!place.path("cache").exists());
}

#[test]
fn moving_a_line_builds_nothing_and_moves_its_errors() {
    let place = Place::new();
    let server = place.serve();
    for blank_lines in 0..2 {
        let source = "\n".repeat(blank_lines) + "entry main(x: i32) -> i32 { 1 / x }";
        let (_, reply) = server.post(&json!({"source": source, "target": "c", "args": [0]}));
        assert_eq!(reply["error"]["location"]["line"], blank_lines + 1);
        assert_eq!(place.tool_runs(), 1);
    }
}

#[test]
fn damaged_entries_are_built_again() {
    let place = Place::new();
    let runtime = place.list("cache/entries");
    place.serve().dot("c");
    let damages: [fn(&mut Vec<u8>); 2] = [|bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[99] ^= 1];
    for damage in damages {
        for entry in place.list("cache/entries").into_iter().filter(|entry| !runtime.contains(entry)) {
            let mut bytes = fs::read(&entry).unwrap();
            damage(&mut bytes);
            fs::write(entry, bytes).unwrap();
        }
        let runs = place.tool_runs();
        assert_eq!(place.serve().dot("c"), "miss");
        assert_eq!(place.tool_runs(), runs + 1);
        assert_eq!(place.serve().dot("c"), "hit");
    }
}

#[test]
fn servers_share_an_empty_cache() {
    let place = Place::new();
    fs::remove_dir_all(place.path("cache")).unwrap();
    std::thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(|| place.serve().dot("c"))));
    assert_eq!(place.serve().dot("c"), "hit");
}

#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    let place = Place::new();
    place.write("file", "");
    let server = Server::start(place.command(KENAZ).env("KENAZ_CACHE_DIR", place.path("file/cache")));
    assert_eq!([server.dot("c"), server.dot("c")], ["miss", "hit"]);
}

#[test]
fn a_changed_import_is_read_again() {
    let place = Place::new();
    place.write("main.kz", "import \"lib/outer.kz\";\nentry main() -> i32 { outer() }");
    place.write("lib/outer.kz", "import \"inner.kz\";\nfn outer() -> i32 { inner() }");
    for (value, cache) in [(1, "cache miss"), (1, "cache hit"), (2, "cache miss")] {
        place.write("lib/inner.kz", format!("fn inner() -> i32 {{ {value} }}"));
        let run = place.kenaz("run main.kz --target c --profile");
        assert!(run.stderr.contains(cache), "{run:?}");
        assert_eq!(run.success(), format!("{value}i32\n"));
    }
}
