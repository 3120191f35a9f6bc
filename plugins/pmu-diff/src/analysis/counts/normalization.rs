//! Divides counts by the quantity that the parameter `per` selects.

use crate::events::{CYCLES, INSTRUCTIONS};
use crate::run::{RepeatValues, Run};
use runlens_plugin_api::{Error, Result};

pub const CHOICES: [(&str, &str); 5] = [
    ("run", "In total"),
    ("instruction", "Per instruction"),
    ("cycle", "Per cycle"),
    ("second", "Per second"),
    ("thread", "Per thread"),
];

pub struct Normalization {
    /// The divisor and its unit suffix, such as `per thread`. `None` for totals.
    divisor: Option<(RepeatValues, String)>,
    /// For example `in total` or `per thread, of 8`.
    pub description: String,
}

/// Returns the first of: `requested_count` unless it is 0, the count in the file, and the count in
/// `run_name`.
pub fn resolve_thread_count(requested_count: u32, run: &Run, run_name: &str) -> Option<u32> {
    if requested_count > 0 {
        return Some(requested_count);
    }
    run.repeats[0].thread_count.or_else(|| parse_thread_count(run_name)).filter(|&count| count > 0)
}

/// Parses a name such as `thread8`, `8threads` or `bench_t8`.
fn parse_thread_count(run_name: &str) -> Option<u32> {
    run_name.to_lowercase().rsplit(|c: char| !c.is_ascii_alphanumeric()).find_map(|word| {
        let digits = ["threads", "thread", "t"]
            .into_iter()
            .find_map(|affix| word.strip_prefix(affix).or(word.strip_suffix(affix)));
        digits?.parse().ok()
    })
}

impl Normalization {
    pub fn new(per: &str, run: &Run, thread_count: Option<u32>, run_name: &str) -> Result<Self> {
        let mut description = format!("per {per}");
        let (divisor, requirement) = match per {
            "instruction" => {
                (run.find_by_topic(INSTRUCTIONS), "a count of instructions. Add that event")
            }
            "cycle" => (run.find_by_topic(CYCLES), "a count of cycles. Add that event"),
            "second" => (
                run.get_counting_time().scale(1e-9),
                "the elapsed time. Add the event `duration_time`",
            ),
            "thread" => {
                let mut divisor = RepeatValues::default();
                if let Some(count) = thread_count {
                    description = format!("per thread, of {count}");
                    divisor =
                        run.repeats.iter().map(|row| (row.repeat, f64::from(count))).collect();
                }
                (divisor, "the number of threads. Set the parameter `threads`")
            }
            _ => return Ok(Self { divisor: None, description: "in total".into() }),
        };
        if divisor.mean().is_none_or(|mean| mean <= 0.0) {
            return Err(Error::new(format!(
                "{run_name}: `per={per}` requires {requirement}, or choose another value of `per`."
            )));
        }
        Ok(Self { divisor: Some((divisor, format!("per {per}"))), description })
    }

    pub fn format_unit(&self, unit: &str) -> String {
        match &self.divisor {
            Some((_, suffix)) => format!("{unit} {suffix}").trim_start().into(),
            None => unit.into(),
        }
    }

    pub fn normalize_values(&self, values: &RepeatValues) -> RepeatValues {
        match &self.divisor {
            Some((divisor, _)) => values.divide_by(divisor),
            None => values.clone(),
        }
    }

    /// Returns the normalized value of a count of 1.
    pub fn compute_scale(&self) -> f64 {
        self.divisor.as_ref().and_then(|(divisor, _)| divisor.mean()).unwrap_or(1.0).recip()
    }
}
