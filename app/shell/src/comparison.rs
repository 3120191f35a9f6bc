//! The input and the output of a comparison, shared by its page and its export.

use crate::runs::{RunId, Runs};
use runlens_base::{Result, TaskContext};
use runlens_compare::report::{Report, RunDiagnostic};
use runlens_compare::{ComparedSuites, NamedRun, Pairing};
use runlens_engine::Engine;
use runlens_plugin_api::Diagnostic;
use runlens_run::Run;
use runlens_views::task::ArcByAddress;
use std::sync::Arc;

/// The compared runs with their display names, the baseline first. It is also a cache key.
#[derive(Clone, PartialEq)]
pub struct ComparisonKey {
    pub engine: ArcByAddress<Engine>,
    pub runs: Vec<(String, ArcByAddress<Run>)>,
    pub ids: Vec<RunId>,
}

impl ComparisonKey {
    pub fn list_named_runs(&self) -> Vec<NamedRun<'_>> {
        self.runs.iter().map(|(name, ArcByAddress(run))| NamedRun { name, run }).collect()
    }
}

#[derive(Clone, PartialEq)]
pub struct ComparisonInput {
    /// All included runs that are loaded.
    key: ComparisonKey,
    /// The runs that could not be read.
    failures: Vec<Diagnostic>,
    no_pairing: bool,
}

pub struct ComparisonOutput {
    pub suites: ComparedSuites,
    /// The runs of each group of `suites`.
    pub group_keys: Vec<ComparisonKey>,
    /// The incomplete runs and the warnings.
    pub problems: Vec<RunDiagnostic>,
    /// Whether the runs form suites, even if the user has switched pairing off.
    pub can_pair: bool,
}

impl ComparisonInput {
    /// Returns `None` unless at least two included runs are loaded.
    pub fn new(engine: &Arc<Engine>, runs: &Runs, no_pairing: bool) -> Option<Self> {
        let key = ComparisonKey {
            engine: ArcByAddress(engine.clone()),
            runs: runs
                .compared()
                .map(|(open_run, run)| (open_run.name.clone(), ArcByAddress(run.clone())))
                .collect(),
            ids: runs.compared().map(|(open_run, _)| open_run.id).collect(),
        };
        (key.runs.len() > 1).then(|| Self { key, failures: runs.list_failures(), no_pairing })
    }

    pub fn compare(&self, task_context: &TaskContext) -> Result<ComparisonOutput> {
        let named_runs = self.key.list_named_runs();
        let mut pairing =
            Pairing::new(&Vec::from_iter(named_runs.iter().map(|named_run| named_run.run)));
        let can_pair = pairing.is_by_name();
        if self.no_pairing {
            pairing = Pairing::against_first(named_runs.len());
        }
        let suites = self.key.engine.0.compare_suites(&named_runs, &pairing, None, task_context)?;
        let group_keys = pairing.groups.iter().map(|group| ComparisonKey {
            engine: self.key.engine.clone(),
            runs: group.select(&self.key.runs),
            ids: group.select(&self.key.ids),
        });
        let problems = Report::new(&named_runs, &suites, &self.failures).list_problems().0.to_vec();
        Ok(ComparisonOutput { group_keys: group_keys.collect(), suites, problems, can_pair })
    }

    /// Compares the runs, and passes their report to `write`.
    pub fn write_report(
        &self,
        task_context: &TaskContext,
        write: impl FnOnce(&Report) -> Result<()>,
    ) -> Result<()> {
        let result = self.compare(task_context)?;
        write(&Report::new(&self.key.list_named_runs(), &result.suites, &self.failures))
    }
}

impl ComparisonOutput {
    /// Returns the index of the group named `pair`, or else of the worst group.
    pub fn find_group(&self, pair: Option<&str>) -> usize {
        let mut names = self.suites.groups.iter().map(|group| group.group.name.as_deref());
        names.position(|name| name == pair).unwrap_or_else(|| self.suites.find_worst_group())
    }
}
