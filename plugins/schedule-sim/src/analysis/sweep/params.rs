//! The parameters that specify a sweep: two form fields with their values, or one string.

use super::axes::SEED_PARAM;
use crate::options::{self, MAX_CORES};
use runlens_plugin_api::{Action, Button, Param, ParamKind, Params};
use serde::Deserialize;

const SPEC_PARAM: &str = "sweep";
/// The sweep runs if one of these parameters is set.
pub const TRIGGER_PARAMS: [&str; 3] =
    [SPEC_PARAM, AXIS_FIELDS[0].name_param, AXIS_FIELDS[1].name_param];
/// The upper end of the default range of `cores` in [`AXIS_CHOICES`].
const DEFAULT_MAX_CORE_COUNT: usize = 16;

/// The two form parameters that specify one axis.
struct AxisField {
    name_param: &'static str,
    values_param: &'static str,
    label: &'static str,
}

const AXIS_FIELDS: [AxisField; 2] = [
    AxisField { name_param: "sweep_first", values_param: "sweep_first_values", label: "Vary" },
    AxisField {
        name_param: "sweep_second",
        values_param: "sweep_second_values",
        label: "And vary",
    },
];

/// A simulation parameter that the form offers as an axis.
struct AxisChoice {
    name: &'static str,
    label: &'static str,
    default_values: &'static str,
}

const AXIS_CHOICES: [AxisChoice; 4] = [
    AxisChoice { name: "cores", label: "Cores", default_values: "1..16" },
    AxisChoice { name: "sched_quantum", label: "Time slice", default_values: "10k..40M:x4" },
    AxisChoice {
        name: "sched_blocking_switch_us",
        label: "Blocking call from",
        default_values: "25..6400:x4",
    },
    AxisChoice { name: SEED_PARAM, label: "Layout seed", default_values: "1..20" },
];

#[derive(Deserialize)]
pub struct SweepRequest {
    sweep: String,
    sweep_first: String,
    sweep_first_values: String,
    sweep_second: String,
    sweep_second_values: String,
    sweep_seeds: u32,
}

impl SweepRequest {
    /// Returns the sweep in the syntax of [`super::axes::parse_axes`].
    pub fn format_spec(&self) -> String {
        if !self.sweep.trim().is_empty() {
            return self.sweep.clone();
        }
        let fields = [
            (&self.sweep_first, &self.sweep_first_values),
            (&self.sweep_second, &self.sweep_second_values),
        ];
        let mut axes = Vec::new();
        for (name, values) in fields {
            if !name.is_empty() {
                axes.push(format!("{name}={values}"));
            }
        }
        let has_seed_axis = fields.iter().any(|(name, _)| *name == SEED_PARAM);
        if !axes.is_empty() && !has_seed_axis && self.sweep_seeds > 1 {
            axes.push(format!("{SEED_PARAM}=1..{}", self.sweep_seeds));
        }
        axes.join(",")
    }
}

/// Returns the simulation's parameters, followed by those of the sweep.
pub fn build_params() -> Vec<Param> {
    let sweep_params = AXIS_FIELDS.iter().flat_map(build_axis_params).chain([
        Param::new("sweep_seeds", "Seeds", ParamKind::Int { min: 1, max: 1000 }, 5)
            .help("How many layouts each of those points is simulated with"),
        Param::new(SPEC_PARAM, "Or as text", ParamKind::Text, "")
            .help("Such as cores=1..8,seed=1..10. It overrules the fields above"),
    ]);
    let mut params = options::build_params();
    params.extend(sweep_params.map(|param| param.section("Sweep").cosmetic()));
    params
}

fn build_axis_params(field: &AxisField) -> [Param; 2] {
    let choices =
        [("", "Nothing")].into_iter().chain(AXIS_CHOICES.map(|choice| (choice.name, choice.label)));
    let name = Param::new(field.name_param, field.label, ParamKind::choice(choices), "")
        .help("A parameter to simulate many values of");
    let mut values = Param::new(field.values_param, "Over", ParamKind::Text, "")
        .help("Such as 1,2,4 or 1..8 or 2..16:2 or 1k..1M:x4");
    for choice in AXIS_CHOICES {
        values = values.default_when(field.name_param, choice.name, choice.default_values);
    }
    [name, values]
}

/// Returns a button that sweeps `cores` over a range that covers `thread_count`.
pub fn create_core_sweep_button(thread_count: usize) -> Button {
    let field = &AXIS_FIELDS[0];
    let mut params = Params([(field.name_param.into(), "cores".into())].into());
    if thread_count > DEFAULT_MAX_CORE_COUNT {
        let max_core_count = thread_count.next_power_of_two().min(MAX_CORES as usize);
        params.0.insert(field.values_param.into(), format!("1..{max_core_count}:x2").into());
    }
    Button { label: "Sweep the cores".into(), action: Action::SetParams { params } }
}
