//! Tests of `--library`.

mod api;
mod bindings;
mod harness;
mod headers;
mod options;
#[path = "../support/mod.rs"]
pub mod support;
