//! Proves inequalities between integers, which is what removes bounds checks.
//!
//! Each integer has an interval. Arithmetic that the intervals show cannot wrap is read as a linear sum, and a sum is
//! shown not to be negative by replacing its innermost variable with a bound, again and again.

use std::cell::Cell;

use super::Folder;
use crate::ir::ScalarOp::*;
use crate::ir::*;

/// How many definitions deep a question looks, and how many steps a proof takes. They keep compile time linear.
const LOOK_THROUGH: u32 = 3;
const PROOF_STEPS: u32 = 24;
const FACTS_PER_VARIABLE: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub least: i128,
    pub most: i128,
}

impl Interval {
    pub fn of_type(ty: Prim) -> Self {
        let (least, most) = ty.range();
        Self { least, most }
    }

    pub fn fits(self, ty: Prim) -> bool {
        self.meet(Self::of_type(ty)) == self
    }

    pub fn times(self, other: Self) -> Option<Self> {
        let corners = [self.least, self.most].map(|x| [other.least, other.most].map(|y| x.checked_mul(y)));
        let corners: Vec<i128> = corners.into_iter().flatten().collect::<Option<_>>()?;
        Some(Self { least: *corners.iter().min()?, most: *corners.iter().max()? })
    }

    fn meet(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.min(other.most) }
    }
}

/// A constant plus multiples of variables, in exact arithmetic.
#[derive(Clone, Debug, Default)]
pub struct Linear {
    terms: Vec<(Var, i128)>,
    constant: i128,
}

impl Linear {
    /// `self + factor * other`, unless its numbers grow so large that later steps could overflow.
    fn plus(&self, factor: i128, other: &Linear) -> Option<Linear> {
        let mut sum = self.clone();
        sum.constant = sum.constant.checked_add(other.constant.checked_mul(factor)?)?;
        for &(var, coefficient) in &other.terms {
            let scaled = coefficient.checked_mul(factor)?;
            match sum.terms.iter_mut().find(|term| term.0 == var) {
                Some(term) => term.1 += scaled,
                None => sum.terms.push((var, scaled)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        (sum.constant.abs() < 1 << 100 && sum.terms.iter().all(|term| term.1.abs() < 1 << 32)).then_some(sum)
    }

    fn coefficient(&self, var: Var) -> i128 {
        self.terms.iter().find(|term| term.0 == var).map_or(0, |term| term.1)
    }
}

impl Folder {
    /// The values that an integer or boolean can have here.
    pub fn interval(&self, atom: Atom) -> Interval {
        self.interval_within(atom, LOOK_THROUGH)
    }

    /// Whether `x + gap <= y` is certain here, in exact arithmetic.
    pub fn is_ordered(&self, x: Atom, y: Atom, gap: i128) -> bool {
        let (left, right) = (self.interval(x), self.interval(y));
        left.most + gap <= right.least
            || left.least + gap <= right.most
                && self.slack(x, y, gap).is_some_and(|sum| self.is_not_negative(&sum, &Cell::new(PROOF_STEPS)))
    }

    /// Takes a condition to have this value until the innermost block ends.
    pub fn assume(&mut self, condition: Atom, truth: bool) {
        let mut pending = vec![(condition, truth)];
        while let Some((condition, truth)) = pending.pop() {
            let Atom::Var(var) = self.resolve(condition) else { continue };
            self.assumed_mut(var).equal = Some(truth.into());
            match (self.computation(var.into()), truth) {
                (Some((Not, &[x])), _) => pending.push((x, !truth)),
                (Some((And, &[x, y])), true) | (Some((Or, &[x, y])), false) => pending.extend([(x, truth), (y, truth)]),
                (Some((_, &[x, _])), _) if !self.type_of(x).elem().is_integer() => {}
                (Some((Lt | Le, _)), _) => {
                    let (x, y, gap) = self.ordering(var.into(), truth).expect("it compares integers");
                    self.assume_ordered(x, y, gap);
                }
                (Some((Eq, &[x, y])), true) | (Some((Ne, &[x, y])), false) => self.assume_equal(x, y),
                (Some((Eq, &[x, y])), false) | (Some((Ne, &[x, y])), true) => {
                    if self.is_ordered(x, y, 0) {
                        self.assume_ordered(x, y, 1);
                    } else if self.is_ordered(y, x, 0) {
                        self.assume_ordered(y, x, 1);
                    }
                }
                _ => {}
            }
        }
    }

    /// The `x + gap <= y` that a comparison of integers says, if it has this value.
    fn ordering(&self, condition: Atom, truth: bool) -> Option<(Atom, Atom, i128)> {
        let (op @ (Lt | Le), &[x, y]) = self.computation(condition)? else { return None };
        let ordering = if truth { (x, y, (op == Lt).into()) } else { (y, x, (op == Le).into()) };
        self.type_of(x).elem().is_integer().then_some(ordering)
    }

    /// Takes `x + gap <= y` to hold until the innermost block ends.
    pub fn assume_ordered(&mut self, x: Atom, y: Atom, gap: i128) {
        let (x, y) = (self.resolve(x), self.resolve(y));
        let (left, right) = (self.interval(x), self.interval(y));
        self.narrow(x, Interval { least: left.least, most: left.most.min(right.most - gap) });
        self.narrow(y, Interval { least: right.least.max(left.least + gap), most: right.most });
        if let Some(fact) = self.slack(x, y, gap)
            && let Some(var) = self.innermost(&fact)
            && self.known(var).assumed.facts.len() < FACTS_PER_VARIABLE
        {
            self.assumed_mut(var).facts.push(fact);
        }
    }

    fn assume_equal(&mut self, x: Atom, y: Atom) {
        let mut pair = [self.resolve(x), self.resolve(y)];
        pair.sort_by_key(|&atom| atom.var().map(|var| (self.depth_of(atom), var)));
        if let [outer, Atom::Var(inner)] = pair
            && outer != inner.into()
        {
            self.narrow(outer, self.interval(outer).meet(self.interval(inner.into())));
            self.assumed_mut(inner).equal = Some(outer);
        }
    }

    fn narrow(&mut self, atom: Atom, interval: Interval) {
        // An empty interval means that this code never runs.
        if let Atom::Var(var) = atom
            && interval.least <= interval.most
        {
            self.assumed_mut(var).interval = Some(interval);
        }
    }

    /// The interval that rests on no assumption, and so still holds if the variable's statement moves outwards.
    pub(super) fn lasting_interval(&self, atom: Atom) -> Interval {
        match atom {
            Atom::Var(var) => self.known(var).interval,
            Atom::Const(value) => Interval { least: value.to_integer(), most: value.to_integer() },
        }
    }

    fn interval_within(&self, atom: Atom, depth: u32) -> Interval {
        let atom = self.resolve(atom);
        let lasting = self.lasting_interval(atom);
        let assumed = atom.var().and_then(|var| self.known(var).assumed.interval).unwrap_or(lasting);
        let derived = self.computation(atom).filter(|_| depth > 0).map(|(op, operands)| {
            let elem = self.type_of(atom).elem();
            self.interval_of_result(op, operands, elem, |operand| self.interval_within(operand, depth - 1))
        });
        Some(assumed.meet(derived.unwrap_or(lasting))).filter(|both| both.least <= both.most).unwrap_or(assumed)
    }

    pub(super) fn interval_of_result(
        &self,
        op: ScalarOp,
        operands: &[Atom],
        ty: Prim,
        of: impl Fn(Atom) -> Interval,
    ) -> Interval {
        self.exact_interval(op, operands, ty, of).unwrap_or(Interval::of_type(ty))
    }

    /// The interval of an integer result that is sure not to wrap.
    fn exact_interval(
        &self,
        op: ScalarOp,
        operands: &[Atom],
        ty: Prim,
        of: impl Fn(Atom) -> Interval,
    ) -> Option<Interval> {
        if !ty.is_integer() || operands.iter().any(|&operand| self.type_of(operand).elem().is_float()) {
            return None;
        }
        let x = of(operands[usize::from(op == Select)]);
        let y = if operands.len() > 1 { of(operands[operands.len() - 1]) } else { x };
        let (least, most) = match op {
            Cast(_) => (x.least, x.most),
            Add => (x.least + y.least, x.most + y.most),
            Sub => (x.least - y.most, x.most - y.least),
            Neg => (-x.most, -x.least),
            Mul | SaturatingMul => x.times(y).map(|product| (product.least, product.most))?,
            Min => (x.least.min(y.least), x.most.min(y.most)),
            Max => (x.least.max(y.least), x.most.max(y.most)),
            Select => (x.least.min(y.least), x.most.max(y.most)),
            Div | Quot if x.least >= 0 && y.least > 0 => (x.least / y.most, x.most / y.least),
            Div | Quot if x.least >= 0 && y.least == 0 => (0, x.most),
            Mod if y.least >= 0 => (0, (y.most - 1).max(0)),
            Rem if x.least >= 0 && y.least >= 0 => (0, x.most.min(y.most - 1).max(0)),
            And => (0, [x, y].iter().filter(|side| side.least >= 0).map(|side| side.most).min()?),
            Shr if x.least >= 0 => (0, if y.least >= 0 && y.most < 32 { x.most >> y.least } else { x.most }),
            Clz | Ctz | Popcount => (0, 64),
            Sign => (ty.range().0.max(-1), 1),
            _ => return None,
        };
        Some(Interval { least, most }).filter(|interval| interval.fits(ty))
    }

    /// `y - x - gap`.
    fn slack(&self, x: Atom, y: Atom, gap: i128) -> Option<Linear> {
        let mut sum = self.linear(y, LOOK_THROUGH).plus(-1, &self.linear(x, LOOK_THROUGH))?;
        sum.constant -= gap;
        Some(sum)
    }

    fn linear(&self, atom: Atom, depth: u32) -> Linear {
        let var = match self.resolve(atom) {
            Atom::Const(value) => return Linear { terms: Vec::new(), constant: value.to_integer() },
            Atom::Var(var) => var,
        };
        let expanded = || {
            let (op, operands) = self.computation(var.into()).filter(|_| depth > 0)?;
            let part = |k: usize| self.linear(operands[k], depth - 1);
            let sum = match op {
                Cast(_) | Add | Sub | Mul | Neg => {
                    self.exact_interval(op, operands, self.type_of(var).elem(), |operand| self.interval(operand))?;
                    Linear::default()
                }
                _ => return None,
            };
            match op {
                Add => part(0).plus(1, &part(1)),
                Sub => part(0).plus(-1, &part(1)),
                Mul => sum.plus(operands[1].integer()?, &part(0)),
                Neg => sum.plus(-1, &part(0)),
                _ => Some(part(0)),
            }
        };
        expanded().unwrap_or(Linear { terms: vec![(var, 1)], constant: 0 })
    }

    fn innermost(&self, sum: &Linear) -> Option<Var> {
        sum.terms.iter().map(|term| term.0).max_by_key(|&var| (self.known(var).depth, var))
    }

    fn is_not_negative(&self, sum: &Linear, steps: &Cell<u32>) -> bool {
        let worst = |&(var, coefficient): &(Var, i128)| {
            let interval = self.interval(var.into());
            coefficient * if coefficient > 0 { interval.least } else { interval.most }
        };
        if sum.constant + sum.terms.iter().map(worst).sum::<i128>() >= 0 {
            return true;
        }
        let Some(var) = self.innermost(sum).filter(|_| steps.get() > 0) else { return false };
        steps.set(steps.get() - 1);
        let coefficient = sum.coefficient(var);
        let mut rest = sum.clone();
        rest.terms.retain(|term| term.0 != var);
        let holds = |next: Option<Linear>| next.is_some_and(|next| self.is_not_negative(&next, steps));
        let holds_at = |bound: Atom, shift: i128| {
            let mut bound = self.linear(bound, LOOK_THROUGH);
            bound.constant += shift;
            holds(rest.plus(coefficient, &bound))
        };
        let by_fact = self.known(var).assumed.facts.iter().any(|fact| {
            let unit = fact.coefficient(var);
            unit.signum() == coefficient.signum()
                && coefficient % unit == 0
                && holds(sum.plus(-coefficient / unit, fact))
        });
        let by_definition = || match (self.computation(var.into()), coefficient > 0) {
            (Some((Max, &[x, y])), true) | (Some((Min, &[x, y])), false) => holds_at(x, 0) || holds_at(y, 0),
            (Some((Min | Max, &[x, y])), _) => holds_at(x, 0) && holds_at(y, 0),
            (Some((Select, &[condition, yes, no])), _) => [(yes, true), (no, false)].into_iter().all(|(arm, truth)| {
                let given = |(x, y, gap)| {
                    rest.plus(coefficient, &self.linear(arm, LOOK_THROUGH))?.plus(-1, &self.slack(x, y, gap)?)
                };
                holds_at(arm, 0) || holds(self.ordering(condition, truth).and_then(given))
            }),
            (Some((Mod | Rem, &[_, divisor])), false) => self.interval(divisor).least > 0 && holds_at(divisor, -1),
            (Some((Div | Quot, &[x, y])), false) => {
                self.interval(x).least >= 0 && self.interval(y).least >= 0 && holds_at(x, 0)
            }
            _ => false,
        };
        let by_interval =
            || holds(Some(Linear { constant: rest.constant + worst(&(var, coefficient)), ..rest.clone() }));
        by_fact || by_definition() || by_interval()
    }
}
