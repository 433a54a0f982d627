//! Tests of the `kenaz` binary, through its command line and over HTTP on loopback.

mod cache;
mod cli;
mod devices;
mod docs;
mod faults;
mod futhark;
mod harness;
mod http;
mod nvrtc;
mod schemas;
#[path = "../support/mod.rs"]
pub mod support;
mod tools;
