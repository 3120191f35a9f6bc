//! A distribution or histogram of `stats.json`, as the lines that `stats.txt` would print.

use super::values::{ValueList, parse_number};
use crate::run::names::format_bucket_name;
use serde_json::Value;

/// The fields of a node of the type `Distribution`.
struct Distribution {
    counts: Vec<f64>,
    bucket_size: f64,
    /// The smallest and the largest sample. For a histogram, the lower bounds of its first and last bucket.
    min: f64,
    max: f64,
    underflow_count: f64,
    overflow_count: f64,
    is_histogram: bool,
}

impl Distribution {
    fn parse(node: &Value) -> Option<Self> {
        let get_field = |key: &str| node[key].as_f64();
        let buckets = &node["value"];
        let bucket_count =
            buckets.as_array().map(Vec::len).or(buckets.as_object().map(|map| map.len()))?;
        let parse_count = |index: usize| {
            let bucket = buckets.get(index).or_else(|| buckets.get(index.to_string()))?;
            bucket.get("value").unwrap_or(bucket).as_f64()
        };
        let bucket_size = get_field("bin_size")?;
        let min = get_field("min")?;
        let max = get_field("max").unwrap_or(min);
        let underflow_count = get_field("underflow").unwrap_or(0.0);
        let overflow_count = get_field("overflow").unwrap_or(0.0);
        let spans_buckets = max == min + (bucket_count as f64 - 1.0) * bucket_size;
        // Only a histogram sums logarithms. That sum is null once a sample is 0.
        let has_logarithms = node.get("logs").is_some_and(|logs| logs.as_f64() != Some(0.0));
        Some(Self {
            counts: (0..bucket_count).map(parse_count).collect::<Option<_>>()?,
            bucket_size,
            min,
            max,
            underflow_count,
            overflow_count,
            is_histogram: min <= 0.0 && spans_buckets && has_logarithms,
        })
    }

    /// Returns the lower bound of the first bucket, which the file does not state. The smallest or the
    /// largest sample fixes it to within one bucket. Most distributions start at 0, so that is preferred.
    fn infer_lower_bound(&self) -> f64 {
        let last_offset = (self.counts.len() as f64 - 1.0) * self.bucket_size;
        if self.is_histogram
            || (self.min == 0.0 && self.max == last_offset && self.underflow_count == 0.0)
        {
            return self.min;
        }
        let is_filled = |&count: &f64| count > 0.0;
        let extreme = if self.underflow_count == 0.0 {
            self.counts.iter().position(is_filled).map(|index| (index, self.min))
        } else if self.overflow_count == 0.0 {
            self.counts.iter().rposition(is_filled).map(|index| (index, self.max))
        } else {
            None
        };
        let Some((index, sample)) = extreme else { return 0.0 };
        let max_bound = sample - index as f64 * self.bucket_size;
        let may_start_at_zero = (0.0..self.bucket_size).contains(&max_bound)
            && (self.underflow_count == 0.0 || self.min < 0.0);
        if may_start_at_zero { 0.0 } else { max_bound }
    }
}

impl ValueList {
    /// Adds the distribution `node`. Returns `false` if `node` is not one.
    pub(super) fn add_distribution(&mut self, path: &str, node: &Value) -> bool {
        let Some(distribution) = Distribution::parse(node) else { return false };
        let Distribution { bucket_size, underflow_count, overflow_count, .. } = distribution;
        let sample_count =
            distribution.counts.iter().sum::<f64>() + underflow_count + overflow_count;
        let mut add_line = |name: &str, value: Option<f64>| {
            if let Some(value) = value.and_then(|value| parse_number(&value.into())) {
                self.add_value(&format!("{path}::{name}"), value, node);
            }
        };
        let sum = node["sum"].as_f64();
        add_line("samples", Some(sample_count));
        add_line("mean", sum.map(|sum| sum / sample_count));
        let compute_deviation = |(sum, squares): (f64, f64)| {
            ((sample_count * squares - sum * sum) / (sample_count * (sample_count - 1.0))).sqrt()
        };
        add_line("stdev", sum.zip(node["sum_squared"].as_f64()).map(compute_deviation));
        let lower_bound = distribution.infer_lower_bound();
        for (index, &count) in distribution.counts.iter().enumerate() {
            add_line(
                &format_bucket_name(lower_bound + index as f64 * bucket_size, bucket_size),
                Some(count),
            );
        }
        if !distribution.is_histogram {
            add_line("underflows", Some(underflow_count));
            add_line("overflows", Some(overflow_count));
            add_line("min_value", Some(distribution.min));
            add_line("max_value", Some(distribution.max));
        }
        add_line("total", Some(sample_count));
        true
    }
}
