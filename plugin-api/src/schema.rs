//! How columns are shown, and which columns the shared tables have.

use serde::{Deserialize, Serialize};

/// The table whose `text` column holds a run's labels.
pub const STRINGS: &str = "strings";

/// The table whose `text` column holds the lines that `runlens report` prints.
pub const REPORT: &str = "report";

/// What the values of a column mean.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A [`Label`](crate::Label), shown as its text.
    Label,
    /// A [`State`](crate::State) code, shown as its word.
    State,
    /// A [`Scalar`](crate::Scalar): a struct of `kind` u8 (missing, integer, real, label) and `bits` i64.
    Scalar,
    /// A point on the run's axis.
    Time,
    /// A length on the run's axis.
    Duration,
    /// A number that names something, shown without digit grouping.
    Id,
    /// Text, or a quantity in the column's unit.
    #[default]
    #[serde(other)]
    Plain,
}

/// A column's name, and how it is shown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ColumnSpec {
    /// The name in exports and panel bindings.
    pub name: String,
    /// The heading in the window. Empty means the name.
    pub title: String,
    /// What the values mean.
    pub format: Format,
    /// The unit of a plain quantity: `ns`, `us`, `ms`, `s`, `bytes`, `%` or any other word.
    pub unit: String,
    /// Whether cells carry a bar for their share of the column's largest value. With the unit `×`,
    /// bars diverge from 1 on a logarithmic scale.
    pub bar: bool,
    /// Whether its values are changes in a cost. They get a sign, and an increase is drawn as the worse.
    pub change: bool,
}

impl ColumnSpec {
    /// A plain column.
    pub fn new(name: &str, title: &str) -> Self {
        Self { name: name.into(), title: title.into(), ..Self::default() }
    }

    /// Sets what the values mean.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Sets the unit.
    pub fn unit(self, unit: &str) -> Self {
        Self { unit: unit.into(), ..self }
    }

    /// Gives the cells a bar.
    pub fn bar(self) -> Self {
        Self { bar: true, ..self }
    }

    /// Marks its values as changes in a cost.
    pub fn change(self) -> Self {
        Self { change: true, ..self }
    }
}

impl From<&str> for ColumnSpec {
    fn from(name: &str) -> Self {
        Self::new(name, "")
    }
}

/// The columns that a shared table must have; none for a plugin's own table.
pub fn required_columns(table: &str) -> &'static [&'static str] {
    match table {
        "tracks" => &["name", "kind"],
        "spans" => &["track", "start", "end", "label", "state"],
        "events" => &["time", "name"],
        "flows" => &["from_track", "from_time", "to_track", "to_time", "kind"],
        "counters" => &["track", "time", "value"],
        "stacks" => &["parent", "name", "weight"],
        "metrics" | "properties" => &["name", "value"],
        "metric_info" => &["name"],
        "legend" => &["label", "colour"],
        "explanations" => &["input", "text"],
        "diagnostics" => &["severity", "message"],
        "findings" | STRINGS | REPORT => &["text"],
        _ => &[],
    }
}

/// The format that a column of a shared table has without being declared.
pub fn shared_format(table: &str, column: &str) -> Option<Format> {
    Some(match (table, column) {
        ("spans" | "legend", "label" | "reason") | ("events" | "stacks", "name") => Format::Label,
        ("spans", "state") => Format::State,
        ("spans" | "findings", "start" | "end")
        | ("events" | "counters", "time")
        | ("flows", "from_time" | "to_time") => Format::Time,
        _ => return None,
    })
}
