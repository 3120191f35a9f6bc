//! The wording of a verdict and of the measurements behind it.

use super::Verdict;
use super::duration::{DurationEstimate, DurationKind, MIN_MEASURABLE_FRACTION, Noise};
use super::ratio_interval::CONFIDENCE_PERCENT;
use runlens_plugin_api::Number;
use runlens_table::format;

/// A larger number of repeats is not worth stating.
const MAX_STATED_REPEAT_COUNT: u32 = 1000;
/// Durations that differ by this fraction are only "about" the same.
const MIN_VISIBLE_FRACTION: f64 = 0.02;

/// A verdict as the predicate of a sentence: `B {predicate} {preposition} A`.
pub(super) struct Phrase {
    pub predicate: String,
    pub preposition: &'static str,
}

impl Phrase {
    pub fn new(estimate: &DurationEstimate, verdict: Verdict) -> Self {
        let is_longer = estimate.get_difference() > 0.0;
        let size = format_size(estimate.ratio);
        let select = |longer: &'static str, shorter| if is_longer { longer } else { shorter };
        let verb = |certain: &'static str, uncertain| {
            if verdict == Verdict::Inconclusive { uncertain } else { certain }
        };
        if verdict == Verdict::Same {
            let is_approximate = estimate.get_relative_difference() >= MIN_VISIBLE_FRACTION;
            let about = if is_approximate { "about " } else { "" };
            let predicate = match estimate.kind {
                DurationKind::Elapsed => format!("takes {about}as long"),
                DurationKind::CpuTime => format!("uses {about}as much CPU time"),
                DurationKind::MeasuringWindow => format!("has {about}as long a measuring window"),
            };
            return Self { predicate, preposition: "as" };
        }
        if estimate.kind == DurationKind::CpuTime && is_longer && size.ends_with("times ") {
            let predicate = format!("{} {size}as much CPU time", verb("uses", "may use"));
            return Self { predicate, preposition: "as" };
        }
        let predicate = match estimate.kind {
            DurationKind::Elapsed => {
                format!("{} {size}{}", verb("is", "may be"), select("slower", "faster"))
            }
            DurationKind::CpuTime => {
                format!("{} {size}{} CPU time", verb("uses", "may use"), select("more", "less"))
            }
            DurationKind::MeasuringWindow => format!(
                "{} a measuring window that is {size}{}",
                verb("has", "may have"),
                select("longer", "shorter")
            ),
        };
        Self { predicate, preposition: "than" }
    }

    /// Creates the phrase for the verdict [`Verdict::Unknown`].
    pub fn from_unknown_verdict(predicate: &str) -> Self {
        Self { predicate: predicate.into(), preposition: "with" }
    }
}

/// Returns `2.50 times ` or `12.5% `, with the trailing space.
fn format_size(ratio: Option<f64>) -> String {
    match ratio {
        Some(ratio) if ratio >= 2.0 => format!("{ratio:.2} times "),
        Some(ratio) if ratio > 0.0 && ratio <= 0.5 => format!("{:.2} times ", 1.0 / ratio),
        Some(ratio) if (ratio - 1.0).abs() < 0.0005 => "under 0.1% ".into(),
        Some(ratio) => format!("{:.1}% ", 100.0 * (ratio - 1.0).abs()),
        None => String::new(),
    }
}

/// Returns the sentences that state both durations and their noise. The first has no capital.
pub(super) fn format_evidence(estimate: &DurationEstimate, verdict: Verdict) -> String {
    let mut text = format_duration_movement(estimate);
    let fraction = estimate.get_relative_difference();
    if let Some(interval @ [low, high]) = estimate.ratio_interval {
        if !verdict.is_different() && fraction > 0.0 {
            let is_within_noise = low <= 1.0 && high >= 1.0;
            text += if is_within_noise { ", which is within noise" } else { ", which is under 1%" };
        }
        let repeats = match estimate.measurement_counts {
            [1, 1] => String::new(),
            [a, b] if a == b => format!(", from {a} repeats each"),
            [a, b] => format!(", from {a} and {b} repeats"),
        };
        text += &format!(". The {}{repeats}", format_interval(interval));
    } else if estimate.noise != Noise::Absent {
        text += ". Noise is unknown, so this goes by size alone";
    }
    text += ".";
    if estimate.kind == DurationKind::MeasuringWindow {
        text += " The length of a measuring window need not depend on the workload.";
    }
    if verdict == Verdict::Inconclusive {
        text += " The result is inconclusive.";
        if fraction >= MIN_MEASURABLE_FRACTION {
            text += &format!(" {}", format_repeat_advice(estimate.estimate_repeat_count(1.0)));
        }
    }
    text
}

pub(super) fn format_repeat_advice(repeat_count: u32) -> String {
    if repeat_count > MAX_STATED_REPEAT_COUNT {
        format!(
            "It would take more than {MAX_STATED_REPEAT_COUNT} repeats of each run to settle it."
        )
    } else {
        format!("About {repeat_count} repeats of each run would settle it.")
    }
}

fn format_interval(ratios: [f64; 2]) -> String {
    let [low, high] = ratios.map(format_ratio_as_change);
    format!("{CONFIDENCE_PERCENT}% interval of the change is {low} to {high}")
}

fn format_ratio_as_change(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0)).replace('-', "−")
}

/// Returns `elapsed time rose from 1.000 s to 1.200 s (+20.0%)`, with the interval if there is one.
pub(super) fn format_movement_with_ratio(estimate: &DurationEstimate) -> String {
    let movement = format_duration_movement(estimate);
    match (estimate.ratio.map(format_ratio_as_change), estimate.ratio_interval) {
        (Some(change), Some(interval)) => {
            format!("{movement} ({change}; the {})", format_interval(interval))
        }
        (Some(change), None) => format!("{movement} ({change})"),
        (None, _) => movement,
    }
}

pub(super) fn format_duration_movement(estimate: &DurationEstimate) -> String {
    let prefix = if estimate.is_median { "median " } else { "" };
    let name = format!("{prefix}{}", estimate.name);
    format_movement(&name, [estimate.baseline, estimate.candidate], &estimate.unit)
}

/// Returns `{name} rose from {a} to {b}`, with as many digits as it takes to tell the values apart.
pub(super) fn format_movement(name: &str, [a, b]: [Number; 2], unit: &str) -> String {
    let distance = (b.as_f64() - a.as_f64()).abs();
    let (is_equal, has_grown) = match (a, b) {
        (Number::Int(a), Number::Int(b)) => (a == b, b > a),
        _ => (distance <= 1e-8 * a.as_f64().abs(), b.as_f64() > a.as_f64()),
    };
    let mut from = format::short(a.as_f64(), unit);
    let mut to = format::quantity(b.as_f64(), unit);
    if is_equal {
        return format!("{name} is {to} in both");
    }
    if from == format::short(b.as_f64(), unit) {
        let decimal_count = (2.0 - distance.log10().floor()).clamp(0.0, 17.0) as usize;
        let round = |value| match value {
            Number::Real(float) => {
                Number::Real(format!("{float:.decimal_count$}").parse().unwrap_or(float))
            }
            integer => integer,
        };
        from = format::exact(round(a), "");
        to = format::exact(round(b), unit);
    }
    format!("{name} {} from {from} to {to}", if has_grown { "rose" } else { "fell" })
}
