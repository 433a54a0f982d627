//! Writes a function's statements exactly as given.

use super::{Atom, Block, Op, Prim, ScalarOp, Statement, Type, Var, Vars};
use crate::location::Origin;

#[derive(Debug)]
pub struct Builder {
    pub vars: Vars,
    /// Given to each new statement.
    pub origin: Origin,
    /// The blocks being written, outermost first. The function's body is open from the start.
    pub open: Vec<Vec<Statement>>,
}

impl Default for Builder {
    fn default() -> Self {
        Self { vars: Vars::default(), origin: None, open: vec![Vec::new()] }
    }
}

impl Builder {
    pub fn fresh(&mut self, ty: Type) -> Var {
        self.vars.add(ty, None)
    }

    pub fn begin(&mut self) {
        self.open.push(Vec::new());
    }

    pub fn end(&mut self, results: Vec<Atom>) -> Block {
        Block { statements: self.open.pop().expect("a block is open"), results }
    }

    /// Appends a statement that binds variables made earlier.
    pub fn bind(&mut self, results: Vec<Var>, op: Op) {
        let statement = Statement { results, op, origin: self.origin.clone() };
        self.open.last_mut().expect("a block is open").push(statement);
    }

    pub fn push(&mut self, types: &[Type], op: Op) -> Vec<Var> {
        let results: Vec<_> = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.bind(results.clone(), op);
        results
    }

    pub fn value(&mut self, ty: Type, op: Op) -> Var {
        self.push(&[ty], op)[0]
    }

    /// Applies an operation to scalars, or gives `None` if it does not take their types.
    pub fn scalar(&mut self, op: ScalarOp, operands: &[Atom]) -> Option<Var> {
        let types: Vec<Prim> = operands.iter().map(|&operand| self.vars.type_of(operand).elem()).collect();
        Some(self.value(Type::Scalar(op.result(&types)?), Op::Scalar(op, operands.to_vec())))
    }
}
