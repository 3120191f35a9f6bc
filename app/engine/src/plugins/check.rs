//! Checks a plugin's manifest and output for faults that do not fail a job, for `plugins check`.

use super::Plugin;
use crate::Engine;
use runlens_plugin_api::{
    Action, Better, Format, Manifest, Panel, Param, ParamKind, Params, Severity, State, TrackKind,
    View,
};
use runlens_run::{Run, params};
use runlens_table::{Cell, Table, TableSource};
use std::collections::HashSet;

impl Engine {
    /// Returns the faults in the manifest of `plugin`.
    pub fn list_plugin_faults(&self, plugin: &Plugin) -> Vec<String> {
        let manifest = &plugin.manifest;
        let Manifest { analyses, exports, .. } = manifest;
        let mut faults = Vec::new();
        if manifest.version.is_empty() {
            faults.push("the manifest has no `version`".to_owned());
        }
        faults.extend(plugin.protocol_warnings.iter().cloned());
        if manifest.name.is_empty() {
            faults.push("the manifest has no `name`".into());
        }
        if manifest.formats.is_empty() && analyses.is_empty() && exports.is_empty() {
            faults.push("the manifest has no `formats`, `analyses` or `exports`, so the plugin is never called".into());
        }
        faults
            .extend(check_unique_names("analysis", analyses.iter().map(|analysis| &analysis.name)));
        faults.extend(check_unique_names("export", exports.iter().map(|export| &export.name)));
        faults.extend(check_params(&manifest.params));
        for analysis in analyses {
            faults.extend(check_params(&analysis.params));
        }
        for (other_plugin, other_analysis) in self.list_analyses() {
            let other_id = &other_plugin.manifest.id;
            let name = &other_analysis.name;
            if *other_id != manifest.id && analyses.iter().any(|analysis| analysis.name == *name) {
                faults.push(format!("the analysis `{name}` has the name of one of {other_id}"));
            }
        }
        faults
    }
}

fn check_unique_names<'a>(kind: &str, names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names
        .into_iter()
        .filter(|name| !seen.insert(*name))
        .map(|name| format!("the {kind} `{name}` is declared twice"))
        .collect()
}

fn check_params(declared: &[Param]) -> Vec<String> {
    let mut faults = check_unique_names("parameter", declared.iter().map(|param| &param.name));
    for param @ Param { name, default, overrides, .. } in declared {
        if name.is_empty() || name.contains(['=', ':', ' ']) {
            faults.push(format!("the parameter `{name}` cannot be set with --set: its name is empty, or has a space, = or :"));
        }
        for value in std::iter::once(default).chain(overrides.iter().map(|rule| &rule.default)) {
            if value.is_null() && param.kind != ParamKind::Bool {
                continue;
            }
            let values = Params([(name.clone(), value.clone())].into());
            if params::resolve_values(std::slice::from_ref(param), &values).is_err() {
                let expected = params::describe_expected_value(param);
                faults.push(format!("the default {value} of `{name}` is not {expected}"));
            }
        }
        for rule in overrides {
            if declared.iter().all(|other| other.name != rule.when) {
                faults.push(format!(
                    "the default of `{name}` depends on `{}`, which is not declared",
                    rule.when
                ));
            }
        }
    }
    faults
}

/// Returns the faults in what the plugins wrote for `run`.
pub fn list_run_faults(run: &Run) -> Vec<String> {
    let mut faults = Vec::new();
    for name in run.list_table_names() {
        if let Some(table) = run.get_table(name) {
            faults.extend(
                (0..table.columns().len()).filter_map(|column| check_column(name, table, column)),
            );
        }
    }
    faults.extend(run.skipped.iter().cloned());
    for panel in &run.panels {
        for fault in
            check_panel_columns(run, panel).into_iter().chain(check_panel_actions(run, panel))
        {
            faults.push(format!("the panel `{}` {fault}", panel.id));
        }
    }
    for id in run.read_findings().into_iter().filter_map(|finding| finding.panel) {
        if run.list_parts().len() == 1 && run.panels.iter().all(|panel| panel.id != id) {
            faults.push(format!("a finding leads to the panel `{id}`, which was not described"));
        }
    }
    if let Some(name) = &run.info.duration_metric
        && !run.read_metrics().iter().any(|metric| metric.name == *name && metric.scope.is_empty())
    {
        faults.push(format!(
            "the duration is `{name}`, but no metric of the whole run has that name"
        ));
    }
    faults
}

/// Returns a fault for the first invalid cell of `column`.
fn check_column(table_name: &str, table: &Table, column: usize) -> Option<String> {
    let spec = &table.columns()[column];
    let column_name = spec.name.as_str();
    let check_cells = |expected: &str, is_valid: fn(Cell) -> bool| {
        let row = (0..table.rows()).find(|&row| !is_valid(table.cell(row, column)))?;
        let cell = table.cell(row, column);
        Some(format!(
            "`{table_name}.{column_name}` is `{cell}` in row {row}, and must be {expected}"
        ))
    };
    match (table_name, column_name) {
        ("metrics", "value" | "error") => check_cells("a number", |cell| {
            matches!(cell, Cell::Null | Cell::Int(_) | Cell::Real(_))
        }),
        ("metrics", "better") => check_cells("lower or higher", |cell| {
            cell == Cell::Null || cell.as_text().and_then(Better::from_word).is_some()
        }),
        ("tracks", "kind") => check_cells("group, cpu, thread or counter", |cell| {
            cell.as_text().and_then(TrackKind::from_word).is_some()
        }),
        ("diagnostics", "severity") => check_cells("note, warning or incomplete", |cell| {
            cell.as_text().and_then(Severity::from_word).is_some()
        }),
        ("spans", "state") => {
            let (row, code) = table.find_invalid_code(column, State::ALL.len())?;
            let max_code = State::ALL.len() - 1;
            Some(format!("`spans.state` is {code} in row {row}, and must be from 0 to {max_code}"))
        }
        ("tracks", "parent") => {
            let row = (0..table.rows()).find(|&row| {
                let parent = table.cell(row, column).as_int::<usize>();
                parent.is_some_and(|parent| parent == row || parent >= table.rows())
            })?;
            Some(format!("`tracks.parent` in row {row} is no other track"))
        }
        _ if spec.format == Format::Label => {
            let row = table.find_invalid_label(column)?;
            Some(format!(
                "`{table_name}.{column_name}` has a label in row {row} that the table `strings` lacks"
            ))
        }
        _ => None,
    }
}

fn check_panel_columns(run: &Run, panel: &Panel) -> Vec<String> {
    let Some((table_name, columns)) = list_required_columns(panel) else { return Vec::new() };
    match run.find_panel_owner(&panel.id).get_table(table_name) {
        Some(table) => columns
            .into_iter()
            .filter(|column| table.find_column(column).is_none())
            .map(|column| {
                format!("needs the column `{column}`, which the table `{table_name}` lacks")
            })
            .collect(),
        None if panel.when_empty.is_some() => Vec::new(),
        None => vec![format!("shows the table `{table_name}`, which was not written")],
    }
}

fn check_panel_actions(run: &Run, panel: &Panel) -> Vec<String> {
    let mut faults = Vec::new();
    for action in panel.buttons.iter().map(|button| &button.action).chain(&panel.on_click) {
        let param_names = match action {
            Action::SetParams { params } | Action::OpenRun { params } => params.0.keys().collect(),
            Action::OpenRow { columns, params } => columns.iter().chain(params.0.keys()).collect(),
            Action::Edit { param, .. } => vec![param],
            _ => Vec::new(),
        };
        for name in param_names {
            if !run.values.0.contains_key(name) {
                faults.push(format!("sets the parameter `{name}`, which is not declared"));
            }
        }
    }
    faults
}

/// Returns the name of the table that `panel` displays, and the columns that it reads.
fn list_required_columns(panel: &Panel) -> Option<(&str, Vec<&str>)> {
    fn flatten_names<const N: usize>(names: [&Option<String>; N]) -> impl Iterator<Item = &str> {
        names.into_iter().flatten().map(String::as_str)
    }
    let (table, mut columns): (_, Vec<&str>) = match &panel.view {
        View::Table { table, time } => (table, flatten_names([time]).collect()),
        View::Text { table } => (table, vec!["text"]),
        View::Tree(tree) => (
            &tree.table,
            flatten_names([&tree.group])
                .chain([&*tree.path])
                .chain(tree.during.iter().flatten().map(String::as_str))
                .collect(),
        ),
        View::Flame(flame) => (
            &flame.table,
            flatten_names([&flame.base]).chain(["parent", "name", "weight"]).collect(),
        ),
        View::Waterfall(waterfall) => (&waterfall.table, vec!["name", "value", "total"]),
        View::Plot(plot) => (
            &plot.table,
            flatten_names([&plot.series, &plot.pick, &plot.label, &plot.unit])
                .chain([&*plot.x])
                .chain(plot.y.iter().chain(plot.spread.iter().flatten()).map(String::as_str))
                .collect(),
        ),
        View::Histogram(histogram) => (
            &histogram.table,
            flatten_names([&histogram.series, &histogram.pick, &histogram.time])
                .chain([&*histogram.value])
                .collect(),
        ),
        View::HeatMap(heat_map) => {
            (&heat_map.table, vec![&heat_map.row, &heat_map.column, &heat_map.value])
        }
        View::Timeline | View::Tracks { .. } | View::Summary | View::Unknown => return None,
    };
    if let Some(link) = &panel.link {
        columns.extend(flatten_names([&link.duration, &link.track]));
        columns.push(&link.time);
    }
    Some((table, columns))
}
