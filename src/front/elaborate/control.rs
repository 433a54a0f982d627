//! Branches and loops. The variables that they assign to become their results and parameters.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};

use super::Elaborator;
use super::infer::Bound;
use super::scope::LocalId;
use super::value::Value;
use crate::error::Result;
use crate::front::syntax::{Binding, Expr, ExprKind, For, Pattern, PatternKind, Range, While};
use crate::ir::{Atom, Axis, Block, Failure, Loop, LoopForm, LoopHint, Op, ScalarOp, Statement, Type, Var};

/// One side of a branch, whose assignments have been undone.
pub struct Arm<'a> {
    statements: Vec<Statement>,
    pub value: Value<'a>,
    assigned: BTreeMap<LocalId, Value<'a>>,
}

/// A loop whose body is being written.
struct Carried<'a> {
    /// The value of its `with`, a condition if it has one, and then those of `locals`.
    initial: Value<'a>,
    locals: Vec<LocalId>,
    params: Vec<Var>,
}

impl<'a> Elaborator<'a> {
    pub(super) fn arm(&mut self, run: impl FnOnce(&mut Self) -> Result<Value<'a>>) -> Result<Arm<'a>> {
        let (first_inner, mark) = (self.state.locals.all.len(), self.state.locals.journal.len());
        self.state.builder.begin();
        let value = run(self)?;
        let locals = &mut self.state.locals;
        let mut assigned = BTreeMap::new();
        for (id, old) in locals.journal.drain(mark..).rev().filter(|&(id, _)| id < first_inner) {
            assigned.entry(id).or_insert(std::mem::replace(&mut locals.all[id].value, old));
        }
        Ok(Arm { statements: self.state.builder.end(Vec::new()).statements, value, assigned })
    }

    pub(super) fn join(&mut self, condition: Atom, then: Arm<'a>, otherwise: Arm<'a>) -> Result<Value<'a>> {
        let types = [&then, &otherwise].map(|arm| self.type_of(&arm.value));
        if !self.unify(&types[0], &types[1]) {
            let [first, second] = types.map(|ty| self.describe(&ty));
            return self.fail(format!("one branch gives {first}, but the other gives {second}"));
        }
        let locals: Vec<LocalId> = then.assigned.keys().merge(otherwise.assigned.keys()).dedup().copied().collect();
        let close = |mut arm: Arm<'a>| {
            let assigned = locals.iter().map(|id| arm.assigned.remove(id).unwrap_or_else(|| self.value_of(*id)));
            let value = Value::Tuple(0, std::iter::once(arm.value).chain(assigned).collect());
            self.leaves(&value).map(|results| (Block { statements: arm.statements, results }, value))
        };
        let ((then, model), (otherwise, _)) = (close(then)?, close(otherwise)?);
        let results = self.fresh_like(&then.results);
        let sides = (then.results.clone(), otherwise.results.clone());
        self.emit_all(&results, Op::If { condition, then, otherwise });
        for (&result, left, right) in izip!(&results, sides.0, sides.1) {
            // A size that both sides have is bound outside them.
            self.track(result, |this, axis| {
                this.tracked(left, axis).filter(|&size| Some(size) == this.tracked(right, axis))
            });
        }
        Ok(self.distribute(&model, &results, &locals).remove(0))
    }

    fn tracked(&self, array: Atom, axis: usize) -> Option<Atom> {
        self.facts(array.var()?).shape.get(axis).map(|&size| self.known(size))
    }

    /// Rebuilds a tuple from variables, assigns its last components to locals, and gives the others.
    fn distribute(&mut self, model: &Value<'a>, vars: &[Var], locals: &[LocalId]) -> Vec<Value<'a>> {
        let Value::Tuple(_, mut parts) = model.rebuild(&mut vars.iter().map(|&var| var.into()), 0) else {
            unreachable!("the model is a tuple")
        };
        let assigned = parts.split_off(parts.len() - locals.len());
        locals.iter().zip(assigned).for_each(|(&id, value)| self.set(id, value));
        parts
    }

    pub(super) fn short_circuit(&mut self, is_and: bool, left: &'a Expr, right: &'a Expr) -> Result<Value<'a>> {
        let left = self.condition(left)?;
        let right = self.arm(|this| this.condition(right).map(Value::Atom))?;
        // Scalar operations are total, so nothing can tell that they ran.
        if right.assigned.is_empty() && right.statements.iter().all(|statement| matches!(statement.op, Op::Scalar(..)))
        {
            self.state.builder.open.last_mut().expect("a block is open").extend(right.statements);
            return self.operator(if is_and { "&" } else { "|" }, &[left.into(), right.value]);
        }
        let decided = self.arm(|_| Ok((!is_and).into()))?;
        if is_and { self.join(left, right, decided) } else { self.join(left, decided, right) }
    }

    pub(super) fn for_loop(&mut self, each: &'a For) -> Result<Value<'a>> {
        let hint = each.hint.as_deref().map_or(Ok(LoopHint::Plain), str::parse);
        let hint = hint.map_err(|_| self.error("expected `simd`, `unroll` or `short` as the hint of this loop"))?;
        let ([start, end, step], array) = match &each.source.kind {
            ExprKind::Range(range) => (self.at(&each.source, |this| this.counting(range))?, None),
            _ => self.evaluate_then(&each.source, |this, array| {
                Ok(([0.into(), this.length(array, 0)?, 1.into()], Some(array.clone())))
            })?,
        };
        let first = self.first_value(&each.with)?;
        let carried = self.enter_loop(&each.with, vec![first], &[&each.body])?;
        let index = self.fresh(self.slot(start));
        let item = array.map_or(Ok(index.into()), |array| self.select(&array, &[Axis::At(index.into())]))?;
        self.bind_pattern(&each.pattern, item, false)?;
        let next = self.next_value(&carried, &each.body)?;
        self.leave_loop(carried, vec![next], LoopForm::For { index, start, end, step, hint })
    }

    /// The start, end and step of a `for`.
    fn counting(&mut self, range: &'a Range) -> Result<[Atom; 3]> {
        let (Some(start), Some(limit), false) = (
            &range.start,
            range.end.as_ref().or(range.count.as_ref()),
            range.count.is_some() && (range.end.is_some() || range.step.is_some()),
        ) else {
            return self.fail("a `for` counts through `start..end`, `start..end by step` or `start..+count`");
        };
        let start = self.evaluate_then(start, |this, value| match value {
            &Value::Atom(atom) if this.slot(atom).ty.is_scalar() && this.narrow(this.slot(atom), Bound::Integer) => {
                Ok(atom)
            }
            _ => this.expected("an integer", value),
        })?;
        let ty = self.type_of(&start.into());
        let mut bound = |expr| {
            self.evaluate_then(expr, |this, value| {
                this.expect(&ty, value).and_then(|()| this.atom(value, "an integer", Type::is_scalar))
            })
        };
        let (limit, step) = (bound(limit)?, range.step.as_ref().map(&mut bound).transpose()?);
        let end = if range.count.is_some() { self.scalar(ScalarOp::Add, &[start, limit])? } else { limit };
        let one = self.number_like(start, "1")?;
        if let Some(step) = step.filter(|_| self.context.checked) {
            let positive = self.scalar(ScalarOp::Le, &[one, step])?;
            self.require(positive, Failure::Assertion, "the step of a loop must be positive, but is {}", &[step]);
            let overshoot = self.scalar(ScalarOp::Sub, &[step, one])?;
            let last = self.scalar(ScalarOp::Add, &[end, overshoot])?;
            let fits = self.scalar(ScalarOp::Le, &[end, last])?;
            self.require(fits, Failure::Assertion, "counting to {} by {} overflows", &[end, step]);
        }
        Ok([start, end, step.unwrap_or(one)])
    }

    pub(super) fn while_loop(&mut self, each: &'a While) -> Result<Value<'a>> {
        let first = self.first_value(&each.with)?;
        let scanned = [&each.condition, &each.body];
        if let (ExprKind::Name(name), Some(with)) = (&each.condition.kind, &each.with)
            && binds(&with.pattern, name)
        {
            let carried = self.enter_loop(&each.with, vec![first], &scanned)?;
            let condition = self.condition(&each.condition)?;
            let condition =
                carried.params.iter().position(|&param| condition == param.into()).expect("the pattern binds it");
            let next = self.next_value(&carried, &each.body)?;
            return self.leave_loop(carried, vec![next], LoopForm::While { condition });
        }
        let test = |this: &mut Self, value: &Value<'a>| {
            this.scoped(|this| {
                each.with.iter().try_for_each(|with| this.bind_pattern(&with.pattern, value.clone(), false))?;
                this.condition(&each.condition).map(Value::Atom)
            })
        };
        let condition = self.leaves(&first)?.len();
        let holds = test(self, &first)?;
        let carried = self.enter_loop(&each.with, vec![first, holds], &scanned)?;
        let next = self.next_value(&carried, &each.body)?;
        let holds = test(self, &next)?;
        self.leave_loop(carried, vec![next, holds], LoopForm::While { condition })
    }

    fn first_value(&mut self, with: &'a Option<Binding>) -> Result<Value<'a>> {
        with.as_ref().map_or(Ok(Value::UNIT), |with| self.evaluate(&with.value))
    }

    /// Opens the body of a loop, with a parameter for each of these values and for each local that it may assign to.
    fn enter_loop(
        &mut self,
        with: &'a Option<Binding>,
        own: Vec<Value<'a>>,
        scanned: &[&'a Expr],
    ) -> Result<Carried<'a>> {
        let mut reshaped: BTreeMap<LocalId, bool> = BTreeMap::new();
        if self.state.locals.any_mutable {
            let mut note = |id, whole| *reshaped.entry(id).or_default() |= whole;
            scanned.iter().for_each(|expr| expr.each_target(&mut |target| self.each_assigned(target, &mut note)));
        }
        let assigned = reshaped.iter().map(|(&id, &whole)| (self.value_of(id), whole));
        let parts: Vec<_> = own.into_iter().map(|value| (value, true)).chain(assigned).collect();
        self.state.builder.begin();
        let mut params = Vec::new();
        for (value, reshaped) in &parts {
            for atom in self.leaves(value)? {
                let param = self.fresh(self.slot(atom));
                self.track(param, |this, axis| this.tracked(atom, axis).filter(|_| !reshaped));
                params.push(param);
            }
        }
        let initial = Value::Tuple(0, parts.into_iter().map(|(value, _)| value).collect());
        let locals: Vec<_> = reshaped.into_keys().collect();
        let current = self.distribute(&initial, &params, &locals).remove(0);
        if let Some(with) = with {
            self.bind_pattern(&with.pattern, current, false)?;
        }
        Ok(Carried { initial, locals, params })
    }

    fn next_value(&mut self, carried: &Carried<'a>, body: &'a Expr) -> Result<Value<'a>> {
        let ty = self.type_of(&super::value::parts(&carried.initial)[0]);
        self.evaluate_then(body, |this, next| {
            if this.unify(&ty, &this.type_of(next)) {
                return Ok(next.clone());
            }
            this.expected(&format!("{} from the body of this loop", this.describe(&ty)), next)
        })
    }

    fn leave_loop(&mut self, carried: Carried<'a>, mut next: Vec<Value<'a>>, form: LoopForm) -> Result<Value<'a>> {
        next.extend(carried.locals.iter().map(|&id| self.value_of(id)));
        let (initial, next) = (self.leaves(&carried.initial)?, self.all_leaves(&next)?);
        let body = self.state.builder.end(next.clone());
        let results = self.fresh_like(&initial);
        let repeat = Loop { params: carried.params.clone(), initial: initial.clone(), form, body };
        self.emit_all(&results, Op::Loop(Box::new(repeat)));
        for (&result, param, first, next) in izip!(&results, carried.params, initial, next) {
            self.track(result, |this, axis| {
                let (first, next) = (this.tracked(first, axis), this.tracked(next, axis));
                first.filter(|_| next == first || next == this.tracked(param.into(), axis))
            });
        }
        Ok(self.distribute(&carried.initial, &results, &carried.locals).remove(0))
    }
}

fn binds(pattern: &Pattern, name: &str) -> bool {
    match &pattern.kind {
        PatternKind::Name(bound) => bound == name && name != "_",
        PatternKind::Tuple(parts) => parts.iter().any(|part| binds(part, name)),
        PatternKind::Typed { pattern, .. } => binds(pattern, name),
    }
}
