//! Types as they are written, and the sizes in them.

use std::rc::Rc;

use super::Elaborator;
use super::infer::Slot;
use super::value::{Ty, Value, parts};
use crate::error::Result;
use crate::front::syntax::{self, ExprKind, ItemKind, TypeKind};
use crate::ir::{Atom, Failure, Type};

/// What is done with the sizes that a type states.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sizes {
    Check,
    /// For a parameter: checks them, and takes them as its shape.
    Declare(Failure),
    /// For the result of a call, which the callee has checked: takes them as its shape.
    Trust,
}

/// How a leaf of a parameter or result is marked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    None,
    Unique,
    Mut,
}

/// The mark of each leaf of a type that has no type parameters.
pub fn marks(ty: &syntax::Type, outer: Mark) -> Vec<Mark> {
    match &ty.kind {
        TypeKind::Array { of, .. } => marks(of, outer),
        TypeKind::Tuple(parts) => parts.iter().flat_map(|part| marks(part, outer)).collect(),
        TypeKind::Unique(inner) => marks(inner, Mark::Unique),
        TypeKind::Mut(inner) => marks(inner, Mark::Mut),
        TypeKind::Name(_) | TypeKind::Function { .. } | TypeKind::Memory { .. } => vec![outer],
    }
}

impl<'a> Elaborator<'a> {
    pub(super) fn resolve(&mut self, ty: &'a syntax::Type) -> Result<Ty<'a>> {
        self.at(ty, |this| match &ty.kind {
            TypeKind::Name(name) => this.resolve_name(name),
            TypeKind::Array { of, .. } => {
                let rows = this.resolve(of)?;
                this.check_rows(&rows)?;
                Ok(rows.with_axes(1))
            }
            TypeKind::Tuple(parts) => {
                Ok(Ty::Tuple(0, parts.iter().map(|part| this.resolve(part)).collect::<Result<_>>()?))
            }
            TypeKind::Function { .. } => Ok(Ty::Function),
            TypeKind::Memory { space, of } => {
                let space = space.parse().map_err(|_| this.error(format!("`{space}` is not a space of memory")))?;
                let elem = this.resolve(of).and_then(|elem| this.scalar_type(&elem))?;
                Ok(Ty::Leaf(Slot { ty: Type::Memory { elem: elem.ty.elem(), space }, ..elem }))
            }
            TypeKind::Unique(inner) | TypeKind::Mut(inner) => this.resolve(inner),
        })
    }

    fn resolve_name(&self, name: &str) -> Result<Ty<'a>> {
        if let Ok(prim) = name.parse() {
            return Ok(Ty::scalar(prim));
        }
        if let Some(Value::Type(ty)) = self.type_parameter(name).map(|id| self.value_of(id)) {
            return Ok((*ty).clone());
        }
        let vector = name
            .split_once('x')
            .and_then(|(elem, lanes)| Some(Type::Vector { elem: elem.parse().ok()?, lanes: lanes.parse().ok()? }));
        let known = "the scalar types are bool, i8 to i64, u8 to u64, f16, f32 and f64";
        vector
            .map(|ty| Ty::Leaf(ty.into()))
            .ok_or_else(|| self.error(format!("cannot find the type `{name}`; {known}")))
    }

    fn type_parameter(&self, name: &str) -> Option<usize> {
        self.find_local(name, |value| matches!(value, Value::Type(_)))
    }

    fn check_rows(&self, rows: &Ty) -> Result<()> {
        match rows {
            Ty::Leaf(slot) => self.array_of(*slot, 1).map(drop),
            Ty::Tuple(_, parts) => parts.iter().try_for_each(|part| self.check_rows(part)),
            Ty::Unknown(..) => Ok(()),
            Ty::Function | Ty::Other(_) => self.fail(format!("an array cannot hold {}", self.describe(rows))),
        }
    }

    /// Checks a value against a type, deciding type parameters and binding the names of sizes.
    pub(super) fn conform(&mut self, ty: &'a syntax::Type, value: &Value<'a>, what: &str) -> Result<()> {
        self.conform_type(ty, value, what)?;
        self.sizes(ty, value, 0, Sizes::Check, what)
    }

    pub(super) fn conform_type(&mut self, ty: &'a syntax::Type, value: &Value<'a>, what: &str) -> Result<()> {
        let found = self.type_of(value);
        self.decide_parameters(ty, &found);
        let expected = self.resolve(ty)?;
        if self.unify(&expected, &found) {
            Ok(())
        } else {
            self.expected(&format!("{} for {what}", self.describe(&expected)), value)
        }
    }

    fn decide_parameters(&mut self, ty: &syntax::Type, found: &Ty<'a>) {
        match (&ty.kind, found) {
            (TypeKind::Name(name), _) => {
                if let Some(id) = self.type_parameter(name)
                    && let Value::Type(decided) = &mut self.state.locals.all[id].value
                    && matches!(**decided, Ty::Unknown(..))
                {
                    *decided = Rc::new(found.clone());
                }
            }
            (TypeKind::Array { of, .. }, _) if found.rank() > 0 => self.decide_parameters(of, &found.with_axes(-1)),
            (TypeKind::Memory { of, .. }, Ty::Leaf(slot)) => self.decide_parameters(of, &Ty::Leaf(slot.with_rank(0))),
            (TypeKind::Tuple(parts), Ty::Tuple(0, found)) => {
                parts.iter().zip(found).for_each(|(part, found)| self.decide_parameters(part, found));
            }
            (TypeKind::Unique(inner) | TypeKind::Mut(inner), _) => self.decide_parameters(inner, found),
            _ => {}
        }
    }

    /// Deals with the sizes of a value that has this type under some axes.
    pub(super) fn sizes(
        &mut self,
        ty: &'a syntax::Type,
        value: &Value<'a>,
        axis: usize,
        mode: Sizes,
        what: &str,
    ) -> Result<()> {
        match &ty.kind {
            TypeKind::Array { size, of } => {
                // The components of an array of tuples that comes from outside are not yet known to agree.
                let has_components =
                    mode != Sizes::Check && matches!(value, Value::Tuple(_, parts) if !parts.is_empty());
                let stated = match size {
                    Some(size) => Some(self.stated_size(size, value, axis)?),
                    None => has_components.then(|| self.length(value, axis)).transpose()?,
                };
                if let Some(stated) = stated {
                    self.apply_size(stated, value, axis, mode, what)?;
                }
                self.sizes(of, value, axis + 1, mode, what)
            }
            TypeKind::Tuple(types) => {
                let values = if let Value::Tuple(_, parts) = value { parts } else { parts(value) };
                types.iter().zip(values).try_for_each(|(ty, value)| self.sizes(ty, value, axis, mode, what))
            }
            TypeKind::Unique(inner) | TypeKind::Mut(inner) => self.sizes(inner, value, axis, mode, what),
            TypeKind::Name(_) | TypeKind::Function { .. } | TypeKind::Memory { .. } => Ok(()),
        }
    }

    fn stated_size(&mut self, size: &'a syntax::Expr, value: &Value<'a>, axis: usize) -> Result<Atom> {
        if let ExprKind::Name(name) = &size.kind
            && self.local(name).is_none()
            && !self.definition(name)?.is_some_and(|found| matches!(found.item.kind, ItemKind::Constant { .. }))
        {
            let length = self.length(value, axis)?;
            self.bind(name, length.into(), false);
            return Ok(length);
        }
        self.evaluate_then(size, Self::i64)
    }

    fn apply_size(&mut self, stated: Atom, value: &Value<'a>, axis: usize, mode: Sizes, what: &str) -> Result<()> {
        let what = if axis == 0 { format!("the length of {what}") } else { format!("axis {axis} of {what}") };
        if mode == Sizes::Check {
            let found = self.length(value, axis)?;
            return self.same_shape(&[stated], &[found], Failure::Size, &what);
        }
        for array in self.arrays(value, axis + 1)? {
            if let Sizes::Declare(failure) = mode {
                let found = self.size(array, axis);
                self.same_shape(&[stated], &[found], failure, &what)?;
            }
            if let Some(size) = self.facts_mut(array).shape.get_mut(axis) {
                *size = stated;
            }
        }
        Ok(())
    }
}
