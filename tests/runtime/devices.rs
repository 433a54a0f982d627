//! The device layer, through executables: on mock drivers, and on this machine's own OpenCL.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::TempDir;

use crate::built::{CUDA_EXECUTABLE, DRIVER, MOCK_OPENCL, OPENCL_EXECUTABLE, SHARED_QUEUE};
use crate::support::{found, has, present};

#[test]
fn a_gpu_is_preferred_and_any_device_can_be_chosen() {
    let mock = Device::mock_opencl();
    for (options, input, name) in [
        ("", "", "First GPU"),
        ("-d second", "", "Second GPU"),
        ("-d #2", "", "Second GPU"),
        ("-d #1GPU", "", "Second GPU"),
        ("-p nvidia -d #0", "", "First GPU"),
        ("--ask-for-device", "3\nsome\n\n#2\n", "Second GPU"),
    ] {
        mock.gives(&format!("-L -e iota {options}"), &format!("{input}0"), &format!("Using the device {name} of"));
    }
    mock.gives("--list-devices", "", "#0 Small CPU (not a GPU, on the platform Plain)\n#1 First GPU (a GPU");
    mock.gives("--list-devices -p NVIDIA", "", "#1 Second GPU");
    mock.refuses("-e iota -d #3", "0", "none of the 3 OpenCL devices matches \"#3\"");
    mock.refuses("-e iota -p Plain -d GPU", "0", "matches \"GPU\" on the platform \"Plain\"");
    mock.refuses("--list-devices -p Vacant", "", "on the platform \"Vacant\"");
    mock.refuses("-e iota --ask-for-device", "7", "Which device, from 0 to 2?");
    mock.refuses("-e iota -p Plain", "0", "the program uses f64, which the device Small CPU lacks (cl_khr_fp64)");
    Device::mock_cuda().gives("--list-devices", "", "#0 Mock GPU 0 (a GPU");
}

#[test]
fn default_sizes_suit_the_device_and_stay_within_its_limits() {
    let (opencl, cuda) = (Device::mock_opencl(), Device::mock_cuda());
    fs::write(opencl.path("plain.cl"), "// Needs nothing.").unwrap();
    let huge = "--default-thread-block-size 9999 --default-grid-size 9999999999 --default-tile-size 99";
    let huge = format!("{huge} --default-reg-tile-size 99");
    for (device, options, [block, grid, tile, register_tile]) in [
        (&opencl, "", [256, 20480, 16, 4]),
        (&opencl, &huge, [256, i32::MAX, 16, 16]),
        (&opencl, "--default-thread-block-size 100 --default-grid-size 7 --default-tile-size 3", [64, 7, 2, 4]),
        (&opencl, "--default-group-size 64 --default-num-groups 3 --default-reg-tile-size 2", [64, 3, 16, 2]),
        (&opencl, "--default-num-thread-blocks 5 --param default_group_size=128", [128, 5, 16, 4]),
        (&opencl, "--default-tile-size 8 --param default_tile_size=-1 --param default_grid_size=0", [256, 1, 1, 4]),
        (&opencl, "-d CPU --load-opencl plain.cl", [32, 1280, 4, 4]),
        (&cuda, &huge, [512, i32::MAX, 16, 16]),
        (&cuda, "--default-thread-block-size 1 --default-tile-size 1", [32, 132 * 2048, 8, 4]),
    ] {
        device.gives(
            &format!("-e sizes {options}"),
            "0",
            &format!("[{block}i64, {grid}i64, {tile}i64, {register_tile}i64]"),
        );
    }
}

#[test]
fn the_pool_is_emptied_for_a_driver_that_allocates_lazily() {
    let mock = Device::mock_opencl();
    mock.gives("-e churn", "100", "20480i64");
    mock.refuses("-e iota", &(20 << 20).to_string(), "cannot allocate 167772160 bytes on the device");
    for entry in ["iota", "poke"] {
        mock.gives(&format!("-e {entry}"), "0", "empty([0]i64)");
    }
    mock.gives("-e copy", "empty([0]i64)", "empty([0]i64)");
}

#[test]
fn opencl_runs_copies_checks_and_runs_again() {
    let Some(device) = Device::opencl() else { return };
    device.gives("-e poke", "20000", "19998i64, 19999i64]");
    device.gives("-e copy", &format!("{:?}", Vec::from_iter(0..20_000)), "19998i64, 19999i64]");
    device.gives("-e iota -D", "3", "Ran the kernel map as 3 x 1 x 1 blocks of 32 x 1 x 1 threads with ");
    device.gives("-e bounded -r 2", "[1, 8, 9] 9 1", "8i64");
    for next in 0..4 {
        device.refuses("-e bounded", &format!("[1, 8, 9] 5 {next}"), "8 is above 5");
    }
    for (input, result, runs) in [("8 16", "108i64", 1), ("40 1048576", "140i64", 2)] {
        let output = device.gives("-e greedy -D -P", input, result);
        assert_eq!(output.matches("Ran the kernel irregular").count(), runs, "{output}");
    }
    device.refuses("-e iota --param shared=999999999", "1", "999999999 bytes of shared memory");
    assert_eq!(device.run(&SHARED_QUEUE, "", ""), (true, "7 2\n".into()));
}

#[test]
fn opencl_code_can_be_dumped_changed_and_cached() {
    let Some(device) = Device::opencl() else { return };
    device.gives("--dump-opencl source.cl --dump-opencl-binary binary --build-option -DSTEP=2", "", "");
    device.gives("-e iota --load-opencl-binary binary", "2", "[0i64, 2i64]");
    let source = fs::read_to_string(device.path("source.cl")).unwrap();
    assert_eq!(source, include_str!("device_kernels.cl"));
    fs::write(device.path("source.cl"), source.replace("STEP 1", "STEP undeclared_name")).unwrap();
    device.refuses("-e iota --load-opencl source.cl", "2", "undeclared_name");
    device.refuses("-e iota --load-opencl absent", "2", "cannot read absent");
    device.refuses("-e iota --load-opencl-binary source.cl", "2", "cannot load source.cl");
    device.refuses("--dump-opencl absent/file", "", "cannot write absent/file");

    let cached = "-L -e iota --build-option -DSTEP=2 --cache-file";
    device.gives(&format!("{cached} absent/file"), "2", "[0i64, 2i64]");
    device.keeps_a_cache(cached, "[0i64, 2i64]");
    let other_options = device.gives("-L -e iota --cache-file cache", "2", "[0i64, 1i64]");
    assert!(other_options.contains("Compiled"), "{other_options}");
}

#[test]
fn cuda_code_is_built_again_only_for_other_source_or_options() {
    let mut device = Device::mock_cuda();
    fs::write(device.path("source.cu"), "extern \"C\" __global__ void count_up(int *x) { *x = VALUE; }").unwrap();
    assert!(!device.gives("-L -e iota --cache-file cache", "2", "[0i64, 1i64]").contains("Compiled"));
    device.refuses("-e iota --load-ptx source.cu", "2", "cannot load source.cu");
    if !has("NVRTC") {
        return;
    }
    device.libraries.push(Path::new(found("NVRTC")).with_file_name(""));
    device.checks_leaks = false;

    device.refuses("-e iota --load-cuda source.cu", "2", "VALUE");
    let built = "--load-cuda source.cu --nvrtc-option -DVALUE=4711";
    device.gives(&format!("{built} --dump-ptx code.ptx --dump-cuda again.cu"), "", "");
    assert_eq!(fs::read(device.path("again.cu")).unwrap(), fs::read(device.path("source.cu")).unwrap());
    let ptx = fs::read_to_string(device.path("code.ptx")).unwrap();
    assert!(ptx.contains("4711") && !ptx.contains('\0'), "{ptx}");
    device.gives("-e iota --load-ptx code.ptx", "2", "[0i64, 1i64]");
    device.keeps_a_cache(&format!("-L -e iota {built} --cache-file"), "[0i64, 1i64]");
}

struct Device {
    executable: &'static LazyLock<PathBuf>,
    libraries: Vec<PathBuf>,
    /// Real drivers and compilers leak.
    checks_leaks: bool,
    folder: TempDir,
}

impl Device {
    fn new(executable: &'static LazyLock<PathBuf>, mock: Option<&Path>) -> Self {
        let libraries = mock.map(Path::to_owned).into_iter().collect();
        Self { executable, libraries, checks_leaks: mock.is_some(), folder: tempfile::tempdir().unwrap() }
    }

    fn mock_cuda() -> Self {
        Self::new(&CUDA_EXECUTABLE, Some(&DRIVER))
    }

    fn mock_opencl() -> Self {
        Self::new(&OPENCL_EXECUTABLE, Some(&MOCK_OPENCL))
    }

    fn opencl() -> Option<Self> {
        let device = Self::new(&OPENCL_EXECUTABLE, None);
        present("OpenCL device", device.run(device.executable, "--list-devices", "").0).then_some(device)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives whether it succeeded, and all that it printed.
    fn run(&self, executable: &Path, options: &str, input: &str) -> (bool, String) {
        fs::write(self.path("input"), input).unwrap();
        let mut command = Command::new(executable);
        command.args(options.split_whitespace()).current_dir(&self.folder);
        if !self.libraries.is_empty() {
            command.env("LD_LIBRARY_PATH", env::join_paths(&self.libraries).unwrap());
        }
        // NVIDIA's driver needs the addresses that the sanitizer would protect, and LLVM replaces its signal stack.
        let sanitizer =
            format!("exitcode=99:protect_shadow_gap=0:use_sigaltstack=0:detect_leaks={}", u8::from(self.checks_leaks));
        let input = Stdio::from(fs::File::open(self.path("input")).unwrap());
        let output = command.env("ASAN_OPTIONS", sanitizer).stdin(input).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{options}: {}\n{text}", output.status);
        (output.status.success(), text)
    }

    #[track_caller]
    fn gives(&self, options: &str, input: &str, part: &str) -> String {
        let (succeeded, text) = self.run(self.executable, options, input);
        assert!(succeeded && text.contains(part), "{options} should give {part:?}: {text}");
        text
    }

    #[track_caller]
    fn refuses(&self, options: &str, input: &str, part: &str) {
        let (succeeded, text) = self.run(self.executable, options, input);
        assert!(!succeeded && text.contains(part), "{options} should fail with {part:?}: {text}");
    }

    /// `options` lack only the file's name. A damaged file is a miss.
    #[track_caller]
    fn keeps_a_cache(&self, options: &str, result: &str) {
        let run = |log| assert!(self.gives(&format!("{options} cache"), "2", log).contains(result));
        run("Compiled the device code");
        run("from the cache file");
        let mut cache = fs::read(self.path("cache")).unwrap();
        *cache.last_mut().unwrap() ^= 1;
        fs::write(self.path("cache"), cache).unwrap();
        run("Compiled the device code");
    }
}
