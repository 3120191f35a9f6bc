//! Converts a dock's layout to and from its representation in a workspace.

use super::Dock;
use crate::tab::Tab;
use egui_dock::{DockState, Node, NodeIndex, Split, TabIndex, Tree};
use runlens_run::workspace::{Layout, Pane};

/// `Tree` allocates every possible node down to its depth, so deeper panes are merged into tabs.
const MAX_SPLIT_DEPTH: usize = 12;

impl Tab {
    fn to_key(&self) -> String {
        match self {
            Self::Panel(id) => format!("panel {id}"),
            Self::Table(name) => format!("table {name}"),
            Self::Selection => "selection".into(),
        }
    }

    fn from_key(key: &str) -> Self {
        match key.split_once(' ') {
            Some(("panel", id)) => Self::Panel(id.into()),
            Some(("table", name)) => Self::Table(name.into()),
            _ => Self::Selection,
        }
    }
}

fn node_to_pane(tree: &Tree<Tab>, index: NodeIndex) -> Option<Pane> {
    let (stacked, split) = match tree.iter().nth(index.0)? {
        Node::Empty => return None,
        Node::Leaf(leaf) => {
            return Some(Pane::Tabs {
                tabs: leaf.tabs.iter().map(Tab::to_key).collect(),
                front: leaf.active.0,
            });
        }
        Node::Vertical(split) => (true, split),
        Node::Horizontal(split) => (false, split),
    };
    match (node_to_pane(tree, index.left()), node_to_pane(tree, index.right())) {
        (Some(first), Some(second)) => {
            Some(Pane::Split { stacked, share: split.fraction, panes: Box::new([first, second]) })
        }
        (first, second) => first.or(second),
    }
}

fn list_tabs(pane: &Pane) -> Vec<Tab> {
    match pane {
        Pane::Tabs { tabs, .. } => tabs.iter().map(|key| Tab::from_key(key)).collect(),
        Pane::Split { panes, .. } => panes.iter().flat_map(list_tabs).collect(),
    }
}

/// Splits the leaf at `index`, which holds all tabs of `pane`, into the layout of `pane`.
fn split_leaf(tree: &mut Tree<Tab>, index: NodeIndex, pane: &Pane) {
    let Ok(leaf) = tree.leaf_mut(index) else { return };
    match pane {
        Pane::Tabs { tabs, front } => {
            leaf.active = TabIndex(if *front < tabs.len() { *front } else { 0 })
        }
        Pane::Split { stacked, share, panes } => {
            let [first, second] = panes.each_ref().map(list_tabs);
            if !first.is_empty() && !second.is_empty() && index.level() < MAX_SPLIT_DEPTH {
                leaf.tabs = first;
                let child_indexes = tree.split_tabs(
                    index,
                    if *stacked { Split::Below } else { Split::Right },
                    share.clamp(0.02, 0.98),
                    second,
                );
                for (index, pane) in child_indexes.into_iter().zip(&**panes) {
                    split_leaf(tree, index, pane);
                }
            }
        }
    }
}

impl Dock {
    /// Returns `None` until the dock has been drawn.
    pub fn to_layout(&self) -> Option<Layout> {
        let mut panes = self
            .state
            .as_ref()?
            .iter_surfaces()
            .map(|surface| node_to_pane(surface.node_tree()?, NodeIndex::root()));
        Some(Layout {
            docked: panes.next()?,
            floating: panes.flatten().collect(),
            known: self.known_tabs.iter().map(Tab::to_key).collect(),
        })
    }

    pub fn from_layout(layout: &Layout) -> Self {
        let mut state = DockState::new(layout.docked.iter().flat_map(list_tabs).collect());
        if let Some(pane) = &layout.docked {
            split_leaf(state.main_surface_mut(), NodeIndex::root(), pane);
        }
        for pane in layout.floating.iter().filter(|pane| !list_tabs(pane).is_empty()) {
            let window = state.add_window(list_tabs(pane));
            split_leaf(&mut state[window], NodeIndex::root(), pane);
        }
        Self {
            state: Some(state),
            known_tabs: layout.known.iter().map(|key| Tab::from_key(key)).collect(),
            ..Self::default()
        }
    }
}
