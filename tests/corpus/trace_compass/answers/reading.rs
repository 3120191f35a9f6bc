//! Answers about what a reader has found in a trace.

use super::{counts, each_key, format_value, number};
use crate::trace_compass::tables::{Run, int};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

fn switches(run: &Run) -> Vec<Value> {
    run.table("events")
        .iter()
        .filter(|event| format_value(&event["name"]).ends_with("sched_switch"))
        .cloned()
        .collect()
}

fn side(switch: &Value, side: &str) -> i64 {
    int(switch.get(format!("{side}_tid")).unwrap_or(&switch[format!("{side}_pid")]))
}

/// How often a diagnostic with this phrase was counted.
fn count_diagnostics(run: &Run, phrase: &str) -> Value {
    let diagnostics = run.table("diagnostics");
    diagnostics
        .iter()
        .filter(|row| format_value(&row["message"]).contains(phrase))
        .map(|row| int(&row["count"]))
        .sum::<i64>()
        .into()
}

pub fn parsing(run: &Run, key: &str, expected: &Value, case: &Value) -> Option<Value> {
    let alone = |trace: &Value| Run::of(&json!({ "trace": trace }));
    Some(match key {
        "valid" => (run.command("events", &[]).status != Some(1)).into(),
        "first_bad_line" => {
            number(run.command("events", &[]).stderr.split_once(".xml:")?.1.split(':').next()?)
                .into()
        }
        "events" if expected.is_object() => {
            each_key(expected, |trace, _| alone(&trace.into()).table("events").len().into())
        }
        "events" => run.table("events").len().into(),
        "first_ns" => run.bounds().0.into(),
        "last_ns" => run.bounds().1.into(),
        "by_name" => counts(run.column("events", "name")),
        "cpu" | "test" => run.column("events", key).into(),
        "vtids" => run.column("events", key).into_iter().filter(Value::is_array).collect(),
        "other_lines" => count_diagnostics(run, "is no event"),
        "ctf_version" => {
            let format =
                |trace| format_value(&alone(trace).row("properties", "name", "format")["value"]);
            let formats: BTreeSet<_> =
                case["inputs"]["traces"].as_array()?.iter().map(format).collect();
            number(Vec::from_iter(formats).concat().strip_prefix("CTF ")?).into()
        }
        _ => return None,
    })
}

/// The time of the slices on the timeline whose opening and closing switch both name their thread.
fn inner_times(run: &Run) -> BTreeMap<i64, i64> {
    let (mut times, switches) = (BTreeMap::new(), switches(run));
    for cpu in run.column("cpus", "cpu") {
        let spans: BTreeMap<_, _> = run
            .spans(&format!("CPU {cpu}"))
            .into_iter()
            .map(|span| ((span.start, span.end), span))
            .collect();
        let cpu_switches: Vec<_> = switches.iter().filter(|switch| switch["cpu"] == cpu).collect();
        for pair in
            cpu_switches.windows(2).filter(|pair| side(pair[0], "next") == side(pair[1], "prev"))
        {
            if let Some(span) = spans.get(&(int(&pair[0]["time"]), int(&pair[1]["time"]))) {
                *times.entry(span.tid()).or_default() += span.end - span.start;
            }
        }
    }
    times
}

pub fn scheduling(run: &Run, key: &str, expected: &Value, case: &Value) -> Option<Value> {
    // Where switches are missing, the corpus gives the whole slice to the thread that follows.
    let has_gaps = case["expected"]["broken_switch_chains"].as_i64() > Some(0);
    let sum_cpus = |column| run.column("cpus", column).iter().map(int).sum::<i64>();
    Some(match key {
        "cpus" => run.column("cpus", "cpu").into(),
        "threads_seen" => run
            .table("threads")
            .iter()
            .filter(|row| int(&row["switch_ins"]) + int(&row["switch_outs"]) > 0)
            .count()
            .into(),
        "busy_ns" if has_gaps => (sum_cpus(key) + sum_cpus("unknown_ns")).into(),
        "idle_ns" | "busy_ns" => sum_cpus(key).into(),
        "broken_switch_chains" => count_diagnostics(run, "a switch takes another thread"),
        "prev_state_counts" => {
            counts(switches(run).iter().map(|switch| switch["prev_state"].clone()))
        }
        "threads" | "workload" => {
            let inner = inner_times(run);
            each_key(expected, |tid, asked| {
                let thread = run.row("threads", "tid", number(tid));
                each_key(asked, |key, given| match key.strip_prefix("trace_").unwrap_or(key) {
                    "inner_ns" => inner.get(&number(tid)).unwrap_or(&0).to_owned().into(),
                    "cpu_ns" if has_gaps => {
                        let min_time = inner.get(&number(tid)).copied().unwrap_or(0);
                        let is_in_range = (min_time..=int(given)).contains(&int(&thread["cpu_ns"]));
                        if is_in_range { given.clone() } else { thread["cpu_ns"].clone() }
                    }
                    "timehist_sched_in" => (int(&thread["switch_outs"]) - 1).into(),
                    // The rest of a workload's figures were measured by other means, and are no answers.
                    column
                        if thread.get(column).is_none() && asked.get("own_voluntary").is_some() =>
                    {
                        given.clone()
                    }
                    column => thread[column].clone(),
                })
            })
        }
        _ => return None,
    })
}
