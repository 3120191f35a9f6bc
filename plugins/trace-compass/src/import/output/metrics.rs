//! The metrics by which two traces are compared. A metric for which the trace has no events is
//! omitted, not reported as 0.

use super::run::{Run, get_thread_name};
use crate::import::state::Thread;
use crate::tables::Statistics;
use runlens_plugin_api::{Better, Metric, State};
use std::collections::BTreeMap;

pub const DURATION_METRIC: &str = "trace duration";
pub const CPU_TIME_METRIC: &str = "CPU time";
pub const PAGE_FAULTS_METRIC: &str = "page faults";
const CPU_WAIT_METRIC: &str = "wait for a CPU";
const SYSCALLS_METRIC: &str = "system calls";

pub fn build_metrics(run: &Run) -> Vec<Metric> {
    let mut metrics = Vec::new();
    if let Some(range) = run.model.range {
        metrics.push(create_time_cost(DURATION_METRIC, range.duration()));
    }
    let guest_threads: Vec<_> =
        run.threads.iter().copied().filter(|thread| run.is_mapped_guest(thread.host)).collect();
    if !guest_threads.is_empty() {
        metrics.extend(build_lost_time_metrics(&guest_threads));
    }
    if run.has_switches() {
        metrics.extend(build_scheduler_metrics(run));
    }
    add_kernel_metrics(&mut metrics, run);
    add_io_metrics(&mut metrics, run);
    let memory_growth = saturating_sum(run.model.hosts.iter().map(|host| host.memory.value));
    add_if_nonzero(&mut metrics, "kernel memory growth", memory_growth, "bytes");
    metrics.push(Metric::new("events", run.count_events(), ""));
    add_metrics_by_thread(&mut metrics, run);
    add_metrics_by_syscall(&mut metrics, run);
    metrics
}

fn saturating_sum(values: impl IntoIterator<Item = i64>) -> i64 {
    values.into_iter().fold(0, i64::saturating_add)
}

fn sum_over_threads(threads: &[&Thread], get_value: fn(&Thread) -> i64) -> i64 {
    saturating_sum(threads.iter().copied().map(get_value))
}

/// Returns a duration metric for which lower is better.
fn create_time_cost(name: &str, nanoseconds: i64) -> Metric {
    Metric::new(name, nanoseconds, "ns").better(Better::Lower)
}

fn add_if_nonzero(metrics: &mut Vec<Metric>, name: &str, value: i64, unit: &str) {
    if value != 0 {
        metrics.push(Metric::new(name, value, unit));
    }
}

fn add_latency_metrics(metrics: &mut Vec<Metric>, subject: &str, statistics: &Statistics) {
    if let Some(mean) = statistics.mean() {
        metrics.push(create_time_cost(&format!("mean {subject} latency"), mean));
        metrics.push(create_time_cost(&format!("worst {subject} latency"), statistics.max));
    }
}

fn build_lost_time_metrics(threads: &[&Thread]) -> [Metric; 2] {
    [
        create_time_cost(
            "stolen time",
            sum_over_threads(threads, |thread| thread.lost_time.preempted),
        ),
        create_time_cost(
            "hypervisor time",
            sum_over_threads(threads, |thread| thread.lost_time.hypervisor),
        ),
    ]
}

fn build_scheduler_metrics(run: &Run) -> [Metric; 7] {
    // A guest's time is also its host's, and would count twice.
    let physical_cpus = run.cpus.iter().filter(|cpu| !run.is_mapped_guest(cpu.host));
    let busy_time = saturating_sum(physical_cpus.clone().map(|cpu| cpu.busy_time));
    let idle_time = saturating_sum(physical_cpus.map(|cpu| cpu.idle_time));
    let switch_count: u64 = run.cpus.iter().map(|cpu| cpu.switch_count).sum();
    let preemption_count: u64 = run.threads.iter().map(|thread| thread.preemption_count).sum();
    let migration_count: u64 = run.threads.iter().map(|thread| thread.migration_count).sum();
    let active_thread_count = run.threads.iter().filter(|thread| thread.has_switched()).count();
    [
        create_time_cost(CPU_TIME_METRIC, busy_time),
        Metric::new("idle time", idle_time, "ns"),
        create_time_cost(CPU_WAIT_METRIC, sum_over_threads(&run.threads, Thread::runnable_time)),
        Metric::new("context switches", switch_count, "").better(Better::Lower),
        Metric::new("preemptions", preemption_count, "").better(Better::Lower),
        Metric::new("migrations", migration_count, "").better(Better::Lower),
        Metric::new("threads that ran", active_thread_count as u64, ""),
    ]
}

fn add_kernel_metrics(metrics: &mut Vec<Metric>, run: &Run) {
    let model = run.model;
    if model.page_fault_count != 0 {
        metrics.push(
            Metric::new(PAGE_FAULTS_METRIC, model.page_fault_count, "").better(Better::Lower),
        );
    }
    add_if_nonzero(metrics, "wakeups", model.wakeup_latency.count as i64, "");
    add_latency_metrics(metrics, "wakeup", &model.wakeup_latency);
    let interrupt_time = saturating_sum(
        run.cpus.iter().map(|cpu| cpu.kernel_spans.get_total_time(State::Interrupt)),
    );
    if interrupt_time > 0 {
        metrics.push(create_time_cost("interrupt time", interrupt_time));
    }
    let syscall_count =
        saturating_sum(model.syscalls.values().map(|statistics| statistics.count as i64));
    add_if_nonzero(metrics, SYSCALLS_METRIC, syscall_count, "");
}

fn add_io_metrics(metrics: &mut Vec<Metric>, run: &Run) {
    add_if_nonzero(metrics, "disk requests", run.model.disk_latency.count as i64, "");
    add_latency_metrics(metrics, "disk", &run.model.disk_latency);
    for (direction, verb) in ["read", "written"].into_iter().enumerate() {
        let disks = run.model.hosts.iter().flat_map(|host| host.disks.values());
        let disk_bytes = saturating_sum(disks.map(|disk| disk.io_bytes[direction].value));
        add_if_nonzero(metrics, &format!("{verb} by disks"), disk_bytes, "bytes");
        let syscall_bytes =
            saturating_sum(run.threads.iter().map(|thread| thread.io_bytes[direction].value));
        add_if_nonzero(metrics, &format!("{verb} by calls"), syscall_bytes, "bytes");
    }
}

/// Threads are grouped by name, since their ids differ between runs.
fn add_metrics_by_thread(metrics: &mut Vec<Metric>, run: &Run) {
    let mut threads_by_name = BTreeMap::<_, Vec<_>>::new();
    for &thread in run.threads.iter().filter(|thread| thread.has_switched()) {
        let name = get_thread_name(thread)
            .filter(|name| !name.is_empty())
            .map_or(format!("thread {}", thread.tid), Into::into);
        threads_by_name.entry(run.qualify_name(thread.host, &name)).or_default().push(thread);
    }
    for (scope, threads) in threads_by_name {
        let thread_metrics = [
            create_time_cost(CPU_TIME_METRIC, sum_over_threads(&threads, |thread| thread.cpu_time)),
            create_time_cost(CPU_WAIT_METRIC, sum_over_threads(&threads, Thread::runnable_time)),
            Metric::new("blocked time", sum_over_threads(&threads, Thread::blocked_time), "ns"),
        ];
        metrics.extend(thread_metrics.map(|metric| metric.scope(&scope)));
        if run.is_mapped_guest(threads[0].host) {
            metrics.extend(build_lost_time_metrics(&threads).map(|metric| metric.scope(&scope)));
        }
    }
}

fn add_metrics_by_syscall(metrics: &mut Vec<Metric>, run: &Run) {
    let statistics_by_name: BTreeMap<_, _> = run
        .model
        .syscalls
        .iter()
        .map(|(&name, statistics)| (run.labels.text(name), statistics))
        .collect();
    for (name, statistics) in statistics_by_name {
        metrics.push(Metric::new(SYSCALLS_METRIC, statistics.count, "").scope(&name));
        metrics.push(create_time_cost("time in system calls", statistics.total).scope(&name));
    }
}
