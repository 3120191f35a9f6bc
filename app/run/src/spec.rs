//! The specification of a run: its input paths, plugin and parameters.

use indexmap::IndexMap;
use runlens_base::{Error, Result};
use runlens_plugin_api::{Params, TimeRange};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Everything needed to load a run.
#[derive(Debug, Clone, PartialEq)]
pub struct RunSpec {
    pub name: String,
    /// The id of the plugin that imports it.
    pub plugin: String,
    pub paths: Vec<PathBuf>,
    /// Set if the paths are those of the plugin's sample with this name.
    pub sample: Option<String>,
    /// The index of the run within its files. Ignored if `part_name` is set.
    pub part: usize,
    /// The name of the run within its files, if they contain several.
    pub part_name: Option<String>,
    /// Whether one run is selected. If `false`, the spec represents all runs in the files.
    pub is_picked: bool,
    /// Analyses to run in addition to the automatic ones.
    pub analyses: Vec<String>,
    /// The parameters set by the user, without defaults.
    pub params: Params,
    /// Inputs of other plugins from the same experiment. Their parameters are ignored.
    pub evidence: Vec<Self>,
    /// Additional executions, which inherit `params`.
    pub repeats: Vec<Self>,
    /// The time range to which the run is restricted, relative to the timeline's origin.
    pub range: Option<TimeRange>,
    pub suite: Option<SuiteMember>,
}

/// Where a run was discovered. The runs of two suites pair by `name`.
#[derive(Debug, Clone, PartialEq)]
pub struct SuiteMember {
    /// The file or directory that the user opened.
    pub root: PathBuf,
    /// The path of the run relative to `root`. Empty if the run is `root` itself.
    pub name: String,
}

impl RunSpec {
    pub fn new(plugin: &str, paths: Vec<PathBuf>) -> Self {
        Self {
            name: paths.first().map_or_else(String::new, |path| Self::get_file_name(path)),
            plugin: plugin.into(),
            paths,
            sample: None,
            part: 0,
            part_name: None,
            is_picked: false,
            analyses: Vec::new(),
            params: Params::default(),
            evidence: Vec::new(),
            repeats: Vec::new(),
            range: None,
            suite: None,
        }
    }

    pub fn get_file_name(path: &Path) -> String {
        path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into()
    }

    /// Returns the name of each of `specs`. Where runs from different paths share a name, each is
    /// prefixed with as many of its parent directories as tell them apart.
    pub fn qualify_names(specs: &[&Self]) -> Vec<String> {
        let mut indexes_by_name = IndexMap::<&str, Vec<usize>>::new();
        for (index, spec) in specs.iter().enumerate().filter(|(_, spec)| spec.sample.is_none()) {
            indexes_by_name.entry(&spec.name).or_default().push(index);
        }
        let mut names: Vec<_> = specs.iter().map(|spec| spec.name.clone()).collect();
        for indexes in indexes_by_name.values().filter(|indexes| indexes.len() > 1) {
            let parents: Vec<_> =
                indexes.iter().map(|&index| specs[index].list_parent_names()).collect();
            let count_distinct = |depth: usize| {
                HashSet::<_>::from_iter(
                    parents.iter().map(|names| &names[..depth.min(names.len())]),
                )
                .len()
            };
            let distinct_count = count_distinct(usize::MAX);
            let depth = (0..).find(|&depth| count_distinct(depth) == distinct_count).unwrap_or(0);
            for (&index, parent_names) in indexes.iter().zip(&parents) {
                for parent_name in parent_names.iter().take(depth) {
                    names[index] = format!("{parent_name}/{}", names[index]);
                }
            }
        }
        names
    }

    /// Returns `true` if `text` is the name of the run, prefixed with some of its parent directories.
    pub fn has_qualified_name(&self, text: &str) -> bool {
        let mut name = self.name.clone();
        self.list_parent_names().into_iter().any(|parent_name| {
            name = format!("{parent_name}/{name}");
            name == text
        })
    }

    /// Returns the names of the file and directories that contain the run, innermost first.
    fn list_parent_names(&self) -> Vec<String> {
        let container = if self.part_name.is_some() {
            self.paths.first().map(PathBuf::as_path)
        } else {
            self.get_parent_directory()
        };
        let names = container.into_iter().flat_map(Path::ancestors).filter_map(Path::file_name);
        names.map(|name| name.to_string_lossy().into_owned()).collect()
    }

    /// Merges the paths of `specs` into one run, which has the parameters of the first.
    pub fn combine(specs: &[Self]) -> Result<Self> {
        let [first, rest @ ..] = specs else {
            return Err(Error::Usage("no path was given".into()));
        };
        let mut combined = Self { is_picked: first.is_picked && rest.is_empty(), ..first.clone() };
        for part in rest.iter().flat_map(Self::list_parts) {
            match combined.evidence.iter_mut().find(|evidence| evidence.plugin == part.plugin) {
                Some(evidence) => evidence.paths.extend(part.paths),
                None if part.plugin == combined.plugin => {
                    combined.paths.extend(part.paths);
                    combined.sample = None;
                    combined.part = 0;
                    combined.part_name = None;
                }
                None => combined.evidence.push(part),
            }
        }
        if !rest.is_empty() {
            combined.suite = None;
        }
        match rest {
            [] => {}
            [second] => combined.name += &format!(" + {}", second.name),
            _ => combined.name += &format!(" + {} more", rest.len()),
        }
        Ok(combined)
    }

    /// Returns a spec for each kind of evidence, with this run's name and parameters.
    pub fn list_parts(&self) -> impl Iterator<Item = Self> {
        std::iter::once(self).chain(&self.evidence).map(|spec| Self {
            name: self.name.clone(),
            params: self.params.clone(),
            analyses: if std::ptr::eq(spec, self) { self.analyses.clone() } else { Vec::new() },
            sample: spec.sample.clone(),
            part: spec.part,
            part_name: spec.part_name.clone(),
            ..Self::new(&spec.plugin, spec.paths.clone())
        })
    }

    /// Returns a spec for each repeat, with this run's parameters.
    pub fn list_executions(&self) -> impl Iterator<Item = Self> {
        let first =
            Self { name: self.get_first_execution_name(), repeats: Vec::new(), ..self.clone() };
        let rest = self.repeats.iter().map(|repeat| Self {
            params: self.params.clone(),
            analyses: self.analyses.clone(),
            ..repeat.clone()
        });
        std::iter::once(first).chain(rest)
    }

    /// With repeats, `name` is that of the group, so the first execution is named after its path.
    fn get_first_execution_name(&self) -> String {
        let Some(path) = self.paths.first() else { return self.name.clone() };
        if self.repeats.is_empty() {
            self.name.clone()
        } else if !self.evidence.is_empty() && !path.is_dir() {
            Self::get_file_name(path.parent().unwrap_or(path))
        } else {
            Self::get_file_name(path)
        }
    }

    /// Returns all input paths, including those of evidence and repeats, but not those of samples.
    pub fn list_paths_mut(&mut self) -> Vec<&mut PathBuf> {
        let mut paths = Vec::new();
        if self.sample.is_none() {
            paths.extend(&mut self.paths);
        }
        for nested_spec in self.evidence.iter_mut().chain(&mut self.repeats) {
            paths.extend(nested_spec.list_paths_mut());
        }
        paths
    }

    /// Returns the directory that contains the file or directory for which the run is named.
    pub(crate) fn get_parent_directory(&self) -> Option<&Path> {
        let path = self.paths.first()?;
        let has_run_name = |ancestor: &&Path| {
            self.part_name.is_none() && Self::get_file_name(ancestor) == self.name
        };
        path.ancestors().find(has_run_name).unwrap_or(path).parent()
    }
}

/// Returns the input paths and the file parameters of `specs`, which exported text must not reveal.
pub fn list_input_paths<'a>(specs: impl IntoIterator<Item = &'a RunSpec>) -> Vec<PathBuf> {
    let mut pending = Vec::from_iter(specs);
    let mut paths = Vec::new();
    while let Some(spec) = pending.pop() {
        pending.extend(spec.evidence.iter().chain(&spec.repeats));
        paths.extend(spec.paths.iter().cloned());
        let values = spec.params.0.values().filter_map(|value| value.as_str());
        paths.extend(values.map(PathBuf::from).filter(|path| path.is_absolute() && path.exists()));
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qualify_names_adds_shortest_unique_prefix() {
        let paths =
            ["/w/x/out/stat.txt", "/w/y/out/stat.txt", "/w/a/b.txt", "/w/c/b.txt", "/w/d", "/w/d"];
        let specs = paths.map(|path| RunSpec::new("p", vec![path.into()]));
        let expected = ["x/out/stat.txt", "y/out/stat.txt", "a/b.txt", "c/b.txt", "d", "d"];
        assert_eq!(RunSpec::qualify_names(&specs.each_ref()), expected);
    }
}
