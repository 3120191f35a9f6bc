//! The line-level syntax of a cost file: comments, spreadsheet error values and the header.

use runlens_plugin_api::figures::nanoseconds;
use runlens_plugin_common::cells::{SEPARATORS, Splitter};

/// Maximum number of lines that are searched for the header.
const MAX_PREAMBLE_LINE_COUNT: usize = 50;
const INDEX_COLUMN_NAMES: [&str; 4] = ["iteration", "iter", "i", "index"];

pub struct Header {
    /// The 1-based line number, or 0 if the file has no header line.
    pub line_number: u64,
    /// `None` for a file with one column.
    pub separator: Option<u8>,
    pub column_count: usize,
    pub cost_column: usize,
    pub index_column: Option<usize>,
    pub nanoseconds_per_unit: f64,
}

impl Header {
    /// The layout of a file without a header line: one column of nanoseconds.
    pub const IMPLICIT: Self = Self {
        line_number: 0,
        separator: None,
        column_count: 1,
        cost_column: 0,
        index_column: None,
        nanoseconds_per_unit: 1.0,
    };

    /// Searches the first data lines, then the leading comments, where NumPy writes the header.
    pub fn find(text: &str) -> Option<Self> {
        let leading_comments = (1..)
            .zip(text.lines())
            .take_while(|(_, line)| is_comment(line) || line.trim().is_empty());
        list_data_lines(text)
            .take(MAX_PREAMBLE_LINE_COUNT)
            .chain(leading_comments.take(MAX_PREAMBLE_LINE_COUNT))
            .find_map(|(line_number, line)| Self::parse(line_number, line))
    }

    fn parse(line_number: u64, line: &str) -> Option<Self> {
        let separator =
            SEPARATORS.into_iter().find(|separator| line.as_bytes().contains(separator));
        let titles: Vec<_> = Splitter::new(separator.unwrap_or(b'\t'))
            .cells(line)
            .iter()
            .map(|cell| split_words(cell))
            .collect();
        let index_column = titles.iter().position(
            |words| matches!(&words[..], [name] if INDEX_COLUMN_NAMES.contains(&&**name)),
        );
        let has_iteration_column =
            index_column.is_some_and(|column| titles[column][0].starts_with("iter"));
        let (cost_column, nanoseconds_per_unit) =
            titles.iter().enumerate().find_map(|(column, words)| {
                // "time" and "duration" are common titles, so they need further evidence.
                let accepts_time = has_iteration_column || (titles.len() == 1 && words.len() > 1);
                Some((column, parse_cost_title(words, accepts_time)?))
            })?;
        let column_count = titles.len();
        Some(Self {
            line_number,
            separator,
            column_count,
            cost_column,
            index_column,
            nanoseconds_per_unit,
        })
    }
}

/// Returns the nanoseconds per unit if `words` is the title of a cost column.
fn parse_cost_title(words: &[String], accepts_time: bool) -> Option<f64> {
    let (name, unit) = words.split_first()?;
    let is_cost = name == "cost" || (accepts_time && ["time", "duration"].contains(&&**name));
    match unit {
        [] if is_cost => Some(1.0),
        [unit] if is_cost => nanoseconds(abbreviate_unit(unit)),
        _ => None,
    }
}

/// Returns the lower-case words of `cell`, with the Greek mu replaced by the micro sign.
fn split_words(cell: &str) -> Vec<String> {
    cell.to_lowercase()
        .replace('μ', "µ")
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

fn abbreviate_unit(unit: &str) -> &str {
    match unit.strip_suffix('s').unwrap_or(unit) {
        "sec" | "second" => "s",
        "msec" | "millisecond" => "ms",
        "usec" | "µsec" | "microsecond" => "us",
        "nsec" | "nanosecond" => "ns",
        _ => unit,
    }
}

/// Returns `true` for what a spreadsheet shows in place of a value, in any language: `#DIV/0!`,
/// `#NAME?`, `#N/A`, `#WERT!`, LibreOffice's `Err:502`, or the `###` of a narrow column.
pub fn is_error_value(cell: &str) -> bool {
    const WITHOUT_PUNCTUATION: [&str; 3] = ["NV", "GETTING_DATA", "YOK"];
    let Some(name) = cell.strip_prefix('#') else { return cell.starts_with("Err:") };
    let is_upper_case = name.contains(char::is_alphabetic)
        && !name.contains(|c: char| c.is_lowercase() || c.is_whitespace());
    let is_overflow = name.len() >= 2 && name.bytes().all(|byte| byte == b'#');
    is_overflow
        || WITHOUT_PUNCTUATION.contains(&name)
        || (is_upper_case && (name.ends_with(['!', '?']) || name.contains('/')))
}

/// A line that starts with `#` is a comment, unless its first cell is an error value.
fn is_comment(line: &str) -> bool {
    if !line.starts_with('#') {
        return false;
    }
    let first_cell = line.split(SEPARATORS.map(char::from)).next().unwrap_or(line).trim_end();
    let is_ruler = line.trim_end().bytes().all(|byte| byte == b'#');
    is_ruler || !is_error_value(first_cell)
}

/// Returns the lines that are neither comments nor empty rows, each with its 1-based number.
pub fn list_data_lines(text: &str) -> impl Iterator<Item = (u64, &str)> + Clone {
    let has_data = |line: &str| {
        !is_comment(line) && !line.chars().all(|c| c.is_whitespace() || ",;|\"".contains(c))
    };
    (1..).zip(text.lines()).filter(move |(_, line)| has_data(line))
}
