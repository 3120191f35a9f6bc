//! Writes the timeline: a chart over simulated time for each group, the tasks on each CPU, and the dumps.

use super::mapping::MappedLine;
use super::resolve::Resolution;
use super::stat_config::{Line, Section};
use crate::collections::IndexMap;
use crate::formula::Formula;
use crate::run::names::split_subname;
use crate::run::{Kind, Windows};
use crate::tables::{ContextSwitch, Dump};
use rayon::prelude::*;
use runlens_plugin_api::{
    Counter, Job, Result, Span, State, Track, TrackId, TrackKind, TrackStyle,
};
use std::collections::BTreeMap;
use std::ops::Range;

/// One value for each window. Counts are converted to rates, since windows differ in length.
struct Series {
    name: String,
    is_rate: bool,
    values: Vec<Option<f64>>,
}

/// Returns `ROBFullEvents` for `system.cpu#.rename.ROBFullEvents`.
fn shorten_stat_name(name: &str) -> String {
    match split_subname(name) {
        (base, None | Some("total")) => base.rsplit('.').next().unwrap_or(base).into(),
        (_, Some(subname)) => subname.into(),
    }
}

fn format_series_name(line: &Line) -> String {
    match Formula::parse(&line.text) {
        Ok(formula) => formula.rename_stats(shorten_stat_name).to_string(),
        Err(_) => line.text.clone(),
    }
}

/// Sums counts, or averages levels, over `resolutions`. Returns `None` if none of them has a target.
fn build_series(line: &Line, resolutions: &[Resolution], windows: &Windows) -> Option<Series> {
    let mut targets: Vec<_> =
        resolutions.iter().filter_map(|resolution| resolution.target.as_ref()).collect();
    // A stat that all CPUs share is counted once.
    targets.dedup();
    let is_rate = windows.classify(targets.first()?) == Kind::Count;
    let mut sums_and_counts = vec![(0.0, 0.0); windows.dumps.len()];
    for target in targets {
        for ((sum, count), value) in sums_and_counts.iter_mut().zip(windows.evaluate_all(target)) {
            if let Some(value) = value {
                *sum += value.as_f64();
                *count += 1.0;
            }
        }
    }
    let values = sums_and_counts.into_iter().zip(&windows.dumps).map(|((sum, count), dump)| {
        let value: f64 = sum / if is_rate { dump.duration_seconds() } else { count };
        (count > 0.0 && value.is_finite()).then_some(value)
    });
    Some(Series { name: format_series_name(line), is_rate, values: values.collect() })
}

/// A written track.
struct TrackHandle {
    id: TrackId,
    /// The prefix of the keys of its children.
    key_prefix: String,
}

struct TimelineWriter<'a, 'j> {
    job: &'a mut Job<'j>,
    windows: &'a Windows<'a>,
    /// The start and end of each window, in nanoseconds.
    time_ranges: Vec<[i64; 2]>,
}

impl TimelineWriter<'_, '_> {
    fn add_track(
        &mut self,
        parent: Option<&TrackHandle>,
        kind: TrackKind,
        name: &str,
        unit: &str,
    ) -> TrackHandle {
        let mut style = TrackStyle::default();
        style.unit = unit.into();
        style.is_folded = kind == TrackKind::Counter;
        let key = format!("{}/{name}", parent.map_or("", |parent| &parent.key_prefix));
        let key_prefix = if kind == TrackKind::Group { name.into() } else { key.clone() };
        let track = Track { key, ..Track::new(parent.map(|parent| parent.id), kind, name) };
        TrackHandle { id: self.job.styled_track(track, style), key_prefix }
    }

    fn write_series(
        &mut self,
        parent: Option<&TrackHandle>,
        series: &Series,
    ) -> Result<TrackHandle> {
        let unit = if series.is_rate { "per second" } else { "" };
        let handle = self.add_track(parent, TrackKind::Counter, &series.name, unit);
        let track = handle.id;
        for (index, (&[start, end], value)) in
            self.time_ranges.iter().zip(&series.values).enumerate()
        {
            if start < end {
                self.job.add(Counter { track, time: start, value: value.unwrap_or(f64::NAN) })?;
            }
            // NaN ends the line before a gap.
            if self.time_ranges.get(index + 1).is_none_or(|next| next[0] != end) {
                self.job.add(Counter { track, time: end, value: f64::NAN })?;
            }
        }
        Ok(handle)
    }

    /// Charts `lines` for the objects `indices`. Rates are children of their sum, and each level is a separate track.
    fn write_chart(
        &mut self,
        parent: Option<&TrackHandle>,
        title: &str,
        lines: &[&MappedLine],
        indices: Range<usize>,
    ) -> Result<()> {
        let windows = self.windows;
        let (rates, levels): (Vec<_>, Vec<_>) = lines
            .par_iter()
            .filter_map(|mapped| {
                build_series(&mapped.line, &mapped.resolutions[indices.clone()], windows)
            })
            .partition(|series| series.is_rate);
        if !rates.is_empty() {
            let sum_rates = |window: usize| {
                rates.iter().filter_map(|series| series.values[window]).reduce(|a, b| a + b)
            };
            let values = (0..self.time_ranges.len()).map(sum_rates).collect();
            let total =
                self.write_series(parent, &Series { name: title.into(), is_rate: true, values })?;
            for series in &rates {
                self.write_series(Some(&total), series)?;
            }
        }
        let is_single_series = rates.is_empty() && levels.len() == 1;
        for series in levels {
            let name =
                if is_single_series { title.into() } else { format!("{title}: {}", series.name) };
            self.write_series(parent, &Series { name, ..series })?;
        }
        Ok(())
    }

    fn write_charts(&mut self, mapped_lines: &[MappedLine], is_per_core: bool) -> Result<()> {
        let mut lines_by_group = IndexMap::<_, Vec<_>>::default();
        for mapped in mapped_lines {
            lines_by_group
                .entry((mapped.line.section, &mapped.line.group))
                .or_default()
                .push(mapped);
        }
        for ((section, title), lines) in lines_by_group {
            let object_count = lines[0].resolutions.len();
            if is_per_core && object_count > 1 {
                let group = self.add_track(None, TrackKind::Group, title, "");
                let noun = if section == Section::PerL2 { "L2" } else { "CPU" };
                for index in 0..object_count {
                    self.write_chart(
                        Some(&group),
                        &format!("{noun} {index}"),
                        &lines,
                        index..index + 1,
                    )?;
                }
            } else {
                self.write_chart(None, title, &lines, 0..object_count)?;
            }
        }
        Ok(())
    }

    fn write_tasks(&mut self, switches: Vec<ContextSwitch>, last_dump: &Dump) -> Result<()> {
        let [first_tick, last_tick] =
            self.windows.get_selected_range().unwrap_or([i64::MIN, i64::MAX]);
        let mut switches_by_cpu = BTreeMap::<_, Vec<_>>::new();
        for switch in switches {
            switches_by_cpu.entry(switch.cpu).or_default().push(switch);
        }
        let group = self.add_track(None, TrackKind::Group, "Tasks", "");
        for (cpu, mut switches) in switches_by_cpu {
            let track = self.add_track(Some(&group), TrackKind::Cpu, &format!("CPU {cpu}"), "").id;
            switches.sort_by_key(|switch| switch.tick);
            for (index, switch) in switches.iter().enumerate() {
                let end_tick = switches
                    .get(index + 1)
                    .map_or(last_dump.window[1].max(switch.tick), |next| next.tick);
                if end_tick <= first_tick || switch.tick >= last_tick {
                    continue;
                }
                let label = if switch.pid > 0 {
                    self.job.label(&format!("{} {}", switch.name, switch.pid))
                } else {
                    self.job.label(&switch.name)
                };
                self.job.add(Span {
                    track,
                    start: last_dump.ticks_to_nanoseconds(switch.tick.max(first_tick)),
                    end: last_dump.ticks_to_nanoseconds(end_tick.min(last_tick)),
                    label,
                    state: if switch.pid == 0 { State::Idle } else { State::Running },
                    reason: None,
                })?;
            }
        }
        Ok(())
    }

    fn write_dumps(&mut self) -> Result<()> {
        let track = self.add_track(None, TrackKind::Group, "Dumps", "").id;
        for (dump, &[start, end]) in self.windows.dumps.iter().zip(&self.time_ranges) {
            let label = if dump.label.is_empty() {
                self.job.label(&format!("dump {}", dump.number))
            } else {
                self.job.label(&dump.label)
            };
            self.job.add(Span {
                track,
                start,
                end,
                label,
                state: State::Activity,
                reason: None,
            })?;
        }
        Ok(())
    }
}

pub fn write_timeline(
    job: &mut Job,
    mapped_lines: &[MappedLine],
    windows: &Windows,
    switches: Vec<ContextSwitch>,
    is_per_core: bool,
) -> Result<()> {
    let Some(last_dump) = windows.dumps.last() else { return Ok(()) };
    let time_ranges = windows.dumps.iter().map(|dump| dump.window_nanoseconds()).collect();
    let mut writer = TimelineWriter { job, windows, time_ranges };
    writer.write_charts(mapped_lines, is_per_core)?;
    writer.write_tasks(switches, last_dump)?;
    writer.write_dumps()
}
