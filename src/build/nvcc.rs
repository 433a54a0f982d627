//! nvcc, which builds CUDA where there is no NVRTC. It needs no GPU either, but it is much slower.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use super::key::Key;
use super::nvrtc::{FLAGS, Form, Job, toolkits};
use super::tool::Tool;
use super::{Workshop, failed};
use crate::error::Result;

pub struct Nvcc {
    pub tool: Tool,
}

impl Nvcc {
    pub fn find() -> Result<Self> {
        let folders = toolkits().map(|root| root.join("bin"));
        Ok(Self { tool: Tool::find("nvcc", "KENAZ_NVCC", folders, "Install the CUDA toolkit")? })
    }

    pub async fn version(&self, workshop: &Workshop) -> Result<String> {
        self.tool.version(workshop, "release").await
    }

    pub(super) fn key(&self, job: &Job) -> Key {
        Key::image(&self.tool.identity, FLAGS, job)
    }

    pub async fn compile(&self, workshop: &Workshop, job: &Job, output: &Path) -> Result<()> {
        let listing = self.tool.run(workshop, &["--list-gpu-arch"], "").await?;
        let known: Vec<u32> = listing.lines().filter_map(|line| line.strip_prefix("compute_")?.parse().ok()).collect();
        let (form, architecture) = job.settle("nvcc", &known)?;

        let folder = workshop.folder()?;
        let source = folder.path().join("program.cu");
        fs::write(&source, &job.source).map_err(failed("write the device code"))?;
        let choices = [if form == Form::Cubin { "--cubin" } else { "--ptx" }, "-arch", &architecture, "-o"];
        let flags = FLAGS.iter().chain(&choices).map(OsStr::new);
        let arguments: Vec<_> = flags.chain([output.as_os_str(), source.as_os_str()]).collect();
        self.tool.run(workshop, &arguments, "").await.map(drop)
    }
}
