//! `runlens report`.

use crate::Status;
use crate::arguments::{Input, Output};
use crate::destination::ensure_not_input;
use crate::output::{Out, print_run_diagnostics};
use crate::runs::RunFinder;
use runlens_base::{Error, Result, TaskContext, redact};
use runlens_engine::Engine;
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{Diagnostic, Severity};
use runlens_run::Run;
use runlens_table::TableSource;
use runlens_table::print::{Style, escape_control_characters, print};
use std::io::{self, Write};

pub fn execute(
    engine: &Engine,
    input: &Input,
    output: &Output,
    task_context: &TaskContext,
) -> Result<Status> {
    if output.is_data_format() {
        return Err(Error::Usage(
            "a report is text: use -o FILE.txt or --format text. For other formats, use `runlens table metrics` or `runlens compare`.".into(),
        ));
    }
    ensure_not_input(engine, output.output_file.as_deref(), &input.paths)?;
    let mut finder = RunFinder::new(engine, input, task_context);
    let run = engine.load_run(&finder.find_single_run()?, task_context)?;
    output.ensure_not_source_of([&run])?;
    let parts = run.list_parts();
    output.write(|out| {
        parts.iter().try_for_each(|part| {
            if parts.len() > 1 {
                writeln!(out, "== {} ==", part.spec.plugin)?;
            }
            write_report(part, out)
        })?;
        let failures = finder.diagnostics.iter().cloned();
        write_incomplete_lines(failures, &run, out)
    })?;
    Ok(print_run_diagnostics([&run]).max(finder.get_status()))
}

/// Writes the plugin's own report, or else one made from the shared tables.
pub fn write_report(run: &Run, out: &mut Out) -> io::Result<()> {
    let input_paths = runlens_run::list_input_paths([&run.spec]);
    let mut text = Vec::new();
    if let Some(lines) = run.get_table(REPORT) {
        for row in 0..lines.rows() {
            let line = lines.get(row, "text").as_text().unwrap_or_default();
            writeln!(
                text,
                "{}",
                line.split('\t').map(escape_control_characters).collect::<Vec<_>>().join("\t")
            )?;
        }
    } else {
        for finding in run.read_findings() {
            writeln!(text, "{}", escape_control_characters(&finding.text))?;
        }
        for table in ["properties", "metrics"].into_iter().filter_map(|name| run.get_table(name)) {
            print(&**table, 0..table.rows(), Style::Text, &mut text)?;
        }
    }
    out.write_all(redact::shorten_paths(&String::from_utf8_lossy(&text), &input_paths).as_bytes())?;
    write_incomplete_lines(run.read_diagnostics(), run, out)
}

/// A report may be saved or piped, away from standard error, so it states what is incomplete.
fn write_incomplete_lines(
    diagnostics: impl IntoIterator<Item = Diagnostic>,
    run: &Run,
    out: &mut Out,
) -> io::Result<()> {
    let input_paths = runlens_run::list_input_paths([&run.spec]);
    for diagnostic in
        diagnostics.into_iter().filter(|diagnostic| diagnostic.severity == Severity::Incomplete)
    {
        let text = redact::shorten_paths(&diagnostic.to_string(), &input_paths);
        writeln!(out, "INCOMPLETE: {}", escape_control_characters(&text))?;
    }
    Ok(())
}
