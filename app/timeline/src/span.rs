//! A labelled time interval on a track.

use runlens_plugin_api::{State, TimeRange};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub label: u32,
    pub state: State,
    /// The row in the `spans` table.
    pub row: u32,
}

impl Span {
    pub fn range(&self) -> TimeRange {
        TimeRange::new(self.start, self.end)
    }
}
