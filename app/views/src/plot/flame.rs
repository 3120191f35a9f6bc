//! A flame graph with callers on top. Subtrees narrower than a pixel are skipped.

use super::get_title_and_unit;
use crate::scroll::ScrollPane;
use crate::task::{ArcByAddress, AsyncMemo};
use crate::theme::Palette;
use crate::widgets::{empty_state_ui, paint_fitted_name};
use crate::{colours, icons, theme, widgets};
use egui::{Color32, Rect, Response, RichText, Role, Sense, Ui, WidgetInfo, vec2};
use runlens_plugin_api::Flame;
use runlens_table::plot::{Flames, Frame};
use runlens_table::{Table, format, plot};
use std::sync::Arc;

const ROW_HEIGHT: f32 = 19.0;
const MIN_FRAME_WIDTH: f32 = 1.0;
const MIN_LABELLED_FRAME_WIDTH: f32 = 30.0;

struct Matches {
    /// Whether each entry of `Flames::names` matches the search.
    is_name_matched: Vec<bool>,
    /// The total weight of the stacks that contain a match.
    weight: f64,
}

#[derive(Default)]
pub struct FlameView {
    flames: AsyncMemo<(ArcByAddress<Table>, Flame), Arc<Flames>>,
    matches: AsyncMemo<(ArcByAddress<Flames>, String), Matches>,
    search: String,
    /// The flame graph and the index of the frame that fills the width.
    zoomed: Option<(ArcByAddress<Flames>, usize)>,
    scroll: ScrollPane,
    /// The number of rows in the previous repaint.
    depth: usize,
}

fn find_matches(flames: &Flames, search: &str) -> Matches {
    let search = search.trim().to_lowercase();
    let is_name_matched: Vec<_> =
        flames.names.iter().map(|name| name.to_lowercase().contains(&search)).collect();
    let mut index = 1;
    let mut weight = 0.0;
    while let Some(frame) = flames.frames.get(index) {
        if is_name_matched[frame.name] {
            weight += frame.totals[1];
            index = frame.end;
        } else {
            index += 1;
        }
    }
    Matches { is_name_matched, weight }
}

/// Returns orange for an increase and blue for a decrease, saturated by the relative change.
fn get_change_colour(frame: &Frame, palette: &Palette) -> Color32 {
    let [before, after] = frame.totals;
    let fraction = ((after - before) / before.max(after)) as f32;
    palette
        .hover
        .lerp_to_gamma(if fraction > 0.0 { palette.worse } else { palette.better }, fraction.abs())
}

fn format_tooltip(flames: &Flames, frame: &Frame, table: &Table, spec: &Flame) -> String {
    let format_line = |run_index: usize, column: &str| {
        let (title, unit) = get_title_and_unit(table, column, "");
        let total = frame.totals[run_index];
        let percentage = format::short(
            100.0 * total / flames.frames[0].totals[run_index].max(f64::MIN_POSITIVE),
            "%",
        );
        let title = if spec.base.is_some() { title } else { "With callees" };
        format!(
            "\n{title}: {} ({percentage}), itself {}",
            format::quantity(total, unit),
            format::quantity(frame.self_weights[run_index], unit)
        )
    };
    flames.names[frame.name].clone()
        + &spec.base.as_ref().map_or(String::new(), |base| format_line(0, base))
        + &format_line(1, "weight")
}

impl FlameView {
    pub fn ui(&mut self, ui: &mut Ui, table: &Arc<Table>, spec: &Flame, when_empty: Option<&str>) {
        let row_count = runlens_table::TableSource::rows(&**table);
        self.flames.update(
            ui.ctx(),
            (ArcByAddress(table.clone()), spec.clone()),
            row_count,
            |(table, spec), task_context| {
                plot::build_flame_graph(&*table.0, spec, task_context).map(Arc::new)
            },
        );
        let flames = match self.flames.value() {
            Some(Ok(flames)) if flames.frames[0].width() > 0.0 => flames.clone(),
            Some(Ok(_)) => {
                return empty_state_ui(
                    ui,
                    icons::TRAY,
                    when_empty.unwrap_or("There are no call stacks"),
                );
            }
            Some(Err(error)) => return empty_state_ui(ui, icons::WARNING, &error.to_string()),
            None => return,
        };
        self.matches.update(
            ui.ctx(),
            (ArcByAddress(flames.clone()), self.search.clone()),
            row_count,
            |(flames, search), _| Ok(find_matches(&flames.0, search)),
        );
        let matches = match self.matches.value() {
            Some(Ok(matches))
                if !self.search.trim().is_empty()
                    && matches.is_name_matched.len() == flames.names.len() =>
            {
                Some(matches)
            }
            _ => None,
        };
        let zoomed_index = match self.zoomed.take() {
            Some((ArcByAddress(zoomed_flames), index)) if Arc::ptr_eq(&zoomed_flames, &flames) => {
                index
            }
            _ => 0,
        };
        let mut graph = FlameGraph { flames: &flames, table, spec, matches, zoomed_index };
        graph.toolbar_ui(ui, &mut self.search);

        let (area, response) =
            ui.allocate_exact_size(ui.available_size().max(vec2(80.0, 40.0)), Sense::click());
        let root = &flames.frames[graph.zoomed_index];
        response.widget_info(|| {
            WidgetInfo::labeled(
                Role::Image,
                true,
                format!("Flame graph of {}", flames.names[root.name]),
            )
        });
        let size = [0.0, self.depth as f64 * f64::from(ROW_HEIGHT)];
        self.scroll.handle_wheel(ui, area, size);
        self.depth = graph.frames_ui(ui, area, &response, self.scroll.y.offset as f32);
        self.scroll.bars_ui(ui, area, size);
        self.zoomed = Some((ArcByAddress(flames.clone()), graph.zoomed_index));
    }
}

/// The inputs of one repaint.
struct FlameGraph<'a> {
    flames: &'a Flames,
    table: &'a Table,
    spec: &'a Flame,
    /// `None` if no search is active.
    matches: Option<&'a Matches>,
    /// The index of the frame that fills the width.
    zoomed_index: usize,
}

impl FlameGraph<'_> {
    fn toolbar_ui(&mut self, ui: &mut Ui, search: &mut String) {
        let Self { flames, spec, matches, .. } = *self;
        let palette = Palette::from_ui(ui);
        let legend_ui = |ui: &mut Ui, _: &mut String| {
            if spec.base.is_some() {
                ui.label(RichText::new("shrunk").color(palette.better));
                ui.label(RichText::new("grown").color(palette.worse));
            }
        };
        widgets::toolbar_ui(ui, search, legend_ui, |ui, search| {
            widgets::filter_field_ui(ui, search, "Find a function");
            if let Some(Matches { weight, .. }) = matches {
                ui.label(format!(
                    "{} of the stacks",
                    format::short(
                        100.0 * weight / flames.frames[0].totals[1].max(f64::MIN_POSITIVE),
                        "%"
                    )
                ));
            }
            if self.zoomed_index > 0 && ui.button("Zoom out").clicked() {
                self.zoomed_index = 0;
            }
        });
    }

    /// Paints the frames and zooms to a clicked one. Returns the number of rows.
    fn frames_ui(&mut self, ui: &Ui, area: Rect, response: &Response, scroll_offset: f32) -> usize {
        let Self { flames, table, spec, matches, .. } = *self;
        let root = &flames.frames[self.zoomed_index];
        let palette = Palette::from_ui(ui);
        let body = area.shrink2(vec2(8.0, 0.0));
        let painter = ui.painter_at(area);
        let weight_to_x = |weight: f64| {
            body.left()
                + body.width() * ((weight - root.start) / root.width()).clamp(0.0, 1.0) as f32
        };
        let mut next_index = 0;
        let mut row_count = 0;
        while let Some(frame) = flames.frames.get(next_index) {
            let y = body.top() + frame.depth as f32 * ROW_HEIGHT - scroll_offset;
            let rect = Rect::from_x_y_ranges(
                weight_to_x(frame.start)..=weight_to_x(frame.start + frame.width()),
                y..=y + ROW_HEIGHT,
            );
            let index = next_index;
            if rect.width() < MIN_FRAME_WIDTH {
                next_index = frame.end;
                continue;
            }
            next_index += 1;
            row_count = row_count.max(frame.depth + 1);
            if !rect.intersects(area) {
                continue;
            }
            let name = &flames.names[frame.name];
            let colour = match spec.base {
                _ if matches.is_some_and(|matches| !matches.is_name_matched[frame.name]) => {
                    palette.control
                }
                Some(_) if matches.is_none() => get_change_colour(frame, palette),
                _ if index == 0 => palette.hover,
                _ => colours::get_entity_colour(name, palette),
            };
            painter.rect_filled(rect.shrink2(vec2(0.25, 0.5)), 0.0, colour);
            if rect.width() >= MIN_LABELLED_FRAME_WIDTH {
                paint_fitted_name(
                    &painter,
                    rect.shrink2(vec2(4.0, 0.0)),
                    name,
                    theme::SMALL,
                    colours::get_text_colour(colour),
                );
            }
            if response.hover_pos().is_some_and(|pointer| rect.shrink(0.01).contains(pointer)) {
                response
                    .clone()
                    .on_hover_text_at_pointer(format_tooltip(flames, frame, table, spec));
                if response.clicked() {
                    self.zoomed_index = index;
                    ui.ctx().request_repaint();
                }
            }
        }
        row_count
    }
}
