//! Infers the types of unsuffixed numbers, by unifying classes of element types.
//!
//! Such a number stands in the statements as a variable that nothing binds, until its function is finished.

use super::value::{Ty, Value};
use super::{Context, Elaborator};
use crate::error::Result;
use crate::front::syntax::number::Number;
use crate::ir::{Atom, Block, Op, Prim, Scalar, ScalarOp, Type, Var, Vars};

/// The type of one variable. If it has a class, that decides its element type.
#[derive(Clone, Copy)]
pub struct Slot {
    pub ty: Type,
    pub class: Option<usize>,
}

/// What is known of an element type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Number,
    Integer,
    Float,
    Exactly(Prim),
}

pub enum Class {
    Root { bound: Bound, size: usize },
    Merged(usize),
}

pub struct Literal<'a> {
    number: Number<'a>,
    context: Context<'a>,
}

impl From<Type> for Slot {
    fn from(ty: Type) -> Self {
        Self { ty, class: None }
    }
}

impl Slot {
    pub fn with_rank(self, rank: usize) -> Self {
        Self { ty: Type::array(self.ty.elem(), rank), ..self }
    }

    /// A scalar, or a vector of this many lanes.
    pub fn with_lanes(self, lanes: Option<u8>) -> Self {
        let elem = self.ty.elem();
        Self { ty: lanes.map_or(Type::Scalar(elem), |lanes| Type::Vector { elem, lanes }), ..self }
    }

    pub fn lanes(self) -> Option<u8> {
        if let Type::Vector { lanes, .. } = self.ty { Some(lanes) } else { None }
    }

    pub fn with_elem(self, elem: Prim) -> Type {
        match self.ty {
            Type::Scalar(_) | Type::Array { .. } => Type::array(elem, self.ty.rank()),
            Type::Vector { lanes, .. } => Type::Vector { elem, lanes },
            Type::Memory { space, .. } => Type::Memory { elem, space },
            Type::Accumulator => Type::Accumulator,
        }
    }
}

impl Bound {
    fn meet(self, other: Self) -> Option<Self> {
        let allows = |wide: Bound, narrow: Bound| match (wide, narrow) {
            (Bound::Number, _) => narrow != Bound::Exactly(Prim::Bool),
            (Bound::Integer, Bound::Exactly(prim)) => prim.is_integer(),
            (Bound::Float, Bound::Exactly(prim)) => prim.is_float(),
            _ => wide == narrow,
        };
        allows(self, other).then_some(other).or(allows(other, self).then_some(self))
    }

    /// The type that it becomes if nothing more is learnt.
    pub fn default(self) -> Prim {
        match self {
            Bound::Number | Bound::Integer => Prim::I64,
            Bound::Float => Prim::F64,
            Bound::Exactly(prim) => prim,
        }
    }
}

impl<'a> Elaborator<'a> {
    pub(super) fn slot(&self, atom: impl Into<Atom>) -> Slot {
        let atom = atom.into();
        Slot { ty: self.state.builder.vars.type_of(atom), class: atom.var().and_then(|var| self.facts(var).class) }
    }

    /// The root of a class, with its bound and size.
    fn root(&self, class: usize) -> (usize, Bound, usize) {
        match self.state.classes[class] {
            Class::Root { bound, size } => (class, bound, size),
            Class::Merged(parent) => self.root(parent),
        }
    }

    pub(super) fn bound(&self, slot: Slot) -> Bound {
        slot.class.map_or(Bound::Exactly(slot.ty.elem()), |class| self.root(class).1)
    }

    /// Learns about an element type, unless that contradicts what is known.
    pub(super) fn narrow(&mut self, slot: Slot, bound: Bound) -> bool {
        let Some(bound) = self.bound(slot).meet(bound) else { return false };
        if let Some((root, _, size)) = slot.class.map(|class| self.root(class)) {
            self.state.classes[root] = Class::Root { bound, size };
        }
        true
    }

    pub(super) fn unify_elems(&mut self, left: Slot, right: Slot) -> bool {
        if !(self.narrow(left, self.bound(right)) && self.narrow(right, self.bound(left))) {
            return false;
        }
        if let (Some(left), Some(right)) = (left.class, right.class) {
            let ((left, bound, left_size), (right, _, right_size)) = (self.root(left), self.root(right));
            if left != right {
                let (small, large) = if left_size < right_size { (left, right) } else { (right, left) };
                self.state.classes[small] = Class::Merged(large);
                self.state.classes[large] = Class::Root { bound, size: left_size + right_size };
            }
        }
        true
    }

    pub(super) fn unify(&mut self, left: &Ty, right: &Ty) -> bool {
        match (left, right) {
            (Ty::Leaf(left), Ty::Leaf(right)) => {
                left.with_elem(Prim::Bool) == right.with_elem(Prim::Bool) && self.unify_elems(*left, *right)
            }
            (Ty::Tuple(left_rank, left), Ty::Tuple(right_rank, right)) => {
                left_rank == right_rank
                    && left.len() == right.len()
                    && left.iter().zip(right).all(|(left, right)| self.unify(left, right))
            }
            (Ty::Function, Ty::Function) => true,
            _ => false,
        }
    }

    pub(super) fn expect(&mut self, ty: &Ty, value: &Value<'a>) -> Result<()> {
        if self.unify(ty, &self.type_of(value)) { Ok(()) } else { self.expected(&self.describe(ty), value) }
    }

    /// Checks that atoms have these types, where the structure around them does not matter.
    pub(super) fn expect_flat(
        &mut self,
        slots: impl IntoIterator<Item = Slot>,
        atoms: &[Atom],
        what: &str,
    ) -> Result<()> {
        let mut expected: Vec<_> = slots.into_iter().map(Ty::Leaf).collect();
        let expected = if expected.len() == 1 { expected.remove(0) } else { Ty::Tuple(0, expected) };
        let found = Value::pack(atoms.iter().copied());
        if self.unify(&expected, &self.type_of(&found)) {
            return Ok(());
        }
        self.expected(&format!("{} for {what}", self.describe(&expected)), &found)
    }

    pub(super) fn number(&mut self, text: &'a str) -> Result<Atom> {
        let number = Number::new(text);
        let bound = if number.is_float() { Bound::Float } else { Bound::Number };
        if let Some(prim) = number.suffix.or(self.context.core.then_some(bound.default())) {
            return number.value(prim).map(Atom::Const).map_err(|message| self.error(message));
        }
        self.state.classes.push(Class::Root { bound, size: 1 });
        Ok(self.open_literal(Slot { ty: Type::I64, class: Some(self.state.classes.len() - 1) }, number))
    }

    /// A number of the same element type as an atom.
    pub(super) fn number_like(&mut self, atom: Atom, text: &'static str) -> Result<Atom> {
        match self.bound(self.slot(atom)) {
            Bound::Exactly(prim) => {
                Number::new(text).value(prim).map(Atom::Const).map_err(|message| self.error(message))
            }
            _ => Ok(self.open_literal(self.slot(atom).with_rank(0), Number::new(text))),
        }
    }

    fn open_literal(&mut self, slot: Slot, number: Number<'a>) -> Atom {
        let var = self.fresh(slot);
        self.state.literals.insert(var, Literal { number, context: self.context.clone() });
        var.into()
    }

    /// The atom, as a constant if it is a number whose type is known by now.
    pub(super) fn known(&self, atom: Atom) -> Atom {
        let slot = self.slot(atom);
        let literal = atom.var().filter(|_| slot.class.is_some()).and_then(|var| self.state.literals.get(&var));
        match (literal, self.bound(slot)) {
            (Some(literal), Bound::Exactly(prim)) => literal.number.value(prim).map_or(atom, Atom::Const),
            _ => atom,
        }
    }

    /// Ends the function's body, with every type decided and every number a constant.
    pub(super) fn finish(&mut self, results: Vec<Atom>) -> Result<(Block, Vars)> {
        let mut body = self.state.builder.end(results);
        if self.state.classes.is_empty() {
            return Ok((body, std::mem::take(&mut self.state.builder.vars)));
        }
        let mut constants = vec![None; self.state.builder.vars.count()];
        for var in (0..constants.len() as u32).map(Var) {
            let slot = self.slot(var);
            let prim = self.bound(slot).default();
            self.state.builder.vars[var].ty = slot.with_elem(prim);
            if let Some(Literal { number, context }) = self.state.literals.remove(&var) {
                let value = number.value(prim).or_else(|message| self.within(context, |this| this.fail(message)))?;
                constants[var.0 as usize] = Some(value);
            }
        }
        let vars = std::mem::take(&mut self.state.builder.vars);
        for &(condition, operand) in &self.state.integer_checks {
            if vars.type_of(operand).elem().is_float() {
                constants[condition.0 as usize] = Atom::from(true).constant();
            }
        }
        settle(&mut body, &vars, &mut constants);
        Ok((body, vars))
    }
}

/// Puts in constants and element types, and folds what that makes constant.
fn settle(block: &mut Block, vars: &Vars, constants: &mut [Option<Scalar>]) {
    let replace = |constants: &[Option<Scalar>], var: Var| constants[var.0 as usize].map_or(var.into(), Atom::Const);
    block.statements.retain_mut(|statement| {
        statement.op.replace_operands(|var| replace(constants, var));
        statement.op.blocks_mut().into_iter().for_each(|block| settle(block, vars, constants));
        if let Op::Scalar(ScalarOp::Cast(elem) | ScalarOp::Bitcast(elem), _)
        | Op::Scratch { elem, .. }
        | Op::Alloc { elem, .. } = &mut statement.op
        {
            *elem = vars[statement.results[0]].ty.elem();
        }
        match &statement.op {
            Op::Scalar(op, operands) => {
                let value = &mut constants[statement.results[0].0 as usize];
                *value = value.or_else(|| fold(*op, operands));
                value.is_none()
            }
            Op::Assert { condition, .. } => *condition != true.into(),
            _ => true,
        }
    });
    for result in &mut block.results {
        *result = result.var().map_or(*result, |var| replace(constants, var));
    }
}

pub fn fold(op: ScalarOp, operands: &[Atom]) -> Option<Scalar> {
    let values: Vec<Scalar> = operands.iter().map(|operand| operand.constant()).collect::<Option<_>>()?;
    op.result(&values.iter().map(|value| value.ty()).collect::<Vec<_>>()).map(|_| op.evaluate(&values))
}
