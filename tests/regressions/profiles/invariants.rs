//! Properties of comparisons, on seeded random profiles.

use super::*;
use std::collections::BTreeMap;

const CASE_COUNT: u64 = 8;
const FUNCTIONS: [&str; 5] =
    ["parse", "solve", "emit", "gomp_barrier_wait_end", "pthread_mutex_lock"];

/// Writes a profile of up to six threads that run and sleep. Returns each function's CPU time.
fn write_random_profile(
    sandbox: &Sandbox,
    name: &str,
    random: &mut fastrand::Rng,
) -> BTreeMap<&'static str, f64> {
    let mut script = ScriptBuilder::default();
    let mut cpu_times = BTreeMap::new();
    for thread in 1..=random.u32(1..=6) {
        let mut time = random.u64(0..200);
        for _ in 0..random.u32(1..6) {
            let function = FUNCTIONS[random.usize(..FUNCTIONS.len())];
            let length = random.u64(2..150);
            script.add_samples(thread, function, time..time + length);
            *cpu_times.entry(function).or_default() += length as f64 / 1e3;
            time += length + random.u64(0..2) * random.u64(0..100);
        }
    }
    sandbox.write(name, script.format());
    cpu_times
}

#[test]
fn function_has_one_cpu_time_in_every_table_and_sentence() {
    let sandbox = create_sandbox();
    for seed in 0..CASE_COUNT {
        let mut random = fastrand::Rng::with_seed(seed);
        let names = [format!("a{seed}"), format!("b{seed}")];
        let cpu_times =
            names.each_ref().map(|name| write_random_profile(&sandbox, name, &mut random));
        let get_expected = |function: &str| {
            cpu_times.each_ref().map(|times| times.get(function).copied().unwrap_or(0.0))
        };
        for row in read_table(&sandbox, &format!("side_by_side {}", names.join(" "))) {
            let [before, after] = get_expected(row["function"].as_str().unwrap());
            assert_close(row["total_A"].as_f64().unwrap_or(0.0), before);
            assert_close(row["total_B"].as_f64().unwrap_or(0.0), after);
            assert_close(row["change_B"].as_f64().unwrap(), after - before);
        }
        let comparison = compare_runs(&sandbox, &names.join(" "));
        let changes = comparison["changes"].as_array().unwrap();
        for change in changes.iter().filter(|change| change["scope"] != "") {
            let [before, after] = get_expected(change["scope"].as_str().unwrap());
            assert_close(change["difference"].as_f64().unwrap(), after - before);
        }
        let busiest = changes.iter().find(|change| change["name"] == "time of the busiest thread");
        for side in ["base", "other"] {
            assert!(
                busiest.unwrap()[side].as_f64().unwrap()
                    <= changes[0][side].as_f64().unwrap() + 1e-9
            );
        }
        for finding in comparison["findings"].as_array().unwrap() {
            assert!(finding["share"].as_f64().is_none_or(|share| (0.0..=1.0).contains(&share)));
            if let Some(function) =
                finding["topic"].as_str().filter(|topic| FUNCTIONS.contains(topic))
            {
                let [before, after] = get_expected(function)
                    .map(|time| runlens_plugin_api::figures::rough(time, "s"));
                assert_contains(
                    finding["text"].as_str().unwrap(),
                    &format!("takes {after} against {before}"),
                );
            }
        }
    }
}

#[test]
fn report_has_no_percentage_over_100() {
    let sandbox = create_sandbox();
    let percentage = regex::Regex::new(r"([\d.]+)%").unwrap();
    for seed in 0..CASE_COUNT {
        let name = format!("run{seed}");
        write_random_profile(&sandbox, &name, &mut fastrand::Rng::with_seed(seed));
        let report = sandbox.run(&format!("report {name}")).assert_success();
        let values =
            percentage.captures_iter(&report).map(|capture| capture[1].parse::<f64>().unwrap());
        assert!(values.reduce(f64::max).unwrap() <= 100.0, "{report}");
    }
}

#[test]
fn profile_compared_with_itself_is_same_and_has_no_cause() {
    let sandbox = create_sandbox();
    for seed in 0..CASE_COUNT {
        let names = [format!("a{seed}"), format!("b{seed}")];
        for name in &names {
            write_random_profile(&sandbox, name, &mut fastrand::Rng::with_seed(seed));
        }
        let comparison = compare_runs(&sandbox, &names.join(" "));
        assert_eq!(comparison["verdict"], "same");
        let mut findings = comparison["findings"].as_array().unwrap().iter();
        assert!(findings.all(|finding| finding["bearing"] == "remark"), "{comparison:#}");
        assert_contains(&join_findings(&comparison), "No function differs");
    }
}
