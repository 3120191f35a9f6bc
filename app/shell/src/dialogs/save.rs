//! The dialogs that prompt before unsaved changes are closed or another save is overwritten.

use crate::commands::Command;
use crate::requests::CloseAction;
use egui::{Align, Context, Frame, Id, Key, Layout, Modal, Ui};
use runlens_base::Error;
use runlens_views::theme::Palette;
use std::path::PathBuf;

pub enum SaveDialog {
    UnsavedChanges {
        file_name: Option<String>,
        action: CloseAction,
        /// Set if the changes could not be written to the session either.
        session_error: Option<Error>,
    },
    /// The workspace at `path` has changed on disk. `next_action` follows a successful save.
    Conflict { path: PathBuf, next_action: Option<CloseAction> },
}

impl SaveDialog {
    /// Shows the dialog in `slot`, and returns the command of the chosen button. Any choice empties
    /// `slot`.
    pub fn ui(slot: &mut Option<Self>, context: &Context) -> Option<Command> {
        let dialog = slot.as_ref()?;
        let frame = Frame::popup(&context.global_style()).inner_margin(16);
        let modal = Modal::new(Id::unique("save dialog")).frame(frame).show(context, |ui| {
            ui.set_width(460.0);
            dialog.message_ui(ui);
            ui.add_space(10.0);
            ui.with_layout(Layout::right_to_left(Align::Min), |ui| dialog.buttons_ui(ui)).inner
        });
        if modal.should_close() || modal.inner.is_some() {
            *slot = None;
        }
        modal.inner
    }

    fn message_ui(&self, ui: &mut Ui) {
        match self {
            Self::UnsavedChanges { file_name, session_error, .. } => {
                ui.heading(match file_name {
                    Some(name) => format!("Save the changes to {name}?"),
                    None => "Save the changes as a workspace?".into(),
                });
                match session_error {
                    None => ui.label(
                        "If you don't, they remain only under Earlier sessions on the start page.",
                    ),
                    Some(error) => ui.colored_label(
                        Palette::from_ui(ui).error,
                        format!(
                            "If you don't, they are lost. The session cannot be written: {error}"
                        ),
                    ),
                };
            }
            Self::Conflict { path, .. } => {
                let name = path.file_name().unwrap_or_default().display();
                ui.heading(format!("{name} has changed on disk"));
                ui.label(
                    "Another window or program wrote to it after this window last opened or saved \
                     it. Overwrite replaces that version. Reload opens it, and leaves this one under \
                     Earlier sessions on the start page.",
                );
            }
        }
    }

    /// Shows the buttons from right to left, and returns the command of the one that was clicked.
    fn buttons_ui(&self, ui: &mut Ui) -> Option<Command> {
        let mut buttons = match self {
            Self::UnsavedChanges { file_name, action, .. } => vec![
                (
                    if file_name.is_some() { "Save" } else { "Save…" },
                    Command::SaveWorkspace {
                        prompts_for_path: false,
                        next_action: Some(action.clone()),
                    },
                ),
                ("Don't save", Command::CloseWithoutPrompt(action.clone())),
            ],
            Self::Conflict { path, next_action } => vec![
                (
                    "Save as…",
                    Command::SaveWorkspace {
                        prompts_for_path: true,
                        next_action: next_action.clone(),
                    },
                ),
                ("Overwrite", Command::OverwriteWorkspace(path.clone(), next_action.clone())),
                ("Reload", Command::CloseWithoutPrompt(CloseAction::Open(vec![path.clone()]))),
            ],
        };
        // The first button never loses data, so Enter chooses it unless another one has the focus.
        let has_focus = ui.memory(|memory| memory.focused().is_some());
        let mut chosen_index = None;
        if !has_focus && ui.input(|input| input.key_pressed(Key::Enter)) {
            chosen_index = Some(0);
        }
        let palette = Palette::from_ui(ui);
        for (index, &(label, _)) in buttons.iter().enumerate() {
            let button = match index {
                0 => egui::Button::new(egui::RichText::new(label).color(palette.on_accent))
                    .fill(palette.accent),
                _ => egui::Button::new(label),
            };
            if ui.add(button).clicked() {
                chosen_index = Some(index);
            }
        }
        if ui.button("Cancel").clicked() {
            ui.close();
        }
        chosen_index.map(|index| buttons.swap_remove(index).1)
    }
}
