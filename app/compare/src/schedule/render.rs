//! Findings that describe the differences between two time breakdowns.

use super::threads::THREADS_PANEL;
use super::time_breakdown::{ON_CPU_CATEGORIES, TimeBreakdown};
use super::wait_classifier::{TimeCategory, TrackSpan};
use super::workers::select_workers;
use crate::{ComparisonFinding, Evidence, NamedRun};
use runlens_plugin_api::Bearing;
use runlens_table::format::{counted, rough};

const MAX_FINDINGS: usize = 4;
/// Minimum fraction of the difference that a reported contribution must have.
const MIN_REPORTED_FRACTION: f64 = 0.12;
/// Minimum fraction of the verdict's log ratio that the timelines must show.
const MIN_AGREEMENT_FRACTION: f64 = 0.4;
/// Minimum fraction of the added worker wait that must be blocked time to count as lock contention.
const MIN_BLOCKED_FRACTION: f64 = 0.2;

/// Returns findings in descending order of size. The result is empty if the runs have no threads,
/// different time units or equal durations.
///
/// `expected_log_ratio` is the logarithm of the verdict's ratio, which may be based on other repeats.
pub fn explain_difference(runs: [NamedRun; 2], expected_log_ratio: f64) -> Vec<ComparisonFinding> {
    let Some(breakdowns) = compute_breakdowns(runs) else { return Vec::new() };
    let unit = runs[0].run.get_axis_unit();
    let [baseline_duration, candidate_duration] =
        breakdowns.each_ref().map(|breakdown| breakdown.slice.range.duration() as f64);
    if (candidate_duration / baseline_duration).ln() / expected_log_ratio < MIN_AGREEMENT_FRACTION {
        let [a, b] = [baseline_duration, candidate_duration].map(|duration| rough(duration, unit));
        return vec![
            format!("The timelines do not show this difference: they last {a} and {b}.").into(),
        ];
    }
    let difference = candidate_duration - baseline_duration;
    if difference == 0.0 {
        return Vec::new();
    }
    let slow_index = usize::from(difference > 0.0);
    let pair = BreakdownPair {
        slow: &breakdowns[slow_index],
        fast: &breakdowns[1 - slow_index],
        slow_name: runs[slow_index].name,
        unit,
        difference,
    };
    let mut contributions = pair.compute_contributions();
    contributions
        .retain(|contribution| contribution.time >= MIN_REPORTED_FRACTION * difference.abs());
    contributions.sort_by(|a, b| b.time.total_cmp(&a.time));
    contributions.truncate(MAX_FINDINGS);
    let mut findings: Vec<_> =
        contributions.iter().map(|contribution| pair.create_finding(contribution)).collect();
    if contributions.first().is_some_and(|largest| largest.category == Some(TimeCategory::Running))
    {
        let text =
            "Why they run longer is unexplained. Put a profile or event counts beside each trace.";
        findings
            .push(ComparisonFinding { bearing: Bearing::Unexplained, ..text.to_owned().into() });
    }
    findings
}

fn compute_breakdowns<'a>(runs: [NamedRun<'a>; 2]) -> Option<[TimeBreakdown<'a>; 2]> {
    let [baseline, candidate] = runs.map(|named_run| named_run.run);
    if baseline.get_axis_unit() != candidate.get_axis_unit() {
        return None;
    }
    let slices = [baseline.get_timeline_slice()?, candidate.get_timeline_slice()?];
    let workers = select_workers(slices);
    Some([TimeBreakdown::new(slices[0], &workers[0])?, TimeBreakdown::new(slices[1], &workers[1])?])
}

/// The time that one factor adds to the slower run.
struct Contribution {
    /// `None` for the effect of the number of workers.
    category: Option<TimeCategory>,
    time: f64,
}

struct BreakdownPair<'a> {
    slow: &'a TimeBreakdown<'a>,
    fast: &'a TimeBreakdown<'a>,
    slow_name: &'a str,
    unit: &'a str,
    /// The duration of the candidate minus that of the baseline.
    difference: f64,
}

impl BreakdownPair<'_> {
    fn compute_contributions(&self) -> Vec<Contribution> {
        use TimeCategory::*;
        let Self { slow, fast, .. } = self;
        // Scales the faster run's time per worker to the worker count of the slower run.
        let worker_ratio = fast.worker_count as f64 / slow.worker_count as f64;
        let worker_count_effect = fast.get_mean_cpu_time() * (worker_ratio - 1.0);
        // If both runs are equally oversubscribed, added CPU time also adds run queue time.
        let has_same_topology =
            slow.worker_count == fast.worker_count && slow.cpu_count == fast.cpu_count;
        let queueing_ratio = if has_same_topology && fast.worker_count > fast.cpu_count {
            fast.get_time(Oversubscription) / fast.get_mean_cpu_time().max(1.0)
        } else {
            0.0
        };
        let added_queue_time =
            queueing_ratio * (slow.get_mean_cpu_time() - fast.get_mean_cpu_time());

        let mut contributions = Vec::new();
        for (category, _) in ON_CPU_CATEGORIES {
            let added_time = slow.get_time(category) - worker_ratio * fast.get_time(category);
            let time = (1.0 + queueing_ratio) * added_time;
            contributions.push(Contribution { category: Some(category), time });
        }
        for category in [
            Imbalance,
            Stolen,
            Oversubscription,
            CpuInterference,
            WakeupLatency,
            Sleep,
            Disk,
            WorkerWait,
            Serial,
            Blocked,
            Unknown,
        ] {
            let mut time = slow.get_time(category) - fast.get_time(category);
            if category == Oversubscription {
                // Excludes the run queue time that only offsets the gain from more workers, and
                // the part that the on-CPU categories already include.
                time += worker_count_effect.min(0.0) - added_queue_time;
            }
            contributions.push(Contribution { category: Some(category), time });
        }
        contributions.push(Contribution { category: None, time: worker_count_effect });
        contributions
    }

    fn create_finding(&self, &Contribution { category, time }: &Contribution) -> ComparisonFinding {
        let reported_time = time.min(self.difference.abs());
        let finding = match category {
            Some(category) => self.describe_category(category, reported_time),
            None => self.describe_worker_count(reported_time),
        };
        let evidence = match category.and_then(|category| self.slow.get_longest_span(category)) {
            Some(TrackSpan { track, span }) => {
                Evidence::Span { is_baseline: self.difference < 0.0, track, range: span.range() }
            }
            None => Evidence::Panel { id: THREADS_PANEL.into(), subject: None },
        };
        let share = (time / self.difference).clamp(-1.0, 1.0);
        ComparisonFinding { share: Some(share), evidence: Some(evidence), ..finding }
    }

    fn describe_worker_count(&self, time: f64) -> ComparisonFinding {
        let workers = counted(self.slow.worker_count, "worker");
        let detail =
            format!("the work is spread over {workers} against {}", self.fast.worker_count);
        self.describe_loss(Bearing::Cause, "fewer threads", time, &detail)
    }

    fn describe_category(&self, category: TimeCategory, time: f64) -> ComparisonFinding {
        let Self { slow, fast, slow_name, .. } = *self;
        let timeline = slow.slice.timeline;
        let workers = counted(slow.worker_count, "worker");
        let longest_span = slow.get_longest_span(category);
        let track = longest_span.map_or(slow.critical_thread, |longest| longest.track);
        let thread = &timeline.tracks[track].name;
        let [slow_time, fast_time] =
            [slow, fast].map(|breakdown| self.format_time(breakdown.get_time(category)));
        let times = format!("{slow_time} against {fast_time}");
        let in_syscall = longest_span
            .and_then(|longest| timeline.get_label(longest.span.label).split_once(" in "))
            .map_or(String::new(), |(_, syscall)| format!(" in {syscall}"));
        let describe_effect = |topic: &str, text: String| ComparisonFinding {
            bearing: Bearing::Effect,
            topic: topic.into(),
            ..text.into()
        };
        let (topic, detail) = match category {
            TimeCategory::Running => {
                let [slow_total, fast_total] = [slow, fast].map(|breakdown| {
                    self.format_time(breakdown.get_time(category) * breakdown.worker_count as f64)
                });
                let text = format!(
                    "The threads of {slow_name} run for {slow_total} against {fast_total}, which adds {} to the run.",
                    self.format_time(time)
                );
                return describe_effect("running longer", text);
            }
            TimeCategory::Blocked | TimeCategory::Absent => {
                let text = format!(
                    "In {slow_name}, {thread} is blocked{in_syscall} for {times}, and no wakeup tells what for."
                );
                return describe_effect("waiting", text);
            }
            TimeCategory::Unknown => {
                let text = format!(
                    "In {slow_name}, the trace does not show what holds up {thread} for {times}. Record all CPUs, with larger buffers."
                );
                return describe_effect("unrecorded time", text);
            }
            TimeCategory::Syscalls => {
                let detail = format!("a thread is in them for {times}");
                return self.describe_loss(Bearing::Place, "system calls", time, &detail);
            }
            TimeCategory::Interrupts => {
                ("interrupts", format!("they take {times} of a thread's time"))
            }
            TimeCategory::Imbalance => {
                let critical_time =
                    self.format_time(slow.get_mean_cpu_time() + slow.get_time(category));
                let mean_time = self.format_time(slow.get_mean_cpu_time());
                let detail = format!(
                    "{thread} runs for {critical_time}, against {mean_time} on average for the {workers}"
                );
                ("load imbalance", detail)
            }
            TimeCategory::Stolen => ("time stolen by the host", format!("{thread} loses {times}")),
            TimeCategory::Oversubscription => {
                let topic = if slow.worker_count > slow.cpu_count {
                    "more threads than cores"
                } else {
                    "threads placed on one core"
                };
                let cpus = counted(slow.cpu_count.max(1), "CPU");
                (topic, format!("{workers} share {cpus}, and {thread} waits for one for {times}"))
            }
            TimeCategory::CpuInterference => {
                let interfering_thread = slow.find_interfering_thread().unwrap_or_default();
                let detail = format!(
                    "{thread} waits for {times} while others run, most of all {interfering_thread}"
                );
                ("other processes on the CPUs", detail)
            }
            TimeCategory::WakeupLatency => {
                ("wakeup latency", format!("{thread} waits for an idle CPU for {times}"))
            }
            TimeCategory::Sleep => {
                let detail = format!(
                    "{thread} is asleep{in_syscall} for {times}, until a timer or an interrupt wakes it"
                );
                ("sleeping", detail)
            }
            TimeCategory::Disk => {
                ("disk I/O", format!("{thread} waits uninterruptibly{in_syscall} for {times}"))
            }
            TimeCategory::WorkerWait if self.is_lock_contention(time) => {
                let [slow_blocked, fast_blocked] = [slow, fast]
                    .map(|breakdown| self.format_time(breakdown.mean_blocked_on_workers));
                let detail = format!(
                    "the {workers} take turns, and each is blocked{in_syscall} for {slow_blocked} against {fast_blocked} until another wakes it"
                );
                ("lock contention", detail)
            }
            TimeCategory::WorkerWait => (
                "threads that run one after another",
                format!("the longest of the {workers} is idle for {times} while others work"),
            ),
            TimeCategory::Serial => {
                ("a serial part", format!("the workers wait for {thread} for {times}"))
            }
        };
        self.describe_loss(Bearing::Cause, topic, time, &detail)
    }

    fn is_lock_contention(&self, added_wait_time: f64) -> bool {
        self.slow.mean_blocked_on_workers - self.fast.mean_blocked_on_workers
            >= MIN_BLOCKED_FRACTION * added_wait_time
    }

    fn describe_loss(
        &self,
        bearing: Bearing,
        topic: &str,
        time: f64,
        detail: &str,
    ) -> ComparisonFinding {
        let text =
            format!("{} loses {} to {topic}: {detail}.", self.slow_name, self.format_time(time));
        ComparisonFinding { bearing, topic: topic.into(), ..text.into() }
    }

    fn format_time(&self, time: f64) -> String {
        rough(time.round(), self.unit)
    }
}
