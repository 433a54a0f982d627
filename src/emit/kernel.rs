//! Prints launches, and what only a kernel can hold.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Extra;
use super::function::{Part, Printer};
use super::syntax::string;
use crate::error::{Code, Error, Result};
use crate::ir::*;
use crate::target::Target;

pub struct KernelState {
    pub allocates: bool,
    /// Only axis 0 is longer than one.
    flat: bool,
    /// The label of each enclosing guard.
    guards: Vec<String>,
}

impl<'a> Printer<'_, 'a> {
    pub fn launch(&mut self, name: &str, blocks: &[Atom; 3], threads: &[Atom; 3], body: &'a Block) -> Result<()> {
        if !self.unit.on_gpu() {
            return Err(Error::new(
                Code::Unsupported,
                format!("target `{}` cannot launch kernels; use `cuda` or `opencl`", self.unit.options.target),
            ));
        }
        let (tables, passed): (Vec<Var>, Vec<Var>) =
            body.free_vars().into_iter().partition(|var| self.tables.contains_key(var));
        let (shared, shared_bytes) = self.lay_out_shared(body);
        let allocates = body.any(&mut |op| matches!(op, Op::Alloc { space: Space::Global, .. }));
        let flat = blocks[1..].iter().chain(&threads[1..]).all(|&size| size == 1.into());
        let most_threads =
            threads.iter().map(|size| size.integer()).product::<Option<i128>>().unwrap_or(1024).clamp(1, 1024);
        let symbol = self.outlined_name("kernel");

        self.kernel = Some(KernelState { allocates, flat, guards: Vec::new() });
        let params: Vec<Part> = passed.iter().flat_map(|&var| self.parts(var)).collect();
        // OpenCL has no boolean parameters.
        let declared = params.iter().map(|(ty, name)| format!(", {} {name}", ty.replace("kz_bool", "kz_u8"))).join("");
        self.define(&format!("KZ_KERNEL({most_threads}) {symbol}(KZ_KERNEL_STATE{declared})"), |printer| {
            tables.iter().for_each(|table| printer.table(*table, printer.tables[table]));
            for (memory, offset) in shared {
                let ty = printer.vars[memory].ty;
                let (pointer, space) = (printer.c_type(ty), printer.qualifier(ty));
                printer.bind(memory, format!("({pointer})(({space}char *)kz_shared + {offset})"));
            }
            if allocates {
                printer.code().extras.insert(Extra::Arena);
                printer.line("kz_heap heap = KZ_HEAP;");
            }
            printer.statements(body)
        })?;
        self.kernel = None;
        let params: Vec<Part> = passed.iter().flat_map(|&var| self.parts(var)).collect();

        let updated = if allocates { updated_in_place(body) } else { FxHashSet::default() };
        let updated = passed.iter().filter(|var| updated.contains(var) && !self.vars[**var].ty.is_scalar());
        let positions = updated.filter_map(|&var| params.iter().position(|(_, name)| *name == self.name(var)));
        let positions = positions.map(|position| format!("{}, ", position + 1)).join("");
        let (checks, site) = (body.any(&mut |op| matches!(op, Op::Assert { .. })), self.site());
        let (count, sizes) = (params.len() + 1, params.iter().map(|(ty, _)| format!(", sizeof({ty})")).join(""));
        let [checks, allocates] = [checks, allocates].map(u8::from);
        self.unit.kernels.push(format!(
            "{{\"{symbol}\", {}, {site}, {checks}, {allocates}, (const int[]){{{positions}-1}}, {count}, (const unsigned char[]){{0{sizes}}}}}",
            string(name)
        ));

        let shape = self.operand_parts(&[*blocks, *threads].concat()).join(", ");
        let arguments = params.iter().map(|(ty, name)| format!(", ({ty}[]){{{name}}}")).join("");
        let index = self.unit.kernels.len() - 1;
        self.line(format!(
            "kz_launch(call, {index}, (const kz_int[]){{{shape}, {shared_bytes}}}, (void *[]){{0{arguments}}});"
        ));
        Ok(())
    }

    /// The byte offset of each shared array, and the total, as expressions that host and device can both evaluate.
    fn lay_out_shared(&self, body: &Block) -> (Vec<(Var, String)>, String) {
        let mut arrays = Vec::new();
        body.each_statement(&mut |statement| {
            if let Op::Alloc { space: Space::Shared, elem, count } = statement.op {
                arrays.push((statement.results[0], count, elem.bytes()));
            }
        });
        // Constant sizes first, so that their offsets are constants too.
        arrays.sort_by_key(|(_, count, _)| count.var().is_some());
        let (mut fixed, mut varying, mut offsets) = (0, String::new(), Vec::new());
        for (memory, count, bytes) in arrays {
            offsets.push((memory, format!("{fixed}{varying}")));
            match count.integer() {
                Some(count) => fixed += (count.clamp(0, 1 << 32) as usize * bytes).next_multiple_of(16),
                None => varying += &format!(" + (({} * {bytes} + 15) & -16)", self.operand(count)),
            }
        }
        (offsets, format!("{fixed}{varying}"))
    }

    /// This member's number at a level, and how many there are.
    pub fn members(&self, level: Level) -> (String, String) {
        let Some(kernel) = &self.kernel else { return ("0".to_owned(), "1".to_owned()) };
        let linear = |index: fn(u8) -> Query, size: fn(u8) -> Query| {
            let [[x, y, z], [width, height, depth]] =
                [index, size].map(|query| [0, 1, 2].map(|axis| self.query(query(axis))));
            match kernel.flat {
                true => (format!("(kz_i64){x}"), format!("(kz_i64){width}")),
                false => (
                    format!("(((kz_i64){z} * {height} + {y}) * {width} + {x})"),
                    format!("((kz_i64){width} * {height} * {depth})"),
                ),
            }
        };
        let (thread, threads) = linear(Query::ThreadIndex, Query::BlockSize);
        let (block, blocks) = linear(Query::BlockIndex, Query::GridSize);
        let warp = self.unit.options.capabilities.warp_width;
        match level {
            Level::Grid => (format!("{block} * {threads} + {thread}"), format!("{blocks} * {threads}")),
            Level::Warp => (format!("{thread} / {warp}"), format!("({threads} + {warp} - 1) / {warp}")),
            Level::Block => (block, blocks),
            Level::Thread | Level::Core => (thread, threads),
        }
    }

    pub fn query(&self, query: Query) -> String {
        let axis = |cuda: &str, opencl: &str, axis: u8| match self.in_opencl() {
            true => format!("(kz_u32)get_{opencl}({axis})"),
            false => format!("{cuda}.{}", ['x', 'y', 'z'][usize::from(axis)]),
        };
        match (query, self.unit.options.target) {
            (Query::ThreadIndex(k), _) => axis("threadIdx", "local_id", k),
            (Query::BlockIndex(k), _) => axis("blockIdx", "group_id", k),
            (Query::BlockSize(k), _) => axis("blockDim", "local_size", k),
            (Query::GridSize(k), _) => axis("gridDim", "num_groups", k),
            (Query::WarpWidth, _) => self.unit.options.capabilities.warp_width.to_string(),
            (Query::Cores, Target::Multicore) => "kz_cores(call)".to_owned(),
            (Query::DeviceThreads, target) if target.has_device() => "kz_device_threads(call)".to_owned(),
            (Query::SharedBytes, target) if target.has_device() => "kz_device_shared_bytes(call)".to_owned(),
            (Query::Cores | Query::DeviceThreads | Query::SharedBytes, _) => "1".to_owned(),
        }
    }

    pub fn guard(&mut self, body: &'a Block, fallback: &[Atom], results: &[Var]) -> Result<()> {
        let label = self.outlined_name("guard");
        self.declare(results);
        self.assign(results, fallback);
        self.kernel.iter_mut().for_each(|kernel| kernel.guards.push(label.clone()));
        self.nested("", body, results)?;
        self.kernel.iter_mut().for_each(|kernel| _ = kernel.guards.pop());
        self.line(format!("{label}:;"));
        Ok(())
    }

    /// The statement with which a thread gives up.
    pub fn escape(&self) -> String {
        self.kernel
            .as_ref()
            .and_then(|kernel| kernel.guards.last())
            .map_or("return;".to_owned(), |label| format!("goto {label};"))
    }

    pub fn fail_in_kernel(&mut self, condition: &str, check: usize, values: &[String]) {
        let writes =
            values.iter().enumerate().map(|(k, value)| format!("KZ_OUTCOME(state).values[{k}] = {value}; ")).join("");
        self.open(format!("if (!{condition})"));
        self.line(format!("if (kz_claim_failure(state, {check})) {{ {writes}}}"));
        self.line(self.escape());
        self.close();
    }

    pub fn shuffle(&mut self, result: Var, from: Shuffle, value: Atom, lane: Atom) {
        let (ty, lane, width) =
            (self.vars[result].ty.elem(), self.operand(lane), self.unit.options.capabilities.warp_width);
        let carrier = if ty.bytes() < 4 { Prim::I32 } else { ty };
        let (function, own) = match from {
            Shuffle::Lane => ("__shfl_sync", self.members(Level::Thread).0),
            Shuffle::Up => ("__shfl_up_sync", "0".to_owned()),
            Shuffle::Down => ("__shfl_down_sync", "0".to_owned()),
            Shuffle::Xor => ("__shfl_xor_sync", "0".to_owned()),
        };
        self.bind(
            result,
            format!(
                "{function}(~0u, (kz_{carrier}){}, (int)((kz_u64){lane} < {width} ? {lane} : {own}))",
                self.operand(value)
            ),
        );
    }
}

/// The memory that a second run of a kernel might not find as the first did.
fn updated_in_place(body: &Block) -> FxHashSet<Var> {
    let (mut read, mut written, mut unknown) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    body.each_statement(&mut |Statement { op, .. }| match *op {
        Op::Load { memory, .. } => _ = read.insert(memory),
        Op::Store { memory, .. } => _ = written.insert(memory),
        Op::Retain(_) | Op::Release(_) => {}
        _ => {
            op.each_operand(|operand| _ = unknown.insert(operand));
            unknown.extend(op.blocks().into_iter().flat_map(|block| &block.results).filter_map(|result| result.var()));
        }
    });
    unknown.extend(read.intersection(&written));
    unknown
}
