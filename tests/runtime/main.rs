//! The C runtime, its line-protocol server and the runners, against hand-written programs and a mock CUDA driver.

mod built;
mod protocol;
mod runners;
