//! The findings that the summary panel and the report begin with.

use super::run::{Run, get_thread_name};
use crate::import::clocks::FitQuality;
use crate::import::state::Thread;
use crate::tables::{Statistics, format_duration};
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{Finding, TimeRange};
use std::cmp::Reverse;

const MAX_GUEST_THREAD_COUNT: usize = 4;
const MIN_REPORTED_UNKNOWN_PERCENT: f64 = 1.0;

/// Returns the findings in descending order of weight.
pub fn build_findings(run: &Run) -> Vec<Finding> {
    let mut findings = describe_guest_threads(run);
    findings.extend((0..run.hosts.len()).filter_map(|host| describe_clock(run, host)));
    findings.extend(describe_busiest_thread(run));
    findings.extend(describe_longest_cpu_wait(run));
    findings.extend(describe_max_latency(
        run,
        &run.model.wakeup_latency,
        0.4,
        |thread, latency| {
            format!("The longest wait from a wakeup to a CPU was {latency}, by {thread}.")
        },
    ));
    findings.extend(describe_max_latency(run, &run.model.disk_latency, 0.3, |disk, latency| {
        format!("The slowest disk request took {latency}, on {disk}.")
    }));
    findings
}

fn create_panel_finding(text: String, weight: f64, panel: &str) -> Finding {
    Finding { panel: Some(panel.into()), ..Finding::new(text, weight) }
}

/// `format_text` receives the name of the track and the formatted latency.
fn describe_max_latency(
    run: &Run,
    statistics: &Statistics,
    weight: f64,
    format_text: impl FnOnce(&str, &str) -> String,
) -> Option<Finding> {
    let (start, track) = statistics.worst?;
    let text = format_text(&run.labels.text(track), &format_duration(statistics.max));
    let range = TimeRange::new(start, start + statistics.max);
    Some(Finding { range: Some(range), ..Finding::new(text, weight) })
}

fn describe_guest_threads(run: &Run) -> Vec<Finding> {
    let mut threads: Vec<_> =
        run.threads.iter().filter(|thread| thread.lost_time.total() > 0).collect();
    threads.sort_by_key(|thread| Reverse(thread.lost_time.total()));
    threads.truncate(MAX_GUEST_THREAD_COUNT);
    threads.into_iter().map(|thread| describe_lost_time(run, thread)).collect()
}

fn describe_lost_time(run: &Run, thread: &Thread) -> Finding {
    let apparent = format_duration(thread.cpu_time);
    let actual = format_duration(thread.cpu_time - thread.lost_time.total());
    let hypervisor = format_duration(thread.lost_time.hypervisor);
    let preempted = format_duration(thread.lost_time.preempted);
    let name = get_thread_name(thread).map_or(String::new(), |name| format!(" ({name})"));
    let text = format!(
        "Thread {}{name} of {} seemed to run for {apparent} but really ran for {actual}: {hypervisor} went to the hypervisor and {preempted} to preemption by the host.",
        thread.tid, run.hosts[thread.host].name
    );
    create_panel_finding(text, 0.9, "threads")
}

/// Returns `None` for a clock that could not be synchronised, which a diagnostic reports.
fn describe_clock(run: &Run, host: usize) -> Option<Finding> {
    let relation = run.clocks[host].relation.as_ref()?;
    let host_name = &run.hosts[host].name;
    let parent_name = &run.hosts[relation.parent_host].name;
    let messages = counted(relation.sent_count + relation.received_count, "message");
    let quality = relation.estimate.quality;
    let text = if relation.violations_before == 0 {
        format!(
            "The clocks of {host_name} and {parent_name} agree on all {messages}, and are left alone."
        )
    } else if relation.violations_after == 0
        && matches!(quality, FitQuality::Accurate | FitQuality::Approximate)
    {
        let tolerance = relation
            .max_error
            .map_or(String::new(), |error| format!(", to within {}", format_duration(error)));
        format!(
            "The clock of {host_name} is set to that of {parent_name} from {messages}. The fit is {}{tolerance}.",
            quality.name()
        )
    } else {
        return None;
    };
    Some(create_panel_finding(text, 0.6, "clocks"))
}

fn describe_busiest_thread(run: &Run) -> Option<Finding> {
    let thread = run.threads.first().filter(|thread| thread.cpu_time > 0)?;
    let fractions = run.get_cpu_fractions(thread.host);
    let busy = 100.0 * fractions.busy;
    let unknown = 100.0 * fractions.unknown;
    let load = if unknown < MIN_REPORTED_UNKNOWN_PERCENT {
        format!("Its machine was {busy:.1}% busy.")
    } else {
        format!("Its machine was at least {busy:.1}% busy; another {unknown:.1}% is unknown.")
    };
    let text = format!(
        "{} used the most CPU time, {}. {load}",
        run.labels.text(thread.label),
        format_duration(thread.cpu_time)
    );
    Some(create_panel_finding(text, 0.5, "usage"))
}

fn describe_longest_cpu_wait(run: &Run) -> Option<Finding> {
    let thread = run.threads.iter().min_by_key(|thread| Reverse(thread.runnable_time()))?;
    if thread.runnable_time() <= 0 {
        return None;
    }
    let text = format!(
        "{} waited longest for a CPU: it waited for {} and ran for {}.",
        run.labels.text(thread.label),
        format_duration(thread.runnable_time()),
        format_duration(thread.cpu_time)
    );
    Some(create_panel_finding(text, 0.45, "threads"))
}
