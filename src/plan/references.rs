//! Writes the reference counts.
//!
//! A block owns one reference for each variable that holds memory from an allocation, a call, a branch or a loop. It
//! hands that reference on if the variable's last use is to give it away, and releases it otherwise.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::ir::*;

pub fn count(function: &mut Function) {
    Counter { vars: &function.vars, owners: FxHashMap::default() }.block(&mut function.body, &[]);
}

struct Counter<'a> {
    vars: &'a Vars,
    /// For each variable that is another's memory under another type, that other.
    owners: FxHashMap<Var, Var>,
}

impl Counter<'_> {
    fn is_counted(&self, var: Var) -> bool {
        matches!(self.vars[var].ty, Type::Array { .. } | Type::Memory { space: Space::Global, .. })
    }

    fn owner(&self, var: Var) -> Var {
        self.owners.get(&var).copied().unwrap_or(var)
    }

    fn counted(&self, atoms: &[Atom]) -> Vec<Var> {
        atoms.iter().filter_map(|atom| atom.var()).filter(|&var| self.is_counted(var)).collect()
    }

    fn block(&mut self, block: &mut Block, params: &[Var]) {
        // For each variable that the block owns, how many statements run before it can go.
        let mut ends: IndexMap<Var, usize> =
            params.iter().filter(|&&param| self.is_counted(param)).map(|&param| (param, 0)).collect();
        for (position, Statement { results, op, .. }) in block.statements.iter().enumerate() {
            if !ends.is_empty() {
                op.each_use(&mut |var| ends.get_mut(&self.owner(var)).into_iter().for_each(|end| *end = position + 1));
            }
            match op {
                Op::MemoryOf(other) | Op::ArrayOf { memory: other, .. } => {
                    _ = self.owners.insert(results[0], self.owner(*other))
                }
                _ => ends.extend(results.iter().filter(|&&var| self.is_counted(var)).map(|&var| (var, position + 1))),
            }
        }
        let mut given = self.counted(&block.results);
        given.retain(|&var| ends.shift_remove(&self.owner(var)).is_none());
        let mut ending = vec![Vec::new(); block.statements.len() + 1];
        ends.into_iter().for_each(|(var, end)| ending[end].push(var));

        let counts = |vars: Vec<Var>, op: fn(Var) -> Op| {
            vars.into_iter().map(move |var| Statement { results: Vec::new(), op: op(var), origin: None })
        };
        let mut ending = ending.into_iter();
        let mut planned: Vec<Statement> = counts(ending.next().unwrap_or_default(), Op::Release).collect();
        for (mut statement, mut released) in std::mem::take(&mut block.statements).into_iter().zip(ending) {
            if let Op::Loop(repeat) = &mut statement.op {
                let mut borrowed = self.counted(&repeat.initial);
                if !borrowed.is_empty() {
                    let inside: Vec<Var> = repeat.body.free_vars().into_iter().map(|var| self.owner(var)).collect();
                    borrowed.retain(|&var| {
                        let moved =
                            released.iter().position(|&last| last == self.owner(var) && !inside.contains(&last));
                        moved.map(|position| released.remove(position)).is_none()
                    });
                }
                planned.extend(counts(borrowed, Op::Retain));
                self.block(&mut repeat.body, &repeat.params);
            } else {
                statement.op.blocks_mut().into_iter().for_each(|inner| self.block(inner, &[]));
            }
            planned.push(statement);
            planned.extend(counts(released, Op::Release));
        }
        planned.extend(counts(given, Op::Retain));
        block.statements = planned;
    }
}
