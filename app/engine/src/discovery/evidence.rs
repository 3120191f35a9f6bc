//! Joins the files of one directory that give different kinds of evidence into runs.

use super::probe::ProbeMatch;
use indexmap::IndexMap;
use runlens_run::RunSpec;
use std::path::{Path, PathBuf};

/// Files that form one run.
pub struct JoinedRun {
    pub spec: RunSpec,
    /// Other forms of its recordings, such as the text of its `perf.data`.
    pub redundant_paths: Vec<PathBuf>,
    /// Whether it stands for its whole directory.
    pub is_directory: bool,
}

/// Returns one run for all `matches`, or else one for each set that shares a name up to its first dot.
/// A match that is in no returned run is a run of its own.
pub fn join_evidence(matches: &[&ProbeMatch], directory_name: &str) -> Vec<JoinedRun> {
    if let Some(run) = join_matches(matches, directory_name) {
        return vec![JoinedRun { is_directory: true, ..run }];
    }
    let mut matches_by_prefix = IndexMap::<_, Vec<_>>::new();
    for &probe_match in matches {
        matches_by_prefix.entry(get_name_part(&probe_match.path, 0)).or_default().push(probe_match);
    }
    let by_prefix: Vec<_> = matches_by_prefix
        .iter()
        .filter_map(|(prefix, matches)| join_matches(matches, prefix))
        .collect();
    if by_prefix.len() > 1 {
        return by_prefix;
    }
    // A further recording such as `report_faults.txt` does not split the run of `report.txt`.
    let is_variant = |candidate: &ProbeMatch| {
        let name = get_name_part(&candidate.path, 0);
        matches.iter().filter(|other| other.plugin.id == candidate.plugin.id).any(|other| {
            name.strip_prefix(&get_name_part(&other.path, 0))
                .is_some_and(|suffix| suffix.starts_with(['-', '_']))
        })
    };
    let primary_matches: Vec<_> =
        matches.iter().copied().filter(|candidate| !is_variant(candidate)).collect();
    match join_matches(&primary_matches, directory_name) {
        Some(run) => vec![JoinedRun { is_directory: true, ..run }],
        None => by_prefix,
    }
}

/// Returns part `index` of the file name of `path`, split at dots.
fn get_name_part(path: &Path, index: usize) -> String {
    RunSpec::get_file_name(path).split('.').nth(index).unwrap_or_default().into()
}

/// Returns `None` unless `matches` give several kinds of evidence, each once. Of several forms of one
/// recording, such as `perf.data` and `sched.txt`, the most confident match counts.
fn join_matches(matches: &[&ProbeMatch], name: &str) -> Option<JoinedRun> {
    let mut best_by_kind = IndexMap::<&str, &ProbeMatch>::new();
    let mut forms = std::collections::HashSet::new();
    for &candidate in matches {
        let kind = &candidate.plugin.evidence;
        let best = best_by_kind.entry(kind).or_insert(candidate);
        let is_new_form =
            forms.insert((&candidate.plugin.id, get_name_part(&candidate.path, 1).to_lowercase()));
        if kind.is_empty() || !is_new_form || best.plugin.id != candidate.plugin.id {
            return None;
        }
        if candidate.confidence > best.confidence {
            *best = candidate;
        }
    }
    if best_by_kind.len() < 2 {
        return None;
    }
    let parts: Vec<_> = best_by_kind
        .values()
        .map(|best| RunSpec::new(&best.plugin.id, vec![best.path.clone()]))
        .collect();
    let paths = matches.iter().map(|candidate| candidate.path.clone());
    Some(JoinedRun {
        spec: RunSpec { name: name.into(), ..RunSpec::combine(&parts).ok()? },
        redundant_paths: paths
            .filter(|path| best_by_kind.values().all(|best| best.path != *path))
            .collect(),
        is_directory: false,
    })
}
