//! What the strategies for a nest of maps need to know of its body.

pub mod access;
pub mod contraction;
