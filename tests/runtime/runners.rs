//! Runners, as the service uses them.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use kenaz::error::Code;
use kenaz::ir::{Prim, Scalar};
use kenaz::run::{Artifact, Call, Device, Kind, Runners, Settings};
use kenaz::value::Value;
use rustix::process::{Pid, Signal, kill_process};
use tokio::task::JoinSet;

use crate::built::{DEVICE_PROGRAM, DRIVER, FOLDER, HOST_PROGRAM, RUNTIME};

/// The first entry points of each table.
const HOST_ENTRIES: [&str; 9] =
    ["iota", "same", "add_reversed", "element", "crash", "nap", "surroundings", "deep", "faults"];
const DEVICE_ENTRIES: [&str; 3] = ["iota", "copy", "wild"];

#[tokio::test]
async fn values_of_all_sizes_cross() {
    let runners = Runners::new(settings());
    for length in [3, 0, 1_000_000, 1000] {
        let outcome = runners.call(host("add_reversed", [array(0..length), array(0..length)])).await.unwrap();
        assert!(outcome.results == [array((0..length).map(|_| length - 1))]);
        assert_eq!(outcome.report.memory["default space"], 16 * length as u64);
    }
    let bytes = 300 << 20;
    let results = runners.call(host("iota", [number(bytes / 8)])).await.unwrap().results;
    assert_eq!(results[0].bytes[bytes as usize - 8..], (bytes / 8 - 1).to_le_bytes());
    assert_eq!(runners.call(host("same", [array(0..9)])).await.unwrap().results, [array(0..9)]);
}

#[tokio::test]
async fn tunables_and_profiles_last_for_one_call() {
    let runners = Runners::new(settings());
    let call = Call { profile: true, tunables: vec![("step".into(), 3)], ..host("iota", [number(2)]) };
    let outcome = runners.call(call).await.unwrap();
    assert_eq!(outcome.results, [array([0, 3])]);
    let events: Vec<_> = outcome.report.events.iter().map(|event| (&*event.name, event.site, event.count)).collect();
    assert_eq!(events, [("fill \"xs\"", Some(1), 1)]);

    let outcome = runners.call(host("iota", [number(2)])).await.unwrap();
    assert_eq!((outcome.results, outcome.report.events.len()), (vec![array([0, 1])], 0));
}

#[tokio::test]
async fn each_failure_has_its_code_and_the_next_call_works() {
    let runners = Runners::new(settings());
    let iota = || host("iota", [number(1)]);
    let missing = Artifact { key: "missing".into(), object: FOLDER.join("missing.so"), ..iota().program };
    for (call, code, site, message) in [
        (host("element", [array(0..2), number(5)]), Code::IndexOutOfBounds, Some(0), "index 5 is outside [2]"),
        (host("iota", [number(1 << 45)]), Code::OutOfMemory, Some(1), "281474976710656 bytes"),
        (host("iota", [number(-1)]), Code::SizeMismatch, Some(1), "-1 elements"),
        (host("iota", []), Code::ArgumentCount, None, "expected 1"),
        (host("iota", [array(0..1)]), Code::ArgumentType, None, "type i64"),
        (host("same", [Value { shape: vec![9], ..array(0..1) }]), Code::ArgumentShape, None, "8 bytes"),
        (Call { entry: 99, ..iota() }, Code::UnknownEntry, None, "99"),
        (Call { tunables: vec![("stride".into(), 1)], ..iota() }, Code::BadRequest, None, "stride"),
        (Call { program: missing, ..iota() }, Code::Internal, None, "No such file"),
        (host("crash", [number(0)]), Code::Crashed, None, "SIGSEGV"),
        (host("deep", [number(1 << 20)]), Code::Crashed, None, "stack overflow"),
        (Call { timeout: Duration::from_millis(50), ..host("nap", [number(60_000)]) }, Code::Timeout, None, "50ms"),
    ] {
        let failure = runners.call(call).await.unwrap_err();
        assert_eq!((failure.error.code, failure.site), (code, site), "{failure:?}");
        assert!(failure.error.message.contains(message), "{failure:?}");
        assert_eq!(runners.call(iota()).await.unwrap().results, [array([0])]);
    }
}

#[tokio::test]
async fn a_runner_is_reused_until_its_call_is_dropped_or_it_dies() {
    let runners = Runners::new(Settings { cpu_runners: 1, ..settings() });
    let first = process(&runners).await;
    assert_eq!(process(&runners).await, first);
    let call = runners.call(host("nap", [number(600_000)]));
    assert!(tokio::time::timeout(Duration::from_millis(20), call).await.is_err());
    ended(first).await;

    let second = process(&runners).await;
    kill_process(Pid::from_raw(second as i32).unwrap(), Signal::KILL).unwrap();
    ended(second).await;
    let third = process(&runners).await;
    drop(runners);
    ended(third).await;
}

/// The test runs itself again as the parent, which is killed in the middle of a call.
#[tokio::test]
async fn a_busy_runner_dies_with_its_parent() {
    if let Some(folder) = std::env::var_os("KENAZ_TEST_BUILT").map(PathBuf::from) {
        let runners = Runners::new(Settings::new(env!("CARGO_BIN_EXE_kenaz").into(), folder.join("runtime.so")));
        let program = Artifact {
            kind: Kind::Cpu,
            key: "host".into(),
            object: folder.join("host.so"),
            device_image: None,
            cache_file: None,
        };
        let nap = |milliseconds| runners.call(call(program.clone(), &HOST_ENTRIES, "nap", vec![number(milliseconds)]));
        let runner = integer(&nap(0).await.unwrap().results[0]);
        let _ = tokio::join!(biased; nap(100_000), async { eprintln!("{runner}") });
        return;
    }
    assert!(RUNTIME.exists() && HOST_PROGRAM.exists());
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["a_busy_runner_dies_with_its_parent", "--nocapture"])
        .env("KENAZ_TEST_BUILT", &*FOLDER)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let runner = BufReader::new(parent.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    parent.kill().unwrap();
    parent.wait().unwrap();
    ended(runner.parse().unwrap()).await;
}

#[tokio::test]
async fn the_pool_is_bounded_and_prefers_a_loaded_runner() {
    let runners = Runners::new(Settings { cpu_runners: 2, ..settings() });
    let keyed = |key: usize, milliseconds| {
        let mut call = host("nap", [number(milliseconds)]);
        call.program.key = key.to_string();
        let runners = runners.clone();
        async move { (key, integer(&runners.call(call).await.unwrap().results[0])) }
    };
    let served = (0..8).map(|key| keyed(key, 10)).collect::<JoinSet<_>>().join_all().await;
    assert_eq!(served.iter().map(|(_, process)| process).collect::<HashSet<_>>().len(), 2);
    for (key, process) in served {
        assert_eq!(keyed(key, 0).await.1, process);
    }
}

#[tokio::test]
async fn programs_are_unloaded_oldest_first() {
    let runners = Runners::new(Settings { cpu_runners: 1, ..settings() });
    let folder = tempfile::tempdir().unwrap();
    let call = |key: usize| {
        let mut call = host("iota", [number(2)]);
        call.program = Artifact { key: key.to_string(), object: folder.path().join(key.to_string()), ..call.program };
        call
    };
    for key in 0..100 {
        std::fs::copy(&*HOST_PROGRAM, call(key).program.object).unwrap();
        assert_eq!(runners.call(call(key)).await.unwrap().results, [array(0..2)]);
    }
    std::fs::remove_dir_all(&folder).unwrap();
    assert!(runners.call(call(99)).await.is_ok());
    assert!(runners.call(call(0)).await.is_err());
}

#[tokio::test]
async fn a_runner_has_a_clean_environment_big_stacks_and_warm_memory() {
    let runners = Runners::new(settings());
    let results = runners.call(host("surroundings", [number(0)])).await.unwrap().results;
    assert!(integer(&results[0]) == 0 && (0..=1).contains(&integer(&results[1])));
    assert_eq!(runners.call(host("deep", [number(1000)])).await.unwrap().results, [number(2000)]);
    let faults = async || integer(&runners.call(host("faults", [number(1 << 20)])).await.unwrap().results[0]);
    let (cold, warm) = (faults().await, faults().await);
    assert!(cold >= 28 && (0..8).contains(&warm), "{cold} faults, then {warm}");
}

#[tokio::test]
async fn a_cuda_runner_is_replaced_after_a_fault() {
    let runners = Runners::new(settings());
    runners.warm(Kind::Cuda);
    let expected = Device {
        name: "Mock GPU 0".into(),
        platform: "CUDA".into(),
        is_gpu: true,
        architecture: 90,
        memory_bytes: 128 << 20,
        driver_version: 13000,
    };
    assert_eq!(runners.device(Kind::Cuda).await, Ok(expected));
    let failure = runners.call(device("wild", [number(0)])).await.unwrap_err();
    assert_eq!((failure.error.code, failure.site), (Code::Crashed, Some(0)));

    let outcome = runners.call(Call { profile: true, ..device("copy", [array(0..50_000)]) }).await.unwrap();
    assert!(outcome.results == [array(0..50_000)]);
    assert_eq!(outcome.report.memory["device"], 800_000);
    let events: Vec<_> = outcome.report.events.iter().map(|event| (&*event.name, event.site)).collect();
    assert_eq!(
        events,
        [("copy_host_to_device", None), ("copy_device_to_device", Some(1)), ("copy_device_to_host", None)]
    );
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let mut no_device = settings();
    no_device.environment.push(("CUDA_MOCK_NO_DEVICE".into(), "1".into()));
    let runners = Runners::new(no_device);
    assert_eq!(runners.device(Kind::Cuda).await.unwrap_err().code, Code::ToolchainMissing);
    assert_eq!(runners.call(device("iota", [number(1)])).await.unwrap_err().error.code, Code::ToolchainMissing);

    let absent = || FOLDER.join("absent");
    for settings in [Settings { runtime: absent(), ..settings() }, Settings { executable: absent(), ..settings() }] {
        let error = Runners::new(settings).call(host("iota", [number(1)])).await.unwrap_err().error;
        assert!(error.code == Code::Internal && error.message.contains("absent"), "{error}");
    }
}

fn settings() -> Settings {
    let environment = vec![("LD_LIBRARY_PATH".into(), DRIVER.display().to_string())];
    Settings { environment, ..Settings::new(env!("CARGO_BIN_EXE_kenaz").into(), RUNTIME.clone()) }
}

fn host(entry: &str, arguments: impl Into<Vec<Value>>) -> Call {
    let program = Artifact {
        kind: Kind::Cpu,
        key: "host".into(),
        object: HOST_PROGRAM.clone(),
        device_image: None,
        cache_file: None,
    };
    call(program, &HOST_ENTRIES, entry, arguments.into())
}

fn device(entry: &str, arguments: impl Into<Vec<Value>>) -> Call {
    let device_image = Some(FOLDER.join("image"));
    let program = Artifact {
        kind: Kind::Cuda,
        key: "device".into(),
        object: DEVICE_PROGRAM.clone(),
        device_image,
        cache_file: None,
    };
    call(program, &DEVICE_ENTRIES, entry, arguments.into())
}

fn call(program: Artifact, entries: &[&str], entry: &str, arguments: Vec<Value>) -> Call {
    let entry = entries.iter().position(|name| *name == entry).unwrap();
    Call {
        program,
        entry,
        arguments,
        profile: false,
        tunables: vec![],
        most_result_bytes: usize::MAX,
        timeout: Duration::from_secs(120),
    }
}

fn number(value: i64) -> Value {
    Value { shape: vec![], ..array([value]) }
}

fn array(values: impl IntoIterator<Item = i64>) -> Value {
    let bytes: Vec<_> = values.into_iter().flat_map(i64::to_le_bytes).collect();
    Value { elem: Prim::I64, shape: vec![bytes.len() as u64 / 8], bytes }
}

fn integer(value: &Value) -> i64 {
    value.scalars().map(Scalar::to_integer).next().unwrap() as i64
}

async fn process(runners: &Runners) -> i64 {
    integer(&runners.call(host("nap", [number(0)])).await.unwrap().results[0])
}

/// Waits until all its threads are gone.
async fn ended(process: i64) {
    for _ in 0..6000 {
        match std::fs::read_to_string(format!("/proc/{process}/status")) {
            Ok(status) if !(status.contains("zombie") && status.contains("Threads:\t1\n")) => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            _ => return,
        }
    }
    panic!("process {process} is still running");
}
