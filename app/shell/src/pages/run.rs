//! The page of one run: its dock, or its progress or failure while it has no result.

use crate::banner::{BannerKind, banner_ui};
use crate::commands::{Command, UiCommand};
use crate::dock::{Dock, RunPanels};
use crate::requests::FileDialogRequest;
use crate::runs::OpenRun;
use egui::{Id, Label, RichText, Sense, Ui, vec2};
use runlens_base::{Error, Progress};
use runlens_run::workspace::TrackSettings;
use runlens_views::theme::Palette;
use runlens_views::{icons, theme, widgets};

pub fn run_page_ui(
    ui: &mut Ui,
    run: &mut OpenRun,
    dock: &mut Dock,
    tracks: &mut TrackSettings,
    commands: &mut Vec<Command>,
) {
    let Some(result) = run.result.clone() else { return placeholder_ui(ui, run, commands) };
    stale_result_banner_ui(ui, run, commands);
    let page_rect = ui.available_rect_before_wrap();
    dock.ui(
        ui,
        Id::unique(&run.layout_key),
        &mut RunPanels::new(&result, &mut run.views, tracks, commands),
    );
    if let Some(progress) = run.progress() {
        widgets::paint_progress(
            ui.painter(),
            page_rect.with_max_y(page_rect.top() + 2.0),
            progress.fraction,
            Palette::from_ui(ui),
        );
    }
}

/// Reports that `run` is missing from the comparison because it failed to load.
pub fn skipped_run_banner_ui(ui: &mut Ui, run: &OpenRun, commands: &mut Vec<Command>) {
    if let Some(failure) = run.failure.as_ref()
        && run.result.is_none()
        && banner_ui(
            ui,
            BannerKind::Error,
            &format!("{} is left out: {failure}", run.name),
            "Show the run",
        )
    {
        commands.push(Command::Show(run.id));
    }
}

/// Reports that a reload failed, so that the displayed result has older parameters.
pub fn stale_result_banner_ui(ui: &mut Ui, run: &OpenRun, commands: &mut Vec<Command>) {
    if let Some(failure) = run.failure.as_ref()
        && run.result.is_some()
        && banner_ui(
            ui,
            BannerKind::Error,
            &format!("{} still shows its previous result. The new one failed: {failure}", run.name),
            "Undo the change",
        )
    {
        commands.push(Command::Revert(run.id));
    }
}

/// Draws the progress or the failure of a run that has no result.
fn placeholder_ui(ui: &mut Ui, run: &OpenRun, commands: &mut Vec<Command>) {
    let palette = Palette::from_ui(ui);
    ui.add_space(ui.available_height() * 0.3);
    ui.vertical_centered(|ui| {
        ui.set_max_width(560.0);
        ui.spacing_mut().item_spacing.y = 12.0;
        let title_ui = |ui: &mut Ui, text: String| {
            ui.label(RichText::new(text).font(theme::strong_font(16.0)))
        };
        match (run.progress(), &run.failure) {
            (Some(Progress { work, fraction }), _) => {
                title_ui(ui, format!("Opening {}", run.name));
                let (bar, _) = ui.allocate_exact_size(vec2(320.0, 4.0), Sense::hover());
                widgets::paint_progress(ui.painter(), bar, fraction, palette);
                ui.weak(work);
                if ui.button("Cancel").accessible_name("Cancel opening").clicked() {
                    commands.push(Command::Revert(run.id));
                }
                return;
            }
            (None, None | Some(Error::Cancelled)) => {
                drop(title_ui(ui, format!("Opening {} was cancelled", run.name)))
            }
            (None, Some(failure)) => {
                ui.label(RichText::new(icons::WARNING_CIRCLE).size(28.0).color(palette.error));
                title_ui(ui, format!("{} could not be opened", run.name));
                ui.add(Label::new(failure.to_string()).wrap().selectable(true));
                if let Some(missing) = run.missing_path.clone()
                    && widgets::primary_button(ui, icons::FOLDER_OPEN, "Locate…").clicked()
                {
                    commands.push(Command::OpenFileDialog(FileDialogRequest::Relocate(missing)));
                }
            }
        }
        if widgets::button(ui, icons::ARROW_CLOCKWISE, "Try again").clicked() {
            commands.push(Command::Ui(UiCommand::Reload));
        }
        if widgets::button(ui, icons::X, "Close the run").clicked() {
            commands.push(Command::Ui(UiCommand::Close));
        }
    });
}
