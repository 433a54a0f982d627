//! The command line, on programs that need no Futhark.

use kenaz::ir::{Prim, Scalar};
use kenaz::value::{Value, npy};

use crate::harness::*;

const SCALE: &str = "entry scale(k: f32, xs: []f32) -> ([]f32, f32) { (map(|x| k * x, xs), k) }";

#[test]
fn values_come_from_arguments_files_or_standard_input() {
    let place = Place::new();
    place.write("scale.kz", SCALE);
    let xs = Value::from_scalars(Prim::F32, vec![2], [1.0, -2.0].map(|x| Scalar::from_float(Prim::F32, x)));
    place.write("xs.npy", npy::write(&xs));
    let expected = "[-1.5f32, 3.0f32]\n-1.5f32\n";
    for words in ["-1.5 [1,-2]", "-15e-1f32 xs.npy --target c", "-e scale --target interpreter -- -1.5 xs.npy"] {
        assert_eq!(place.kenaz(&format!("run scale.kz {words}")).success(), expected);
    }
    assert_eq!(finish(place.command(KENAZ).args(["run", "scale.kz"]), "-1.5\n[1, -2]\n").success(), expected);
    assert_eq!(place.kenaz("run scale.kz -f32.inf []").success(), "empty([0]f32)\n-f32.inf\n");
    assert_eq!(place.list("tmp").len(), 0);
}

#[test]
fn the_profile_goes_to_standard_error() {
    let place = Place::new();
    place.write("dot.kz", DOT);
    let run = place.kenaz("run dot.kz [1,2] [3,4] --profile --target c");
    for part in ["target c, cache miss", "peak memory in default space", "total µs", "dot.kz:2:"] {
        assert!(run.stderr.contains(part), "{run:?}");
    }
    assert_eq!(run.success(), "11.0f32\n");
}

#[test]
fn failures_have_a_message_and_an_exit_code() {
    let place = Place::new();
    place.write("dot.kz", DOT);
    place.write("bad.kz", "entry main() -> i32 { true }");
    let cases = [
        ("check bad.kz", 2, "1 | entry main() -> i32 { true }"),
        ("c bad.kz --server", 2, "error[type_error]"),
        ("check absent.kz", 2, "cannot read absent.kz"),
        ("check dot.txt", 2, ".fut_soacs"),
        ("c dot.kz --server --executable", 2, "cannot be used with"),
        ("c dot.kz --server --safe", 2, "only to .fut"),
        ("c dot.kz --server -o ./dot.kz", 2, "overwrite"),
        ("show dot.kz --stage ptx --target c", 2, "only the target cuda"),
        ("show dot.kz --stage c --json", 2, "no JSON form"),
        ("show dot.kz --stage linked", 2, "optimised"),
        ("show dot.kz --stage checked -e other", 1, "unknown_entry"),
        ("run dot.kz [1]", 1, "argument_count"),
        ("run dot.kz [1] [true]", 1, "argument 2 (ys)"),
        ("run dot.kz [1] absent.npy", 2, "cannot read absent.npy"),
    ];
    for (words, code, part) in cases {
        place.kenaz(words).failure(code, part);
    }
    assert_eq!(place.kenaz("check dot.kz").success(), "");
}

#[test]
fn every_stage_that_is_shown_runs_again() {
    let place = Place::new();
    place.write("dot.kz", DOT);
    for stage in ["checked", "optimised", "lowered", "planned"] {
        for (flag, file) in [("", "stage.kz"), (" --json", "stage.json")] {
            place.write(file, place.kenaz(&format!("show dot.kz --target c --stage {stage}{flag}")).success());
            assert_eq!(place.kenaz(&format!("run {file} --target interpreter [1,2] [3,4]")).success(), "11.0f32\n");
        }
    }
    assert!(place.kenaz("show dot.kz --stage c").success().contains("kenaz_program"));
    assert!(place.kenaz("show dot.kz --stage cuda").success().contains("__global__"));
}

#[test]
fn a_server_executable_stands_alone() {
    let place = Place::new();
    place.write("scale.kz", SCALE);
    place.write("values", "2 [1, 3]");
    for target in compiled_targets() {
        place.kenaz(&format!("{target} scale.kz --server -o {target}")).success();
        let commands = format!("restore values k f32 xs []f32\ncall scale ys j k xs\nstore {target}.out ys\n");
        // PoCL runs the system's linker.
        let path = (target == "opencl").then_some(("PATH", "/usr/bin:/bin"));
        let replies = finish(place.command(place.path(target)).env_clear().envs(path), commands).success();
        assert!(!replies.contains("FAILURE"), "{replies}");
        let stored = std::fs::read(place.path(&format!("{target}.out"))).unwrap();
        assert_eq!(stored[15..23], [2f32.to_le_bytes(), 6f32.to_le_bytes()].concat());
    }
}

#[test]
fn clang_builds_programs_too() {
    if !has_tool("clang") {
        return;
    }
    let place = Place::new();
    place.write("dot.kz", DOT);
    let words = ["run", "dot.kz", "--target", "multicore", "[1,2]", "[3,4]"];
    assert_eq!(finish(place.command(KENAZ).env("CC", "clang").args(words), "").success(), "11.0f32\n");
}

#[test]
fn doctor_says_how_to_get_what_is_missing() {
    let place = Place::new();
    let absent = ["CC", "KENAZ_FUTHARK", "KENAZ_NVRTC"].map(|name| (name, place.path("absent")));
    let report = finish(place.command(KENAZ).envs(absent).arg("doctor"), "").success();
    for part in ["Install GCC or Clang", "name it in KENAZ_FUTHARK", "Install the CUDA toolkit", "multicore"] {
        assert!(report.contains(part), "{report}");
    }
    place.write("libnvrtc.so", "not a library");
    let report = finish(place.command(KENAZ).env("KENAZ_NVRTC", place.path("libnvrtc.so")).arg("doctor"), "").success();
    assert!(report.contains("cannot load NVRTC") && report.contains("-byte vectors"), "{report}");
}
