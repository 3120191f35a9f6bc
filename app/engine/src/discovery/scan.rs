//! The recursive search of a directory or archive for runs.

use super::evidence::join_evidence;
use super::failed_runs::explain_failure;
use super::listing::{
    descend_single_entries, list_sorted_entries, list_visible_entries, remove_copies,
};
use super::probe::{ProbeMatch, ProbeResult, Prober};
use super::{DiscoveryResult, FailedRun, Grouping};
use crate::Engine;
use crate::archive::{get_expansion_limit, strip_archive_extension};
use indexmap::IndexMap;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::Manifest;
use runlens_run::virtual_paths::{Mount, to_virtual_error, to_virtual_path};
use runlens_run::{RunSpec, SuiteMember};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The limits of the search of a directory that no plugin claims.
const MAX_DEPTH: usize = 3;
const MAX_ENTRY_COUNT: usize = 2000;
/// A claimed directory with more files is not searched for other evidence.
const MAX_EVIDENCE_FILE_COUNT: usize = 16;
/// An archive in an archive is unpacked, but no archive in that.
const MAX_ARCHIVE_NESTING: usize = 2;

pub struct Scanner<'a> {
    prober: Prober<'a>,
    grouping: Grouping,
    /// The opened path, or the contents of the opened archive.
    root: PathBuf,
    remaining_entry_count: usize,
    /// The canonical targets of the symbolic links that were followed.
    link_targets: HashSet<PathBuf>,
    mounts: Vec<Mount>,
    /// The number of archives around the path that is being visited.
    archive_nesting: usize,
    /// What is left of the outermost archive's limit of expansion.
    remaining_archive_bytes: u64,
    found: DiscoveryResult,
}

pub struct ScanResult {
    /// Its paths may lie in `mounts`.
    pub found: DiscoveryResult,
    pub mounts: Vec<Mount>,
    pub has_timed_out: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(
        engine: &'a Engine,
        plugin: Option<&'a str>,
        grouping: Grouping,
        wait_for_slow_plugins: bool,
        mounts: Vec<Mount>,
        task_context: &'a TaskContext,
    ) -> Self {
        Self {
            prober: Prober {
                engine,
                plugin,
                task_context,
                wait_for_slow_plugins,
                has_timed_out: false,
                skipped_plugins: Vec::new(),
            },
            grouping,
            root: PathBuf::new(),
            remaining_entry_count: MAX_ENTRY_COUNT,
            link_targets: HashSet::new(),
            mounts,
            archive_nesting: 0,
            remaining_archive_bytes: 0,
            found: DiscoveryResult::default(),
        }
    }

    pub fn scan(mut self, path: &Path) -> Result<ScanResult> {
        self.visit_root(path).map_err(|error| to_virtual_error(&self.mounts, error))?;
        Ok(ScanResult {
            found: self.found,
            mounts: self.mounts,
            has_timed_out: self.prober.has_timed_out,
        })
    }

    fn visit_root(&mut self, path: &Path) -> Result<()> {
        self.root = path.into();
        if self.grouping == Grouping::Each && path.is_dir() {
            return self.visit_directory(path, 1);
        }
        let is_named_archive = strip_archive_extension(path).is_some();
        let result = match self.prober.plugin {
            // Only the plugin knows whether it reads an archive as a whole.
            Some(_) if !is_named_archive => ProbeResult::Unrecognised,
            _ => self.probe_path(path, true)?,
        };
        if let ProbeResult::Setting(param) = result {
            self.found.setting = Some((param, path.to_str().into()));
            return Ok(());
        }
        if path.is_file() && !result.is_firm() && self.visit_archive(path, 0)? {
            return Ok(());
        }
        match self.prober.plugin {
            // The plugin gets a directory whole, unless that is the contents of an archive.
            Some(id) if self.archive_nesting == 0 || !path.is_dir() => {
                self.prober.engine.get_plugin(id)?;
                self.add_run(RunSpec::new(id, vec![path.into()]), path);
                Ok(())
            }
            Some(_) => {
                let result = self.probe_path(path, true)?;
                self.visit_entry(path, &result, false, 0)
            }
            None => {
                let has_other_evidence = !self
                    .find_directories_with_other_evidence(result.as_match().as_slice())?
                    .is_empty();
                self.visit_entry(path, &result, has_other_evidence, 0)
            }
        }
    }

    fn probe_path(&mut self, path: &Path, is_named: bool) -> Result<ProbeResult<'a>> {
        let mut results =
            self.prober.probe_paths(&[path.into()], is_named, |_| true, &mut self.found)?;
        Ok(results.pop().unwrap_or(ProbeResult::Unrecognised))
    }

    /// `depth` is the number of directories between the root and `path`, the root included.
    fn visit_entry(
        &mut self,
        path: &Path,
        result: &ProbeResult,
        has_other_evidence: bool,
        depth: usize,
    ) -> Result<()> {
        match result {
            ProbeResult::Run(_) if has_other_evidence => self.visit_directory(path, depth + 1)?,
            ProbeResult::Run(probe_match) => {
                self.add_run(RunSpec::new(&probe_match.plugin.id, vec![path.into()]), path)
            }
            ProbeResult::Setting(_) => {}
            ProbeResult::Unrecognised if path.is_dir() && depth < MAX_DEPTH => {
                self.visit_directory(path, depth + 1)?
            }
            ProbeResult::Unrecognised
                if depth > 0 && path.is_file() && strip_archive_extension(path).is_some() =>
            {
                match self.visit_archive(path, depth) {
                    Err(Error::Failed(reason) | Error::Timeout(reason)) => {
                        self.add_failed_run(path, reason)
                    }
                    status => drop(status?),
                }
            }
            ProbeResult::Unrecognised => {}
        }
        Ok(())
    }

    /// Returns `false` if `path` is not an archive.
    fn visit_archive(&mut self, path: &Path, depth: usize) -> Result<bool> {
        if self.archive_nesting == 0 {
            self.remaining_archive_bytes = get_expansion_limit(path);
        } else if self.archive_nesting == MAX_ARCHIVE_NESTING {
            return Err(Error::at(
                path,
                format_args!(
                    "archives are nested more than {MAX_ARCHIVE_NESTING} deep. Unpack the outer ones yourself."
                ),
            ));
        }
        let Prober { engine, task_context, .. } = self.prober;
        let Some(mount) = engine.mount_archive(path, self.remaining_archive_bytes, task_context)?
        else {
            return Ok(false);
        };
        self.remaining_archive_bytes =
            self.remaining_archive_bytes.saturating_sub(mount.summary.byte_count);
        let contents = descend_single_entries(&mount.directory);
        let errors = mount.summary.errors.clone();
        self.mounts.push(mount);
        self.archive_nesting += 1;
        let status = if depth == 0 {
            self.visit_root(&contents)
        } else {
            self.visit_archive_contents(&contents, depth)
        };
        self.archive_nesting -= 1;
        for reason in errors {
            self.add_failed_run(path, reason);
        }
        status.map(|()| true)
    }

    fn visit_archive_contents(&mut self, contents: &Path, depth: usize) -> Result<()> {
        let result = self.probe_path(contents, false)?;
        let has_other_evidence =
            !self.find_directories_with_other_evidence(result.as_match().as_slice())?.is_empty();
        self.visit_entry(contents, &result, has_other_evidence, depth)
    }

    fn visit_directory(&mut self, directory: &Path, depth: usize) -> Result<()> {
        let paths = match list_sorted_entries(directory) {
            Ok(paths) => self.select_entries(directory, paths)?,
            Err(error) => {
                self.add_failed_run(
                    directory,
                    format!("the directory cannot be read ({error}). Check its permissions."),
                );
                return Ok(());
            }
        };
        let results = self.prober.probe_paths(&paths, false, |_| true, &mut self.found)?;
        let matches: Vec<_> = results.iter().filter_map(ProbeResult::as_match).collect();
        let is_flat = paths
            .iter()
            .zip(&results)
            .all(|(path, result)| result.as_match().is_some() || !path.is_dir());
        let may_join = is_flat && (depth > 1 || self.grouping != Grouping::Each);
        let had_runs = !self.found.runs.is_empty();
        let joined_paths =
            if may_join { self.add_joined_runs(directory, &matches) } else { HashSet::new() };
        let single_matches: Vec<_> = matches
            .into_iter()
            .filter(|probe_match| !joined_paths.contains(&probe_match.path))
            .collect();
        let mixed_directories = self.find_directories_with_other_evidence(&single_matches)?;

        let mut productive_paths = Vec::new();
        let mut unrecognised_paths = Vec::new();
        for (path, result) in paths.iter().zip(&results) {
            let count_results =
                |found: &DiscoveryResult| (found.runs.len(), found.failed_runs.len());
            let counts = count_results(&self.found);
            if !joined_paths.contains(path) {
                self.visit_entry(path, result, mixed_directories.contains(path), depth)?;
            }
            if joined_paths.contains(path) || self.found.runs.len() > counts.0 {
                productive_paths.push(path.as_path());
            } else if counts == count_results(&self.found)
                && matches!(result, ProbeResult::Unrecognised)
            {
                unrecognised_paths.push((path, !had_runs && productive_paths.is_empty()));
            }
        }
        if productive_paths.is_empty() {
            return Ok(());
        }
        let is_joined = !joined_paths.is_empty();
        for (path, is_first) in unrecognised_paths {
            if let Some(reason) = explain_failure(path, &productive_paths, is_joined) {
                self.found.failed_runs.push(FailedRun {
                    path: path.clone(),
                    reason,
                    is_first: is_first && !is_joined,
                });
            }
        }
        Ok(())
    }

    /// Returns `paths` without copies, and without links to what is read anyway.
    fn select_entries(
        &mut self,
        directory: &Path,
        mut paths: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        self.remaining_entry_count = self.remaining_entry_count.checked_sub(paths.len()).ok_or_else(|| {
            Error::at(directory, format_args!("more than {MAX_ENTRY_COUNT} entries to search for runs. Open a narrower folder."))
        })?;
        if self.grouping != Grouping::Each {
            for path in remove_copies(&mut paths) {
                let path = path.display();
                self.found.warnings.push(format!(
                    "{path}: skipped as a backup of the entry beside it. --as each opens both."
                ));
            }
        }
        let root = self.root.canonicalize()?;
        paths.retain(|path| {
            let Some(target) = path.is_symlink().then(|| path.canonicalize().ok()).flatten() else {
                return true;
            };
            let is_searched = target.strip_prefix(&root).is_ok_and(|relative| {
                let is_visible =
                    relative.iter().all(|name| !name.as_encoded_bytes().starts_with(b"."));
                is_visible && relative.iter().count() <= MAX_DEPTH
            });
            // A file in another directory is shared evidence, such as a common `stat.txt`.
            let is_shared_file =
                target.is_file() && target.parent() != directory.canonicalize().ok().as_deref();
            is_shared_file
                || (!is_searched && !root.starts_with(&target) && self.link_targets.insert(target))
        });
        Ok(paths)
    }

    /// Returns the paths that the added runs account for.
    fn add_joined_runs(&mut self, directory: &Path, matches: &[&ProbeMatch]) -> HashSet<PathBuf> {
        let mut joined_paths = HashSet::new();
        for run in join_evidence(matches, &RunSpec::get_file_name(directory)) {
            for path in &run.redundant_paths {
                let path = path.display();
                self.found.warnings.push(format!(
                    "{path}: left out, as another form of a file beside it. --as each opens both."
                ));
            }
            joined_paths.extend(run.redundant_paths);
            joined_paths.extend(run.spec.list_parts().flat_map(|part| part.paths));
            let location =
                if run.is_directory { directory.into() } else { directory.join(&run.spec.name) };
            self.add_run(run.spec, &location);
        }
        joined_paths
    }

    /// A plugin may claim a directory for some of its files, while others give other evidence. Returns
    /// those directories among `matches`.
    fn find_directories_with_other_evidence(
        &mut self,
        matches: &[&ProbeMatch],
    ) -> Result<HashSet<PathBuf>> {
        let mut files_by_evidence = IndexMap::<_, Vec<_>>::new();
        for ProbeMatch { path, plugin, .. } in matches {
            let Ok(entries) = list_visible_entries(path) else { continue };
            let mut files = Vec::from_iter(
                entries.filter(|entry| entry.is_file()).take(MAX_EVIDENCE_FILE_COUNT + 1),
            );
            files.sort();
            if !plugin.evidence.is_empty()
                && self.prober.plugin.is_none()
                && files.len() <= MAX_EVIDENCE_FILE_COUNT
            {
                files_by_evidence.entry(&plugin.evidence).or_default().extend(files);
            }
        }
        let mut directories = HashSet::new();
        for (evidence, files) in files_by_evidence {
            let is_other =
                |plugin: &Manifest| !plugin.evidence.is_empty() && plugin.evidence != *evidence;
            let results = self.prober.probe_paths(&files, false, is_other, &mut self.found)?;
            let candidates: Vec<_> =
                results.iter().filter_map(|result| Some(result.as_match()?.path.clone())).collect();
            let results = self.prober.probe_paths(&candidates, false, |_| true, &mut self.found)?;
            let others = results
                .iter()
                .filter_map(ProbeResult::as_match)
                .filter(|candidate| is_other(candidate.plugin));
            directories.extend(others.filter_map(|other| Some(other.path.parent()?.to_owned())));
        }
        Ok(directories)
    }

    /// `location` is the file or directory that the run stands for.
    fn add_run(&mut self, spec: RunSpec, location: &Path) {
        let root = to_virtual_path(&self.mounts, &self.root);
        let location = to_virtual_path(&self.mounts, location);
        let name = location.strip_prefix(&root).unwrap_or(&location).to_string_lossy().into_owned();
        self.found.runs.push(RunSpec { suite: Some(SuiteMember { root, name }), ..spec });
    }

    fn add_failed_run(&mut self, path: &Path, reason: String) {
        self.found.failed_runs.push(FailedRun {
            path: path.into(),
            reason,
            is_first: self.found.runs.is_empty(),
        });
    }
}
