//! Prints atomic operations. Any that a target lacks is a loop around a compare-and-exchange.

use super::Extra;
use super::function::Printer;
use crate::ir::*;

/// Memory, and an offset in it.
type Cell = (Var, Atom);

impl Printer<'_, '_> {
    pub fn atomic(&mut self, result: Var, op: AtomicOp, cell: Cell, value: Atom) {
        let (ty, value) = (self.vars[result].ty.elem(), self.operand(value));
        if let Some(function) = self.native_atomic(op, ty) {
            // Only some of these exist for signed types, and only comparisons need to know the sign.
            let operand = if ty.is_float() || matches!(op, AtomicOp::Min | AtomicOp::Max) { ty } else { ty.unsigned() };
            return self.bind(result, format!("{function}({}, (kz_{operand}){value})", self.pointer(cell, operand)));
        }
        let old = self.name(result);
        let new = match op.to_string().parse() {
            Ok(combine) => self.expression(combine, &[old.clone(), value], ty),
            Err(_) => value,
        };
        let found = self.exchange(cell, &old, "wanted");
        let [found_bits, old_bits] = ["found", &old].map(|value| self.reinterpret(value, ty, ty.unsigned()));
        self.bind(result, "0");
        self.open("for (;;)");
        self.line(format!("kz_{ty} wanted = {new}, found = {found};"));
        self.line(format!("if ({found_bits} == {old_bits}) break;"));
        self.line(format!("{old} = found;"));
        self.close();
    }

    fn native_atomic(&mut self, op: AtomicOp, ty: Prim) -> Option<String> {
        self.kernel.as_ref()?;
        let (cuda, opencl) = match op {
            AtomicOp::Add => ("Add", "add"),
            AtomicOp::Min => ("Min", "min"),
            AtomicOp::Max => ("Max", "max"),
            AtomicOp::And => ("And", "and"),
            AtomicOp::Or => ("Or", "or"),
            AtomicOp::Xor => ("Xor", "xor"),
            AtomicOp::Exchange => ("Exch", "xchg"),
        };
        match (self.in_opencl(), ty) {
            (false, Prim::F32) => {
                self.code().extras.insert(Extra::Atomic);
                Some("kz_atomic_add_f32".to_owned())
            }
            (false, _) => Some(format!("atomic{cuda}")),
            (true, Prim::F32 | Prim::F64) => None,
            (true, Prim::I64 | Prim::U64) => {
                let basic = matches!(op, AtomicOp::Add | AtomicOp::Exchange);
                self.unit.extensions.insert(if basic {
                    "cl_khr_int64_base_atomics"
                } else {
                    "cl_khr_int64_extended_atomics"
                });
                Some(format!("atom_{opencl}"))
            }
            (true, _) => Some(format!("atomic_{opencl}")),
        }
    }

    /// An expression that stores `value` if the cell holds the bits of `expected`, and gives what it held.
    pub fn exchange(&mut self, cell: Cell, expected: &str, value: &str) -> String {
        let memory = self.vars[cell.0].ty;
        let (ty, bits) = (memory.elem(), memory.elem().unsigned());
        let (pointer, [expected, value]) =
            (self.pointer(cell, bits), [expected, value].map(|each| self.reinterpret(each, ty, bits)));
        let found = match (&self.kernel, memory) {
            (None, _) => format!("__sync_val_compare_and_swap({pointer}, {expected}, {value})"),
            (_, Type::Memory { space, .. }) if ty.bytes() < 4 => {
                self.code().extras.insert(Extra::Atomic);
                format!("kz_exchange_{space}({pointer}, {:#x}, {expected}, {value})", bits.range().1)
            }
            _ => {
                self.unit.extensions.extend((ty.bytes() == 8).then_some("cl_khr_int64_base_atomics"));
                format!("kz_exchange{}({pointer}, {expected}, {value})", ty.bits())
            }
        };
        self.reinterpret(&found, bits, ty)
    }

    fn pointer(&self, (memory, offset): Cell, to: Prim) -> String {
        format!("({}kz_{to} *)({})", self.qualifier(self.vars[memory].ty), self.address(memory, offset))
    }
}
