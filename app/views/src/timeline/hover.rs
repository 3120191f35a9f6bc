//! Hit testing of spans, and their tooltip.

use super::axis::Axis;
use super::rows::Row;
use super::{counters, lanes};
use crate::focus::{Source, SpanRef};
use crate::selection::span_ui;
use crate::theme;
use crate::widgets::property_ui;
use egui::{PopupAnchor, Response, RichText, Tooltip, Ui};
use runlens_plugin_api::{TimeRange, TrackKind};
use runlens_table::format;
use runlens_timeline::{Mark, Summary, get_state_title};

const HOVER_RADIUS_PIXELS: f64 = 3.0;

pub struct Hover {
    /// The nearest span, which a click selects.
    pub span: SpanRef,
    /// The summary under the pointer, if spans there are merged for drawing.
    merged: Option<Summary>,
}

impl Hover {
    pub fn find(sources: &[Source], row: Row, axis: &Axis, x: f32) -> Option<Self> {
        let source = &sources[row.source];
        let track = row.track?;
        let lane = source.timeline.0.tracks[track].lanes.get(row.lane)?;
        let time = (axis.x_to_time(x) as i64).saturating_add(source.origin);
        let mut merged = None;
        lane.emit_marks(
            TimeRange::new(time, time.saturating_add(1)),
            lanes::compute_bin_width(axis, lane, source.origin),
            |mark| match mark {
                Mark::Summary(summary)
                    if (summary.range.start..summary.range.end).contains(&time) =>
                {
                    merged = Some(summary.clone())
                }
                _ => {}
            },
        );
        let max_distance = merged
            .as_ref()
            .map_or((axis.time_per_pixel() * HOVER_RADIUS_PIXELS) as i64, |summary| {
                summary.range.duration()
            });
        let index = lane.find_nearest_span(time, max_distance)?;
        Some(Self { span: source.span(row.source, track, row.lane, index), merged })
    }

    /// Returns the name of the running thread, if the span is on a CPU track.
    pub fn get_thread_name(&self) -> Option<&str> {
        let timeline = &self.span.timeline.0;
        let is_thread =
            self.merged.is_none() && timeline.tracks[self.span.track].kind == TrackKind::Cpu;
        is_thread.then(|| timeline.get_label(self.span.span().label))
    }

    pub fn tooltip_ui(&self, ui: &mut Ui, unit: &str) {
        ui.set_width(250.0);
        let Some(summary) = &self.merged else { return span_ui(ui, &self.span, unit) };
        let timeline = &self.span.timeline.0;
        let duration = summary.range.duration() as f64;
        let title = format!(
            "{} spans in {}",
            format::exact(summary.spans.len() as u64, ""),
            format::quantity(duration, unit)
        );
        ui.label(RichText::new(title).font(theme::strong_font(12.5)));
        for &state in timeline.states.iter().filter(|&&state| summary.times.get_time(state) > 0) {
            property_ui(
                ui,
                get_state_title(state),
                &format::short(100.0 * summary.times.get_time(state) as f64 / duration, "%"),
            );
        }
        if let Some(label) = summary.get_dominant_label() {
            property_ui(ui, "Mostly", timeline.get_label(label));
        }
        ui.weak("Zoom in to see them one by one");
    }
}

/// The row and the span under the pointer.
pub struct PointerTarget<'a> {
    /// The response of the track area, which excludes the names.
    pub response: &'a Response,
    pub row: Option<Row>,
    pub hover: Option<Hover>,
}

impl PointerTarget<'_> {
    /// Returns the hovered span, unless the context menu is open.
    fn get_active_hover(&self) -> Option<&Hover> {
        if self.response.context_menu_opened() { None } else { self.hover.as_ref() }
    }

    /// Returns the source and the track of the hovered thread, if it has context menu items.
    pub fn find_menu_thread(&self, sources: &[Source]) -> Option<(Source, usize)> {
        let row = self.row?;
        let source = &sources[row.source];
        let timeline = &source.timeline.0;
        let thread_on_cpu = self.hover.as_ref().and_then(Hover::get_thread_name).and_then(|name| {
            timeline
                .iter_tracks_of_kind(TrackKind::Thread)
                .find(|&id| timeline.tracks[id].name == name)
        });
        let track = thread_on_cpu.or(row.track)?;
        let has_menu =
            timeline.tracks[track].kind == TrackKind::Thread && !source.thread_menu.is_empty();
        has_menu.then(|| (source.clone(), track))
    }

    /// Returns the name of the thread whose CPU span or track name is hovered.
    pub fn find_highlighted_thread<'a>(&'a self, sources: &'a [Source]) -> Option<&'a str> {
        if let Some(name) = self.get_active_hover().and_then(Hover::get_thread_name) {
            return Some(name);
        }
        let row = self.row?;
        let track = &sources[row.source].timeline.0.tracks[row.track?];
        (track.kind == TrackKind::Thread && !self.response.hovered()).then_some(&track.name)
    }

    /// Shows the tooltip of the hovered span or counter.
    pub fn tooltip_ui(&self, ui: &Ui, axis: &Axis, sources: &[Source]) {
        let create_tooltip = || {
            Tooltip::always_open(
                ui.ctx().clone(),
                ui.layer_id(),
                self.response.id,
                PopupAnchor::Pointer,
            )
            .gap(14.0)
        };
        if let Some(hover) = self.get_active_hover() {
            create_tooltip().show(|ui| hover.tooltip_ui(ui, &sources[0].unit));
        } else if let Some(row) = self.row
            && let Some(track_index) = row.track
            && let Some(pointer) = self.response.hover_pos()
        {
            let source = &sources[row.source];
            let track = &source.timeline.0.tracks[track_index];
            if let Some(time) = counters::find_hovered_time(axis, source, track, pointer.x) {
                create_tooltip().show(|ui| counters::tooltip_ui(ui, source, track, time));
            }
        }
    }
}
