//! Removes temporary files when a signal terminates the process.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::io::{self, IsTerminal};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

/// An unresponsive file system must not keep the process from terminating.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(10);

/// On SIGINT, SIGTERM or SIGHUP, cleans up and then terminates by that signal.
pub fn install_termination_handler() -> io::Result<()> {
    let mut signals = Signals::new(list_termination_signals())?;
    let handle_signal = move || {
        let Some(signal) = signals.forever().next() else { return };
        let (sender, receiver) = mpsc::channel();
        _ = thread::Builder::new().spawn(move || {
            runlens_base::cleanup::shut_down();
            sender.send(())
        });
        _ = receiver.recv_timeout(CLEANUP_TIMEOUT);
        _ = signal_hook::low_level::emulate_default_handler(signal);
    };
    thread::Builder::new().name("signals".into()).spawn(handle_signal).map(drop)
}

/// Makes a write beyond `ulimit -f` return an error instead of killing the process.
pub fn install_file_size_handler() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Returns the termination signals that the parent has not set to be ignored, as `nohup` does.
fn list_termination_signals() -> Vec<i32> {
    // Without procfs, assume `nohup` whenever standard error is redirected.
    let assumed_mask = u64::from(!io::stderr().is_terminal()) << (SIGHUP - 1);
    let ignored_mask = read_ignored_signal_mask().unwrap_or(assumed_mask);
    let mut signals = vec![SIGINT, SIGTERM, SIGHUP];
    signals.retain(|signal| ignored_mask & (1 << (signal - 1)) == 0);
    signals
}

fn read_ignored_signal_mask() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
