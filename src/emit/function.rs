//! Prints functions, and the variables in them.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::kernel::KernelState;
use super::syntax::{identifier, literal, stored};
use super::{Code, Unit};
use crate::error::Result;
use crate::ir::*;
use crate::location::Origin;
use crate::target::Target;

/// A function with more measured regions than this has each in a function of its own, since the time that C compilers
/// take grows faster than a function does.
const REGIONS_IN_PLACE: usize = 8;

/// Writes the body of one C function.
pub struct Printer<'u, 'a> {
    pub(super) unit: &'u mut Unit<'a>,
    pub id: FunctionId,
    pub vars: &'a Vars,
    /// Set in device code.
    pub kernel: Option<KernelState>,
    pub origin: Origin,
    /// The constant tables in scope. A launch makes its own copy of those that it uses.
    pub tables: FxHashMap<Var, &'a [Scalar]>,
    /// Numbers labels, tasks and kernels.
    pub next_number: u32,
    pub outlines_regions: bool,
    text: String,
    indent: usize,
}

/// One C variable: its type, and its name.
pub type Part = (String, String);

pub fn function_name(program: &Program, id: FunctionId) -> String {
    format!("kz_function_{}", identifier(Some(&program[id].name), id.0))
}

/// How many slots a value takes.
fn slots(ty: &Type) -> usize {
    1 + ty.rank()
}

impl<'u, 'a> Printer<'u, 'a> {
    pub(super) fn function(unit: &'u mut Unit<'a>, id: FunctionId) -> Result<()> {
        let function = &unit.program[id];
        let (vars, origin, tables) = (&function.vars, function.origin.clone(), FxHashMap::default());
        let mut regions = 0;
        function
            .body
            .each_statement(&mut |statement| regions += usize::from(matches!(statement.op, Op::Measure { .. })));
        let outlines_regions = regions > REGIONS_IN_PLACE;
        let mut printer = Printer {
            unit,
            id,
            vars,
            kernel: None,
            origin,
            tables,
            next_number: 0,
            outlines_regions,
            text: String::new(),
            indent: 1,
        };
        let params: Vec<Part> = function.params.iter().flat_map(|param| printer.parts(param.var)).collect();
        let results: Vec<String> = function.results.iter().flat_map(|&ty| printer.part_types(ty)).collect();
        let name = function_name(printer.unit.program, id);
        printer.procedure(&name, &params, &results, &function.body)?;
        if function.constant {
            printer.through_slots(&format!("{name}_once(kz_call *call, kz_slot *results)"), &params, &results)?;
        }
        if printer.unit.program.entries.iter().any(|entry| entry.function == id) {
            printer.through_slots(
                &format!("{name}_entry(kz_call *call, kz_slot *results, const kz_slot *arguments)"),
                &params,
                &results,
            )?;
        }
        Ok(())
    }

    /// Defines a C function that gives its results through pointers. The name may start with attributes.
    fn procedure(&mut self, name: &str, params: &[Part], results: &[String], body: &'a Block) -> Result<()> {
        let outputs = results.iter().enumerate().map(|(k, ty)| format!(", {ty} *result{k}"));
        let inputs = params.iter().map(|(ty, name)| format!(", {ty} {name}"));
        let header = format!("static void {name}(kz_call *call{})", outputs.chain(inputs).join(""));
        self.code().declarations.insert(format!("{header};"));
        self.define(&header, |printer| {
            printer.statements(body)?;
            for (k, value) in printer.operand_parts(&body.results).iter().enumerate() {
                printer.line(format!("*result{k} = {value};"));
            }
            Ok(())
        })
    }

    fn invoke(&mut self, name: &str, arguments: &[Atom], results: &[Var]) {
        let outputs = results.iter().flat_map(|&result| self.part_names(result)).map(|name| format!("&{name}"));
        let all = outputs.chain(self.operand_parts(arguments)).map(|each| format!(", {each}")).join("");
        self.line(format!("{name}(call{all});"));
    }

    /// Runs a block as a function of its own, and assigns its results.
    pub fn outline(&mut self, body: &'a Block, results: &[Var]) -> Result<()> {
        let (name, free) = (self.outlined_name("region"), body.free_vars());
        let params: Vec<Part> = free.iter().flat_map(|&var| self.parts(var)).collect();
        let types: Vec<String> = results.iter().flat_map(|&result| self.part_types(self.vars[result].ty)).collect();
        self.procedure(&format!("__attribute__((noinline)) {name}"), &params, &types, body)?;
        self.invoke(&name, &free.into_iter().map(Atom::from).collect_vec(), results);
        Ok(())
    }

    /// Defines a function for the runtime, which passes everything in slots.
    fn through_slots(&mut self, header: &str, params: &[Part], results: &[String]) -> Result<()> {
        let header = format!("static void {header}");
        self.code().declarations.insert(format!("{header};"));
        self.define(&header, |printer| {
            for (k, (ty, name)) in params.iter().enumerate() {
                printer.line(format!("{ty} {name}; KZ_COPY(&{name}, &arguments[{k}], sizeof {name});"));
            }
            results.iter().enumerate().for_each(|(k, ty)| printer.line(format!("{ty} result{k};")));
            let arguments = (0..results.len())
                .map(|k| format!(", &result{k}"))
                .chain(params.iter().map(|(_, name)| format!(", {name}")));
            printer.line(format!("{}(call{});", function_name(printer.unit.program, printer.id), arguments.format("")));
            (0..results.len())
                .for_each(|k| printer.line(format!("KZ_COPY(&results[{k}], &result{k}, sizeof result{k});")));
            Ok(())
        })
    }

    pub fn call(&mut self, callee: FunctionId, arguments: &[Atom], results: &[Var]) {
        let (program, name) = (self.unit.program, function_name(self.unit.program, callee));
        self.declare(results);
        if !program[callee].constant {
            return self.invoke(&name, arguments, results);
        }
        let outputs: Vec<Part> = results.iter().flat_map(|&result| self.parts(result)).collect();
        let mut is_memory = vec![0u64; outputs.len() / 64 + 1];
        let mut slot = 0;
        for ty in &program[callee].results {
            is_memory[slot / 64] |= u64::from(matches!(ty, Type::Array { .. } | Type::Memory { .. })) << (slot % 64);
            slot += slots(ty);
        }
        let index = program.functions[..callee.0 as usize].iter().filter(|function| function.constant).count();
        self.open("");
        self.line(format!(
            "static const kz_int is_memory[] = {{{}}};",
            is_memory.iter().map(|&word| format!("(kz_int){word}ull")).join(", ")
        ));
        self.line(format!("const kz_slot *slots = kz_constant(call, {index}, {name}_once, {slot}, is_memory);"));
        outputs
            .iter()
            .enumerate()
            .for_each(|(k, (_, name))| self.line(format!("KZ_COPY(&{name}, &slots[{k}], sizeof {name});")));
        self.close();
    }

    /// Runs the body of a `Forall` over cores as a function of its own.
    pub fn tasks(&mut self, index: Var, count: Atom, body: &'a Block) -> Result<()> {
        let captured: Vec<Part> =
            body.free_vars().into_iter().filter(|&var| var != index).flat_map(|var| self.parts(var)).collect();
        let name = self.outlined_name("task");
        let fields = captured.iter().map(|(ty, name)| format!("{ty} {name}; ")).join("");
        self.code().declarations.insert(format!("struct {name}_closure {{ char unused; {fields}}};"));
        self.define(&format!("static void {name}(kz_call *call, const void *closure, kz_int task)"), |printer| {
            printer.line(format!("const struct {name}_closure *captured = closure;"));
            captured.iter().for_each(|(ty, name)| printer.line(format!("{ty} {name} = captured->{name};")));
            printer.bind(index, "task");
            printer.statements(body)
        })?;
        let values = captured.iter().map(|(_, name)| format!(", {name}")).join("");
        self.line(format!(
            "kz_parallel(call, {}, {name}, &(struct {name}_closure){{0{values}}});",
            self.operand(count)
        ));
        Ok(())
    }

    pub fn outlined_name(&mut self, kind: &str) -> String {
        self.next_number += 1;
        format!("kz_{kind}_{}_{}", self.id.0, self.next_number)
    }

    /// Adds a function to the unit. What is being printed now goes on afterwards.
    pub fn define(&mut self, header: &str, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = (std::mem::take(&mut self.text), std::mem::replace(&mut self.indent, 1));
        body(self)?;
        let text = std::mem::replace(&mut self.text, outer.0);
        self.indent = outer.1;
        self.code().definitions += &format!("\n{header} {{\n{text}}}\n");
        Ok(())
    }

    pub(super) fn code(&mut self) -> &mut Code {
        if self.kernel.is_some() { &mut self.unit.device } else { &mut self.unit.host }
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        // Past this depth, indentation would make the text quadratic.
        self.text.extend(std::iter::repeat_n("  ", self.indent.min(32)));
        self.text += line.as_ref();
        self.text.push('\n');
    }

    pub fn open(&mut self, header: impl AsRef<str>) {
        self.line(format!("{} {{", header.as_ref()).trim_start());
        self.indent += 1;
    }

    pub fn close(&mut self) {
        self.indent -= 1;
        self.line("}");
    }

    pub fn site(&mut self) -> usize {
        self.unit.sites.insert_full(self.origin.clone()).0
    }

    pub fn name(&self, var: Var) -> String {
        identifier(self.vars[var].name.as_deref(), var.0)
    }

    pub fn operand(&self, atom: impl Into<Atom>) -> String {
        match atom.into() {
            Atom::Var(var) => self.name(var),
            Atom::Const(value) => literal(value),
        }
    }

    pub fn in_opencl(&self) -> bool {
        self.kernel.is_some() && self.unit.options.target == Target::Opencl
    }

    /// What OpenCL wants before a type that a pointer into this memory points to.
    pub fn qualifier(&self, memory: Type) -> &'static str {
        match memory {
            _ if !self.in_opencl() => "",
            Type::Memory { space: Space::Shared, .. } => "__local ",
            Type::Memory { space: Space::Private, .. } => "",
            Type::Memory { space: Space::Constant, .. } => "__constant ",
            _ => "__global ",
        }
    }

    pub fn c_type(&mut self, ty: Type) -> String {
        if ty.elem() == Prim::F64 && self.in_opencl() {
            self.unit.extensions.insert("cl_khr_fp64");
        }
        match ty {
            Type::Vector { elem, lanes } => {
                self.code().declarations.insert(format!("KZ_VECTOR(kz_{ty}, {}, {lanes})", stored(elem)));
                format!("kz_{ty}")
            }
            Type::Array { elem, .. } | Type::Memory { elem, .. } => format!("{}{} *", self.qualifier(ty), stored(elem)),
            _ => format!("kz_{}", ty.elem()),
        }
    }

    pub fn lane(&self, vector: &str, lane: impl std::fmt::Display) -> String {
        format!("{vector}{}[{lane}]", if self.kernel.is_some() { ".lane" } else { "" })
    }

    /// An array is its memory and its sizes.
    fn part_types(&mut self, ty: Type) -> Vec<String> {
        std::iter::once(self.c_type(ty)).chain(std::iter::repeat_n("kz_i64".to_owned(), ty.rank())).collect()
    }

    pub fn part_names(&self, atom: impl Into<Atom>) -> Vec<String> {
        let atom = atom.into();
        let name = self.operand(atom);
        std::iter::once(name.clone())
            .chain((0..self.vars.type_of(atom).rank()).map(|axis| format!("{name}size{axis}")))
            .collect()
    }

    pub fn parts(&mut self, var: Var) -> Vec<Part> {
        self.part_types(self.vars[var].ty).into_iter().zip(self.part_names(var)).collect()
    }

    pub fn operand_parts(&self, atoms: &[Atom]) -> Vec<String> {
        atoms.iter().flat_map(|&atom| self.part_names(atom)).collect()
    }

    pub fn declare(&mut self, vars: &[Var]) {
        for &var in vars {
            self.parts(var).into_iter().for_each(|(ty, name)| self.line(format!("{ty} {name};")));
        }
    }

    /// Declares a variable that is one C variable, with its value.
    pub fn bind(&mut self, var: Var, value: impl AsRef<str>) {
        self.bind_parts(&[var], [value.as_ref().to_owned()]);
    }

    pub fn bind_parts(&mut self, vars: &[Var], values: impl IntoIterator<Item = String>) {
        let parts: Vec<Part> = vars.iter().flat_map(|&var| self.parts(var)).collect();
        parts.into_iter().zip(values).for_each(|((ty, name), value)| self.line(format!("{ty} {name} = {value};")));
    }

    /// Assigns to variables that none of the values is.
    pub fn assign(&mut self, vars: &[Var], values: &[Atom]) {
        let names: Vec<String> = vars.iter().flat_map(|&var| self.part_names(var)).collect();
        names
            .into_iter()
            .zip(self.operand_parts(values))
            .for_each(|(name, value)| self.line(format!("{name} = {value};")));
    }
}
