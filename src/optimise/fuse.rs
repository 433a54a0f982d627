//! Moves a sweep into the sweep that reads its rows, so that the rows need not be stored.
//!
//! The result may bind a variable twice, in separate statements, and must be rewritten before anything else reads it.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::folder::cost;
use crate::ir::*;

/// Past this many statements, a fused body costs more to compile than its arrays cost to store.
const BODY_LIMIT: usize = 2000;
/// The most work per element that is done twice to learn a scan's total before the scan.
const RECOMPUTE_LIMIT: u32 = 60;
/// How many statements a sweep is moved past, so that the search for conflicts stays linear.
const DISTANCE_LIMIT: usize = 1000;

/// Gives whether anything changed.
pub fn fuse(function: &mut Function) -> bool {
    let mut fuser =
        Fuser { vars: &mut function.vars, roots: FxHashMap::default(), lasts: FxHashMap::default(), changed: false };
    function.body.each_statement(&mut |statement| fuser.note(statement));
    fuser.block(&mut function.body);
    fuser.changed
}

struct Fuser<'a> {
    vars: &'a mut Vars,
    /// For each array, the array whose memory it is, and whether that was new memory.
    roots: FxHashMap<Var, (Var, bool)>,
    /// For each variable that is one less than a size, the size.
    lasts: FxHashMap<Var, Atom>,
    changed: bool,
}

impl Fuser<'_> {
    fn note(&mut self, Statement { results, op, .. }: &Statement) {
        match op {
            Op::Index { array, .. }
            | Op::Transpose { array, .. }
            | Op::Reshape { array, .. }
            | Op::Update { array, .. } => {
                self.roots.insert(results[0], self.root(*array));
            }
            Op::Accumulate(accumulate) => {
                for (&result, &array) in results.iter().zip(&accumulate.arrays) {
                    self.roots.insert(result, self.root(array));
                }
            }
            Op::Copy(_) | Op::Scratch { .. } | Op::Stack(_) | Op::Sweep(_) => {
                self.roots.extend(results.iter().map(|&result| (result, (result, true))));
            }
            Op::Scalar(ScalarOp::Add, operands) if operands[1] == (-1).into() => {
                self.lasts.insert(results[0], operands[0]);
            }
            _ => {}
        }
    }

    fn root(&self, array: Var) -> (Var, bool) {
        self.roots.get(&array).copied().unwrap_or((array, false))
    }

    /// New memory is no earlier array's. A rewritten function numbers its arrays in the order that they are made.
    fn may_alias(&self, a: Var, b: Var) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        a == b || !a.max(b).1
    }

    fn block(&mut self, block: &mut Block) {
        if block.statements.iter().any(|statement| matches!(statement.op, Op::Sweep(_))) {
            self.fuse_siblings(block);
        }
        for statement in &mut block.statements {
            statement.op.blocks_mut().into_iter().for_each(|inner| self.block(inner));
        }
    }

    fn fuse_siblings(&mut self, block: &mut Block) {
        let end = block.statements.len();
        let mut users: FxHashMap<Var, Vec<usize>> = FxHashMap::default();
        for (position, statement) in block.statements.iter().enumerate() {
            statement.op.each_use(&mut |var| users.entry(var).or_default().push(position));
        }
        block.results.iter().filter_map(|result| result.var()).for_each(|var| users.entry(var).or_default().push(end));

        let mut pending = std::mem::take(&mut block.statements);
        for position in 0..end {
            let (done, later) = pending.split_at_mut(position + 1);
            let producer =
                std::mem::replace(&mut done[position], Statement { results: Vec::new(), op: Op::Fence, origin: None });
            let users = producer.results.iter().filter_map(|result| users.get(result)).flatten();
            let users: Vec<usize> = users.filter_map(|user| user.checked_sub(position + 1)).sorted().dedup().collect();
            block.statements.extend(self.sink(producer, later, &users));
        }
    }

    /// Moves a statement into a later one if it can, and gives what stays in its place. A user past the end of
    /// `later` is the block's results.
    fn sink(&mut self, producer: Statement, later: &mut [Statement], users: &[usize]) -> Option<Statement> {
        let Op::Sweep(sweep) = &producer.op else { return Some(producer) };
        let (total_readers, others): (Vec<usize>, Vec<usize>) = users.iter().partition(|&&user| {
            later.get(user).is_some_and(|statement| self.reads_only_totals(&statement.op, &producer.results, sweep))
        });
        let Some(&target) = others.first().filter(|&&target| target < later.len().min(DISTANCE_LIMIT)) else {
            return Some(producer);
        };
        let fits = |op: &Op| matches!(op, Op::Sweep(consumer) if can_merge(&producer.results, sweep, consumer));
        let accepted = match &later[target].op {
            Op::Accumulate(accumulate) => {
                let mut outside_body =
                    accumulate.operator.iter().flat_map(|operator| operator.body.free_vars()).collect_vec();
                later[target].op.each_operand(|operand| outside_body.push(operand));
                others.len() == 1
                    && !outside_body.iter().any(|var| producer.results.contains(var))
                    && accumulate.body.statements.iter().any(|statement| fits(&statement.op))
            }
            op => fits(op),
        };
        // It would contribute after statements that now follow it, which changes who wins an overwrite.
        let contributes = sweep.body.contributes();
        if !accepted || contributes || self.is_overwritten(&producer.op, &later[..=target]) {
            return Some(producer);
        }

        self.changed = true;
        let totals = (!total_readers.is_empty()).then(|| self.extract_totals(&producer, sweep, later, &total_readers));
        match &mut later[target].op {
            Op::Accumulate(accumulate) => accumulate.body.statements.insert(0, producer),
            _ => merge(producer, &mut later[target], self.vars),
        }
        totals
    }

    /// Whether these statements may consume an array that the producer reads.
    fn is_overwritten(&self, producer: &Op, passed: &[Statement]) -> bool {
        let is_array = |var: &Var| self.vars[*var].ty.rank() > 0;
        let read: Vec<Var> = producer.free_vars().into_iter().filter(is_array).collect();
        let conflicts = |array: &Var| is_array(array) && read.iter().any(|&other| self.may_alias(*array, other));
        // A sweep consumes nothing from outside.
        passed.iter().filter(|statement| !matches!(statement.op, Op::Sweep(_))).any(|statement| {
            statement.op.any(&mut |op| match op {
                Op::Update { array, .. } => conflicts(array),
                Op::Accumulate(accumulate) => accumulate.arrays.iter().any(conflicts),
                Op::Call(_, arguments) => {
                    arguments.iter().filter_map(|argument| argument.var()).any(|var| conflicts(&var))
                }
                _ => false,
            })
        })
    }

    /// Which of the scan's results this operation reads the last element of.
    fn total_read(&self, op: &Op, outputs: &[Var], sweep: &Sweep) -> Option<usize> {
        let Op::Index { array, slice } = op else { return None };
        let output = outputs.iter().position(|output| output == array).filter(|&output| output >= sweep.reduced())?;
        let last = match slice[..] {
            [Axis::At(Atom::Var(index))] => self.lasts.get(&index) == Some(&sweep.width),
            [Axis::At(index)] => index.integer().map(|index| index + 1) == sweep.width.integer(),
            _ => false,
        };
        let scanned = &sweep.body.statements[sweep.scan()?.0].results;
        scanned.iter().position(|&prefix| sweep.body.results[output] == prefix.into()).filter(|_| last)
    }

    fn reads_only_totals(&self, user: &Op, outputs: &[Var], sweep: &Sweep) -> bool {
        let Some((position, ..)) = sweep.scan() else { return false };
        let work = sweep.body.statements[..position].iter().map(|statement| match &statement.op {
            Op::Scalar(op, _) => cost(*op),
            op if op.is_light() => 1,
            _ => RECOMPUTE_LIMIT + 1,
        });
        let mut uses = 0;
        user.each_use(&mut |var| uses += usize::from(outputs.contains(&var)));
        user.any(&mut |op| {
            uses -= usize::from(self.total_read(op, outputs, sweep).is_some());
            false
        });
        uses == 0 && work.sum::<u32>() <= RECOMPUTE_LIMIT
    }

    /// Makes a reduction of the scan's inputs, and has the readers of last elements use that.
    fn extract_totals(
        &mut self,
        producer: &Statement,
        sweep: &Sweep,
        later: &mut [Statement],
        readers: &[usize],
    ) -> Statement {
        let totals = sweep.scan_totals().expect("only a scan has totals");
        let types: Vec<Type> = totals.body.results.iter().map(|&input| self.vars.type_of(input)).collect();
        let results: Vec<Var> = types.into_iter().map(|ty| self.vars.add(ty, None)).collect();
        let mut redirect = |statement: &mut Statement| {
            if let Some(component) = self.total_read(&statement.op, &producer.results, sweep) {
                statement.op = part_of(results[component].into(), &[], self.vars);
            }
        };
        for &reader in readers {
            redirect(&mut later[reader]);
            later[reader].op.blocks_mut().into_iter().for_each(|block| block.each_statement_mut(&mut redirect));
        }
        Statement { results, op: Op::Sweep(Box::new(totals)), origin: producer.origin.clone() }
    }
}

/// Which output this operation reads the consumer's own row of, and how it goes on to index that row.
fn row_read<'a>(op: &'a Op, outputs: &[Var], index: Var) -> Option<(usize, &'a [Axis])> {
    let Op::Index { array, slice } = op else { return None };
    let (first, rest) = slice.split_first()?;
    outputs.iter().position(|output| output == array).filter(|_| *first == Axis::At(index.into())).map(|k| (k, rest))
}

fn can_merge(outputs: &[Var], producer: &Sweep, consumer: &Sweep) -> bool {
    if producer.width != consumer.width || producer.scan().is_some() && consumer.scan().is_some() {
        return false;
    }
    let (mut uses, mut row_reads) = (0, 0);
    let mut count = |var: Var| uses += usize::from(outputs.contains(&var));
    consumer.body.each_use(&mut count);
    consumer.reductions.iter().for_each(|operator| operator.body.each_use(&mut count));
    let neutral = consumer.reductions.iter().flat_map(|operator| &operator.neutral);
    neutral.chain(consumer.row_shapes.iter().flatten()).filter_map(|atom| atom.var()).for_each(count);
    consumer.body.each_statement(&mut |statement| {
        row_reads += usize::from(row_read(&statement.op, &outputs[producer.reduced()..], consumer.index).is_some());
    });
    uses > 0 && uses == row_reads && producer.body.size() + consumer.body.size() <= BODY_LIMIT
}

/// An operation that only gives a scalar, or a part of an array.
pub fn part_of(value: Atom, slice: &[Axis], vars: &Vars) -> Op {
    match (value, vars.type_of(value)) {
        (Atom::Var(array), Type::Array { .. }) => Op::Index { array, slice: slice.to_vec() },
        (_, ty) => Op::Scalar(ScalarOp::Cast(ty.elem()), vec![value]),
    }
}

fn merge(producer: Statement, consumer: &mut Statement, vars: &Vars) {
    let (Op::Sweep(first), Op::Sweep(second)) = (producer.op, &mut consumer.op) else {
        unreachable!("both are sweeps")
    };
    let index = second.index;
    second.body.each_statement_mut(&mut |statement| {
        if let Some((output, rest)) = row_read(&statement.op, &producer.results, index) {
            statement.op = part_of(first.body.results[output], rest, vars);
        }
    });
    let same_index = Statement { results: vec![first.index], op: part_of(index.into(), &[], vars), origin: None };
    second.body.statements.splice(0..0, std::iter::once(same_index).chain(first.body.statements));

    // Reduced values come before arrays.
    let between = second.reduced();
    second.body.results.splice(between..between, first.body.results);
    consumer.results.splice(between..between, producer.results);
    second.reductions.extend(first.reductions);
    second.row_shapes.splice(0..0, first.row_shapes);
}
