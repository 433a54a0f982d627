//! What to write in place of the syntax of other languages.

use super::{Kind, Parser};
use crate::ir::Prim;

impl Parser<'_> {
    /// Advice for a syntax error at the next token.
    pub(super) fn advice(&self) -> Option<&'static str> {
        let behind = |count| self.position.checked_sub(count).map_or("", |position| self.tokens[position].text);
        let (next, after) = (self.peek(), self.ahead(1));
        Some(match (behind(1), next.text, after.text) {
            ("", "{", _) => "if this is JSON IR, its language is `json`, and its extension `.json`",
            ("", "def" | "let" | "module", _) | ("", "-", "-") => {
                "if this is Futhark, its language is `futhark`, and its extension `.fut`"
            }
            ("let", "mut", _) => "`var` declares a variable that can be assigned to",
            ("return", ..) => "there is no `return`: a block gives its last expression",
            (".", _, "(") if next.kind == Kind::Name => "there are no methods: write `f(x)` for `x.f()`",
            (".", ..) if behind(2).parse::<u64>().is_ok() => "a float has digits on both sides of its point",
            (_, ".", _) if after.kind == Kind::Number => "a float has digits on both sides of its point",
            ("..", "=", _) => "a range leaves out its end: write `a..b + 1`",
            (_, "..", _) => "a range can only be an index, or what a `for` counts through; `iota(n)` is an array",
            (_, "/", "*") | (_, "#", _) => "a comment starts with `//`",
            (_, "then" | "?", _) => "a choice is written `if c { a } else { b }`",
            ("|", "->", _) => "a lambda's result type is inferred, and cannot be stated",
            ("]", ")" | "," | "{" | "=", _) if behind(3) == "[" && behind(2).parse::<Prim>().is_ok() => {
                "an array's type is written `[]T` or `[n]T`"
            }
            _ => return None,
        })
    }
}
