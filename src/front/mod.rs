//! The languages that programs arrive in.
