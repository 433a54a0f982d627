//! Sweeps, scans and accumulators, in index order.

use super::array::{Array, Cut};
use super::broken;
use super::machine::{Datum, Frame, Machine};
use crate::error::{Code, Error, Result};
use crate::ir::{Accumulate, Atom, Operator, SIZE_LIMIT, Sweep, Var};

impl<'p> Machine<'p> {
    pub fn sweep(&mut self, frame: &mut Frame<'p>, sweep: &'p Sweep, results: &[Var]) -> Result<()> {
        let width = frame.size(sweep.width);
        if width < 0 {
            return Err(broken(Code::SizeMismatch, format!("a sweep has the negative width {width}")));
        }
        let (inputs, rows) = sweep.body.results.split_at(sweep.reduced());
        let mut arrays = Vec::new();
        for (&row, row_shape) in rows.iter().zip(&sweep.row_shapes) {
            let shape = [vec![width], frame.sizes(row_shape)].concat();
            arrays.push(Array::new(frame.function.vars.type_of(row).elem(), &shape, &self.limits)?);
        }
        if width >= SIZE_LIMIT {
            return Err(Error::new(Code::LimitExceeded, format!("a sweep of width {width} is too wide")));
        }
        let mut reduced = neutral_elements(frame, &sweep.reductions);
        let outer_scan = frame.scanned.take();
        for index in 0..width {
            frame.set(sweep.index, index.into());
            self.block(frame, &sweep.body)?;
            for (array, &row) in arrays.iter().zip(rows) {
                array.row(index)?.write(&frame.get(row), &self.limits)?;
            }
            self.combine(frame, &sweep.reductions, &mut reduced, inputs)?;
        }
        frame.scanned = outer_scan;
        let reduced = self.copies(&reduced)?;
        frame.set_all(results, reduced.into_iter().chain(arrays.into_iter().map(Datum::from)));
        Ok(())
    }

    pub fn scan(
        &mut self,
        frame: &mut Frame<'p>,
        operators: &'p [Operator],
        inputs: &[Atom],
        results: &[Var],
    ) -> Result<()> {
        let mut scanned = frame.scanned.take().unwrap_or_else(|| neutral_elements(frame, operators));
        self.combine(frame, operators, &mut scanned, inputs)?;
        // The rest of the body may consume the inputs and the results.
        frame.set_all(results, self.copies(&scanned)?);
        frame.scanned = Some(self.copies(&scanned)?);
        Ok(())
    }

    pub fn accumulate(&mut self, frame: &mut Frame<'p>, accumulate: &'p Accumulate, results: &[Var]) -> Result<()> {
        let leading = |array: &Array| array.shape()[..accumulate.rank].to_vec();
        let expected = leading(frame.array(accumulate.arrays[0]));
        for (&var, &result) in accumulate.arrays.iter().zip(results) {
            let array = frame.array(var).writable(&self.limits)?;
            if leading(&array) != expected {
                let message = format!("an accumulator has arrays of sizes {expected:?} and {:?}", leading(&array));
                return Err(broken(Code::SizeMismatch, message));
            }
            let array = Datum::from(array);
            frame.set(var, array.clone());
            frame.set(result, array);
        }
        frame.accumulators.push(accumulate);
        self.block(frame, &accumulate.body)?;
        frame.accumulators.pop();
        frame.assign(&results[accumulate.arrays.len()..], &accumulate.body.results);
        Ok(())
    }

    pub fn contribute(&mut self, frame: &mut Frame<'p>, target: Var, index: &[Atom], values: &[Atom]) -> Result<()> {
        let found = frame.accumulators.iter().rfind(|accumulate| accumulate.accumulator == target);
        let accumulate = *found.expect("an accumulator is used only in its body");
        let index = frame.sizes(index);
        let first = frame.array(accumulate.arrays[0]);
        if !index.iter().enumerate().all(|(axis, at)| (0..first.size(axis)).contains(at)) {
            return Ok(());
        }
        let place = |&array: &Var| frame.array(array).slice(index.iter().copied().map(Cut::At));
        let places = accumulate.arrays.iter().map(place).collect::<Result<Vec<_>>>()?;
        let values = if let Some(operator) = &accumulate.operator {
            let mut combined = places.iter().cloned().map(Array::read).collect::<Result<Vec<_>>>()?;
            self.combine(frame, std::slice::from_ref(operator), &mut combined, values)?;
            // One component's result may be a view of another's place.
            self.copies(&combined)?
        } else {
            frame.get_all(values)
        };
        places.iter().zip(&values).try_for_each(|(place, value)| place.write(value, &self.limits))
    }

    /// Applies each operator to its share of the operands, and leaves the results on the left.
    fn combine(
        &mut self,
        frame: &mut Frame<'p>,
        operators: &'p [Operator],
        left: &mut [Datum],
        right: &[Atom],
    ) -> Result<()> {
        let mut start = 0;
        for operator in operators {
            let share = start..start + operator.neutral.len();
            start = share.end;
            let (left_params, right_params) = operator.params.split_at(share.len());
            check_shapes(frame, &right[share.clone()], &operator.neutral)?;
            frame.set_all(left_params, left[share.clone()].iter().cloned());
            frame.assign(right_params, &right[share.clone()]);
            self.block(frame, &operator.body)?;
            check_shapes(frame, &operator.body.results, &operator.neutral)?;
            for (value, &result) in left[share].iter_mut().zip(&operator.body.results) {
                *value = frame.get(result);
            }
        }
        Ok(())
    }

    fn copies(&self, values: &[Datum]) -> Result<Vec<Datum>> {
        values.iter().map(|value| value.copy(&self.limits)).collect()
    }
}

fn neutral_elements(frame: &Frame, operators: &[Operator]) -> Vec<Datum> {
    operators.iter().flat_map(|operator| &operator.neutral).map(|&atom| frame.get(atom)).collect()
}

fn check_shapes(frame: &Frame, values: &[Atom], neutral: &[Atom]) -> Result<()> {
    values.iter().zip(neutral).try_for_each(|(&value, &neutral)| match (frame.get(value), frame.get(neutral)) {
        (Datum::Array(value), Datum::Array(neutral)) => value.check_shape(&neutral.shape()),
        _ => Ok(()),
    })
}
