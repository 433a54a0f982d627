//! The syntax tree, and its two spellings: text and JSON. Nothing here knows about types or the core IR's operations.

mod file;
pub mod json;
mod lexer;
pub mod number;
mod parser;
mod printer;
mod tree;

pub use file::File;
pub use lexer::is_keyword;
pub use parser::parse;
pub use printer::print;
pub use tree::*;

/// How deeply expressions, types and patterns can nest. Each link in a chain of operators or `else if`s is a level.
pub const NESTING_LIMIT: usize = 2000;
