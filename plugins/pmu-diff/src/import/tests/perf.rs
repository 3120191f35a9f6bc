//! Failed executions, durations and metrics of `perf stat`.

use super::{TITLE, read_first, read_in_blocks};
use crate::model::{RepeatStatistic, Target};

/// Returns the failure of each execution, or an empty string for a valid one.
fn list_failures(text: &str) -> Vec<String> {
    let measurements = read_in_blocks(text.as_bytes(), 64).unwrap().into_iter();
    measurements
        .map(|measurement| measurement.failure.map_or(String::new(), |failure| failure.reason))
        .collect()
}

/// Formats the metrics as `name@scope=value`.
fn format_metrics(text: &str) -> String {
    let metrics = read_first(text).tool_metrics.into_iter();
    let entries =
        metrics.map(|metric| format!("{}@{}={}", metric.name, metric.scope, metric.value));
    Vec::from_iter(entries).join("; ")
}

const CSV_ROWS: &str = "# started on Monday\n\n12.50,msec,task-clock,12500000,100.00,0.500,CPUs utilized\n\
                        3,,cs,12500000,100.00,240.000,/sec\n50,,faults,12500000,100.00,4.000,K/sec\n";
const JSON_ROWS: &str = concat!(
    "# started on Monday\n\n",
    r#"{"counter-value" : "12.500000", "unit" : "msec", "event" : "task-clock", "pcnt-running" : 100.00, "metric-value" : 0.500000, "metric-unit" : "CPUs utilized"}"#,
    "\n",
    r#"{"counter-value" : "3.000000", "unit" : "", "event" : "cs", "pcnt-running" : 100.00, "metric-value" : 240.000000, "metric-unit" : "/sec"}"#,
    "\n",
);
const READABLE_ROWS: &str = "# started on Monday\n\n Performance counter stats for './a':\n\n \
                             12.50 msec task-clock # 0.500 CPUs utilized\n 3 cs # 240.000 /sec\n\n \
                             0.025000000 seconds time elapsed\n";

#[test]
fn truncation_at_any_byte_of_last_repeat_is_a_failure() {
    let unannounced_rows = CSV_ROWS.split_once("\n\n").unwrap().1;
    for rows in [CSV_ROWS, JSON_ROWS, READABLE_ROWS, unannounced_rows] {
        // The last word of the readable form carries no information.
        let complete_length = rows.trim_end().trim_end_matches(" elapsed").len();
        for length in 2..complete_length {
            let text = format!("{rows}{rows}{}", &rows[..length]);
            let failures = list_failures(&text);
            assert!(failures.len() == 3 && failures[..2] == ["", ""], "{failures:?} in {text}");
            assert!(failures[2].contains("truncated"), "{failures:?} in {text}");
        }
        assert_eq!(list_failures(rows.repeat(2).trim_end()), ["", ""]);
    }
}

#[test]
fn truncated_last_interval_is_a_failure() {
    let text =
        "1.000000000,1,,cs,1,100.00\n1.000000000,2,,faults,1,100.00\n2.000000000,1,,cs,1,100.00\n";
    assert!(list_failures(text)[0].contains("last interval"));
}

#[test]
fn signal_applies_to_next_execution_in_every_form() {
    let cases = [
        ("./a: Aborted", "SIGABRT"),
        ("no newline./a: Killed", "SIGKILL"),
        ("./a: Speicherzugriffsfehler", "SIGSEGV"),
        ("Aborted (core dumped)", "SIGABRT"),
        ("run.sh: line 3:  4711 Killed                  ./a", "SIGKILL"),
        ("./a: Real-time signal 2", "Real-time signal 2"),
    ];
    for rows in [CSV_ROWS, JSON_ROWS, READABLE_ROWS, CSV_ROWS.split_once("\n\n").unwrap().1] {
        for (message, signal) in cases {
            let failures = list_failures(&format!("{rows}{message}\n{rows}{rows}"));
            assert_eq!([&failures[0], &failures[2]], ["", ""], "{message}");
            assert!(failures[1].contains(signal), "{failures:?}");
        }
    }
}

#[test]
fn program_output_is_not_a_signal() {
    assert_eq!(list_failures(&format!("job 3: Terminated\n{READABLE_ROWS}")), [""]);
    assert_eq!(list_failures(&format!("job 3: Terminated\ndone\n{CSV_ROWS}")), [""]);
    assert_eq!(list_failures(&format!("sleep: Interrupt\n{CSV_ROWS}")), [""]);
}

#[test]
fn failed_start_is_one_failed_execution() {
    let message = "Workload failed: Permission denied\n";
    let start = "# started on Monday\n\n";
    for failed in [message.into(), format!("{message}{start}"), format!("{start}{message}")] {
        let expected = ["", "the program failed to start (Permission denied)", ""];
        assert_eq!(list_failures(&format!("{CSV_ROWS}{failed}{CSV_ROWS}")), expected);
    }
}

#[test]
fn elapsed_time_uses_highest_precision_source() {
    let cases = [
        (JSON_ROWS.into(), Some(0.025)),
        (format!("{CSV_ROWS}25001234,ns,duration_time,1,100.00,,\n"), Some(0.025001234)),
        ("300.00,msec,task-clock:u,1,100.00,1.5,CPUs  CPUs_utilized\n".into(), Some(0.2)),
        ("300000000,,task-clock,1,100.00,1.5,CPUs  CPUs_utilized\n".into(), Some(0.2)),
        ("a-1,1.00,msec,task-clock,1,100.00,0.000,CPUs utilized\na-2,900.00,msec,task-clock,1,100.00,0.300,CPUs utilized\n".into(), Some(3.0)),
        // Under a decimal comma, perf truncates 1.9 to 1.
        ("55,95;msec;task-clock;55954309;100,00;1;CPUs utilized\n".into(), None),
        // perf 6.1 prints the last run's `duration_time`.
        ("40.00,msec,task-clock,1.00%,1,100.00,0.800,CPUs utilized\n70000000,ns,duration_time,6.00%,1,100.00,1.800,G/sec\n".into(), Some(0.05)),
    ];
    for (text, expected) in cases {
        assert_eq!(read_first(&text).times.elapsed, expected, "{text}");
    }
}

#[test]
fn target_comes_from_title_scopes_or_command_line() {
    let format_table = |subject: &str, row: &str| {
        format!(" Performance counter stats for {subject}:\n{row}\n 1.0 seconds time elapsed\n")
    };
    let cases = [
        (format_table("'./sleep_test 1'", "9.00 msec task-clock"), Target::Command),
        (format_table("thread id '7'", "9.00 msec task-clock"), Target::Attached),
        (format_table("'CPU(s) 0-3'", "9.00 msec task-clock"), Target::Cpus),
        (format_table("'system wide'", "9.00 msec cpu-clock web.slice"), Target::Attached),
        (format_table("'system wide'", "9.00 msec cpu-clock /"), Target::Cpus),
        (format_table("'sleep 1'", "0.60 msec task-clock"), Target::Sleep),
        (format_table("'/bin/sleep 1'", "900.00 msec task-clock"), Target::Attached),
        ("$ perf stat -p 7 sleep 1\n9 cycles\n".into(), Target::Attached),
        ("CPU0,9.00,msec,task-clock,1,100.00,,\n".into(), Target::Cpus),
        ("8004.00,msec,cpu-clock,1,100.00,7.998,CPUs utilized\n".into(), Target::Cpus),
        (CSV_ROWS.into(), Target::Unknown),
    ];
    for (text, expected) in cases {
        assert_eq!(read_first(&text).target, expected, "{text}");
    }
}

#[test]
fn repeat_statistic_follows_from_rates() {
    let cases = [
        ("40.00", "2.00", "1.250", RepeatStatistic::Mean),
        ("41.00", "2.00", "1.250", RepeatStatistic::LastRun),
        ("66.70", "14.10", "1.250", RepeatStatistic::Sum),
        ("40.00", "14.10", "1.250", RepeatStatistic::Mean),
    ];
    for (clock, percent, rate, expected) in cases {
        let text = format!(
            " Performance counter stats for './a' (5 runs):\n{clock} msec task-clock ( +- {percent}% )\n\
             50000 faults # {rate} M/sec ( +- {percent}% )\n0.05 +- 0.001 seconds time elapsed\n"
        );
        assert_eq!(read_first(&text).statistic, expected, "{text}");
    }
}

#[test]
fn top_down_metrics_are_weighted_by_core_type() {
    let texts = [
        format!("{TITLE}5 cs\n TopdownL1 (cpu_core) # 10.0 %  tma_retiring\n # 1.0 %  tma_x (25.00%)\n # 50.0 %  tma_retiring (75.00%)\n"),
        "9,,cpu_core/slots/,5,25.00,10.0,%  tma_retiring\n,,,,,1.0,%  tma_x\n9,,cpu_atom/slots/,5,75.00,50.0,%  tma_retiring\n".into(),
        " Performance counter stats for 'system wide':\n100 cpu_core/cycles/\n300 cpu_atom/cycles/\n TopdownL1 (cpu_core) # 10.0 %  tma_retiring\n \
         # 1.0 %  tma_x\n # nan %  tma_y\n TopdownL1 (cpu_atom) # 50.0 %  tma_retiring\n".into(),
    ];
    for text in texts {
        assert_eq!(format_metrics(&text), "tma_retiring@=40; tma_x@=1", "{text}");
    }
}

#[test]
fn metric_only_is_read_in_every_form() {
    let cases = [
        (format!("{TITLE} %  tma_backend_bound %  tma_retiring\n 32.6 38.5\n"), "tma_backend_bound@=32.6; tma_retiring@=38.5"),
        (format!("{TITLE}   retiring   bad speculation\nS0-D0-C1 2 10,5% 3,0%\n"), "tma_retiring@S0-D0-C1=10.5; tma_bad_speculation@S0-D0-C1=3"),
        (format!("{TITLE}   GHz   insn per cycle\n                   2.00\n"), "insn per cycle@=2"),
        ("#  time  %  tma_retiring\n 1.000000000 10.0\n 4.000000000 50.0\n".into(), "tma_retiring@=40"),
        (" time,cpu,GHz,IPC,\n 1.000000000,CPU0,3.0,,1.5,\n".into(), "GHz@CPU0=3; IPC@CPU0=1.5"),
        ("# started on Monday\n\nmy_metric;\n0.25;\n".into(), "my_metric@=0.25"),
        ("{\"GHz\" : \"3.0\", \"insn per cycle\" : \"1.5\"}\n".into(), "GHz@=3; insn per cycle@=1.5"),
        ("{\"unit\" : \"GHz\"}{\"unit\" : \"IPC\"}\n{\"metric-value\" : \"3.0\"}{\"metric-value\" : \"1.5\"}\n".into(), "GHz@=3; IPC@=1.5"),
    ];
    for (text, expected) in cases {
        assert_eq!(format_metrics(&text), expected, "{text}");
    }
    assert_eq!(list_failures(&"GHz,IPC,\n3.0,1.5,\n".repeat(3)).len(), 3);
}
