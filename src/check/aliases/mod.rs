//! Which arrays may share memory, and which are consumed.
//!
//! Array functions are pure, yet update arrays in place. That is sound when an array is never read after it, or an
//! alias of it, has been consumed. Its sizes may still be asked for.

mod analysis;
mod graph;
mod summary;

use std::collections::BTreeSet;

use itertools::Itertools;

use super::entries::Types;
use super::finding;
use crate::error::Error;
use crate::ir::{Entry, FunctionId, FunctionKind, Program, Var};
use summary::{Source, Summary};

/// A recursive function whose summary has grown this often gets the widest one.
const GROWTH_LIMIT: u8 = 8;

/// What the array functions of a program consume.
pub struct Aliases {
    summaries: Vec<Summary>,
    functions: Vec<Consumed>,
}

/// What one function consumes.
#[derive(Clone, Default)]
pub struct Consumed {
    vars: Vec<bool>,
    loop_params: Vec<bool>,
    findings: Vec<Error>,
}

impl Consumed {
    /// Whether the variable's memory may be overwritten, anywhere in the function, through it or through an alias.
    pub fn contains(&self, var: Var) -> bool {
        self.vars.get(var.0 as usize) == Some(&true)
    }

    /// Whether this is a loop's parameter that the body consumes, in this round or, under another name, in a later
    /// one. The loop then consumes its initial value, and its result aliases nothing.
    pub fn by_loop(&self, param: Var) -> bool {
        self.loop_params.get(param.0 as usize) == Some(&true)
    }
}

impl Aliases {
    /// The program's variables and functions must exist, and its nesting be within the limit. It need not be valid.
    pub fn of(program: &Program) -> Self {
        let count = program.functions.len();
        let callees = program.functions.iter().map(|function| function.body.callees());
        let callees: Vec<Vec<_>> = callees.map(|ids| ids.iter().map(|id| id.0 as usize).unique().collect()).collect();
        let order = callees_first(&callees);
        let mut callers = vec![Vec::new(); count];
        for (turn, &caller) in order.iter().enumerate() {
            callees[caller].iter().for_each(|&callee| callers[callee].push(turn));
        }

        let mut aliases = Self { summaries: vec![Summary::new(); count], functions: vec![Consumed::default(); count] };
        let mut growths = vec![0; count];
        let mut pending: BTreeSet<_> = (0..count).collect();
        while let Some(at) = pending.pop_first().map(|turn| order[turn]) {
            let mut summary = aliases.analyse(program, at, &callees[at]);
            if growths[at] == GROWTH_LIMIT {
                summary = summary::widest(&program.functions[at], program.functions.iter().any(|each| each.constant));
            }
            if !summary.is_subset(&aliases.summaries[at]) {
                growths[at] = GROWTH_LIMIT.min(growths[at] + 1);
                aliases.summaries[at].extend(summary);
                pending.extend(&callers[at]);
            }
        }
        aliases
    }

    pub fn consumed(&self, function: FunctionId) -> &Consumed {
        &self.functions[function.0 as usize]
    }

    fn analyse(&mut self, program: &Program, at: usize, callees: &[usize]) -> Summary {
        let function = &program.functions[at];
        let summary = match function.kind {
            FunctionKind::Array => {
                let (consumed, summary) = analysis::function(program, function, &self.summaries);
                self.functions[at] = consumed;
                summary
            }
            FunctionKind::Procedure => {
                let gives_constant = |&callee: &usize| self.summaries[callee].iter().any(|it| it.0 == Source::Constant);
                summary::widest(function, callees.iter().any(gives_constant))
            }
        };
        if function.constant {
            Summary::from([(Source::Constant, (0..function.results.len()).collect())])
        } else {
            summary
        }
    }

    pub(super) fn report(self, program: &Program, findings: &mut Vec<Error>) {
        findings.extend(self.functions.into_iter().flat_map(|function| function.findings));
        let types = Types::new(program);
        for Entry { signature, function: id } in &program.entries {
            // What a procedure's results alias is only a guess.
            let Some(function) = Some(&program[*id]).filter(|each| each.kind == FunctionKind::Array) else { continue };
            let [params, results] = [&signature.params, &signature.results].map(|all| types.owners(all).collect_vec());
            for (source, holders) in &self.summaries[id.0 as usize] {
                if let Source::Param(at) = *source
                    && holders.iter().any(|&holder| results[holder].unique)
                {
                    let (entry, param) = (&signature.name, &params[at].name);
                    let message = format!("a unique result of `{entry}` may alias `{param}`; return a `copy` of it");
                    findings.push(finding(function, &function.origin, message));
                }
            }
        }
    }
}

/// Every function, after those that it calls unless they recurse.
fn callees_first(callees: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; callees.len()];
    let mut order = Vec::new();
    let mut pending: Vec<_> = (0..callees.len()).rev().map(|at| (at, false)).collect();
    while let Some((at, ready)) = pending.pop() {
        if ready {
            order.push(at);
        } else if !std::mem::replace(&mut seen[at], true) {
            pending.push((at, true));
            pending.extend(callees[at].iter().map(|&callee| (callee, false)));
        }
    }
    order
}
