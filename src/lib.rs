//! Kenaz: a compile server for data-parallel programs. `docs/architecture.md` is the map.

pub mod build;
pub mod check;
pub mod cli;
pub mod compile;
pub mod diagnostic;
pub mod emit;
pub mod error;
pub mod front;
pub mod interpret;
pub mod ir;
pub mod location;
pub mod lower;
pub mod optimise;
pub mod plan;
pub mod run;
pub mod service;
pub mod target;
pub mod transport;
pub mod value;
