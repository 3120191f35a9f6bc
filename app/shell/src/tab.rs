//! The identifier of a panel in a dock.

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Tab {
    /// A panel, identified by its id.
    Panel(String),
    /// A table of the run, identified by its name.
    Table(String),
    /// The details pane.
    Selection,
}
