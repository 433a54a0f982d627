//! Removes statements, results and loop parameters that nothing needs. Whatever can fail or never end is needed.

use rustc_hash::FxHashSet;

use crate::ir::*;

pub fn remove_dead_code(function: &mut Function) {
    let mut graph = Graph { needs: vec![Vec::new(); function.vars.count()], ..Graph::default() };
    let root = graph.node();
    graph.need_all(root, &function.body.results);
    graph.block(&function.body, root, root);

    let mut live = vec![false; graph.needs.len()];
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut live[node], true) {
            pending.extend(&graph.needs[node]);
        }
    }
    prune(&mut function.body, &live, &mut (root + 1));
}

/// A node for each variable, then one for the function, then one for each statement in order.
#[derive(Default)]
struct Graph {
    needs: Vec<Vec<usize>>,
    /// Memory that has no other name where it is made, so that writes to it matter only if something else uses it.
    allocated: FxHashSet<Var>,
}

fn node(var: Var) -> usize {
    var.0 as usize
}

impl Graph {
    fn node(&mut self) -> usize {
        self.needs.push(Vec::new());
        self.needs.len() - 1
    }

    fn need_all(&mut self, from: usize, atoms: &[Atom]) {
        self.needs[from].extend(atoms.iter().filter_map(|atom| atom.var()).map(node));
    }

    fn need_each(&mut self, vars: &[Var], atoms: &[Atom]) {
        vars.iter().zip(atoms).for_each(|(&var, &atom)| self.need_all(node(var), &[atom]));
    }

    fn block(&mut self, block: &Block, parent: usize, root: usize) {
        for statement in &block.statements {
            let this = self.node();
            self.needs[this].push(parent);
            statement.results.iter().for_each(|&result| self.needs[node(result)].push(this));
            self.statement(statement, this, root);
            statement.op.blocks().into_iter().for_each(|block| self.block(block, this, root));
        }
    }

    fn statement(&mut self, Statement { results, op, .. }: &Statement, this: usize, root: usize) {
        match op {
            Op::Loop(repeat) => {
                self.need_each(results, &repeat.params.iter().copied().map(Atom::from).collect::<Vec<_>>());
                self.need_each(&repeat.params, &repeat.initial);
                self.need_each(&repeat.params, &repeat.body.results);
                match repeat.form {
                    LoopForm::For { start, end, step, .. } => self.need_all(this, &[start, end, step]),
                    LoopForm::While { condition } => self.needs[root].extend([this, node(repeat.params[condition])]),
                }
                return;
            }
            Op::If { .. } | Op::Measure { .. } | Op::Guard { .. } => {
                op.blocks().into_iter().for_each(|block| self.need_each(results, &block.results));
            }
            Op::Sweep(sweep) => {
                let reduced = sweep.reduced();
                self.need_each(&results[reduced..], &sweep.body.results[reduced..]);
                self.need_all(this, &sweep.body.results[..reduced]);
                sweep.reductions.iter().for_each(|operator| self.need_all(this, &operator.body.results));
            }
            Op::Accumulate(accumulate) => {
                let arrays = &results[..accumulate.arrays.len()];
                arrays.iter().for_each(|&array| self.needs[node(array)].push(node(accumulate.accumulator)));
                op.blocks().into_iter().for_each(|block| self.need_all(this, &block.results));
            }
            Op::Scan { operators, .. } => {
                operators.iter().for_each(|operator| self.need_all(this, &operator.body.results))
            }
            Op::Contribute { accumulator, .. } => self.needs[node(*accumulator)].push(this),
            Op::Alloc { .. } => _ = self.allocated.insert(results[0]),
            Op::Store { memory, .. } | Op::Transfer { to: memory, .. } if self.allocated.contains(memory) => {
                self.needs[node(*memory)].push(this);
            }
            Op::Assert { .. }
            | Op::Call(..)
            | Op::Store { .. }
            | Op::Transfer { .. }
            | Op::Load { access: Access::Volatile, .. }
            | Op::Barrier(_)
            | Op::Fence
            | Op::Atomic { .. }
            | Op::CompareExchange { .. }
            | Op::Retain(_)
            | Op::Release(_) => self.needs[root].push(this),
            _ => {}
        }
        op.each_operand(|operand| self.needs[this].push(node(operand)));
    }
}

fn keep<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| *kept.next().expect("a verdict for each item"));
}

fn prune(block: &mut Block, live: &[bool], next: &mut usize) {
    block.statements.retain_mut(|Statement { results, op, .. }| {
        let needed = live[*next];
        *next += 1;
        op.blocks_mut().into_iter().for_each(|block| prune(block, live, next));
        let mut kept: Vec<bool> = results.iter().map(|&result| live[node(result)]).collect();
        match op {
            Op::Loop(repeat) => {
                kept = repeat.params.iter().map(|&param| live[node(param)]).collect();
                if let LoopForm::While { condition } = &mut repeat.form {
                    *condition = kept[..*condition].iter().filter(|&&kept| kept).count();
                }
                keep(&mut repeat.params, &kept);
                keep(&mut repeat.initial, &kept);
                keep(&mut repeat.body.results, &kept);
            }
            Op::If { .. } | Op::Measure { .. } => {
                op.blocks_mut().into_iter().for_each(|block| keep(&mut block.results, &kept));
            }
            Op::Guard { body, fallback } => {
                keep(&mut body.results, &kept);
                keep(fallback, &kept);
            }
            Op::Sweep(sweep) => {
                let reduced = sweep.reduced();
                kept[..reduced].fill(true);
                keep(&mut sweep.body.results, &kept);
                keep(&mut sweep.row_shapes, &kept[reduced..]);
            }
            _ => return needed,
        }
        keep(results, &kept);
        needed
    });
}
