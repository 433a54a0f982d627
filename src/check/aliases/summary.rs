//! What a caller must know of the results of a function.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::ir::{Function, Prim};

/// Blocks of memory, each with the positions of the results that may be in it. Other results are in new memory.
pub type Summary = BTreeSet<(Source, Vec<usize>)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The argument at this position, which the function does not consume.
    Param(usize),
    Constant,
    /// Memory that the caller has no other name for.
    New,
}

/// Lets each array among the results alias all that has its type of element.
pub fn widest(function: &Function, constants: bool) -> Summary {
    let holders = |elem: Prim| function.results.iter().positions(|ty| ty.rank() > 0 && ty.elem() == elem).collect_vec();
    let params = function.params.iter().enumerate().filter(|(_, param)| !param.consumed);
    let params =
        params.map(|(at, param)| (Source::Param(at), function.vars[param.var].ty)).filter(|it| it.1.rank() > 0);
    let own = if constants { Source::Constant } else { Source::New };
    let sources = params.chain(function.results.iter().unique().map(|&ty| (own, ty)));
    sources.map(|(source, ty)| (source, holders(ty.elem()))).filter(|(_, holders)| !holders.is_empty()).collect()
}
