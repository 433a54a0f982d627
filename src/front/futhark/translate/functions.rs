//! Functions, entry points and calls.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::constants::{Constants, Group};
use super::layout::{Layout, Slot};
use super::opaque::Types;
use super::{Meaning, Translator};
use crate::error::{Code, Result};
use crate::front::futhark::syntax::{self, Binder, Operand};
use crate::ir::*;

/// What each function must know of the others. The constant functions are numbered after these.
pub struct Declarations<'a> {
    pub functions: Vec<Declaration<'a>>,
    pub constants: Constants<'a>,
    numbers: FxHashMap<&'a str, usize>,
}

pub struct Declaration<'a> {
    syntax: &'a syntax::Function<'a>,
    /// The constants that callers pass after the arguments.
    extra: Vec<&'a Binder<'a>>,
    /// The groups of constants that the function fetches itself.
    groups: Vec<usize>,
    params: Layout,
    results: Layout,
    /// For an entry point, the port that each of Futhark's parameters and results is part of.
    param_ports: Vec<Option<usize>>,
    result_ports: Vec<Option<usize>>,
}

impl<'a> Declarations<'a> {
    pub fn new(program: &'a syntax::Program<'a>, types: &Types) -> Result<Self> {
        let mut numbers = FxHashMap::default();
        for (number, function) in program.functions.iter().enumerate() {
            let syntax::Function { name, place, .. } = function;
            if numbers.insert(*name, number).is_some() {
                return Err(place.error(Code::TypeError, format!("`{name}` is defined twice")));
            }
            if !function.params.iter().map(|param| &param.ty).chain(&function.results).all(syntax::Type::is_value) {
                let message = format!("`{name}` takes or gives an accumulator, which is not supported: inline it");
                return Err(place.error(Code::Unsupported, message));
            }
        }
        let constants = Constants::new(program, &numbers);
        let mut functions = Vec::new();
        for (syntax, needs) in program.functions.iter().zip(&constants.needs) {
            let needed = needs.iter().map(|constant| constant.binder).filter(|_| syntax.entry.is_none());
            let extra: Vec<_> = needed.collect();
            let mut declaration = Declaration {
                syntax,
                params: Layout::of_binders(syntax.params.iter().chain(extra.iter().copied())),
                results: Layout::of_results(&syntax.results),
                extra,
                groups: Vec::new(),
                param_ports: Vec::new(),
                result_ports: Vec::new(),
            };
            if let Some(signature) = &syntax.entry {
                declaration.groups = needs.iter().map(|constant| constant.group).sorted().dedup().collect();
                let params = syntax.params.iter().map(|param| &param.ty);
                declaration.param_ports = fit(&mut declaration.params, params, &signature.params, types, syntax)?;
                let results = syntax.results.iter();
                declaration.result_ports = fit(&mut declaration.results, results, &signature.results, types, syntax)?;
            }
            functions.push(declaration);
        }
        Ok(Self { functions, constants, numbers })
    }
}

/// Makes a layout keep exactly the components of some ports, and gives the port of each slot.
fn fit<'a>(
    layout: &mut Layout,
    declared: impl Iterator<Item = &'a syntax::Type<'a>>,
    ports: &[Port],
    types: &Types,
    function: &syntax::Function,
) -> Result<Vec<Option<usize>>> {
    let mut slots = layout.slots.clone();
    let mut owners = vec![None; slots.len()];
    let mut leading = slots.len();
    for (number, port) in ports.iter().enumerate().rev() {
        for component in types.passed(&port.ty, function.place)?.iter().rev() {
            let message = "the entry point's signature has more components than its function";
            leading = leading.checked_sub(1).ok_or_else(|| function.place.error(Code::TypeError, message))?;
            slots[leading] = component.map_or(Slot::Unit, |_| Slot::Kept);
            owners[leading] = Some(number);
        }
    }
    slots[..leading].iter_mut().filter(|slot| **slot == Slot::Kept).for_each(|slot| *slot = Slot::Absent);
    *layout = Layout::new(slots, declared);
    Ok(owners)
}

impl Declaration<'_> {
    pub fn signature(&self) -> Option<Signature> {
        let mut signature = self.syntax.entry.clone()?;
        // Futhark's header sums up a port whose components differ, which may promise too much.
        for (param, port) in self.syntax.params.iter().zip(&self.param_ports) {
            port.iter().for_each(|&port| signature.params[port].unique |= param.ty.unique);
        }
        for (ty, port) in self.syntax.results.iter().zip(&self.result_ports) {
            port.iter().for_each(|&port| signature.results[port].unique &= ty.unique || ty.shape.is_empty());
        }
        Some(signature)
    }
}

impl<'a> Translator<'a, '_> {
    /// Gives the function and its provisional copies.
    pub(super) fn function(mut self, declaration: &Declaration<'a>) -> Result<(Function, Vec<Var>)> {
        let Declaration { syntax, extra, params: layout, .. } = declaration;
        (self.builder.origin, self.place) = (self.origins.of_function(syntax), syntax.place);
        let vars = self.fresh_for(layout);
        let values = self.unpack(layout, &vars);
        self.bind(syntax.params.iter().chain(extra.iter().copied()), &values)?;
        let unique = syntax.params.iter().map(|param| param.ty.unique).chain(extra.iter().map(|_| false));
        let consumed = unique.zip(&layout.slots).filter(|(_, slot)| **slot == Slot::Kept);
        let params = consumed.zip(vars).map(|((consumed, _), var)| Param { var, consumed }).collect();

        for &number in &declaration.groups {
            let group = &self.declarations.constants.groups[number];
            let callee = FunctionId((self.declarations.functions.len() + number) as u32);
            let values = self.push_packed(&group.layout, Op::Call(callee, Vec::new()));
            self.bind(group.results.iter().copied(), &values)?;
        }
        if let Some(signature) = &syntax.entry {
            self.check_arguments(declaration, signature, &values)?;
        }
        let results = self.body(&syntax.body)?;
        let name = syntax.entry.as_ref().map_or(syntax.name, |entry| &entry.name);
        self.finish(name, params, &declaration.results, results)
    }

    pub(super) fn constant_function(mut self, group: &Group<'a>) -> Result<(Function, Vec<Var>)> {
        let name = group.results.last().map_or("constants", |binder| binder.name.base);
        self.place = group.statements[0].place;
        self.builder.origin = self.origins.of_definition(name.strip_suffix("_res").unwrap_or(name), self.place);
        group.statements.iter().try_for_each(|statement| self.statement(statement))?;
        let results = self.variables(&group.results)?;
        let (function, copies) = self.finish(name, Vec::new(), &group.layout, results)?;
        Ok((Function { constant: true, ..function }, copies))
    }

    fn finish(
        mut self,
        name: &str,
        params: Vec<Param>,
        layout: &Layout,
        all: Vec<Atom>,
    ) -> Result<(Function, Vec<Var>)> {
        let body = self.builder.end(self.pack(layout, all)?);
        let Builder { vars, origin, .. } = self.builder;
        let (name, kind, results) = (name.into(), FunctionKind::Array, layout.types.clone());
        Ok((Function { name, kind, constant: false, params, results, body, vars, origin }, self.provisional))
    }

    /// Asserts the length of each axis that does not itself define a size.
    fn check_arguments(&mut self, declaration: &Declaration, signature: &Signature, values: &[Atom]) -> Result<()> {
        let params = &declaration.syntax.params;
        let port =
            |at: usize| declaration.param_ports[at].map_or(params[at].name.base, |at| &signature.params[at].name);
        let axis_of = |array: usize, axis: usize| format!("axis {axis} of `{}` has length ", port(array));
        let positions: FxHashMap<_, _> = params.iter().enumerate().map(|(at, param)| (param.name.tag, at)).collect();
        let mut measured = FxHashMap::default();
        for (array, param) in params.iter().enumerate() {
            for (axis, &size) in param.ty.shape.iter().enumerate() {
                let position = if let Operand::Var(name) = size { positions.get(&name.tag).copied() } else { None };
                let source = match position.map(|at| (at, declaration.params.slots[at])) {
                    Some((_, slot)) if slot == (Slot::Size { array, axis }) => continue,
                    Some((_, Slot::Size { array, axis })) => axis_of(array, axis),
                    Some((at, _)) => format!("`{}` is ", port(at)),
                    None => "its type says ".into(),
                };
                let (actual, expected) = (self.size(self.as_array(values[array])?, axis), self.atom(size)?);
                let message = vec![
                    MessagePart::Text(format!("Entry point arguments have invalid sizes: {}", axis_of(array, axis))),
                    MessagePart::Value(actual),
                    MessagePart::Text(format!(", but {source}")),
                    MessagePart::Value(expected),
                    MessagePart::Text(".".into()),
                ];
                let condition = self.scalar(ScalarOp::Eq, &[actual, expected])?;
                self.builder.bind(Vec::new(), Op::Assert { condition, failure: Failure::Argument, message });
                if let Some(at) = position.filter(|&at| declaration.params.slots[at] == Slot::Kept) {
                    measured.entry(params[at].name.tag).or_insert(Meaning::Value(actual));
                }
            }
        }
        self.meanings.extend(measured);
        Ok(())
    }

    pub(super) fn apply(&mut self, name: &str, arguments: &[Operand]) -> Result<Vec<Atom>> {
        let mut arguments = self.atoms(arguments)?;
        let Some(&number) = self.declarations.numbers.get(name) else {
            return Ok(vec![self.primitive(name, &arguments)?]);
        };
        let callee = &self.declarations.functions[number];
        if callee.results.slots.contains(&Slot::Absent) {
            return Err(self.unsupported("calling an entry point that gives a size without an array"));
        }
        arguments.extend(self.variables(&callee.extra)?);
        let call = Op::Call(FunctionId(number as u32), self.pack(&callee.params, arguments)?);
        Ok(self.push_packed(&callee.results, call))
    }

    fn variables(&self, binders: &[&Binder]) -> Result<Vec<Atom>> {
        binders.iter().map(|binder| self.atom(Operand::Var(binder.name))).collect()
    }
}
