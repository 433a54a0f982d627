//! What expressions evaluate to, and its types.

use std::rc::Rc;

use itertools::Itertools;

use super::builtin::Builtin;
use super::infer::{Bound, Slot};
use super::{Context, Definition, Elaborator};
use crate::error::Result;
use crate::front::syntax::{Expr, Pattern};
use crate::ir::{Atom, Prim, Type, Var};

#[derive(Clone)]
pub enum Value<'a> {
    Atom(Atom),
    /// At rank 0, a tuple. Otherwise an array of tuples, whose components share that many leading axes.
    Tuple(usize, Vec<Value<'a>>),
    View(Rc<View>),
    Function(Rc<Callable<'a>>),
    Type(Rc<Ty<'a>>),
    Text(&'a str),
    /// What `operator` and `commutative` give.
    Combiner(Rc<Combiner<'a>>),
    /// What `rows` gives.
    Rows(Vec<Atom>),
}

/// In a procedure, a dense array at some offset of a block of memory.
pub struct View {
    pub memory: Var,
    pub offset: Atom,
    pub shape: Vec<Atom>,
}

pub enum Callable<'a> {
    Lambda { params: &'a [Pattern], body: &'a Expr, context: Context<'a> },
    Item(Definition<'a>),
    Builtin(Builtin),
    Symbol(&'a str),
    Section { operator: &'a str, operand: Value<'a>, right: bool },
}

/// An operator that is yet to be elaborated. Its function takes two values like each neutral one.
pub struct Combiner<'a> {
    pub function: Value<'a>,
    pub neutral: Vec<Value<'a>>,
    pub commutative: bool,
}

#[derive(Clone)]
pub enum Ty<'a> {
    Leaf(Slot),
    Tuple(usize, Vec<Ty<'a>>),
    /// A type parameter that nothing has decided yet, under some axes.
    Unknown(usize, &'a str),
    Function,
    /// Of a value that only a built-in function can take.
    Other(&'static str),
}

impl<'a> Value<'a> {
    pub const UNIT: Self = Value::Tuple(0, Vec::new());

    /// One value as itself, and any other number as a tuple.
    pub fn pack(values: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let mut values: Vec<Self> = values.into_iter().map(Into::into).collect();
        if values.len() == 1 { values.remove(0) } else { Value::Tuple(0, values) }
    }

    /// What it costs to copy.
    pub fn weight(&self) -> usize {
        if let Value::Tuple(_, parts) = self { 1 + parts.iter().map(Value::weight).sum::<usize>() } else { 0 }
    }

    /// The same structure around other atoms, which have gained or lost some leading axes.
    pub fn rebuild(&self, atoms: &mut dyn Iterator<Item = Atom>, axes: isize) -> Self {
        match self {
            Value::Tuple(rank, parts) => Value::Tuple(
                rank.saturating_add_signed(axes),
                parts.iter().map(|part| part.rebuild(atoms, axes)).collect(),
            ),
            _ => Value::Atom(atoms.next().expect("there is an atom for each leaf")),
        }
    }
}

impl<T: Into<Atom>> From<T> for Value<'_> {
    fn from(atom: T) -> Self {
        Value::Atom(atom.into())
    }
}

impl<'a> Ty<'a> {
    pub fn scalar(prim: Prim) -> Self {
        Ty::Leaf(Type::Scalar(prim).into())
    }

    /// How many axes can be indexed.
    pub fn rank(&self) -> usize {
        match self {
            Ty::Leaf(slot) => slot.ty.rank(),
            Ty::Tuple(rank, _) | Ty::Unknown(rank, _) => *rank,
            Ty::Function | Ty::Other(_) => 0,
        }
    }

    /// The type with leading axes added or, if it has them, removed.
    pub fn with_axes(&self, axes: isize) -> Self {
        let rank = self.rank().saturating_add_signed(axes);
        match self {
            Ty::Leaf(slot) if axes != 0 => Ty::Leaf(slot.with_rank(rank)),
            Ty::Tuple(_, parts) => Ty::Tuple(rank, parts.iter().map(|part| part.with_axes(axes)).collect()),
            Ty::Unknown(_, name) => Ty::Unknown(rank, name),
            _ => self.clone(),
        }
    }
}

impl<'a> Elaborator<'a> {
    pub(super) fn type_of(&self, value: &Value<'a>) -> Ty<'a> {
        match value {
            Value::Atom(atom) => Ty::Leaf(self.slot(*atom)),
            Value::Tuple(rank, parts) => Ty::Tuple(*rank, parts.iter().map(|part| self.type_of(part)).collect()),
            Value::View(view) => Ty::Leaf(self.slot(view.memory).with_rank(view.shape.len())),
            // A type can be called, to convert to it.
            Value::Function(_) | Value::Type(_) => Ty::Function,
            Value::Text(_) => Ty::Other("text"),
            Value::Combiner(_) => Ty::Other("an operator"),
            Value::Rows(_) => Ty::Other("a shape of rows"),
        }
    }

    pub(super) fn describe(&self, ty: &Ty) -> String {
        let axes = "[]".repeat(ty.rank());
        match ty {
            Ty::Leaf(slot) => match self.bound(*slot) {
                Bound::Exactly(prim) => slot.with_elem(prim).to_string(),
                Bound::Number => format!("{axes}{{number}}"),
                Bound::Integer => format!("{axes}{{integer}}"),
                Bound::Float => format!("{axes}{{float}}"),
            },
            Ty::Tuple(rank, parts) => {
                let mut parts = parts.iter().map(|part| self.describe(&part.with_axes(-(*rank as isize))));
                format!("{axes}({})", parts.join(", "))
            }
            Ty::Unknown(_, name) => format!("{axes}{name}"),
            Ty::Function => "a function".into(),
            Ty::Other(what) => (*what).into(),
        }
    }

    /// The atoms of a value that exists at run time.
    pub(super) fn leaves(&self, value: &Value<'a>) -> Result<Vec<Atom>> {
        let (mut atoms, mut rest) = (Vec::new(), vec![value]);
        while let Some(value) = rest.pop() {
            match value {
                Value::Atom(atom) => atoms.push(self.known(*atom)),
                Value::Tuple(_, parts) => rest.extend(parts.iter().rev()),
                Value::View(_) => return self.fail("a row, or a shared or private array, can only be indexed"),
                _ => return self.expected("a scalar, an array or a tuple", value),
            }
        }
        Ok(atoms)
    }

    pub(super) fn all_leaves(&self, values: &[Value<'a>]) -> Result<Vec<Atom>> {
        values.iter().map(|value| self.leaves(value)).flatten_ok().collect()
    }

    /// The components of an array that has at least this many axes.
    pub(super) fn arrays(&self, value: &Value<'a>, rank: usize) -> Result<Vec<Var>> {
        if self.type_of(value).rank() < rank {
            return self.expected(
                &if rank == 1 { "an array".into() } else { format!("an array of {rank} or more axes") },
                value,
            );
        }
        Ok(self.leaves(value)?.into_iter().filter_map(Atom::var).collect())
    }

    /// An atom whose type passes a test.
    pub(super) fn atom(&self, value: &Value<'a>, what: &str, test: fn(Type) -> bool) -> Result<Atom> {
        match value {
            Value::Atom(atom) if test(self.slot(*atom).ty) => Ok(self.known(*atom)),
            _ => self.expected(what, value),
        }
    }

    /// A variable whose type passes a test that no scalar passes.
    pub(super) fn var(&self, value: &Value<'a>, what: &str, test: fn(Type) -> bool) -> Result<Var> {
        Ok(self.atom(value, what, test)?.var().expect("only scalars are constants"))
    }

    pub(super) fn scalar_of(&mut self, prim: Prim, value: &Value<'a>) -> Result<Atom> {
        self.expect(&Ty::scalar(prim), value)?;
        self.atom(value, "a scalar", Type::is_scalar)
    }

    pub(super) fn i64(&mut self, value: &Value<'a>) -> Result<Atom> {
        self.scalar_of(Prim::I64, value)
    }

    pub(super) fn i64s(&mut self, values: &[Value<'a>]) -> Result<Vec<Atom>> {
        values.iter().map(|value| self.i64(value)).collect()
    }

    /// A constant that is part of an operation, such as the number of an axis.
    pub(super) fn below(&mut self, limit: usize, value: &Value<'a>) -> Result<usize> {
        let number = self.i64(value)?.integer().filter(|number| (0..limit as i128).contains(number));
        number
            .map(|number| number as usize)
            .ok_or_else(|| self.error(format!("expected a constant from 0 and below {limit}")))
    }

    pub(super) fn text(&self, value: &Value<'a>) -> Result<String> {
        if let Value::Text(text) = value { Ok((*text).into()) } else { self.expected("text in quotes", value) }
    }

    /// The scalar type that a value names.
    pub(super) fn named_type(&self, value: &Value<'a>) -> Result<Slot> {
        match value {
            Value::Type(ty) => self.scalar_type(ty),
            _ => self.expected("a scalar type", value),
        }
    }

    pub(super) fn scalar_type(&self, ty: &Ty) -> Result<Slot> {
        match ty {
            Ty::Leaf(slot) if slot.ty.is_scalar() => Ok(*slot),
            _ => self.fail(format!("expected a scalar type, found {}", self.describe(ty))),
        }
    }
}

/// The components of a tuple, or else the value itself.
pub fn parts<'v, 'a>(value: &'v Value<'a>) -> &'v [Value<'a>] {
    if let Value::Tuple(0, parts) = value { parts } else { std::slice::from_ref(value) }
}
