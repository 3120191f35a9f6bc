//! Reads the output of `perf report --stdio`. Columns are identified by their headers.

use super::aggregate::{EventId, Sample, SampleAggregator, is_idle_comm};
use super::context::{ReaderContext, TRUNCATED_LINE_MESSAGE, parse_float};
use runlens_plugin_api::{Error, Result, Severity, figures};

/// Minimum fraction of the samples that the rows of a complete report cover, despite rounding.
const MIN_LISTED_FRACTION: f64 = 0.95;
const PERCENTAGE_HEADERS: [&str; 5] = ["Overhead", "Children", "Self", "sys", "usr"];

/// Returns the event name and the rounded sample count of `# Samples: 21K of event 'cycles'`.
pub fn parse_event(line: &str) -> Option<(&str, f64)> {
    let (count, rest) = line.trim_start().strip_prefix("# Samples:")?.split_once("of event")?;
    Some((rest.split('\'').nth(1)?, figures::parse(count.trim(), "")?))
}

fn split_cells(line: &str) -> Vec<&str> {
    line.split("  ")
        .flat_map(|cell| cell.split('\t'))
        .map(str::trim)
        .filter(|cell| !cell.is_empty())
        .collect()
}

fn parse_percentage(cell: &str) -> Option<f64> {
    parse_float(cell.strip_suffix('%')?)
}

/// The part of a report that lists one event.
struct Section {
    event: EventId,
    approximate_sample_count: f64,
    /// The value of `# Event count`.
    declared_weight: Option<f64>,
    headers: Vec<String>,
}

impl Section {
    fn find_column(&self, name: &str) -> Option<usize> {
        self.headers.iter().position(|header| header == name)
    }

    /// Handles a line that starts with `#`. `comment` is the text after it.
    fn add_comment(
        &mut self,
        comment: &str,
        samples: &mut SampleAggregator,
    ) -> std::result::Result<(), &'static str> {
        if let Some(total) = comment.strip_prefix(" Event count (approx.):") {
            self.declared_weight = total.trim().parse::<u64>().ok().map(|total| total as f64);
            if let Some(weight) = self.declared_weight {
                // The core types of a hybrid CPU each have a section.
                *samples.get_event_mut(self.event).declared_weight.get_or_insert(0.0) += weight;
            }
        } else if comment.contains("Overhead") || comment.contains(" Self") {
            self.headers = split_cells(comment).into_iter().map(Into::into).collect();
        } else if comment.contains(" Symbol") {
            return Err("the report has no column Overhead. Run perf report without --fields.");
        }
        Ok(())
    }

    /// Returns the cells of `line` in the order of the headers, or `None` if it is not a row.
    fn split_row<'a>(&self, line: &'a str, has_terminator: bool) -> Option<Vec<&'a str>> {
        let mut cells = split_cells(line);
        // The lines of a call graph do not start with a percentage in a cell by itself.
        parse_percentage(cells.first()?)?;
        // With -v, an address precedes the symbol.
        cells.retain(|cell| !cell.starts_with("0x") || cell.contains("] "));
        // A thread's name may be blank.
        if let Some(index) = self.find_column("Command")
            && has_terminator
            && cells.len() + 1 == self.headers.len()
            && index <= cells.len()
        {
            cells.insert(index, "");
        }
        Some(cells)
    }

    fn validate_row(&self, cells: &[&str]) -> std::result::Result<(), &'static str> {
        if self.find_column("Symbol").is_none() {
            return Err("the report has no column Symbol. \
                        Run perf report --stdio --sort dso,sym, without -t.");
        }
        let percentage_count = cells.iter().filter(|cell| cell.ends_with('%')).count();
        let is_percentage = |header: &&String| PERCENTAGE_HEADERS.contains(&header.as_str());
        if percentage_count > self.headers.iter().filter(is_percentage).count() {
            return Err("the report has several events in one row. \
                        Run perf report --stdio --no-group.");
        }
        Ok(())
    }

    /// Adds the samples of a row. Returns `None` if it has no percentage or no symbol.
    fn add_row(&self, cells: &[&str], samples: &mut SampleAggregator) -> Option<()> {
        let get_cell = |name: &str| cells.get(self.find_column(name)?).copied();
        let percentage = parse_percentage(get_cell("Self").or(get_cell("Overhead"))?)?;
        let (mode, name) = get_cell("Symbol")?.split_once("] ")?;
        let parse_integer = |name| get_cell(name)?.parse::<u64>().ok();
        let listed_count = parse_integer("Samples");
        if percentage <= 0.0 && listed_count.unwrap_or(0) == 0 {
            return Some(());
        }

        let apply_percentage = |total: f64| (total * percentage / 100.0).round();
        let task_cell = get_cell("Pid:Command").or(get_cell("Tid:Command"));
        let task = task_cell.and_then(|task| task.split_once(':'));
        let comm = task.map(|(_, comm)| comm).or(get_cell("Command"));
        let period = parse_integer("Period").map(|period| period as f64);
        let estimated_count = (apply_percentage(self.approximate_sample_count) as u64).max(1);
        let sample = Sample {
            thread: task.and_then(|(id, _)| id.parse().ok()),
            time: None,
            weight: period.or(self.declared_weight.map(apply_percentage)),
            count: listed_count.unwrap_or(estimated_count),
            is_idle_task: comm.map(is_idle_comm),
        };
        let default_module = if mode.ends_with("[k") { "kernel" } else { "" };
        let module = get_cell("Shared Object").unwrap_or(default_module);
        let function = samples.intern_function(name, module);
        samples.add_sample(self.event, sample, function, &[function]);
        Some(())
    }
}

pub fn read_samples(context: &mut ReaderContext, samples: &mut SampleAggregator) -> Result<()> {
    let path = context.path;
    let mut current_section = None;
    context.read_lines(path, |context, line_number, line, has_terminator| {
        if !has_terminator && line.ends_with('%') {
            context.add_diagnostic(Severity::Incomplete, Some(line_number), TRUNCATED_LINE_MESSAGE);
            return Ok(());
        }
        if let Some((name, approximate_sample_count)) = parse_event(line) {
            current_section = Some(Section {
                event: samples.intern_event(name),
                approximate_sample_count,
                declared_weight: None,
                headers: Vec::new(),
            });
        }
        if let Some(count) = line.trim_start().strip_prefix("# Total Lost Samples:") {
            samples.recording.lost_sample_count = count.trim().parse().unwrap_or(0);
        }
        let Some(section) = &mut current_section else { return Ok(()) };
        let create_error = |message| Error::at_line(path, line_number, message);
        if let Some(comment) = line.trim_start().strip_prefix('#') {
            return section.add_comment(comment, samples).map_err(create_error);
        }
        let Some(cells) = section.split_row(line, has_terminator) else { return Ok(()) };
        section.validate_row(&cells).map_err(create_error)?;
        let is_truncated = !has_terminator && cells.len() != section.headers.len();
        if is_truncated || section.add_row(&cells, samples).is_none() {
            let message = "skipped a row that has no percentage or no symbol";
            context.add_diagnostic(Severity::Incomplete, Some(line_number), message);
        }
        Ok(())
    })?;
    report_missing_rows(context, samples);
    Ok(())
}

fn report_missing_rows(context: &mut ReaderContext, samples: &SampleAggregator) {
    for event in samples.events.values() {
        let listed_weight = event.get_listed_weight();
        let declared_weight = event.declared_weight.unwrap_or(0.0);
        if listed_weight > 0.0 && listed_weight < MIN_LISTED_FRACTION * declared_weight {
            let message = format!(
                "the rows cover only {:.0}% of the samples. Run perf report without \
                 --percent-limit or filters, and copy all of its output.",
                100.0 * listed_weight / declared_weight
            );
            let severity =
                if event.has_threads() { Severity::Incomplete } else { Severity::Warning };
            context.add_diagnostic(severity, None, &message);
        }
    }
}
