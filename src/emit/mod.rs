//! Prints planned procedures as a C unit and, for their launches, a CUDA or OpenCL unit. One printer serves all.

mod atomic;
mod function;
mod kernel;
pub mod library;
mod memory;
mod scalar;
mod statement;
mod syntax;
mod table;

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;

use self::function::Printer;
pub use self::table::remarks;
use crate::compile::{Generated, Options};
use crate::error::Result;
use crate::ir::*;
use crate::location::Origin;
use crate::target::Target;

const PROGRAM_H: &str = include_str!("../../rts/program.h");
const DEVICE_STATE_H: &str = include_str!("../../rts/device_state.h");
const HOST_H: &str = include_str!("../../rts/generated/host.h");
const CUDA_H: &str = include_str!("../../rts/generated/cuda.cuh");
const OPENCL_H: &str = include_str!("../../rts/generated/opencl.h");
const KERNEL_H: &str = include_str!("../../rts/generated/kernel.h");
const SCALAR_H: &str = include_str!("../../rts/generated/scalar.h");

pub fn emit(program: &Program, options: &Options) -> Result<Generated> {
    let mut unit = Unit {
        program,
        options,
        host: Code::default(),
        device: Code::default(),
        sites: program.entries.iter().take(1).map(|entry| program[entry.function].origin.clone()).collect(),
        checks: IndexSet::new(),
        tunables: IndexSet::new(),
        thresholds: BTreeSet::new(),
        extensions: BTreeSet::new(),
        kernels: Vec::new(),
    };
    for id in 0..program.functions.len() {
        Printer::function(&mut unit, FunctionId(id as u32))?;
    }
    let table = table::table(&unit);
    let host = unit.host.assemble(&[PROGRAM_H, HOST_H, SCALAR_H]) + &table;
    Ok(Generated {
        target: options.target,
        host,
        device: (!unit.kernels.is_empty()).then(|| unit.device_source()),
        entries: program.entries.iter().map(|entry| entry.signature.clone()).collect(),
        tunables: table::tunables_by_entry(&unit),
        opaque_types: program.opaque_types.clone(),
        sites: unit.sites.iter().map(|site| site.as_deref().cloned()).collect(),
        warnings: Vec::new(),
    })
}

struct Unit<'a> {
    program: &'a Program,
    options: &'a Options,
    host: Code,
    device: Code,
    sites: IndexSet<Origin>,
    /// The initialisers of `kz_check` and `kz_kernel`.
    checks: IndexSet<String>,
    kernels: Vec<String>,
    tunables: IndexSet<String>,
    /// The positions of the tunables that `kz_threshold` reads.
    thresholds: BTreeSet<usize>,
    /// The OpenCL extensions that the kernels use.
    extensions: BTreeSet<&'static str>,
}

impl Unit<'_> {
    fn on_gpu(&self) -> bool {
        self.options.target.has_device()
    }

    fn device_source(&self) -> String {
        if self.options.target == Target::Cuda {
            return self.device.assemble(&[DEVICE_STATE_H, CUDA_H, SCALAR_H, KERNEL_H]);
        }
        // The runtime reads this line, to refuse a device that lacks something.
        let needs = format!("// kenaz needs:{}", self.extensions.iter().map(|name| format!(" {name}")).join(""));
        self.device.assemble(&[&needs, DEVICE_STATE_H, OPENCL_H, SCALAR_H, KERNEL_H])
    }
}

/// The source of one language.
#[derive(Default)]
struct Code {
    /// Left out unless used, since every line costs compile time.
    extras: BTreeSet<Extra>,
    declarations: IndexSet<String>,
    definitions: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Extra {
    Half,
    Atomic,
    Arena,
}

impl Code {
    fn assemble(&self, headers: &[&str]) -> String {
        let extras = self.extras.iter().map(|extra| match extra {
            Extra::Half => include_str!("../../rts/generated/half.h"),
            Extra::Atomic => include_str!("../../rts/generated/atomic.h"),
            Extra::Arena => include_str!("../../rts/generated/arena.h"),
        });
        let parts = headers.iter().copied().chain(extras).chain(self.declarations.iter().map(String::as_str));
        parts.chain([self.definitions.as_str()]).collect::<Vec<_>>().join("\n")
    }
}
