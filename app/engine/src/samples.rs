//! The built-in samples, which plugins write into the store on demand.

use crate::Engine;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::protocol::Request;
use runlens_run::RunSpec;
use std::path::{Path, PathBuf};

/// The subdirectory of a store entry that holds the sample's files.
const SAMPLE_DIRECTORY: &str = "sample";

impl Engine {
    /// Returns the built-in sample for a `path` of the form `sample:NAME` that is not an existing file.
    pub fn resolve_sample(
        &self,
        path: &Path,
        task_context: &TaskContext,
    ) -> Result<Option<RunSpec>> {
        let Some(name) = path.to_str().and_then(|path| path.strip_prefix("sample:")) else {
            return Ok(None);
        };
        if path.exists() {
            return Ok(None);
        }
        let mut manifests = self.plugins.iter().map(|plugin| &plugin.manifest);
        let samples = manifests.clone().flat_map(|manifest| &manifest.samples);
        match manifests.find(|manifest| manifest.samples.iter().any(|sample| sample.name == name)) {
            Some(manifest) => self.write_sample(&manifest.id, name, task_context).map(Some),
            None => {
                Err(Error::from_unknown_name("sample", name, samples.map(|sample| &sample.name)))
            }
        }
    }

    /// Writes the sample `name` into the store, unless it is cached, and returns its spec.
    pub fn write_sample(
        &self,
        plugin_id: &str,
        name: &str,
        task_context: &TaskContext,
    ) -> Result<RunSpec> {
        let plugin = self.get_plugin(plugin_id)?;
        let create_job =
            |directory| plugin.create_job(Request::Sample { name: name.into(), folder: directory });
        let key = self.compute_cache_key(&create_job(PathBuf::new()))?;
        let entry = self.find_or_write_entry(key, task_context, |staging| {
            let directory = staging.path().join(SAMPLE_DIRECTORY);
            std::fs::create_dir(&directory)?;
            self.run_worker(plugin_id, &create_job(directory), &[], staging, task_context)
        })?;
        Ok(RunSpec {
            name: name.into(),
            sample: Some(name.into()),
            ..RunSpec::new(plugin_id, vec![entry.directory.join(SAMPLE_DIRECTORY)])
        })
    }
}
