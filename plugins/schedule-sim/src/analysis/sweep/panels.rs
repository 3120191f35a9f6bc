//! The panels of a sweep: heat maps, curves and the table of points.

use super::axes::Axis;
use super::params::TRIGGER_PARAMS;
use super::points::{MEASURES, TIME_INDEX};
use super::tables::{CURVES_TABLE, MEANS_TABLE, POINTS_TABLE};
use runlens_plugin_api::{
    Action, Button, HeatMap, Job, Panel, Params, Place, Plot, PlotStyle, Result, View,
};

pub fn write_panels(job: &mut Job, axes: &[Axis], varied_axes: &[Axis]) -> Result<()> {
    // Opens a point as a single simulation, with the sweep's parameters cleared.
    let open_point = Action::OpenRow {
        columns: axes.iter().map(|axis| axis.param.name.clone()).collect(),
        params: Params(TRIGGER_PARAMS.map(|name| (name.into(), "".into())).into()),
    };
    let x_axis = &varied_axes[0];
    let mut charts = if varied_axes.len() > 1 { create_heat_maps(x_axis) } else { Vec::new() };
    charts.push(create_curves_panel(x_axis));
    for mut chart in charts {
        chart.on_click = Some(open_point.clone());
        job.panel(chart)?;
    }
    let mut table =
        Panel::new(POINTS_TABLE, "Sweep points", Place::Below, View::table(POINTS_TABLE));
    table.buttons.push(Button { label: "Open as a run".into(), action: open_point });
    job.panel(table)
}

fn create_heat_maps(x_axis: &Axis) -> Vec<Panel> {
    let mut panels = Vec::new();
    for (index, measure) in MEASURES.iter().enumerate() {
        let heat_map = HeatMap::new(MEANS_TABLE, "series", &x_axis.param.name, measure.column);
        panels.push(Panel::new(
            &format!("sweep-{}", measure.column),
            &format!("{} map", measure.title),
            if index == TIME_INDEX { Place::Main } else { Place::Menu },
            View::HeatMap(heat_map),
        ));
    }
    panels
}

fn create_curves_panel(x_axis: &Axis) -> Panel {
    let plot = Plot {
        series: Some("series".into()),
        pick: Some("measure".into()),
        unit: Some("unit".into()),
        spread: Some(["least", "most"].map(Into::into)),
        logarithmic: [needs_log_scale(x_axis), false],
        ..Plot::new(CURVES_TABLE, PlotStyle::Line, &x_axis.param.name, "value")
    };
    Panel::new(CURVES_TABLE, "Sweep", Place::Main, View::Plot(plot))
}

/// Returns `true` if the values of `axis` are positive and grow much faster than linearly.
fn needs_log_scale(axis: &Axis) -> bool {
    let value_count = axis.values.len();
    let min = axis.values[0].as_f64();
    let max = axis.values[value_count - 1].as_f64();
    min > 0.0 && max > 8.0 * value_count as f64 * min.max(1e-9)
}
