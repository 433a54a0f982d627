//! Generic traversal, so that a pass names only the operations it cares about.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::{Atom, Axis, Block, FunctionId, LoopForm, MessagePart, Op, Statement, Var};

/// Writes one traversal for shared and for mutable access.
macro_rules! traversals {
    ($operands:ident, $blocks:ident, $binders:ident $(, $mutable:tt)?) => {
        /// Visits the operands that are read before any nested block runs: those that may be constants with `atom`,
        /// and those that must be variables with `var`.
        fn $operands<C>(
            &$($mutable)? self,
            context: &mut C,
            atom: fn(&mut C, &$($mutable)? Atom),
            var: fn(&mut C, &$($mutable)? Var),
        ) {
            macro_rules! atoms { ($list:expr) => { for each in $list { atom(context, each) } } }
            macro_rules! slice { ($slice:expr) => {
                for axis in $slice {
                    match axis {
                        Axis::At(index) => atom(context, index),
                        Axis::Range { start, count, stride } => atoms!([start, count, stride]),
                    }
                }
            } }
            match self {
                Op::Scalar(_, list) | Op::Call(_, list) | Op::Stack(list) | Op::Pack(list)
                | Op::Scratch { shape: list, .. } | Op::Guard { fallback: list, .. } => atoms!(list),
                Op::If { condition: one, .. } | Op::Tunable { default: one, .. } | Op::Opaque(one)
                | Op::Alloc { count: one, .. } | Op::Forall { count: one, .. } => atom(context, one),
                Op::Size { array: one, .. } | Op::Transpose { array: one, .. } | Op::Copy(one) | Op::MemoryOf(one)
                | Op::Retain(one) | Op::Release(one) | Op::Lane { vector: one, .. } => var(context, one),
                Op::Loop(repeat) => {
                    atoms!(&$($mutable)? repeat.initial);
                    if let LoopForm::For { start, end, step, .. } = &$($mutable)? repeat.form {
                        atoms!([start, end, step]);
                    }
                }
                Op::Assert { condition, message, .. } => {
                    atom(context, condition);
                    for part in message {
                        if let MessagePart::Value(value) = part {
                            atom(context, value);
                        }
                    }
                }
                Op::Index { array, slice } => {
                    var(context, array);
                    slice!(slice);
                }
                Op::Update { array, slice, value } => {
                    var(context, array);
                    slice!(slice);
                    atom(context, value);
                }
                Op::Reshape { array: source, shape } | Op::ArrayOf { memory: source, shape } => {
                    var(context, source);
                    atoms!(shape);
                }
                Op::Sweep(sweep) => {
                    atom(context, &$($mutable)? sweep.width);
                    for operator in &$($mutable)? sweep.reductions {
                        atoms!(&$($mutable)? operator.neutral);
                    }
                    for shape in &$($mutable)? sweep.row_shapes {
                        atoms!(shape);
                    }
                }
                Op::Scan { operators, inputs } => {
                    for operator in operators {
                        atoms!(&$($mutable)? operator.neutral);
                    }
                    atoms!(inputs);
                }
                Op::Accumulate(accumulate) => {
                    for array in &$($mutable)? accumulate.arrays {
                        var(context, array);
                    }
                    if let Some(operator) = &$($mutable)? accumulate.operator {
                        atoms!(&$($mutable)? operator.neutral);
                    }
                }
                Op::Contribute { accumulator, index, values } => {
                    var(context, accumulator);
                    atoms!(index);
                    atoms!(values);
                }
                Op::Load { memory, offset, .. } => {
                    var(context, memory);
                    atom(context, offset);
                }
                Op::Store { memory, offset, value, when: other, .. }
                | Op::CompareExchange { memory, offset, value, expected: other } => {
                    var(context, memory);
                    atoms!([offset, value, other]);
                }
                Op::Atomic { memory, offset, value, .. } => {
                    var(context, memory);
                    atoms!([offset, value]);
                }
                Op::Transfer { to, to_offset, from, from_offset, count } => {
                    var(context, to);
                    var(context, from);
                    atoms!([to_offset, from_offset, count]);
                }
                Op::Launch { blocks, threads, .. } => {
                    atoms!(blocks);
                    atoms!(threads);
                }
                Op::Shuffle { value, lane, .. } => atoms!([value, lane]),
                Op::Threshold { default, size, .. } => atoms!([default, size]),
                Op::Table(_) | Op::Measure { .. } | Op::Query(_) | Op::Barrier(_) | Op::Fence => {}
            }
        }

        /// The blocks nested directly in this operation.
        pub fn $blocks(&$($mutable)? self) -> Vec<&$($mutable)? Block> {
            match self {
                Op::If { then, otherwise, .. } => vec![then, otherwise],
                Op::Loop(repeat) => vec![&$($mutable)? repeat.body],
                Op::Sweep(sweep) => {
                    let super::Sweep { body, reductions, .. } = &$($mutable)? **sweep;
                    std::iter::once(body).chain(reductions.into_iter().map(|each| &$($mutable)? each.body)).collect()
                }
                Op::Scan { operators, .. } => operators.into_iter().map(|each| &$($mutable)? each.body).collect(),
                Op::Accumulate(accumulate) => {
                    let super::Accumulate { body, operator, .. } = &$($mutable)? **accumulate;
                    std::iter::once(body).chain(operator.into_iter().map(|each| &$($mutable)? each.body)).collect()
                }
                Op::Measure { body, .. } | Op::Launch { body, .. } | Op::Forall { body, .. }
                | Op::Guard { body, .. } => vec![body],
                _ => Vec::new(),
            }
        }

        /// The variables that this operation binds for its blocks.
        pub fn $binders(&$($mutable)? self) -> Vec<&$($mutable)? Var> {
            match self {
                Op::Loop(repeat) => {
                    let super::Loop { params, form, .. } = &$($mutable)? **repeat;
                    let index = if let LoopForm::For { index, .. } = form { Some(index) } else { None };
                    params.into_iter().chain(index).collect()
                }
                Op::Sweep(sweep) => {
                    let super::Sweep { index, reductions, .. } = &$($mutable)? **sweep;
                    let params = reductions.into_iter().flat_map(|each| &$($mutable)? each.params);
                    std::iter::once(index).chain(params).collect()
                }
                Op::Scan { operators, .. } => {
                    operators.into_iter().flat_map(|each| &$($mutable)? each.params).collect()
                }
                Op::Accumulate(accumulate) => {
                    let super::Accumulate { accumulator, operator, .. } = &$($mutable)? **accumulate;
                    let params = operator.into_iter().flat_map(|each| &$($mutable)? each.params);
                    std::iter::once(accumulator).chain(params).collect()
                }
                Op::Forall { index, .. } => vec![index],
                _ => Vec::new(),
            }
        }
    };
}

impl Op {
    traversals!(visit_operands, blocks, binders);
    traversals!(visit_operands_mut, blocks_mut, binders_mut, mut);

    /// Visits the variables that this operation reads itself, leaving out its blocks.
    pub fn each_operand(&self, mut visit: impl FnMut(Var)) {
        self.visit_operands(&mut visit, |visit, atom| atom.var().into_iter().for_each(visit), |visit, var| visit(*var));
    }

    /// Replaces the variables that this operation reads itself. Only a scalar can become a constant.
    pub fn replace_operands(&mut self, mut replace: impl FnMut(Var) -> Atom) {
        self.visit_operands_mut(
            &mut replace,
            |replace, atom| *atom = atom.var().map_or(*atom, replace),
            |replace, var| *var = replace(*var).var().expect("only scalars are constants"),
        );
    }

    /// Visits every use of a variable, in nested blocks too.
    pub fn each_use(&self, visit: &mut impl FnMut(Var)) {
        self.each_operand(&mut *visit);
        self.blocks().into_iter().for_each(|block| block.each_use(visit));
    }

    /// Whether this operation, or any nested in it, passes the test.
    pub fn any(&self, test: &mut impl FnMut(&Op) -> bool) -> bool {
        test(self) || self.blocks().into_iter().any(|block| block.any(test))
    }

    /// The variables that are used here but bound outside, in order of first use.
    pub fn free_vars(&self) -> IndexSet<Var> {
        let mut used = IndexSet::new();
        self.each_operand(|var| _ = used.insert(var));
        let bound: FxHashSet<_> = self.binders().into_iter().copied().collect();
        used.extend(self.blocks().into_iter().flat_map(Block::free_vars).filter(|var| !bound.contains(var)));
        used
    }
}

impl Block {
    /// Visits every statement, each before those nested in it.
    pub fn each_statement<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        for statement in &self.statements {
            visit(statement);
            statement.op.blocks().into_iter().for_each(|block| block.each_statement(visit));
        }
    }

    /// Visits every use of a variable, in nested blocks and results too.
    pub fn each_use(&self, visit: &mut impl FnMut(Var)) {
        self.statements.iter().for_each(|statement| statement.op.each_use(visit));
        self.results.iter().filter_map(|result| result.var()).for_each(visit);
    }

    /// Whether any operation, at any depth, passes the test.
    pub fn any(&self, test: &mut impl FnMut(&Op) -> bool) -> bool {
        self.statements.iter().any(|statement| statement.op.any(test))
    }

    /// The variables that statements bind here, at any depth.
    pub fn bound_vars(&self) -> FxHashSet<Var> {
        let mut bound = FxHashSet::default();
        self.each_statement(&mut |statement| bound.extend(statement.results.iter().chain(statement.op.binders())));
        bound
    }

    /// The variables that are used here but bound outside, in order of first use.
    pub fn free_vars(&self) -> IndexSet<Var> {
        let bound = self.bound_vars();
        let mut used = IndexSet::new();
        self.each_use(&mut |var| _ = bound.contains(&var) || used.insert(var));
        used
    }

    /// The number of statements, at any depth.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.each_statement(&mut |_| size += 1);
        size
    }

    /// The function of each call, at any depth.
    pub fn callees(&self) -> Vec<FunctionId> {
        let mut callees = Vec::new();
        self.each_statement(&mut |statement| {
            if let Op::Call(callee, _) = statement.op {
                callees.push(callee);
            }
        });
        callees
    }
}
