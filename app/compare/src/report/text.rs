//! The report for a terminal.

use super::{Report, excerpt};
use crate::{ComparedGroup, MetricComparisonTable};
use runlens_plugin_api::Severity;
use runlens_table::print::{Style, escape_control_characters, print};
use runlens_table::{Cell, MemoryTable, TableSource, format};
use std::io::{self, Write};

/// With more pairs of runs, their tables of metrics would scroll the verdicts away.
const MAX_GROUPS_WITH_METRICS: usize = 4;

impl Report<'_> {
    /// Warnings are omitted, since a terminal shows them on standard error.
    pub fn write_text(&self, out: &mut (dyn Write + Send)) -> io::Result<()> {
        if self.compared.is_paired_by_name() {
            writeln!(out, "{}", self.compared.format_summary())?;
            for comparison in self.compared.iter_comparisons() {
                writeln!(
                    out,
                    "  {} {}",
                    escape_control_characters(&comparison.other),
                    escape_control_characters(&comparison.headline)
                )?;
            }
        }
        if let Some(sentence) = self.format_unpaired() {
            writeln!(out, "{}", escape_control_characters(&sentence))?;
        }
        for group in &self.compared.groups {
            if let Some(name) = &group.group.name {
                writeln!(out, "\n== {} ==", escape_control_characters(name))?;
            }
            self.write_group(group, out)?;
        }
        for entry in self
            .diagnostics
            .iter()
            .filter(|entry| entry.diagnostic.severity == Severity::Incomplete)
        {
            writeln!(out, "INCOMPLETE: {}", escape_control_characters(&entry.to_string()))?;
        }
        Ok(())
    }

    fn write_group(&self, group: &ComparedGroup, out: &mut (dyn Write + Send)) -> io::Result<()> {
        let table = &*group.compared.table;
        for comparison in &table.comparisons {
            for finding in &comparison.findings {
                writeln!(out, "{}", escape_control_characters(&finding.text))?;
            }
            writeln!(out)?;
        }
        for (index, caption) in self.list_captions(group).iter().enumerate() {
            writeln!(
                out,
                "{} = {}",
                MetricComparisonTable::format_run_letter(index),
                escape_control_characters(caption)
            )?;
        }
        if self.compared.groups.len() > MAX_GROUPS_WITH_METRICS {
            return Ok(());
        }
        writeln!(out)?;
        let mut rounded_table = MemoryTable::new(table.columns().to_vec());
        for row in excerpt::select_top_rows(table) {
            rounded_table.push((0..table.columns().len()).map(
                |column| match table.cell(row, column) {
                    Cell::Real(value) => Cell::Real(format::round_to_significant(value)),
                    cell => cell,
                },
            ));
        }
        print(&rounded_table, 0..rounded_table.rows(), Style::Text, out)?;
        match table.rows() - rounded_table.rows() {
            0 => Ok(()),
            omitted_count => writeln!(out, "… and {omitted_count} more with --format csv or json"),
        }
    }
}
