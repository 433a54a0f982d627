//! Server executables, built with sanitizers. Each must also end cleanly, which shows that nothing leaked.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use kenaz::ir::{Prim, ValueType};
use kenaz::value::{self, Value, binary};
use serde_json::json;
use tempfile::TempDir;

use crate::built::{DEVICE_SERVER, DRIVER, HOST_SERVER, RACE_SERVER};

#[test]
fn the_session_in_the_manual_is_true() {
    let manual = include_str!("../../docs/server-protocol.md");
    let session = manual.split("```session\n").nth(1).unwrap().split("```").next().unwrap();
    let mut server = Server::start(&HOST_SERVER, &[]);
    std::fs::write(server.folder.path().join("input"), "[10, 20, 30] 1 7").unwrap();
    let any_time = regex_lite::Regex::new(r"runtime: \d+").unwrap();
    for exchange in session.strip_prefix("> ").unwrap().split("\n> ") {
        let (command, reply) = exchange.split_once('\n').unwrap();
        let actual = server.ask(command) + "%%% OK";
        assert_eq!(any_time.replace(&actual, ""), any_time.replace(reply.trim_end(), ""));
    }
}

#[test]
fn it_describes_its_program() {
    let mut server = Server::start(&HOST_SERVER, &[]);
    assert!(server.ok("entry_points").starts_with("iota\nsame\n"));
    assert_eq!(server.ok("inputs add_reversed"), "*[]i64\n[]i64\n");
    assert_eq!(server.ok(" outputs\t\"pair\" \r"), "{n: i64, xs: []i64}\n");
    assert!(server.ok("types").ends_with("f64\n(i64, []i64)\n(i64, i64)\n[]i64\n{n: i64, xs: []i64}\n"));
    assert_eq!(server.ok("tuning_param_class step"), "custom\n");
}

#[test]
fn a_bad_command_fails_and_leaves_no_variable() {
    let mut server = Server::start(&HOST_SERVER, &[]);
    server.set("n i64 xs []i64", "3 [1]");
    for (command, reason) in [
        ("", "Expected a command"),
        ("dance", "Unknown command"),
        ("inputs", "Usage: inputs ENTRY"),
        ("report now", "Usage: report"),
        ("inputs \"iota", "closing quote"),
        ("outputs absent", "Unknown entry point"),
        ("call iota a", "needs 1 variables"),
        ("call iota a absent", "Unknown variable"),
        ("call iota a xs", "must have type i64"),
        ("call surroundings a a n", "already exists"),
        ("call formats a n", "Error: -1 18446744073709551615 0.1 true 100%\n"),
        ("restore absent a i64", "Cannot open"),
        ("restore . a i64", "directory"),
        ("restore values a", "has no type"),
        ("restore values a i64 b what", "Unknown type"),
        ("restore values a i64", "Expected the end"),
        ("restore values a i64 b []i64 c i64", "no value is left"),
        ("store absent/file n", "Cannot write"),
        ("rename n xs", "already exists"),
        ("free n absent", "Unknown variable"),
        ("set_tuning_param step many", "not a 64-bit integer"),
        ("set_tuning_param absent 1", "no such tuning parameter"),
    ] {
        server.fails(command, reason);
        server.fails("free a", "Unknown variable");
    }
    server.ok("rename n m");
    server.fails("free n", "Unknown variable");
    assert_eq!(server.get("m"), [3]);
    server.ok("free");
    server.fails("free m m", "Unknown variable");
}

#[test]
fn text_is_read_as_the_compiler_reads_it() {
    let mut server = Server::start(&HOST_SERVER, &[]);
    for (elem, rank, text) in [
        (Prim::Bool, 1, "[true, false,]"),
        (Prim::I8, 1, "[-128, 127i8, -0x10]"),
        (Prim::U64, 0, "18_446_744_073_709_551_615u64"),
        (Prim::I32, 2, "\u{feff}-- rows\r\n[[1, 2], -- é\r\n\t[3, -4]]\r\n"),
        (Prim::I32, 1, "[]"),
        (Prim::F32, 3, "empty([2][0][3]f32)"),
        (Prim::F16, 1, "[1, 0.1f16, 65504, 65519, 6e-8, 6.1e-5, 2049, 2051, -0.0, f16.inf, f16.nan]"),
        (Prim::F32, 1, "[1.00000017881393432617187499, 1e-45, -f32.inf, f32.nan, 2f32]"),
        (Prim::F64, 1, "[0.1, 0x1.8p1, -1e-310f64]"),
    ] {
        let ty = ValueType { elem, rank };
        server.set(&format!("x {ty}"), text);
        assert_eq!(server.stored("x"), binary::write(&value::text::read(text.as_bytes(), ty).unwrap()), "{text}");
        server.ok("free x");
    }
}

#[test]
fn a_bad_value_is_refused() {
    let mut server = Server::start(&HOST_SERVER, &[]);
    let shaped = |shape: &[u64]| binary::write(&Value { elem: Prim::I8, shape: shape.to_vec(), bytes: vec![] });
    for (ty, bytes, reason) in [
        ("u8", b"256".to_vec(), "not a value of type u8"),
        ("u8", b"-1".to_vec(), "not a value of type u8"),
        ("i64", b"9223372036854775808".to_vec(), "not a value"),
        ("i32", b"1i64".to_vec(), "not a value"),
        ("f32", b"1.5f64".to_vec(), "not a value"),
        ("f64", vec![b'1'; 5000], "characters"),
        ("[][]i8", b"[[1], [2, 3]]".to_vec(), "differ in length"),
        ("[]i8", b"[1 2]".to_vec(), "expected ']'"),
        ("[]i8", vec![b'['; 100_000], "expected a value"),
        ("[]i8", b"empty([1]i8)".to_vec(), "size of 0"),
        ("[]i16", shaped(&[0]), "found i8 of rank 1"),
        ("[]i8", shaped(&[4]), "ends inside"),
        ("[][]i8", shaped(&[0, 1 << 56]), "2^56"),
        ("[][]i8", shaped(&[1 << 40, 1 << 40]), "2^56"),
        ("[]i8", shaped(&[1 << 50]), "out of memory"),
    ] {
        std::fs::write(server.folder.path().join("bad"), bytes).unwrap();
        server.fails(&format!("restore bad x {ty}"), reason);
    }
}

#[test]
fn binary_values_come_back() {
    let mut server = Server::start(&HOST_SERVER, &[]);
    let flags = |bytes: Vec<u8>| binary::write(&Value { elem: Prim::Bool, shape: vec![bytes.len() as u64], bytes });
    server.set("flags []bool", flags([0, 1, 7].repeat(1 << 20)));
    assert!(server.stored("flags") == flags([0, 1, 1].repeat(1 << 20)));

    server.set("n i64", "3");
    server.ok("call pair p n");
    let opaque = server.stored("p");
    server.set("q \"{n: i64, xs: []i64}\"", opaque);
    server.ok("call unpair m xs q");
    assert_eq!((server.get("m"), server.get("xs")), (vec![3], vec![0, 1, 2]));
}

#[test]
fn a_unique_argument_is_copied_only_if_shared() {
    let mut server = Server::start(&HOST_SERVER, &[]);
    server.set("xs []i64 ys []i64 ones []i64", "[1, 2, 4] [10, 20, 40] [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]");
    server.ok("call add_reversed twice xs xs");
    assert_eq!((server.get("twice"), server.get("xs")), (vec![5, 4, 5], vec![1, 2, 4]));
    server.ok("call same alias xs");
    server.ok("call add_reversed sum xs ys");
    assert_eq!((server.get("sum"), server.get("alias")), (vec![41, 22, 14], vec![1, 2, 4]));
    server.ok("free alias");
    server.ok("call add_reversed in_place xs ys");
    assert_eq!(server.get("xs"), [41, 22, 14]);

    server.set("n i64", "0");
    server.ok("call digits constant n");
    server.ok("call add_reversed changed constant ones");
    assert_eq!(server.call("digits", &[0]), Ok((0..10).collect()));
}

#[test]
fn a_failed_call_leaks_nothing() {
    let mut server = Server::start(&HOST_SERVER, &[]);
    server.set("xs []i64 i i64", "[5, 6] 2");
    server.fails("call element x xs i", "index 2 is outside [2]");
    assert!(server.call("iota", &[-1]).unwrap_err().contains("cannot have -1 elements"));
    assert!(server.call("iota", &[1 << 45]).unwrap_err().contains("cannot allocate 281474976710656 bytes"));
    assert!(server.call("iota", &[i64::MAX]).unwrap_err().contains("out of memory"));
    assert_eq!(server.report()["memory"], json!({"default space": 16 + 80 + (8 << 20)}));
    assert_eq!(server.get("xs"), [5, 6]);
    server.ok("free xs");
    server.ok("clear");
    assert_eq!(server.report()["memory"], json!({"default space": 0}));
}

#[test]
fn tasks_run_once_and_fail_as_the_lowest_did() {
    for (executable, threads) in [(&HOST_SERVER, 1), (&HOST_SERVER, 3), (&RACE_SERVER, 4)] {
        let mut server = Server::start(executable, &["--num-threads", &threads.to_string()]);
        assert_eq!(server.call("cores", &[0]), Ok(vec![threads]));
        for first_bad in [700, 0, 333, 999] {
            assert!(server.call("rows", &[1000, first_bad]).unwrap_err().contains(&format!("index {first_bad} is")));
            assert!(server.call("bad_constant", &[0]).unwrap_err().contains("100%"));
            assert_eq!(server.call("rows", &[1000, 1000]), Ok(vec![505_500]));
        }
        assert_eq!(server.call("regions", &[4000]), Ok(vec![14_000]));
        server.ok("clear");
        assert_eq!(server.report()["memory"]["default space"], 80, "only the constant is left");
    }
}

#[test]
fn tuning_parameters_come_from_options_and_commands() {
    let mut tuning = tempfile::NamedTempFile::new().unwrap();
    write!(tuning, "\u{feff}step=2\r\n\r\nmain.suff_outer_par_0=5\r\n").unwrap();
    let mut server = Server::start(&HOST_SERVER, &["--tuning", tuning.path().to_str().unwrap()]);
    assert_eq!(server.call("digits", &[0]).unwrap()[9], 18);
    server.ok("set_tuning_param step -1");
    assert_eq!(server.call("digits", &[0]).unwrap()[9], -9);
    assert_eq!(Server::start(&HOST_SERVER, &["--param", "step=5"]).call("iota", &[2]), Ok(vec![0, 5]));

    for (option, code, text) in [
        ("--print-params", 0, "step (custom)"),
        ("--help", 0, "--num-threads"),
        ("--param=absent=1", 1, "no such tuning parameter"),
        ("--tuning=absent", 1, "absent"),
        ("--num-threads=5000", 1, "expected a number"),
        ("--dance", 1, "--help"),
    ] {
        let output = Command::new(&*HOST_SERVER).arg(option).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{option}");
        assert!(String::from_utf8([output.stdout, output.stderr].concat()).unwrap().contains(text), "{option}");
    }
}

#[test]
fn the_report_has_events_while_profiling() {
    let mut server = Server::start(&HOST_SERVER, &["--profile"]);
    server.call("iota", &[3]).unwrap();
    server.ok("pause_profiling");
    server.call("iota", &[3]).unwrap();
    let mut events = server.report()["events"].take();
    assert!(events[0]["duration"].take().is_f64());
    let place = "a.kz:1:1-7";
    let event = json!({"name": "fill \"xs\"", "description": place, "provenance": place, "details": {"count": 1}, "duration": null});
    assert_eq!(events, json!([event]));

    server.ok("unpause_profiling");
    server.call("regions", &[12_000]).unwrap();
    let events = server.report()["events"].take();
    assert_eq!(events.as_array().unwrap().len(), 10_001);
    assert_eq!(events[10_000]["details"]["count"], 2000);
    assert_eq!(server.report()["events"], json!([]));
}

#[test]
fn values_cross_to_a_device_and_back() {
    let mut server = Server::start(&DEVICE_SERVER, &["-d", "Mock"]);
    for (entry, length) in [("iota", 0), ("iota", 5), ("iota", 300_000), ("poke", 20_000)] {
        assert!(server.call(entry, &[length]) == Ok((0..length).collect()));
        let file = std::fs::read(server.folder.path().join("stored")).unwrap();
        server.set("xs []i64", &file);
        server.ok("call copy ys xs");
        assert!(server.stored("ys") == file);
        server.ok("free xs ys");
    }
    assert_eq!(server.call("churn", &[2000]), Ok(vec![132 * 2048]));
    assert!(server.call("iota", &[1 << 24]).unwrap_err().contains("cannot allocate 134217728 bytes on the device"));
    assert_eq!(server.report()["memory"], json!({"default space": 0, "device": 120 << 20}));
    server.ok("set_tuning_param shared 300000");
    assert!(server.call("iota", &[1]).unwrap_err().contains("300000 bytes of shared memory"));
}

#[test]
fn a_kernel_s_failure_comes_before_all_later_work() {
    let mut server = Server::start(&DEVICE_SERVER, &[]);
    server.set("xs []i64 low i64 high i64 read i64", "[1, 8, 9] 5 9 1");
    for next in 0..4 {
        server.set("next i64", next.to_string());
        server.fails("call bounded x xs low next", "Error: 8 is above 5\n\nBacktrace:\n-> #0  g.kz:2:1-5\n");
        server.ok("call bounded x xs high read");
        assert_eq!(server.get("x"), [8]);
        server.ok("free x next");
    }
    assert!(server.call("wild", &[0]).unwrap_err().contains("the kernel stray: illegal address"));
    assert!(server.call("iota", &[1]).unwrap_err().contains("needs a new process"));
}

#[test]
fn a_kernel_that_outgrows_its_arena_runs_again() {
    let mut server = Server::start(&DEVICE_SERVER, &["-P"]);
    let runs = |server: &mut Server| {
        let events = server.report()["events"].take();
        events.as_array().unwrap().iter().filter(|event| event["name"] == "irregular").count()
    };
    for (blocks, bytes, final_blocks, expected_runs) in [(8, 16, 8, 1), (40, 1 << 20, 40, 2), (40, 1 << 20, 40, 1)] {
        assert_eq!(server.call("greedy", &[blocks, bytes]), Ok(vec![100 + final_blocks]));
        assert_eq!(runs(&mut server), expected_runs);
    }
    assert_eq!(server.call("greedy", &[64, 10 << 20]), Ok(vec![104]));
    assert!(server.call("greedy", &[4, 1 << 30]).unwrap_err().contains("needs at least 1073741824 bytes"));
    assert_eq!(server.call("greedy", &[2, 16]), Ok(vec![102]));
    server.ok("clear");
    assert_eq!(server.report()["memory"]["device"], 0);

    server.call("poke", &[600]).unwrap();
    let events = server.report()["events"].take();
    assert_eq!(events.as_array().unwrap().len(), 601);
    assert!(events.as_array().unwrap().iter().all(|event| event["duration"] == 1000.0));
}

pub struct Server {
    child: Child,
    replies: BufReader<ChildStdout>,
    folder: TempDir,
}

impl Server {
    pub fn start(executable: &Path, options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(executable);
        command.args(options).current_dir(&folder).env("LD_LIBRARY_PATH", &*DRIVER);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { replies: BufReader::new(child.stdout.take().unwrap()), child, folder };
        assert_eq!(server.reply(), "");
        server
    }

    fn reply(&mut self) -> String {
        let mut reply = String::new();
        while !reply.ends_with("%%% OK\n") {
            assert_ne!(self.replies.read_line(&mut reply).unwrap(), 0, "the server ended after {reply:?}");
        }
        reply.replace("%%% OK\n", "")
    }

    pub fn ask(&mut self, command: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.reply()
    }

    #[track_caller]
    pub fn ok(&mut self, command: &str) -> String {
        let reply = self.ask(command);
        assert!(!reply.contains("%%% FAILURE"), "{command}: {reply}");
        reply
    }

    #[track_caller]
    pub fn fails(&mut self, command: &str, reason: &str) {
        let reply = self.ask(command);
        assert!(reply.starts_with("%%% FAILURE\n") && reply.contains(reason), "{command}: {reply}");
    }

    #[track_caller]
    pub fn set(&mut self, variables: &str, values: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join("values"), values).unwrap();
        self.ok(&format!("restore values {variables}"));
    }

    pub fn stored(&mut self, variable: &str) -> Vec<u8> {
        self.ok(&format!("store stored {variable}"));
        std::fs::read(self.folder.path().join("stored")).unwrap()
    }

    /// The elements of an `i64` value.
    fn get(&mut self, variable: &str) -> Vec<i64> {
        let bytes = self.stored(variable);
        bytes[7 + 8 * usize::from(bytes[2])..].as_chunks().0.iter().copied().map(i64::from_le_bytes).collect()
    }

    /// Calls an entry point that takes numbers and has one result.
    fn call(&mut self, entry: &str, numbers: &[i64]) -> Result<Vec<i64>, String> {
        let mut names = String::new();
        for (k, number) in numbers.iter().enumerate() {
            self.set(&format!("argument{k} i64"), number.to_string());
            names += &format!(" argument{k}");
        }
        let reply = self.ask(&format!("call {entry} result{names}"));
        self.ok(&format!("free{names}"));
        if !reply.starts_with("runtime: ") {
            return Err(reply);
        }
        let result = self.get("result");
        self.ok("free result");
        Ok(result)
    }

    fn report(&mut self) -> serde_json::Value {
        serde_json::from_str(&self.ok("report")).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input.
        let status = self.child.wait().unwrap();
        assert!(status.success() || std::thread::panicking(), "the server ended with {status}");
    }
}
