//! A heat map with labelled rows and columns. Only visible cells are visited.

use super::get_title_and_unit;
use crate::focus::Subject;
use crate::scroll::ScrollPane;
use crate::task::{ArcByAddress, AsyncMemo};
use crate::theme::Palette;
use crate::widgets::{empty_state_ui, paint_fitted_name};
use crate::{colours, icons, theme, widgets};
use egui::{Align2, Mesh, Rect, Response, RichText, Role, Sense, Ui, WidgetInfo, pos2, vec2};
use runlens_plugin_api::HeatMap;
use runlens_table::plot::Heat;
use runlens_table::{Table, TableSource, format, plot};
use std::ops::Range;
use std::sync::Arc;

const ROW_HEIGHT: f32 = 18.0;
const HEADER_HEIGHT: f32 = 20.0;
const MIN_CELL_WIDTH: f32 = 3.0;
const MAX_CELL_WIDTH: f32 = 140.0;
const MIN_LABELLED_CELL_WIDTH: f32 = 58.0;

#[derive(Default)]
pub struct HeatView {
    heat: AsyncMemo<(ArcByAddress<Table>, HeatMap), Heat>,
    filter: String,
    scroll: ScrollPane,
}

impl HeatView {
    /// Returns the table row of the cell clicked in this frame.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        table: &Arc<Table>,
        spec: &HeatMap,
        when_empty: Option<&str>,
        subject: &mut Subject,
    ) -> Option<usize> {
        let key = (ArcByAddress(table.clone()), spec.clone());
        self.heat.update(ui.ctx(), key, table.rows(), |(table, spec), task_context| {
            plot::build_heat_map(&*table.0, spec, task_context)
        });
        let heat = match self.heat.value() {
            Some(Ok(heat)) if !heat.rows.is_empty() => heat,
            Some(Ok(_)) => {
                empty_state_ui(
                    ui,
                    icons::TRAY,
                    when_empty.unwrap_or("There are no values to show"),
                );
                return None;
            }
            Some(Err(error)) => {
                empty_state_ui(ui, icons::WARNING, &error.to_string());
                return None;
            }
            None => return None,
        };
        let unit = get_title_and_unit(&**table, &spec.value, "").1;
        let scale_labels = match spec.is_scaled_by_row {
            true => ["0".into(), "the row's largest".into()],
            false => heat.extremes.map(|end| format::quantity(end, unit)),
        };
        widgets::toolbar_ui(
            ui,
            &mut self.filter,
            |ui, _| scale_ui(ui, scale_labels),
            |ui, filter| drop(widgets::filter_field_ui(ui, filter, "Find a row")),
        );
        let query = self.filter.trim().to_lowercase();
        let rows: Vec<_> = heat
            .rows
            .iter()
            .filter(|(name, _)| query.is_empty() || name.to_lowercase().contains(&query))
            .collect();

        let (area, response) =
            ui.allocate_exact_size(ui.available_size().max(vec2(80.0, 50.0)), Sense::click());
        response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Heat map"));
        let max_name_length =
            heat.rows.iter().take(200).map(|(name, _)| name.len()).max().unwrap_or(0);
        let names_width = (24.0 + 7.0 * max_name_length as f32).min(0.35 * area.width());
        let body = area.with_min_y(area.top() + HEADER_HEIGHT);
        let grid = body.with_min_x(body.left() + names_width);
        let cell_width = ((grid.width() - 12.0) / heat.columns.len() as f32)
            .clamp(MIN_CELL_WIDTH, MAX_CELL_WIDTH);
        let size = [
            f64::from(names_width) + heat.columns.len() as f64 * f64::from(cell_width),
            rows.len() as f64 * f64::from(ROW_HEIGHT),
        ];
        self.scroll.handle_wheel(ui, body, size);
        let heat_grid =
            HeatGrid { heat, spec, unit, area, body, grid, cell_width, scroll: self.scroll };
        heat_grid.paint_header(ui);
        let clicked_row = heat_grid.rows_ui(ui, &response, &rows, subject);
        self.scroll.bars_ui(ui, body, size);
        clicked_row
    }
}

/// `(column, value, table row)`, as in [`Heat::rows`].
type HeatCell = (usize, f64, usize);
/// A row's name and its cells, sorted by column.
type HeatRow = (String, Vec<HeatCell>);

/// The data and the layout of one repaint.
struct HeatGrid<'a> {
    heat: &'a Heat,
    spec: &'a HeatMap,
    unit: &'a str,
    area: Rect,
    /// `area` without the header.
    body: Rect,
    /// `body` without the row names.
    grid: Rect,
    cell_width: f32,
    scroll: ScrollPane,
}

impl HeatGrid<'_> {
    fn get_column_left(&self, column: usize) -> f32 {
        let offset = column as f64 * f64::from(self.cell_width) - self.scroll.x.offset;
        (self.grid.left() + offset as f32).round()
    }

    fn get_visible_columns(&self) -> Range<usize> {
        let first = (self.scroll.x.offset / f64::from(self.cell_width)) as usize;
        let count = 2 + (self.grid.width() / self.cell_width) as usize;
        first..self.heat.columns.len().min(first + count)
    }

    /// Returns the values at the two ends of the colour scale for a row with `cells`.
    fn get_colour_range(&self, cells: &[HeatCell]) -> [f64; 2] {
        if self.spec.is_scaled_by_row {
            [0.0, cells.iter().map(|&(_, value, _)| value).fold(0.0, f64::max)]
        } else {
            self.heat.extremes
        }
    }

    /// Paints the column names, skipping those that would overlap the previous one.
    fn paint_header(&self, ui: &Ui) {
        let painter = ui.painter_at(self.grid.with_min_y(self.area.top()));
        let colour = Palette::from_ui(ui).faint_text;
        let mut min_left = f32::MIN;
        for column in self.get_visible_columns() {
            let left = self.get_column_left(column);
            if left >= min_left {
                let position = pos2(left + 2.0, self.area.top() + HEADER_HEIGHT / 2.0);
                let name = &self.heat.columns[column];
                let text_rect =
                    painter.text(position, Align2::LEFT_CENTER, name, theme::SMALL, colour);
                min_left = text_rect.right() + 8.0;
            }
        }
    }

    /// Draws the visible `rows`. Returns the table row of the clicked cell.
    fn rows_ui(
        &self,
        ui: &Ui,
        response: &Response,
        rows: &[&HeatRow],
        subject: &mut Subject,
    ) -> Option<usize> {
        let Self { heat, unit, body, grid, cell_width, .. } = *self;
        let palette = Palette::from_ui(ui);
        let visible_columns = self.get_visible_columns();
        let name_painter = ui.painter_at(body);
        let painter = ui.painter_at(grid);
        let mut mesh = Mesh::default();
        let mut labels = Vec::new();
        let mut clicked_row = None;
        for (index, y) in self.scroll.y.iter_visible_rows(body, ROW_HEIGHT) {
            let Some((name, cells)) = rows.get(index) else { break };
            let row_rect = Rect::from_x_y_ranges(body.x_range(), y..=y + ROW_HEIGHT);
            let pointer = response.hover_pos().filter(|&position| {
                row_rect.with_max_y(row_rect.bottom() - 0.01).contains(position)
                    && body.contains(position)
            });
            if pointer.is_some() && response.clicked() {
                *subject = Some(name.clone());
                ui.ctx().request_repaint();
            }
            if subject.as_ref() == Some(name) {
                name_painter.rect_filled(row_rect, 0.0, palette.selected);
            }
            paint_fitted_name(
                &name_painter,
                row_rect.with_max_x(grid.left()).shrink2(vec2(8.0, 0.0)),
                name,
                theme::BODY,
                palette.text,
            );
            let [low, high] = self.get_colour_range(cells);
            let first_cell = cells.partition_point(|cell| cell.0 < visible_columns.start);
            for &(column, value, row) in
                cells[first_cell..].iter().take_while(|cell| cell.0 < visible_columns.end)
            {
                let x_range = self.get_column_left(column)..=self.get_column_left(column + 1);
                let rect = Rect::from_x_y_ranges(x_range, row_rect.y_range());
                let colour =
                    colours::get_heat_colour((value - low) / (high - low).max(f64::MIN_POSITIVE));
                mesh.add_colored_rect(
                    rect.shrink2(vec2(if cell_width > 8.0 { 0.5 } else { 0.0 }, 0.5)),
                    colour,
                );
                if cell_width >= MIN_LABELLED_CELL_WIDTH {
                    labels.push((
                        rect.center(),
                        format::short(value, unit),
                        colours::get_text_colour(colour),
                    ));
                }
                if pointer.is_some_and(|position| (rect.left()..rect.right()).contains(&position.x))
                {
                    clicked_row = response.clicked().then_some(row);
                    let text = format!(
                        "{name}\n{}: {}",
                        heat.columns[column],
                        format::exact(format::round_to_significant(value), unit)
                    );
                    response.clone().on_hover_text_at_pointer(text);
                }
            }
        }
        painter.add(mesh);
        for (position, text, colour) in labels {
            painter.text(position, Align2::CENTER_CENTER, text, theme::SMALL, colour);
        }
        clicked_row
    }
}

/// Draws the colour scale and its two labels in a right-to-left layout.
fn scale_ui(ui: &mut Ui, [low, high]: [String; 2]) {
    const STEP_COUNT: u8 = 32;
    ui.label(RichText::new(high).font(theme::SMALL).weak());
    let (bar, _) = ui.allocate_exact_size(vec2(2.0 * f32::from(STEP_COUNT), 8.0), Sense::hover());
    for step in 0..STEP_COUNT {
        let step_rect =
            Rect::from_min_size(bar.min + vec2(2.0 * f32::from(step), 0.0), vec2(2.0, 8.0));
        ui.painter().rect_filled(
            step_rect,
            0.0,
            colours::get_heat_colour(f64::from(step) / f64::from(STEP_COUNT - 1)),
        );
    }
    ui.label(RichText::new(low).font(theme::SMALL).weak());
}
