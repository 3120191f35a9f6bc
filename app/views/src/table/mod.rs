//! A table view with sorting, filtering and copying. Only visible rows are visited.

mod cells;
mod header;

pub use cells::row_ui;

use crate::requests::{Content, Request};
use crate::scroll::ScrollPane;
use crate::task::{ArcByAddress, AsyncMemo, Task};
use crate::theme::Palette;
use crate::widgets::{empty_state_ui, icon_button};
use crate::{icons, requests, theme, widgets};
use cells::{CellFormatter, ColumnLayout};
use egui::{Context, Key, Rect, Response, RichText, Role, Sense, Ui, WidgetInfo, vec2};
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::TimeRange;
use runlens_table::print::{Style, print};
use runlens_table::query::{Query, RowSelection, Sort};
use runlens_table::{Cell, TableSource, TimeAxis, format};
use std::ops::Range;
use std::sync::Arc;

const ROW_HEIGHT: f32 = 20.0;
/// Approximately the row limit of a spreadsheet.
const MAX_COPIED_ROWS: usize = 1_000_000;

pub struct TableOptions<'a> {
    pub axis: TimeAxis<'a>,
    /// A time column, and the range to which rows are restricted.
    pub within: Option<(usize, TimeRange)>,
    /// The time column by which the rows are ordered, if any.
    pub chronological: Option<usize>,
    /// A timestamp to scroll to whenever it changes. Requires `chronological`.
    pub cursor: Option<i64>,
    /// Columns that are copied but not shown.
    pub hidden: &'a [&'a str],
    /// Columns that are shown after all others.
    pub last: &'a [&'a str],
    pub has_toolbar: bool,
    pub when_empty: &'a str,
}

impl Default for TableOptions<'_> {
    fn default() -> Self {
        Self {
            axis: TimeAxis::default(),
            within: None,
            chronological: None,
            cursor: None,
            hidden: &[],
            last: &[],
            has_toolbar: true,
            when_empty: "This table has no rows",
        }
    }
}

/// The filtered and sorted rows of a table, with per-column statistics.
struct QueryResult {
    table: Arc<dyn TableSource>,
    rows: Arc<RowSelection>,
    /// For each column with bars, the value of a full bar.
    max_bar_values: Vec<Option<f64>>,
    /// For each column, whether all its cells are empty.
    is_blank: Vec<bool>,
}

#[derive(Default)]
pub struct TableView {
    filter: String,
    sort: Option<Sort>,
    query_result: AsyncMemo<(ArcByAddress<dyn TableSource>, Query), Arc<QueryResult>>,
    /// The result to which `layouts` and `selected` refer.
    current_result: Option<Arc<QueryResult>>,
    layouts: Vec<ColumnLayout>,
    scroll: ScrollPane,
    /// The anchor and the cursor of the selection, as positions in the filtered and sorted rows.
    selected: Option<(usize, usize)>,
    copy_task: Option<Task<String>>,
    /// The last value of `TableOptions::cursor` that was applied.
    synced_cursor: Option<i64>,
}

impl TableView {
    pub fn set_filter(&mut self, text: &str) {
        self.filter = text.into();
    }

    fn export(&self, context: &Context) {
        if let Some(result) = &self.current_result {
            let content = Content::Table(result.table.clone(), result.rows.clone());
            requests::send(context, Request::Export(content));
        }
    }

    /// Returns the row of `table` that the user selected in this frame.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        table: &Arc<dyn TableSource>,
        options: &TableOptions,
    ) -> Option<usize> {
        if let Some(Ok(text)) = Task::take_if_finished(&mut self.copy_task) {
            ui.ctx().copy_text(text);
        }
        if options.has_toolbar {
            self.toolbar_ui(ui, options);
        }
        self.sort.take_if(|sort| sort.column >= table.columns().len());
        let query = Query {
            filter: self.filter.clone(),
            axis: (options.axis.unit.into(), options.axis.origin),
            within: options.within,
            is_chronological: options
                .within
                .is_some_and(|(column, _)| Some(column) == options.chronological),
            sort: self.sort,
        };
        self.query_result.update(
            ui.ctx(),
            (ArcByAddress(table.clone()), query),
            table.rows(),
            run_query,
        );
        let outcome = self.query_result.value()?.as_ref();
        let result = outcome
            .inspect_err(|error| empty_state_ui(ui, icons::INFO, &error.to_string()))
            .ok()?
            .clone();
        let formatter = CellFormatter { table: &*result.table, axis: options.axis };
        self.set_current_result(ui, &result, formatter, options);
        if crate::picture::is_exporting(ui) {
            self.export(ui.ctx());
        }
        if result.rows.is_empty() {
            let message = match (result.table.rows(), self.filter.trim()) {
                (0, _) => options.when_empty,
                (_, "") => "No row lies in the selected range",
                (_, filter) if filter.contains(['<', '=', '>']) => {
                    "No row matches the filter. A test begins with the name of a column."
                }
                _ => "No row matches the filter",
            };
            empty_state_ui(ui, icons::TRAY, message);
            return None;
        }

        let (area, _) =
            ui.allocate_exact_size(ui.available_size().max(vec2(40.0, 50.0)), Sense::hover());
        let (header_rect, body) = area.split_top_bottom_at_y(area.top() + header::HEIGHT);
        let size = [
            self.layouts.iter().map(|layout| f64::from(layout.width)).sum(),
            result.rows.len() as f64 * f64::from(ROW_HEIGHT),
        ];
        let response = ui.interact(body, ui.scope_id().with("rows"), Sense::click());
        response.widget_info(|| WidgetInfo::labeled(Role::Table, true, "Rows"));
        let moved_to = self.handle_input(ui, &response, &result);
        self.scroll_to_cursor(&result, options, body.height());
        self.scroll.handle_wheel(ui, body, size);
        let left = area.left() - self.scroll.x.offset as f32;
        header::header_ui(ui, header_rect, left, formatter, &mut self.layouts, &mut self.sort);
        self.rows_ui(ui, &response, left, &result, formatter);
        self.scroll.bars_ui(ui, body, size);
        if self.query_result.is_pending() {
            widgets::paint_progress(
                ui.painter(),
                header_rect.with_max_y(header_rect.top() + 2.0),
                None,
                Palette::from_ui(ui),
            );
        }
        if !Arc::ptr_eq(&result.table, table) {
            return None;
        }
        moved_to.map(|position| result.rows.at(position))
    }

    /// Selects the first row at or after the cursor, unless the selected row has that timestamp.
    fn scroll_to_cursor(&mut self, result: &QueryResult, options: &TableOptions, height: f32) {
        if self.query_result.is_pending()
            || std::mem::replace(&mut self.synced_cursor, options.cursor) == options.cursor
        {
            return;
        }
        if self.sort.is_some() {
            return;
        }
        let Some((column, time)) = options.chronological.zip(options.cursor) else { return };
        let time_at = |position| result.table.cell(result.rows.at(position), column).as_int();
        if self.selected.is_none_or(|(_, position)| time_at(position) != Some(time)) {
            let position = result
                .rows
                .count_rows_before(&*result.table, column, time)
                .min(result.rows.len() - 1);
            self.selected = Some((position, position));
            self.scroll.y.offset =
                position as f64 * f64::from(ROW_HEIGHT) - f64::from(height / 3.0);
        }
    }

    /// Switches to a new query result. Column widths are kept while the table is unchanged.
    fn set_current_result(
        &mut self,
        ui: &Ui,
        result: &Arc<QueryResult>,
        formatter: CellFormatter,
        options: &TableOptions,
    ) {
        let previous = self.current_result.replace(result.clone());
        if previous.as_ref().is_some_and(|previous| Arc::ptr_eq(previous, result)) {
            return;
        }
        self.selected = None;
        self.synced_cursor = None;
        // The row count in the toolbar was drawn from the previous result.
        ui.ctx().request_repaint();
        if previous.is_some_and(|previous| Arc::ptr_eq(&previous.table, &result.table)) {
            self.scroll.y.offset = 0.0;
        } else {
            let columns = result.table.columns().iter().enumerate().filter(|(index, column)| {
                !options.hidden.contains(&column.name.as_str()) && !result.is_blank[*index]
            });
            self.layouts = columns
                .map(|(column, _)| {
                    ColumnLayout::measure(
                        formatter,
                        column,
                        result.max_bar_values[column],
                        ui.painter(),
                    )
                })
                .collect();
            self.layouts.sort_by_key(|layout| {
                options.last.contains(&&*result.table.columns()[layout.column].name)
            });
            ColumnLayout::fit(&mut self.layouts, formatter, ui.available_width() - 10.0);
        }
    }

    fn toolbar_ui(&mut self, ui: &mut Ui, options: &TableOptions) {
        let buttons_ui = |ui: &mut Ui, view: &mut Self| {
            if icon_button(ui, icons::COPY, "Copy the table as shown, up to a million rows")
                .clicked()
            {
                view.copy_rows(ui.ctx(), 0..usize::MAX);
            }
            if icon_button(ui, icons::EXPORT, "Export the table as shown…").clicked() {
                view.export(ui.ctx());
            }
        };
        widgets::toolbar_ui(ui, self, buttons_ui, |ui, view| {
            widgets::filter_field_ui(ui, &mut view.filter, "Filter rows").on_hover_text(
                "Text that a row must contain, or a test such as time>1.5M. Commas join several.",
            );
            let Some(result) = &view.current_result else { return };
            let format_count = |count: usize| format::exact(count as u64, "");
            let total = if result.rows.len() < result.table.rows() {
                format!(" of {}", format_count(result.table.rows()))
            } else {
                String::new()
            };
            let scope = if options.within.is_some() { " in the selected range" } else { "" };
            let noun = if result.table.rows() == 1 { "row" } else { "rows" };
            ui.label(
                RichText::new(format!("{}{total} {noun}{scope}", format_count(result.rows.len())))
                    .font(theme::SMALL)
                    .weak(),
            );
        });
    }

    /// Copies the rows at `positions` to the clipboard as TSV with a header.
    fn copy_rows(&mut self, context: &Context, positions: Range<usize>) {
        let Some(result) = self.current_result.clone() else { return };
        self.copy_task = Some(Task::spawn(context, move |_| {
            let positions =
                (positions.start..positions.end.min(result.rows.len())).take(MAX_COPIED_ROWS);
            let mut text = Vec::new();
            print(
                &*result.table,
                positions.map(|position| result.rows.at(position)),
                Style::Tsv,
                &mut text,
            )?;
            Ok(String::from_utf8_lossy_owned(text))
        }));
    }

    fn get_selected_positions(&self) -> Range<usize> {
        self.selected.map_or(0..0, |(anchor, cursor)| anchor.min(cursor)..anchor.max(cursor) + 1)
    }

    fn get_position_at(&self, body: Rect, y: f32) -> usize {
        ((self.scroll.y.offset + f64::from(y - body.top())) / f64::from(ROW_HEIGHT)) as usize
    }

    /// Handles clicks, keys and the context menu. Returns the newly selected position.
    fn handle_input(
        &mut self,
        ui: &Ui,
        response: &Response,
        result: &QueryResult,
    ) -> Option<usize> {
        let body = response.rect;
        let last = result.rows.len() - 1;
        let pointer_position = response
            .interact_pointer_pos()
            .map(|pointer| self.get_position_at(body, pointer.y))
            .filter(|&position| position <= last);
        let mut target = pointer_position.filter(|position| {
            response.clicked()
                || (response.secondary_clicked()
                    && !self.get_selected_positions().contains(position))
        });
        if response.clicked() {
            response.request_focus();
        }
        if response.has_focus() {
            let event_filter = egui::EventFilter { vertical_arrows: true, ..Default::default() };
            ui.memory_mut(|memory| memory.set_focus_lock_filter(response.id, event_filter));
            let cursor = self.selected.map_or(0, |(_, cursor)| cursor);
            let page = (body.height() / ROW_HEIGHT) as usize;
            let key_targets = [
                (Key::ArrowUp, cursor.saturating_sub(1)),
                (Key::ArrowDown, cursor + 1),
                (Key::PageUp, cursor.saturating_sub(page)),
                (Key::PageDown, cursor + page),
                (Key::Home, 0),
                (Key::End, last),
            ];
            target = target.or(key_targets
                .into_iter()
                .find(|&(key, _)| ui.input(|input| input.key_pressed(key)))
                .map(|(_, to)| to.min(last)));
            if self.selected.is_some()
                && ui.input(|input| input.events.contains(&egui::Event::Copy))
            {
                self.copy_rows(ui.ctx(), self.get_selected_positions());
            }
        }
        if let Some(position) = target {
            let anchor = match self.selected {
                Some((anchor, _)) if ui.input(|input| input.modifiers.shift) => anchor,
                _ => position,
            };
            self.selected = Some((anchor, position));
            self.scroll.y.reveal(
                position as f64 * f64::from(ROW_HEIGHT),
                ROW_HEIGHT,
                body.height(),
            );
        }
        response.context_menu(|ui| {
            for (text, positions) in [
                ("Copy the selected rows", self.get_selected_positions()),
                ("Copy the table", 0..usize::MAX),
            ] {
                if ui.add_enabled(!positions.is_empty(), egui::Button::new(text)).clicked() {
                    self.copy_rows(ui.ctx(), positions);
                }
            }
        });
        target
    }

    fn rows_ui(
        &self,
        ui: &Ui,
        response: &Response,
        left: f32,
        result: &QueryResult,
        formatter: CellFormatter,
    ) {
        let body = response.rect;
        let palette = Palette::from_ui(ui);
        let painter = ui.painter_at(body);
        let visible_rows = self
            .scroll
            .y
            .iter_visible_rows(body, ROW_HEIGHT)
            .take_while(|&(position, _)| position < result.rows.len());
        for (slot, (position, y)) in visible_rows.enumerate() {
            let row = result.rows.at(position);
            let rect = Rect::from_x_y_ranges(body.x_range(), y..=y + ROW_HEIGHT);
            let pointer =
                response.hover_pos().filter(|pointer| (y..y + ROW_HEIGHT).contains(&pointer.y));
            if self.get_selected_positions().contains(&position) {
                painter.rect_filled(rect, 0.0, palette.selected);
            } else if pointer.is_some() {
                painter.rect_filled(rect, 0.0, palette.raised);
            }
            let row_text = || {
                self.layouts
                    .iter()
                    .map(|layout| formatter.format_cell(row, layout.column))
                    .collect::<Vec<_>>()
                    .join(" | ")
            };
            let row_response =
                ui.interact(rect.intersect(body), response.id.with(slot), Sense::empty());
            row_response.widget_info(|| WidgetInfo::labeled(Role::Row, true, row_text()));
            let mut x = left;
            for layout in &self.layouts {
                let cell_rect = Rect::from_x_y_ranges(x..=x + layout.width, rect.y_range());
                x = cell_rect.right();
                if cell_rect.intersects(body) {
                    formatter.paint(&painter, cell_rect, (row, layout.column), layout, palette);
                }
                if !pointer.is_some_and(|pointer| cell_rect.contains(pointer)) {
                    continue;
                }
                let exact = formatter.format_exact(row, layout.column);
                if exact != formatter.format_cell(row, layout.column) || exact.len() > 40 {
                    response
                        .clone()
                        .on_hover_text_at_pointer(&exact[..exact.floor_char_boundary(2000)]);
                }
            }
        }
    }
}

fn run_query(
    (ArcByAddress(table), query): &(ArcByAddress<dyn TableSource>, Query),
    task_context: &TaskContext,
) -> Result<Arc<QueryResult>> {
    /// The approximate number of rows that are sampled to scale the bars.
    const SAMPLE_SIZE: usize = 50_000;
    let find_max_bar_value = |(column, spec): (usize, &runlens_plugin_api::ColumnSpec)| {
        let rows = (0..if spec.bar { table.rows() } else { 0 })
            .step_by((table.rows() / SAMPLE_SIZE).max(1));
        let formatter = CellFormatter { table: &**table, axis: TimeAxis::default() };
        let sizes = rows.filter_map(|row| formatter.get_bar_value(row, column)).map(f64::abs);
        // Enforce a minimum scale, so that a small ratio does not fill the bar.
        sizes.reduce(f64::max).map(|size| if spec.unit == "×" { size.max(1.0) } else { size })
    };
    let max_bar_values = table.columns().iter().enumerate().map(find_max_bar_value).collect();
    let is_blank = |column| {
        table.rows() <= SAMPLE_SIZE
            && (0..table.rows())
                .all(|row| matches!(table.cell(row, column), Cell::Null | Cell::Text("")))
    };
    let is_blank = (0..table.columns().len()).map(is_blank).collect();
    Ok(Arc::new(QueryResult {
        rows: Arc::new(query.run(&**table, task_context)?),
        table: table.clone(),
        max_bar_values,
        is_blank,
    }))
}
