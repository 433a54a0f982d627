//! Arrays, as strided views of memory. Consumption is checked before a program runs, so updates write straight through.

use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;

use super::broken;
use super::limits::{Limits, filled};
use super::machine::Datum;
use super::memory::Memory;
use crate::error::{Code, Error, Result};
use crate::ir::{Prim, SIZE_LIMIT};
use crate::value::Value;

/// A view of rank 0 is the place of one element. In an empty array, offset and strides mean nothing and may wrap.
#[derive(Clone, Debug)]
pub struct Array {
    pub memory: Rc<Memory>,
    offset: i64,
    axes: Vec<Extent>,
    stray: Option<Rc<Stray>>,
}

/// Which elements of a view lie outside the array that it was cut from. It is an error only to read or write them.
#[derive(Debug)]
struct Stray {
    message: String,
    /// For each axis, the positions that are inside. `None` if the index of an axis that is gone was outside.
    inside: Option<Vec<Range<i64>>>,
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    size: i64,
    stride: i64,
}

/// An [`Axis`](crate::ir::Axis) with its operands known.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    At(i64),
    Range { start: i64, count: i64, stride: i64 },
}

impl Array {
    pub fn new(elem: Prim, shape: &[i64], limits: &Rc<Limits>) -> Result<Self> {
        Self::dense(Memory::new(elem, element_count(shape)?, limits)?, 0, shape)
    }

    /// The row-major array that starts at an offset.
    pub fn dense(memory: Rc<Memory>, offset: i64, shape: &[i64]) -> Result<Self> {
        let count = element_count(shape)?;
        let offset = if count == 0 { 0 } else { offset };
        memory.span(offset, count)?;
        let mut axes: Vec<_> = shape.iter().map(|&size| Extent { size, stride: 1 }).collect();
        for axis in (1..axes.len()).rev() {
            axes[axis - 1].stride = axes[axis].stride.wrapping_mul(axes[axis].size);
        }
        Ok(Self { memory, offset, axes, stray: None })
    }

    pub fn from_value(value: Value, limits: &Rc<Limits>) -> Result<Self> {
        let charge = limits.charge(value.bytes.len())?;
        let memory = Memory::holding(value.elem, value.bytes, charge);
        memory.start_counting();
        Self::dense(memory, 0, &value.shape.iter().map(|&size| size as i64).collect_vec())
    }

    pub fn to_value(&self) -> Result<Value> {
        self.check_inside()?;
        let elem = self.memory.elem;
        let mut bytes = filled(0, (self.count() as usize).saturating_mul(elem.bytes()))?;
        for (element, offset) in bytes.chunks_exact_mut(elem.bytes()).zip(self.offsets()) {
            element.copy_from_slice(&self.memory.load(offset)?.bits().to_le_bytes()[..elem.bytes()]);
        }
        Ok(Value { elem, shape: self.axes.iter().map(|axis| axis.size as u64).collect(), bytes })
    }

    pub fn size(&self, axis: usize) -> i64 {
        self.axes[axis].size
    }

    pub fn shape(&self) -> Vec<i64> {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    fn count(&self) -> i64 {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.size))
    }

    /// Where each element is, in row-major order.
    fn offsets(&self) -> impl Iterator<Item = i64> {
        (0..self.count()).map(|position| {
            let step = |(offset, rest), axis: &Extent| (offset + rest % axis.size * axis.stride, rest / axis.size);
            self.axes.iter().rev().fold((self.offset, position), step).0
        })
    }

    fn is_contiguous(&self) -> bool {
        let step = |stride: i64, axis: &Extent| {
            (axis.size == 1 || axis.stride == stride).then_some(stride.wrapping_mul(axis.size))
        };
        self.axes.iter().rev().try_fold(1, step).is_some()
    }

    /// Whether it is laid out as procedures expect.
    pub fn is_dense(&self) -> bool {
        self.offset == 0 && self.is_contiguous() && self.stray.is_none()
    }

    /// Fails only for a negative count.
    pub fn slice(&self, cuts: impl Iterator<Item = Cut>) -> Result<Self> {
        let (mut offset, mut axes, mut rest) = (self.offset, Vec::new(), self.axes.iter());
        // Filled only from the first cut that needs it.
        let (mut inside, mut message) = (Vec::new(), self.stray.as_ref().map(|stray| stray.message.clone()));
        let mut any_inside = self.stray.as_ref().is_none_or(|stray| stray.inside.is_some());
        for (axis, (cut, extent)) in cuts.zip(&mut rest).enumerate() {
            let (start, count, stride) = match cut {
                Cut::At(index) => (index, 1, 0),
                Cut::Range { start, count, stride } => (start, count, stride),
            };
            if count < 0 {
                return Err(broken(Code::IndexOutOfBounds, format!("a slice of axis {axis} has the count {count}")));
            }
            let positions = positions_within(self.inside(axis), start, count, stride);
            if message.is_none() && positions != (0..count) {
                let what = match cut {
                    Cut::At(index) => format!("index {index}"),
                    Cut::Range { .. } => format!("the slice of {count} from {start} by {stride}"),
                };
                message = Some(format!("{what} is outside axis {axis} of an array of shape {:?}", self.shape()));
                inside.extend(axes.iter().map(|axis: &Extent| 0..axis.size));
            }
            match cut {
                Cut::At(_) => any_inside &= !positions.is_empty(),
                Cut::Range { .. } => {
                    axes.push(Extent { size: count, stride: stride.wrapping_mul(extent.stride) });
                    inside.extend(message.is_some().then_some(positions));
                }
            }
            offset = offset.wrapping_add(start.wrapping_mul(extent.stride));
        }
        let whole_axes = self.axes.len() - rest.len()..self.axes.len();
        axes.extend(rest);
        let stray = message.and_then(|message| {
            inside.extend(whole_axes.map(|axis| self.inside(axis)));
            let all_inside = any_inside && inside.iter().zip(&axes).all(|(inside, axis)| *inside == (0..axis.size));
            (!all_inside).then(|| Rc::new(Stray { message, inside: any_inside.then_some(inside) }))
        });
        Ok(Self { memory: self.memory.clone(), offset, axes, stray })
    }

    fn inside(&self, axis: usize) -> Range<i64> {
        let known = self.stray.as_ref().and_then(|stray| stray.inside.as_ref());
        known.map_or(0..self.size(axis), |inside| inside[axis].clone())
    }

    /// Comes before reading or writing every element.
    fn check_inside(&self) -> Result<()> {
        match &self.stray {
            Some(stray) if self.count() != 0 => Err(broken(Code::IndexOutOfBounds, &stray.message)),
            _ => Ok(()),
        }
    }

    pub fn row(&self, index: i64) -> Result<Self> {
        self.slice(std::iter::once(Cut::At(index)))
    }

    pub fn transpose(&self, order: &[usize]) -> Self {
        let stray = self.stray.as_ref().map(|stray| {
            let inside = stray.inside.as_ref().map(|inside| order.iter().map(|&axis| inside[axis].clone()).collect());
            Rc::new(Stray { message: stray.message.clone(), inside })
        });
        Self { axes: order.iter().map(|&axis| self.axes[axis]).collect(), memory: self.memory.clone(), stray, ..*self }
    }

    pub fn reshape(&self, shape: &[i64], limits: &Rc<Limits>) -> Result<Self> {
        if element_count(shape)? != self.count() {
            return Err(broken(Code::SizeMismatch, format!("shape {:?} cannot become {shape:?}", self.shape())));
        }
        self.check_inside()?;
        let source = if self.is_contiguous() { self.clone() } else { self.copy(limits)? };
        Self::dense(source.memory, source.offset, shape)
    }

    pub fn copy(&self, limits: &Rc<Limits>) -> Result<Self> {
        self.check_inside()?;
        let copy = Self::new(self.memory.elem, &self.shape(), limits)?;
        copy.copy_from(self, limits)?;
        Ok(copy)
    }

    /// An equal array whose elements each have a place of their own, which a stride of 0 denies them.
    pub fn writable(&self, limits: &Rc<Limits>) -> Result<Self> {
        let repeats = self.axes.iter().any(|axis| axis.stride == 0 && axis.size > 1);
        if repeats { self.copy(limits) } else { Ok(self.clone()) }
    }

    /// The element, at rank 0, or else the view itself.
    pub fn read(self) -> Result<Datum> {
        if !self.axes.is_empty() {
            return Ok(self.into());
        }
        self.check_inside()?;
        self.memory.load(self.offset).map(Datum::Scalar)
    }

    pub fn write(&self, value: &Datum, limits: &Rc<Limits>) -> Result<()> {
        self.check_inside()?;
        let Datum::Array(source) = value else { return self.memory.store(self.offset, value.scalar()) };
        source.check_shape(&self.shape())?;
        if Rc::ptr_eq(&source.memory, &self.memory) {
            self.copy_from(&source.copy(limits)?, limits)
        } else {
            self.copy_from(source, limits)
        }
    }

    pub fn check_shape(&self, shape: &[i64]) -> Result<()> {
        if self.axes.iter().map(|axis| &axis.size).eq(shape) {
            return Ok(());
        }
        Err(broken(Code::SizeMismatch, format!("expected shape {shape:?}, found {:?}", self.shape())))
    }

    fn copy_from(&self, source: &Self, limits: &Limits) -> Result<()> {
        source.check_inside()?;
        if self.is_contiguous() && source.is_contiguous() {
            limits.spend(self.count() as usize / 16)?;
            return self.memory.copy_from(self.offset, &source.memory, source.offset, self.count());
        }
        self.offsets().zip(source.offsets()).try_for_each(|(to, from)| {
            limits.spend(1)?;
            self.memory.store(to, source.memory.load(from)?)
        })
    }
}

/// The positions below `count` at which `start + position * stride` is within the bounds.
fn positions_within(bounds: Range<i64>, start: i64, count: i64, stride: i64) -> Range<i64> {
    if stride == 0 {
        return 0..if bounds.contains(&start) { count } else { 0 };
    }
    let [low, high] = [bounds.start, bounds.end - 1].map(|bound| i128::from(bound) - i128::from(start));
    let (step, (low, high)) = (i128::from(stride).abs(), if stride > 0 { (low, high) } else { (-high, -low) });
    let [first, past] = [low + step - 1, high + step].map(|bound| bound.div_euclid(step).clamp(0, count.into()) as i64);
    first..past
}

fn element_count(shape: &[i64]) -> Result<i64> {
    if shape.iter().any(|&size| size < 0) {
        return Err(broken(Code::SizeMismatch, format!("shape {shape:?} has a negative size")));
    }
    let count = shape.iter().fold(1, |count: i64, &size| count.saturating_mul(size));
    if shape.iter().chain([&count]).any(|&size| size >= SIZE_LIMIT) {
        return Err(Error::new(Code::OutOfMemory, format!("an array of shape {shape:?} is too large")));
    }
    Ok(count)
}
