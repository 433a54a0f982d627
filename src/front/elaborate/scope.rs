//! Finds what names mean.

use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::builtin::Builtin;
use super::value::{Callable, Ty, Value};
use super::{Definition, Elaborator, Unit};
use crate::error::{Code, Error, Result};
use crate::front::syntax::{ItemKind, Pattern, PatternKind, precedence};
use crate::ir::Atom;

/// The functions and constants that one file defines.
pub type Namespace<'a> = FxHashMap<&'a str, Definition<'a>>;

pub type ScopeId = usize;
pub type LocalId = usize;

/// The local names of one function. Scopes are never removed, since a lambda may outlive the one it was written in.
#[derive(Default)]
pub struct Locals<'a> {
    pub all: Vec<Local<'a>>,
    /// For each scope, its parent, and the first local that was bound too late for it to see there.
    scopes: Vec<(Option<ScopeId>, LocalId)>,
    latest: FxHashMap<(Option<ScopeId>, &'a str), LocalId>,
    pub any_mutable: bool,
    /// The old value of each assignment, so that a branch can be undone.
    pub journal: Vec<(LocalId, Value<'a>)>,
}

pub struct Local<'a> {
    pub name: &'a str,
    pub value: Value<'a>,
    pub mutable: bool,
    /// The one before it with this name in this scope.
    shadows: Option<LocalId>,
}

pub fn namespaces<'a>(units: &[&'a Unit], errors: &mut Vec<Error>) -> Vec<Namespace<'a>> {
    let mut namespaces = vec![Namespace::default(); units.len()];
    for (unit, Unit { file, module, .. }) in units.iter().enumerate() {
        for item in &module.items {
            let name = match &item.kind {
                ItemKind::Function(function) => &function.name,
                ItemKind::Constant { name, .. } => name,
                _ => continue,
            };
            match namespaces[unit].entry(name) {
                Entry::Vacant(entry) => _ = entry.insert(Definition { unit, item }),
                Entry::Occupied(_) => {
                    let error = Error::new(Code::TypeError, format!("`{name}` is defined twice"));
                    errors.push(error.at(&Some(Arc::new(file.locate(item.span)))));
                }
            }
        }
    }
    namespaces
}

impl<'a> Elaborator<'a> {
    /// A scope that sees the names that are visible now.
    pub(super) fn new_scope(&mut self) -> Option<ScopeId> {
        let locals = &mut self.state.locals;
        locals.scopes.push((self.context.scope, locals.all.len()));
        Some(locals.scopes.len() - 1)
    }

    pub(super) fn scoped<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.context.scope;
        self.context.scope = self.new_scope();
        let result = run(self);
        self.context.scope = outer;
        result
    }

    pub(super) fn bind(&mut self, name: &'a str, value: Value<'a>, mutable: bool) {
        if name == "_" {
            return;
        }
        if let Value::Atom(Atom::Var(var)) = value {
            self.state.builder.vars[var].name.get_or_insert_with(|| name.into());
        }
        let locals = &mut self.state.locals;
        locals.any_mutable |= mutable;
        let shadows = locals.latest.insert((self.context.scope, name), locals.all.len());
        locals.all.push(Local { name, value, mutable, shadows });
    }

    pub(super) fn bind_pattern(&mut self, pattern: &'a Pattern, value: Value<'a>, mutable: bool) -> Result<()> {
        self.at(pattern, |this| match (&pattern.kind, value) {
            (PatternKind::Name(name), value) => {
                this.bind(name, value, mutable);
                Ok(())
            }
            (PatternKind::Typed { pattern, ty }, value) => {
                this.conform(ty, &value, "this value")?;
                this.bind_pattern(pattern, value, mutable)
            }
            (PatternKind::Tuple(patterns), Value::Tuple(0, parts)) if patterns.len() == parts.len() => {
                patterns.iter().zip(parts).try_for_each(|(pattern, part)| this.bind_pattern(pattern, part, mutable))
            }
            (PatternKind::Tuple(patterns), value) => this.expected(&format!("a tuple of {}", patterns.len()), &value),
        })
    }

    /// The innermost visible local of this name whose value passes a test.
    pub(super) fn find_local(&self, name: &str, test: fn(&Value) -> bool) -> Option<LocalId> {
        let locals = &self.state.locals;
        let (mut scope, mut limit) = (self.context.scope, LocalId::MAX);
        loop {
            let mut candidates =
                std::iter::successors(locals.latest.get(&(scope, name)).copied(), |&id| locals.all[id].shadows);
            if let Some(found) = candidates.find(|&id| id < limit).filter(|&id| test(&locals.all[id].value)) {
                return Some(found);
            }
            (scope, limit) = locals.scopes[scope?];
        }
    }

    pub(super) fn local(&self, name: &str) -> Option<LocalId> {
        self.find_local(name, |_| true)
    }

    pub(super) fn value_of(&self, id: LocalId) -> Value<'a> {
        self.state.locals.all[id].value.clone()
    }

    pub(super) fn set(&mut self, id: LocalId, value: Value<'a>) {
        let locals = &mut self.state.locals;
        if let Value::Atom(Atom::Var(var)) = value {
            self.state.builder.vars[var].name.get_or_insert_with(|| locals.all[id].name.into());
        }
        locals.journal.push((id, std::mem::replace(&mut locals.all[id].value, value)));
    }

    /// Looks in this file, then in those that it imports, then in the prelude.
    pub(super) fn definition(&self, name: &str) -> Result<Option<Definition<'a>>> {
        let find = |unit: usize| self.namespaces[unit].get(name).copied();
        if let Some(own) = find(self.context.unit) {
            return Ok(Some(own));
        }
        let mut imported = self.units[self.context.unit].imports.iter().filter_map(|&unit| find(unit));
        match (imported.next(), imported.next()) {
            (Some(first), Some(second)) => {
                let [first, second] = [first, second].map(|found| &self.units[found.unit].file.name);
                self.fail(format!("`{name}` is defined in both {first} and {second}"))
            }
            (found, _) => Ok(found.or_else(|| find(self.units.len() - 1))),
        }
    }

    /// What a name means. When it is called, variables that hold data do not hide a function.
    pub(super) fn name(&mut self, name: &'a str, called: bool) -> Result<Value<'a>> {
        let callable = |value: &Value| matches!(value, Value::Function(_) | Value::Type(_));
        if let Some(id) = if called { self.find_local(name, callable) } else { self.local(name) } {
            let value = self.value_of(id);
            self.spend(value.weight())?;
            return Ok(value);
        }
        let function = if name == "!" || precedence(name).is_some() {
            Callable::Symbol(name)
        } else if let Some(definition) = self.definition(name)? {
            match definition.item.kind {
                ItemKind::Constant { .. } => return self.use_constant(definition),
                _ => Callable::Item(definition),
            }
        } else if let Some(builtin) = Builtin::named(name) {
            Callable::Builtin(builtin)
        } else if let Ok(prim) = name.parse() {
            return Ok(Value::Type(Rc::new(Ty::scalar(prim))));
        } else {
            return self.local(name).map(|id| self.value_of(id)).ok_or_else(|| self.unknown_name(name));
        };
        Ok(Value::Function(Rc::new(function)))
    }
}
