//! Metadata of a cell that contains a difference or a ratio.

/// Whether a change is an improvement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeDirection {
    Worse,
    Better,
    Neutral,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CellChange {
    /// The natural logarithm of B / A.
    pub log_ratio: f64,
    /// Whether the change is significant or, if noise is unknown, exceeds a size threshold.
    pub is_notable: bool,
    pub direction: ChangeDirection,
}
