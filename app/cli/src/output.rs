//! Writes results to standard output or a file, and diagnostics and progress to standard error.

use crate::Status;
use crate::arguments::{Format, Output};
use runlens_base::{Error, Result, TaskContext};
use runlens_compare::report;
use runlens_plugin_api::Severity;
use runlens_run::Run;
use runlens_table::print::{Style, escape_control_characters, print};
use runlens_table::{ShortenedPaths, TableSource};
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

/// Maximum number of diagnostics to print. A run may have thousands of corrupt files.
const MAX_PRINTED_DIAGNOSTICS: usize = 20;

/// The Parquet writer requires `Send`.
pub type Out<'a> = dyn Write + Send + 'a;

static IS_SHOWING_PROGRESS: AtomicBool = AtomicBool::new(false);

/// Returns a monitor that shows progress on one line, if standard error is a terminal.
pub fn create_task_context() -> TaskContext {
    let is_terminal = io::stderr().is_terminal();
    TaskContext::new(move |progress| {
        if let Some(fraction) = progress.fraction.filter(|_| is_terminal) {
            IS_SHOWING_PROGRESS.store(true, Ordering::Relaxed);
            let _ = write!(
                io::stderr(),
                "\r\x1b[K{} {:.0}%",
                escape_control_characters(&progress.work),
                100.0 * fraction
            );
        }
    })
}

fn clear_progress() {
    if IS_SHOWING_PROGRESS.swap(false, Ordering::Relaxed) {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
}

/// Prints `KIND: MESSAGE` to standard error.
pub fn print_diagnostic(kind: &str, message: impl Display) {
    clear_progress();
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(escape_control_characters).collect();
    let _ = writeln!(io::stderr(), "{kind}: {}", lines.join("\n  "));
}

/// Prints the diagnostics of runs, each once, and returns the status that they imply.
pub fn print_run_diagnostics<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Status {
    let mut printed = std::collections::HashSet::new();
    let all = runs.into_iter().flat_map(Run::read_diagnostics);
    let diagnostics: Vec<_> =
        all.filter(|diagnostic| printed.insert(diagnostic.to_string())).collect();
    for diagnostic in diagnostics.iter().take(MAX_PRINTED_DIAGNOSTICS) {
        print_diagnostic(diagnostic.severity.word(), diagnostic);
    }
    if let Some(more @ 1..) = diagnostics.len().checked_sub(MAX_PRINTED_DIAGNOSTICS) {
        print_diagnostic(
            Severity::Note.word(),
            format_args!("`runlens table diagnostics` lists {more} more"),
        );
    }
    let is_incomplete =
        diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Incomplete);
    if is_incomplete { Status::Incomplete } else { Status::Done }
}

/// Writes to standard output. A reader that stops early, such as `head`, is no error.
pub fn write_to_stdout(write: impl FnOnce(&mut Out) -> io::Result<()>) -> Result<()> {
    clear_progress();
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

impl Output {
    pub fn write(&self, write: impl FnOnce(&mut Out) -> io::Result<()>) -> Result<()> {
        let Some(path) = &self.output_file else { return write_to_stdout(write) };
        self.validate_format()?;
        clear_progress();
        runlens_base::write_atomically(path, |out| write(out))
    }

    /// Writes a table. Private paths are shortened in documents, and exact in data and on a terminal.
    pub fn write_table(&self, grid: &dyn TableSource) -> Result<()> {
        let is_document = match self.format() {
            Format::Markdown | Format::Html => true,
            Format::Text => self.output_file.is_some(),
            Format::Json | Format::Csv | Format::Tsv | Format::Parquet => false,
        };
        let grid = if is_document {
            &ShortenedPaths::new(grid, 0..grid.rows(), &self.input_paths)
        } else {
            grid
        };
        let style = match self.format() {
            Format::Text => Style::Text,
            Format::Json => Style::Json,
            Format::Csv => Style::Csv,
            Format::Tsv => Style::Tsv,
            Format::Parquet if self.output_file.is_none() && io::stdout().is_terminal() => {
                return Err(Error::Usage("Parquet is binary. Name a file with -o.".into()));
            }
            Format::Parquet => Style::Parquet,
            Format::Markdown => return self.write(|out| report::write_markdown_table(grid, out)),
            Format::Html => {
                return self.write(|out| out.write_all(report::render_html_table(grid).as_bytes()));
            }
        };
        self.write(|out| print(grid, 0..grid.rows(), style, out))
    }
}
