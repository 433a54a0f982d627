//! Device code in the forms that runners, executables and people want. None of this needs a device.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::cache::{Product, create_private_folder};
use super::key::Key;
use super::nvrtc::{Form, Job};
use super::trace::{Phase, Trace};
use super::{Builder, Clang, Nvcc, failed};
use crate::compile::Generated;
use crate::error::{Error, Result};
use crate::run::Device;
use crate::target::Target;

/// Tells `kz_load` that an image starts with source. OpenCL C has a first line of its own that does.
pub(super) const SOURCE_MARK: &str = "// kenaz\n";

impl Builder {
    /// What a runner loads, if there are kernels. OpenCL C is built only there, for the runner's device.
    pub(super) async fn device_image(
        &self,
        generated: &Generated,
        architecture: Option<u32>,
        trace: &Trace,
    ) -> Result<Option<Arc<Product>>> {
        let Some(source) = &generated.device else { return Ok(None) };
        let image = if generated.target == Target::Opencl {
            self.product(Key::source_image(source), |output| async move { write(output, source) }).await
        } else {
            self.cuda(Job { source: source.clone(), architecture, form: Form::Cubin }, trace).await
        };
        image.map(Some)
    }

    /// What a program that runs without Kenaz gives `kz_load`. CUDA's has the source too, for other GPUs and options.
    pub async fn embedded_image(
        &self,
        generated: &Generated,
        architecture: Option<u32>,
        trace: &Trace,
    ) -> Result<Vec<u8>> {
        let Some(image) = self.device_image(generated, architecture, trace).await? else { return Ok(Vec::new()) };
        let image = fs::read(&image.path).map_err(failed("read the device image"))?;
        Ok(match (generated.target, &generated.device) {
            (Target::Cuda, Some(source)) => [SOURCE_MARK.as_bytes(), source.as_bytes(), b"\0", &image].concat(),
            _ => image,
        })
    }

    /// Where a runner is to keep the binary that it builds from an image of OpenCL C, if that saves time.
    pub fn binary_cache(&self, image: &Product, device: &Device) -> Option<PathBuf> {
        // PoCL has a cache of its own, and to give a binary it compiles every kernel once more.
        if device.platform == "Portable Computing Language" {
            return None;
        }
        let folder = self.settings.cache.join("opencl");
        create_private_folder(&folder).ok().map(|()| folder.join(image.key.to_string()))
    }

    pub async fn ptx(&self, source: &str, architecture: Option<u32>, trace: &Trace) -> Result<String> {
        let ptx = self.cuda(Job { source: source.into(), architecture, form: Form::Ptx }, trace).await?;
        Ok(fs::read_to_string(&ptx.path).map_err(failed("read the PTX"))?.trim_end_matches('\0').to_owned())
    }

    pub async fn spir(&self, source: &str) -> Result<String> {
        let clang = &Clang::find()?;
        let compile = |output| async move { write(output, clang.compile(&self.workshop, source).await?) };
        let spir = self.product(clang.key(source), compile).await?;
        fs::read_to_string(&spir.path).map_err(failed("read the SPIR"))
    }

    pub async fn can_build_cuda(&self) -> bool {
        self.nvrtc().await.is_ok() || Nvcc::find().is_ok()
    }

    async fn cuda(&self, job: Job, trace: &Trace) -> Result<Arc<Product>> {
        let (job, workshop) = (&job, &self.workshop);
        match self.nvrtc().await {
            Ok(nvrtc) => {
                let compile = |output| async move {
                    write(output, trace.time(Phase::Nvrtc, nvrtc.compile(job, &workshop.compilers)).await?)
                };
                self.product(nvrtc.key(job), compile).await
            }
            Err(no_nvrtc) => {
                let neither = |error: Error| Error::new(error.code, format!("{} {}", no_nvrtc.message, error.message));
                let nvcc = &Nvcc::find().map_err(neither)?;
                let compile = |output: PathBuf| async move {
                    trace.time(Phase::Nvrtc, nvcc.compile(workshop, job, &output)).await
                };
                self.product(nvcc.key(job), compile).await
            }
        }
    }
}

fn write(path: PathBuf, image: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, image).map_err(failed("write the device image"))
}
