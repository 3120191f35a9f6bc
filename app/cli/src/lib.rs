//! The command line. Results go to standard output, progress and diagnostics to standard error.

mod arguments;
mod commands;
mod destination;
mod gate;
mod output;
mod pipes;
mod runs;
mod settings;
#[cfg(unix)]
mod signals;

pub use arguments::Arguments;

use arguments::{Command, PluginAction};
use runlens_base::{Error, Result, cleanup, logging};
use runlens_compare::THREADS_PANEL;
use runlens_engine::{Config, Engine};
use std::process::ExitCode;

/// How a command that did not fail ends, in ascending order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done,
    /// A `--fail-if-slower` limit is passed, but noise could explain that.
    Inconclusive,
    /// A run is truncated, corrupt or unreadable, or its workload crashed.
    Incomplete,
    /// A `--fail-if-slower` limit is passed beyond noise.
    TooSlow,
}

impl Status {
    fn get_exit_code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Incomplete => 3,
            Self::TooSlow => 4,
            Self::Inconclusive => 5,
        }
    }
}

/// Runs the subcommand. Without one, `open_window` gets the paths. The process must exit next.
pub fn run(
    arguments: Arguments,
    bundled: Vec<String>,
    open_window: impl FnOnce(Config, Vec<std::path::PathBuf>) -> Result<()>,
) -> ExitCode {
    #[cfg(unix)]
    {
        _ = signals::install_termination_handler();
        if arguments.command.is_some() {
            _ = signals::install_file_size_handler();
        }
    }
    let config = logging::install_subscriber().and_then(|()| Config::from_environment(bundled));
    let outcome = config.and_then(|mut config| {
        if arguments.no_cache {
            config.cache_directory = None;
        }
        match arguments.command {
            Some(command) => {
                let opens_timelines = matches!(&command, Command::Compare { .. })
                    || matches!(&command, Command::Table { name, .. } if name == THREADS_PANEL);
                execute(command, Config { opens_timelines, ..config })
            }
            None => open_window(config, arguments.paths).map(|()| Status::Done),
        }
    });
    // The window's background threads may still hold a temporary cache.
    cleanup::shut_down();
    ExitCode::from(match outcome {
        Ok(status) => status.get_exit_code(),
        Err(error) => {
            output::print_diagnostic("error", &error);
            if matches!(error, Error::Usage(_)) { 2 } else { 1 }
        }
    })
}

fn execute(mut command: Command, config: Config) -> Result<Status> {
    if let Command::Report { input, output }
    | Command::Table { input, output, .. }
    | Command::Compare { input, output, .. } = &mut command
    {
        output.resolve(input)?;
    }
    let _pipe_copies = match &mut command {
        Command::Report { input, .. }
        | Command::Table { input, .. }
        | Command::Export { input, .. }
        | Command::Compare { input, .. } => pipes::copy_pipes(&mut input.paths)?,
        Command::Plugins { .. } | Command::MenuEntry { .. } => None,
    };
    let task_context = output::create_task_context();
    let wait_for_slow_plugins =
        matches!(command, Command::Plugins { action: None | Some(PluginAction::List) });
    let mut engine = Engine::start(Config { wait_for_slow_plugins, ..config }, &task_context)?;
    for problem in engine.list_startup_problems() {
        output::print_diagnostic("warning", problem);
    }
    let outcome = match commands::execute(&command, &mut engine, &task_context) {
        // The command may need a plugin that timed out during discovery.
        Err(error) if engine.has_timed_out_plugins() => {
            match engine.rediscover_plugins(&task_context)? {
                mut complete_engine if complete_engine.plugins().len() > engine.plugins().len() => {
                    commands::execute(&command, &mut complete_engine, &task_context)
                }
                _ => Err(error),
            }
        }
        outcome => outcome,
    };
    if let Some(warning) = engine.take_cache_warning() {
        output::print_diagnostic("warning", warning);
    }
    outcome
}
