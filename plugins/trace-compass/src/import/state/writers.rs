//! Writers of the tables whose size is proportional to the trace, and of the tracks that they refer to.

use crate::tables::{
    BlockRequestRow, InferredStateRow, MessageRow, SpanRow, SyscallRow, WakeupRow,
};
use runlens_plugin_api::{Counter, Flow, Job, Label, Labels, Result, State, TrackId};
use runlens_plugin_common::pipeline::Rows;
use std::thread::Scope;

pub struct TableWriters<'s> {
    pub labels: Labels,
    pub spans: Rows<'s, SpanRow>,
    pub flows: Rows<'s, Flow>,
    pub counters: Rows<'s, Counter>,
    pub wakeups: Rows<'s, WakeupRow>,
    pub inferred_states: Rows<'s, InferredStateRow>,
    pub syscalls: Rows<'s, SyscallRow>,
    pub block_requests: Rows<'s, BlockRequestRow>,
    pub messages: Rows<'s, MessageRow>,
    pub track_count: u32,
}

impl<'s> TableWriters<'s> {
    pub fn new(scope: &'s Scope<'s, '_>, job: &Job<'s>) -> Self {
        Self {
            labels: job.labels(),
            spans: Rows::new(scope, job),
            flows: Rows::new(scope, job),
            counters: Rows::new(scope, job),
            wakeups: Rows::new(scope, job),
            inferred_states: Rows::new(scope, job),
            syscalls: Rows::new(scope, job),
            block_requests: Rows::new(scope, job),
            messages: Rows::new(scope, job),
            track_count: 0,
        }
    }

    /// Allocates a track id. The track's name and parent are assigned after the last event.
    pub fn add_track(&mut self) -> TrackId {
        self.track_count += 1;
        TrackId(self.track_count - 1)
    }

    /// Finishes every writer, and returns the first error.
    pub fn finish(self) -> Result<()> {
        let results = [
            self.spans.finish(),
            self.flows.finish(),
            self.counters.finish(),
            self.wakeups.finish(),
            self.inferred_states.finish(),
            self.syscalls.finish(),
            self.block_requests.finish(),
            self.messages.finish(),
        ];
        results.into_iter().collect()
    }
}

/// The state and label of a span. `None` is a gap between spans.
pub type SpanState = Option<(State, Label)>;

/// Writes the spans of a track that is in one state at a time.
#[derive(Debug)]
pub struct SpanBuilder {
    pub track: TrackId,
    /// State of the open span.
    state: SpanState,
    /// Start of the open span.
    start: i64,
    /// Total duration of the written spans, indexed by [`State`].
    total_times: [i64; State::ALL.len()],
}

impl SpanBuilder {
    pub fn new(writers: &mut TableWriters) -> Self {
        Self {
            track: writers.add_track(),
            state: None,
            start: i64::MIN,
            total_times: Default::default(),
        }
    }

    /// Begins a span at `now` if `state` differs. Of several changes at one time, the last is kept.
    #[inline]
    pub fn set_state(&mut self, now: i64, state: SpanState, writers: &mut TableWriters) {
        if state != self.state {
            if now > self.start {
                self.write_span(now, writers);
            }
            self.state = state;
            self.start = now;
        }
    }

    /// Changes the state of the open span, back to its start.
    pub fn replace_state(&mut self, state: SpanState) {
        self.state = state;
    }

    /// Replaces the open span by one from `start`, which must not precede the end of a written span.
    pub fn replace_span(&mut self, state: SpanState, start: i64) {
        self.state = state;
        self.start = start;
    }

    pub fn state(&self) -> SpanState {
        self.state
    }

    pub fn start(&self) -> i64 {
        self.start
    }

    /// Returns `true` if no span has been written.
    pub fn is_empty(&self) -> bool {
        self.total_times.iter().all(|&time| time == 0)
    }

    pub fn get_total_time(&self, state: State) -> i64 {
        self.total_times[state as usize]
    }

    /// Writes the open span up to `now`, even if its length is 0.
    pub fn finish(&mut self, now: i64, writers: &mut TableWriters) {
        self.write_span(now, writers);
        self.state = None;
    }

    #[inline]
    fn write_span(&mut self, end: i64, writers: &mut TableWriters) {
        if let Some((state, label)) = self.state {
            self.total_times[state as usize] += end - self.start;
            writers.spans.push(SpanRow { track: self.track, start: self.start, end, label, state });
        }
    }
}

/// A value over time. Its track is allocated when the first value is set.
#[derive(Debug, Default)]
pub struct Gauge {
    pub track: Option<TrackId>,
    pub value: i64,
}

impl Gauge {
    pub fn set(&mut self, time: i64, value: i64, writers: &mut TableWriters) {
        if self.track.is_none() || value != self.value {
            let track = *self.track.get_or_insert_with(|| writers.add_track());
            writers.counters.push(Counter { track, time, value: value as f64 });
            self.value = value;
        }
    }

    pub fn add(&mut self, time: i64, delta: i64, writers: &mut TableWriters) {
        self.set(time, self.value.saturating_add(delta), writers);
    }

    /// Returns `None` if no value was ever set.
    pub fn last_value(&self) -> Option<i64> {
        self.track.is_some().then_some(self.value)
    }
}
