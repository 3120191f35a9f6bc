//! The exports, one module for each.

pub mod apc;
pub mod ini;
