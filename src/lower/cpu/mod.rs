//! Strategies for a sweep on the CPU. They shape loops so that the C compiler vectorises them.

mod cores;
mod interior;
mod range;
mod strip;
mod tiles;

use super::analysis::access::{COLUMN, ROW};
use super::control::span;
use super::nest::Nest;
use super::sweep::Job;
use super::{Lower, Value};
use crate::ir::*;
use crate::target::Target;

/// Runs of a loop start at multiples of this, so that no two threads share a vector or a cache line.
const GRANULE: i64 = 64;

impl Lower<'_, '_> {
    /// Only an outermost sweep is spread over cores.
    pub(super) fn on_cpu(&mut self, job: Job, outermost: bool) -> Vec<Value> {
        let width = self.atom(job.sweep.width);
        let tasks =
            if outermost && self.unit.target == Target::Multicore { self.tasks_for(job.sweep) } else { 1.into() };
        if tasks != 1.into() && (!job.is_map() || !self.combining_sinks(job.sweep).is_empty()) {
            return self.on_cores(job, tasks);
        }
        if !job.is_map() {
            let mut state = self.run_range(job, span(0, width), self.start(job));
            state.truncate(job.sweep.reduced());
            return state;
        }

        let nest = self.nest(job);
        let accesses = self.accesses(&nest);
        if let Some(contraction) = self.contraction(&nest, &accesses) {
            let fills_tiles = self.fills_register_tiles(&nest, &contraction);
            self.either(
                fills_tiles,
                |lower| lower.register_tiles(&nest, &contraction, tasks),
                |lower| lower.by_rows(&nest, tasks),
            );
        } else if let Some(inner) = self.inner_reduction(&nest)
            && accesses.go_down_columns()
        {
            self.reduce_columns(&nest, &inner, tasks);
        } else if self.is_vector_shaped(nest.last()) && accesses.any(ROW, COLUMN) && self.fit_transposing_tile(&nest) {
            self.cache_tiles(&nest, tasks);
        } else {
            self.by_rows(&nest, tasks);
        }
        Vec::new()
    }

    fn by_rows(&mut self, nest: &Nest, tasks: Atom) {
        let rows = self.points(nest, 1);
        let granule = self.granule(nest.columns(), tasks);
        self.share(tasks, rows, (nest.columns(), granule), |lower, row, columns| {
            let outputs = lower.enter_point(nest, 1, row);
            lower.run_range(Job { sweep: nest.last(), outputs: &outputs }, columns, Vec::new());
        });
    }

    /// A few costly iterations are shared out one by one.
    fn granule(&mut self, length: Atom, tasks: Atom) -> Atom {
        let enough = self.out.mul(tasks, GRANULE / 4);
        let long = self.out.at_most(enough, length);
        self.out.select(long, GRANULE, 1)
    }

    /// Whether each iteration is a few steps from scalars to scalars, and leaves no other trace.
    fn is_vector_shaped(&self, sweep: &Sweep) -> bool {
        sweep.body.is_light()
            && !sweep.body.contributes()
            && sweep.row_shapes.iter().all(Vec::is_empty)
            && self.are_light(&sweep.reductions)
    }
}
