//! `runlens export`.

use crate::Status;
use crate::arguments::Input;
use crate::destination::{ensure_not_input, is_standard_output};
use crate::output::{print_run_diagnostics, write_to_stdout};
use crate::runs::RunFinder;
use runlens_base::{Result, TaskContext};
use runlens_engine::Engine;
use std::path::Path;

/// Writes the plugin export `kind` to `destination`, which may be `-`.
pub fn execute(
    engine: &Engine,
    kind: &str,
    input: &Input,
    destination: &Path,
    task_context: &TaskContext,
) -> Result<Status> {
    ensure_not_input(engine, Some(destination), &input.paths)?;
    let mut finder = RunFinder::new(engine, input, task_context);
    let run = engine.load_run(&finder.find_single_run()?, task_context)?;
    if is_standard_output(destination) {
        let mut exported = engine.export_to_temporary_file(kind, &run, task_context)?;
        write_to_stdout(|out| exported.copy_to(out))?;
    } else {
        engine.export(kind, &run, destination, task_context)?;
    }
    Ok(print_run_diagnostics([&run]).max(finder.get_status()))
}
