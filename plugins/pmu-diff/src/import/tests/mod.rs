mod likwid;
mod perf;

use super::format::read_measurements;
use super::source::Source;
use crate::model::Measurement;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runlens_plugin_api::Result;

fn read_in_blocks(text: &[u8], block_bytes: usize) -> Result<Vec<Measurement>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read_measurements(Source::new(file.path(), block_bytes, &|_| {}))
}

/// Formats the totals of each execution as `a=1 b=2 | a=3`, followed by `!` if data was lost.
fn format_totals(text: &str) -> String {
    let measurements =
        read_in_blocks(text.as_bytes(), 64).unwrap_or_else(|error| panic!("{error} in {text}"));
    let is_complete = measurements
        .iter()
        .all(|measurement| measurement.failure.is_none() && measurement.diagnostics.is_empty());
    let suffix = if is_complete { "" } else { " !" };
    Vec::from_iter(measurements.iter().map(format_measurement)).join(" | ") + suffix
}

fn format_measurement(measurement: &Measurement) -> String {
    let entries = measurement.events.iter().map(|(name, counts)| match counts.compute_total() {
        Some(total) => format!("{name}={total}"),
        None => format!("{name}=-"),
    });
    Vec::from_iter(entries).join(" ")
}

fn read_error(text: &str) -> String {
    read_in_blocks(text.as_bytes(), 64).unwrap_err().to_string()
}

const RESULTS_HEADER: &str = "EVENT_NAME,INDEX,TIME,SOCKET,CORE,CPU,NODE,UNIT,SAMPLE_VALUE\n";
const TITLE: &str = " Performance counter stats for './a':\n";

#[test]
fn perf_reads_forms_of_other_versions() {
    let cases = [
        (
            "1234.567890 task-clock (msec) # 0.9 CPUs utilized\n12 cycles [50.00%]\n",
            "task-clock=1234.56789 cycles=12",
        ),
        ("12,cycles\n3,,cs\n", "cycles=12 cs=3"),
        (
            "a-1,9,ns,duration_time,9,100.00,,\nb-2,9,ns,duration_time,9,100.00,,\nb-2,1,,cs,9,100.00,,\n",
            "duration_time=9 cs=1",
        ),
        ("12::::cycles::5::100.00::::\n", "cycles=12"),
        ("S0-D0-L3-ID0,8,12,,cycles,5,100.00,,\n", "cycles=12"),
        ("a, b-7,12,,cycles,5,100.00,,\n", "cycles=12"),
        ("12,50,Joules,power/energy-pkg/,3,25%,5,49,66,,\n", "power/energy-pkg/=12.5"),
        (
            r#"{"counter-value" : "12.000000", "event" : "cs", "pcnt-running" : 100.00, "metric-value" : -nan, "metric-unit" : ""}"#,
            "cs=12",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(format_totals(text), expected, "{text}");
    }
}

#[test]
fn perf_skips_program_output() {
    let table = format!("{TITLE} 1,200 cycles\n 0.5 seconds time elapsed\n");
    assert_eq!(
        format_totals(&format!("4 threads\n9 instructions\n{table}7 faults\n{table}")),
        "cycles=1200 | cycles=1200"
    );
    assert_eq!(format_totals("3,apples,green\n100 items\n5,,cs,1,100.00,,\n1,2,3,4,5\n"), "cs=5");
}

#[test]
fn perf_handles_unterminated_output_before_row() {
    let rest = ",msec,task-clock,13896410,100.00,0.950,CPUs utilized\n3,,cs,13896410,100.00,,\n";
    assert_eq!(format_totals(&format!("4213.90{rest}")), "task-clock=13.9 cs=3");
    assert_eq!(format_totals(&format!("done13.90{rest}")), "cs=3 !");
}

#[test]
fn perf_colon_separator_preserves_event_names() {
    let text = "9::faults:u:70:100.00:2.2:K/sec\n3::faults:k:70:100.00::\n4::sched:sched_switch:70:100.00::\n";
    assert_eq!(format_totals(text), "faults:u=9 faults:k=3 sched:sched_switch=4");
}

#[test]
fn perf_table_without_times_is_incomplete() {
    let table = format!("{TITLE} 5 cs\n");
    assert_eq!(
        format_totals(&format!("{table} 0.5 seconds time elapsed\n{table}")),
        "cs=5 | cs=5 !"
    );
}

#[test]
fn perf_splits_appended_executions() {
    assert_eq!(
        format_totals(&"1,,cs,1,100.00\n2,,faults,1,100.00\n".repeat(2)),
        "cs=1 faults=2 | cs=1 faults=2"
    );
    assert_eq!(format_totals("# started on\n1,,cs,1,100.00\n3,,cs,1,100.00\n"), "cs=2");
    assert_eq!(
        format_totals(&"0.100000000,1,,cs,1,100.00\n0.200000000,2,,cs,1,100.00\n".repeat(2)),
        "cs=3 | cs=3"
    );
    assert_eq!(format_totals(&"5 cs\n0.5 seconds time elapsed\n".repeat(2)), "cs=5 | cs=5");
}

#[test]
fn decimal_mark_is_resolved_or_rejected() {
    assert_eq!(format_totals("25.661 page-faults\n"), "page-faults=25661");
    assert_eq!(
        format_totals("1.250 msec task-clock\n0,5 seconds time elapsed\n"),
        "task-clock=1250"
    );
    assert!(
        read_error("3 cs\n1.250 msec task-clock\n")
            .contains(":2: a number here may be 1250 or 1.25")
    );
    assert!(read_error("25.661 cs\n1.50 msec task-clock\n").contains(":1: a number here"));
    assert_eq!(format_totals("event;a\nx;1.250\ny;0,5\n"), "x=1250 y=0.5");
    assert_eq!(format_totals("event,a\nx,1.250\n"), "x=1.25");
    assert!(read_error("event;a\nx;1.250\n").contains(":2: a number here"));
    assert!(read_error("event,a\nx,\"1,250\"\n").contains(":2: a number here"));
}

#[test]
fn event_table_reads_repeats_and_rejects_invalid_rows() {
    assert_eq!(
        format_totals("Measured on Monday\n\n,a,a,b\ncycles,1,,3\n\ncs,N/A,2,4\n"),
        "cycles=1 cs=- | cycles=- cs=2 | cycles=3 cs=4"
    );
    assert_eq!(format_totals("a,note,Event\n230,fine,Ir\n5,,Dr\n235,,Total\n"), "Ir=230 Dr=5");
    assert_eq!(format_totals("a,note,Name,b\n230,fine,cycles,4\n"), "cycles=230 | cycles=4");
    assert_eq!(format_totals("Monday, rack 2, cold\n,a,b\ncycles,1,2\n"), "cycles=1 | cycles=2");
    assert!(read_error("event,a\nx,1\ny,many\n").contains(":3: `many` is not a valid number"));
    assert!(
        read_error("event,a\nx,1\ny,1,5\n")
            .contains(":3: the row has 3 cells, but the header has 2")
    );
    assert!(read_error("event,a\nx,1\nx,2\n").contains(":3: duplicate event `x`, first on line 2"));
    assert!(read_error("hello\n").contains("no event counts. Expected event counts: perf stat"));
}

#[test]
fn truncated_row_is_skipped_and_reported() {
    assert_eq!(format_totals("1,,cs,1,100.00,,\n25,,page-fau"), "cs=1 !");
    assert_eq!(format_totals("1,,cs,1,100.00,,\n2x5,,faults,1,100.00,,\n"), "cs=1 !");
    assert_eq!(format_totals(&format!("{TITLE}1 cs\n25 page-fau")), "cs=1 !");
    assert_eq!(
        format_totals(&format!("{RESULTS_HEADER}e,0,0.2,0,0,0,0,cpu,5\ne,0,0.2,0,1")),
        "e=5 !"
    );
    assert_eq!(format_totals("event,a,b\nx,1,2\ny,1"), "x=1 | x=2 !");
    assert_eq!(format_totals("Event,Counter,Core 0,Core 1\nX,PMC0,1,2\nY,PMC1,3"), "X=3 !");
}

#[test]
fn likwid_sums_channels_and_skips_statistics() {
    let text = "TABLE,Group 1 Raw,MEM,2\nEvent,Counter,HWThread 0,HWThread 1\nCAS,MBOX0C0,1e3,-\nCAS,MBOX1C0,24,0\n\
                TABLE,Group 1 Raw STAT,MEM,1\nEvent,Counter,Sum,Min\nCAS STAT,MBOX0C0,1000,0\n";
    assert_eq!(format_totals(text), "CAS=1024");
}

fn read_first(text: &str) -> Measurement {
    read_in_blocks(text.as_bytes(), 64).unwrap().remove(0)
}

/// Formats `value` with the separator `group` between groups of three digits.
fn group_digits(value: u64, group: &str) -> String {
    let digits = value.to_string();
    let groups: Vec<_> =
        digits.as_bytes().rchunks(3).rev().map(|group| str::from_utf8(group).unwrap()).collect();
    groups.join(group)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn perf_totals_match_in_every_form_and_locale(
        values in prop::collection::vec(prop_oneof![0..2000u64, 0..1u64 << 55], 6),
        (group, mark) in prop::sample::select(vec![("", "."), (",", "."), (".", ","), ("\u{202f}", ","), (" ", ","), ("’", ".")]),
        scope in prop::sample::select(vec!["CPU{}", "my thread 2-{}", "S0-D0-C{}\t2"]),
    ) {
        let format_rows = |row: &dyn Fn(&str, &str, u64) -> String| -> String {
            let cells = (0..6).map(|index| (format!("{}.000000001", 1 + index / 2), scope.replace("{}", &(index % 2).to_string()), values[index]));
            cells.map(|(time, scope, value)| row(&time, &scope, value) + "\n").collect()
        };
        let event = "cha/event=0x34,umask=0x1/";
        let texts = [
            format_rows(&|time, scope, value| format!("  {time} {scope}   {}   {event}  # 1{mark}000 M/sec  (50{mark}00%)", group_digits(value, group))),
            format_rows(&|time, scope, value| format!("  {time},{},{value},,{event},5,50{mark}00,1,M/sec", scope.replace('\t', ","))),
            format_rows(&|time, scope, value| format!("  {time}\t{scope}\t{value}\t\t{event}\t5\t50{mark}00\t\t")),
            format_rows(&|time, scope, value| format!(r#"{{"interval" : {time}, "thread" : {scope:?}, "counter-value" : "{value}{mark}000000", "event" : "{event}", "pcnt-running" : 50{mark}00}}"#)),
        ];
        for text in texts {
            prop_assert_eq!(format_totals(&text), format!("{event}={}", values.iter().sum::<u64>()), "{}", text);
            let measurement = read_in_blocks(text.as_bytes(), 64).unwrap().remove(0);
            prop_assert_eq!((measurement.scopes.len(), measurement.events[0].series.len(), measurement.events[0].running_pct), (2, 3, Some(50.0)));
        }
    }

    #[test]
    fn autoperf_results_are_independent_of_order_and_block_size(
        rows in prop::collection::vec((0..3u8, 0..3u32, 0..4u8, 0..1_000_000u32), 1..60),
        block_bytes in 16..2000usize,
    ) {
        let lines = rows.iter().map(|(event, index, cpu, value)| format!("\"e,{event}\",{index},0.25,0,0,{cpu},0,cpu,{value}\n"));
        let text = RESULTS_HEADER.to_owned() + &lines.collect::<String>();
        let measurement = read_in_blocks(text.as_bytes(), block_bytes).unwrap().remove(0);
        prop_assert_eq!(measurement.scope_totals.values().sum::<f64>(), rows.iter().map(|row| f64::from(row.3)).sum::<f64>());
        for (name, counts) in &measurement.events {
            for (interval, statistics) in &counts.series {
                let matching_rows = rows.iter().filter(|row| (format!("e,{}", row.0), row.1) == (name.clone(), interval.index));
                let values: Vec<_> = matching_rows.map(|row| f64::from(row.3)).collect();
                let count = values.len() as f64;
                let sum = values.iter().sum::<f64>();
                let deviation = (values.iter().map(|value| (value - sum / count).powi(2)).sum::<f64>() / count).sqrt();
                prop_assert_eq!((statistics.sum, statistics.max), (sum, values.into_iter().fold(0.0, f64::max)));
                prop_assert!((statistics.compute_deviation() - deviation).abs() < 1e-6);
            }
        }
    }

    #[test]
    fn derived_elapsed_time_is_within_its_rounding(
        clock_ms in 1..100_000u32,
        utilization in prop_oneof![0.0006..0.02f64, 0.02..64.0f64],
    ) {
        let text = format!("{clock_ms}.00,msec,task-clock,1,100.00,{utilization:.3},CPUs utilized\n");
        let times = read_first(&text).times;
        let error = times.elapsed.unwrap() - f64::from(clock_ms) / 1e3 / utilization;
        // At `0.001`, the true time may be twice the derived one.
        prop_assert!(error.abs() <= 1.5 * times.elapsed_rounding.unwrap() + 1e-9);
    }

    #[test]
    fn readers_do_not_panic_on_arbitrary_text(
        start in prop::sample::select(vec!["", RESULTS_HEADER, TITLE, "event,a,b\n", "INDEX,AVG.x\n", "Event,Counter,Core 0\n", "Events that predominantly trigger in a and not in b\n", "GHz,IPC,\n3.0,1.5,\n", "# GID,EventCount,CpuCount,Total runtime [s],A\n1,1,1,"]),
        tokens in prop::collection::vec(prop::sample::select(vec![
            "\n", "\n", ",", ",", ";", " ", "|", "1", "0", "100.00", "1.000000000", "4294967295", "99999999999999999999", "1e308", "-", "é", "%", "(", ")", "+-", "=", ": ",
            "cs", "msec", "CPU0", "S0", "a-1", "/", "<not counted>", " seconds time", "tma_x", "#", "{", "\"", "Metric", "TABLE", "Group 1: L", "perf stat ",
            "Group: 1", "Aborted", "# started on", ",CPUs utilized", "%  tma_", "GHz",
        ]), 0..80),
    ) {
        let result = read_in_blocks((start.to_owned() + &tokens.concat()).as_bytes(), 32);
        prop_assert!(result.is_err() || result.is_ok_and(|measurements| !measurements.is_empty()));
    }
}
