//! Makes and rearranges arrays. An operation on an array of tuples is one on each component.

use itertools::Itertools;

use super::Elaborator;
use super::builtin::ArrayFunction;
use super::infer::Slot;
use super::value::Value;
use crate::error::Result;
use crate::ir::{Atom, Failure, Op, ScalarOp, Var};

impl<'a> Elaborator<'a> {
    pub(super) fn array_function(&mut self, function: ArrayFunction, args: &[Value<'a>]) -> Result<Value<'a>> {
        use ArrayFunction::*;
        match (function, args) {
            (Zip, [_, _, ..]) => self.common_length(args, "zip").map(|_| Value::Tuple(1, args.to_vec())),
            (Zip, _) => self.usage(function, "array, array..."),
            (Unzip, [Value::Tuple(1.., parts)]) => Ok(Value::Tuple(0, parts.clone())),
            (Unzip, [other]) => self.expected("an array of tuples", other),
            (Transpose, [array]) => self.permute(array, &[1, 0]),
            (Permute, [array, order @ ..]) if !order.is_empty() => {
                let order = order.iter().map(|axis| self.below(order.len(), axis)).collect::<Result<Vec<_>>>()?;
                if order.iter().all_unique() {
                    self.permute(array, &order)
                } else {
                    self.fail("an axis is named twice")
                }
            }
            (Permute, _) => self.usage(function, "array, axis..."),
            (Reshape, [array, shape @ ..]) if !shape.is_empty() => {
                let (rank, shape) = (self.type_of(array).rank().max(1), self.i64s(shape)?);
                if !self.context.core {
                    self.check_sizes(&shape)?;
                    let old = (0..rank).map(|axis| self.length(array, axis)).collect::<Result<Vec<_>>>()?;
                    let counts = [self.count(&old)?, self.count(&shape)?];
                    self.same_shape(
                        &counts[..1],
                        &counts[1..],
                        Failure::Size,
                        "the number of elements in the new shape",
                    )?;
                }
                self.reshape(array, rank, &shape)
            }
            (Reshape, _) => self.usage(function, "array, size..."),
            (Flatten, [array]) => {
                let sizes = [self.length(array, 1)?, self.length(array, 0)?];
                let length = self.scalar(ScalarOp::Mul, &[sizes[1], sizes[0]])?;
                self.reshape(array, 2, &[length])
            }
            (Copy, [value]) => self.map_leaves(value, |this, atom| match atom {
                Atom::Var(array) if this.slot(array).ty.rank() > 0 => Ok(this.copy(array).into()),
                _ => Ok(atom),
            }),
            (Opaque, [value]) => self.map_leaves(value, |this, atom| {
                let result = this.emit(this.slot(atom), Op::Opaque(atom));
                this.track_unknown(&[result]);
                Ok(result.into())
            }),
            (Scratch, [elem, shape @ ..]) if !shape.is_empty() => {
                let (elem, shape) = (self.named_type(elem)?, self.i64s(shape)?);
                self.check_sizes(&shape)?;
                self.scratch(elem, shape).map(Value::Atom)
            }
            (Scratch, _) => self.usage(function, "type, size..."),
            (ScratchLike, [model, length]) => {
                let length = self.i64(length)?;
                self.arrays(model, 1)?;
                self.check_sizes(&[length])?;
                self.map_leaves(model, |this, model| {
                    let shape = std::iter::once(length).chain(this.shape(model, 1)).collect();
                    this.scratch(this.slot(model).with_rank(0), shape)
                })
            }
            (ScratchLike, _) => self.usage(function, "array, length"),
            (Unzip | Transpose | Flatten | Copy | Opaque, _) => self.usage(function, "array"),
        }
    }

    fn map_leaves(
        &mut self,
        value: &Value<'a>,
        mut each: impl FnMut(&mut Self, Atom) -> Result<Atom>,
    ) -> Result<Value<'a>> {
        let atoms = self.leaves(value)?.into_iter().map(|atom| each(self, atom)).collect::<Result<Vec<_>>>()?;
        Ok(value.rebuild(&mut atoms.into_iter(), 0))
    }

    /// The length that one or more arrays must share.
    pub(super) fn common_length(&mut self, arrays: &[Value<'a>], function: &str) -> Result<Atom> {
        let length = self.length(&arrays[0], 0)?;
        for (position, array) in arrays.iter().enumerate().skip(1) {
            let what = format!("the length of array {} of `{function}`", position + 1);
            let found = self.length(array, 0)?;
            self.same_shape(&[length], &[found], Failure::Size, &what)?;
        }
        Ok(length)
    }

    pub(super) fn copy(&mut self, array: Var) -> Var {
        let copy = self.emit(self.slot(array), Op::Copy(array));
        self.track_like(copy, array.into());
        copy
    }

    fn scratch(&mut self, elem: Slot, shape: Vec<Atom>) -> Result<Atom> {
        let array =
            self.emit(self.array_of(elem, shape.len())?, Op::Scratch { elem: elem.ty.elem(), shape: shape.clone() });
        self.track(array, |_, axis| Some(shape[axis]));
        Ok(array.into())
    }

    /// Reorders the leading axes.
    fn permute(&mut self, value: &Value<'a>, leading: &[usize]) -> Result<Value<'a>> {
        let mut views = self.arrays(value, leading.len())?.into_iter().map(|array| {
            let order: Vec<usize> = leading.iter().copied().chain(leading.len()..self.slot(array).ty.rank()).collect();
            let view = self.emit(self.slot(array), Op::Transpose { array, order: order.clone() });
            self.track(view, |this, axis| Some(this.size(array, order[axis])));
            self.facts_mut(view).base = Some(self.base(array));
            view.into()
        });
        Ok(value.rebuild(&mut views, 0))
    }

    /// Replaces some leading axes with others.
    fn reshape(&mut self, value: &Value<'a>, axes: usize, leading: &[Atom]) -> Result<Value<'a>> {
        let mut views = Vec::new();
        for array in self.arrays(value, axes)? {
            let shape = [leading, &self.shape(array, axes)].concat();
            let slot = self.array_of(self.slot(array).with_rank(0), shape.len())?;
            let view = self.emit(slot, Op::Reshape { array, shape: shape.clone() });
            self.track(view, |_, axis| Some(shape[axis]));
            self.facts_mut(view).base = Some(self.base(array));
            views.push(view.into());
        }
        Ok(value.rebuild(&mut views.into_iter(), leading.len() as isize - axes as isize))
    }

    pub(super) fn stack(&mut self, rows: &[Value<'a>]) -> Result<Value<'a>> {
        self.only_in_array_functions("an array literal")?;
        let Some(first) = rows.first() else {
            if self.context.core {
                return self.fail("an array literal cannot be empty: write `scratch(type, 0)`");
            }
            let number = self.number("0")?;
            return self.scratch(self.slot(number), vec![0.into()]).map(Value::Atom);
        };
        let (ty, models) = (self.type_of(first), self.leaves(first)?);
        let mut columns = vec![Vec::with_capacity(rows.len()); models.len()];
        for row in rows {
            self.expect(&ty, row)?;
            let atoms = self.leaves(row)?;
            self.check_shapes(&models, &atoms, "a row of this array")?;
            columns.iter_mut().zip(atoms).for_each(|(column, atom)| column.push(atom));
        }
        let mut arrays = Vec::new();
        for (model, column) in models.into_iter().zip(columns) {
            let array = self.emit(self.array_of(self.slot(model), 1)?, Op::Stack(column));
            self.track(array, |this, axis| match axis {
                0 => Some((rows.len() as i64).into()),
                _ => Some(this.size(model.var()?, axis - 1)),
            });
            arrays.push(array.into());
        }
        Ok(first.rebuild(&mut arrays.into_iter(), 1))
    }
}
