//! The panels of the comparison page.

use super::{BY_PARAMETER_PANEL, CPU_USE_PANEL, PanelState, overlays};
use crate::commands::Command;
use crate::comparison::ComparisonKey;
use crate::dock::{PanelDescriptor, Panels, RunPanels};
use crate::tab::Tab;
use egui::{Color32, Ui};
use runlens_compare::report::RunDiagnostic;
use runlens_compare::{ComparisonResult, Evidence, THREADS_PANEL, compute_thread_changes};
use runlens_plugin_api::{Analysis, METRICS_PANEL, Place, TrackKind, View};
use runlens_run::workspace::{ComparisonViewState, TrackSettings};
use runlens_table::TableSource;
use runlens_views::comparison::verdicts_ui;
use runlens_views::focus::Source;
use runlens_views::table::TableOptions;
use runlens_views::timeline::TimelineOptions;
use runlens_views::{icons, widgets};
use std::sync::Arc;

/// With more runs than this, the comparison is laid out as a parameter sweep.
const SWEEP_RUN_THRESHOLD: usize = 4;
const VERDICT_PANEL: &str = "verdict";
const TIMELINES_PANEL: &str = "timelines";
const BY_RUN_PANEL: &str = "by_run";
/// Prepended to the id of a run's panel to form the id of its overlay.
const OVERLAY_PREFIX: &str = "overlay/";

pub struct ComparisonPanels<'a> {
    pub key: &'a ComparisonKey,
    pub compared: &'a ComparisonResult,
    pub problems: &'a [RunDiagnostic],
    pub state: &'a mut PanelState,
    pub view_state: &'a mut ComparisonViewState,
    pub tracks: &'a mut TrackSettings,
    /// The analyses that run on demand.
    pub analyses: Vec<&'a Analysis>,
    pub colours: Vec<(String, Color32)>,
    /// The timelines that have the time unit of the first one.
    pub sources: Vec<Source>,
    /// Explain why a timeline is missing or unaligned.
    pub timeline_notes: Vec<String>,
    pub commands: &'a mut Vec<Command>,
}

impl ComparisonPanels<'_> {
    fn all_have_tracks(&self, kind: TrackKind) -> bool {
        self.sources.len() > 1
            && self
                .sources
                .iter()
                .all(|source| source.timeline.0.iter_tracks_of_kind(kind).next().is_some())
    }

    fn list_sweep_panels(&self, has_plugin_plots: bool) -> [PanelDescriptor; 2] {
        let run_count = self.key.runs.len();
        let table_place = if run_count > 2 { Place::Below } else { Place::Menu };
        let plot_place = if has_plugin_plots {
            Place::Menu
        } else if run_count > SWEEP_RUN_THRESHOLD {
            Place::Main
        } else {
            table_place
        };
        [
            PanelDescriptor::new(BY_RUN_PANEL, "By run", table_place),
            PanelDescriptor::new(BY_PARAMETER_PANEL, "By parameter", plot_place),
        ]
    }

    /// Shows the `evidence` for a finding about the run at `run_index`.
    fn show_evidence(&mut self, run_index: usize, evidence: Evidence) {
        let state = &mut *self.state;
        let id = match evidence {
            Evidence::Panel { id, subject } => {
                state
                    .views
                    .tables
                    .entry(Tab::Panel(id.clone()))
                    .or_default()
                    .set_filter(subject.as_deref().unwrap_or_default());
                state.views.focus.subject = subject.or(state.views.focus.subject.take());
                state.focus.range = None;
                id
            }
            Evidence::Region { params } => {
                for (index, &id) in self.key.ids.iter().enumerate() {
                    self.commands.push(Command::SetParams(id, params[index.min(1)].clone()));
                }
                return;
            }
            Evidence::Span { is_baseline, track, range } => {
                let name = &self.key.runs[if is_baseline { 0 } else { run_index }].0;
                let mut sources = self.sources.iter().enumerate();
                let span =
                    sources.find(|(_, source)| source.name == *name).and_then(|(index, source)| {
                        let lane = source.timeline.0.tracks.get(track)?.lanes.first()?;
                        Some(source.span(index, track, 0, lane.find_nearest_span(range.start, 0)?))
                    });
                state.focus.deselect();
                if let Some(span) = &span {
                    state.focus.frame(span.range());
                }
                state.focus.span = span;
                self.commands.push(Command::ShowTab(Tab::Selection));
                TIMELINES_PANEL.into()
            }
        };
        self.commands.push(Command::ShowTab(Tab::Panel(id)));
    }

    fn table_ui(&mut self, ui: &mut Ui, tab: &Tab, table: Arc<dyn TableSource>, when_empty: &str) {
        let views = &mut self.state.views;
        let options = TableOptions {
            hidden: &["unit"],
            last: &["source"],
            when_empty,
            ..TableOptions::default()
        };
        if let Some(row) = views.tables.entry(tab.clone()).or_default().ui(ui, &table, &options)
            && *tab == Tab::Panel(METRICS_PANEL.into())
        {
            views.focus.set_subject_from_row(&*table, row);
            ui.ctx().request_repaint();
        }
    }

    fn threads_ui(&mut self, ui: &mut Ui, tab: &Tab) {
        let sources = &self.sources;
        let threads = &mut self.state.threads;
        let track_count = sources.iter().map(|source| source.timeline.0.tracks.len()).sum();
        threads.update(
            ui.ctx(),
            (sources.clone(), self.state.focus.range),
            track_count,
            |(sources, range), _| {
                let runs = Vec::from_iter(sources.iter().map(|source| source.slice_within(*range)));
                Ok(Arc::new(compute_thread_changes(
                    &runs,
                    sources.first().map_or("", |first| &first.unit),
                )))
            },
        );
        if let Some(Ok(table)) = threads.value().cloned() {
            self.table_ui(ui, tab, table, "No thread runs or waits in the selected range");
        }
    }

    /// Draws a panel of a comparison plugin, an overlay of the runs' panels, or an on-demand
    /// analysis.
    fn plugin_ui(&mut self, ui: &mut Ui, id: &str) {
        let state = &mut *self.state;
        if let Some(run) =
            self.compared.details.iter().find(|run| run.panels.iter().any(|panel| panel.id == id))
        {
            let mut panels = RunPanels::new(run, &mut state.views, self.tracks, self.commands);
            panels.colours = &self.colours;
            panels.ui(ui, &Tab::Panel(id.into()));
        } else if let Some(panel) = overlays::list_overlay_panels(self.key)
            .find(|panel| id.strip_prefix(OVERLAY_PREFIX) == Some(&panel.id))
        {
            state.overlays.panel_ui(
                ui,
                self.key,
                panel,
                &self.colours,
                &mut state.views.focus.subject,
            );
        } else if let Some(analysis) = self.analyses.iter().find(|analysis| analysis.name == id) {
            state.on_demand_views.entry(id.into()).or_default().ui(ui, self.key, analysis);
        } else {
            widgets::empty_state_ui(ui, icons::TRAY, "These runs do not have this panel");
        }
    }
}

impl Panels for ComparisonPanels<'_> {
    fn list_descriptors(&self) -> Vec<PanelDescriptor> {
        let plugin_panels = || self.compared.details.iter().flat_map(|run| &run.panels);
        let is_plot = |view: &View| matches!(view, View::Plot(plot) if plot.pick.is_some());
        // A plugin's plots of all runs take precedence over the generic ones.
        let has_plugin_plots =
            plugin_panels().any(|panel| is_plot(&panel.view) && panel.place != Place::Menu);
        let has_timelines = !self.sources.is_empty();
        let is_sweep = self.key.runs.len() > SWEEP_RUN_THRESHOLD;
        let (main_panels, other_panels): (Vec<_>, Vec<_>) = plugin_panels()
            .map(|panel| PanelDescriptor::new(&panel.id, &panel.title, panel.place))
            .partition(|descriptor| descriptor.place == Place::Main);
        let timelines =
            has_timelines.then(|| PanelDescriptor::new(TIMELINES_PANEL, "Timelines", Place::Main));

        let mut descriptors = Vec::new();
        if is_sweep {
            descriptors.extend(self.list_sweep_panels(has_plugin_plots));
            descriptors.extend(main_panels);
            descriptors.extend(timelines);
        } else {
            descriptors.extend(timelines);
            descriptors.extend(main_panels);
        }
        descriptors.push(PanelDescriptor::new(VERDICT_PANEL, "Verdict", Place::Side));
        let metrics_place = if has_timelines { Place::Below } else { Place::Main };
        descriptors.push(PanelDescriptor::new(METRICS_PANEL, "Metrics", metrics_place));
        if self.all_have_tracks(TrackKind::Thread) {
            descriptors.push(PanelDescriptor::new(THREADS_PANEL, "Threads", Place::Below));
        }
        if self.all_have_tracks(TrackKind::Cpu) {
            descriptors.push(PanelDescriptor::new(CPU_USE_PANEL, "CPU use", Place::Below));
        }
        descriptors.extend(other_panels);
        if !is_sweep {
            descriptors.extend(self.list_sweep_panels(has_plugin_plots));
        }
        for panel in overlays::list_overlay_panels(self.key) {
            if plugin_panels().all(|plugin_panel| plugin_panel.title != panel.title) {
                let is_docked = panel.place != Place::Menu && !has_plugin_plots;
                let place = if is_docked { Place::Below } else { Place::Menu };
                descriptors.push(PanelDescriptor::new(
                    &format!("{OVERLAY_PREFIX}{}", panel.id),
                    &panel.title,
                    place,
                ));
            }
        }
        for analysis in &self.analyses {
            descriptors.push(PanelDescriptor::new(&analysis.name, &analysis.title, Place::Menu));
        }
        if has_timelines {
            descriptors.push(PanelDescriptor::selection());
        }
        descriptors
    }

    fn get_side_fraction(&self) -> f32 {
        0.33
    }

    fn ui(&mut self, ui: &mut Ui, tab: &Tab) {
        let state = &mut *self.state;
        let compared = self.compared;
        let Tab::Panel(id) = tab else {
            return state.selection.ui(ui, &self.sources, &mut state.focus);
        };
        match &**id {
            TIMELINES_PANEL => {
                for note in &self.timeline_notes {
                    widgets::toolbar_ui(ui, &mut (), |_, ()| {}, |ui, ()| drop(ui.weak(note)));
                }
                let options = TimelineOptions {
                    under: None,
                    tracks: self.tracks,
                    comparison: Some(self.view_state),
                    when_empty: None,
                };
                state.timeline.ui(ui, &self.sources, &mut state.focus, options);
            }
            VERDICT_PANEL => {
                let colours = Vec::from_iter(self.colours.iter().map(|(_, colour)| *colour));
                if let Some((run_index, evidence)) =
                    verdicts_ui(ui, &compared.table, self.problems, &colours)
                {
                    self.show_evidence(run_index, evidence);
                }
            }
            METRICS_PANEL => {
                self.table_ui(ui, tab, compared.table.clone(), "These runs have no metrics")
            }
            BY_RUN_PANEL => self.table_ui(ui, tab, compared.by_run.table.clone(), ""),
            BY_PARAMETER_PANEL => {
                state.overlays.by_parameter_ui(ui, &compared.by_run, &mut state.views.focus.subject)
            }
            THREADS_PANEL => self.threads_ui(ui, tab),
            CPU_USE_PANEL => state.overlays.cpu_use_ui(ui, &self.sources, &self.colours),
            id => self.plugin_ui(ui, id),
        }
    }
}
