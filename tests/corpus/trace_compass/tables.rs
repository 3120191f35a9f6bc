//! The tables of a case's run.

use runlens_test_support::kernel::{Event, Value as Field};
use runlens_test_support::{CommandOutput, Sandbox, corpus};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

pub struct Run {
    sandbox: Sandbox,
    paths: Vec<PathBuf>,
    settings: Vec<String>,
    tables: RefCell<HashMap<String, Rc<[Value]>>>,
}

#[track_caller]
pub fn int(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is no integer"))
}

/// A span, with its end included as the corpus has it.
#[derive(Debug, Clone)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
    pub state: String,
    pub label: String,
}

impl Interval {
    /// The thread that a CPU's span is labelled with.
    pub fn tid(&self) -> i64 {
        self.label.rsplit(' ').next().unwrap().parse().unwrap_or(0)
    }
}

impl Run {
    pub fn of(inputs: &Value) -> Self {
        if let Some(messages) = inputs["messages_sender_sent_received"].as_array() {
            return Self::of_messages(messages);
        }
        let path = |name: &Value| corpus("trace-compass").join(name.as_str().unwrap());
        let setting = |(key, value): (&String, &Value)| match &**key {
            "tid" => Some(format!("--set=tid={value}")),
            "analysis" | "views" => Some(format!("--set={key}_file={}", path(value).display())),
            _ => None,
        };
        let is_trace =
            |key: &str| !["tid", "analysis", "analyses", "views", "view_id"].contains(&key);
        let names = (inputs.as_object().unwrap().iter())
            .filter_map(|(key, value)| is_trace(key).then_some(value))
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), |all| all));
        Self {
            sandbox: Sandbox::new(env!("CARGO_BIN_EXE_runlens")),
            paths: names.map(path).collect(),
            settings: inputs.as_object().unwrap().iter().filter_map(setting).collect(),
            tables: Default::default(),
        }
    }

    /// Two hosts, A and B, that exchange these messages.
    pub fn of_messages(messages: &[Value]) -> Self {
        let mut run = Self::of(&serde_json::json!({}));
        for host in ["A", "B"] {
            let mut xml = b"<trace>".to_vec();
            for (id, message) in (0..).zip(messages) {
                let (name, time) =
                    if message[0] == host { ("packet_sent", 1) } else { ("packet_received", 2) };
                Event {
                    time: int(&message[time]),
                    cpu: 0,
                    name,
                    fields: &[("msgid", Field::Int(id))],
                }
                .write_xml(&mut xml);
            }
            run.paths
                .push(run.sandbox.write(&format!("{host}.xml"), [&xml[..], b"</trace>"].concat()));
        }
        run
    }

    pub fn command(&self, table: &str, more: &[&str]) -> CommandOutput {
        CommandOutput::capture(
            self.sandbox
                .command()
                .args(["table", table, "--format=json"])
                .args(&self.settings)
                .args(more)
                .args(&self.paths),
        )
    }

    pub fn table(&self, name: &str) -> Rc<[Value]> {
        // These are excerpts, whose headers count more events than they hold.
        let excerpts = ["android-sched.txt", "android-raw-syscalls.txt", "atrace-tgid.txt"];
        let is_excerpt = |path: &PathBuf| excerpts.iter().any(|name| path.ends_with(name));
        let read = || {
            let status = if self.paths.iter().any(is_excerpt) { 3 } else { 0 };
            let output = self.command(name, &[]).assert_status(status, &[]);
            serde_json::from_str::<Vec<Value>>(&output.stdout).unwrap().into()
        };
        self.tables.borrow_mut().entry(name.into()).or_insert_with(read).clone()
    }

    pub fn column(&self, table: &str, column: &str) -> Vec<Value> {
        self.table(table).iter().map(|row| row[column].clone()).collect()
    }

    #[track_caller]
    pub fn row(&self, table: &str, column: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let found = self.table(table).iter().find(|row| row[column] == value).cloned();
        found.unwrap_or_else(|| panic!("no row of {table} has {column} = {value}"))
    }

    /// The times of the first event and of the last.
    pub fn bounds(&self) -> (i64, i64) {
        let events = self.table("events");
        (int(&events[0]["time"]), int(&events[events.len() - 1]["time"]))
    }

    /// The track whose key ends so.
    #[track_caller]
    pub fn track(&self, key: &str) -> i64 {
        let ends = |track: &Value| {
            format!("/{}", track["key"].as_str().unwrap()).ends_with(&format!("/{key}"))
        };
        self.table("tracks").iter().position(ends).unwrap_or_else(|| panic!("no track {key}"))
            as i64
    }

    /// As RunLens has them, without their ends.
    pub fn spans(&self, key: &str) -> Vec<Interval> {
        let (track, text) = (self.track(key), |value: &Value| value.as_str().unwrap().to_owned());
        let span = |row: &Value| Interval {
            start: int(&row["start"]),
            end: int(&row["end"]),
            state: text(&row["state"]),
            label: text(&row["label"]),
        };
        self.table("spans").iter().filter(|row| row["track"] == track).map(span).collect()
    }

    /// Only the last span can hold the trace's last instant.
    pub fn intervals(&self, key: &str) -> Vec<Interval> {
        let (mut spans, (_, last)) = (self.spans(key), self.bounds());
        spans.iter_mut().for_each(|span| span.end -= 1);
        spans.last_mut().into_iter().for_each(|span| span.end += i64::from(span.end + 1 == last));
        spans
    }

    pub fn thread_intervals(&self, tid: i64) -> Vec<Interval> {
        self.intervals(self.row("threads", "tid", tid)["thread"].as_str().unwrap())
    }

    /// A gapless history from the trace's first event to its last, given when its value changed.
    pub fn history(&self, changes: impl IntoIterator<Item = (i64, Value)>) -> Value {
        let (first, last) = self.bounds();
        let mut kept = vec![(first, Value::Null)];
        for (time, value) in changes.into_iter().filter(|(time, _)| *time <= last) {
            kept.pop_if(|(since, _)| *since == time);
            kept.extend(
                kept.last().is_none_or(|(_, held)| *held != value).then_some((time, value)),
            );
        }
        let ends = kept.iter().skip(1).map(|(time, _)| time - 1).chain([last]);
        kept.iter()
            .zip(ends)
            .map(|((start, value), end)| serde_json::json!([start, end, value]))
            .collect()
    }

    pub fn history_of(
        &self,
        intervals: Vec<Interval>,
        value: impl Fn(&Interval) -> Value,
    ) -> Value {
        self.history(
            intervals
                .iter()
                .flat_map(|span| [(span.start, value(span)), (span.end + 1, Value::Null)]),
        )
    }

    pub fn samples(&self, key: &str) -> Vec<(i64, i64)> {
        let track = self.track(key);
        let sample = |row: &Value| (int(&row["time"]), row["value"].as_f64().unwrap() as i64);
        self.table("counters").iter().filter(|row| row["track"] == track).map(sample).collect()
    }
}
