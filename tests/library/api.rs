//! Runs the C tests beside this file. Any warning of the C compiler fails them, as does any finding of a sanitizer.

use crate::harness::*;

const SANITIZED: &str = "gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all";

/// Builds `NAME.c` with the library of `NAME.kz`, and gives its output.
fn run(name: &str, how: &str, compiler: &str) -> String {
    let place = Place::with_library(&format!("tests/library/{name}.kz"), how);
    place.copy("tests/library/support.h");
    place.copy(&format!("tests/library/{name}.c"));
    // Drivers keep memory to the end, and CUDA's needs addresses that the sanitizer would guard.
    let on_device = how.starts_with("opencl") || how.starts_with("cuda");
    let options = if on_device { "detect_leaks=0:protect_shadow_gap=0" } else { "detect_leaks=1" };
    place.run(&format!(
        "{compiler} {STRICT} {name}.c lib.c -o test -lm -pthread; echo 0 | ASAN_OPTIONS={options} ./test"
    ))
}

#[test]
fn arrays_on_one_core() {
    run("arrays", "c", SANITIZED);
}

#[test]
fn arrays_on_all_cores() {
    run("arrays", "multicore", SANITIZED);
}

#[test]
fn opaque_values_with_the_old_abi() {
    run("opaques", "c --abi 0.25", &format!("{SANITIZED} -DOLD_ABI"));
}

#[test]
fn opaque_values_with_the_new_abi() {
    run("opaques", "multicore", SANITIZED);
}

#[test]
fn optimised_by_gcc() {
    run("arrays", "multicore", "gcc -O3");
}

#[test]
fn optimised_by_clang() {
    if has("Clang") {
        run("opaques", "multicore", "clang -O2");
    }
}

#[test]
fn opencl() {
    if has("OpenCL device") {
        run("arrays", "opencl", SANITIZED);
        run("opaques", "opencl", "gcc");
        assert_eq!(run("device", "opencl", SANITIZED).matches("#0").count(), 2);
    }
}

#[test]
fn cuda() {
    if !(has("NVIDIA GPU") && has("NVRTC")) {
        run("device", "cuda", &format!("{SANITIZED} -DNO_DEVICE"));
        return;
    }
    for name in ["arrays", "opaques", "device"] {
        run(name, "cuda", SANITIZED);
    }
}

#[test]
fn a_constant_that_fails_is_the_error_of_a_new_context() {
    let place = Place::new();
    place.copy("tests/library/support.h");
    place.write("lib.kz", "const BAD: i32 = [1, 2][tunable(\"at\", 2)];\nentry main(xs: []i32) -> i32 { BAD }\n");
    let body = "expect_no_start(futhark_context_config_new(), \"Index [2]\");";
    place.write("test.c", &format!("#include \"support.h\"\nint main(void) {{ {body} }}\n"));
    place.run(&format!("kenaz c lib.kz --library; gcc {STRICT} test.c lib.c -o test -lm -pthread; ./test"));
}
