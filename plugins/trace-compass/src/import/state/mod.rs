//! Tracks the state of each host's kernel while its events are read in the order of time.
//!
//! [`KernelTracker`] dispatches each event to a handler. The handlers are its methods, grouped into
//! one module for each subsystem. They update the [`KernelModel`] and write spans and rows.

mod coverage;
mod cpu_time;
mod disks;
mod dispatch;
mod kernel;
mod markers;
mod model;
mod occupancy;
mod scheduler;
mod tracker;
mod virtual_machines;
mod wakeups;
mod writers;

pub use coverage::Coverage;
pub use cpu_time::UsageHistogram;
pub use model::{Cpu, HostState, KernelModel, Thread, TraceAnomaly};
pub use tracker::KernelTracker;
pub use writers::{Gauge, TableWriters};
