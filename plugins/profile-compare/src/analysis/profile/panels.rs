//! The panels of one run.

use crate::analysis::breakdown::{Breakdown, name_unsampled_time};
use crate::analysis::categories::Category;
use crate::model::Profile;
use crate::tables;
use runlens_plugin_api::{
    Action, Batch, Button, ColumnSpec, Flame, HeatMap, Job, Operand, Panel, Place, Plot, PlotStyle,
    Result, View,
};

pub const CATEGORIES: &str = "categories";
const MAX_HEAT_MAP_ROWS: u32 = 200;

struct CategoryRow<'a> {
    run: &'a str,
    category: &'static str,
    amount: f64,
}

/// Writes the amounts by category of the named `runs`, and adds their panel.
pub fn write_category_panel(job: &mut Job, runs: &[(&str, &Breakdown)]) -> Result<()> {
    let sums: Vec<_> = runs.iter().map(|(_, breakdown)| breakdown.sum_by_category()).collect();
    let mut rows = Vec::new();
    for (index, category) in Category::ALL.map(Category::get_label).into_iter().enumerate() {
        if sums.iter().any(|amounts| amounts[index] > 0.0) {
            for (&(run, _), amounts) in runs.iter().zip(&sums) {
                rows.push(CategoryRow { run, category, amount: amounts[index] });
            }
        }
    }
    for &(run, breakdown) in runs {
        // Less than a microsecond is a rounding error.
        if let Some(amount) = breakdown.get_unsampled_time().filter(|seconds| *seconds >= 1e-6) {
            let category = name_unsampled_time(&breakdown.profile.metadata);
            rows.push(CategoryRow { run, category, amount });
        }
    }
    let unit = runs.first().map_or("", |(_, breakdown)| &breakdown.profile.metadata.unit);
    let batch = Batch::new()
        .with(ColumnSpec::new("run", "Run"), rows.iter().map(|row| row.run))
        .with("category", rows.iter().map(|row| row.category))
        .with(
            ColumnSpec::new("amount", "Part of the run").unit(unit),
            rows.iter().map(|row| row.amount),
        );
    job.write(CATEGORIES, batch)?;
    let plot = Plot {
        series: Some("category".into()),
        ..Plot::new(CATEGORIES, PlotStyle::Bars, "run", "amount")
    };
    job.panel(Panel::new(CATEGORIES, "By category", Place::Below, View::Plot(plot)))
}

pub fn write_panels(job: &mut Job, breakdown: &Breakdown) -> Result<()> {
    let Profile { metadata, functions, thread_amounts, .. } = &breakdown.profile;
    let entries = thread_amounts.iter().filter(|entry| entry.function < MAX_HEAT_MAP_ROWS);
    let entries: Vec<_> = entries.collect();
    let batch = Batch::new()
        .with(
            "function",
            entries.iter().map(|entry| tables::format_name(&functions[entry.function as usize])),
        )
        .with("thread", entries.iter().map(|entry| &*metadata.threads[entry.thread as usize].name))
        .with(
            ColumnSpec::new("amount", "Self").unit(&metadata.unit),
            entries.iter().map(|entry| entry.amount),
        );
    job.write("by_thread", batch)?;
    let mut listing =
        Panel::new("functions", "Functions", Place::Main, View::table(tables::FUNCTION_LIST));
    listing.buttons = vec![Button {
        label: "Pair as…".into(),
        action: Action::Edit {
            param: "pairs".into(),
            key: Some(Operand::Column { name: "function".into() }),
            value: Operand::Typed { prompt: "Its name in the other run".into() },
        },
    }];
    job.panel(listing)?;
    job.panel(Panel::new("summary", "Summary", Place::Side, View::Summary))?;
    job.panel(
        Panel::new("flame", "Flame graph", Place::Below, View::Flame(Flame::new(tables::STACKS)))
            .when_empty("The profile has no call stacks. Record with perf record -g."),
    )?;
    let heat_map = HeatMap::new("by_thread", "function", "thread", "amount");
    job.panel(
        Panel::new("threads", "By thread", Place::Below, View::HeatMap(heat_map))
            .when_empty("The profile has no figures for single threads"),
    )?;
    write_category_panel(job, &[(&metadata.label, breakdown)])
}
