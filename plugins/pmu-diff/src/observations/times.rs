//! Findings from the times alone: off-CPU time, the clock rate and kernel time.

use super::pair::{RunPair, TimeDelta};
use crate::events::{CPU_TIME, CYCLES};
use crate::run::{ELAPSED, MODE_FLOOR_NS, Run};
use runlens_plugin_api::figures::short;

/// The minimum fraction of the extra time that a finding must account for.
const MIN_EXPLAINED_FRACTION: f64 = 0.5;
/// A lower bound on the CPU utilization that converts extra CPU time to elapsed time.
const MIN_CPU_UTILIZATION: f64 = 0.25;
/// A run that used more CPUs than this on average is parallel.
const MAX_SERIAL_UTILIZATION: f64 = 1.2;
const MIN_CLOCK_RATE_RATIO: f64 = 1.02;

/// Formats two times in nanoseconds as `SECOND against FIRST`.
pub fn format_time_pair([first, second]: [f64; 2]) -> String {
    format!("{} against {}", short(second, "ns"), short(first, "ns"))
}

/// Returns a finding if CPU time does not account for most of the extra elapsed time.
pub fn describe_off_cpu_time(pair: &RunPair) -> Option<String> {
    let elapsed = pair.compute_means(Run::get_elapsed).filter(|[a, b]| *a > 0.0 && b > a)?;
    let cpu_time = pair.compute_means(Run::get_cpu_time)?;
    let utilization = [cpu_time[0] / elapsed[0], cpu_time[1] / elapsed[1]];
    // On a loaded machine, each second of CPU time costs several seconds of elapsed time.
    let cpu_fraction = (cpu_time[1] - cpu_time[0])
        / utilization[0].max(MIN_CPU_UTILIZATION)
        / (elapsed[1] - elapsed[0]);
    if cpu_fraction >= MIN_EXPLAINED_FRACTION
        || !pair.is_notable(&TimeDelta { name: ELAPSED, values: elapsed })
    {
        return None;
    }
    let slower = pair.names[1];
    let times = format!(
        "its elapsed time is {}, and its CPU time {}",
        format_time_pair(elapsed),
        format_time_pair(cpu_time)
    );
    Some(if utilization[0] > MAX_SERIAL_UTILIZATION {
        format!(
            "{slower} ran less in parallel, on {:.2} CPUs against {:.2}: {times}.",
            utilization[1], utilization[0]
        )
    } else {
        format!("{slower} spent most of its extra time waiting, off the CPU: {times}.")
    })
}

/// Returns the fraction of the extra CPU time that a lower clock rate accounts for, and the finding.
pub fn describe_lower_clock_rate(pair: &RunPair) -> Option<(f64, String)> {
    let [first_time, second_time] = pair.time_delta.filter(|delta| delta.name == CPU_TIME)?.values;
    let [first_rate, second_rate] = pair
        .compute_means(|run| run.get_cycles_in_all_modes().divide_by(&run.get_cpu_time()))
        .filter(|rates| rates.iter().all(|&rate| rate > 0.0))?;
    let fraction = second_time * (1.0 - second_rate / first_rate) / (second_time - first_time);
    let is_cause =
        fraction >= MIN_EXPLAINED_FRACTION && first_rate / second_rate > MIN_CLOCK_RATE_RATIO;
    if !is_cause {
        return None;
    }
    let fraction = fraction.min(1.0);
    let text = format!(
        "{} ran at a lower clock rate, {second_rate:.2} GHz against {first_rate:.2} GHz, which accounts for {:.0}% of the extra CPU time.",
        pair.names[1],
        100.0 * fraction
    );
    Some((fraction, text))
}

/// Returns a finding if most of the extra CPU time is system time.
pub fn describe_kernel_time(pair: &RunPair) -> Option<String> {
    let extra_ns = pair.time_delta.filter(|delta| delta.name == CPU_TIME)?.compute_difference_ns();
    let system_time = pair.compute_means(Run::get_system_time)?;
    let min_difference_ns = MODE_FLOOR_NS.max(MIN_EXPLAINED_FRACTION * extra_ns);
    (system_time[1] - system_time[0] >= min_difference_ns).then(|| {
        format!(
            "Most of the extra CPU time of {} is in the kernel: its system time is {}.",
            pair.names[1],
            format_time_pair(system_time)
        )
    })
}

pub fn describe_unexplained_time(pair: &RunPair, delta: TimeDelta) -> String {
    let (name, unit) = if delta.name == CYCLES { ("cycle count", "") } else { (delta.name, "ns") };
    let [first, second] = delta.values.map(|value| short(value, unit));
    let qualifier = if pair.runs.iter().any(|run| run.repeats.len() > 1) { "mean " } else { "" };
    let slower = pair.names[1];
    format!(
        "The {qualifier}{name} of {slower} is {second} against {first}, and no counted event explains it."
    )
}
