//! The tables of `likwid-perfctr` and `likwid-mpirun`, as text or CSV. Each region and group is a run.

pub mod timeline;

use super::metric_series::add_run_totals;
use super::source::{Line, Source};
use crate::model::{Failure, Interval, Measurement, Reading, ToolMetric, intern_name};
use foldhash::HashMap;
use runlens_plugin_api::Result;
use runlens_plugin_common::cells::Splitter;
use runlens_plugin_common::numbers::{Figure, is_digits};

/// LIKWID prints at least four decimals, except for an integer.
const MAX_RUNTIME_ROUNDING: f64 = 1e-4;

fn find_separator(line: &str) -> Option<u8> {
    line.bytes().find(|byte| b"|,;\t".contains(byte))
}

fn split_cells(line: &str, splitter: &mut Splitter) -> Vec<String> {
    splitter.cells(line.trim().trim_start_matches('|'))
}

pub fn is_header(line: &str) -> bool {
    let Some(separator) = line.contains("Counter").then(|| find_separator(line)).flatten() else {
        return false;
    };
    matches!(&split_cells(line, &mut Splitter::new(separator))[..], [event, counter, scope, ..]
        if event == "Event" && counter == "Counter" && is_scope(scope))
}

/// Matches `HWThread 3`, `Core 3`, and `HOST:RANK:CPU` of `likwid-mpirun`.
fn is_scope(name: &str) -> bool {
    name.rsplit_once([' ', ':']).is_some_and(|(_, number)| is_digits(number))
}

/// Matches the cells under a header that was converted to Markdown.
fn is_rule(cell: &str) -> bool {
    cell.chars().all(|c| matches!(c, '-' | ':' | '+'))
}

/// Splits `Clock [MHz]` into its name and its unit.
fn split_unit(label: &str) -> (&str, &str) {
    label.strip_suffix(']').and_then(|label| label.rsplit_once(" [")).unwrap_or((label, ""))
}

fn parse_reading(cell: &str) -> Option<Reading> {
    match Figure::parse(cell) {
        Some(number) => Some(Reading::Value(number.ungrouped())),
        None => matches!(cell.trim_start_matches('-'), "" | "nan" | "inf" | "nil")
            .then_some(Reading::NotCounted),
    }
}

/// Returns the value of the last digit of `cell`: 1e-6 for `0.000149` and for `1.49e-04`.
fn compute_resolution(cell: &str) -> f64 {
    let (mantissa, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, "0"));
    let decimal_count = mantissa.split_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len());
    let exponent = exponent.parse::<f64>().unwrap_or(0.0) - decimal_count as f64;
    10f64.powf(exponent).min(MAX_RUNTIME_ROUNDING)
}

/// Returns the uncore box of `counter`, such as `MBOX3` for `MBOX3C0`. Other counters have none.
fn get_box_name(counter: &str) -> &str {
    let counter = counter.split(':').next().unwrap_or(counter);
    let prefix = counter.trim_end_matches(|c: char| c.is_ascii_digit());
    let box_name = prefix.strip_suffix('C').or_else(|| prefix.strip_suffix("FIX"));
    box_name.filter(|name| name.ends_with(|c: char| c.is_ascii_digit())).unwrap_or("")
}

/// Returns the index and the value of each reading that has a value.
fn iter_values(readings: &[Reading]) -> impl Iterator<Item = (usize, f64)> {
    readings.iter().enumerate().filter_map(|(index, reading)| match reading {
        Reading::Value(value) => Some((index, value.as_f64())),
        _ => None,
    })
}

/// Sets the elapsed time of `run` to the largest of `readings`, which were parsed from `cells`.
fn update_runtime(run: &mut Measurement, readings: &[Reading], cells: &[String]) {
    let Some((index, seconds)) = iter_values(readings).max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return;
    };
    // A region's runtime is printed twice, and either may have more digits.
    let resolution = compute_resolution(&cells[index]);
    if run.times.elapsed_rounding.is_none_or(|earlier| resolution < earlier) {
        run.times.elapsed = Some(seconds);
        run.times.elapsed_rounding = Some(resolution);
    }
}

struct Title {
    region: Option<String>,
    group_number: u32,
    group_name: String,
}

impl Title {
    /// Parses `Region triad, Group 1: L3` or `TABLE,Region triad,Group 1 Raw,L3,5`.
    fn parse(cells: &[String], line: &str) -> Option<Self> {
        let (region, number, group_name) = match cells {
            [table, rest @ ..] if table == "TABLE" => {
                let (index, number) = rest.iter().enumerate().find_map(|(index, cell)| {
                    Some((index, cell.strip_circumfix("Group ", " Raw")?))
                })?;
                (rest[..index].join(","), number, &**rest.get(index + 1)?)
            }
            _ => {
                let (region, rest) = line.trim().rsplit_once("Group ")?;
                let (number, group_name) = rest.split_once(": ")?;
                if !region.is_empty() && !region.starts_with("Region ") {
                    return None;
                }
                (region.trim_end_matches([' ', ',']).into(), number, group_name)
            }
        };
        Some(Self {
            region: region.strip_prefix("Region ").map(Into::into),
            group_number: number.parse().ok()?,
            group_name: group_name.into(),
        })
    }

    fn format_run_name(&self) -> String {
        match &self.region {
            Some(region) => format!("{region}, {}", self.group_name),
            None => self.group_name.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum TableKind {
    Events,
    /// Metrics, or a region's runtime and call count.
    Metrics,
}

#[derive(Default)]
struct Reader {
    runs: Vec<Measurement>,
    /// The index and the group number of each run that is not a marked region.
    unmarked_groups: Vec<(usize, u32)>,
    /// The region in the last line `Region: NAME` of `likwid-mpirun`.
    mpi_region: Option<String>,
    /// The current table, with the indices of its scopes.
    table: Option<(TableKind, Vec<usize>)>,
    /// Map from an event and an uncore box to the number of its rows in the current run.
    row_counts: HashMap<(String, String), usize>,
    /// Map from an event and the index of its row in a box to the index of the event in the run.
    event_indices: HashMap<(String, usize), usize>,
    /// The number of rows that the current CSV table has declared and not yet had.
    remaining_row_count: usize,
    /// The number of rules since the last text table ended. A table has three.
    rule_count: u32,
}

pub fn read_measurements(source: &mut Source) -> Result<Vec<Measurement>> {
    let mut reader = Reader::default();
    let mut splitters = HashMap::default();
    let mut last_line = 0;
    source.for_each_line(|source, line| {
        let separator = find_separator(line.text).unwrap_or(b',');
        let splitter = splitters.entry(separator).or_insert_with(|| Splitter::new(separator));
        reader.add_line(source, line, &split_cells(line.text, splitter));
        last_line = line.number;
        Ok(())
    })?;
    reader.check_last_run(last_line);
    reader.sum_group_runtimes();
    for run in &mut reader.runs {
        add_run_totals(run);
    }
    Ok(reader.runs)
}

impl Reader {
    fn add_line(&mut self, source: &mut Source, line: Line, cells: &[String]) {
        let text = line.text.trim();
        if let Some(title) = Title::parse(cells, text).or_else(|| self.parse_mpi_title(text)) {
            if title.region.is_none() {
                self.unmarked_groups.push((self.runs.len(), title.group_number));
            }
            self.start_run(&title.format_run_name());
        }
        if text.starts_with("+-") {
            self.rule_count = (self.rule_count + 1) % 3;
        } else if !text.starts_with('|') && !line.is_unterminated && !text.is_empty() {
            self.rule_count = 0;
        }
        if cells.is_empty() || text.starts_with('+') || self.start_table(cells) {
            return;
        }
        let is_region_info = matches!(&*cells[0], "RDTSC Runtime [s]" | "call count");
        let is_in_table = text.starts_with('|') || self.remaining_row_count > 0;
        if !is_region_info {
            self.remaining_row_count = self.remaining_row_count.saturating_sub(1);
        }
        if self.table.is_none() || self.add_row(cells).is_some() {
            return;
        }
        let Some(run) = self.runs.last_mut() else { return };
        if line.is_unterminated && cells.len() > 1 {
            run.failure = Some(Failure::truncated(line.number, "the file ends inside a row"));
        } else if is_in_table && cells.len() > 1 && !cells.iter().all(|cell| is_rule(cell)) {
            source.report_data_loss(
                line.number,
                "a row does not have one number for each thread, and is skipped",
            );
            run.diagnostics.append(&mut source.diagnostics);
        } else if !is_in_table {
            self.table = None;
        }
    }

    /// `likwid-mpirun` prints `Region: solve` and `Group: 1` on separate lines, and no group name.
    fn parse_mpi_title(&mut self, line: &str) -> Option<Title> {
        if let Some(region) = line.strip_prefix("Region: ") {
            self.mpi_region = Some(region.into());
        }
        let group_number = line.strip_prefix("Group: ")?.parse().ok()?;
        let group_name = format!("group {group_number}");
        Some(Title { region: self.mpi_region.take(), group_number, group_name })
    }

    fn start_run(&mut self, name: &str) {
        self.runs.push(Measurement::with_title(name));
        self.table = None;
        self.row_counts.clear();
        self.event_indices.clear();
    }

    /// Returns `true` if `cells` is a header.
    fn start_table(&mut self, cells: &[String]) -> bool {
        let (kind, scopes) = match (&*cells[0], cells.get(1).map(|cell| &**cell)) {
            ("Event", Some("Counter")) => (TableKind::Events, &cells[2..]),
            ("Metric" | "Region Info", Some(_)) => (TableKind::Metrics, &cells[1..]),
            ("TABLE" | "STRUCT", _) => {
                self.remaining_row_count = cells[cells.len() - 1].parse().unwrap_or(1);
                (TableKind::Metrics, &[][..])
            }
            _ => return false,
        };
        // A table of sums and extremes has no scopes, and is skipped.
        self.table = None;
        if scopes.first().is_some_and(|scope| is_scope(scope)) {
            let is_full = |run: &Measurement| kind == TableKind::Events && !run.events.is_empty();
            if self.runs.last().is_none_or(is_full) {
                self.start_run("");
            }
            let last_index = self.runs.len() - 1;
            let run = &mut self.runs[last_index];
            self.table = Some((
                kind,
                scopes.iter().map(|scope| intern_name(&mut run.scopes, scope)).collect(),
            ));
            run.thread_count = Some(run.scopes.len() as u32);
        }
        true
    }

    /// Returns `None` if `cells` is not a row of the current table.
    fn add_row(&mut self, cells: &[String]) -> Option<()> {
        let (kind, scopes) = self.table.clone()?;
        let values = cells.get(if kind == TableKind::Events { 2 } else { 1 }..)?;
        if values.len() != scopes.len() {
            return None;
        }
        let readings: Vec<_> =
            values.iter().map(|cell| parse_reading(cell)).collect::<Option<_>>()?;
        let (name, unit) = split_unit(&cells[0]);
        let is_runtime = name.contains("RDTSC");
        if kind == TableKind::Events && !is_runtime && name != "Region calls" {
            let event = self.intern_event(&cells[0], &cells[1])?;
            for (scope, reading) in scopes.into_iter().zip(readings) {
                self.runs.last_mut()?.add_reading(event, Interval::default(), Some(scope), reading);
            }
            return Some(());
        }
        let run = self.runs.last_mut()?;
        if is_runtime {
            update_runtime(run, &readings, values);
            return Some(());
        }
        let name = if name == "Region calls" { "call count" } else { name };
        for (index, value) in iter_values(&readings) {
            let scope = run.scopes.get_index(scopes[index])?.0.clone();
            run.tool_metrics.push(ToolMetric {
                name: name.into(),
                scope,
                value,
                unit: unit.into(),
            });
        }
        Some(())
    }

    /// Rows of one event in different uncore boxes add up. A second counter of the same core or box
    /// has other options, which LIKWID does not print, so it is the separate event `EVENT:COUNTER`.
    fn intern_event(&mut self, event: &str, counter: &str) -> Option<usize> {
        let run = self.runs.last_mut()?;
        let row_count =
            self.row_counts.entry((event.into(), get_box_name(counter).into())).or_default();
        let row_index = std::mem::replace(row_count, *row_count + 1);
        Some(*self.event_indices.entry((event.into(), row_index)).or_insert_with(|| {
            let name = if row_index == 0 { event } else { &format!("{event}:{counter}") };
            intern_name(&mut run.events, name)
        }))
    }

    fn check_last_run(&mut self, last_line: u64) {
        let Some((last_run, earlier_runs)) = self.runs.split_last_mut() else { return };
        let is_runtime_missing = last_run.times.elapsed.is_none()
            && earlier_runs.last().is_some_and(|run| run.times.elapsed.is_some());
        let description = if self.remaining_row_count > 0 || self.rule_count > 0 {
            "the file ends inside a table"
        } else if last_run.events.is_empty() || is_runtime_missing {
            "the last group lacks a table"
        } else {
            return;
        };
        last_run.failure.get_or_insert(Failure::truncated(last_line, description));
    }

    /// Without markers, the groups of one execution are counted in turn, so its elapsed time is the
    /// sum of their runtimes.
    fn sum_group_runtimes(&mut self) {
        for groups in self.unmarked_groups.chunk_by(|a, b| b.1.checked_sub(1) == Some(a.1)) {
            let runtimes = groups.iter().map(|&(index, _)| self.runs[index].times.elapsed);
            if let Some(total) = runtimes.sum::<Option<f64>>()
                && groups.len() > 1
            {
                for &(index, _) in groups {
                    let times = &mut self.runs[index].times;
                    times.counted = times.elapsed.replace(total);
                }
            }
        }
    }
}
