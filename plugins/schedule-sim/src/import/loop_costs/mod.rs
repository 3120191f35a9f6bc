//! Imports a CSV file with the cost of each iteration of a loop.

mod syntax;

use runlens_plugin_api::{Batch, ColumnSpec, Error, Job, Result};
use runlens_plugin_common::cells::Splitter;
use runlens_plugin_common::numbers::Figure;
use runlens_plugin_common::text;
use std::path::{Path, PathBuf};
use syntax::{Header, is_error_value, list_data_lines};

pub const COSTS_TABLE: &str = "iteration_costs";
pub const COST_COLUMN: &str = "cost_ns";
pub const MAX_ITERATION_COUNT: usize = 10_000_000;
pub const MAX_COST_NS: f64 = 1e11;

const PROBE_BYTES: usize = 4096;
const HEADER_CONFIDENCE: u8 = 85;
/// A bare column of numbers is ambiguous, so it matches only if the user names the file.
const BARE_COLUMN_CONFIDENCE: u8 = 5;

struct CostRow {
    /// The value of the index column, or the line number if there is no such column.
    iteration: f64,
    line_number: u64,
    cost: Figure,
}

/// Returns the confidence, from 0 to 100, that `path` is a cost file.
pub fn probe_file(path: &Path) -> u8 {
    let bytes = text::read_head(path, PROBE_BYTES);
    let normalized = text::normalize_whitespace(&bytes);
    let prefix = text::decode_lossy(&normalized);
    let complete_lines = &prefix[..prefix.rfind('\n').unwrap_or(prefix.len())];
    if Header::find(complete_lines).is_some() {
        HEADER_CONFIDENCE
    } else if is_bare_column(complete_lines) {
        BARE_COLUMN_CONFIDENCE
    } else {
        0
    }
}

fn is_bare_column(text: &str) -> bool {
    let is_value = |cell: &str| Figure::parse(cell).is_some() || is_error_value(cell);
    list_data_lines(text).count() > 1
        && list_data_lines(text).all(|(_, line)| is_value(line.trim()))
}

/// Returns `path`, or the only entry of the directory `path`, if it is a cost file.
pub fn find_cost_file(path: &Path) -> Option<PathBuf> {
    let candidates: Vec<PathBuf> = match path.read_dir() {
        Ok(entries) => entries.flatten().take(2).map(|entry| entry.path()).collect(),
        Err(_) => vec![path.into()],
    };
    let [file] = <[PathBuf; 1]>::try_from(candidates).ok()?;
    (probe_file(&file) > 0).then_some(file)
}

pub fn import_costs(job: &mut Job, path: &Path) -> Result<()> {
    job.host().depends_on(path)?;
    let column = ColumnSpec::new(COST_COLUMN, "Cost").unit("ns");
    job.write(COSTS_TABLE, Batch::new().with(column, read_costs(path)?))
}

/// Returns the costs in nanoseconds, in iteration order.
fn read_costs(path: &Path) -> Result<Vec<f64>> {
    let text = text::read_to_string(path).map_err(|error| Error::at(path, error))?;
    let header = match Header::find(&text) {
        Some(header) => header,
        None if has_ambiguous_commas(&text) => {
            let message = "the commas may separate two columns or be decimal marks. Put \
                           `iteration,cost` or `cost` in the first line.";
            return Err(Error::at(path, message));
        }
        None => Header::IMPLICIT,
    };
    let mut rows = parse_rows(path, &text, &header)?;
    if rows.is_empty() {
        return Err(Error::at(path, "the file has no costs. Write a row for each iteration."));
    }
    rows.sort_by(|a, b| a.iteration.total_cmp(&b.iteration));
    if let Some([_, duplicate]) = rows.array_windows().find(|[a, b]| a.iteration == b.iteration) {
        let message = format!(
            "iteration {} is listed twice. Give the costs of one execution of the loop.",
            duplicate.iteration
        );
        return Err(Error::at_line(path, duplicate.line_number, message));
    }
    convert_to_nanoseconds(path, &rows, &header)
}

/// Returns `true` if the integers before each line's first comma are consecutive, so that they may
/// be either an index column or the integer parts of decimal numbers.
fn has_ambiguous_commas(text: &str) -> bool {
    let mut integers =
        list_data_lines(text).map(|(_, line)| line.split_once(',')?.0.trim().parse::<u64>().ok());
    let Some(first) = integers.next().flatten().filter(|&first| first <= u32::MAX.into()) else {
        return false;
    };
    (first + 1..).zip(integers).all(|(expected, actual)| actual == Some(expected))
}

fn parse_rows(path: &Path, text: &str, header: &Header) -> Result<Vec<CostRow>> {
    let mut splitter = Splitter::new(header.separator.unwrap_or(b'\t'));
    let mut rows = Vec::new();
    for (line_number, line) in
        list_data_lines(text).skip_while(|&(line_number, _)| line_number <= header.line_number)
    {
        let line_error = |message: String| Error::at_line(path, line_number, message);
        if rows.len() == MAX_ITERATION_COUNT {
            return Err(line_error(format!(
                "the loop exceeds the limit of {MAX_ITERATION_COUNT} iterations. Sum adjacent \
                 iterations."
            )));
        }
        let cells = splitter.cells(line);
        if cells.len() > header.column_count {
            return Err(line_error(format!(
                "the row has more cells than the header: expected {}, found {}. Put a number with \
                 a comma in quotes.",
                header.column_count,
                cells.len()
            )));
        }
        let parse_cell = |column: usize, column_name: &str| {
            let cell = cells.get(column).map_or("", |cell| cell);
            Figure::parse(cell).ok_or_else(|| line_error(describe_invalid_cell(cell, column_name)))
        };
        let iteration = match header.index_column {
            Some(column) => parse_cell(column, "iteration")?.as_count().as_f64(),
            None => line_number as f64,
        };
        rows.push(CostRow {
            iteration,
            line_number,
            cost: parse_cell(header.cost_column, "cost")?,
        });
    }
    Ok(rows)
}

fn describe_invalid_cell(cell: &str, column_name: &str) -> String {
    if is_error_value(cell) {
        format!(
            "the {column_name} is `{cell}`, a spreadsheet's error value. Correct the cell and \
             export the sheet again."
        )
    } else {
        format!("the {column_name} is `{cell}`. Write a number, with no unit.")
    }
}

/// Infers the decimal mark from all `rows`, and returns their costs in nanoseconds.
fn convert_to_nanoseconds(path: &Path, rows: &[CostRow], header: &Header) -> Result<Vec<f64>> {
    let default_mark = (header.separator == Some(b',')).then_some('.');
    let decimal_mark = rows.iter().find_map(|row| row.cost.proven_mark()).or(default_mark);
    let mut costs = Vec::with_capacity(rows.len());
    for row in rows {
        let Some(value) = row.cost.resolve(decimal_mark) else {
            return Err(Error::at_line(path, row.line_number, row.cost.format_ambiguity_error()));
        };
        let cost_ns = value.as_f64() * header.nanoseconds_per_unit;
        if !(0.0..=MAX_COST_NS).contains(&cost_ns) {
            let message =
                format!("the cost is out of range: expected 0 to 100 s, found {cost_ns} ns");
            return Err(Error::at_line(path, row.line_number, message));
        }
        costs.push(cost_ns);
    }
    Ok(costs)
}

#[cfg(test)]
mod tests {
    fn parse_costs(text: &str) -> Result<Vec<f64>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        super::read_costs(file.path())
            .map_err(|error| error.to_string().split_once(':').unwrap().1.into())
    }

    #[test]
    fn read_costs_accepts_csv_dialects() {
        for text in [
            "iteration,cost_ns\n0,1500\n1,250\n",
            "\u{feff}My loop\r\n\r\nIteration;Cost (µs);note\r\n1;0,25;b\r\n0;1,5;a\r\n;;\r\n",
            "ITER\tTime [us]\n0\t1.500\n1\t0.25",
            "cost\n\"1 500\"\n250\n",
            "1500\n250\n",
            "# cost_us\n1.5e+00\n2.5e-01\n",
            "# cost\ntime (microseconds)\n1.5\n0.25\n",
            "#####\n#TODO\ni,cost\n0,1500\n#1,7\n# N/A!\n2,250\n",
            "cost_sec\n1.5e-6\n2.5e-7\n",
        ] {
            assert_eq!(parse_costs(text), Ok(vec![1500.0, 250.0]), "{text}");
        }
    }

    #[test]
    fn read_costs_reports_invalid_row_with_line_number() {
        for (text, expected_error) in [
            ("cost\n1\nslow\n", "3: the cost is `slow`"),
            ("i,cost\n0,1\n#N/A,5\n", "3: the iteration is `#N/A`, a spreadsheet's error"),
            ("i;cost\n####;5\n", "2: the iteration is `####`, a spreadsheet's error"),
            ("cost\n1\n#WERT!\n2\n", "3: the cost is `#WERT!`, a spreadsheet's error"),
            ("#NAME?\n1\n2\n", "1: the cost is `#NAME?`, a spreadsheet's error"),
            ("i,cost\n0,Err:502\n", "2: the cost is `Err:502`, a spreadsheet's error"),
            ("cost\n-1\n", "2: the cost is out of range"),
            ("cost\n1.500\n", "2: a number here may be 1500 or 1.5"),
            ("i,cost\n0,1,5\n", "2: the row has more cells"),
            ("i,cost\n0,1\n0,2\n", "3: iteration 0 is listed twice"),
            ("0,5\n1,7\n2,120\n", " the commas may separate two columns"),
            ("cost\n", " the file has no costs"),
        ] {
            assert!(parse_costs(text).unwrap_err().starts_with(expected_error), "{text}");
        }
    }
}
