//! Assigns the lines of `perf stat` to executions and intervals.

use super::execution::{Execution, MISSING_ROWS_MESSAGE};
use super::failure::{START_FAILURE_PREFIX, SignalMessage};
use super::line::parse_row;
use super::metric_only::{self, Header, MetricRow};
use super::readable::{self, MetadataLine, has_title};
use super::row::{Row, RowTime};
use super::separated;
use crate::import::source::{Line, Source};
use crate::model::{Failure, Interval, Measurement, Target};
use runlens_plugin_api::Result;

const TRUNCATED_LINE_MESSAGE: &str = "the file ends inside a line";

#[derive(Default)]
struct Reader {
    finished: Vec<Measurement>,
    current: Execution,
    separator: Option<String>,
    has_titles: bool,
    /// Whether a row was read that only perf could have printed.
    has_perf_row: bool,
    /// Whether a row of `-x` had the two fields of a metric, which old versions lack.
    has_metric_fields: bool,
    /// Whether the last failure was a workload that did not start, and no counts have followed it.
    follows_start_failure: bool,
    /// A signal whose execution has not started yet.
    pending_signal: Option<SignalMessage>,
    metric_header: Option<Header>,
    /// The number of the last line before the current one that is not blank.
    last_line: u64,
}

pub fn read_measurements(source: &mut Source) -> Result<Vec<Measurement>> {
    let mut reader = Reader::default();
    source.for_each_line(|source, line| {
        if !line.text.trim_start().is_empty() {
            reader.add_line(source, line)?;
            reader.last_line = line.number;
        }
        Ok(())
    })?;
    reader.finish_execution(source)?;
    reader.check_last_repeat();
    if let Some(signal) = reader.pending_signal.take().filter(SignalMessage::is_unambiguous) {
        reader
            .finished
            .push(Measurement { failure: signal.into_failure(None), ..Default::default() });
    }
    Ok(reader.finished)
}

impl Reader {
    fn add_line(&mut self, source: &mut Source, line: Line) -> Result<()> {
        if line.is_unterminated && has_title(line.text) && !line.text.trim_end().ends_with(':') {
            return self.record_truncated_line(source, line, true);
        }
        if let Some(metadata) = readable::parse_metadata(line.text) {
            return self.add_metadata(source, metadata, line.number);
        }
        if self.current.measurement.events.is_empty()
            && let Some(row) = self.parse_metric_row(line.text)
        {
            return self.add_metric_row(source, row, line.number);
        }
        let row = parse_row(line.text, &mut self.separator);
        if line.is_unterminated && self.is_truncated(line.text, row.as_ref()) {
            return self.record_truncated_line(source, line, false);
        }
        let is_perf_row = |row: &Row| {
            row.has_perf_format
                || self.current.is_in_table
                || (row.has_plausible_event && !self.has_titles)
        };
        match row {
            Some(row) if is_perf_row(&row) => self.add_row(source, row, line.number)?,
            _ => self.add_other_line(source, line)?,
        }
        let current = &mut self.current;
        if current.interval.end_seconds.is_none() && current.measurement.scopes.is_empty() {
            current.top_down_metrics.add_line(line.text, current.get_last_running_pct());
        }
        Ok(())
    }

    /// Returns `true` if `line`, which has no newline, is the first part of a line that perf printed.
    fn is_truncated(&self, line: &str, row: Option<&Row>) -> bool {
        let line = line.trim_start();
        if line.starts_with('{') {
            return !line.trim_end().ends_with('}');
        }
        let has_value = line.starts_with('<') || line.contains(|c: char| c.is_ascii_digit());
        match (row, &self.separator) {
            (Some(row), Some(separator)) if row.has_perf_format => match row.metric_field_count {
                0 if row.running_pct.is_none() => self.current.get_last_running_pct().is_some(),
                0 => self.has_metric_fields,
                1 => true,
                _ => separated::has_truncated_metric(line, separator),
            },
            (Some(_), _) => self.current.is_in_table && !line.contains(['#', '%']),
            (None, separator) => {
                let is_in_intervals =
                    self.current.interval.end_seconds.is_some() && !self.current.has_title;
                let is_row_start =
                    line.starts_with(|c: char| c.is_ascii_digit() || "<CSN".contains(c));
                let is_partial_start = line.len() > 1 && readable::START_PREFIX.starts_with(line);
                is_partial_start
                    || has_value && self.current.is_in_table
                    || has_value && is_row_start && (separator.is_some() || is_in_intervals)
            }
        }
    }

    /// The truncated line is part of the current execution, or else starts the next one.
    fn record_truncated_line(
        &mut self,
        source: &mut Source,
        line: Line,
        is_title: bool,
    ) -> Result<()> {
        if is_title || line.text.starts_with('#') {
            if !self.current.is_empty() {
                self.finish_execution(source)?;
            }
        } else if !self.current.has_start_marker && self.current.interval.end_seconds.is_none() {
            self.finish_execution(source)?;
            let is_new_repeat = match &self.finished[..] {
                [.., previous, last] => {
                    last.failure.is_none() && count_rows(last) == count_rows(previous)
                }
                [last] => last.events.keys().next().is_some_and(|event| line.text.contains(event)),
                [] => true,
            };
            if !is_new_repeat && let Some(last) = self.finished.last_mut() {
                last.failure.get_or_insert(Failure::truncated(line.number, TRUNCATED_LINE_MESSAGE));
                return Ok(());
            }
        }
        self.current.record_failure(Failure::truncated(line.number, TRUNCATED_LINE_MESSAGE));
        Ok(())
    }

    /// Handles a line that is neither a row nor metadata.
    fn add_other_line(&mut self, source: &mut Source, line: Line) -> Result<()> {
        if let Some((_, error)) = line.text.split_once(START_FAILURE_PREFIX) {
            if !self.current.is_empty() || self.current.measurement.failure.is_some() {
                self.finish_execution(source)?;
            }
            let reason = format!("the program failed to start ({})", error.trim());
            self.current.record_failure(Failure::new(line.number, reason, "Check the command."));
            self.finish_execution(source)?;
            self.follows_start_failure = true;
        } else if let Some(signal) = SignalMessage::parse(line.text, line.number) {
            self.pending_signal = Some(signal);
        } else if separated::has_output_before_row(line.text) {
            let message = "the program's output runs into a row, which is skipped. Measure with perf stat -o FILE.";
            source.report_data_loss(line.number, message);
        } else if self
            .separator
            .as_deref()
            .is_some_and(|separator| separated::is_malformed_row(line.text, separator))
        {
            source.report_data_loss(line.number, "a row has no value or no event, and is skipped");
        } else {
            if let Some(signal) = &mut self.pending_signal {
                signal.is_last_output = false;
            }
            self.add_metric_header(line.text);
        }
        Ok(())
    }

    fn add_metric_header(&mut self, line: &str) {
        let current = &self.current;
        if !current.measurement.events.is_empty() || (self.has_titles && !current.is_in_table) {
            return;
        }
        if let Some(header) = Header::parse(line) {
            let has_start_marker =
                current.start_line.is_some() && (header.is_separated() || line.starts_with('#'));
            if current.is_in_table || has_start_marker || header.has_known_name() {
                self.metric_header = Some(header);
            }
        }
    }

    fn parse_metric_row(&self, line: &str) -> Option<MetricRow> {
        match &self.metric_header {
            Some(header) => header.parse_row(line),
            None if line.starts_with('{') => metric_only::parse_json_row(line),
            None => None,
        }
    }

    fn add_metric_row(&mut self, source: &mut Source, row: MetricRow, line: u64) -> Result<()> {
        let Some(values) = row.values else {
            let message = "a row of metrics does not match the columns of its header, and is skipped. Measure without --metric-only.";
            source.report_data_loss(line, message);
            return Ok(());
        };
        let is_next_repeat = self.current.interval.end_seconds.is_none()
            && !self.current.is_in_table
            && values
                .first()
                .is_some_and(|metric| self.current.metrics.contains(&metric.name, &row.scope));
        if is_next_repeat {
            self.finish_execution(source)?;
        }
        if self.enter_interval(source, row.row_time)? {
            self.current.add_metrics(&row.scope, values);
        }
        Ok(())
    }

    fn add_metadata(
        &mut self,
        source: &mut Source,
        metadata: MetadataLine,
        line: u64,
    ) -> Result<()> {
        match metadata {
            MetadataLine::Start => {
                // With `-o FILE 2>>FILE`, the failure precedes the line that starts its execution.
                let is_failed_start = std::mem::take(&mut self.follows_start_failure);
                self.finish_execution(source)?;
                self.current.has_start_marker = true;
                self.current.start_line = (!is_failed_start).then_some(line);
            }
            MetadataLine::CommandLine { command, target } => {
                self.finish_execution(source)?;
                self.current.measurement.title = command.into();
                self.current.has_start_marker = true;
                self.current.stated_target = Some(target);
                self.has_titles = false;
                self.pending_signal = None;
            }
            MetadataLine::Title { command, target, run_count } => {
                // After intervals, a title starts their summary.
                let current = &self.current;
                if current.has_title
                    || current.interval.end_seconds.is_none() && current.has_pending_rows()
                {
                    if !self.has_perf_row && !current.has_start_marker {
                        self.current = Execution::default();
                    }
                    self.finish_execution(source)?;
                }
                let named_command = matches!(target, Target::Command).then_some(command);
                if let Some(failure) =
                    self.pending_signal.take().and_then(|signal| signal.into_failure(named_command))
                {
                    self.current.record_failure(failure);
                }
                let current = &mut self.current;
                current.measurement.title = command.into();
                current.measurement.times.run_count = run_count;
                current.stated_target = Some(target);
                current.has_start_marker = true;
                current.has_title = true;
                current.is_in_table = true;
                self.has_titles = true;
                self.metric_header = None;
            }
            MetadataLine::Time { label, seconds, error, decimal_mark } => {
                let times = &mut self.current.measurement.times;
                match label {
                    "user" => times.user = Some(seconds),
                    "sys" => times.system = Some(seconds),
                    _ => {
                        times.elapsed = Some(seconds);
                        times.elapsed_error = error;
                    }
                }
                self.current.decimal_mark = decimal_mark.or(self.current.decimal_mark);
                self.current.is_in_table = false;
                self.metric_header = None;
            }
        }
        Ok(())
    }

    #[inline]
    fn add_row(&mut self, source: &mut Source, row: Row, line: u64) -> Result<()> {
        self.has_perf_row |= row.has_perf_format || self.current.is_in_table;
        self.has_metric_fields |= row.metric_field_count >= 2;
        self.follows_start_failure = false;
        if self.enter_interval(source, row.row_time)? {
            self.current.add_row(row, line);
        }
        Ok(())
    }

    /// Advances to the execution and the interval of a row. Returns `false` if the row is a summary.
    #[inline]
    fn enter_interval(&mut self, source: &mut Source, row_time: RowTime) -> Result<bool> {
        let has_ended = self.current.measurement.times.elapsed.is_some();
        match (row_time, self.current.interval.end_seconds) {
            (RowTime::Summary, _) | (RowTime::Total, Some(_)) => return Ok(false),
            (RowTime::IntervalEnd(time), Some(last)) if time > last && !has_ended => {
                self.current.advance_interval(source, time)?;
            }
            (RowTime::IntervalEnd(time), last) if last != Some(time) || has_ended => {
                if last.is_some() || self.current.has_pending_rows() {
                    self.finish_execution(source)?;
                }
                self.current.interval = Interval { index: 0, end_seconds: Some(time) };
            }
            (RowTime::Total, None) if has_ended => self.finish_execution(source)?,
            _ => {}
        }
        if let Some(failure) =
            self.pending_signal.take().and_then(|signal| signal.into_failure(None))
        {
            if row_time == RowTime::Total && !self.current.is_empty() {
                self.finish_execution(source)?;
            }
            self.current.record_failure(failure);
        }
        Ok(true)
    }

    fn finish_execution(&mut self, source: &mut Source) -> Result<()> {
        for execution in std::mem::take(&mut self.current).split_repeats() {
            let mut measurement = execution.finish(source, self.last_line)?;
            if !measurement.is_empty() {
                measurement.diagnostics = std::mem::take(&mut source.diagnostics);
                self.finished.push(measurement);
            }
        }
        Ok(())
    }

    /// `-x` and `-j` have no last line, so truncation between two rows shows only against the repeat
    /// before.
    fn check_last_repeat(&mut self) {
        if let [.., previous, last] = &mut self.finished[..]
            && last.title.is_empty()
            && previous.title.is_empty()
            && last.thread_count.is_none()
            && last.failure.is_none()
            && (last.events.len(), last.scopes.len())
                < (previous.events.len(), previous.scopes.len())
            && last.events.keys().zip(previous.events.keys()).all(|(a, b)| a == b)
            && last.events.values().all(|counts| counts.series.len() < 2)
        {
            last.failure = Some(Failure::truncated(self.last_line, MISSING_ROWS_MESSAGE));
        }
    }
}

fn count_rows(measurement: &Measurement) -> u64 {
    measurement.events.values().map(|counts| counts.row_count).sum()
}
