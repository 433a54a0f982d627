//! The child process that holds NVRTC.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::{self, Write};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;

use super::{FLAGS, Form, Job, QUICK_FLAGS};
use crate::error::{Code, Error, Result};

/// Answers jobs from standard input until it ends.
pub fn worker_main(library: &Path) -> io::Result<()> {
    let compiler = Compiler::load(library).map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Error::new(Code::ToolchainMissing, format!("cannot load NVRTC from {}: {cause}", library.display()))
    });
    let mut replies = io::stdout().lock();
    for line in io::stdin().lines() {
        let job = serde_json::from_str(&line?)?;
        let image = compiler.as_ref().map_err(Error::clone).and_then(|compiler| compiler.compile(job));
        writeln!(replies, "{}", serde_json::to_string(&image.as_ref().map(Vec::len))?)?;
        replies.write_all(&image.unwrap_or_default())?;
        replies.flush()?;
    }
    Ok(())
}

type Handle = *mut c_void;
type Strings = *const *const c_char;

/// The two functions that give the size and the bytes of one of a program's outputs.
type Getter = (unsafe extern "C" fn(Handle, *mut usize) -> c_int, unsafe extern "C" fn(Handle, *mut u8) -> c_int);

struct Compiler {
    version: (c_int, c_int),
    architectures: Vec<u32>,
    create: unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Getter,
    ptx: Getter,
    cubin: Getter,
    _libraries: (Library, Option<Library>),
}

impl Compiler {
    fn load(path: &Path) -> Result<Self, libloading::Error> {
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        // SAFETY: The signatures are those of nvrtc.h, and the library lives as long as the pointers into it.
        unsafe {
            let library = Library::new(path)?;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library.get::<Version>("nvrtcVersion")?(&mut major, &mut minor);
            library.get::<Query>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<Query>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr().cast());
            // NVRTC opens this by name alone, which fails in a folder that the loader does not search.
            let builtins = Library::new(path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"))).ok();
            Ok(Self {
                version: (major, minor),
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                ptx: (*library.get("nvrtcGetPTXSize")?, *library.get("nvrtcGetPTX")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                _libraries: (library, builtins),
            })
        }
    }

    fn compile(&self, job: Job) -> Result<Vec<u8>> {
        let (major, minor) = self.version;
        let (form, architecture) = job.settle(&format!("NVRTC {major}.{minor}"), &self.architectures)?;
        let output = if form == Form::Cubin { self.cubin } else { self.ptx };
        let architecture = format!("--gpu-architecture={architecture}");
        let quick = QUICK_FLAGS.iter().filter(|(since, _)| self.version >= *since).map(|(_, flag)| *flag);
        let flags = FLAGS.iter().copied().chain(quick).chain([&*architecture]);
        let flags: Vec<_> = flags.map(|flag| CString::new(flag).expect("flags hold no zero byte")).collect();
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let source = CString::new(job.source).map_err(|error| Error::new(Code::Internal, error.to_string()))?;

        let mut program = null_mut();
        // SAFETY: The strings outlive the calls, the handle is used only between its creation and its destruction, and
        // each output is read into a buffer of the size that NVRTC gave.
        unsafe {
            let read = |program, (size, get): Getter| {
                let mut bytes = 0;
                size(program, &mut bytes);
                let mut buffer = vec![0; bytes];
                get(program, buffer.as_mut_ptr());
                buffer
            };
            let failure = |status, log: &[u8]| {
                let (status, log) = (CStr::from_ptr((self.describe)(status)), String::from_utf8_lossy(log));
                let log = log.trim_end_matches(['\0', '\n']);
                Error::new(Code::Internal, format!("NVRTC failed ({}):\n{log}", status.to_string_lossy()))
            };
            let status = (self.create)(&mut program, source.as_ptr(), c"program.cu".as_ptr(), 0, null(), null());
            if status != 0 {
                return Err(failure(status, &[]));
            }
            let image = match (self.compile)(program, flags.len() as c_int, flags.as_ptr()) {
                0 => Ok(read(program, output)),
                status => Err(failure(status, &read(program, self.log))),
            };
            (self.destroy)(&mut program);
            image
        }
    }
}
