//! Answers about virtual machines and the clocks of several hosts.

use super::{counts, each_item, each_key, format_value, number};
use crate::trace_compass::tables::{Run, int};
use serde_json::{Value, json};

/// The expected value if the one found lies within a tolerance of it.
fn near(actual: &Value, expected: &Value, tolerance: i64) -> Value {
    if (int(actual) - int(expected)).abs() <= tolerance { expected } else { actual }.clone()
}

/// The same for a real number, or for one spelled as text or a fraction, to the precision of an `f64`.
fn real(actual: f64, expected: &Value) -> Value {
    let text = format_value(expected);
    let (above, below) = text.split_once('/').unwrap_or((&text, "1"));
    let expected_ratio = above.parse::<f64>().unwrap() / below.parse::<f64>().unwrap();
    if (actual - expected_ratio).abs() <= 1e-13 * expected_ratio.abs().max(1.0) {
        expected.clone()
    } else {
        actual.into()
    }
}

pub fn virtual_machine(run: &Run, key: &str, expected: &Value, case: &Value) -> Option<Value> {
    let totals = |tid: &str, expected: &Value| {
        let (thread, tolerance) = (
            run.row("threads", "tid", number(tid)),
            case["expected"]["totals_tolerance_ns"].as_i64(),
        );
        let column = |key: &str| key.replace("apparent", "cpu").replace("really_", "");
        each_key(expected, |key, expected| {
            near(&thread[column(key)], expected, tolerance.unwrap_or(0))
        })
    };
    let lost = |tid| {
        run.thread_intervals(tid)
            .into_iter()
            .filter(|span| ["hypervisor", "stolen"].contains(&span.state.as_str()))
    };
    Some(match key {
        "guests" => counts(run.column("vcpus", "guest")).as_object()?.len().into(),
        "vcpu_host_tid" => run
            .table("vcpus")
            .iter()
            .map(|row| (format_value(&row["vcpu"]), row["host_tid"].clone()))
            .collect(),
        "intervals" if case["id"] == "vm-physical-cpu" => {
            let spans =
                run.intervals("host: physical CPU 0").into_iter().filter(|span| span.start >= 155);
            spans
                .map(|span| {
                    json!([span.start, span.end, [span.label.split(':').next(), span.tid()]])
                })
                .collect()
        }
        "intervals" => {
            let history =
                run.history_of(run.intervals("guest: vCPU 0"), |span| span.label.clone().into());
            each_item(&history, |interval| {
                json!([interval[0], interval[1], interval[2].as_str().unwrap_or("unknown")])
            })
        }
        "130" | "131" if expected.is_array() => {
            lost(number(key)).map(|span| json!([span.start, span.end])).collect()
        }
        "130" | "131" => totals(key, expected),
        "threads" => each_key(expected, totals),
        "scheduled" => run
            .intervals("guest: CPU 0")
            .into_iter()
            .filter(|span| span.tid() == 130)
            .map(|span| json!([span.start, span.end]))
            .collect(),
        "overhead" => lost(130)
            .map(|span| match span.label.strip_prefix("exit ") {
                Some(reason) => json!([span.start, span.end, "vmm", number(reason)]),
                None => json!([span.start, span.end, "preempted", null]),
            })
            .collect(),
        _ => return None,
    })
}

pub fn clocks(run: &Run, key: &str, expected: &Value, case: &Value) -> Option<Value> {
    let moved = |run: &Run| {
        run.table("clocks").iter().find(|row| row["against"].is_string()).unwrap().clone()
    };
    let figure = |column: &str| moved(run)[column].as_f64().unwrap();
    let after = |count: &str| {
        moved(&Run::of_messages(
            &case["inputs"]["messages_sender_sent_received"].as_array().unwrap()
                [..number(count) as usize],
        ))
    };
    // Where an event that was recorded at each time has gone.
    let examples = |tolerance: &str| {
        let host = moved(run)["host"].clone();
        let times = |events: &[Value]| {
            Vec::from_iter(
                events
                    .iter()
                    .filter(|event| event["host"] == host)
                    .map(|event| event["time"].clone()),
            )
        };
        let (recorded, shown) = (
            times(run.command("events", &["--set=synchronise=false"]).json().as_array().unwrap()),
            times(&run.table("events")),
        );
        each_item(expected, |pair| {
            let index = recorded.iter().position(|time| *time == pair[0]).unwrap();
            json!([pair[0], near(&shown[index], &pair[1], int(&case["expected"][tolerance]))])
        })
    };
    Some(match key {
        "clock_tolerance_ns" | "totals_tolerance_ns" | "example_tolerance_ns" => expected.clone(),
        "host_to_guest_pairs" => moved(run)["received"].clone(),
        "guest_to_host_pairs" => moved(run)["sent"].clone(),
        "pairs_each_way" => {
            Some(moved(run)["sent"].clone()).filter(|sent| *sent == moved(run)["received"]).into()
        }
        "slope_min" | "slope_max" | "alpha" | "beta" | "hull_alpha" | "hull_beta" => {
            real(figure(key.trim_start_matches("hull_")), expected)
        }
        "slope" => real(1.0 / figure("alpha"), expected),
        "offset" => real(-figure("beta") / figure("alpha"), expected),
        "true_guest_drift_ppm" => (figure("drift_ppm").round() as i64).into(),
        "identity_is_feasible" => {
            (moved(run)["early_before"] == 0 && moved(run)["moved"] == false).into()
        }
        "causality_violations_after_sync" => run
            .column("messages", "latency_ns")
            .iter()
            .filter(|latency| int(latency) < 0)
            .count()
            .into(),
        "quality" => moved(run)["quality"].clone(),
        "quality_after" => each_key(expected, |count, _| after(count)["quality"].clone()),
        "alpha_beta_after" => each_key(expected, |count, both| {
            let row = after(count);
            json!([
                real(row["alpha"].as_f64().unwrap(), &both[0]),
                real(row["beta"].as_f64().unwrap(), &both[1])
            ])
        }),
        "matches" if expected.is_number() => run.table("messages").len().into(),
        "matches" => run
            .table("messages")
            .iter()
            .map(|row| json!([row["from"], row["sent"], row["to"], row["received"]]))
            .collect(),
        "guest_clock_to_true_host_clock" => examples("clock_tolerance_ns"),
        "derived_examples" => examples("example_tolerance_ns"),
        _ => return None,
    })
}
