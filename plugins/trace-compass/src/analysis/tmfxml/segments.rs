//! The segments of all patterns: their table, their spans, and their statistics.

use super::timeline::TimelineBuilder;
use super::values::Interner;
use crate::tables::{SpanRow, Statistics};
use crate::tables::{append_statistics_columns, duration_column, format_duration, time_column};
use foldhash::HashMap;
use runlens_plugin_api::{
    Batch, Better, ColumnSpec, FieldsColumn, Histogram, Job, Label, Link, Metric, MetricInfo,
    Panel, Place, Result, Scalar, State, TimeRange, TrackId, TrackKind, Value, View,
};
use runlens_plugin_common::pipeline::Background;
use std::cmp::Reverse;
use std::thread::Scope;

pub const SEGMENTS_TABLE: &str = "segments";
pub const STATISTICS_TABLE: &str = "segment_stats";
pub const SEGMENT_TIME: &str = "time in segments";
const SEGMENTS_PER_BATCH: usize = 1 << 14;
const MAX_REPORT_LINES: usize = 15;

struct SegmentRow {
    start: i64,
    end: i64,
    name: Label,
}

pub struct Segments<'s> {
    table: Background<'s>,
    timeline: TimelineBuilder<'s>,
    /// Spans are clamped to this range, so that a timestamp from a field cannot extend the timeline.
    range: TimeRange,
    /// Track of the pattern that is running.
    track: TrackId,
    rows: Vec<SegmentRow>,
    fields: FieldsColumn,
    statistics: HashMap<Label, Statistics>,
    pub count: u64,
}

impl<'s> Segments<'s> {
    pub fn new(scope: &'s Scope<'s, '_>, job: &Job<'s>, range: TimeRange) -> Self {
        Self {
            table: Background::new(scope, job.writer(SEGMENTS_TABLE)),
            timeline: TimelineBuilder::new(scope, job),
            range,
            track: TrackId(0),
            rows: Vec::new(),
            fields: FieldsColumn::default(),
            statistics: HashMap::default(),
            count: 0,
        }
    }

    /// Creates the track for the segments that are added next.
    pub fn begin_pattern(&mut self, id: &str, title: &str) {
        let root = self.timeline.add_root(&format!("segments:{id}"), title);
        self.track = self.timeline.add_track(root, TrackKind::Group, "Segments");
    }

    /// Adds a field to the next segment.
    pub fn add_field(&mut self, name: Label, value: Scalar, interner: &Interner) {
        match value {
            Scalar::Null => {}
            Scalar::Int(int) => self.fields.push(name, Value::Int(int)),
            Scalar::Real(float) => self.fields.push(name, Value::Real(float)),
            Scalar::Text(label) => {
                self.fields.push(name, Value::Text(interner.resolve(label).as_bytes()))
            }
        }
    }

    pub fn add_segment(&mut self, start: i64, end: i64, name: Label) {
        self.rows.push(SegmentRow { start, end, name });
        self.fields.end_row();
        self.statistics.entry(name).or_default().add(start, end - start, name);
        self.count += 1;
        let [start, end] = [start, end].map(|time| time.clamp(self.range.start, self.range.end));
        self.timeline.spans.push(SpanRow {
            track: self.track,
            start,
            end,
            label: name,
            state: State::Activity,
        });
        if self.rows.len() == SEGMENTS_PER_BATCH || self.fields.byte_count() > 4 << 20 {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let fields = std::mem::take(&mut self.fields);
        self.table.write(move || {
            Batch::new()
                .with(ColumnSpec::new("name", "Name"), rows.iter().map(|row| row.name))
                .with(time_column("start", "Start"), rows.iter().map(|row| row.start))
                .with(time_column("end", "End"), rows.iter().map(|row| row.end))
                .with(
                    duration_column("duration_ns", "Duration"),
                    rows.iter().map(|row| row.end - row.start),
                )
                .with_fields(ColumnSpec::new("fields", "Fields"), fields)
        });
    }

    /// Writes the count and total duration of all segments, even if there are none.
    pub fn write_total_metrics(&self, job: &mut Job) -> Result<()> {
        let total_ns = self
            .statistics
            .values()
            .fold(0, |sum, statistics| statistics.total.saturating_add(sum));
        job.add(Metric::new(SEGMENTS_TABLE, self.count, ""))?;
        job.add(Metric::new(SEGMENT_TIME, total_ns, "ns").better(Better::Lower))?;
        for name in [SEGMENTS_TABLE, SEGMENT_TIME] {
            let mut info = MetricInfo::new(name);
            info.is_zero_if_absent = true;
            job.add(info)?;
        }
        Ok(())
    }

    /// Writes the statistics by segment name. Returns the timeline builder and the report's lines.
    pub fn finish(
        mut self,
        job: &mut Job,
        interner: &Interner,
    ) -> Result<(TimelineBuilder<'s>, Vec<String>)> {
        self.flush();
        self.table.finish()?;
        let mut rows = Vec::from_iter(self.statistics);
        rows.sort_by_key(|&(name, statistics)| (Reverse(statistics.total), interner.resolve(name)));
        let names =
            Batch::new().with(ColumnSpec::new("name", "Name"), rows.iter().map(|row| row.0));
        job.write(
            STATISTICS_TABLE,
            append_statistics_columns(names, rows.iter().map(|row| &row.1)),
        )?;
        let make_time_metric =
            |name, time: i64| Metric::new(name, time, "ns").better(Better::Lower);
        for (name, statistics) in &rows {
            let metrics = [
                Metric::new(SEGMENTS_TABLE, statistics.count, ""),
                make_time_metric(SEGMENT_TIME, statistics.total),
                make_time_metric("mean segment", statistics.mean().unwrap_or(0)),
                make_time_metric("longest segment", statistics.max),
            ];
            for metric in metrics {
                job.add(metric.scope(interner.resolve(*name)))?;
            }
        }
        let format_line = |cells: [String; 4], name: &str| {
            format!("{}  {name}", cells.map(|cell| format!("{cell:>10}")).join("  "))
        };
        let heading = rows
            .first()
            .map(|_| format_line(["Count", "Total", "Mean", "Longest"].map(Into::into), "Segment"));
        let lines = rows.iter().take(MAX_REPORT_LINES).map(|&(name, statistics)| {
            format_line(
                [
                    statistics.count.to_string(),
                    format_duration(statistics.total),
                    format_duration(statistics.mean().unwrap_or(0)),
                    format_duration(statistics.max),
                ],
                interner.resolve(name),
            )
        });
        Ok((self.timeline, heading.into_iter().chain(lines).collect()))
    }
}

pub fn add_panels(job: &mut Job, when_empty: &str) -> Result<()> {
    let histogram = Histogram {
        table: SEGMENTS_TABLE.into(),
        value: "duration_ns".into(),
        logarithmic: true,
        rows: "Segments".into(),
        pick: Some("name".into()),
        time: Some("start".into()),
        ..Histogram::default()
    };
    let mut add_panel = |id: &str, title: &str, view, time_column: &str, duration_column: &str| {
        let mut panel = Panel::new(id, title, Place::Below, view).when_empty(when_empty);
        panel.link.insert(Link::new(time_column)).duration = Some(duration_column.into());
        job.panel(panel)
    };
    let table = View::Table { table: SEGMENTS_TABLE.into(), time: Some("start".into()) };
    add_panel(SEGMENTS_TABLE, "Segments", table, "start", "duration_ns")?;
    add_panel(
        "segment-histogram",
        "Segment durations",
        View::Histogram(histogram),
        "start",
        "duration_ns",
    )?;
    add_panel(
        STATISTICS_TABLE,
        "Segment statistics",
        View::table(STATISTICS_TABLE),
        "max_time",
        "max_ns",
    )
}
