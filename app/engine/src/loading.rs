//! Loads runs: runs the import job of a spec, and then its analyses.

use crate::Engine;
use crate::parallel::parallel_map;
use crate::plugins::Plugin;
use crate::worker::JobRequest;
use runlens_base::{Error, Result, TaskContext};
use runlens_compare::{Comparison, NamedRun};
use runlens_plugin_api::protocol::Request;
use runlens_plugin_api::{Analysis, AnalysisRequest, Input, Param, Params};
use runlens_run::store::{Entry, Layer};
use runlens_run::virtual_paths::{Mount, to_virtual_error};
use runlens_run::{Run, RunSpec, params};
use runlens_table::{TableSource, format};

impl Engine {
    /// Returns the analyses to run for `spec`: the plugin's automatic ones, then the requested ones.
    pub fn list_run_analyses(&self, spec: &RunSpec) -> Result<Vec<(&Plugin, &Analysis)>> {
        let mut analyses = self.list_candidate_analyses(spec)?;
        let is_set = |name: &String| {
            spec.params.0.get(name).is_some_and(|value| !params::format_value(value).is_empty())
        };
        analyses.retain(|(_, analysis)| {
            analysis.when_set.is_empty()
                || analysis.when_set.iter().any(is_set)
                || spec.analyses.contains(&analysis.name)
        });
        Ok(analyses)
    }

    /// Like [`Self::list_run_analyses`], but includes those whose `when_set` condition is not met.
    fn list_candidate_analyses(&self, spec: &RunSpec) -> Result<Vec<(&Plugin, &Analysis)>> {
        let plugin = self.get_plugin(&spec.plugin)?;
        let automatic = plugin
            .manifest
            .analyses
            .iter()
            .filter(|analysis| analysis.automatic && !analysis.compares);
        let mut analyses: Vec<_> = automatic.map(|analysis| (plugin, analysis)).collect();
        for name in &spec.analyses {
            if !analyses.iter().any(|(_, analysis)| analysis.name == *name) {
                analyses.push(self.get_analysis(name)?);
            }
        }
        Ok(analyses)
    }

    /// Returns the parameters that the jobs of `spec` declare.
    pub fn list_run_params(&self, spec: &RunSpec) -> Result<Vec<Param>> {
        let mut declared = Vec::<Param>::new();
        for part in spec.list_parts() {
            let analyses = self
                .list_candidate_analyses(&part)?
                .into_iter()
                .flat_map(|(_, analysis)| &analysis.params);
            for param in self.get_plugin(&part.plugin)?.manifest.params.iter().chain(analyses) {
                if !declared.iter().any(|other| other.name == param.name) {
                    declared.push(param.clone());
                }
            }
        }
        Ok(declared)
    }

    /// Returns a spec for each run in the files of `spec`. This runs the import, which is then cached.
    pub fn split_spec(&self, spec: &RunSpec, task_context: &TaskContext) -> Result<Vec<RunSpec>> {
        let is_resolved = spec.part_name.is_some() || spec.part > 0;
        if is_resolved || !spec.evidence.is_empty() || !spec.repeats.is_empty() {
            return Ok(vec![spec.clone()]);
        }
        let (entry, _) = self.run_import(spec, task_context)?;
        if entry.layers.len() < 2 {
            return Ok(vec![spec.clone()]);
        }
        let create_part = |(part, name): (usize, String)| RunSpec {
            part,
            part_name: Some(name.clone()),
            name,
            is_picked: true,
            ..spec.clone()
        };
        let mut parts: Vec<_> =
            list_part_names(&entry).into_iter().enumerate().map(create_part).collect();
        if spec.is_picked && parts.iter().any(|part| part.name == spec.name) {
            parts.retain(|part| part.name == spec.name);
        }
        Ok(parts)
    }

    /// Applies [`Self::split`] to `specs` in parallel.
    pub fn split_specs(
        &self,
        specs: &[RunSpec],
        task_context: &TaskContext,
    ) -> Vec<Result<Vec<RunSpec>>> {
        parallel_map(specs, |spec| self.split_spec(spec, task_context))
    }

    /// Imports and analyses a run, using cached results where possible.
    pub fn load_run(&self, spec: &RunSpec, task_context: &TaskContext) -> Result<Run> {
        let run = if !spec.repeats.is_empty() {
            let executions =
                spec.list_executions().map(|execution| RunSpec { range: None, ..execution });
            Run::from_repeats(spec, self.load_runs(&Vec::from_iter(executions), task_context)?)
        } else if !spec.evidence.is_empty() {
            let get_evidence_kind = |part: RunSpec| {
                let manifest = &self.get_plugin(&part.plugin)?.manifest;
                Ok(if manifest.evidence.is_empty() { &*manifest.name } else { &manifest.evidence })
            };
            let kinds: Vec<_> = spec.list_parts().map(get_evidence_kind).collect::<Result<_>>()?;
            Run::from_evidence(
                spec,
                self.load_runs(&Vec::from_iter(spec.list_parts()), task_context)?,
                &kinds.join(" + "),
            )
        } else {
            self.load_part(spec, task_context)?
        };
        run.restrict_to_range()
    }

    /// Reloads `run` if its entries have been evicted from the store since it was loaded.
    pub(crate) fn ensure_cached(&self, run: &Run, task_context: &TaskContext) -> Result<()> {
        if run.list_layer_refs().iter().any(|layer| layer.read_record().is_none()) {
            self.load_run(&run.spec, task_context)?;
        }
        Ok(())
    }

    fn load_part(&self, spec: &RunSpec, task_context: &TaskContext) -> Result<Run> {
        let declared = self.list_run_params(spec)?;
        let mut run =
            Run::new(spec.clone(), params::resolve_values(&declared, &spec.params)?, declared);
        let (entry, mounts) = self.run_import(spec, task_context)?;
        let part = find_part_index(spec, &entry)?;
        if spec.part_name.is_none() && entry.layers.len() > 1 {
            let names = list_part_names(&entry);
            run.add_warning(format!(
                "the input of {} holds {} runs ({}), and only `{}` is used. Open that input alone for all.",
                spec.name,
                names.len(),
                format::abridged(&names),
                names.get(part).map_or("", String::as_str),
            ));
        }
        run.add_job_result(&spec.plugin, entry, part)?;
        run.add_mounts(mounts);
        self.apply_analyses(spec, &mut run, task_context)?;
        Ok(run)
    }

    fn apply_analyses(
        &self,
        spec: &RunSpec,
        run: &mut Run,
        task_context: &TaskContext,
    ) -> Result<()> {
        let enabled_analyses = self.list_run_analyses(spec)?;
        let mut skipped_analyses = Vec::new();
        let mut used_params = Vec::from_iter(&self.get_plugin(&spec.plugin)?.manifest.params);
        for (plugin, analysis) in self.list_candidate_analyses(spec)? {
            // A plugin that reads several kinds of input has different analyses for each.
            if !spec.analyses.contains(&analysis.name)
                && analysis.reads.iter().any(|table| run.get_table(table).is_none())
            {
                skipped_analyses.push(analysis);
                continue;
            }
            used_params.extend(&analysis.params);
            if !enabled_analyses.iter().any(|(_, enabled)| enabled.name == analysis.name) {
                continue;
            }
            if analysis.compares {
                return Err(Error::Usage(format!(
                    "the analysis `{}` takes several runs. Use it with compare.",
                    analysis.name
                )));
            }
            let entry = self.run_analysis(
                plugin,
                analysis,
                vec![(run, run.to_input())],
                &spec.params,
                task_context,
            )?;
            if analysis.makes_run {
                run.clear_results();
                run.declared
                    .retain(|param| analysis.params.iter().any(|other| other.name == param.name));
            }
            run.add_job_result(&plugin.manifest.id, entry, 0)?;
        }
        for analysis in skipped_analyses {
            run.hide_params(&analysis.params, &used_params);
        }
        Ok(())
    }

    /// Loads `specs` in parallel.
    pub fn load_runs(&self, specs: &[RunSpec], task_context: &TaskContext) -> Result<Vec<Run>> {
        parallel_map(specs, |spec| self.load_run(spec, task_context)).into_iter().collect()
    }

    /// Returns the analyses that take several runs and are applicable to `runs`.
    pub fn list_joint_analyses(&self, runs: &[&Run]) -> Vec<&Analysis> {
        let can_read = |analysis: &&Analysis| {
            runs.iter().all(|run| {
                run.spec.range.is_none() && run.find_part_with_tables(&analysis.reads).is_some()
            })
        };
        let analyses = self.list_analyses().map(|(_, analysis)| analysis);
        analyses.filter(|analysis| analysis.compares).filter(can_read).collect()
    }

    /// Runs the joint analysis `name` on `runs`, and returns its output as a new run. `comparisons`
    /// has an element for each run after the first.
    pub fn run_joint_analysis(
        &self,
        name: &str,
        runs: &[NamedRun],
        comparisons: &[Comparison],
        user_values: &Params,
        task_context: &TaskContext,
    ) -> Result<Run> {
        let (plugin, analysis) = self.get_analysis(name)?;
        let spec = RunSpec {
            name: analysis.title.clone(),
            params: user_values.clone(),
            ..RunSpec::new(&plugin.manifest.id, Vec::new())
        };
        let mut inputs = Vec::new();
        for (run_index, named_run) in runs.iter().enumerate() {
            let comparison = run_index.checked_sub(1).and_then(|index| comparisons.get(index));
            let part =
                named_run.run.find_part_with_tables(&analysis.reads).unwrap_or(named_run.run);
            let changes = comparison
                .map_or(Vec::new(), |comparison| comparison.list_plugin_changes(&part.spec.plugin));
            self.ensure_cached(part, task_context)?;
            inputs.push((part, Input { name: named_run.name.into(), changes, ..part.to_input() }));
        }
        let values = params::resolve_values(&analysis.params, user_values)?;
        let mut run = Run::new(spec, values, analysis.params.clone());
        let entry = self.run_analysis(plugin, analysis, inputs, user_values, task_context)?;
        run.add_job_result(&plugin.manifest.id, entry, 0)?;
        Ok(run)
    }

    /// Returns the result of the import, and the archives that its paths lie in.
    fn run_import(
        &self,
        spec: &RunSpec,
        task_context: &TaskContext,
    ) -> Result<(Entry, Vec<Mount>)> {
        let plugin = self.get_plugin(&spec.plugin)?;
        let mut mounts = Vec::new();
        // A sample's files live in the store, which may have been emptied since it was opened.
        let paths = match &spec.sample {
            Some(name) => self.write_sample(&spec.plugin, name, task_context)?.paths,
            None => spec
                .paths
                .iter()
                .map(|path| self.resolve_path(path, &mut mounts, task_context))
                .collect::<Result<_>>()?,
        };
        let params = params::resolve_values(&plugin.manifest.params, &spec.params)?;
        let watched_paths =
            [paths.clone(), params::list_file_values(&plugin.manifest.params, &params)].concat();
        task_context.begin_stage("Reading");
        let job =
            JobRequest { watched_paths, ..plugin.create_job(Request::Import { paths, params }) };
        let entry = self
            .run_cached_job(&spec.plugin, &job, task_context)
            .map_err(|error| to_virtual_error(&mounts, error))?;
        Ok((entry, mounts))
    }

    fn run_analysis(
        &self,
        plugin: &Plugin,
        analysis: &Analysis,
        runs: Vec<(&Run, Input)>,
        user_values: &Params,
        task_context: &TaskContext,
    ) -> Result<Entry> {
        let (runs, inputs): (Vec<_>, _) = runs.into_iter().unzip();
        for run in &runs {
            if let Some(table) = analysis.reads.iter().find(|table| run.get_table(table).is_none())
            {
                return Err(Error::Usage(format!(
                    "the analysis `{}` needs the table `{table}`, which {} lacks",
                    analysis.name, run.spec.name
                )));
            }
        }
        let params = params::resolve_values(&analysis.params, user_values)?;
        let watched_paths = params::list_file_values(&analysis.params, &params);
        let request =
            Request::Analyse(AnalysisRequest { analysis: analysis.name.clone(), inputs, params });
        let job = JobRequest {
            inputs: runs.iter().map(|run| run.list_layer_refs()).collect(),
            watched_paths,
            ..plugin.create_job(request)
        };
        task_context.begin_stage("Analysing");
        self.run_cached_job(&plugin.manifest.id, &job, task_context)
    }
}

/// Returns a unique name for each run of an import.
fn list_part_names(entry: &Entry) -> Vec<String> {
    let mut use_counts = std::collections::HashMap::new();
    let mut names = Vec::new();
    for layer in &entry.layers {
        let name = layer.name.as_deref().unwrap_or("run");
        let count = *use_counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
        names.push(if count > 1 { format!("{name} ({count})") } else { name.into() });
    }
    names
}

fn read_measured_property(layer: &Layer) -> Option<String> {
    let table = layer.get_table("properties")?;
    let row =
        (0..table.rows()).find(|&row| table.text(row, "name") == runlens_run::MEASURED_PROPERTY)?;
    Some(table.text(row, "value"))
}

/// Returns the index of the run of `spec` in `entry`, whose files may have changed since it was saved.
fn find_part_index(spec: &RunSpec, entry: &Entry) -> Result<usize> {
    let Some(part_name) = &spec.part_name else { return Ok(spec.part) };
    let mut names = list_part_names(entry);
    // The only run of a file has no name, but may state what it measured.
    if let [layer] = &entry.layers[..]
        && layer.name.is_none()
    {
        names = vec![read_measured_property(layer).unwrap_or_else(|| "one unnamed run".into())];
    }
    names.iter().position(|name| name == part_name).ok_or_else(|| {
        Error::at(
            spec.paths.first().map_or(std::path::Path::new(&spec.name), |path| path),
            format_args!(
                "the run `{part_name}` is no longer there: found {}. Restore the file, or open it again.",
                format::abridged(&names)
            ),
        )
    })
}
