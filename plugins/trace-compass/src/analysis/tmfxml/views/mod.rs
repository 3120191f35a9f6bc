//! Builds the panels of a file's views, after the analyses have run.

mod calls;
mod entries;
mod graph;
mod xy;

use super::document::Element;
use super::history::{AttributeId, Interval};
use super::timeline::TimelineBuilder;
use super::values::{Interner, ValueKey};
use crate::tables::time_column;
use foldhash::HashMap;
use runlens_plugin_api::{Batch, ColumnSpec, Job, Result, Scalar, Severity, TimeRange};
use std::sync::Arc;

pub const ROWS_TABLE: &str = "view_rows";
pub use calls::CALLS_TABLE;

/// The attribute tree and the intervals that one analysis produced.
pub struct AttributeStore<'a> {
    /// The id of the analysis, and those of the call stacks that wrap it.
    pub ids: Vec<&'a str>,
    pub range: TimeRange,
    pub empty_reason: Option<String>,
    interval_batches: Vec<Arc<Vec<Interval>>>,
    nodes: Vec<Node>,
    child_by_key: HashMap<(AttributeId, ValueKey), AttributeId>,
}

#[derive(Clone)]
struct Node {
    name: ValueKey,
    children: Vec<AttributeId>,
    /// The first non-null value, and the range from that to the end of the last non-null value.
    value_summary: Option<(Scalar, TimeRange)>,
}

impl<'a> AttributeStore<'a> {
    pub fn new(
        ids: Vec<&'a str>,
        start: i64,
        result: super::run::RunResult,
        interval_batches: Vec<Arc<Vec<Interval>>>,
    ) -> Self {
        let mut nodes: Vec<_> = result
            .parent_links
            .iter()
            .map(|&(_, name)| Node { name, children: Vec::new(), value_summary: None })
            .collect();
        let links = result.parent_links.into_iter().zip(0..).skip(1);
        for ((parent, _), id) in links.clone() {
            nodes[parent as usize].children.push(id);
        }
        for interval in interval_batches.iter().flat_map(|batch| &**batch) {
            if interval.value != Scalar::Null {
                let summary = &mut nodes[interval.attribute as usize].value_summary;
                let (_, range) =
                    summary.get_or_insert((interval.value, TimeRange::new(interval.start, 0)));
                range.end = interval.end;
            }
        }
        Self {
            ids,
            range: TimeRange::new(start, result.end),
            empty_reason: result.empty_reason,
            interval_batches,
            nodes,
            child_by_key: links.collect(),
        }
    }

    /// Returns the intervals, ordered by end time.
    fn iter_intervals(&self) -> impl Iterator<Item = &Interval> {
        self.interval_batches.iter().flat_map(|batch| &**batch)
    }
}

struct ViewRow {
    view: String,
    name: String,
    parent: Option<String>,
    range: TimeRange,
}

pub struct ViewBuilder<'a, 'j, 's> {
    job: &'a mut Job<'j>,
    interner: &'a mut Interner,
    timeline: &'a mut TimelineBuilder<'s>,
    stores: &'a [AttributeStore<'a>],
    rows: Vec<ViewRow>,
    calls: Option<runlens_plugin_api::TableWriter<'j>>,
}

/// Returns the ids of the analyses that `view` displays. An empty list selects all.
pub fn list_analysis_ids(view: &Element) -> Vec<&str> {
    match &*view.name {
        "callstack" => view.children.iter().filter_map(|analysis| analysis.get("id")).collect(),
        _ => view
            .find_children("head")
            .flat_map(|head| head.find_children("analysis"))
            .map(|analysis| analysis.get_or_empty("id"))
            .collect(),
    }
}

pub fn write_views<'a>(
    job: &'a mut Job,
    interner: &'a mut Interner,
    timeline: &'a mut TimelineBuilder,
    stores: &'a [AttributeStore<'a>],
    elements: &[&Element],
) -> Result<()> {
    let mut views = ViewBuilder { job, interner, timeline, stores, rows: Vec::new(), calls: None };
    for view in elements {
        let analysis_ids = list_analysis_ids(view);
        let is_selected = |&index: &usize| {
            analysis_ids.is_empty() || stores[index].ids.iter().any(|id| analysis_ids.contains(id))
        };
        let selected_stores: Vec<_> = (0..stores.len()).filter(is_selected).collect();
        let previous_row_count = views.rows.len();
        let id = format!("xml:{}", view.get_or_empty("id"));
        let panels = match &*view.name {
            "timeGraphView" => views.build_time_graph(view, &id, &selected_stores)?,
            "xyView" => views.build_xy_plot(view, &id, &selected_stores)?,
            _ => views.build_call_stack(view, &id, &selected_stores)?,
        };
        let reason = match selected_stores.first().map(|&index| &stores[index].empty_reason) {
            None => format!("its analysis `{}` is not loaded. Open the file that defines it too", analysis_ids.join("`, `")),
            Some(Some(empty_reason)) => empty_reason.clone(),
            Some(None) if views.rows.len() == previous_row_count => "no attribute matches the path of its entry. The Attributes panel lists the existing paths".into(),
            Some(None) => "none of its rows ever has a value".into(),
        };
        let message = format!("view \"{}\" is empty: {reason}.", view.get_title());
        if views.rows.len() == previous_row_count
            && selected_stores.iter().all(|&index| stores[index].empty_reason.is_none())
        {
            views.job.add(view.make_diagnostic(Severity::Warning, &format!("the {message}")))?;
        }
        for panel in panels {
            views.job.panel(panel.when_empty(&format!("The {message}")))?;
        }
    }
    let rows = || views.rows.iter();
    let batch = Batch::new()
        .with(ColumnSpec::new("view", "View"), rows().map(|row| &*row.view))
        .with(ColumnSpec::new("name", "Name"), rows().map(|row| &*row.name))
        .with(ColumnSpec::new("parent", "Parent"), rows().map(|row| row.parent.as_deref()))
        .with(time_column("start", "Start"), rows().map(|row| row.range.start))
        .with(time_column("end", "End"), rows().map(|row| row.range.end));
    views.job.write(ROWS_TABLE, batch)
}
