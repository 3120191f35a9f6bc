//! Events, runtimes and timelines of LIKWID.

use super::{format_totals, read_first};

#[test]
fn likwid_second_counter_of_a_box_is_a_separate_event() {
    let text = "Event,Counter,Core 0\nCAS,MBOX0C0,1\nCAS,MBOX0C1,10\nCAS,MBOX1C0,2\nCAS,MBOX1C1,20\nI,FIXC0,5\nI,PMC0,6\n";
    assert_eq!(format_totals(text), "CAS=3 CAS:MBOX0C1=30 I=5 I:PMC0=6");
}

#[test]
fn likwid_runtime_is_highest_precision_value_of_slowest_thread() {
    let format_region = |info: &str, metric: &str| {
        format!(
            "TABLE,Region a,Group 1 Raw,G,1\nRegion Info,Core 0,Core 1\nRDTSC Runtime [s],0.000001,{info}\nEvent,Counter,Core 0,Core 1\nX,PMC0,1,1\n\
             TABLE,Region a,Group 1 Metric,G,1\nMetric,Core 0,Core 1\nRuntime (RDTSC) [s],1.000000e-06,{metric}\n"
        )
    };
    assert_eq!(read_first(&format_region("0.000149", "0.0001")).times.elapsed, Some(0.000149));
    assert_eq!(
        read_first(&format_region("0.000015", "1.517183e-05")).times.elapsed,
        Some(1.517183e-5)
    );
    let custom = "Group 1: Custom\n| Event | Counter | Core 0 |\n| Runtime (RDTSC) [s] | TSC | 2.500000e+00 |\n| X | PMC0 | 7 |\n";
    assert_eq!((read_first(custom).times.elapsed, &*format_totals(custom)), (Some(2.5), "X=7"));
    let two_groups = format!("{custom}{}", custom.replace("1: Custom", "2: L3"));
    let times = read_first(&two_groups).times;
    assert_eq!((times.elapsed, times.counted), (Some(5.0), Some(2.5)));
}

#[test]
fn likwid_truncated_table_is_a_failure() {
    assert_eq!(format_totals("TABLE,Group 1 Raw,G,2\nEvent,Counter,Core 0\nX,PMC0,1\n"), "X=1 !");
    let table = "Group 1: G\n+--+\n| Event | Counter | Core 0 |\n+--+\n| X | PMC0 | 1 |\n";
    assert_eq!(format_totals(table), "X=1 !");
    assert_eq!(format_totals(&format!("{table}+--+\n")), "X=1");
}

#[test]
fn likwid_invalid_row_is_reported_and_later_rows_are_read() {
    let text = "Group 1: G\n| Event | Counter | Core 0 |\n| X | PMC0 | 1x |\n| Y | PMC1 | 2 |\n";
    assert_eq!(format_totals(text), "Y=2 !");
}

#[test]
fn likwid_timeline_sums_events_over_threads_and_intervals() {
    let text = "# HWThreads: 2|3\n# GID|EventCount|CpuCount|Total runtime [s]|A|B\n\
                1 2 2 0.5 1.0 2.0 10.0 20.0\nprogram output\n1 2 2 1.25 3.0 4.0 30.0 40.0\n";
    assert_eq!(format_totals(text), "A=10 B=100");
    assert_eq!(read_first(text).times.elapsed, Some(1.25));
    assert_eq!(format_totals(&format!("{text}1 2 2 1.75 3.0")), "A=10 B=100 !");
}
