//! Strategies for a sweep on a GPU, written in the IR's own kernel constructs.

mod atomic;
mod block;
mod collective;
mod flat;
mod launch;
mod look_back;
mod reduce;
mod scan;
mod sequential;
mod sizes;
mod tiles;
mod warp;

pub use self::launch::Kernel;
use super::analysis::access::{COLUMN, ROW};
use super::control::span;
use super::sweep::Job;
use super::{Lower, Value, View};
use crate::ir::*;

/// With operators on arrays: the width from which threads share a sweep, and how many do.
const CHUNKED_WIDTH: i64 = 256;
const CHUNKS: i64 = 512;

impl Lower<'_, '_> {
    /// Chooses the kernels for a sweep that the host reaches.
    pub(super) fn on_device(&mut self, name: &str, job: Job) -> Vec<Value> {
        let (sweep, width) = (job.sweep, self.atom(job.sweep.width));
        let sinks = self.combining_sinks(sweep);
        let operators = sweep.reductions.iter().chain(sinks.iter().flat_map(|(_, sink)| sink.operators()));
        let mut blocks = operators.map(|operator| &operator.body).chain([&sweep.body]);
        if blocks
            .any(|block| block.any(&mut |op| matches!(op, Op::Call(..) | Op::Tunable { .. } | Op::Threshold { .. })))
        {
            let place = sweep.body.statements.iter().find_map(|statement| statement.origin.as_ref());
            let place = place.map(|location| format!("{location}: ")).unwrap_or_default();
            self.unit.warnings.insert(format!(
                "{place}this {name} runs on the host, since it calls a recursive function or a procedure"
            ));
            return self.in_order(job);
        }
        self.limit_width(width);
        if job.is_map() {
            self.map_on_device(name, job);
            return Vec::new();
        }
        if !self.fit_in_shared(&sweep.reductions) || !self.fit_in_shared(job.scan_operators()) {
            let few = self.out.less(width, CHUNKED_WIDTH);
            return self.branch(
                few,
                |lower| lower.in_order(job),
                |lower| {
                    let length = lower.chunk_length(width, CHUNKS.into(), 1);
                    lower.in_chunks(name, job, (CHUNKS.into(), length), |lower, job, _, range, state| {
                        lower.advance(job, range, LoopHint::Plain, state)
                    })
                },
            );
        }
        let nested = sweep.body.any(&mut |op| matches!(op, Op::Sweep(_)));
        match (sweep.scan().is_some(), sweep.reductions.is_empty()) {
            (true, true) => self.scan_on_device(name, job),
            (false, _) if !nested => return self.reduce_on_device(name, job),
            _ => return self.reduce_separately(name, job),
        }
        Vec::new()
    }

    /// Stores the inputs of the reductions first, so that the rest of the body gets the strategy that suits it.
    fn reduce_separately(&mut self, name: &str, Job { sweep, outputs }: Job) -> Vec<Value> {
        let (width, neutral) = (self.atom(sweep.width), self.neutral(&sweep.reductions));
        let inputs: Vec<View> = neutral.iter().map(|value| self.allocate(self.elem_of(value), &[width])).collect();
        let row_shapes = [vec![Vec::new(); inputs.len()], sweep.row_shapes.clone()].concat();
        self.run(name, &Sweep { reductions: Vec::new(), row_shapes, ..sweep.clone() }, &[&inputs, outputs].concat());

        let mut body = Block::default();
        for input in inputs {
            let element = self.source.add(Type::Scalar(self.elem(&input)), None);
            let op =
                Op::Index { array: self.introduce(Value::Array(input)), slice: vec![Axis::At(sweep.index.into())] };
            body.statements.push(Statement { results: vec![element], op, origin: None });
            body.results.push(element.into());
        }
        let reduction = Sweep { body, row_shapes: Vec::new(), reductions: sweep.reductions.clone(), ..*sweep };
        self.run("reduce", &reduction, &[])
    }

    fn map_on_device(&mut self, name: &str, job: Job) {
        let nest = self.nest(job);
        let (accesses, body) = (self.accesses(&nest), &nest.last().body);
        if let Some(contraction) = self.contraction(&nest, &accesses) {
            let fills_tiles = self.fills_shared_tiles(&nest);
            return self.either(
                fills_tiles,
                |lower| lower.shared_tiles(name, &nest, &contraction),
                |lower| lower.by_points(name, &nest, &accesses),
            );
        }
        if !body.is_light() || nest.last().row_shapes.iter().any(|row| !row.is_empty()) {
            return self.by_points(name, &nest, &accesses);
        }
        let transposes = accesses.any(ROW, COLUMN) && !accesses.any(COLUMN, ROW) && self.fit_transposing_tile(&nest);
        if transposes && !body.contributes() {
            let fills_tiles = self.fills_shared_tiles(&nest);
            return self.either(
                fills_tiles,
                |lower| lower.transposing_tiles(name, &nest),
                |lower| lower.flat(name, &nest),
            );
        }
        self.flat(name, &nest);
    }

    /// Runs each point of a nest from the host, so that each inner sweep has the whole device.
    fn points_on_host(&mut self, nest: &super::nest::Nest, points: Atom) {
        self.each(span(0, points), LoopHint::Short, |lower, point| lower.run_point(nest, point));
    }
}
