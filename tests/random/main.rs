//! Random programs, whose outcome in the interpreter every stage and target must match.
//!
//! `KENAZ_RANDOM_SEEDS=100..200` picks other programs. A failure prints its program, ready to save in `tests/programs`.

mod arrays;
mod generator;
#[path = "../judge/mod.rs"]
mod judge;
mod scalars;
#[path = "../support/mod.rs"]
pub mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    let seeds = std::env::var("KENAZ_RANDOM_SEEDS").unwrap_or_else(|_| "0..12".into());
    let range = seeds.split_once("..").and_then(|(from, to)| Some(from.parse::<u64>().ok()?..to.parse().ok()?));
    let range = range.expect("KENAZ_RANDOM_SEEDS is FROM..TO");
    judge::main(range.map(|seed| judge::Case::new(format!("random_{seed}"), generator::program(seed), true)).collect())
}
