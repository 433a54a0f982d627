//! Prints allocation and access to memory.

use itertools::Itertools;

use super::Extra;
use super::function::Printer;
use super::syntax::stored;
use crate::ir::*;

impl<'a> Printer<'_, 'a> {
    pub fn memory(&mut self, op: &'a Op, results: &[Var]) {
        match *op {
            Op::Alloc { space, elem, count } => self.alloc(results[0], space, elem, count),
            Op::Table(ref values) => self.table(results[0], values),
            Op::Load { memory, offset, access } => self.load(results[0], memory, offset, access),
            Op::Store { memory, offset, value, when, access } => self.store(memory, offset, value, when, access),
            Op::Transfer { to, to_offset, from, from_offset, count } => {
                self.transfer((to, to_offset), (from, from_offset), count)
            }
            Op::Retain(memory) => self.count_reference(memory, 1),
            Op::Release(memory) => self.count_reference(memory, -1),
            Op::Atomic { op, memory, offset, value } => {
                self.atomic(results[0], op, &self.address(memory, offset), value)
            }
            Op::CompareExchange { memory, offset, expected, value } => {
                let (cell, ty) = (self.address(memory, offset), stored(self.vars[memory].ty.elem()));
                let [expected, value] = [expected, value].map(|atom| self.operand(atom));
                if self.kernel.is_some() {
                    self.code().extras.insert(Extra::Atomic);
                    return self.bind(results[0], format!("kz_compare_exchange<{ty}>({cell}, {expected}, {value})"));
                }
                self.bind(results[0], expected);
                let found = self.name(results[0]);
                self.line(format!("__atomic_compare_exchange({cell}, ({ty} *)&{found}, &({ty}){{{value}}}, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);"));
            }
            _ => unreachable!("only procedures are printed"),
        }
    }

    fn address(&self, memory: Var, offset: Atom) -> String {
        format!("{} + {}", self.name(memory), self.operand(offset))
    }

    /// Whether this is the host, and the memory is the device's.
    fn is_remote(&self, memory: Var) -> bool {
        self.unit.on_gpu()
            && self.kernel.is_none()
            && matches!(self.vars[memory].ty, Type::Memory { space: Space::Global, .. })
    }

    /// The memory and byte offset, as the runtime takes them.
    fn remote(&self, memory: Var, offset: Atom) -> String {
        format!("{}, {} * {}", self.name(memory), self.operand(offset), self.vars[memory].ty.elem().bytes())
    }

    fn alloc(&mut self, memory: Var, space: Space, elem: Prim, count: Atom) {
        let (name, ty, bytes) = (self.name(memory), stored(elem), elem.bytes());
        match space {
            Space::Private => {
                let (count, alignment) =
                    (count.integer().unwrap_or(1).max(1), if self.kernel.is_some() { 16 } else { 64 });
                self.line(format!("{ty} {name}[{count}] __attribute__((aligned({alignment})));"));
            }
            // The kernel declares these at its start.
            Space::Shared | Space::Constant => {}
            Space::Global if self.kernel.is_some() => {
                self.bind(memory, format!("({ty} *)kz_arena_alloc(state, &freed, {}, {bytes})", self.operand(count)));
                let escape = self.escape();
                self.line(format!("if (!{name}) {escape}"));
            }
            Space::Global => {
                let site = self.site();
                self.bind(memory, format!("kz_alloc(call, {}, {bytes}, {site})", self.operand(count)));
            }
        }
    }

    pub fn table(&mut self, memory: Var, values: &'a [Scalar]) {
        // As bits, since C has no constant for a NaN.
        let (name, elem) = (self.name(memory), values[0].ty());
        let bits = values.iter().format_with(",", |value, write| write(&format_args!("{:#x}", value.bits())));
        self.line(format!("static const kz_{} {name}bits[] = {{{bits}}};", elem.unsigned()));
        self.bind(memory, format!("({} *){name}bits", stored(elem)));
        self.tables.insert(memory, values);
    }

    /// The type through which a value is read or written.
    fn accessed(&mut self, ty: Type, access: Access) -> String {
        match ty {
            Type::Vector { .. } => self.c_type(ty),
            _ if access == Access::Volatile => format!("volatile {}", stored(ty.elem())),
            _ => stored(ty.elem()),
        }
    }

    fn load(&mut self, result: Var, memory: Var, offset: Atom, access: Access) {
        let ty = self.vars[result].ty;
        let through = self.accessed(ty, access);
        let global = matches!(self.vars[memory].ty, Type::Memory { space: Space::Global, .. });
        if self.is_remote(memory) {
            let (name, site) = (self.name(result), self.site());
            self.line(format!("{through} {name}read;"));
            self.line(format!(
                "kz_device_read(call, (void *)&{name}read, {}, sizeof {name}read, {site});",
                self.remote(memory, offset)
            ));
            self.bind(result, format!("{name}read"));
        } else if !ty.is_scalar() || access == Access::Volatile {
            self.bind(result, format!("*({through} *)({})", self.address(memory, offset)));
        } else if access == Access::ReadOnly && global && self.kernel.is_some() {
            self.bind(result, format!("__ldg({})", self.address(memory, offset)));
        } else {
            self.bind(result, format!("{}[{}]", self.name(memory), self.operand(offset)));
        }
    }

    fn store(&mut self, memory: Var, offset: Atom, value: Atom, when: Atom, access: Access) {
        let ty = self.vars.type_of(value);
        let through = self.accessed(ty, access);
        let [name, index, value, condition] = [memory.into(), offset, value, when].map(|atom| self.operand(atom));
        if self.is_remote(memory) {
            let (to, site) = (self.remote(memory, offset), self.site());
            self.line(format!("if ({condition}) kz_device_write(call, {to}, (const void *)({through}[]){{{value}}}, sizeof({through}), {site});"));
        } else if !ty.is_scalar() || access == Access::Volatile {
            self.line(format!("if ({condition}) *({through} *)({name} + {index}) = {value};"));
        } else if when == true.into() {
            self.line(format!("{name}[{index}] = {value};"));
        } else {
            self.line(format!("KZ_STORE_IF({condition}, {through}, {name}, {index}, {value});"));
        }
    }

    fn transfer(&mut self, to: (Var, Atom), from: (Var, Atom), count: Atom) {
        let (count, local) = (self.operand(count), [to, from].map(|(memory, offset)| self.address(memory, offset)));
        let (bytes, remote) = (
            format!("{count} * {}", self.vars[to.0].ty.elem().bytes()),
            [to, from].map(|(memory, offset)| self.remote(memory, offset)),
        );
        let (function, to, from) = match (self.is_remote(to.0), self.is_remote(from.0)) {
            (true, true) => ("copy", &remote[0], &remote[1]),
            (true, false) => ("write", &remote[0], &local[1]),
            (false, true) => ("read", &local[0], &remote[1]),
            (false, false) if self.kernel.is_some() => {
                return self
                    .line(format!("for (kz_i64 k = 0; k < {count}; k++) ({})[k] = ({})[k];", local[0], local[1]));
            }
            (false, false) => return self.line(format!("KZ_COPY({}, {}, {bytes});", local[0], local[1])),
        };
        let site = self.site();
        self.line(format!("kz_device_{function}(call, {to}, {from}, {bytes}, {site});"));
    }

    fn count_reference(&mut self, memory: Var, change: i32) {
        let name = self.name(memory);
        match &self.kernel {
            Some(kernel) if kernel.allocates => self.line(format!("kz_arena_count(state, &freed, {name}, {change});")),
            Some(_) => {}
            None => self.line(format!("kz_{}(call, {name});", if change > 0 { "retain" } else { "release" })),
        }
    }

    fn atomic(&mut self, result: Var, op: AtomicOp, cell: &str, value: Atom) {
        let (ty, value) = (self.vars[result].ty.elem(), self.operand(value));
        if self.kernel.is_none() {
            return self.atomic_on_host(result, op, cell, &value);
        }
        // CUDA has only some of these for signed types, and only comparisons need to know the sign.
        let operand = if ty.is_float() || matches!(op, AtomicOp::Min | AtomicOp::Max) { ty } else { ty.unsigned() };
        let function = match op {
            AtomicOp::Add if ty == Prim::F32 => {
                self.code().extras.insert(Extra::Atomic);
                "kz_atomic_add_f32"
            }
            AtomicOp::Add => "atomicAdd",
            AtomicOp::Min => "atomicMin",
            AtomicOp::Max => "atomicMax",
            AtomicOp::And => "atomicAnd",
            AtomicOp::Or => "atomicOr",
            AtomicOp::Xor => "atomicXor",
            AtomicOp::Exchange => "atomicExch",
        };
        self.bind(result, format!("{function}((kz_{operand} *)({cell}), (kz_{operand}){value})"));
    }

    fn atomic_on_host(&mut self, result: Var, op: AtomicOp, cell: &str, value: &str) {
        let (ty, old) = (self.vars[result].ty.elem(), self.name(result));
        let new = match op.to_string().parse() {
            Ok(combine) => self.expression(combine, &[old.clone(), value.to_owned()], ty),
            Err(_) => value.to_owned(),
        };
        self.bind(result, format!("*(volatile kz_{ty} *)({cell})"));
        self.line(format!("while (!__atomic_compare_exchange({cell}, &{old}, &(kz_{ty}){{{new}}}, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {{}}"));
    }
}
