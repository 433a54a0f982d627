//! All that runners need of the operating system.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
pub use std::os::unix::net::UnixStream as ChildSocket;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

pub use libloading::os::unix::Library;
use libloading::os::unix::{RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
use memmap2::{MmapMut, MmapOptions};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{Advice, madvise};
use rustix::process::{Resource, Rlimit, Signal, getpid, getrlimit, kill_process, setrlimit};
pub use tokio::net::UnixStream as ParentSocket;
use tokio::process::{Child, Command};

use super::{SUBCOMMAND, Settings};

/// Starts a runner, with the socket as its standard input and the shared file as its standard output.
pub fn spawn(settings: &Settings, first_frame: &[u8]) -> io::Result<(Child, ParentSocket, SharedFile)> {
    let (mut ours, theirs) = ChildSocket::pair()?;
    let shared = File::from(memfd_create("kenaz-values", MemfdFlags::CLOEXEC)?);
    io::Write::write_all(&mut ours, first_frame)?;
    ours.set_nonblocking(true)?;
    let child = Command::new(&settings.executable)
        .arg(SUBCOMMAND)
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| driver_needs(name)))
        .envs(settings.environment.iter().cloned())
        .stdin(OwnedFd::from(theirs))
        .stdout(shared.try_clone()?)
        // Ctrl-C is for the parent, which may want its calls to finish.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    Ok((child, ParentSocket::from_std(ours)?, SharedFile(shared)))
}

/// An OpenCL driver may run a linker, and keeps a cache of its own.
fn driver_needs(name: &OsStr) -> bool {
    const NAMES: &[&str] = &["HOME", "PATH", "TMPDIR", "XDG_CACHE_HOME", "LD_LIBRARY_PATH", "LD_PRELOAD"];
    const PREFIXES: &[&str] =
        &["CUDA_", "NVIDIA_", "KENAZ_OPENCL_", "OCL_", "OPENCL_", "POCL_", "OCLGRIND_", "ROCR_", "HSA_", "RUSTICL_"];
    let name = name.to_string_lossy();
    NAMES.contains(&&*name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether there is a file by which a driver could reach a GPU. This is much quicker than asking OpenCL.
pub fn may_have_gpu() -> bool {
    ["/dev/dri", "/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/mali0"].iter().any(|path| Path::new(path).exists())
}

/// The child's side of [`spawn`].
pub fn become_runner() -> io::Result<(ChildSocket, Window)> {
    let socket = ChildSocket::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.peer_addr()?;
    let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // What a driver prints must not land among the values.
    rustix::stdio::dup2_stdout(io::stderr())?;

    // A limit of 0 would still let a core be piped to a collector. One of 1 stops that too.
    let core = Some(getrlimit(Resource::Core).maximum.map_or(1, |most| most.min(1)));
    setrlimit(Resource::Core, Rlimit { current: core, maximum: core })?;

    // The kernel's signal on a parent's death comes when the spawning thread ends, which may be much too soon.
    let watched = socket.try_clone()?;
    std::thread::Builder::new().spawn(move || {
        while poll(&mut [PollFd::new(&watched, PollFlags::empty())], None) == Err(rustix::io::Errno::INTR) {}
        kill_process(getpid(), Signal::KILL)
    })?;
    Ok((socket, Window { file, map: None }))
}

/// Completes "the program".
pub fn describe_end(status: ExitStatus) -> String {
    const SIGNALS: [(Signal, &str); 8] = [
        (Signal::SEGV, "SIGSEGV (an invalid memory access, or a stack overflow)"),
        (Signal::BUS, "SIGBUS (an invalid memory access)"),
        (Signal::FPE, "SIGFPE (an arithmetic fault)"),
        (Signal::ILL, "SIGILL (an illegal instruction)"),
        (Signal::TRAP, "SIGTRAP"),
        (Signal::ABORT, "SIGABRT"),
        (Signal::TERM, "SIGTERM"),
        (Signal::KILL, "SIGKILL (perhaps the machine ran out of memory)"),
    ];
    match SIGNALS.iter().find(|(signal, _)| Some(signal.as_raw()) == status.signal()) {
        Some((_, name)) => format!("crashed with {name}"),
        None => format!("ended its process with {status}"),
    }
}

/// Loads a shared object. Those loaded later can use the symbols of a `global` one.
///
/// # Safety
///
/// This runs the object's initialisers.
pub unsafe fn open_library(path: &Path, global: bool) -> Result<Library, libloading::Error> {
    unsafe { Library::open(Some(path), RTLD_NOW | if global { RTLD_GLOBAL } else { RTLD_LOCAL }) }
}

/// The parent's side of the shared file. It is never mapped, so nothing that a runner does to it can fault the parent.
pub struct SharedFile(File);

impl SharedFile {
    pub fn write(&self, bytes: &[u8], offset: usize) -> io::Result<()> {
        self.0.write_all_at(bytes, offset as u64)
    }

    pub fn read(&self, length: usize, offset: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        prefer_huge_pages(&mut bytes);
        self.0.read_exact_at(&mut bytes, offset as u64)?;
        Ok(bytes)
    }

    pub fn size(&self) -> io::Result<usize> {
        Ok(self.0.metadata()?.len() as usize)
    }

    pub fn empty(&self) -> io::Result<()> {
        self.0.set_len(0)
    }
}

/// Faulting in small pages takes many times longer than the copy that fills them.
fn prefer_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let lead = bytes.as_ptr().align_offset(HUGE_PAGE);
    if let Some(aligned) = bytes.get_mut(lead..).filter(|aligned| aligned.len() >= HUGE_PAGE) {
        // SAFETY: the range is ours, and this advice changes no contents. A kernel may refuse it.
        let _ = unsafe {
            madvise(aligned.as_mut_ptr().cast(), aligned.len() / HUGE_PAGE * HUGE_PAGE, Advice::LinuxHugepage)
        };
    }
}

/// The child's side of the shared file. It stays mapped, so that later calls take no page faults.
pub struct Window {
    file: File,
    map: Option<MmapMut>,
}

impl Window {
    pub fn open(&mut self, length: usize) -> io::Result<&mut [u8]> {
        if self.file.metadata()?.len() < length as u64 {
            self.file.set_len(length as u64)?;
        }
        let map = match self.map.take().filter(|map| map.len() >= length) {
            Some(map) => map,
            // SAFETY: the parent leaves the file alone between a request and its reply.
            None => unsafe { MmapOptions::new().len(length).populate().map_mut(&self.file)? },
        };
        Ok(&mut self.map.insert(map)[..length])
    }

    pub fn close_if_over(&mut self, length: usize) {
        self.map.take_if(|map| map.len() > length);
    }
}
