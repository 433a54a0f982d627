//! The C runtime, its line-protocol server and the runners, against hand-written programs with mock drivers and PoCL.

mod built;
mod devices;
mod dialects;
mod executable;
mod protocol;
mod runners;
#[path = "../support/mod.rs"]
pub mod support;
