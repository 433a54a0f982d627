//! The function being written, and what is known of its variables.

use rustc_hash::FxHashMap;

use super::Elaborator;
use super::infer::{Class, Literal, Slot};
use super::scope::Locals;
use super::value::{Ty, Value};
use crate::error::Result;
use crate::ir::{Atom, Block, Builder, Op, ScalarOp, Space, Type, Var};

/// The most axes that an array can have.
pub const RANK_LIMIT: usize = 64;

#[derive(Default)]
pub struct State<'a> {
    pub builder: Builder,
    pub procedure: bool,
    facts: Vec<Facts>,
    pub locals: Locals<'a>,
    pub classes: Vec<Class>,
    pub literals: FxHashMap<Var, Literal<'a>>,
    /// Conditions of asserts that apply only if an operand turns out to be an integer.
    pub integer_checks: Vec<(Var, Atom)>,
    /// The arrays of each accumulator, and how many indices it takes.
    pub accumulators: FxHashMap<Var, (Vec<Var>, usize)>,
    /// While a row is computed only for its shape, the first accumulator that it may contribute to.
    pub first_accumulator: u32,
    /// Inside a launch, how many blocks were open around it, and the first variable bound in it.
    pub launch: Option<(usize, Var)>,
    /// How many inlined calls are under way.
    pub inlined: usize,
}

#[derive(Default)]
pub struct Facts {
    pub class: Option<usize>,
    /// An array's sizes, which are in scope wherever it is. A `core` module keeps none.
    pub shape: Vec<Atom>,
    /// The array that this is a view of.
    pub base: Option<Var>,
    /// In a procedure, the memory of an array.
    pub memory: Option<Var>,
    /// Memory of a parameter that the procedure may not write.
    pub read_only: bool,
    /// It is never negative.
    pub natural: bool,
    pub definition: Option<(ScalarOp, Vec<Atom>)>,
}

impl<'a> Elaborator<'a> {
    pub(super) fn facts(&self, var: Var) -> &Facts {
        &self.state.facts[var.0 as usize]
    }

    pub(super) fn facts_mut(&mut self, var: Var) -> &mut Facts {
        &mut self.state.facts[var.0 as usize]
    }

    pub(super) fn fresh(&mut self, slot: impl Into<Slot>) -> Var {
        let slot = slot.into();
        self.state.facts.push(Facts { class: slot.class, ..Facts::default() });
        self.state.builder.fresh(slot.ty)
    }

    pub(super) fn fresh_like(&mut self, atoms: &[Atom]) -> Vec<Var> {
        atoms.iter().map(|&atom| self.fresh(self.slot(atom))).collect()
    }

    /// New variables for a value of this type.
    pub(super) fn instantiate(&mut self, ty: &Ty, vars: &mut Vec<Var>) -> Result<Value<'a>> {
        match ty {
            Ty::Leaf(slot) => {
                vars.push(self.fresh(*slot));
                Ok(vars[vars.len() - 1].into())
            }
            Ty::Tuple(rank, parts) => {
                Ok(Value::Tuple(*rank, parts.iter().map(|part| self.instantiate(part, vars)).collect::<Result<_>>()?))
            }
            _ => self.fail(format!("{} cannot be a value at run time", self.describe(ty))),
        }
    }

    /// The type of an array of these scalars or rows, with more axes in front.
    pub(super) fn array_of(&self, rows: Slot, axes: usize) -> Result<Slot> {
        if !matches!(rows.ty, Type::Scalar(_) | Type::Array { .. }) {
            return self.fail(format!("an array cannot hold {}", self.describe(&Ty::Leaf(rows))));
        }
        if rows.ty.rank() + axes > RANK_LIMIT {
            return Err(self.limit(format!("an array can have at most {RANK_LIMIT} axes")));
        }
        Ok(rows.with_rank(rows.ty.rank() + axes))
    }

    pub(super) fn emit_all(&mut self, results: &[Var], op: Op) {
        self.state.builder.origin = self.origin();
        self.state.builder.bind(results.to_vec(), op);
    }

    pub(super) fn emit(&mut self, slot: impl Into<Slot>, op: Op) -> Var {
        let var = self.fresh(slot);
        self.emit_all(&[var], op);
        var
    }

    pub(super) fn perform(&mut self, op: Op) -> Result<Value<'a>> {
        self.emit_all(&[], op);
        Ok(Value::UNIT)
    }

    /// Writes a block of its own, whose results are the leaves of a value.
    pub(super) fn nested(&mut self, run: impl FnOnce(&mut Self) -> Result<Value<'a>>) -> Result<(Block, Value<'a>)> {
        self.state.builder.begin();
        let value = run(self)?;
        let results = self.leaves(&value)?;
        Ok((self.state.builder.end(results), value))
    }

    /// Records the shape of a variable that has just been bound, if it is an array. Where `known` has no size, it is
    /// read now, before anything can consume the array.
    pub(super) fn track(&mut self, var: Var, known: impl Fn(&mut Self, usize) -> Option<Atom>) {
        let slot = self.slot(var);
        if self.context.core || slot.ty.rank() == 0 {
            return;
        }
        let shape = (0..slot.ty.rank()).map(|axis| known(self, axis).unwrap_or_else(|| self.size(var, axis))).collect();
        self.facts_mut(var).shape = shape;
        if self.state.procedure {
            self.facts_mut(var).memory = Some(self.memory_of(var));
        }
    }

    pub(super) fn track_unknown(&mut self, vars: &[Var]) {
        vars.iter().for_each(|&var| self.track(var, |_, _| None));
    }

    /// Records that a variable has the shape of an atom.
    pub(super) fn track_like(&mut self, var: Var, model: Atom) {
        self.track(var, |this, axis| Some(this.size(model.var()?, axis)));
    }

    pub(super) fn size(&mut self, array: Var, axis: usize) -> Atom {
        if let Some(&size) = self.facts(array).shape.get(axis) {
            return self.known(size);
        }
        let size = self.emit(Type::I64, Op::Size { array, axis });
        self.facts_mut(size).natural = true;
        size.into()
    }

    /// The sizes of an array from some axis on. A scalar has none.
    pub(super) fn shape(&mut self, atom: impl Into<Atom>, from: usize) -> Vec<Atom> {
        let Atom::Var(var) = atom.into() else { return Vec::new() };
        (from..self.slot(var).ty.rank()).map(|axis| self.size(var, axis)).collect()
    }

    /// The length of one axis of any kind of array.
    pub(super) fn length(&mut self, array: &Value<'a>, axis: usize) -> Result<Atom> {
        if let Value::View(view) = array
            && let Some(&size) = view.shape.get(axis)
        {
            return Ok(size);
        }
        match self.arrays(array, axis + 1)?.first() {
            Some(&first) => Ok(self.size(first, axis)),
            None => self.fail("an array of empty tuples has no length"),
        }
    }

    pub(super) fn memory_of(&mut self, array: Var) -> Var {
        let slot = self.slot(array);
        let ty = Type::Memory { elem: slot.ty.elem(), space: Space::Global };
        self.facts(array).memory.unwrap_or_else(|| self.emit(Slot { ty, ..slot }, Op::MemoryOf(array)))
    }

    pub(super) fn base(&self, array: Var) -> Var {
        self.facts(array).base.unwrap_or(array)
    }
}
