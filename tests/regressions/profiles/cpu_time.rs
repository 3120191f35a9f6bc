//! The CPU time of functions, and the causes derived from it.

use super::*;

#[test]
fn off_cpu_time_does_not_inflate_cycles() {
    let sandbox = create_sandbox();
    let rows = read_table(&sandbox, "side_by_side cycles_busy.txt.gz cycles_sleepy.txt.gz");
    for (column, expected) in [("total_A", 0.5), ("total_B", 0.5), ("change_B", 0.0)] {
        assert_close(get_cell(&rows, "work", column), expected);
    }
    assert_contains(
        &sandbox.run("report cycles_sleepy.txt.gz").assert_success(),
        "clock rate is unknown",
    );
    let report = sandbox.run("report cycles-seconds/run.txt").assert_success();
    assert_contains(&report, "16.00 ms  hash");
    assert_contains(&report, "estimates from cycles, at 2.00 GHz");
}

#[test]
fn compared_runs_share_the_highest_clock_rate() {
    let sandbox = create_sandbox();
    for (name, interval) in [("busy", 1), ("sleepy", 2)] {
        let mut script = ScriptBuilder::default();
        script.add_samples(1, "work", (0..300).map(|index| index * interval));
        sandbox.write(name, script.format_event("4000000 cycles"));
    }
    assert_close(
        get_cell(&read_table(&sandbox, "side_by_side busy sleepy"), "work", "total_B"),
        0.3,
    );
    let comparison = compare_runs(&sandbox, "busy sleepy");
    assert_not_contains(&join_findings(&comparison), "work adds");
    let mut changes = comparison["changes"].as_array().unwrap().iter();
    assert!(changes.all(|change| change["scope"] != "work" || change["difference"] == 0.0));
}

#[test]
fn hybrid_core_types_merge_with_separate_clock_rates() {
    let sandbox = create_sandbox();
    let findings = join_findings(&compare_runs(&sandbox, "hybrid_old.txt.gz hybrid_new.txt.gz"));
    assert_contains(&findings, "solve adds 150 ms of CPU time: it takes 550 ms against 400 ms");
    let rows = read_table(&sandbox, "functions hybrid_two_threads.txt.gz");
    assert_close(get_cell(&rows, "on_big", "coverage_pct"), 50.0);
    assert_close(get_cell(&rows, "on_small", "coverage_pct"), 50.0);
    let rows = read_table(&sandbox, "functions hybrid/run.txt");
    assert_close(get_cell(&rows, "parse", "total"), 1.0);
    assert_close(get_cell(&rows, "compress", "total"), 0.9);
    let rows = read_table(&sandbox, "functions hybrid/run.txt --set event=cpu_atom/cycles/P");
    assert_close(get_cell(&rows, "compress", "coverage_pct"), 100.0);
}

#[test]
fn user_only_remainder_is_kernel_or_off_cpu() {
    let report = create_sandbox().run("report user_only.txt.gz").assert_success();
    assert_contains(&report, "890 ms (90% of the wall time) is kernel or off-CPU time");
    assert_not_contains(&report, "off the CPU");
}

#[test]
fn idle_samples_are_not_work() {
    let sandbox = create_sandbox();
    let findings =
        join_findings(&compare_runs(&sandbox, "all_cpus_old.txt.gz all_cpus_new.txt.gz"));
    assert_contains(&findings, "work adds 500 ms");
    assert_not_contains(&findings, "kernel");
    let rows = read_table(&sandbox, "functions idle-task/run.txt");
    assert_eq!((rows.len(), get_cell(&rows, "work", "coverage_pct")), (1, 100.0));
}

#[test]
fn lost_and_throttled_samples_warn_and_are_not_off_cpu_time() {
    let sandbox = create_sandbox();
    for (file, warning) in
        [("lost_samples.data", "lost 600 samples"), ("throttled.data", "throttled")]
    {
        let report = sandbox.run(&format!("report {file}")).assert_status(0, &[warning]).stdout;
        assert_not_contains(&report, "off the CPU");
        let comparison = compare_runs(&sandbox, &format!("tail_old.data {file}"));
        assert_not_contains(&join_findings(&comparison), "off the CPU");
    }
}

#[test]
fn sequential_processes_are_not_parallel_workers() {
    let comparison =
        compare_runs(&create_sandbox(), "serial-processes/slow.txt serial-processes/fast.txt");
    let findings = join_findings(&comparison);
    assert_contains(&findings, "The largest part of the difference is in decode.");
    assert_contains(&findings, "decode saves 19 s of CPU time");
    assert_not_contains(&findings, "off the CPU");
    assert_not_contains(&findings, "speed-up");
}

#[test]
fn helper_threads_do_not_change_the_time_of_other_functions() {
    let sandbox = create_sandbox();
    for (name, length, helper_count) in [("a", 1000, 3), ("b", 1600, 1)] {
        let mut script = ScriptBuilder::default();
        script.add_samples(1, "parse", 0..400);
        script.add_samples(1, "render", 400..length);
        for helper in 0..helper_count {
            script.add_samples(2 + helper, "collect", (0..length).step_by(12));
        }
        sandbox.write(name, script.format());
    }
    let findings = join_findings(&compare_runs(&sandbox, "a b"));
    assert_contains(&findings, "The largest part of the difference is in render.");
    assert_contains(&findings, "render adds 600 ms of CPU time: it takes 1.2 s against 600 ms");
    for phrase in ["parse", "speed-up", "off the CPU", "imbalance", "serial"] {
        assert_not_contains(&findings, phrase);
    }
}

#[test]
fn share_of_the_difference_follows_wall_time_not_cpu_time() {
    let sandbox = create_sandbox();
    for (name, load_end, solve_end) in [("a", 200, 700), ("b", 500, 1100)] {
        let mut script = ScriptBuilder::default();
        script.add_samples(1, "load", 0..load_end);
        for thread in 1..=8 {
            script.add_samples(thread, "solve", load_end..solve_end);
        }
        sandbox.write(name, script.format());
    }
    let comparison = compare_runs(&sandbox, "a b");
    let expected =
        [("load adds 300 ms of CPU time", 0.75), ("solve adds 800 ms of CPU time", 0.25)];
    for (finding, (text, share)) in
        comparison["findings"].as_array().unwrap()[1..].iter().zip(expected)
    {
        assert_contains(finding["text"].as_str().unwrap(), text);
        assert!((finding["share"].as_f64().unwrap() - share).abs() < 0.03, "{finding}");
    }
}

#[test]
fn same_work_on_more_threads_is_caused_by_the_number_of_threads() {
    let sandbox = create_sandbox();
    for (name, thread_count) in [("a", 1), ("b", 4)] {
        let mut script = ScriptBuilder::default();
        for thread in 1..=thread_count {
            script.add_samples(thread, "solve", 0..1200 / u64::from(thread_count));
        }
        sandbox.write(name, script.format());
    }
    let findings = join_findings(&compare_runs(&sandbox, "a b"));
    assert_contains(&findings, "The main cause is the number of threads");
    assert_contains(&findings, "b on 4 threads has a speed-up of 4.00");
    assert_close(get_cell(&read_table(&sandbox, "side_by_side a b"), "solve", "change_B"), 0.0);
}

#[test]
fn many_small_changes_are_not_unexplained() {
    let sandbox = create_sandbox();
    for (name, length) in [("a", 10), ("b", 15)] {
        let mut script = ScriptBuilder::default();
        for index in 0..100 {
            script.add_samples(1, &format!("step_{index}"), index * length..(index + 1) * length);
        }
        sandbox.write(name, script.format());
    }
    let findings = join_findings(&compare_runs(&sandbox, "a b"));
    assert_contains(&findings, "100 functions with smaller changes adds 500 ms of CPU time");
    assert_not_contains(&findings, "unexplained");
}
