//! The report's bar charts, as SVG.

use crate::{Change, Comparison, Verdict};
use maud::{Markup, html};
use runlens_plugin_api::Bearing;
use runlens_table::ChangeDirection;
use runlens_table::format::{capitalised, quantity, short};

const MAX_CHANGES: usize = 12;
const MAX_NAME_LENGTH: usize = 44;
/// The bar of a change is clamped to this magnitude, which is a ratio of about 1000.
const MAX_LOG_RATIO: f64 = 7.0;
const ROW_HEIGHT: usize = 22;
/// The x coordinates between which bars are drawn, in a view box of width 900.
const PLOT_LEFT: f64 = 320.0;
const PLOT_RIGHT: f64 = 700.0;

struct Bar {
    name: String,
    value: f64,
    interval: Option<[f64; 2]>,
    value_text: String,
    direction: ChangeDirection,
}

fn truncate_name(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_LENGTH) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

fn get_css_class(direction: ChangeDirection) -> &'static str {
    match direction {
        ChangeDirection::Worse => "worse",
        ChangeDirection::Better => "better",
        ChangeDirection::Neutral => "neutral",
    }
}

fn render_chart(title: &str, bars: &[Bar]) -> Markup {
    let values = bars.iter().flat_map(|bar| bar.interval.into_iter().flatten().chain([bar.value]));
    let (min, max) =
        values.fold((0.0, f64::MIN_POSITIVE), |(min, max), value| (value.min(min), value.max(max)));
    let to_x =
        |value: f64| (PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (value - min) / (max - min)).round();
    html! {
        @if !bars.is_empty() {
            figure {
                figcaption { (title) }
                svg viewBox={ "0 0 900 " (ROW_HEIGHT * bars.len()) } role="img" aria-label=(title) {
                    @for (top, bar) in (0..).step_by(ROW_HEIGHT).zip(bars) {
                        text x=(PLOT_LEFT - 10.0) y=(top + 15) text-anchor="end" { (truncate_name(&bar.name)) }
                        rect class=(get_css_class(bar.direction)) x=(to_x(bar.value.min(0.0))) y=(top + 3)
                            width=((to_x(bar.value) - to_x(0.0)).abs().max(1.0)) height="16" {}
                        @if let Some([low, high]) = bar.interval {
                            rect x=(to_x(low)) y=(top + 10) width=(to_x(high) - to_x(low)) height="2" {}
                        }
                        text x=(PLOT_RIGHT + 10.0) y=(top + 15) { (bar.value_text) }
                    }
                }
            }
        }
    }
}

/// Renders the durations that have the same metric and unit as the first reliable estimate.
pub fn render_durations(comparisons: &[Comparison]) -> Markup {
    let estimates = comparisons
        .iter()
        .filter_map(|comparison| Some((comparison, comparison.get_reliable_estimate()?)));
    let Some((first_comparison, reference)) = estimates.clone().next() else {
        return html! {};
    };
    let create_bar = |name: &str, value: f64, direction| Bar {
        name: name.into(),
        value,
        interval: None,
        value_text: quantity(value, &reference.unit),
        direction,
    };
    let baseline = reference.baseline.as_f64();
    let mut bars = vec![create_bar(&first_comparison.base, baseline, ChangeDirection::Neutral)];
    for (comparison, estimate) in estimates {
        if estimate.name == reference.name && estimate.unit == reference.unit {
            let direction = comparison.verdict.get_direction();
            bars.push(Bar {
                interval: estimate
                    .ratio_interval
                    .map(|ratios| ratios.map(|ratio| baseline * ratio)),
                ..create_bar(&comparison.other, estimate.candidate.as_f64(), direction)
            });
        }
    }
    let mut title = capitalised(&reference.name);
    if bars.iter().any(|bar| bar.interval.is_some()) {
        title.push_str(", with the 98% interval of each change");
    }
    render_chart(&title, &bars)
}

/// Renders the share of the difference that each topic explains.
pub fn render_shares(comparison: &Comparison) -> Markup {
    let verdict_direction = if comparison.verdict == Verdict::Faster {
        ChangeDirection::Better
    } else {
        ChangeDirection::Worse
    };
    let mut bars = Vec::<Bar>::new();
    for finding in &comparison.findings {
        let (name, direction) = match finding.bearing {
            Bearing::Effect => continue,
            Bearing::Unexplained => ("unexplained", ChangeDirection::Neutral),
            _ => (&*finding.topic, verdict_direction),
        };
        if let Some(value) = finding.share
            && bars.iter().all(|bar| bar.name != name)
        {
            let value_text = format!("{:.0}%", 100.0 * value);
            bars.push(Bar { name: name.into(), value, interval: None, value_text, direction });
        }
    }
    render_chart("Shares of the difference, which may overlap", &bars)
}

pub fn render_changes(comparison: &Comparison) -> Markup {
    let notable_changes = comparison.changes.iter().filter(|change| change.is_notable());
    let bars: Vec<_> = notable_changes.take(MAX_CHANGES).map(create_change_bar).collect();
    render_chart("The most important changes, by the logarithm of their ratio", &bars)
}

fn create_change_bar(change: &Change) -> Bar {
    let [baseline, candidate] = [change.base, change.other]
        .map(|value| value.map_or("–".into(), |value| short(value.as_f64(), &change.unit)));
    let name = if change.scope.is_empty() {
        change.name.clone()
    } else {
        format!("{}: {}", change.scope, change.name)
    };
    Bar {
        name,
        value: change.compute_log_ratio().clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO),
        interval: None,
        value_text: format!("{baseline} → {candidate}"),
        direction: change.get_direction(),
    }
}
