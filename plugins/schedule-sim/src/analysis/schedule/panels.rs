//! The panels of a schedule.

use crate::analysis::sweep;
use crate::options::MAX_CORES;
use crate::simulator::stats::{LATENCY_BIN_MICROS, SWITCH_BIN_INSTRUCTIONS};
use crate::simulator::{ScheduleSource, Simulation};
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{Action, Button, Histogram, Job, Panel, Params, Place, Result, View};

pub fn write_panels(job: &mut Job, simulation: &Simulation) -> Result<()> {
    let create_table_panel = |id: &str, title, location, time: Option<&str>| {
        Panel::new(
            id,
            title,
            location,
            View::Table { table: id.into(), time: time.map(Into::into) },
        )
    };
    let create_histogram_panel = |id, title, location, histogram| {
        Panel::new(id, title, location, View::Histogram(histogram))
    };
    let mut summary = Panel::new("summary", "Summary", Place::Side, View::Summary);
    if matches!(simulation.source, ScheduleSource::Simulated) {
        summary.buttons.extend(create_more_cores_button(simulation));
        summary.buttons.push(sweep::create_core_sweep_button(simulation.threads.len()));
    }
    let panels = [
        Panel::new("timeline", "Timeline", Place::Main, View::Timeline),
        Panel::new(REPORT, "Report", Place::Main, View::Text { table: REPORT.into() }),
        summary,
        create_table_panel("cores", "Cores", Place::Below, None),
        create_table_panel("threads", "Threads", Place::Below, None),
        create_table_panel("switches", "Switches", Place::Below, Some("time")),
        create_histogram_panel(
            "run_lengths",
            "Run lengths",
            Place::Below,
            Histogram {
                table: "switches".into(),
                value: "instructions".into(),
                bin: SWITCH_BIN_INSTRUCTIONS as f64,
                rows: "Context switches".into(),
                pick: Some("thread".into()),
                time: Some("time".into()),
                ..Histogram::default()
            },
        ),
        create_histogram_panel(
            "latencies",
            "Call latencies",
            Place::Below,
            Histogram {
                table: "calls".into(),
                value: "latency_us".into(),
                bin: LATENCY_BIN_MICROS as f64,
                logarithmic: true,
                rows: "System calls".into(),
                series: Some("outcome".into()),
                pick: Some("call".into()),
                time: Some("time".into()),
            },
        ),
        create_histogram_panel(
            "cores_per_thread",
            "Cores per thread",
            Place::Side,
            Histogram {
                table: "threads".into(),
                value: "cores".into(),
                bin: 1.0,
                rows: "Threads".into(),
                ..Histogram::default()
            },
        ),
        create_table_panel("calls", "System calls", Place::Menu, Some("time")),
    ];
    panels.into_iter().try_for_each(|panel| job.panel(panel))
}

/// Returns a button that doubles the number of cores, if there are more threads than cores.
fn create_more_cores_button(simulation: &Simulation) -> Option<Button> {
    let core_count = simulation.options.cores;
    let doubled_count = 2 * core_count;
    if core_count >= simulation.threads.len() || doubled_count > MAX_CORES as usize {
        return None;
    }
    let params = Params([("cores".into(), doubled_count.into())].into());
    Some(Button {
        label: format!("Open a copy with {}", counted(doubled_count, "core")),
        action: Action::OpenRun { params },
    })
}
