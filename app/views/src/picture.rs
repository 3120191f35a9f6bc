//! Exports a panel as SVG or PNG, in the light theme and without its controls.

pub use crate::svg::{Picture, render_png};

use crate::requests::{self, Content, Request};
use egui::{Id, Theme, Ui};

fn export_flag_id() -> Id {
    Id::unique("printing")
}

/// Returns `true` while a panel is drawn for export. Views then omit their controls.
pub fn is_exporting(ui: &Ui) -> bool {
    ui.data(|data| data.get_temp(export_flag_id())).unwrap_or(false)
}

/// Draws a panel once and sends an export request for its shapes. If the panel sends its own
/// request, as a table does, that request is used instead.
pub fn export(ui: &mut Ui, draw: impl FnOnce(&mut Ui)) {
    let context = ui.ctx().clone();
    let layer = ui.layer_id();
    let rect = ui.max_rect().intersect(ui.clip_rect());
    let first_shape_index =
        context.graphics(|layers| layers.get(layer).map_or(0, |list| list.next_idx().0));
    ui.set_style(context.style_of(Theme::Light));
    context.data_mut(|data| data.insert_temp(export_flag_id(), true));
    draw(ui);
    context.data_mut(|data| data.remove::<bool>(export_flag_id()));
    let shapes = context.graphics(|layers| {
        Vec::from_iter(
            layers
                .get(layer)
                .into_iter()
                .flat_map(|list| list.all_entries().skip(first_shape_index).cloned()),
        )
    });
    let table_request = requests::take(&context).into_iter().next();
    requests::send(
        &context,
        table_request
            .unwrap_or_else(|| Request::Export(Content::Picture(Picture { shapes, rect }))),
    );
    context.request_discard("a panel was drawn for print");
}
