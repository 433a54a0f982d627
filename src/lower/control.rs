//! Writes branches and loops that give and carry [`Value`]s.

use super::{Lower, Value, View, scalars};
use crate::ir::*;
use crate::optimise::folder::Scope;

/// The indices of a counted loop.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Atom,
    pub end: Atom,
    pub step: Atom,
}

pub fn span(start: impl Into<Atom>, end: impl Into<Atom>) -> Span {
    Span { start: start.into(), end: end.into(), step: 1.into() }
}

impl Span {
    pub fn by(self, step: impl Into<Atom>) -> Span {
        Span { step: step.into(), ..self }
    }
}

/// A view travels whole. The optimiser then drops the parts that turn out not to change.
fn flatten(values: &[Value]) -> Vec<Atom> {
    let parts = values.iter().map(|value| match value {
        Value::Array(view) => view.parts().collect(),
        _ => vec![value.scalar()],
    });
    parts.flatten().collect()
}

fn rebuild<A: Into<Atom>>(like: &[Value], parts: impl IntoIterator<Item = A>) -> Vec<Value> {
    let mut parts = parts.into_iter().map(Into::into);
    let rebuilt = like.iter().map(|value| match value {
        Value::Array(view) => Value::Array(View::from_parts(view.rank(), &mut parts)),
        _ => Value::Scalar(parts.next().expect("as many parts as were taken")),
    });
    rebuilt.collect()
}

impl Lower<'_, '_> {
    /// If the condition is already decided, the other branch is never written.
    pub(super) fn branch(
        &mut self,
        condition: Atom,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(truth) = self.out.resolve(condition).integer() {
            return if truth != 0 { then(self) } else { otherwise(self) };
        }
        self.out.begin(Scope::Maybe);
        self.out.assume(condition, true);
        let values = then(self);
        let then = self.out.end(flatten(&values));
        self.out.begin(Scope::Maybe);
        self.out.assume(condition, false);
        let results = flatten(&otherwise(self));
        let otherwise = self.out.end(results);
        rebuild(&values, self.out.join(condition, then, otherwise))
    }

    /// Selects between tuples of scalars.
    pub(super) fn choose(&mut self, condition: Atom, yes: &[Value], no: &[Value]) -> Vec<Value> {
        scalars(yes.iter().zip(no).map(|(yes, no)| self.out.select(condition, yes.scalar(), no.scalar())))
    }

    pub(super) fn either(&mut self, condition: Atom, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        self.branch(condition, without_results(then), without_results(otherwise));
    }

    pub(super) fn when(&mut self, condition: Atom, then: impl FnOnce(&mut Self)) {
        self.either(condition, then, |_| {});
    }

    pub(super) fn count(
        &mut self,
        Span { start, end, step }: Span,
        hint: LoopHint,
        state: Vec<Value>,
        body: impl FnOnce(&mut Self, Atom, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        if self.out.is_ordered(end, start, 0) {
            return state;
        }
        if (start, end) == (0.into(), 1.into()) {
            return body(self, start, state);
        }
        let index = self.out.begin_counting(start, end);
        self.finish_loop(LoopForm::For { index, start, end, step, hint }, state, |lower, state| {
            body(lower, index.into(), state)
        })
    }

    pub(super) fn each(&mut self, span: Span, hint: LoopHint, body: impl FnOnce(&mut Self, Atom)) {
        self.count(span, hint, Vec::new(), |lower, index, state| {
            body(lower, index);
            state
        });
    }

    /// Repeats while the value at position `condition` of the state is true.
    pub(super) fn repeat(
        &mut self,
        condition: usize,
        state: Vec<Value>,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        self.out.begin(Scope::Repeated);
        self.finish_loop(LoopForm::While { condition: flatten(&state[..condition]).len() }, state, body)
    }

    fn finish_loop(
        &mut self,
        form: LoopForm,
        state: Vec<Value>,
        body: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let initial = flatten(&state);
        let types = self.out.types_of(&initial);
        let params: Vec<Var> = types.iter().map(|&ty| self.out.fresh(ty)).collect();
        let outer = self.carrying;
        self.carrying |= initial.len() > state.len();
        let next = body(self, rebuild(&state, params.iter().copied()));
        self.carrying = outer;
        let body = self.out.end(flatten(&next));
        rebuild(&state, self.out.push(&types, Op::Loop(Box::new(Loop { params, initial, form, body }))))
    }

    pub(super) fn forall(&mut self, level: Level, count: Atom, body: impl FnOnce(&mut Self, Atom)) {
        let index = self.out.begin_counting(0.into(), count);
        body(self, index.into());
        let body = self.out.end(Vec::new());
        self.out.effect(Op::Forall { level, index, count, body });
    }

    pub(super) fn measure(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Vec<Value>) -> Vec<Value> {
        self.enclose(Scope::Once, body, |body| Op::Measure { name: name.to_owned(), body })
    }

    /// In a kernel, has a thread that fails in the body go on with `fallback`.
    pub(super) fn guarded(&mut self, fallback: &[Value], body: impl FnOnce(&mut Self) -> Vec<Value>) -> Vec<Value> {
        self.enclose(Scope::Maybe, body, |body| Op::Guard { body, fallback: flatten(fallback) })
    }

    /// As `guarded`, for a body that gives nothing.
    pub(super) fn shielded(&mut self, body: impl FnOnce(&mut Self)) {
        self.guarded(&[], without_results(body));
    }

    fn enclose(
        &mut self,
        scope: Scope,
        body: impl FnOnce(&mut Self) -> Vec<Value>,
        op: impl FnOnce(Block) -> Op,
    ) -> Vec<Value> {
        self.out.begin(scope);
        let values = body(self);
        let block = self.out.end(flatten(&values));
        let types = self.out.types_of(&block.results);
        rebuild(&values, self.out.push(&types, op(block)))
    }
}

pub fn without_results<L>(body: impl FnOnce(&mut L)) -> impl FnOnce(&mut L) -> Vec<Value> {
    |lower| {
        body(lower);
        Vec::new()
    }
}
