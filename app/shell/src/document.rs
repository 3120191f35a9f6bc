//! Tracks whether the open runs or their workspace file have changed since the last save.

use crate::runs::RunId;
use runlens_base::hash_content;
use runlens_run::workspace::{ComparisonViewState, SavedRun, TrackSettings};
use std::path::{Path, PathBuf};

/// The user's work without the layout. Undo restores it, and a change to it modifies the document.
#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    pub runs: Vec<(RunId, SavedRun)>,
    pub tracks: TrackSettings,
    pub comparison: ComparisonViewState,
}

impl Snapshot {
    /// Returns `true` if it holds anything that opening the same paths again would not restore.
    fn has_edits(&self) -> bool {
        self.runs.iter().any(|(_, run)| has_run_edits(run))
            || self.tracks != TrackSettings::default()
            || !self.comparison.marks.is_empty()
    }
}

/// Returns `true` if the user has marked, renamed or configured `run`.
pub fn has_run_edits(SavedRun { source, look }: &SavedRun) -> bool {
    !look.marks.is_empty()
        || look.given_name.is_some()
        || !source.params.0.is_empty()
        || !source.analyses.is_empty()
        || !source.repeats.is_empty()
        || source.range.is_some()
}

/// The default is a document that has no file yet.
#[derive(Default)]
pub struct Document {
    /// The workspace that saving writes to.
    pub path: Option<PathBuf>,
    /// Hash of that file when this window last read or wrote it.
    pub file_hash: Option<u64>,
    /// The content of that file. `None` if a restored session is known only to differ from it.
    pub saved_snapshot: Option<Snapshot>,
}

impl Document {
    /// Returns `true` if `current` has unsaved changes.
    pub fn is_modified(&self, current: &Snapshot) -> bool {
        if current.runs.is_empty() {
            false
        } else if self.path.is_some() {
            self.saved_snapshot.as_ref() != Some(current)
        } else {
            current.has_edits()
        }
    }

    /// Returns `true` if the file has content that this window has neither read nor written.
    pub fn has_changed_on_disk(&self) -> bool {
        let existing = self.path.as_deref().filter(|path| path.exists());
        existing.is_some_and(|path| self.file_hash.is_none() || hash_file(path) != self.file_hash)
    }

    pub fn get_file_name(&self) -> Option<String> {
        Some(self.path.as_ref()?.file_name()?.display().to_string())
    }

    pub fn format_window_title(&self, is_modified: bool) -> String {
        match (self.get_file_name(), is_modified) {
            (None, false) => "RunLens".into(),
            (None, true) => "*Untitled - RunLens".into(),
            (Some(name), false) => format!("{name} - RunLens"),
            (Some(name), true) => format!("*{name} - RunLens"),
        }
    }
}

/// Returns `None` unless `path` is a readable regular file.
pub fn hash_file(path: &Path) -> Option<u64> {
    if !path.is_file() {
        return None;
    }
    std::fs::File::open(path).and_then(hash_content).ok()
}
