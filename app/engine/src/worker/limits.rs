//! The memory limit of a worker, and its termination.

use sysinfo::System;

/// Returns half of the memory of the machine or cgroup in bytes, or 0 if that is unknown.
pub fn get_default_memory_limit() -> u64 {
    let Ok(mut system) = System::new() else { return 0 };
    system.refresh_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 2
}

/// Returns the anonymous, shared and swapped bytes. Mapped files are excluded, as they are reclaimable.
#[cfg(target_os = "linux")]
pub fn get_memory_usage() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let lines = status.lines().filter(|line| {
        ["RssAnon:", "RssShmem:", "VmSwap:"].iter().any(|name| line.starts_with(name))
    });
    let kibibytes: u64 =
        lines.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum();
    Some(1024 * kibibytes)
}

#[cfg(not(target_os = "linux"))]
pub fn get_memory_usage() -> Option<u64> {
    let mut system = System::new().ok()?;
    let process_id = sysinfo::get_current_pid().ok()?;
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[process_id]), false);
    Some(system.process(process_id)?.memory())
}

/// Kills this process and its descendants. A normal exit would block on a library that hangs while loading.
pub fn kill_current_worker() -> ! {
    runlens_base::cleanup::kill_process_group(std::process::id());
    std::process::exit(1)
}
