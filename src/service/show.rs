//! Printing a stage of the pipeline.

use std::sync::Arc;

use super::{Fault, Made, Service};
use crate::build::{Entries, Errors, Input, Trace, find_entry};
use crate::compile::{self, Options, Stage};
use crate::error::{Code, Error};
use crate::front;
use crate::target::Target;

pub struct Show {
    pub input: Arc<Input>,
    pub view: View,
    pub target: Option<Target>,
    /// By default, all of them.
    pub entry: Option<String>,
    /// Prints a program as JSON IR.
    pub json: bool,
    /// For PTX, as the 90 of `sm_90`. By default that of this machine's GPU.
    pub architecture: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Program(Stage),
    C,
    Cuda,
    Ptx,
    Opencl,
    /// As LLVM's assembly text.
    Spir,
}

impl Service {
    pub async fn show(&self, show: Show) -> Result<Made<String>, Fault> {
        let input = show.input.clone();
        self.view(show).await.map_err(Fault::of(&input))
    }

    async fn view(
        &self,
        Show { input, view, target, entry, json, architecture }: Show,
    ) -> Result<Made<String>, Errors> {
        let refuse = |message| Err(Error::new(Code::BadRequest, message).into());
        if architecture.is_some() && view != View::Ptx {
            return refuse("only the stage ptx depends on an architecture");
        }
        let target = match (view, target) {
            (View::Program(Stage::Checked), _) => Target::C,
            (View::Cuda | View::Ptx, None | Some(Target::Cuda)) => Target::Cuda,
            (View::Cuda | View::Ptx, _) => return refuse("only the target cuda has this stage"),
            (View::Opencl | View::Spir, None | Some(Target::Opencl)) => Target::Opencl,
            (View::Opencl | View::Spir, _) => return refuse("only the target opencl has this stage"),
            (_, Some(Target::Interpreter)) => return refuse("the interpreter's only stage is `checked`"),
            (_, Some(target)) => target,
            (_, None) => self.default_target().await,
        };
        // Source can be shown on a machine that could not build it.
        let capabilities = self.builder.cc().await.map(|cc| cc.probe.capabilities.clone()).unwrap_or_default();
        let (options, trace) = (Options { target, capabilities, entry, standalone: false }, Trace::default());

        if let View::Program(stage) = view {
            let checked = self.builder.check(&input, &trace).await?;
            if options.entry.is_some() {
                find_entry(&checked.program, options.entry.as_deref())?;
            }
            let (print, warnings) = (if json { front::to_json } else { front::to_text }, checked.warnings.clone());
            let printed = self.builder.passes.compute(move || {
                compile::run_to(stage, Arc::unwrap_or_clone(checked).program, &options).map(|program| print(&program))
            });
            return Ok(Made { output: printed.await??, warnings });
        }
        if json {
            return refuse("generated source has no JSON form");
        }
        let generated = self.builder.generate(&input, options, Entries::AsGiven, &trace).await?;
        let output = match (view, &generated.device) {
            (View::C | View::Program(_), _) => generated.host.clone(),
            (_, None) => "// This program has no kernels.".into(),
            (View::Cuda | View::Opencl, Some(device)) => device.clone(),
            (View::Ptx, Some(device)) => {
                self.builder.ptx(device, self.architecture(&generated, architecture).await, &trace).await?
            }
            (View::Spir, Some(device)) => self.builder.spir(device).await?,
        };
        Ok(Made { output, warnings: generated.warnings.clone() })
    }
}
