//! Regroups files into runs: parts, repeats, ranges and relocated files.

use super::{OpenRun, RunId, Runs};
use runlens_plugin_api::TimeRange;
use runlens_run::RunSpec;
use runlens_run::repeats::find_repeats;
use runlens_run::virtual_paths::is_reachable;
use runlens_views::task::ArcByAddress;
use std::path::{Path, PathBuf};

impl Runs {
    /// Replaces each set of these runs that belong together by one run.
    pub fn join_parts(&mut self, ids: &[RunId]) {
        let requested_runs = self.all.iter().filter(|run| ids.contains(&run.id));
        let mut remaining_runs: Vec<_> =
            requested_runs.filter_map(|run| Some((run.id, run.result.clone()?))).collect();
        while !remaining_runs.is_empty() {
            let mut parts = vec![remaining_runs.remove(0)];
            while let Some(index) = remaining_runs
                .iter()
                .position(|(_, run)| parts.iter().any(|(_, part)| part.belongs_with(run)))
            {
                parts.push(remaining_runs.remove(index));
            }
            let specs: Vec<_> = parts.iter().map(|(_, part)| part.spec.clone()).collect();
            if let (Ok(spec), 2..) = (RunSpec::combine(&specs), specs.len()) {
                self.replace(&Vec::from_iter(parts.iter().map(|(id, _)| *id)), vec![spec]);
            }
        }
    }

    /// Recomputes `likely_repeats` if the loaded runs have changed.
    pub(super) fn update_likely_repeats(&mut self) {
        let single_runs =
            self.all.iter().filter(|run| run.spec.repeats.is_empty() && run.spec.sample.is_none());
        let candidates: Vec<_> = single_runs
            .filter_map(|run| Some((run.id, ArcByAddress(run.result.clone()?))))
            .collect();
        if candidates == self.repeat_candidates {
            return;
        }
        let groups =
            find_repeats(&Vec::from_iter(candidates.iter().map(|(_, ArcByAddress(run))| &**run)))
                .groups;
        self.likely_repeats = groups
            .into_iter()
            .filter(|indexes| indexes.len() > 1)
            .map(|indexes| indexes.into_iter().map(|index| candidates[index].0).collect())
            .collect();
        self.repeat_candidates = candidates;
    }

    pub fn group_as_repeats(&mut self, ids: &[RunId]) {
        let specs: Vec<_> = ids
            .iter()
            .filter_map(|id| Some(&self.all.iter().find(|run| run.id == *id)?.spec))
            .collect();
        self.replace(ids, Vec::from_iter(RunSpec::as_repeats(&specs)));
    }

    /// Replaces the runs `old_ids` with `new_specs`, at the index of the first old run.
    pub fn replace(&mut self, old_ids: &[RunId], new_specs: Vec<RunSpec>) {
        let Some(index) = self.all.iter().position(|run| old_ids.contains(&run.id)) else { return };
        self.all.retain(|run| !old_ids.contains(&run.id));
        self.active.take_if(|id| old_ids.contains(id));
        self.insert_runs(index, new_specs);
    }

    /// Adds a run for `range` of the run `id`, and excludes that run from the comparison. `range`
    /// is in that run's time base.
    pub fn add_range_run(&mut self, id: RunId, range: TimeRange) -> Option<&mut OpenRun> {
        if range.duration() <= 0 {
            return None;
        }
        let original = self.get_mut(id)?;
        let range =
            Some(range.shifted(
                original.result.as_ref()?.timeline.as_ref()?.get_origin().saturating_neg(),
            ));
        original.is_compared = false;
        let spec = RunSpec {
            name: original.given_name.clone().unwrap_or(original.spec.name.clone()),
            range,
            ..original.spec.clone()
        };
        Some(self.add(spec))
    }

    /// Replaces `missing_path` with `new_path`, and applies the same move to other missing paths.
    pub fn locate(&mut self, missing_path: &Path, new_path: &Path) {
        let moves: Vec<_> = missing_path.ancestors().zip(new_path.ancestors()).collect();
        let relocate = |path: &Path| {
            let candidates = moves.iter().filter_map(|(from, to)| {
                Some(to.join(path.strip_prefix(from).ok()?).components().collect::<PathBuf>())
            });
            candidates.into_iter().find(|candidate| !is_reachable(path) && is_reachable(candidate))
        };
        for run in &mut self.all {
            let mut spec = run.spec.clone();
            for path in spec.list_paths_mut() {
                *path = relocate(path).unwrap_or(path.clone());
            }
            if let Some(suite) = &mut spec.suite {
                suite.root = relocate(&suite.root).unwrap_or(suite.root.clone());
            }
            for value in spec.params.0.values_mut() {
                let file = value
                    .as_str()
                    .map(Path::new)
                    .filter(|path| path.is_absolute())
                    .and_then(relocate);
                *value = file.and_then(|file| Some(file.to_str()?.into())).unwrap_or(value.clone());
            }
            if spec != run.spec {
                run.change(|run_spec| *run_spec = spec);
            }
        }
    }
}
