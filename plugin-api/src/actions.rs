//! What buttons and clicks in a panel do.

use crate::{Params, TimeRange, Tree};
use serde::{Deserialize, Serialize};

/// A button of a panel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Button {
    /// Its text.
    pub label: String,
    /// What a click does.
    pub action: Action,
}

/// What a click in a panel does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "actions are few")]
pub enum Action {
    /// Changes parameters of this run.
    SetParams {
        /// The new values.
        params: Params,
    },
    /// Opens a copy of this run with other parameters.
    OpenRun {
        /// The values that differ.
        params: Params,
    },
    /// Opens a copy of this run with parameters from the row that is selected or clicked.
    OpenRow {
        /// Each sets the parameter of its name.
        columns: Vec<String>,
        /// Further values.
        #[serde(default)]
        params: Params,
    },
    /// Selects a range and brings it into view.
    SelectRange(TimeRange),
    /// Brings a panel to the front.
    ShowPanel {
        /// Its id.
        id: String,
    },
    /// Sets a parameter of this run, or with a `key`, an entry of a map. A button whose operands
    /// need a row waits until one is selected.
    Edit {
        /// The parameter's name.
        param: String,
        /// The entry's key.
        #[serde(default)]
        key: Option<Operand>,
        /// The new value.
        value: Operand,
    },
    /// Asks where to, and runs one of the manifest's exports.
    Export {
        /// Its name.
        name: String,
    },
    /// A kind from a later API. The shell leaves its button out.
    #[serde(other)]
    Unknown,
}

/// Where an [`Action::Edit`] gets a text from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "actions are few")]
pub enum Operand {
    /// It is fixed.
    Text {
        /// The text.
        text: String,
    },
    /// From the panel's selected row.
    Column {
        /// The column's name.
        name: String,
    },
    /// The user types it.
    Typed {
        /// The label of the field.
        prompt: String,
    },
    /// The user picks a path from a tree.
    Picked(Tree),
}
