//! Lowers accumulators, for the writer that has one to itself. `gpu::atomic` has the rest.

use std::rc::Rc;

use super::{Lower, Place, Value, View};
use crate::ir::*;

/// Where contributions go.
#[derive(Clone, Debug)]
pub struct Sink {
    pub arrays: Vec<View>,
    pub rank: usize,
    pub operator: Option<Operator>,
    /// Who made it. On a GPU, contributions from further in come from many threads at once.
    pub owner: Place,
    /// For an operator that no atomic operation can apply.
    pub locks: Option<View>,
}

impl Sink {
    pub fn bins(&self) -> Vec<Atom> {
        self.arrays[0].shape()[..self.rank].to_vec()
    }

    pub fn operators(&self) -> &[Operator] {
        self.operator.as_slice()
    }
}

impl Lower<'_, '_> {
    pub(super) fn accumulate(&mut self, accumulate: &Accumulate) -> Vec<Value> {
        let arrays: Vec<View> = accumulate.arrays.iter().map(|&array| self.view(array)).collect();
        let operator = accumulate.operator.clone();
        let locks = operator.as_ref().and_then(|operator| self.locks_for(operator));
        let sink = Sink { arrays: arrays.clone(), rank: accumulate.rank, operator, owner: self.place, locks };
        self.values.insert(accumulate.accumulator, Value::Sink(Rc::new(sink)));
        arrays.into_iter().map(Value::Array).chain(self.block(&accumulate.body)).collect()
    }

    pub(super) fn sink(&self, accumulator: Var) -> Rc<Sink> {
        let Value::Sink(sink) = self.value_of(accumulator) else { unreachable!("the checker saw an accumulator here") };
        sink
    }

    /// The outer accumulators with an operator that a sweep contributes to.
    pub(super) fn combining_sinks(&self, sweep: &Sweep) -> Vec<(Var, Rc<Sink>)> {
        let accumulators = sweep.body.free_vars().into_iter().filter(|&var| self.source[var].ty == Type::Accumulator);
        accumulators.map(|var| (var, self.sink(var))).filter(|(_, sink)| sink.operator.is_some()).collect()
    }

    /// Lowers the body with other sinks standing in for these accumulators.
    pub(super) fn diverting<T>(&mut self, sinks: Vec<(Var, Sink)>, body: impl FnOnce(&mut Self) -> T) -> T {
        let swap = |(var, sink)| Some((var, self.values.insert(var, Value::Sink(Rc::new(sink)))?));
        let originals: Vec<_> = sinks.into_iter().filter_map(swap).collect();
        let result = body(self);
        self.values.extend(originals);
        result
    }

    pub(super) fn contribute(&mut self, sink: &Sink, index: &[Atom], values: Vec<Value>) {
        let within: Vec<Atom> = index.iter().zip(sink.bins()).map(|(&at, size)| self.out.within(at, size)).collect();
        let within = self.out.all(within);
        let cells: Vec<View> = sink.arrays.iter().map(|array| array.at(&mut self.out, index)).collect();
        self.write_once(|lower| {
            if sink.operator.is_none() && cells.iter().all(|cell| cell.rank() == 0) {
                // Without a branch, since which contributions land is often unpredictable.
                cells
                    .iter()
                    .zip(&values)
                    .for_each(|(cell, value)| lower.store(cell, value.scalar(), within, Access::Plain));
            } else if sink.operator.is_some() && lower.place == Place::Thread && sink.owner != Place::Thread {
                lower.when(within, |lower| lower.update_atomically(sink, index, &cells, values));
            } else {
                lower.when(within, |lower| lower.update(sink, &cells, values));
            }
        });
    }

    pub(super) fn update(&mut self, sink: &Sink, cells: &[View], mut values: Vec<Value>) {
        if sink.operator.is_some() {
            let old = cells.iter().map(|cell| self.read(cell.clone())).collect();
            values = self.combine(sink.operators(), old, values);
            // One result may be a view of the cell that another is about to overwrite.
            if cells.len() > 1 {
                values = values.iter().map(|value| self.own(value)).collect();
            }
        }
        cells.iter().zip(&values).for_each(|(cell, value)| self.write(cell, value));
    }
}
