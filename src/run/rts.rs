//! The C runtime's source, and how to build it.
//!
//! Write all of [`FILES`] into one folder. [`LIBRARY`] makes the shared library that runners load. With [`STARTUP`],
//! [`SERVER`] or [`EXECUTABLE`], a program's object and the symbols `kenaz_device_image` and `kenaz_device_image_end`,
//! it makes an executable.

/// A file of `rts/`.
#[derive(Clone, Copy, Debug)]
pub struct File {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(File { name: $name, text: include_str!(concat!("../../rts/", $name)) }),*]
    };
}

/// Every header and source file.
pub const FILES: &[File] = files![
    "program.h",
    "library/config.c",
    "library/context.c",
    "library/cuda.c",
    "library/futhark.h",
    "library/futhark_cuda.h",
    "library/futhark_gpu.h",
    "library/futhark_multicore.h",
    "library/futhark_opencl.h",
    "library/gpu.c",
    "library/library.h",
    "library/multicore.c",
    "library/no_device.c",
    "library/opencl.c",
    "library/prelude.h",
    "library/unit.h",
    "library/values.c",
    "device_state.h",
    "runtime.h",
    "internal.h",
    "device.h",
    "cuda_driver.h",
    "opencl_driver.h",
    "form.h",
    "opaque.h",
    "values.h",
    "startup.h",
    "server.h",
    "context.c",
    "failure.c",
    "memory.c",
    "store.c",
    "parallel.c",
    "module.c",
    "report.c",
    "device.c",
    "device_choice.c",
    "device_code.c",
    "device_launch.c",
    "device_sizes.c",
    "cuda_driver.c",
    "cuda_code.c",
    "opencl_driver.c",
    "opencl_devices.c",
    "opencl_code.c",
    "opaque.c",
    "values_binary.c",
    "values_text.c",
    "values_print.c",
    "options.c",
    "startup.c",
    "executable_main.c",
    "server_types.c",
    "server_variables.c",
    "server_values.c",
    "server_commands.c",
    "server_main.c"
];

/// The units of the runtime library. They can be compiled in parallel.
pub const LIBRARY: &[&str] = &[
    "context.c",
    "failure.c",
    "memory.c",
    "store.c",
    "parallel.c",
    "module.c",
    "report.c",
    "device.c",
    "device_choice.c",
    "device_code.c",
    "device_launch.c",
    "device_sizes.c",
    "cuda_driver.c",
    "cuda_code.c",
    "opencl_driver.c",
    "opencl_devices.c",
    "opencl_code.c",
];

/// The further units of both kinds of executable.
pub const STARTUP: &[&str] = &["opaque.c", "values_binary.c", "values_text.c", "options.c", "startup.c"];

/// Those of one that speaks the line protocol, `main` among them.
pub const SERVER: &[&str] =
    &["server_types.c", "server_variables.c", "server_values.c", "server_commands.c", "server_main.c"];

/// Those of one that runs an entry point on standard input.
pub const EXECUTABLE: &[&str] = &["values_print.c", "executable_main.c"];

/// For compiling any of the units. The objects suit both a shared library and an executable.
pub const COMPILE_FLAGS: &[&str] = &["-std=c99", "-O2", "-fPIC", "-fno-semantic-interposition", "-pthread"];

/// The flags for one unit. The first run on a machine waits for the runtime, and most of it is not worth optimising hard.
pub fn unit_flags(unit: &str) -> Vec<&str> {
    let is_hot = matches!(unit, "memory.c" | "store.c" | "parallel.c") || unit.starts_with("values_");
    [COMPILE_FLAGS, if is_hot { &[] } else { &["-O1"] }, &["-pipe", "-c", unit]].concat()
}

/// For linking the library or an executable, after the objects.
pub const LINK_FLAGS: &[&str] = &["-pthread", "-ldl", "-lm"];
