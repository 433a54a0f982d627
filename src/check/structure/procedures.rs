//! The operations of procedures.

use itertools::Itertools;

use super::{Checked, Checker, ensure, same_types};
use crate::check::placement::Side;
use crate::ir::*;

impl<'p> Checker<'p, '_> {
    pub(super) fn procedure_operation(&mut self, statement: &'p Statement) -> Checked<Vec<Type>> {
        let ty = match statement.op {
            Op::MemoryOf(array) => {
                self.view(array, statement);
                Type::Memory { elem: self.array("taking memory", array)?.elem(), space: Space::Global }
            }
            Op::ArrayOf { memory, ref shape } => {
                self.view(memory, statement);
                let elem = self.type_of(memory).elem();
                self.expect("making an array", memory, Type::Memory { elem, space: Space::Global })?;
                self.shaped(elem, shape)?
            }
            Op::Alloc { space, elem, count } => self.alloc(space, count).map(|()| Type::Memory { elem, space })?,
            Op::Table(ref values) => {
                let elem = values.first().ok_or("a table must have at least one value")?.ty();
                ensure(values.iter().all(|value| value.ty() == elem), || "a table's values must have one type".into())?;
                Type::Memory { elem, space: Space::Constant }
            }
            Op::Load { memory, offset, access: _ } => {
                let elem = self.element(memory, offset)?;
                let result = statement.results.first().filter(|&&result| self.binding(result).is_ok());
                with_elem(result.map(|&result| self.type_of(result)), elem)
            }
            Op::Pack(ref scalars) => {
                let elem = self.prim("a lane", *scalars.first().ok_or("a vector must have lanes")?)?;
                scalars.iter().try_for_each(|&scalar| self.expect("each lane", scalar, Type::Scalar(elem)))?;
                Type::Vector { elem, lanes: scalars.len().try_into().map_err(|_| "a vector has at most 64 lanes")? }
            }
            Op::Lane { vector, lane } => match self.type_of(vector) {
                Type::Vector { elem, lanes } if lane < lanes.into() => Type::Scalar(elem),
                _ => return Err(self.mismatch("taking a lane", vector, format!("a vector that has lane {lane}"))),
            },
            Op::Query(query) => self.query(query).map(|()| Type::I64)?,
            Op::Shuffle { from: _, value, lane } => {
                self.require(Side::Launch, "a shuffle")?;
                ensure(self.prim("a lane", lane)?.is_integer(), || self.mismatch("a lane", lane, "an integer"))?;
                Type::Scalar(self.prim("a shuffle", value)?)
            }
            Op::Atomic { op, memory, offset, value } => {
                let (ty, floats) = (self.atomic(memory, offset, &[value])?, op == AtomicOp::Add);
                let kinds = if floats { "numbers" } else { "integers" };
                ensure(ty.elem().bytes() >= 4 && (floats || ty.elem().is_integer()), || {
                    self.mismatch("this atomic operation", memory, format!("memory of 32-bit or 64-bit {kinds}"))
                })?;
                ty
            }
            Op::CompareExchange { memory, offset, expected, value } => {
                self.atomic(memory, offset, &[expected, value])?
            }
            Op::Measure { name: _, ref body } => return self.block(body, |_| Ok(())),
            Op::Guard { ref body, ref fallback } => {
                self.require(Side::Launch, "a guard")?;
                let types = self.block(body, |_| Ok(()))?;
                return self.expect_all("the guard's fallback", fallback, &types).map(|()| types);
            }
            ref op => return self.effect(op).map(|()| Vec::new()),
        };
        Ok(vec![ty])
    }

    /// An operation that gives no results.
    fn effect(&mut self, op: &'p Op) -> Checked {
        match *op {
            Op::Store { memory, offset, value, when, access } => {
                let elem = self.element(memory, offset)?;
                self.expect("the value to store", value, with_elem(Some(self.type_of(value)), elem))?;
                self.expect("a condition", when, Type::BOOL)?;
                ensure(access != Access::ReadOnly, || "a store cannot be read-only".into())?;
                self.writable(memory)
            }
            Op::Transfer { to, to_offset, from, from_offset, count } => {
                let elem = self.element(to, to_offset)?;
                let same = self.element(from, from_offset)? == elem;
                ensure(same, || self.mismatch("the source of the transfer", from, format!("memory of {elem}")))?;
                self.expect("a count", count, Type::I64)?;
                self.writable(to)
            }
            Op::Retain(var) | Op::Release(var) => match self.type_of(var) {
                Type::Array { .. } | Type::Memory { space: Space::Global, .. } => Ok(()),
                _ => Err(self.mismatch("counting references", var, "an array or global memory")),
            },
            Op::Launch { name: _, ref blocks, ref threads, ref body } => {
                self.require(Side::Host, "a launch")?;
                ensure(!self.context.on_cores, || "a launch cannot stand in a forall over cores".into())?;
                self.integers("a number of blocks", blocks)?;
                self.integers("a number of threads", threads)?;
                let given = self.block(body, |this| {
                    this.context.launch = Some(this.scope.len());
                    Ok(())
                })?;
                same_types("the body of a launch", &given, &[])
            }
            Op::Forall { level, index, count, ref body } => {
                match level {
                    Level::Core => self.require(Side::Host, "a forall over cores")?,
                    _ => self.require(Side::Launch, "a forall over blocks, warps or threads")?,
                }
                self.expect("a count", count, Type::I64)?;
                let given = self.block(body, |this| {
                    this.context.on_cores = level == Level::Core;
                    this.bind_as("a forall's index", index, Type::I64)
                })?;
                same_types("the body of a forall", &given, &[])
            }
            Op::Barrier(_) => self.require(Side::Launch, "a barrier"),
            Op::Fence => self.require(Side::Launch, "a fence"),
            _ => Err("this operation is only for array functions, but stands in a procedure".into()),
        }
    }

    fn alloc(&mut self, space: Space, count: Atom) -> Checked {
        self.expect("a count", count, Type::I64)?;
        if space == Space::Shared {
            self.require(Side::Launch, "shared memory")?;
        }
        let rule = match (space, count.var()) {
            (Space::Constant, _) => return Err("constant memory cannot be allocated; use a table".into()),
            (Space::Private, Some(_)) => "private memory must be a constant",
            (Space::Shared, Some(var)) if self.position(var)? >= self.context.launch.unwrap_or(0) => {
                "shared memory must be a constant, or be computed outside the launch"
            }
            _ => return Ok(()),
        };
        Err(format!("the size of {rule}, which {} is not", self.name(count)))
    }

    fn query(&mut self, query: Query) -> Checked {
        match query {
            Query::ThreadIndex(axis) | Query::BlockIndex(axis) | Query::BlockSize(axis) | Query::GridSize(axis) => {
                ensure(axis < 3, || format!("a launch has axes 0, 1 and 2, but not {axis}"))?;
                self.require(Side::Launch, "a query about the launch")
            }
            Query::Cores | Query::DeviceThreads | Query::SharedBytes => {
                self.require(Side::Host, "a query about the machine")
            }
            Query::WarpWidth => Ok(()),
        }
    }

    fn atomic(&self, memory: Var, offset: Atom, values: &[Atom]) -> Checked<Type> {
        let elem = self.element(memory, offset)?;
        self.expect_all("an atomic operand", values, &values.iter().map(|_| Type::Scalar(elem)).collect_vec())?;
        self.writable(memory).map(|()| Type::Scalar(elem))
    }

    fn element(&self, memory: Var, offset: Atom) -> Checked<Prim> {
        let Type::Memory { elem, .. } = self.type_of(memory) else {
            return Err(self.mismatch("reading or writing", memory, "memory"));
        };
        self.expect("an offset", offset, Type::I64).map(|()| elem)
    }

    /// Notes that the statement's result is the same memory as `source`.
    fn view(&mut self, source: Var, statement: &Statement) {
        if self.read_only.contains(&source) {
            self.read_only.extend(&statement.results);
        }
    }

    pub(super) fn writable(&self, var: Var) -> Checked {
        let fault = match self.type_of(var) {
            Type::Memory { space: Space::Constant, .. } => "it is constant memory",
            Type::Memory { .. } | Type::Array { .. } if self.read_only.contains(&var) => {
                "it belongs to a constant, or to a parameter that is not marked as consumed"
            }
            _ => return Ok(()),
        };
        Err(format!("cannot write to {}: {fault}", self.name(var)))
    }
}

/// A vector as wide as `model`, if that is one, or else a scalar.
fn with_elem(model: Option<Type>, elem: Prim) -> Type {
    if let Some(Type::Vector { lanes, .. }) = model { Type::Vector { elem, lanes } } else { Type::Scalar(elem) }
}
