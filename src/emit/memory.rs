//! Prints allocation and access to memory.

use itertools::Itertools;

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
            _ => unreachable!("only procedures are printed"),
        }
    }

    pub fn address(&self, memory: Var, offset: Atom) -> String {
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
                let pointer = self.c_type(self.vars[memory].ty);
                self.bind(memory, format!("({pointer})kz_arena_alloc(&heap, {}, {bytes})", self.operand(count)));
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
        let elem = values[0].ty();
        let bits = values.iter().format_with(",", |value, write| write(&format_args!("{:#x}", value.bits())));
        let (table, storage) = (
            self.outlined_name("table"),
            match self.kernel {
                None => "static const",
                Some(_) if self.in_opencl() => "__constant",
                Some(_) => "static const __device__",
            },
        );
        self.code().declarations.insert(format!("{storage} kz_{} {table}[] = {{{bits}}};", elem.unsigned()));
        let pointer = self.c_type(self.vars[memory].ty);
        self.bind(memory, format!("({pointer}){table}"));
        self.tables.insert(memory, values);
    }

    /// The type through which a value is read or written.
    fn accessed(&mut self, memory: Var, ty: Type, access: Access) -> String {
        let plain = if ty.is_scalar() { stored(ty.elem()) } else { self.c_type(ty) };
        let volatile = if ty.is_scalar() && access == Access::Volatile { "volatile " } else { "" };
        format!("{volatile}{}{plain}", self.qualifier(self.vars[memory].ty))
    }

    fn load(&mut self, result: Var, memory: Var, offset: Atom, access: Access) {
        let ty = self.vars[result].ty;
        let through = self.accessed(memory, ty, access);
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
        } else if access == Access::ReadOnly && global && self.kernel.is_some() && !self.in_opencl() {
            self.bind(result, format!("__ldg({})", self.address(memory, offset)));
        } else {
            self.bind(result, format!("{}[{}]", self.name(memory), self.operand(offset)));
        }
    }

    fn store(&mut self, memory: Var, offset: Atom, value: Atom, when: Atom, access: Access) {
        let ty = self.vars.type_of(value);
        let through = self.accessed(memory, ty, access);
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
            Some(kernel) if kernel.allocates => self.line(format!("kz_arena_count(&heap, {name}, {change});")),
            Some(_) => {}
            None => self.line(format!("kz_{}(call, {name});", if change > 0 { "retain" } else { "release" })),
        }
    }
}
