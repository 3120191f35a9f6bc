//! Reads the files that gem5 writes beside the statistics.

use runlens_plugin_api::{Error, Job, Result};
use std::path::Path;

/// Returns the contents of `file`, which may be gzipped, and registers it as an input of `job`.
pub fn read_sidecar_file(job: &Job, file: &Path) -> Result<String> {
    job.host().depends_on(file)?;
    runlens_plugin_common::text::read_to_string(file).map_err(|error| Error::at(file, error))
}
