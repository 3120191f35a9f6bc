//! The time graph view: one track per row, with the view's names and colors for values.

use super::entries::{PathMatch, PatternCache};
use super::{ViewBuilder, ViewRow};
use crate::analysis::tmfxml::document::Element;
use crate::analysis::tmfxml::history::AttributeId;
use crate::tables::SpanRow;
use foldhash::HashMap;
use runlens_plugin_api::{Legend, Panel, Place, Result, Scalar, State, TrackId, TrackKind, View};

/// A row is not attached to a `<parent>` at this depth or deeper.
const MAX_TRACK_DEPTH: usize = 256;

/// A row that displays the values of an attribute.
struct DisplayedRow {
    store: usize,
    attribute: AttributeId,
    track: TrackId,
}

/// State shared by the rows of one view.
struct TimeGraph<'a> {
    view: &'a str,
    root: TrackId,
    patterns: PatternCache,
    displayed_rows: Vec<DisplayedRow>,
}

impl ViewBuilder<'_, '_, '_> {
    pub(super) fn build_time_graph(
        &mut self,
        view: &Element,
        id: &str,
        stores: &[usize],
    ) -> Result<Vec<Panel>> {
        let root = self.timeline.add_root(id, view.get_title());
        let mut graph = TimeGraph {
            view: view.get_or_empty("id"),
            root,
            patterns: PatternCache::default(),
            displayed_rows: Vec::new(),
        };
        for &store in stores {
            self.add_rows(view, &PathMatch::at_root(store), root, &mut graph)?;
        }
        let mut labels = HashMap::default();
        for definition in view.find_children("definedValue") {
            let label = self.interner.labels.reserve();
            self.interner.labels.name(label, definition.get_or_empty("name"));
            let color = definition
                .get_or_empty("color")
                .trim()
                .strip_prefix('#')
                .and_then(|digits| u32::from_str_radix(digits, 16).ok());
            labels.insert(self.interner.intern_key(definition.get_or_empty("value").trim()), label);
            if let Some(color) = color {
                self.job.add(Legend { label, colour: color, track: Some(root) })?;
            }
        }
        for (index, store) in self.stores.iter().enumerate() {
            if !graph.displayed_rows.iter().any(|row| row.store == index) {
                continue;
            }
            let mut tracks = vec![Vec::new(); store.nodes.len()];
            for row in graph.displayed_rows.iter().filter(|row| row.store == index) {
                tracks[row.attribute as usize].push(row.track);
            }
            for interval in store.iter_intervals().filter(|interval| interval.value != Scalar::Null)
            {
                for &track in &tracks[interval.attribute as usize] {
                    let label = *labels
                        .entry(self.interner.get_key(interval.value))
                        .or_insert_with(|| self.interner.intern_value(interval.value));
                    self.timeline.spans.push(SpanRow {
                        track,
                        start: interval.start,
                        end: interval.end,
                        label,
                        state: State::Activity,
                    });
                }
            }
        }
        Ok(vec![Panel::new(id, view.get_title(), Place::Main, View::Tracks { under: id.into() })])
    }

    /// Adds the rows of the `<entry>` children of `container`, recursively.
    fn add_rows(
        &mut self,
        container: &Element,
        origin: &PathMatch,
        parent: TrackId,
        graph: &mut TimeGraph,
    ) -> Result<()> {
        for entry in container.find_children("entry") {
            let mut row_by_id = HashMap::default();
            let mut links = Vec::new();
            for resolved in self.resolve_entries(entry, origin, &mut graph.patterns)? {
                let track = self.timeline.add_track(parent, TrackKind::Group, &resolved.name);
                if let Some(attribute) = resolved.display {
                    graph.displayed_rows.push(DisplayedRow {
                        store: resolved.path_match.store,
                        attribute,
                        track,
                    });
                }
                let mut find_value = |child| {
                    self.stores[resolved.path_match.store].find_first_value(
                        resolved.path_match.id,
                        entry,
                        child,
                        self.interner,
                    )
                };
                row_by_id.insert(
                    find_value("id").unwrap_or(resolved.name.clone()),
                    (track, resolved.range),
                );
                links.extend(find_value("parent").map(|id| (track, self.rows.len(), id)));
                let parent_name = (parent != graph.root)
                    .then(|| self.timeline.tracks[parent.0 as usize].0.name.clone());
                self.rows.push(ViewRow {
                    view: graph.view.into(),
                    name: resolved.name,
                    parent: parent_name,
                    range: resolved.range,
                });
                self.add_rows(entry, &resolved.path_match, track, graph)?;
            }
            for (track, row, id) in links {
                let tracks = &mut self.timeline.tracks;
                let row = &mut self.rows[row];
                let Some(&(parent_track, range)) = row_by_id.get(&id) else { continue };
                let ancestors: Vec<_> = std::iter::successors(Some(parent_track), |ancestor| {
                    tracks[ancestor.0 as usize].0.parent
                })
                .take(MAX_TRACK_DEPTH)
                .collect();
                if ancestors.len() < MAX_TRACK_DEPTH
                    && !ancestors.contains(&track)
                    && range.start <= row.range.end
                    && row.range.start <= range.end
                {
                    row.parent = Some(tracks[parent_track.0 as usize].0.name.clone());
                    tracks[track.0 as usize].0.parent = Some(parent_track);
                }
            }
        }
        Ok(())
    }
}
