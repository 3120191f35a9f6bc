//! The location of a plugin's code: the executable or a shared library.

use runlens_base::fingerprint::compute_fingerprint;
use runlens_plugin_api::abi::EntryPoint;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};

/// The id and entry point of a plugin that is linked into the executable.
pub type Bundled = (&'static str, EntryPoint);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Bundled(String),
    Library(PathBuf),
}

impl Origin {
    /// Returns the id of a bundled plugin, or the file name of a library.
    pub fn get_key(&self) -> String {
        match self {
            Self::Bundled(id) => id.clone(),
            Self::Library(path) => path.file_name().unwrap_or_default().display().to_string(),
        }
    }

    pub(crate) fn is_library(&self) -> bool {
        matches!(self, Self::Library(_))
    }

    /// Returns the name that messages use until the plugin's id is known.
    pub(crate) fn get_display_name(&self) -> String {
        match self {
            Self::Bundled(id) => id.clone(),
            Self::Library(path) => path.display().to_string(),
        }
    }

    /// Returns the fingerprints of `executable` and of the library, which change on a rebuild.
    pub(crate) fn fingerprint_build(&self, executable: &Path) -> (u64, u64) {
        let library_fingerprint = match self {
            Self::Bundled(_) => 0,
            Self::Library(path) => compute_fingerprint(path),
        };
        (compute_fingerprint(executable), library_fingerprint)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bundled(_) => formatter.write_str("bundled"),
            Self::Library(path) => path.display().fmt(formatter),
        }
    }
}
