//! The function table of MAQAO's pages, whether it comes from HTML or from text.

use super::{MAX_RUN_COUNT, parse_number};
use crate::import::context::ReaderContext;
use crate::model::{Function, IndexMap, Profile};
use runlens_plugin_api::Severity;

type FieldAccessor = fn(&mut Function) -> &mut Option<f64>;

/// The lower-case prefixes of each metric's header, without the word "inclusive". The first match
/// decides. The metrics that exclude a function's loops are not read.
const METRIC_HEADERS: [(&[&str], Option<FieldAccessor>); 8] = [
    (&["coverage excl", "max exc", "exc", "time exc"], None),
    (&["coverage"], Some(|function| &mut function.coverage)),
    (&["max time over threads"], Some(|function| &mut function.max_time)),
    (&["time w.r.t. wall time", "time"], Some(|function| &mut function.wall_share)),
    (&["nb threads"], Some(|function| &mut function.thread_count)),
    (
        &["deviation (coverage)", "deviation (cov)"],
        Some(|function| &mut function.deviation_coverage),
    ),
    (
        &["deviation (walltime)", "deviation (time)", "deviation (tps)"],
        Some(|function| &mut function.deviation_time),
    ),
    (&["gflop/s", "gflops"], Some(|function| &mut function.gflops)),
];

fn strip_prefix_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Returns the metric of a header such as `Inclusive Coverage R4 (%)`, and the run's label in it.
pub fn parse_header(header: &str) -> Option<(FieldAccessor, String)> {
    let mut words: Vec<_> = header.split_whitespace().collect();
    let is_qualifier = |word: &&str| {
        ["inclusive", "inc.", "inc"].iter().any(|name| word.eq_ignore_ascii_case(name))
    };
    if let Some(index) = words.iter().take(2).position(is_qualifier) {
        words.remove(index);
    }
    let header = words.join(" ");
    let (label, field) = METRIC_HEADERS.iter().find_map(|(prefixes, field)| {
        let label =
            prefixes.iter().find_map(|prefix| strip_prefix_ignoring_case(&header, prefix))?;
        Some((label, field))
    })?;
    let mut label = label.trim();
    for unit in ["(%)", "(s)"] {
        label = label.trim_start_matches(unit).trim_end_matches(unit).trim();
    }
    Some(((*field)?, label.into()))
}

/// A column's header, and its run if a second row of headers names it.
pub struct ColumnHeader {
    pub header: String,
    pub run_label: Option<String>,
}

struct MetricColumn {
    index: usize,
    field: FieldAccessor,
    run_index: usize,
}

pub struct FunctionTable {
    name_index: usize,
    module_index: usize,
    columns: Vec<MetricColumn>,
    /// Keyed by the run's label.
    runs: IndexMap<String, Vec<Function>>,
    pub is_truncated: bool,
}

impl FunctionTable {
    /// Returns `None` if the headers are not those of a function table.
    pub fn new(headers: &[ColumnHeader]) -> Option<Self> {
        let find_column =
            |name: &str| headers.iter().position(|column| column.header.eq_ignore_ascii_case(name));
        let mut table = Self {
            name_index: find_column("Name")?,
            module_index: find_column("Module")?,
            columns: Vec::new(),
            runs: IndexMap::default(),
            is_truncated: false,
        };
        for (index, column) in headers.iter().enumerate() {
            let Some((field, label)) = parse_header(&column.header) else { continue };
            let mut label = column.run_label.clone().unwrap_or(label);
            // Two runs may have one label.
            let earlier_columns = headers[index.saturating_sub(MAX_RUN_COUNT)..index]
                .iter()
                .filter(|other| other.header == column.header);
            if earlier_columns.clone().any(|other| other.run_label == column.run_label) {
                label += &format!(" ({})", earlier_columns.count() + 1);
            }
            let entry = table.runs.entry(label);
            table.columns.push(MetricColumn { index, field, run_index: entry.index() });
            entry.or_default();
        }
        (!table.columns.is_empty()).then_some(table)
    }

    /// Returns the number of cells that a complete row has at least.
    pub fn get_min_cell_count(&self) -> usize {
        let last_metric_index = self.columns.last().map_or(0, |column| column.index);
        last_metric_index.max(self.name_index).max(self.module_index) + 1
    }

    pub fn add_row(&mut self, cells: &[String]) -> Result<(), String> {
        if cells.len() < self.get_min_cell_count() {
            self.is_truncated = true;
            return Ok(());
        }
        let name = &cells[self.name_index];
        let module = cells[self.module_index].clone();
        // A spreadsheet may have added a row of sums.
        if module.is_empty() && name.to_lowercase().starts_with("total") {
            return Ok(());
        }
        let function = Function { name: name.clone(), module, ..Function::default() };
        let mut functions = vec![function; self.runs.len()];
        for column in &self.columns {
            *(column.field)(&mut functions[column.run_index]) = parse_number(&cells[column.index])
                .map_err(|reason| format!("in the row of {name}, {reason}"))?;
        }
        for (run, function) in self.runs.values_mut().zip(functions) {
            run.push(function);
        }
        Ok(())
    }

    /// Returns a profile for each run that has functions.
    pub fn into_profiles(self, context: &mut ReaderContext) -> Vec<Profile> {
        super::report_missing_coverage(context, self.runs.values().flatten());
        let runs = self.runs.into_iter();
        let mut profiles: Vec<_> =
            runs.map(|(label, functions)| super::create_profile(label, functions, None)).collect();
        profiles.retain(|profile| !profile.functions.is_empty());
        if self.is_truncated && !profiles.is_empty() {
            context.add_diagnostic(
                Severity::Incomplete,
                None,
                "the function table is truncated. Copy the page again.",
            );
        }
        profiles
    }
}
