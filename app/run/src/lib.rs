//! Run specifications, the store of job results, loaded runs, and workspaces.

pub mod params;
pub mod repeats;
mod run;
mod spec;
pub mod store;
pub mod virtual_paths;
pub mod workspace;

pub use run::{ADDITIVE_TABLES, MEASURED_PROPERTY, RANGE_LENGTH_METRIC, Run};
pub use spec::{RunSpec, SuiteMember, list_input_paths};
