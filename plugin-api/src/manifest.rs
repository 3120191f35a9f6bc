//! What a plugin says about itself.

use crate::Param;
use serde::{Deserialize, Serialize};

/// A plugin's identity and what it offers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Manifest {
    /// The name for `--plugin`: lower-case letters, digits and hyphens.
    pub id: String,
    /// The name on screen.
    pub name: String,
    /// The plugin's own version.
    pub version: String,
    /// The formats it imports, in words. Empty if it only analyses other plugins' tables.
    pub formats: Vec<String>,
    /// What its files tell of a real execution: `schedule`, `counts`, `profile` or a word of its own.
    /// A folder whose files give different kinds is one run. Empty if they never combine.
    pub evidence: String,
    /// The parameters of its import.
    pub params: Vec<Param>,
    /// Its analyses.
    pub analyses: Vec<Analysis>,
    /// Its exports.
    pub exports: Vec<Export>,
    /// The runs it offers on the start page.
    pub samples: Vec<Sample>,
}

impl Manifest {
    /// A manifest that offers nothing yet.
    pub fn new(id: &str, name: &str, version: &str) -> Self {
        Self { id: id.into(), name: name.into(), version: version.into(), ..Self::default() }
    }

    /// Adds a format that it imports. Only a plugin with one is asked to probe.
    pub fn importing(mut self, format: &str) -> Self {
        self.formats.push(format.into());
        self
    }
}

/// A job that turns tables and parameters into more tables and panels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Analysis {
    /// The name for `--analysis`.
    pub name: String,
    /// The name on screen.
    pub title: String,
    /// Whether it follows each of this plugin's imports without being asked for, if that has the tables
    /// it reads. One that compares joins each comparison of such runs.
    pub automatic: bool,
    /// If there are any, it is automatic only while the user has set one of these parameters.
    pub when_set: Vec<String>,
    /// Whether it takes all the runs of a comparison, and not one.
    pub compares: bool,
    /// Whether its result is a run of its own, such as a prediction. That keeps only the `properties` and
    /// `diagnostics` of the run that it was made from.
    pub makes_run: bool,
    /// The tables it reads. It is offered for any run that has them, whichever plugin wrote them.
    pub reads: Vec<String>,
    /// The tables it writes, so that `runlens table` can find it.
    pub writes: Vec<String>,
    /// Its parameters.
    pub params: Vec<Param>,
}

impl Analysis {
    /// An analysis of one run that runs on request.
    pub fn new(name: &str, title: &str) -> Self {
        Self { name: name.into(), title: title.into(), ..Self::default() }
    }

    /// Makes it run without being asked for.
    pub fn automatic(self) -> Self {
        Self { automatic: true, ..self }
    }

    /// Makes it run as soon as one of these parameters is set.
    pub fn when_set(self, params: &[&str]) -> Self {
        Self { when_set: params.iter().map(|&name| name.into()).collect(), ..self.automatic() }
    }

    /// Makes it take all the runs of a comparison.
    pub fn comparing(self) -> Self {
        Self { compares: true, ..self }
    }

    /// Adds tables that it reads.
    pub fn reading(mut self, tables: &[&str]) -> Self {
        self.reads.extend(tables.iter().map(|&name| name.into()));
        self
    }

    /// Adds tables that it writes.
    pub fn writing(mut self, tables: &[&str]) -> Self {
        self.writes.extend(tables.iter().map(|&name| name.into()));
        self
    }
}

/// A job that writes a run in a format of the plugin's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Export {
    /// The name for `runlens export`.
    pub name: String,
    /// What it writes, in words.
    pub title: String,
}

/// A small input that is built into the plugin.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// Its name for [`Plugin::sample`](crate::Plugin::sample), and the name of its run.
    pub name: String,
    /// The heading on the start page.
    pub title: String,
    /// A sentence on what it shows.
    pub description: String,
    /// Whether it was made up by a program, and not recorded.
    pub generated: bool,
}
