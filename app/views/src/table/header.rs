//! The header row. Clicking a title sorts, and dragging a column edge resizes.

use super::cells::{CellFormatter, ColumnLayout, PADDING};
use crate::theme::Palette;
use crate::widgets::paint_fitted_text;
use crate::{icons, theme};
use egui::{Align2, CursorIcon, Painter, Rect, Role, Sense, Ui, WidgetInfo, vec2};
use runlens_table::query::Sort;

pub const HEIGHT: f32 = 24.0;

/// `left` is the x coordinate of the first column, which is outside `header_rect` when scrolled.
pub fn header_ui(
    ui: &Ui,
    header_rect: Rect,
    mut left: f32,
    formatter: CellFormatter,
    layouts: &mut [ColumnLayout],
    sort: &mut Option<Sort>,
) {
    let painter = ui.painter_at(header_rect);
    let palette = Palette::from_ui(ui);
    painter.rect_filled(header_rect, 0.0, palette.raised);
    for layout in layouts {
        let column = layout.column;
        let rect = Rect::from_x_y_ranges(left..=left + layout.width, header_rect.y_range());
        left = rect.right();
        if !rect.intersects(header_rect) {
            continue;
        }
        let response = ui.interact(
            rect.shrink2(vec2(3.0, 0.0)).intersect(header_rect),
            ui.scope_id().with(("heading", column)),
            Sense::click(),
        );
        response.widget_info(|| {
            WidgetInfo::labeled(
                Role::ColumnHeader,
                true,
                format!("Sort by {}", formatter.get_title(column)),
            )
        });
        let is_text = layout.align == Align2::LEFT_CENTER;
        let column_sort = sort.filter(|sort| sort.column == column);
        // Numbers sort descending and text ascending. A second click reverses, and a third clears.
        if response.clicked() && formatter.table.find_record_column() != Some(column) {
            *sort = match column_sort {
                None => Some(Sort { column, descending: !is_text }),
                Some(sort) => {
                    (sort.descending != is_text).then_some(Sort { column, descending: is_text })
                }
            };
            ui.ctx().request_repaint();
        }
        let colour = if column_sort.is_some() || response.hovered() {
            palette.strong_text
        } else {
            palette.faint_text
        };
        let title_rect = paint_fitted_text(
            &painter,
            rect.shrink2(vec2(PADDING, 0.0)),
            layout.align,
            formatter.get_title(column),
            theme::strong_font(11.5),
            colour,
        );
        if let Some(Sort { descending, .. }) = column_sort {
            let position = if is_text {
                title_rect.right_center() + vec2(8.0, 0.0)
            } else {
                title_rect.left_center() - vec2(8.0, 0.0)
            };
            painter.text(
                position,
                Align2::CENTER_CENTER,
                if descending { icons::CARET_DOWN } else { icons::CARET_UP },
                theme::SMALL,
                colour,
            );
        }
        response.on_hover_text(formatter.format_header_tooltip(column));
        resize_handle_ui(ui, &painter, header_rect, rect, layout);
    }
}

/// Draws the draggable right edge of the column header at `rect`.
fn resize_handle_ui(
    ui: &Ui,
    painter: &Painter,
    header_rect: Rect,
    rect: Rect,
    layout: &mut ColumnLayout,
) {
    let handle_rect =
        Rect::from_x_y_ranges(rect.right() - 3.0..=rect.right() + 3.0, header_rect.y_range())
            .intersect(header_rect);
    let handle = ui
        .interact(handle_rect, ui.scope_id().with(("edge", layout.column)), Sense::DRAG)
        .on_hover_and_drag_cursor(CursorIcon::ResizeColumn);
    if let Some(position) = handle.interact_pointer_pos() {
        layout.width = (position.x - rect.left()).max(3.0 * PADDING);
    }
    painter.vline(rect.right(), header_rect.y_range().shrink(6.0), Palette::from_ui(ui).hairline());
}
