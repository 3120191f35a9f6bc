//! The panels of one run: maps each panel that its plugins describe to a view.

use super::{PanelDescriptor, Panels};
use crate::commands::Command;
use crate::run_views::RunViews;
use crate::tab::Tab;
use egui::{Color32, Ui};
use runlens_plugin_api::{Action, Format, Link, Operand, Panel, Place, Plot, TimeRange, View};
use runlens_run::Run;
use runlens_run::workspace::TrackSettings;
use runlens_table::{Table, TableSource, TimeAxis, format};
use runlens_views::focus::{Mark, Source};
use runlens_views::plot::{HistogramOptions, PlotOptions, waterfall_ui};
use runlens_views::table::TableOptions;
use runlens_views::timeline::TimelineOptions;
use runlens_views::{icons, widgets};
use std::borrow::Cow;
use std::sync::Arc;

pub struct RunPanels<'a> {
    run: &'a Arc<Run>,
    /// Empty if the run has no timeline.
    sources: Vec<Source>,
    panels: Cow<'a, [Panel]>,
    views: &'a mut RunViews,
    tracks: &'a mut TrackSettings,
    commands: &'a mut Vec<Command>,
    /// In a comparison, the name and colour of each run.
    pub colours: &'a [(String, Color32)],
}

impl<'a> RunPanels<'a> {
    pub fn new(
        run: &'a Arc<Run>,
        views: &'a mut RunViews,
        tracks: &'a mut TrackSettings,
        commands: &'a mut Vec<Command>,
    ) -> Self {
        let sources = Vec::from_iter(Source::from_run(run, "", "", Color32::TRANSPARENT));
        views.focus.clear_stale_selection(&sources);
        Self { run, sources, panels: Self::list_panels(run), views, tracks, commands, colours: &[] }
    }

    /// Returns the panels that the plugins describe, or else default panels for the shared tables.
    fn list_panels(run: &Run) -> Cow<'_, [Panel]> {
        if !run.panels.is_empty() {
            return Cow::Borrowed(&run.panels);
        }
        let mut panels = Vec::new();
        if run.timeline.is_some() {
            panels.push(Panel::new("timeline", "Timeline", Place::Main, View::Timeline));
        }
        panels.push(Panel::new("summary", "Summary", Place::Side, View::Summary));
        if run.get_table("metrics").is_some() {
            let place = if run.timeline.is_some() { Place::Below } else { Place::Main };
            panels.push(Panel::new("metrics", "Metrics", place, View::table("metrics")));
        }
        Cow::Owned(panels)
    }

    /// Returns the timestamp that is displayed as zero.
    fn get_origin(&self) -> i64 {
        self.sources.first().map_or(0, |source| source.origin)
    }

    /// Returns the selected range, or else the range that the run is restricted to, in timestamps.
    fn get_filter_range(&self) -> Option<TimeRange> {
        if let Some(range) = self.views.focus.range {
            return Some(range.shifted(self.get_origin()));
        }
        self.run.spec.range.and(self.sources.first()).map(|source| source.range)
    }

    fn view_ui(&mut self, ui: &mut Ui, tab: &Tab, panel: &Panel) {
        let table_name = match &panel.view {
            View::Timeline => return self.timeline_ui(ui, tab, panel, None),
            View::Tracks { under } => return self.timeline_ui(ui, tab, panel, Some(under)),
            View::Summary => {
                return self
                    .commands
                    .extend(self.views.summary.ui(ui, self.run).map(Command::Plugin));
            }
            View::Table { table, .. } | View::Text { table } => table,
            View::Plot(plot) => &plot.table,
            View::Histogram(histogram) => &histogram.table,
            View::HeatMap(heat_map) => &heat_map.table,
            View::Tree(tree) => &tree.table,
            View::Flame(flame) => &flame.table,
            View::Waterfall(waterfall) => &waterfall.table,
            View::Unknown => return,
        };
        let Some(table) = self.run.find_panel_owner(&panel.id).get_table(table_name) else {
            let message = format!("This run has no table `{table_name}`");
            return widgets::empty_state_ui(ui, icons::TRAY, &message);
        };
        if let Some(row) = self.data_view_ui(ui, tab, panel, table) {
            self.select_row(tab, panel, row);
        }
    }

    fn timeline_ui(&mut self, ui: &mut Ui, tab: &Tab, panel: &Panel, under: Option<&str>) {
        let when_empty = panel.when_empty.as_deref();
        let options = TimelineOptions { tracks: self.tracks, comparison: None, when_empty, under };
        let view = self.views.timelines.entry(tab.clone()).or_default();
        view.ui(ui, &self.sources, &mut self.views.focus, options);
    }

    /// Draws a view of `table`. Returns the row that was selected in this frame, with its table.
    fn data_view_ui(
        &mut self,
        ui: &mut Ui,
        tab: &Tab,
        panel: &Panel,
        table: &Arc<Table>,
    ) -> Option<(Arc<Table>, usize)> {
        let when_empty = panel.when_empty.as_deref();
        let has_timeline = self.run.find_panel_owner(&panel.id).timeline.is_some();
        let link = if has_timeline { panel.link.clone() } else { None };
        let row = match &panel.view {
            View::Table { time, .. } => {
                let row = self.table_ui(ui, tab, panel, table, time.as_deref())?;
                self.focus_row(ui, table, row, link.or(time.as_deref().map(Link::new)));
                row
            }
            View::Histogram(histogram) => {
                let options = HistogramOptions {
                    axis: self.run.get_axis_unit(),
                    range: self.get_filter_range(),
                    is_linked: link.is_some(),
                    when_empty,
                    runs: &[],
                };
                let table_source: Arc<dyn TableSource> = table.clone();
                let view = self.views.histograms.entry(tab.clone()).or_default();
                let row = view.ui(ui, &table_source, histogram, options)?;
                self.focus_row(ui, table, row, link);
                row
            }
            View::Plot(plot) => self.plot_ui(ui, tab, panel, table, plot)?,
            View::HeatMap(heat_map) => {
                let view = self.views.heat_maps.entry(tab.clone()).or_default();
                view.ui(ui, table, heat_map, when_empty, &mut self.views.focus.subject)?
            }
            View::Tree(tree) => {
                let origin = self.get_origin();
                let instant =
                    if tree.during.is_some() { self.views.focus.get_selected_time() } else { None };
                let view = self.views.trees.entry(tab.clone()).or_default();
                view.cursor = instant.map(|time| {
                    (time.saturating_add(origin), format::exact(time, self.run.get_axis_unit()))
                });
                return view.ui(ui, table, tree);
            }
            View::Flame(flame) => {
                self.views.flames.entry(tab.clone()).or_default().ui(ui, table, flame, when_empty);
                return None;
            }
            View::Waterfall(_) => {
                waterfall_ui(ui, table, when_empty);
                return None;
            }
            _ => {
                self.views.texts.entry(tab.clone()).or_default().ui(ui, table);
                return None;
            }
        };
        Some((table.clone(), row))
    }

    /// Returns the row that was selected in this frame.
    fn table_ui(
        &mut self,
        ui: &mut Ui,
        tab: &Tab,
        panel: &Panel,
        table: &Arc<Table>,
        time_column: Option<&str>,
    ) -> Option<usize> {
        let origin = self.get_origin();
        let sorted_link = panel.link.as_ref().filter(|link| link.sorted);
        let options = TableOptions {
            axis: TimeAxis { unit: self.run.get_axis_unit(), origin },
            within: time_column
                .and_then(|name| table.find_column(name))
                .zip(self.get_filter_range()),
            chronological: sorted_link.and_then(|link| table.find_column(&link.time)),
            cursor: self.views.focus.get_cursor().map(|(time, _)| time.saturating_add(origin)),
            // Each value is formatted with its unit, which makes that column redundant.
            hidden: if table.find_column("value").is_some() { &["unit"] } else { &[] },
            when_empty: panel.when_empty.as_deref().unwrap_or(TableOptions::default().when_empty),
            ..TableOptions::default()
        };
        let table_source: Arc<dyn TableSource> = table.clone();
        self.views.tables.entry(tab.clone()).or_default().ui(ui, &table_source, &options)
    }

    /// Returns the row of the point that was clicked in this frame.
    fn plot_ui(
        &mut self,
        ui: &mut Ui,
        tab: &Tab,
        panel: &Panel,
        table: &Arc<Table>,
        plot: &Plot,
    ) -> Option<usize> {
        let origin = self.get_origin();
        let timeline = self.run.find_panel_owner(&panel.id).timeline.as_ref();
        // The x coordinate of the origin, if x is a timestamp or a duration since the start.
        let x_offset = table.find_column(&plot.x).zip(timeline).and_then(
            |(column_index, timeline)| match table.columns()[column_index].format {
                Format::Time => Some(origin as f64),
                Format::Duration => Some(origin.saturating_sub(timeline.range.start) as f64),
                _ => None,
            },
        );
        let to_x_range = |(start, end): (f64, f64)| Some((start + x_offset?, end + x_offset?));
        let focus = &mut self.views.focus;
        let options = PlotOptions {
            axis: self.run.get_axis_unit(),
            when_empty: panel.when_empty.as_deref(),
            runs: self.colours,
            view: focus.view.and_then(to_x_range),
            range: focus.range.and_then(|range| to_x_range((range.start as f64, range.end as f64))),
        };
        let table_source: Arc<dyn TableSource> = table.clone();
        let view = self.views.plots.entry(tab.clone()).or_default();
        view.ui(ui, &table_source, plot, options, &mut focus.subject);
        view.clicked.take()
    }

    /// Shares `row` with the other views and, if there is a `link`, marks it on the timeline.
    fn focus_row(&mut self, ui: &Ui, table: &Arc<Table>, row: usize, link: Option<Link>) {
        self.views.focus.set_subject_from_row(&**table, row);
        ui.ctx().request_repaint();
        if let Some(link) = link {
            let mark = self
                .sources
                .first()
                .and_then(|source| Mark::from_row(&**table, row, &link, source));
            self.views.focus.select_row(table.clone(), row, mark);
        }
    }

    fn select_row(&mut self, tab: &Tab, panel: &Panel, row: (Arc<Table>, usize)) {
        self.views.selected_rows.insert(tab.clone(), row);
        let action = panel.on_click.as_ref().and_then(|action| self.bind_selected_row(tab, action));
        self.commands.extend(action.map(Command::Plugin));
    }

    /// Returns `action` with the values of the panel's selected row filled in, or `None` if it
    /// needs a row and none is selected.
    fn bind_selected_row(&self, tab: &Tab, action: &Action) -> Option<Action> {
        if let Action::OpenRow { columns, params } = action {
            let (table, row) = self.views.selected_rows.get(tab)?;
            let mut params = params.clone();
            let value = |name: &String| {
                Some((name.clone(), serde_json::to_value(table.get(*row, name)).ok()?))
            };
            params.0.extend(columns.iter().filter_map(value));
            return Some(Action::OpenRun { params });
        }
        let Action::Edit { param, key, value } = action else { return Some(action.clone()) };
        let bind_operand = |operand: &Operand| match operand {
            Operand::Column { name } => self
                .views
                .selected_rows
                .get(tab)
                .map(|(table, row)| Operand::Text { text: table.get(*row, name).to_string() }),
            other => Some(other.clone()),
        };
        let key = if let Some(key) = key { Some(bind_operand(key)?) } else { None };
        Some(Action::Edit { param: param.clone(), key, value: bind_operand(value)? })
    }

    fn buttons_ui(&mut self, ui: &mut Ui, tab: &Tab, panel: &Panel) {
        let buttons: Vec<_> =
            panel.buttons.iter().filter(|button| button.action != Action::Unknown).collect();
        if buttons.is_empty() || runlens_views::picture::is_exporting(ui) {
            return;
        }
        let frame = egui::Frame::new().inner_margin(egui::Margin::symmetric(12, 8));
        egui::Panel::bottom("buttons").resizable(false).frame(frame).show(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                for button in buttons {
                    let action = self.bind_selected_row(tab, &button.action);
                    let response =
                        ui.add_enabled(action.is_some(), egui::Button::new(&button.label));
                    let is_clicked =
                        response.on_disabled_hover_text("Select a row first").clicked();
                    if is_clicked {
                        self.commands.extend(action.map(Command::Plugin));
                    }
                }
            });
        });
    }
}

impl Panels for RunPanels<'_> {
    fn list_descriptors(&self) -> Vec<PanelDescriptor> {
        let panels = self.panels.iter().map(|panel| PanelDescriptor {
            tab: Tab::Panel(panel.id.clone()),
            title: panel.title.clone(),
            place: panel.place,
        });
        let selection = self.sources.iter().map(|_| PanelDescriptor::selection());
        let tables = self.run.list_table_names().map(|name| PanelDescriptor {
            tab: Tab::Table(name.into()),
            title: name.into(),
            place: Place::Menu,
        });
        panels.chain(selection).chain(tables).collect()
    }

    fn ui(&mut self, ui: &mut Ui, tab: &Tab) {
        match tab {
            Tab::Selection => self.views.selection.ui(ui, &self.sources, &mut self.views.focus),
            Tab::Table(name) => {
                let view = View::table(name);
                self.view_ui(ui, tab, &Panel::new("", name, Place::Menu, view))
            }
            Tab::Panel(id) => match self.panels.iter().find(|panel| panel.id == *id).cloned() {
                Some(panel) => {
                    self.buttons_ui(ui, tab, &panel);
                    self.view_ui(ui, tab, &panel);
                }
                None => {
                    widgets::empty_state_ui(ui, icons::TRAY, "This run does not have this panel")
                }
            },
        }
    }
}
