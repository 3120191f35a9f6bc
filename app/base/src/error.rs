//! The application's error type. Its messages are shown to the user.

use std::fmt::Display;
use std::path::Path;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request is invalid, regardless of the input's content.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    /// A worker made no progress within the hang timeout, and was killed.
    #[error("{0}")]
    Timeout(String),
    /// The cache cannot be written. Neither the input nor a plugin is at fault.
    #[error("{0}")]
    Storage(String),
    #[error("cancelled")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn from_overwritten_input(destination: &Path) -> Self {
        Self::Usage(format!("{} is an input. Write to another path.", destination.display()))
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout(_))
    }

    /// Returns a failure whose message starts with `path`.
    pub fn at(path: &Path, cause: impl Display) -> Self {
        Self::Failed(format!("{}: {cause}", path.display()))
    }

    /// Returns a usage error for a `name` that is not among `known_names`.
    pub fn from_unknown_name<T: AsRef<str>>(
        kind: &str,
        name: &str,
        known_names: impl IntoIterator<Item = T>,
    ) -> Self {
        let names: Vec<_> = known_names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let name_list = if names.is_empty() { "none".into() } else { names.join(", ") };
        Self::Usage(format!("there is no {kind} `{name}`. Known here: {name_list}"))
    }
}

macro_rules! impl_from_error {
    ($($cause:ty),+) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::Failed(cause.to_string())
            }
        }
    )+};
}

impl_from_error!(std::io::Error, serde_json::Error, arrow_schema::ArrowError);
