//! The number of cores at which a sweep's time stops falling.

use super::axes::Axis;
use super::points::{Point, SeedGroup};
use rayon::prelude::*;
use runlens_plugin_api::figures::{counted, short};
use runlens_plugin_api::{Number, Result};

/// Minimum relative gain in run time for which additional cores count as useful.
const MIN_GAIN: f64 = 0.05;
const MAX_DESCRIPTION_COUNT: usize = 4;

/// Simulates points between those of the sweep.
pub struct PointSimulator<'a> {
    pub thread_count: usize,
    pub simulate: &'a (dyn Fn(Vec<Number>) -> Result<Point> + Sync),
}

impl PointSimulator<'_> {
    /// Returns the mean time of `group`'s seeds with `core_count` on axis `core_axis`.
    fn measure_time(&self, group: &SeedGroup, core_axis: usize, core_count: usize) -> Result<f64> {
        let measure_point = |point: &Point| {
            let mut values = point.values.clone();
            values[core_axis] = Number::Int(core_count as i64);
            Ok((self.simulate)(values)?.get_time())
        };
        let times = group.points.par_iter().map(measure_point).collect::<Result<Vec<_>>>()?;
        Ok(times.iter().sum::<f64>() / times.len() as f64)
    }
}

/// Returns one description for each of the first `MAX_DESCRIPTION_COUNT` values of the other axis.
pub fn describe_knees(
    varied_axes: &[Axis],
    groups: &[SeedGroup],
    simulator: &PointSimulator,
) -> Result<Vec<String>> {
    let is_core_axis = |axis: &Axis| axis.param.name == "cores" && axis.values.len() > 1;
    let Some(core_axis) = varied_axes.iter().position(is_core_axis) else { return Ok(Vec::new()) };
    let Some(other_axis) = varied_axes.get(1 - core_axis) else {
        return Ok(vec![describe_knee(&Vec::from_iter(groups), core_axis, "", simulator)?]);
    };
    let mut descriptions = Vec::new();
    for &value in other_axis.values.iter().take(MAX_DESCRIPTION_COUNT) {
        let curve: Vec<_> =
            groups.iter().filter(|group| group.points[0].values[1 - core_axis] == value).collect();
        let condition = format!(" with {}", other_axis.format_setting(value));
        descriptions.push(describe_knee(&curve, core_axis, &condition, simulator)?);
    }
    Ok(descriptions)
}

fn describe_knee(
    curve: &[&SeedGroup],
    core_axis: usize,
    condition: &str,
    simulator: &PointSimulator,
) -> Result<String> {
    let get_core_count = |index: usize| curve[index].points[0].values[core_axis].as_f64() as usize;
    let best_time = curve.iter().map(|group| group.get_mean_time()).fold(f64::MAX, f64::min);
    let max_time = best_time * (1.0 + MIN_GAIN);
    let knee = curve.iter().position(|group| group.get_mean_time() <= max_time).unwrap_or(0);
    let mut core_count = get_core_count(knee);
    let mut time = curve[knee].get_mean_time();

    // Cores beyond one for each thread stay idle, so the sweep has stepped over the knee: bisect.
    if core_count > simulator.thread_count {
        let mut insufficient_count = knee.checked_sub(1).map_or(0, get_core_count);
        while insufficient_count + 1 < core_count {
            let is_thread_count_between =
                (insufficient_count + 1..core_count).contains(&simulator.thread_count);
            let candidate = if is_thread_count_between {
                simulator.thread_count
            } else {
                insufficient_count.midpoint(core_count)
            };
            let candidate_time = simulator.measure_time(curve[knee], core_axis, candidate)?;
            if candidate_time <= max_time {
                core_count = candidate;
                time = candidate_time;
            } else {
                insufficient_count = candidate;
            }
        }
    }

    let cores = counted(core_count, "core");
    let speedup = format!(
        "{} times as fast as {}",
        short(curve[0].get_mean_time() / time.max(1.0), ""),
        counted(get_core_count(0), "core")
    );
    Ok(if knee == 0 {
        format!("More cores do not help{condition}: beyond {cores} they gain under 5%.")
    } else if knee + 1 == curve.len() && get_core_count(knee) < simulator.thread_count {
        format!("More cores still help at {cores}{condition}, which are {speedup}.")
    } else {
        format!(
            "More cores stop helping at {cores}{condition}, which are {speedup}. Any more gain \
             under 5%."
        )
    })
}
