//! The dialog that lists keyboard shortcuts and mouse gestures.

use crate::commands::UiCommand;
use egui::{Context, Id, Modal};
use runlens_views::timeline::{GESTURES, gestures_ui};
use runlens_views::widgets::heading;

const TABLE_GESTURES: [(&str, &str); 3] = [
    ("Click a heading", "Sort"),
    ("Click, Shift+click, arrow keys", "Select rows"),
    ("Ctrl+C", "Copy the selected rows"),
];

const PLOT_GESTURES: [(&str, &str); 2] =
    [("Ctrl+wheel, drag", "Zoom, pan"), ("Double-click", "Show everything")];

const PANEL_GESTURES: [(&str, &str); 3] = [
    ("Drag its tab", "Dock, split or float a panel"),
    ("Right-click its tab", "Export it"),
    ("View menu", "Reopen a panel"),
];

/// Returns `true` if the dialog stays open.
pub fn help_dialog_ui(context: &Context) -> bool {
    let describe_shortcut = |command: UiCommand| {
        Some((command.format_shortcut(context)?, command.title().trim_end_matches('…')))
    };
    let shortcuts: Vec<_> = UiCommand::ALL.iter().copied().filter_map(describe_shortcut).collect();
    let modal = Modal::new(Id::unique("keys")).show(context, |ui| {
        ui.set_width((context.content_rect().width() - 60.0).min(1040.0));
        ui.heading(UiCommand::ShowHelp.label());
        let scroll_area = egui::ScrollArea::both()
            .max_height(context.content_rect().height() - 120.0)
            .min_scrolled_height(context.content_rect().height() - 120.0);
        scroll_area.show(ui, |ui| {
            ui.horizontal_top(|ui| {
                ui.vertical(|ui| {
                    heading(ui, "Timeline");
                    gestures_ui(ui, &GESTURES);
                    heading(ui, "Tables");
                    gestures_ui(ui, &TABLE_GESTURES);
                });
                ui.vertical(|ui| {
                    heading(ui, "Runs and window");
                    gestures_ui(ui, &shortcuts);
                    heading(ui, "Panels");
                    gestures_ui(ui, &PANEL_GESTURES);
                    heading(ui, "Plots");
                    gestures_ui(ui, &PLOT_GESTURES);
                });
            })
        });
        ui.button("Done").clicked()
    });
    !modal.inner && !modal.should_close()
}
