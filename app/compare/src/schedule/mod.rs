//! Compares two schedules, using the shared tables of any plugin.
//!
//! [`workers`] selects the threads of the workload. [`time_breakdown`] divides the wall time of the
//! critical thread into categories, using [`wait_classifier`] for its off-CPU time. [`render`]
//! describes the categories that differ. [`threads`] builds the per-thread tables.

mod render;
mod threads;
mod time_breakdown;
mod wait_classifier;
mod workers;

pub(super) use render::explain_difference;
pub(super) use threads::compute_range_metrics;
pub use threads::{THREADS_PANEL, compute_cpu_use, compute_thread_changes};
