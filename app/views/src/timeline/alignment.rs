//! Aligns the timelines of several runs at a common point.

use super::search::Search;
use crate::focus::{SelectionState, Source, SpanRef};
use crate::widgets;
use egui::{Button, Ui};
use runlens_base::{Result, TaskContext};
use runlens_run::workspace::Alignment;

/// The origin of each source, and the names of the sources that have no alignment point. Those
/// keep their default origin.
pub type Origins = (Vec<i64>, Vec<String>);

pub fn compute_origins(
    sources: &[Source],
    alignment: &Alignment,
    task_context: &TaskContext,
) -> Result<Origins> {
    let timestamps: Vec<_> = sources
        .iter()
        .map(|source| find_alignment_point(source, &sources[0], alignment, task_context))
        .collect::<Result<_>>()?;
    let pairs = || sources.iter().zip(&timestamps);
    let max_offset = pairs()
        .filter_map(|(source, timestamp)| Some(timestamp.as_ref()?.saturating_sub(source.origin)))
        .max()
        .unwrap_or(0);
    let origins = pairs().map(|(source, timestamp)| {
        timestamp.map_or(source.origin, |timestamp| timestamp.saturating_sub(max_offset))
    });
    Ok((
        origins.collect(),
        pairs()
            .filter(|(_, timestamp)| timestamp.is_none())
            .map(|(source, _)| source.name.clone())
            .collect(),
    ))
}

/// Returns the timestamp in `source` that `alignment` refers to, if there is one.
fn find_alignment_point(
    source: &Source,
    baseline: &Source,
    alignment: &Alignment,
    task_context: &TaskContext,
) -> Result<Option<i64>> {
    let (text, role, index) = match alignment {
        Alignment::Start => return Ok(Some(source.origin)),
        Alignment::End => return Ok(Some(source.range.end)),
        Alignment::Match { text, role, index } => (text, role, *index),
    };
    let baseline_timeline = &baseline.timeline.0;
    let timeline = &source.timeline.0;
    let find_track = |timeline: &runlens_timeline::Timeline| {
        timeline.list_track_keys().iter().position(|key| Some(key) == role.as_ref())
    };
    let track = find_track(timeline)
        .or_else(|| baseline_timeline.match_tracks(timeline)[find_track(baseline_timeline)?]);
    let events =
        if role.is_none() { source.events.as_ref().map(|events| &*events.0) } else { None };
    let hits = source.slice_within(None).search(events, text, task_context)?.into_iter();
    Ok(hits
        .filter(|hit| role.is_none() || hit.track == track)
        .nth(index)
        .map(|hit| hit.range.start))
}

/// Returns the alignment at `span`, identified by its label and its occurrence on its track.
fn align_at_span(span: &SpanRef, source: &Source) -> Alignment {
    let timeline = &span.timeline.0;
    let text = timeline.get_label(span.span().label);
    let matches_text =
        |label| timeline.get_label(label).to_lowercase().contains(&text.to_lowercase());
    let earlier_spans = timeline.tracks[span.track].lanes.iter().flat_map(|lane| {
        lane.find_overlapping_spans(source.range)
            .map(|index| lane.span(index))
            .take_while(|candidate| candidate.start < span.span().start)
    });
    let index = earlier_spans.filter(|candidate| matches_text(candidate.label)).count();
    Alignment::Match {
        text: text.into(),
        role: Some(timeline.list_track_keys()[span.track].clone()),
        index,
    }
}

pub fn menu_ui(
    ui: &mut Ui,
    alignment: &mut Alignment,
    search: &Search,
    sources: &[Source],
    focus: &SelectionState,
) {
    let current = match alignment {
        Alignment::Start => "Aligned at the start".into(),
        Alignment::End => "Aligned at the end".into(),
        Alignment::Match { text, index, .. } => format!("Aligned at {text} no. {}", *index + 1),
    };
    let list = widgets::create_drop_down("alignment", &current).width(150.0).truncate().show_ui(
        ui,
        |ui| {
            ui.selectable_value(alignment, Alignment::Start, "At the start");
            ui.selectable_value(alignment, Alignment::End, "At the end");
            let text = search.text.trim();
            let search_button = ui
                .add_enabled(!text.is_empty(), Button::selectable(false, "At the search's match"));
            if search_button.on_disabled_hover_text("Search for an event or a span first").clicked()
            {
                *alignment = Alignment::Match {
                    text: text.into(),
                    role: None,
                    index: search.get_index_in_run().unwrap_or(0),
                };
            }
            let span_button = ui.add_enabled(
                focus.span.is_some(),
                Button::selectable(false, "At the selected span"),
            );
            if let Some(span) = &focus.span
                && span_button.on_disabled_hover_text("Click a span first").clicked()
            {
                *alignment = align_at_span(span, &sources[span.source]);
            }
        },
    );
    list.response.accessible_name("Alignment");
}
