//! Lowers each statement of an array function.

use super::control::Span;
use super::{Lower, Place, Value, View};
use crate::ir::*;

impl Lower<'_, '_> {
    pub(super) fn block(&mut self, block: &Block) -> Vec<Value> {
        self.statements(&block.statements);
        self.values_of(&block.results)
    }

    pub(super) fn statements<'s>(&mut self, statements: impl IntoIterator<Item = &'s Statement>) {
        for statement in statements {
            // A made-up statement belongs to the one that it serves.
            let outer = statement.origin.is_some().then(|| self.out.set_origin(statement.origin.clone()));
            let values = self.statement(statement);
            for (&var, value) in statement.results.iter().zip(&values) {
                if let Value::Scalar(atom) = value {
                    self.out.suggest_name(*atom, &self.source[var].name);
                }
            }
            self.bind(&statement.results, values);
            if let Some(outer) = outer {
                self.out.set_origin(outer);
            }
        }
    }

    fn statement(&mut self, Statement { results, op, .. }: &Statement) -> Vec<Value> {
        let value = match op {
            Op::Scalar(op, operands) => match self.decided.get(&results[0]) {
                Some(&decided) => self.value_of(decided),
                None => {
                    let operands = self.atoms(operands);
                    Value::Scalar(
                        self.out.range_test(*op, &operands).unwrap_or_else(|| self.out.scalar(*op, &operands)),
                    )
                }
            },
            Op::If { condition, then, otherwise } => {
                return self.branch(self.atom(*condition), |lower| lower.block(then), |lower| lower.block(otherwise));
            }
            Op::Loop(repeat) => {
                let on_device =
                    (self.on_gpu() && self.place == Place::Host).then(|| self.loop_on_device(op, repeat, results));
                return on_device.flatten().unwrap_or_else(|| self.source_loop(repeat));
            }
            Op::Call(callee, arguments) => return self.call(*callee, arguments),
            Op::Assert { condition: Atom::Var(condition), .. } if self.decided.contains_key(condition) => {
                return Vec::new();
            }
            Op::Assert { condition, failure, message } => {
                let message = message.iter().map(|part| match part {
                    MessagePart::Value(value) => MessagePart::Value(self.atom(*value)),
                    text => text.clone(),
                });
                self.out.assert(self.atom(*condition), *failure, message.collect());
                return Vec::new();
            }
            Op::Size { array, axis } => Value::Scalar(self.view(*array).axes[*axis].size),
            Op::Tunable { name, default } => Value::Scalar(self.out.tunable(name, self.atom(*default))),
            Op::Threshold { name, default, size } => {
                let op = Op::Threshold { name: name.clone(), default: self.atom(*default), size: self.atom(*size) };
                Value::Scalar(self.out.value(Type::BOOL, op).into())
            }
            Op::Index { array, slice } => {
                let part = self.part(*array, slice);
                self.read(part)
            }
            Op::Update { array, slice, value } => {
                let part = self.part(*array, slice);
                self.write(&part, &self.value_of(*value));
                self.value_of(*array)
            }
            Op::Transpose { array, order } => {
                let view = self.view(*array);
                Value::Array(View { axes: order.iter().map(|&axis| view.axes[axis]).collect(), ..view })
            }
            Op::Reshape { array, shape } => Value::Array(self.reshape(&self.view(*array), &self.atoms(shape))),
            Op::Copy(array) => {
                let from = self.view(*array);
                let to = self.place_array(results[0], &from.shape());
                self.copy(&to, &from);
                Value::Array(to)
            }
            Op::Scratch { shape, .. } => Value::Array(self.place_array(results[0], &self.atoms(shape))),
            Op::Stack(rows) => Value::Array(self.stack(results[0], &self.values_of(rows))),
            Op::Opaque(value) => self.value_of(*value),
            Op::Sweep(sweep) => return self.sweep(sweep, results),
            Op::Accumulate(accumulate) => return self.accumulate(accumulate),
            Op::Contribute { accumulator, index, values } => {
                self.contribute(&self.sink(*accumulator), &self.atoms(index), self.values_of(values));
                return Vec::new();
            }
            _ => unreachable!("a scan is lowered with its sweep, and the rest is for procedures"),
        };
        vec![value]
    }

    fn part(&mut self, array: Var, slice: &[Axis]) -> View {
        let slice = slice.iter().map(|axis| match *axis {
            Axis::At(index) => Axis::At(self.atom(index)),
            Axis::Range { start, count, stride } => {
                Axis::Range { start: self.atom(start), count: self.atom(count), stride: self.atom(stride) }
            }
        });
        let slice: Vec<Axis> = slice.collect();
        self.view(array).slice(&mut self.out, &slice)
    }

    pub(super) fn source_loop(&mut self, repeat: &Loop) -> Vec<Value> {
        let initial = self.values_of(&repeat.initial);
        let round = |lower: &mut Self, state| {
            lower.bind(&repeat.params, state);
            lower.block(&repeat.body)
        };
        match repeat.form {
            LoopForm::While { condition } => self.repeat(condition, initial, round),
            LoopForm::For { index, start, end, step, hint } => {
                let span = Span { start: self.atom(start), end: self.atom(end), step: self.atom(step) };
                self.count(span, hint, initial, |lower, at, state| {
                    lower.values.insert(index, Value::Scalar(at));
                    round(lower, state)
                })
            }
        }
    }
}
