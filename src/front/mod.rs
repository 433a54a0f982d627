//! The languages that programs arrive in.

pub mod futhark;
