//! `runlens table`.

use crate::Status;
use crate::arguments::{Input, Output};
use crate::destination::ensure_not_input;
use crate::output::print_run_diagnostics;
use crate::runs::{RunFinder, list_distinct_names};
use runlens_base::{Error, Result, TaskContext};
use runlens_compare::{NamedRun, Pairing, THREADS_PANEL, report};
use runlens_engine::Engine;
use runlens_plugin_api::schema::required_columns;
use runlens_plugin_api::{Analysis, Params};
use runlens_run::Run;
use runlens_table::{MemoryTable, Table};

const BY_RUN_TABLE: &str = "by_run";

pub fn execute(
    engine: &Engine,
    name: &str,
    input: &Input,
    output: &Output,
    task_context: &TaskContext,
) -> Result<Status> {
    ensure_not_input(engine, output.output_file.as_deref(), &input.paths)?;
    let is_comparison_table = [THREADS_PANEL, BY_RUN_TABLE].contains(&name)
        || engine
            .list_analyses()
            .any(|(_, analysis)| analysis.compares && writes_table(analysis, name));
    let mut finder = RunFinder::new(engine, input, task_context);
    let specs = if is_comparison_table {
        finder.find_all_runs(&[])?.0
    } else {
        finder.find_combined_runs(Some(name))?
    };
    let runs = engine.load_runs(&specs, task_context)?;
    output.ensure_not_source_of(&runs)?;
    let mut analysis_result = None;
    if is_comparison_table {
        analysis_result = write_comparison_table(engine, name, &runs, output, task_context)?;
    } else {
        write_run_table(name, &runs, output)?;
    }
    Ok(print_run_diagnostics(runs.iter().chain(&analysis_result)).max(finder.get_status()))
}

fn writes_table(analysis: &Analysis, name: &str) -> bool {
    analysis.writes.iter().any(|table| table == name)
}

/// Writes the rows that table `name` has in all `runs`.
fn write_run_table(name: &str, runs: &[Run], output: &Output) -> Result<()> {
    let tables: Vec<_> =
        runs.iter().filter_map(|run| Some((&*run.spec.name, run.get_table(name)?))).collect();
    match (&tables[..], required_columns(name)) {
        ([], []) => Err(Error::from_unknown_name(
            "table",
            name,
            runs.iter().take(1).flat_map(Run::list_table_names),
        )),
        // Every run has the shared tables, if only with no rows.
        ([], columns) => output
            .write_table(&MemoryTable::new(columns.iter().map(|&column| column.into()).collect())),
        ([(_, table)], _) if runs.len() == 1 => output.write_table(&***table),
        (tables, _) => output.write_table(&Table::from_runs(tables)),
    }
}

/// Writes table `name` of the comparison of `runs`. Returns the result of the analysis that wrote it, if any.
fn write_comparison_table(
    engine: &Engine,
    name: &str,
    runs: &[Run],
    output: &Output,
    task_context: &TaskContext,
) -> Result<Option<Run>> {
    let names = list_distinct_names(runs, &Pairing::against_first(runs.len()));
    let sides: Vec<_> = runs.iter().zip(&names).map(|(run, name)| NamedRun { name, run }).collect();
    let create_error =
        || Error::Usage(format!("these runs are not of a kind that gives the table `{name}`"));
    match name {
        THREADS_PANEL => {
            output.write_table(&report::create_thread_table(&sides).ok_or_else(create_error)?)?
        }
        BY_RUN_TABLE => output.write_table(&*engine.compare(&sides, task_context)?.by_run.table)?,
        _ => {
            let analyses = engine.list_joint_analyses(&Vec::from_iter(runs));
            let analysis = analyses
                .into_iter()
                .find(|analysis| writes_table(analysis, name))
                .ok_or_else(create_error)?;
            let result = engine.run_joint_analysis(
                &analysis.name,
                &sides,
                &[],
                &Params::default(),
                task_context,
            )?;
            output.write_table(&**result.get_table(name).ok_or_else(create_error)?)?;
            return Ok(Some(result));
        }
    }
    Ok(None)
}
