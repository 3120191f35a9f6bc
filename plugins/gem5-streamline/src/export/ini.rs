//! Exports the repaired stat config.

use crate::analysis::map::REPAIRED_CONFIG;
use runlens_plugin_api::{Job, Result};
use runlens_plugin_common::tables::read_strings;
use std::path::Path;

pub use crate::analysis::map::CONFIG_EXPORT as NAME;

pub fn write_config(job: &mut Job, destination: &Path) -> Result<()> {
    let batches = job.read(0, REPAIRED_CONFIG)?;
    let lines =
        batches.iter().map(|batch| read_strings(batch, "text")).collect::<Result<Vec<_>>>()?;
    Ok(std::fs::write(destination, lines.concat().join("\n") + "\n")?)
}
