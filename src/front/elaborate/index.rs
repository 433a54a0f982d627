//! Indexing, slicing and updating.

use super::Elaborator;
use super::infer::Bound;
use super::value::Value;
use crate::error::Result;
use crate::front::syntax::{Expr, ExprKind, Range};
use crate::ir::{Atom, Axis, Failure, Op, Prim, ScalarOp, Type, Var};

/// What a bounds check needs: its conditions, and how the user wrote each index.
#[derive(Default)]
struct Bounds {
    conditions: Vec<Atom>,
    spellings: Vec<String>,
    values: Vec<Atom>,
}

impl<'a> Elaborator<'a> {
    /// Evaluates indices, and checks them against an array.
    pub(super) fn slice(&mut self, array: &Value<'a>, indices: &[&'a Expr]) -> Result<Vec<Axis>> {
        let rank = self.type_of(array).rank();
        if rank < indices.len().max(1) {
            return self.arrays(array, indices.len().max(1)).map(|_| Vec::new());
        }
        let (mut slice, mut bounds) = (Vec::new(), Bounds::default());
        for (axis, index) in indices.iter().enumerate() {
            slice.push(match &index.kind {
                ExprKind::Range(range) => self.at(index, |this| this.range(range, array, axis, &mut bounds))?,
                _ => {
                    let index = self.evaluate_then(index, Self::index)?;
                    self.bound_index(index, array, axis, &mut bounds)?
                }
            });
        }
        self.check_bounds(array, bounds)?;
        Ok(slice)
    }

    /// Checks one index that is evaluated already.
    pub(super) fn checked_index(&mut self, array: &Value<'a>, index: &Value<'a>) -> Result<Axis> {
        let (index, mut bounds) = (self.index(index)?, Bounds::default());
        let axis = self.bound_index(index, array, 0, &mut bounds)?;
        self.check_bounds(array, bounds).map(|()| axis)
    }

    /// An integer of any type, as an `i64`.
    pub(super) fn index(&mut self, value: &Value<'a>) -> Result<Atom> {
        let atom = self.atom(value, "an integer", Type::is_scalar)?;
        if self.narrow(self.slot(atom), Bound::Exactly(Prim::I64)) {
            Ok(self.known(atom))
        } else if self.narrow(self.slot(atom), Bound::Integer) {
            self.convert(ScalarOp::Cast, value, Type::I64.into())
        } else {
            self.expected("an integer", value)
        }
    }

    fn bound_index(&mut self, index: Atom, array: &Value<'a>, axis: usize, bounds: &mut Bounds) -> Result<Axis> {
        if self.context.checked {
            let length = self.length(array, axis)?;
            bounds.conditions.push(self.in_bounds(index, length)?);
            bounds.spellings.push("{}".into());
            bounds.values.push(index);
        }
        Ok(Axis::At(index))
    }

    fn check_bounds(&mut self, array: &Value<'a>, mut bounds: Bounds) -> Result<()> {
        if self.context.checked {
            let (condition, rank) = (self.all(bounds.conditions)?, self.type_of(array).rank());
            for axis in 0..rank {
                bounds.values.push(self.length(array, axis)?);
            }
            let message = format!(
                "Index [{}] out of bounds for array of shape {}.",
                bounds.spellings.join(", "),
                "[{}]".repeat(rank)
            );
            self.require(condition, Failure::Bounds, &message, &bounds.values);
        }
        Ok(())
    }

    fn range(&mut self, range: &'a Range, array: &Value<'a>, axis: usize, bounds: &mut Bounds) -> Result<Axis> {
        use ScalarOp::*;
        let mut part =
            |expr: &'a Option<Expr>| expr.as_ref().map(|expr| self.evaluate_then(expr, Self::index)).transpose();
        let (start, end, count, step) =
            (part(&range.start)?, part(&range.end)?, part(&range.count)?, part(&range.step)?);
        let stride = step.unwrap_or(1.into());
        if end.is_some() && count.is_some() {
            return self.fail("a range has an end or a count, not both");
        }
        if let (Some(start), Some(count), false) = (start, count, self.context.checked) {
            return Ok(Axis::Range { start, count, stride });
        }
        let length = self.length(array, axis)?;
        // A backward range runs between the same limits as a forward one, less one.
        let backward = self.scalar(Lt, &[stride, 0.into()])?;
        let choose = |this: &mut Self, yes, no| match backward.integer() {
            Some(known) => Ok(if known == 1 { yes } else { no }),
            None => this.scalar(Select, &[backward, yes, no]),
        };
        let last = if backward == false.into() { length } else { self.scalar(Sub, &[length, 1.into()])? };
        let start = start.map_or_else(|| choose(self, last, 0.into()), Ok)?;
        let (count, limit, condition) = match count {
            Some(count) => (count, count, self.counted_in_bounds(start, count, stride, length)?),
            None => {
                let end = end.map_or_else(|| choose(self, (-1).into(), length), Ok)?;
                let (low, high) = (choose(self, end, start)?, choose(self, start, end)?);
                let floor = choose(self, (-1).into(), 0.into())?;
                let tests = [
                    (Le, floor, low),
                    (Le, low, high),
                    (Le, high, choose(self, last, length)?),
                    (Ne, stride, 0.into()),
                ];
                let conditions = tests
                    .into_iter()
                    .map(|(op, left, right)| self.scalar(op, &[left, right]))
                    .collect::<Result<Vec<_>>>()?;
                (self.steps(start, end, stride)?, end, self.all(conditions)?)
            }
        };
        let dots = if range.count.is_some() { "..+" } else { ".." };
        bounds.conditions.push(condition);
        bounds.spellings.push(format!("{{}}{dots}{{}}{}", if step.is_some() { " by {}" } else { "" }));
        bounds.values.extend([start, limit].into_iter().chain(step));
        Ok(Axis::Range { start, count, stride })
    }

    /// How many strides it takes to reach or pass the end.
    fn steps(&mut self, start: Atom, end: Atom, stride: Atom) -> Result<Atom> {
        if stride == 1.into() {
            return if start == 0.into() { Ok(end) } else { self.scalar(ScalarOp::Sub, &[end, start]) };
        }
        let back = self.scalar(ScalarOp::Sub, &[start, end])?;
        let rounded_down = self.scalar(ScalarOp::Div, &[back, stride])?;
        self.scalar(ScalarOp::Neg, &[rounded_down])
    }

    fn counted_in_bounds(&mut self, start: Atom, count: Atom, stride: Atom, length: Atom) -> Result<Atom> {
        use ScalarOp::*;
        let strides = self.scalar(Sub, &[count, 1.into()])?;
        let reach = self.scalar(SaturatingMul, &[strides, stride])?;
        let last = self.scalar(Add, &[start, reach])?;
        let conditions =
            [self.scalar(Lt, &[0.into(), count])?, self.in_bounds(start, length)?, self.in_bounds(last, length)?];
        let (inside, empty) = (self.all(conditions)?, self.scalar(Eq, &[count, 0.into()])?);
        self.scalar(Or, &[empty, inside])
    }

    /// Indexes with no checks.
    pub(super) fn select(&mut self, array: &Value<'a>, slice: &[Axis]) -> Result<Value<'a>> {
        if self.state.procedure {
            return self.load_element(array, slice);
        }
        let (mut parts, dropped) = (Vec::new(), dropped_axes(slice));
        for array in self.arrays(array, slice.len())? {
            let slot = self.slot(array);
            let part = self.emit(slot.with_rank(slot.ty.rank() - dropped), Op::Index { array, slice: slice.to_vec() });
            self.track(part, |this, axis| Some(this.slice_shape(array, slice)[axis]));
            self.facts_mut(part).base = Some(self.base(array));
            parts.push(part.into());
        }
        Ok(array.rebuild(&mut parts.into_iter(), -(dropped as isize)))
    }

    fn slice_shape(&mut self, array: Var, slice: &[Axis]) -> Vec<Atom> {
        let counts =
            slice.iter().filter_map(|axis| if let Axis::Range { count, .. } = axis { Some(*count) } else { None });
        counts.chain(self.shape(array, slice.len())).collect()
    }

    pub(super) fn update(&mut self, array: &Value<'a>, slice: &[Axis], value: &Value<'a>) -> Result<Value<'a>> {
        self.only_in_array_functions("an update")?;
        self.expect(&self.type_of(array).with_axes(-(dropped_axes(slice) as isize)), value)?;
        let (arrays, mut values) = (self.arrays(array, 1)?, self.leaves(value)?);
        for (&array, value) in arrays.iter().zip(&mut values) {
            self.check_shape(*value, "the assigned value", |this| this.slice_shape(array, slice))?;
            // A part of the array must be saved before the array is consumed.
            let is_part = |part: &Var| {
                self.slot(*part).ty.rank() > 0 && arrays.iter().any(|&array| self.base(array) == self.base(*part))
            };
            if let Some(part) = value.var().filter(|part| !self.context.core && is_part(part)) {
                *value = self.copy(part).into();
            }
        }
        let mut updated = arrays.into_iter().zip(values).map(|(array, value)| {
            let result = self.emit(self.slot(array), Op::Update { array, slice: slice.to_vec(), value });
            self.track_like(result, array.into());
            result.into()
        });
        Ok(array.rebuild(&mut updated, 0))
    }
}

fn dropped_axes(slice: &[Axis]) -> usize {
    slice.iter().filter(|axis| matches!(axis, Axis::At(_))).count()
}
