//! Kenaz under the tools that measure and tune Futhark programs, and under other clients of its servers.

use std::fs;

use kenaz::build::Futhark;
use serde_json::Value;

use crate::harness::*;

const ROW_SUMS: &str = "\
-- ==
-- random input { [4][64]i32 } auto output
entry main (rows: [][]i32) = map i32.sum rows
";

/// Runs `futhark` with words that are split at spaces.
fn futhark(place: &Place, words: &str) -> String {
    let words = words.split(' ').map(|word| word.replace("KENAZ", KENAZ));
    finish(place.command(Futhark::find().unwrap().path).args(words), "").success()
}

#[test]
fn futhark_bench_makes_a_profile() {
    if !has("Futhark") {
        return;
    }
    let place = Place::new();
    place.write("rows.fut", ROW_SUMS);
    let target = if has("OpenCL device") { "opencl" } else { "multicore" };
    let options = "--futhark=KENAZ --profile --no-convergence-phase --json bench.json";
    futhark(&place, &format!("bench --backend={target} {options} rows.fut"));
    let bench: Value = serde_json::from_slice(&fs::read(place.path("bench.json")).unwrap()).unwrap();
    let datasets = bench.as_object().unwrap().values().next().unwrap()["datasets"].as_object().unwrap();
    let event = &datasets.values().next().unwrap()["profiling"]["events"][0];
    assert!(event["description"].as_str().unwrap().starts_with("rows.fut:3:"), "{event}");

    futhark(&place, "profile bench.json");
    let summary = finish(place.command("sh").args(["-c", "find bench.prof -name '*.summary' -exec cat {} +"]), "");
    assert!(summary.success().contains(event["name"].as_str().unwrap()));
}

#[test]
fn futhark_autotune_finds_the_thresholds() {
    if !has("Futhark") || !has("OpenCL device") {
        return;
    }
    let place = Place::new();
    place.write("rows.fut", ROW_SUMS.replace("map i32.sum", "map (\\row -> map (+ i32.sum row) row)"));
    futhark(&place, "autotune --backend=opencl --futhark=KENAZ rows.fut");
    let tuning = fs::read_to_string(place.path("rows.fut.tuning")).unwrap();
    let name = tuning.lines().filter_map(|line| line.split_once('=')).find(|(name, _)| name.contains("block_per_row"));
    let name = name.expect(&tuning).0;

    let server = |options: &str| {
        let mut command = place.command(place.path("rows"));
        finish(command.args(options.split(' ')), "restore rows.in rows [][]i32\ncall main sums rows\n").success()
    };
    place.write("rows.in", format!("{:?}", [[1; 16]; 2]));
    assert!(server("--print-params").contains(&format!("{name} (threshold(def, ))\n")));
    for (options, reached) in [
        ("--default-threshold 16", true),
        ("--default-threshold 2000000000", false),
        (&format!("--default-threshold 2000000000 --param {name}=1"), true),
    ] {
        let replies = server(&format!("-L {options}"));
        let line = replies.lines().find(|line| line.starts_with(&format!("Compared {name} <= "))).expect(&replies);
        assert!(line.ends_with(&format!(": {reached}.")), "{options}: {line}");
    }
}

/// Each sample is the IR of a newer Futhark, so a script has Kenaz build it in place of its source.
#[test]
fn futhark_test_passes_the_samples_of_newer_ir() {
    if !has("Futhark") {
        return;
    }
    let place = Place::new();
    for path in files("tests/futhark/samples/0.27.1") {
        let name = path.file_stem().unwrap().display();
        place.write(&format!("{name}.fut_soacs"), fs::read(&path).unwrap());
        place.write(&format!("{name}.fut"), fs::read(format!("{ROOT}/tests/futhark/samples/{name}.fut")).unwrap());
    }
    // Its cases write opaque values as their components, which Futhark's tools cannot pass.
    fs::remove_file(place.path("entry_opaques.fut")).unwrap();
    place.write_script("from-ir", &format!("t=$1 f=$2; shift 2; exec '{KENAZ}' \"$t\" \"$f\"_soacs \"$@\""));
    assert!(futhark(&place, "test -c --backend=multicore --futhark=./from-ir .").contains("passed"));
}

#[test]
fn the_front_end_s_part_is_forwarded() {
    if !has("Futhark") {
        return;
    }
    let place = Place::new();
    let header = "-- ==\n-- input { 3 } output { 8 }\n-- random input { i32 }\n-- structure { Loop 1 }";
    let body = "entry main (n: i32) = #[unroll] loop x = 1i32 for _i < n % 4 do x * 2";
    place.write("loop.fut", format!("{header}\n-- warning: #\\[unroll\\]\n{body}\n"));
    place.write("index.fut", "-- ==\n-- warning: Safety check\nentry main (xs: []i32) = #[warn(safety_checks)] xs[1]");
    assert!(futhark(&place, "test -c --futhark=KENAZ index.fut").contains("1/1 passed"));
    assert!(place.kenaz("c -v index.fut").stderr.contains("built for the target c in "));
    for mode in ["-c", "-i", "-s", "-t"] {
        assert!(futhark(&place, &format!("test {mode} --futhark=KENAZ loop.fut")).contains("1/1 passed"), "{mode}");
    }
}

#[test]
fn the_python_package_drives_a_server() {
    let place = Place::new();
    let found = place.command("python3").args(["-c", "import futhark_server"]).output();
    if !present("futhark-server", found.is_ok_and(|output| output.status.success())) {
        return;
    }
    place.write("split.kz", "entry split(xs: [n]i32, i: i64) -> (i32, [n]i32) { (xs[i], map(|x| 2 * x, xs)) }");
    place.kenaz("c split.kz --server").success();
    let script = format!("{ROOT}/tests/service/drive_server.py");
    let printed = finish(place.command("python3").args([&script, "./split"]), "").success();
    assert!(printed.starts_with("6 [10 12 14]\nError: ") && printed.contains("split.kz:1:"), "{printed}");
}
