//! Derives each thread's [`Script`] from the recording.
//!
//! A recording shows only the waits that occurred. The last thread to reach a barrier did not wait,
//! nor did one that joined a finished thread, but on other cores they might. Three rules restore
//! such waits: for barriers of several threads, for joins, and for barriers of two threads.

use super::barriers::find_pair_barriers;
use super::recorded::{Process, Thread};
use super::shared_tables::ThreadState;
use super::waits::{Progress, Script, Wait, WaitCondition, WakeupEdge};
use foldhash::HashMap;
use runlens_plugin_api::TimeRange;
use std::cmp::Reverse;

/// Maximum time between consecutive wakeups by one thread that form a single broadcast.
const WAKEUP_GROUPING_NS: i64 = 10_000;
/// Maximum remaining work of a child thread for its wakeup of the parent to count as a join.
const MAX_WORK_AFTER_JOIN_NS: i64 = 500_000;

pub struct ProcessScripts {
    pub threads: Vec<Script>,
    /// From the start of the first thread to the end of the last work.
    pub range: TimeRange,
    /// The total length of the gaps between the threads' recorded intervals.
    pub unrecorded_time: i64,
    /// Whether any thread has blocked and run again.
    pub has_blocks: bool,
    /// Pairs of threads that are assumed to meet at a barrier.
    pub barrier_pairs: Vec<[usize; 2]>,
    /// The scripts without those barriers, if there are any.
    pub without_pair_barriers: Option<Vec<Script>>,
}

/// Maps a timestamp to the work that one thread had done by then.
struct WorkClock {
    /// Each running interval, with the thread's total work before it.
    runs: Vec<(TimeRange, i64)>,
}

impl WorkClock {
    fn new(thread: &Thread) -> Self {
        let mut runs = Vec::new();
        let mut total_work = 0;
        for interval in &thread.intervals {
            if interval.state == ThreadState::Running {
                runs.push((TimeRange::new(interval.start, interval.end), total_work));
                total_work += interval.duration();
            }
        }
        Self { runs }
    }

    fn get_work(&self, time: i64) -> i64 {
        let started_count = self.runs.partition_point(|(run, _)| run.start <= time);
        let last_run = self.runs[..started_count].last();
        last_run.map_or(0, |(run, prior_work)| prior_work + (time.min(run.end) - run.start))
    }

    fn get_end_time(&self) -> i64 {
        self.runs.last().map_or(i64::MIN, |(run, _)| run.end)
    }
}

/// The number of times that a thread was woken individually, and as part of a broadcast.
#[derive(Clone, Copy, Default)]
struct WakeupCounts {
    individual: usize,
    broadcast: usize,
}

impl ProcessScripts {
    pub fn new(process: &Process) -> Self {
        let clocks: Vec<_> = process.threads.iter().map(WorkClock::new).collect();
        let start = process.threads.iter().filter_map(find_first_active_time).min().unwrap_or(0);
        let end = clocks.iter().map(WorkClock::get_end_time).fold(start, i64::max);
        let mut scripts = Self {
            threads: Vec::new(),
            range: TimeRange::new(start, end),
            unrecorded_time: sum_unrecorded_time(process),
            has_blocks: false,
            barrier_pairs: Vec::new(),
            without_pair_barriers: None,
        };
        let mut edges = Vec::new();
        for thread in 0..clocks.len() {
            let script = scripts.build_script(process, thread, &clocks, &mut edges);
            scripts.threads.push(script);
        }
        edges.sort_by_key(|edge| (edge.waker, edge.time));
        scripts.add_barriers(&edges);
        scripts.add_joins(process, &clocks, &edges);
        scripts.add_pair_barriers(&edges);
        let alternatives = scripts.without_pair_barriers.iter_mut().flatten();
        for script in scripts.threads.iter_mut().chain(alternatives) {
            script.waits.sort_by_key(|wait| wait.work_offset);
        }
        scripts
    }

    /// Returns the recorded work and waits of `thread`, and appends its wakeups to `edges`.
    fn build_script(
        &mut self,
        process: &Process,
        thread: usize,
        clocks: &[WorkClock],
        edges: &mut Vec<WakeupEdge>,
    ) -> Script {
        let recorded = &process.threads[thread];
        let end_time = clocks[thread].get_end_time();
        let mut wakeups = recorded.wakeups.iter().peekable();
        let mut script = Script::default();
        // The start and the label of the wait that precedes the current interval.
        let mut wait_start = self.range.start;
        let mut label = None;
        let mut has_started = false;
        let mut previous_end = None;
        for interval in recorded.intervals.iter().take_while(|interval| interval.start < end_time) {
            // A gap that no wakeup ends is a wait for a CPU whose switch-in was lost, not a sleep.
            let mut sleep_end = match previous_end.replace(interval.end) {
                Some(gap_start) if process.has_wakeups => gap_start,
                _ => interval.start,
            };
            if let ThreadState::Blocked { label: blocked_label } = interval.state {
                label = Some(blocked_label);
                self.has_blocks |= has_started;
                continue;
            }
            let is_sleep = is_timed_sleep(process, label);
            let mut sleep_start = wait_start;
            let mut is_woken = false;
            let mut is_woken_by_member = false;
            let mut add_wait =
                |condition| script.waits.push(Wait { work_offset: script.work, condition, label });
            // With a coarse clock, a thread can wake and block again within one timestamp, so a
            // wait may have several wakeups.
            while let Some(wakeup) = wakeups.next_if(|wakeup| wakeup.time <= interval.start) {
                is_woken = true;
                sleep_end = sleep_end.max(wakeup.time);
                let is_dependency = !is_sleep && wakeup.time >= wait_start;
                let (Some((waker_thread, time)), true) = (wakeup.waker, is_dependency) else {
                    is_woken_by_member = false;
                    continue;
                };
                let waker_clock = &clocks[waker_thread];
                let waker = Progress { thread: waker_thread, work: waker_clock.get_work(time) };
                if !wakeup.is_spawn {
                    let woken = Progress { thread, work: script.work };
                    let lag = waker.work - waker_clock.get_work(wait_start);
                    edges.push(WakeupEdge { waker, time, woken, lag, label });
                }
                add_wait(WaitCondition::Reached(waker));
                sleep_start = wakeup.time;
                is_woken_by_member = wakeup.time > wait_start;
            }
            let is_running = interval.state == ThreadState::Running;
            // A thread that first runs without a wakeup was runnable before the recording began.
            let was_runnable =
                is_running && !has_started && !is_woken && label.is_none() && process.has_wakeups;
            if sleep_end > sleep_start && !is_woken_by_member && !was_runnable {
                add_wait(WaitCondition::Elapsed(sleep_end - sleep_start));
            }
            if is_running {
                script.work += interval.duration();
            }
            wait_start = interval.end;
            label = None;
            has_started = true;
        }
        script
    }

    /// Makes the sender of a broadcast wait for the threads that it wakes, as at a barrier. A
    /// pipeline stage can also wake both its neighbours, but those are usually woken individually.
    /// `edges` must be sorted by waker and time.
    fn add_barriers(&mut self, edges: &[WakeupEdge]) {
        let groups = edges.chunk_by(|a, b| {
            a.waker.thread == b.waker.thread && b.time - a.time <= WAKEUP_GROUPING_NS
        });
        let is_broadcast = |group: &[WakeupEdge]| {
            group.iter().any(|edge| edge.woken.thread != group[0].woken.thread)
        };
        let mut counts_by_thread = vec![WakeupCounts::default(); self.threads.len()];
        for group in groups.clone() {
            let is_broadcast = is_broadcast(group);
            for edge in group {
                let counts = &mut counts_by_thread[edge.woken.thread];
                if is_broadcast {
                    counts.broadcast += 1;
                } else {
                    counts.individual += 1;
                }
            }
        }
        for edge in groups.filter(|group| is_broadcast(group)).flatten() {
            let counts = counts_by_thread[edge.woken.thread];
            if edge.woken.work > 0 && counts.broadcast > counts.individual {
                self.threads[edge.waker.thread].waits.push(edge.reverse_wait());
            }
        }
    }

    fn add_pair_barriers(&mut self, edges: &[WakeupEdge]) {
        for barrier in find_pair_barriers(edges, self.threads.len()) {
            self.without_pair_barriers.get_or_insert_with(|| self.threads.clone());
            self.barrier_pairs.push([barrier[0].woken.thread, barrier[0].waker.thread]);
            for edge in barrier {
                self.threads[edge.waker.thread].waits.push(edge.reverse_wait());
            }
        }
    }

    /// Makes a thread that a child's exit wakes also wait for the children that ended earlier.
    fn add_joins(&mut self, process: &Process, clocks: &[WorkClock], edges: &[WakeupEdge]) {
        let parents: Vec<_> = process.threads.iter().map(find_parent).collect();
        // Map from a parent to its children that are not joined yet, the earliest to end last.
        let mut unjoined_children = HashMap::<_, Vec<_>>::default();
        for (child, &parent) in parents.iter().enumerate() {
            if let Some(parent) = parent {
                unjoined_children.entry(parent).or_default().push(child);
            }
        }
        for children in unjoined_children.values_mut() {
            children.sort_by_key(|&child| Reverse(clocks[child].get_end_time()));
        }
        let is_join = |edge: &&WakeupEdge| {
            let remaining_work = self.threads[edge.waker.thread].work - edge.waker.work;
            parents[edge.waker.thread] == Some(edge.woken.thread)
                && remaining_work <= MAX_WORK_AFTER_JOIN_NS
        };
        let mut joins: Vec<_> = edges.iter().filter(is_join).collect();
        joins.sort_by_key(|edge| edge.time);
        for &WakeupEdge { time, woken: parent, label, .. } in joins {
            let Some(children) = unjoined_children.get_mut(&parent.thread) else { continue };
            while let Some(child) = children.pop_if(|child| clocks[*child].get_end_time() < time) {
                let child_end = Progress { thread: child, work: self.threads[child].work };
                let condition = WaitCondition::Reached(child_end);
                self.threads[parent.thread].waits.push(Wait {
                    work_offset: parent.work,
                    condition,
                    label,
                });
            }
        }
    }
}

fn find_first_active_time(thread: &Thread) -> Option<i64> {
    let mut intervals = thread.intervals.iter();
    Some(intervals.find(|interval| !matches!(interval.state, ThreadState::Blocked { .. }))?.start)
}

fn find_parent(thread: &Thread) -> Option<usize> {
    let (parent, _) = thread.wakeups.iter().find(|wakeup| wakeup.is_spawn)?.waker?;
    Some(parent)
}

fn sum_unrecorded_time(process: &Process) -> i64 {
    let adjacent_pairs = process.threads.iter().flat_map(|thread| thread.intervals.array_windows());
    adjacent_pairs.map(|[earlier, later]| later.start - earlier.end).fold(0, i64::saturating_add)
}

/// Returns `true` if `label` names a sleep that a timer ends, whichever thread runs the interrupt.
fn is_timed_sleep(process: &Process, label: Option<u32>) -> bool {
    let text = label.and_then(|label| process.labels.get(label as usize));
    text.is_some_and(|text| text.ends_with("nanosleep"))
}
