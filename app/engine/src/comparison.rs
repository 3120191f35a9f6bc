//! Compares runs, with the automatic analyses that the plugins have for them.

use crate::Engine;
use crate::parallel::parallel_map;
use runlens_base::{Error, Result, TaskContext};
use runlens_compare::{
    ComparedGroup, ComparedSuites, ComparisonResult, NamedRun, Pairing, PendingComparison,
};
use runlens_plugin_api::Params;
use std::sync::Arc;

impl Engine {
    /// Compares each group of `pairing`, whose indexes refer to `runs`. With `limit_percent`, each
    /// comparison gets the result of the gate.
    pub fn compare_suites(
        &self,
        runs: &[NamedRun],
        pairing: &Pairing,
        limit_percent: Option<f64>,
        task_context: &TaskContext,
    ) -> Result<ComparedSuites> {
        let groups = parallel_map(&pairing.groups, |group| {
            let compared = self.compare_group(
                &group.select(runs),
                group.name.as_deref(),
                limit_percent,
                task_context,
            )?;
            Ok(ComparedGroup { group: group.clone(), compared })
        });
        Ok(ComparedSuites {
            groups: groups.into_iter().collect::<Result<_>>()?,
            unpaired_names: pairing
                .unpaired_indexes
                .iter()
                .map(|&index| runs[index].name.into())
                .collect(),
            has_arbitrary_baseline: pairing.has_arbitrary_baseline,
        })
    }

    /// Compares each further run with the first.
    pub fn compare(
        &self,
        runs: &[NamedRun],
        task_context: &TaskContext,
    ) -> Result<ComparisonResult> {
        self.compare_group(runs, None, None, task_context)
    }

    fn compare_group(
        &self,
        runs: &[NamedRun],
        pair: Option<&str>,
        limit_percent: Option<f64>,
        task_context: &TaskContext,
    ) -> Result<ComparisonResult> {
        let pending = PendingComparison::new(runs, pair, limit_percent);
        let mut details = Vec::new();
        let mut failures = Vec::new();
        let analyses =
            self.list_joint_analyses(&Vec::from_iter(runs.iter().map(|named_run| named_run.run)));
        for analysis in analyses.into_iter().filter(|analysis| analysis.automatic) {
            match self.run_joint_analysis(
                &analysis.name,
                runs,
                pending.get_comparisons(),
                &Params::default(),
                task_context,
            ) {
                Ok(run) => details.push(Arc::new(run)),
                Err(error @ (Error::Cancelled | Error::Storage(_))) => return Err(error),
                Err(error) => failures.push(format!("{} failed: {error}", analysis.title)),
            }
        }
        Ok(pending.finish(details, &failures))
    }
}
