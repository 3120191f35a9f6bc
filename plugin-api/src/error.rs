//! The error that ends a job.

use std::fmt;

/// Why a job failed, in words for the user: the file, the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

/// The result of a job, or of a step in one.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// An error that concerns a file or folder.
    pub fn at(path: &std::path::Path, message: impl fmt::Display) -> Self {
        Self(format!("{}: {message}", path.display()))
    }

    /// An error that concerns a line of a file, counted from 1.
    pub fn at_line(path: &std::path::Path, line: u64, message: impl fmt::Display) -> Self {
        Self(format!("{}:{line}: {message}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// `Error` does not implement `std::error::Error`, or this would overlap with `From<T> for T`.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}
