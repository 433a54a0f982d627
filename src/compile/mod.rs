//! The pipeline from a checked program to source code.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::emit::emit;
use crate::emit::library::{self, Library, Style};
use crate::error::{Code, Error, Result};
use crate::front::futhark::Remarks;
use crate::ir::{OpaqueType, Program, Signature};
use crate::location::Location;
use crate::lower::lower;
use crate::optimise::optimise;
use crate::plan::plan;
use crate::target::{Capabilities, Target};

/// Everything but the program that the output depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub target: Target,
    pub capabilities: Capabilities,
    /// Compiles only this entry point.
    pub entry: Option<String>,
    /// Puts source locations in the code, for a program that runs without Kenaz. Otherwise they stay in
    /// [`Generated::sites`], so that moving a line rebuilds nothing.
    pub standalone: bool,
}

/// The stages whose output is a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Checked,
    Optimised,
    Lowered,
    Planned,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    pub target: Target,
    /// A C unit that includes no headers, and defines `kenaz_program` of `rts/program.h`.
    pub host: String,
    /// A CUDA or OpenCL C unit that includes no headers, if there are kernels.
    pub device: Option<String>,
    /// In the order of the unit's table.
    pub entries: Vec<Signature>,
    /// For each entry point, the tunables that it may read.
    pub tunables: Vec<Vec<String>>,
    pub opaque_types: Vec<OpaqueType>,
    /// The places that checks and events refer to by number. The first is that of the first entry point.
    pub sites: Vec<Option<Location>>,
    pub warnings: Vec<String>,
}

/// Runs the pipeline on a checked program, up to and including a stage.
pub fn run_to(stage: Stage, program: Program, options: &Options) -> Result<Program> {
    Ok(run(stage, program, options)?.0)
}

/// Runs the whole pipeline on a checked program.
pub fn generate(program: Program, options: &Options) -> Result<Generated> {
    let (planned, warnings) = run(Stage::Planned, program, options)?;
    Ok(Generated { warnings, ..emit(&planned, options)? })
}

/// Likewise, for a library with Futhark's C API.
pub fn library(program: Program, options: &Options, style: &Style) -> Result<Library> {
    let (planned, warnings) = run(Stage::Planned, program, options)?;
    let library = library::library(planned, options, style)?;
    Ok(Library { unit: Generated { warnings, ..library.unit }, ..library })
}

/// Likewise, and tells a server what Futhark's IR said of the entry points.
pub fn generate_with_remarks(program: Program, options: &Options, remarks: &Remarks) -> Result<Generated> {
    let mut generated = generate(program, options)?;
    if options.standalone {
        generated.host += &crate::emit::remarks(&generated.entries, remarks);
    }
    Ok(generated)
}

fn run(stage: Stage, mut program: Program, options: &Options) -> Result<(Program, Vec<String>)> {
    if let Some(name) = &options.entry {
        program.entries.retain(|entry| entry.signature.name == *name);
        if program.entries.is_empty() {
            return Err(Error::new(Code::UnknownEntry, format!("there is no entry point `{name}`")));
        }
    }
    let (on_gpu, mut warnings) = (options.target.has_device(), Vec::new());
    if stage >= Stage::Optimised {
        program = optimise(program, on_gpu);
    }
    if stage >= Stage::Lowered {
        (program, warnings) = lower(&program, options.target, &options.capabilities);
    }
    if stage >= Stage::Planned {
        program = plan(program, on_gpu);
    }
    Ok((program, warnings))
}
