//! Facilities that all application crates share: errors, progress and cancellation, atomic writes,
//! file fingerprints and logging.

pub mod cleanup;
pub mod directories;
mod error;
pub mod files;
pub mod fingerprint;
pub mod logging;
pub mod permissions;
pub mod redact;
mod task_context;

pub use error::{Error, Result};
pub use files::{hash_content, write_atomically, write_private_file};
pub use task_context::{Progress, TaskContext};
