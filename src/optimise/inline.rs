//! Decides which calls to inline.

use std::cell::Cell;

use crate::ir::*;

/// A function this short, with what it calls, is always inlined.
const SHORT: usize = 60;
/// Inlining adds no more statements than this to a program, beyond moving functions that are called once.
const GROWTH_LIMIT: usize = 1_000_000;

pub struct Inliner<'a> {
    program: &'a Program,
    /// Kernels make no calls, so what a kernel would call is inlined.
    on_gpu: bool,
    calls: Vec<usize>,
    /// Each function's statements with all its calls inlined, or `None` if it reaches a recursive function.
    expanded: Vec<Option<usize>>,
    budget: Cell<usize>,
}

impl<'a> Inliner<'a> {
    pub fn new(program: &'a Program, on_gpu: bool) -> Self {
        let count = program.functions.len();
        let callees: Vec<_> = program.functions.iter().map(|function| function.body.callees()).collect();
        let mut callers = vec![Vec::new(); count];
        for (caller, callees) in callees.iter().enumerate() {
            callees.iter().for_each(|callee| callers[callee.0 as usize].push(caller));
        }
        let mut calls: Vec<usize> = callers.iter().map(Vec::len).collect();
        program.entries.iter().for_each(|entry| calls[entry.function.0 as usize] += 1);

        let mut waiting: Vec<usize> = callees.iter().map(Vec::len).collect();
        let mut ready: Vec<usize> = (0..count).filter(|&id| waiting[id] == 0).collect();
        let mut expanded = vec![None; count];
        while let Some(id) = ready.pop() {
            let inner = callees[id].iter().filter_map(|callee| expanded[callee.0 as usize]);
            expanded[id] = Some(inner.fold(program.functions[id].body.size(), usize::saturating_add));
            for &caller in &callers[id] {
                waiting[caller] -= 1;
                if waiting[caller] == 0 {
                    ready.push(caller);
                }
            }
        }
        Self { program, on_gpu, calls, expanded, budget: Cell::new(GROWTH_LIMIT) }
    }

    /// The callee, if this call is to be inlined.
    pub fn take(&self, id: FunctionId, caller: FunctionKind, parallel: bool) -> Option<&'a Function> {
        let callee = Some(&self.program[id]).filter(|callee| callee.kind == caller)?;
        let size = self.expanded[id.0 as usize]?;
        let only_call = self.calls[id.0 as usize] == 1;
        if parallel && self.on_gpu || !callee.constant && (only_call || size <= SHORT) {
            let growth = if only_call { 0 } else { callee.body.size() };
            self.budget.set(self.budget.get().checked_sub(growth)?);
            return Some(callee);
        }
        None
    }
}
