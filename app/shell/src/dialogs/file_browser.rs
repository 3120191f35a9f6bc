//! The built-in file browser, with a text field for the path.

use crate::requests::FileDialogRequest;
use egui::{Align, Atom, Button, Frame, Key, Layout, Margin, ScrollArea, TextEdit, Ui, vec2};
use runlens_base::{Error, Result};
use runlens_table::query::compare_naturally;
use runlens_views::task::AsyncMemo;
use runlens_views::theme::{Palette, ROW_HEIGHT};
use runlens_views::{icons, widgets};
use std::path::{Path, PathBuf};

const LIST_HEIGHT: f32 = 300.0;

#[derive(Default)]
pub struct FileBrowser {
    title: &'static str,
    path_text: String,
    /// The directory against which a relative `path_text` is resolved.
    base_directory: PathBuf,
    listed_directory: PathBuf,
    entries: AsyncMemo<PathBuf, Vec<DirectoryEntry>>,
    validation_error: Option<Error>,
    needs_focus: bool,
    is_saving: bool,
    /// The existing file that the user has been warned about. Saving to it again replaces it.
    overwrite_path: Option<PathBuf>,
}

struct DirectoryEntry {
    name: String,
    is_directory: bool,
}

struct EntryClick {
    path: PathBuf,
    is_directory: bool,
    is_double_click: bool,
}

impl FileBrowser {
    pub fn new(request: &FileDialogRequest, directory: PathBuf) -> Self {
        let (title, file_name) = match request {
            FileDialogRequest::Directories | FileDialogRequest::Files => {
                ("Open a file or folder", "")
            }
            FileDialogRequest::Param(..) => ("Choose a file", ""),
            FileDialogRequest::Library => ("Choose a plugin's library", ""),
            FileDialogRequest::Relocate(_) => ("Where is it now?", ""),
            FileDialogRequest::Save(_, file_name) => ("Save as", file_name.as_str()),
        };
        Self {
            title,
            path_text: directory.join(file_name).display().to_string(),
            base_directory: directory.clone(),
            listed_directory: directory,
            needs_focus: true,
            is_saving: matches!(request, FileDialogRequest::Save(..)),
            ..Self::default()
        }
    }

    /// Returns the path once it is accepted, or an empty list if the user cancels.
    pub fn ui(&mut self, ui: &mut Ui) -> Option<Vec<PathBuf>> {
        ui.set_width(560.0);
        ui.heading(self.title);
        let mut is_submitted = ui.horizontal(|ui| self.path_field_ui(ui)).inner;
        is_submitted |= self.entries_ui(ui);
        if let Some(error) = &self.validation_error {
            ui.colored_label(Palette::from_ui(ui).error, error.to_string());
        }
        let mut is_cancelled = false;
        ui.with_layout(Layout::right_to_left(Align::Min), |ui| {
            let label = if self.is_saving { "Save" } else { "Open" };
            is_submitted |= widgets::primary_button(ui, icons::FOLDER_OPEN, label).clicked();
            is_cancelled = ui.button("Cancel").clicked();
        });
        if !is_submitted {
            return is_cancelled.then(Vec::new);
        }
        let path = self.resolve_path();
        if let Err(error) = self.validate_path(&path) {
            self.validation_error = Some(error);
            self.needs_focus = true;
            return None;
        }
        Some(vec![path])
    }

    /// Returns `true` if Enter was pressed in the field.
    fn path_field_ui(&mut self, ui: &mut Ui) -> bool {
        let parent = self.listed_directory.parent().map(Path::to_owned);
        let parent_button = ui.add_enabled_ui(parent.is_some(), |ui| {
            widgets::icon_button(ui, icons::ARROW_UP, "Parent folder")
        });
        if let Some(parent) = parent
            && parent_button.inner.clicked()
        {
            self.change_directory(parent);
        }
        let mut field = TextEdit::singleline(&mut self.path_text)
            .desired_width(f32::INFINITY)
            .margin(Margin::symmetric(6, 4))
            .show(ui);
        let response = field.response.response.clone().accessible_name("Path");
        if std::mem::take(&mut self.needs_focus) {
            widgets::select_all(ui, &mut field);
        }
        if response.changed() && self.path_text.ends_with(std::path::is_separator) {
            self.listed_directory = self.resolve_path();
        }
        response.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter))
    }

    fn validate_path(&mut self, path: &Path) -> Result<()> {
        match (path.metadata(), self.is_saving) {
            (Err(error), false) => Err(Error::at(path, error.to_string())),
            (Ok(metadata), true) if metadata.is_dir() => {
                Err(Error::at(path, "this is a folder. Add a name."))
            }
            (Ok(_), true) if self.overwrite_path.as_deref() != Some(path) => {
                self.overwrite_path = Some(path.into());
                Err(Error::at(path, "this file exists. Save again to replace it."))
            }
            _ => Ok(()),
        }
    }

    /// Returns `path_text` with surrounding quotes removed and `~` expanded.
    fn resolve_path(&self) -> PathBuf {
        let path = Path::new(self.path_text.trim().trim_matches(['"', '\'']));
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(relative_path), Some(home)) => home.join(relative_path),
            _ => self.base_directory.join(path),
        }
    }

    fn change_directory(&mut self, directory: PathBuf) {
        self.path_text = directory.join("").display().to_string();
        self.base_directory = directory.clone();
        self.listed_directory = directory;
    }

    /// Returns `true` if a file was double-clicked.
    fn entries_ui(&mut self, ui: &mut Ui) -> bool {
        // Always list in the background: a network directory can be slow even with few entries.
        self.entries.update(ui.ctx(), self.listed_directory.clone(), usize::MAX, |directory, _| {
            list_entries(directory)
        });
        let mut click = None;
        Frame::new().fill(Palette::from_ui(ui).panel).corner_radius(4).inner_margin(4).show(
            ui,
            |ui| {
                ui.set_min_size(vec2(ui.available_width(), LIST_HEIGHT));
                ui.spacing_mut().item_spacing.y = 0.0;
                match self.entries.value() {
                    Some(Ok(entries)) => click = self.rows_ui(ui, entries),
                    Some(Err(error)) => drop(ui.weak(error.to_string())),
                    None => {}
                }
            },
        );
        let Some(EntryClick { path, is_directory, is_double_click }) = click else { return false };
        self.path_text = path.display().to_string();
        if is_directory && is_double_click {
            self.change_directory(path);
        }
        is_double_click && !is_directory
    }

    fn rows_ui(&self, ui: &mut Ui, entries: &[DirectoryEntry]) -> Option<EntryClick> {
        let selected_path = self.resolve_path();
        let mut click = None;
        let scroll_area = ScrollArea::vertical().max_height(LIST_HEIGHT).auto_shrink(false);
        scroll_area.show_rows(ui, ROW_HEIGHT, entries.len(), |ui, rows| {
            for &DirectoryEntry { ref name, is_directory } in &entries[rows] {
                let icon = if is_directory { icons::FOLDER } else { icons::FILE };
                let path = self.listed_directory.join(name);
                let button =
                    Button::selectable(path == selected_path, (icon, name.as_str(), Atom::grow()))
                        .truncate();
                let response =
                    ui.add_sized([ui.available_width(), ROW_HEIGHT], button).accessible_name(name);
                if response.clicked() {
                    click = Some(EntryClick {
                        path,
                        is_directory,
                        is_double_click: response.double_clicked(),
                    });
                }
            }
        });
        click
    }
}

/// Returns the entries of `directory` that are not hidden, subdirectories first.
fn list_entries(directory: &Path) -> Result<Vec<DirectoryEntry>> {
    let mut entries = Vec::new();
    for entry in directory.read_dir().map_err(|error| Error::at(directory, error))?.flatten() {
        let name = entry.file_name().display().to_string();
        if !name.starts_with('.') {
            entries.push(DirectoryEntry { name, is_directory: entry.path().is_dir() });
        }
    }
    entries.sort_by(|left, right| {
        right
            .is_directory
            .cmp(&left.is_directory)
            .then_with(|| compare_naturally(&left.name, &right.name))
    });
    Ok(entries)
}
