//! The operations of procedures on memory and vectors.

use std::rc::Rc;

use super::array::Array;
use super::broken;
use super::machine::{Datum, Frame, Machine};
use super::memory::Memory;
use crate::error::{Code, Result};
use crate::ir::{AtomicOp, Op, Prim, ScalarOp, Space, Statement, Type};

impl<'p> Machine<'p> {
    pub fn procedure_value(&mut self, frame: &Frame<'p>, statement: &'p Statement, ty: Type) -> Result<Datum> {
        Ok(match &statement.op {
            Op::MemoryOf(array) => Datum::Memory(frame.memory(*array).clone()),
            Op::ArrayOf { memory, shape } => {
                Array::dense(frame.memory(*memory).clone(), 0, &frame.sizes(shape))?.into()
            }
            Op::Alloc { space, elem, count } => {
                Datum::Memory(self.allocate(statement, *space, *elem, frame.size(*count))?)
            }
            Op::Table(values) => {
                let memory = Memory::new(ty.elem(), values.len() as i64, &self.limits)?;
                (0..).zip(values).try_for_each(|(offset, &value)| memory.store(offset, value))?;
                Datum::Memory(memory)
            }
            Op::Load { memory, offset, .. } => {
                let (memory, offset) = (frame.memory(*memory), frame.size(*offset));
                if let Type::Vector { lanes, .. } = ty {
                    self.check_access(memory, offset, lanes.into())?;
                    Datum::Vector((offset..).take(lanes.into()).map(|at| memory.load(at)).collect::<Result<_>>()?)
                } else {
                    Datum::Scalar(memory.load(offset)?)
                }
            }
            Op::Pack(lanes) => Datum::Vector(lanes.iter().map(|&lane| frame.scalar(lane)).collect()),
            Op::Lane { vector, lane } => Datum::Scalar(frame.get(*vector).lanes()[*lane]),
            Op::Query(query) => self.query(frame, *query).into(),
            Op::Atomic { op, memory, offset, value } => {
                let (memory, offset, value) = (frame.memory(*memory), frame.size(*offset), frame.scalar(*value));
                let old = memory.load(offset)?;
                memory.store(offset, combiner(*op).map_or(value, |op| op.evaluate(&[old, value])))?;
                Datum::Scalar(old)
            }
            Op::CompareExchange { memory, offset, expected, value } => {
                let (memory, offset) = (frame.memory(*memory), frame.size(*offset));
                let old = memory.load(offset)?;
                if old == frame.scalar(*expected) {
                    memory.store(offset, frame.scalar(*value))?;
                }
                Datum::Scalar(old)
            }
            other => unreachable!("{other:?} is not an operation with one result"),
        })
    }

    pub fn effect(&self, frame: &Frame, op: &Op) -> Result<()> {
        match *op {
            Op::Store { memory, offset, value, when, .. } if frame.holds(when) => {
                let (memory, offset, value) = (frame.memory(memory), frame.size(offset), frame.get(value));
                self.check_access(memory, offset, value.lanes().len() as i64)?;
                value.lanes().iter().zip(offset..).try_for_each(|(&lane, at)| memory.store(at, lane))
            }
            Op::Transfer { to, to_offset, from, from_offset, count } => {
                let count = frame.size(count);
                frame.memory(to).copy_from(
                    frame.size(to_offset),
                    frame.memory(from),
                    frame.size(from_offset),
                    count,
                )?;
                self.limits.spend(count as usize / 16)
            }
            Op::Retain(var) => frame.memory(var).retain(),
            Op::Release(var) => frame.memory(var).release(),
            // Every write is visible at once.
            Op::Fence | Op::Store { .. } => Ok(()),
            ref other => unreachable!("{other:?} is not an effect"),
        }
    }

    fn check_access(&self, memory: &Memory, offset: i64, lanes: i64) -> Result<()> {
        if self.thread_block.is_some() && offset % lanes != 0 {
            return Err(broken(Code::Crashed, format!("a vector of {lanes} lanes is not aligned at offset {offset}")));
        }
        memory.span(offset, lanes).map(drop)
    }

    fn allocate(&mut self, statement: &'p Statement, space: Space, elem: Prim, count: i64) -> Result<Rc<Memory>> {
        let new = || Memory::new(elem, count, &self.limits);
        match (space, &mut self.thread_block) {
            (Space::Shared, Some(block)) => block.shared_memory(statement, self.settings.shared_bytes, new),
            // A launch takes its global memory from an arena, which needs no counts.
            (Space::Global, None) => {
                let memory = new()?;
                memory.start_counting();
                if self.settings.counted {
                    self.allocations.push((memory.clone(), &statement.origin));
                }
                Ok(memory)
            }
            _ => new(),
        }
    }

    /// Drops the references that the caller and the context hold after a call, which must be all that there are.
    pub fn check_counts<'a>(&'a self, held: impl Iterator<Item = &'a Datum>) -> Result<()> {
        let held: Vec<_> = held.chain(self.constants.values().flatten()).filter_map(Datum::memory).collect();
        if held.iter().any(|memory| memory.release().is_err()) {
            return Err(broken(Code::Crashed, "an argument, result or constant has too few references after the call"));
        }
        let allocated = self.allocations.iter().map(|(memory, origin)| (memory, *origin));
        match allocated
            .chain(held.into_iter().map(|memory| (memory, &None)))
            .find(|(memory, _)| memory.references() > 0)
        {
            Some((memory, origin)) => {
                let message = format!("memory of {} {} is never released", memory.count, memory.elem);
                Err(broken(Code::Crashed, message).at(origin))
            }
            None => Ok(()),
        }
    }
}

fn combiner(op: AtomicOp) -> Option<ScalarOp> {
    match op {
        AtomicOp::Add => Some(ScalarOp::Add),
        AtomicOp::Min => Some(ScalarOp::Min),
        AtomicOp::Max => Some(ScalarOp::Max),
        AtomicOp::And => Some(ScalarOp::And),
        AtomicOp::Or => Some(ScalarOp::Or),
        AtomicOp::Xor => Some(ScalarOp::Xor),
        AtomicOp::Exchange => None,
    }
}
