//! The panels of a loop.

use super::model::Clause;
use super::tables::{BREAKDOWN_COLUMNS, CHUNKS_TABLE, SCHEDULES_TABLE, THREADS_TABLE};
use runlens_plugin_api::{
    Action, Button, Job, Link, Panel, Params, Place, Plot, PlotStyle, Result, View,
};

pub fn write_panels(job: &mut Job, best_clause: Clause) -> Result<()> {
    let breakdown_plot = Plot {
        y: BREAKDOWN_COLUMNS.map(Into::into).into(),
        ..Plot::new(THREADS_TABLE, PlotStyle::Bars, "thread", "")
    };
    job.panel(Panel::new("timeline", "Timeline", Place::Main, View::Timeline))?;
    job.panel(create_summary_panel(best_clause))?;
    job.panel(create_schedules_panel())?;
    job.panel(Panel::new("parts", "Time by thread", Place::Below, View::Plot(breakdown_plot)))?;
    job.panel(create_chunks_panel())?;
    job.panel(Panel::new(THREADS_TABLE, "Threads", Place::Menu, View::table(THREADS_TABLE)))
}

fn create_summary_panel(best_clause: Clause) -> Panel {
    let mut params = Params::default();
    params.0.insert("schedule".into(), best_clause.kind.as_str().into());
    params.0.insert("chunk".into(), best_clause.chunk_size.into());
    let mut panel = Panel::new("summary", "Summary", Place::Side, View::Summary);
    panel.buttons.push(Button {
        label: format!("Open a copy with {best_clause}"),
        action: Action::OpenRun { params },
    });
    panel
}

fn create_schedules_panel() -> Panel {
    let mut panel =
        Panel::new(SCHEDULES_TABLE, "Schedules", Place::Below, View::table(SCHEDULES_TABLE));
    let action = Action::OpenRow {
        columns: vec!["schedule".into(), "chunk".into()],
        params: Params::default(),
    };
    panel.buttons.push(Button { label: "Open as a run".into(), action });
    panel
}

fn create_chunks_panel() -> Panel {
    let view = View::Table { table: CHUNKS_TABLE.into(), time: Some("start".into()) };
    let mut panel = Panel::new(CHUNKS_TABLE, "Chunks", Place::Below, view);
    panel.link.insert(Link::new("start")).duration = Some("work_ns".into());
    panel
}
