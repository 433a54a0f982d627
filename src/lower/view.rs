//! Where an array's elements lie in memory.

use crate::ir::*;
use crate::optimise::folder::Folder;

/// Element `(i, j, ..)` is at `offset + i * stride + j * stride + ..`. With no axes, it is the place of one scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub memory: Var,
    pub offset: Atom,
    pub axes: Vec<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub size: Atom,
    pub stride: Atom,
}

impl View {
    /// Row-major, from the start of the memory.
    pub fn dense(out: &mut Folder, memory: Var, shape: &[Atom]) -> View {
        View::spaced(out, memory, 0.into(), 1.into(), shape)
    }

    /// Row-major, with `spacing` from each element to the next.
    pub fn spaced(out: &mut Folder, memory: Var, offset: Atom, spacing: Atom, shape: &[Atom]) -> View {
        let mut axes: Vec<Extent> = Vec::new();
        for &size in shape.iter().rev() {
            let stride = axes.last().map_or(spacing, |inner| out.mul(inner.stride, inner.size));
            axes.push(Extent { size, stride });
        }
        axes.reverse();
        View { memory, offset, axes }
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn shape(&self) -> Vec<Atom> {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    pub fn is_dense(&self, out: &mut Folder) -> Atom {
        let dense = View::dense(out, self.memory, &self.shape());
        self.has_strides_of(&dense, out)
    }

    pub fn has_strides_of(&self, other: &View, out: &mut Folder) -> Atom {
        let equal: Vec<Atom> =
            self.axes.iter().zip(&other.axes).map(|(own, other)| out.equal(own.stride, other.stride)).collect();
        out.all(equal)
    }

    /// The axis along which elements are neighbours, as far as is known.
    pub fn unit_axis(&self) -> usize {
        self.axes.iter().rposition(|axis| axis.stride == 1.into()).unwrap_or(self.rank() - 1)
    }

    pub fn at(&self, out: &mut Folder, index: &[Atom]) -> View {
        self.slice(out, &index.iter().copied().map(Axis::At).collect::<Vec<_>>())
    }

    pub fn slice(&self, out: &mut Folder, slice: &[Axis]) -> View {
        let (mut terms, mut axes) = (vec![self.offset], Vec::new());
        for (&axis, extent) in slice.iter().zip(&self.axes) {
            let (Axis::At(start) | Axis::Range { start, .. }) = axis;
            terms.push(out.mul(start, extent.stride));
            if let Axis::Range { count, stride, .. } = axis {
                axes.push(Extent { size: count, stride: out.mul(stride, extent.stride) });
            }
        }
        axes.extend(&self.axes[slice.len()..]);
        // Outer terms first, so that their sum leaves the inner loops.
        terms.sort_by_key(|&term| out.depth_of(term));
        View { memory: self.memory, offset: terms.into_iter().fold(0.into(), |sum, term| out.add(sum, term)), axes }
    }

    pub fn parts(&self) -> impl Iterator<Item = Atom> {
        [self.memory.into(), self.offset].into_iter().chain(self.axes.iter().flat_map(|axis| [axis.size, axis.stride]))
    }

    pub fn from_parts(rank: usize, parts: &mut impl Iterator<Item = Atom>) -> View {
        let mut next = || parts.next().expect("as many parts as were taken");
        let (memory, offset) = (next().var().expect("memory is a variable"), next());
        View { memory, offset, axes: (0..rank).map(|_| Extent { size: next(), stride: next() }).collect() }
    }
}
