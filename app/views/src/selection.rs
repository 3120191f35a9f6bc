//! The details pane: the selected span or row, or the totals of the selected range.

use crate::focus::{SelectionState, Source, SpanRef};
use crate::requests::Request;
use crate::table::{TableOptions, TableView, row_ui};
use crate::task::AsyncMemo;
use crate::widgets::{icon_button, property_ui};
use crate::{icons, requests, theme, widgets};
use egui::{RichText, Ui};
use runlens_plugin_api::schema::required_columns;
use runlens_plugin_api::{FlowKind, State, TimeRange, TrackKind};
use runlens_table::{Cell, TableSource, TimeAxis, format, get_column_title};
use runlens_timeline::{Timeline, get_state_title};
use std::sync::Arc;

/// The track kind to aggregate by. `None` aggregates by thread and CPU.
type Grouping = Option<TrackKind>;
type TotalsKey = (Vec<Source>, Option<TimeRange>, Grouping);

pub struct SelectionView {
    grouping: Grouping,
    totals: AsyncMemo<TotalsKey, Arc<dyn TableSource>>,
    table: TableView,
}

impl Default for SelectionView {
    fn default() -> Self {
        Self {
            grouping: Some(TrackKind::Thread),
            totals: AsyncMemo::default(),
            table: TableView::default(),
        }
    }
}

impl SelectionView {
    pub fn ui(&mut self, ui: &mut Ui, sources: &[Source], focus: &mut SelectionState) {
        let Some(unit) = sources.first().map(|source| &source.unit) else {
            return widgets::empty_state_ui(
                ui,
                icons::SELECTION,
                "There is no timeline to select from",
            );
        };
        widgets::toolbar_ui(
            ui,
            &mut (&mut self.grouping, &mut *focus),
            |ui, (grouping, focus)| buttons_ui(ui, grouping, focus),
            |ui, (_, focus)| caption_ui(ui, focus, unit),
        );
        if let Some(span) = &focus.span {
            return widgets::page(ui, |ui| span_ui(ui, span, unit));
        } else if let Some((table, row)) = &focus.row {
            let axis = TimeAxis { unit, origin: sources.first().map_or(0, |source| source.origin) };
            return widgets::page(ui, |ui| row_ui(ui, &**table, *row, axis));
        }
        self.totals_ui(ui, sources, focus, unit);
    }

    fn totals_ui(&mut self, ui: &mut Ui, sources: &[Source], focus: &SelectionState, unit: &str) {
        let count_items = |timeline: &Timeline| {
            self.grouping.map_or(timeline.span_count(), |_| timeline.tracks.len())
        };
        let item_count = sources.iter().map(|source| count_items(&source.timeline.0)).sum();
        self.totals.update(
            ui.ctx(),
            (sources.to_vec(), focus.range, self.grouping),
            item_count,
            |(sources, range, grouping), task_context| {
                let runs: Vec<_> = sources
                    .iter()
                    .map(|source| {
                        (
                            source.letter.as_str(),
                            &*source.timeline.0,
                            source.slice_within(*range).range,
                        )
                    })
                    .collect();
                Ok(Arc::new(match grouping {
                    Some(kind) => Timeline::compute_state_totals(&runs, *kind),
                    None => Timeline::compute_cpu_usage(&runs, task_context)?,
                }))
            },
        );
        if let Some(Ok(totals)) = self.totals.value() {
            let options = TableOptions {
                axis: TimeAxis { unit, origin: 0 },
                has_toolbar: false,
                when_empty: "Nothing runs or waits in this range",
                ..TableOptions::default()
            };
            self.table.ui(ui, totals, &options);
        }
    }
}

fn buttons_ui(ui: &mut Ui, grouping: &mut Grouping, focus: &mut SelectionState) {
    if focus.row.is_some() {
        if icon_button(ui, icons::X, "Deselect").clicked() {
            focus.row = None;
            focus.mark = None;
        }
        return;
    }
    if let Some(selected) = focus.get_selected_range() {
        if icon_button(ui, icons::X, "Deselect").clicked() {
            focus.deselect();
        }
        if icon_button(ui, icons::MAGNIFYING_GLASS_PLUS, "Zoom to the selection").clicked() {
            focus.zoom_to(selected);
        }
    }
    if focus.range.is_some()
        && icon_button(ui, icons::SCALES, "Keep the range as a run, to compare it").clicked()
    {
        requests::send(ui.ctx(), Request::KeepRange);
    }
    match focus.span.clone() {
        Some(span) => span_buttons_ui(ui, &span, focus),
        None => {
            ui.selectable_value(grouping, None, "By both");
            ui.selectable_value(grouping, Some(TrackKind::Cpu), "By core");
            ui.selectable_value(grouping, Some(TrackKind::Thread), "By thread");
        }
    }
}

fn caption_ui(ui: &mut Ui, focus: &SelectionState, unit: &str) {
    let caption = match (&focus.span, focus.range) {
        _ if focus.row.is_some() => "Row".into(),
        (Some(_), _) => "Span".into(),
        (None, Some(range)) => {
            format!("Range of {}", format::quantity(range.duration() as f64, unit))
        }
        (None, None) => "Whole run".into(),
    };
    let hint = focus.range.map_or(
        "Drag on the timeline to select a range, or click a span".into(),
        |range| {
            format!("From {} to {}", format::exact(range.start, ""), format::exact(range.end, unit))
        },
    );
    ui.label(RichText::new(caption).font(theme::strong_font(12.5))).on_hover_text(hint);
}

fn span_buttons_ui(ui: &mut Ui, span: &SpanRef, focus: &mut SelectionState) {
    if icon_button(ui, icons::SELECTION, "Turn into a range").clicked() {
        focus.select_range(span.range());
    }
    for (text, offset) in [("Next", 1), ("Previous", -1)] {
        if ui.add(egui::Button::new(text).frame_when_inactive(false)).clicked() {
            focus.select_span(span.offset_by(offset));
        }
    }
    if let Some(cause) = span.find_incoming_flow().and_then(|flow| span.find_span_at(flow.from))
        && ui.add(egui::Button::new("Go to cause").frame_when_inactive(false)).clicked()
    {
        focus.select_span(cause);
    }
}

/// Draws all properties of a span, for the details pane and the tooltip.
pub fn span_ui(ui: &mut Ui, span_ref: &SpanRef, unit: &str) {
    let timeline = &span_ref.timeline.0;
    let span = span_ref.span();
    let track = &timeline.tracks[span_ref.track];
    let label = timeline.get_label(span.label);
    let (heading, cpu_name) = match track.kind {
        TrackKind::Cpu => (label, Some(track.name.as_str())),
        TrackKind::Thread if span.state != State::Activity => {
            (track.name.as_str(), (span.state == State::Running).then_some(label))
        }
        _ => (label, None),
    };
    ui.label(RichText::new(heading).font(theme::strong_font(12.5)));
    match span.state {
        State::Activity => property_ui(ui, "Track", &track.name),
        state => property_ui(ui, "State", get_state_title(state)),
    };
    if let Some(cpu_name) = cpu_name {
        property_ui(ui, "On", cpu_name);
    } else if heading != label && ![span.state.word(), ""].contains(&label) {
        property_ui(ui, "Detail", label);
    }
    if let Some(flow) = span_ref.find_incoming_flow() {
        let name = match flow.kind {
            FlowKind::Wakeup => "Woken by",
            FlowKind::Message => "Message from",
            FlowKind::Spawn => "Started by",
        };
        property_ui(
            ui,
            name,
            timeline.tracks.get(flow.from.0.0 as usize).map_or("", |track| &track.name),
        );
    }
    let range = span_ref.range();
    for (name, time) in [("Duration", range.duration()), ("Start", range.start), ("End", range.end)]
    {
        property_ui(ui, name, &format::exact(time, unit));
    }
    let columns = timeline.get_span_table(span).columns().iter().enumerate();
    for (index, column) in
        columns.filter(|(_, column)| !required_columns("spans").contains(&column.name.as_str()))
    {
        let name = match (column.name.as_str(), span.state) {
            ("reason", State::Running) => "Left the core",
            ("reason", State::Runnable | State::Blocked) => "Since",
            _ => get_column_title(column),
        };
        let cell = timeline.get_span_table(span).cell(span.row as usize, index);
        if !matches!(cell, Cell::Null) {
            property_ui(
                ui,
                &format::capitalised(name),
                &format::format_number_cell(cell, &column.unit),
            );
        }
    }
}
