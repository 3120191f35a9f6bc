//! The memory that a command takes, by Linux's `/proc`.

use std::process::{Command, Stdio};

/// Of a process and all under it, in KiB. Mapped files do not count.
pub fn anonymous(process: &str) -> u64 {
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let status = read(format!("/proc/{process}/status"));
    let process_memory = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    let threads =
        std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.map(|thread| read(format!("{}/children", thread.path().display()))).collect();
    process_memory.unwrap_or(0) + children.split_whitespace().map(anonymous).sum::<u64>()
}

/// The most that is seen by looking every millisecond, in MB.
pub fn peak(command: &mut Command) -> u64 {
    let (mut child, mut peak) =
        (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(anonymous(&child.id().to_string()));
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    peak * 1024 / 1_000_000
}
