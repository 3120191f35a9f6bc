//! The report for programs: JSON, and the table of metrics for CSV, TSV and Parquet.

use super::Report;
use crate::Comparison;
use runlens_plugin_api::{ColumnSpec, Severity};
use runlens_table::{Cell, MemoryTable, TableSource};
use serde::Serialize;
use std::io::{self, Write};
use std::sync::Arc;

#[derive(Serialize)]
struct JsonReport<'a> {
    comparisons: Vec<&'a Comparison>,
    unpaired: &'a [String],
    diagnostics: Vec<JsonDiagnostic<'a>>,
}

#[derive(Serialize)]
struct JsonDiagnostic<'a> {
    severity: &'static str,
    runs: &'a [String],
    file: Option<&'a str>,
    line: Option<u64>,
    message: &'a str,
    count: u64,
}

impl Report<'_> {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let diagnostics = self.diagnostics.iter().map(|entry| JsonDiagnostic {
            severity: entry.diagnostic.severity.word(),
            runs: &entry.run_names,
            file: entry.diagnostic.file.as_deref(),
            line: entry.diagnostic.line,
            message: &entry.diagnostic.message,
            count: entry.diagnostic.count,
        });
        let report = JsonReport {
            comparisons: self.compared.iter_comparisons().collect(),
            unpaired: &self.compared.unpaired_names,
            diagnostics: diagnostics.collect(),
        };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }

    /// Returns the metrics of all groups. Each unpaired or incomplete run adds a row with no values.
    pub fn create_metric_table(&self) -> Arc<dyn TableSource> {
        let mut problems =
            MemoryTable::new(["name", "note"].map(|name| ColumnSpec::new(name, "")).into());
        for name in &self.compared.unpaired_names {
            problems.push([Cell::Text("unpaired run"), Cell::Text(name)]);
        }
        for entry in self
            .diagnostics
            .iter()
            .filter(|entry| entry.diagnostic.severity == Severity::Incomplete)
        {
            problems.push([Cell::Text("incomplete run"), Cell::Text(&entry.to_string())]);
        }
        let groups = self.compared.groups.iter();
        let mut sections: Vec<_> = groups
            .map(|group| {
                (group.group.name.clone(), group.compared.table.clone() as Arc<dyn TableSource>)
            })
            .collect();
        match &sections[..] {
            [(None, table)] if problems.rows() == 0 => return table.clone(),
            _ if problems.rows() > 0 => sections.push((None, Arc::new(problems))),
            _ => {}
        }
        Arc::new(StackedTable::new(sections))
    }
}

/// The rows of several tables, with the columns of all. If any is named, column `pair` has the names.
struct StackedTable {
    columns: Vec<ColumnSpec>,
    sections: Vec<Section>,
    row_count: usize,
}

struct Section {
    name: Option<String>,
    table: Arc<dyn TableSource>,
    first_row: usize,
    /// The index in `table` of each column of the stacked table.
    column_indexes: Vec<Option<usize>>,
}

const PAIR_COLUMN: &str = "pair";

impl StackedTable {
    fn new(tables: Vec<(Option<String>, Arc<dyn TableSource>)>) -> Self {
        let mut columns = Vec::new();
        if tables.iter().any(|(name, _)| name.is_some()) {
            columns.push(ColumnSpec::new(PAIR_COLUMN, "Pair"));
        }
        for column in tables.iter().flat_map(|(_, table)| table.columns()) {
            if columns.iter().all(|known| known.name != column.name) {
                columns.push(column.clone());
            }
        }
        let mut sections = Vec::new();
        let mut row_count = 0;
        for (name, table) in tables {
            let column_indexes =
                columns.iter().map(|column| table.find_column(&column.name)).collect();
            let first_row = row_count;
            row_count += table.rows();
            sections.push(Section { name, table, first_row, column_indexes });
        }
        Self { columns, sections, row_count }
    }
}

impl TableSource for StackedTable {
    fn columns(&self) -> &[ColumnSpec] {
        &self.columns
    }

    fn rows(&self) -> usize {
        self.row_count
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let preceding_count = self.sections.partition_point(|section| section.first_row <= row);
        let Some(section) = self.sections[..preceding_count].last() else { return Cell::Null };
        match (section.column_indexes[column], &section.name) {
            (Some(index), _) => section.table.cell(row - section.first_row, index),
            (None, Some(name)) if self.columns[column].name == PAIR_COLUMN => Cell::Text(name),
            (None, _) => Cell::Null,
        }
    }
}
