//! A waterfall chart with one row per step.

use super::get_title_and_unit;
use crate::theme::Palette;
use crate::widgets::{empty_state_ui, paint_fitted_name};
use crate::{icons, theme};
use egui::{Align2, Rect, Role, ScrollArea, Sense, Ui, WidgetInfo, vec2};
use runlens_table::{Cell, Table, TableSource, format};

const ROW_HEIGHT: f32 = 20.0;
const VALUE_WIDTH: f32 = 90.0;
const MAX_ROWS: usize = 5000;

#[derive(Clone, Copy)]
struct Step {
    start: f64,
    value: f64,
    is_total: bool,
}

pub fn waterfall_ui(ui: &mut Ui, table: &Table, when_empty: Option<&str>) {
    let read_step = |level: &mut f64, row: usize| {
        let value =
            table.get(row, "value").as_f64().filter(|value| value.is_finite()).unwrap_or(0.0);
        let is_total = table.get(row, "total") == Cell::Bool(true);
        let start = if is_total { 0.0 } else { *level };
        *level = start + value;
        Some(Step { start, value, is_total })
    };
    let steps: Vec<_> = (0..table.rows().min(MAX_ROWS)).scan(0.0, read_step).collect();
    if steps.is_empty() {
        return empty_state_ui(ui, icons::TRAY, when_empty.unwrap_or("There are no steps to show"));
    }
    let ends = steps.iter().map(|step| step.start + step.value);
    let min_level = ends.clone().fold(0.0, f64::min);
    let max_level = ends.fold(f64::MIN_POSITIVE, f64::max);
    let palette = Palette::from_ui(ui);
    let unit = get_title_and_unit(table, "value", "").1;
    ui.add_space(6.0);
    ui.spacing_mut().item_spacing.y = 0.0;
    ScrollArea::vertical().auto_shrink(false).show_rows(ui, ROW_HEIGHT, steps.len(), |ui, rows| {
        for row in rows {
            let Step { start, value, is_total } = steps[row];
            let name = table.get(row, "name").to_string();
            let (row_rect, response) =
                ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::hover());
            let value_text = format::quantity(value, unit);
            let (value_text, colour, text_colour) = match is_total {
                true => (value_text, palette.faint_text, palette.strong_text),
                false => (
                    format::add_plus_sign(value_text, value),
                    if value > 0.0 { palette.worse } else { palette.better },
                    palette.text,
                ),
            };
            response.widget_info(|| {
                WidgetInfo::labeled(Role::Label, true, format!("{name}: {value_text}"))
            });
            let (name_rect, rest) =
                row_rect.shrink2(vec2(8.0, 3.0)).split_left_right_at_fraction(0.35);
            let (value_rect, bar_rect) = rest.split_left_right_at_x(rest.left() + VALUE_WIDTH);
            let [start_x, end_x] = [start, start + value].map(|level| {
                bar_rect.left()
                    + bar_rect.width() * ((level - min_level) / (max_level - min_level)) as f32
            });
            paint_fitted_name(ui.painter(), name_rect, &name, theme::BODY, text_colour);
            ui.painter().text(
                value_rect.right_center() - vec2(10.0, 0.0),
                Align2::RIGHT_CENTER,
                &value_text,
                theme::BODY,
                text_colour,
            );
            ui.painter().rect_filled(
                Rect::from_x_y_ranges(
                    start_x.min(end_x)..=start_x.max(end_x).max(start_x.min(end_x) + 1.0),
                    bar_rect.y_range(),
                ),
                0.0,
                colour,
            );
            response.on_hover_text_at_pointer(format!("{name}\n{value_text}"));
        }
    });
}
