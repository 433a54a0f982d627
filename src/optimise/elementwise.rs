//! Turns an operator that only maps another over rows into that other, on one more axis.
//!
//! Like fusion, this may bind a variable twice, and its result must be rewritten before anything else reads it.

use rustc_hash::FxHashMap;

use super::fuse::part_of;
use crate::ir::*;

/// Gives whether anything changed. A CPU is better off reducing whole rows, which it reads in order.
pub fn lower_operators(function: &mut Function, on_gpu: bool) -> bool {
    let mut pass = Pass { vars: &mut function.vars, repeated: FxHashMap::default(), on_gpu, changed: false };
    pass.block(&mut function.body);
    pass.changed
}

struct Pass<'a> {
    vars: &'a mut Vars,
    /// The arrays whose rows are all one value, and that value.
    repeated: FxHashMap<Var, Atom>,
    on_gpu: bool,
    changed: bool,
}

impl Pass<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(&mut block.statements) {
            statement.op.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            match &mut statement.op {
                Op::Sweep(sweep) if sweep.body.statements.is_empty() && sweep.reductions.is_empty() => {
                    let rows = statement.results.iter().copied().zip(sweep.body.results.iter().copied());
                    self.repeated.extend(rows.filter(|&(_, row)| row != sweep.index.into()));
                }
                Op::Sweep(_) if self.on_gpu => {
                    if let Some(replacement) = self.reduce_columns(&statement) {
                        block.statements.extend(replacement);
                        continue;
                    }
                }
                Op::Accumulate(accumulate) => _ = self.contribute_elements(accumulate),
                _ => {}
            }
            block.statements.push(statement);
        }
    }

    /// The operator on elements, and the length of the rows.
    fn on_elements(&mut self, operator: &Operator) -> Option<(Operator, Atom)> {
        let [Statement { results, op: Op::Sweep(map), .. }] = &operator.body.statements[..] else { return None };
        let gives_rows = operator.body.results.iter().map(|result| result.var()).eq(results.iter().copied().map(Some));
        let on_vectors = operator.params.iter().all(|&param| self.vars[param].ty.rank() == 1);
        (gives_rows && on_vectors && map.reductions.is_empty() && map.scan().is_none()).then_some(())?;
        let neutral = operator.neutral.iter().map(|row| self.repeated.get(&row.var()?).copied());
        let neutral = neutral.collect::<Option<Vec<Atom>>>()?;

        let params: Vec<Var> = operator.params.iter().map(|&row| self.element_of(row.into())).collect();
        let mut body = map.body.clone();
        body.each_statement_mut(&mut |statement| {
            if let Op::Index { array, slice } = &statement.op
                && let Some(position) = operator.params.iter().position(|param| param == array)
                && *slice == [Axis::At(map.index.into())]
            {
                statement.op = part_of(params[position].into(), &[], self.vars);
            }
        });
        let only_elements = body.free_vars().iter().all(|var| *var != map.index && !operator.params.contains(var));
        only_elements.then_some((Operator { params, body, neutral, commutative: operator.commutative }, map.width))
    }

    fn element_of(&mut self, row: Atom) -> Var {
        self.vars.add(Type::Scalar(self.vars.type_of(row).elem()), None)
    }

    /// A block that gives one element of each array.
    fn elements(&mut self, arrays: &[Atom], index: &[Var]) -> Block {
        let slice: Vec<Axis> = index.iter().map(|&at| Axis::At(at.into())).collect();
        let mut block = Block::default();
        for &array in arrays {
            let element = self.element_of(array);
            block.statements.push(Statement {
                results: vec![element],
                op: part_of(array, &slice, self.vars),
                origin: None,
            });
            block.results.push(element.into());
        }
        block
    }

    fn contribute_elements(&mut self, accumulate: &mut Accumulate) -> Option<()> {
        let (operator, width) = self.on_elements(accumulate.operator.as_ref()?)?;
        (accumulate.operator, accumulate.rank, self.changed) = (Some(operator), accumulate.rank + 1, true);
        // The walk goes on into each new sweep, whose contribution already has all its indices.
        let (target, rank) = (accumulate.accumulator, accumulate.rank);
        accumulate.body.each_statement_mut(&mut |statement| {
            if let Op::Contribute { accumulator, index, values } = &statement.op
                && *accumulator == target
                && index.len() < rank
            {
                let column = self.vars.add(Type::I64, None);
                let mut body = self.elements(values, &[column]);
                let (index, values) = ([&index[..], &[column.into()]].concat(), std::mem::take(&mut body.results));
                body.statements.push(Statement {
                    results: Vec::new(),
                    op: Op::Contribute { accumulator: target, index, values },
                    origin: None,
                });
                statement.op = Op::Sweep(Box::new(Sweep {
                    width,
                    index: column,
                    body,
                    reductions: Vec::new(),
                    row_shapes: Vec::new(),
                }));
            }
        });
        Some(())
    }

    /// A sweep that stores the inputs of the reduction, and one that reduces each of their columns.
    fn reduce_columns(&mut self, Statement { results, op, origin }: &Statement) -> Option<[Statement; 2]> {
        let Op::Sweep(sweep) = op else { return None };
        let [operator] = &sweep.reductions[..] else { return None };
        let (operator, width) = self.on_elements(operator)?;
        self.changed = true;
        let (reduced, others) = results.split_at(sweep.reduced());
        let stored: Vec<Var> =
            reduced.iter().map(|&row| self.vars.add(Type::array(self.vars[row].ty.elem(), 2), None)).collect();
        let row_shapes = [vec![vec![width]; stored.len()], sweep.row_shapes.clone()].concat();
        let storing = Sweep { reductions: Vec::new(), row_shapes, ..Sweep::clone(sweep) };

        let column = self.vars.add(Type::I64, None);
        let repeatable = sweep.body.statements.iter().all(|statement| statement.op.is_repeatable());
        let body = if repeatable {
            // The rows are only views, so the stored copies go unused.
            let mut body = self.elements(&sweep.body.results[..reduced.len()], &[column]);
            body.statements.splice(0..0, sweep.body.statements.clone());
            body
        } else {
            self.elements(&stored.iter().map(|&array| array.into()).collect::<Vec<_>>(), &[sweep.index, column])
        };
        let statement = |results: Vec<Var>, sweep: Sweep| Statement {
            results,
            op: Op::Sweep(Box::new(sweep)),
            origin: origin.clone(),
        };
        let totals: Vec<Var> = reduced.iter().map(|&row| self.element_of(row.into())).collect();
        let down = Sweep { body, reductions: vec![operator], row_shapes: Vec::new(), ..**sweep };
        let body = Block {
            results: totals.iter().map(|&total| total.into()).collect(),
            statements: vec![statement(totals, down)],
        };
        let across =
            Sweep { width, index: column, body, reductions: Vec::new(), row_shapes: vec![Vec::new(); reduced.len()] };
        Some([statement([&stored, others].concat(), storing), statement(reduced.to_vec(), across)])
    }
}
