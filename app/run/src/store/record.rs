//! The metadata that a finished job writes beside its Arrow files. Its presence marks completion.

use super::create_storage_error;
use runlens_base::fingerprint::fingerprint_directory;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::{ColumnSpec, Manifest, Panel, RunInfo};
use runlens_timeline::IndexRecord;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

pub const RECORD_FILE: &str = "record";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// The paths that the job read, each with its fingerprint from before the read.
    pub dependencies: Vec<(PathBuf, u64)>,
    /// One response for each request of the job.
    pub responses: Vec<QueryResponse>,
    /// Descriptions of message content that the host did not recognize and skipped.
    pub protocol_warnings: Vec<String>,
    pub parts: Vec<Part>,
    /// The tail of the plugin's standard output and error.
    pub captured_output: String,
    /// A file that was modified during every attempt to read it.
    pub modified_during_read: Option<PathBuf>,
}

/// A plugin's response to a describe or probe request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct QueryResponse {
    pub manifest: Option<Manifest>,
    /// From 0 to 100.
    pub confidence: u8,
    /// If the probed path is a parameter value instead of a run, the name of that parameter.
    pub setting: Option<String>,
}

/// The output of a job for one run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub name: Option<String>,
    pub info: RunInfo,
    pub panels: Vec<Panel>,
    pub tables: Vec<TableRecord>,
    pub index: Option<IndexRecord>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TableRecord {
    pub name: String,
    /// Numbered, so that no name chosen by a plugin becomes a path.
    pub file: String,
    pub columns: Vec<ColumnSpec>,
}

fn compute_checksum(json: &[u8], directory: &Path) -> [u8; 8] {
    xxhash_rust::xxh3::xxh3_64_with_seed(json, fingerprint_directory(directory, RECORD_FILE))
        .to_le_bytes()
}

impl Record {
    /// Fails if the record, or any other file in `directory`, was modified after it was written.
    pub fn read(directory: &Path) -> Result<Self> {
        match std::fs::read(directory.join(RECORD_FILE))?.split_last_chunk() {
            Some((json, checksum)) if *checksum == compute_checksum(json, directory) => {
                Ok(serde_json::from_slice(json)?)
            }
            _ => Err(Error::at(directory, "the cache entry is corrupt: checksum mismatch")),
        }
    }

    /// Writes the record as JSON, followed by a checksum.
    pub fn write(&self, directory: &Path) -> Result<()> {
        let mut bytes = serde_json::to_vec(self)?;
        bytes.extend(compute_checksum(&bytes, directory));
        std::fs::write(directory.join(RECORD_FILE), bytes)
            .map_err(|error| create_storage_error(directory, error))
    }

    /// Returns a file or directory that has changed since the job read it.
    pub fn find_changed_dependency(&self, task_context: &TaskContext) -> Option<&Path> {
        let changed = self
            .dependencies
            .iter()
            .find(|(path, fingerprint)| task_context.get_fingerprint(path) != *fingerprint);
        changed.map(|(path, _)| path.as_path())
    }

    /// Returns a hash that distinguishes results of the same job on different versions of its inputs.
    pub fn compute_version(&self) -> u64 {
        let fingerprint_bytes: Vec<u8> = self
            .dependencies
            .iter()
            .flat_map(|(_, fingerprint)| fingerprint.to_le_bytes())
            .collect();
        xxhash_rust::xxh3::xxh3_64(&fingerprint_bytes)
    }
}
