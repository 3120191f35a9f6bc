//! Plots with all the compared runs on shared axes.

use crate::comparison::ComparisonKey;
use egui::{Color32, Ui};
use runlens_compare::{RunSummaryTable, compute_cpu_use};
use runlens_plugin_api::{Format, Histogram, Panel, Plot, PlotStyle, View};
use runlens_run::Run;
use runlens_table::{Table, TableSource};
use runlens_views::focus::{Source, Subject};
use runlens_views::picker::picker_ui;
use runlens_views::plot::{HistogramOptions, HistogramView, PlotOptions, PlotView};
use runlens_views::task::{ArcByAddress, AsyncMemo};
use runlens_views::widgets;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Overlays {
    /// Map from panel id to the concatenated rows of all runs in `key`.
    tables: HashMap<String, Arc<dyn TableSource>>,
    key: Option<ComparisonKey>,
    plots: HashMap<String, PlotView>,
    histograms: HashMap<String, HistogramView>,
    cpu_use: AsyncMemo<Vec<Source>, Arc<dyn TableSource>>,
    /// The parameter that metrics are plotted against.
    axis: Option<String>,
    parameter_plot: AsyncMemo<(ArcByAddress<RunSummaryTable>, String), Plot>,
}

fn find_panel_table<'a>(run: &'a Run, id: &str) -> Option<&'a Arc<Table>> {
    let name = match &run.panels.iter().find(|panel| panel.id == id)?.view {
        View::Plot(plot) => &plot.table,
        View::Histogram(histogram) => &histogram.table,
        _ => return None,
    };
    if run.spec.range.is_some() {
        return None;
    }
    run.find_panel_owner(id).get_table(name)
}

/// Returns the baseline's plots that every run has, and that do not use colour for their series.
pub fn list_overlay_panels(key: &ComparisonKey) -> impl Iterator<Item = &Panel> {
    let runs = || key.runs.iter().map(|(_, ArcByAddress(run))| &**run);
    let can_overlay = move |&(baseline, panel): &(&Run, &Panel)| {
        let table = find_panel_table(baseline, &panel.id)
            .filter(|table| table.find_column("run").is_none());
        let is_suitable = table.is_some_and(|table| match &panel.view {
            View::Plot(plot) => {
                // Absolute timestamps of different runs are not comparable.
                let has_time_axis = table
                    .find_column(&plot.x)
                    .is_some_and(|x| table.columns()[x].format == Format::Time);
                plot.y.len() == 1
                    && plot.series.is_none()
                    && plot.style != PlotStyle::Bars
                    && !has_time_axis
            }
            _ => true,
        });
        is_suitable
            && runs().all(|run| {
                run.get_axis_unit() == baseline.get_axis_unit()
                    && find_panel_table(run, &panel.id).is_some()
            })
    };
    runs()
        .take(1)
        .flat_map(|baseline| baseline.panels.iter().map(move |panel| (baseline, panel)))
        .filter(can_overlay)
        .map(|(_, panel)| panel)
}

impl Overlays {
    pub fn panel_ui(
        &mut self,
        ui: &mut Ui,
        key: &ComparisonKey,
        panel: &Panel,
        runs: &[(String, Color32)],
        subject: &mut Subject,
    ) {
        if self.key.replace(key.clone()).as_ref() != Some(key) {
            self.tables.clear();
        }
        let tables = key
            .runs
            .iter()
            .filter_map(|(name, run)| Some((&**name, find_panel_table(&run.0, &panel.id)?)));
        let table = self
            .tables
            .entry(panel.id.clone())
            .or_insert_with(|| Arc::new(Table::from_runs(&Vec::from_iter(tables))));
        let axis = key.runs[0].1.0.get_axis_unit();
        let when_empty = panel.when_empty.as_deref();
        let series = Some("run".into());
        match &panel.view {
            View::Histogram(histogram) => {
                let options =
                    HistogramOptions { axis, range: None, is_linked: false, when_empty, runs };
                let spec = Histogram {
                    series,
                    pick: histogram.pick.clone().or(histogram.series.clone()),
                    ..histogram.clone()
                };
                self.histograms.entry(panel.id.clone()).or_default().ui(ui, table, &spec, options);
            }
            View::Plot(plot) => {
                let options = PlotOptions { axis, when_empty, runs, ..PlotOptions::default() };
                self.plots.entry(panel.id.clone()).or_default().ui(
                    ui,
                    table,
                    &Plot { series, ..plot.clone() },
                    options,
                    subject,
                );
            }
            _ => {}
        }
    }

    pub fn cpu_use_ui(&mut self, ui: &mut Ui, sources: &[Source], runs: &[(String, Color32)]) {
        self.cpu_use.update(ui.ctx(), sources.to_vec(), usize::MAX, |sources, _| {
            let runs = Vec::from_iter(
                sources.iter().map(|source| (&*source.name, source.slice_within(None))),
            );
            Ok(Arc::new(compute_cpu_use(&runs, sources.first().map_or("", |first| &first.unit))))
        });
        if let Some(Ok(table)) = self.cpu_use.value() {
            let plot = Plot {
                series: Some("run".into()),
                ..Plot::new("", PlotStyle::Line, "time", "cpus")
            };
            self.plots.entry(super::CPU_USE_PANEL.into()).or_default().ui(
                ui,
                table,
                &plot,
                PlotOptions { runs, ..PlotOptions::default() },
                &mut None,
            );
        }
    }

    pub fn by_parameter_ui(
        &mut self,
        ui: &mut Ui,
        by_run: &Arc<RunSummaryTable>,
        subject: &mut Subject,
    ) {
        self.axis.take_if(|axis| !by_run.axes.contains(axis));
        let axis = self.axis.as_ref().unwrap_or(&by_run.axes[0]).clone();
        // The picker shares a row with the plot's toolbar.
        let mut toolbar_ui =
            ui.new_child(egui::UiBuilder::new().id_salt("axis").max_rect(ui.max_rect()));
        let axis_picker_ui = |ui: &mut Ui, (): &mut ()| {
            self.axis =
                picker_ui(ui, "Against", &axis, 170.0, by_run.axes.iter().map(String::as_str))
                    .map(Into::into)
                    .or(self.axis.take());
            ui.weak("against");
        };
        widgets::toolbar_ui(&mut toolbar_ui, &mut (), axis_picker_ui, |_, ()| {});
        self.parameter_plot.update(
            ui.ctx(),
            (ArcByAddress(by_run.clone()), axis),
            0,
            |(by_run, axis), _| Ok(by_run.0.create_plot(axis)),
        );
        if let Some(Ok(plot)) = self.parameter_plot.value() {
            let points: Arc<dyn TableSource> = by_run.points.clone();
            self.plots.entry(super::BY_PARAMETER_PANEL.into()).or_default().ui(
                ui,
                &points,
                plot,
                PlotOptions::default(),
                subject,
            );
        }
    }
}
