//! `runlens plugins`.

use crate::Status;
use crate::arguments::PluginAction;
use crate::output::{print_diagnostic, print_run_diagnostics, write_to_stdout};
use runlens_base::{Error, Result, TaskContext};
use runlens_compare::NamedRun;
use runlens_engine::plugins::{Plugin, PluginStatus, list_run_faults};
use runlens_engine::{Engine, Grouping};
use runlens_plugin_api::{Manifest, Param, Params};
use runlens_run::{Run, RunSpec, params};
use runlens_table::TableSource;
use runlens_table::format::counted;
use std::io::{self, Write};
use std::path::Path;

pub fn execute(
    engine: &mut Engine,
    action: &PluginAction,
    task_context: &TaskContext,
) -> Result<Status> {
    match action {
        PluginAction::List => write_to_stdout(|out| write_plugin_list(engine, out))?,
        PluginAction::Install { library, link } => {
            print_line(format!(
                "Installed {}",
                engine.install_plugin(library, *link, task_context)?.display()
            ))?;
        }
        PluginAction::Remove { name } => {
            let origin = engine.find_discovered_plugin(name)?;
            engine.remove_plugin(origin)?;
            print_line(format!("Removed {origin}"))?;
        }
        PluginAction::Enable { name } => {
            engine.set_plugin_enabled(engine.find_discovered_plugin(name)?, true)?;
            print_line(format!("Enabled {name}"))?;
        }
        PluginAction::Disable { name } => {
            engine.set_plugin_enabled(engine.find_discovered_plugin(name)?, false)?;
            print_line(format!("Disabled {name}"))?;
        }
        PluginAction::Check { library, file } => {
            return check_library(engine, library, file.as_deref(), task_context);
        }
    }
    Ok(Status::Done)
}

fn print_line(line: String) -> Result<()> {
    write_to_stdout(|out| writeln!(out, "{line}"))
}

fn write_plugin_list(engine: &Engine, out: &mut dyn Write) -> io::Result<()> {
    for plugin in engine.plugins() {
        write_plugin(plugin, out)?;
    }
    for plugin in
        engine.discovered_plugins().iter().filter(|plugin| plugin.status == PluginStatus::Disabled)
    {
        writeln!(out, "{} is disabled", plugin.origin.get_key())?;
    }
    Ok(())
}

fn write_plugin(Plugin { manifest, origin, .. }: &Plugin, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{} {}  {} ({origin})", manifest.id, manifest.version, manifest.name)?;
    for format in &manifest.formats {
        writeln!(out, "  reads {format}")?;
    }
    write_params(&manifest.params, out)?;
    for analysis in &manifest.analyses {
        let suffix = if analysis.automatic { " (automatic)" } else { "" };
        writeln!(out, "  analysis {}{suffix}", analysis.name)?;
        write_params(&analysis.params, out)?;
    }
    for export in &manifest.exports {
        writeln!(out, "  export {}: {}", export.name, export.title)?;
    }
    Ok(())
}

fn write_params(declared: &[Param], out: &mut dyn Write) -> io::Result<()> {
    for param in declared {
        let default = params::format_value(&param.default);
        writeln!(
            out,
            "    --set {}={default}  ({})",
            param.name,
            params::describe_expected_value(param)
        )?;
    }
    Ok(())
}

/// Loads `library`, runs it on `file` if one is given, and prints its faults.
fn check_library(
    engine: &mut Engine,
    library: &Path,
    file: Option<&Path>,
    task_context: &TaskContext,
) -> Result<Status> {
    let plugin = engine.load_library(library, task_context)?;
    write_to_stdout(|out| write_plugin(&plugin, out))?;
    let mut faults = engine.list_plugin_faults(&plugin);
    let result = match file {
        Some(file) => check_file(engine, &plugin, file, &mut faults, task_context),
        None => Ok(Status::Done),
    };
    for fault in &faults {
        print_diagnostic("fault", fault);
    }
    let status = result?;
    if !faults.is_empty() {
        return Err(Error::Failed(format!(
            "{} has {}",
            plugin.manifest.id,
            counted(faults.len(), "fault")
        )));
    }
    print_line("No fault was found".into())?;
    Ok(status)
}

/// Probes, imports and analyses `file`. If `plugin` only analyses, another plugin imports it.
fn check_file(
    engine: &Engine,
    plugin: &Plugin,
    file: &Path,
    faults: &mut Vec<String>,
    task_context: &TaskContext,
) -> Result<Status> {
    let manifest = &plugin.manifest;
    let importer = (!manifest.formats.is_empty()).then_some(&*manifest.id);
    let specs = engine.find_runs(file, Grouping::ByContent, importer, task_context)?.runs;
    let spec = specs.first().ok_or_else(|| Error::at(file, "the file holds no run"))?;
    if importer.is_some() {
        let confidence = engine.probe(plugin, &spec.paths[0], task_context)?;
        print_line(format!("probe: confidence {confidence} of 100"))?;
        if !(1..=100).contains(&confidence) {
            faults.push(format!(
                "its probe gives this file {confidence}, and must give 1 to 100 for it to be opened"
            ));
        }
    }
    let mut status = Status::Done;
    for spec in engine.split_spec(spec, task_context)? {
        let run = load_with_all_analyses(engine, manifest, spec, task_context)?;
        print_line(format!("run {}: {}", run.spec.name, counted(run.panels.len(), "panel")))?;
        for name in run.list_table_names() {
            let row_count = run.get_table(name).map_or(0, |table| table.rows());
            print_line(format!("  table {name}: {row_count} rows"))?;
        }
        faults.extend(list_run_faults(&run));
        let sides = ["A", "B"].map(|name| NamedRun { name, run: &run });
        for analysis in engine.list_joint_analyses(&[&run]) {
            if manifest.analyses.contains(analysis) {
                let result = engine.run_joint_analysis(
                    &analysis.name,
                    &sides,
                    &[],
                    &Params::default(),
                    task_context,
                )?;
                faults.extend(list_run_faults(&result));
            }
        }
        status = status.max(print_run_diagnostics([&run]));
    }
    Ok(status)
}

/// Loads `spec` with each single-run analysis of `manifest` whose input tables it has.
fn load_with_all_analyses(
    engine: &Engine,
    manifest: &Manifest,
    mut spec: RunSpec,
    task_context: &TaskContext,
) -> Result<Run> {
    let mut run = engine.load_run(&spec, task_context)?;
    for analysis in manifest
        .analyses
        .iter()
        .filter(|analysis| !analysis.compares && analysis.when_set.is_empty())
    {
        match analysis.reads.iter().find(|table| run.get_table(table).is_none()) {
            Some(table) => print_line(format!(
                "analysis {}: not tried, since the run has no table `{table}`",
                analysis.name
            ))?,
            None => {
                spec.analyses.push(analysis.name.clone());
                run = engine.load_run(&spec, task_context)?;
            }
        }
    }
    Ok(run)
}
