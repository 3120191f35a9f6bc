//! Samples that are built into a plugin.

use include_dir::Dir;
use runlens_plugin_api::{Error, Result};
use std::path::Path;

/// Writes the files of the subdirectory `name` of `samples` into `directory`.
pub fn write_sample(samples: &Dir, name: &str, directory: &Path) -> Result<()> {
    let sample = samples.get_dir(name).ok_or_else(|| Error::new(format!("no sample `{name}`")))?;
    for file in sample.files() {
        std::fs::write(directory.join(file.path().strip_prefix(name)?), file.contents())?;
    }
    Ok(())
}
