//! Selects paths with the native file dialog, or with the built-in browser if there is none.

use super::file_browser::FileBrowser;
use crate::commands::Command;
use crate::requests::FileDialogRequest;
use egui::{Context, Id, Modal};
use runlens_views::form::Edit;
use runlens_views::task::Task;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Without a dialog service, rfd reports a cancellation. A return within this time is too fast for
/// a user, and is taken to mean that.
const MIN_NATIVE_DIALOG_DURATION: Duration = Duration::from_millis(600);

impl FileDialogRequest {
    fn into_command(self, paths: Vec<PathBuf>) -> Option<Command> {
        match self {
            Self::Directories | Self::Files => Some(Command::Open(paths)),
            Self::Library => Some(Command::ConfirmInstall(paths)),
            Self::Save(target, _) => Some(Command::Save(target, paths.into_iter().next()?)),
            Self::Relocate(missing) => Some(Command::Locate {
                missing_path: missing,
                new_path: std::path::absolute(paths.first()?).ok()?,
            }),
            Self::Param(run, name) => {
                Some(Command::Edit(run, Edit::Set(name, paths.first()?.to_str()?.into())))
            }
        }
    }
}

#[derive(Default)]
pub struct FileDialog {
    /// Runs the native dialog. It returns `None` if no dialog is available.
    native_task: Option<Task<Option<Vec<PathBuf>>>>,
    browser: Option<FileBrowser>,
    /// The request of the open dialog, and its initial directory.
    request: Option<(FileDialogRequest, PathBuf)>,
}

impl FileDialog {
    pub fn open(&mut self, context: &Context, request: FileDialogRequest, directory: PathBuf) {
        if self.native_task.is_some() {
            return;
        } else if matches!(request, FileDialogRequest::Relocate(_)) {
            // The path may be a file or a directory, and a native dialog selects only one kind.
            return self.browse(request, directory);
        }
        self.request = Some((request.clone(), directory.clone()));
        self.native_task = Some(Task::spawn(context, move |_| {
            let dialog = rfd::FileDialog::new().set_directory(directory);
            let start_time = Instant::now();
            let paths = match request {
                FileDialogRequest::Directories => {
                    dialog.set_title("Open the folder of a run").pick_folders()
                }
                FileDialogRequest::Files => dialog.set_title("Open files").pick_files(),
                FileDialogRequest::Param(..)
                | FileDialogRequest::Relocate(_)
                | FileDialogRequest::Library => dialog.pick_file().map(|file| vec![file]),
                FileDialogRequest::Save(_, file) => {
                    dialog.set_file_name(file).save_file().map(|file| vec![file])
                }
            };
            Ok(paths.or((start_time.elapsed() > MIN_NATIVE_DIALOG_DURATION).then(Vec::new)))
        }));
    }

    /// Opens the built-in browser, which also accepts a typed path.
    pub fn browse(&mut self, request: FileDialogRequest, directory: PathBuf) {
        self.browser = Some(FileBrowser::new(&request, directory.clone()));
        self.native_task = None;
        self.request = Some((request, directory));
    }

    pub fn is_browser_open(&self) -> bool {
        self.browser.is_some()
    }

    pub fn ui(&mut self, context: &Context) -> Option<Command> {
        let paths = match Task::take_if_finished(&mut self.native_task) {
            Some(Ok(Some(paths))) => paths,
            Some(_) => {
                let (request, directory) = self.request.take()?;
                self.browse(request, directory);
                context.request_repaint();
                return None;
            }
            None => {
                let browser = self.browser.as_mut()?;
                let modal = Modal::new(Id::unique("browser")).show(context, |ui| browser.ui(ui));
                if modal.should_close() { Vec::new() } else { modal.inner? }
            }
        };
        self.browser = None;
        let (request, _) = self.request.take()?;
        if paths.is_empty() { None } else { request.into_command(paths) }
    }
}
