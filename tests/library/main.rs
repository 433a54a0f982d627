//! Tests of `--library`.

mod api;
mod bindings;
mod harness;
mod headers;
mod options;
