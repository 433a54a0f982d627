//! Branches, loops and asserts.

use super::layout::{Layout, Slot};
use super::{Meaning, Translator};
use crate::error::Result;
use crate::front::futhark::syntax::{self, Binder, Body, Operand};
use crate::ir::*;

/// How the messages of Futhark's own checks begin.
const FAILURES: [(&str, Failure); 11] = [
    ("Index [", Failure::Bounds),
    ("Flat slice out of bounds", Failure::Bounds),
    ("division by zero", Failure::Division),
    ("Range ", Failure::Size),
    ("Shape ", Failure::Size),
    ("Value of ", Failure::Size),
    ("Cannot unflatten ", Failure::Size),
    ("Function return value does not match shape", Failure::Size),
    ("function arguments of wrong shape", Failure::Size),
    ("unexpected lambda result size", Failure::Size),
    ("Assertion is false: entry point arguments have invalid sizes", Failure::Argument),
];

type Case<'a> = (Vec<Option<Scalar>>, Body<'a>);

impl<'a> Translator<'a, '_> {
    pub(super) fn cases(
        &mut self,
        subjects: &[Operand],
        cases: &'a [Case],
        default: &'a Body,
        pattern: &'a [Binder],
    ) -> Result<Vec<Atom>> {
        let layout = Layout::of_binders(pattern);
        let passed = self.first_match(&self.atoms(subjects)?, cases, default, &layout)?;
        let vars: Option<Vec<_>> = passed.iter().map(|atom| atom.var()).collect();
        match vars.filter(|_| !cases.is_empty()) {
            Some(vars) => Ok(self.unpack(&layout, &vars)),
            None => Err(self.malformed("a `match` must have a case")),
        }
    }

    fn first_match(
        &mut self,
        subjects: &[Atom],
        cases: &'a [Case],
        default: &'a Body,
        layout: &Layout,
    ) -> Result<Vec<Atom>> {
        let Some(((pattern, body), later)) = cases.split_first() else { return self.packed_body(default, layout) };
        let mut tests = Vec::new();
        for (&subject, &wanted) in subjects.iter().zip(pattern) {
            match wanted.map(Atom::Const) {
                Some(wanted) if wanted == true.into() => tests.push(subject),
                Some(wanted) => tests.push(self.scalar(ScalarOp::Eq, &[subject, wanted])?),
                None => {}
            }
        }
        let condition = self.all(&tests)?;
        let then = self.block(|this| this.packed_body(body, layout))?;
        let otherwise = self.block(|this| this.first_match(subjects, later, default, layout))?;
        Ok(self.push(&layout.types, Op::If { condition, then, otherwise }))
    }

    fn packed_body(&mut self, body: &'a Body, layout: &Layout) -> Result<Vec<Atom>> {
        let results = self.body(body)?;
        self.pack(layout, results)
    }

    pub(super) fn all(&mut self, tests: &[Atom]) -> Result<Atom> {
        let Some((&first, others)) = tests.split_first() else { return Ok(true.into()) };
        others.iter().try_fold(first, |all, &test| self.scalar(ScalarOp::And, &[all, test]))
    }

    pub(super) fn repeat(
        &mut self,
        binders: &'a [Binder],
        initial: &[Operand],
        form: &syntax::LoopForm,
        body: &'a Body,
    ) -> Result<Vec<Atom>> {
        let layout = Layout::of_binders(binders);
        let mut initial = self.pack(&layout, self.values(initial)?)?;
        let mut params = self.fresh_for(&layout);
        let mut invariant = None;
        let form = match *form {
            syntax::LoopForm::For { index: name, end } => {
                let end = self.atom(end)?;
                let ty = self.type_of(end);
                let index = self.builder.vars.add(ty, Some(name.base.into()));
                self.meanings.insert(name.tag, Meaning::Value(index.into()));
                let [start, step] = [0, 1].map(|value| Scalar::from_integer(ty.elem(), value).into());
                LoopForm::For { index, start, end, step, hint: LoopHint::Plain }
            }
            syntax::LoopForm::While(name) => {
                let values = binders.iter().filter(|binder| binder.ty.is_value()).zip(&layout.slots);
                let position = values.filter(|pair| *pair.1 == Slot::Kept).position(|pair| pair.0.name.tag == name.tag);
                if position.is_none() {
                    // Futhark hoists a condition that never changes, which we must carry.
                    invariant = Some(self.atom(Operand::Var(name))?);
                }
                LoopForm::While { condition: position.unwrap_or(params.len()) }
            }
        };
        let mut body = self.block(|this| {
            let values = this.unpack(&layout, &params);
            this.bind(binders, &values)?;
            this.packed_body(body, &layout)
        })?;
        params.extend(invariant.map(|_| self.builder.fresh(Type::BOOL)));
        initial.extend(invariant);
        body.results.extend(invariant);
        let types: Vec<_> = params.iter().map(|&param| self.type_of(param)).collect();
        let results = self.builder.push(&types, Op::Loop(Box::new(Loop { params, initial, form, body })));
        Ok(self.unpack(&layout, &results))
    }

    /// Gives the certificate, which is of no interest, as statements keep their order.
    pub(super) fn assert(&mut self, condition: Operand, parts: &[syntax::MessagePart]) -> Result<Atom> {
        let opening = if let Some(syntax::MessagePart::Text(text)) = parts.first() { text } else { "" };
        let known = FAILURES.iter().find(|(start, _)| opening.starts_with(start));
        let failure = known.map_or(Failure::Assertion, |&(_, failure)| failure);
        let mut message = Vec::new();
        for part in parts {
            match (part, message.last_mut()) {
                (syntax::MessagePart::Text(text), Some(MessagePart::Text(before))) => before.push_str(text),
                (syntax::MessagePart::Text(text), _) => message.push(MessagePart::Text(text.to_string())),
                (syntax::MessagePart::Value(value), _) => message.push(MessagePart::Value(self.atom(*value)?)),
            }
        }
        self.builder.bind(Vec::new(), Op::Assert { condition: self.atom(condition)?, failure, message });
        Ok(false.into())
    }
}
