//! Reads folded stacks: `outer;inner WEIGHT`.

use super::aggregate::{Sample, SampleAggregator, SampleCounting, is_idle_comm};
use super::context::ReaderContext;
use crate::model::UNKNOWN;
use runlens_plugin_api::{Error, Result, Severity};
use std::path::Path;

/// Minimum common divisor of all weights that is taken to be a fixed sampling period.
const MIN_FIXED_PERIOD: u64 = 10_000;
/// If the median weight reaches this value, the weights are sums of varying periods.
const MIN_VARYING_PERIOD: u64 = 100_000;

/// Returns the stack, which is empty for samples that have none, and its weight.
fn parse_line(line: &str) -> Option<(&str, f64)> {
    let (stack, weight) = line.trim_end().rsplit_once([' ', '\t'])?;
    let is_number = weight.starts_with(|first: char| first.is_ascii_digit());
    let weight = weight.parse().ok().filter(|weight| is_number && *weight <= u64::MAX as f64)?;
    (!stack.ends_with(';') && !stack.starts_with('#')).then_some((stack.trim(), weight))
}

pub fn is_folded(path: &Path, lines: &[&str]) -> bool {
    let stacks: Vec<_> = lines.iter().filter_map(|line| parse_line(line)).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_extension = name.split('.').skip(1).any(|part| ["folded", "collapsed"].contains(&part));
    let has_callers = stacks.iter().any(|(stack, _)| stack.contains(';'));
    (has_callers || (has_extension && !stacks.is_empty()))
        && lines.len() - stacks.len() <= stacks.len().min(3)
}

/// Returns `true` if each line may be a stack of one frame.
pub fn is_flat(lines: &[&str]) -> bool {
    let is_stack = |line: &&str| {
        parse_line(line).is_some_and(|(frame, _)| {
            parse_line(frame).is_none() && (frame.is_empty() || frame.contains(char::is_alphabetic))
        })
    };
    lines.len() > 1 && lines.iter().all(is_stack)
}

fn compute_gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { compute_gcd(b, a % b) }
}

/// Determines whether the weights of the stacks count samples. `stackcollapse-perf.pl` sums periods.
fn infer_sample_counting(weights: &[f64]) -> SampleCounting {
    if weights.iter().any(|weight| weight.fract() != 0.0) {
        return SampleCounting::Unknown;
    }
    let mut weights: Vec<_> = weights.iter().map(|&weight| weight as u64).collect();
    weights.retain(|&weight| weight > 0);
    weights.sort_unstable();
    let divisor = weights.iter().copied().fold(0, compute_gcd);
    if divisor >= MIN_FIXED_PERIOD && weights.first() != weights.last() {
        SampleCounting::FromPeriod(divisor as f64)
    } else if weights.get(weights.len() / 2).is_some_and(|&median| median >= MIN_VARYING_PERIOD) {
        // Most stacks have few samples. The smallest weights are perf's first, short periods.
        let first_quartile = weights[weights.len() / 4].max(MIN_VARYING_PERIOD);
        SampleCounting::FromPeriod(first_quartile as f64)
    } else {
        SampleCounting::Listed
    }
}

pub fn read_samples(context: &mut ReaderContext, samples: &mut SampleAggregator) -> Result<()> {
    let event = samples.intern_event("samples");
    let mut stack = Vec::new();
    let mut weights = Vec::new();
    let mut has_two_weights = true;
    context.read_lines(context.path, |context, line_number, line, _| {
        let Some((frames, weight)) = parse_line(line) else {
            if !weights.is_empty() && !line.is_empty() && !line.starts_with('#') {
                let message = "skipped a line that does not end in a weight. Copy the file again.";
                context.add_diagnostic(Severity::Incomplete, Some(line_number), message);
            }
            return Ok(());
        };
        has_two_weights &= parse_line(frames).is_some();
        stack.clear();
        for frame in frames.rsplit(';') {
            stack.push(match frame.strip_suffix("_[k]") {
                Some(name) => samples.intern_function(name, "kernel"),
                None if frame.is_empty() => samples.intern_function(UNKNOWN, ""),
                None => samples.intern_function(frame, ""),
            });
        }
        let root = frames.split([';', '-']).next().unwrap_or(frames);
        let sample = Sample {
            weight: (weight.fract() != 0.0).then_some(weight),
            count: weight.ceil() as u64,
            is_idle_task: is_idle_comm(root).then_some(true),
            ..Sample::default()
        };
        samples.add_sample(event, sample, stack[0], &stack);
        weights.push(weight);
        Ok(())
    })?;
    if has_two_weights && !weights.is_empty() {
        return Err(Error::at(
            context.path,
            "each stack has two counts, as difffolded writes them. Compare its two input files instead.",
        ));
    }
    samples.get_event_mut(event).sample_counting = infer_sample_counting(&weights);
    Ok(())
}
