//! Device code, as far as it can be tested without a device.

use kenaz::build::nvrtc::{Form, Job, SUBCOMMAND};

use crate::harness::*;

#[test]
fn device_code_builds_without_a_device() {
    if !has("NVRTC") {
        return;
    }
    let place = Place::new();
    place.write("dot.kz", DOT);
    let ptx = place.kenaz("show dot.kz --stage ptx").success();
    assert!(ptx.contains(".entry") && !ptx.contains(".ftz.f32") && !ptx.contains('\0'), "{ptx}");

    place.kenaz("cuda dot.kz --server").success();
    let executable = std::fs::read(place.path("dot")).unwrap();
    let image_mark: &[u8] = if has("NVIDIA GPU") { b".nv.info" } else { b".visible .entry" };
    assert!(executable.windows(image_mark.len()).any(|window| window == image_mark));
}

#[test]
fn the_cuda_of_every_case_and_workload_compiles() {
    if has("NVRTC") && has("Futhark") {
        show_every_futhark_program("ptx", ".entry");
    }
}

#[test]
fn a_worker_picks_the_form_for_the_device_and_outlives_errors() {
    if !has("NVRTC") {
        return;
    }
    let kernel = "extern \"C\" __global__ void k(float *x) { x[0] /= x[1]; }";
    let cases = [
        ("not CUDA", Some(80), Form::Cubin, "NVRTC_ERROR_COMPILATION"),
        (kernel, Some(10), Form::Cubin, "cannot compile for sm_10"),
        (kernel, Some(80), Form::Cubin, "\x7fELF"),
        (kernel, Some(80), Form::Ptx, ".target sm_80"),
        // A device that is newer than NVRTC, and no device.
        (kernel, Some(9990), Form::Cubin, "div.rn.f32"),
        (kernel, None, Form::Cubin, ".target sm_7"),
    ];
    let jobs = cases.map(|(source, architecture, form, _)| {
        serde_json::to_string(&Job { source: source.into(), architecture, form }).unwrap()
    });
    let replies = finish(Place::new().command(KENAZ).args([SUBCOMMAND, found("NVRTC")]), jobs.join("\n")).success();
    cases.iter().fold(&*replies, |rest, (.., expected)| rest.split_once(expected).expect(expected).1);
}
