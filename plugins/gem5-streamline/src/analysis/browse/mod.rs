//! The analysis `browse`, which plots one stat or formula.

mod bars;

use crate::formula::Formula;
use crate::run::{Kind, Stats, Windows};
use crate::tables::INPUT_TABLES;
use runlens_plugin_api::{
    Analysis, Batch, ColumnSpec, Format, Job, Panel, Param, ParamKind, Place, Plot, PlotStyle,
    Result, View,
};
use serde::Deserialize;

pub const NAME: &str = "browse";
const TABLE: &str = "stat";
const NO_VALUES_MESSAGE: &str = "The stat has no per-dump value in the selected dumps. A ratio over a cumulative dump needs a formula.";

#[derive(Deserialize)]
pub struct Options {
    stat: String,
}

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "Plot a stat").automatic().reading(&INPUT_TABLES);
    let help =
        "A stat, or a formula over stats such as a / (a + b). A click in the Stats panel sets it.";
    analysis.params =
        vec![Param::new("stat", "Plotted stat", ParamKind::Text, "").cosmetic().help(help)];
    analysis
}

struct PlotData {
    /// The columns `x` and `y`.
    batch: Batch,
    style: PlotStyle,
    /// The text that the panel shows if it has nothing to draw.
    empty_message: String,
}

impl PlotData {
    fn new(batch: Batch, style: PlotStyle) -> Self {
        Self { batch, style, empty_message: NO_VALUES_MESSAGE.into() }
    }

    fn empty(empty_message: String) -> Self {
        let batch = Batch::new().with("x", [0.0; 0]).with("y", [0.0; 0]);
        Self { batch, style: PlotStyle::Line, empty_message }
    }
}

pub fn run_analysis(job: &mut Job, options: &Options) -> Result<()> {
    let data = match &*options.stat {
        "" => PlotData::empty("Click a stat in the Stats panel to plot it".into()),
        text => build_plot(&Stats::read(job, 0)?, text)?,
    };
    job.write(TABLE, data.batch)?;
    let view = View::Plot(Plot::new(TABLE, data.style, "x", "y"));
    job.panel(Panel::new(TABLE, "Plot", Place::Corner, view).when_empty(&data.empty_message))
}

/// Plots a vector or a distribution as bars, and any other `text` as a formula over time.
fn build_plot(stats: &Stats, text: &str) -> Result<PlotData> {
    let prefix = format!("{text}::");
    let subnames: Vec<_> =
        stats.iter_names().filter_map(|name| name.strip_prefix(&prefix)).collect();
    if !subnames.is_empty() && !stats.contains(text) {
        return Ok(PlotData::new(bars::build_bars(stats, text, subnames)?, PlotStyle::Bars));
    }
    let formula = match Formula::parse(text) {
        Ok(formula) => formula,
        Err(reason) => {
            return Ok(PlotData::empty(format!("`{text}` is not a valid formula: {reason}")));
        }
    };
    if let Some(name) = formula.list_stats().into_iter().find(|name| !stats.contains(name)) {
        return Ok(PlotData::empty(format!(
            "This run has no stat `{name}`. In a formula, + and - need spaces around them."
        )));
    }
    Ok(PlotData::new(build_time_series(stats, &formula, text)?, PlotStyle::Line))
}

/// Returns a step for each window, with a NaN point before each gap between windows.
fn build_time_series(stats: &Stats, formula: &Formula, title: &str) -> Result<Batch> {
    let windows = Windows::new(stats, [formula])?;
    let is_rate = windows.classify(formula) == Kind::Count;
    let mut points = Vec::<(i64, f64)>::new();
    for (dump, value) in windows.dumps.iter().zip(windows.evaluate_all(formula)) {
        let [start, end] = dump.window_nanoseconds();
        let divisor = if is_rate { dump.duration_seconds() } else { 1.0 };
        let value = value.map_or(f64::NAN, |value| value.as_f64() / divisor);
        if let Some(&(previous_end, _)) = points.last()
            && previous_end != start
        {
            points.push((previous_end, f64::NAN));
        }
        points.extend([(start, value), (end, value)]);
    }
    let unit = if is_rate { "per second" } else { "" };
    Ok(Batch::new()
        .with(
            ColumnSpec::new("x", "Simulated time").format(Format::Time),
            points.iter().map(|&(time, _)| time),
        )
        .with(ColumnSpec::new("y", title).unit(unit), points.iter().map(|&(_, value)| value)))
}
