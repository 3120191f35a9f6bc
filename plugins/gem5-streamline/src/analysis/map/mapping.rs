//! The table `mapping`: the stat to which each config line resolves for each CPU or cache.

use super::options::Options;
use super::resolve::{Resolution, Resolver, Status};
use super::stat_config::Line;
use crate::formula::Formula;
use crate::run::Windows;
use rayon::prelude::*;
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{Batch, ColumnSpec, Finding, Job, Result};

pub const MAPPING: &str = "mapping";

pub struct MappedLine {
    pub line: Line,
    /// One for each CPU or L2 cache, according to the line's section. Never empty.
    pub resolutions: Vec<Resolution>,
}

impl MappedLine {
    fn new(line: Line, resolver: &Resolver, is_fixed: bool) -> Self {
        let mut resolutions = Vec::new();
        for index in 0..resolver.count_objects(line.section) {
            let mut resolution = resolver.resolve_formula(&line.formula, line.section, index);
            if is_fixed && resolution.target.is_some() {
                resolution.status = resolution.status.max(Status::Renamed);
                resolution.reason = "you chose it".into();
            }
            resolutions.push(resolution);
        }
        Self { line, resolutions }
    }

    pub fn iter_targets(&self) -> impl Iterator<Item = &Formula> {
        self.resolutions.iter().filter_map(|resolution| resolution.target.as_ref())
    }

    fn is_resolved(&self) -> bool {
        self.resolutions.iter().all(|resolution| resolution.target.is_some())
    }
}

pub fn map_lines(lines: Vec<Line>, resolver: &Resolver, options: &Options) -> Vec<MappedLine> {
    let map_line = |line: Line| {
        let is_fixed = options.fixes.contains_key(&line.text);
        MappedLine::new(line, resolver, is_fixed)
    };
    lines.into_par_iter().map(map_line).collect()
}

struct MappingRow<'a> {
    line: &'a Line,
    index: u32,
    resolution: &'a Resolution,
}

pub fn write_mapping(job: &mut Job, mapped_lines: &[MappedLine], windows: &Windows) -> Result<()> {
    let mut rows = Vec::new();
    for MappedLine { line, resolutions } in mapped_lines {
        rows.extend((0..).zip(resolutions).map(|(index, resolution)| MappingRow {
            line,
            index,
            resolution,
        }));
    }
    let targets: Vec<_> = rows.par_iter().map(|row| row.resolution.format_target()).collect();
    let last_values =
        rows.iter().map(|row| windows.evaluate_last_dump(row.resolution.target.as_ref()?));
    let batch = Batch::new()
        .with(ColumnSpec::new("line", "Line"), rows.iter().map(|row| &*row.line.text))
        .with(ColumnSpec::new("index", "#"), rows.iter().map(|row| row.index))
        .with(
            ColumnSpec::new("status", "Status"),
            rows.iter().map(|row| row.resolution.status.as_str()),
        )
        .with(ColumnSpec::new("reason", "Reason"), rows.iter().map(|row| &*row.resolution.reason))
        .with(ColumnSpec::new("target", "Stat"), targets.iter().map(Option::as_deref))
        .with(ColumnSpec::new("last", "Last dump"), last_values)
        .with(ColumnSpec::new("group", "Group"), rows.iter().map(|row| &*row.line.group))
        .with(
            ColumnSpec::new("section", "Section"),
            rows.iter().map(|row| row.line.section.as_str()),
        );
    job.write(MAPPING, batch)
}

pub fn report_unresolved_lines(job: &mut Job, mapped_lines: &[MappedLine]) -> Result<()> {
    let unresolved_count = mapped_lines.iter().filter(|line| !line.is_resolved()).count();
    if unresolved_count == 0 {
        return Ok(());
    }
    let text = format!(
        "{unresolved_count} of the config's {} have no stat in this run, and are left out of the charts.",
        counted(mapped_lines.len(), "line")
    );
    job.add(Finding { panel: Some(MAPPING.into()), ..Finding::new(text, 0.3) })
}
