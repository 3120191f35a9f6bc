//! The summary panel: a run's diagnostics, findings, totals and properties.

use crate::task::{ArcByAddress, AsyncMemo};
use crate::theme::Palette;
use crate::widgets::{heading, property_ui};
use crate::{theme, widgets};
use egui::{RichText, Ui};
use runlens_compare::MetricSet;
use runlens_plugin_api::{Action, Diagnostic, Finding, Metric, Property};
use runlens_run::Run;
use runlens_table::{TableSource, format};
use std::sync::Arc;

/// Longer sections are truncated, and refer to View > Tables.
const MAX_SECTION_ITEMS: usize = 40;

struct SummaryModel {
    duration: Option<Metric>,
    diagnostics: Vec<Diagnostic>,
    findings: Vec<Finding>,
    totals: Vec<Metric>,
    properties: Vec<Property>,
}

impl SummaryModel {
    fn from_run(run: &Run) -> Self {
        let mut totals: Vec<_> = MetricSet::from_run(run, run.spec.range.is_some())
            .iter()
            .flat_map(MetricSet::iter_totals)
            .collect();
        let duration = totals
            .iter()
            .position(|metric| Some(&metric.name) == run.info.duration_metric.as_ref())
            .map(|index| totals.remove(index));
        let mut findings = Vec::new();
        for part in run.list_parts() {
            for mut finding in part.read_findings() {
                finding.panel = finding.panel.map(|id| run.qualify_panel_id(part, &id));
                findings.push(finding);
            }
        }
        Self {
            duration,
            diagnostics: run.read_diagnostics(),
            findings,
            totals,
            properties: run.read_properties(),
        }
    }
}

#[derive(Default)]
pub struct SummaryView {
    model: AsyncMemo<ArcByAddress<Run>, SummaryModel>,
}

impl SummaryView {
    /// Returns the action of the finding that was clicked, if any.
    pub fn ui(&mut self, ui: &mut Ui, run: &Arc<Run>) -> Option<Action> {
        let row_count = ["metrics", "diagnostics", "findings"]
            .iter()
            .filter_map(|name| run.get_table(name))
            .map(|table| table.rows())
            .sum();
        self.model.update(
            ui.ctx(),
            ArcByAddress(run.clone()),
            row_count,
            |ArcByAddress(run), _| Ok(SummaryModel::from_run(run)),
        );
        let model = self.model.value()?.as_ref().ok()?;
        let mut action = None;
        widgets::page(ui, |ui| {
            if let Some(Metric { name, value: Some(value), unit, .. }) = &model.duration {
                heading(ui, &format::capitalised(name));
                let value_text = RichText::new(format::quantity(value.as_f64(), unit))
                    .font(theme::strong_font(22.0));
                ui.label(value_text.color(Palette::from_ui(ui).strong_text))
                    .on_hover_text(format::exact(*value, unit));
            }
            section_ui(ui, "", &model.diagnostics, widgets::diagnostic_ui);
            section_ui(ui, "Findings", &model.findings, |ui, finding| {
                action = finding_ui(ui, finding).or(action.take())
            });
            section_ui(ui, "Totals", &model.totals, metric_ui);
            section_ui(ui, "Properties", &model.properties, |ui, entry| {
                property_ui(ui, &format::capitalised(&entry.name), &entry.value)
                    .on_hover_text(&entry.value);
            });
        });
        action
    }
}

fn section_ui<T>(ui: &mut Ui, title: &str, items: &[T], mut item_ui: impl FnMut(&mut Ui, &T)) {
    if !items.is_empty() && !title.is_empty() {
        ui.add_space(8.0);
        heading(ui, title);
    }
    for item in items.iter().take(MAX_SECTION_ITEMS) {
        item_ui(ui, item);
    }
    if items.len() > MAX_SECTION_ITEMS {
        ui.weak(format!("{} more under View > Tables", items.len() - MAX_SECTION_ITEMS));
    }
}

fn finding_ui(ui: &mut Ui, finding: &Finding) -> Option<Action> {
    let action = finding
        .range
        .map(Action::SelectRange)
        .or(finding.panel.clone().map(|id| Action::ShowPanel { id }));
    widgets::finding_ui(ui, None, &finding.text, action.is_some()).then_some(action)?
}

fn metric_ui(ui: &mut Ui, metric: &Metric) {
    // Identifiers such as `cpu-clock` are not capitalised.
    let is_prose = metric.name.len() > 3
        && metric.name.split(' ').next().is_some_and(|word| word.chars().all(char::is_alphabetic));
    let name = if is_prose { format::capitalised(&metric.name) } else { metric.name.clone() };
    let unit = &metric.unit;
    let Some(value) = metric.value else {
        property_ui(ui, &name, "–");
        return;
    };
    let value_text = if unit.is_empty() {
        format::format_number_cell(Some(value).into(), unit)
    } else {
        format::quantity(value.as_f64(), unit)
    };
    property_ui(ui, &name, &value_text)
        .on_hover_text(format!("{name}: {}", format::exact(value, unit)));
}
