//! A module for each subcommand.

mod compare;
mod export;
mod plugins;
mod report;
mod table;

use crate::Status;
use crate::arguments::{Command, PluginAction};
use crate::output::write_to_stdout;
use runlens_base::{Result, TaskContext};
use runlens_engine::{Engine, desktop};

pub fn execute(
    command: &Command,
    engine: &mut Engine,
    task_context: &TaskContext,
) -> Result<Status> {
    match command {
        Command::Report { input, output } => report::execute(engine, input, output, task_context),
        Command::Table { name, input, output } => {
            table::execute(engine, name, input, output, task_context)
        }
        Command::Export { kind, input, output } => {
            export::execute(engine, kind, input, output, task_context)
        }
        Command::Compare { input, output, options } => {
            compare::execute(engine, input, output, options, task_context)
        }
        Command::Plugins { action } => {
            plugins::execute(engine, action.as_ref().unwrap_or(&PluginAction::List), task_context)
        }
        Command::MenuEntry { remove } => {
            let path = desktop::set_menu_entry(!remove)?;
            let verb = if *remove { "Removed" } else { "Added" };
            write_to_stdout(|out| writeln!(out, "{verb} {}", path.display()))?;
            Ok(Status::Done)
        }
    }
}
