//! All that the application knows of its plugins.

use runlens_engine::worker::Bundled;
use runlens_plugin_api::descriptor;

pub const BUNDLED: &[Bundled] = &[
    ("schedule-sim", descriptor::<runlens_schedule_sim::ScheduleSim>),
    ("trace-compass", descriptor::<runlens_trace_compass::TraceCompass>),
    ("pmu-diff", descriptor::<runlens_pmu_diff::PmuDiff>),
    ("gem5-streamline", descriptor::<runlens_gem5_streamline::Gem5Streamline>),
    ("profile-compare", descriptor::<runlens_profile_compare::ProfileCompare>),
];
