//! Paints spans into one mesh. Spans too narrow to see are merged into per-state summaries.

use super::axis::Axis;
use crate::focus::Source;
use crate::theme::Palette;
use crate::{colours, theme};
use egui::{Align2, Color32, Mesh, Painter, Rangef, Rect, pos2};
use runlens_plugin_api::{State, TrackKind};
use runlens_timeline::{Lane, Mark, Span, Summary, Timeline};
use std::collections::HashMap;

/// Spans narrower than this are merged.
const BIN_PIXELS: f64 = 4.0;
/// The bin width in a dense lane, where narrow columns would look like noise.
const CROWDED_BIN_PIXELS: f64 = 14.0;
/// A lane is crowded if its spans in view have fewer pixels each than this.
const CROWDED_BELOW_PIXELS: f32 = 4.0;
const CHARACTER_WIDTH: f32 = 6.6;

/// Returns the width of a lane's bins, in time units.
pub fn compute_bin_width(axis: &Axis, lane: &Lane, origin: i64) -> i64 {
    let span_count = lane.find_overlapping_spans(axis.get_visible_range().shifted(origin)).len();
    let is_crowded = span_count as f32 * CROWDED_BELOW_PIXELS > axis.pixels.span();
    (axis.time_per_pixel() * if is_crowded { CROWDED_BIN_PIXELS } else { BIN_PIXELS }).ceil() as i64
}

/// Caches the label colours of a timeline. Threads are coloured by track key, which is stable
/// across runs.
#[derive(Default)]
pub struct LabelColours {
    by_label: HashMap<(u32, bool), Color32>,
    thread_by_name: Option<HashMap<String, usize>>,
}

/// The drawing state shared by all lanes of a frame.
pub struct Canvas<'a> {
    pub axis: Axis,
    pub palette: &'static Palette,
    /// The name of the thread to highlight on every CPU.
    pub highlight: Option<&'a str>,
    pub mesh: Mesh,
    pub labels: Vec<(egui::Pos2, String, Color32)>,
}

impl Canvas<'_> {
    pub fn paint(self, painter: &Painter) {
        painter.add(self.mesh);
        for (position, text, colour) in self.labels {
            painter.text(position, Align2::CENTER_CENTER, text, theme::SMALL, colour);
        }
    }
}

/// Paints one lane into its row.
pub struct LanePainter<'a, 'h> {
    canvas: &'a mut Canvas<'h>,
    colours: &'a mut LabelColours,
    timeline: &'a Timeline,
    origin: i64,
    kind: TrackKind,
    y: Rangef,
    /// For each state, the first vertex of its last rectangle. An adjacent rectangle of the same
    /// height and colour extends that one instead of adding vertices.
    last_rect_vertex: [Option<usize>; State::ALL.len()],
}

impl<'a, 'h> LanePainter<'a, 'h> {
    pub fn new(
        canvas: &'a mut Canvas<'h>,
        colours: &'a mut LabelColours,
        source: &'a Source,
        kind: TrackKind,
        row: Rangef,
    ) -> Self {
        let y = Rangef::new(row.min.round() + 2.0, row.max.round() - 2.0);
        Self {
            canvas,
            colours,
            timeline: &source.timeline.0,
            origin: source.origin,
            kind,
            y,
            last_rect_vertex: Default::default(),
        }
    }

    pub fn paint_lane(mut self, lane: &Lane) {
        let axis = self.canvas.axis;
        lane.emit_marks(
            axis.get_visible_range().shifted(self.origin),
            compute_bin_width(&axis, lane, self.origin),
            |mark| match mark {
                Mark::Span(span) => self.paint_span(span),
                Mark::Summary(summary) => self.paint_summary(summary),
            },
        );
    }

    fn to_x_range(&self, start: i64, end: i64) -> Rangef {
        // The offset makes the value positive, so the cast floors it, which is faster than `floor`.
        let snap = |time: i64| {
            (self.canvas.axis.time_to_x(time.wrapping_sub(self.origin)) + 16_384.5) as i32 as f32
                - 16_384.0
        };
        Rangef::new(snap(start), snap(end))
    }

    /// Returns `true` for activities, and for running spans on a CPU.
    fn is_coloured_by_label(&self, state: State) -> bool {
        state == State::Activity || (self.kind == TrackKind::Cpu && state == State::Running)
    }

    fn get_label_colour(&mut self, label: u32) -> Color32 {
        let palette = self.canvas.palette;
        let timeline = self.timeline;
        let LabelColours { by_label, thread_by_name } = &mut *self.colours;
        let colour = *by_label.entry((label, palette.is_dark)).or_insert_with(|| {
            if let Some(entry) = timeline.legend.iter().find(|entry| entry.label == label) {
                return theme::hex(entry.colour);
            }
            let named = |id: usize| (timeline.tracks[id].name.clone(), id);
            let thread = thread_by_name
                .get_or_insert_with(|| {
                    timeline.iter_tracks_of_kind(TrackKind::Thread).map(named).collect()
                })
                .get(timeline.get_label(label));
            colours::get_entity_colour(
                thread.map_or(timeline.get_label(label), |&id| &timeline.list_track_keys()[id]),
                palette,
            )
        });
        let is_other = |name| self.kind == TrackKind::Cpu && timeline.get_label(label) != name;
        if self.canvas.highlight.is_some_and(is_other) { self.dim_colour(colour) } else { colour }
    }

    fn dim_colour(&self, colour: Color32) -> Color32 {
        colour.lerp_to_gamma(self.canvas.palette.panel, 0.6)
    }

    fn paint_span(&mut self, span: Span) {
        let (state_colour, height_fraction) =
            colours::get_state_colour(span.state, self.canvas.palette);
        let is_coloured_by_label = self.is_coloured_by_label(span.state);
        let colour =
            if is_coloured_by_label { self.get_label_colour(span.label) } else { state_colour };
        let mut x = self.to_x_range(span.start, span.end);
        // Leave a 1-pixel gap after spans that are wide enough.
        x.max = if x.span() > 5.0 && height_fraction == 1.0 {
            x.max - 1.0
        } else {
            x.max.max(x.min + 1.0)
        };
        let top = self.y.max - (self.y.span() * height_fraction).round();
        self.canvas.mesh.add_colored_rect(Rect::from_x_y_ranges(x, top..=self.y.max), colour);
        let visible = x.intersection(self.canvas.axis.pixels);
        if height_fraction == 1.0
            && let Some(text) = fit_label(
                || self.timeline.get_label(span.label),
                visible.span(),
                is_coloured_by_label,
            )
        {
            self.canvas.labels.push((
                pos2(visible.center(), self.y.center()),
                text,
                colours::get_text_colour(colour),
            ));
        }
    }

    /// Paints a column of each state's fraction of the time, stacked from the bottom. A state with
    /// all of the time is as high as its spans, so summaries and spans line up.
    fn paint_summary(&mut self, summary: &Summary) {
        let x = self.to_x_range(summary.range.start, summary.range.end);
        let scale = self.y.span() / summary.range.duration().max(1) as f32;
        let mut bottom = self.y.max;
        let mut stacked = 0.0;
        for &state in self.timeline.states.iter() {
            let time = summary.times.get_time(state);
            if time <= 0 || state == State::Idle {
                continue;
            }
            let (state_colour, height_fraction) =
                colours::get_state_colour(state, self.canvas.palette);
            stacked += time as f32 * scale * height_fraction;
            let top =
                (self.y.max - (stacked + 0.5) as i32 as f32).min(self.y.max - 1.0).max(self.y.min);
            let colour = match self
                .is_coloured_by_label(state)
                .then(|| summary.get_dominant_label())
                .flatten()
            {
                Some(label) => self.get_label_colour(label),
                None if self.kind == TrackKind::Cpu && self.canvas.highlight.is_some() => {
                    self.dim_colour(state_colour)
                }
                None => state_colour,
            };
            if top < bottom {
                self.add_column(state, Rect::from_x_y_ranges(x, top..=bottom), colour);
            }
            bottom = top;
        }
    }

    fn add_column(&mut self, state: State, rect: Rect, colour: Color32) {
        let mesh = &mut self.canvas.mesh;
        if let Some([_, top, _, bottom]) =
            self.last_rect_vertex[state as usize].map(|first| &mut mesh.vertices[first..first + 4])
            && (top.pos, bottom.pos, top.color) == (rect.left_top(), rect.left_bottom(), colour)
        {
            (top.pos.x, bottom.pos.x) = (rect.right(), rect.right());
        } else {
            self.last_rect_vertex[state as usize] = Some(mesh.vertices.len());
            mesh.add_colored_rect(rect, colour);
        }
    }
}

/// Shortens `label` to fit `width`. From `host: name 123`, drops the host and then the number. A
/// single word that ends in a digit is truncated at the start, since such names differ at the end.
fn fit_label<'a>(
    label: impl FnOnce() -> &'a str,
    width: f32,
    can_truncate: bool,
) -> Option<String> {
    let max_characters = ((width - 6.0) / CHARACTER_WIDTH) as usize;
    let label = (max_characters >= 1).then(label)?;
    let fits = |text: &&str| text.chars().nth(max_characters).is_none();
    let can_truncate = can_truncate && max_characters >= 4;
    let local = label.split_once(": ").map_or(label, |(_, local)| local);
    let name =
        local.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(' ').unwrap_or(local);
    match [label, local, name].into_iter().take(if can_truncate { 3 } else { 1 }).find(fits) {
        Some(text) => Some(text.into()),
        None if !can_truncate => None,
        None if name == label && label.ends_with(|c: char| c.is_ascii_digit()) => label
            .char_indices()
            .nth_back(max_characters - 2)
            .map(|(offset, _)| format!("…{}", &label[offset..])),
        None => Some(name.chars().take(max_characters - 1).chain(['…']).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_label_keeps_numeric_suffix() {
        let fit = |characters: f32, can_truncate| {
            fit_label(|| "W0.T872805", 7.0 + characters * CHARACTER_WIDTH, can_truncate)
        };
        assert_eq!(fit(10.0, true).as_deref(), Some("W0.T872805"));
        assert_eq!(fit(5.0, true).as_deref(), Some("…2805"));
        assert_eq!((fit(5.0, false), fit(3.0, true)), (None, None));
    }

    #[test]
    fn fit_label_drops_host_then_thread_id() {
        let fit = |characters: f32| {
            fit_label(|| "vm: server 410", 7.0 + characters * CHARACTER_WIDTH, true).unwrap()
        };
        assert_eq!(
            [14.0, 13.0, 9.0, 5.0].map(fit),
            ["vm: server 410", "server 410", "server", "serv…"]
        );
    }
}
