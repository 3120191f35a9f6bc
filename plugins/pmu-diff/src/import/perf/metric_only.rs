//! `perf stat --metric-only` and `--topdown`: a header of metric names, then rows of values.

use super::json;
use super::row::{self, RowTime};
use regex::Regex;
use runlens_plugin_common::numbers::{is_digits, parse_float};
use std::sync::LazyLock;

/// Header cells above the time and the scope.
const PREFIX_COLUMNS: [&str; 13] = [
    "#", "+", "time", "cpu", "cpus", "ctrs", "core", "cache", "cluster", "die", "socket", "node",
    "comm-pid",
];

/// The names of perf's built-in metrics that contain spaces, or a unit and two spaces before a name.
const KNOWN_NAME_PATTERN: &str = concat!(
    r"\S+ of all (?:branches|cache refs|\S+ (?:cache )?(?:accesses|hits))",
    r"|stalled cycles per insn|insn per cycle|(?:frontend|backend) cycles idle|CPUs utilized",
    r"|(?:frontend|backend|memory|[Cc]ore) bound|bad speculation|(?:heavy|light) operations",
    r"|branch mispredict|machine clears|fetch (?:latency|bandwidth)",
    r"|[^\s_]+  [[:alpha:]]\w*_\w+",
);

static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"{KNOWN_NAME_PATTERN}|\S+")).expect("a valid pattern"));
static KNOWN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"^(?:{KNOWN_NAME_PATTERN}|GHz|IPC|CPI|retiring|tma_\w+)$"))
        .expect("a valid pattern")
});

struct Column {
    name: String,
    /// The offset at which the right-aligned name ends, in the readable form.
    end_offset: usize,
}

pub struct Header {
    columns: Vec<Column>,
    /// `None` in the readable form and in JSON.
    separator: Option<char>,
}

pub struct MetricValue {
    pub name: String,
    pub unit: String,
    pub value: f64,
}

pub struct MetricRow {
    pub row_time: RowTime,
    pub scope: String,
    /// `None` if the values cannot be assigned to the header's columns.
    pub values: Option<Vec<MetricValue>>,
}

impl Header {
    pub fn parse(line: &str) -> Option<Self> {
        let separator =
            line.trim_end_matches(' ').chars().next_back().filter(|c| ",;\t|".contains(*c));
        let mut columns: Vec<_> = if line.starts_with(r#"{"unit" : "#) {
            let names = line.split('"').skip(3).step_by(4);
            names.map(|name| Column { name: name.into(), end_offset: 0 }).collect()
        } else if let Some(separator) = separator {
            let names = line.split(separator).map(str::trim).filter(|name| !name.is_empty());
            names.map(|name| Column { name: name.into(), end_offset: 0 }).collect()
        } else {
            let names = NAME.find_iter(line);
            names
                .map(|name| Column { name: name.as_str().into(), end_offset: name.end() })
                .collect()
        };
        let is_prefix = |column: &&Column| {
            let name = column.name.trim_start_matches(['#', ' ']).to_ascii_lowercase();
            name.is_empty() || PREFIX_COLUMNS.contains(&&*name)
        };
        columns.drain(..columns.iter().take_while(is_prefix).count());
        let is_name = |column: &Column| {
            let name = &*column.name;
            name.contains(char::is_alphabetic)
                && !name.contains(['#', '<', '{'])
                && !["counts", "events", "nan"].contains(&name)
        };
        (!columns.is_empty() && columns.iter().all(is_name)).then_some(Self { columns, separator })
    }

    /// Returns `true` if the line identifies perf's output without a title above it.
    pub fn has_known_name(&self) -> bool {
        self.columns.iter().any(|column| KNOWN_NAME.is_match(&column.name))
    }

    pub fn is_separated(&self) -> bool {
        self.separator.is_some()
    }

    /// Returns `None` if `line` is not a row of values.
    pub fn parse_row(&self, line: &str) -> Option<MetricRow> {
        let mut cells: Vec<&str> = match self.separator {
            _ if line.starts_with(r#"{"metric-value" : "#) => {
                line.split('"').skip(3).step_by(4).collect()
            }
            Some(separator) => {
                line.trim_end_matches(' ').strip_suffix(separator)?.split(separator).collect()
            }
            None => line.split_whitespace().collect(),
        };
        let (row_time, scope) = take_prefix(&mut cells)?;
        let mut values = Vec::new();
        for cell in &cells {
            let text = cell.trim().trim_end_matches('%');
            let is_missing = matches!(text.trim_start_matches('-'), "" | "nan" | "inf");
            values.push(if is_missing { None } else { Some(parse_float(text)?) });
        }
        let columns = self.match_columns(line, &cells);
        let values = columns.map(|columns| {
            let present_values = columns.into_iter().filter_map(|(column, cell_index)| {
                let has_percent_sign = cells[cell_index].ends_with('%');
                Some(create_value(&column.name, values[cell_index]?, has_percent_sign))
            });
            present_values.collect()
        });
        Some(MetricRow { row_time, scope, values })
    }

    /// Returns each column with the index of its cell. perf prints a blank cell for a missing value,
    /// and also for some events that have no column.
    fn match_columns(&self, line: &str, cells: &[&str]) -> Option<Vec<(&Column, usize)>> {
        if cells.len() == self.columns.len() {
            return Some(self.columns.iter().zip(0..).collect());
        }
        let nonblank_indices: Vec<_> =
            (0..cells.len()).filter(|&index| !cells[index].trim().is_empty()).collect();
        if nonblank_indices.is_empty() || nonblank_indices.len() == self.columns.len() {
            return Some(self.columns.iter().zip(nonblank_indices).collect());
        }
        let find_column = |index: usize| {
            let end_offset = line.substr_range(cells[index])?.end;
            let column_index =
                self.columns.binary_search_by_key(&end_offset, |column| column.end_offset).ok()?;
            Some((&self.columns[column_index], index))
        };
        nonblank_indices.into_iter().map(find_column).collect()
    }
}

/// Removes the time and the scope from the start of `cells`. Returns `None` if there is no cell.
fn take_prefix(cells: &mut Vec<&str>) -> Option<(RowTime, String)> {
    let first = cells.first()?.trim();
    let mut prefix_length = 0;
    let mut row_time = RowTime::Total;
    if row::is_timestamp(first) || first == "summary" {
        row_time = first.parse().map_or(RowTime::Summary, RowTime::IntervalEnd);
        prefix_length = 1;
    }
    let mut scope = cells.get(prefix_length).map_or("", |cell| cell.trim());
    if row::is_aggregate(scope) && cells.get(prefix_length + 1).is_some_and(|cell| is_digits(cell))
    {
        prefix_length += 2;
    } else if row::is_cpu(scope) || row::is_thread_name(scope) {
        prefix_length += 1;
    } else {
        scope = "";
    }
    cells.drain(..prefix_length);
    Some((row_time, scope.into()))
}

/// Parses a line of `-j` that has one key for each metric, as perf 6.5 and later print it.
pub fn parse_json_row(line: &str) -> Option<MetricRow> {
    let object = json::parse_object(line)?;
    let row_time = json::get_time(&object);
    let scope = json::get_scope(&object).map(|(_, scope)| scope).unwrap_or_default();
    let mut values = Vec::new();
    for (key, value) in &object {
        let is_prefix = json::SCOPE_KEYS.contains(&&**key)
            || ["interval", "aggregate-number", "counters", "cgroup"].contains(&&**key);
        if !is_prefix && let Some(value) = parse_float(value.as_str()?) {
            values.push(create_value(key, value, false));
        }
    }
    let has_known_name = object.keys().any(|key| KNOWN_NAME.is_match(key));
    has_known_name.then_some(MetricRow { row_time, scope, values: Some(values) })
}

/// Splits the unit off `column_name`, and renames the top-down metrics of older versions to `tma_*`.
fn create_value(column_name: &str, value: f64, has_percent_sign: bool) -> MetricValue {
    let (unit, name) = column_name.split_once("  ").unwrap_or(("", column_name));
    let is_top_down =
        ["retiring", "bad speculation", "frontend bound", "backend bound"].contains(&name);
    let name =
        if is_top_down { format!("tma_{}", name.replace(' ', "_")) } else { name.trim().into() };
    let is_percent =
        has_percent_sign || is_top_down || name.contains(" of all ") || name.ends_with(" idle");
    MetricValue { name, unit: if is_percent { "%" } else { unit }.into(), value }
}
