//! The dialog that selects the format of an export.

use crate::export::ExportTarget;
use egui::{Button, Context, Id, Modal};
use runlens_table::format;

/// Draws the dialog for the target in `slot`, and returns that target with the selected extension.
/// Selecting or cancelling empties `slot`.
pub fn export_dialog_ui(
    slot: &mut Option<ExportTarget>,
    context: &Context,
) -> Option<(ExportTarget, &'static str)> {
    let target = slot.as_ref()?;
    let mut selected_extension = None;
    let modal = Modal::new(Id::unique("export")).show(context, |ui| {
        ui.set_width(340.0);
        ui.heading(match target {
            ExportTarget::Table { rows, .. } => {
                format!("Export {}", format::counted(rows.len(), "row"))
            }
            ExportTarget::Picture(_) => "Export the picture".into(),
            ExportTarget::Report(_) => "Export the comparison".into(),
        });
        for export_format in target.list_formats() {
            let label = format!("{}…", export_format.name);
            let button = Button::new(&label).shortcut_text(export_format.hint);
            if ui.add_sized([ui.available_width(), 30.0], button).accessible_name(&label).clicked()
            {
                selected_extension = Some(export_format.extension);
            }
        }
        if ui.button("Cancel").clicked() {
            ui.close();
        }
    });
    if selected_extension.is_none() && !modal.should_close() {
        return None;
    }
    slot.take().zip(selected_extension)
}
