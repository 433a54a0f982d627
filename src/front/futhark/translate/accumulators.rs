//! `with_acc`, `scatter` and `hist`.

use itertools::Itertools;

use super::{Meaning, Translator};
use crate::error::Result;
use crate::front::futhark::syntax::{self, Destination, Lambda, Name, Soac};
use crate::ir::*;

/// What becomes one accumulator.
struct Target<'a> {
    arrays: Vec<Name<'a>>,
    rank: usize,
    operator: Option<&'a syntax::Operator<'a>>,
    /// How many of the operator's parameters are indices.
    operator_indices: usize,
    /// For `scatter` and `hist`, which of the lambda's results make up each contribution: its index, then its values.
    writes: Vec<(Vec<usize>, Vec<usize>)>,
}

impl<'a> Target<'a> {
    fn new(Destination { shape, arrays, operator, .. }: &'a Destination<'a>, operator_indices: usize) -> Self {
        let operator = operator.as_ref();
        Self { arrays: arrays.clone(), rank: shape.len(), operator, operator_indices, writes: Vec::new() }
    }
}

impl<'a> Translator<'a, '_> {
    pub(super) fn accumulate(
        &mut self,
        arrays: Vec<Var>,
        rank: usize,
        operator: Option<Operator>,
        write: impl FnOnce(&mut Self, Var) -> Result<Vec<Atom>>,
    ) -> Result<Vec<Atom>> {
        let accumulator = self.builder.fresh(Type::Accumulator);
        let body = self.block(|this| write(this, accumulator))?;
        let types: Vec<_> =
            arrays.iter().map(|&array| self.type_of(array)).chain(self.types_of(&body.results)).collect();
        Ok(self.push(&types, Op::Accumulate(Box::new(Accumulate { accumulator, arrays, rank, operator, body }))))
    }

    /// Nests one accumulator for each target that has no handle yet around what `write` writes.
    fn accumulate_all(
        &mut self,
        targets: &[Target<'a>],
        handles: &mut Vec<Var>,
        write: &impl Fn(&mut Self, &[Var]) -> Result<Vec<Atom>>,
    ) -> Result<Vec<Atom>> {
        let Some(target) = targets.get(handles.len()) else { return write(self, handles) };
        let arrays = target.arrays.iter().map(|&array| self.array(array)).try_collect()?;
        let operator = target.operator.map(|operator| self.operator(operator, target.operator_indices)).transpose()?;
        let operator = operator.map(|operator| Operator { commutative: true, ..operator });
        self.accumulate(arrays, target.rank, operator, |this, handle| {
            handles.push(handle);
            this.accumulate_all(targets, handles, write)
        })
    }

    pub(super) fn with_acc(&mut self, destinations: &'a [Destination], lambda: &'a Lambda) -> Result<Vec<Atom>> {
        let targets: Vec<_> = destinations.iter().map(|each| Target::new(each, each.shape.len())).collect();
        self.accumulate_all(&targets, &mut Vec::new(), &|this, handles| {
            let mut params = &lambda.params[..];
            for (certificate, &handle) in this.take(&mut params, handles.len())?.iter().zip(handles) {
                this.meanings.insert(certificate.name.tag, Meaning::Accumulator(handle));
            }
            this.bind(params, &[])?;
            this.body(&lambda.body)
        })
    }

    pub(super) fn scatter(&mut self, soac: &'a Soac, destinations: &'a [Destination]) -> Result<Vec<Atom>> {
        let targets = self.targets(soac, destinations)?;
        self.accumulate_all(&targets, &mut Vec::new(), &|this, handles| {
            this.sweep(this.atom(soac.width)?, Vec::new(), Vec::new(), |this, index| {
                let results = this.iteration(soac, index)?;
                let results = this.take(&mut &results[..], soac.lambda.body.results.len())?;
                let pick = |positions: &[usize]| positions.iter().map(|&at| results[at]).collect();
                for (target, &accumulator) in targets.iter().zip(handles) {
                    for (index, values) in &target.writes {
                        this.push(&[], Op::Contribute { accumulator, index: pick(index), values: pick(values) });
                    }
                }
                Ok(Vec::new())
            })
        })
    }

    /// Futhark scatters each component of a tuple apart. Joined again, they share one bounds check.
    fn targets(&self, soac: &Soac, destinations: &'a [Destination]) -> Result<Vec<Target<'a>>> {
        let results = &soac.lambda.body.results;
        let positions: Vec<_> = (0..results.len()).collect();
        let mut values = &positions[..];
        let mut indices =
            self.take(&mut values, destinations.iter().map(|each| each.writes * each.shape.len()).sum())?;
        let mut targets: Vec<Target> = Vec::new();
        let mut previous_shape = None;
        for destination in destinations {
            let mut target = Target::new(destination, 0);
            for _ in 0..destination.writes {
                let index = self.take(&mut indices, target.rank)?;
                target.writes.push((index.to_vec(), self.take(&mut values, target.arrays.len())?.to_vec()));
            }
            let index_operands = |target: &Target| -> Vec<_> {
                target.writes.iter().flat_map(|(index, _)| index).map(|&at| results[at]).collect()
            };
            let joins =
                previous_shape.replace(&destination.shape) == Some(&destination.shape) && target.operator.is_none();
            match targets.last_mut().filter(|last| joins && index_operands(last) == index_operands(&target)) {
                Some(last) => {
                    last.arrays.extend(target.arrays);
                    last.writes.iter_mut().zip(target.writes).for_each(|(ours, theirs)| ours.1.extend(theirs.1));
                }
                None => targets.push(target),
            }
        }
        Ok(targets)
    }
}
