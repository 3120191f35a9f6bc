//! The analyses: [`profile`] for one run and [`compare`] for several.

mod breakdown;
mod categories;
pub mod compare;
pub mod profile;
mod threads;
