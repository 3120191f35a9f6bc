//! Extracts archives into the store, again whenever a copy is missing or stale.

use crate::Engine;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_common::archive::{ArchiveFormat, extract};
use runlens_run::RunSpec;
use runlens_run::store::record::Record;
use runlens_run::virtual_paths::{ALL_MEMBERS, ExtractionSummary, Mount};
use std::path::{Path, PathBuf};

/// An archive may expand to this multiple of its size, or to [`MIN_EXPANSION_LIMIT_BYTES`].
const MAX_EXPANSION_RATIO: u64 = 200;
const MIN_EXPANSION_LIMIT_BYTES: u64 = 256 << 20;
const CONTENTS_DIRECTORY: &str = "contents";
const SUMMARY_FILE: &str = "summary.json";
const EXTENSIONS: [&str; 12] = [
    ".zip",
    ".tar",
    ".tar.gz",
    ".tgz",
    ".tar.xz",
    ".txz",
    ".tar.zst",
    ".tzst",
    ".tar.zstd",
    ".tar.bz2",
    ".tbz2",
    ".tar.lz4",
];

/// Returns the file name of `path` without its extension, if that is one of an archive.
pub(crate) fn strip_archive_extension(path: &Path) -> Option<String> {
    let name = RunSpec::get_file_name(path);
    let extension =
        EXTENSIONS.iter().find(|extension| name.to_ascii_lowercase().ends_with(**extension))?;
    Some(name[..name.len() - extension.len()].to_owned())
        .filter(|stem| !stem.starts_with('.') && !stem.is_empty())
}

/// Returns the number of bytes that `archive` may expand to.
pub(crate) fn get_expansion_limit(archive: &Path) -> u64 {
    let size = archive.metadata().map_or(0, |metadata| metadata.len());
    size.saturating_mul(MAX_EXPANSION_RATIO).max(MIN_EXPANSION_LIMIT_BYTES)
}

impl Engine {
    /// Extracts `archive` into the store, unless it is there. Returns `None` if it is not an archive.
    pub(crate) fn mount_archive(
        &self,
        archive: &Path,
        max_bytes: u64,
        task_context: &TaskContext,
    ) -> Result<Option<Mount>> {
        let fingerprint = task_context.get_fingerprint(archive);
        // Validating an entry visits every member, so it is done once for all runs of an archive.
        let mut mounts = self.mounts.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(mount) = mounts.get(archive)
            && mount.fingerprint == fingerprint
            && mount.directory.exists()
        {
            return Ok(Some(mount.clone()));
        }
        let Some(format) = ArchiveFormat::detect(archive) else { return Ok(None) };
        let name =
            strip_archive_extension(archive).unwrap_or_else(|| RunSpec::get_file_name(archive));
        let relative_directory = Path::new(CONTENTS_DIRECTORY).join(name);
        let key = xxhash_rust::xxh3::xxh3_128(archive.as_os_str().as_encoded_bytes());
        let entry = self.find_or_write_entry(key, task_context, |staging| {
            task_context.begin_stage("Unpacking");
            let directory = staging.path().join(&relative_directory);
            std::fs::create_dir_all(&directory).map_err(|error| Error::at(&directory, error))?;
            let result =
                extract(archive, format, &directory, max_bytes, &|| task_context.check().is_err());
            task_context.check()?;
            let extraction = result.map_err(|error| Error::at(archive, error))?;
            let summary =
                ExtractionSummary { byte_count: extraction.byte_count, errors: extraction.errors };
            std::fs::write(staging.path().join(SUMMARY_FILE), serde_json::to_vec(&summary)?)?;
            let record =
                Record { dependencies: vec![(archive.into(), fingerprint)], ..Record::default() };
            record.write(staging.path())?;
            Ok(record)
        })?;
        let summary = serde_json::from_slice(&std::fs::read(entry.directory.join(SUMMARY_FILE))?)?;
        let mount = Mount {
            archive: archive.into(),
            fingerprint,
            directory: entry.directory.join(relative_directory),
            summary,
        };
        mounts.insert(archive.into(), mount.clone());
        Ok(Some(mount))
    }

    /// Returns the real path of `path`, and appends the archives that it lies in to `mounts`.
    pub(crate) fn resolve_path(
        &self,
        path: &Path,
        mounts: &mut Vec<Mount>,
        task_context: &TaskContext,
    ) -> Result<PathBuf> {
        let mut path = path.to_owned();
        while !path.exists()
            && let Some(archive) = path.ancestors().find(|ancestor| ancestor.is_file())
            && let Some(mount) =
                self.mount_archive(archive, get_expansion_limit(archive), task_context)?
        {
            let member = path.strip_prefix(archive).unwrap_or(&path);
            path = if member == ALL_MEMBERS {
                mount.directory.clone()
            } else {
                mount.directory.join(member)
            };
            mounts.push(mount);
        }
        Ok(path)
    }
}
