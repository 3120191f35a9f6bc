//! Converts the table `mapping` to the counters of a capture.

use crate::analysis::map::MAPPING;
use crate::analysis::map::stat_config::Section;
use crate::formula::Formula;
use crate::run::{Kind, Stats, Windows};
use quick_xml::escape::escape;
use runlens_plugin_api::{Job, Result};
use runlens_plugin_common::tables::{read, read_strings};

struct MappingRow {
    section: String,
    group: String,
    line: String,
    index: u32,
    target: Option<Formula>,
}

pub struct Counter {
    pub key: i64,
    title: String,
    name: String,
    is_per_cpu: bool,
    /// One for each CPU if `is_per_cpu`, and otherwise exactly one. At least one is `Some`.
    pub targets: Vec<Option<Formula>>,
}

fn read_mapping(job: &Job) -> Result<Vec<MappingRow>> {
    read(job, 0, MAPPING, |batch| {
        let sections = read_strings(batch, "section")?;
        let groups = read_strings(batch, "group")?;
        let lines = read_strings(batch, "line")?;
        let indices = batch.values::<u32>("index")?;
        let targets = read_strings(batch, "target")?;
        let read_row = |row: usize| MappingRow {
            section: sections[row].into(),
            group: groups[row].into(),
            line: lines[row].into(),
            index: indices[row],
            target: Formula::parse(targets[row]).ok(),
        };
        Ok((0..batch.rows()).map(read_row).collect())
    })
}

/// Returns the counters in the order of their keys, which start at 1.
pub fn read_counters(job: &Job) -> Result<Vec<Counter>> {
    let rows = read_mapping(job)?;
    let mut counters = Vec::new();
    for section in [Section::PerCpu, Section::PerL2, Section::Other] {
        let is_per_cpu = section == Section::PerCpu;
        let lines = rows.chunk_by(|_, next| next.index > 0);
        for line_rows in lines.filter(|line_rows| line_rows[0].section == section.as_str()) {
            // The protocol has per-CPU counters, but each L2 cache needs a separate counter.
            for counter_rows in line_rows.chunks(if is_per_cpu { line_rows.len() } else { 1 }) {
                let row = &counter_rows[0];
                let index = if counter_rows.len() < line_rows.len() {
                    row.index.to_string()
                } else {
                    String::new()
                };
                counters.push(Counter {
                    key: counters.len() as i64 + 1,
                    title: row.group.clone(),
                    name: row.line.replace('#', &index).replace(['.', ':'], "_"),
                    is_per_cpu,
                    targets: counter_rows.iter().map(|row| row.target.clone()).collect(),
                });
            }
        }
    }
    // An unresolved line consumes a key but is omitted, since Streamline would show it as zero.
    counters.retain(|counter| counter.iter_targets().next().is_some());
    Ok(counters)
}

impl Counter {
    pub fn iter_targets(&self) -> impl Iterator<Item = &Formula> {
        self.targets.iter().flatten()
    }

    pub fn is_level(&self, windows: &Windows) -> bool {
        self.iter_targets().next().is_some_and(|target| windows.classify(target) == Kind::Level)
    }

    /// Returns gem5's description of the counter's stat, or else its formula.
    fn format_description(&self, stats: &Stats) -> String {
        for target in self.iter_targets() {
            if let Formula::Stat(name) = target
                && let Some(stat_index) = stats.get_index(name)
            {
                return stats.infos[stat_index].description.clone();
            }
        }
        self.iter_targets().next().map(Formula::to_string).unwrap_or_default()
    }

    /// Returns the counter's element of `captured.xml`.
    pub fn format_xml(&self, stats: &Stats, windows: &Windows) -> String {
        let escape_attribute = |text: &str| escape(text.replace(char::is_control, " "));
        let title = escape_attribute(&self.title);
        let name = escape_attribute(&self.name);
        let description = escape_attribute(&self.format_description(stats));
        let key = self.key;
        let per_cpu = if self.is_per_cpu { "yes" } else { "no" };
        let units = if self.is_level(windows) { "thousandths" } else { "" };
        format!(
            "\t\t<counter title=\"{title}\" name=\"{name}\" color=\"0x00000000\" key=\"{key:#010x}\" type=\"{name}\" event=\"0x00000000\" per_cpu=\"{per_cpu}\" display=\"\" units=\"{units}\" average_selection=\"no\" description=\"{description}\"/>\n"
        )
    }
}
