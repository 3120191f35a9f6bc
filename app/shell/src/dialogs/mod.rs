//! The modal dialogs.

pub mod command_palette;
pub mod export;
pub mod file;
mod file_browser;
pub mod help;
pub mod parameter;
pub mod plugin_manager;
pub mod save;

use crate::export::ExportTarget;
use command_palette::CommandPalette;
use file::FileDialog;
use parameter::ParameterDialog;
use plugin_manager::PluginManagerDialog;
use save::SaveDialog;

/// The state of every dialog. An `Option` is `Some` while its dialog is open.
#[derive(Default)]
pub struct Dialogs {
    pub command_palette: Option<CommandPalette>,
    /// The export whose format is being selected.
    pub export: Option<ExportTarget>,
    pub file: FileDialog,
    pub is_help_open: bool,
    pub parameter: Option<ParameterDialog>,
    pub plugin_manager: PluginManagerDialog,
    pub save: Option<SaveDialog>,
}

impl Dialogs {
    /// Returns `true` if a modal dialog is open, which disables keyboard shortcuts.
    pub fn is_any_open(&self) -> bool {
        self.command_palette.is_some()
            || self.export.is_some()
            || self.file.is_browser_open()
            || self.is_help_open
            || self.parameter.is_some()
            || self.plugin_manager.has_dialog()
            || self.save.is_some()
    }
}
