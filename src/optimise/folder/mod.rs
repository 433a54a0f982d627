//! A builder that simplifies as it writes.
//!
//! It folds constants, reuses equal expressions, decides comparisons from what it knows of their operands, and writes
//! each scalar operation outside the loops that it does not depend on. Optimising a function is writing it again
//! through a [`Folder`], and lowering writes through one too.

mod algebra;
mod arrays;
mod bounds;
mod shorthand;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use self::algebra::cost;
use self::bounds::{Interval, Linear};
use crate::ir::*;
use crate::location::Origin;

/// How often a block runs, each time that the block around it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Once,
    Maybe,
    Repeated,
    /// Repeated in each thread of a launch.
    Launch,
}

pub struct Folder {
    builder: Builder,
    frames: Vec<Frame>,
    knowledge: Vec<Knowledge>,
    /// The expressions whose values are in scope.
    available: FxHashMap<Expression, Var>,
}

struct Frame {
    scope: Scope,
    /// What to forget when the block ends.
    expressions: Vec<Expression>,
    assumptions: Vec<(Var, Assumed)>,
}

struct Knowledge {
    /// The open block that binds the variable.
    depth: usize,
    /// For operations that can be looked through.
    definition: Option<Rc<Op>>,
    /// Holds wherever the variable is visible.
    interval: Interval,
    /// The sizes of an array that are known.
    shape: Vec<Option<Atom>>,
    assumed: Assumed,
}

/// What the asserts and conditions on the way to the current statement say of a variable.
#[derive(Clone, Default)]
struct Assumed {
    equal: Option<Atom>,
    interval: Option<Interval>,
    /// Sums that are not negative, and in which this variable is the innermost.
    facts: Vec<Linear>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Expression {
    Scalar(ScalarOp, Vec<Atom>),
    Size(Var, usize),
    Index(Var, Vec<Axis>),
    Pack(Vec<Atom>),
    Query(Query),
    Tunable(String, Atom),
}

impl Default for Folder {
    fn default() -> Self {
        let root = Frame { scope: Scope::Once, expressions: Vec::new(), assumptions: Vec::new() };
        Self { builder: Builder::default(), frames: vec![root], knowledge: Vec::new(), available: FxHashMap::default() }
    }
}

impl Folder {
    /// Ends the function's body.
    pub fn finish(mut self, results: Vec<Atom>) -> (Block, Vars) {
        (self.builder.end(results), self.builder.vars)
    }

    pub fn vars(&self) -> &Vars {
        &self.builder.vars
    }

    pub fn type_of(&self, atom: impl Into<Atom>) -> Type {
        self.builder.vars.type_of(atom)
    }

    pub fn types_of(&self, atoms: &[Atom]) -> Vec<Type> {
        atoms.iter().map(|&atom| self.type_of(atom)).collect()
    }

    /// Sets the origin of the statements to come, and gives the one before.
    pub fn set_origin(&mut self, origin: Origin) -> Origin {
        std::mem::replace(&mut self.builder.origin, origin)
    }

    /// Names a variable that has no name yet.
    pub fn suggest_name(&mut self, atom: Atom, name: &Option<std::sync::Arc<str>>) {
        if let Atom::Var(var) = atom
            && self.builder.vars[var].name.is_none()
        {
            self.builder.vars[var].name = name.clone();
        }
    }

    /// A variable that the innermost open block binds.
    pub fn fresh(&mut self, ty: Type) -> Var {
        let (depth, interval) = (self.depth(), Interval::of_type(ty.elem()));
        self.knowledge.push(Knowledge {
            depth,
            definition: None,
            interval,
            shape: Vec::new(),
            assumed: Assumed::default(),
        });
        self.builder.fresh(ty)
    }

    pub fn begin(&mut self, scope: Scope) {
        self.builder.begin();
        self.frames.push(Frame { scope, expressions: Vec::new(), assumptions: Vec::new() });
    }

    /// Begins the body of a loop, and gives its index, which lies from `start` to below `end`.
    pub fn begin_counting(&mut self, start: Atom, end: Atom) -> Var {
        self.begin(Scope::Repeated);
        let index = self.fresh(self.type_of(end));
        self.assume_ordered(start, index.into(), 0);
        self.assume_ordered(index.into(), end, 1);
        self.assume_ordered(start, end, 1);
        index
    }

    /// Begins the body of a sweep, and gives its index.
    pub fn begin_sweep(&mut self, width: Atom) -> Var {
        let index = self.begin_counting(0.into(), width);
        self.assume_ordered(width, SIZE_LIMIT.into(), 1);
        self.assume_ordered(index.into(), SIZE_LIMIT.into(), 1);
        index
    }

    pub fn end(&mut self, results: Vec<Atom>) -> Block {
        let frame = self.frames.pop().expect("a block is open");
        for expression in &frame.expressions {
            self.available.remove(expression);
        }
        for (var, before) in frame.assumptions.into_iter().rev() {
            self.knowledge[var.0 as usize].assumed = before;
        }
        self.builder.end(results)
    }

    /// The position of the innermost open block. The function's body is 0.
    pub fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    pub fn depth_of(&self, atom: Atom) -> usize {
        atom.var().map_or(0, |var| self.known(var).depth)
    }

    /// Writes a statement as it is.
    pub fn push(&mut self, types: &[Type], op: Op) -> Vec<Var> {
        let results: Vec<_> = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.note_arrays(&results, &op);
        self.builder.bind(results.clone(), op);
        results
    }

    pub fn value(&mut self, ty: Type, op: Op) -> Var {
        self.push(&[ty], op)[0]
    }

    pub fn effect(&mut self, op: Op) {
        self.push(&[], op);
    }

    /// Writes a statement at the end of an outer block, which is before everything that is still open.
    pub fn value_at(&mut self, depth: usize, ty: Type, op: Op) -> Var {
        let var = self.fresh_at(depth, ty);
        self.define(var, op);
        var
    }

    /// A variable of an outer block, to be given to [`Folder::define`] before the blocks that use it are attached.
    pub fn fresh_at(&mut self, depth: usize, ty: Type) -> Var {
        let var = self.fresh(ty);
        self.knowledge[var.0 as usize].depth = depth;
        var
    }

    pub fn define(&mut self, var: Var, op: Op) {
        let (depth, origin) = (self.known(var).depth, self.builder.origin.clone());
        self.builder.open[depth].push(Statement { results: vec![var], op, origin });
    }

    pub fn assert(&mut self, condition: Atom, failure: Failure, message: Vec<MessagePart>) {
        let condition = self.resolve(condition);
        if condition != true.into() {
            self.effect(Op::Assert { condition, failure, message });
            self.assume(condition, true);
        }
    }

    pub fn query(&mut self, query: Query) -> Atom {
        let launch = self.frames.iter().position(|frame| frame.scope == Scope::Launch);
        let (least, most) = match query {
            Query::ThreadIndex(_) => (0, 1023),
            Query::BlockSize(_) => (1, 1024),
            Query::BlockIndex(_) => (0, i32::MAX.into()),
            _ => (1, i32::MAX.into()),
        };
        let var = self.reuse(Expression::Query(query), Type::I64, launch.unwrap_or(0));
        self.knowledge[var.0 as usize].interval = Interval { least, most };
        var.into()
    }

    pub fn tunable(&mut self, name: &str, default: Atom) -> Atom {
        self.reuse(Expression::Tunable(name.to_owned(), default), Type::I64, self.depth_of(default)).into()
    }

    /// Joins two finished branches. Short ones that only compute scalars become selects.
    pub fn join(&mut self, condition: Atom, mut then: Block, mut otherwise: Block) -> Vec<Atom> {
        const SPECULATION_LIMIT: u32 = 16;
        let speculation = |block: &Block| -> Option<u32> {
            let costs = block.statements.iter().map(|statement| match statement.op {
                Op::Scalar(op, _) => Some(cost(op)),
                _ => None,
            });
            costs.sum()
        };
        let short = speculation(&then).zip(speculation(&otherwise)).is_some_and(|(a, b)| a + b <= SPECULATION_LIMIT);
        if short && then.results.iter().all(|&result| self.type_of(result).is_scalar()) {
            let (yes, no) = (self.replay(&then, &[]), self.replay(&otherwise, &[]));
            return yes.into_iter().zip(no).map(|(yes, no)| self.select(condition, yes, no)).collect();
        }
        let pairs: Vec<_> = then.results.iter().copied().zip(otherwise.results.iter().copied()).collect();
        (then.results, otherwise.results) = pairs.iter().copied().filter(|(yes, no)| yes != no).unzip();
        let types = self.types_of(&then.results);
        let mut joined = self.push(&types, Op::If { condition, then, otherwise }).into_iter();
        pairs
            .into_iter()
            .map(|(yes, no)| if yes == no { yes } else { joined.next().expect("one each").into() })
            .collect()
    }

    /// Writes again a finished block of scalar operations, with some of its variables given.
    fn replay(&mut self, block: &Block, given: &[(Var, Atom)]) -> Vec<Atom> {
        let mut values: FxHashMap<Var, Atom> = given.iter().copied().collect();
        let lookup = |values: &FxHashMap<Var, Atom>, atoms: &[Atom]| -> Vec<Atom> {
            atoms.iter().map(|&atom| atom.var().and_then(|var| values.get(&var).copied()).unwrap_or(atom)).collect()
        };
        for statement in &block.statements {
            let Op::Scalar(op, operands) = &statement.op else { unreachable!("only scalar operations are replayed") };
            let value = self.scalar(*op, &lookup(&values, operands));
            values.insert(statement.results[0], value);
        }
        lookup(&values, &block.results)
    }

    /// The simplest atom that is known here to be equal.
    pub fn resolve(&self, mut atom: Atom) -> Atom {
        while let Some(equal) = atom.var().and_then(|var| self.known(var).assumed.equal) {
            atom = equal;
        }
        atom
    }

    pub fn definition(&self, atom: Atom) -> Option<Rc<Op>> {
        self.known(atom.var()?).definition.clone()
    }

    /// The operation and operands that gave a scalar.
    fn computation(&self, atom: Atom) -> Option<(ScalarOp, &[Atom])> {
        match self.known(atom.var()?).definition.as_deref()? {
            Op::Scalar(op, operands) => Some((*op, operands)),
            _ => None,
        }
    }

    fn known(&self, var: Var) -> &Knowledge {
        &self.knowledge[var.0 as usize]
    }

    /// Access to what is assumed of a variable, for changes that last until the innermost block ends.
    fn assumed_mut(&mut self, var: Var) -> &mut Assumed {
        let assumed = &mut self.knowledge[var.0 as usize].assumed;
        self.frames.last_mut().expect("a block is open").assumptions.push((var, assumed.clone()));
        assumed
    }

    /// The block just outside the outermost loop that the operands do not depend on. Costly work stays in its branch.
    fn invariant_depth(&self, operands: &[Atom], costly: bool) -> usize {
        let bound = operands.iter().map(|&operand| self.depth_of(operand)).max().unwrap_or(0);
        let mut best = self.depth();
        for depth in (bound + 1..=self.depth()).rev() {
            match self.frames[depth].scope {
                Scope::Repeated | Scope::Launch => best = depth - 1,
                Scope::Maybe if costly => break,
                Scope::Maybe | Scope::Once => {}
            }
        }
        best
    }

    /// The variable that already holds an expression, or a new one in the block at `depth`.
    fn reuse(&mut self, expression: Expression, ty: Type, depth: usize) -> Var {
        if let Some(&var) = self.available.get(&expression) {
            return var;
        }
        let op = match expression.clone() {
            Expression::Scalar(op, operands) => Op::Scalar(op, operands),
            Expression::Size(array, axis) => Op::Size { array, axis },
            Expression::Index(array, slice) => Op::Index { array, slice },
            Expression::Pack(lanes) => Op::Pack(lanes),
            Expression::Query(query) => Op::Query(query),
            Expression::Tunable(name, default) => Op::Tunable { name, default },
        };
        let var = self.value_at(depth, ty, op.clone());
        self.knowledge[var.0 as usize].definition = Some(Rc::new(op));
        self.frames[depth].expressions.push(expression.clone());
        self.available.insert(expression, var);
        var
    }
}
