//! A read-only monospace text view, used for reports.

use crate::scroll::ScrollPane;
use crate::task::Task;
use crate::theme::{PADDING, Palette};
use crate::{icons, theme, widgets};
use egui::{Align2, Role, Sense, Ui, WidgetInfo, pos2};
use runlens_table::{Table, TableSource};
use std::sync::Arc;

const LINE_HEIGHT: f32 = 16.0;

#[derive(Default)]
pub struct TextView {
    scroll: ScrollPane,
    /// The length in bytes of the longest line displayed so far.
    max_line_length: usize,
    copy_task: Option<Task<String>>,
}

impl TextView {
    pub fn ui(&mut self, ui: &mut Ui, lines: &Arc<Table>) {
        fn get_line(lines: &Table, row: usize) -> &str {
            lines.get(row, "text").as_text().unwrap_or_default()
        }
        if let Some(Ok(text)) = Task::take_if_finished(&mut self.copy_task) {
            ui.ctx().copy_text(text);
        }
        let copy_button_ui = |ui: &mut Ui, copy_task: &mut Option<Task<String>>| {
            if widgets::icon_button(ui, icons::COPY, "Copy the text").clicked() {
                let lines = lines.clone();
                *copy_task = Some(Task::spawn(ui.ctx(), move |_| {
                    Ok((0..lines.rows()).flat_map(|row| [get_line(&lines, row), "\n"]).collect())
                }));
            }
        };
        widgets::toolbar_ui(ui, &mut self.copy_task, copy_button_ui, |ui, _| {
            ui.weak(format!("{} lines", lines.rows()));
        });

        let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::hover());
        let painter = ui.painter_at(area);
        let glyph_width = ui.fonts_mut(|fonts| fonts.glyph_width(&theme::MONOSPACE, '0'));
        let size = [
            (self.max_line_length + 4) as f64 * f64::from(glyph_width),
            (lines.rows() + 1) as f64 * f64::from(LINE_HEIGHT),
        ];
        self.scroll.handle_wheel(ui, area, size);
        // A line can be megabytes long, so only its visible part is laid out.
        let start_offset = (self.scroll.x.offset / f64::from(glyph_width)) as usize;
        let max_characters = (area.width() / glyph_width) as usize;
        let rows = self
            .scroll
            .y
            .iter_visible_rows(area, LINE_HEIGHT)
            .take_while(|&(row, _)| row < lines.rows());
        for (row, y) in rows.clone() {
            let text = get_line(lines, row);
            self.max_line_length = self.max_line_length.max(text.len());
            let start = text.floor_char_boundary(start_offset);
            let visible_part: String = text[start..].chars().take(max_characters).collect();
            let position = pos2(area.left() + PADDING, y);
            painter.text(
                position,
                Align2::LEFT_TOP,
                visible_part,
                theme::MONOSPACE,
                Palette::from_ui(ui).text,
            );
        }
        let visible_text = || {
            rows.clone()
                .map(|(row, _)| get_line(lines, row).chars().take(max_characters).collect())
                .collect::<Vec<String>>()
                .join("\n")
        };
        response.widget_info(|| WidgetInfo::labeled(Role::Document, true, visible_text()));
        self.scroll.bars_ui(ui, area, size);
    }
}
