//! `likwid-perfctr -t`: a header for each group, then a row for each interval:
//!
//! ```text
//! # HWThreads: 0|1
//! # GID|MetricsCount|CpuCount|Total runtime [s]|Clock [MHz]|CPI
//! 1 2 2 1.0 2400 2410 0.8 0.9
//! ```

use super::{parse_reading, split_unit};
use crate::import::metric_series::{MetricSeries, add_run_totals};
use crate::import::source::{Line, Source};
use crate::model::{Failure, Interval, Measurement, Reading, ToolMetric, intern_name};
use runlens_plugin_api::Result;
use runlens_plugin_common::numbers::parse_float;

/// The group id, the number of values, the number of CPUs and the time precede the values.
const PREFIX_COLUMN_COUNT: usize = 4;

struct Group {
    names: Vec<String>,
    has_events: bool,
    measurement: Measurement,
    metrics: MetricSeries,
    interval_count: u32,
}

#[derive(Default)]
struct Reader {
    finished_runs: Vec<Measurement>,
    /// The groups of the current execution, in order of their ids, which start at 1.
    groups: Vec<Group>,
    cpus: Vec<String>,
    /// The end of the last interval of any group, in seconds.
    last_time: f64,
}

fn split_header(line: &str) -> Option<Vec<&str>> {
    let rest = line.trim().trim_start_matches(['#', ' ']).strip_prefix("GID")?;
    let separator = rest.chars().next().filter(|c| "|,;\t".contains(*c))?;
    let cells: Vec<_> = line.trim().trim_end_matches(separator).split(separator).collect();
    (cells.get(2) == Some(&"CpuCount") && cells.len() > PREFIX_COLUMN_COUNT).then_some(cells)
}

pub fn is_header(line: &str) -> bool {
    split_header(line).is_some()
}

pub fn read_measurements(source: &mut Source) -> Result<Vec<Measurement>> {
    let mut reader = Reader::default();
    source.for_each_line(|source, line| {
        reader.add_line(source, line);
        Ok(())
    })?;
    reader.finish_execution();
    Ok(reader.finished_runs)
}

impl Reader {
    fn add_line(&mut self, source: &mut Source, line: Line) {
        let cpu_list =
            ["# HWThreads", "# Cores"].iter().find_map(|key| line.text.strip_prefix(key));
        if let Some(cpu_list) = cpu_list {
            self.finish_execution();
            let cpus = cpu_list.split(|c: char| !c.is_ascii_digit()).filter(|cpu| !cpu.is_empty());
            self.cpus = cpus.map(Into::into).collect();
        } else if let Some(cells) = split_header(line.text) {
            if self.last_time > 0.0 {
                self.finish_execution();
            }
            self.groups.push(Group {
                names: cells[PREFIX_COLUMN_COUNT..].iter().map(|&name| name.into()).collect(),
                has_events: cells[1] == "EventCount",
                measurement: Measurement::with_title(&format!("group {}", self.groups.len() + 1)),
                metrics: MetricSeries::default(),
                interval_count: 0,
            });
        } else {
            self.add_row(source, line);
        }
    }

    /// Returns `None` if `line` is skipped. The program's output may appear between the rows.
    fn add_row(&mut self, source: &mut Source, line: Line) -> Option<()> {
        let cells: Vec<_> =
            line.text.split([' ', ',', ';', '\t']).filter(|cell| !cell.is_empty()).collect();
        let parse_count = |index: usize| cells.get(index)?.parse::<usize>().ok();
        let group = self.groups.get_mut(parse_count(0)?.checked_sub(1)?)?;
        if parse_count(1)? != group.names.len() {
            return None;
        }
        let cpu_count = parse_count(2).unwrap_or(0);
        let time =
            cells.get(3).and_then(|cell| parse_float(cell)).filter(|&time| time > self.last_time);
        let readings: Option<Vec<_>> =
            cells.iter().skip(PREFIX_COLUMN_COUNT).map(|cell| parse_reading(cell)).collect();
        let readings = readings.filter(|readings| {
            cpu_count > 0 && group.names.len().checked_mul(cpu_count) == Some(readings.len())
        });
        let (Some(time), Some(readings)) = (time, readings) else {
            if line.is_unterminated {
                let failure = Failure::truncated(line.number, "the file ends inside a row");
                group.measurement.failure = Some(failure);
            } else {
                let message = "a timeline row has an invalid time or the wrong number of values, and is skipped";
                source.report_data_loss(line.number, message);
            }
            return None;
        };
        let scope_names: Vec<_> = (0..cpu_count)
            .map(|index| match self.cpus.get(index) {
                Some(cpu) => format!("HWThread {cpu}"),
                None => format!("HWThread #{index}"),
            })
            .collect();
        group.add_interval(time, time - self.last_time, &scope_names, &readings);
        self.last_time = time;
        Some(())
    }

    fn finish_execution(&mut self) {
        let elapsed = std::mem::take(&mut self.last_time);
        for Group { mut measurement, metrics, interval_count, .. } in self.groups.drain(..) {
            metrics.apply_to(&mut measurement);
            add_run_totals(&mut measurement);
            measurement.times.elapsed = (interval_count > 0).then_some(elapsed);
            self.finished_runs.push(measurement);
        }
    }
}

impl Group {
    /// `readings` has all scopes of the first name, then those of the next.
    fn add_interval(
        &mut self,
        end: f64,
        seconds: f64,
        scope_names: &[String],
        readings: &[Reading],
    ) {
        let measurement = &mut self.measurement;
        let interval = Interval { index: self.interval_count, end_seconds: Some(end) };
        self.interval_count += 1;
        *measurement.times.counted.get_or_insert(0.0) += seconds;
        measurement.thread_count = Some(scope_names.len() as u32);
        for (label, readings) in self.names.iter().zip(readings.chunks(scope_names.len())) {
            let (name, unit) = split_unit(label);
            for (scope_name, &reading) in scope_names.iter().zip(readings) {
                let scope = intern_name(&mut measurement.scopes, scope_name);
                if self.has_events {
                    let event = intern_name(&mut measurement.events, label);
                    measurement.add_reading(event, interval, Some(scope), reading);
                } else if let Reading::Value(value) = reading
                    && !name.contains("RDTSC")
                {
                    let metric = ToolMetric {
                        name: name.into(),
                        scope: scope_name.clone(),
                        value: value.as_f64(),
                        unit: unit.into(),
                    };
                    self.metrics.add_value(metric, interval, seconds);
                }
            }
        }
    }
}
