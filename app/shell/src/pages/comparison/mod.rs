//! The comparison page: the compared runs, and the state of its panels.

mod on_demand;
mod overlays;
mod pairs;
mod panels;

use crate::commands::Command;
use crate::comparison::{ComparisonInput, ComparisonKey, ComparisonOutput};
use crate::dock::{Dock, Panels};
use crate::run_views::RunViews;
use crate::runs::{RunId, Runs};
use crate::tab::Tab;
use egui::{Color32, Id, Ui};
use on_demand::OnDemandAnalysisView;
use panels::ComparisonPanels;
use runlens_compare::MetricComparisonTable;
use runlens_engine::Engine;
use runlens_plugin_api::{Place, TimeRange};
use runlens_run::workspace::{Alignment, ComparisonViewState, TrackSettings};
use runlens_table::{TableSource, format};
use runlens_views::focus::{SelectionState, Source};
use runlens_views::selection::SelectionView;
use runlens_views::task::{ArcByAddress, AsyncMemo};
use runlens_views::theme::Palette;
use runlens_views::timeline::{Origins, TimelineView, compute_origins};
use runlens_views::{colours, icons, widgets};
use std::collections::HashMap;
use std::sync::Arc;

const CPU_USE_PANEL: &str = "cpu_use";
const BY_PARAMETER_PANEL: &str = "by_parameter_plot";

type OriginsMemo = AsyncMemo<(Vec<Source>, Alignment), Origins>;

#[derive(Default)]
pub struct ComparisonPage {
    pub dock: Dock,
    output: AsyncMemo<ComparisonInput, ComparisonOutput>,
    /// The name of the selected pair, when suites are compared.
    selected_pair: Option<String>,
    origins: OriginsMemo,
    /// Its `marks` are empty here: they are stored in `state.focus`.
    view_state: ComparisonViewState,
    state: PanelState,
}

#[derive(Default)]
struct PanelState {
    focus: SelectionState,
    timeline: TimelineView,
    selection: SelectionView,
    threads: AsyncMemo<(Vec<Source>, Option<TimeRange>), Arc<dyn TableSource>>,
    /// For tables, and for the panels that plugins add.
    views: RunViews,
    overlays: overlays::Overlays,
    on_demand_views: HashMap<String, OnDemandAnalysisView>,
}

impl ComparisonPage {
    /// Returns `true` if a cache file of the last result was modified.
    pub fn is_cache_modified(&self) -> bool {
        let output = self.output.value().and_then(|result| result.as_ref().ok());
        let mut details = output
            .into_iter()
            .flat_map(|result| &result.suites.groups)
            .flat_map(|group| &group.compared.details);
        details.any(|run| run.is_cache_modified())
    }

    /// Discards all results, and keeps the layout and the view state.
    pub fn clear_results(&mut self) {
        let view_state = self.get_view_state();
        *self = Self { dock: std::mem::take(&mut self.dock), ..Self::default() };
        self.set_view_state(view_state);
    }

    pub fn ui(
        &mut self,
        ui: &mut Ui,
        engine: &Arc<Engine>,
        runs: &Runs,
        tracks: &mut TrackSettings,
        commands: &mut Vec<Command>,
    ) {
        let loading_count =
            runs.all.iter().filter(|run| run.is_compared && run.is_awaiting_first_result()).count();
        if loading_count > 0 {
            let text = format!("Reading {}…", format::counted(loading_count, "more run"));
            return widgets::empty_state_ui(ui, icons::SCALES, &text);
        }
        let Some(input) = self.create_input(engine, runs) else {
            let text = "Tick at least two runs in the list to compare them";
            return widgets::empty_state_ui(ui, icons::SCALES, text);
        };
        self.output.update(ui.ctx(), input, usize::MAX, ComparisonInput::compare);
        // The previous result and its runs stay on screen until the next result is ready.
        let result = match self.output.value() {
            Some(Ok(output)) => output,
            Some(Err(error)) => {
                return widgets::empty_state_ui(ui, icons::WARNING, &error.to_string());
            }
            None => return widgets::empty_state_ui(ui, icons::SCALES, "Comparing…"),
        };
        pairs::pair_bar_ui(ui, result, &mut self.selected_pair, &mut self.view_state.no_pairing);
        let group_index = result.find_group(self.selected_pair.as_deref());
        let key = &result.group_keys[group_index];
        let compared = &result.suites.groups[group_index].compared;
        let colours = assign_colours(key, runs, self.output.is_pending(), Palette::from_ui(ui));
        let (mut sources, skipped_names) = create_timeline_sources(key, &colours);
        let unaligned_names =
            align_sources(ui, &mut self.origins, &self.view_state.alignment, &mut sources);
        self.state.focus.clear_stale_selection(&sources);
        let timeline_notes = format_timeline_notes(&skipped_names, &unaligned_names);

        let joint_analyses = engine.list_joint_analyses(&Vec::from_iter(
            key.runs.iter().map(|(_, ArcByAddress(run))| &**run),
        ));
        let mut content = ComparisonPanels {
            key,
            compared,
            problems: &result.problems,
            state: &mut self.state,
            view_state: &mut self.view_state,
            tracks,
            analyses: joint_analyses.into_iter().filter(|analysis| !analysis.automatic).collect(),
            colours,
            sources,
            timeline_notes,
            commands,
        };
        // Runs of another kind have different panels, which need a new layout.
        let docked_tabs: Vec<Tab> = content
            .list_descriptors()
            .into_iter()
            .filter(|descriptor| descriptor.place != Place::Menu)
            .map(|descriptor| descriptor.tab)
            .collect();
        self.dock.reset_unless_available(&docked_tabs);
        let page_rect = ui.available_rect_before_wrap();
        self.dock.ui(ui, Id::unique("comparison"), &mut content);
        if self.output.is_pending() {
            widgets::paint_progress(
                ui.painter(),
                page_rect.with_max_y(page_rect.top() + 2.0),
                None,
                Palette::from_ui(ui),
            );
        }
    }

    /// Returns `None` unless at least two included runs are loaded.
    pub fn create_input(&self, engine: &Arc<Engine>, runs: &Runs) -> Option<ComparisonInput> {
        ComparisonInput::new(engine, runs, self.view_state.no_pairing)
    }

    /// Returns the runs on screen, the baseline first. Of two suites, these are one pair.
    pub fn list_shown_runs(&self, runs: &Runs) -> Vec<RunId> {
        match self.output.value() {
            Some(Ok(result)) if result.suites.is_paired_by_name() => {
                result.group_keys[result.find_group(self.selected_pair.as_deref())].ids.clone()
            }
            _ => runs.compared().map(|(run, _)| run.id).collect(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.output.is_pending()
            || self.origins.is_pending()
            || self.state.on_demand_views.values().any(OnDemandAnalysisView::is_busy)
    }

    pub fn get_view_state(&self) -> ComparisonViewState {
        ComparisonViewState { marks: self.state.focus.bookmarks.clone(), ..self.view_state.clone() }
    }

    pub fn set_view_state(&mut self, mut view_state: ComparisonViewState) {
        self.state.focus.bookmarks = std::mem::take(&mut view_state.marks);
        self.view_state = view_state;
    }

    /// Clears the selected range, and returns the part of each run that it covered, in that run's
    /// time base.
    pub fn take_selected_ranges(&mut self, runs: &Runs) -> Vec<(RunId, TimeRange)> {
        let (Some(range), Some(Ok((origins, _))), Some((sources, _))) =
            (self.state.focus.range.take(), self.origins.value(), self.origins.key())
        else {
            return Vec::new();
        };
        self.state.focus.view = None;
        let to_run_range = |(source, &origin): (&Source, &i64)| {
            let (open_run, _) =
                runs.compared().find(|(open_run, _)| open_run.name == source.name)?;
            Some((open_run.id, Source { origin, ..source.clone() }.slice_within(Some(range)).range))
        };
        sources.iter().zip(origins).filter_map(to_run_range).collect()
    }
}

/// Returns the name and colour of each run of `key`. While the next result is pending, `key` may
/// hold a run's old name, so runs also match by address.
fn assign_colours(
    key: &ComparisonKey,
    runs: &Runs,
    is_pending: bool,
    palette: &Palette,
) -> Vec<(String, Color32)> {
    let mut run_colours = Vec::new();
    for (name, ArcByAddress(run)) in &key.runs {
        let matching_run = runs.compared().find(|(open_run, result)| {
            open_run.name == *name || (is_pending && Arc::ptr_eq(result, run))
        });
        let colour_index = matching_run.map_or(0, |(open_run, _)| open_run.colour);
        run_colours.push((name.clone(), colours::get_series_colour(colour_index, palette)));
    }
    run_colours
}

/// Returns the timelines that have the time unit of the first one, and the names of the others.
fn create_timeline_sources(
    key: &ComparisonKey,
    colours: &[(String, Color32)],
) -> (Vec<Source>, Vec<String>) {
    let mut sources: Vec<Source> = Vec::new();
    let mut skipped_names = Vec::new();
    for (index, ((_, ArcByAddress(run)), (name, colour))) in
        key.runs.iter().zip(colours).enumerate()
    {
        let letter = MetricComparisonTable::format_run_letter(index);
        let Some(source) = Source::from_run(run, name, &letter, *colour) else { continue };
        if sources.first().is_none_or(|first| first.unit == source.unit) {
            sources.push(source);
        } else {
            skipped_names.push(source.name);
        }
    }
    (sources, skipped_names)
}

/// Sets the origin of each source once `memo` has computed it. Returns the names of the runs that
/// could not be aligned.
fn align_sources(
    ui: &Ui,
    memo: &mut OriginsMemo,
    alignment: &Alignment,
    sources: &mut [Source],
) -> Vec<String> {
    // Only `Match` searches the timelines, and is slow enough to need a background thread.
    let cost = if matches!(alignment, Alignment::Match { .. }) { usize::MAX } else { 0 };
    let key = (sources.to_vec(), alignment.clone());
    memo.update(ui.ctx(), key, cost, |(sources, alignment), task_context| {
        compute_origins(sources, alignment, task_context)
    });
    if memo.is_pending() {
        return Vec::new();
    }
    let Some(Ok((origins, unaligned_names))) = memo.value() else { return Vec::new() };
    for (source, origin) in sources.iter_mut().zip(origins) {
        source.origin = *origin;
    }
    unaligned_names.clone()
}

fn format_timeline_notes(skipped_names: &[String], unaligned_names: &[String]) -> Vec<String> {
    let mut notes = Vec::new();
    for (reason, names) in [
        ("Not shown, since their time has another unit", skipped_names),
        ("Not aligned, since they lack that moment", unaligned_names),
    ] {
        if !names.is_empty() {
            notes.push(format!("{reason}: {}", format::abridged(names)));
        }
    }
    notes
}
