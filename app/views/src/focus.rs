//! The selection state that the panels of a run, or of a comparison, share.

use crate::task::ArcByAddress;
use egui::Color32;
use runlens_plugin_api::{Flow, Link, TimeRange, TrackId};
use runlens_run::Run;
use runlens_run::workspace::Bookmark;
use runlens_table::{Cell, Table, TableSource};
use runlens_timeline::{Lane, Span, Timeline, TimelineSlice};
use std::sync::Arc;

/// A run's timeline, positioned on the shared time axis.
#[derive(Clone, PartialEq)]
pub struct Source {
    pub name: String,
    /// The run's letter in a comparison. Empty for a single run.
    pub letter: String,
    pub colour: Color32,
    pub unit: String,
    pub timeline: ArcByAddress<Timeline>,
    pub events: Option<ArcByAddress<Table>>,
    /// The run's range, in timeline timestamps.
    pub range: TimeRange,
    /// The timeline timestamp that maps to 0 on the shared axis.
    pub origin: i64,
    /// The parameter name and label of each item in a thread's context menu.
    pub thread_menu: Vec<(String, String)>,
}

impl Source {
    pub fn from_run(run: &Run, name: &str, letter: &str, colour: Color32) -> Option<Self> {
        let timeline = run.timeline.clone()?;
        let range = run.get_timeline_slice()?.range;
        Some(Self {
            name: name.into(),
            letter: letter.into(),
            colour,
            unit: run.get_axis_unit().into(),
            events: run.get_table("events").cloned().map(ArcByAddress),
            origin: run.spec.range.map_or(timeline.get_origin(), |_| range.start),
            timeline: ArcByAddress(timeline),
            range,
            thread_menu: (run.declared.iter())
                .filter_map(|param| Some((param.name.clone(), param.thread_menu.clone()?)))
                .collect(),
        })
    }

    /// Returns the end of the run on the shared axis.
    pub fn end(&self) -> i64 {
        self.range.end.saturating_sub(self.origin)
    }

    /// Returns the slice that overlaps `within` (on the shared axis), or the entire run for `None`.
    pub fn slice_within(&self, within: Option<TimeRange>) -> TimelineSlice<'_> {
        let requested = within.map_or(self.range, |range| range.shifted(self.origin));
        let start = requested.start.max(self.range.start);
        TimelineSlice {
            timeline: &self.timeline.0,
            range: TimeRange::new(start, requested.end.min(self.range.end).max(start)),
        }
    }

    /// Returns a reference to a span. `source` is the index of `self` among the displayed sources.
    pub fn span(&self, source: usize, track: usize, lane: usize, index: usize) -> SpanRef {
        SpanRef { timeline: self.timeline.clone(), source, origin: self.origin, track, lane, index }
    }
}

/// A reference to a span of a timeline.
#[derive(Clone, PartialEq)]
pub struct SpanRef {
    pub timeline: ArcByAddress<Timeline>,
    /// The index of the span's source among the displayed sources.
    pub source: usize,
    /// The [`Source::origin`] of that source.
    pub origin: i64,
    pub track: usize,
    pub lane: usize,
    pub index: usize,
}

impl SpanRef {
    pub fn lane(&self) -> &Lane {
        &self.timeline.0.tracks[self.track].lanes[self.lane]
    }

    pub fn span(&self) -> Span {
        self.lane().span(self.index)
    }

    /// Returns the span's range on the shared axis.
    pub fn range(&self) -> TimeRange {
        self.span().range().shifted(self.origin.saturating_neg())
    }

    /// Returns the flow that arrives at the span's start or, failing that, at its end.
    pub fn find_incoming_flow(&self) -> Option<Flow> {
        let flows = self.timeline.0.flows.as_ref()?;
        let range = self.span().range();
        let arriving =
            |time: i64| flows.iter_arriving_flows(TimeRange::new(time, time.saturating_add(1)));
        arriving(range.start)
            .chain(arriving(range.end))
            .find(|flow| flow.to.0.0 as usize == self.track)
    }

    /// Returns the first flow that originates in the span.
    pub fn find_outgoing_flow(&self) -> Option<Flow> {
        let mut touching =
            self.timeline.0.flows.as_ref()?.iter_track_flows(self.track, self.span().range());
        touching.find(|flow| flow.from.0.0 as usize == self.track)
    }

    /// Returns the span at a flow endpoint.
    pub fn find_span_at(&self, (track, time): (TrackId, i64)) -> Option<Self> {
        let track = track.0 as usize;
        let index = self.timeline.0.tracks.get(track)?.lanes.first()?.find_nearest_span(time, 1)?;
        Some(Self { track, lane: 0, index, ..self.clone() })
    }

    /// Returns the span `offset` positions away, clamped to the lane.
    pub fn offset_by(&self, offset: isize) -> Self {
        Self {
            index: self.index.saturating_add_signed(offset).min(self.lane().span_count() - 1),
            ..self.clone()
        }
    }
}

/// The visible range and the selection. All timestamps are on the shared axis.
#[derive(Clone, Default)]
pub struct SelectionState {
    /// The start and end of the visible range. `None` shows the entire timeline.
    pub view: Option<(f64, f64)>,
    /// The selected range, which filters the other panels.
    pub range: Option<TimeRange>,
    pub span: Option<SpanRef>,
    pub mark: Option<Mark>,
    /// The table and index of the selected row, from which `mark` is derived.
    pub row: Option<(Arc<dyn TableSource>, usize)>,
    pub subject: Subject,
    /// The timestamp of the last click on a timeline.
    pub clicked: Option<i64>,
    pub bookmarks: Vec<Bookmark>,
    /// The temporary bookmark, which the next temporary bookmark replaces.
    pub temporary_bookmark: Option<TimeRange>,
}

/// A timestamp and an optional `(source index, track index)`.
pub type Cursor = (i64, Option<(usize, usize)>);

/// The name of the most recently selected event or metric. Plots with a `pick` column show it.
pub type Subject = Option<String>;

/// The timeline location of a table row or a histogram bar.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mark {
    /// Has zero duration for an instant.
    pub range: TimeRange,
    /// `(source index, track index)`.
    pub track: Option<(usize, usize)>,
}

impl Mark {
    /// Returns the location of `row`, or `None` if it has no timestamp.
    pub fn from_row(
        table: &dyn TableSource,
        row: usize,
        link: &Link,
        source: &Source,
    ) -> Option<Self> {
        let cell = |column: &Option<String>| Some(table.get(row, column.as_ref()?));
        let start = table.get(row, &link.time).as_int::<i64>()?.checked_sub(source.origin)?;
        let duration = cell(&link.duration).and_then(Cell::as_int).unwrap_or(0).max(0);
        let track = cell(&link.track)
            .and_then(|name| Some((0, source.timeline.0.find_track(name.as_text()?)?)));
        Some(Self { range: TimeRange::new(start, start.saturating_add(duration)), track })
    }
}

impl SelectionState {
    /// Sets `subject` to the first string cell of `row`.
    pub fn set_subject_from_row(&mut self, table: &dyn TableSource, row: usize) {
        let text = (0..table.columns().len()).find_map(|column| table.cell(row, column).as_text());
        self.subject = text.map(Into::into);
    }

    pub fn deselect(&mut self) {
        self.range = None;
        self.span = None;
        self.mark = None;
        self.row = None;
        self.subject = None;
        self.clicked = None;
    }

    pub fn select_range(&mut self, range: TimeRange) {
        self.deselect();
        self.range = Some(range);
    }

    /// Pans, and zooms out if necessary, so that `range` is visible.
    pub fn reveal(&mut self, range: TimeRange) {
        let start = range.start as f64;
        let end = range.end as f64;
        if let Some((from, to)) = self.view.filter(|&(from, to)| start < from || end > to) {
            let half_width = (to - from).max(1.1 * (end - start)) / 2.0;
            self.view = Some((start.midpoint(end) - half_width, start.midpoint(end) + half_width));
        }
    }

    /// Zooms to `range`, with a 5% margin on each side.
    pub fn zoom_to(&mut self, range: TimeRange) {
        let margin = (range.duration() as f64 * 0.05).max(1.0);
        self.view = Some((range.start as f64 - margin, range.end as f64 + margin));
    }

    /// Selects `row` and brings `mark` into view.
    pub fn select_row(&mut self, table: Arc<dyn TableSource>, row: usize, mark: Option<Mark>) {
        self.span = None;
        self.mark = mark;
        self.row = Some((table, row));
        self.clicked = None;
        if let Some(mark) = mark {
            self.frame(mark.range);
        }
    }

    /// Brings `range` into view. A range with a duration fills half of the width.
    pub fn frame(&mut self, range: TimeRange) {
        match range.duration() as f64 / 2.0 {
            0.0 => self.reveal(range),
            margin => self.view = Some((range.start as f64 - margin, range.end as f64 + margin)),
        }
    }

    /// Selects a span and brings it into view.
    pub fn select_span(&mut self, span: SpanRef) {
        self.reveal(span.range());
        self.span = Some(span);
        self.mark = None;
        self.row = None;
        self.clicked = None;
    }

    /// Returns the location of the selected span or mark, to which other panels scroll.
    pub fn get_cursor(&self) -> Option<Cursor> {
        let span_cursor =
            self.span.as_ref().map(|span| (span.range().start, Some((span.source, span.track))));
        span_cursor.or(self.mark.map(|mark| (mark.range.start, mark.track)))
    }

    /// Returns the timestamp of the last click, the cursor or the range start, in that priority.
    pub fn get_selected_time(&self) -> Option<i64> {
        self.clicked
            .or(self.get_cursor().map(|(time, _)| time))
            .or(self.range.map(|range| range.start))
    }

    /// Returns the selected range, or else the range of the selected span.
    pub fn get_selected_range(&self) -> Option<TimeRange> {
        self.range.or(self.span.as_ref().map(SpanRef::range))
    }

    /// Clears the selected span if its timeline or origin no longer matches `sources`.
    pub fn clear_stale_selection(&mut self, sources: &[Source]) {
        self.span.take_if(|span| {
            sources.get(span.source).is_none_or(|source| {
                source.timeline != span.timeline || source.origin != span.origin
            })
        });
    }
}
