//! From paths and options to the runs that a command works on.

use crate::arguments::{Input, Setting};
use crate::output::print_diagnostic;
use crate::settings::{apply_settings, set_param};
use crate::{Status, arguments};
use runlens_base::{Error, Result, TaskContext};
use runlens_compare::{MetricComparisonTable, Pairing};
use runlens_engine::{Engine, FailedRun, Grouping};
use runlens_plugin_api::{Diagnostic, Param, Params, Severity};
use runlens_run::repeats::find_repeats;
use runlens_run::workspace::Workspace;
use runlens_run::{Run, RunSpec, workspace};
use runlens_table::format;
use std::path::{Path, PathBuf};

/// Turns the paths of one command into runs, and keeps the problems that belong to no run.
pub struct RunFinder<'a> {
    engine: &'a Engine,
    input: &'a Input,
    task_context: &'a TaskContext,
    /// Each has been printed to standard error.
    pub diagnostics: Vec<Diagnostic>,
    /// The path of the first run, if that run failed.
    pub failed_baseline: Option<PathBuf>,
    /// Whether a workspace asks for its runs to be compared with the first.
    pub no_pairing: bool,
}

impl<'a> RunFinder<'a> {
    pub fn new(engine: &'a Engine, input: &'a Input, task_context: &'a TaskContext) -> Self {
        Self {
            engine,
            input,
            task_context,
            diagnostics: Vec::new(),
            failed_baseline: None,
            no_pairing: false,
        }
    }

    pub fn get_status(&self) -> Status {
        let is_incomplete =
            self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Incomplete);
        if is_incomplete { Status::Incomplete } else { Status::Done }
    }

    pub fn add_warning(&mut self, message: impl Into<String>) {
        self.add_diagnostic(Diagnostic::new(Severity::Warning, message));
    }

    pub fn add_diagnostic(&mut self, diagnostic: Diagnostic) {
        print_diagnostic(diagnostic.severity.word(), &diagnostic);
        self.diagnostics.push(diagnostic);
    }

    fn add_failed_run(&mut self, failed_run: FailedRun) {
        let mut diagnostic = failed_run.to_diagnostic();
        if !self.input.run.is_empty() {
            // The user has named the runs that count, and a missing one is an error.
            diagnostic.severity = Severity::Warning;
        } else if failed_run.is_first {
            self.failed_baseline.get_or_insert(failed_run.path);
        }
        self.add_diagnostic(diagnostic);
    }

    /// Returns the runs of each path, before any file is split into the runs that it holds. With
    /// `is_comparison`, one of many paths may fail, as when a shell pattern matches an empty file.
    fn discover_runs(&mut self, is_comparison: bool) -> Result<Vec<Vec<RunSpec>>> {
        let Self { engine, input, task_context, .. } = *self;
        let grouping = match input.grouping {
            None | Some(arguments::Grouping::Repeats) => Grouping::ByContent,
            Some(arguments::Grouping::One) => Grouping::One,
            Some(arguments::Grouping::Each) => Grouping::Each,
        };
        let is_pattern = is_comparison && input.paths.len() > 2 && !self.has_numbered_options();
        let mut specs_by_path = Vec::<Vec<RunSpec>>::new();
        let mut setting_files = Vec::new();
        for path in &input.paths {
            if let Some(sample) = engine.resolve_sample(path, task_context)? {
                specs_by_path.push(vec![sample]);
                continue;
            }
            if workspace::is_workspace(path) {
                specs_by_path.push(self.read_workspace(path)?);
                continue;
            }
            if is_pattern && is_alias(path, &input.paths) {
                self.add_warning(format!(
                    "{}: skipped as a link to another of the paths",
                    path.display()
                ));
                continue;
            }
            let is_first_path = specs_by_path.is_empty();
            let found =
                match engine.find_runs(path, grouping, input.plugin.as_deref(), task_context) {
                    Err(Error::Failed(reason) | Error::Timeout(reason))
                        if is_pattern && path.exists() =>
                    {
                        self.add_failed_run(FailedRun {
                            path: path.clone(),
                            reason,
                            is_first: is_first_path,
                        });
                        continue;
                    }
                    result => result?,
                };
            for warning in found.warnings {
                self.add_warning(warning);
            }
            for failed_run in found.failed_runs {
                self.add_failed_run(FailedRun {
                    is_first: failed_run.is_first && is_first_path,
                    ..failed_run
                });
            }
            match found.setting {
                Some(setting) => setting_files.push((path, setting)),
                None => specs_by_path.push(found.runs),
            }
        }
        if specs_by_path.is_empty() && self.failed_baseline.is_some() {
            return Err(Error::Failed("none of the paths holds a run".into()));
        }
        for (path, (name, value)) in setting_files {
            let mut is_used = false;
            for spec in specs_by_path.iter_mut().flatten() {
                if engine.list_run_params(spec)?.iter().any(|param| param.name == name) {
                    spec.params.0.insert(name.clone(), value.clone());
                    is_used = true;
                }
            }
            if !is_used {
                return Err(Error::Usage(format!(
                    "{} is no run, but a value for `{name}`. Give a run that has that parameter too.",
                    path.display()
                )));
            }
        }
        Ok(specs_by_path)
    }

    /// Returns `true` if an option refers to a run by its number, which a skipped run would shift.
    fn has_numbered_options(&self) -> bool {
        self.input.settings.iter().chain(&self.input.analysis).any(|setting| setting.run.is_some())
    }

    fn read_workspace(&mut self, path: &Path) -> Result<Vec<RunSpec>> {
        let Workspace { runs, view } = Workspace::read(path)?;
        self.no_pairing |= view.comparison.no_pairing;
        let compared_runs = runs.into_iter().filter(|run| run.look.compared);
        Ok(compared_runs
            .map(|run| RunSpec {
                name: run.look.given_name.unwrap_or(run.source.name.clone()),
                ..run.source
            })
            .collect())
    }

    /// Returns the one run that the paths make together.
    pub fn find_single_run(&mut self) -> Result<RunSpec> {
        expect_single_run(self.find_combined_runs(None)?)
    }

    /// Returns what the paths make together: one run, unless their files hold several. `table` adds the
    /// analysis that writes that table.
    pub fn find_combined_runs(&mut self, table: Option<&str>) -> Result<Vec<RunSpec>> {
        let Self { engine, input, task_context, .. } = *self;
        let mut parts = Vec::new();
        let mut has_selected_entry = false;
        for specs in self.discover_runs(false)? {
            let mut specs = self.group_repeats(specs)?;
            if specs.len() > 1 {
                if !input.run.is_empty() && select_runs(specs.clone(), &input.run).is_err() {
                    // The name may be that of a run within one of the files.
                    let split_specs =
                        engine.split_specs(&specs, task_context).into_iter().flatten();
                    specs = split_specs.flatten().collect();
                }
                specs = select_runs(specs, &input.run)?;
                has_selected_entry = true;
            }
            parts.push(expect_single_run(specs)?);
        }
        let mut spec = RunSpec::combine(&parts)?;
        spec.analyses.extend(input.analysis.iter().map(|analysis| analysis.key.clone()));
        if let Some(table) = table {
            let writes_table = |analysis: &runlens_plugin_api::Analysis| {
                analysis.writes.iter().any(|name| name == table)
            };
            if !engine.list_run_analyses(&spec)?.iter().any(|(_, analysis)| writes_table(analysis))
            {
                let mut analyses = engine.get_plugin(&spec.plugin)?.manifest.analyses.iter();
                let writer = analyses.find(|analysis| writes_table(analysis) && !analysis.compares);
                spec.analyses.extend(writer.map(|analysis| analysis.name.clone()));
            }
        }
        let mut specs = [spec];
        apply_settings(engine, &mut specs, &input.settings, &[])?;
        let specs = engine.split_spec(&specs[0], task_context)?;
        if has_selected_entry && specs.len() == 1 {
            Ok(specs)
        } else {
            select_runs(specs, &input.run)
        }
    }

    /// Returns every run that the paths give, and the values of `joint_params`, which are the parameters
    /// of an analysis of them all.
    pub fn find_all_runs(&mut self, joint_params: &[Param]) -> Result<(Vec<RunSpec>, Params)> {
        let Self { engine, input, .. } = *self;
        let specs = self.import_runs()?;
        let mut specs = select_runs(self.group_repeats(specs)?, &input.run)?;
        let names = RunSpec::qualify_names(&Vec::from_iter(&specs));
        for (spec, name) in specs.iter_mut().zip(names) {
            spec.name = name;
        }
        let run_count = specs.len();
        for Setting { run, key, .. } in &input.analysis {
            let Some(run) = *run else { continue };
            let spec = specs.get_mut(run - 1).ok_or_else(|| {
                Error::Usage(format!("--analysis names run {run}, but the paths give {run_count}"))
            })?;
            spec.name += &format!(" ({key})");
            spec.analyses.push(key.clone());
        }
        let joint_values = apply_settings(engine, &mut specs, &input.settings, joint_params)?;
        Ok((specs, joint_values))
    }

    /// Imports the runs of all paths, and splits each file into its runs. One of several runs of a
    /// directory or a shell pattern may fail.
    fn import_runs(&mut self) -> Result<Vec<RunSpec>> {
        let Self { engine, input, task_context, .. } = *self;
        let general_analyses = input.analysis.iter().filter(|analysis| analysis.run.is_none());
        let mut analyses = Vec::from_iter(general_analyses.map(|analysis| analysis.key.clone()));
        analyses
            .retain(|name| engine.get_analysis(name).is_ok_and(|(_, analysis)| !analysis.compares));
        let mut specs = Vec::new();
        let mut may_fail = Vec::new();
        for path_specs in self.discover_runs(true)? {
            let is_one_of_many = path_specs.len() > 1 || input.paths.len() > 2;
            for mut spec in path_specs {
                // An import may need its parameters before it can tell how many runs there are.
                spec.analyses.extend(analyses.iter().cloned());
                let declared = engine.list_run_params(&spec)?;
                for setting in input.settings.iter().filter(|setting| setting.run.is_none()) {
                    set_param(&mut spec.params, &declared, setting)?;
                }
                specs.push(spec);
                may_fail.push(is_one_of_many && !self.has_numbered_options());
            }
        }
        let results = engine.split_specs(&specs, task_context);
        let has_success = results.iter().any(Result::is_ok);
        let mut parts = Vec::new();
        for (index, result) in results.into_iter().enumerate() {
            match result {
                Err(Error::Failed(reason) | Error::Timeout(reason))
                    if may_fail[index] && has_success =>
                {
                    let path = specs[index].paths.first().cloned().unwrap_or_default();
                    self.add_failed_run(FailedRun { path, reason, is_first: index == 0 });
                }
                result => parts.extend(result?),
            }
        }
        Ok(parts)
    }

    /// Applies `--as repeats`.
    fn group_repeats(&mut self, specs: Vec<RunSpec>) -> Result<Vec<RunSpec>> {
        if self.input.grouping != Some(arguments::Grouping::Repeats) || specs.len() < 2 {
            return Ok(specs);
        }
        let runs = self.engine.load_runs(&specs, self.task_context)?;
        let repeats = find_repeats(&Vec::from_iter(&runs));
        for indexes in repeats.rejected_groups {
            let names = format::abridged(indexes.iter().map(|&index| &specs[index].name));
            self.add_warning(format!(
                "{names} are not all repeats: their commands or configurations differ, or their names do not say that only a seed does. Only runs that agree are grouped."
            ));
        }
        // Another repeat stands in for a first one that failed.
        if repeats.groups.first().is_some_and(|indexes| indexes.len() > 1) {
            self.failed_baseline = None;
        }
        let merge = |indexes: Vec<usize>| {
            RunSpec::as_repeats(&Vec::from_iter(indexes.into_iter().map(|index| &specs[index])))
        };
        Ok(repeats.groups.into_iter().filter_map(merge).collect())
    }
}

/// Returns `true` if `path` is a symbolic link to another of `paths`, as `latest` often is.
fn is_alias(path: &Path, paths: &[PathBuf]) -> bool {
    let Some(target) = path.is_symlink().then(|| path.canonicalize().ok()).flatten() else {
        return false;
    };
    paths
        .iter()
        .any(|other| !other.is_symlink() && other.canonicalize().is_ok_and(|other| other == target))
}

/// Returns the runs that `names` select, in the order of the names. No name selects all runs. A name
/// selects each run that has it; given several times, it selects those runs in turn.
fn select_runs(specs: Vec<RunSpec>, names: &[String]) -> Result<Vec<RunSpec>> {
    if names.is_empty() {
        return Ok(specs);
    }
    let qualified_names = RunSpec::qualify_names(&Vec::from_iter(&specs));
    let mut selected = Vec::new();
    for (name_index, name) in names.iter().enumerate() {
        let mut matches: Vec<_> = specs.iter().filter(|spec| spec.name == *name).collect();
        if matches.is_empty() {
            matches.extend(specs.iter().filter(|spec| spec.has_qualified_name(name)));
        }
        if matches.is_empty() {
            return Err(Error::from_unknown_name("run", name, qualified_names));
        }
        let count_uses = |names: &[String]| names.iter().filter(|other| *other == name).count();
        if count_uses(names) == 1 {
            selected.extend(matches.into_iter().cloned());
        } else {
            selected.push(matches[count_uses(&names[..name_index]) % matches.len()].clone());
        }
    }
    Ok(selected)
}

fn expect_single_run(specs: Vec<RunSpec>) -> Result<RunSpec> {
    <[RunSpec; 1]>::try_from(specs).map(|[spec]| spec).map_err(|specs| {
        let names = RunSpec::qualify_names(&Vec::from_iter(&specs));
        Error::Usage(format!(
            "this gives {} runs ({}). Pick one with --run NAME, join a folder's with --as one, or use compare.",
            names.len(),
            names.join(", ")
        ))
    })
}

/// Returns the name of each of `runs`. Runs that share a name get the letter of their position in
/// their group of `pairing`.
pub fn list_distinct_names(runs: &[Run], pairing: &Pairing) -> Vec<String> {
    let mut names: Vec<_> = runs.iter().map(|run| run.spec.name.clone()).collect();
    for (position, &index) in
        pairing.groups.iter().flat_map(|group| group.run_indexes.iter().enumerate())
    {
        if runs.iter().filter(|other| other.spec.name == runs[index].spec.name).count() > 1 {
            names[index] += &format!(" ({})", MetricComparisonTable::format_run_letter(position));
        }
    }
    names
}
