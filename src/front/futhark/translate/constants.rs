//! Splits the top-level constants into independent groups, so that an entry point pays only for those that it needs.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::layout::Layout;
use crate::front::futhark::syntax::{Binder, Program, Statement, Uses};

pub struct Constants<'a> {
    pub groups: Vec<Group<'a>>,
    /// For each function, the constants that it or its callees use.
    pub needs: Vec<Vec<Constant<'a>>>,
}

#[derive(Clone, Copy)]
pub struct Constant<'a> {
    pub binder: &'a Binder<'a>,
    pub group: usize,
}

/// The statements of one constant function.
pub struct Group<'a> {
    pub statements: Vec<&'a Statement<'a>>,
    /// What entry points need of it.
    pub results: Vec<&'a Binder<'a>>,
    pub layout: Layout,
}

impl<'a> Constants<'a> {
    pub fn new(program: &'a Program<'a>, function_numbers: &FxHashMap<&str, usize>) -> Self {
        let statements = program.constants.iter().map(|(statement, _)| statement);
        let binders: Vec<_> =
            statements.enumerate().flat_map(|(at, each)| each.pattern.iter().map(move |binder| (binder, at))).collect();
        let numbers: FxHashMap<_, _> = binders.iter().enumerate().map(|(at, each)| (each.0.name.tag, at)).collect();
        let used = |uses: &Uses| uses.tags.iter().filter_map(|tag| numbers.get(tag).copied()).collect::<BTreeSet<_>>();
        // An entry point fetches its own constants, so it asks none of its callers.
        let callees = |uses: &Uses| -> Vec<usize> {
            let known = uses.callees.iter().filter_map(|name| function_numbers.get(name).copied());
            known.filter(|&callee| program.functions[callee].entry.is_none()).collect()
        };
        let mut needs: Vec<_> = program.functions.iter().map(|function| used(&function.uses)).collect();
        spread_to_callers(&mut needs, program.functions.iter().map(|function| callees(&function.uses)));

        let mut leaders: Vec<_> = (0..program.constants.len()).collect();
        for (at, (_, uses)) in program.constants.iter().enumerate() {
            for &constant in used(uses).iter().chain(callees(uses).into_iter().flat_map(|callee| &needs[callee])) {
                let (ours, theirs) = (leader(&mut leaders, at), leader(&mut leaders, binders[constant].1));
                leaders[ours] = theirs;
            }
        }
        let mut members = IndexMap::<_, (Vec<_>, Vec<_>)>::new();
        let mut group_numbers = Vec::new();
        for (at, (statement, _)) in program.constants.iter().enumerate() {
            let group = members.entry(leader(&mut leaders, at));
            group_numbers.push(group.index());
            group.or_default().0.push(statement);
        }

        let constant =
            |&number: &usize| Constant { binder: binders[number].0, group: group_numbers[binders[number].1] };
        let of_entries = needs.iter().zip(&program.functions).filter(|(_, function)| function.entry.is_some());
        for number in of_entries.flat_map(|(needs, _)| needs).collect::<BTreeSet<_>>() {
            members[constant(number).group].1.push(constant(number).binder);
        }
        let group = |(statements, results): (_, Vec<_>)| Group {
            statements,
            layout: Layout::of_binders(results.iter().copied()),
            results,
        };
        let needs = needs.iter().map(|needs| needs.iter().map(constant).collect()).collect();
        Self { groups: members.into_values().map(group).collect(), needs }
    }
}

fn spread_to_callers(needs: &mut [BTreeSet<usize>], callees: impl Iterator<Item = Vec<usize>>) {
    let mut callers = vec![BTreeSet::new(); needs.len()];
    for (caller, callees) in callees.enumerate() {
        callees.into_iter().for_each(|callee| _ = callers[callee].insert(caller));
    }
    let mut pending: Vec<_> =
        needs.iter().enumerate().flat_map(|(at, needs)| needs.iter().map(move |&need| (at, need))).collect();
    while let Some((callee, need)) = pending.pop() {
        pending.extend(callers[callee].iter().filter(|&&caller| needs[caller].insert(need)).map(|&at| (at, need)));
    }
}

/// The statement that stands for a group, in a union-find forest.
fn leader(leaders: &mut [usize], mut at: usize) -> usize {
    while leaders[at] != at {
        leaders[at] = leaders[leaders[at]];
        at = leaders[at];
    }
    at
}
