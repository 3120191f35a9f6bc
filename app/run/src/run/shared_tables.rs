//! Typed access to the tables whose schema all plugins share.

use super::Run;
use crate::params;
use crate::virtual_paths::to_virtual_text;
use runlens_plugin_api::{
    Better, Diagnostic, Finding, Metric, MetricInfo, Property, Severity, TimeRange,
};
use runlens_table::{Cell, Table, TableSource};

impl Run {
    /// Applies `read_row` to each row of the table `name`. A missing table has no rows.
    pub fn rows<T>(&self, name: &str, read_row: impl Fn(&Table, usize) -> T) -> Vec<T> {
        self.get_table(name).map_or_else(Vec::new, |table| {
            (0..table.rows()).map(|row| read_row(table, row)).collect()
        })
    }

    pub fn read_metrics(&self) -> Vec<Metric> {
        self.rows("metrics", |table, row| Metric {
            name: table.text(row, "name"),
            scope: table.text(row, "scope"),
            repeat: table.get(row, "repeat").as_int().unwrap_or(0),
            value: table.get(row, "value").as_number(),
            unit: table.text(row, "unit"),
            error: table.get(row, "error").as_f64(),
            better: table.get(row, "better").as_text().and_then(Better::from_word),
        })
    }

    pub fn read_metric_info(&self) -> Vec<MetricInfo> {
        self.rows("metric_info", |table, row| {
            let mut info = MetricInfo::default();
            info.name = table.text(row, "name");
            info.group = table.text(row, "group");
            info.note = table.text(row, "note");
            info.floor = table.get(row, "floor").as_f64();
            info.repeats = table.get(row, "repeats").as_int();
            info.is_doubtful = table.get(row, "doubtful") == Cell::Bool(true);
            info.is_zero_if_absent = table.get(row, "zero_if_absent") == Cell::Bool(true);
            info
        })
    }

    pub fn read_properties(&self) -> Vec<Property> {
        self.rows("properties", |table, row| {
            Property::new(&table.text(row, "name"), table.get(row, "value"))
        })
    }

    /// Returns the findings in order of descending weight.
    pub fn read_findings(&self) -> Vec<Finding> {
        let mut findings = self.rows("findings", |table, row| {
            let get_time = |name| table.get(row, name).as_int();
            Finding {
                text: table.text(row, "text"),
                weight: table.get(row, "weight").as_f64().unwrap_or(0.0),
                range: get_time("start")
                    .zip(get_time("end"))
                    .map(|(start, end)| TimeRange::new(start, end)),
                panel: table.get(row, "panel").as_text().map(Into::into),
            }
        });
        findings.sort_by(|left, right| right.weight.total_cmp(&left.weight));
        findings
    }

    /// Returns the diagnostics of the plugins and the engine, in order of descending severity.
    pub fn read_diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = self.rows("diagnostics", |table, row| Diagnostic {
            severity: table
                .get(row, "severity")
                .as_text()
                .and_then(Severity::from_word)
                .unwrap_or(Severity::Warning),
            file: table.get(row, "file").as_text().map(|file| to_virtual_text(&self.mounts, file)),
            line: table.get(row, "line").as_int(),
            message: to_virtual_text(&self.mounts, &table.text(row, "message")),
            count: table.get(row, "count").as_int().unwrap_or(1),
        });
        for (name, value) in
            self.spec.params.0.iter().filter(|(name, _)| self.info.unused_params.contains(name))
        {
            let text = format!("{name}={} has no effect on this run", params::format_value(value));
            diagnostics.push(Diagnostic::new(Severity::Warning, text));
        }
        diagnostics.extend(self.engine_diagnostics.iter().cloned());
        diagnostics.sort_by_key(|diagnostic| std::cmp::Reverse(diagnostic.severity));
        diagnostics
    }
}
