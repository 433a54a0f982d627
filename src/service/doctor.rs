//! What this machine has, and how to get what it lacks.

use super::Service;
use crate::build::{Clang, Futhark, Nvcc};
use crate::error::Result;
use crate::run::Kind;

pub struct Finding {
    pub subject: &'static str,
    pub needed_for: &'static str,
    /// What was found, or else an error that says what to do.
    pub found: Result<String>,
}

impl Service {
    /// Tries each toolchain, so that one that is present but broken is not reported as found.
    pub async fn doctor(&self) -> Vec<Finding> {
        let (builder, workshop) = (&self.builder, &self.builder.workshop);
        let cc = async {
            let cc = builder.cc().await?;
            builder.runtime().await?;
            let (bytes, functions) = (cc.probe.capabilities.vector_bytes, cc.probe.capabilities.vector_math.len());
            let (version, path) = (&cc.probe.version, cc.path.display());
            Ok(format!("{version} at {path}, with {bytes}-byte vectors and {functions} vector math functions"))
        };
        let gpu = async {
            let device = self.device(Kind::Cuda).await?;
            let (gibibytes, driver) = (device.memory_bytes >> 30, device.driver_version);
            let driver = format!("a driver for CUDA {}.{}", driver / 1000, driver % 1000 / 10);
            Ok(format!("{} (sm_{}, {gibibytes} GiB), with {driver}", device.name, device.architecture))
        };
        let nvrtc = async {
            let nvrtc = builder.nvrtc().await?;
            let architecture = self.device(Kind::Cuda).await.ok().map(|device| device.architecture);
            nvrtc.warm(architecture, &workshop.compilers).await?;
            Ok(nvrtc.library.path.display().to_string())
        };
        let nvcc = async {
            let nvcc = Nvcc::find()?;
            Ok(format!("{} at {}", nvcc.version(workshop).await?, nvcc.tool.path.display()))
        };
        let opencl = async {
            let device = self.device(Kind::Opencl).await?;
            let (kind, gibibytes) = (if device.is_gpu { "a GPU" } else { "not a GPU" }, device.memory_bytes >> 30);
            Ok(format!("{} ({kind}, {gibibytes} GiB), on {}", device.name, device.platform))
        };
        let clang = async {
            let clang = Clang::find()?;
            Ok(format!("{} at {}", clang.version(workshop).await?, clang.tool.path.display()))
        };
        let futhark = async {
            let futhark = Futhark::find()?;
            Ok(format!("{} at {}", futhark.version(workshop).await?, futhark.path.display()))
        };
        let (cc, gpu, nvrtc, nvcc, opencl, clang, futhark) = tokio::join!(cc, gpu, nvrtc, nvcc, opencl, clang, futhark);
        let findings = [
            ("C compiler", "every target but the interpreter", cc),
            ("NVIDIA GPU", "running the target cuda", gpu),
            ("NVRTC", "building for the target cuda quickly", nvrtc),
            ("nvcc", "building for the target cuda without NVRTC", nvcc),
            ("OpenCL device", "running the target opencl", opencl),
            ("Clang", "checking OpenCL C and emitting SPIR", clang),
            ("Futhark", ".fut files", futhark),
            ("Default target", "", Ok(self.default_target().await.to_string())),
            ("Cache", "", Ok(builder.settings.cache.display().to_string())),
        ];
        findings.map(|(subject, needed_for, found)| Finding { subject, needed_for, found }).into()
    }
}
