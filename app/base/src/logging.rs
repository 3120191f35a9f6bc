//! The log file, which receives the `tracing` events of RunLens's own crates.

use crate::{Error, Result, directories, permissions};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::OptionalWriter;
use tracing_subscriber::prelude::*;

const LEVEL_VARIABLE: &str = "RUNLENS_LOG";
/// A larger log is renamed to `runlens.log.old`.
const MAX_LOG_BYTES: u64 = 1 << 20;

pub fn get_log_path() -> PathBuf {
    let directory = directories::get_platform_directories()
        .map(|directories| directories.state_dir().unwrap_or(directories.data_local_dir()).into());
    directory.unwrap_or_else(std::env::temp_dir).join("runlens.log")
}

/// Installs the global subscriber, at the level that `RUNLENS_LOG` names. The default is `warn`.
pub fn install_subscriber() -> Result<()> {
    let level = match std::env::var(LEVEL_VARIABLE).unwrap_or_default().trim() {
        "" => LevelFilter::WARN,
        text => text.parse().map_err(|_| {
            Error::Usage(format!(
                "{LEVEL_VARIABLE}={text} is not a valid level: expected off, error, warn, info, debug or trace"
            ))
        })?,
    };
    // The file is opened for each event, so none is created until there is something to log.
    let layer =
        tracing_subscriber::fmt::layer().with_writer(|| OptionalWriter::from(open_log().ok()));
    let subscriber = tracing_subscriber::registry()
        .with(layer)
        .with(Targets::new().with_target("runlens", level));
    subscriber.try_init().map_err(|error| Error::Failed(format!("cannot start the log: {error}")))
}

fn open_log() -> io::Result<File> {
    let path = get_log_path();
    if let Some(directory) = path.parent() {
        permissions::create_private_directories(directory)?;
    }
    permissions::restrict_to_owner(&path);
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES) {
        std::fs::rename(&path, path.with_added_extension("old"))?;
    }
    permissions::get_private_file_options().create(true).append(true).open(path)
}
