//! From events to tracks, spans, instants, counters, flows and metrics.

use crate::events::Event;
use runlens_plugin_api::{
    Batch, Better, Counter, Diagnostic, Flow, FlowKind, Job, Label, Metric, Result, Row, RunInfo,
    Severity, State, Track, TrackId, TrackKind,
};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};

const DURATION: &str = "trace duration";

/// A row of `spans` with an additional column, which the window shows for the selected span.
struct Slice {
    track: TrackId,
    times: [i64; 2],
    name: Label,
    args: Option<String>,
}

impl Row for Slice {
    const TABLE: &'static str = "spans";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("track", rows.iter().map(|row| row.track.0))
            .with("start", rows.iter().map(|row| row.times[0]))
            .with("end", rows.iter().map(|row| row.times[1]))
            .with("label", rows.iter().map(|row| row.name))
            .with("state", rows.iter().map(|_| State::Activity as u8))
            .with("args", rows.iter().map(|row| row.args.as_deref()))
    }
}

#[derive(Default)]
pub struct Builder {
    /// Their names may come last, so they are added to the job at the end.
    tracks: Vec<Track>,
    ids: HashMap<(Option<TrackId>, String), TrackId>,
    /// By what they pair within, the beginnings and, with no slice, the ends. They may come in any order.
    halves: BTreeMap<String, Vec<(i64, Option<Slice>)>>,
    /// By their id, the steps of flows.
    steps: BTreeMap<String, Vec<(i64, bool, TrackId)>>,
    /// By name, the time in slices and their number.
    totals: BTreeMap<u32, (i64, u64)>,
    bounds: Option<[i64; 2]>,
    left_out: u64,
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Builder {
    fn track(&mut self, parent: Option<TrackId>, kind: TrackKind, name: String) -> TrackId {
        *self.ids.entry((parent, name)).or_insert_with_key(|(_, name)| {
            self.tracks.push(Track::new(parent, kind, name));
            TrackId(self.tracks.len() as u32 - 1)
        })
    }

    pub fn add(&mut self, job: &mut Job, event: Event) -> Result<()> {
        let (name, [pid, tid]) = (text(&event.name), [&event.pid, &event.tid].map(text));
        let process = self.track(None, TrackKind::Group, format!("process {pid}"));
        let thread = self.track(Some(process), TrackKind::Thread, format!("thread {tid}"));
        if event.ph == "M" {
            let named = [("process_name", process, pid), ("thread_name", thread, tid)]
                .into_iter()
                .find(|entry| entry.0 == name);
            if let Some((_, track, id)) = named {
                let (track, name) = (&mut self.tracks[track.0 as usize], text(&event.args["name"]));
                (track.name, track.key) = (format!("{name} {id}"), name);
            }
            return Ok(());
        }
        let Some(time) = event.time() else {
            self.left_out += u64::from(!event.ph.is_empty());
            return Ok(());
        };
        let end = time.saturating_add(event.duration().unwrap_or(0).max(0));
        self.bounds =
            Some(self.bounds.map_or([time, end], |[first, last]| [first.min(time), last.max(end)]));
        let args =
            event.args.as_object().filter(|args| !args.is_empty()).map(|_| event.args.to_string());
        let slice = Slice { track: thread, times: [time, end], name: job.label(&name), args };
        let id = || format!("{} {} {}", event.cat, event.id, event.id2);
        match &*event.ph {
            "X" if event.duration().is_some() => return self.close(job, slice),
            // One with no duration had not ended when the trace did.
            "X" => self
                .halves
                .entry(format!("open {}", self.halves.len()))
                .or_default()
                .push((time, Some(slice))),
            "B" | "E" => self
                .halves
                .entry(thread.0.to_string())
                .or_default()
                .push((time, (event.ph == "B").then_some(slice))),
            "b" | "e" | "S" | "F" => {
                let track = self.track(
                    Some(process),
                    TrackKind::Group,
                    format!("{} (async)", text(&event.cat)),
                );
                let owner = if event.id2.get("local").is_some() { &*pid } else { "" };
                let half = ["b", "S"].contains(&&*event.ph).then_some(Slice { track, ..slice });
                self.halves
                    .entry(format!("{} {name} {owner}", id()))
                    .or_default()
                    .push((time, half));
            }
            "i" | "I" | "n" | "R" => {
                return job.add(runlens_plugin_api::Event {
                    track: thread,
                    time,
                    name: slice.name,
                });
            }
            "s" | "t" | "f" => {
                self.steps.entry(id()).or_default().push((time, event.ph != "s", thread))
            }
            "C" => {
                for (series, value) in event.args.as_object().into_iter().flatten() {
                    let track = self.track(
                        Some(process),
                        TrackKind::Counter,
                        format!("{name}{} {series}", text(&event.id)),
                    );
                    job.add(Counter {
                        track,
                        time,
                        value: text(value).parse().unwrap_or(f64::NAN),
                    })?;
                }
            }
            _ => self.left_out += 1,
        }
        Ok(())
    }

    fn close(&mut self, job: &mut Job, slice: Slice) -> Result<()> {
        let total = self.totals.entry(slice.name.0).or_default();
        *total =
            (total.0.saturating_add(slice.times[1].saturating_sub(slice.times[0])), total.1 + 1);
        job.add(slice)
    }

    pub fn finish(mut self, job: &mut Job) -> Result<()> {
        let [first, last] = self.bounds.unwrap_or_default();
        for mut halves in std::mem::take(&mut self.halves).into_values() {
            halves.sort_by_key(|(time, _)| *time);
            let (mut open, ends) = (Vec::new(), (0..halves.len()).map(|_| (last, None)));
            for (time, half) in halves.into_iter().chain(ends) {
                match half {
                    Some(slice) => open.push(slice),
                    None => open.pop().map_or(Ok(()), |slice| {
                        self.close(job, Slice { times: [slice.times[0], time], ..slice })
                    })?,
                }
            }
        }
        for steps in self.steps.values_mut() {
            steps.sort_by_key(|&(time, goes_on, _)| (time, goes_on));
            for pair in steps.windows(2).filter(|pair| pair[1].1) {
                job.add(Flow {
                    from: (pair[0].2, pair[0].0),
                    to: (pair[1].2, pair[1].0),
                    kind: FlowKind::Message,
                })?;
            }
        }
        job.add(Metric::new(DURATION, last.saturating_sub(first), "ns").better(Better::Lower))?;
        for (&label, &(time, count)) in &self.totals {
            let name = job.labels().text(Label(label));
            job.add(Metric::new("time in slices", time, "ns").better(Better::Lower).scope(&name))?;
            job.add(Metric::new("slices", count, "").scope(&name))?;
        }
        if self.left_out > 0 {
            let text = format!(
                "{} events have no time or a phase that is not drawn, and are left out",
                self.left_out
            );
            job.add(Diagnostic::new(Severity::Note, text))?;
        }
        self.tracks.into_iter().for_each(|track| _ = job.track(track));
        job.describe(RunInfo::timed_by(DURATION))
    }
}
