//! Decides which runs are compared with which. The runs of two suites, such as two directories of
//! benchmarks, pair by name. Any other runs are all compared with the first.

use indexmap::IndexMap;
use runlens_run::{MEASURED_PROPERTY, Run, RunSpec};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const WORD_SEPARATORS: [char; 6] = ['/', ' ', '_', '-', '.', ':'];

/// Runs that are compared with the first of them.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    /// The name that they share in their suites. `None` if the runs are not paired.
    pub name: Option<String>,
    pub run_indexes: Vec<usize>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pairing {
    pub groups: Vec<Group>,
    /// The indexes of the runs that have no partner.
    pub unpaired_indexes: Vec<usize>,
    /// Whether the baseline is one run of a suite that shares no name with the other suites.
    pub has_arbitrary_baseline: bool,
}

/// A run with the names that it can be paired by.
struct Member<'a> {
    index: usize,
    spec: &'a RunSpec,
    /// Its path relative to the root of its suite.
    location: &'a str,
    /// Its name within its file, or else the command or region that it measured.
    subject: Option<String>,
    /// See [`Self::list_relative_files`].
    files: Vec<PathBuf>,
}

impl Pairing {
    /// Compares each of `run_count` runs with the first.
    pub fn against_first(run_count: usize) -> Self {
        let group = Group { name: None, run_indexes: (0..run_count).collect() };
        Self { groups: if run_count > 1 { vec![group] } else { Vec::new() }, ..Self::default() }
    }

    pub fn new(runs: &[&Run]) -> Self {
        // Files that were opened one by one, as `old/* new/*` gives them, form a suite per directory.
        let is_opened_alone =
            |run: &&Run| run.spec.suite.as_ref().is_none_or(|member| member.name.is_empty());
        if runs.iter().all(is_opened_alone) {
            let pairing = Self::from_suites(&split_suites(runs, true), runs.len());
            let paths = HashSet::<_>::from_iter(
                pairing.groups.iter().map(|group| &runs[group.run_indexes[0]].spec.paths),
            );
            if paths.len() > 1 {
                return pairing;
            }
        }
        Self::from_suites(&split_suites(runs, false), runs.len())
    }

    fn from_suites(suites: &[Vec<Member>], run_count: usize) -> Self {
        let [baseline_suite, other_suites @ ..] = suites else { return Self::default() };
        if other_suites.is_empty() || suites.iter().all(|suite| suite.len() == 1) {
            return Self::against_first(run_count);
        }
        let mut groups: Vec<_> = baseline_suite
            .iter()
            .map(|member| Group {
                name: Some(member.get_display_name()),
                run_indexes: vec![member.index],
            })
            .collect();
        for suite in other_suites {
            for (group, partner) in groups.iter_mut().zip(find_partners([baseline_suite, suite])) {
                group.run_indexes.extend(partner);
            }
        }
        groups.retain(|group| group.run_indexes.len() > 1);
        if groups.is_empty() {
            return Self {
                has_arbitrary_baseline: baseline_suite.len() > 1,
                ..Self::against_first(run_count)
            };
        }
        let paired: HashSet<_> = groups.iter().flat_map(|group| &group.run_indexes).collect();
        let unpaired_indexes = (0..run_count).filter(|index| !paired.contains(index)).collect();
        Self { groups, unpaired_indexes, has_arbitrary_baseline: false }
    }

    /// Returns `true` if the groups are runs of suites that share a name.
    pub fn is_by_name(&self) -> bool {
        self.groups.iter().any(|group| group.name.is_some())
    }
}

impl Member<'_> {
    /// Returns its location and its name within its file.
    fn get_label(&self) -> String {
        match (self.location, &self.spec.part_name) {
            (location, None) => location.into(),
            ("", Some(part_name)) => part_name.clone(),
            (location, Some(part_name)) => format!("{location}: {part_name}"),
        }
    }

    fn get_display_name(&self) -> String {
        match self.get_label() {
            label if label.is_empty() => self.spec.name.clone(),
            label => label,
        }
    }

    /// Returns its location without the extensions of the last component.
    fn get_bare_location(&self) -> &str {
        let mut location = self.location;
        while let Some((stem, extension)) = location.rsplit_once('.')
            && extension.starts_with(char::is_alphabetic)
            && extension.chars().all(char::is_alphanumeric)
        {
            location = stem;
        }
        location
    }

    /// Returns the paths of its files relative to the root of its suite, the best clock first.
    fn list_relative_files(&self, run: &Run) -> Vec<PathBuf> {
        let Some(suite) = &self.spec.suite else { return Vec::new() };
        let mut parts = run.list_parts();
        parts.sort_by_key(|part| {
            (part.info.duration_metric.is_none(), part.info.duration_roughness.unwrap_or(0))
        });
        let paths = parts.into_iter().flat_map(|part| &part.spec.paths);
        let relative_paths = paths.filter_map(|path| path.strip_prefix(&suite.root).ok());
        relative_paths.filter(|path| !path.as_os_str().is_empty()).map(Path::to_owned).collect()
    }
}

/// Groups `runs` by the path that they were opened from or, with `uses_parent`, by its parent directory.
/// A suite that was opened twice is two suites.
fn split_suites<'a>(runs: &[&'a Run], uses_parent: bool) -> Vec<Vec<Member<'a>>> {
    let mut members_by_root = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
    for (index, run) in runs.iter().enumerate() {
        let spec = &run.spec;
        let first_path = spec
            .paths
            .first()
            .map(PathBuf::as_path)
            .filter(|_| spec.sample.is_none() || !uses_parent);
        let opened_path = spec.suite.as_ref().map(|member| &*member.root).or(first_path);
        let (root, location) = match &spec.suite {
            _ if uses_parent => (
                opened_path.and_then(Path::parent),
                opened_path.and_then(|path| path.file_name()?.to_str()).unwrap_or_default(),
            ),
            Some(member) => (opened_path, &*member.name),
            None if spec.part_name.is_some() => (opened_path, ""),
            None => (None, ""),
        };
        // A run with no root is a suite of its own.
        let root = root.ok_or(index);
        let measured = || {
            run.read_properties().into_iter().find(|property| property.name == MEASURED_PROPERTY)
        };
        let subject = spec.part_name.clone().or_else(|| Some(measured()?.value));
        let mut member = Member { index, spec, location, subject, files: Vec::new() };
        member.files = member.list_relative_files(run);
        members_by_root
            .entry(root)
            .or_default()
            .entry(member.get_label())
            .or_default()
            .push(member);
    }
    let mut suites = Vec::new();
    for copies_by_label in members_by_root.into_values() {
        let copy_count = copies_by_label[0].len();
        let is_repeated = copies_by_label.values().all(|copies| copies.len() == copy_count);
        let first_index = suites.len();
        suites.resize_with(first_index + if is_repeated { copy_count } else { 1 }, Vec::new);
        for (copy_index, member) in
            copies_by_label.into_values().flat_map(|copies| copies.into_iter().enumerate())
        {
            suites[first_index + if is_repeated { copy_index } else { 0 }].push(member);
        }
    }
    suites
}

/// Returns the run index of the partner of each member of the first suite.
fn find_partners(suites: [&[Member]; 2]) -> Vec<Option<usize>> {
    let mut matcher = Matcher { suites, partners: vec![None; suites[0].len()] };
    matcher.match_by(|_, member| Some(member.get_label()));
    matcher.match_by(|_, member| Some((member.location, member.subject.clone()?)));
    matcher.match_by(|_, member| Some((member.get_bare_location(), member.spec.part_name.clone())));
    // The same files may be one run in one directory, and separate runs in the other.
    for rank in
        0..suites.iter().copied().flatten().map(|member| member.files.len()).max().unwrap_or(0)
    {
        matcher.match_by(|_, member| {
            let file =
                if member.files.len() == 1 { member.files.first() } else { member.files.get(rank) };
            Some((file?.clone(), member.spec.part_name.clone()))
        });
    }
    if suites.iter().all(|suite| suite.len() > 1) {
        // `./old/bench solve` is the partner of `./new/bench solve`.
        if matcher.partners.iter().all(Option::is_none) {
            let affix_lengths = suites.map(measure_common_affixes);
            matcher.match_by(|side, member| {
                let label = member.get_label();
                let [prefix_length, suffix_length] = affix_lengths[side];
                Some(label.get(prefix_length..label.len().checked_sub(suffix_length)?)?.to_owned())
            });
        }
        if matcher.partners.iter().all(Option::is_none) {
            matcher.match_by(|_, member| member.subject.clone());
        }
    }
    matcher.partners
}

struct Matcher<'a> {
    suites: [&'a [Member<'a>]; 2],
    partners: Vec<Option<usize>>,
}

impl<'a> Matcher<'a> {
    /// Pairs the remaining members whose key is unique in both suites. `get_key` gets the index of the suite.
    fn match_by<K: std::hash::Hash + Eq>(
        &mut self,
        get_key: impl Fn(usize, &'a Member<'a>) -> Option<K>,
    ) {
        let used_indexes: HashSet<_> = self.partners.iter().flatten().copied().collect();
        let mut positions_by_key = IndexMap::<K, [Vec<usize>; 2]>::new();
        for (side, suite) in self.suites.into_iter().enumerate() {
            for (position, member) in suite.iter().enumerate() {
                let is_paired = if side == 0 {
                    self.partners[position].is_some()
                } else {
                    used_indexes.contains(&member.index)
                };
                if !is_paired && let Some(key) = get_key(side, member) {
                    positions_by_key.entry(key).or_default()[side].push(position);
                }
            }
        }
        for [baseline_positions, other_positions] in positions_by_key.values() {
            if let (&[baseline], &[other]) = (&baseline_positions[..], &other_positions[..]) {
                self.partners[baseline] = Some(self.suites[1][other].index);
            }
        }
    }
}

/// Returns the lengths in bytes of the words that all labels of `suite` begin with, and end with.
fn measure_common_affixes(suite: &[Member]) -> [usize; 2] {
    let labels: Vec<_> = suite.iter().map(Member::get_label).collect();
    let first = &labels[0];
    let separators = || first.match_indices(WORD_SEPARATORS).map(|(offset, _)| offset);
    let prefix_end = separators()
        .rfind(|&offset| labels.iter().all(|label| label.starts_with(&first[..=offset])));
    let suffix_start =
        separators().find(|&offset| labels.iter().all(|label| label.ends_with(&first[offset..])));
    [
        prefix_end.map_or(0, |offset| offset + 1),
        suffix_start.map_or(0, |offset| first.len() - offset),
    ]
}
