use super::change::compare_metrics;
use super::gate::check_limit;
use super::{Change, ChangeDirection, DurationEstimate, GateOutcome, MetricSet, Verdict};
use fastrand::Rng;
use runlens_plugin_api::{Better, Metric, MetricInfo, Number};

fn compare_runs(runs: [Vec<Metric>; 2], info: &[MetricInfo], is_exact: bool) -> Vec<Change> {
    let [a, b] = runs.map(|metrics| MetricSet::new(metrics, info.to_vec(), is_exact, "wall"));
    compare_metrics([&[a], &[b]]).changes
}

fn estimate_durations(runs: [&[f64]; 2]) -> DurationEstimate {
    let [a, b] = runs.map(|values| {
        let metrics = values.iter().map(|&value| Metric::new("wall", value, "s")).collect();
        MetricSet::new(metrics, Vec::new(), false, "wall")
    });
    compare_metrics([&[a], &[b]]).estimate.unwrap()
}

fn get_verdict(runs: [&[f64]; 2]) -> Verdict {
    estimate_durations(runs).get_verdict(None)
}

fn compute_change(values: [impl Into<Number>; 2], error: Option<f64>, is_exact: bool) -> Change {
    let create_run =
        |value| vec![Metric { error, ..Metric::new("wall", value, "ns").better(Better::Lower) }];
    compare_runs(values.map(create_run), &[], is_exact).remove(0)
}

fn create_repeats(name: &str, unit: &str, values: &[i64]) -> Vec<Metric> {
    values.iter().map(|&value| Metric::new(name, value, unit)).collect()
}

fn list_names(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| format!("{}{}", change.name, change.scope)).collect()
}

#[test]
fn large_exact_values_keep_difference_of_one() {
    let change = compute_change([1i64 << 60, (1i64 << 60) + 1], None, true);
    assert_eq!((change.difference, change.significant), (Some(Number::Int(1)), Some(true)));
    assert_eq!(change.get_direction(), ChangeDirection::Worse);
}

#[test]
fn unknown_noise_uses_size_thresholds_without_significance() {
    let [small, large] = [99.0, 90.0].map(|other| compute_change([100.0, other], None, false));
    assert_eq!(
        (small.get_direction(), large.get_direction()),
        (ChangeDirection::Neutral, ChangeDirection::Better)
    );
    assert_eq!((small.significant, large.significant), (None, None));
    let verdicts = [104.0, 106.0, 110.0, 94.0].map(|other| get_verdict([&[100.0], &[other]]));
    assert_eq!(
        verdicts,
        [Verdict::Same, Verdict::Inconclusive, Verdict::Slower, Verdict::Inconclusive]
    );
}

#[test]
fn single_measurement_borrows_variance_of_other_run() {
    let is_significant = |value| {
        compare_runs(
            [create_repeats("n", "", &[1000, 1100, 1200]), create_repeats("n", "", &[value])],
            &[],
            false,
        )[0]
        .significant
    };
    assert_eq!([is_significant(9000), is_significant(1400)], [Some(true), Some(false)]);
    assert_eq!(get_verdict([&[1.0, 1.01, 0.99], &[1.3]]), Verdict::Slower);
    assert_eq!(get_verdict([&[1.0, 1.3, 0.8], &[1.3]]), Verdict::Inconclusive);
}

#[test]
fn difference_within_stated_errors_is_not_significant() {
    assert_eq!(compute_change([100.0, 110.0], Some(5.0), false).significant, Some(false));
    assert_eq!(compute_change([100.0, 110.0], Some(1.0), false).significant, Some(true));
    assert_eq!(compute_change([100.0, 100.2], Some(0.001), false).significant, Some(false));
}

#[test]
fn missing_metric_is_null_not_zero() {
    let changes =
        compare_runs([create_repeats("a", "", &[0]), create_repeats("b", "", &[2])], &[], true);
    let actual: Vec<_> = changes
        .iter()
        .map(|change| (change.base, change.other, change.difference, change.significant))
        .collect();
    assert_eq!(
        actual,
        [(Some(0i64.into()), None, None, None), (None, Some(2i64.into()), None, None)]
    );
    assert_eq!(compute_change([0i64, 5], None, true).ratio, None);
}

#[test]
fn times_rank_by_absolute_change_ahead_of_counts_and_scopes() {
    let create_run = |values: [i64; 6]| {
        let names = [
            ("same", "", "ns"),
            ("count", "", ""),
            ("wait", "T1", "ns"),
            ("wait", "", "ns"),
            ("wall", "", "ns"),
            ("cpu", "", "ms"),
        ];
        let create_metric =
            |(&(name, scope, unit), value)| Metric::new(name, value, unit).scope(scope);
        names.iter().zip(values).map(create_metric).collect()
    };
    let changes = compare_runs(
        [[5, 1, 0, 1000, 100, 1], [5, 90, 900, 1500, 101, 2]].map(create_run),
        &[],
        true,
    );
    assert_eq!(list_names(&changes), ["wall", "cpu", "wait", "count", "same", "waitT1"]);
}

#[test]
fn floor_ranks_changes_from_zero_by_magnitude() {
    let events = [("few", 0.0, 0.04), ("tripled", 1e6, 3e6), ("million", 0.0, 1e6)];
    let create_run =
        |side: usize| events.map(|(name, a, b)| Metric::new(name, [a, b][side], "")).into();
    let info = events.map(|(name, ..)| {
        let mut info = MetricInfo::new(name);
        info.floor = Some(100.0);
        info
    });
    let changes = compare_runs([0, 1].map(create_run), &info, true);
    assert_eq!(list_names(&changes), ["million", "tripled", "few"]);
    assert_eq!(Vec::from_iter(changes.iter().map(Change::is_notable)), [true, true, false]);
}

#[test]
fn small_counts_and_doubtful_values_are_not_significant() {
    let create_runs =
        |other: i64| [10, other].map(|mean| create_repeats("n", "", &[mean, mean + 1, mean, mean]));
    assert_eq!(compare_runs(create_runs(60), &[], false)[0].significant, Some(false));
    assert_eq!(compare_runs(create_runs(600), &[], false)[0].significant, Some(true));
    let mut info = MetricInfo::new("n");
    info.is_doubtful = true;
    assert_eq!(compare_runs(create_runs(600), &[info], false)[0].significant, None);
}

fn sample_normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// Compares two runs with a wall time and 2,000 counts, whose noise is normal, log-normal or
/// heavy-tailed.
fn simulate_comparison(random: &mut Rng, repeats: [usize; 2], slowdown: f64) -> Vec<Change> {
    let mut runs = [Vec::new(), Vec::new()];
    for event in 0..2000 {
        let name = event.to_string();
        let size = 10f64.powf(9.0 * random.f64());
        let spread = 10f64.powf(-2.0 + 1.7 * random.f64());
        for side in [0, 1].into_iter().flat_map(|side| std::iter::repeat_n(side, repeats[side])) {
            let factor = match event % 3 {
                0 => 1.0 + 0.5 * spread * sample_normal(random),
                1 => (spread * sample_normal(random)).exp(),
                _ => {
                    1.0 + spread
                        * sample_normal(random).abs()
                        * if random.u8(..10) == 0 { 20.0 } else { 1.0 }
                }
            };
            runs[side].push(Metric::new(&name, (size * factor) as i64, ""));
        }
    }
    for (side, mean) in [1e9, 1e9 * slowdown].into_iter().enumerate() {
        let create_wall_time =
            |_| Metric::new("wall", mean * (1.0 + 0.01 * sample_normal(random)), "ns");
        runs[side].extend((0..repeats[side]).map(create_wall_time));
    }
    compare_runs(runs, &[], false)
}

#[test]
fn false_positive_rate_is_at_most_5_percent() {
    use rayon::prelude::*;
    const COMPARISON_COUNT: u64 = 200;
    for repeats in [[2, 2], [3, 3], [10, 10], [3, 10]] {
        let has_false_positive = |seed: &u64| {
            simulate_comparison(&mut Rng::with_seed(*seed), repeats, 1.0)
                .iter()
                .any(Change::is_notable)
        };
        let false_positive_count =
            (0..COMPARISON_COUNT).into_par_iter().filter(has_false_positive).count() as u64;
        assert!(
            false_positive_count * 20 <= COMPARISON_COUNT,
            "{false_positive_count} of {COMPARISON_COUNT} with {repeats:?} repeats"
        );
    }
}

#[test]
fn slowdown_of_5_percent_is_detected_among_2000_counts() {
    for seed in 0..10 {
        let changes = simulate_comparison(&mut Rng::with_seed(seed), [5, 5], 1.05);
        assert!(changes[0].is_notable() && changes[0].has_increased(), "seed {seed}");
    }
}

const TRIAL_COUNT: u64 = 2000;

/// Returns durations with 5% noise. With `has_outliers`, one in ten is up to three times as long.
fn draw_durations(random: &mut Rng, count: usize, scale: f64, has_outliers: bool) -> Vec<f64> {
    let draw = |_| {
        let factor =
            if has_outliers && random.u8(..10) == 0 { 1.0 + 2.0 * random.f64() } else { 1.0 };
        scale * factor * (1.0 + 0.05 * sample_normal(random))
    };
    (0..count).map(draw).collect()
}

/// Returns the fraction of seeded trials whose estimate satisfies `predicate`.
fn measure_rate(
    counts: [usize; 2],
    slowdown: f64,
    has_outliers: bool,
    predicate: impl Fn(&DurationEstimate) -> bool,
) -> f64 {
    let matches = (0..TRIAL_COUNT).filter(|&seed| {
        let mut random = Rng::with_seed(seed);
        let baseline = draw_durations(&mut random, counts[0], 1.0, has_outliers);
        let candidate = draw_durations(&mut random, counts[1], slowdown, has_outliers);
        predicate(&estimate_durations([&baseline, &candidate]))
    });
    let rate = matches.count() as f64 / TRIAL_COUNT as f64;
    println!("{counts:?} repeats, slowdown {slowdown}, outliers {has_outliers}: {rate}");
    rate
}

#[test]
fn gate_rarely_passes_20_percent_slowdown() {
    for count in [2, 3, 5] {
        let rate = measure_rate([count; 2], 1.2, false, |estimate| {
            check_limit(estimate, 5.0) == GateOutcome::Passed
        });
        assert!(rate <= 0.05, "{rate} with {count} repeats");
    }
}

#[test]
fn identical_runs_rarely_fail_gate_or_differ() {
    for counts in [[2, 2], [3, 3], [4, 4], [5, 5], [10, 10], [3, 10], [1, 5]] {
        let failure_rate = measure_rate(counts, 1.0, false, |estimate| {
            check_limit(estimate, 5.0) == GateOutcome::Failed
        });
        let false_positive_rate =
            measure_rate(counts, 1.0, false, |estimate| estimate.get_verdict(None).is_different());
        assert!(
            failure_rate <= 0.01 && false_positive_rate <= 0.03,
            "{failure_rate}, {false_positive_rate} with {counts:?}"
        );
    }
    for count in [2, 3, 5, 10] {
        let false_positive_rate = measure_rate([count; 2], 1.0, true, |estimate| {
            estimate.get_verdict(None).is_different()
        });
        assert!(
            false_positive_rate <= 0.03,
            "{false_positive_rate} with outliers among {count} repeats"
        );
    }
}

#[test]
fn slower_repeat_never_turns_failure_into_pass() {
    for seed in 0..TRIAL_COUNT {
        let mut random = Rng::with_seed(seed);
        let counts = [random.usize(1..12), random.usize(1..12)];
        let slowdown = 0.9 + 0.5 * random.f64();
        let baseline = draw_durations(&mut random, counts[0], 1.0, true);
        let mut candidate = draw_durations(&mut random, counts[1], slowdown, true);
        let before = check_limit(&estimate_durations([&baseline, &candidate]), 5.0);
        candidate[random.usize(..counts[1])] *= 1.0 + 10.0 * random.f64();
        let after = check_limit(&estimate_durations([&baseline, &candidate]), 5.0);
        assert!(before == GateOutcome::Passed || after != GateOutcome::Passed, "seed {seed}");
        if counts[0].min(counts[1]) >= 5 {
            assert!(after >= before, "seed {seed}");
        }
    }
}

#[test]
fn slow_outlier_does_not_hide_clear_slowdown() {
    let baseline = [1.0, 1.01, 0.99, 1.02, 1.0, 0.98];
    for count in 3..=baseline.len() {
        let mut candidate: Vec<_> = baseline[..count].iter().map(|value| 1.5 * value).collect();
        candidate[1] = 30.0;
        let estimate = estimate_durations([&baseline[..count], &candidate]);
        assert_eq!(check_limit(&estimate, 5.0), GateOutcome::Failed, "{count} repeats");
    }
}

#[test]
fn swapping_runs_mirrors_verdict_and_equal_runs_are_same() {
    for seed in 0..TRIAL_COUNT {
        let mut random = Rng::with_seed(seed);
        let [a, b] = [1.0, 1.0 + 0.3 * random.f64()].map(|scale| {
            let count = random.usize(1..8);
            draw_durations(&mut random, count, scale, true)
        });
        let expected = match get_verdict([&a, &b]) {
            Verdict::Slower => Verdict::Faster,
            Verdict::Faster => Verdict::Slower,
            verdict => verdict,
        };
        assert_eq!(get_verdict([&b, &a]), expected, "seed {seed}");
        assert_eq!(get_verdict([&a, &a]), Verdict::Same, "seed {seed}");
    }
}

#[test]
fn recommended_repeat_count_settles_inconclusive_verdict() {
    let estimate = estimate_durations([&[0.95, 1.0, 1.05], &[1.026, 1.08, 1.134]]);
    assert_eq!(estimate.get_verdict(None), Verdict::Inconclusive);
    let count = estimate.estimate_repeat_count(1.0) as usize;
    let power = measure_rate([count; 2], 1.08, false, |estimate| {
        estimate.get_verdict(None) == Verdict::Slower
    });
    assert!((0.7..0.95).contains(&power), "{power} with {count} repeats");
}
