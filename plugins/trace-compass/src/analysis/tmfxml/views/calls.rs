//! The call stack view: calls over time, a flame graph, and metrics by function.

use super::entries::{PathMatch, PatternCache};
use super::{ViewBuilder, ViewRow};
use crate::analysis::tmfxml::document::Element;
use crate::analysis::tmfxml::values::ValueKey;
use crate::tables::SpanRow;
use crate::tables::{duration_column, time_column};
use foldhash::HashMap;
use runlens_plugin_api::{
    Batch, Better, ColumnSpec, Flame, Label, Link, Metric, Panel, Place, Result, Scalar, State,
    TrackId, TrackKind, View,
};
use std::collections::BTreeMap;

pub const CALLS_TABLE: &str = "calls";

struct Call {
    track: TrackId,
    depth: i64,
    start: i64,
    end: i64,
    name: Label,
}

/// A node of the flame graph.
struct Frame {
    parent: Option<u32>,
    name: Label,
    self_time_ns: i64,
    call_count: u64,
}

impl ViewBuilder<'_, '_, '_> {
    pub(super) fn build_call_stack(
        &mut self,
        view: &Element,
        id: &str,
        stores: &[usize],
    ) -> Result<Vec<Panel>> {
        let titled_child =
            view.children.iter().rev().find(|child| child.find_child("head").is_some());
        let title =
            view.children[0].get("name").unwrap_or(titled_child.unwrap_or(view).get_title());
        let root = self.timeline.add_root(id, title);
        let mut calls = Vec::new();
        let mut patterns = PatternCache::default();
        for (group, &index) in view
            .find_children("callstackGroup")
            .flat_map(|group| stores.iter().map(move |index| (group, index)))
        {
            let store = &self.stores[index];
            let mut leaves = vec![(PathMatch::at_root(index), root)];
            for level in group.find_children("level") {
                for (origin, parent) in std::mem::take(&mut leaves) {
                    for entry in self.resolve_entries(level, &origin, &mut patterns)? {
                        leaves.push((
                            entry.path_match,
                            self.timeline.add_track(parent, TrackKind::Group, &entry.name),
                        ));
                    }
                }
            }
            let mut stack_entries = vec![None; store.nodes.len()];
            for (path_match, track) in leaves {
                let Some(stack) = store
                    .find_child(path_match.id, "CallStack", self.interner)
                    .map(|id| &store.nodes[id as usize])
                else {
                    continue;
                };
                let track = if track == root {
                    self.timeline.add_track(root, TrackKind::Group, "CallStack")
                } else {
                    track
                };
                for &entry in &stack.children {
                    if let ValueKey::Int(depth) = store.nodes[entry as usize].name {
                        stack_entries[entry as usize] = Some((track, depth));
                    }
                }
                let name = self.timeline.tracks[track.0 as usize].0.name.clone();
                let range = stack.value_summary.map_or(store.range, |(_, range)| range);
                self.rows.push(ViewRow {
                    view: view.get_or_empty("id").into(),
                    name,
                    parent: None,
                    range,
                });
            }
            calls.extend(
                store
                    .iter_intervals()
                    .filter(|interval| interval.value != Scalar::Null)
                    .filter_map(|interval| {
                        let (track, depth) = stack_entries[interval.attribute as usize]?;
                        Some(Call {
                            track,
                            depth,
                            start: interval.start,
                            end: interval.end,
                            name: self.interner.intern_value(interval.value),
                        })
                    }),
            );
        }
        calls.sort_unstable_by_key(|call| (call.track.0, call.start, call.depth));
        self.write_calls(&calls)?;
        let flame_table = format!("stacks:{}", view.get_or_empty("id"));
        self.write_flame_graph(&calls, &flame_table)?;
        let mut table = Panel::new(
            CALLS_TABLE,
            "Calls",
            Place::Menu,
            View::Table { table: CALLS_TABLE.into(), time: Some("start".into()) },
        );
        table.link.insert(Link::new("start")).duration = Some("duration_ns".into());
        Ok(vec![
            Panel::new(
                &flame_table,
                "Flame graph",
                Place::Below,
                View::Flame(Flame::new(&flame_table)),
            ),
            Panel::new(id, title, Place::Main, View::Tracks { under: id.into() }),
            table,
        ])
    }

    fn write_calls(&mut self, calls: &[Call]) -> Result<()> {
        let thread_labels: Vec<_> = self
            .timeline
            .tracks
            .iter()
            .map(|(track, _)| self.interner.intern(&track.name))
            .collect();
        let table = self.calls.get_or_insert_with(|| self.job.writer(CALLS_TABLE));
        for calls in calls.chunks(1 << 16).chain([&[][..]]) {
            table.write(
                Batch::new()
                    .with(ColumnSpec::new("name", "Name"), calls.iter().map(|call| call.name))
                    .with(
                        ColumnSpec::new("thread", "Thread"),
                        calls.iter().map(|call| thread_labels[call.track.0 as usize]),
                    )
                    .with(ColumnSpec::new("depth", "Depth"), calls.iter().map(|call| call.depth))
                    .with(time_column("start", "Start"), calls.iter().map(|call| call.start))
                    .with(time_column("end", "End"), calls.iter().map(|call| call.end))
                    .with(
                        duration_column("duration_ns", "Duration"),
                        calls.iter().map(|call| call.end - call.start),
                    ),
            )?;
        }
        for &Call { track, start, end, name, .. } in calls {
            self.timeline.spans.push(SpanRow {
                track,
                start,
                end,
                label: name,
                state: State::Activity,
            });
        }
        Ok(())
    }

    fn write_flame_graph(&mut self, calls: &[Call], table: &str) -> Result<()> {
        let frames = aggregate_frames(calls);
        let batch = Batch::new()
            .with("parent", frames.iter().map(|frame| frame.parent))
            .with("name", frames.iter().map(|frame| frame.name))
            .with(
                ColumnSpec::new("weight", "Time").unit("ns"),
                frames.iter().map(|frame| frame.self_time_ns),
            );
        self.job.write(table, batch)?;
        let mut functions = BTreeMap::<_, (i64, u64)>::new();
        for frame in &frames {
            let (self_time_ns, call_count) =
                functions.entry(self.interner.resolve(frame.name)).or_default();
            *self_time_ns = self_time_ns.saturating_add(frame.self_time_ns);
            *call_count += frame.call_count;
        }
        for (name, (self_time_ns, call_count)) in functions {
            self.job.add(
                Metric::new("self time", self_time_ns, "ns").better(Better::Lower).scope(name),
            )?;
            self.job.add(Metric::new(CALLS_TABLE, call_count, "").scope(name))?;
        }
        Ok(())
    }
}

/// Merges `calls`, which are sorted by track, start and depth, into a call tree.
fn aggregate_frames(calls: &[Call]) -> Vec<Frame> {
    let mut frames = Vec::new();
    let mut frame_by_key = HashMap::default();
    let mut stack = Vec::<(&Call, u32)>::new();
    for call in calls {
        while let Some((caller, _)) = stack.last()
            && (caller.track != call.track || caller.depth >= call.depth || caller.end < call.end)
        {
            stack.pop();
        }
        let parent = stack.last().map(|&(_, index)| index);
        let index = *frame_by_key.entry((parent, call.name)).or_insert_with(|| {
            frames.push(Frame { parent, name: call.name, self_time_ns: 0, call_count: 0 });
            frames.len() as u32 - 1
        });
        let duration_ns = call.end - call.start;
        let frame = &mut frames[index as usize];
        frame.call_count += 1;
        frame.self_time_ns = frame.self_time_ns.saturating_add(duration_ns);
        if let Some(parent) = parent {
            let parent = &mut frames[parent as usize];
            parent.self_time_ns = parent.self_time_ns.saturating_sub(duration_ns);
        }
        stack.push((call, index));
    }
    frames
}
