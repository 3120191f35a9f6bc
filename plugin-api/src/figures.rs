//! Numbers as people read them, so that a plugin's sentences match the window.

use crate::Number;

const THIN_SPACE: char = '\u{2009}';
const MINUS: char = '−';

/// The scales of a unit, from the smallest: each with its size and its suffix.
fn get_scales(unit: &str) -> (f64, &'static [(f64, &'static str)]) {
    const TIME: &[(f64, &str)] = &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")];
    const BYTES: &[(f64, &str)] =
        &[(1.0, " B"), (1024.0, " KiB"), (1_048_576.0, " MiB"), (1_073_741_824.0, " GiB")];
    const COUNTS: &[(f64, &str)] = &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T")];
    match unit {
        "ns" => (1.0, TIME),
        "us" | "µs" => (1e3, TIME),
        "ms" => (1e6, TIME),
        "s" => (1e9, TIME),
        "bytes" => (1.0, BYTES),
        _ => (1.0, COUNTS),
    }
}

/// The length of a unit of time.
pub fn nanoseconds(unit: &str) -> Option<f64> {
    let (factor, scales) = get_scales(unit);
    (scales[0].1 == " ns").then_some(factor)
}

/// A figure with no spaces, on any of the unit's scales: `1500`, `1.5k`, `2ms`. Gives it in `unit`.
pub fn parse(text: &str, unit: &str) -> Option<f64> {
    let (factor, unit_scales) = get_scales(unit);
    let text = text.replace("us", "µs").replace('K', "k").replace("kiB", "KiB");
    let scaled = |suffix: &str, size: f64| {
        Some(text.strip_suffix(suffix.trim())?.parse::<f64>().ok()? * size)
    };
    let counted = get_scales("")
        .1
        .iter()
        .chain(&[(1.0, "%")])
        .find_map(|&(size, suffix)| scaled(suffix, size));
    counted.or_else(|| {
        unit_scales
            .iter()
            .find_map(|&(size, suffix)| scaled(suffix, size))
            .map(|value| value / factor)
    })
}

/// Whether [`short`] spells the unit out by itself.
pub fn is_scaled_unit(unit: &str) -> bool {
    unit == "%" || !get_scales(unit).1[0].1.is_empty()
}

/// Four significant digits on a fitting scale: `3.009 ms`, `5.371M`, `12.5%`. A unit that is only
/// a word, such as `ticks`, is left to the heading.
pub fn short(value: f64, unit: &str) -> String {
    if !value.is_finite() {
        return value.to_string();
    } else if unit == "%" {
        // A small rate keeps two digits.
        let digits = if value != 0.0 && value.abs() < 0.095 {
            (1.0 - value.abs().log10().floor()).min(8.0)
        } else {
            1.0
        };
        return format!("{value:.*}%", digits as usize).replace('-', &MINUS.to_string());
    }
    let (factor, scales) = get_scales(unit);
    let value = value * factor;
    // Compares the rounded value, so that 999.96 µs becomes 1 ms and not 1000 µs.
    let fitting = scales.iter().rev().find(|(size, _)| value.abs() * 1.00005 >= *size);
    let (size, suffix) = match fitting {
        None if value == 0.0 => return "0".into(),
        Some((_, "k")) if value.abs() < 10_000.0 => scales[0],
        fitting => *fitting.unwrap_or(&scales[0]),
    };
    let scaled = value / size;
    let decimals = (3 - (scaled.abs() * 1.00005).log10().floor() as i32).clamp(0, 12) as usize;
    let digits = format!("{scaled:.decimals$}");
    let is_plain =
        size == 1.0 && (suffix.is_empty() || scaled.fract() == 0.0 || scaled.abs() < 1.0);
    let digits = if is_plain { trim_zeros(&digits) } else { &digits };
    format!("{}{suffix}", digits.replace('-', &MINUS.to_string()))
}

/// As [`short`], with no zeros at the end: for the round numbers on an axis.
pub fn round(value: f64, unit: &str) -> String {
    let text = short(value, unit);
    let (digits, suffix) =
        text.split_at(text.rfind(|c: char| c.is_ascii_digit()).map_or(0, |last| last + 1));
    format!("{}{suffix}", trim_zeros(digits))
}

/// Three significant digits with the unit, for a sentence: `4.5 s`, `1.23M ticks`.
pub fn rough(value: f64, unit: &str) -> String {
    let figure = round(format!("{value:.2e}").parse().unwrap_or(value), unit);
    append_unit(figure, if is_scaled_unit(unit) { "" } else { unit })
}

fn trim_zeros(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// As [`short`], and always with the unit: `5.371M ticks`.
pub fn quantity(value: f64, unit: &str) -> String {
    append_unit(short(value, unit), if is_scaled_unit(unit) { "" } else { unit })
}

/// Every digit, in groups of three, with the unit.
pub fn exact(value: impl Into<Number>, unit: &str) -> String {
    let unit = if unit == "us" { "µs" } else { unit };
    append_unit(grouped(&value.into().to_string()), unit)
}

fn append_unit(digits: String, unit: &str) -> String {
    match unit {
        "" => digits,
        "%" => digits + unit,
        _ => format!("{digits} {unit}"),
    }
}

/// Groups the digits of a number that is spelled plainly.
pub fn grouped(plain: &str) -> String {
    let (sign, unsigned) =
        plain.strip_prefix('-').map_or((None, plain), |rest| (Some(MINUS), rest));
    let (whole, fraction) = unsigned.split_at(unsigned.find('.').unwrap_or(unsigned.len()));
    let mut text = String::from_iter(sign);
    for (index, digit) in whole.chars().enumerate() {
        if index > 0 && (whole.len() - index) % 3 == 0 {
            text.push(THIN_SPACE);
        }
        text.push(digit);
    }
    text + fraction
}

/// `Simulated time` for `simulated time`.
pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// `1 event`, `2 events`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of some names: `a, b, c and 2 more`.
pub fn abridged(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    const MAX_LISTED_NAMES: usize = 3;
    let mut names = names.into_iter();
    let first: Vec<_> =
        names.by_ref().take(MAX_LISTED_NAMES).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_format_scales_to_four_digits() {
        let cases = [
            (3_009_123.0, "ns", "3.009 ms"),
            (97.06, "us", "97.06 µs"),
            (999_960.0, "ns", "1.000 ms"),
            (12.0, "ns", "12 ns"),
            (0.0, "ns", "0"),
            (12_390.0, "bytes", "12.10 KiB"),
            (9_999.0, "", "9999"),
            (1.8, "", "1.8"),
            (-5_370_607.0, "ticks", "−5.371M"),
            (0.012_345_6, "", "0.01235"),
            (12.46, "%", "12.5%"),
            (0.0043, "%", "0.0043%"),
        ];
        for (value, unit, expected) in cases {
            assert_eq!(short(value, unit), expected);
        }
    }

    #[test]
    fn axis_format_trims_zeros_and_text_format_keeps_unit() {
        assert_eq!(round(1_500_000.0, "ticks"), "1.5M");
        assert_eq!(round(200_000.0, "ns"), "200 µs");
        assert_eq!(quantity(1_500_000.0, "ticks"), "1.500M ticks");
    }

    #[test]
    fn exact_format_keeps_all_digits() {
        assert_eq!(
            exact(-9_007_199_254_740_993i64, "ns").replace(THIN_SPACE, "_"),
            "−9_007_199_254_740_993 ns"
        );
        assert_eq!(exact(1234.5, "%").replace(THIN_SPACE, "_"), "1_234.5%");
    }
}
