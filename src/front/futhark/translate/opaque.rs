//! Works out the components of opaque types.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::error::{Code, Result};
use crate::front::futhark::syntax::{Place, TypeDeclaration};
use crate::ir::{OpaqueForm, OpaqueType, PortType, Prim, ValueType};

/// For all types together, as records of records can double in width with each declaration.
const COMPONENT_LIMIT: usize = 1 << 20;

/// What Futhark's functions pass for a type. `None` is the `unit` that stands for an empty record, which has no
/// component for us.
type Passed = Vec<Option<ValueType>>;

pub struct Types<'a> {
    declarations: &'a [TypeDeclaration],
    passed: FxHashMap<&'a str, Passed>,
}

impl<'a> Types<'a> {
    pub fn new(declarations: &'a [TypeDeclaration]) -> Result<Self> {
        let mut types = Self { declarations, passed: FxHashMap::default() };
        let by_name: FxHashMap<_, _> = declarations.iter().map(|each| (&*each.name, each)).collect();
        // A type is visited before its fields' types and again after them. One that holds itself is then still unknown.
        let mut pending: Vec<_> = declarations.iter().rev().map(|each| (each, false)).collect();
        let mut unvisited = by_name.clone();
        let mut room = COMPONENT_LIMIT;
        while let Some((declaration, ready)) = pending.pop() {
            if ready {
                let passed = types.flatten(declaration, room)?;
                room = room.saturating_sub(passed.len());
                types.passed.insert(&declaration.name, passed);
            } else if unvisited.remove(&*declaration.name).is_some() {
                pending.push((declaration, true));
                pending.extend(fields(declaration).filter_map(|ty| match ty {
                    PortType::Opaque(name) => Some((*by_name.get(&**name)?, false)),
                    PortType::Plain(_) => None,
                }));
            }
        }
        Ok(types)
    }

    fn flatten(&self, declaration: &TypeDeclaration, room: usize) -> Result<Passed> {
        let mut passed: Passed = declaration.components.iter().copied().map(Some).collect();
        for ty in fields(declaration) {
            passed.extend_from_slice(&self.passed(ty, declaration.place)?);
            if passed.len() > room {
                let message = format!("the opaque types have more than {COMPONENT_LIMIT} components in all");
                return Err(declaration.place.error(Code::LimitExceeded, message));
            }
        }
        Ok(match declaration.form {
            OpaqueForm::Record { .. } if passed.is_empty() => vec![None],
            OpaqueForm::Array { rank, .. } if passed.is_empty() => vec![Some(ValueType { elem: Prim::Bool, rank })],
            _ => passed,
        })
    }

    pub fn passed(&self, ty: &PortType, place: Place) -> Result<Cow<'_, [Option<ValueType>]>> {
        match ty {
            PortType::Plain(ty) => Ok(vec![Some(*ty)].into()),
            PortType::Opaque(name) => self.passed.get(&**name).map(Cow::from).ok_or_else(|| {
                place.error(Code::TypeError, format!("the type `{name}` is not declared, or contains itself"))
            }),
        }
    }

    pub fn finish(self) -> Vec<OpaqueType> {
        let finish = |declaration: &TypeDeclaration| {
            let mut form = declaration.form.clone();
            if let OpaqueForm::Sum { variants } = &mut form {
                for payload in variants.iter_mut().flat_map(|variant| &mut variant.payload) {
                    let passed = self.passed(&payload.ty, declaration.place).unwrap_or_default();
                    let mut passed = passed.iter();
                    payload.components.retain(|_| passed.next() != Some(&None));
                }
            }
            let components = self.passed[&*declaration.name].iter().flatten().copied().collect();
            OpaqueType { name: declaration.name.clone(), components, form }
        };
        self.declarations.iter().map(finish).collect()
    }
}

fn fields(declaration: &TypeDeclaration) -> impl Iterator<Item = &PortType> {
    let fields = match &declaration.form {
        OpaqueForm::Record { fields } | OpaqueForm::Array { fields, .. } => &fields[..],
        OpaqueForm::Abstract | OpaqueForm::Sum { .. } => &[],
    };
    fields.iter().map(|field| &field.ty)
}
