//! Contributions from many threads at once, and histograms that a block keeps in shared memory.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::ir::*;
use crate::lower::accumulate::Sink;
use crate::lower::operator::{component_op, is_scalar_formula};
use crate::lower::{Lower, Place, Value, View, scalars};

pub type NamedSink = (Var, Rc<Sink>);

/// Bins share this many locks.
const LOCKS: i64 = 1 << 16;
/// A block keeps histograms up to this size. Small ones get several copies, within the second size, to spare
/// the lanes of a warp from colliding.
const SHARED_BYTES: i64 = 48 << 10;
const PORTABLE_SHARED_BYTES: i64 = 30 << 10;
const COPIES_BYTES: i64 = 16 << 10;

/// Whether each component of the result depends only on the same component of the operands.
fn is_componentwise(operator: &Operator) -> bool {
    let width = operator.neutral.len();
    operator.body.results.iter().enumerate().all(|(component, result)| {
        let mut needed: FxHashSet<Var> = result.var().into_iter().collect();
        for statement in operator.body.statements.iter().rev() {
            if needed.contains(&statement.results[0]) {
                statement.op.each_operand(|operand| _ = needed.insert(operand));
            }
        }
        operator.params.iter().enumerate().all(|(k, param)| k % width == component || !needed.contains(param))
    })
}

fn native(op: ScalarOp, elem: Prim, portable: bool) -> Option<AtomicOp> {
    match op {
        _ if elem.bytes() < 4 || portable && elem.is_float() => None,
        ScalarOp::Add => Some(AtomicOp::Add),
        _ if elem.is_float() => None,
        ScalarOp::Min => Some(AtomicOp::Min),
        ScalarOp::Max => Some(AtomicOp::Max),
        ScalarOp::And => Some(AtomicOp::And),
        ScalarOp::Or => Some(AtomicOp::Or),
        ScalarOp::Xor => Some(AtomicOp::Xor),
        _ => None,
    }
}

impl Lower<'_, '_> {
    pub(super) fn is_lock_free(&self, operator: &Operator) -> bool {
        self.are_scalar(std::slice::from_ref(operator))
            && (operator.neutral.len() == 1 || is_scalar_formula(operator) && is_componentwise(operator))
    }

    pub(in crate::lower) fn locks_for(&mut self, operator: &Operator) -> Option<View> {
        (self.on_gpu() && self.place == Place::Host && !self.is_lock_free(operator)).then(|| {
            let locks = self.allocate(Prim::I32, &[LOCKS.into()]);
            self.tabulate("clear", &locks, &Value::Scalar(Scalar::zero(Prim::I32).into()));
            locks
        })
    }

    pub(in crate::lower) fn update_atomically(
        &mut self,
        sink: &Sink,
        index: &[Atom],
        cells: &[View],
        values: Vec<Value>,
    ) {
        if let Some(locks) = &sink.locks {
            let bin = index.iter().zip(sink.bins()).fold(0.into(), |bin, (&at, size)| self.out.mul_add(bin, size, at));
            let lock = self.out.and(bin, LOCKS - 1);
            let lock = locks.at(&mut self.out, &[lock]);
            return self.holding(&lock, |lower| lower.update(sink, cells, values));
        }
        let operators = sink.operators();
        for (component, cell) in cells.iter().enumerate() {
            let (&View { memory, offset, .. }, elem) = (cell, self.elem(cell));
            if let Some(op) = component_op(&operators[0], component).and_then(|op| native(op, elem, self.is_portable()))
            {
                self.out
                    .value(Type::Scalar(elem), Op::Atomic { op, memory, offset, value: values[component].scalar() });
                continue;
            }
            let start = scalars([true.into(), self.load(cell, Access::Volatile)]);
            self.repeat(0, start, |lower, state| {
                let (expected, mut old) = (state[1].scalar(), lower.neutral(operators));
                old[component] = state[1].clone();
                let value = lower.combine(operators, old, values.clone())[component].scalar();
                let unchanged = lower.same_bits(value, expected);
                let exchange = |lower: &mut Self| {
                    let found = lower
                        .out
                        .value(Type::Scalar(elem), Op::CompareExchange { memory, offset, expected, value })
                        .into();
                    let done = lower.same_bits(found, expected);
                    scalars([lower.out.not(done), found])
                };
                lower.branch(unchanged, |_| scalars([false.into(), expected]), exchange)
            });
        }
    }

    fn same_bits(&mut self, x: Atom, y: Atom) -> Atom {
        let (x, y) = (self.bits_of(x), self.bits_of(y));
        self.out.equal(x, y)
    }

    /// The lock is taken and given up within one round, so that lanes in lockstep cannot wait for each other.
    fn holding(&mut self, lock: &View, body: impl FnOnce(&mut Self)) {
        let [free, taken] = [0, 1].map(|state| Atom::from(Scalar::from_integer(Prim::I32, state)));
        let View { memory, offset, .. } = *lock;
        self.repeat(0, scalars([true.into()]), |lower, _| {
            let found = lower
                .out
                .value(Type::Scalar(Prim::I32), Op::CompareExchange { memory, offset, expected: free, value: taken });
            let acquired = lower.out.equal(found, free);
            lower.when(acquired, |lower| {
                lower.out.effect(Op::Fence);
                lower.access = Access::Volatile;
                lower.shielded(body);
                lower.access = Access::Plain;
                lower.out.effect(Op::Fence);
                lower
                    .out
                    .value(Type::Scalar(Prim::I32), Op::Atomic { op: AtomicOp::Exchange, memory, offset, value: free });
            });
            scalars([lower.out.not(acquired)])
        });
    }

    fn bin_bytes(&mut self, sinks: &[NamedSink]) -> Atom {
        let arrays = sinks.iter().flat_map(|(_, sink)| &sink.arrays);
        arrays.fold(0.into(), |bytes, array| {
            let count = self.out.product(&array.shape());
            self.out.mul_add(count, self.elem(array).bytes().max(4) as i64, bytes)
        })
    }

    pub(super) fn fit_shared_bins(&mut self, sinks: &[NamedSink]) -> Atom {
        let bytes = self.bin_bytes(sinks);
        let room = if self.is_portable() { PORTABLE_SHARED_BYTES } else { SHARED_BYTES };
        let fit = self.out.at_most(bytes, room);
        self.out.and(fit, !sinks.is_empty() && sinks.iter().all(|(_, sink)| sink.locks.is_none()))
    }

    /// Runs the body with contributions going to shared memory, then adds those to the real bins.
    pub(super) fn with_shared_bins(&mut self, sinks: &[NamedSink], body: impl FnOnce(&mut Self)) {
        if sinks.is_empty() {
            return body(self);
        }
        let bytes = self.bin_bytes(sinks);
        let copies = self.copies_within(bytes);
        let (thread, mask) = (self.thread(), self.out.sub(copies, 1));
        let own = self.out.and(thread, mask);
        let (mut shared, mut diverted) = (Vec::new(), Vec::new());
        for (var, sink) in sinks {
            let (bins, neutral) = (self.out.product(&sink.bins()), self.neutral(sink.operators()));
            let count = self.out.mul(bins, copies);
            let arrays = self.allocate_like(Space::Shared, count, &neutral);
            self.forall(Level::Thread, count, |lower, slot| lower.write_rows(&arrays, slot, &neutral));
            let views = arrays
                .iter()
                .map(|array| View::spaced(&mut self.out, array.memory, own, copies, &sink.bins()))
                .collect();
            diverted.push((*var, Sink { arrays: views, ..Sink::clone(sink) }));
            shared.push((sink, bins, arrays));
        }
        self.barrier();
        self.diverting(diverted, body);
        self.barrier();
        for (sink, bins, arrays) in shared {
            self.forall(Level::Thread, bins, |lower, bin| {
                let slots = lower.chunk(bin, copies, SIZE_LIMIT.into());
                let total = lower.fold_rows(sink.operators(), lower.neutral(sink.operators()), &arrays, slots);
                let index = lower.unflatten(bin, &sink.bins());
                lower.contribute(sink, &index, total);
            });
        }
    }

    /// A power of two.
    fn copies_within(&mut self, bytes: Atom) -> Atom {
        let exponent = self.out.log2_up(bytes);
        let copies = self.out.shr(COPIES_BYTES, exponent);
        self.out.clamp(copies, 1, self.warp_width())
    }
}
