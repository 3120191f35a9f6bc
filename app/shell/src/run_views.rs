//! The view state of one run's panels.

use crate::tab::Tab;
use runlens_table::Table;
use runlens_views::focus::SelectionState;
use runlens_views::plot::{FlameView, HeatView, HistogramView, PlotView};
use runlens_views::selection::SelectionView;
use runlens_views::summary::SummaryView;
use runlens_views::table::TableView;
use runlens_views::text::TextView;
use runlens_views::timeline::TimelineView;
use runlens_views::tree::TreeView;
use std::collections::HashMap;
use std::sync::Arc;

/// The state of a run's views. It persists when a change of parameters reloads the run.
#[derive(Default)]
pub struct RunViews {
    pub focus: SelectionState,
    pub summary: SummaryView,
    pub selection: SelectionView,
    pub timelines: HashMap<Tab, TimelineView>,
    pub tables: HashMap<Tab, TableView>,
    pub texts: HashMap<Tab, TextView>,
    pub plots: HashMap<Tab, PlotView>,
    pub histograms: HashMap<Tab, HistogramView>,
    pub trees: HashMap<Tab, TreeView>,
    pub flames: HashMap<Tab, FlameView>,
    pub heat_maps: HashMap<Tab, HeatView>,
    /// The table and index of the last selected row of each panel.
    pub selected_rows: HashMap<Tab, (Arc<Table>, usize)>,
}
