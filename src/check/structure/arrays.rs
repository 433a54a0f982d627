//! The operations of array functions.

use itertools::Itertools;

use super::{Checked, Checker, array_type, ensure, same_types};
use crate::ir::*;

impl<'p> Checker<'p, '_> {
    pub(super) fn array_operation(&mut self, op: &'p Op) -> Checked<Vec<Type>> {
        let ty = match op {
            Op::Index { array, slice } => self.slice(*array, slice)?,
            Op::Update { array, slice, value } => {
                self.expect("the value of an update", *value, self.slice(*array, slice)?)?;
                self.type_of(*array)
            }
            Op::Transpose { array, order } => {
                let ty = self.array("a transpose", *array)?;
                ensure(order.iter().copied().sorted().eq(0..ty.rank()), || {
                    format!("{order:?} is not an order of the {} axes of {}", ty.rank(), self.name(*array))
                })?;
                ty
            }
            Op::Reshape { array, shape } => self.shaped(self.array("a reshape", *array)?.elem(), shape)?,
            Op::Copy(array) => self.array("a copy", *array)?,
            Op::Scratch { elem, shape } => self.shaped(*elem, shape)?,
            Op::Stack(rows) => {
                let row = self.carried(*rows.first().ok_or("an array literal must have at least one row")?)?;
                rows.iter().try_for_each(|&each| self.expect("each row of the array", each, row))?;
                array_type(row.elem(), row.rank() + 1)?
            }
            Op::Opaque(operand) => self.carried(*operand)?,
            Op::Sweep(sweep) => return self.sweep(sweep),
            Op::Scan { operators, inputs } => return self.scan(operators, inputs),
            Op::Accumulate(accumulate) => return self.accumulate(accumulate),
            Op::Contribute { accumulator, index, values } => return self.contribute(*accumulator, index, values),
            _ => return Err("this operation is only for procedures, but stands in an array function".into()),
        };
        Ok(vec![ty])
    }

    /// The type of what the slice selects.
    fn slice(&self, array: Var, slice: &[Axis]) -> Checked<Type> {
        let ty = self.array("indexing", array)?;
        let axes = slice.len();
        ensure(axes <= ty.rank(), || format!("{} has type {ty}, but is indexed on {axes} axes", self.name(array)))?;
        slice.iter().try_for_each(|axis| match *axis {
            Axis::At(index) => self.integers("an index", &[index]),
            Axis::Range { start, count, stride } => self.integers("a range", &[start, count, stride]),
        })?;
        Ok(Type::array(ty.elem(), ty.rank() - slice.iter().filter(|axis| matches!(axis, Axis::At(_))).count()))
    }

    fn sweep(&mut self, Sweep { width, index, body, reductions, row_shapes }: &'p Sweep) -> Checked<Vec<Type>> {
        self.expect("a sweep's width", *width, Type::I64)?;
        let mut types = self.operators(reductions)?;
        let given = self.block(body, |this| {
            this.context.may_scan = Some(this.scope.len());
            this.bind_as("a sweep's index", *index, Type::I64)
        })?;
        let (reduced, rows, found) = (types.len(), row_shapes.len(), given.len());
        ensure(found == reduced + rows, || {
            format!(
                "expected the sweep's body to give {reduced} values to reduce and {rows} rows, but it gives {found}"
            )
        })?;
        self.expect_all("the input of a reduction", &body.results[..reduced], &types)?;
        for ((&row, ty), shape) in body.results.iter().zip(given).skip(reduced).zip(row_shapes) {
            self.integers("a size", shape)?;
            self.expect("a row of this shape", row, array_type(ty.elem(), shape.len())?)?;
            types.push(array_type(ty.elem(), shape.len() + 1)?);
        }
        Ok(types)
    }

    fn scan(&mut self, operators: &'p [Operator], inputs: &[Atom]) -> Checked<Vec<Type>> {
        let sweep = self.context.may_scan.take().ok_or("a scan must stand directly in a sweep that has no other")?;
        self.hidden.push(sweep..self.scope.len());
        let types = self.operators(operators);
        self.hidden.pop();
        let types = types?;
        self.expect_all("the inputs of the scan", inputs, &types)?;
        Ok(types)
    }

    /// Gives the types of the operands of each in turn.
    fn operators(&mut self, operators: &'p [Operator]) -> Checked<Vec<Type>> {
        operators.iter().map(|operator| self.operator(operator)).flatten_ok().collect()
    }

    fn operator(&mut self, Operator { params, body, neutral, commutative: _ }: &'p Operator) -> Checked<Vec<Type>> {
        let types: Vec<_> = neutral.iter().map(|&value| self.carried(value)).try_collect()?;
        let (wanted, found) = (2 * types.len(), params.len());
        ensure(wanted == found, || {
            format!("expected the operator to have {wanted} parameters, two per neutral element, but it has {found}")
        })?;
        let given = self.block(body, |this| {
            this.context.operator = this.scope.len();
            let mut typed = params.iter().zip(types.iter().cycle());
            typed.try_for_each(|(&param, &ty)| this.bind_as("an operand like the neutral element", param, ty))
        })?;
        same_types("the operator", &given, &types)?;
        Ok(types)
    }

    fn accumulate(&mut self, accumulate: &'p Accumulate) -> Checked<Vec<Type>> {
        let &Accumulate { accumulator, ref arrays, rank, ref operator, ref body } = accumulate;
        ensure(rank > 0 && !arrays.is_empty(), || "an accumulator must have an array and an index".into())?;
        let mut types = Vec::new();
        for &array in arrays {
            let ty = self.array("an accumulator", array)?;
            ensure(rank <= ty.rank(), || format!("{} has type {ty}, but is indexed on {rank} axes", self.name(array)))?;
            types.push(ty);
        }
        let values: Vec<_> = types.iter().map(|ty| Type::array(ty.elem(), ty.rank() - rank)).collect();
        if let Some(operator) = operator {
            same_types("the accumulator's operator", &self.operator(operator)?, &values)?;
        }
        self.accumulators.insert(accumulator, (rank, values));
        types.extend(self.block(body, |this| this.bind_as("the handle", accumulator, Type::Accumulator))?);
        Ok(types)
    }

    fn contribute(&self, accumulator: Var, index: &[Atom], values: &[Atom]) -> Checked<Vec<Type>> {
        let other = || self.mismatch("a contribution", accumulator, "an accumulator");
        let (rank, types) = self.accumulators.get(&accumulator).ok_or_else(other)?;
        ensure(self.position(accumulator)? >= self.context.operator, || {
            format!("an operator cannot contribute to {}, which is bound outside it", self.name(accumulator))
        })?;
        self.expect_all("the index of the contribution", index, &vec![Type::I64; *rank])?;
        self.expect_all("the contribution", values, types)?;
        Ok(Vec::new())
    }
}
