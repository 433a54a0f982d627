//! The spelling of each core operation.

use itertools::chain;

use super::{Quoter, ty};
use crate::front::elaborate::builtin::{ArrayFunction, Builtin, General, MemoryFunction, Parallel, SYMBOLS, Skeleton};
use crate::front::syntax::{Binding, Expr, ExprKind, For, Range, While};
use crate::ir::{Atom, Axis, Loop, LoopForm, LoopHint, MessagePart, Op, Operator, Query, ScalarOp, Type, Var};

impl Quoter<'_> {
    pub(super) fn op(&mut self, op: &Op, results: &[Var]) -> Expr {
        match op {
            Op::Scalar(op, operands) => self.scalar(*op, operands),
            Op::If { condition, then, otherwise } => {
                let (condition, then) = (Box::new(self.atom(*condition)), Box::new(self.block(then)));
                let needed = !otherwise.statements.is_empty() || !otherwise.results.is_empty();
                ExprKind::If { condition, then, otherwise: needed.then(|| Box::new(self.block(otherwise))) }.into()
            }
            Op::Loop(repeat) => self.repeat(repeat),
            Op::Call(callee, args) => call(&self.functions[callee.0 as usize], self.atoms(args)),
            Op::Assert { condition, failure, message } => {
                let parts = message.iter().map(|part| match part {
                    MessagePart::Text(part) => text(part),
                    MessagePart::Value(value) => self.atom(*value),
                });
                call(Builtin::Assert(*failure), chain([self.atom(*condition)], parts))
            }
            Op::Size { array, axis } => call(General::Size, [self.atom(*array), count(*axis)]),
            Op::Threshold { name, default, size } => {
                call(General::Threshold, [text(name), self.atom(*default), self.atom(*size)])
            }
            Op::Tunable { name, default } => call(General::Tunable, [text(name), self.atom(*default)]),
            Op::Index { array, slice } => {
                ExprKind::Index { array: Box::new(self.atom(*array)), indices: self.slice(slice) }.into()
            }
            Op::Update { array, slice, value } => {
                let (array, value) = (Box::new(self.atom(*array)), Box::new(self.atom(*value)));
                ExprKind::Update { array, indices: self.slice(slice), value }.into()
            }
            Op::Transpose { array, order } => {
                call(ArrayFunction::Permute, chain([self.atom(*array)], order.iter().copied().map(count)))
            }
            Op::Reshape { array, shape } => self.call_on(ArrayFunction::Reshape, *array, shape),
            Op::Copy(array) => self.call_on(ArrayFunction::Copy, *array, &[]),
            Op::Scratch { elem, shape } => call(ArrayFunction::Scratch, chain([name(elem)], self.atoms(shape))),
            Op::Stack(rows) => ExprKind::Array(self.atoms(rows)).into(),
            Op::Opaque(value) => self.call_on(ArrayFunction::Opaque, *value, &[]),
            Op::Sweep(sweep) => {
                let head = [self.atom(sweep.width), self.lambda(&[sweep.index], &sweep.body)];
                let reductions = self.operators(&sweep.reductions);
                let rows = sweep.row_shapes.iter().map(|shape| call(Skeleton::Rows, self.atoms(shape)));
                call(Skeleton::Sweep, chain!(head, reductions, rows))
            }
            Op::Scan { operators, inputs } => {
                call(Skeleton::Prefix, chain(self.operators(operators), self.atoms(inputs)))
            }
            Op::Accumulate(accumulate) => {
                let head = [count(accumulate.rank), self.lambda(&[accumulate.accumulator], &accumulate.body)];
                call(
                    Skeleton::Accumulate,
                    chain!(head, self.atoms(&accumulate.arrays), self.operators(accumulate.operator.as_slice())),
                )
            }
            Op::Contribute { accumulator, index, values } => {
                call(Skeleton::Contribute, chain([self.atom(*accumulator), self.tuple(index)], self.atoms(values)))
            }
            Op::MemoryOf(array) => self.call_on(MemoryFunction::MemoryOf, *array, &[]),
            Op::ArrayOf { memory, shape } => self.call_on(MemoryFunction::ArrayOf, *memory, shape),
            Op::Alloc { space, elem, count } => call(Builtin::Alloc(*space), [name(elem), self.atom(*count)]),
            Op::Table(values) => call(MemoryFunction::Table, self.atoms(values)),
            Op::Load { memory, offset, access } => match self.function.vars[results[0]].ty {
                Type::Vector { lanes, .. } => {
                    self.call_on(Builtin::Load(*access), *memory, &[*offset, i64::from(lanes).into()])
                }
                _ => self.call_on(Builtin::Load(*access), *memory, &[*offset]),
            },
            Op::Store { memory, offset, value, when, access } => {
                let operands = [*offset, *value, *when];
                self.call_on(
                    Builtin::Store(*access),
                    *memory,
                    if *when == true.into() { &operands[..2] } else { &operands },
                )
            }
            Op::Transfer { to, to_offset, from, from_offset, count } => {
                self.call_on(MemoryFunction::Transfer, *to, &[*to_offset, (*from).into(), *from_offset, *count])
            }
            Op::Retain(counted) => self.call_on(MemoryFunction::Retain, *counted, &[]),
            Op::Release(counted) => self.call_on(MemoryFunction::Release, *counted, &[]),
            Op::Pack(lanes) => call(MemoryFunction::Pack, self.atoms(lanes)),
            Op::Lane { vector, lane } => call(MemoryFunction::Lane, [self.atom(*vector), count(*lane)]),
            Op::Measure { name, body } => call(Parallel::Measure, [text(name), self.lambda(&[], body)]),
            Op::Launch { name, blocks, threads, body } => {
                call(Parallel::Launch, [text(name), self.tuple(blocks), self.tuple(threads), self.lambda(&[], body)])
            }
            Op::Forall { level, index, count, body } => {
                call(Builtin::Forall(*level), [self.atom(*count), self.lambda(&[*index], body)])
            }
            Op::Query(query) => match *query {
                Query::ThreadIndex(axis) => call(Parallel::ThreadIndex, [count(axis.into())]),
                Query::BlockIndex(axis) => call(Parallel::BlockIndex, [count(axis.into())]),
                Query::BlockSize(axis) => call(Parallel::BlockSize, [count(axis.into())]),
                Query::GridSize(axis) => call(Parallel::GridSize, [count(axis.into())]),
                Query::WarpWidth => call(Parallel::WarpWidth, []),
                Query::Cores => call(Parallel::Cores, []),
                Query::DeviceThreads => call(Parallel::DeviceThreads, []),
                Query::SharedBytes => call(Parallel::SharedBytes, []),
            },
            Op::Guard { body, fallback } => {
                call(Parallel::Guard, chain([self.lambda(&[], body)], self.atoms(fallback)))
            }
            Op::Barrier(group) => call(Builtin::Barrier(*group), []),
            Op::Fence => call(Parallel::Fence, []),
            Op::Shuffle { from, value, lane } => self.call_on(Builtin::Shuffle(*from), *value, &[*lane]),
            Op::Atomic { op, memory, offset, value } => self.call_on(Builtin::Atomic(*op), *memory, &[*offset, *value]),
            Op::CompareExchange { memory, offset, expected, value } => {
                self.call_on(MemoryFunction::CompareExchange, *memory, &[*offset, *expected, *value])
            }
        }
    }

    fn call_on(&self, function: impl ToString, first: impl Into<Atom>, rest: &[Atom]) -> Expr {
        call(function, chain([self.atom(first)], self.atoms(rest)))
    }

    fn scalar(&self, op: ScalarOp, operands: &[Atom]) -> Expr {
        match (op, SYMBOLS.iter().find(|&&(known, ..)| known == op)) {
            (ScalarOp::Cast(to), _) => {
                ExprKind::Cast { value: Box::new(self.atom(operands[0])), to: Box::new(ty(Type::Scalar(to))) }.into()
            }
            (ScalarOp::Bitcast(to), _) => call(General::Bitcast, [self.atom(operands[0]), name(to)]),
            (_, Some((_, symbol, _))) => call(symbol, self.atoms(operands)),
            (_, None) => call(op, self.atoms(operands)),
        }
    }

    fn slice(&self, slice: &[Axis]) -> Vec<Expr> {
        let axis = |axis: &Axis| match *axis {
            Axis::At(index) => self.atom(index),
            Axis::Range { start, count, stride } => {
                self.range(Range { count: Some(self.atom(count)), ..Range::default() }, start, stride)
            }
        };
        slice.iter().map(axis).collect()
    }

    fn range(&self, limit: Range, start: Atom, step: Atom) -> Expr {
        let step = (step.integer() != Some(1)).then(|| self.atom(step));
        ExprKind::Range(Box::new(Range { start: Some(self.atom(start)), step, ..limit })).into()
    }

    fn repeat(&mut self, repeat: &Loop) -> Expr {
        let with = (!repeat.params.is_empty())
            .then(|| Binding { pattern: self.pattern(&repeat.params, false), value: self.tuple(&repeat.initial) });
        match repeat.form {
            LoopForm::For { index, start, end, step, hint } => ExprKind::For(Box::new(For {
                pattern: self.pattern(&[index], false),
                source: self.range(Range { end: Some(self.atom(end)), ..Range::default() }, start, step),
                hint: (hint != LoopHint::Plain).then(|| hint.to_string()),
                with,
                body: self.block(&repeat.body),
            })),
            LoopForm::While { condition } => ExprKind::While(Box::new(While {
                condition: self.atom(repeat.params[condition]),
                with,
                body: self.block(&repeat.body),
            })),
        }
        .into()
    }

    fn operators(&mut self, operators: &[Operator]) -> Vec<Expr> {
        let operator = |operator: &Operator| {
            let function = if operator.commutative { Skeleton::Commutative } else { Skeleton::Operator };
            call(function, chain([self.lambda(&operator.params, &operator.body)], self.atoms(&operator.neutral)))
        };
        operators.iter().map(operator).collect()
    }
}

fn call(function: impl ToString, args: impl IntoIterator<Item = Expr>) -> Expr {
    ExprKind::Call { function: Box::new(name(function)), args: args.into_iter().collect() }.into()
}

fn name(name: impl ToString) -> Expr {
    ExprKind::Name(name.to_string()).into()
}

fn text(text: &str) -> Expr {
    ExprKind::Text(text.into()).into()
}

fn count(count: usize) -> Expr {
    ExprKind::Number(count.to_string()).into()
}
