//! Reads the function tables of MAQAO's report pages and compare pages.

use super::MAX_RUN_COUNT;
use super::table::{ColumnHeader, FunctionTable};
use crate::import::context::ReaderContext;
use crate::model::Profile;
use runlens_plugin_api::{Error, Result};
use runlens_plugin_common::text;
use scraper::{ElementRef, Html, Selector};
use std::path::Path;

/// Maximum offset in a page at which the function table is detected.
const MAX_TABLE_OFFSET_BYTES: usize = 4 << 20;

pub fn has_table(path: &Path) -> bool {
    let head = text::read_head(path, MAX_TABLE_OFFSET_BYTES);
    let contains = |marker: &str| memchr::memmem::find(&head, marker.as_bytes()).is_some();
    contains("compared_functions_table")
        || ((contains("_tree_table") || contains("_treed_table"))
            && contains(">Module<")
            && contains("Name<"))
}

fn list_children<'a>(element: ElementRef<'a>, tags: &[&str]) -> Vec<ElementRef<'a>> {
    element.child_elements().filter(|child| tags.contains(&child.value().name())).collect()
}

/// Returns the text of `cell` without its `span` elements, which hold the tree's expander icons.
fn extract_text(cell: ElementRef) -> String {
    let is_span =
        |node: &_| ElementRef::wrap(*node).is_some_and(|element| element.value().name() == "span");
    let nodes = cell.descendants().filter(|node| !node.parent().as_ref().is_some_and(is_span));
    let text: String = nodes.filter_map(|node| Some(&**node.value().as_text()?)).collect();
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Returns the header of each column, from the first two rows of a table.
fn list_headers(rows: &[ElementRef]) -> Vec<ColumnHeader> {
    let list_cells =
        |row: usize| rows.get(row).map(|row| list_children(*row, &["th"])).unwrap_or_default();
    let mut run_labels = list_cells(1).into_iter().map(extract_text);
    let mut headers = Vec::new();
    for cell in list_cells(0) {
        let column_span =
            cell.attr("colspan").and_then(|column_span| column_span.parse().ok()).unwrap_or(1);
        for _ in 0..column_span.min(MAX_RUN_COUNT) {
            let run_label = if cell.attr("rowspan").is_none() { run_labels.next() } else { None };
            headers.push(ColumnHeader { header: extract_text(cell), run_label });
        }
    }
    headers
}

pub fn read_profiles(context: &mut ReaderContext) -> Result<Vec<Profile>> {
    let path = context.path;
    let text = text::read_to_string(path).map_err(|error| Error::at(path, error))?;
    let page = Html::parse_document(&text);
    let selector =
        Selector::parse("table#compared_functions_table, table._treed_table, table._tree_table")
            .expect("the selector is valid");
    for element in page.select(&selector) {
        let rows: Vec<_> = list_children(element, &["thead", "tbody"])
            .into_iter()
            .flat_map(|part| list_children(part, &["tr"]))
            .collect();
        let Some(mut table) = FunctionTable::new(&list_headers(&rows)) else { continue };
        table.is_truncated = !text.rsplit("<tr").next().is_some_and(|end| end.contains("</table"));
        for row in rows {
            // A loop's row has a longer id, and is already counted in its function.
            let is_function = (row.attr("id"))
                .is_none_or(|id| !id.starts_with("_tr_") || id.matches('_').count() == 3);
            let cells = list_children(row, &["td"]);
            if is_function && cells.len() > 1 {
                let cells: Vec<_> = cells.into_iter().map(extract_text).collect();
                table.add_row(&cells).map_err(|reason| Error::at(path, reason))?;
            }
        }
        let profiles = table.into_profiles(context);
        if !profiles.is_empty() {
            return Ok(profiles);
        }
    }
    Err(Error::at(
        path,
        "the page has no function table. Open MAQAO's functions.html or fcts_and_loops.html.",
    ))
}
