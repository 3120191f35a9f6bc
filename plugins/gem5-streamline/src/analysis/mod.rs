//! The analyses, one module for each.

pub mod browse;
pub mod compare;
pub mod listing;
pub mod map;
