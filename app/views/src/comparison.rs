//! The verdicts and findings of a comparison.

use crate::theme::Palette;
use crate::widgets::badge_ui;
use crate::{colours, theme, widgets};
use egui::{Color32, Label, RichText, Ui};
use runlens_compare::report::RunDiagnostic;
use runlens_compare::{Comparison, Evidence, MetricComparisonTable};
use runlens_plugin_api::{Bearing, Severity};
use runlens_table::format;

/// With more verdicts than this, the findings of each are collapsed by default.
const MAX_EXPANDED_VERDICTS: usize = 4;

/// Draws the verdicts and returns the clicked evidence with the index of its run.
/// `colours` has one entry per run, the baseline first.
pub fn verdicts_ui(
    ui: &mut Ui,
    table: &MetricComparisonTable,
    diagnostics: &[RunDiagnostic],
    colours: &[Color32],
) -> Option<(usize, Evidence)> {
    let mut clicked_evidence = None;
    let run_ui = |ui: &mut Ui, run_index: usize, name: &str| {
        badge_ui(
            ui,
            colours.get(run_index).copied().unwrap_or_default(),
            &MetricComparisonTable::format_run_letter(run_index),
        );
        ui.add(Label::new(name).truncate());
    };
    let diagnostics_ui = |ui: &mut Ui, severity: Severity| {
        for run_diagnostic in diagnostics
            .iter()
            .filter(|run_diagnostic| run_diagnostic.diagnostic.severity == severity)
        {
            if run_diagnostic.run_names.is_empty() {
                widgets::diagnostic_ui(ui, &run_diagnostic.diagnostic);
            } else {
                widgets::diagnostic_text_ui(ui, severity, &run_diagnostic.to_string());
            }
        }
    };
    widgets::page(ui, |ui| {
        diagnostics_ui(ui, Severity::Incomplete);
        if let Some(first) = table.comparisons.first() {
            ui.horizontal(|ui| run_ui(ui, 0, &format!("{} (baseline)", first.base)));
        }
        for (index, comparison) in table.comparisons.iter().enumerate() {
            ui.horizontal(|ui| run_ui(ui, index + 1, &comparison.other));
            let is_open = table.comparisons.len() <= MAX_EXPANDED_VERDICTS;
            let letter = MetricComparisonTable::format_run_letter(index + 1);
            if let Some(evidence) = verdict_ui(ui, comparison, &letter, is_open) {
                clicked_evidence = Some((index + 1, evidence));
            }
            ui.add_space(10.0);
        }
        diagnostics_ui(ui, Severity::Warning);
    });
    clicked_evidence
}

fn verdict_ui(
    ui: &mut Ui,
    comparison: &Comparison,
    letter: &str,
    is_open: bool,
) -> Option<Evidence> {
    let palette = Palette::from_ui(ui);
    let direction = comparison.get_leading_verdict().get_direction();
    let headline = RichText::new(format!("{letter} {}", comparison.headline))
        .font(theme::strong_font(if is_open { 20.0 } else { 14.0 }));
    ui.add(Label::new(headline.color(colours::get_change_colour(direction, palette))).wrap());
    if let Some(cause) = &comparison.cause {
        ui.add(
            Label::new(
                RichText::new(widgets::abridge_text(cause))
                    .font(theme::strong_font(13.5))
                    .color(palette.strong_text),
            )
            .wrap(),
        );
    }
    if is_open {
        return findings_ui(ui, comparison);
    }
    egui::CollapsingHeader::new("Why")
        .id_salt(letter)
        .show(ui, |ui| findings_ui(ui, comparison))
        .body_returned?
}

fn findings_ui(ui: &mut Ui, comparison: &Comparison) -> Option<Evidence> {
    let palette = Palette::from_ui(ui);
    ui.add(Label::new(format::capitalised(&comparison.evidence)).wrap().selectable(true));
    ui.add_space(4.0);
    let mut clicked_evidence = None;
    // The first finding repeats the headline and the cause.
    for finding in comparison.findings.iter().skip(1) {
        let suffix = match finding.share {
            Some(fraction) if finding.bearing != Bearing::Effect => {
                format!(" · {:.0}% of the difference", 100.0 * fraction)
            }
            _ => String::new(),
        };
        let (label, colour) = match finding.bearing {
            Bearing::Cause => ("Cause", palette.worse),
            Bearing::Place => ("Where", palette.worse),
            Bearing::Effect => ("Effect", palette.faint_text),
            Bearing::Unexplained => ("Unexplained", palette.faint_text),
            Bearing::Remark => ("", palette.faint_text),
        };
        let tag = (!label.is_empty()).then(|| {
            RichText::new(format!("{label}{suffix}")).font(theme::strong_font(11.0)).color(colour)
        });
        if widgets::finding_ui(ui, tag, &finding.text, finding.evidence.is_some()) {
            clicked_evidence = finding.evidence.clone();
        }
    }
    clicked_evidence
}
