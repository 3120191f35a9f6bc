//! The dialog that prompts for the missing operands of a plugin's parameter edit.

use crate::commands::Command;
use crate::runs::RunId;
use egui::{Context, Id, Key, Layout, Modal, TextEdit, Ui, vec2};
use runlens_plugin_api::Operand;
use runlens_run::Run;
use runlens_views::form::Edit;
use runlens_views::tree::TreeView;
use runlens_views::{icons, widgets};
use std::sync::Arc;

pub struct ParameterDialog {
    run_id: RunId,
    run: Arc<Run>,
    param: String,
    /// The key (for a map parameter) and the value, each with its current text.
    operands: Vec<(Operand, String)>,
    tree: TreeView,
    needs_focus: bool,
}

impl ParameterDialog {
    pub fn new(
        run_id: RunId,
        run: Arc<Run>,
        param: String,
        operands: impl Iterator<Item = Operand>,
    ) -> Self {
        let operands = operands
            .map(|operand| {
                let text = if let Operand::Text { text } = &operand {
                    text.clone()
                } else {
                    String::new()
                };
                (operand, text)
            })
            .collect();
        Self {
            run_id,
            run,
            param,
            operands,
            tree: TreeView::with_search_focused(),
            needs_focus: true,
        }
    }

    /// Returns `true` if every operand is a literal, so that the edit needs no input.
    pub fn is_resolved(&self) -> bool {
        self.operands.iter().all(|(operand, _)| matches!(operand, Operand::Text { .. }))
    }

    fn into_command(self) -> Option<Command> {
        let edit = match &self.operands[..] {
            [(_, key), (_, value)] => {
                Edit::Add(self.param, serde_json::json!({ key.trim(): value.trim() }))
            }
            [(_, value)] => Edit::Set(self.param, value.trim().into()),
            _ => return None,
        };
        Some(Command::Edit(self.run_id, edit))
    }

    /// Draws the dialog in `slot`, and returns the edit once it is accepted. Accepting or
    /// cancelling empties `slot`.
    pub fn ui(slot: &mut Option<Self>, context: &Context) -> Option<Command> {
        let dialog = slot.as_mut()?;
        if dialog.is_resolved() {
            return slot.take()?.into_command();
        }
        let modal =
            Modal::new(Id::unique("parameter dialog")).show(context, |ui| dialog.fields_ui(ui));
        let is_accepted = if modal.should_close() { false } else { modal.inner? };
        let dialog = slot.take()?;
        if is_accepted { dialog.into_command() } else { None }
    }

    /// Returns `Some(true)` if the user accepts, and `Some(false)` if they cancel.
    fn fields_ui(&mut self, ui: &mut Ui) -> Option<bool> {
        ui.set_width(720.0);
        let declared = self.run.declared.iter().find(|param| param.name == self.param);
        ui.heading(declared.map_or(&self.param, |param| &param.label));
        for (operand, text) in &mut self.operands {
            match operand {
                Operand::Typed { prompt } => {
                    let field =
                        TextEdit::singleline(text).hint_text(&*prompt).desired_width(f32::INFINITY);
                    let field = ui
                        .add(field.margin(egui::Margin::symmetric(6, 4)))
                        .accessible_name(&*prompt);
                    if std::mem::take(&mut self.needs_focus) {
                        field.request_focus();
                    }
                }
                Operand::Picked(tree) => {
                    if let Some(table) = self.run.get_table(&tree.table) {
                        ui.allocate_ui(vec2(ui.available_width(), 400.0), |ui| {
                            self.tree.ui(ui, table, tree)
                        });
                    }
                    *text = self.tree.selected.clone().unwrap_or_default();
                }
                Operand::Text { .. } | Operand::Column { .. } => drop(ui.weak(&*text)),
            }
        }
        let is_complete = self.operands.iter().all(|(_, text)| !text.trim().is_empty());
        let buttons = ui.with_layout(Layout::right_to_left(egui::Align::Min), |ui| {
            let apply = ui
                .add_enabled_ui(is_complete, |ui| {
                    widgets::primary_button(ui, icons::ARROW_RIGHT, "Apply")
                })
                .inner;
            let is_applied =
                is_complete && (apply.clicked() || ui.input(|input| input.key_pressed(Key::Enter)));
            let is_cancelled = ui.button("Cancel").clicked();
            (is_applied || is_cancelled).then_some(is_applied)
        });
        buttons.inner
    }
}
