//! The serialized form of a [`RunSpec`], whose paths remain valid when the workspace is moved.

use crate::virtual_paths::is_reachable;
use crate::{RunSpec, SuiteMember};
use runlens_plugin_api::{Params, TimeRange};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedSpec {
    name: String,
    plugin: String,
    paths: Vec<SavedPath>,
    sample: Option<String>,
    /// `None` represents all runs in the files.
    part: Option<usize>,
    /// The name of the run among those of its files. It overrides `part`.
    #[serde(skip_serializing_if = "Option::is_none")]
    part_name: Option<String>,
    analyses: Vec<String>,
    params: Params,
    /// The parameters that are paths.
    files: BTreeMap<String, SavedPath>,
    evidence: Vec<Self>,
    repeats: Vec<Self>,
    range: Option<[i64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suite: Option<SavedSuiteMember>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SavedSuiteMember {
    root: SavedPath,
    name: String,
}

/// `relative` applies if the workspace has moved with its data, and `absolute` if it has moved alone.
#[derive(Debug, Serialize, Deserialize)]
struct SavedPath {
    relative: PathBuf,
    absolute: PathBuf,
}

impl SavedPath {
    fn new(path: &Path, directory: &Path) -> Self {
        // The last component is not resolved: if it is a link, the user knows the file by that name.
        let canonical = path
            .parent()
            .zip(path.file_name())
            .and_then(|(parent, name)| Some(parent.canonicalize().ok()?.join(name)));
        let target =
            if path.starts_with(directory) { path } else { canonical.as_deref().unwrap_or(path) };
        Self {
            relative: pathdiff::diff_paths(target, directory).unwrap_or(path.into()),
            absolute: path.into(),
        }
    }

    /// Prefers the relative path, which is also the result if neither path exists.
    fn resolve(self, directory: &Path) -> PathBuf {
        let mut relative_candidate = directory.to_owned();
        for component in self.relative.components() {
            if component == Component::ParentDir {
                relative_candidate.pop();
            } else {
                relative_candidate.push(component);
            }
        }
        if !is_reachable(&relative_candidate) && is_reachable(&self.absolute) {
            self.absolute
        } else {
            relative_candidate
        }
    }
}

impl SavedSpec {
    pub fn from_spec(spec: &RunSpec, directory: &Path) -> Self {
        let mut files = BTreeMap::new();
        for (name, value) in &spec.params.0 {
            if let Some(path) = value.as_str().map(Path::new)
                && path.is_absolute()
            {
                files.insert(name.clone(), SavedPath::new(path, directory));
            }
        }
        let paths = if spec.sample.is_some() {
            Vec::new()
        } else {
            spec.paths.iter().map(|path| SavedPath::new(path, directory)).collect()
        };
        let convert_all = |specs: &[RunSpec]| {
            specs.iter().map(|nested_spec| Self::from_spec(nested_spec, directory)).collect()
        };
        Self {
            name: spec.name.clone(),
            plugin: spec.plugin.clone(),
            paths,
            sample: spec.sample.clone(),
            part: spec.is_picked.then_some(spec.part),
            part_name: spec.part_name.clone(),
            suite: spec.suite.as_ref().map(|member| SavedSuiteMember {
                root: SavedPath::new(&member.root, directory),
                name: member.name.clone(),
            }),
            analyses: spec.analyses.clone(),
            params: spec.params.clone(),
            files,
            evidence: convert_all(&spec.evidence),
            repeats: convert_all(&spec.repeats),
            range: spec.range.map(|range| [range.start, range.end]),
        }
    }

    pub fn into_spec(mut self, directory: &Path) -> RunSpec {
        for (name, saved_path) in self.files {
            let path = saved_path.resolve(directory);
            // A string parameter that only resembles a path keeps its value.
            if path.exists()
                && let Some(path) = path.to_str()
            {
                self.params.0.insert(name, path.into());
            }
        }
        let convert_all =
            |specs: Vec<Self>| specs.into_iter().map(|spec| spec.into_spec(directory)).collect();
        RunSpec {
            name: self.name,
            plugin: self.plugin,
            paths: self.paths.into_iter().map(|path| path.resolve(directory)).collect(),
            sample: self.sample,
            part: self.part.unwrap_or(0),
            part_name: self.part_name,
            suite: self.suite.map(|member| SuiteMember {
                root: member.root.resolve(directory),
                name: member.name,
            }),
            is_picked: self.part.is_some(),
            analyses: self.analyses,
            params: self.params,
            evidence: convert_all(self.evidence),
            repeats: convert_all(self.repeats),
            range: self.range.map(|[start, end]| TimeRange::new(start, end)),
        }
    }
}
