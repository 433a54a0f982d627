//! What all strategies for a sweep share: one iteration, a run of them in order, and runs side by side.

use super::control::{Span, span};
use super::{Lower, Place, Value, View};
use crate::ir::*;

/// A sweep, and the arrays that its rows go to.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub sweep: &'a Sweep,
    pub outputs: &'a [View],
}

impl<'a> Job<'a> {
    /// A sweep that only reduces.
    pub fn reducing(sweep: &'a Sweep) -> Self {
        Job { sweep, outputs: &[] }
    }

    pub fn scan_operators(self) -> &'a [Operator] {
        self.sweep.scan().map_or(&[], |(_, operators, _)| operators)
    }

    pub fn is_map(self) -> bool {
        self.sweep.reductions.is_empty() && self.sweep.scan().is_none()
    }
}

impl Lower<'_, '_> {
    pub(super) fn sweep(&mut self, sweep: &Sweep, results: &[Var]) -> Vec<Value> {
        let (reduced, arrays) = results.split_at(sweep.reduced());
        let mut outputs = Vec::new();
        for (&array, row) in arrays.iter().zip(&sweep.row_shapes) {
            let shape = self.atoms(&[&[sweep.width], &row[..]].concat());
            outputs.push(self.place_array(array, &shape));
        }
        let name = match (sweep.scan().is_some(), !reduced.is_empty(), sweep.body.contributes()) {
            (true, ..) => "scan",
            (_, true, _) => "reduce",
            (.., true) if !self.combining_sinks(sweep).is_empty() => "histogram",
            (.., true) if arrays.is_empty() => "scatter",
            _ => "map",
        };
        let mut values = self.run(name, sweep, &outputs);
        // An operator may give back one of its operands, but a sweep's results alias nothing.
        for (value, &result) in values.iter_mut().zip(reduced) {
            if let Value::Array(from) = value {
                let to = self.place_array(result, &from.shape());
                self.copy(&to, from);
                *from = to;
            }
        }
        values.extend(outputs.into_iter().map(Value::Array));
        values
    }

    /// Fills the outputs and gives the reduced values. The name is for the profile.
    pub(super) fn run(&mut self, name: &str, sweep: &Sweep, outputs: &[View]) -> Vec<Value> {
        let job = Job { sweep, outputs };
        match self.place {
            Place::Host if self.on_gpu() => self.on_device(name, job),
            Place::Host => self.measure(name, |lower| lower.at(Place::Serial, |lower| lower.on_cpu(job, true))),
            Place::Serial => self.on_cpu(job, false),
            Place::Thread => self.in_order(job),
            Place::Block => self.in_block(job),
        }
    }

    /// Runs one iteration, and gives the inputs of the reductions. `scan` turns the scan's inputs into its results.
    pub(super) fn iteration(
        &mut self,
        job: Job,
        index: Atom,
        scan: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        self.values.insert(job.sweep.index, Value::Scalar(index));
        self.resume(job, index, 0, scan)
    }

    /// Runs an iteration whose first statements are already lowered.
    pub(super) fn resume(
        &mut self,
        Job { sweep, outputs }: Job,
        index: Atom,
        mut done: usize,
        scan: impl FnOnce(&mut Self, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (inputs, rows) = sweep.body.results.split_at(sweep.reduced());
        let places = self.rows(outputs, index);
        self.direct(&sweep.body, rows, &places);
        if let Some((position, _, operands)) = sweep.scan() {
            self.statements(&sweep.body.statements[done..position]);
            let prefix = scan(self, self.values_of(operands));
            self.bind(&sweep.body.statements[position].results, prefix);
            done = position + 1;
        }
        self.statements(&sweep.body.statements[done..]);
        places.iter().zip(rows).for_each(|(place, &row)| self.write(place, &self.value_of(row)));
        self.values_of(inputs)
    }

    /// Runs one iteration of a sweep that has no scan.
    pub(super) fn element(&mut self, job: Job, index: Atom) -> Vec<Value> {
        self.iteration(job, index, |_, inputs| inputs)
    }

    /// The state before the first iteration: the reduced values, then the scan's.
    pub(super) fn start(&self, job: Job) -> Vec<Value> {
        [self.neutral(&job.sweep.reductions), self.neutral(job.scan_operators())].concat()
    }

    /// Runs iterations one after another, from a state as `start` gives it.
    pub(super) fn advance(&mut self, job: Job, span: Span, hint: LoopHint, state: Vec<Value>) -> Vec<Value> {
        self.count(span, hint, state, |lower, index, state| {
            lower.values.insert(job.sweep.index, Value::Scalar(index));
            lower.step(job, index, 0, state)
        })
    }

    /// Takes a state through one iteration, whose first statements are already lowered.
    pub(super) fn step(&mut self, job: Job, index: Atom, done: usize, mut reduced: Vec<Value>) -> Vec<Value> {
        let mut prefix = reduced.split_off(job.sweep.reduced());
        let inputs = self.resume(job, index, done, |lower, inputs| {
            prefix = lower.combine(job.scan_operators(), std::mem::take(&mut prefix), inputs);
            // The body may consume these, but the next iteration needs them.
            prefix.iter().map(|value| lower.own(value)).collect()
        });
        [self.combine(&job.sweep.reductions, reduced, inputs), prefix].concat()
    }

    pub(super) fn in_order(&mut self, job: Job) -> Vec<Value> {
        let mut state = self.advance(job, span(0, self.atom(job.sweep.width)), LoopHint::Plain, self.start(job));
        state.truncate(job.sweep.reduced());
        state
    }

    /// Combines rows of partial results, in order, after `first`.
    pub(super) fn fold_rows(
        &mut self,
        operators: &[Operator],
        first: Vec<Value>,
        partials: &[View],
        rows: Span,
    ) -> Vec<Value> {
        self.count(rows, LoopHint::Short, first, |lower, row, total| {
            let next = lower.read_rows(partials, row);
            lower.combine(operators, total, next)
        })
    }

    /// Part `index` of a range that is cut into parts of `length`.
    pub(super) fn chunk(&mut self, index: Atom, length: Atom, end: Atom) -> Span {
        let start = self.out.mul(index, length);
        let start = self.out.min(start, end);
        let next = self.out.add(start, length);
        span(start, self.out.min(next, end))
    }

    /// The length of parts, in whole granules, that cuts a range into at most this many.
    pub(super) fn chunk_length(&mut self, length: Atom, parts: Atom, granule: impl Into<Atom>) -> Atom {
        let (even, granule) = (self.out.quot_up(length, parts), granule.into());
        let granules = self.out.quot_up(even, granule);
        self.out.mul(granules, granule)
    }

    /// Work that starts in the middle of a sweep relies on the limit that a run from the start could never reach.
    pub(super) fn limit_width(&mut self, width: Atom) {
        let allowed = self.out.less(width, SIZE_LIMIT);
        let text = |text: &str| MessagePart::Text(text.to_owned());
        let message = vec![text("A width of "), MessagePart::Value(width), text(" is past the limit of 2^56.")];
        self.out.assert(allowed, Failure::Limit, message);
    }

    /// Cuts any sweep into runs of `length` for threads that never meet. A scan first reduces every run but the last.
    /// `run` does one, given its number, its indices and its starting state.
    pub(super) fn in_chunks(
        &mut self,
        name: &str,
        job: Job,
        (chunks, length): (Atom, Atom),
        run: impl Fn(&mut Self, Job, Option<Atom>, Span, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (width, reductions, scans) = (self.atom(job.sweep.width), &job.sweep.reductions, job.scan_operators());
        let totals = self.allocate_like(Space::Global, chunks, &self.neutral(scans));
        if let Some(sweep) = job.sweep.scan_totals() {
            let before_last = self.out.sub(chunks, 1);
            self.tasks(name, before_last, |lower, task| {
                let range = lower.chunk(task, length, width);
                let total = run(lower, Job::reducing(&sweep), None, range, lower.neutral(scans));
                lower.write_rows(&totals, task, &total);
            });
        }
        let neutral = self.neutral(reductions);
        let partials = self.allocate_like(Space::Global, chunks, &neutral);
        self.tasks(name, chunks, |lower, task| {
            let prefix = lower.fold_rows(scans, lower.neutral(scans), &totals, span(0, task));
            let range = lower.chunk(task, length, width);
            let state = run(lower, job, Some(task), range, [neutral.clone(), prefix].concat());
            lower.write_rows(&partials, task, &state);
        });
        if !self.on_gpu() {
            return self.fold_rows(reductions, neutral, &partials, span(0, chunks));
        }
        let total = self.allocate_like(Space::Global, 1, &neutral);
        self.tasks(name, 1.into(), |lower, _| {
            let values = lower.fold_rows(reductions, neutral, &partials, span(0, chunks));
            lower.write_rows(&total, 0.into(), &values);
        });
        self.read_rows(&total, 0.into())
    }

    /// Runs the body for each number below the count, each in one thread.
    pub(super) fn tasks(&mut self, name: &str, count: Atom, body: impl FnOnce(&mut Self, Atom)) {
        match count.integer() {
            _ if self.on_gpu() => self.launch_threads(name, count, body),
            Some(0) => {}
            Some(1) => body(self, 0.into()),
            _ => self.forall(Level::Core, count, body),
        }
    }
}
