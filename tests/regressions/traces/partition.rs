//! Properties of generated traces: whichever events are removed, states partition time.

use super::generator::{CPU_COUNT, Event, Recording};
use super::{create_trace, get_integer, get_state_times, read_rows};
use fastrand::Rng;
use runlens_test_support::Sandbox;
use serde_json::Value;
use std::collections::BTreeMap;

const REMOVAL_KIND_COUNT: u64 = 6;

struct Span {
    start: i64,
    end: i64,
    /// As the critical path names it.
    state: &'static str,
}

fn write_events(events: &[Event]) -> Sandbox {
    let format_event =
        |event: &Event| format!("{} {} {} {}\n", event.time, event.cpu, event.tid, event.text);
    create_trace(&events.iter().map(format_event).collect::<String>())
}

fn remove_events(events: &mut Vec<Event>, kind: u64, random: &mut Rng) {
    let end = events.last().unwrap().time;
    let windows: [_; CPU_COUNT] = std::array::from_fn(|_| {
        let start = random.i64(0..end);
        start..start + end / 3
    });
    events.retain(|event| match kind {
        0 => random.f64() > 0.05,
        1 => random.f64() > 0.5,
        2 => !windows[event.cpu].contains(&event.time),
        3 => windows[event.cpu].contains(&event.time) || event.cpu == 0,
        4 => (1..=3).contains(&event.tid),
        _ => !event.text.starts_with("runtime") && random.f64() > 0.2,
    });
}

/// Returns a map from track name to its spans, after asserting that they do not overlap.
fn read_spans(sandbox: &Sandbox, start: i64, end: i64) -> BTreeMap<String, Vec<Span>> {
    let tracks = read_rows(sandbox, "tracks t.txt");
    let mut spans_by_track = BTreeMap::<_, Vec<Span>>::new();
    for row in read_rows(sandbox, "spans t.txt") {
        let name = tracks[get_integer(&row, "track") as usize]["name"].as_str().unwrap();
        let state = match row["state"].as_str().unwrap() {
            "runnable" => "preempted",
            "blocked" => "blocked",
            _ => "running",
        };
        let span = Span { start: get_integer(&row, "start"), end: get_integer(&row, "end"), state };
        let spans = spans_by_track.entry(name.to_owned()).or_default();
        let earliest = spans.last().map_or(start, |previous| previous.end);
        assert!([earliest, span.start, span.end, end].is_sorted(), "{name}: {row}");
        spans.push(span);
    }
    spans_by_track
}

/// Returns the time from `start` to `end` that the thread of `row` spends in `state`.
fn sum_time(
    spans: &BTreeMap<String, Vec<Span>>,
    row: &Value,
    state: &str,
    (start, end): (i64, i64),
) -> i64 {
    let spans = spans.get(row["thread"].as_str().unwrap()).into_iter().flatten();
    let matches = spans.filter(|span| span.state == state || state == "any");
    matches.map(|span| (span.end.min(end) - span.start.max(start)).max(0)).sum()
}

fn assert_partition(sandbox: &Sandbox, start: i64, end: i64) {
    let spans = read_spans(sandbox, start, end);
    let threads = read_rows(sandbox, "threads t.txt");
    for row in &threads {
        let times = get_state_times(row);
        let drawn = ["running", "preempted", "blocked"]
            .map(|state| sum_time(&spans, row, state, (start, end)));
        assert_eq!(times[..3], drawn, "{row}");
        assert!(times[3] >= 0 && times.iter().sum::<i64>() <= end - start, "{row}");
    }
    let mut busy_time = 0;
    for row in read_rows(sandbox, "cpus t.txt") {
        assert!((0..=end - start).contains(&get_integer(&row, "unknown_ns")), "{row}");
        busy_time += row["busy_ns"].as_i64().unwrap_or(0);
    }
    assert_eq!(busy_time, threads.iter().map(|row| get_integer(row, "cpu_ns")).sum::<i64>());
    for table in ["usage_by_cpu", "usage_by_thread"] {
        for row in read_rows(sandbox, &format!("{table} t.txt")) {
            for (column, value) in row.as_object().unwrap() {
                let is_single = column != "offset_ns" && column != "others";
                assert!(!is_single || value.as_f64().unwrap() <= 100.0 + 1e-9, "{row}");
            }
        }
    }
    for row in read_rows(sandbox, "wakeups t.txt") {
        let time = get_integer(&row, "time");
        let latency = get_integer(&row, "latency_ns");
        assert_eq!(sum_time(&spans, &row, "preempted", (time, time + latency)), latency, "{row}");
    }
    let path_arguments = format!("t.txt --set tid={}", threads[0]["tid"]);
    for row in read_rows(sandbox, &format!("critical_path {path_arguments}")) {
        let range = (get_integer(&row, "start"), get_integer(&row, "end"));
        match row["state"].as_str().unwrap() {
            "unknown" => assert_eq!(sum_time(&spans, &row, "any", range), 0, "{row}"),
            state => assert_eq!(sum_time(&spans, &row, state, range), range.1 - range.0, "{row}"),
        }
    }
    let totals = read_rows(sandbox, &format!("critical_path_totals {path_arguments}"));
    let total_percent: f64 = totals.iter().map(|row| row["share_pct"].as_f64().unwrap()).sum();
    assert!((total_percent - 100.0).abs() < 1e-6);
}

#[test]
fn complete_traces_give_the_true_times() {
    for seed in 0..2 {
        let recording = Recording::generate(&mut Rng::with_seed(seed));
        let sandbox = write_events(&recording.events);
        for row in read_rows(&sandbox, "threads t.txt") {
            let [running, runnable, blocked, _] =
                recording.times[&(get_integer(&row, "tid") as usize)];
            let expected = [running, runnable, blocked, 0].map(|time| 1000 * time);
            assert_eq!(get_state_times(&row), expected, "seed {seed}: {row}");
        }
        assert_partition(&sandbox, 0, 1000 * recording.events.last().unwrap().time);
    }
}

#[test]
fn states_partition_time_whichever_events_are_removed() {
    for seed in 0..2 * REMOVAL_KIND_COUNT {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut events = Recording::generate(&mut random).events;
        remove_events(&mut events, seed % REMOVAL_KIND_COUNT, &mut random);
        let [start, end] = [&events[0], events.last().unwrap()].map(|event| 1000 * event.time);
        assert_partition(&write_events(&events), start, end);
    }
}
