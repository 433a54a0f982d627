//! Futhark passes each size beside its array. We pass the array alone, so that the optimiser sees the two as one.

use rustc_hash::FxHashMap;

use super::Translator;
use crate::error::Result;
use crate::front::futhark::syntax::{self, Binder, Operand};
use crate::ir::{Atom, Op, Type, Var};

/// How each of Futhark's values in a list of parameters or results is passed. Accumulators are not counted.
pub struct Layout {
    pub slots: Vec<Slot>,
    /// Of the values that are kept.
    pub types: Vec<Type>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Kept,
    /// An axis of the array in another slot.
    Size {
        array: usize,
        axis: usize,
    },
    /// Stands for an empty record.
    Unit,
    /// A size that neither an entry point's signature nor any array has.
    Absent,
}

impl Layout {
    pub fn new<'a>(slots: Vec<Slot>, types: impl IntoIterator<Item = &'a syntax::Type<'a>>) -> Self {
        let types = types.into_iter().zip(&slots).filter(|(_, slot)| **slot == Slot::Kept).map(|(ty, _)| ty.core());
        Self { types: types.collect(), slots }
    }

    pub fn of_binders<'a>(binders: impl IntoIterator<Item = &'a Binder<'a>>) -> Self {
        let binders: Vec<_> = binders.into_iter().filter(|binder| binder.ty.is_value()).collect();
        let positions: FxHashMap<_, _> = binders.iter().enumerate().map(|(at, binder)| (binder.name.tag, at)).collect();
        let types: Vec<_> = binders.iter().map(|binder| &binder.ty).collect();
        Self::of_types(
            &types,
            |size| if let Operand::Var(name) = size { positions.get(&name.tag).copied() } else { None },
        )
    }

    pub fn of_results(results: &[syntax::Type]) -> Self {
        let types: Vec<_> = results.iter().collect();
        Self::of_types(&types, |size| if let Operand::Existential(position) = size { Some(position) } else { None })
    }

    fn of_types(types: &[&syntax::Type], position: impl Fn(Operand) -> Option<usize>) -> Self {
        let mut slots = vec![Slot::Kept; types.len()];
        for (array, ty) in types.iter().enumerate() {
            for (axis, at) in ty.shape.iter().enumerate().filter_map(|(axis, &size)| Some((axis, position(size)?))) {
                if slots.get(at) == Some(&Slot::Kept) && types[at].core() == Type::I64 {
                    slots[at] = Slot::Size { array, axis };
                }
            }
        }
        Self::new(slots, types.iter().copied())
    }
}

impl Translator<'_, '_> {
    /// The values that are passed.
    pub(super) fn pack(&self, layout: &Layout, values: Vec<Atom>) -> Result<Vec<Atom>> {
        if values.len() != layout.slots.len() {
            return Err(self.malformed(format!("expected {} values, found {}", layout.slots.len(), values.len())));
        }
        Ok(values.into_iter().zip(&layout.slots).filter(|(_, slot)| **slot == Slot::Kept).map(|pair| pair.0).collect())
    }

    /// Every value, from one variable for each of the layout's types.
    pub(super) fn unpack(&mut self, layout: &Layout, passed: &[Var]) -> Vec<Atom> {
        let mut passed = passed.iter().copied();
        let vars: Vec<_> = layout.slots.iter().map(|&slot| (slot == Slot::Kept).then(|| passed.next())?).collect();
        let value = |(&slot, &var): (&Slot, &Option<Var>)| match (slot, var) {
            (_, Some(var)) => var.into(),
            (Slot::Size { array, axis }, _) if let Some(array) = vars[array] => self.size(array, axis),
            (Slot::Unit, _) => false.into(),
            _ => 0.into(),
        };
        layout.slots.iter().zip(&vars).map(value).collect()
    }

    pub(super) fn fresh_for(&mut self, layout: &Layout) -> Vec<Var> {
        layout.types.iter().map(|&ty| self.builder.fresh(ty)).collect()
    }

    /// Writes an operation whose results have this layout, and gives every value.
    pub(super) fn push_packed(&mut self, layout: &Layout, op: Op) -> Vec<Atom> {
        let results = self.builder.push(&layout.types, op);
        self.unpack(layout, &results)
    }

    pub(super) fn size(&mut self, array: Var, axis: usize) -> Atom {
        self.builder.value(Type::I64, Op::Size { array, axis }).into()
    }
}
