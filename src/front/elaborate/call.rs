//! Calls: written as calls where the core allows that, and otherwise inlined.

use std::rc::Rc;

use super::function::is_template;
use super::types::{Mark, Sizes, marks};
use super::value::{Callable, Ty, Value};
use super::{Context, Definition, Elaborator};
use crate::error::Result;
use crate::front::syntax::{self, ItemKind};
use crate::ir::{Op, ScalarOp};

/// How many inlined calls can be under way.
const INLINE_LIMIT: usize = 100;

impl<'a> Elaborator<'a> {
    pub(super) fn call(&mut self, function: &Value<'a>, args: Vec<Value<'a>>) -> Result<Value<'a>> {
        let callable = match function {
            Value::Function(callable) => &**callable,
            Value::Type(ty) => {
                self.check_arity("a conversion", 1, args.len())?;
                return Ok(self.convert(ScalarOp::Cast, &args[0], self.scalar_type(ty)?)?.into());
            }
            _ => return self.expected("a function", function),
        };
        match callable {
            Callable::Builtin(builtin) => self.builtin(*builtin, &args),
            Callable::Symbol(operator) => self.operator(operator, &args),
            Callable::Section { operator, operand, right } => {
                self.check_arity("this section", 1, args.len())?;
                let mut args = args;
                args.insert(usize::from(*right), operand.clone());
                self.operator(operator, &args)
            }
            Callable::Lambda { params, body, context } => {
                self.check_arity("this lambda", params.len(), args.len())?;
                self.within(Context { first_local: self.state.locals.all.len(), ..context.clone() }, |this| {
                    this.context.scope = this.new_scope();
                    params.iter().zip(args).try_for_each(|(param, arg)| this.bind_pattern(param, arg, false))?;
                    this.evaluate(body)
                })
            }
            Callable::Item(definition) => {
                let ItemKind::Function(function) = &definition.item.kind else {
                    unreachable!("only functions are callable")
                };
                self.call_item(*definition, function, args)
            }
        }
    }

    pub(super) fn check_arity(&self, what: &str, expected: usize, found: usize) -> Result<()> {
        let plural = if expected == 1 { "" } else { "s" };
        if expected == found {
            Ok(())
        } else {
            self.fail(format!("{what} takes {expected} argument{plural}, but gets {found}"))
        }
    }

    fn call_item(
        &mut self,
        definition: Definition<'a>,
        function: &'a syntax::Function,
        args: Vec<Value<'a>>,
    ) -> Result<Value<'a>> {
        self.check_arity(&format!("`{}`", function.name), function.params.len(), args.len())?;
        let in_prelude = definition.unit == self.units.len() - 1;
        let inline =
            in_prelude || is_template(function) || self.state.procedure && !function.procedure && !self.context.core;
        if inline && function.procedure && !self.state.procedure {
            return self.fail("a `proc` that is generic or takes a function can be called only from another `proc`");
        }
        // The signature is read with the callee's names, but what it rejects is the caller's fault.
        let caller = self.context.clone();
        let (unit, first_local) = (definition.unit, self.state.locals.all.len());
        let boundary =
            Context { unit, scope: None, first_local, caller: self.location(), pinned: true, ..caller.clone() };
        self.within(boundary, |this| {
            this.context.scope = this.new_scope();
            this.pass_arguments(function, &args)?;
            if inline {
                return this.inline(definition, function, in_prelude);
            }
            let id = this.function_id(definition)?;
            let mut results = Vec::new();
            let declared = function.result.as_ref().map(|ty| this.resolve(ty)).transpose()?;
            let value = this.instantiate(&declared.unwrap_or(Ty::Tuple(0, Vec::new())), &mut results)?;
            let atoms = this.all_leaves(&args)?;
            let marks = function.params.iter().flat_map(|param| marks(&param.ty, Mark::None));
            let mut written = Vec::new();
            for (&atom, mark) in atoms.iter().zip(marks) {
                if let Some(memory) =
                    atom.var().and_then(|array| this.facts(array).memory).filter(|_| mark != Mark::None)
                {
                    this.check_writable(memory)?;
                }
                written.extend((mark == Mark::Mut).then_some(atom));
            }
            let given_back = this.fresh_like(&written);
            this.within(caller, |this| {
                this.emit_all(&[&results[..], &given_back].concat(), Op::Call(id, atoms));
                Ok(())
            })?;
            this.track_unknown(&results);
            if let Some(ty) = &function.result {
                this.sizes(ty, &value, 0, Sizes::Trust, "the result")?;
            }
            // A procedure sees the writes through the arrays that it passed.
            if given_back.is_empty() || this.state.procedure {
                return Ok(value);
            }
            given_back.iter().zip(written).for_each(|(&result, array)| this.track_like(result, array));
            Ok(Value::pack(
                function.result.as_ref().map(|_| value).into_iter().chain(given_back.into_iter().map(Value::from)),
            ))
        })
    }

    fn pass_arguments(&mut self, function: &'a syntax::Function, args: &[Value<'a>]) -> Result<()> {
        for name in &function.generics {
            self.bind(name, Value::Type(Rc::new(Ty::Unknown(0, name))), false);
        }
        let what = |param: &syntax::Param| format!("`{}` of `{}`", param.name, function.name);
        for (param, arg) in function.params.iter().zip(args) {
            self.conform_type(&param.ty, arg, &what(param))?;
            self.bind(&param.name, arg.clone(), marks(&param.ty, Mark::None).contains(&Mark::Unique));
        }
        function
            .params
            .iter()
            .zip(args)
            .try_for_each(|(param, arg)| self.sizes(&param.ty, arg, 0, Sizes::Check, &what(param)))
    }

    fn inline(
        &mut self,
        definition: Definition<'a>,
        function: &'a syntax::Function,
        in_prelude: bool,
    ) -> Result<Value<'a>> {
        if self.state.inlined >= INLINE_LIMIT {
            return Err(self.limit(format!(
                "`{}` is inlined more than {INLINE_LIMIT} calls deep: a function cannot be recursive if it is generic, \
                 takes a function, or is called from a `proc`",
                function.name
            )));
        }
        if !in_prelude {
            let core = self.units[definition.unit].module.core;
            self.context =
                Context { checked: !function.unchecked && !core, pinned: false, stated: None, ..self.context.clone() };
        }
        self.state.inlined += 1;
        let value = self.at(definition.item, |this| this.body(function));
        self.state.inlined -= 1;
        value
    }
}
