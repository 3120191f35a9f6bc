//! Reads the function table of a MAQAO page as text: copied from a browser, or converted to Markdown.

use super::table::{ColumnHeader, FunctionTable, parse_header};
use super::{MAX_RUN_COUNT, parse_number};
use crate::import::context::ReaderContext;
use crate::model::Profile;
use runlens_plugin_api::{Error, Result};
use runlens_plugin_common::cells::{SEPARATORS, Splitter};

const MAX_COLUMN_COUNT: usize = 16 * MAX_RUN_COUNT;
/// The icons that expand a row of the page's tree.
const TREE_SYMBOLS: [char; 8] = ['►', '▶', '▼', '○', '+', '–', '-', ' '];

fn split_cells(splitter: &mut Splitter, line: &str) -> Vec<String> {
    if splitter.separator != b'|' {
        return splitter.cells(line);
    }
    let line = line.trim();
    let line = line.strip_prefix('|').unwrap_or(line);
    let line = line.strip_suffix('|').unwrap_or(line);
    // NUL keeps the bars of `operator|` and of Markdown's `\|` in their cell.
    let line = line.replace("\\|", "\0").replace("operator||", "operator\0\0");
    let line = line.replace("operator|", "operator\0");
    line.split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
}

/// Returns the splitter and the cells of the table's first row of headers.
fn parse_header_row(line: &str) -> Option<(Splitter, Vec<String>)> {
    if !line.contains("Module") && !line.contains("module") && !line.contains("MODULE") {
        return None;
    }
    SEPARATORS.into_iter().find_map(|separator| {
        let mut splitter = Splitter::new(separator);
        let cells = split_cells(&mut splitter, line);
        let has_cell = |name: &str| cells.iter().any(|cell| cell.eq_ignore_ascii_case(name));
        let has_coverage = cells.iter().any(|cell| cell.to_lowercase().contains("coverage"));
        let is_function_table = has_cell("Name") && has_cell("Module") && has_coverage;
        (is_function_table && cells.len() <= MAX_COLUMN_COUNT).then_some((splitter, cells))
    })
}

pub fn is_header_row(line: &str) -> bool {
    parse_header_row(line).is_some()
}

/// Combines the row of metrics with the row that lists the runs under each metric. Text loses the
/// spans of the cells, so each metric is assumed to have every run.
fn expand_headers(metrics: &[String], labels: &[String]) -> Option<Vec<ColumnHeader>> {
    let metrics: Vec<_> = metrics.iter().filter(|header| !header.is_empty()).collect();
    let labels: Vec<_> = labels.iter().filter(|label| !label.is_empty()).collect();
    let is_key = |header: &str| ["name", "module"].contains(&&*header.to_lowercase());
    let metric_count = metrics.iter().filter(|header| !is_key(header)).count();
    let run_count = labels
        .len()
        .checked_div(metric_count)
        .filter(|count| (1..=MAX_RUN_COUNT).contains(count))?;
    if !labels.chunks(run_count).all(|chunk| chunk == &labels[..run_count]) {
        return None;
    }
    let mut headers = Vec::new();
    for header in metrics {
        if is_key(header) {
            headers.push(ColumnHeader { header: header.clone(), run_label: None });
            continue;
        }
        for &label in &labels[..run_count] {
            headers.push(ColumnHeader { header: header.clone(), run_label: Some(label.clone()) });
        }
    }
    Some(headers)
}

struct TableReader {
    splitter: Splitter,
    header_cells: Vec<String>,
    /// `None` until the line after the headers has shown whether it lists runs.
    table: Option<FunctionTable>,
    column_count: usize,
    has_ended: bool,
}

impl TableReader {
    /// Creates the table from the header row and the `cells` of the next line. Returns `true` if
    /// those list the runs, and so belong to the header.
    fn create_table(&mut self, cells: &[String]) -> std::result::Result<bool, String> {
        let expanded = expand_headers(&self.header_cells, cells);
        let lists_runs = expanded.is_some();
        let create_header =
            |header: &String| ColumnHeader { header: header.clone(), run_label: None };
        let headers =
            expanded.unwrap_or_else(|| self.header_cells.iter().map(create_header).collect());
        self.column_count = headers.len();
        self.table = Some(FunctionTable::new(&headers).ok_or("the table has no column Coverage")?);
        Ok(lists_runs)
    }

    fn add_line(&mut self, line: &str, has_terminator: bool) -> std::result::Result<(), String> {
        let mut cells = split_cells(&mut self.splitter, line);
        let is_rule = |cell: &String| cell.chars().all(|character| "-:".contains(character));
        if cells.iter().all(is_rule) || self.has_ended {
            return Ok(());
        }
        if self.table.is_none() && self.create_table(&cells)? {
            return Ok(());
        }
        let Some(table) = &mut self.table else { return Ok(()) };
        // A line without numbers is prose, a repeated header, or the header of the next table.
        let has_numbers = cells.iter().any(|cell| matches!(parse_number(cell), Ok(Some(_))));
        if !has_numbers && has_terminator {
            let metric_count = cells.iter().filter(|cell| parse_header(cell).is_some()).count();
            self.has_ended = metric_count > 1 && cells != self.header_cells;
            return Ok(());
        } else if cells.len() > self.column_count {
            return Err(format!(
                "the row has {} cells, but the header has {}. Copy the table with both rows of headings.",
                cells.len(),
                self.column_count
            ));
        }
        cells[0] = cells[0].trim_start_matches(TREE_SYMBOLS).into();
        // A loop is already counted in its function.
        let loop_id = cells[0].strip_prefix("Loop ");
        if loop_id.is_some_and(|id| id.starts_with(|first: char| first.is_ascii_digit())) {
            return Ok(());
        }
        // A separator at the end of a line leaves no cell.
        if has_terminator && self.splitter.separator != b'|' && cells.len() > 2 {
            cells.resize(self.column_count, String::new());
        }
        table.add_row(&cells)
    }
}

pub fn read_profiles(context: &mut ReaderContext) -> Result<Vec<Profile>> {
    let path = context.path;
    let mut reader = None::<TableReader>;
    context.read_lines(path, |_, line_number, line, has_terminator| {
        if let Some(reader) = &mut reader {
            let result = reader.add_line(line, has_terminator);
            return result.map_err(|reason| Error::at_line(path, line_number, &reason));
        }
        reader = parse_header_row(line).map(|(splitter, header_cells)| TableReader {
            splitter,
            header_cells,
            table: None,
            column_count: 0,
            has_ended: false,
        });
        Ok(())
    })?;
    let table = reader.and_then(|reader| reader.table);
    let profiles = table.map_or(Vec::new(), |table| table.into_profiles(context));
    if profiles.is_empty() {
        return Err(Error::at(path, "the MAQAO table lists no function. Copy the whole table."));
    }
    Ok(profiles)
}
