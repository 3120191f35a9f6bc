//! Markers that programs write into the trace. Those in Android's `atrace` format become slices and
//! counters, and any other text becomes an instant.

use super::model::{OpenMarker, TraceAnomaly};
use super::tracker::KernelTracker;
use crate::tables::SpanRow;
use runlens_plugin_api::{Counter, State};

/// Limits unterminated slices, each of which takes a row of the timeline.
const MAX_OPEN_SLICE_COUNT: usize = 128;

impl KernelTracker<'_> {
    /// `text` has the form `kind|process|name|arguments`, where trailing parts are optional.
    pub(super) fn handle_marker(&mut self, thread: Option<usize>, text: &[u8]) {
        let text = String::from_utf8_lossy(text.trim_ascii_end());
        let (kind, body) = split_first_part(&text);
        let (process, name_and_arguments) = split_first_part(body);
        let (name, arguments) = split_first_part(name_and_arguments);
        let format_async_key = || format!("{process}|{name_and_arguments}");

        let start = self.now;
        let labels = &self.writers.labels;
        let create_marker = |name: &str| OpenMarker { start, label: labels.label(name) };
        let host_markers = &mut self.model.hosts[self.host].markers;
        let thread_stack = thread.map(|thread| &mut self.model.threads[thread].open_markers);
        let (completed_marker, owner) = match (kind, thread_stack) {
            ("B", Some(stack)) if stack.len() < MAX_OPEN_SLICE_COUNT => {
                stack.push(create_marker(name));
                return;
            }
            ("S", _) if host_markers.async_slices.len() < MAX_OPEN_SLICE_COUNT => {
                host_markers.async_slices.insert(format_async_key(), create_marker(name));
                return;
            }
            ("B" | "S", _) => (None, None),
            ("E", stack) => (stack.and_then(Vec::pop), thread),
            ("F", _) => (host_markers.async_slices.remove(&format_async_key()), None),
            ("C", _) if let Some(value) = parse_counter_value(arguments) => {
                self.write_marker_counter(process, name, value);
                return;
            }
            ("I", _) if !name.is_empty() => (Some(create_marker(name)), thread),
            _ => (Some(create_marker(&text)), thread),
        };
        match completed_marker {
            Some(marker) => self.write_marker_span(owner, marker),
            None => self.count_anomaly(TraceAnomaly::UnmatchedMarker),
        }
    }

    fn write_marker_counter(&mut self, process: &str, name: &str, value: f64) {
        let counters = &mut self.model.hosts[self.host].markers.counters;
        let track = *counters
            .entry((process.into(), name.into()))
            .or_insert_with(|| self.writers.add_track());
        self.writers.counters.push(Counter { track, time: self.now, value });
    }

    fn write_marker_span(
        &mut self,
        thread: Option<usize>,
        OpenMarker { start, label }: OpenMarker,
    ) {
        let track = match thread {
            Some(thread) => &mut self.model.threads[thread].marker_track,
            None => &mut self.model.hosts[self.host].markers.track,
        };
        let track = *track.get_or_insert_with(|| self.writers.add_track());
        self.writers.spans.push(SpanRow {
            track,
            start,
            end: self.now,
            label,
            state: State::Activity,
        });
    }

    /// Ends the slices that are still open at the end of the current host's trace.
    pub(super) fn end_markers(&mut self) {
        let mut open_markers = Vec::new();
        for (index, thread) in self.model.threads.iter_mut().enumerate() {
            if thread.host == self.host {
                open_markers
                    .extend(thread.open_markers.drain(..).map(|marker| (Some(index), marker)));
            }
        }
        let async_slices = &mut self.model.hosts[self.host].markers.async_slices;
        open_markers.extend(async_slices.drain().map(|(_, marker)| (None, marker)));
        open_markers.sort_by_key(|&(thread, marker)| (thread, marker.start, marker.label.0));
        for (thread, marker) in open_markers {
            self.write_marker_span(thread, marker);
        }
    }
}

fn split_first_part(text: &str) -> (&str, &str) {
    text.split_once('|').unwrap_or((text, ""))
}

fn parse_counter_value(arguments: &str) -> Option<f64> {
    let (value, _) = split_first_part(arguments);
    value.parse::<f64>().ok().filter(|value| value.is_finite())
}
