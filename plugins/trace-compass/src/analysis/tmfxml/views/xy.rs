//! The XY view: a sampled plot, and counters on the timeline, which are exact for absolute values.

use super::entries::{PathMatch, PatternCache};
use super::{ViewBuilder, ViewRow};
use crate::analysis::tmfxml::document::Element;
use crate::analysis::tmfxml::values::as_float;
use crate::tables::{duration_column, time_column};
use runlens_plugin_api::{
    Batch, ColumnSpec, Counter, Panel, Place, Plot, PlotStyle, Result, TimeRange, TrackKind, View,
};

const MAX_SAMPLES_PER_SERIES: usize = 1000;
const MAX_TOTAL_SAMPLES: usize = 1 << 20;

/// Returns evenly spaced timestamps from the first nanosecond of `range` to its last.
fn choose_sample_times(range: TimeRange, series_count: usize) -> Vec<i64> {
    let count = (MAX_TOTAL_SAMPLES / series_count.max(1))
        .clamp(2, MAX_SAMPLES_PER_SERIES)
        .min(range.duration() as usize) as i128;
    (0..count)
        .map(|index| {
            range.start + (i128::from(range.duration() - 1) * index / (count - 1).max(1)) as i64
        })
        .collect()
}

impl ViewBuilder<'_, '_, '_> {
    pub(super) fn build_xy_plot(
        &mut self,
        view: &Element,
        id: &str,
        stores: &[usize],
    ) -> Result<Vec<Panel>> {
        let root = self.timeline.add_root(id, view.get_title());
        let table = format!("xy:{}", view.get_or_empty("id"));
        let mut names = Vec::new();
        let mut times = Vec::<i64>::new();
        let mut values = Vec::new();
        for (entry, &store_index) in view
            .find_children("entry")
            .flat_map(|entry| stores.iter().map(move |index| (entry, index)))
        {
            let store = &self.stores[store_index];
            let is_delta = entry.get("displayType") == Some("delta");
            let entries = self.resolve_entries(
                entry,
                &PathMatch::at_root(store_index),
                &mut PatternCache::default(),
            )?;
            let sample_times = choose_sample_times(store.range, entries.len());
            let mut series = vec![Vec::new(); store.nodes.len()];
            let mut tracks = Vec::new();
            let mut use_count_by_name = foldhash::HashMap::<_, usize>::default();
            for (index, resolved) in entries.into_iter().enumerate() {
                series[resolved.display.unwrap_or(resolved.path_match.id) as usize].push(index);
                let use_count = *use_count_by_name
                    .entry(resolved.name.clone())
                    .and_modify(|use_count| *use_count += 1)
                    .or_insert(1);
                let name = if use_count > 1 {
                    format!("{} ({use_count})", resolved.name)
                } else {
                    resolved.name
                };
                tracks.push(self.timeline.add_track(root, TrackKind::Counter, &name));
                names.extend(std::iter::repeat_n(self.interner.intern(&name), sample_times.len()));
                times.extend(&sample_times);
                self.rows.push(ViewRow {
                    view: view.get_or_empty("id").into(),
                    name,
                    parent: None,
                    range: resolved.range,
                });
            }
            let mut samples = vec![Vec::new(); tracks.len()];
            for interval in store.iter_intervals() {
                for &index in &series[interval.attribute as usize] {
                    let value = as_float(interval.value).unwrap_or(0.0);
                    let samples = &mut samples[index];
                    while sample_times.get(samples.len()).is_some_and(|&time| time < interval.end) {
                        samples.push(value);
                    }
                    if !is_delta {
                        let track = tracks[index];
                        self.job.add(Counter { track, time: interval.start, value })?;
                        if interval.end == store.range.end {
                            self.job.add(Counter { track, time: interval.end, value })?;
                        }
                    }
                }
            }
            for (mut samples, track) in samples.into_iter().zip(tracks) {
                samples.resize(sample_times.len(), 0.0);
                if is_delta {
                    for index in (1..samples.len()).rev() {
                        samples[index] -= samples[index - 1];
                    }
                    samples[0] = samples.get(1).copied().unwrap_or(0.0);
                    for (&time, &value) in sample_times.iter().zip(&samples) {
                        self.job.add(Counter { track, time, value })?;
                    }
                }
                values.extend(samples);
            }
        }
        let batch = Batch::new()
            .with(ColumnSpec::new("series", "Series"), names)
            .with(time_column("time", "At"), times.iter().copied())
            .with(
                duration_column("elapsed_ns", "Time"),
                times.iter().map(|time| time - self.stores[0].range.start),
            )
            .with(ColumnSpec::new("value", "Value"), values);
        self.job.write(&table, batch)?;
        let plot = Plot {
            series: Some("series".into()),
            ..Plot::new(&table, PlotStyle::Line, "elapsed_ns", "value")
        };
        Ok(vec![Panel::new(id, view.get_title(), Place::Below, View::Plot(plot))])
    }
}
