//! The model of a run that all analyses share: its stats, their values per dump, and its topology.

mod kinds;
pub mod names;
pub mod objects;
pub mod regions;
pub mod renames;
pub mod selection;
mod stats;
pub mod topology;
mod totals;
mod windows;

pub use kinds::Kind;
pub use stats::Stats;
pub use totals::{Sign, Totals, list_terms};
pub use windows::Windows;
