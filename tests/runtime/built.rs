//! What the tests compile, once each.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use itertools::Itertools;
use kenaz::compile::{self, Options};
use kenaz::front::{self, Language, Source};
use kenaz::run::rts;
use kenaz::target::Target;

/// Holds the runtime's source, as it is embedded, and all that is built.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime");
    std::fs::create_dir_all(folder.join("library")).unwrap();
    for file in rts::FILES {
        std::fs::write(folder.join(file.name), file.text).unwrap();
    }
    std::fs::write(folder.join("image"), "mock").unwrap();
    std::fs::write(folder.join("device_kernels.cl"), include_str!("device_kernels.cl")).unwrap();
    // Were a name in one file to clash with another's, this would not compile.
    let includes = |names: &[&str]| names.iter().map(|name| format!("#include \"{name}\"\n")).join("");
    let [shared, server, executable] =
        [&[rts::LIBRARY, rts::STARTUP].concat(), rts::SERVER, rts::EXECUTABLE].map(includes);
    let pasted = format!("{shared}{server}#define main executable_main\n{executable}");
    std::fs::write(folder.join("pasted.c"), pasted).unwrap();
    folder
});

const ADDRESS_SANITIZER: &[&str] = &["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

pub static RUNTIME: LazyLock<PathBuf> = LazyLock::new(|| compile("runtime.so", &[&["-shared"], rts::LIBRARY], &[]));
pub static HOST_PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("host.so", &[&["-shared"]], &["host_program.c"]));
pub static DEVICE_PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| compile("device.so", &[&["-shared"]], &["device_program.c"]));

/// The folder of the mock driver.
pub static DRIVER: LazyLock<PathBuf> =
    LazyLock::new(|| compile("libcuda.so.1", &[&["-shared"]], &["mock_cuda.c"]).with_file_name(""));

/// The folder of the mock OpenCL library.
pub static MOCK_OPENCL: LazyLock<PathBuf> = LazyLock::new(|| {
    std::fs::create_dir_all(FOLDER.join("opencl")).unwrap();
    compile("opencl/libOpenCL.so.1", &[&["-shared"]], &["mock_opencl.c"]).with_file_name("")
});

static SANITIZED: LazyLock<PathBuf> =
    LazyLock::new(|| compile("sanitized.o", &[ADDRESS_SANITIZER, &["-c", "pasted.c"]], &[]));

pub static HOST_SERVER: LazyLock<PathBuf> = LazyLock::new(|| sanitized_server("host", "host_program.c"));
pub static DEVICE_SERVER: LazyLock<PathBuf> = LazyLock::new(|| sanitized_server("device", "device_program.c"));
pub static RACE_SERVER: LazyLock<PathBuf> = LazyLock::new(|| {
    compile("race", &[&["-O1", "-g", "-fsanitize=thread", "pasted.c"]], &["host_program.c", "image.c"])
});

pub static CUDA_EXECUTABLE: LazyLock<PathBuf> =
    LazyLock::new(|| with_own_main("cuda_executable", &[AS_EXECUTABLE], &[]));
pub static OPENCL_EXECUTABLE: LazyLock<PathBuf> =
    LazyLock::new(|| with_own_main("opencl_executable", &["-DOPENCL", AS_EXECUTABLE], &[]));
pub static SHARED_QUEUE: LazyLock<PathBuf> =
    LazyLock::new(|| with_own_main("shared_queue", &["-DOPENCL"], &["shared_queue.c"]));

/// The device program with the sanitized runtime, whose own `main` loses to the one that is linked before it.
fn with_own_main(name: &str, arguments: &[&str], fixtures: &[&str]) -> PathBuf {
    let fixtures = [fixtures, &["device_program.c", "image.c", SANITIZED.to_str().unwrap()]].concat();
    compile(name, &[ADDRESS_SANITIZER, &["-Wl,--allow-multiple-definition"], arguments], &fixtures)
}

fn sanitized_server(name: &str, program: &str) -> PathBuf {
    compile(name, &[ADDRESS_SANITIZER, &[SANITIZED.to_str().unwrap()]], &[program, "image.c"])
}

/// Makes the linker start from the `main` of an executable, and not from that of a server.
pub const AS_EXECUTABLE: &str = "-Wl,--wrap=main,--defsym=__wrap_main=executable_main";

/// A server for the target `c`, unless the flags say otherwise. The name gives the language.
pub fn generated(name: &str, text: &str, flags: &[&str]) -> PathBuf {
    let source = Source { language: Language::from_path(name).unwrap(), name: name.into(), text: text.into() };
    let (program, remarks) = match source.language {
        Language::FutharkIr => front::futhark::read_with_remarks(name, text, None).unwrap(),
        _ => (front::read(&source, &mut |_, _| unreachable!()).unwrap(), Default::default()),
    };
    let options = Options { target: Target::C, capabilities: Default::default(), entry: None, standalone: true };
    let unit = format!("{name}.c");
    std::fs::write(FOLDER.join(&unit), compile::generate_with_remarks(program, &options, &remarks).unwrap().host)
        .unwrap();
    let inputs = ["-O0", "-w", "-fwrapv", &unit, SANITIZED.to_str().unwrap()];
    compile(&format!("{name}.out"), &[ADDRESS_SANITIZER, &inputs, flags], &["image.c"])
}

fn compile(name: &str, arguments: &[&[&str]], fixtures: &[&str]) -> PathBuf {
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runtime");
    let arguments = arguments.concat();
    let output = Command::new("cc")
        .current_dir(&*FOLDER)
        .args(rts::COMPILE_FLAGS)
        .args(["-Wall", "-Wextra", "-Werror", "-I.", "-o", name])
        .args(&arguments)
        .args(fixtures.iter().map(|fixture| here.join(fixture)))
        .args(if arguments.contains(&"-c") { &[] } else { rts::LINK_FLAGS })
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    FOLDER.join(name)
}
