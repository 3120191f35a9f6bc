//! Converts the cycles of compared runs to seconds at one clock rate.
//!
//! Off-CPU time between samples lowers a run's apparent rate, and nothing raises it. The highest
//! rate of all runs is therefore the best estimate, and with it equal cycles take equal time.

use crate::model::Profile;

/// A run keeps its estimate if that is within this factor of the highest rate.
const MAX_RATE_RATIO: f64 = 1.05;

/// Converts the profiles whose rate is unknown or too low. Returns for each profile the factor
/// that converts the weights of its stacks likewise.
pub fn apply_common_rates(profiles: &mut [Profile]) -> Vec<f64> {
    let clocks: Vec<_> =
        profiles.iter().flat_map(|profile| profile.metadata.core_clocks.clone()).collect();
    let find_max_hertz = |pmu: &str| {
        let matching = clocks.iter().filter(|clock| clock.pmu == pmu);
        matching.filter_map(|clock| clock.hertz).reduce(f64::max)
    };
    profiles.iter_mut().map(|profile| apply_rates(profile, find_max_hertz).unwrap_or(1.0)).collect()
}

/// Converts `profile` at the rate that `find_max_hertz` returns for each PMU. Returns the factor
/// for the weights of its stacks, or `None` if `profile` is unchanged.
fn apply_rates(profile: &mut Profile, find_max_hertz: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let metadata = &mut profile.metadata;
    let was_timed = metadata.is_timed();
    // These runs have their estimated CPU time among their metrics, which must not be contradicted.
    if was_timed && metadata.is_hybrid() {
        return None;
    }
    let mut old_amount = 0.0;
    let mut new_seconds = 0.0;
    for clock in &metadata.core_clocks {
        old_amount += clock.cycles / clock.hertz.unwrap_or(1.0);
        new_seconds += clock.cycles / find_max_hertz(&clock.pmu)?;
    }
    if new_seconds <= 0.0 || (was_timed && old_amount <= MAX_RATE_RATIO * new_seconds) {
        return None;
    }
    for clock in &mut metadata.core_clocks {
        clock.hertz = find_max_hertz(&clock.pmu);
    }
    let factor = new_seconds / old_amount;
    profile.convert_to_seconds(factor);
    Some(if was_timed { factor } else { factor * 1e9 })
}
