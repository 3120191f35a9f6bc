//! Closes the window or its runs without losing unsaved changes.

use super::{Page, Workbench};
use crate::dialogs::save::SaveDialog;
use crate::document::{Document, has_run_edits};
use crate::requests::CloseAction;
use egui::{Context, ViewportCommand};
use runlens_base::Result;

impl Workbench {
    /// Cancels a request to close the window if there are unsaved changes, and asks about them. Call it
    /// before each frame, and also while the window is minimised and draws none.
    pub fn handle_close_request(&mut self, context: &Context) {
        let is_requested = context.input(|input| input.viewport().close_requested());
        if is_requested && !self.window.is_quit_confirmed && self.is_modified() {
            context.send_viewport_cmd(ViewportCommand::CancelClose);
            context.send_viewport_cmd(ViewportCommand::Minimized(false));
            context.send_viewport_cmd(ViewportCommand::Focus);
            self.confirm_and_close(context, CloseAction::Quit);
        }
    }

    /// Completes all pending writes. Call it before the process ends.
    pub fn close(&mut self) -> Result<()> {
        let mut result = self.flush_session().and(self.settings.flush());
        for export in self.export_tasks.drain(..) {
            result = result.and(export.wait().map(drop));
        }
        result
    }

    /// Performs `action`, after asking if there are unsaved changes.
    pub(super) fn confirm_and_close(&mut self, context: &Context, action: CloseAction) {
        if !self.is_modified() {
            return self.close_without_prompt(context, action);
        }
        let session_error = self.flush_session().err();
        let file_name = self.document.get_file_name();
        self.open_save_dialog(
            context,
            SaveDialog::UnsavedChanges { file_name, action, session_error },
        );
    }

    pub(super) fn open_save_dialog(&mut self, context: &Context, dialog: SaveDialog) {
        // Enter must go to the dialog, and not to a text field behind it.
        context.memory_mut(|memory| memory.stop_text_input());
        self.dialogs.save = Some(dialog);
    }

    pub(super) fn close_without_prompt(&mut self, context: &Context, action: CloseAction) {
        match action {
            CloseAction::Quit => {
                self.window.is_quit_confirmed = true;
                context.send_viewport_cmd(ViewportCommand::Close);
            }
            CloseAction::CloseAll => {
                _ = self.flush_session();
                self.runs.restore(Vec::new());
                self.tracks = Default::default();
                self.comparison_page.set_view_state(Default::default());
                self.document = Document::default();
                self.page = Page::Start;
                self.sessions.restart(context);
            }
            CloseAction::Open(paths) => self.open_paths(context, paths),
        }
    }

    /// Closes the active run. If that drops unsaved edits, they remain in an earlier session.
    pub(super) fn close_active_run(&mut self, context: &Context) {
        if self.is_modified()
            && self.runs.active().is_some_and(|run| has_run_edits(&run.to_saved_run()))
        {
            _ = self.flush_session();
            self.sessions.restart(context);
        }
        self.runs.close_active();
        self.leave_empty_page();
    }
}
