//! Makes identifiers from names that are any text.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::syntax::is_keyword;
use crate::ir::Prim;

/// A name that is an unused identifier already is kept, so printing a program that was read back changes nothing.
#[derive(Default)]
pub struct Names {
    taken: FxHashSet<String>,
    /// The last number given to each stem.
    numbers: FxHashMap<String, usize>,
}

impl Names {
    pub fn add(&mut self, wish: Option<&str>, is_free: fn(&str) -> bool) -> String {
        let cleaned = wish.unwrap_or_default().replace(|each: char| !each.is_ascii_alphanumeric(), "_");
        let stem = cleaned.trim_start_matches(|first: char| !first.is_ascii_alphabetic());
        let mut name = stem.to_owned();
        while name.is_empty()
            || is_keyword(&name)
            || name.parse::<Prim>().is_ok()
            || !is_free(&name)
            || self.taken.contains(&name)
        {
            let number = self.numbers.entry(stem.into()).or_default();
            *number += 1;
            name = if stem.is_empty() { format!("t{number}") } else { format!("{stem}_{number}") };
        }
        self.taken.insert(name.clone());
        name
    }
}
