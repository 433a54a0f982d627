//! Writes a function again through a [`Folder`], inlining calls on the way.

use rustc_hash::FxHashSet;

use super::folder::{Folder, Scope};
use super::inline::Inliner;
use super::joins;
use crate::ir::*;

pub fn rewrite(function: &Function, inliner: Option<&Inliner>) -> Function {
    let mut out = Folder::default();
    let mut rewriter = Rewriter::new(function, &mut out, inliner, false);
    let params = function.params.iter().map(|param| Param { var: rewriter.rebind(param.var), ..*param }).collect();
    let results = rewriter.statements(&function.body);
    let (body, vars) = out.finish(results);
    let Function { name, kind, constant, results, origin, .. } = function;
    Function {
        name: name.clone(),
        kind: *kind,
        constant: *constant,
        params,
        results: results.clone(),
        body,
        vars,
        origin: origin.clone(),
    }
}

struct Rewriter<'a> {
    source: &'a Vars,
    kind: FunctionKind,
    out: &'a mut Folder,
    inliner: Option<&'a Inliner<'a>>,
    /// Inside a sweep, an operator or a launch.
    parallel: bool,
    values: Vec<Option<Atom>>,
    /// Loop parameters, and sizes of them, that never change.
    unchanging: FxHashSet<Term>,
    /// The operators of scans yet to be reached. They are written outside their sweeps, to share nothing with them.
    scans: Vec<Vec<Operator>>,
}

impl<'a> Rewriter<'a> {
    fn new(function: &'a Function, out: &'a mut Folder, inliner: Option<&'a Inliner>, parallel: bool) -> Self {
        let (values, unchanging) = (vec![None; function.vars.count()], joins::unchanging(function));
        Self {
            source: &function.vars,
            kind: function.kind,
            out,
            inliner,
            parallel,
            values,
            unchanging,
            scans: Vec::new(),
        }
    }

    fn atom(&self, atom: Atom) -> Atom {
        self.out.resolve(atom.var().map_or(atom, |var| self.values[var.0 as usize].expect("bound before use")))
    }

    fn atoms(&self, atoms: &[Atom]) -> Vec<Atom> {
        atoms.iter().map(|&atom| self.atom(atom)).collect()
    }

    fn var(&self, var: Var) -> Var {
        self.atom(var.into()).var().expect("only scalars are constants")
    }

    fn set(&mut self, var: Var, value: Atom) {
        self.out.suggest_name(value, &self.source[var].name);
        self.values[var.0 as usize] = Some(value);
    }

    fn rebind(&mut self, var: Var) -> Var {
        let new = self.out.fresh(self.source[var].ty);
        self.set(var, new.into());
        new
    }

    /// Writes a block's statements into the open block, and gives its results.
    fn statements(&mut self, block: &Block) -> Vec<Atom> {
        for statement in &block.statements {
            let outer = self.out.set_origin(statement.origin.clone());
            let values = self.statement(statement);
            statement.results.iter().zip(values).for_each(|(&var, value)| self.set(var, value));
            self.out.set_origin(outer);
        }
        self.atoms(&block.results)
    }

    /// Writes a block into the open block, and ends that.
    fn finish(&mut self, block: &Block, parallel: bool) -> Block {
        let outer = self.parallel;
        self.parallel |= parallel;
        let results = self.statements(block);
        self.parallel = outer;
        self.out.end(results)
    }

    fn statement(&mut self, statement: &Statement) -> Vec<Atom> {
        let op = match &statement.op {
            Op::Scalar(op, operands) => return vec![self.out.scalar(*op, &self.atoms(operands))],
            Op::Size { array, axis } => return vec![self.out.size(self.var(*array), *axis)],
            Op::Query(query) => return vec![self.out.query(*query)],
            Op::If { condition, then, otherwise } => return self.branch(self.atom(*condition), then, otherwise),
            Op::Loop(repeat) => return self.repeat(repeat),
            Op::Sweep(sweep) => Op::Sweep(Box::new(self.sweep(sweep))),
            Op::Scan { inputs, .. } => {
                Op::Scan { operators: self.scans.pop().expect("written with the sweep"), inputs: self.atoms(inputs) }
            }
            Op::Accumulate(accumulate) => Op::Accumulate(Box::new(self.accumulate(accumulate))),
            Op::Measure { name, body } => {
                self.out.begin(Scope::Once);
                Op::Measure { name: name.clone(), body: self.finish(body, false) }
            }
            Op::Guard { body, .. } if !body.any(&mut Op::can_fail) => return self.statements(body),
            Op::Guard { body, fallback } => {
                // What its asserts establish does not hold after it.
                self.out.begin(Scope::Maybe);
                Op::Guard { body: self.finish(body, false), fallback: self.atoms(fallback) }
            }
            Op::Launch { name, blocks, threads, body } => {
                let [blocks, threads] = [blocks, threads].map(|axes| axes.map(|size| self.atom(size)));
                self.out.begin(Scope::Launch);
                Op::Launch { name: name.clone(), blocks, threads, body: self.finish(body, true) }
            }
            Op::Forall { level, index, count, body } => {
                let count = self.atom(*count);
                let new = self.out.begin_counting(0.into(), count);
                self.set(*index, new.into());
                Op::Forall { level: *level, index: new, count, body: self.finish(body, false) }
            }
            leaf => {
                let mut op = leaf.clone();
                op.replace_operands(|var| self.atom(var.into()));
                if let Some(values) = self.simplify_leaf(&op) {
                    return values;
                }
                op
            }
        };
        let types: Vec<Type> = statement.results.iter().map(|&var| self.source[var].ty).collect();
        self.out.push(&types, op).into_iter().map(Atom::from).collect()
    }

    fn simplify_leaf(&mut self, op: &Op) -> Option<Vec<Atom>> {
        match op {
            Op::Index { array, slice } => Some(vec![self.out.index(*array, slice)]),
            Op::Reshape { array, shape } => (self.out.shape(*array) == *shape).then(|| vec![(*array).into()]),
            Op::Transpose { array, order } => order.is_sorted().then(|| vec![(*array).into()]),
            Op::Assert { condition, failure, message } => {
                self.out.assert(*condition, *failure, message.clone());
                Some(Vec::new())
            }
            Op::Tunable { name, default } => Some(vec![self.out.tunable(name, *default)]),
            Op::Store { when, .. } => (*when == false.into()).then(Vec::new),
            Op::Retain(_) | Op::Release(_) => Some(Vec::new()),
            Op::Call(callee, arguments) => {
                let callee = self.inliner?.take(*callee, self.kind, self.parallel)?;
                let mut inner = Rewriter::new(callee, self.out, self.inliner, self.parallel);
                callee.params.iter().zip(arguments).for_each(|(param, &value)| inner.set(param.var, value));
                Some(inner.statements(&callee.body))
            }
            _ => None,
        }
    }

    fn branch(&mut self, condition: Atom, then: &Block, otherwise: &Block) -> Vec<Atom> {
        if let Some(truth) = condition.integer() {
            return self.statements(if truth != 0 { then } else { otherwise });
        }
        let [then, otherwise] = [(then, true), (otherwise, false)].map(|(block, truth)| {
            self.out.begin(Scope::Maybe);
            self.out.assume(condition, truth);
            let mut written = self.finish(block, false);
            // Outside the branch, the variable says more than the constant that it equals inside.
            for (new, old) in written.results.iter_mut().zip(&block.results) {
                *new = old.var().and_then(|var| self.values[var.0 as usize]).unwrap_or(*new);
            }
            written
        });
        self.out.join(condition, then, otherwise)
    }

    fn repeat(&mut self, repeat: &Loop) -> Vec<Atom> {
        let mut values = self.atoms(&repeat.initial);
        let changing: Vec<usize> = (0..values.len())
            .filter(|&k| {
                repeat.form == LoopForm::While { condition: k }
                    || !self.unchanging.contains(&Term::Atom(repeat.params[k].into()))
            })
            .collect();
        repeat.params.iter().zip(&values).for_each(|(&param, &value)| self.set(param, value));
        let mut kept_sizes = Vec::new();
        for (position, &k) in changing.iter().enumerate() {
            for size in
                self.source.shape_of(repeat.params[k].into()).into_iter().filter(|size| self.unchanging.contains(size))
            {
                if let (Term::Size(_, axis), Atom::Var(initial)) = (size, values[k]) {
                    kept_sizes.push((position, axis, self.out.size(initial, axis)));
                }
            }
        }
        let form = match repeat.form {
            LoopForm::For { index, start, end, step, hint } => {
                let [start, end, step] = [start, end, step].map(|bound| self.atom(bound));
                if self.out.is_ordered(end, start, 0) {
                    return values;
                }
                let one_round = step.integer().is_some_and(|step| self.out.is_ordered(end, start, -step));
                if one_round && self.out.is_ordered(start, end, 1) {
                    self.set(index, start);
                    return self.statements(&repeat.body);
                }
                let new = self.out.begin_counting(start, end);
                self.set(index, new.into());
                LoopForm::For { index: new, start, end, step, hint }
            }
            LoopForm::While { condition } if values[condition] == false.into() => return values,
            LoopForm::While { condition } => {
                self.out.begin(Scope::Repeated);
                LoopForm::While { condition: changing.partition_point(|&k| k < condition) }
            }
        };
        let params: Vec<Var> = changing.iter().map(|&k| self.rebind(repeat.params[k])).collect();
        kept_sizes.iter().for_each(|&(position, axis, size)| self.out.set_size(params[position], axis, size));
        let mut body = self.finish(&repeat.body, false);
        body.results = changing.iter().map(|&k| body.results[k]).collect();
        let initial: Vec<Atom> = changing.iter().map(|&k| values[k]).collect();
        let types = self.out.types_of(&initial);
        let results = self.out.push(&types, Op::Loop(Box::new(Loop { params, initial, form, body })));
        kept_sizes.iter().for_each(|&(position, axis, size)| self.out.set_size(results[position], axis, size));
        changing.iter().zip(results).for_each(|(&k, result)| values[k] = result.into());
        values
    }

    fn sweep(&mut self, sweep: &Sweep) -> Sweep {
        let width = self.atom(sweep.width);
        let row_shapes = sweep.row_shapes.iter().map(|shape| self.atoms(shape)).collect();
        let reductions = self.operators(&sweep.reductions);
        if let Some((_, operators, _)) = sweep.scan() {
            let operators = self.operators(operators);
            self.scans.push(operators);
        }
        let index = self.out.begin_sweep(width);
        self.set(sweep.index, index.into());
        Sweep { width, index, body: self.finish(&sweep.body, true), reductions, row_shapes }
    }

    fn accumulate(&mut self, accumulate: &Accumulate) -> Accumulate {
        let arrays: Vec<Var> = accumulate.arrays.iter().map(|&array| self.var(array)).collect();
        let operator = accumulate.operator.as_ref().map(|operator| self.operator(operator));
        self.out.begin(Scope::Once);
        let accumulator = self.rebind(accumulate.accumulator);
        Accumulate { accumulator, arrays, rank: accumulate.rank, operator, body: self.finish(&accumulate.body, false) }
    }

    fn operators(&mut self, operators: &[Operator]) -> Vec<Operator> {
        operators.iter().map(|operator| self.operator(operator)).collect()
    }

    fn operator(&mut self, operator: &Operator) -> Operator {
        let neutral = self.atoms(&operator.neutral);
        self.out.begin(Scope::Repeated);
        let params = operator.params.iter().map(|&param| self.rebind(param)).collect();
        Operator { params, body: self.finish(&operator.body, true), neutral, commutative: operator.commutative }
    }
}
