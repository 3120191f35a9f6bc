//! Reads the CSV files in `shared/lprof*` of a MAQAO experiment.

use super::{create_profile, parse_number, report_missing_coverage};
use crate::import::context::ReaderContext;
use crate::model::{Function, FunctionThreadAmount, IndexMap, Profile, Thread};
use runlens_plugin_api::{Error, Result, Severity};
use runlens_plugin_common::cells::{SEPARATORS, Splitter};
use runlens_plugin_common::directories;
use std::path::{Path, PathBuf};

const FUNCTIONS_FILE_NAME: &str = "lprof_functions.csv";
const TOTALS_FILE_NAME: &str = "lprof_categorization.csv";

/// Returns the path of the function table of each run in `directory`.
pub fn find_function_tables(directory: &Path) -> Vec<PathBuf> {
    let path = directory.join(FUNCTIONS_FILE_NAME);
    if path.is_file() {
        return vec![path];
    }
    directories::list_sorted_entries(&directory.join("shared"))
        .into_iter()
        .map(|run_directory| run_directory.join(FUNCTIONS_FILE_NAME))
        .filter(|path| path.is_file())
        .collect()
}

/// Returns `header` in lower case with only its letters and digits, so that `Function Name`,
/// `functionName` and `function_name` are equal.
fn normalize_header(header: &str) -> String {
    header
        .chars()
        .filter(|character| character.is_alphanumeric())
        .collect::<String>()
        .to_lowercase()
}

pub fn is_header_row(line: &str) -> bool {
    let line = normalize_header(line);
    line.contains("functionname") && (line.contains("timep") || line.contains("nbthreads"))
}

fn count_separators(line: &str, separator: u8) -> usize {
    line.bytes().filter(|&byte| byte == separator).count()
}

struct HeaderRow {
    splitter: Splitter,
    /// Normalized by [`normalize_header`].
    headers: Vec<String>,
    separator_count: usize,
}

impl HeaderRow {
    /// Returns `None` if no separator splits `line` into headers that include `key_header`.
    fn parse(line: &str, key_header: &str) -> Option<Self> {
        for separator in SEPARATORS {
            let mut splitter = Splitter::new(separator);
            let cells = splitter.cells(line);
            let headers: Vec<_> = cells.iter().map(|cell| normalize_header(cell)).collect();
            if headers.iter().any(|header| header == key_header) {
                let separator_count = count_separators(line, separator);
                return Some(Self { splitter, headers, separator_count });
            }
        }
        None
    }

    /// Returns `true` if `line` has fewer separators than the header row. Trailing tabs are
    /// trimmed from each line, so they cannot be counted.
    fn has_missing_separators(&self, line: &str) -> bool {
        let separator = self.splitter.separator;
        separator != b'\t' && count_separators(line, separator) < self.separator_count
    }
}

struct Row<'a> {
    headers: &'a [String],
    cells: Vec<String>,
}

impl Row<'_> {
    /// Returns the cell in `column`, or an empty string if there is none.
    fn get_cell(&self, column: &str) -> &str {
        let column = normalize_header(column);
        // Since MAQAO 2.21, the metrics that include a function's loops have the prefix `inc`.
        let is_match = |header: &String| header.strip_prefix("inc").unwrap_or(header) == column;
        let index = self.headers.iter().position(is_match);
        index.and_then(|index| self.cells.get(index)).map_or("", |cell| cell)
    }
}

/// Parses the rows after the first line that has the header `key_column`.
fn read_rows<T>(
    context: &mut ReaderContext,
    path: &Path,
    key_column: &str,
    parse_row: impl Fn(&Row) -> std::result::Result<T, String>,
) -> Result<Vec<T>> {
    let key_header = normalize_header(key_column);
    let mut header_row = None::<HeaderRow>;
    let mut rows = Vec::new();
    context.dependencies.push(path.into());
    context.read_lines(path, |context, line_number, line, has_terminator| {
        let Some(header_row) = &mut header_row else {
            header_row = HeaderRow::parse(line, &key_header);
            return Ok(());
        };
        let row = Row { cells: header_row.splitter.cells(line), headers: &header_row.headers };
        let key = row.get_cell(key_column);
        if !has_terminator && !row.cells.is_empty() && header_row.has_missing_separators(line) {
            let name = path.file_name().unwrap_or_default().display();
            let message = format!("{name} ends in the middle of a row, which is skipped");
            context.add_diagnostic(Severity::Incomplete, Some(line_number), &message);
        } else if row.cells.len() > row.headers.len() {
            let message = format!(
                "the row has {} cells, but the header has {}. Quote cells that contain the separator.",
                row.cells.len(),
                row.headers.len()
            );
            return Err(Error::at_line(path, line_number, &message));
        } else if !key.is_empty() && normalize_header(key) != key_header {
            rows.push(parse_row(&row).map_err(|reason| Error::at_line(path, line_number, &reason))?);
        }
        Ok(())
    })?;
    if header_row.is_none() {
        let message = format!("the table has no column {key_column}. Export it from MAQAO again.");
        return Err(Error::at(path, message));
    }
    Ok(rows)
}

/// Returns the `function_id` and the function of `row`.
fn parse_function(row: &Row) -> std::result::Result<(String, Function), String> {
    if !row.headers.iter().any(|header| ["timep", "inctimep"].contains(&header.as_str())) {
        return Err("the table has no column time_p. Export it from MAQAO again.".into());
    }
    let parse_cell = |column| parse_number(row.get_cell(column));
    let function = Function {
        name: row.get_cell("function_name").into(),
        module: row.get_cell("module").into(),
        source: row.get_cell("source_info").into(),
        coverage: parse_cell("time_p")?,
        wall_share: parse_cell("time_s")?,
        max_time: parse_cell("time_s_max")?,
        thread_count: parse_cell("nb_threads")?,
        deviation_coverage: parse_cell("cov_deviation")?,
        deviation_time: parse_cell("time_deviation")?,
        gflops: parse_cell("flops")?,
        ..Function::default()
    };
    Ok((row.get_cell("function_id").into(), function))
}

fn read_functions(context: &mut ReaderContext, path: &Path) -> Result<Vec<(String, Function)>> {
    read_rows(context, path, "function_name", parse_function)
}

/// Returns the time of the node `_ALL`, if the run in `directory` has a table of totals.
fn read_wall_time(context: &mut ReaderContext, directory: &Path) -> Result<Option<f64>> {
    let path = directory.join(TOTALS_FILE_NAME);
    if !path.is_file() {
        return Ok(None);
    }
    let times = read_rows(context, &path, "node", |row| {
        let time = parse_number(row.get_cell("time (s)"))?;
        Ok(if row.get_cell("node").eq_ignore_ascii_case("_ALL") { time } else { None })
    })?;
    Ok(times.into_iter().flatten().next())
}

/// Returns the thread id at the end of a file name such as `lprof_functions_HOST_PID_TID.csv`.
fn parse_thread_id(file_name: &str) -> Option<&str> {
    let ids = file_name.strip_prefix("lprof_functions_")?.strip_suffix(".csv")?;
    ids.rsplit('_').next().filter(|id| id.parse::<u64>().is_ok())
}

/// Identifies a function across the tables of one run.
#[derive(PartialEq, Eq, Hash)]
struct FunctionKey {
    id: String,
    name: String,
    module: String,
}

/// Adds the per-thread tables in `directory` to `profile`, whose functions have `function_ids`.
fn read_threads(
    context: &mut ReaderContext,
    directory: &Path,
    function_ids: Vec<String>,
    profile: &mut Profile,
) -> Result<()> {
    let keys = function_ids.into_iter().zip(&profile.functions).map(|(id, function)| FunctionKey {
        id,
        name: function.name.clone(),
        module: function.module.clone(),
    });
    let index_by_key: IndexMap<_, _> = keys.zip(0u32..).collect();
    context.dependencies.push(directory.into());
    for path in directories::list_sorted_entries(directory) {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(thread_id) = parse_thread_id(&file_name) else { continue };
        let thread = profile.metadata.threads.len() as u32;
        let mut total_amount = 0.0;
        for (id, Function { name, module, wall_share, .. }) in read_functions(context, &path)? {
            if let Some(&function) = index_by_key.get(&FunctionKey { id, name, module })
                && let Some(amount) = wall_share
            {
                *profile.functions[function as usize].amount.get_or_insert(0.0) += amount;
                profile.thread_amounts.push(FunctionThreadAmount { function, thread, amount });
                total_amount += amount;
            }
        }
        let name = thread_id.into();
        profile.metadata.threads.push(Thread { name, amount: total_amount, span: None });
    }
    Ok(())
}

/// Reads the run whose function table is at `path`.
fn read_run(context: &mut ReaderContext, path: &Path) -> Result<Profile> {
    let mut rows = read_functions(context, path)?;
    report_missing_coverage(context, rows.iter().map(|(_, function)| function));
    rows.retain(|(_, function)| function.coverage.is_some());
    let (function_ids, functions): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    if functions.is_empty() {
        let message = "the table lists no function. The run may have been too short to sample.";
        return Err(Error::at(path, message));
    }
    let directory = match path.parent() {
        Some(directory) if path.ends_with(FUNCTIONS_FILE_NAME) => directory,
        // The other files in the directory of a renamed table may belong to other runs.
        _ => return Ok(create_profile(String::new(), functions, None)),
    };
    let wall_time = read_wall_time(context, directory)?;
    let directory_name = directory.file_name().unwrap_or_default().to_string_lossy();
    let label = directory_name.trim_start_matches("lprof_npsu_").into();
    let mut profile = create_profile(label, functions, wall_time);
    read_threads(context, directory, function_ids, &mut profile)?;
    Ok(profile)
}

pub fn read_profiles(context: &mut ReaderContext) -> Result<Vec<Profile>> {
    let path = context.path;
    let table_paths = if path.is_dir() { find_function_tables(path) } else { vec![path.into()] };
    context.dependencies.push(path.join("shared"));
    table_paths.iter().map(|table_path| read_run(context, table_path)).collect()
}
