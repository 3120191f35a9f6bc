//! The panels of a replay.

use super::summary::{SCALING_TABLE, THREADS_TABLE};
use crate::options::MAX_CORES;
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{
    Action, Button, Job, Panel, Params, Place, Plot, PlotStyle, Result, View,
};

pub fn write_panels(job: &mut Job, core_count: usize) -> Result<()> {
    job.panel(Panel::new("timeline", "Timeline", Place::Main, View::Timeline))?;
    job.panel(create_summary_panel(core_count))?;
    job.panel(create_scaling_panel())?;
    job.panel(Panel::new(THREADS_TABLE, "Threads", Place::Below, View::table(THREADS_TABLE)))
}

/// Returns the summary, with buttons that halve and double `core_count`.
fn create_summary_panel(core_count: usize) -> Panel {
    let mut panel = Panel::new("summary", "Summary", Place::Side, View::Summary);
    for new_count in [core_count / 2, core_count * 2] {
        if (1..=MAX_CORES as usize).contains(&new_count) {
            let params = Params([("cores".into(), new_count.into())].into());
            panel.buttons.push(Button {
                label: format!("On {}", counted(new_count, "core")),
                action: Action::SetParams { params },
            });
        }
    }
    panel
}

fn create_scaling_panel() -> Panel {
    let plot = Plot::new(SCALING_TABLE, PlotStyle::Line, "cores", "time_ns");
    let mut panel = Panel::new(SCALING_TABLE, "More cores", Place::Below, View::Plot(plot));
    panel.on_click =
        Some(Action::OpenRow { columns: vec!["cores".into()], params: Params::default() });
    panel
}
