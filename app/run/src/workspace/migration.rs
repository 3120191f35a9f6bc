//! Completes workspaces that were saved without some of the current fields.

use super::SavedRun;
use crate::RunSpec;

/// Sets `part_name` where a workspace has only the index of a run within its file. The file may have
/// been recorded again in another order, and the saved name still identifies the run.
pub fn add_part_names(runs: &mut [SavedRun]) {
    let part_names: Vec<_> = runs.iter().map(|run| infer_part_name(&run.source, runs)).collect();
    for (run, part_name) in runs.iter_mut().zip(part_names).filter(|(_, name)| name.is_some()) {
        for repeat in &mut run.source.repeats {
            repeat.part_name = Some(repeat.name.clone());
        }
        run.source.part_name = part_name;
    }
}

fn infer_part_name(spec: &RunSpec, runs: &[SavedRun]) -> Option<String> {
    if spec.part_name.is_some() || !spec.is_picked || !spec.evidence.is_empty() {
        return None;
    }
    let siblings = || {
        runs.iter().filter(|run| run.source.paths == spec.paths && run.source.sample == spec.sample)
    };
    if siblings().all(|run| run.source.part == 0) {
        return None;
    }
    // A duplicate is saved under the name that the user gave its original.
    let original = siblings()
        .find(|run| {
            run.source.part == spec.part && run.look.given_name.as_ref() == Some(&spec.name)
        })
        .map_or(spec, |run| &run.source);
    // A group of repeats is saved under a common name, and each further repeat under its own.
    let mut name = original.repeats.first().unwrap_or(original).name.as_str();
    for analysis in original.analyses.iter().rev() {
        name = name.strip_suffix(&format!(" ({analysis})")).unwrap_or(name);
    }
    let is_file_name = spec.paths.first().is_some_and(|path| RunSpec::get_file_name(path) == name);
    (!is_file_name).then(|| name.to_owned())
}
