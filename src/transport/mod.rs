//! The doors through which clients reach the service.

pub mod http;
pub mod token;
