//! The axes of a sweep, and their syntax: `cores=1..8,sched_quantum=1M..64M:x4`.

use crate::options;
use runlens_plugin_api::{Error, Number, Param, ParamKind, Result, figures};

pub const SEED_PARAM: &str = "sched_random_initial_layout";
const MAX_POINT_COUNT: usize = 10_000;
/// Numeric parameters that affect only the text report.
const REPORT_ONLY_PARAMS: [&str; 2] = ["verbose", "schedule_stats_print_every"];

pub struct Axis {
    pub param: Param,
    /// Sorted, without duplicates, and never empty.
    pub values: Vec<Number>,
}

/// The values `first * factor^n + step * n` that do not exceed `last`.
struct ValueRange {
    first: f64,
    last: f64,
    factor: f64,
    step: f64,
}

/// Returns the axes of `spec` in their order, except that the seed axis comes last.
pub fn parse_axes(spec: &str) -> Result<Vec<Axis>> {
    let mut axes = Vec::<Axis>::new();
    for term in spec.split([',', ';']).map(str::trim).filter(|term| !term.is_empty()) {
        let values = match term.split_once('=') {
            Some((name, values)) => {
                let param = find_sweepable_param(name.trim())?;
                if axes.iter().any(|axis| axis.param.name == param.name) {
                    return Err(Error::new(format!("the sweep names `{}` twice", param.name)));
                }
                axes.push(Axis { param, values: Vec::new() });
                values
            }
            None => term,
        };
        let Some(axis) = axes.last_mut() else {
            return Err(Error::new(format!(
                "a sweep begins with a parameter, as in cores=1..8, but found `{term}`"
            )));
        };
        axis.add_values(values)?;
    }
    axes.sort_by_key(Axis::is_seed);
    validate_axes(&axes)?;
    Ok(axes)
}

fn validate_axes(axes: &[Axis]) -> Result<()> {
    if axes.is_empty() {
        return Err(Error::new(
            "the sweep has no parameters. Add, for example, --set sweep=cores=1..8.",
        ));
    }
    let varied_count = axes.iter().filter(|axis| !axis.is_seed()).count();
    if varied_count > 2 {
        return Err(Error::new(format!(
            "a sweep takes one or two parameters besides the layout seed, but found {varied_count}"
        )));
    }
    if count_points(axes) > MAX_POINT_COUNT {
        return Err(too_many_points_error());
    }
    Ok(())
}

pub fn count_points(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.values.len()).product()
}

/// Returns the value on each axis of point `index`. The last axis changes fastest.
pub fn get_point_values(axes: &[Axis], mut index: usize) -> Vec<Number> {
    let mut values = Vec::new();
    for axis in axes.iter().rev() {
        values.insert(0, axis.values[index % axis.values.len()]);
        index /= axis.values.len();
    }
    values
}

/// Returns the axes to plot, and the number of seeds that each of their points is averaged over.
/// A seed axis is plotted only if it is the only axis.
pub fn split_seed_axis(axes: &[Axis]) -> (&[Axis], usize) {
    match axes {
        [varied_axes @ .., last] if last.is_seed() && !varied_axes.is_empty() => {
            (varied_axes, last.values.len())
        }
        _ => (axes, 1),
    }
}

fn too_many_points_error() -> Error {
    Error::new(format!(
        "a sweep may have {MAX_POINT_COUNT} points. Give its ranges a step, as in 100..900:200, or \
         a factor, as in 1k..1G:x4."
    ))
}

fn find_sweepable_param(name: &str) -> Result<Param> {
    let mut params = options::build_params();
    params.retain(|param| matches!(param.kind, ParamKind::Int { .. } | ParamKind::Real { .. }));
    params.retain(|param| !REPORT_ONLY_PARAMS.contains(&&*param.name));
    let full_name = if name.eq_ignore_ascii_case("seed") { SEED_PARAM } else { name };
    if let Some(param) = params.iter().find(|param| param.name.eq_ignore_ascii_case(full_name)) {
        return Ok(param.clone());
    }
    let names = Vec::from_iter(params.iter().map(|param| &*param.name)).join(", ");
    Err(Error::new(format!("`{name}` cannot be swept. These can: {names}.")))
}

impl Axis {
    pub fn is_seed(&self) -> bool {
        self.param.name == SEED_PARAM
    }

    /// Returns `value` with its parameter, as in `4 cores` or `sched_quantum=1000`.
    pub fn format_setting(&self, value: Number) -> String {
        match (&*self.param.name, value) {
            ("cores", Number::Int(core_count)) => figures::counted(core_count as usize, "core"),
            (name, _) => format!("{name}={value}"),
        }
    }

    /// Adds the single value or the range in `text`.
    fn add_values(&mut self, text: &str) -> Result<()> {
        let name = &self.param.name;
        let (min, max) = match self.param.kind {
            ParamKind::Int { min, max } => (min as f64, max as f64),
            ParamKind::Real { min, max } => (min, max),
            _ => return Ok(()),
        };
        let is_integer = matches!(self.param.kind, ParamKind::Int { .. });
        let expected = if is_integer { "integers" } else { "numbers" };
        let invalid_values_error = || {
            Error::new(format!(
                "in the sweep, `{name}` takes {expected} from {min} to {max}, not `{text}`. Write \
                 them as 1,2,4 or 1..8 or 2..16:2 or 1..64:x2."
            ))
        };
        let range = ValueRange::parse(text)
            .filter(|range| range.first >= min && range.last <= max)
            .ok_or_else(invalid_values_error)?;
        for index in 0.. {
            let value = range.compute_value(index)?;
            if value > range.last {
                break;
            }
            if index as usize > MAX_POINT_COUNT {
                return Err(too_many_points_error());
            }
            // Only the later values of a geometric range are rounded to integers.
            if is_integer && value.fract() != 0.0 && (range.factor == 1.0 || index == 0) {
                return Err(invalid_values_error());
            }
            if self.is_seed() && value == 0.0 {
                return Err(Error::new(
                    "the layout seed 0 comes from the clock, and cannot be swept. Begin at 1.",
                ));
            }
            let value =
                if is_integer { Number::Int(value.round() as i64) } else { Number::Real(value) };
            self.values.push(value);
        }
        self.values.sort_by(|a, b| a.as_f64().total_cmp(&b.as_f64()));
        self.values.dedup();
        if self.values.len() > MAX_POINT_COUNT { Err(too_many_points_error()) } else { Ok(()) }
    }
}

impl ValueRange {
    /// Parses `value`, `first..last`, `first..last:step` or `first..last:xfactor`. Returns `None`
    /// if `text` is malformed or the values do not increase.
    fn parse(text: &str) -> Option<Self> {
        let (bounds, increment) = text.split_once(':').unwrap_or((text, "1"));
        let (first, last) = bounds.split_once("..").unwrap_or((bounds, bounds));
        let first = parse_number(first)?;
        let last = parse_number(last)?;
        let (factor, step) = match increment.trim().strip_prefix(['x', 'X', '*', '×']) {
            Some(factor) => (parse_number(factor)?, 0.0),
            None => (1.0, parse_number(increment)?),
        };
        if first > last || first * factor + step <= first {
            return None;
        }
        Some(Self { first, last, factor, step })
    }

    fn compute_value(&self, index: i32) -> Result<f64> {
        let value = self.first * self.factor.powi(index) + self.step * f64::from(index);
        // Rounding to 12 significant digits removes the floating-point error of steps such as 0.1.
        Ok(if value.fract() == 0.0 { value } else { format!("{value:.11e}").parse()? })
    }
}

fn parse_number(text: &str) -> Option<f64> {
    figures::parse(&text.replace([' ', '_'], ""), "").filter(|number| number.is_finite())
}

#[cfg(test)]
mod tests {
    fn expand_spec(text: &str) -> String {
        let format_axis = |axis: &super::Axis| {
            Vec::from_iter(axis.values.iter().map(|value| value.to_string())).join(" ")
        };
        super::parse_axes(text).map_or_else(
            |error| error.to_string(),
            |axes| Vec::from_iter(axes.iter().map(format_axis)).join("; "),
        )
    }

    #[test]
    fn parse_axes_expands_ranges_and_puts_seed_last() {
        assert_eq!(expand_spec("seed=1..2, Cores = 8,1..3"), "1 2 3 8; 1 2");
        assert_eq!(expand_spec("sched_quantum=1k..16k:x4,cores=2..7:2"), "1000 4000 16000; 2 4 6");
        assert_eq!(expand_spec("sched_block_scale=0.1..0.3:0.1"), "0.1 0.2 0.3");
    }

    #[test]
    fn parse_axes_rejects_invalid_values() {
        for text in [
            "0..4", "4..1", "1..5000", "1.5", "1..4:0", "1..4:x1", "1..4:0.5", "many", "", "nan",
            "1..inf",
        ] {
            assert!(
                expand_spec(&format!("cores={text}")).contains("integers from 1 to 4096"),
                "{text}"
            );
        }
        assert!(expand_spec("sched_quantum=1..1G").contains("may have 10000 points"));
        assert!(expand_spec("cores=1..200,seed=1..200").contains("may have 10000 points"));
        assert!(expand_spec("preset=1").contains("cannot be swept. These can: cores, "));
    }
}
