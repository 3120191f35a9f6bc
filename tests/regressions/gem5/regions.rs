//! Regions, and the parameter `dumps`.

use super::{create_sandbox, format_cpu, format_dump, read_metric, read_table};
use runlens_test_support::Sandbox;
use runlens_test_support::gem5::Simulation;

const DURATION: &str = "simulated time";

/// Writes a run with a reset after each dump. A dump is its label, its nanoseconds and its instructions.
pub fn write_run(sandbox: &Sandbox, name: &str, dumps: &[(&str, u64, u64)]) {
    let mut text = String::new();
    let mut tick = 0;
    for &(label, nanoseconds, instruction_count) in dumps {
        let window = [tick, tick + 1000 * nanoseconds];
        text += &format_dump(label, window, &format_cpu(nanoseconds, instruction_count));
        tick = window[1];
    }
    sandbox.write(&format!("{name}/stats.txt"), text);
}

/// Returns each region as `name=nanoseconds`.
fn list_regions(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let metrics = read_table(sandbox, &format!("metrics {arguments}"));
    let regions = metrics.iter().filter(|row| row["name"] == DURATION && row["scope"] != "");
    regions
        .map(|row| format!("{}={}", row["scope"].as_str().unwrap(), row["value"].as_f64().unwrap()))
        .collect()
}

#[test]
fn each_region_has_a_duration() {
    let sandbox = create_sandbox();
    assert_eq!(list_regions(&sandbox, "roi/plain"), ["dump 0=800000", "dump 1=20000000"]);
    assert_eq!(list_regions(&sandbox, "roi/accel"), ["dump 0=80000", "dump 1=22000000"]);
    let report = sandbox.run("compare roi/plain roi/accel --set dumps=0").assert_success();
    assert!(report.contains("10.00 times faster"), "{report}");
}

#[test]
fn selection_accepts_labels_numbers_and_inclusive_ranges() {
    let sandbox = create_sandbox();
    let dumps = [("boot", 1000, 100), ("ROI", 200, 2000), ("", 30, 30_000), ("", 4000, 400_000)];
    write_run(&sandbox, "run", &dumps);
    for (selection, expected) in [
        ("ROI", [200.0, 2000.0]),
        ("roi", [200.0, 2000.0]),
        ("2", [30.0, 30_000.0]),
        ("1..2", [230.0, 32_000.0]),
        ("2..", [4030.0, 430_000.0]),
        ("boot,3", [5000.0, 400_100.0]),
        ("all", [5230.0, 432_100.0]),
    ] {
        let arguments = format!("run --set dumps={selection}");
        let actual =
            [DURATION, "instructions"].map(|name| read_metric(&sandbox, &arguments, "", name));
        assert_eq!(actual, expected.map(Some), "{selection}");
    }
    assert_eq!(list_regions(&sandbox, "run --set dumps=1..2"), ["ROI=200", "dump 2=30"]);
    assert!(list_regions(&sandbox, "run --set dumps=ROI").is_empty());
    for selection in ["main", "4", "2..4", "3..1", "1,", "-1"] {
        let choices = ["from 0 to 3", "`boot`, `ROI`, `dump 2`, `dump 3`"];
        sandbox.run(&format!("report run --set dumps={selection}")).assert_status(1, &choices);
    }
}

#[test]
fn selection_of_cumulative_dumps_equals_selection_of_reset_dumps() {
    let sandbox = create_sandbox();
    let directories =
        [("reset", 1), ("mixed", 4), ("cumulative", 6)].map(|(name, dumps_per_reset)| {
            Simulation { dumps_per_reset, ..Simulation::default() }.write(&sandbox.path(name));
            name
        });
    for (selection, dump_count) in [("3", 1.0), ("2..5", 4.0), ("0,2..3,5", 4.0)] {
        let options =
            format!("--set dumps={selection} --set stat=system.cpu0.commit.numCommittedDist");
        let [reset, mixed, cumulative] = directories.map(|run| {
            let read_metric =
                |scope, name| read_metric(&sandbox, &format!("{run} {options}"), scope, name);
            assert_eq!(read_metric("root", "sim_insts"), Some(200_000.0 * dump_count), "{run}");
            let metrics = ["instructions", "IPC", "L1D miss rate", DURATION];
            let tables = ["counters", "stat"]
                .map(|table| read_table(&sandbox, &format!("{table} {run} {options}")));
            (metrics.map(|name| read_metric("", name).unwrap()), tables)
        });
        assert_eq!(reset.0[0], 200_000.0 * dump_count);
        assert!(reset == mixed && reset == cumulative, "{selection}");
    }
    let values = read_table(&sandbox, "stats reset --set dumps=3");
    assert!(!values.is_empty() && values.iter().all(|row| row["dump"] == 3));
}

#[test]
fn automatic_dumps_form_no_regions() {
    let sandbox = create_sandbox();
    write_run(&sandbox, "timer", &[("", 500, 7000), ("", 500, 9000), ("", 120, 1000)]);
    let instruction_dumps = [700, 950, 600, 880].map(|nanoseconds| ("", nanoseconds, 1_000_000));
    write_run(&sandbox, "instructions", &instruction_dumps);
    write_run(&sandbox, "switches", &[("", 700, 7000), ("", 90, 900), ("", 400, 3000)]);
    let switch = "tick=700000 1 cpu_id=0 next_pid=7 next_tgid=7 next_task=sh\n";
    sandbox.write("switches/system.workload.tasks.txt", switch);
    for run in ["timer", "instructions", "switches"] {
        assert_eq!(list_regions(&sandbox, run), [""; 0], "{run}");
    }
}

#[test]
fn remainder_at_exit_is_no_region() {
    let sandbox = create_sandbox();
    let dumps = [("", 9_000_000, 5_000_000), ("", 800_000, 700_000), ("", 300, 200)];
    write_run(&sandbox, "run", &dumps);
    assert_eq!(list_regions(&sandbox, "run"), ["dump 0=9000000", "dump 1=800000"]);
}

#[test]
fn regions_after_periodic_dumps_pair_whatever_their_count() {
    let sandbox = create_sandbox();
    for (name, period_count) in [("short", 3), ("long", 5)] {
        let mut dumps = vec![("", 9000, 5000)];
        dumps.extend((1..=period_count).map(|period| ("", 100, 1000 * period)));
        dumps.extend([("", 40, 300), ("", 700, 6000)]);
        write_run(&sandbox, name, &dumps);
        let periodic = format!("periodic dumps={}", 100 * period_count + 40);
        let expected = ["dump 0=9000", &periodic, "dump 1 after periodic dumps=700"];
        assert_eq!(list_regions(&sandbox, name), expected);
    }
}
