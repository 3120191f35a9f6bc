//! Saves and opens workspaces, and implements undo and redo.

use super::{Page, Workbench};
use crate::commands::Command;
use crate::dialogs::save::SaveDialog;
use crate::dock::Dock;
use crate::document::{Document, Snapshot, hash_file};
use crate::history::History;
use crate::requests::{CloseAction, FileDialogRequest, SaveTarget};
use egui::{Context, ViewportCommand};
use runlens_base::{Error, Result, hash_content, write_atomically};
use runlens_run::workspace::{EXTENSION, SavedView, Workspace, is_workspace};
use std::path::{Path, PathBuf};

/// The key of the comparison page's layout in `SavedView::layouts`.
const COMPARISON_LAYOUT_KEY: &str = "comparison";

impl Workbench {
    pub(super) fn take_snapshot(&self) -> Snapshot {
        let runs = self.runs.all.iter().map(|run| (run.id, run.to_saved_run())).collect();
        Snapshot {
            runs,
            tracks: self.tracks.clone(),
            comparison: self.comparison_page.get_view_state(),
        }
    }

    /// Returns `true` if there are unsaved changes.
    pub(super) fn is_modified(&self) -> bool {
        self.document.is_modified(&self.take_snapshot())
    }

    fn build_workspace(&self, Snapshot { runs, tracks, comparison }: Snapshot) -> Workspace {
        let docks = self
            .docks
            .iter()
            .map(|(key, dock)| (&**key, dock))
            .chain([(COMPARISON_LAYOUT_KEY, &self.comparison_page.dock)]);
        let view = SavedView {
            active: runs
                .iter()
                .position(|(id, _)| self.runs.active().is_some_and(|active| active.id == *id)),
            comparing: self.page == Page::Comparison,
            tracks,
            comparison,
            layouts: docks
                .filter_map(|(key, dock)| Some((key.into(), dock.to_layout()?)))
                .collect(),
            ..SavedView::default()
        };
        Workspace { runs: runs.into_iter().map(|(_, run)| run).collect(), view }
    }

    /// Returns the workspace together with the state of its document.
    fn build_session(&self) -> Workspace {
        let snapshot = self.take_snapshot();
        let is_modified = self.document.is_modified(&snapshot);
        let mut session = self.build_workspace(snapshot);
        session.view.saved_as = self.document.path.clone();
        session.view.saved_hash = self.document.file_hash;
        session.view.modified = is_modified;
        session
    }

    pub(super) fn flush_session(&mut self) -> Result<()> {
        self.sessions.flush(&self.build_session())
    }

    /// Records an undo step, writes the session and updates the modified marker, except during a drag.
    pub(super) fn record_changes(&mut self, context: &Context) {
        if context.input(|input| input.pointer.any_down()) {
            return;
        }
        // Opening changes the list by itself, as when a file turns out to hold several runs.
        let is_opening = self.inputs.queue.is_busy()
            || !self.inputs.pending_batch.is_empty()
            || self.runs.all.iter().any(|run| run.is_awaiting_first_result());
        if !is_opening && !context.text_edit_focused() {
            self.history.record(self.take_snapshot());
        }
        let session = self.build_session();
        if let Err(error) = self.sessions.update(context, &session) {
            let message = format!("The session cannot be written, and is being retried: {error}");
            self.notifications.add_warning(context, message);
        }
        self.window.shows_modified_marker = session.view.modified;
        let title = self.document.format_window_title(session.view.modified);
        if self.window.title != title {
            self.window.title = title.clone();
            context.send_viewport_cmd(ViewportCommand::Title(title));
        }
    }

    pub(super) fn step_history(&mut self, is_redo: bool) {
        let current = self.take_snapshot();
        let Some(Snapshot { runs, tracks, comparison }) =
            (if is_redo { self.history.redo(current) } else { self.history.undo(current) })
        else {
            return;
        };
        self.inputs.queue = Default::default();
        self.inputs.pending_batch.clear();
        self.tracks = tracks;
        self.runs.restore(runs);
        self.comparison_page.set_view_state(comparison);
        self.leave_empty_page();
    }

    /// Opens a workspace or a session. What was open stays among the earlier sessions.
    pub(super) fn open_workspace(&mut self, context: &Context, path: &Path) -> Result<()> {
        // Hashing first makes a write between the two reads count as a change on disk.
        let file_hash = hash_file(path);
        let Workspace { runs, mut view } = Workspace::read(path)?;
        let path = std::path::absolute(path)?;
        _ = self.flush_session();
        self.inputs.queue = Default::default();
        self.inputs.pending_batch.clear();
        self.comparison_page = Default::default();
        let runs: Vec<_> = runs.into_iter().map(|run| (self.runs.new_id(), run)).collect();
        let active = view.active.and_then(|index| runs.get(index)).map(|(id, _)| *id);
        self.runs.restore(runs);
        if let Some(id) = active {
            self.runs.activate(id);
        }
        self.comparison_page.dock = view
            .layouts
            .remove(COMPARISON_LAYOUT_KEY)
            .as_ref()
            .map(Dock::from_layout)
            .unwrap_or_default();
        self.comparison_page.set_view_state(view.comparison);
        self.docks = view
            .layouts
            .iter()
            .map(|(key, layout)| (key.clone(), Dock::from_layout(layout)))
            .collect();
        self.tracks = view.tracks;
        self.page = if view.comparing { Page::Comparison } else { Page::Run };
        self.leave_empty_page();
        self.history = History::new(self.take_snapshot());

        let saved_snapshot = Some(self.take_snapshot());
        if self.sessions.contains(&path) {
            self.document =
                Document { path: view.saved_as, file_hash: view.saved_hash, saved_snapshot };
            if view.modified || self.document.has_changed_on_disk() {
                self.document.saved_snapshot = None;
            }
            self.sessions.begin(context, Some(self.build_session()));
        } else {
            self.change_settings(context, |settings| settings.add_recent_path(&path));
            self.document = Document { path: Some(path), file_hash, saved_snapshot };
            self.sessions.begin(context, None);
        }
        Ok(())
    }

    /// Saves to the document's file or to a path from a dialog, and then performs `next_action`.
    pub(super) fn save(
        &mut self,
        context: &Context,
        prompts_for_path: bool,
        next_action: Option<CloseAction>,
    ) {
        let target = SaveTarget::Workspace(next_action);
        let command = match &self.document.path {
            Some(path) if !prompts_for_path && path.parent().is_some_and(Path::is_dir) => {
                Command::Save(target, path.clone())
            }
            _ => {
                let name = self.document.get_file_name();
                Command::OpenFileDialog(FileDialogRequest::Save(
                    target,
                    name.unwrap_or(format!("workspace.{EXTENSION}")),
                ))
            }
        };
        self.execute(context, command);
    }

    /// Saves to `chosen_path`, or asks first if that would overwrite a change on disk.
    pub(super) fn save_as(
        &mut self,
        context: &Context,
        chosen_path: PathBuf,
        next_action: Option<CloseAction>,
    ) -> Result<()> {
        let path = if is_workspace(&chosen_path) {
            chosen_path.clone()
        } else {
            chosen_path.with_added_extension(EXTENSION)
        };
        // The file dialog has asked only about the name that was chosen.
        if path != chosen_path && path.exists() {
            return Err(Error::at(
                &path,
                "this file exists. To replace it, choose it by its full name.",
            ));
        }
        if self.document.path.as_ref() == Some(&path) && self.document.has_changed_on_disk() {
            self.open_save_dialog(context, SaveDialog::Conflict { path, next_action });
            return Ok(());
        }
        self.write_workspace(context, path, next_action)
    }

    /// Writes the workspace to `path` whatever that holds, and then performs `next_action`.
    pub(super) fn write_workspace(
        &mut self,
        context: &Context,
        path: PathBuf,
        next_action: Option<CloseAction>,
    ) -> Result<()> {
        let snapshot = self.take_snapshot();
        let json = self.build_workspace(snapshot.clone()).to_json(&path)?;
        write_atomically(&path, |writer| writer.write_all(&json))?;
        self.notifications.add_info(context, format!("Saved {}", path.display()));
        self.change_settings(context, |settings| settings.add_recent_path(&path));
        let file_hash = Some(hash_content(json.as_slice())?);
        self.document = Document { path: Some(path), file_hash, saved_snapshot: Some(snapshot) };
        if let Some(action) = next_action {
            self.close_without_prompt(context, action);
        }
        Ok(())
    }
}
