//! Text search over spans and events.

use super::TimelineSlice;
use foldhash::HashMap;
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::TimeRange;
use runlens_table::query::Query;
use runlens_table::{Table, TableSource};

/// Maximum number of matches that a search of one timeline returns.
pub const MAX_SEARCH_HITS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SearchHit {
    /// Empty for an event.
    pub range: TimeRange,
    pub track: Option<usize>,
    /// For a span, the index of its lane and its index in that lane.
    pub span: Option<(usize, usize)>,
}

impl TimelineSlice<'_> {
    /// Returns the spans whose label contains `text` and the rows of `events` that match `text` as a
    /// table filter, sorted by start time.
    pub fn search(
        &self,
        events: Option<&Table>,
        text: &str,
        task_context: &TaskContext,
    ) -> Result<Vec<SearchHit>> {
        let substring = text.trim().to_lowercase();
        if substring.is_empty() {
            return Ok(Vec::new());
        }
        let mut hits = self.search_spans(&substring, task_context)?;
        if let Some(events) = events {
            hits.extend(self.search_events(events, text, task_context)?);
        }
        retain_earliest_hits(&mut hits);
        Ok(hits)
    }

    /// `substring` must be in lower case.
    fn search_spans(&self, substring: &str, task_context: &TaskContext) -> Result<Vec<SearchHit>> {
        let timeline = self.timeline;
        let mut hits = Vec::new();
        let mut is_match_by_label = HashMap::default();
        for &track in &timeline.order {
            for (lane_index, lane) in timeline.tracks[track].lanes.iter().enumerate() {
                task_context.check()?;
                let spans =
                    lane.find_overlapping_spans(self.range).map(|index| (index, lane.span(index)));
                let matches = spans.filter(|(_, span)| {
                    *is_match_by_label.entry(span.label).or_insert_with(|| {
                        timeline.get_label(span.label).to_lowercase().contains(substring)
                    })
                });
                hits.extend(matches.take(MAX_SEARCH_HITS).map(|(index, span)| SearchHit {
                    range: span.range(),
                    track: Some(track),
                    span: Some((lane_index, index)),
                }));
                if hits.len() > 4 * MAX_SEARCH_HITS {
                    retain_earliest_hits(&mut hits);
                }
            }
        }
        Ok(hits)
    }

    fn search_events(
        &self,
        events: &Table,
        filter: &str,
        task_context: &TaskContext,
    ) -> Result<Vec<SearchHit>> {
        let Some(time_column) = events.find_column("time") else { return Ok(Vec::new()) };
        let tracks = &self.timeline.tracks;
        let track_by_name: HashMap<_, _> =
            self.timeline.order.iter().rev().map(|&id| (&*tracks[id].name, id)).collect();
        let within = Some((time_column, self.range));
        let query = Query { filter: filter.into(), within, ..Query::default() };
        let mut hits = Vec::new();
        for row in query.run(events, task_context)?.iter().take(MAX_SEARCH_HITS) {
            let Some(time) = events.cell(row, time_column).as_int() else { continue };
            let track = events
                .get(row, "track")
                .as_int::<usize>()
                .filter(|&id| id < tracks.len())
                .or_else(|| track_by_name.get(events.get(row, "thread").as_text()?).copied());
            hits.push(SearchHit { range: TimeRange::new(time, time), track, span: None });
        }
        Ok(hits)
    }
}

fn retain_earliest_hits(hits: &mut Vec<SearchHit>) {
    hits.sort_by_key(|hit| hit.range.start);
    hits.truncate(MAX_SEARCH_HITS);
}
