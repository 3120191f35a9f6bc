//! The arguments of commands that pass through a dialog before they are executed.

use crate::export::ExportTarget;
use crate::runs::RunId;
use runlens_engine::worker::Origin;
use std::path::PathBuf;

pub enum PluginChange {
    /// With `as_link`, the library is symlinked instead of copied.
    Install {
        library: PathBuf,
        as_link: bool,
    },
    Remove(Origin),
    SetEnabled {
        origin: Origin,
        is_enabled: bool,
    },
    Rescan,
}

/// The content to write to a file.
#[derive(Clone)]
pub enum SaveTarget {
    /// Holds the action that follows a successful save.
    Workspace(Option<CloseAction>),
    /// Holds the name of an export that the run's plugin declares.
    PluginExport(RunId, String),
    /// Holds the extension of the selected format.
    Export(ExportTarget, &'static str),
}

/// The purpose of a file dialog.
#[derive(Clone)]
pub enum FileDialogRequest {
    Directories,
    Files,
    /// A plugin library to install.
    Library,
    /// The value of the named file parameter of a run.
    Param(RunId, String),
    /// The new location of this missing file or directory.
    Relocate(PathBuf),
    /// Holds the suggested file name.
    Save(SaveTarget, String),
}

/// An action that closes all open runs.
#[derive(Clone)]
pub enum CloseAction {
    Quit,
    CloseAll,
    /// At least one of the paths is a workspace.
    Open(Vec<PathBuf>),
}
