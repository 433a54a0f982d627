//! Maps, reductions, scans, streams and `flatmap`.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Meaning, Translator};
use crate::error::{Code, Result};
use crate::front::futhark::syntax::{self, Binder, Expression, Lambda, Operand, Soac, SoacForm};
use crate::ir::*;

/// The lambda of a `flatmap` is written out twice, so each level doubles the code.
const FLATMAP_NESTING_LIMIT: usize = 8;

impl<'a> Translator<'a, '_> {
    pub(super) fn soac(&mut self, soac: &'a Soac) -> Result<Vec<Atom>> {
        match &soac.form {
            SoacForm::Screma { scans, reductions, post } => self.screma(soac, scans, reductions, post.as_ref()),
            SoacForm::Scatter(destinations) => self.scatter(soac, destinations),
            SoacForm::Stream(initial) => self.stream(soac, initial),
            SoacForm::FlatMap => self.flatmap(soac),
        }
    }

    pub(super) fn sweep(
        &mut self,
        width: Atom,
        reductions: Vec<Operator>,
        row_shapes: Vec<Vec<Atom>>,
        write: impl FnOnce(&mut Self, Atom) -> Result<Vec<Atom>>,
    ) -> Result<Vec<Atom>> {
        let index = self.builder.fresh(Type::I64);
        let body = self.block(|this| write(this, index.into()))?;
        let sweep = Sweep { width, index, body, reductions, row_shapes };
        let mut types = self.types_of(&sweep.body.results);
        if types.len() != sweep.reduced() + sweep.row_shapes.len() {
            return Err(self.malformed("the lambda does not give the results that it declares"));
        }
        types[sweep.reduced()..].iter_mut().for_each(|ty| *ty = Type::array(ty.elem(), ty.rank() + 1));
        Ok(self.push(&types, Op::Sweep(Box::new(sweep))))
    }

    /// Runs a combinator's lambda on the rows at an index.
    pub(super) fn iteration(&mut self, soac: &'a Soac, index: Atom) -> Result<Vec<Atom>> {
        let rows: Vec<_> =
            self.values(&soac.inputs)?.into_iter().map(|input| self.row(input, &[index])).try_collect()?;
        self.inline(&soac.lambda.params, &soac.lambda, &rows)
    }

    /// Futhark lets a lambda consume its parameters, so it gets copies. Those that it only reads are dropped later.
    fn inline(&mut self, params: &'a [Binder], lambda: &'a Lambda, arguments: &[Atom]) -> Result<Vec<Atom>> {
        self.bind(params, arguments)?;
        for (param, &argument) in params.iter().filter(|param| param.ty.is_value()).zip(arguments) {
            if !param.ty.shape.is_empty() {
                let copy = self.copy(argument);
                self.provisional.extend(copy.var());
                self.bind([param], &[copy])?;
            }
        }
        self.body(&lambda.body)
    }

    /// The lambda's first `indices` parameters are the index that an accumulator is updated at.
    pub(super) fn operator(&mut self, operator: &'a syntax::Operator, indices: usize) -> Result<Operator> {
        let mut binders = &operator.lambda.params[..];
        for index in self.take(&mut binders, indices)? {
            self.meanings.insert(index.name.tag, Meaning::UpdateIndex);
        }
        let params: Vec<_> = binders.iter().map(|binder| self.builder.fresh(binder.ty.core())).collect();
        let arguments: Vec<_> = params.iter().copied().map(Atom::Var).collect();
        let body = self.block(|this| this.inline(binders, &operator.lambda, &arguments))?;
        Ok(Operator { params, body, neutral: self.atoms(&operator.neutral)?, commutative: operator.commutative })
    }

    fn operators(&mut self, operators: &'a [syntax::Operator]) -> Result<Vec<Operator>> {
        operators.iter().map(|operator| self.operator(operator, 0)).collect()
    }

    fn shapes<'s>(&self, types: impl IntoIterator<Item = &'s syntax::Type<'s>>) -> Result<Vec<Vec<Atom>>> {
        types.into_iter().filter(|ty| ty.is_value()).map(|ty| self.atoms(&ty.shape)).collect()
    }

    fn screma(
        &mut self,
        soac: &'a Soac,
        scans: &'a [syntax::Operator],
        reductions: &'a [syntax::Operator],
        post: Option<&'a Lambda>,
    ) -> Result<Vec<Atom>> {
        let [scanned, reduced] =
            [scans, reductions].map(|all| all.iter().map(|each| each.neutral.len()).sum::<usize>());
        let mut mapped = &soac.lambda.results[..];
        let scan_types = self.take(&mut mapped, scanned)?;
        self.take(&mut mapped, reduced)?;
        let row_shapes = match post {
            Some(post) => self.shapes(&post.results)?,
            None => self.shapes(scan_types.iter().chain(mapped))?,
        };
        let reductions = self.operators(reductions)?;
        let mut results = self.sweep(self.atom(soac.width)?, reductions, row_shapes, |this, index| {
            let mut mapped = &this.iteration(soac, index)?[..];
            let mut rows = this.take(&mut mapped, scanned)?.to_vec();
            let reduced = this.take(&mut mapped, reduced)?;
            if !scans.is_empty() {
                let operators = this.operators(scans)?;
                rows = this.push(&this.types_of(&rows), Op::Scan { operators, inputs: rows });
            }
            rows.extend(mapped);
            if let Some(post) = post {
                rows = this.inline(&post.params, post, &rows)?;
            }
            Ok([reduced, &rows].concat())
        })?;
        // Versions without a post-lambda give the scans before the reductions.
        if let (None, Some(both)) = (post, results.get_mut(..reduced + scanned)) {
            both.rotate_left(reduced);
        }
        Ok(results)
    }

    /// A stream may be cut into chunks in any way, so it is given one.
    fn stream(&mut self, soac: &'a Soac, initial: &[Operand]) -> Result<Vec<Atom>> {
        let Lambda { params, body, .. } = &soac.lambda;
        self.bind(params, &[vec![self.atom(soac.width)?], self.values(initial)?, self.values(&soac.inputs)?].concat())?;
        let results = self.body(body)?;
        // The results of a stream alias nothing, which those of a combinator within it do already.
        let combinators = body.statements.iter().filter(|each| matches!(each.expression, Expression::Soac(_)));
        let names: Vec<_> = combinators.flat_map(|each| &each.pattern).map(|each| Operand::Var(each.name)).collect();
        let mut fresh: FxHashSet<_> = self.values(&names)?.into_iter().collect();
        Ok(results.into_iter().map(|result| if fresh.remove(&result) { result } else { self.copy(result) }).collect())
    }

    /// Runs the lambda once to learn where each segment goes, and again to write it there.
    fn flatmap(&mut self, soac: &'a Soac) -> Result<Vec<Atom>> {
        if self.flatmaps == FLATMAP_NESTING_LIMIT {
            let message = format!("`flatmap` nests more than {FLATMAP_NESTING_LIMIT} levels deep");
            return Err(self.place.error(Code::LimitExceeded, message));
        }
        let mut types = &soac.lambda.results[..];
        self.take(&mut types, 1)?;
        if !soac.lambda.results.iter().all(syntax::Type::is_value) {
            return Err(self.unsupported("a `flatmap` that gives an accumulator"));
        }
        let is_segment = |ty: &syntax::Type| matches!(ty.shape.first(), Some(Operand::Existential(_)));
        let iteration = |this: &mut Self, index, segments: bool| {
            let mut results = &this.iteration(soac, index)?[..];
            let length = this.take(&mut results, 1)?[0];
            let chosen = this.take(&mut results, types.len())?.iter().zip(types);
            Ok((length, chosen.filter(|pair| is_segment(pair.1) == segments).map(|pair| *pair.0).collect::<Vec<_>>()))
        };
        self.flatmaps += 1;

        let width = self.atom(soac.width)?;
        let row_shapes = [vec![Vec::new(); 2], self.shapes(types.iter().filter(|ty| !is_segment(ty)))?].concat();
        let total = vec![self.sum()?];
        let counted = self.sweep(width, total, row_shapes, |this, index| {
            let (length, collected) = iteration(this, index, false)?;
            let operators = vec![this.sum()?];
            let end = this.builder.value(Type::I64, Op::Scan { operators, inputs: vec![length] });
            Ok([vec![length, length, this.scalar(ScalarOp::Sub, &[end.into(), length])?], collected].concat())
        })?;
        let (total, lengths, offsets) = (counted[0], counted[1], counted[2]);

        let mut arrays = Vec::new();
        let segment_types = types.iter().filter(|ty| is_segment(ty)).map(|ty| (ty.elem, &ty.shape[1..]));
        for (elem, row_shape) in [(Prim::Bool, &[][..])].into_iter().chain(segment_types) {
            let shape = [vec![total], self.atoms(row_shape)?].concat();
            arrays.push(self.builder.value(Type::array(elem, shape.len()), Op::Scratch { elem, shape }));
        }
        let written = self.accumulate(arrays, 1, None, |this, accumulator| {
            this.sweep(width, Vec::new(), Vec::new(), |this, index| {
                let (length, segments) = iteration(this, index, true)?;
                let offset = this.row(offsets, &[index])?;
                this.write_segments(accumulator, offset, length, &segments)
            })
        })?;

        self.flatmaps -= 1;
        let (mut collected, mut joined) = (counted[3..].iter(), written[1..].iter());
        let values = types.iter().filter_map(|ty| if is_segment(ty) { joined.next() } else { collected.next() });
        Ok([total, lengths, written[0], offsets].iter().chain(values).copied().collect())
    }

    /// Writes a flag that marks the first row, and each row of the segments.
    fn write_segments(&mut self, accumulator: Var, offset: Atom, length: Atom, segments: &[Atom]) -> Result<Vec<Atom>> {
        self.sweep(length, Vec::new(), Vec::new(), |this, at| {
            let mut values = vec![this.scalar(ScalarOp::Eq, &[at, 0.into()])?];
            for &segment in segments {
                values.push(this.row(segment, &[at])?);
            }
            let index = vec![this.scalar(ScalarOp::Add, &[offset, at])?];
            Ok(this.push(&[], Op::Contribute { accumulator, index, values }))
        })
    }

    fn sum(&mut self) -> Result<Operator> {
        let params = [(); 2].map(|()| self.builder.fresh(Type::I64));
        let body = self.block(|this| Ok(vec![this.scalar(ScalarOp::Add, &params.map(Atom::Var))?]))?;
        Ok(Operator { params: params.into(), body, neutral: vec![0.into()], commutative: true })
    }
}
