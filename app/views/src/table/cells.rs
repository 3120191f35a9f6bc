//! Formatting, painting and column layout of table cells.

use crate::theme::Palette;
use crate::widgets::{paint_fitted_text, property_ui};
use crate::{colours, theme};
use egui::{Align2, Painter, Rect, Ui, vec2};
use runlens_plugin_api::Format;
use runlens_table::{Cell, TableSource, TimeAxis, format, get_column_title};

pub const PADDING: f32 = 8.0;
/// The widths of the ratio text and of the diverging bar beside it.
const RATIO_WIDTH: f32 = 56.0;
const DIVERGING_WIDTH: f32 = 110.0;
/// The ratio at which a diverging bar is clamped.
const MAX_BAR_RATIO: f64 = 1e4;

/// Formats and paints the cells of `table`, with timestamps relative to `axis`.
#[derive(Clone, Copy)]
pub struct CellFormatter<'a> {
    pub table: &'a dyn TableSource,
    pub axis: TimeAxis<'a>,
}

impl<'a> CellFormatter<'a> {
    fn get_column_unit(self, column: usize) -> &'a str {
        runlens_table::get_column_unit(&self.table.columns()[column], self.axis.unit)
    }

    fn get_unit(self, row: usize, column: usize) -> &'a str {
        self.table.get_row_unit(row, column).unwrap_or(self.get_column_unit(column))
    }

    pub fn get_title(self, column: usize) -> &'a str {
        get_column_title(&self.table.columns()[column])
    }

    /// Returns the column's title with its unit.
    pub fn format_header_tooltip(self, column: usize) -> String {
        match self.get_column_unit(column) {
            "" | "×" | "%" => self.get_title(column).into(),
            unit => format!("{}, in {unit}", self.get_title(column)),
        }
    }

    pub fn format_cell(self, row: usize, column: usize) -> String {
        runlens_table::format_cell(self.table, row, column, self.axis)
    }

    /// Formats a cell at full precision.
    pub fn format_exact(self, row: usize, column: usize) -> String {
        match self.table.cell(row, column) {
            Cell::Null => "No value".into(),
            cell => match cell.as_number() {
                Some(number) if self.table.columns()[column].format != Format::Id => {
                    format::exact(number, self.get_unit(row, column))
                }
                _ => cell.to_string(),
            },
        }
    }

    fn has_diverging_bar(self, column: usize) -> bool {
        let spec = &self.table.columns()[column];
        spec.bar && spec.unit == "×"
    }

    /// Returns the value that a cell's bar represents. For a ratio, that is its logarithm.
    pub fn get_bar_value(self, row: usize, column: usize) -> Option<f64> {
        let value = self.table.cell(row, column).as_f64();
        match self.table.get_change(row, column) {
            _ if self.table.columns()[column].change => value.map(f64::abs),
            _ if !self.has_diverging_bar(column) => value.filter(|&value| value > 0.0),
            Some(change) => Some(change.log_ratio),
            None => value.map(f64::ln),
        }
        .map(|size| {
            if self.has_diverging_bar(column) {
                size.clamp(-MAX_BAR_RATIO.ln(), MAX_BAR_RATIO.ln())
            } else {
                size
            }
        })
    }

    pub fn paint(
        self,
        painter: &Painter,
        rect: Rect,
        (row, column): (usize, usize),
        layout: &ColumnLayout,
        palette: &Palette,
    ) {
        let cell = self.table.cell(row, column);
        let change = self.table.get_change(row, column);
        let colour = match change {
            _ if cell == Cell::Null => palette.faint_text,
            Some(change) if change.is_notable => {
                colours::get_change_colour(change.direction, palette)
            }
            Some(_) => palette.faint_text,
            None if self.table.columns()[column].change => match cell.as_f64() {
                Some(difference)
                    if difference.abs() < 0.02 * layout.max_bar_value.unwrap_or(0.0) =>
                {
                    palette.faint_text
                }
                Some(difference) if difference > 0.0 => palette.worse,
                Some(difference) if difference < 0.0 => palette.better,
                _ => palette.text,
            },
            None => palette.text,
        };
        if self.has_diverging_bar(column)
            && let Some(max_bar_value) = layout.max_bar_value
        {
            let bar_area = rect.with_max_x(rect.right() - RATIO_WIDTH).shrink2(vec2(PADDING, 5.0));
            let fraction = self
                .get_bar_value(row, column)
                .map_or(0.0, |size| (size / max_bar_value).clamp(-1.0, 1.0));
            let ends = [0.0, fraction as f32]
                .map(|fraction| bar_area.center().x + fraction * bar_area.width().max(0.0) / 2.0);
            let bar = Rect::from_x_y_ranges(
                ends[0].min(ends[1])..=ends[0].max(ends[1]),
                bar_area.y_range(),
            );
            painter.rect_filled(
                bar,
                1.0,
                colour.gamma_multiply(if colour == palette.text { 0.5 } else { 0.8 }),
            );
            painter.vline(bar_area.center().x, rect.y_range(), palette.hairline());
        } else if let Some(fraction) = self
            .get_bar_value(row, column)
            .zip(layout.max_bar_value)
            .map(|(value, max_bar_value)| (value / max_bar_value).clamp(0.0, 1.0))
        {
            let bar = rect.shrink2(vec2(4.0, 3.0));
            painter.rect_filled(
                bar.with_min_x(bar.right() - bar.width() * fraction as f32),
                2.0,
                palette.selected,
            );
        }
        paint_fitted_text(
            painter,
            rect.shrink2(vec2(PADDING, 0.0)),
            layout.align,
            &self.format_cell(row, column),
            theme::BODY,
            colour,
        );
    }
}

/// Draws every value of `row` at full precision, with one line per field of a record.
pub fn row_ui(ui: &mut Ui, table: &dyn TableSource, row: usize, axis: TimeAxis) {
    const MAX_VALUE_BYTES: usize = 2000;
    let mut field_ui = |name: &str, value: String| {
        let value = &value[..value.floor_char_boundary(MAX_VALUE_BYTES)];
        property_ui(ui, name, value).on_hover_text(format!("{name}: {value}"));
    };
    let formatter = CellFormatter { table, axis };
    for column in 0..table.columns().len() {
        match table.cell(row, column) {
            Cell::Null => {}
            Cell::Record(record) => {
                for (name, value) in record.iter() {
                    field_ui(name, value.to_string());
                }
            }
            _ if table.columns()[column].format == Format::Time && axis.origin != 0 => {
                field_ui(
                    formatter.get_title(column),
                    format!("{} {}", formatter.format_cell(row, column), axis.unit),
                );
                field_ui("On the clock", formatter.format_exact(row, column))
            }
            _ => field_ui(formatter.get_title(column), formatter.format_exact(row, column)),
        }
    }
}

/// The width, alignment and bar scale of a displayed column.
#[derive(Debug, Clone, Copy)]
pub struct ColumnLayout {
    pub column: usize,
    pub width: f32,
    pub align: Align2,
    /// The value of a full bar, if the column has bars.
    pub max_bar_value: Option<f64>,
}

impl ColumnLayout {
    /// Narrows wide text columns if all columns then fit in `available_width`. Otherwise tries to
    /// fit the columns up to the first ratio column of a comparison.
    pub fn fit(layouts: &mut [Self], formatter: CellFormatter, available_width: f32) {
        let shrinkable_width = |layout: &Self| {
            if layout.align == Align2::LEFT_CENTER { (layout.width - 110.0).max(0.0) } else { 0.0 }
        };
        let excess = |layouts: &[Self]| {
            layouts.iter().map(|layout| layout.width).sum::<f32>() - available_width
        };
        let shrink_fraction =
            |layouts: &[Self]| excess(layouts) / layouts.iter().map(shrinkable_width).sum::<f32>();
        let fraction = shrink_fraction(layouts);
        let ratio_index =
            layouts.iter().position(|layout| formatter.has_diverging_bar(layout.column));
        if (0.0..=0.5).contains(&fraction) {
            for layout in layouts {
                layout.width = (layout.width - fraction * shrinkable_width(layout)).floor();
            }
        } else if let Some(ratio_index) = ratio_index
            && (0.0..=1.0).contains(&shrink_fraction(&layouts[..=ratio_index]))
        {
            // The first column identifies the rows, so it shrinks last.
            for column in (0..ratio_index).rev() {
                layouts[column].width -= excess(&layouts[..=ratio_index])
                    .ceil()
                    .clamp(0.0, shrinkable_width(&layouts[column]));
            }
        }
    }

    /// Sizes a column to fit its title and a sample of its rows.
    pub fn measure(
        formatter: CellFormatter,
        column: usize,
        max_bar_value: Option<f64>,
        painter: &Painter,
    ) -> Self {
        const SAMPLE_SIZE: usize = 40;
        const MAX_WIDTH: f32 = 420.0;
        /// Records vary too much in length for a sample to be representative.
        const RECORD_WIDTH: f32 = 1400.0;
        let row_count = formatter.table.rows();
        let sample = || {
            (0..row_count.min(SAMPLE_SIZE))
                .chain((0..row_count).rev().step_by((row_count / SAMPLE_SIZE).max(1)))
        };
        let longest_text = sample()
            .map(|row| formatter.format_cell(row, column))
            .max_by_key(|text| text.chars().count())
            .unwrap_or_default();
        let measure_text = |text: &str, font| {
            painter
                .layout_no_wrap(text.chars().take(100).collect(), font, Default::default())
                .size()
                .x
        };
        let width = (measure_text(&longest_text, theme::BODY) + 6.0)
            .max(measure_text(formatter.get_title(column), theme::strong_font(11.5)) + 12.0);
        let is_text = sample().any(|row| {
            matches!(
                formatter.table.cell(row, column),
                Cell::Text(_) | Cell::Bool(_) | Cell::Record(_)
            )
        });
        let align = if is_text { Align2::LEFT_CENTER } else { Align2::RIGHT_CENTER };
        let width = if formatter.table.find_record_column() == Some(column) {
            RECORD_WIDTH
        } else if formatter.has_diverging_bar(column) {
            RATIO_WIDTH + DIVERGING_WIDTH
        } else {
            (width + 2.0 * PADDING).min(MAX_WIDTH).ceil()
        };
        Self { column, width, align, max_bar_value }
    }
}
