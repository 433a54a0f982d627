//! A procedure does not say whether it runs inside a launch. Its operations and callees decide, and its callers must
//! agree.

use super::finding;
use crate::error::Error;
use crate::ir::{FunctionId, Program};
use crate::location::Origin;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Launch,
}

impl Side {
    /// What to say of something that needs this side.
    pub fn rule(self) -> &'static str {
        match self {
            Side::Host => "cannot stand inside a launch",
            Side::Launch => "must stand inside a launch",
        }
    }

    fn other(self) -> Side {
        if self == Side::Host { Side::Launch } else { Side::Host }
    }
}

/// What a function asks of the place that it is called from.
#[derive(Default)]
pub struct Needs<'p> {
    /// For each side, the first operation that needs it.
    sides: [Option<(&'static str, &'p Origin)>; 2],
    pub calls: Vec<Call<'p>>,
}

pub struct Call<'p> {
    pub callee: FunctionId,
    /// Where the call stands, unless that is wherever its function is called.
    pub side: Option<Side>,
    pub origin: &'p Origin,
}

impl<'p> Needs<'p> {
    /// Whether the need is new.
    pub fn note(&mut self, side: Side, what: &'static str, origin: &'p Origin) -> bool {
        let new = self.of(side).is_none();
        self.sides[side as usize].get_or_insert((what, origin));
        new
    }

    fn of(&self, side: Side) -> Option<(&'static str, &'p Origin)> {
        self.sides[side as usize]
    }
}

pub fn check(program: &Program, mut needs: Vec<Needs>, findings: &mut Vec<Error>) {
    spread_to_callers(&mut needs);
    let mut on_host = vec![false; needs.len()];
    program.entries.iter().for_each(|entry| on_host[entry.function.0 as usize] = true);
    for ((function, own), on_host) in program.functions.iter().zip(&needs).zip(on_host) {
        if let Some((what, origin)) = own.of(Side::Launch).filter(|_| on_host || own.of(Side::Host).is_some()) {
            findings.push(finding(function, origin, format!("{what} {}", Side::Launch.rule())));
        }
        for &Call { callee, side, origin } in &own.calls {
            if let Some(other) = side.map(Side::other)
                && let Some((what, _)) = needs[callee.0 as usize].of(other)
            {
                let message = format!("this call of `{}` reaches {what}, which {}", program[callee].name, other.rule());
                findings.push(finding(function, origin, message));
            }
        }
    }
}

fn spread_to_callers(needs: &mut [Needs]) {
    let mut callers = vec![Vec::new(); needs.len()];
    for (caller, own) in needs.iter().enumerate() {
        for call in own.calls.iter().filter(|call| call.side.is_none()) {
            callers[call.callee.0 as usize].push((caller, call.origin));
        }
    }
    for side in [Side::Host, Side::Launch] {
        let mut pending: Vec<_> =
            needs.iter().enumerate().filter_map(|(at, own)| Some((at, own.of(side)?.0))).collect();
        while let Some((callee, what)) = pending.pop() {
            let changed = callers[callee].iter().filter(|&&(caller, origin)| needs[caller].note(side, what, origin));
            pending.extend(changed.map(|&(caller, _)| (caller, what)));
        }
    }
}
