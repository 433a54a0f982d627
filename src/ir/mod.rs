//! The core IR: first-order, typed, in single-assignment form with structured control flow.
//!
//! A [`Program`] holds two kinds of [`Function`], written in one statement language. *Array functions* are pure and
//! work on whole arrays. *Procedures* read and write memory and launch kernels. Lowering turns the first kind into the
//! second, so the output of every stage is again a `Program`.
//!
//! - A variable is bound once. It is visible in the rest of its block, nested blocks included.
//! - Statements run in order. A failed [`Op::Assert`] ends the call.
//! - An array's type has its rank but not its sizes, which are values: see [`Op::Size`].
//! - Scalar operations are total. Other operations have preconditions, which front ends establish with asserts. The
//!   interpreter reports a broken precondition; generated code does not look.

mod builder;
mod entry;
mod evaluate;
mod inspect;
mod op;
mod scalar;
mod shape;
mod types;
mod walk;

use std::sync::Arc;

pub use builder::Builder;
pub use entry::*;
pub use op::*;
pub use scalar::*;
pub use shape::Term;
pub use types::*;

use crate::location::Origin;

/// No axis is this long, no array has this many elements, and no sweep is this wide. Proofs that index arithmetic
/// cannot overflow rest on it.
pub const SIZE_LIMIT: i64 = 1 << 56;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub functions: Vec<Function>,
    pub entries: Vec<Entry>,
    pub opaque_types: Vec<OpaqueType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub u32);

impl std::ops::Index<FunctionId> for Program {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Any text. Printers make it a unique identifier.
    pub name: String,
    pub kind: FunctionKind,
    /// Takes no parameters and runs once per context. Nothing may consume or write its results.
    pub constant: bool,
    pub params: Vec<Param>,
    pub results: Vec<Type>,
    pub body: Block,
    pub vars: Vars,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// Uses scalars and arrays. It may call a procedure whose parameters and results are scalars and arrays.
    Array,
    /// Calls only procedures. Its arrays are dense and row-major, and it reaches them through [`Op::MemoryOf`].
    Procedure,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Param {
    pub var: Var,
    /// The function may overwrite this array, so a caller that is an array function cannot use it again.
    pub consumed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub results: Vec<Atom>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub results: Vec<Var>,
    pub op: Op,
    pub origin: Origin,
}

/// A variable of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

/// A function's variables. It may hold some that nothing binds any longer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vars(Vec<VarInfo>);

#[derive(Clone, Debug, PartialEq)]
pub struct VarInfo {
    pub ty: Type,
    /// For messages and printing only: any text, and not unique.
    pub name: Option<Arc<str>>,
}

impl Vars {
    pub fn add(&mut self, ty: Type, name: Option<Arc<str>>) -> Var {
        self.0.push(VarInfo { ty, name });
        Var(self.0.len() as u32 - 1)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn type_of(&self, atom: impl Into<Atom>) -> Type {
        match atom.into() {
            Atom::Var(var) => self[var].ty,
            Atom::Const(value) => Type::Scalar(value.ty()),
        }
    }
}

impl std::ops::Index<Var> for Vars {
    type Output = VarInfo;

    fn index(&self, var: Var) -> &VarInfo {
        &self.0[var.0 as usize]
    }
}

impl std::ops::IndexMut<Var> for Vars {
    fn index_mut(&mut self, var: Var) -> &mut VarInfo {
        &mut self.0[var.0 as usize]
    }
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    Var(Var),
    Const(Scalar),
}

impl Atom {
    pub fn var(self) -> Option<Var> {
        match self {
            Atom::Var(var) => Some(var),
            Atom::Const(_) => None,
        }
    }

    pub fn constant(self) -> Option<Scalar> {
        match self {
            Atom::Var(_) => None,
            Atom::Const(value) => Some(value),
        }
    }

    /// The value of an integer or boolean constant.
    pub fn integer(self) -> Option<i128> {
        self.constant().filter(|value| !value.ty().is_float()).map(Scalar::to_integer)
    }
}

impl From<Var> for Atom {
    fn from(var: Var) -> Self {
        Atom::Var(var)
    }
}

impl From<Scalar> for Atom {
    fn from(value: Scalar) -> Self {
        Atom::Const(value)
    }
}

impl From<i64> for Atom {
    fn from(value: i64) -> Self {
        Scalar::from_integer(Prim::I64, value.into()).into()
    }
}

impl From<bool> for Atom {
    fn from(value: bool) -> Self {
        Scalar::from_integer(Prim::Bool, value.into()).into()
    }
}
