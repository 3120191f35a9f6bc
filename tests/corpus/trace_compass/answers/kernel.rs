//! Answers about thread states, CPU use, latencies and disks.

use super::{each_item, each_key, format_value, number};
use crate::trace_compass::tables::{Interval, Run, int};
use serde_json::{Value, json};
use std::collections::BTreeSet;

fn status(span: &Interval) -> Value {
    match (span.state.as_str(), span.label.as_str()) {
        ("running", _) => "user",
        ("kernel", _) => "syscall",
        ("runnable", _) => "wait_cpu",
        (_, "unknown wait") => "wait_unknown",
        (state, _) => state,
    }
    .into()
}

pub fn kernel(run: &Run, key: &str, expected: &Value, case: &Value) -> Option<Value> {
    // The slice before a CPU's first switch is credited, but no event has named its thread yet.
    let known = |cpu: i64| {
        let first = run
            .table("cpus")
            .iter()
            .find(|row| row["cpu"] == cpu)
            .map(|row| int(&row["first_switch"]));
        first.map_or(Vec::new(), |first| {
            run.intervals(&format!("CPU {cpu}"))
                .into_iter()
                .filter(|span| span.start >= first)
                .collect()
        })
    };
    let usage = |asked: &Value, start: i64, end: i64| {
        each_key(asked, |cpu, threads| {
            let spans = run.spans(&format!("CPU {cpu}"));
            let time = |tid| {
                spans
                    .iter()
                    .filter(|span| span.tid() == tid)
                    .map(|span| (span.end.min(end) - span.start.max(start)).max(0))
                    .sum::<i64>()
            };
            each_key(threads, |tid, _| time(number(tid)).into())
        })
    };
    let owners = || run.column("events", "thread").into_iter().take(18).enumerate();
    // Upstream leaves a CPU's first switch without a thread, and the corpus allows `prev_tid` there.
    let is_first_switch = |index: usize| {
        run.column("cpus", "first_switch").contains(&run.table("events")[index]["time"])
    };
    Some(match key {
        "status" => {
            each_key(expected, |tid, _| run.history_of(run.thread_intervals(number(tid)), status))
        }
        "syscalls" => {
            let calls = |tid: Value| {
                run.thread_intervals(int(&tid))
                    .into_iter()
                    .filter(|span| span.state == "kernel")
                    .map(move |span| json!([tid, span.start, span.end, span.label]))
            };
            let mut calls: Vec<_> =
                run.column("threads", "tid").into_iter().flat_map(calls).collect();
            calls.sort_by_key(|call| int(&call[1]));
            calls.into()
        }
        "threads" => each_key(expected, |tid, _| {
            let thread = run.row("threads", "tid", number(tid));
            // Where no event names the process, RunLens has null and upstream the thread's own id.
            json!({"name": thread["name"], "pid": thread["pid"].as_i64().unwrap_or(number(tid)), "parent": thread["parent"], "first_ns": thread["first_seen"]})
        }),
        "at" if case["kind"] == "kernel" => each_item(expected, |asked| {
            let on = known(int(&asked[0]))
                .into_iter()
                .find(|span| (span.start..=span.end).contains(&int(&asked[1])));
            json!([asked[0], asked[1], on.map(|span| span.tid())])
        }),
        "ran_in_45_65" => each_key(expected, |cpu, _| {
            json!(
                known(number(cpu))
                    .iter()
                    .filter(|span| span.end >= 45 && span.start <= 65)
                    .map(Interval::tid)
                    .collect::<BTreeSet<_>>()
            )
        }),
        "switches_cpu1_after_first" => known(1)
            .windows(2)
            .map(|pair| json!([pair[1].start, pair[0].tid(), pair[1].tid()]))
            .collect(),
        "tid" | "pid" => owners()
            .map(|(index, owner)| {
                if owner.is_null() || is_first_switch(index) {
                    Value::Null
                } else {
                    run.row("threads", "thread", owner)[key].clone()
                }
            })
            .collect(),
        "total" => json!(run.samples("Kernel memory")),
        "ranges" => each_item(expected, |asked| {
            let times = usage(
                &asked["ns_by_cpu_then_tid"],
                int(&asked["range"][0]),
                int(&asked["range"][1]),
            );
            let total: i64 = times
                .as_object()
                .unwrap()
                .values()
                .flat_map(|times| times.as_object().unwrap().values())
                .map(int)
                .sum();
            json!({"range": asked["range"], "ns_by_cpu_then_tid": times, "total_ns": total})
        }),
        "at" => each_key(expected, |time, cpus| {
            each_key(cpus, |cpu, _| {
                known(number(cpu)).iter().filter(|span| span.start <= number(time)).count().into()
            })
        }),
        "ns_by_cpu_then_tid" => each_key(expected, |cpu, _| {
            let rows = run.table("cpu_usage");
            rows.iter()
                .filter(|row| row["cpu"] == number(cpu))
                .map(|row| (format_value(&row["tid"]), row["cpu_ns"].clone()))
                .collect()
        }),
        _ => return None,
    })
}

pub fn latency(run: &Run, key: &str) -> Option<Value> {
    let durations = || Vec::from_iter(run.column("syscalls", "duration_ns").iter().map(int));
    let mean = || durations().iter().sum::<i64>() as f64 / durations().len() as f64;
    Some(match key {
        "segments" => run
            .table("wakeups")
            .iter()
            .map(|row| {
                json!([
                    row["time"],
                    int(&row["time"]) + int(&row["latency_ns"]),
                    row["tid"],
                    row["prio"]
                ])
            })
            .collect(),
        "count" => durations().len().into(),
        "distinct_names" => run.table("syscall_stats").len().into(),
        "min_ns" => durations().into_iter().min().into(),
        "max_ns" => durations().into_iter().max().into(),
        "total_ns" => durations().into_iter().sum::<i64>().into(),
        "mean_ns" => (mean().round() as i64).into(),
        "sample_stdev_ns" => {
            let mean = mean();
            let squares: f64 =
                durations().into_iter().map(|duration| (duration as f64 - mean).powi(2)).sum();
            ((squares / (durations().len() - 1) as f64).sqrt().round() as i64).into()
        }
        "by_name_count_min_max_total" => run
            .table("syscall_stats")
            .iter()
            .map(|row| {
                (
                    format_value(&row["name"]),
                    json!([row["count"], row["min_ns"], row["max_ns"], row["total_ns"]]),
                )
            })
            .collect(),
        _ => return None,
    })
}

pub fn disks(run: &Run, key: &str, expected: &Value) -> Option<Value> {
    let disk = |device: &str| {
        run.row(
            "disks",
            "device",
            format!("{},{}", number(device) >> 20, number(device) & 0xf_ffff),
        )
    };
    let history = |path: &str, _: &Value| {
        let [_, id, what] = path.split('/').collect::<Vec<_>>()[..] else { panic!("{path}") };
        let of_disk = |name| format!("{}/{name}", format_value(&disk(id)["disk"]));
        let of_thread = |verb| {
            format!("{} {verb}", format_value(&run.row("threads", "tid", number(id))["thread"]))
        };
        let (track, unit) = match what {
            "waiting_queue_length" => (of_disk("Waiting queue"), 1),
            "driver_queue_length" => (of_disk("Driver queue"), 1),
            "sectors_read" => (of_disk("Read"), 512),
            "sectors_written" => (of_disk("Written"), 512),
            bytes => (of_thread(bytes.trim_start_matches("bytes_")), 1),
        };
        run.history(
            run.samples(&track).into_iter().map(|(time, value)| (time, (value / unit).into())),
        )
    };
    Some(match key {
        "intervals" => each_key(expected, history),
        "disks_major_minor_and_name" => {
            each_key(expected, |device, _| json!([disk(device)["device"], disk(device)["disk"]]))
        }
        _ => return None,
    })
}
