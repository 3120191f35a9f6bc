//! The parameters of the analysis `map`.

use crate::run::selection::DUMPS_PARAM;
use runlens_plugin_api::{Param, ParamKind};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub const CONFIG_PARAM: &str = "config";

#[derive(Deserialize)]
pub struct Options {
    #[serde(rename = "config")]
    pub config_path: Option<PathBuf>,
    /// `summed` or `each`.
    #[serde(rename = "cores")]
    pub chart_mode: String,
    #[serde(rename = "cpus")]
    pub cpu_family: String,
    #[serde(rename = "dumps")]
    pub dump_selection: String,
    /// Map from the text of a config line to the formula that replaces it.
    pub fixes: BTreeMap<String, String>,
    /// Map from a formula to the group to whose chart it is added.
    #[serde(rename = "added")]
    pub added_stats: BTreeMap<String, String>,
}

pub fn create_params() -> Vec<Param> {
    vec![
        Param::new(DUMPS_PARAM, "Dumps", ParamKind::Text, "").shared()
            .help("The dumps that totals and charts cover: a label such as ROI, a number, or an inclusive range such as 2..5. Empty means all. A click in the Dumps panel sets it."),
        Param::new(CONFIG_PARAM, "Stat config", ParamKind::File, serde_json::Value::Null).cosmetic()
            .help("A Streamline stat config. Without one, a built-in config for the run's CPU model is used."),
        Param::new("cores", "Charts", ParamKind::choice([("summed", "Summed"), ("each", "Per core")]), "summed").cosmetic()
            .help("Whether each core and each L2 cache has charts of its own"),
        Param::new("cpus", "CPUs", ParamKind::Text, "").choices_from("cpu_families", "family")
            .help("Which CPUs to show, if the simulation switched CPUs. The default is the CPUs that ran the workload."),
        Param::new("fixes", "Fixed lines", ParamKind::Map, serde_json::json!({})).cosmetic()
            .help("For a line of the config, the stat or the formula that replaces it"),
        Param::new("added", "Added stats", ParamKind::Map, serde_json::json!({})).cosmetic()
            .help("For a stat or a formula, the group whose chart it is added to"),
    ]
}
