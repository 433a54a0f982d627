//! The target `opencl`, and the compilers that need no device.

use std::fs;

use crate::harness::*;

#[test]
fn opencl_runs_on_the_chosen_device_or_says_why_not() {
    if !has("OpenCL device") {
        return;
    }
    let place = Place::new();
    place.write("dot.kz", DOT);
    let run = |variable, value: &str| {
        finish(place.command(KENAZ).env(variable, value).args(["run", "dot.kz", "--target=opencl"]), "[1, 2] [3, 4]")
    };
    let name = found("OpenCL device").rsplit_once(" (a GPU").or(found("OpenCL device").rsplit_once(" (not a GPU"));
    assert_eq!(run("KENAZ_OPENCL_DEVICE", name.unwrap().0).success(), "11.0f32\n");
    run("KENAZ_OPENCL_DEVICE", "no such device").failure(1, "OpenCL devices matches \"no such device\"");
    run("KENAZ_OPENCL_PLATFORM", "no such platform").failure(1, "on the platform \"no such platform\"");
}

#[test]
fn a_program_without_kernels_or_arrays_starts_no_device() {
    let place = Place::new();
    place.write("twice.kz", "entry main(x: i32) -> i32 { 2 * x }");
    for target in ["cuda", "opencl"] {
        place.kenaz(&format!("{target} twice.kz")).success();
        assert_eq!(finish(place.command(place.path("twice")).arg("--device=absent"), "4").success(), "8i32\n");
    }
}

#[test]
fn the_opencl_of_every_case_and_workload_compiles_to_spir() {
    if has("Clang") && has("Futhark") {
        show_every_futhark_program("spir", "spir_kernel");
    }
}

#[test]
fn nvcc_builds_for_a_named_architecture_when_nvrtc_is_hidden() {
    if !has("nvcc") {
        return;
    }
    let place = Place::new();
    place.write("dot.kz", DOT);
    let hidden = || {
        let mut command = place.command(KENAZ);
        command.env("KENAZ_NVRTC", "none");
        command
    };
    let kenaz = |words: &str| finish(hidden().args(words.split(' ')), "");
    let ptx = kenaz("show dot.kz --stage ptx --arch sm_80").success();
    assert!(ptx.contains(".target sm_80") && ptx.contains(".entry") && !ptx.contains(".ftz.f32"), "{ptx}");

    kenaz("cuda dot.kz --server --arch sm_90").success();
    let executable = fs::read(place.path("dot")).unwrap();
    for mark in [&b".nv.info"[..], b"sm_90", b"__global__"] {
        assert!(executable.windows(mark.len()).any(|window| window == mark));
    }

    kenaz("cuda dot.kz --arch sm_10").failure(1, "nvcc cannot compile for sm_10");
    kenaz("cuda dot.kz --arch hopper").failure(2, "a name such as sm_90");
    kenaz("opencl dot.kz --arch sm_90").failure(2, "only to the target cuda");
    finish(hidden().env("KENAZ_NVCC", "absent").args(["cuda", "dot.kz"]), "").failure(1, "nvcc is not at absent");
}
