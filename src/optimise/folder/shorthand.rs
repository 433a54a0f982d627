//! Short names for the operations that index arithmetic is made of.

use super::Folder;
use crate::ir::*;

macro_rules! binary {
    ($($name:ident $op:ident),*) => { $(
        pub fn $name(&mut self, x: impl Into<Atom>, y: impl Into<Atom>) -> Atom {
            self.scalar(ScalarOp::$op, &[x.into(), y.into()])
        }
    )* };
}

impl Folder {
    binary!(add Add, sub Sub, mul Mul, quot Quot, rem Rem, min Min, max Max, shl Shl, shr Shr);
    binary!(and And, or Or, equal Eq, less Lt, at_most Le, saturating_mul SaturatingMul);

    pub fn not(&mut self, x: Atom) -> Atom {
        self.scalar(ScalarOp::Not, &[x])
    }

    pub fn cast(&mut self, x: Atom, to: Prim) -> Atom {
        self.scalar(ScalarOp::Cast(to), &[x])
    }

    pub fn select(&mut self, condition: Atom, yes: impl Into<Atom>, no: impl Into<Atom>) -> Atom {
        self.scalar(ScalarOp::Select, &[condition, yes.into(), no.into()])
    }

    /// `x * y + z`.
    pub fn mul_add(&mut self, x: impl Into<Atom>, y: impl Into<Atom>, z: impl Into<Atom>) -> Atom {
        let product = self.mul(x, y);
        self.add(product, z)
    }

    /// Divides a size, rounding up.
    pub fn quot_up(&mut self, x: Atom, y: impl Into<Atom>) -> Atom {
        let y = y.into();
        let spare = self.sub(y, 1);
        let padded = self.add(x, spare);
        self.quot(padded, y)
    }

    /// If the bounds cross, `least` wins.
    pub fn clamp(&mut self, x: Atom, least: impl Into<Atom>, most: impl Into<Atom>) -> Atom {
        let below = self.min(x, most);
        self.max(below, least)
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Atom>) -> Atom {
        conditions.into_iter().fold(true.into(), |all, condition| self.and(all, condition))
    }

    /// The product of sizes, which stays huge if it is huge.
    pub fn product(&mut self, sizes: &[Atom]) -> Atom {
        sizes.iter().fold(1.into(), |product, &size| self.saturating_mul(product, size))
    }

    /// Whether an index is below a size and not negative.
    pub fn within(&mut self, index: Atom, size: Atom) -> Atom {
        if self.interval(index).least >= 0 {
            return self.less(index, size);
        }
        let [index, size] = [index, size].map(|side| self.cast(side, Prim::U64));
        self.less(index, size)
    }

    /// `0 <= i && i < size` as one comparison. Proofs see less in that form, so it is for when they are done.
    pub fn range_test(&mut self, op: ScalarOp, operands: &[Atom]) -> Option<Atom> {
        let (ScalarOp::And, &[first, second]) = (op, operands) else { return None };
        let (index, size) = [(first, second), (second, first)].into_iter().find_map(|(lower, upper)| {
            match (self.computation(lower)?, self.computation(upper)?) {
                ((ScalarOp::Le, &[zero, index]), (ScalarOp::Lt, &[same, size]))
                    if zero == 0.into() && index == same =>
                {
                    Some((index, size))
                }
                _ => None,
            }
        })?;
        (self.interval(size).least >= 0).then(|| self.within(index, size))
    }

    /// The exponent of the least power of two that is at least `x`, or 0.
    pub fn log2_up(&mut self, x: Atom) -> Atom {
        let x = self.max(x, 1);
        let below = self.sub(x, 1);
        let zeros = self.scalar(ScalarOp::Clz, &[below]);
        let zeros = self.cast(zeros, Prim::I64);
        self.sub(64, zeros)
    }
}
