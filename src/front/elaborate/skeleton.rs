//! The parallel skeletons, which all become sweeps and accumulators.

use std::rc::Rc;

use super::Elaborator;
use super::builtin::Skeleton;
use super::value::{Combiner, Value, parts};
use crate::error::Result;
use crate::ir::{Accumulate, Atom, Axis, Block, Failure, Op, Operator, ScalarOp, Sweep, Type, Var};

/// The most operations that are copied out of a body to learn a size.
const HOIST_LIMIT: usize = 64;

type Shapes = Vec<Vec<Atom>>;

/// Writes the body of a sweep, given its index. It may be asked to more than once.
type Body<'b, 'a> = &'b dyn Fn(&mut Elaborator<'a>, Atom) -> Result<Value<'a>>;

impl<'a> Elaborator<'a> {
    pub(super) fn skeleton(&mut self, skeleton: Skeleton, args: &[Value<'a>]) -> Result<Value<'a>> {
        match (skeleton, args) {
            (Skeleton::Map, [_, .., Value::Function(_)]) => self.usage(skeleton, "function, array..."),
            (Skeleton::Map, [function, arrays @ ..]) if !arrays.is_empty() => {
                let width = self.common_length(arrays, "map")?;
                self.tabulate(width, None, &|this, index| {
                    let rows =
                        arrays.iter().map(|array| this.select(array, &[Axis::At(index)])).collect::<Result<_>>()?;
                    this.call(function, rows)
                })
            }
            (Skeleton::Map, _) => self.usage(skeleton, "function, array..."),
            (Skeleton::Tabulate, [width, function]) => {
                let width = self.i64(width)?;
                self.check_sizes(&[width])?;
                self.tabulate(width, None, &|this, index| this.call(function, vec![index.into()]))
            }
            (Skeleton::Tabulate, _) => self.usage(skeleton, "length, function"),
            (Skeleton::Reduce | Skeleton::ReduceCommutative | Skeleton::Scan, [function, neutral, array])
                if !matches!(array, Value::Function(_)) && !matches!(neutral, Value::Function(_)) =>
            {
                self.fold_array(skeleton, function, neutral, array)
            }
            (Skeleton::Reduce | Skeleton::ReduceCommutative | Skeleton::Scan, _) => {
                self.usage(skeleton, "operator, neutral, array")
            }
            (Skeleton::Operator | Skeleton::Commutative, [function, neutral @ ..]) => {
                let commutative = skeleton == Skeleton::Commutative;
                Ok(Value::Combiner(Rc::new(Combiner {
                    function: function.clone(),
                    neutral: neutral.to_vec(),
                    commutative,
                })))
            }
            (Skeleton::Operator | Skeleton::Commutative, _) => self.usage(skeleton, "function, neutral..."),
            (Skeleton::Rows, _) => self.i64s(args).map(Value::Rows),
            (Skeleton::Sweep, [width, function, rest @ ..]) => {
                let (width, (combiners, rows)) = (self.i64(width)?, split_combiners(rest));
                let shape = |rows: &Value<'a>| {
                    if let Value::Rows(shape) = rows { Ok(shape.clone()) } else { self.expected("`rows(...)`", rows) }
                };
                let shapes = rows.iter().map(shape).collect::<Result<Vec<_>>>()?;
                self.check_sizes(&[&[width], &shapes.concat()[..]].concat())?;
                let (_, results) = self
                    .sweep(width, &combiners, Some(shapes), &|this, index| this.call(function, vec![index.into()]))?;
                Ok(Value::pack(results))
            }
            (Skeleton::Sweep, _) => self.usage(skeleton, "width, function, operator..., rows..."),
            (Skeleton::Prefix, _) => {
                let (combiners, inputs) = split_combiners(args);
                self.prefix(&combiners, &self.all_leaves(inputs)?).map(Value::pack)
            }
            (Skeleton::Accumulate, [rank, function, arrays @ .., Value::Combiner(combiner)]) => {
                self.accumulate(rank, function, arrays, Some(combiner))
            }
            (Skeleton::Accumulate, [rank, function, arrays @ ..]) => self.accumulate(rank, function, arrays, None),
            (Skeleton::Accumulate, _) => self.usage(skeleton, "rank, function, array..., operator"),
            (Skeleton::Contribute, [accumulator, index, values @ ..]) => self.contribute(accumulator, index, values),
            (Skeleton::Contribute, _) => self.usage(skeleton, "accumulator, index, value..."),
        }
    }

    fn tabulate(&mut self, width: Atom, shapes: Option<Shapes>, body: Body<'_, 'a>) -> Result<Value<'a>> {
        let (row, arrays) = self.sweep(width, &[], shapes, body)?;
        Ok(row.rebuild(&mut arrays.into_iter().map(Atom::from), 1))
    }

    /// A reduction or a scan.
    fn fold_array(
        &mut self,
        skeleton: Skeleton,
        function: &Value<'a>,
        neutral: &Value<'a>,
        array: &Value<'a>,
    ) -> Result<Value<'a>> {
        let (width, row) = (self.length(array, 0)?, self.type_of(array).with_axes(-1));
        if !self.unify(&row, &self.type_of(neutral)) {
            return self.expected(&format!("{} for the neutral element", self.describe(&row)), neutral);
        }
        let commutative = skeleton == Skeleton::ReduceCommutative;
        let combiner = Combiner { function: function.clone(), neutral: vec![neutral.clone()], commutative };
        if skeleton != Skeleton::Scan {
            let (_, results) =
                self.sweep(width, &[&combiner], None, &|this, index| this.select(array, &[Axis::At(index)]))?;
            return Ok(neutral.rebuild(&mut results.into_iter().map(Atom::from), 0));
        }
        let shapes = self.leaves(neutral)?.into_iter().map(|leaf| self.shape(leaf, 0)).collect();
        self.tabulate(width, Some(shapes), &|this, index| {
            let row = this.select(array, &[Axis::At(index)])?;
            let results = this.prefix(&[&combiner], &this.leaves(&row)?)?;
            Ok(row.rebuild(&mut results.into_iter().map(Atom::from), 0))
        })
    }

    /// Writes a sweep, and gives the value of its body and its own results. Shapes of rows are inferred unless given.
    fn sweep(
        &mut self,
        width: Atom,
        combiners: &[&Combiner<'a>],
        shapes: Option<Shapes>,
        body: Body<'_, 'a>,
    ) -> Result<(Value<'a>, Vec<Var>)> {
        let index = self.fresh(Type::I64);
        let (mut block, value) = self.nested(|this| body(this, index.into()))?;
        let neutral = self.neutral_leaves(combiners)?;
        let yielded = block.results.clone();
        let (inputs, rows) = yielded.split_at(neutral.len().min(yielded.len()));
        // What each row is checked against, and what the sweep declares.
        let (demanded, row_shapes) = match shapes {
            Some(shapes) if shapes.iter().map(Vec::len).eq(rows.iter().map(|&row| self.slot(row).ty.rank())) => {
                (shapes.clone(), shapes)
            }
            Some(_) => {
                return self
                    .fail("a sweep needs one `rows(...)` for each row that its body gives, with a size for each axis");
            }
            None => self.row_shapes(width, index, rows, body)?,
        };
        self.state.builder.open.push(block.statements);
        self.check_inputs(&neutral, inputs)?;
        rows.iter().zip(demanded).try_for_each(|(&row, shape)| self.check_shape(row, "each row", |_| shape))?;
        block = self.state.builder.end(block.results);
        let reductions = self.operators(combiners)?;
        let mut results = self.fresh_like(&neutral);
        for &row in rows {
            results.push(self.fresh(self.array_of(self.slot(row), 1)?));
        }
        self.emit_all(
            &results,
            Op::Sweep(Box::new(Sweep { width, index, body: block, reductions, row_shapes: row_shapes.clone() })),
        );
        results.iter().zip(&neutral).for_each(|(&result, &neutral)| self.track_like(result, neutral));
        for (&array, shape) in results[neutral.len()..].iter().zip(row_shapes) {
            self.track(array, |_, axis| Some(if axis == 0 { width } else { shape[axis - 1] }));
        }
        Ok((value, results))
    }

    /// Works out, ahead of a sweep, the shapes of its rows: as its body has them, and as it is to declare them. The
    /// index is the first variable of the body.
    fn row_shapes(&mut self, width: Atom, index: Var, rows: &[Atom], body: Body<'_, 'a>) -> Result<(Shapes, Shapes)> {
        let mut inside: Shapes = rows.iter().map(|&row| self.shape(row, 0)).collect();
        let (mut outside, mut unknown) = (inside.clone(), Vec::new());
        for (row, shape) in outside.iter_mut().enumerate() {
            for (axis, size) in shape.iter_mut().enumerate() {
                match self.hoist(*size, index) {
                    Some(hoisted) if self.is_natural(hoisted) => *size = hoisted,
                    // With no rows, nothing checks that the size is not negative.
                    Some(hoisted) => {
                        *size = self.scalar(ScalarOp::Max, &[hoisted, 0.into()])?;
                        size.var().into_iter().for_each(|size| self.facts_mut(size).natural = true);
                    }
                    None => unknown.push((row, axis)),
                }
            }
        }
        if !unknown.is_empty() {
            for (&(row, axis), size) in unknown.iter().zip(self.probe(width, &unknown, body)?) {
                (inside[row][axis], outside[row][axis]) = (size.into(), size.into());
            }
        }
        Ok((inside, outside))
    }

    /// The same value from variables bound before `first`, if scalar operations on those are all that it takes.
    pub(super) fn hoist(&mut self, atom: Atom, first: Var) -> Option<Atom> {
        let mut fuel = HOIST_LIMIT;
        self.replay(atom, first, &mut fuel)
    }

    fn replay(&mut self, atom: Atom, first: Var, fuel: &mut usize) -> Option<Atom> {
        let Some(var) = atom.var().filter(|var| *var >= first && !self.state.literals.contains_key(var)) else {
            return Some(atom);
        };
        *fuel = fuel.checked_sub(1)?;
        let (op, operands) = self.facts(var).definition.clone()?;
        let operands =
            operands.into_iter().map(|operand| self.replay(operand, first, fuel)).collect::<Option<Vec<_>>>()?;
        Some(self.write_scalar(op, &operands, self.slot(var)))
    }

    /// Computes the first row to learn some sizes, which are zero if there is no row.
    fn probe(&mut self, width: Atom, sizes: &[(usize, usize)], body: Body<'_, 'a>) -> Result<Vec<Var>> {
        let condition = self.scalar(ScalarOp::Lt, &[0.into(), width])?;
        let outer = std::mem::replace(&mut self.state.first_accumulator, self.state.builder.vars.count() as u32);
        let (then, _) = self.nested(|this| {
            let rows = body(this, 0.into()).and_then(|value| this.leaves(&value))?;
            Ok(Value::pack(sizes.iter().map(|&(row, axis)| this.shape(rows[row], 0)[axis])))
        })?;
        self.state.first_accumulator = outer;
        let otherwise = Block { statements: Vec::new(), results: vec![0.into(); sizes.len()] };
        let results = self.fresh_like(&otherwise.results);
        results.iter().for_each(|&size| self.facts_mut(size).natural = true);
        self.emit_all(&results, Op::If { condition, then, otherwise });
        Ok(results)
    }

    fn neutral_leaves(&self, combiners: &[&Combiner<'a>]) -> Result<Vec<Atom>> {
        self.all_leaves(&combiners.iter().flat_map(|combiner| combiner.neutral.clone()).collect::<Vec<_>>())
    }

    fn check_inputs(&mut self, neutral: &[Atom], inputs: &[Atom]) -> Result<()> {
        let slots: Vec<_> = neutral.iter().map(|&neutral| self.slot(neutral)).collect();
        self.expect_flat(slots, inputs, "the operator's input")?;
        self.check_shapes(neutral, inputs, "the operator's input")
    }

    fn operators(&mut self, combiners: &[&Combiner<'a>]) -> Result<Vec<Operator>> {
        combiners.iter().map(|combiner| self.write_operator(combiner)).collect()
    }

    fn write_operator(&mut self, combiner: &Combiner<'a>) -> Result<Operator> {
        let neutral = self.all_leaves(&combiner.neutral)?;
        let models = neutral.repeat(2);
        let params = self.fresh_like(&models);
        let (body, _) = self.nested(|this| {
            params.iter().zip(models).for_each(|(&param, model)| this.track_like(param, model));
            let mut atoms = params.iter().map(|&param| param.into());
            let args =
                combiner.neutral.iter().chain(&combiner.neutral).map(|model| model.rebuild(&mut atoms, 0)).collect();
            let value = this.call(&combiner.function, args)?;
            let (slots, results): (Vec<_>, _) =
                (neutral.iter().map(|&leaf| this.slot(leaf)).collect(), this.leaves(&value)?);
            this.expect_flat(slots, &results, "the operator's result")?;
            this.check_shapes(&neutral, &results, "the operator's result").map(|()| value)
        })?;
        Ok(Operator { params, body, neutral, commutative: combiner.commutative })
    }

    fn prefix(&mut self, combiners: &[&Combiner<'a>], inputs: &[Atom]) -> Result<Vec<Var>> {
        let neutral = self.neutral_leaves(combiners)?;
        self.check_inputs(&neutral, inputs)?;
        let (operators, results) = (self.operators(combiners)?, self.fresh_like(&neutral));
        self.emit_all(&results, Op::Scan { operators, inputs: inputs.to_vec() });
        results.iter().zip(neutral).for_each(|(&result, neutral)| self.track_like(result, neutral));
        Ok(results)
    }

    fn accumulate(
        &mut self,
        rank: &Value<'a>,
        function: &Value<'a>,
        targets: &[Value<'a>],
        combiner: Option<&Combiner<'a>>,
    ) -> Result<Value<'a>> {
        let rank = self.below(u8::MAX.into(), rank)?;
        let arrays =
            targets.iter().map(|target| self.arrays(target, rank.max(1))).collect::<Result<Vec<_>>>()?.concat();
        if arrays.is_empty() || rank == 0 {
            return self.fail("an accumulator needs an array, and a rank of 1 or more");
        }
        for &array in if self.context.core { &[] } else { &arrays[1..] } {
            let (expected, found) = (self.shape(arrays[0], 0), self.shape(array, 0));
            self.same_shape(
                &expected[..rank],
                &found[..rank],
                Failure::Size,
                "the size of each array of an accumulator",
            )?;
        }
        if let Some(combiner) = combiner {
            self.check_elements(&arrays, rank, &self.all_leaves(&combiner.neutral)?, "the neutral element")?;
        }
        let accumulator = self.fresh(Type::Accumulator);
        self.state.accumulators.insert(accumulator, (arrays.clone(), rank));
        let (body, value) = self.nested(|this| this.call(function, vec![accumulator.into()]))?;
        let operator = combiner.map(|combiner| self.write_operator(combiner)).transpose()?;
        let models: Vec<Atom> = arrays.iter().map(|&array| array.into()).collect();
        let (updated, extra) = (self.fresh_like(&models), self.fresh_like(&body.results));
        let results = [&updated[..], &extra].concat();
        self.emit_all(&results, Op::Accumulate(Box::new(Accumulate { accumulator, arrays, rank, operator, body })));
        updated.iter().zip(models).for_each(|(&result, model)| self.track_like(result, model));
        self.track_unknown(&extra);
        let mut atoms = results.into_iter().map(Atom::from);
        Ok(Value::pack(targets.iter().chain(parts(&value)).map(|model| model.rebuild(&mut atoms, 0))))
    }

    /// Checks that values could be the elements of arrays at this many indices.
    fn check_elements(&mut self, arrays: &[Var], rank: usize, values: &[Atom], what: &str) -> Result<()> {
        let slots: Vec<_> =
            arrays.iter().map(|&array| self.slot(array)).map(|slot| slot.with_rank(slot.ty.rank() - rank)).collect();
        self.expect_flat(slots, values, what)?;
        arrays
            .iter()
            .zip(values)
            .try_for_each(|(&array, &value)| self.check_shape(value, what, |this| this.shape(array, rank)))
    }

    fn contribute(&mut self, accumulator: &Value<'a>, index: &Value<'a>, values: &[Value<'a>]) -> Result<Value<'a>> {
        let handle = self.var(accumulator, "an accumulator", |ty| ty == Type::Accumulator)?;
        let Some((arrays, rank)) = self.state.accumulators.get(&handle).cloned() else {
            return self.fail("an accumulator cannot pass through a branch or a loop");
        };
        let index = parts(index).iter().map(|index| self.index(index)).collect::<Result<Vec<_>>>()?;
        if index.len() != rank {
            return self.fail(format!("expected {rank} indices for this accumulator, found {}", index.len()));
        }
        let values = self.all_leaves(values)?;
        self.check_elements(&arrays, rank, &values, "a contribution")?;
        if handle.0 < self.state.first_accumulator {
            return Ok(Value::UNIT);
        }
        self.perform(Op::Contribute { accumulator: handle, index, values })
    }
}

/// The operators at the start of some arguments, and the rest.
fn split_combiners<'v, 'a>(args: &'v [Value<'a>]) -> (Vec<&'v Combiner<'a>>, &'v [Value<'a>]) {
    let combiners: Vec<_> = args
        .iter()
        .map_while(|arg| if let Value::Combiner(combiner) = arg { Some(&**combiner) } else { None })
        .collect();
    let rest = &args[combiners.len()..];
    (combiners, rest)
}
