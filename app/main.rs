//! The `runlens` executable: the window, the command line, and the worker that both start.
// On Windows a double-click then opens no console.
#![cfg_attr(windows, windows_subsystem = "windows")]

mod bundled;

use bundled::BUNDLED;
use runlens_engine::worker;
use std::process::ExitCode;

/// Readers hand their buffers from thread to thread, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == worker::WORKER_ARGUMENT)
        && let Some(staging) = arguments.next()
    {
        let memory_limit = arguments.next().and_then(|limit| limit.to_str()?.parse().ok());
        return worker::main(staging.as_ref(), memory_limit, BUNDLED);
    }
    // A subcommand prints to the console that it was typed into. With none, this fails harmlessly.
    #[cfg(windows)]
    let _ = winsafe::AttachConsole(winsafe::PidParent::Parent);
    let bundled = BUNDLED.iter().map(|(id, _)| id.to_string()).collect();
    runlens_cli::run(runlens_cli::Arguments::from_process(), bundled, runlens_shell::open_window)
}
