//! What only procedures can do: use memory and vectors, and launch kernels.

use std::rc::Rc;

use super::Elaborator;
use super::builtin::{Builtin, MemoryFunction, Parallel};
use super::infer::{Bound, Slot};
use super::value::{Ty, Value, View, parts};
use crate::error::Result;
use crate::front::syntax::{self, TypeKind};
use crate::ir::{Access, Atom, Axis, Block, Op, Prim, Query, ScalarOp, Space, Type, Var};

impl<'a> Elaborator<'a> {
    pub(super) fn procedural(&mut self, builtin: Builtin, args: &[Value<'a>]) -> Result<Value<'a>> {
        let (slot, op) = match (builtin, args) {
            (Builtin::Memory(function), _) => return self.memory_function(function, args),
            (Builtin::Parallel(function), _) => return self.parallel_function(function, args),
            (Builtin::Alloc(space), [elem, count]) => {
                let (elem, count) = (self.named_type(elem)?, self.i64(count)?);
                let count = self.allocated(space, &[count])?;
                return Ok(self.alloc(space, elem, count).into());
            }
            (Builtin::Alloc(_), _) => return self.usage(builtin, "type, count"),
            (Builtin::Load(access), [memory, offset, lanes @ ..]) if lanes.len() <= 1 => {
                let (memory, offset) = (self.memory(memory)?, self.i64(offset)?);
                let lanes = lanes.first().map(|lanes| self.below(65, lanes)).transpose()?;
                (self.slot(memory).with_lanes(lanes.map(|lanes| lanes as u8)), Op::Load { memory, offset, access })
            }
            (Builtin::Load(_), _) => return self.usage(builtin, "memory, offset[, lanes]"),
            (Builtin::Store(access), [memory, offset, value, when @ ..]) if when.len() <= 1 => {
                let (memory, offset) = (self.memory(memory)?, self.i64(offset)?);
                let when = when.first().map_or(Ok(true.into()), |when| self.scalar_of(Prim::Bool, when))?;
                let lanes = if let Value::Atom(atom) = value { self.slot(*atom).lanes() } else { None };
                let value = self.stored(memory, lanes, value)?;
                return self.perform(Op::Store { memory, offset, value, when, access });
            }
            (Builtin::Store(_), _) => return self.usage(builtin, "memory, offset, value[, when]"),
            (Builtin::Atomic(op), [target, offset, value]) => {
                let (memory, offset) = self.address(target, offset)?;
                (
                    self.slot(memory).with_rank(0),
                    Op::Atomic { op, memory, offset, value: self.stored(memory, None, value)? },
                )
            }
            (Builtin::Atomic(_), _) => return self.usage(builtin, "memory, offset, value"),
            (Builtin::Forall(level), [count, function]) => {
                let (count, index) = (self.i64(count)?, self.fresh(Type::I64));
                let body = self.effects(function, vec![index.into()])?;
                return self.perform(Op::Forall { level, index, count, body });
            }
            (Builtin::Forall(_), _) => return self.usage(builtin, "count, |index| { ... }"),
            (Builtin::Shuffle(from), [value, lane]) => {
                let value = self.atom(value, "a scalar", Type::is_scalar)?;
                (self.slot(value), Op::Shuffle { from, value, lane: self.i64(lane)? })
            }
            (Builtin::Shuffle(_), _) => return self.usage(builtin, "value, lane"),
            (Builtin::Barrier(group), []) => return self.perform(Op::Barrier(group)),
            _ => return self.usage(builtin, ""),
        };
        Ok(self.emit(slot, op).into())
    }

    fn memory_function(&mut self, function: MemoryFunction, args: &[Value<'a>]) -> Result<Value<'a>> {
        use MemoryFunction::*;
        let var = match (function, args) {
            (MemoryOf, [Value::View(view)]) if view.offset == 0.into() => view.memory,
            (MemoryOf, [array]) => self.memory_of(self.var(array, "a whole array", |ty| ty.rank() > 0)?),
            (MemoryOf, _) => return self.usage(function, "array"),
            (ArrayOf, [memory, shape @ ..]) if !shape.is_empty() => {
                let (memory, shape) = (self.memory(memory)?, self.i64s(shape)?);
                self.check_sizes(&shape)?;
                self.array_in(memory, shape)?
            }
            (ArrayOf, _) => return self.usage(function, "memory, size..."),
            (Table, [_, ..]) => {
                let (elem, atoms) = self.alike(args)?;
                let prim = self.bound(elem).default();
                self.narrow(elem, Bound::Exactly(prim));
                let values = atoms.into_iter().map(|atom| self.known(atom).constant()).collect::<Option<_>>();
                let values = values.ok_or_else(|| self.error("a table holds only constants"))?;
                self.emit(Type::Memory { elem: prim, space: Space::Constant }, Op::Table(values))
            }
            (Table, _) => return self.usage(function, "constant..."),
            (Transfer, [to, to_offset, from, from_offset, count]) => {
                let (to, from) = (self.memory(to)?, self.memory(from)?);
                self.check_writable(to)?;
                let (to_offset, from_offset, count) = (self.i64(to_offset)?, self.i64(from_offset)?, self.i64(count)?);
                return self.perform(Op::Transfer { to, to_offset, from, from_offset, count });
            }
            (Transfer, _) => return self.usage(function, "to, offset, from, offset, count"),
            (Retain | Release, [counted]) => {
                let var = self
                    .var(counted, "memory or an array", |ty| matches!(ty, Type::Memory { .. } | Type::Array { .. }))?;
                return self.perform(if function == Retain { Op::Retain(var) } else { Op::Release(var) });
            }
            (Retain | Release, _) => return self.usage(function, "memory"),
            (Pack, _) if (2..=64).contains(&args.len()) => {
                let (elem, atoms) = self.alike(args)?;
                self.emit(elem.with_lanes(Some(args.len() as u8)), Op::Pack(atoms))
            }
            (Pack, _) => return self.usage(function, "scalar, scalar..."),
            (Lane, [vector, lane]) => {
                let vector = self.var(vector, "a vector", |ty| matches!(ty, Type::Vector { .. }))?;
                let lane = self.below(self.slot(vector).lanes().unwrap_or(0).into(), lane)?;
                self.emit(self.slot(vector).with_lanes(None), Op::Lane { vector, lane })
            }
            (Lane, _) => return self.usage(function, "vector, lane"),
            (CompareExchange, [target, offset, expected, value]) => {
                let (memory, offset) = self.address(target, offset)?;
                let (expected, value) = (self.stored(memory, None, expected)?, self.stored(memory, None, value)?);
                self.emit(self.slot(memory).with_rank(0), Op::CompareExchange { memory, offset, expected, value })
            }
            (CompareExchange, _) => return self.usage(function, "memory, offset, expected, value"),
        };
        Ok(var.into())
    }

    fn parallel_function(&mut self, function: Parallel, args: &[Value<'a>]) -> Result<Value<'a>> {
        use Parallel::*;
        let query = match (function, args) {
            (Measure, [name, body]) => {
                let name = self.text(name)?;
                let (body, value) = self.nested(|this| this.call(body, Vec::new()))?;
                return Ok(self.emit_like(&value, self.leaves(&value)?, Op::Measure { name, body }));
            }
            (Measure, _) => return self.usage(function, "\"name\", || { ... }"),
            (Launch, [name, blocks, threads, body]) => {
                let (name, blocks, threads) = (self.text(name)?, self.grid(blocks)?, self.grid(threads)?);
                let builder = &self.state.builder;
                self.state.launch = Some((builder.open.len(), Var(builder.vars.count() as u32)));
                let body = self.effects(body, Vec::new())?;
                self.state.launch = None;
                return self.perform(Op::Launch { name, blocks, threads, body });
            }
            (Launch, _) => return self.usage(function, "\"name\", blocks, threads, || { ... }"),
            (Guard, [body, fallback @ ..]) => {
                let (body, value) = self.nested(|this| this.call(body, Vec::new()))?;
                let (slots, fallback): (Vec<_>, _) =
                    (body.results.iter().map(|&result| self.slot(result)).collect(), self.all_leaves(fallback)?);
                self.expect_flat(slots, &fallback, "the fallback")?;
                return Ok(self.emit_like(&value, fallback.clone(), Op::Guard { body, fallback }));
            }
            (Guard, _) => return self.usage(function, "|| { ... }, fallback..."),
            (Fence, []) => return self.perform(Op::Fence),
            (ThreadIndex, [axis]) => Query::ThreadIndex(self.below(3, axis)? as u8),
            (BlockIndex, [axis]) => Query::BlockIndex(self.below(3, axis)? as u8),
            (BlockSize, [axis]) => Query::BlockSize(self.below(3, axis)? as u8),
            (GridSize, [axis]) => Query::GridSize(self.below(3, axis)? as u8),
            (ThreadIndex | BlockIndex | BlockSize | GridSize, _) => return self.usage(function, "axis"),
            (WarpWidth, []) => Query::WarpWidth,
            (Cores, []) => Query::Cores,
            (DeviceThreads, []) => Query::DeviceThreads,
            (SharedBytes, []) => Query::SharedBytes,
            (Fence | WarpWidth | Cores | DeviceThreads | SharedBytes, _) => return self.usage(function, ""),
        };
        Ok(self.emit(Type::I64, Op::Query(query)).into())
    }

    /// Writes an operation whose results are like a value, which has leaves like these.
    fn emit_like(&mut self, model: &Value<'a>, leaves: Vec<Atom>, op: Op) -> Value<'a> {
        let results = self.fresh_like(&leaves);
        self.emit_all(&results, op);
        self.track_unknown(&results);
        model.rebuild(&mut results.into_iter().map(Atom::from), 0)
    }

    /// A block that calls a function for its effects alone.
    fn effects(&mut self, function: &Value<'a>, args: Vec<Value<'a>>) -> Result<Block> {
        Ok(self.nested(|this| this.call(function, args).map(|_| Value::UNIT))?.0)
    }

    fn grid(&mut self, sizes: &Value<'a>) -> Result<[Atom; 3]> {
        let sizes = self.i64s(parts(sizes))?;
        self.check_sizes(&sizes)?;
        if !(1..=3).contains(&sizes.len()) {
            return self.fail("a launch has one, two or three axes");
        }
        Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1.into())))
    }

    /// One or more scalars, and the type that they must share.
    fn alike(&mut self, values: &[Value<'a>]) -> Result<(Slot, Vec<Atom>)> {
        let slot = self.slot(self.atom(&values[0], "a scalar", Type::is_scalar)?);
        values.iter().try_for_each(|value| self.expect(&Ty::Leaf(slot), value))?;
        Ok((slot, self.all_leaves(values)?))
    }

    fn memory(&self, value: &Value<'a>) -> Result<Var> {
        self.var(value, "memory", |ty| matches!(ty, Type::Memory { .. }))
    }

    /// A value that is to be written to memory.
    fn stored(&mut self, memory: Var, lanes: Option<u8>, value: &Value<'a>) -> Result<Atom> {
        self.check_writable(memory)?;
        self.expect(&Ty::Leaf(self.slot(memory).with_lanes(lanes)), value)?;
        Ok(self.leaves(value)?[0])
    }

    pub(super) fn check_writable(&self, memory: Var) -> Result<()> {
        if self.facts(memory).read_only { self.fail("cannot write to a parameter that is not `mut`") } else { Ok(()) }
    }

    /// Memory and an offset as they are, or an array of one axis and an index, which is checked.
    fn address(&mut self, target: &Value<'a>, offset: &Value<'a>) -> Result<(Var, Atom)> {
        if self.type_of(target).rank() != 1 {
            return Ok((self.memory(target)?, self.i64(offset)?));
        }
        let index = self.checked_index(target, offset)?;
        self.locate(target, &[index]).map(|view| (view.memory, view.offset))
    }

    /// Checks a shape and counts its elements. For shared memory, that is done ahead of the launch, which must know.
    fn allocated(&mut self, space: Space, shape: &[Atom]) -> Result<Atom> {
        let Some((depth, first)) = self.state.launch.filter(|_| space == Space::Shared && !self.context.core) else {
            return self.check_sizes(shape).and_then(|()| self.count(shape));
        };
        let inside = self.state.builder.open.split_off(depth);
        let shape = shape.iter().map(|&size| self.hoist(size, first)).collect::<Option<Vec<_>>>();
        let shape = shape.ok_or_else(|| self.error("the size of shared memory must be known before the launch"))?;
        let count = self.check_sizes(&shape).and_then(|()| self.count(&shape));
        self.state.builder.open.extend(inside);
        count
    }

    fn alloc(&mut self, space: Space, elem: Slot, count: Atom) -> Var {
        let prim = elem.ty.elem();
        self.emit(Slot { ty: Type::Memory { elem: prim, space }, ..elem }, Op::Alloc { space, elem: prim, count })
    }

    fn array_in(&mut self, memory: Var, shape: Vec<Atom>) -> Result<Var> {
        let slot = self.array_of(self.slot(memory).with_rank(0), shape.len())?;
        let array = self.emit(slot, Op::ArrayOf { memory, shape: shape.clone() });
        self.facts_mut(array).memory = (!self.context.core).then_some(memory);
        self.track(array, |_, axis| Some(shape[axis]));
        Ok(array)
    }

    pub(super) fn local_array(&mut self, space: &str, ty: &'a syntax::Type) -> Result<Value<'a>> {
        let Some(space) = space.parse().ok().filter(|&space| self.state.procedure && space != Space::Constant) else {
            return self.fail("only a `proc` can declare an array, as `global`, `shared` or `private`");
        };
        let (mut shape, mut inner) = (Vec::new(), ty);
        while let TypeKind::Array { size: Some(size), of } = &inner.kind {
            shape.push(self.evaluate_then(size, Self::i64)?);
            inner = of;
        }
        let elem = match self.resolve(inner)? {
            Ty::Leaf(slot) if slot.ty.is_scalar() && !shape.is_empty() => slot,
            _ => return self.at(ty, |this| this.fail("expected an array of scalars, with a size for each axis")),
        };
        self.array_of(elem, shape.len())?;
        let count = self.allocated(space, &shape)?;
        let memory = self.alloc(space, elem, count);
        if space == Space::Global {
            return self.array_in(memory, shape).map(Value::from);
        }
        Ok(Value::View(Rc::new(View { memory, offset: 0.into(), shape })))
    }

    /// The part of an array at some indices.
    fn locate(&mut self, array: &Value<'a>, slice: &[Axis]) -> Result<View> {
        let (memory, base, shape) = match array {
            Value::View(view) => (view.memory, view.offset, view.shape.clone()),
            _ => {
                let array = self.var(array, "an array of scalars", |ty| ty.rank() > 0)?;
                (self.memory_of(array), 0.into(), self.shape(array, 0))
            }
        };
        let mut offset = Atom::from(0);
        for (axis, &size) in shape.iter().enumerate() {
            if offset != 0.into() {
                offset = self.scalar(ScalarOp::Mul, &[offset, size])?;
            }
            match slice.get(axis) {
                Some(&Axis::At(index)) => offset = self.plus(offset, index)?,
                Some(Axis::Range { .. }) => return self.fail("a range cannot be used as an index in a `proc`"),
                None => {}
            }
        }
        Ok(View { memory, offset: self.plus(base, offset)?, shape: shape[slice.len()..].to_vec() })
    }

    fn plus(&mut self, left: Atom, right: Atom) -> Result<Atom> {
        if left == 0.into() { Ok(right) } else { self.scalar(ScalarOp::Add, &[left, right]) }
    }

    pub(super) fn load_element(&mut self, array: &Value<'a>, slice: &[Axis]) -> Result<Value<'a>> {
        let view = self.locate(array, slice)?;
        if !view.shape.is_empty() {
            return Ok(Value::View(Rc::new(view)));
        }
        let load = Op::Load { memory: view.memory, offset: view.offset, access: Access::Plain };
        Ok(self.emit(self.slot(view.memory).with_rank(0), load).into())
    }

    pub(super) fn store_element(&mut self, array: &Value<'a>, slice: &[Axis], value: &Value<'a>) -> Result<()> {
        let View { memory, offset, shape } = self.locate(array, slice)?;
        if !shape.is_empty() {
            return self.fail("a `proc` assigns one element at a time");
        }
        let value = self.stored(memory, None, value)?;
        self.perform(Op::Store { memory, offset, value, when: true.into(), access: Access::Plain }).map(drop)
    }
}
