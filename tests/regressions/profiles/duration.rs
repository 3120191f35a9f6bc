//! The duration that decides the verdict.

use super::*;
use runlens_test_support::perf_data::*;

fn assert_duration(comparison: &Value, name: &str, expected: [f64; 2]) {
    let duration = &comparison["changes"][0];
    assert_eq!(duration["name"], name);
    assert_close(duration["base"].as_f64().unwrap(), expected[0]);
    assert_close(duration["other"].as_f64().unwrap(), expected[1]);
}

#[test]
fn wall_time_ends_at_the_exit_record() {
    let sandbox = create_sandbox();
    let comparison = compare_runs(&sandbox, "tail_old.data tail_new.data");
    assert_duration(&comparison, "wall time", [0.1, 1.1]);
    sandbox.run("compare tail_old.data tail_new.data --fail-if-slower 5%").assert_status(4, &[]);
}

#[test]
fn wall_time_starts_at_the_exec_record() {
    let sandbox = create_sandbox();
    let task = pack_pair(7, 7);
    for (name, exec_time) in [("a.data", 1_900_000_000), ("b.data", 1_000_000_000)] {
        let mut writer = RecordWriter::default();
        writer.add_record(COMM, MISC_COMM_EXEC, &[task], "app\0", &[task, exec_time]);
        for index in 0..=400 {
            writer.add_sample(MISC_USER, 7, 2_000_000_000 + index * PERIOD_NS, 0x1000);
        }
        sandbox.write(name, writer.encode_file(&[]));
    }
    assert_duration(&compare_runs(&sandbox, "a.data b.data"), "wall time", [0.2, 1.1]);
}

#[test]
fn attached_recordings_compare_by_cpu_time() {
    let sandbox = create_sandbox();
    let arguments = ["perf", "record", "-p", "7", "sleep", "1"];
    let command_line =
        [6u32.to_le_bytes().into(), arguments.map(encode_string).concat()].concat::<u8>();
    for (name, stride) in [("a.data", 3), ("b.data", 1)] {
        let mut writer = RecordWriter::default();
        for index in (0..3600).step_by(stride) {
            writer.add_sample(MISC_USER, 7, (1 + index) * PERIOD_NS, 0x1000);
        }
        sandbox.write(name, writer.encode_file(&[(FEATURE_CMDLINE, command_line.clone())]));
    }
    assert_duration(&compare_runs(&sandbox, "a.data b.data"), "CPU time", [0.3, 0.9]);
    sandbox.run("compare a.data b.data --fail-if-slower 5%").assert_status(4, &[]);
}

#[test]
fn wall_time_of_one_recording_has_no_assumed_error() {
    let sandbox = create_sandbox();
    let files = "duration_old.txt.gz duration_new.txt.gz";
    let comparison = compare_runs(&sandbox, files);
    assert_duration(&comparison, "wall time", [2.0, 2.12]);
    assert_eq!(comparison["changes"][0]["interval"], Value::Null);
    let gate = sandbox.run(&format!("compare {files} --fail-if-slower 1%"));
    assert!(matches!(gate.status, Some(4 | 5)), "{gate:?}");
}

#[test]
fn system_wide_wall_time_ignores_the_exits_of_other_processes() {
    let sandbox = create_sandbox();
    let [workload, other] = [pack_pair(7, 7), pack_pair(8, 8)];
    let mut writer = RecordWriter::default();
    writer.add_record(COMM, 0, &[workload], "perf-exec\0", &[0, 0]);
    writer.add_record(EXIT, 0, &[other, other, 500_000_000], "", &[other, 500_000_000]);
    writer.add_sample(MISC_USER, 7, 1_000_000_000, 0x1000);
    writer.add_record(
        EXIT,
        0,
        &[workload, workload, 1_200_000_000],
        "",
        &[workload, 1_200_000_000],
    );
    sandbox.write("run.data", writer.encode_file(&[]));
    assert_contains(&sandbox.run("report run.data").assert_success(), "The wall time is 200.0 ms.");
}

#[test]
fn attached_cycles_profiles_compare_by_cycles() {
    let sandbox = create_sandbox();
    for (name, stride) in [("a", 30), ("b", 10)] {
        let mut script = ScriptBuilder::default();
        script.add_samples(1, "serve", (0..900).step_by(stride));
        let header = "# cmdline : /usr/bin/perf record -p 1 sleep 1\n".to_owned();
        sandbox.write(name, header + &script.format_event("3000000 cycles"));
    }
    let comparison = compare_runs(&sandbox, "a b");
    assert_duration(&comparison, "cycles", [90e6, 270e6]);
    assert_contains(&join_findings(&comparison), "The largest part of the difference is in serve.");
    sandbox.run("compare a b --fail-if-slower 5%").assert_status(4, &[]);
}
