//! Functions and constants of the core program.

use super::types::{Mark, Sizes, marks};
use super::value::{Ty, Value};
use super::{Definition, Elaborator};
use crate::error::Result;
use crate::front::syntax::{self, Expr, ExprKind, ItemKind, TypeKind};
use crate::ir::{
    Atom, Failure, Function, FunctionId, FunctionKind, Op, Param, Port, PortType, Signature, Type, ValueType,
};

#[derive(Clone)]
pub enum Constant<'a> {
    UnderWay,
    /// Scalars that are known already.
    Folded(Value<'a>),
    /// A function, its type, and the sizes of its results that are known.
    Computed(FunctionId, Ty<'a>, Vec<Vec<Atom>>),
}

/// Whether a function can only be inlined.
pub fn is_template(function: &syntax::Function) -> bool {
    fn has_function(ty: &syntax::Type) -> bool {
        match &ty.kind {
            TypeKind::Tuple(parts) => parts.iter().any(has_function),
            kind => matches!(kind, TypeKind::Function { .. }),
        }
    }
    !function.generics.is_empty()
        || function.params.iter().map(|param| &param.ty).chain(&function.result).any(has_function)
}

/// The expression that gives a body its value.
fn tail(body: &Expr) -> &Expr {
    match &body.kind {
        ExprKind::Block(block) => block.result.as_ref().map_or(body, tail),
        _ => body,
    }
}

impl<'a> Elaborator<'a> {
    /// The number of a function, whose body is elaborated later.
    pub(super) fn function_id(&mut self, definition: Definition<'a>) -> Result<FunctionId> {
        let ItemKind::Function(function) = &definition.item.kind else {
            return self.fail("a constant cannot be an entry point");
        };
        if is_template(function) {
            return self.fail("an entry point cannot be generic, or take or give a function");
        }
        Ok(*self.ids.entry(definition.item).or_insert_with(|| {
            let id = FunctionId(self.functions.len() as u32);
            self.functions.push(None);
            self.waiting.push_back((id, definition, function));
            id
        }))
    }

    pub(super) fn define(&mut self, function: &'a syntax::Function) -> Result<Function> {
        self.state.procedure = function.procedure;
        self.context.checked &= !function.unchecked;
        let (mut params, mut values, mut given_back) = (Vec::new(), Vec::new(), Vec::new());
        for param in &function.params {
            let mut vars = Vec::new();
            let value = self.at(&param.ty, |this| {
                if param.name != "_" && this.local(&param.name).is_some() {
                    return this.fail(format!("two parameters are named `{}`", param.name));
                }
                this.resolve(&param.ty).and_then(|ty| this.instantiate(&ty, &mut vars))
            })?;
            self.track_unknown(&vars);
            let marks = marks(&param.ty, Mark::None);
            for (&var, &mark) in vars.iter().zip(&marks) {
                let is_array = self.slot(var).ty.rank() > 0;
                if mark == Mark::Mut && !(function.procedure && is_array) {
                    return self.at(&param.ty, |this| this.fail("only an array parameter of a `proc` can be `mut`"));
                }
                params.push(Param { var, consumed: mark != Mark::None && (is_array || self.context.core) });
                given_back.extend((mark == Mark::Mut).then_some(Atom::from(var)));
                if let Some(memory) = self.facts(var).memory {
                    self.facts_mut(memory).read_only = mark == Mark::None;
                }
            }
            self.bind(&param.name, value.clone(), marks.contains(&Mark::Unique));
            values.push(value);
        }
        let failure = if function.entry && self.context.unit == 0 { Failure::Argument } else { Failure::Size };
        for (param, value) in function.params.iter().zip(&values) {
            let what = format!("`{}`", param.name);
            self.at(&param.ty, |this| this.sizes(&param.ty, value, 0, Sizes::Declare(failure), &what))?;
        }
        let value = self.body(function)?;
        let mut results = self.at(tail(&function.body), |this| this.leaves(&value))?;
        results.extend(given_back);
        let mut defined = self.finish_function(function.label.as_ref().unwrap_or(&function.name), results)?;
        (defined.constant, defined.params) = (function.constant, params);
        Ok(defined)
    }

    /// Evaluates a function's body, with its parameters in scope, and checks the result.
    pub(super) fn body(&mut self, function: &'a syntax::Function) -> Result<Value<'a>> {
        let value = self.evaluate(&function.body)?;
        let what = format!("the result of `{}`", function.name);
        self.at(tail(&function.body), |this| match &function.result {
            Some(ty) => this.conform(ty, &value, &what).map_err(|mut error| {
                if matches!(&function.body.kind, syntax::ExprKind::Block(block) if block.result.is_none()) {
                    error.message += "; a block gives its last expression only if no `;` follows it";
                }
                error
            }),
            None if matches!(&value, Value::Tuple(0, parts) if parts.is_empty()) => Ok(()),
            None => this.expected(&format!("no result, since `{}` declares none", function.name), &value),
        })?;
        Ok(value)
    }

    fn finish_function(&mut self, name: &str, results: Vec<Atom>) -> Result<Function> {
        let (body, vars) = self.finish(results)?;
        Ok(Function {
            name: name.into(),
            kind: if self.state.procedure { FunctionKind::Procedure } else { FunctionKind::Array },
            constant: true,
            params: Vec::new(),
            results: body.results.iter().map(|&result| vars.type_of(result)).collect(),
            body,
            vars,
            origin: self.origin(),
        })
    }

    pub(super) fn signature(&mut self, function: &'a syntax::Function) -> Result<Signature> {
        let name = function.label.as_ref().unwrap_or(&function.name).clone();
        let (mut params, mut given_back) = (Vec::new(), Vec::new());
        for param in &function.params {
            let ports = self.ports(&param.ty)?;
            let several = ports.len() > 1;
            for (index, (port, mark)) in ports.into_iter().enumerate() {
                given_back.extend((mark == Mark::Mut).then(|| port.clone()));
                params.push(Port {
                    name: if several { format!("{}.{index}", param.name) } else { param.name.clone() },
                    ..port
                });
            }
        }
        let results = function.result.as_ref().map(|ty| self.ports(ty)).transpose()?.unwrap_or_default();
        Ok(Signature { name, params, results: results.into_iter().map(|(port, _)| port).chain(given_back).collect() })
    }

    fn ports(&mut self, ty: &'a syntax::Type) -> Result<Vec<(Port, Mark)>> {
        let mut vars = Vec::new();
        self.resolve(ty).and_then(|resolved| self.instantiate(&resolved, &mut vars))?;
        let ports = vars.into_iter().zip(marks(ty, Mark::None)).map(|(var, mark)| match self.slot(var).ty {
            leaf @ (Type::Scalar(elem) | Type::Array { elem, .. }) => {
                let ty = PortType::Plain(ValueType { elem, rank: leaf.rank() as u8 });
                Ok((Port { name: String::new(), ty, unique: mark != Mark::None && leaf.rank() > 0 }, mark))
            }
            leaf => {
                self.at(ty, |this| this.fail(format!("an entry point takes and gives scalars and arrays, not {leaf}")))
            }
        });
        ports.collect()
    }

    /// Elaborates a constant, the first time.
    pub(super) fn constant(&mut self, definition: Definition<'a>) -> Result<Constant<'a>> {
        if let Some(constant) = self.constants.get(&(definition.item as *const _)) {
            return Ok(constant.clone());
        }
        self.constants.insert(definition.item, Constant::UnderWay);
        let constant = self.isolated(definition, |this| this.define_constant(definition));
        match &constant {
            Ok(constant) => self.constants.insert(definition.item, constant.clone()),
            Err(_) => self.constants.remove(&(definition.item as *const _)),
        };
        constant
    }

    fn define_constant(&mut self, definition: Definition<'a>) -> Result<Constant<'a>> {
        let (name, value) = self.constant_value(definition)?;
        let results = self.leaves(&value)?;
        let shapes = results.iter().map(|&result| self.shape(result, 0)).collect();
        let function = self.finish_function(name, results)?;
        if function.body.statements.is_empty() {
            return Ok(Constant::Folded(value.rebuild(&mut function.body.results.into_iter(), 0)));
        }
        let ty = settled_type(&value, &mut function.results.iter().copied());
        self.functions.push(Some(function));
        Ok(Constant::Computed(FunctionId(self.functions.len() as u32 - 1), ty, shapes))
    }

    fn constant_value(&mut self, definition: Definition<'a>) -> Result<(&'a str, Value<'a>)> {
        let ItemKind::Constant { name, ty, value: expr } = &definition.item.kind else {
            unreachable!("it is a constant")
        };
        let value = self.evaluate(expr)?;
        if let Some(ty) = ty {
            self.at(expr, |this| this.conform(ty, &value, &format!("`{name}`")))?;
        }
        Ok((name, value))
    }

    pub(super) fn use_constant(&mut self, definition: Definition<'a>) -> Result<Value<'a>> {
        // A bare number takes its type from each place that uses it.
        if let ItemKind::Constant { ty: None, value: Expr { kind: ExprKind::Number(text), .. }, .. } =
            &definition.item.kind
        {
            return Ok(self.number(text)?.into());
        }
        match self.constant(definition)? {
            Constant::UnderWay => self.fail("this constant is defined in terms of itself"),
            Constant::Folded(value) => self.spend(value.weight()).map(|()| value),
            Constant::Computed(..) if self.state.procedure => {
                self.fail("a `proc` can use only constants that are plain scalars")
            }
            Constant::Computed(id, ty, shapes) => {
                let mut results = Vec::new();
                let value = self.instantiate(&ty, &mut results)?;
                self.emit_all(&results, Op::Call(id, Vec::new()));
                for (&result, shape) in results.iter().zip(shapes) {
                    self.track(result, |_, axis| shape[axis].constant().map(Atom::Const));
                }
                Ok(value)
            }
        }
    }
}

/// The type of a value whose leaves have ended up with these types.
fn settled_type<'a>(value: &Value, types: &mut dyn Iterator<Item = Type>) -> Ty<'a> {
    match value {
        Value::Tuple(rank, parts) => Ty::Tuple(*rank, parts.iter().map(|part| settled_type(part, types)).collect()),
        _ => Ty::Leaf(types.next().expect("there is a type for each leaf").into()),
    }
}
