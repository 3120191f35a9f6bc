//! Row types and columns that the import and the analyses have in common.

mod columns;
mod rows;
mod statistics;

pub use columns::{
    bytes_column, create_link, duration_column, format_duration, id_column, time_column,
};
pub use rows::{
    BlockRequestRow, InferredState, InferredStateRow, MessageRow, SpanRow, SyscallRow, WakeupRow,
};
pub use statistics::{Statistics, append_statistics_columns};
