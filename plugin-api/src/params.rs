//! Declared parameters. The shell draws the form and the command line gets `--set`.

use crate::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// A parameter of an import, analysis or export.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Param {
    /// The key for `--set`.
    pub name: String,
    /// The plain words in the form.
    pub label: String,
    /// Which values are allowed.
    #[serde(flatten)]
    pub kind: ParamKind,
    /// The value unless the user sets one. Null means none.
    #[serde(default)]
    pub default: Value,
    /// Other defaults that depend on another parameter. The first that applies wins.
    #[serde(default)]
    pub overrides: Vec<Override>,
    /// A sentence or two on what it does.
    #[serde(default)]
    pub help: String,
    /// The unit shown beside the value.
    #[serde(default)]
    pub unit: String,
    /// The folded section of the form that holds it. Empty means always in view.
    #[serde(default)]
    pub section: String,
    /// Whether a change in the window goes to every open run, since it only makes sense for all.
    #[serde(default)]
    pub is_shared: bool,
    /// Whether it changes only what is shown, so that it is no difference between two runs.
    #[serde(default)]
    pub is_cosmetic: bool,
    /// For text, where the form finds the values to offer.
    #[serde(default)]
    pub choices_from: Option<ChoicesFrom>,
    /// For text, an item in the menu of each thread on the timeline, which sets it to that thread's name.
    #[serde(default)]
    pub thread_menu: Option<String>,
}

/// A column of one of the run's tables.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChoicesFrom {
    /// The table.
    pub table: String,
    /// Its column.
    pub column: String,
}

/// A default that holds while another parameter has a given value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Override {
    /// The other parameter.
    pub when: String,
    /// Its value.
    pub is: Value,
    /// The default in that case.
    pub default: Value,
}

/// The type and range of a parameter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum ParamKind {
    /// On or off.
    Bool,
    /// A whole number from `min` to `max`, both included.
    Int { min: i64, max: i64 },
    /// A number from `min` to `max`, both included.
    Real { min: f64, max: f64 },
    /// One of the `choices`.
    Choice { choices: Vec<Choice> },
    /// The path of a file. The job's result is recomputed when that file changes.
    File,
    /// An object of texts. Each `--set NAME=KEY=VALUE` adds an entry.
    Map,
    /// Any text. Types from a later API are read as this.
    #[serde(other)]
    Text,
}

/// One value of a [`ParamKind::Choice`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// The value for `--set`.
    pub value: String,
    /// The plain words in the form.
    pub label: String,
}

impl ParamKind {
    /// One of some values, each given with its label.
    pub fn choice<'a>(choices: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let choice =
            |(value, label): (&str, &str)| Choice { value: value.into(), label: label.into() };
        Self::Choice { choices: choices.into_iter().map(choice).collect() }
    }
}

impl Param {
    /// A parameter that is always in view.
    pub fn new(name: &str, label: &str, kind: ParamKind, default: impl Into<Value>) -> Self {
        Self {
            name: name.into(),
            label: label.into(),
            kind,
            default: default.into(),
            overrides: Vec::new(),
            help: String::new(),
            unit: String::new(),
            section: String::new(),
            is_shared: false,
            is_cosmetic: false,
            choices_from: None,
            thread_menu: None,
        }
    }

    /// Sets the help.
    pub fn help(self, help: &str) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Sets the unit.
    pub fn unit(self, unit: &str) -> Self {
        Self { unit: unit.into(), ..self }
    }

    /// Folds it away in a section of the form.
    pub fn section(self, section: &str) -> Self {
        Self { section: section.into(), ..self }
    }

    /// Makes a change in the window go to every open run.
    pub fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    /// Says that it changes only what is shown.
    pub fn cosmetic(self) -> Self {
        Self { is_cosmetic: true, ..self }
    }

    /// Offers the values of a column of the run.
    pub fn choices_from(self, table: &str, column: &str) -> Self {
        let source = ChoicesFrom { table: table.into(), column: column.into() };
        Self { choices_from: Some(source), ..self }
    }

    /// Lets a right click on a thread set it.
    pub fn in_thread_menu(self, item: &str) -> Self {
        Self { thread_menu: Some(item.into()), ..self }
    }

    /// Gives it another default while the parameter `when` has the value `is`.
    pub fn default_when(
        mut self,
        when: &str,
        is: impl Into<Value>,
        default: impl Into<Value>,
    ) -> Self {
        self.overrides.push(Override { when: when.into(), is: is.into(), default: default.into() });
        self
    }
}

/// Parameter values by name. A job receives every parameter it declared, checked and defaulted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Params(pub BTreeMap<String, Value>);

impl Params {
    /// Reads the values into a struct with a field for each.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_value(serde_json::to_value(&self.0)?)?)
    }
}
