//! Writes a profile as tables, and reads it back.

use crate::model::{Function, FunctionThreadAmount, Node, Profile, ProfileMetadata, UNKNOWN};
use runlens_plugin_api::{Batch, ColumnSpec, Error, Job, Result};
use runlens_plugin_common::tables::{read as read_rows, read_floats, read_strings};

pub const FUNCTIONS: &str = "functions";
pub const STACKS: &str = "stacks";
pub const EVENTS: &str = "sampled_events";
/// Functions that occur only as callers or inlined frames.
const CALLERS: &str = "callers";
const THREAD_AMOUNTS: &str = "function_threads";
/// The columns that only analyses use, with a row for each row of `functions`.
const DETAILS: &str = "function_details";
const METADATA: &str = "profile";
/// Written by the analysis `profile`: each function with samples, and its pairing key.
pub const FUNCTION_LIST: &str = "function_list";
/// The tables of the import that analyses read.
pub const IMPORTED_TABLES: [&str; 6] =
    [FUNCTIONS, CALLERS, THREAD_AMOUNTS, DETAILS, STACKS, METADATA];

/// A numeric column with a value for each function.
pub struct FunctionColumn {
    pub name: &'static str,
    title: &'static str,
    unit: &'static str,
    pub get_value: fn(&Function) -> Option<f64>,
    set_value: fn(&mut Function, Option<f64>),
}

macro_rules! define_columns {
    ($($constant:ident $name:literal $title:literal $unit:literal $field:ident,)*) => {
        $(pub const $constant: FunctionColumn = FunctionColumn {
            name: $name,
            title: $title,
            unit: $unit,
            get_value: |function| function.$field,
            set_value: |function, value| function.$field = value,
        };)*
    };
}

define_columns![
    COVERAGE "coverage_pct" "Coverage" "%" coverage,
    WALL_SHARE "time_s" "Time" "s" wall_share,
    MAX_TIME "max_time_s" "Longest thread" "s" max_time,
    THREAD_COUNT "threads" "Threads" "" thread_count,
    DEVIATION_COVERAGE "deviation_coverage" "Deviation of coverage" "" deviation_coverage,
    DEVIATION_TIME "deviation_time" "Deviation of time" "s" deviation_time,
    GFLOPS "gflops" "GFLOP/s" "" gflops,
    TOTAL "total" "" "" amount,
    SAMPLE_COUNT "samples" "Samples" "" sample_count,
    CYCLES "cycles" "Cycles" "" cycles,
    ELAPSED_TIME "elapsed_s" "Elapsed time" "s" elapsed_time,
];

/// MAQAO's columns that describe the distribution over threads.
pub const THREAD_COLUMNS: [FunctionColumn; 5] =
    [MAX_TIME, THREAD_COUNT, DEVIATION_COVERAGE, DEVIATION_TIME, GFLOPS];
const DETAIL_COLUMNS: [FunctionColumn; 2] = [CYCLES, ELAPSED_TIME];

fn list_function_columns() -> impl Iterator<Item = FunctionColumn> {
    [COVERAGE, WALL_SHARE].into_iter().chain(THREAD_COLUMNS).chain([TOTAL, SAMPLE_COUNT])
}

impl FunctionColumn {
    /// Returns the column's specification for a run, whose letter in a comparison is `run_letter`.
    pub fn create_spec(&self, metadata: &ProfileMetadata, run_letter: Option<&str>) -> ColumnSpec {
        let is_total = self.name == TOTAL.name;
        let is_wall_share = self.name == WALL_SHARE.name;
        let (title, unit) = if is_total {
            (metadata.get_amount_title(), &*metadata.unit)
        } else if is_wall_share && !metadata.is_maqao() {
            ("Wall share", self.unit)
        } else {
            (self.title, self.unit)
        };
        let spec = match run_letter {
            Some(letter) => {
                ColumnSpec::new(&format!("{}_{letter}", self.name), &format!("{title} {letter}"))
            }
            None => ColumnSpec::new(self.name, title),
        };
        let is_main_amount = if metadata.is_maqao() { is_wall_share } else { is_total };
        let spec = spec.unit(unit);
        if is_main_amount || self.name == COVERAGE.name { spec.bar() } else { spec }
    }
}

/// Appends `columns` with the values of `functions` to `batch`.
pub fn append_columns<'a>(
    mut batch: Batch,
    columns: impl IntoIterator<Item = FunctionColumn>,
    metadata: &ProfileMetadata,
    functions: impl Iterator<Item = &'a Function> + Clone,
) -> Batch {
    for column in columns {
        batch =
            batch.with(column.create_spec(metadata, None), functions.clone().map(column.get_value));
    }
    batch
}

/// Appends a column of stack weights. They are integers unless the file has fractional weights.
pub fn append_weights(
    batch: Batch,
    spec: ColumnSpec,
    metadata: &ProfileMetadata,
    weights: impl Iterator<Item = f64> + Clone,
) -> Batch {
    let spec = spec.unit(if metadata.is_timed() { "ns" } else { &metadata.unit });
    if metadata.is_timed() || weights.clone().all(|weight| weight.fract() == 0.0) {
        batch.with(spec, weights.map(|weight| weight.round() as i64))
    } else {
        batch.with(spec, weights)
    }
}

/// Writes the functions by descending coverage.
pub fn write_profile(job: &mut Job, mut profile: Profile) -> Result<()> {
    let Profile { metadata, functions, .. } = &profile;
    let mut order: Vec<_> = (0..functions.len()).collect();
    let get_coverage = |index: usize| functions[index].coverage.unwrap_or(-1.0);
    order.sort_by(|&a, &b| get_coverage(b).total_cmp(&get_coverage(a)));
    let mut row_by_function = vec![0; order.len()];
    for (row, &index) in (0u32..).zip(&order) {
        row_by_function[index] = row;
    }
    let sorted: Vec<_> = order.iter().map(|&index| &functions[index]).collect();
    let (sampled, callers) =
        sorted.split_at(sorted.partition_point(|function| function.coverage.is_some()));

    let create_name_batch = |rows: &[&Function]| {
        Batch::new()
            .with(ColumnSpec::new("run", "Run"), rows.iter().map(|_| &*metadata.label))
            .with(ColumnSpec::new("function", "Function"), rows.iter().map(|row| &*row.name))
            .with(ColumnSpec::new("module", "Module"), rows.iter().map(|row| &*row.module))
            .with(ColumnSpec::new("source", "Source"), rows.iter().map(|row| &*row.source))
    };
    let rows = sampled.iter().copied();
    let batch = create_name_batch(sampled);
    job.write(FUNCTIONS, append_columns(batch, list_function_columns(), metadata, rows.clone()))?;
    job.write(DETAILS, append_columns(Batch::new(), DETAIL_COLUMNS, metadata, rows))?;
    job.write(CALLERS, create_name_batch(callers))?;

    write_thread_amounts(job, std::mem::take(&mut profile.thread_amounts), &row_by_function)?;
    write_stacks(job, &profile, &row_by_function)?;
    let metadata = &profile.metadata;
    let event_choices = metadata.event_choices.iter().map(String::as_str);
    job.write(EVENTS, Batch::new().with("event", event_choices))?;
    job.write(METADATA, Batch::new().with("json", [serde_json::json!(metadata).to_string()]))
}

fn write_thread_amounts(
    job: &mut Job,
    mut thread_amounts: Vec<FunctionThreadAmount>,
    row_by_function: &[u32],
) -> Result<()> {
    for entry in &mut thread_amounts {
        entry.function = row_by_function[entry.function as usize];
    }
    thread_amounts.sort_by_key(|entry| (entry.function, entry.thread));
    let batch = Batch::new()
        .with("function", thread_amounts.iter().map(|entry| entry.function))
        .with("thread", thread_amounts.iter().map(|entry| entry.thread))
        .with("amount", thread_amounts.iter().map(|entry| entry.amount));
    job.write(THREAD_AMOUNTS, batch)
}

fn write_stacks(job: &mut Job, profile: &Profile, row_by_function: &[u32]) -> Result<()> {
    let Profile { metadata, functions, stacks, .. } = profile;
    let labels: Vec<_> =
        functions.iter().map(|function| job.label(&format_name(function))).collect();
    let batch = Batch::new()
        .with("parent", stacks.iter().map(|node| node.parent))
        .with("name", stacks.iter().map(|node| labels[node.function as usize]));
    let weights = stacks.iter().map(|node| node.weight);
    let batch = append_weights(batch, ColumnSpec::new("weight", "Self"), metadata, weights)
        .with("function", stacks.iter().map(|node| row_by_function[node.function as usize]));
    job.write(STACKS, batch)
}

/// Returns the function's name, with its module if it has no symbol.
pub fn format_name(function: &Function) -> String {
    if crate::names::is_unknown(&function.name) && !["", UNKNOWN].contains(&&*function.module) {
        format!("{} in {}", function.name, function.module)
    } else {
        function.name.clone()
    }
}

fn read_function_names(job: &Job, input: usize, table: &str) -> Result<Vec<Function>> {
    read_rows(job, input, table, |batch| {
        let names = read_strings(batch, "function")?;
        let modules = read_strings(batch, "module")?;
        let sources = read_strings(batch, "source")?;
        let create_function = |row: usize| Function {
            name: names[row].into(),
            module: modules[row].into(),
            source: sources[row].into(),
            ..Function::default()
        };
        Ok((0..batch.rows()).map(create_function).collect())
    })
}

/// Reads a profile without its stacks.
pub fn read_profile(job: &Job, input: usize) -> Result<Profile> {
    let mut functions = read_function_names(job, input, FUNCTIONS)?;
    let columns = list_function_columns().map(|column| (FUNCTIONS, column));
    for (table, column) in columns.chain(DETAIL_COLUMNS.map(|column| (DETAILS, column))) {
        let values = read_rows(job, input, table, |batch| read_floats(batch, column.name))?;
        for (function, value) in functions.iter_mut().zip(values) {
            (column.set_value)(function, value);
        }
    }
    functions.extend(read_function_names(job, input, CALLERS)?);
    let thread_amounts = read_rows(job, input, THREAD_AMOUNTS, |batch| {
        let functions = batch.values("function")?;
        let threads = batch.values("thread")?;
        let amounts = batch.values("amount")?;
        let create_entry = |row: usize| FunctionThreadAmount {
            function: functions[row],
            thread: threads[row],
            amount: amounts[row],
        };
        Ok((0..batch.rows()).map(create_entry).collect())
    })?;
    let metadata = read_rows(job, input, METADATA, |batch| {
        let parse = |text| {
            serde_json::from_str(text)
                .map_err(|error| Error::new(format!("invalid JSON in table `{METADATA}`: {error}")))
        };
        read_strings(batch, "json")?.into_iter().map(parse).collect()
    })?;
    let metadata = metadata.into_iter().next().unwrap_or_default();
    Ok(Profile { metadata, functions, thread_amounts, stacks: Vec::new() })
}

pub fn read_stacks(job: &Job, input: usize) -> Result<Vec<Node>> {
    read_rows(job, input, STACKS, |batch| {
        let parents = batch.values("parent")?;
        let functions = batch.values("function")?;
        let weights: Vec<f64> = match batch.values::<i64>("weight") {
            Ok(integers) => integers.iter().map(|&weight| weight as f64).collect(),
            Err(_) => batch.values("weight")?.into(),
        };
        let create_node = |row: usize| Node {
            parent: (!batch.is_missing("parent", row)).then_some(parents[row]),
            function: functions[row],
            weight: weights[row],
        };
        Ok((0..batch.rows()).map(create_node).collect())
    })
}
