//! Turns programs into machine code: toolchains, the cache, and the pools that the work runs in.
//!
//! Each step is looked up in memory, then on disk, and is done only if both miss. Dropping a future kills the
//! compilers that it started.

mod cache;
mod cc;
mod clang;
mod futhark;
mod generate;
mod images;
mod input;
mod key;
mod library;
mod nvcc;
pub mod nvrtc;
mod objects;
pub mod pool;
mod tool;
mod trace;

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::compile::Generated;
use crate::error::{Code, Error, Result};
use cache::{Disk, Memory};
pub use cache::{Product, Scratch, create_private_folder};
pub use cc::Cc;
pub use clang::Clang;
pub use futhark::Futhark;
use futhark::Translation;
pub use generate::{Checked, Entries};
pub use input::{Errors, Input, find_entry};
use key::FileIdentity;
pub use library::LibraryFiles;
pub use nvcc::Nvcc;
use nvrtc::Nvrtc;
use pool::Pool;
pub use trace::{Phase, Trace};

/// How much source text each layer in memory stands for.
const TEXT_IN_MEMORY: u64 = 64 << 20;
/// The least that an entry counts for, so that many tiny ones are bounded too.
const ENTRY_BYTES: usize = 4 << 10;
const PRODUCTS_IN_SCRATCH: u64 = 2048;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The `kenaz` binary.
    pub executable: PathBuf,
    pub cache: PathBuf,
    /// That of a [`Scratch`] that outlives the builder.
    pub scratch: PathBuf,
}

pub struct Builder {
    pub settings: Settings,
    /// For compiler passes.
    pub passes: Pool,
    pub workshop: Workshop,
    identity: FileIdentity,
    cc: OnceCell<Cc>,
    nvrtc: OnceCell<Nvrtc>,
    translations: Memory<Translation>,
    checked: Memory<Checked>,
    generated: Memory<Generated>,
    products: Memory<Product>,
}

/// What every toolchain works with.
pub struct Workshop {
    /// For child processes.
    pub compilers: Pool,
    disk: Disk,
    scratch: PathBuf,
}

impl Builder {
    /// Looks for no toolchain until one is needed.
    pub fn new(settings: Settings) -> Result<Self> {
        let (disk, scratch) = (Disk::new(&settings.cache), settings.scratch.clone());
        Ok(Self {
            identity: FileIdentity::of(&settings.executable).map_err(failed("find the kenaz binary"))?,
            settings,
            passes: Pool::default(),
            workshop: Workshop { compilers: Pool::default(), disk, scratch },
            cc: OnceCell::new(),
            nvrtc: OnceCell::new(),
            translations: Memory::new(TEXT_IN_MEMORY, |translation| ENTRY_BYTES + translation.ir.len()),
            checked: Memory::new(TEXT_IN_MEMORY, |checked| ENTRY_BYTES + checked.bytes),
            generated: Memory::new(TEXT_IN_MEMORY, |generated| {
                ENTRY_BYTES + generated.host.len() + generated.device.as_ref().map_or(0, String::len)
            }),
            products: Memory::new(PRODUCTS_IN_SCRATCH, |_| 1),
        })
    }

    pub async fn cc(&self) -> Result<&Cc> {
        self.cc.get_or_try_init(|| Cc::find(&self.workshop)).await
    }

    pub async fn nvrtc(&self) -> Result<&Nvrtc> {
        self.nvrtc.get_or_try_init(|| Nvrtc::find(self.settings.executable.clone(), &self.workshop.compilers)).await
    }
}

impl Workshop {
    fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// An empty folder for one job.
    fn folder(&self) -> Result<TempDir> {
        tempfile::tempdir_in(&self.scratch).map_err(failed("create a working folder"))
    }
}

/// For a failure of the machine, as opposed to the program.
pub fn failed(action: &str) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::new(Code::Internal, format!("cannot {action}: {error}"))
}
