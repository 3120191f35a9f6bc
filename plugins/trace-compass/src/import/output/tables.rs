//! The summary tables.

use super::run::{Run, format_device_number, get_thread_name};
use crate::decode::IoDirection::{Read, Write};
use crate::import::clocks::{ClockRelation, FitQuality, Line};
use crate::import::state::Thread;
use crate::tables::{
    append_statistics_columns, bytes_column, duration_column, id_column, time_column,
};
use rayon::slice::ParallelSliceMut;
use runlens_plugin_api::{Batch, ColumnSpec, State};
use std::cmp::Reverse;

/// Returns each table with its name.
pub fn build_tables(run: &Run) -> [(&'static str, Batch); 9] {
    [
        ("hosts", build_hosts_table(run)),
        ("threads", build_threads_table(run)),
        ("cpus", build_cpus_table(run)),
        ("cpu_usage", build_cpu_usage_table(run)),
        ("wakeup_stats", build_wakeup_stats_table(run)),
        ("syscall_stats", build_syscall_stats_table(run)),
        ("disks", build_disks_table(run)),
        ("vcpus", build_vcpus_table(run)),
        ("clocks", build_clocks_table(run)),
    ]
}

/// Returns a batch with the column `host`, for the host indices `hosts`.
fn create_host_batch(run: &Run, hosts: impl Iterator<Item = usize>) -> Batch {
    Batch::new()
        .with(ColumnSpec::new("host", "Host"), hosts.map(|host| run.hosts[host].name.as_str()))
}

fn build_hosts_table(run: &Run) -> Batch {
    create_host_batch(run, 0..run.hosts.len())
        .with(ColumnSpec::new("id", "Id"), run.hosts.iter().map(|host| host.get_trace_compass_id()))
        .with(
            ColumnSpec::new("kernel", "Kernel"),
            run.hosts.iter().map(|host| host.release.as_deref()),
        )
        .with(
            ColumnSpec::new("events", "Events"),
            run.model.hosts.iter().map(|host| host.event_count),
        )
}

fn build_threads_table(run: &Run) -> Batch {
    let rows = || run.threads.iter();
    let null_unless_guest = |get_value: fn(&Thread) -> i64| {
        rows().map(move |row| run.is_mapped_guest(row.host).then(|| get_value(row)))
    };
    let names: Vec<_> = rows().map(|row| get_thread_name(row)).collect();
    create_host_batch(run, rows().map(|row| row.host))
        .with(id_column("tid", "TID"), rows().map(|row| row.tid))
        .with(ColumnSpec::new("name", "Name"), names.iter().map(Option::as_deref))
        .with(duration_column("cpu_ns", "CPU time"), rows().map(|row| row.cpu_time))
        .with(
            duration_column("running_ns", "Really ran"),
            null_unless_guest(|row| row.cpu_time - row.lost_time.total()),
        )
        .with(
            duration_column("vmm_ns", "Hypervisor"),
            null_unless_guest(|row| row.lost_time.hypervisor),
        )
        .with(
            duration_column("preempted_ns", "Stolen"),
            null_unless_guest(|row| row.lost_time.preempted),
        )
        .with(duration_column("runnable_ns", "Waiting"), rows().map(|row| row.runnable_time()))
        .with(duration_column("blocked_ns", "Blocked"), rows().map(|row| row.blocked_time()))
        .with(duration_column("unknown_ns", "Unknown"), rows().map(|row| row.unknown_time))
        .with(ColumnSpec::new("switch_ins", "Switched in"), rows().map(|row| row.switch_in_count))
        .with(
            ColumnSpec::new("switch_outs", "Switched out"),
            rows().map(|row| row.switch_out_count),
        )
        .with(
            ColumnSpec::new("left_runnable", "Left runnable"),
            rows().map(|row| row.preemption_count),
        )
        .with(ColumnSpec::new("migrations", "Migrations"), rows().map(|row| row.migration_count))
        .with(
            bytes_column("read_bytes", "Read"),
            rows().map(|row| row.io_bytes[Read as usize].last_value()),
        )
        .with(
            bytes_column("written_bytes", "Written"),
            rows().map(|row| row.io_bytes[Write as usize].last_value()),
        )
        .with(id_column("pid", "Process"), rows().map(|row| row.pid))
        .with(id_column("parent", "Parent"), rows().map(|row| row.parent_tid))
        .with(time_column("first_seen", "First seen"), rows().map(|row| row.first_seen))
        .with(ColumnSpec::new("thread", "Track"), rows().map(|row| row.label))
}

fn build_cpus_table(run: &Run) -> Batch {
    let rows = || run.cpus.iter();
    let get_kernel_times = |state| rows().map(move |cpu| cpu.kernel_spans.get_total_time(state));
    create_host_batch(run, rows().map(|cpu| cpu.host))
        .with(id_column("cpu", "CPU"), rows().map(|cpu| cpu.number))
        .with(
            duration_column("busy_ns", "Busy"),
            rows().map(|cpu| cpu.is_observed.then_some(cpu.busy_time)),
        )
        .with(
            duration_column("idle_ns", "Idle"),
            rows().map(|cpu| cpu.is_observed.then_some(cpu.idle_time)),
        )
        .with(duration_column("unknown_ns", "Unknown"), rows().map(|cpu| run.get_unknown_time(cpu)))
        .with(duration_column("interrupt_ns", "Interrupts"), get_kernel_times(State::Interrupt))
        .with(duration_column("syscall_ns", "System calls"), get_kernel_times(State::Kernel))
        .with(ColumnSpec::new("switches", "Switches"), rows().map(|cpu| cpu.switch_count))
        .with(time_column("first_switch", "First switch"), rows().map(|cpu| cpu.first_switch))
}

fn build_cpu_usage_table(run: &Run) -> Batch {
    let mut rows: Vec<_> =
        run.model.cpu_times.iter().map(|(indices, time)| (Reverse(time), indices)).collect();
    rows.par_sort_unstable();
    let threads = rows.iter().map(|&(_, [thread, _])| &run.model.threads[thread as usize]);
    let cpus = rows.iter().map(|&(_, [_, cpu])| &run.model.cpus[cpu as usize]);
    create_host_batch(run, threads.clone().map(|thread| thread.host))
        .with(id_column("cpu", "CPU"), cpus.map(|cpu| cpu.number))
        .with(id_column("tid", "TID"), threads.clone().map(|thread| thread.tid))
        .with(ColumnSpec::new("thread", "Thread"), threads.map(|thread| thread.label))
        .with(duration_column("cpu_ns", "CPU time"), rows.iter().map(|&(Reverse(time), _)| time))
}

fn build_wakeup_stats_table(run: &Run) -> Batch {
    let mut threads: Vec<_> =
        run.threads.iter().filter(|thread| thread.wakeup_latency.count > 0).collect();
    threads.sort_by_key(|thread| Reverse(thread.wakeup_latency.max));
    let batch = Batch::new()
        .with(ColumnSpec::new("thread", "Thread"), threads.iter().map(|thread| thread.label));
    append_statistics_columns(batch, threads.iter().map(|thread| &thread.wakeup_latency))
}

fn build_syscall_stats_table(run: &Run) -> Batch {
    let mut rows = Vec::from_iter(&run.model.syscalls);
    rows.sort_by_cached_key(|&(&name, statistics)| {
        (Reverse(statistics.total), run.labels.text(name))
    });
    let batch =
        Batch::new().with(ColumnSpec::new("name", "Call"), rows.iter().map(|&(&name, _)| name));
    let statistics = rows.iter().map(|&(_, statistics)| statistics);
    let worst_threads =
        statistics.clone().map(|statistics| statistics.worst.map(|(_, thread)| thread));
    append_statistics_columns(batch, statistics)
        .with(ColumnSpec::new("thread", "Worst in"), worst_threads)
}

fn build_disks_table(run: &Run) -> Batch {
    let hosts = run.model.hosts.iter();
    let host_indices = hosts
        .clone()
        .enumerate()
        .flat_map(|(index, host)| std::iter::repeat_n(index, host.disks.len()));
    let devices = hosts.clone().flat_map(|host| host.disks.keys());
    let disks = hosts.flat_map(|host| host.disks.values());
    let batch = create_host_batch(run, host_indices)
        .with(ColumnSpec::new("disk", "Disk"), disks.clone().map(|disk| disk.label))
        .with(
            ColumnSpec::new("device", "Device"),
            devices.map(|&device| format_device_number(device)),
        )
        .with(
            bytes_column("read_bytes", "Read"),
            disks.clone().map(|disk| disk.io_bytes[Read as usize].value),
        )
        .with(
            bytes_column("written_bytes", "Written"),
            disks.clone().map(|disk| disk.io_bytes[Write as usize].value),
        );
    append_statistics_columns(batch, disks.map(|disk| &disk.latency))
}

fn build_vcpus_table(run: &Run) -> Batch {
    let mappings = || run.model.vcpus.iter().map(|vcpu| vcpu.mapping);
    let get_host_name = |host: usize| run.hosts[host].name.as_str();
    let get_times =
        |state| run.model.vcpus.iter().map(move |vcpu| vcpu.spans.get_total_time(state));
    Batch::new()
        .with(
            ColumnSpec::new("guest", "Guest"),
            mappings().map(|mapping| get_host_name(mapping.guest)),
        )
        .with(id_column("vcpu", "vCPU"), mappings().map(|mapping| mapping.cpu))
        .with(
            ColumnSpec::new("host", "Host"),
            mappings().map(|mapping| get_host_name(mapping.host)),
        )
        .with(id_column("host_tid", "Host TID"), mappings().map(|mapping| mapping.tid))
        .with(duration_column("running_ns", "Really ran"), get_times(State::Running))
        .with(duration_column("vmm_ns", "Hypervisor"), get_times(State::Hypervisor))
        .with(duration_column("preempted_ns", "Stolen"), get_times(State::Stolen))
        .with(duration_column("idle_ns", "Idle"), get_times(State::Idle))
}

fn build_clocks_table(run: &Run) -> Batch {
    let rows = || run.clocks.iter().map(|clock| clock.relation.as_ref());
    let map_counts = |get_count: fn(&ClockRelation) -> usize| {
        rows().map(move |row| Some(get_count(row?) as u64))
    };
    let map_lines =
        |get_value: fn(Line) -> f64| rows().map(move |row| Some(get_value(row?.estimate.line)));
    let get_slopes =
        |bound: usize| rows().map(move |row| Some(row?.estimate.bounds?[bound].slope()));
    let qualities = (0..run.hosts.len()).map(|host| describe_clock_quality(run, host));
    let parent_names = rows().map(|row| Some(run.hosts[row?.parent_host].name.as_str()));
    create_host_batch(run, 0..run.hosts.len())
        .with(ColumnSpec::new("quality", "Quality"), qualities)
        .with(ColumnSpec::new("against", "Against"), parent_names)
        .with(
            ColumnSpec::new("moved", "Moved"),
            rows().map(|row| row.is_some_and(|row| row.is_applied)),
        )
        .with(ColumnSpec::new("shift_ns", "Shift").unit("ns"), rows().map(|row| Some(row?.shift)))
        .with(
            ColumnSpec::new("error_ns", "Uncertainty").unit("ns"),
            rows().map(|row| row?.max_error),
        )
        .with(ColumnSpec::new("drift_ppm", "Drift in ppm"), map_lines(|line| line.drift * 1e6))
        .with(ColumnSpec::new("sent", "Sent"), map_counts(|row| row.sent_count))
        .with(ColumnSpec::new("received", "Received"), map_counts(|row| row.received_count))
        .with(
            ColumnSpec::new("early_before", "Early as recorded"),
            map_counts(|row| row.violations_before),
        )
        .with(
            ColumnSpec::new("early_after", "Early as shown"),
            map_counts(|row| row.violations_after),
        )
        .with(id_column("alpha", "Alpha"), map_lines(Line::slope))
        .with(id_column("beta", "Beta"), map_lines(Line::intercept))
        .with(id_column("slope_min", "Least slope"), get_slopes(0))
        .with(id_column("slope_max", "Greatest slope"), get_slopes(1))
}

fn describe_clock_quality(run: &Run, host: usize) -> &'static str {
    match &run.clocks[host].relation {
        Some(relation) => relation.estimate.quality.name(),
        None if run.has_reference_clock(host) => "reference",
        None => FitQuality::Absent.name(),
    }
}
