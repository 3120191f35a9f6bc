//! The settings that persist across restarts: the theme and the recent paths.

use runlens_base::permissions::restrict_to_owner;
use runlens_base::{Result, write_private_file};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const MAX_RECENT_PATHS: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// `None` follows the system theme.
    pub dark: Option<bool>,
    /// The most recent first.
    pub recent: Vec<PathBuf>,
    #[serde(skip)]
    file: Option<PathBuf>,
    /// Whether there are changes that could not be written.
    #[serde(skip)]
    is_dirty: bool,
}

impl Settings {
    /// Returns the defaults if `file` is missing or corrupt, since every setting is easy to redo.
    pub fn load(file: Option<PathBuf>) -> Self {
        let stored = file.as_ref().and_then(|file| {
            restrict_to_owner(file);
            serde_json::from_slice(&std::fs::read(file).ok()?).ok()
        });
        Self { file, ..stored.unwrap_or_default() }
    }

    /// Applies a change on top of what another window may have saved, and saves the result.
    pub fn change(&mut self, change: impl FnOnce(&mut Self)) -> Result<()> {
        if !self.is_dirty && self.file.as_ref().is_some_and(|file| file.exists()) {
            *self = Self::load(self.file.take());
        }
        change(self);
        self.is_dirty = true;
        self.flush()
    }

    /// Writes any changes that are not on disk yet.
    pub fn flush(&mut self) -> Result<()> {
        if self.is_dirty
            && let Some(file) = &self.file
        {
            write_private_file(file, &serde_json::to_vec_pretty(self)?)?;
        }
        self.is_dirty = false;
        Ok(())
    }

    /// Ignores a `path` that is not UTF-8, which JSON cannot hold.
    pub fn add_recent_path(&mut self, path: &Path) {
        if path.to_str().is_some() {
            self.recent.retain(|other| other != path);
            self.recent.insert(0, path.into());
            self.recent.truncate(MAX_RECENT_PATHS);
        }
    }

    pub fn theme(&self) -> egui::ThemePreference {
        self.dark
            .map_or(egui::ThemePreference::System, |dark| egui::Theme::from_dark_mode(dark).into())
    }
}
