//! The first-order array operations.

use super::Translator;
use crate::error::Result;
use crate::front::futhark::syntax::{self, ArrayOp, FlatSlice, Name};
use crate::ir::*;

impl Translator<'_, '_> {
    /// `declared` is the type of the result.
    pub(super) fn array_op(&mut self, op: &ArrayOp, declared: &syntax::Type) -> Result<Atom> {
        let op = match op {
            ArrayOp::Index(array, slice) => Op::Index { array: self.array(*array)?, slice: self.slice(slice)? },
            ArrayOp::Update { array, slice, value, checked } => {
                let (array, slice, value) = (self.array(*array)?, self.slice(slice)?, self.atom(*value)?);
                if *checked { self.checked_update(array, slice, value)? } else { Op::Update { array, slice, value } }
            }
            ArrayOp::Literal(rows) if !rows.is_empty() => Op::Stack(self.atoms(rows)?),
            ArrayOp::Literal(_) | ArrayOp::Scratch if declared.shape.is_empty() => {
                return Ok(Scalar::zero(declared.elem).into());
            }
            ArrayOp::Literal(_) | ArrayOp::Scratch => self.scratch(declared)?,
            ArrayOp::Rearrange(array, order) => Op::Transpose { array: self.array(*array)?, order: order.clone() },
            ArrayOp::Reshape(array) => {
                let array = self.array(*array)?;
                match (self.type_of(array).rank(), declared.shape.len()) {
                    (1, 1) => return Ok(array.into()),
                    (rank, 0) => Op::Index { array, slice: vec![Axis::At(0.into()); rank] },
                    _ => Op::Reshape { array, shape: self.atoms(&declared.shape)? },
                }
            }
            ArrayOp::Replicate(counts, value) if counts.is_empty() => return Ok(self.copy(self.atom(*value)?)),
            ArrayOp::Replicate(counts, value) => {
                let value = self.atom(*value)?;
                return self.generate(&self.atoms(&declared.shape)?, counts.len(), &mut Vec::new(), &|_, _| Ok(value));
            }
            ArrayOp::Iota { count, start, step } => {
                let (start, step) = (self.atom(*start)?, self.atom(*step)?);
                return self.generate(&[self.atom(*count)?], 1, &mut Vec::new(), &|this, index| {
                    let index = this.cast(index[0], declared.elem)?;
                    this.affine(start, index, step)
                });
            }
            ArrayOp::FlatIndex(array, slice) => {
                let (array, shape) = (self.array(*array)?, self.atoms(&declared.shape)?);
                return self.generate(&shape, slice.axes.len(), &mut Vec::new(), &|this, index| {
                    let offset = this.flat_offset(slice, index)?;
                    this.row(array.into(), &[offset])
                });
            }
            ArrayOp::FlatUpdate(array, slice, values) => return self.flat_update(*array, slice, *values),
            ArrayOp::Concat(axis, parts) => return self.concat(*axis, parts, declared),
        };
        Ok(self.builder.value(declared.core(), op).into())
    }

    fn slice(&self, slice: &[syntax::Axis]) -> Result<Vec<Axis>> {
        let axis = |axis: &syntax::Axis| {
            Ok(match *axis {
                syntax::Axis::At(index) => Axis::At(self.atom(index)?),
                syntax::Axis::Range { start, count, stride } => {
                    Axis::Range { start: self.atom(start)?, count: self.atom(count)?, stride: self.atom(stride)? }
                }
            })
        };
        slice.iter().map(axis).collect()
    }

    fn scratch(&self, declared: &syntax::Type) -> Result<Op> {
        Ok(Op::Scratch { elem: declared.elem, shape: self.atoms(&declared.shape)? })
    }

    pub(super) fn copy(&mut self, value: Atom) -> Atom {
        let ty = self.type_of(value);
        value.var().filter(|_| ty.rank() > 0).map_or(value, |array| self.builder.value(ty, Op::Copy(array)).into())
    }

    /// What an array holds at an index of its leading axes.
    pub(super) fn row(&mut self, array: Atom, index: &[Atom]) -> Result<Atom> {
        let (array, ty) = (self.as_array(array)?, self.type_of(array));
        let slice = index.iter().copied().map(Axis::At).collect();
        let ty = Type::array(ty.elem(), ty.rank().saturating_sub(index.len()));
        Ok(self.builder.value(ty, Op::Index { array, slice }).into())
    }

    /// `start + index * step`.
    fn affine(&mut self, start: Atom, index: Atom, step: Atom) -> Result<Atom> {
        let distance = if step.integer() == Some(1) { index } else { self.scalar(ScalarOp::Mul, &[index, step])? };
        if start.integer() == Some(0) { Ok(distance) } else { self.scalar(ScalarOp::Add, &[start, distance]) }
    }

    fn flat_offset(&mut self, slice: &FlatSlice, index: &[Atom]) -> Result<Atom> {
        let start = self.atom(slice.offset)?;
        slice
            .axes
            .iter()
            .zip(index)
            .try_fold(start, |sum, (&(_, stride), &at)| self.affine(sum, at, self.atom(stride)?))
    }

    /// An array of this shape, with one sweep for each of its first `axes` axes. `index` holds the enclosing sweeps'.
    fn generate(
        &mut self,
        shape: &[Atom],
        axes: usize,
        index: &mut Vec<Atom>,
        element: &dyn Fn(&mut Self, &[Atom]) -> Result<Atom>,
    ) -> Result<Atom> {
        let Some((&width, row_shape)) = shape.split_first().filter(|_| index.len() < axes) else {
            return element(self, index);
        };
        let arrays = self.sweep(width, Vec::new(), vec![row_shape.to_vec()], |this, at| {
            index.push(at);
            Ok(vec![this.generate(row_shape, axes, index, element)?])
        })?;
        Ok(arrays[0])
    }

    fn flat_update(&mut self, array: Name, slice: &FlatSlice, values: Name) -> Result<Atom> {
        let (array, values) = (self.array(array)?, self.array(values)?);
        let arrays = self.accumulate(vec![array], 1, None, |this, accumulator| {
            this.write_flat(accumulator, slice, values, &mut Vec::new())
        })?;
        Ok(arrays[0])
    }

    fn write_flat(
        &mut self,
        accumulator: Var,
        slice: &FlatSlice,
        from: Var,
        index: &mut Vec<Atom>,
    ) -> Result<Vec<Atom>> {
        if let Some(&(count, _)) = slice.axes.get(index.len()) {
            return self.sweep(self.atom(count)?, Vec::new(), Vec::new(), |this, at| {
                index.push(at);
                this.write_flat(accumulator, slice, from, index)
            });
        }
        let values = vec![self.row(from.into(), index)?];
        let index = vec![self.flat_offset(slice, index)?];
        Ok(self.push(&[], Op::Contribute { accumulator, index, values }))
    }

    /// An update that does nothing if it is out of bounds.
    fn checked_update(&mut self, array: Var, slice: Vec<Axis>, value: Atom) -> Result<Op> {
        let mut tests = Vec::new();
        for (axis, &part) in slice.iter().enumerate() {
            let size = self.size(array, axis);
            let ends = match part {
                Axis::At(index) => vec![index],
                Axis::Range { start, count, stride } => {
                    let steps = self.scalar(ScalarOp::Sub, &[count, 1.into()])?;
                    vec![start, self.affine(start, steps, stride)?]
                }
            };
            for end in ends {
                tests.extend([self.scalar(ScalarOp::Le, &[0.into(), end])?, self.scalar(ScalarOp::Lt, &[end, size])?]);
            }
        }
        let condition = self.all(&tests)?;
        let then = self.block(|this| Ok(this.push(&[this.type_of(array)], Op::Update { array, slice, value })))?;
        Ok(Op::If { condition, then, otherwise: Block { statements: Vec::new(), results: vec![array.into()] } })
    }

    fn concat(&mut self, axis: usize, parts: &[Name], declared: &syntax::Type) -> Result<Atom> {
        let range = |start, count| Axis::Range { start, count, stride: 1.into() };
        let shape = self.atoms(&declared.shape)?;
        let whole: Vec<_> = shape.into_iter().take(axis).map(|count| range(0.into(), count)).collect();
        let mut array = self.builder.value(declared.core(), self.scratch(declared)?);
        let mut before = None;
        for &part in parts {
            let part = self.array(part)?;
            let start = before.map_or(Ok(0.into()), |(start, count)| self.affine(start, count, 1.into()))?;
            let count = self.size(part, axis);
            let slice = whole.iter().copied().chain([range(start, count)]).collect();
            array = self.builder.value(declared.core(), Op::Update { array, slice, value: part.into() });
            before = Some((start, count));
        }
        Ok(array.into())
    }
}
