//! From paths to runs: which plugin reads each path, and which files belong together.

mod evidence;
mod failed_runs;
mod listing;
mod probe;
mod scan;

use crate::Engine;
use crate::plugins::PluginStatus;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::{Diagnostic, Severity};
use runlens_run::RunSpec;
use runlens_run::virtual_paths::{
    Mount, to_resolvable_path, to_virtual_error, to_virtual_path, to_virtual_text,
};
use scan::Scanner;
use std::path::{Path, PathBuf};

/// How a directory becomes runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Grouping {
    /// One run if a plugin claims it whole, or if its entries give different kinds of evidence.
    /// Otherwise each entry is probed.
    #[default]
    ByContent,
    One,
    Each,
}

#[derive(Debug, Default)]
pub struct DiscoveryResult {
    pub runs: Vec<RunSpec>,
    /// Entries that should have been runs, and cannot be read.
    pub failed_runs: Vec<FailedRun>,
    /// Plugins that failed while probing, and files that were skipped on purpose.
    pub warnings: Vec<String>,
    /// Paths, each with another plugin that claims it with less confidence.
    pub alternative_plugins: Vec<(PathBuf, String)>,
    /// If the path is not a run but belongs to one, the parameter that it sets, and the value.
    pub setting: Option<(String, serde_json::Value)>,
}

/// A run that is missing from a result, because it is empty, unreadable or corrupt.
#[derive(Debug, Clone, PartialEq)]
pub struct FailedRun {
    pub path: PathBuf,
    pub reason: String,
    /// Whether it would have been the first run of the opened path.
    pub is_first: bool,
}

impl FailedRun {
    pub fn to_diagnostic(&self) -> Diagnostic {
        let path = self.path.display().to_string();
        if self.reason.contains(&path) {
            Diagnostic::new(Severity::Incomplete, format!("a run is left out: {}", self.reason))
        } else {
            Diagnostic::new(
                Severity::Incomplete,
                format!("a run is left out: {path}: {}", self.reason),
            )
        }
    }
}

impl Engine {
    /// Returns the runs of a file, directory or archive. `plugin` overrides probing.
    pub fn find_runs(
        &self,
        path: &Path,
        grouping: Grouping,
        plugin: Option<&str>,
        task_context: &TaskContext,
    ) -> Result<DiscoveryResult> {
        let mut mounts = Vec::new();
        let real_path = if path.exists() || !runlens_run::virtual_paths::is_reachable(path) {
            path.into()
        } else {
            self.resolve_path(&std::path::absolute(path)?, &mut mounts, task_context)?
        };
        let real_path =
            check_readable(&real_path).map_err(|error| to_virtual_error(&mounts, error))?;
        task_context.begin_stage("Recognising the format");
        let scan = |wait_for_slow_plugins| {
            Scanner::new(
                self,
                plugin,
                grouping,
                wait_for_slow_plugins,
                mounts.clone(),
                task_context,
            )
            .scan(&real_path)
        };
        let mut result = scan(self.config.wait_for_slow_plugins)?;
        // The plugin that timed out may be the one that reads `path`.
        if result.has_timed_out && result.found.runs.is_empty() {
            result = scan(true)?;
        }
        let mut found = result.found;
        found.replace_extracted_paths(&result.mounts);
        let path = to_virtual_path(&mounts, &real_path);
        if found.runs.is_empty() && found.setting.is_none() {
            return Err(self.create_unrecognised_error(&path, &found));
        }
        if grouping == Grouping::One && found.runs.len() > 1 {
            found.runs = vec![RunSpec {
                name: RunSpec::get_file_name(&path),
                ..RunSpec::combine(&found.runs)?
            }];
        }
        Ok(found)
    }

    fn create_unrecognised_error(&self, path: &Path, found: &DiscoveryResult) -> Error {
        let formats: Vec<_> =
            self.plugins.iter().flat_map(|plugin| plugin.manifest.formats.clone()).collect();
        let problem =
            if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0) {
                "the file is empty"
            } else if path.is_dir() {
                "no plugin recognises this folder or anything in it"
            } else {
                "no plugin recognises this file"
            };
        let mut message = format!("{problem}. RunLens reads {}.", formats.join("; "));
        for warning in &found.warnings {
            message += &format!("\n{warning}");
        }
        for failed_run in &found.failed_runs {
            message += &format!("\n{}", failed_run.to_diagnostic());
        }
        for plugin in
            self.discovered_plugins.iter().filter(|plugin| plugin.status == PluginStatus::Disabled)
        {
            let id = plugin.origin.get_key();
            message +=
                &format!("\n{id} is disabled. `runlens plugins enable {id}` switches it on.");
        }
        Error::at(path, message)
    }
}

impl DiscoveryResult {
    fn replace_extracted_paths(&mut self, mounts: &[Mount]) {
        let run_paths = self.runs.iter_mut().flat_map(RunSpec::list_paths_mut);
        let alternative_paths = self.alternative_plugins.iter_mut().map(|(path, _)| path);
        for path in run_paths.chain(alternative_paths) {
            *path = to_resolvable_path(mounts, path);
        }
        for failed_run in &mut self.failed_runs {
            failed_run.path = to_virtual_path(mounts, &failed_run.path);
            failed_run.reason = to_virtual_text(mounts, &failed_run.reason);
        }
        for warning in &mut self.warnings {
            *warning = to_virtual_text(mounts, warning);
        }
    }
}

/// Returns `path` as an absolute path. Symbolic links are kept, since the user knows their names.
fn check_readable(path: &Path) -> Result<PathBuf> {
    let metadata = path.metadata().map_err(|error| Error::at(path, error))?;
    let status = if metadata.is_dir() {
        path.read_dir().map(drop)
    } else if metadata.is_file() {
        std::fs::File::open(path).map(drop)
    } else {
        return Err(Error::at(
            path,
            "this is a pipe or a device. Save its content to a file first.",
        ));
    };
    status.map_err(|error| Error::at(path, error))?;
    let absolute = std::path::absolute(path)?;
    // A path that ends in `..` has no name until it is resolved.
    Ok(if absolute.file_name().is_some() {
        absolute.components().collect()
    } else {
        absolute.canonicalize()?
    })
}
