//! Executables, built with sanitizers, and the options that need no real device.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use itertools::Itertools;
use kenaz::ir::{Prim, ValueType};
use kenaz::value::text::Stream;
use kenaz::value::{Value, binary};
use regex_lite::Regex;

use crate::built::{AS_EXECUTABLE, CUDA_EXECUTABLE, DRIVER, HOST_SERVER, generated};
use crate::protocol::Server;

const PROGRAM: &str = r#"
entry main(xs: [n]i32, i: i64) -> (i32, [n]i32) { (xs[i], map(|x| x * 2, xs)) }
entry bump(xs: *[n]i32) -> [n]i32 { let x = xs[0]; xs[0 := x + 1] }
entry same(a: [][]bool, b: []i8, c: u64, d: []f32) -> ([][]bool, []i8, u64, []f32) { (a, b, c, d) }
entry floats(a: []f16, b: []f32, c: []f64) -> ([]f16, []f32, []f64) { (a, b, c) }
"#;

static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| generated("program.kz", PROGRAM, &[AS_EXECUTABLE]));

fn run(executable: &Path, options: &str, input: impl AsRef<[u8]>) -> Output {
    let mut command = Command::new(executable);
    command.args(options.split_whitespace()).env("LD_LIBRARY_PATH", &*DRIVER);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // One that fails early reads nothing.
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    child.wait_with_output().unwrap()
}

/// Standard output and standard error.
#[track_caller]
fn succeed(executable: &Path, options: &str, input: impl AsRef<[u8]>) -> [String; 2] {
    let output = run(executable, options, input);
    assert!(output.status.success(), "{options}: {output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

#[test]
fn results_are_printed_one_to_a_line() {
    for (options, input, expected) in [
        ("", "[1, -2] 1", "-2i32\n[2i32, -4i32]\n"),
        ("-n", "[1, -2] 1", ""),
        ("--entry-point bump", "[1, 2]", "[2i32, 2i32]\n"),
        ("-e bump --binary-output", "[64]", "b\x02\x01 i32\x01\0\0\0\0\0\0\0A\0\0\0\n"),
        (
            "-e same",
            "[[true], [false]] [-128] 0xffffffffffffffff [1, 0.1, -0.0, 1e-10, 1e30, f32.nan, -f32.inf]",
            "[[true], [false]]\n[-128i8]\n18446744073709551615u64\n\
             [1.0f32, 0.1f32, -0.0f32, 1e-10f32, 1e+30f32, f32.nan, -f32.inf]\n",
        ),
        ("-e same", "empty([2][0]bool) [] 0 []", "empty([2][0]bool)\nempty([0]i8)\n0u64\nempty([0]f32)\n"),
    ] {
        assert_eq!(succeed(&EXECUTABLE, options, input), [expected, ""], "{options}");
    }
}

#[test]
fn floats_read_back_exactly() {
    let values = [(Prim::F16, 1 << 16), (Prim::F32, 5000), (Prim::F64, 5000)].map(|(elem, count)| {
        // An odd factor reaches every f16.
        let patterns = (0..count).map(|k: u64| k.wrapping_mul(0x9e37_79b9_7f4a_7c15)).chain([1]);
        let numbers = patterns.map(|bits| bits.to_le_bytes()[..elem.bytes()].to_vec());
        let is_nan =
            |bytes: &[u8]| Value { elem, shape: vec![], bytes: bytes.into() }.scalars().all(|x| x.to_float().is_nan());
        let numbers = numbers.filter(|bytes| !is_nan(bytes)).collect_vec();
        Value { elem, shape: vec![numbers.len() as u64], bytes: numbers.concat() }
    });
    let [text, _] = succeed(&EXECUTABLE, "-e floats", values.iter().flat_map(binary::write).collect_vec());
    let mut stream = Stream::new(text.as_bytes());
    for value in &values {
        assert!(stream.read(ValueType { elem: value.elem, rank: 1 }).unwrap().bytes == value.bytes, "{}", value.elem);
    }
    let expected = values.iter().flat_map(|value| [binary::write(value), vec![b'\n']].concat()).collect_vec();
    assert!(run(&EXECUTABLE, "-e floats -b", text).stdout == expected);
}

#[test]
fn every_failure_has_a_reason_and_status_1() {
    for (options, input, reason) in [
        ("", "[1] 4", "Backtrace:\n-> #0  program.kz:2:"),
        ("", "[1]", "argument 2 of main, of type i64: no value is left"),
        ("", "[1] 0 0", "expected the end of the input"),
        ("", "[1.5] 0", "1.5 is not a value of type i32"),
        ("-e absent", "", "with -e:\nmain\nbump\n"),
        ("-r 0", "", "--runs: expected a number from 1"),
        ("-t absent/times", "[1] 0", "cannot write absent/times"),
        ("-t /dev/full", "[1] 0", "cannot write /dev/full"),
        ("--param absent=1", "", "no such tuning parameter"),
        ("--default-cache large", "", "expected a number"),
        ("--default-registers -1", "", "expected a number"),
        ("--unified-memory 3", "", "from 0 to 2"),
        ("--list-devices", "", "uses no device"),
        ("--dance", "", "--help lists the options"),
        ("input", "", "expected an option"),
    ] {
        let output = run(&EXECUTABLE, options, input);
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(reason),
            "{output:?}"
        );
    }
    assert_eq!(run(&HOST_SERVER, "-e main", "").status.code(), Some(1));
}

#[test]
fn tuples_are_printed_and_other_opaque_values_refused() {
    let text = include_str!("../futhark/samples/0.27.1/entry_results.fut_soacs");
    let tuples = generated("tuples.fut_soacs", text, &[AS_EXECUTABLE]);
    assert_eq!(succeed(&tuples, "-e nested", "2")[0], "2i32\ntrue\n2.0f32\n");
    assert_eq!(succeed(&tuples, "-e named_pair", "17 5")[0], "3i32\n2i32\n");
    assert_eq!(succeed(&tuples, "-e nothing", "2")[0], "\n");

    let text = include_str!("../futhark/samples/0.27.1/entry_opaques.fut_soacs");
    let opaques = generated("opaques.fut_soacs", text, &[AS_EXECUTABLE]);
    for entry in ["-e make_point", "-e norm1"] {
        assert!(String::from_utf8(run(&opaques, entry, "1 2").stderr).unwrap().contains("the opaque type point"));
    }
}

#[test]
fn each_run_is_timed_and_sees_the_same_arguments() {
    let times = tempfile::NamedTempFile::new().unwrap();
    for (options, timed, logged) in [("-L", 1, 1), ("-D -r 1", 1, 2), ("--log --runs 3", 3, 4)] {
        let [results, log] = succeed(&EXECUTABLE, &format!("-e bump {options} -t {}", times.path().display()), "[1]");
        assert_eq!((&*results, log.matches("Entry point bump took").count()), ("[2i32]\n", logged));
        let times = std::fs::read_to_string(&times).unwrap();
        assert_eq!(times.lines().map(|line| line.parse::<u64>().is_ok()).collect_vec(), vec![true; timed]);
    }
}

#[test]
fn the_cost_centres_cover_the_timed_runs() {
    let [_, table] = succeed(&EXECUTABLE, "--profile -r 3", "[1, 2] 0");
    let pattern = r"^Peak memory in default space: 16 bytes\n\S+ ran +3 times; .*; at program.kz:2:.*\n3 operations";
    assert!(Regex::new(pattern).unwrap().is_match(&table), "{table}");

    // Everything takes the mock driver a millisecond.
    let [results, table] = succeed(&CUDA_EXECUTABLE, "-e copy -P -r 4", "[1, 2]");
    assert_eq!(results, "[1i64, 2i64]\n");
    let expected = "Peak memory in default space: 0 bytes\n\
                    Peak memory in device: 32 bytes\n\
                    copy_device_to_device ran     4 times; avg:     1000us; total:     4000us\n\
                    copy_device_to_host   ran     1 times; avg:     1000us; total:     1000us\n\
                    copy_host_to_device   ran     1 times; avg:     1000us; total:     1000us\n\
                    6 operations with cumulative runtime:   6000us\n";
    assert_eq!(table, expected);
    let [_, table] = succeed(&CUDA_EXECUTABLE, "-e copy -P -n", "[1, 2]");
    assert!(table.contains("copy_host_to_device") && !table.contains("copy_device_to_host"), "{table}");
}

#[test]
fn asking_for_the_cost_centres_does_not_add_to_them() {
    let mut server = Server::start(&HOST_SERVER, &["-P"]);
    server.set("n i64", "12000");
    server.ok("call regions sum n");
    let table = server.ok("cost_centres");
    assert!(table.contains(" ran 12000 times") && table.contains("\n12000 operations"), "{table}");
    assert_eq!(server.ok("cost_centres"), table);
}

#[test]
fn unified_memory_is_managed_memory() {
    for (mode, expected) in [(0, ""), (1, "mock:"), (2, "")] {
        let [results, log] = succeed(&CUDA_EXECUTABLE, &format!("-e iota --unified-memory {mode}"), "2");
        assert_eq!((&*results, log.split(' ').next().unwrap()), ("[0i64, 1i64]\n", expected));
    }
}

#[test]
fn the_manual_has_every_option() {
    let manual = include_str!("../../docs/executable.md");
    let table = include_str!("../../rts/options.c");
    let names = Regex::new(r#"\{KZ_FOR_\w+, \S+, "([a-z-]+)""#).unwrap();
    let names = names.captures_iter(table).map(|found| format!("--{}", &found[1])).collect_vec();
    assert!(names.len() > 30);
    for name in names {
        assert!(manual.contains(&format!("`{name}`")) || manual.contains(&format!("`{name} ")), "{name}");
    }
    let [help, _] = succeed(&EXECUTABLE, "-h", "");
    assert!(help.contains("-r, --runs N") && !help.contains("--device"), "{help}");
    assert!(succeed(&CUDA_EXECUTABLE, "--help", "")[0].contains("--dump-ptx FILE"));
}
