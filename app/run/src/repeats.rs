//! Recognises runs that are repeats of one experiment, and merges them.

use crate::{Run, RunSpec, SuiteMember};
use indexmap::IndexMap;
use std::collections::HashSet;
use std::path::Path;

/// Runs that differ in one of these properties measure different things.
const CONFIGURATION_PROPERTIES: [&str; 2] = ["configuration", crate::MEASURED_PROPERTY];
/// The words before a number that counts repeats, as in `seed3` or `fft-run-2`.
const REPEAT_WORDS: [&str; 10] =
    ["", "iter", "iteration", "r", "rep", "repeat", "run", "seed", "trial", "try"];

/// The result of [`find_repeats`].
#[derive(Debug, Default, PartialEq)]
pub struct RepeatGroups {
    /// The indexes of the repeats of each experiment.
    pub groups: Vec<Vec<usize>>,
    /// The indexes of each set of runs that are named like repeats, but differ in configuration.
    pub rejected_groups: Vec<Vec<usize>>,
}

/// Groups the runs of one directory whose names differ only in a final number or, if there are none,
/// all runs of each of several directories. Runs whose configurations differ are never grouped.
pub fn find_repeats(runs: &[&Run]) -> RepeatGroups {
    let mut result = RepeatGroups::default();
    for indexes in group_by_name(&Vec::from_iter(runs.iter().map(|run| &run.spec))) {
        let mut by_configuration = IndexMap::<_, Vec<usize>>::new();
        let is_thread_sweep = indexes.iter().all(|&index| is_named_for_thread_count(runs[index]));
        for &index in &indexes {
            let mut configuration = get_configuration(runs[index]);
            if is_thread_sweep {
                configuration.push(get_file_label(&runs[index].spec));
            }
            by_configuration.entry(configuration).or_default().push(index);
        }
        if by_configuration.len() > 1 {
            result.rejected_groups.push(indexes);
        }
        result.groups.extend(by_configuration.into_values());
    }
    result
}

/// Returns the values that all repeats of `run` share.
fn get_configuration(run: &Run) -> Vec<String> {
    let properties = run.read_properties().into_iter();
    let mut values: Vec<_> = properties
        .filter(|property| CONFIGURATION_PROPERTIES.contains(&&*property.name))
        .map(|property| format!("{}={}", property.name, property.value))
        .collect();
    // A simulation has no noise, so unless its configuration is known, its name must mark a repeat.
    if run.info.exact == Some(true)
        && !values.iter().any(|value| value.starts_with("configuration="))
    {
        let name = get_file_label(&run.spec);
        let stem = strip_repeat_suffix(&name).to_lowercase();
        if !REPEAT_WORDS.contains(&stem.rsplit(SEPARATORS).next().unwrap_or_default()) {
            values.push(name);
        }
    }
    values
}

/// Returns `true` if the final number in the name of `run` is its number of threads.
fn is_named_for_thread_count(run: &Run) -> bool {
    let label = get_file_label(&run.spec);
    let number = label
        .split(|character: char| !character.is_ascii_digit())
        .rfind(|digits| !digits.is_empty());
    run.read_properties()
        .iter()
        .any(|property| property.name == "threads" && Some(&*property.value) == number)
}

fn group_by_name(specs: &[&RunSpec]) -> Vec<Vec<usize>> {
    let group = |uses_name: bool| {
        let mut groups = IndexMap::<_, Vec<usize>>::new();
        let mut seen_inputs = HashSet::new();
        for (index, spec) in specs.iter().enumerate() {
            let settings =
                serde_json::to_string(&(&spec.plugin, &spec.params, spec.range, &spec.part_name))
                    .ok();
            let stem = uses_name.then(|| strip_repeat_suffix(&get_file_label(spec)).to_owned());
            // A second copy of one input is no independent repeat.
            let copy_index =
                (!seen_inputs.insert((&spec.paths, settings.clone()))).then_some(index);
            groups
                .entry((spec.get_parent_directory(), stem, settings, copy_index))
                .or_default()
                .push(index);
        }
        Vec::from_iter(groups.into_values())
    };
    let by_name = group(true);
    let directories = HashSet::<_>::from_iter(specs.iter().map(|spec| spec.get_parent_directory()));
    if by_name.len() == specs.len() && directories.len() > 1 { group(false) } else { by_name }
}

/// Returns the name of the run, or that of its file if the file holds several runs.
fn get_file_label(spec: &RunSpec) -> String {
    match (&spec.part_name, spec.paths.first()) {
        (Some(_), Some(path)) => RunSpec::get_file_name(path),
        _ => spec.name.clone(),
    }
}

const SEPARATORS: [char; 5] = ['-', '_', '.', ' ', '#'];

/// Returns `before` for `before-12.txt`.
fn strip_repeat_suffix(name: &str) -> &str {
    let is_digit = |character: char| character.is_ascii_digit();
    match name.rfind(is_digit) {
        Some(end) if name[end + 1..].chars().next().is_none_or(|next| next == '.') => {
            name[..end].trim_end_matches(is_digit).trim_end_matches(SEPARATORS)
        }
        _ => name,
    }
}

impl RunSpec {
    /// Returns one run whose repeats are those of all `specs`, with the parameters of the first.
    pub fn as_repeats(specs: &[&Self]) -> Option<Self> {
        let mut executions = specs.iter().flat_map(|spec| spec.list_executions());
        let first = executions.next()?;
        let repeats = Vec::from_iter(executions);
        if repeats.is_empty() {
            return Some(first);
        }
        let label = get_file_label(&first);
        let stem = strip_repeat_suffix(&label);
        let has_common_stem = !stem.is_empty()
            && repeats.iter().all(|repeat| strip_repeat_suffix(&get_file_label(repeat)) == stem);
        let common_directory = first.get_parent_directory().filter(|&directory| {
            repeats.iter().all(|repeat| repeat.get_parent_directory() == Some(directory))
        });
        let name = match (&first.part_name, common_directory) {
            (Some(part_name), _) => part_name.clone(),
            _ if has_common_stem => stem.into(),
            (None, Some(directory)) => Self::get_file_name(directory),
            (None, None) => specs[0].name.clone(),
        };
        let suite = first.suite.as_ref().and_then(|member| {
            let stem = if has_common_stem { stem } else { "" };
            // Repeats that were opened one by one form a suite only if each file holds several runs.
            if member.name.is_empty() {
                let root = member.root.with_file_name(stem);
                return first
                    .part_name
                    .is_some()
                    .then(|| SuiteMember { root, name: String::new() });
            }
            let name = Path::new(&member.name).with_file_name(stem);
            Some(SuiteMember {
                root: member.root.clone(),
                name: name.to_string_lossy().trim_end_matches('/').into(),
            })
        });
        Some(Self { name, repeats, suite, ..first })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge_paths(paths: &[&str]) -> Vec<(String, usize)> {
        let specs: Vec<_> = paths.iter().map(|path| RunSpec::new("p", vec![path.into()])).collect();
        let merge = |indexes: Vec<usize>| {
            RunSpec::as_repeats(&Vec::from_iter(indexes.into_iter().map(|index| &specs[index])))
                .unwrap()
        };
        let groups = group_by_name(&Vec::from_iter(&specs));
        groups.into_iter().map(merge).map(|spec| (spec.name, 1 + spec.repeats.len())).collect()
    }

    #[test]
    fn repeats_are_grouped_by_final_number_or_directory() {
        let expected = [("old".to_owned(), 2), ("new".to_owned(), 2)];
        assert_eq!(
            merge_paths(&["/x/old-1.txt", "/x/new_1.txt", "/x/old-12.txt", "/x/new_2.txt"]),
            expected
        );
        assert_eq!(
            merge_paths(&["/old/1.txt", "/old/2.txt", "/new/1.txt", "/new/2.txt"]),
            expected
        );
        assert_eq!(merge_paths(&["/old/mon", "/old/tue", "/new/mon", "/new/tue"]), expected);
        assert_eq!(
            merge_paths(&["/x/t4-1", "/x/t4-2", "/x/t8-1"]),
            [("t4".to_owned(), 2), ("t8-1".to_owned(), 1)]
        );
        assert_eq!(merge_paths(&["/x/a", "/x/b", "/x/a"]).len(), 3);
    }
}
