//! The workspace file: the open runs and their view state. It is the only user data, so its format is
//! versioned and independent of third-party types.

mod migration;
mod sources;

use crate::RunSpec;
use runlens_base::{Error, Result, write_atomically};
use serde::{Deserialize, Serialize};
use sources::SavedSpec;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const EXTENSION: &str = "runlens";
const FORMAT: &str = "runlens workspace";
const VERSION: u32 = 1;
/// A workspace of a thousand runs has about a megabyte.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// `S` is the representation of a run's specification, which differs in memory and on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Workspace<S = RunSpec> {
    pub runs: Vec<SavedRun<S>>,
    #[serde(default)]
    pub view: SavedView,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedRun<S = RunSpec> {
    pub source: S,
    #[serde(flatten)]
    pub look: RunViewState,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunViewState {
    /// The name assigned by the user.
    pub given_name: Option<String>,
    /// An index into the series colours.
    pub colour: usize,
    pub compared: bool,
    pub marks: Vec<Bookmark>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedView {
    /// An index into the runs.
    pub active: Option<usize>,
    pub comparing: bool,
    pub tracks: TrackSettings,
    pub comparison: ComparisonViewState,
    /// Keyed by the plugin and the set of panels.
    pub layouts: BTreeMap<String, Layout>,
    /// For a session, the workspace that it was last saved as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_as: Option<PathBuf>,
    /// For a session, the content hash of `saved_as` when it was last opened or saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_hash: Option<u64>,
    /// For a session, whether it has unsaved changes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub modified: bool,
}

/// A time or a range on the ruler.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    pub start: i64,
    pub end: i64,
    pub note: String,
}

/// Tracks are keyed by role, so these settings apply to every run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrackSettings {
    pub pinned: Vec<String>,
    pub hidden: Vec<String>,
    /// Tracks that precede their siblings, in this order.
    pub order: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ComparisonViewState {
    pub marks: Vec<Bookmark>,
    pub alignment: Alignment,
    /// Whether tracks are grouped by run. If `None`, the number of runs decides.
    pub stacked: Option<bool>,
    /// Whether all runs are compared with the first, even if they form suites.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_pairing: bool,
}

/// The point of each run at which the timelines are aligned.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "at", rename_all = "snake_case")]
pub enum Alignment {
    #[default]
    Start,
    End,
    /// The zero-based `index`th match of `text`, on the track with `role` or else on any track.
    Match {
        text: String,
        role: Option<String>,
        index: usize,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub docked: Option<Pane>,
    pub floating: Vec<Pane>,
    /// All panels known to this layout. One that is in no pane was closed by the user.
    pub known: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Pane {
    Tabs {
        tabs: Vec<String>,
        front: usize,
    },
    /// The first pane takes the fraction `share` of the area, and is on top if `stacked`.
    Split {
        stacked: bool,
        share: f32,
        panes: Box<[Pane; 2]>,
    },
}

#[derive(Serialize, Deserialize)]
struct VersionedFile<T> {
    format: String,
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub fn is_workspace(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION))
        && !path.is_dir()
}

/// Returns the directory to which the workspace's paths are relative, with symbolic links resolved.
fn get_base_directory(path: &Path) -> PathBuf {
    let file = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or(path.into());
    let directory = file.parent().unwrap_or(&file);
    directory.canonicalize().unwrap_or(directory.into())
}

impl Workspace {
    pub fn read(path: &Path) -> Result<Self> {
        let create_error =
            |reason: &str| Error::at(path, format_args!("{reason}. The file is left as it is."));
        let create_parse_error =
            |error| create_error(&format!("this is no workspace, or a damaged one ({error})"));
        let metadata = path.metadata().map_err(|error| Error::at(path, error))?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err(create_error("a workspace is a file of at most 64 MiB"));
        }
        let text =
            std::fs::read_to_string(path).map_err(|error| create_error(&error.to_string()))?;
        let text = text.trim_start_matches('\u{feff}');
        let VersionedFile { format, version, .. } =
            serde_json::from_str::<VersionedFile<serde::de::IgnoredAny>>(text)
                .map_err(create_parse_error)?;
        if format != FORMAT {
            return Err(create_error("this is no workspace of RunLens"));
        }
        if version > VERSION {
            return Err(create_error(&format!(
                "this workspace has format {version}, from a newer RunLens. Upgrade to open it"
            )));
        }
        let Workspace::<SavedSpec> { runs, view } =
            serde_json::from_str(text).map_err(create_parse_error)?;
        let directory = get_base_directory(path);
        let mut runs: Vec<_> = runs
            .into_iter()
            .map(|run| SavedRun { source: run.source.into_spec(&directory), look: run.look })
            .collect();
        migration::add_part_names(&mut runs);
        Ok(Self { runs, view })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let json = self.to_json(path)?;
        write_atomically(path, |writer| writer.write_all(&json))
    }

    /// Returns the content of a workspace file at `path`, to which its data paths are relative.
    pub fn to_json(&self, path: &Path) -> Result<Vec<u8>> {
        let directory = get_base_directory(path);
        let runs = self.runs.iter().map(|run| SavedRun {
            source: SavedSpec::from_spec(&run.source, &directory),
            look: run.look.clone(),
        });
        let content = Workspace { runs: runs.collect(), view: self.view.clone() };
        let file = VersionedFile { format: FORMAT.into(), version: VERSION, content };
        let json = serde_json::to_string_pretty(&file).map_err(|error| Error::at(path, error))?;
        Ok((json + "\n").into_bytes())
    }
}
