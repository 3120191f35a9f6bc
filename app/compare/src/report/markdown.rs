//! The report as Markdown, for a pull request or a CI summary.

use super::{Excerpt, Report};
use crate::{ComparedGroup, MetricComparisonTable};
use runlens_plugin_api::Bearing;
use runlens_table::TableSource;
use runlens_table::format::capitalised;
use runlens_table::print::escape_control_characters;
use std::io::{self, Write};

/// Escapes the control characters and the inline Markdown syntax in `text`.
fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in escape_control_characters(text).chars() {
        if "\\`*_[]<>|&~#!$@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

impl Report<'_> {
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "# {}", escape_markdown(&self.format_title()))?;
        if let Some(overview) = self.create_pair_overview() {
            writeln!(out)?;
            write_excerpt(&overview, out)?;
        }
        if let Some(sentence) = self.format_unpaired() {
            writeln!(out, "\n{}", escape_markdown(&sentence))?;
        }
        let (problems, omitted_count) = self.list_problems();
        for entry in problems {
            let severity = capitalised(entry.diagnostic.severity.word());
            writeln!(out, "\n> **{severity}:** {}", escape_markdown(&entry.to_string()))?;
        }
        if omitted_count > 0 {
            writeln!(out, "\n> And {omitted_count} more warnings.")?;
        }
        for group in &self.compared.groups {
            self.write_markdown_group(group, out)?;
        }
        Ok(())
    }

    fn write_markdown_group(&self, group: &ComparedGroup, out: &mut dyn Write) -> io::Result<()> {
        let mut heading_marker = "##";
        if let Some(name) = &group.group.name {
            writeln!(out, "\n## {}", escape_markdown(name))?;
            heading_marker = "###";
        }
        for comparison in &group.compared.table.comparisons {
            for (index, finding) in comparison.findings.iter().enumerate() {
                let text = escape_markdown(&finding.text);
                match finding.bearing {
                    _ if index == 0 => writeln!(out, "\n**{text}**\n"),
                    Bearing::Remark => writeln!(out, "- {text}"),
                    bearing => writeln!(out, "- *{}:* {text}", capitalised(bearing.word())),
                }?;
            }
        }
        writeln!(out, "\n{heading_marker} Runs\n")?;
        for (index, caption) in self.list_captions(group).iter().enumerate() {
            writeln!(
                out,
                "- {} = {}",
                MetricComparisonTable::format_run_letter(index),
                escape_markdown(caption)
            )?;
        }
        for excerpt in self.list_excerpts(group) {
            writeln!(out, "\n{heading_marker} {}\n", escape_markdown(&excerpt.title))?;
            write_excerpt(&excerpt, out)?;
        }
        Ok(())
    }
}

pub fn write_markdown_table(table: &dyn TableSource, out: &mut dyn Write) -> io::Result<()> {
    write_excerpt(&Excerpt::from_table(table), out)
}

fn write_excerpt(excerpt: &Excerpt, out: &mut dyn Write) -> io::Result<()> {
    let mut write_row = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    write_row(excerpt.headings.iter().map(|heading| escape_markdown(&heading.text)).collect())?;
    let alignments =
        excerpt.headings.iter().map(|heading| if heading.is_numeric { "--:" } else { "---" });
    write_row(alignments.map(String::from).collect())?;
    for row in &excerpt.rows {
        write_row(row.iter().map(|text| escape_markdown(text)).collect())?;
    }
    if excerpt.omitted_row_count > 0 {
        writeln!(out, "\nAnd {} more.", excerpt.omitted_row_count)?;
    }
    Ok(())
}
