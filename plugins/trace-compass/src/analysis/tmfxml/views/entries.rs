//! Resolves a view's `<entry>` elements to attributes and row names.

use super::{AttributeStore, ViewBuilder};
use crate::analysis::tmfxml::compile::compile_name_pattern;
use crate::analysis::tmfxml::document::Element;
use crate::analysis::tmfxml::history::{AttributeId, ROOT};
use crate::analysis::tmfxml::values::Interner;
use foldhash::HashMap;
use regex::Regex;
use runlens_plugin_api::{Result, TimeRange};

/// An attribute that matches a path, with the text that each `*` captured.
#[derive(Clone, Default)]
pub struct PathMatch {
    pub store: usize,
    pub id: AttributeId,
    groups: Vec<String>,
}

/// One row that an `<entry>` element resolves to.
pub struct Entry {
    pub path_match: PathMatch,
    pub name: String,
    pub display: Option<AttributeId>,
    pub range: TimeRange,
}

/// Compiled path patterns. A nested entry is matched once for each row of its parent.
pub type PatternCache = HashMap<String, Regex>;

impl PathMatch {
    pub fn at_root(store: usize) -> Self {
        Self { store, id: ROOT, groups: Vec::new() }
    }
}

impl AttributeStore<'_> {
    pub(super) fn find_child(
        &self,
        parent: AttributeId,
        name: &str,
        interner: &mut Interner,
    ) -> Option<AttributeId> {
        self.child_by_key.get(&(parent, interner.intern_key(name))).copied()
    }

    /// Returns the attribute that a `<display>`, `<name>`, `<id>` or `<parent>` element refers to.
    fn resolve_reference(
        &self,
        origin: AttributeId,
        reference: &Element,
        interner: &mut Interner,
    ) -> Option<AttributeId> {
        let origin = if reference.get("reference") == Some("absolute") { ROOT } else { origin };
        match reference.get_or_empty("type") {
            "self" => Some(origin),
            "constant" => self.find_child(origin, reference.get_or_empty("value"), interner),
            "query" => {
                let queried = reference
                    .children
                    .iter()
                    .try_fold(ROOT, |id, step| self.resolve_reference(id, step, interner))?;
                self.child_by_key
                    .get(&(origin, interner.get_key(self.nodes[queried as usize].value_summary?.0)))
                    .copied()
            }
            _ => None,
        }
    }

    /// Returns the first non-null value of the attribute that the element `child` of `entry` refers to.
    pub(super) fn find_first_value(
        &self,
        origin: AttributeId,
        entry: &Element,
        child: &str,
        interner: &mut Interner,
    ) -> Option<String> {
        let id = self.resolve_reference(origin, entry.find_child(child)?, interner)?;
        Some(interner.format_value(self.nodes[id as usize].value_summary?.0))
            .filter(|text| !text.is_empty())
    }
}

impl ViewBuilder<'_, '_, '_> {
    /// Returns the attributes that match the `path` of `element`, in natural order of their names.
    /// `$1` in the path is the text that the first `*` of the enclosing entries captured.
    pub(super) fn match_path(
        &mut self,
        element: &Element,
        origin: &PathMatch,
        patterns: &mut PatternCache,
    ) -> Result<Vec<PathMatch>> {
        let mut matches = match element.get("analysisId") {
            Some(id) => Vec::from_iter(
                self.stores
                    .iter()
                    .position(|store| store.ids.contains(&id))
                    .map(|store| PathMatch { store, id: ROOT, ..origin.clone() }),
            ),
            None => vec![origin.clone()],
        };
        for component in
            element.get_or_empty("path").split('/').filter(|component| !component.is_empty())
        {
            let group = component.strip_prefix('$').and_then(|number| {
                origin.groups.get(number.parse::<usize>().ok()?.checked_sub(1)?)
            });
            let literal = match group {
                Some(group) => Some(group.as_str()),
                None => (regex::escape(component) == component).then_some(component),
            };
            if let Some(name) = literal {
                matches.retain_mut(|path_match| {
                    self.stores[path_match.store]
                        .find_child(path_match.id, name, self.interner)
                        .map(|id| path_match.id = id)
                        .is_some()
                });
                continue;
            } else if !patterns.contains_key(component) {
                patterns.insert(component.into(), compile_name_pattern(element, component)?);
            }
            let pattern = &patterns[component];
            let parents = std::mem::take(&mut matches);
            for path_match in parents {
                let nodes = &self.stores[path_match.store].nodes;
                let mut children: Vec<_> = nodes[path_match.id as usize]
                    .children
                    .iter()
                    .map(|&id| (self.interner.format_key(nodes[id as usize].name), id))
                    .collect();
                children.sort_by(|left, right| natord::compare(&left.0, &right.0));
                for (name, id) in children {
                    let Some(captures) = pattern.captures(&name) else { continue };
                    let mut groups = path_match.groups.clone();
                    groups.extend(
                        captures
                            .iter()
                            .skip(1)
                            .map(|group| group.map_or("", |text| text.as_str()).to_owned()),
                    );
                    matches.push(PathMatch { store: path_match.store, id, groups });
                }
            }
        }
        Ok(matches)
    }

    /// Returns the rows of `entry`, skipping those whose `<display>` attribute does not exist.
    pub(super) fn resolve_entries(
        &mut self,
        entry: &Element,
        origin: &PathMatch,
        patterns: &mut PatternCache,
    ) -> Result<Vec<Entry>> {
        let matches = self.match_path(entry, origin, patterns)?;
        let resolve_row = |path_match: PathMatch| {
            let store = &self.stores[path_match.store];
            let interner = &mut *self.interner;
            let node = &store.nodes[path_match.id as usize];
            Some(Entry {
                display: match entry.find_child("display") {
                    Some(reference) => {
                        Some(store.resolve_reference(path_match.id, reference, interner)?)
                    }
                    None => None,
                },
                name: store
                    .find_first_value(path_match.id, entry, "name", interner)
                    .unwrap_or_else(|| interner.format_key(node.name)),
                range: node.value_summary.map_or(store.range, |(_, range)| range),
                path_match,
            })
        };
        Ok(matches.into_iter().filter_map(resolve_row).collect())
    }
}
