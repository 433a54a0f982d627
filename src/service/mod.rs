//! Each operation, written once. HTTP and the command line are adapters over this.

mod doctor;
mod fault;
pub mod protocol;
mod run;
mod show;

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::build::pool::Pool;
use crate::build::{self, Builder, Entries, Input, LibraryFiles, Product, Trace};
use crate::compile::{Generated, Options};
use crate::emit::library::Abi;
use crate::error::{Code, Result};
use crate::run::{Device, Kind, Runners};
use crate::target::Target;
pub use doctor::Finding;
pub use fault::Fault;
pub use run::{Arguments, Call, Finished};
pub use show::{Show, View};

/// Work on fewer bytes than this is over sooner than another thread could take it up.
const INLINE_BYTES: usize = 32 << 10;

/// How long a service lives, which decides whether it keeps spare runners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    OneCommand,
    Server,
}

/// Must be used in [`build::pool::runtime`]. Its child processes end when it is dropped.
pub struct Service {
    builder: Builder,
    life: Life,
    /// With the runtime library that they load.
    runners: OnceCell<(Runners, Arc<Product>)>,
    devices: [OnceCell<Result<Device>>; Kind::ALL.len()],
    default_target: OnceCell<Target>,
    /// Pools of their own, so that a long interpretation or a large value holds up no compilation.
    interpreters: Pool,
    codecs: Pool,
}

/// What an operation made, and what the front end and the compiler remarked on the way.
pub struct Made<T> {
    pub output: T,
    pub warnings: Vec<String>,
}

impl Service {
    pub fn new(settings: build::Settings, life: Life) -> Result<Self> {
        Ok(Self {
            builder: Builder::new(settings)?,
            life,
            runners: OnceCell::new(),
            devices: Default::default(),
            default_target: OnceCell::new(),
            interpreters: Pool::default(),
            codecs: Pool::default(),
        })
    }

    /// Does ahead of need what the first requests would wait for.
    pub async fn warm(&self) -> Result<()> {
        let runners = self.runners().await?;
        runners.warm(Kind::Cpu);
        runners.warm(Kind::of(self.default_target().await));
        if let Ok(device) = self.device(Kind::Cuda).await
            && let Ok(nvrtc) = self.builder.nvrtc().await
        {
            nvrtc.warm(Some(device.architecture), &self.builder.workshop.compilers).await?;
        }
        Ok(())
    }

    pub async fn check(&self, input: &Arc<Input>) -> Result<Made<()>, Fault> {
        let checked = self.builder.check(input, &Trace::default()).await.map_err(Fault::of(input))?;
        Ok(Made { output: (), warnings: checked.warnings.clone() })
    }

    /// Builds an executable with all of a program's entry points. `main` is the runtime's units for its kind.
    pub async fn executable(
        &self,
        input: &Arc<Input>,
        target: Target,
        main: &[&str],
        architecture: Option<u32>,
    ) -> Result<Made<Vec<u8>>, Fault> {
        let build = async {
            let (capabilities, trace) = (self.builder.cc().await?.probe.capabilities.clone(), Trace::default());
            let options = Options { target, capabilities, entry: None, standalone: true };
            let generated = self.builder.generate(input, options, Entries::AsGiven, &trace).await?;
            let architecture = self.architecture(&generated, architecture).await;
            let output = self.builder.executable(&generated, main, architecture, &trace).await?;
            Ok(Made { output, warnings: generated.warnings.clone() })
        };
        build.await.map_err(Fault::of(input))
    }

    /// Makes the files of a library with Futhark's C API. `architecture` is the oldest that CUDA's PTX must suit.
    pub async fn library(
        &self,
        input: &Arc<Input>,
        target: Target,
        abi: Option<Abi>,
        architecture: Option<u32>,
    ) -> Result<Made<LibraryFiles>, Fault> {
        let (output, warnings) =
            self.builder.library(input, target, abi, architecture).await.map_err(Fault::of(input))?;
        Ok(Made { output, warnings })
    }

    /// Reads or writes about this many bytes of values, off the async threads if there are many.
    pub async fn convert<T: Send + 'static>(
        &self,
        bytes: usize,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if bytes < INLINE_BYTES { Ok(job()) } else { self.codecs.compute(job).await }
    }

    async fn default_target(&self) -> Target {
        let choose = async || {
            if self.builder.can_build_cuda().await && self.device(Kind::Cuda).await.is_ok() {
                Target::Cuda
            } else if crate::run::may_have_gpu() && self.device(Kind::Opencl).await.is_ok_and(|device| device.is_gpu) {
                Target::Opencl
            } else {
                Target::Multicore
            }
        };
        *self.default_target.get_or_init(choose).await
    }

    async fn runners(&self) -> Result<&Runners> {
        let start = async || {
            let runtime = self.builder.runtime().await?;
            let settings = crate::run::Settings::new(self.builder.settings.executable.clone(), runtime.path.to_owned());
            let spares = if self.life == Life::Server { settings.spares } else { 0 };
            Ok((Runners::new(crate::run::Settings { spares, ..settings }), runtime))
        };
        self.runners.get_or_try_init(start).await.map(|(runners, _)| runners)
    }

    /// That there is no device is remembered too, so that asking costs one runner in all.
    async fn device(&self, kind: Kind) -> Result<Device> {
        let ask = async || match self.runners().await?.device(kind).await {
            Err(error) if error.code != Code::ToolchainMissing => Err(error),
            answer => Ok(answer),
        };
        self.devices[kind as usize].get_or_try_init(ask).await?.clone()
    }

    /// The CUDA architecture to build for: the one named, or else that of this machine's GPU, if that is needed.
    async fn architecture(&self, generated: &Generated, named: Option<u32>) -> Option<u32> {
        if named.is_some() || generated.target != Target::Cuda || generated.device.is_none() {
            return named;
        }
        self.device(Kind::Cuda).await.ok().map(|device| device.architecture)
    }
}
