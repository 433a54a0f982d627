//! Decides whether a program is valid.
