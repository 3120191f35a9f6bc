//! Flattens the track trees of one or more runs into rows.

use crate::focus::Source;
use runlens_plugin_api::TrackKind;
use runlens_run::workspace::TrackSettings;
use runlens_timeline::Timeline;
use std::collections::{HashMap, HashSet};

/// `(source index, track index)`.
type TrackRef = (usize, usize);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    pub source: usize,
    /// `None` for the heading of a run.
    pub track: Option<usize>,
    pub lane: usize,
    pub depth: usize,
    /// Whether the row is expanded, or `None` if it has no children.
    pub is_open: Option<bool>,
    /// Whether the row is among rows of other runs, and so shows its run's letter.
    pub has_run_letter: bool,
}

/// The user's expanded states, keyed by run letter and track key so that they survive a reload.
pub type Folds = HashMap<(String, Option<String>), bool>;

pub fn get_fold_key(source: &Source, track: Option<usize>) -> (String, Option<String>) {
    (source.letter.clone(), track.map(|track| source.timeline.0.tracks[track].key.clone()))
}

/// All inputs of [`Rows::new`] except the folds.
#[derive(Clone, Default, PartialEq)]
pub struct RowCacheKey {
    pub sources: Vec<Source>,
    pub filter: String,
    pub choices: TrackSettings,
    /// Whether each track of the first run is followed by the matching tracks of the other runs.
    pub is_interleaved: bool,
    /// For a single run, the track whose descendants are shown.
    pub root: Option<usize>,
}

#[derive(Default)]
pub struct Rows {
    pub all: Vec<Row>,
    /// The number of leading rows that are pinned.
    pub pinned_count: usize,
    /// Map from track to the index of its first row.
    pub first_row_by_track: HashMap<TrackRef, usize>,
    /// Map from a track of the first run to the matching tracks of the other runs.
    matched_tracks: HashMap<usize, Vec<TrackRef>>,
}

/// Returns `true` if the track needs a row. An idle CPU is shown to indicate that it exists.
fn has_content(timeline: &Timeline, id: usize) -> bool {
    let track = &timeline.tracks[id];
    !track.lanes.is_empty() || track.counter.is_some() || track.kind == TrackKind::Cpu
}

/// Returns the children of `parent`, or the roots, with the track keys in `order` first.
pub fn list_children(timeline: &Timeline, parent: Option<usize>, order: &[String]) -> Vec<usize> {
    let mut ids =
        parent.map_or(&timeline.roots, |parent| &timeline.tracks[parent].children).clone();
    if !order.is_empty() && ids.len() > 1 {
        let index_by_key: HashMap<_, _> =
            order.iter().enumerate().map(|(index, key)| (key, index)).collect();
        ids.sort_by_key(|&id| {
            index_by_key.get(&timeline.list_track_keys()[id]).copied().unwrap_or(usize::MAX)
        });
    }
    ids
}

impl Rows {
    pub fn new(key: &RowCacheKey, folds: &Folds) -> Self {
        let mut builder = RowBuilder {
            key,
            folds,
            filter: key.filter.trim().to_lowercase(),
            rows: Self::default(),
            placed_tracks: HashSet::new(),
            unmatched_tracks: HashMap::new(),
        };
        if key.is_interleaved {
            for source_index in 1..key.sources.len() {
                builder.match_tracks(source_index);
            }
        }
        if key.root.is_none() {
            builder.push_pinned_tracks();
        }
        for tracks in builder.unmatched_tracks.values_mut() {
            tracks.retain(|&track| builder.placed_tracks.insert(track));
        }
        for source_index in 0..key.sources.len() {
            builder.push_source(source_index);
        }
        let mut rows = builder.rows;
        for (index, row) in rows.all.iter().enumerate() {
            if row.lane == 0
                && let Some(track) = row.track
            {
                rows.first_row_by_track.insert((row.source, track), index);
            }
        }
        rows
    }

    /// Appends a row for each lane of a track and of its matched tracks.
    fn push_track(&mut self, sources: &[Source], first: Row) {
        let Some(id) = first.track else { return };
        let matched_tracks = if first.source == 0 { self.matched_tracks.get(&id) } else { None };
        let matched_tracks = matched_tracks.into_iter().flatten().copied();
        for (source, id) in [(first.source, id)].into_iter().chain(matched_tracks) {
            let timeline = &sources[source].timeline.0;
            let row_count = timeline.tracks[id]
                .lanes
                .len()
                .max(super::counters::count_rows(timeline, &timeline.tracks[id]));
            self.all.extend((0..row_count).map(|lane| Row {
                source,
                track: Some(id),
                lane,
                is_open: if lane == 0 && source == first.source { first.is_open } else { None },
                has_run_letter: first.has_run_letter && has_content(timeline, id),
                ..first
            }));
        }
    }

    /// Returns the track of the first run that `track` is interleaved with, or else `track`.
    pub fn get_primary_track(&self, track: TrackRef) -> TrackRef {
        self.matched_tracks
            .iter()
            .find(|(_, matched_tracks)| matched_tracks.contains(&track))
            .map_or(track, |(&id, _)| (0, id))
    }
}

/// A track whose rows have yet to be appended.
struct PendingTrack {
    source: usize,
    id: usize,
    depth: usize,
}

struct RowBuilder<'a> {
    key: &'a RowCacheKey,
    folds: &'a Folds,
    /// The trimmed, lowercase filter.
    filter: String,
    rows: Rows,
    /// Tracks that are shown outside their own tree, because they are pinned or interleaved.
    placed_tracks: HashSet<TrackRef>,
    /// Map from a group of the first run to the tracks that only other runs have in that group.
    unmatched_tracks: HashMap<usize, Vec<TrackRef>>,
}

impl RowBuilder<'_> {
    fn compute_visibility(&self, source_index: usize) -> Vec<bool> {
        let timeline = &self.key.sources[source_index].timeline.0;
        let is_placed = |id| self.placed_tracks.contains(&(source_index, id));
        compute_visibility(timeline, &self.filter, &self.key.choices.hidden, is_placed)
    }

    /// Matches the tracks of source `source_index` to those of the first run.
    fn match_tracks(&mut self, source_index: usize) {
        let baseline = &self.key.sources[0].timeline.0;
        let timeline = &self.key.sources[source_index].timeline.0;
        let matches = baseline.match_tracks(timeline).into_iter().enumerate();
        let pairs: Vec<_> =
            matches.filter_map(|(baseline_id, id)| Some((baseline_id, id?))).collect();
        for &(baseline_id, id) in &pairs {
            if has_content(baseline, baseline_id)
                && has_content(timeline, id)
                && self.placed_tracks.insert((source_index, id))
            {
                self.rows.matched_tracks.entry(baseline_id).or_default().push((source_index, id));
            }
        }
        if !self.filter.is_empty() {
            return;
        }
        let is_visible = self.compute_visibility(source_index);
        for &(baseline_id, id) in &pairs {
            if !baseline.tracks[baseline_id]
                .children
                .iter()
                .any(|&child| has_content(baseline, child))
            {
                continue;
            }
            for &child in &timeline.tracks[id].children {
                if is_visible[child] && timeline.tracks[child].children.is_empty() {
                    self.unmatched_tracks
                        .entry(baseline_id)
                        .or_default()
                        .push((source_index, child));
                }
            }
        }
    }

    fn push_pinned_tracks(&mut self) {
        let RowCacheKey { sources, choices, .. } = self.key;
        for pinned_key in &choices.pinned {
            for (index, source) in sources.iter().enumerate() {
                let track_keys = source.timeline.0.list_track_keys();
                if let Some(id) = track_keys.iter().position(|key| key == pinned_key)
                    && self.placed_tracks.insert((index, id))
                {
                    let row = Row {
                        source: index,
                        track: Some(id),
                        lane: 0,
                        depth: 0,
                        is_open: None,
                        has_run_letter: sources.len() > 1,
                    };
                    self.rows.push_track(sources, row);
                }
            }
        }
        self.rows.pinned_count = self.rows.all.len();
    }

    /// Appends the heading and the track tree of source `index`, depth first.
    fn push_source(&mut self, index: usize) {
        let RowCacheKey { ref sources, ref choices, is_interleaved, root, .. } = *self.key;
        let source = &sources[index];
        let timeline = &source.timeline.0;
        let is_visible = self.compute_visibility(index);
        let is_open = |track, default| {
            !self.filter.is_empty()
                || *self.folds.get(&get_fold_key(source, track)).unwrap_or(&default)
        };
        let has_run_letter = is_interleaved && index == 0;
        let create_row = |track, depth, is_open| Row {
            source: index,
            track,
            lane: 0,
            depth,
            is_open,
            has_run_letter,
        };
        let has_heading = sources.len() > 1 && !has_run_letter;
        if has_heading && (is_visible.contains(&true) || !is_interleaved) {
            self.rows.all.push(create_row(None, 0, Some(is_open(None, true))));
        }
        if has_heading && !is_open(None, true) {
            return;
        }
        let visible_children = |parent, depth| {
            list_children(timeline, parent, &choices.order)
                .into_iter()
                .rev()
                .filter(|&id| is_visible[id])
                .map(move |id| PendingTrack { source: index, id, depth })
        };
        let mut stack: Vec<_> = visible_children(root, usize::from(has_heading)).collect();
        while let Some(PendingTrack { source, id, depth }) = stack.pop() {
            if source != index {
                self.rows.push_track(sources, Row { source, ..create_row(Some(id), depth, None) });
                continue;
            }
            let track = &timeline.tracks[id];
            // Stacked runs collapse thread groups by default, so that the CPUs of all runs fit.
            let is_thread = |&child: &usize| timeline.tracks[child].kind == TrackKind::Thread;
            let is_collapsed_by_default = track.is_folded
                || (has_heading
                    && !is_interleaved
                    && timeline.roots.len() > 1
                    && track.children.iter().any(is_thread));
            let has_children = track.children.iter().any(|&child| is_visible[child]);
            let is_expanded = has_children.then(|| is_open(Some(id), !is_collapsed_by_default));
            if !self.placed_tracks.contains(&(index, id)) {
                self.rows.push_track(sources, create_row(Some(id), depth, is_expanded));
            }
            if is_expanded == Some(true) {
                if index == 0
                    && let Some(unmatched_tracks) = self.unmatched_tracks.get(&id)
                {
                    for &(source, id) in unmatched_tracks.iter().rev() {
                        stack.push(PendingTrack { source, id, depth: depth + 1 });
                    }
                }
                stack.extend(visible_children(Some(id), depth + 1));
            }
        }
    }
}

/// Returns whether each track is visible: it or a descendant has content, is neither hidden nor
/// placed elsewhere, and matches `filter` by its name or an ancestor's name.
fn compute_visibility(
    timeline: &Timeline,
    filter: &str,
    hidden: &[String],
    is_placed: impl Fn(usize) -> bool,
) -> Vec<bool> {
    let tracks = &timeline.tracks;
    let mut is_visible = vec![false; tracks.len()];
    let mut is_hidden = vec![false; tracks.len()];
    for &id in &timeline.order {
        let inherits = |flags: &[bool]| tracks[id].parent.is_some_and(|parent| flags[parent]);
        is_hidden[id] = inherits(&is_hidden)
            || (!hidden.is_empty() && hidden.contains(&timeline.list_track_keys()[id]));
        is_visible[id] = !is_hidden[id]
            && (inherits(&is_visible) || tracks[id].name.to_lowercase().contains(filter));
    }
    for &id in timeline.order.iter().rev() {
        let is_self_visible = is_visible[id] && has_content(timeline, id) && !is_placed(id);
        is_visible[id] =
            is_self_visible || tracks[id].children.iter().any(|&child| is_visible[child]);
    }
    is_visible
}

/// Expands all ancestors of `track`, including the run's heading.
pub fn expand_ancestors(source: &Source, track: usize, folds: &mut Folds) {
    let tracks = &source.timeline.0.tracks;
    let ancestors =
        std::iter::successors(tracks.get(track).and_then(|track| track.parent), |&id| {
            tracks[id].parent
        });
    folds.extend(
        ancestors
            .take(tracks.len())
            .map(Some)
            .chain([None])
            .map(|id| (get_fold_key(source, id), true)),
    );
}
