//! Runs jobs in workers, and caches their results in the store.

use crate::worker::JobRequest;
use crate::{Config, Engine, worker};
use runlens_base::cleanup::TemporaryPath;
use runlens_base::directories::create_storage_error;
use runlens_base::fingerprint::{compute_fingerprint, has_changed};
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::protocol::Request;
use runlens_run::store::Entry;
use runlens_run::store::record::Record;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

/// The hang timeout of describe and probe requests, which are fast and block all other work.
const QUERY_HANG_TIMEOUT: Duration = Duration::from_secs(5);

impl Engine {
    /// Returns the result of `job` from the store, or else runs it in a worker.
    pub(crate) fn run_cached_job(
        &self,
        plugin_name: &str,
        job: &JobRequest,
        task_context: &TaskContext,
    ) -> Result<Entry> {
        let key = self.compute_cache_key(job)?;
        let _span =
            tracing::info_span!("job", plugin = plugin_name, key = %format_args!("{key:032x}"))
                .entered();
        if let Some(entry) = self.store.find_entry(key, task_context) {
            return Ok(entry);
        }
        self.write_to_store(task_context, || self.run_job(plugin_name, job, key, task_context))
    }

    /// Returns the entry for `key`. If there is none, `write` creates its files and its record in a
    /// staging directory. A failure of `write` on a full disk is handled as in [`Self::write_to_store`].
    pub(crate) fn find_or_write_entry(
        &self,
        key: u128,
        task_context: &TaskContext,
        write: impl Fn(&TemporaryPath) -> Result<Record>,
    ) -> Result<Entry> {
        if let Some(entry) = self.store.find_entry(key, task_context) {
            return Ok(entry);
        }
        self.write_to_store(task_context, || {
            let staging = self.store.create_staging_directory()?;
            let record = write(&staging);
            if let Err(Error::Failed(_) | Error::Timeout(_)) = record {
                // The error does not say whether the disk is full, so check with a test write.
                fs::write(staging.path().join("probe"), [0; 1 << 16])
                    .map_err(|error| create_storage_error(staging.path(), error))?;
            }
            self.store.commit(key, staging, record?)
        })
    }

    /// Runs `write`, which stages and commits an entry, again in a temporary cache if the cache cannot
    /// be written. If that fails too, the request is aborted, so that no plugin or input is blamed.
    pub(crate) fn write_to_store<T>(
        &self,
        task_context: &TaskContext,
        write: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let result = self.store.location.write_with_fallback(write);
        if let Err(error @ Error::Storage(_)) = &result {
            task_context.abort(error.clone());
            // A job that the abort has stopped reports the original error.
            task_context.check()?;
        }
        result
    }

    fn run_job(
        &self,
        plugin_name: &str,
        job: &JobRequest,
        key: u128,
        task_context: &TaskContext,
    ) -> Result<Entry> {
        let mut fingerprints: Vec<_> = job
            .watched_paths
            .iter()
            .map(|path| (path.clone(), task_context.get_fingerprint(path)))
            .collect();
        // If an input changes during the job, the result may be inconsistent or the failure spurious, so
        // the job is retried once. A probe is not, because the import that follows checks again.
        let is_probe = matches!(job.request, Request::Probe { .. });
        let mut may_retry = !is_probe;
        loop {
            let staging = self.store.create_staging_directory()?;
            let result = self.run_worker(plugin_name, job, &fingerprints, &staging, task_context);
            let modified_path = match &result {
                Ok(_) if is_probe => None,
                Ok(record) => find_modified_path(&record.dependencies),
                Err(_) => find_modified_path(&fingerprints),
            };
            match (result, modified_path) {
                (Err(error @ (Error::Cancelled | Error::Storage(_))), _) => return Err(error),
                (_, Some(_)) if may_retry => {
                    may_retry = false;
                    for (path, fingerprint) in &mut fingerprints {
                        *fingerprint = compute_fingerprint(path);
                    }
                }
                (Err(error), Some(path)) => {
                    return Err(Error::Failed(format!(
                        "{error} {} changed while it was read.",
                        path.display()
                    )));
                }
                (result, modified_during_read) => {
                    let record = Record { modified_during_read, ..result? };
                    if record.modified_during_read.is_some() {
                        record.write(staging.path())?;
                    }
                    task_context.set_fingerprints(&record.dependencies);
                    return self.store.commit(key, staging, record);
                }
            }
        }
    }

    /// Returns a hash of `job` and of the build of its plugin.
    pub(crate) fn compute_cache_key(&self, job: &JobRequest) -> Result<u128> {
        let build_fingerprint = job.origin.fingerprint_build(&self.config.executable);
        let json = serde_json::to_vec(&(build_fingerprint, job)).map_err(|error| {
            Error::Failed(format!("{error}. Rename the file or its directory."))
        })?;
        Ok(xxhash_rust::xxh3::xxh3_128(&json))
    }

    pub(crate) fn run_worker(
        &self,
        plugin_name: &str,
        job: &JobRequest,
        fingerprints: &[(PathBuf, u64)],
        staging: &TemporaryPath,
        task_context: &TaskContext,
    ) -> Result<Record> {
        let timeout = match job.request {
            Request::Describe | Request::Probe { .. }
                if self.config.hang_timeout <= Config::DEFAULT_HANG_TIMEOUT =>
            {
                self.config.hang_timeout.min(QUERY_HANG_TIMEOUT)
            }
            _ => self.config.hang_timeout,
        };
        let start = std::time::Instant::now();
        let result = worker::run_task(
            &self.config,
            (job, fingerprints),
            staging.path(),
            timeout,
            task_context,
        );
        tracing::info!(
            plugin = plugin_name,
            request = describe_request(&job.request),
            elapsed = ?start.elapsed(),
            error = result.as_ref().err().map(tracing::field::debug),
            "worker finished"
        );
        result.map_err(|error| match error {
            Error::Failed(message) => Error::Failed(format!("plugin {plugin_name}: {message}")),
            Error::Timeout(message) => Error::Timeout(format!("plugin {plugin_name}: {message}")),
            other => other,
        })
    }
}

fn find_modified_path(fingerprints: &[(PathBuf, u64)]) -> Option<PathBuf> {
    let (path, _) =
        fingerprints.iter().find(|(path, fingerprint)| has_changed(path, *fingerprint))?;
    Some(path.clone())
}

/// Returns the kind of `request` and its subject, for the log.
fn describe_request(request: &Request) -> String {
    match request {
        Request::Describe => "describe".into(),
        Request::Probe { path } => format!("probe {}", path.display()),
        Request::Import { paths, .. } => {
            format!(
                "import {}",
                runlens_table::format::abridged(paths.iter().map(|path| path.to_string_lossy()))
            )
        }
        Request::Analyse(request) => format!("analyse {}", request.analysis),
        Request::Export(request) => format!("export {}", request.export),
        Request::Sample { name, .. } => format!("sample {name}"),
    }
}
