//! `runlens compare`.

use super::report::write_report;
use crate::arguments::{CompareOptions, Format, Input, Output};
use crate::destination::ensure_not_input;
use crate::output::print_run_diagnostics;
use crate::runs::{RunFinder, list_distinct_names};
use crate::{Status, gate, settings};
use runlens_base::{Error, Result, TaskContext};
use runlens_compare::report::Report;
use runlens_compare::{NamedRun, Pairing};
use runlens_engine::Engine;
use runlens_plugin_api::{Diagnostic, Severity};
use runlens_run::Run;

pub fn execute(
    engine: &Engine,
    input: &Input,
    output: &Output,
    options: &CompareOptions,
    task_context: &TaskContext,
) -> Result<Status> {
    ensure_not_input(engine, output.output_file.as_deref(), &input.paths)?;
    let analyses: Vec<_> = input
        .analysis
        .iter()
        .map(|setting| engine.get_analysis(&setting.key))
        .collect::<Result<_>>()?;
    let joint_analysis = analyses
        .into_iter()
        .map(|(_, analysis)| analysis)
        .find(|analysis| analysis.compares && !analysis.automatic);
    let mut finder = RunFinder::new(engine, input, task_context);
    let (specs, joint_params) =
        finder.find_all_runs(joint_analysis.map_or(&[], |analysis| &analysis.params))?;
    // If all other runs have failed, the report still names them.
    if specs.len() < 2 && (finder.get_status() == Status::Done || joint_analysis.is_some()) {
        let text = "compare needs two runs. To compare parameters, give the path twice and add, say, --set 2:cores=8.";
        return Err(Error::Usage(text.into()));
    }
    let runs = settings::apply_ranges(
        engine,
        engine.load_runs(&specs, task_context)?,
        &options.ranges,
        task_context,
    )?;
    output.ensure_not_source_of(&runs)?;
    let pairing = pair_runs(&runs, options, &mut finder);
    let names = list_distinct_names(&runs, &pairing);
    let sides: Vec<_> = runs.iter().zip(&names).map(|(run, name)| NamedRun { name, run }).collect();
    let limit_percent =
        if finder.failed_baseline.is_some() { None } else { options.fail_if_slower };

    let mut joint_result = None;
    if let Some(analysis) = joint_analysis {
        if output.is_data_format() {
            return Err(Error::Usage(format!("the analysis `{}` prints text only", analysis.name)));
        }
        let result = joint_result.insert(engine.run_joint_analysis(
            &analysis.name,
            &sides,
            &[],
            &joint_params,
            task_context,
        )?);
        output.write(|out| write_report(result, out))?;
        if limit_percent.is_none() {
            return Ok(
                print_run_diagnostics(runs.iter().chain(&joint_result)).max(finder.get_status())
            );
        }
    }
    let compared = engine.compare_suites(&sides, &pairing, limit_percent, task_context)?;
    if joint_analysis.is_none() {
        write_comparison(
            engine,
            &Report::new(&sides, &compared, &finder.diagnostics),
            &runs,
            output,
        )?;
    }
    let details =
        compared.groups.iter().flat_map(|group| &group.compared.details).map(|run| &**run);
    let status = print_run_diagnostics(runs.iter().chain(&joint_result).chain(details))
        .max(finder.get_status());
    if limit_percent.is_none() {
        return Ok(status);
    }
    Ok(gate::check_gate(&compared)?.max(status))
}

fn pair_runs(runs: &[Run], options: &CompareOptions, finder: &mut RunFinder) -> Pairing {
    let pairing = if options.no_pairing || finder.no_pairing {
        Pairing::against_first(runs.len())
    } else {
        Pairing::new(&Vec::from_iter(runs))
    };
    if pairing.is_by_name() {
        finder.failed_baseline = None;
    }
    if let Some((path, substitute)) = finder.failed_baseline.as_ref().zip(runs.first()) {
        let message = format!(
            "the baseline cannot be read, so {} takes its role and --fail-if-slower judges nothing. Record it again, or name the runs to compare with --run.",
            substitute.spec.name
        );
        finder.add_diagnostic(Diagnostic::new(Severity::Incomplete, message).file(path));
    }
    if pairing.has_arbitrary_baseline {
        finder.add_warning(format!(
            "the suites share no run name, so every run is compared with the first, {}",
            runs[0].spec.name
        ));
    }
    pairing
}

fn write_comparison(engine: &Engine, report: &Report, runs: &[Run], output: &Output) -> Result<()> {
    match output.format() {
        Format::Text => output.write(|out| {
            report.write_text(out)?;
            let analyses = engine.list_joint_analyses(&Vec::from_iter(runs));
            let automatic_analyses =
                analyses.iter().filter(|analysis| analysis.automatic && runs.len() > 1);
            let mut tables = automatic_analyses.flat_map(|analysis| &analysis.writes);
            tables.try_for_each(|name| writeln!(out, "See also: runlens table {name} …"))
        }),
        Format::Json => output.write(|out| report.write_json(out)),
        Format::Markdown => output.write(|out| report.write_markdown(out)),
        Format::Html => output.write(|out| out.write_all(report.render_html().as_bytes())),
        Format::Csv | Format::Tsv | Format::Parquet => {
            output.write_table(&*report.create_metric_table())
        }
    }
}
