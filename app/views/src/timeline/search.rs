//! Search across spans and events.

use super::axis::Axis;
use crate::focus::{Mark, SelectionState, Source};
use crate::task::AsyncMemo;
use crate::theme::Palette;
use crate::widgets::icon_button;
use crate::{icons, theme, widgets};
use egui::{Key, Painter, Rangef, RichText, Stroke, Ui};
use runlens_base::{Result, TaskContext};
use runlens_table::{TableSource, format};
use runlens_timeline::{MAX_SEARCH_HITS, SearchHit};

#[derive(Clone, Copy)]
struct Match {
    /// The start of the hit on the shared axis.
    time: i64,
    source_index: usize,
    hit: SearchHit,
}

#[derive(Default)]
pub struct Search {
    pub text: String,
    pub should_focus: bool,
    /// Sorted by time.
    matches: AsyncMemo<(Vec<Source>, String), Vec<Match>>,
    current_index: Option<usize>,
    /// A step to the next (1) or previous (-1) match, deferred until the search finishes.
    pending_step: Option<isize>,
}

impl Search {
    fn get_matches(&self) -> &[Match] {
        self.matches.value().and_then(|hits| hits.as_deref().ok()).unwrap_or_default()
    }

    /// Returns the index of the current match among the matches of its run.
    pub fn get_index_in_run(&self) -> Option<usize> {
        let (current, earlier) = self.get_matches().get(..=self.current_index?)?.split_last()?;
        Some(earlier.iter().filter(|other| other.source_index == current.source_index).count())
    }

    pub fn ui(&mut self, ui: &mut Ui, sources: &[Source], focus: &mut SelectionState) {
        let field = widgets::filter_field_ui(ui, &mut self.text, "Search the timeline")
            .on_hover_text(
                "Text in a span's label or in an event, or a test of a field such as next_pid=42",
            );
        let (is_enter, is_backward) =
            ui.input(|input| (input.key_pressed(Key::Enter), input.modifiers.shift));
        let is_entered = is_enter && field.lost_focus();
        if std::mem::take(&mut self.should_focus) || is_entered {
            field.request_focus();
        }
        if field.changed() {
            self.current_index = None;
        }
        if is_entered {
            self.pending_step = Some(if is_backward { -1 } else { 1 });
        }
        let text = self.text.trim();
        let count_items = |source: &Source| {
            source.timeline.0.span_count()
                + source.events.as_ref().map_or(0, |events| events.0.rows())
        };
        let item_count = if text.is_empty() { 0 } else { sources.iter().map(count_items).sum() };
        self.matches.update(
            ui.ctx(),
            (sources.to_vec(), text.into()),
            item_count,
            |(sources, text), task_context| find_matches(sources, text, task_context),
        );
        if text.is_empty() {
            self.current_index = None;
            self.pending_step = None;
            return;
        }
        for (icon, name, step) in
            [(icons::CARET_UP, "Previous match", -1), (icons::CARET_DOWN, "Next match", 1)]
        {
            if icon_button(ui, icon, name).clicked() {
                self.pending_step = Some(step);
            }
        }
        if !self.matches.is_pending()
            && let Some(step) = self.pending_step.take()
        {
            self.step_to_match(step, sources, focus);
        }
        ui.label(RichText::new(self.format_status()).font(theme::SMALL).weak());
    }

    /// Selects the next (`step` 1) or previous (`step` -1) match, wrapping around.
    fn step_to_match(&mut self, step: isize, sources: &[Source], focus: &mut SelectionState) {
        let count = self.get_matches().len();
        if count == 0 {
            return;
        }
        let new_index = self.current_index.map_or(step.min(0), |index| index as isize + step);
        let new_index = new_index.rem_euclid(count as isize) as usize;
        let Match { source_index: index, hit, .. } = self.get_matches()[new_index];
        self.current_index = Some(new_index);
        focus.deselect();
        let range = hit.range.shifted(sources[index].origin.saturating_neg());
        focus.span = hit
            .track
            .zip(hit.span)
            .map(|(track, (lane, span))| sources[index].span(index, track, lane, span));
        focus.mark = focus
            .span
            .is_none()
            .then_some(Mark { range, track: hit.track.map(|track| (index, track)) });
        focus.reveal(range);
    }

    fn format_status(&self) -> String {
        let count = self.get_matches().len();
        // At the limit, the count is a lower bound.
        let suffix = if count >= MAX_SEARCH_HITS { "+" } else { "" };
        match (self.matches.value(), self.current_index.filter(|&index| index < count)) {
            _ if self.matches.is_pending() => "Searching…".into(),
            (Some(Err(error)), _) => error.to_string(),
            (_, Some(current_index)) => {
                format!("{} of {}{suffix}", current_index + 1, format::exact(count as u64, ""))
            }
            (_, None) => format!("{}{suffix} found", format::exact(count as u64, "")),
        }
    }

    /// Paints a tick on the ruler for each visible match, at most one per 2 pixels.
    pub fn paint(&self, painter: &Painter, axis: &Axis, ticks: Rangef, palette: &Palette) {
        let mut remaining = self.get_matches();
        let mut min_time = axis.start;
        loop {
            let skipped_count =
                remaining.partition_point(|search_match| (search_match.time as f64) < min_time);
            let Some((&Match { time, .. }, rest)) = remaining[skipped_count..].split_first() else {
                break;
            };
            if time as f64 > axis.end {
                break;
            }
            painter.vline(axis.time_to_x(time), ticks, Stroke::new(1.5, palette.warning));
            remaining = rest;
            min_time = time as f64 + 2.0 * axis.time_per_pixel();
        }
    }
}

/// Returns the matches of `text` in all `sources`, sorted by time.
fn find_matches(sources: &[Source], text: &str, task_context: &TaskContext) -> Result<Vec<Match>> {
    let mut matches = Vec::new();
    for (source_index, source) in sources.iter().enumerate() {
        let events = source.events.as_ref().map(|events| &*events.0);
        for hit in source.slice_within(None).search(events, text, task_context)? {
            let time = hit.range.start.saturating_sub(source.origin);
            matches.push(Match { time, source_index, hit });
        }
    }
    matches.sort_by_key(|search_match| search_match.time);
    Ok(matches)
}
