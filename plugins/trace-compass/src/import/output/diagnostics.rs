//! Diagnostics for inconsistent or incomplete traces.

use super::run::Run;
use crate::import::clocks::FitQuality;
use crate::import::context::ReaderContext;
use crate::import::state::{HostState, TraceAnomaly};
use crate::stream::SORTING_WINDOW;
use crate::tables::format_duration;
use runlens_plugin_api::figures::{abridged, counted};
use runlens_plugin_api::{Diagnostic, Severity};
use std::cmp::Reverse;

pub const NO_SWITCHES_MESSAGE: &str = "the trace has no sched_switch events, so the timeline cannot show who ran. \
                                       Record them too. The Events panel lists what it does have.";

/// Returns the diagnostics that it takes from the readers' `contexts`, then those of each host.
pub fn collect_diagnostics(run: &Run, contexts: &[ReaderContext]) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for context in contexts {
        diagnostics.append(&mut context.lock().diagnostics);
    }
    // Streams are read in parallel, so the order of their diagnostics is not deterministic.
    diagnostics.sort_by(|left, right| {
        (&left.file, left.line, &left.message).cmp(&(&right.file, right.line, &right.message))
    });
    for (host, host_state) in run.model.hosts.iter().enumerate() {
        let path = &run.hosts[host].path;
        for (&anomaly, &count) in &host_state.anomaly_counts {
            diagnostics
                .push(Diagnostic { count, ..describe_anomaly(run, host, anomaly) }.file(path));
        }
        let results = [
            check_switches(run, host),
            check_unknown_events(run, host_state),
            check_cpus_without_events(host_state),
            check_raw_syscalls(run, host_state),
            check_clock(run, host),
            check_virtual_machines(run, host),
        ];
        diagnostics.extend(results.into_iter().flatten().map(|diagnostic| diagnostic.file(path)));
    }
    diagnostics
}

fn create_note(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Severity::Note, message)
}

fn create_warning(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Severity::Warning, message)
}

fn describe_anomaly(run: &Run, host: usize, anomaly: TraceAnomaly) -> Diagnostic {
    match anomaly {
        TraceAnomaly::MissingSwitch => describe_missing_switches(run, host),
        TraceAnomaly::UnmatchedInterruptExit => {
            create_warning("an interrupt's exit has no entry, and is ignored")
        }
        TraceAnomaly::UnmatchedMarker => {
            create_note("a marker that begins or ends a slice has no partner, and is not drawn")
        }
        TraceAnomaly::BlockedIdleTask => create_warning(
            "the idle task leaves its CPU as if it slept, so this kernel prints prev_state wrongly, as Linux 4.14 did. \
             States are shown as printed, and preempted threads may look blocked.",
        ),
        TraceAnomaly::MissingField => create_warning(
            "an event is missing its CPU or a required field, and is skipped by the analyses",
        ),
        TraceAnomaly::OutOfOrder => Diagnostic::new(
            Severity::Incomplete,
            format!(
                "an event is out of order by more than {SORTING_WINDOW} events, and is skipped by the analyses. Sort the trace by time."
            ),
        ),
    }
}

/// Returns a warning only if the gaps are significant. Those of threads that never switch out are
/// not, because the tracer skips such threads altogether.
fn describe_missing_switches(run: &Run, host: usize) -> Diagnostic {
    const MIN_GAP_FRACTION: f64 = 0.01;
    const SYMPTOM: &str = "a switch takes another thread off its CPU than the last one put there";
    let host_state = &run.model.hosts[host];
    let duration = host_state.range.map_or(0, |range| range.duration());
    let traced_threads = run.get_host_threads(host).filter(|thread| thread.switch_out_count > 0);
    let max_gap_time = traced_threads.map(|thread| thread.gap_time).max().unwrap_or(0);
    let unknown_fraction = run.get_cpu_fractions(host).unknown;
    let effect = format!("{:.1}% of the CPUs' time is unknown", 100.0 * unknown_fraction);
    if host_state.coverage.is_per_task() && unknown_fraction >= 10.0 * MIN_GAP_FRACTION {
        create_warning(format!(
            "only some threads were recorded: {SYMPTOM}, so {effect}. Record all CPUs, as with perf record -a."
        ))
    } else if max_gap_time as f64 > MIN_GAP_FRACTION * duration as f64 {
        create_warning(format!(
            "events were lost: {SYMPTOM}, so {effect}, and up to {} of a thread's. Record all CPUs, with larger buffers.",
            format_duration(max_gap_time)
        ))
    } else {
        create_note(format!("{SYMPTOM}, so {effect}"))
    }
}

fn check_switches(run: &Run, host: usize) -> Option<Diagnostic> {
    let unobserved_cpus: Vec<_> = run
        .get_host_cpus(host)
        .filter(|cpu| !cpu.is_observed)
        .map(|cpu| cpu.number.to_string())
        .collect();
    let message = if run.model.hosts[host].event_count == 0 {
        "the trace has no events. Check that they were enabled while it was recorded.".into()
    } else if run.get_host_cpus(host).all(|cpu| cpu.switch_count == 0) {
        NO_SWITCHES_MESSAGE.into()
    } else if !unobserved_cpus.is_empty() {
        format!("CPU {} never switched, so its time is unknown", abridged(unobserved_cpus))
    } else {
        return None;
    };
    Some(create_warning(message))
}

fn check_unknown_events(run: &Run, host_state: &HostState) -> Option<Diagnostic> {
    let counts = &host_state.unknown_event_counts;
    if counts.is_empty() {
        return None;
    }
    let mut names_by_count: Vec<_> =
        counts.iter().map(|(&name, &count)| (Reverse(count), run.labels.text(name))).collect();
    names_by_count.sort();
    let names = abridged(names_by_count.iter().map(|(_, name)| name));
    let events = counted(counts.values().sum::<u64>() as usize, "event");
    Some(create_note(format!("no analysis uses {names} ({events}). See the event table.")))
}

fn check_cpus_without_events(host_state: &HostState) -> Option<Diagnostic> {
    if host_state.cpus_without_events.is_empty() {
        return None;
    }
    let cpus = abridged(host_state.cpus_without_events.iter().map(u32::to_string));
    Some(create_warning(format!(
        "threads are queued on CPU {cpus}, of which the trace has no event. Their time there is omitted, and may look like sleep. Record all CPUs."
    )))
}

fn check_raw_syscalls(run: &Run, host_state: &HostState) -> Option<Diagnostic> {
    let decoder = &host_state.decoder;
    let has_unnamed_syscalls = decoder.architecture.is_none()
        && decoder.raw_syscalls().any(|syscall| run.model.syscalls.contains_key(&syscall.name));
    has_unnamed_syscalls.then(|| {
        create_note(
            "system calls are given by number. Set the parameter `architecture` to name them.",
        )
    })
}

fn check_clock(run: &Run, host: usize) -> Option<Diagnostic> {
    if run.has_reference_clock(host) {
        return None;
    }
    let Some(relation) = &run.clocks[host].relation else {
        return Some(create_note(
            "no vmsync or TCP message ties its clock to another's, so its times are as recorded",
        ));
    };
    if relation.violations_after == 0 {
        return None;
    }
    let reason = match relation.estimate.quality {
        FitQuality::Incomplete | FitQuality::Absent => {
            "Relating the clocks takes messages in both directions."
        }
        FitQuality::Failed => {
            "No steady drift fits them all, so a clock jumped or messages were mistaken."
        }
        _ if relation.is_applied => "The fit is not close enough for them.",
        _ => "Set the parameter `synchronise` to true to correct that.",
    };
    let messages = counted(relation.violations_after, "message");
    let parent_name = &run.hosts[relation.parent_host].name;
    Some(create_warning(format!(
        "its clock disagrees with that of {parent_name}: {messages} would arrive before being sent. {reason}"
    )))
}

fn check_virtual_machines(run: &Run, host: usize) -> Option<Diagnostic> {
    let host_state = &run.model.hosts[host];
    let vcpus = &run.model.vcpus;
    if let Some(vcpu) = vcpus.iter().find(|vcpu| vcpu.mapping.guest == host) {
        check_mapped_guest(run, host, vcpu.mapping.host)
    } else if host_state.is_guest {
        Some(create_warning(
            "this is a guest, so its threads may have run for less than they seem to. Open it as one run \
             with a trace of its host that has sched_switch, kvm_entry, kvm_exit and vmsync events.",
        ))
    } else if host_state.runs_guests && !vcpus.iter().any(|vcpu| vcpu.mapping.host == host) {
        Some(create_note(
            "this host runs guests. To see inside one, open it as one run with that guest's trace, which needs vmsync events.",
        ))
    } else {
        None
    }
}

/// Reports the CPUs and the time of `guest` that the trace of `host` does not cover.
fn check_mapped_guest(run: &Run, guest: usize, host: usize) -> Option<Diagnostic> {
    let unmapped_cpus: Vec<_> = run
        .get_host_cpus(guest)
        .filter(|cpu| cpu.vcpu.is_none())
        .map(|cpu| cpu.number.to_string())
        .collect();
    if !unmapped_cpus.is_empty() {
        return Some(create_warning(format!(
            "no host thread was found for vCPU {}, so no time there counts as lost",
            abridged(unmapped_cpus)
        )));
    }
    let guest_range = run.model.hosts[guest].range?;
    let host_range = run.model.hosts[host].range?;
    let uncovered_time = guest_range.duration() - guest_range.overlap(host_range);
    if uncovered_time <= guest_range.duration() / 10 {
        return None;
    }
    Some(create_note(format!(
        "the host's trace does not cover {} of this guest's, in which no time counts as lost",
        format_duration(uncovered_time)
    )))
}
