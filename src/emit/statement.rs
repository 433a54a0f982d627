//! Prints control flow and checks.

use itertools::Itertools;

use super::function::Printer;
use super::syntax::string;
use crate::error::{Code, Error, Result};
use crate::ir::*;
use crate::target::Target;

/// `KZ_CHECK_VALUES` of `rts/device_state.h`.
const MESSAGE_VALUES: usize = 32;

impl<'a> Printer<'_, 'a> {
    pub fn statements(&mut self, block: &'a Block) -> Result<()> {
        for statement in &block.statements {
            let outer = statement.origin.clone().map(|origin| self.origin.replace(origin));
            self.statement(statement).map_err(|error| error.at(&self.origin))?;
            if let Some(outer) = outer {
                self.origin = outer;
            }
        }
        Ok(())
    }

    /// Prints a block in braces, and assigns its results.
    pub fn nested(&mut self, header: impl AsRef<str>, block: &'a Block, results: &[Var]) -> Result<()> {
        self.open(header);
        self.statements(block)?;
        self.assign(results, &block.results);
        self.close();
        Ok(())
    }

    fn statement(&mut self, Statement { results, op, .. }: &'a Statement) -> Result<()> {
        match op {
            Op::Barrier(Group::Warp) | Op::Shuffle { .. } if self.in_opencl() => {
                return Err(Error::new(Code::Unsupported, "OpenCL 1.2 has no shuffles, and no barriers for warps"));
            }
            Op::Scalar(op, operands) => self.scalar(results[0], *op, operands),
            Op::If { condition, then, otherwise } => {
                self.declare(results);
                self.nested(format!("if ({})", self.operand(*condition)), then, results)?;
                if *otherwise != Block::default() {
                    self.nested("else", otherwise, results)?;
                }
            }
            Op::Loop(repeat) => self.repeat(repeat, results)?,
            Op::Call(callee, _) if self.kernel.is_some() => {
                let name = &self.unit.program[*callee].name;
                return Err(Error::new(
                    Code::Unsupported,
                    format!("a launch cannot call `{name}`, which is recursive or too large to inline"),
                ));
            }
            Op::Call(callee, arguments) => self.call(*callee, arguments, results),
            Op::Assert { condition, failure, message } => self.assert(*condition, *failure, message),
            Op::Size { array, axis } => self.bind(results[0], &self.part_names(*array)[axis + 1]),
            Op::Tunable { name, default } => {
                let index = self.tunable(name, false);
                self.bind(results[0], format!("kz_tunable(call, {index}, {})", self.operand(*default)));
            }
            Op::Threshold { name, default, size } => {
                let (index, operands) = (self.tunable(name, true), self.operand_parts(&[*default, *size]));
                self.bind(results[0], format!("kz_threshold(call, {index}, {})", operands.join(", ")));
            }
            Op::MemoryOf(array) => self.bind(results[0], self.name(*array)),
            Op::ArrayOf { memory, shape } => {
                self.bind_parts(results, self.operand_parts(&[&[(*memory).into()], &shape[..]].concat()))
            }
            Op::Pack(lanes) => self.bind(results[0], format!("{{{}}}", self.operand_parts(lanes).join(", "))),
            Op::Lane { vector, lane } => self.bind(results[0], self.lane(&self.name(*vector), lane)),
            Op::Measure { name, body } => self.measure(name, body, results)?,
            Op::Forall { level: Level::Core, index, count, body } if self.unit.options.target == Target::Multicore => {
                self.tasks(*index, *count, body)?;
            }
            Op::Forall { level, index, count, body } => {
                let ((first, step), index) = (self.members(*level), self.name(*index));
                let header = format!(
                    "KZ_SHORT for (kz_i64 {index} = {first}; {index} < {}; {index} += {step})",
                    self.operand(*count)
                );
                self.nested(header, body, &[])?;
            }
            Op::Query(query) => self.bind(results[0], self.query(*query)),
            Op::Launch { name, blocks, threads, body } => self.launch(name, blocks, threads, body)?,
            Op::Guard { body, fallback } => self.guard(body, fallback, results)?,
            Op::Barrier(Group::Block) => self.line("KZ_BARRIER;"),
            Op::Barrier(Group::Warp) => self.line("__syncwarp();"),
            Op::Fence => self.line("KZ_FENCE;"),
            Op::Shuffle { from, value, lane } => self.shuffle(results[0], *from, *value, *lane),
            Op::Atomic { op, memory, offset, value } => self.atomic(results[0], *op, (*memory, *offset), *value),
            Op::CompareExchange { memory, offset, expected, value } => {
                let found = self.exchange((*memory, *offset), &self.operand(*expected), &self.operand(*value));
                self.bind(results[0], found);
            }
            op => self.memory(op, results),
        }
        Ok(())
    }

    fn tunable(&mut self, name: &str, threshold: bool) -> usize {
        let index = self.unit.tunables.insert_full(name.to_owned()).0;
        self.unit.thresholds.extend(threshold.then_some(index));
        index
    }

    fn repeat(&mut self, Loop { params, initial, form, body }: &'a Loop, results: &[Var]) -> Result<()> {
        self.bind_parts(params, self.operand_parts(initial));
        match *form {
            LoopForm::While { condition } => {
                self.open(format!("while ({})", self.name(params[condition])));
                self.line("KZ_OPAQUE");
            }
            LoopForm::For { index, start, end, step, hint } => {
                let pragma = match hint {
                    LoopHint::Plain => "",
                    LoopHint::Simd => "KZ_SIMD ",
                    LoopHint::Short => "KZ_SHORT ",
                    LoopHint::Unroll if [start, end, step].iter().all(|bound| bound.var().is_none()) => "KZ_UNROLL ",
                    LoopHint::Unroll => "KZ_UNROLL_SOME ",
                };
                let (ty, [index, start, end, step]) =
                    (self.c_type(self.vars[index].ty), [index.into(), start, end, step].map(|atom| self.operand(atom)));
                self.open(format!("{pragma}for ({ty} {index} = {start}; {index} < {end}; {index} += {step})"));
                if hint == LoopHint::Short {
                    self.line("KZ_OPAQUE");
                }
            }
        }
        self.statements(body)?;
        // The next values may be other parameters, so all are read before any is written.
        let parts: Vec<_> = params.iter().flat_map(|&param| self.parts(param)).collect();
        for ((ty, name), value) in parts.iter().zip(self.operand_parts(&body.results)) {
            self.line(format!("{ty} {name}next = {value};"));
        }
        parts.iter().for_each(|(_, name)| self.line(format!("{name} = {name}next;")));
        self.close();
        self.bind_parts(results, parts.into_iter().map(|(_, name)| name));
        Ok(())
    }

    fn measure(&mut self, name: &str, body: &'a Block, results: &[Var]) -> Result<()> {
        self.declare(results);
        if self.kernel.is_some() {
            return self.nested("", body, results);
        }
        let site = self.site();
        self.line(format!("if (__builtin_expect(call->profiling, 0)) kz_event_begin(call, {}, {site});", string(name)));
        if self.outlines_regions {
            self.outline(body, results)?;
        } else {
            self.nested("", body, results)?;
        }
        self.line("if (__builtin_expect(call->profiling, 0)) kz_event_end(call);");
        Ok(())
    }

    fn assert(&mut self, condition: Atom, failure: Failure, message: &[MessagePart]) {
        let (mut text, mut values) = (String::new(), Vec::new());
        for part in message {
            match *part {
                MessagePart::Text(ref words) => text += &words.replace('%', "%%"),
                MessagePart::Value(_) if values.len() == MESSAGE_VALUES => text += "...",
                MessagePart::Value(value) => {
                    let ty = self.vars.type_of(value).elem();
                    let (mark, bits) = match ty {
                        Prim::Bool => ("%b", self.operand(value)),
                        _ if ty.is_float() => {
                            self.c_type(Type::Scalar(Prim::F64));
                            ("%f", format!("kz_f64_bits({})", self.cast(&self.operand(value), ty, Prim::F64)))
                        }
                        _ => (if ty.is_signed() { "%i" } else { "%u" }, self.operand(value)),
                    };
                    text += mark;
                    values.push(format!("(kz_i64){bits}"));
                }
            }
        }
        let check = format!("{{\"{}\", {}, {}}}", failure.code(), string(&text), self.site());
        let (check, condition) = (self.unit.checks.insert_full(check).0, self.operand(condition));
        if self.kernel.is_some() {
            return self.fail_in_kernel(&condition, check, &values);
        }
        let values = if values.is_empty() {
            "0".to_owned()
        } else {
            format!("(const kz_int[]){{{}}}", values.iter().format(", "))
        };
        self.line(format!("if (__builtin_expect(!{condition}, 0)) kz_fail(call, {check}, {values});"));
    }
}
