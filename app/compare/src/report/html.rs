//! The report as a self-contained HTML file, with no scripts or external resources.

use super::{Excerpt, Report, charts};
use crate::{ComparedGroup, Comparison, MetricComparisonTable, Verdict};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use runlens_plugin_api::Bearing;
use runlens_table::TableSource;
use runlens_table::format::capitalised;

/// With more runs, only the chart of durations is rendered.
const MAX_RUNS_WITH_CHARTS: usize = 4;

fn render_page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string() + "\n"
}

impl Report<'_> {
    pub fn render_html(&self) -> String {
        let title = self.format_title();
        let (problems, omitted_count) = self.list_problems();
        let body = html! {
            h1 { (title) }
            @if let Some(overview) = self.create_pair_overview() { (render_excerpt(&overview)) }
            @if let Some(sentence) = self.format_unpaired() { p { (sentence) } }
            @for entry in problems {
                p.problem { b { (capitalised(entry.diagnostic.severity.word())) ": " } (entry.to_string()) }
            }
            @if omitted_count > 0 { p.problem { "And " (omitted_count) " more warnings." } }
            @for group in &self.compared.groups { (self.render_group(group)) }
        };
        render_page(&title, body)
    }

    fn render_group(&self, group: &ComparedGroup) -> Markup {
        let comparisons = &group.compared.table.comparisons;
        let has_charts = self.has_details() && comparisons.len() < MAX_RUNS_WITH_CHARTS;
        html! {
            @if let Some(name) = &group.group.name { h1 { (name) } }
            p.faint {
                @for (index, caption) in self.list_captions(group).iter().enumerate() {
                    b { (MetricComparisonTable::format_run_letter(index)) } " " (caption) br;
                }
            }
            (charts::render_durations(comparisons))
            @for comparison in comparisons { (render_comparison(comparison, has_charts)) }
            @for excerpt in self.list_excerpts(group) { h2 { (excerpt.title) } (render_excerpt(&excerpt)) }
        }
    }
}

pub fn render_html_table(table: &dyn TableSource) -> String {
    render_page("RunLens table", render_excerpt(&Excerpt::from_table(table)))
}

fn render_comparison(comparison: &Comparison, has_charts: bool) -> Markup {
    let verdict = comparison.get_leading_verdict();
    let is_worse = verdict == Verdict::Slower;
    let is_better = verdict == Verdict::Faster;
    html! {
        h2.worse[is_worse].better[is_better] { (comparison.other) " " (comparison.headline) }
        @if let [first, rest @ ..] = &comparison.findings[..] {
            p { (first.text) }
            ul {
                @for finding in rest {
                    li { @if finding.bearing != Bearing::Remark { b { (capitalised(finding.bearing.word())) ": " } } (finding.text) }
                }
            }
        }
        @if has_charts { (charts::render_shares(comparison)) (charts::render_changes(comparison)) }
    }
}

fn render_excerpt(excerpt: &Excerpt) -> Markup {
    html! {
        div.scrolls {
            table {
                tr { @for heading in &excerpt.headings { th.number[heading.is_numeric] { (heading.text) } } }
                @for row in &excerpt.rows {
                    tr { @for (text, heading) in row.iter().zip(&excerpt.headings) { td.number[heading.is_numeric] { (text) } } }
                }
            }
        }
        @if excerpt.omitted_row_count > 0 { p.faint { "And " (excerpt.omitted_row_count) " more." } }
    }
}
