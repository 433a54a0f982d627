//! Finds the middle of a loop, where its bounds checks pass and its clamps and edge tests do nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::ScalarOp::*;
use crate::ir::*;
use crate::lower::Lower;
use crate::lower::control::{Span, span};

/// A bound is taken for the lower edge if it is a constant up to this. A wrong guess only shrinks the interior.
const LOWER_EDGE: i128 = 8;
/// Offsets and bounds within this cannot overflow when a few are added.
const SAFE: i64 = 1 << 58;

pub struct Interior {
    pub range: Span,
    /// What these variables equal throughout the range.
    pub decided: FxHashMap<Var, Atom>,
}

/// The loop's index, or its negation, plus an offset that does not change.
#[derive(Clone, Copy)]
struct Shifted {
    rising: bool,
    offset: Atom,
}

struct Search {
    varying: FxHashSet<Var>,
    shifted: FxHashMap<Var, Shifted>,
    /// The operands of each conjunction.
    conjunctions: FxHashMap<Var, [Atom; 2]>,
    /// Conditions that do not change, and without which there is no interior.
    required: Vec<Atom>,
    interior: Interior,
}

impl Search {
    fn is_fixed(&self, atom: Atom) -> bool {
        atom.var().is_none_or(|var| !self.varying.contains(&var))
    }

    fn shift_of(&self, atom: Atom) -> Option<Shifted> {
        self.shifted.get(&atom.var()?).copied()
    }

    fn decided_truth(&self, atom: Atom) -> Option<bool> {
        let decided = atom.var().and_then(|var| self.interior.decided.get(&var).copied()).unwrap_or(atom);
        decided.integer().map(|truth| truth != 0)
    }
}

impl Lower<'_, '_> {
    /// `None` if some check would remain, since that keeps the loop from being vectorised.
    pub(super) fn interior(&mut self, sweep: &Sweep, range: Span) -> Option<Interior> {
        let mut search = Search {
            varying: sweep.body.bound_vars(),
            shifted: FxHashMap::from_iter([(sweep.index, Shifted { rising: true, offset: 0.into() })]),
            conjunctions: FxHashMap::default(),
            required: Vec::new(),
            interior: Interior { range, decided: FxHashMap::default() },
        };
        search.varying.insert(sweep.index);
        self.search(&sweep.body, &mut search)?;
        let Search { required, interior: Interior { range: found, decided }, .. } = search;
        if (found.start, found.end) == (range.start, range.end) && required.iter().all(|&each| each == true.into()) {
            return Some(Interior { range, decided });
        }
        let exists = self.out.all(required);
        let start = self.out.min(found.start, range.end);
        let end = self.out.max(found.end, start);
        Some(Interior { range: span(start, self.out.select(exists, end, start)), decided })
    }

    fn search(&mut self, block: &Block, search: &mut Search) -> Option<()> {
        for Statement { results, op, .. } in &block.statements {
            match op {
                Op::Scalar(op, operands) => self.follow(results[0], *op, operands, search),
                Op::Assert { condition, .. } => self.require(*condition, search)?,
                Op::If { condition, then, otherwise } => match search.decided_truth(*condition) {
                    Some(truth) => self.search(if truth { then } else { otherwise }, search)?,
                    None => self.search(then, search).and(self.search(otherwise, search))?,
                },
                _ => {}
            }
        }
        Some(())
    }

    fn require(&mut self, condition: Atom, search: &mut Search) -> Option<()> {
        if let Some(truth) = search.decided_truth(condition) {
            return truth.then_some(());
        }
        let var = condition.var()?;
        if search.is_fixed(condition) {
            search.required.push(self.atom(condition));
        } else {
            let [first, second] = *search.conjunctions.get(&var)?;
            self.require(first, search).and(self.require(second, search))?;
        }
        search.interior.decided.insert(var, true.into());
        Some(())
    }

    fn follow(&mut self, result: Var, op: ScalarOp, operands: &[Atom], search: &mut Search) {
        let truths: Vec<Option<bool>> = operands.iter().map(|&operand| search.decided_truth(operand)).collect();
        let logical = self.source[result].ty == Type::BOOL;
        let decided = match (op, operands, &truths[..]) {
            (Not, _, &[Some(truth)]) if logical => (!truth).into(),
            (And | Or, _, _) if logical && truths.contains(&Some(op == Or)) => (op == Or).into(),
            (And | Or, _, &[Some(truth), Some(_)]) if logical => truth.into(),
            (And, &[first, second], _) if logical => {
                search.conjunctions.insert(result, [first, second]);
                return;
            }
            (Select, &[_, yes, no], &[Some(truth), ..]) => {
                if truth {
                    yes
                } else {
                    no
                }
            }
            (_, &[left, right], _) => match self.meet(result, op, [left, right], search) {
                Some(decided) => decided,
                None => return,
            },
            _ => return,
        };
        if let Some(shift) = search.shift_of(decided) {
            search.shifted.insert(result, shift);
        }
        search.interior.decided.insert(result, decided);
    }

    /// Follows an operation on a shifted index and something fixed. Gives its result in the interior, if that is known.
    fn meet(&mut self, result: Var, op: ScalarOp, [left, right]: [Atom; 2], search: &mut Search) -> Option<Atom> {
        let moving_first = search.is_fixed(right);
        let (moving, fixed) = if moving_first { (left, right) } else { (right, left) };
        let shift = search.shift_of(moving).filter(|_| search.is_fixed(fixed))?;
        let bound = self.atom(fixed);
        let above = bound.integer().is_some_and(|bound| bound <= LOWER_EDGE);
        // Which side of the bound to stay on, whether strictly, and what the result is there.
        let (above, gap, decided) = match op {
            Add | Sub => {
                let flips = op == Sub && !moving_first;
                let operands = if flips { [bound, shift.offset] } else { [shift.offset, bound] };
                let offset = self.out.scalar(op, &operands);
                search.shifted.insert(result, Shifted { rising: shift.rising != flips, offset });
                return None;
            }
            Min | Max => (op == Max, false, moving),
            Eq | Ne => (above, true, (op == Ne).into()),
            Lt | Le => (above, (op == Lt) == (above != moving_first), (above != moving_first).into()),
            Mod | Rem if moving_first => {
                self.confine(shift, 0.into(), true, false, search);
                (false, true, moving)
            }
            _ => return None,
        };
        self.confine(shift, bound, above, gap, search);
        Some(decided)
    }

    /// Narrows the interior to where a shifted index is above or below a bound, strictly if there is a gap.
    fn confine(&mut self, shift: Shifted, bound: Atom, above: bool, gap: bool, search: &mut Search) {
        for side in [shift.offset, bound] {
            let moderate = [self.out.less(-SAFE, side), self.out.less(side, SAFE)];
            search.required.extend(moderate);
        }
        let meeting = if shift.rising { self.out.sub(bound, shift.offset) } else { self.out.sub(shift.offset, bound) };
        let range = &mut search.interior.range;
        if above == shift.rising {
            let first = self.out.add(meeting, i64::from(gap));
            range.start = self.out.max(range.start, first);
        } else {
            let past = self.out.add(meeting, i64::from(!gap));
            range.end = self.out.min(range.end, past);
        }
    }
}
