//! Composite runs, made of several kinds of evidence or of repeats, and runs restricted to a range.

use super::{ADDITIVE_TABLES, Run};
use crate::RunSpec;
use runlens_base::{Error, Result};
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{Panel, TimeRange, View};
use runlens_table::{Table, format};
use std::sync::Arc;

/// The duration metric of a run that is restricted to a range.
pub const RANGE_LENGTH_METRIC: &str = "length";

fn supports_time_range(panel: &Panel) -> bool {
    match &panel.view {
        View::Timeline | View::Tracks { .. } | View::Summary => true,
        View::Table { time, .. } => time.is_some(),
        View::Histogram(histogram) => histogram.time.is_some(),
        _ => false,
    }
}

impl Run {
    /// Returns the first value of the duration metric.
    fn get_duration(&self) -> Option<f64> {
        let name = self.info.duration_metric.as_ref()?;
        let metric = self
            .read_metrics()
            .into_iter()
            .find(|metric| metric.scope.is_empty() && metric.name == *name)?;
        Some(metric.value?.as_f64())
    }

    /// Returns one run for each kind of evidence, or only `self` if there is one kind.
    pub fn list_parts(&self) -> Vec<&Self> {
        if self.parts.is_empty() {
            vec![self]
        } else {
            self.parts.iter().map(|part| &**part).collect()
        }
    }

    /// Returns the repeats, or only `self` if there are none.
    pub fn list_executions(&self) -> Vec<&Self> {
        if self.repeats.is_empty() {
            vec![self]
        } else {
            self.repeats.iter().map(|repeat| &**repeat).collect()
        }
    }

    /// Returns the first part that has all of `tables`.
    pub fn find_part_with_tables(&self, tables: &[String]) -> Option<&Self> {
        self.list_parts()
            .into_iter()
            .find(|part| tables.iter().all(|name| part.get_table(name).is_some()))
    }

    /// Returns the part whose tables `panel` displays.
    pub fn find_panel_owner(&self, panel: &str) -> &Self {
        let plugin = panel.split_once('/').map(|(plugin, _)| plugin);
        self.parts
            .iter()
            .skip(1)
            .find(|part| Some(&*part.spec.plugin) == plugin)
            .map_or(self, |part| part)
    }

    /// Returns the id within this run of the panel `id` of `part`.
    pub fn qualify_panel_id(&self, part: &Self, id: &str) -> String {
        let is_first = self.parts.first().is_none_or(|first| first.spec.plugin == part.spec.plugin);
        if is_first { id.into() } else { format!("{}/{id}", part.spec.plugin) }
    }

    /// Merges `parts`, starting with one that has a timeline. `kinds` becomes the caption.
    pub fn from_evidence(spec: &RunSpec, mut parts: Vec<Self>, kinds: &str) -> Self {
        parts.sort_by_key(|part| part.get_table("tracks").is_none());
        let parts: Vec<_> = parts.into_iter().map(Arc::new).collect();
        let mut run = Self { spec: spec.clone(), parts: parts.clone(), ..Self::clone(&parts[0]) };
        for part in &parts[1..] {
            run.merge_part(part);
        }
        let timed_parts = parts.iter().filter(|part| part.info.duration_metric.is_some());
        if let Some(duration_source) =
            timed_parts.min_by_key(|part| part.info.duration_roughness.unwrap_or(0))
        {
            run.info.duration_metric = duration_source.info.duration_metric.clone();
        }
        run.info.caption = Some(format::capitalised(kinds));
        run
    }

    /// A table whose name is taken is added as `PLUGIN/NAME`.
    fn merge_part(&mut self, part: &Self) {
        for param in &part.declared {
            if !self.values.0.contains_key(&param.name) {
                self.declared.push(param.clone());
            }
        }
        self.values.0.extend(part.values.0.clone());
        for panel in part.panels.iter().filter(|panel| panel.view != View::Summary) {
            let mut panel = panel.clone();
            panel.id = self.qualify_panel_id(part, &panel.id);
            self.panels.push(panel);
        }
        for (name, table) in &part.tables {
            if self.get_table(name).is_some() && !ADDITIVE_TABLES.contains(&name.as_str()) {
                self.insert_table(&format!("{}/{name}", part.spec.plugin), table);
            } else {
                self.insert_table(name, table);
            }
        }
        self.info.unused_params.extend(part.info.unused_params.iter().cloned());
        self.merge_diagnostics(part);
    }

    /// Returns the repeat with the median duration, extended by the metrics and diagnostics of all.
    pub fn from_repeats(spec: &RunSpec, repeats: Vec<Self>) -> Self {
        let repeats: Vec<_> = repeats.into_iter().map(Arc::new).collect();
        let mut by_duration: Vec<_> =
            repeats.iter().map(|repeat| (repeat, repeat.get_duration().unwrap_or(0.0))).collect();
        by_duration.sort_by(|(_, left), (_, right)| left.total_cmp(right));
        let (median, _) = by_duration[(by_duration.len() - 1) / 2];
        let mut run = Self { spec: spec.clone(), repeats: repeats.clone(), ..Self::clone(median) };
        for repeat in repeats.iter().filter(|repeat| !Arc::ptr_eq(repeat, median)) {
            if let Some(table) = repeat.get_table("diagnostics") {
                run.insert_table("diagnostics", table);
            }
            run.merge_diagnostics(repeat);
        }
        let metrics = repeats
            .iter()
            .filter_map(|repeat| Some((&*repeat.spec.name, repeat.get_table("metrics")?)));
        run.tables.retain(|(name, _)| name != "metrics");
        run.insert_table("metrics", &Arc::new(Table::from_runs(&Vec::from_iter(metrics))));
        run.info.caption =
            Some(format!("{}, showing {}", counted(repeats.len(), "repeat"), median.spec.name));
        run
    }

    fn merge_diagnostics(&mut self, other: &Self) {
        self.is_incomplete |= other.is_incomplete;
        self.sources.extend(other.sources.iter().cloned());
        self.mounts.extend(other.mounts.iter().cloned());
        self.engine_diagnostics.extend(other.engine_diagnostics.iter().cloned());
    }

    /// If the spec has a range, removes the tables and panels that describe the entire run.
    pub fn restrict_to_range(mut self) -> Result<Self> {
        let Some(range) = self.spec.range else { return Ok(self) };
        let run_name = &self.spec.name;
        let Some(timeline) = &self.timeline else {
            return Err(Error::Usage(format!("{run_name} has no timeline to take a range of")));
        };
        let end = timeline.range.end - timeline.get_origin();
        if range.start < 0 || range.duration() <= 0 || range.start >= end {
            return Err(Error::Usage(format!(
                "{run_name} lasts from 0 to {}, and the range must lie within that",
                format::exact(end, self.get_axis_unit())
            )));
        }
        let range = TimeRange::new(range.start, range.end.min(end));
        self.spec.range = Some(range);
        self.panels.retain(supports_time_range);
        self.tables.retain(|(name, _)| !["metrics", "findings"].contains(&name.as_str()));
        self.parts.clear();
        self.repeats.clear();
        self.info.duration_metric = Some(RANGE_LENGTH_METRIC.into());
        self.info.caption = Some(format!(
            "A range of {}",
            format::quantity(range.duration() as f64, self.get_axis_unit())
        ));
        Ok(self)
    }
}
