//! Writes a critical path as tables, tracks, metrics, a finding and panels.

use super::graph::EdgeState;
use super::walk::Step;
use crate::analysis::recording::Recording;
use crate::tables::{
    SpanRow, create_link, duration_column, format_duration, id_column, time_column,
};
use foldhash::HashMap;
use runlens_plugin_api::figures::short;
use runlens_plugin_api::{
    Batch, Better, ColumnSpec, Finding, Job, Label, Legend, Metric, MetricInfo, Panel, Place,
    Result, RunInfo, State, TimeRange, Track, TrackId, TrackKind, TrackStyle, View,
};
use runlens_plugin_common::pipeline::Rows;
use runlens_plugin_common::tables::extend_report;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The duration of the path. Its scopes have the time of each thread and state.
pub const METRIC: &str = "critical path";
pub const STEPS_TABLE: &str = "critical_path";
pub const TOTALS_TABLE: &str = "critical_path_totals";

/// Maximum number of threads with a separate track.
const MAX_TRACK_COUNT: usize = 8;
const MAX_FINDING_TOTAL_COUNT: usize = 3;
const MAX_REPORT_TOTAL_COUNT: usize = 15;
const BATCH_STEP_COUNT: usize = 1 << 16;
const PACKET_TITLE: &str = "packet in flight";

struct StateStyle {
    /// The value in tables.
    name: &'static str,
    /// The phrase in findings and metric scopes.
    description: &'static str,
    /// `None` for a state that the timeline has a standard colour for.
    colour: Option<u32>,
}

impl StateStyle {
    const fn new(name: &'static str, description: &'static str, colour: Option<u32>) -> Self {
        Self { name, description, colour }
    }
}

/// Indexed by [`EdgeState`].
const STATE_STYLES: [StateStyle; 8] = [
    StateStyle::new("running", "running", None),
    StateStyle::new("preempted", "waiting for a CPU", None),
    StateStyle::new("blocked", "blocked", None),
    StateStyle::new("timer", "waiting for a timer", Some(0x56b4e9)),
    StateStyle::new("block_device", "waiting for a disk", Some(0xd55e00)),
    StateStyle::new("network", "waiting for the network", Some(0xcc79a7)),
    StateStyle::new("interrupted", "waiting for an interrupt", Some(0x8f8fe8)),
    StateStyle::new("unknown", "in an unknown state", Some(0x9a9a9a)),
];

/// The time of one thread in one state.
struct StateTotal {
    thread: Option<u32>,
    state: EdgeState,
    time: i64,
    step_count: u64,
    longest_step: Step,
}

/// Returns the totals in descending order of time.
fn aggregate_steps(steps: &[Step]) -> Vec<StateTotal> {
    let mut totals = HashMap::default();
    for &step @ Step { thread, state, .. } in steps {
        let empty_total = StateTotal { thread, state, time: 0, step_count: 0, longest_step: step };
        let total = totals.entry((thread, state)).or_insert(empty_total);
        total.time += step.duration();
        total.step_count += 1;
        if step.duration() > total.longest_step.duration() {
            total.longest_step = step;
        }
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|total| (Reverse(total.time), total.thread, total.state));
    totals
}

/// Writes the critical path `steps` of the thread with index `thread`.
pub fn write_results(
    job: &mut Job,
    recording: &Recording,
    thread: usize,
    steps: &[Step],
) -> Result<()> {
    let summary = &PathSummary::new(job, recording, thread, steps);
    std::thread::scope(|scope| {
        let mut table = job.writer(STEPS_TABLE);
        let table_writer = scope.spawn(move || {
            steps
                .chunks(BATCH_STEP_COUNT)
                .try_for_each(|steps| table.write(summary.build_steps_batch(steps)))
        });
        let spans = Rows::new(scope, job);
        summary.write_timeline(job, steps, spans)?;
        table_writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    job.write(TOTALS_TABLE, summary.build_totals_batch())?;
    summary.write_metrics(job)?;
    summary.write_finding_and_report(job)?;
    write_panels(job)?;
    let mut info = RunInfo::default();
    info.adds_tracks = true;
    job.describe(info)
}

fn write_panels(job: &mut Job) -> Result<()> {
    let mut totals =
        Panel::new(TOTALS_TABLE, "Critical path", Place::Below, View::table(TOTALS_TABLE));
    totals.link = Some(create_link("max_time", Some("max_ns"), "thread"));
    job.panel(totals)?;
    let view = View::Table { table: STEPS_TABLE.into(), time: Some("start".into()) };
    let mut steps = Panel::new(STEPS_TABLE, "Critical path steps", Place::Menu, view);
    steps.link = Some(create_link("start", Some("duration_ns"), "thread"));
    job.panel(steps)
}

fn create_track(parent: Option<TrackId>, name: &str, key: &str) -> Track {
    Track { key: format!("{METRIC}/{key}"), ..Track::new(parent, TrackKind::Group, name) }
}

struct PathSummary<'a> {
    recording: &'a Recording,
    /// Title of the thread whose path this is.
    selected_title: &'a str,
    /// Sorted by descending time.
    totals: Vec<StateTotal>,
    duration: i64,
    /// Indexed by [`PathSummary::get_slot`]. Only the entries of threads on the path are valid.
    title_labels: Vec<Label>,
    /// Indexed by [`EdgeState`].
    state_labels: [Label; STATE_STYLES.len()],
}

impl<'a> PathSummary<'a> {
    fn new(
        job: &mut Job,
        recording: &'a Recording,
        selected_thread: usize,
        steps: &[Step],
    ) -> Self {
        let totals = aggregate_steps(steps);
        let mut title_labels = vec![job.label(PACKET_TITLE); recording.threads.len() + 1];
        let state_labels = STATE_STYLES.map(|style| job.label(style.name));
        for thread in totals.iter().filter_map(|total| total.thread) {
            title_labels[thread as usize] = job.label(&recording.threads[thread as usize].title);
        }
        Self {
            recording,
            selected_title: &recording.threads[selected_thread].title,
            duration: totals.iter().map(|total| total.time).sum(),
            totals,
            title_labels,
            state_labels,
        }
    }

    /// Returns the index of `thread`, or the number of threads for a packet in flight.
    fn get_slot(&self, thread: Option<u32>) -> usize {
        thread.map_or(self.recording.threads.len(), |index| index as usize)
    }

    fn get_title(&self, thread: Option<u32>) -> &str {
        thread.map_or(PACKET_TITLE, |index| &self.recording.threads[index as usize].title)
    }

    fn get_percentage(&self, total: &StateTotal) -> f64 {
        100.0 * total.time as f64 / self.duration as f64
    }

    /// Returns a batch with the columns `thread`, `tid` and `state`.
    fn build_key_columns(
        &self,
        rows: impl Iterator<Item = (Option<u32>, EdgeState)> + Clone,
    ) -> Batch {
        let titles = rows.clone().map(|(thread, _)| self.title_labels[self.get_slot(thread)]);
        let tids =
            rows.clone().map(|(thread, _)| Some(self.recording.threads[thread? as usize].tid));
        let states = rows.map(|(_, state)| self.state_labels[state as usize]);
        Batch::new()
            .with(ColumnSpec::new("thread", "Thread"), titles)
            .with(id_column("tid", "TID"), tids)
            .with(ColumnSpec::new("state", "State"), states)
    }

    fn build_steps_batch(&self, steps: &[Step]) -> Batch {
        self.build_key_columns(steps.iter().map(|step| (step.thread, step.state)))
            .with(time_column("start", "Start"), steps.iter().map(|step| step.start))
            .with(time_column("end", "End"), steps.iter().map(|step| step.end))
            .with(duration_column("duration_ns", "Duration"), steps.iter().map(Step::duration))
    }

    fn build_totals_batch(&self) -> Batch {
        let rows = || self.totals.iter();
        self.build_key_columns(rows().map(|row| (row.thread, row.state)))
            .with(duration_column("total_ns", "Time"), rows().map(|row| row.time))
            .with(
                ColumnSpec::new("share_pct", "Share").unit("%"),
                rows().map(|row| self.get_percentage(row)),
            )
            .with(ColumnSpec::new("steps", "Steps"), rows().map(|row| row.step_count))
            .with(
                duration_column("max_ns", "Longest"),
                rows().map(|row| row.longest_step.duration()),
            )
            .with(time_column("max_time", "Longest at"), rows().map(|row| row.longest_step.start))
    }

    /// Returns the threads on the path in descending order of their time on it.
    fn rank_threads(&self) -> Vec<Option<u32>> {
        let mut time_by_thread = BTreeMap::<_, i64>::new();
        for total in &self.totals {
            *time_by_thread.entry(total.thread).or_default() += total.time;
        }
        let mut threads = Vec::from_iter(time_by_thread);
        threads.sort_by_key(|&(_, time)| Reverse(time));
        threads.into_iter().map(|(thread, _)| thread).collect()
    }

    /// Writes a track for each of the highest-ranked threads, and one that the others share.
    fn write_timeline(
        &self,
        job: &mut Job,
        steps: &[Step],
        mut spans: Rows<SpanRow>,
    ) -> Result<()> {
        let root =
            job.track(create_track(None, &format!("Critical path of {}", self.selected_title), ""));
        let shared_track = job.styled_track(
            create_track(Some(root), "other threads", "others"),
            TrackStyle::ranked(1),
        );
        let mut tracks = vec![shared_track; self.title_labels.len()];
        for (rank, thread) in self.rank_threads().into_iter().take(MAX_TRACK_COUNT).enumerate() {
            let name = format!("→ {}", self.get_title(thread));
            tracks[self.get_slot(thread)] =
                job.track(create_track(Some(root), &name, &rank.to_string()));
        }
        for (label, style) in self.state_labels.into_iter().zip(STATE_STYLES) {
            if let Some(colour) = style.colour {
                job.add(Legend { label, colour, track: Some(root) })?;
            }
        }
        for step in steps {
            let state = match step.state {
                EdgeState::Running => State::Running,
                EdgeState::Preempted => State::Runnable,
                EdgeState::Blocked => State::Blocked,
                _ => State::Activity,
            };
            let slot = self.get_slot(step.thread);
            let track = tracks[slot];
            let label = if track == shared_track && state != State::Activity {
                self.title_labels[slot]
            } else {
                self.state_labels[step.state as usize]
            };
            spans.push(SpanRow { track, start: step.start, end: step.end, label, state });
        }
        spans.finish()
    }

    fn write_metrics(&self, job: &mut Job) -> Result<()> {
        let mut time_by_scope = BTreeMap::from([(String::new(), self.duration)]);
        for total in &self.totals {
            *time_by_scope.entry(self.format_scope(total)).or_default() += total.time;
        }
        for (scope, time) in time_by_scope {
            job.add(Metric::new(METRIC, time, "ns").better(Better::Lower).scope(&scope))?;
        }
        let mut info = MetricInfo::new(METRIC);
        info.is_zero_if_absent = true;
        job.add(info)
    }

    /// The scope omits the thread's id, since ids differ between runs.
    fn format_scope(&self, total: &StateTotal) -> String {
        let Some(index) = total.thread else { return PACKET_TITLE.into() };
        let thread = &self.recording.threads[index as usize];
        let name = thread
            .title
            .rsplit_once(&format!(" {}", thread.tid))
            .map_or(&*thread.title, |(name, _)| name);
        format!("{name} {}", STATE_STYLES[total.state as usize].description)
    }

    fn describe_total(&self, total: &StateTotal) -> String {
        if total.thread.is_none() {
            return format!("a {PACKET_TITLE}");
        }
        format!(
            "{} {}",
            self.get_title(total.thread),
            STATE_STYLES[total.state as usize].description
        )
    }

    fn write_finding_and_report(&self, job: &mut Job) -> Result<()> {
        let format_percentage = |total: &StateTotal| short(self.get_percentage(total), "%");
        let heading = format!(
            "The critical path of {} takes {}",
            self.selected_title,
            format_duration(self.duration)
        );
        let clauses: Vec<_> = self
            .totals
            .iter()
            .take(MAX_FINDING_TOTAL_COUNT)
            .map(|total| format!("{} is {}", format_percentage(total), self.describe_total(total)))
            .collect();
        let longest_step = self.totals.first().map(|total| total.longest_step);
        job.add(Finding {
            range: longest_step.map(|step| TimeRange::new(step.start, step.end)),
            panel: Some(TOTALS_TABLE.into()),
            ..Finding::new(format!("{heading}: {}.", clauses.join(", ")), 1.0)
        })?;

        let mut lines = vec![heading];
        for total in self.totals.iter().take(MAX_REPORT_TOTAL_COUNT) {
            lines.push(format!(
                "{:>10}  {:>6}  {}",
                format_duration(total.time),
                format_percentage(total),
                self.describe_total(total)
            ));
        }
        extend_report(job, lines)
    }
}
