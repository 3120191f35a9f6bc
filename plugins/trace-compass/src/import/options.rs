//! The parameters of the import.

use crate::decode::Architecture;
use runlens_plugin_api::{Param, ParamKind};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Options {
    pub synchronise: bool,
    architecture: String,
}

impl Options {
    /// Returns the architecture that the user has selected, or else that of the trace's `machine`.
    pub fn resolve_architecture(&self, machine: Option<&str>) -> Option<Architecture> {
        Architecture::from_machine(&self.architecture)
            .or_else(|| Architecture::from_machine(machine?))
    }
}

pub fn create_params() -> Vec<Param> {
    let architectures = Architecture::ALL.map(Architecture::name).map(|name| (name, name));
    let choice = ParamKind::choice([("auto", "From the trace")].into_iter().chain(architectures));
    vec![
        Param::new("synchronise", "Synchronise clocks", ParamKind::Bool, true)
            .help("Moves each host's events so that no message arrives before it was sent"),
        Param::new("architecture", "Architecture", choice, "auto")
            .help("Names the system calls that a trace gives only as numbers"),
    ]
}
