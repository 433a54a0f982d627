//! Small questions that several passes ask of the IR.

use super::*;

impl Op {
    /// Whether this operation itself, leaving out its blocks, can end the call.
    pub fn can_fail(&self) -> bool {
        matches!(self, Op::Assert { .. } | Op::Call(..) | Op::Alloc { space: Space::Global, .. })
    }

    /// Whether this operation, blocks included, takes a bounded number of steps and makes no array.
    pub fn is_light(&self) -> bool {
        !self.any(&mut |op| {
            !matches!(
                op,
                Op::Scalar(..)
                    | Op::If { .. }
                    | Op::Assert { .. }
                    | Op::Size { .. }
                    | Op::Index { .. }
                    | Op::Transpose { .. }
                    | Op::Opaque(_)
                    | Op::Contribute { .. }
            )
        })
    }

    /// Whether it is light, and running it again changes nothing.
    pub fn is_repeatable(&self) -> bool {
        self.is_light() && !self.any(&mut |op| matches!(op, Op::Contribute { .. }))
    }
}

impl Axis {
    pub fn at(self) -> Option<Atom> {
        if let Axis::At(index) = self { Some(index) } else { None }
    }

    /// The length of the axis that this leaves, if it leaves one.
    pub fn count(self) -> Option<Atom> {
        if let Axis::Range { count, .. } = self { Some(count) } else { None }
    }
}

impl Sweep {
    /// The position in the body of the scan, its operators and its inputs.
    pub fn scan(&self) -> Option<(usize, &[Operator], &[Atom])> {
        self.body.statements.iter().enumerate().find_map(|(position, statement)| match &statement.op {
            Op::Scan { operators, inputs } => Some((position, &operators[..], &inputs[..])),
            _ => None,
        })
    }

    /// A sweep that only reduces the inputs of this one's scan. It binds the same variables as this one.
    pub fn scan_totals(&self) -> Option<Sweep> {
        let (position, operators, inputs) = self.scan()?;
        let mut body = Block { statements: self.body.statements[..position].to_vec(), results: inputs.to_vec() };
        let local = body.bound_vars();
        body.retain(&mut |statement| {
            !matches!(statement.op, Op::Contribute { accumulator, .. } if !local.contains(&accumulator))
        });
        Some(Sweep {
            width: self.width,
            index: self.index,
            body,
            reductions: operators.to_vec(),
            row_shapes: Vec::new(),
        })
    }
}

impl Block {
    pub fn is_light(&self) -> bool {
        self.statements.iter().all(|statement| statement.op.is_light())
    }

    pub fn contributes(&self) -> bool {
        self.any(&mut |op| matches!(op, Op::Contribute { .. }))
    }

    /// Keeps the statements, at any depth, that pass the test. The test may change them.
    pub fn retain(&mut self, keep: &mut impl FnMut(&mut Statement) -> bool) {
        self.statements.retain_mut(|statement| {
            let kept = keep(statement);
            if kept {
                statement.op.blocks_mut().into_iter().for_each(|block| block.retain(keep));
            }
            kept
        });
    }

    /// Visits every statement for changing, each before those nested in it.
    pub fn each_statement_mut(&mut self, visit: &mut impl FnMut(&mut Statement)) {
        self.retain(&mut |statement| {
            visit(statement);
            true
        });
    }
}
