//! Entry points and opaque types.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{NESTING_LIMIT, finding};
use crate::error::{Code, Error};
use crate::ir::*;

/// How many components past those found are looked at, so that many mentions of a wide type cost little.
const SURPLUS: usize = 16;

pub fn check(program: &Program, findings: &mut Vec<Error>) {
    let types = Types::new(program);
    let names = [
        distinct("entry point", program.entries.iter().map(|entry| &entry.signature.name)),
        distinct("opaque type", program.opaque_types.iter().map(|ty| &ty.name)),
    ];
    let forms =
        program.opaque_types.iter().map(|ty| types.form(ty).map_err(|why| format!("type `{}`: {why}", ty.name)));
    let faults = names.into_iter().chain(forms).chain([types.finite(&program.opaque_types)]).filter_map(Result::err);
    findings.extend(faults.map(|message| Error::new(Code::TypeError, message)));
    for Entry { signature, function } in &program.entries {
        let Some(function) = program.functions.get(function.0 as usize) else {
            findings.push(Error::new(Code::TypeError, format!("entry point `{}` has no function", signature.name)));
            continue;
        };
        if let Err(why) = types.entry(signature, function) {
            findings.push(finding(function, &function.origin, format!("entry point `{}`: {why}", signature.name)));
        }
    }
}

/// The opaque types by name.
pub struct Types<'p>(FxHashMap<&'p str, &'p OpaqueType>);

impl<'p> Types<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self(program.opaque_types.iter().map(|ty| (&*ty.name, ty)).collect())
    }

    /// Each port, once for each of its components.
    pub fn owners(&self, ports: &'p [Port]) -> impl Iterator<Item = &'p Port> {
        ports.iter().flat_map(|port| self.components(&port.ty).unwrap_or_default().iter().map(move |_| port))
    }

    fn named(&self, name: &str) -> Result<&'p OpaqueType, String> {
        self.0.get(name).copied().ok_or_else(|| format!("there is no opaque type `{name}`"))
    }

    fn components(&self, ty: &'p PortType) -> Result<&'p [ValueType], String> {
        match ty {
            PortType::Plain(ty) => Ok(std::slice::from_ref(ty)),
            PortType::Opaque(name) => Ok(&self.named(name)?.components),
        }
    }

    /// Checks that `found` has the components of some types.
    fn hold(&self, what: &str, found: &[Type], types: impl IntoIterator<Item = &'p PortType>) -> Result<(), String> {
        let expected = types.into_iter().map(|ty| self.components(ty)).flatten_ok().map_ok(core);
        agree(what, found, &expected.take(found.len() + SURPLUS).collect::<Result<Vec<_>, _>>()?)
    }

    fn entry(&self, Signature { params, results, .. }: &'p Signature, function: &Function) -> Result<(), String> {
        // A parameter that does not exist is reported with the function.
        let existing = function.params.iter().filter(|param| (param.var.0 as usize) < function.vars.count());
        let param_types: Vec<_> = existing.map(|param| function.vars[param.var].ty).collect();
        self.hold("the function's parameters", &param_types, params.iter().map(|port| &port.ty))?;
        self.hold("the function's results", &function.results, results.iter().map(|port| &port.ty))?;
        match self.owners(params).zip(&function.params).find(|(port, param)| param.consumed && !port.unique) {
            Some((port, _)) => Err(format!("the function consumes `{}`, so the signature must say so", port.name)),
            None => Ok(()),
        }
    }

    fn form(&self, OpaqueType { components, form, .. }: &'p OpaqueType) -> Result<(), String> {
        let components: Vec<_> = components.iter().map(core).collect();
        let of_fields = |fields: &'p [Field]| {
            distinct("field", fields.iter().map(|field| &field.name))?;
            self.hold("the components", &components, fields.iter().map(|field| &field.ty))
        };
        match form {
            OpaqueForm::Abstract => Ok(()),
            OpaqueForm::Record { fields } => of_fields(fields),
            OpaqueForm::Sum { variants } => self.sum(variants, &components),
            OpaqueForm::Array { rank: 0, .. } => Err("an array must have at least one axis".into()),
            OpaqueForm::Array { rank, elem, fields } => {
                let elem = self.named(elem)?;
                // Elements with no components still need an array to hold the shape.
                let placeholder = [ValueType { elem: Prim::Bool, rank: 0 }];
                let of_elem = if elem.components.is_empty() { &placeholder } else { &elem.components[..] };
                let raise = |ty: &ValueType| Some(core(&ValueType { rank: ty.rank.checked_add(*rank)?, ..*ty }));
                let expected: Option<Vec<_>> = of_elem.iter().take(components.len() + SURPLUS).map(raise).collect();
                agree("the components", &components, &expected.ok_or("the array has too many axes")?)?;
                if fields.is_empty() { Ok(()) } else { of_fields(fields) }
            }
        }
    }

    fn sum(&self, variants: &'p [Variant], components: &[Type]) -> Result<(), String> {
        distinct("variant", variants.iter().map(|variant| &variant.name))?;
        let tagged = variants.len() > 1;
        let numbers =
            |ty: &Type| ty.is_scalar() && ty.elem().is_integer() && variants.len() as i128 <= 1 << ty.elem().bits();
        if variants.is_empty() || tagged && !components.first().is_some_and(numbers) {
            return Err("a sum must have a variant, and with several, start with an integer to number them".into());
        }
        for Variant { name, payload } in variants {
            let mut positions = payload.iter().flat_map(|each| &each.components);
            let range = usize::from(tagged)..components.len();
            if !positions.clone().all(|at| range.contains(at)) || !positions.all_unique() {
                return Err(format!("the payload of `{name}` must be in different components, each in {range:?}"));
            }
            for Payload { ty, components: positions } in payload {
                let held: Vec<_> = positions.iter().map(|&at| components[at]).collect();
                self.hold(&format!("the components of `{name}`"), &held, [ty])?;
            }
        }
        Ok(())
    }

    /// Takes away, a level at a time, the types that hold no others, so that readers of values can recurse.
    fn finite(&self, all: &'p [OpaqueType]) -> Result<(), String> {
        let mut holders = FxHashMap::<&str, Vec<usize>>::default();
        let mut waiting = vec![0; all.len()];
        for (at, ty) in all.iter().enumerate() {
            for part in parts(&ty.form).into_iter().filter(|part| self.0.contains_key(part)) {
                holders.entry(part).or_default().push(at);
                waiting[at] += 1;
            }
        }
        let mut level: Vec<_> = waiting.iter().positions(|&count| count == 0).collect();
        for _ in 0..NESTING_LIMIT {
            let above = level.into_iter().flat_map(|at| holders.remove(&*all[at].name).unwrap_or_default());
            let freed = |&holder: &usize| {
                waiting[holder] -= 1;
                waiting[holder] == 0
            };
            level = above.filter(freed).collect();
        }
        match waiting.iter().position(|&count| count > 0) {
            Some(at) => Err(format!("type `{}` holds itself, or nests over {NESTING_LIMIT} levels deep", all[at].name)),
            None => Ok(()),
        }
    }
}

/// The opaque types that a type holds directly.
fn parts(form: &OpaqueForm) -> Vec<&str> {
    let (elem, types): (_, Vec<_>) = match form {
        OpaqueForm::Abstract => (None, Vec::new()),
        OpaqueForm::Record { fields } => (None, fields.iter().map(|field| &field.ty).collect()),
        OpaqueForm::Array { elem, fields, .. } => (Some(elem), fields.iter().map(|field| &field.ty).collect()),
        OpaqueForm::Sum { variants } => (None, variants.iter().flat_map(|v| &v.payload).map(|p| &p.ty).collect()),
    };
    let names = types.into_iter().filter_map(|ty| if let PortType::Opaque(name) = ty { Some(name) } else { None });
    names.chain(elem).map(String::as_str).collect()
}

fn core(ty: &ValueType) -> Type {
    Type::array(ty.elem, ty.rank.into())
}

/// Integers may differ in sign.
fn agree(what: &str, found: &[Type], expected: &[Type]) -> Result<(), String> {
    let signed = |&ty: &Type| match ty {
        Type::Scalar(elem) | Type::Array { elem, .. } if elem.is_unsigned() => Type::array(elem.signed(), ty.rank()),
        _ => ty,
    };
    if found.iter().map(signed).eq(expected.iter().map(signed)) {
        return Ok(());
    }
    Err(format!("expected {what} to be ({}), but they are ({})", expected.iter().join(", "), found.iter().join(", ")))
}

fn distinct<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    names.duplicates().next().map_or(Ok(()), |name| Err(format!("there is more than one {what} named `{name}`")))
}
