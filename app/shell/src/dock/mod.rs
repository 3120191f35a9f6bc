//! The dock: the open panels and their layout.

mod run_panels;
mod saved;
mod style;

pub use run_panels::RunPanels;

use crate::tab::Tab;
use egui::{Id, Ui, WidgetText};
use egui_dock::{DockArea, DockState, NodeIndex, NodePath, TabViewer};
use runlens_plugin_api::Place;
use runlens_views::{icons, picture, widgets};

/// A panel that is available to a dock.
pub struct PanelDescriptor {
    pub tab: Tab,
    pub title: String,
    pub place: Place,
}

impl PanelDescriptor {
    pub fn new(id: &str, title: &str, place: Place) -> Self {
        Self { tab: Tab::Panel(id.into()), title: title.into(), place }
    }

    pub fn selection() -> Self {
        Self { tab: Tab::Selection, title: "Selection".into(), place: Place::Corner }
    }
}

/// The entry of a panel in the menus.
pub struct PanelMenuItem {
    pub tab: Tab,
    pub title: String,
    pub is_open: bool,
}

/// The content of a dock: a run or a comparison.
pub trait Panels {
    fn list_descriptors(&self) -> Vec<PanelDescriptor>;
    fn ui(&mut self, ui: &mut Ui, tab: &Tab);

    /// Returns the initial width of the side area, as a fraction of the dock's width.
    fn get_side_fraction(&self) -> f32 {
        0.265
    }
}

#[derive(Default)]
pub struct Dock {
    /// `None` until the panels are known, and after a reset.
    state: Option<DockState<Tab>>,
    /// The panels that were available in the last frame.
    descriptors: Vec<PanelDescriptor>,
    /// The tabs that have been added once, so that a tab that the user has closed stays closed.
    known_tabs: Vec<Tab>,
    /// The panel to export when it is next drawn.
    pending_export: Option<Tab>,
    /// The title of the last exported panel.
    pub exported_title: String,
}

impl Dock {
    pub fn ui(&mut self, ui: &mut Ui, id: Id, panels: &mut dyn Panels) {
        self.descriptors = panels.list_descriptors();
        let is_new = |descriptor: &&PanelDescriptor| {
            descriptor.place != Place::Menu && !self.known_tabs.contains(&descriptor.tab)
        };
        let new: Vec<_> = self
            .descriptors
            .iter()
            .filter(is_new)
            .map(|descriptor| descriptor.tab.clone())
            .collect();
        match self.state {
            None => {
                self.state =
                    Some(create_default_layout(&self.descriptors, panels.get_side_fraction()))
            }
            Some(_) => {
                for tab in &new {
                    self.show(tab);
                }
            }
        }
        self.known_tabs.extend(new);
        if let Some(tab) = self.pending_export.clone() {
            self.show(&tab);
        }
        let Some(state) =
            self.state.as_mut().filter(|state| state.iter_all_tabs().next().is_some())
        else {
            return widgets::empty_state_ui(
                ui,
                icons::SIDEBAR_SIMPLE,
                "Every panel is closed. The View menu reopens them.",
            );
        };
        state.translations.tab_context_menu.eject_button = "Float".into();
        let mut viewer = DockTabViewer {
            id,
            descriptors: &self.descriptors,
            panels,
            pending_export: &mut self.pending_export,
            exported_title: &mut self.exported_title,
        };
        DockArea::new(state)
            .id(id)
            .style(style::create_style(ui))
            .show_leaf_collapse_buttons(false)
            .show_leaf_close_all_buttons(false)
            .show_inside(ui, &mut viewer);
    }

    pub fn list_menu_items(&self) -> Vec<PanelMenuItem> {
        let to_item = |descriptor: &PanelDescriptor| PanelMenuItem {
            tab: descriptor.tab.clone(),
            title: descriptor.title.clone(),
            is_open: self.is_open(&descriptor.tab),
        };
        self.descriptors.iter().map(to_item).collect()
    }

    /// Activates `tab`. A closed tab reopens beside the tabs that have the same `Place`.
    pub fn show(&mut self, tab: &Tab) {
        let Some(state) = &mut self.state else { return };
        if let Some(path) = state.find_tab(tab) {
            return drop(state.set_active_tab(path));
        }
        let get_place = |tab: &Tab| match self
            .descriptors
            .iter()
            .find(|descriptor| descriptor.tab == *tab)?
            .place
        {
            Place::Menu => Some(Place::Below),
            place => Some(place),
        };
        let neighbour = state.find_tab_from(|other| {
            get_place(other).is_some() && get_place(other) == get_place(tab)
        });
        if let Some(leaf) = neighbour.and_then(|path| state.leaf_mut(path.node_path()).ok()) {
            // Scrolls the tab bar to its end, where the new tab is.
            leaf.scroll = -1e6;
            return leaf.append_tab(tab.clone());
        }
        let tree = state.main_surface_mut();
        let root = NodeIndex::root();
        let tabs = vec![tab.clone()];
        match get_place(tab) {
            _ if tree.num_tabs() == 0 => tree.push_to_first_leaf(tab.clone()),
            Some(Place::Main) => drop(tree.split_above(root, 0.5, tabs)),
            Some(Place::Below) => drop(tree.split_below(root, 0.65, tabs)),
            _ => drop(tree.split_right(root, 0.72, tabs)),
        }
    }

    pub fn close(&mut self, tab: &Tab) {
        if let Some(state) = &mut self.state
            && let Some(path) = state.find_tab(tab)
        {
            state.remove_tab(path);
        }
    }

    pub fn toggle(&mut self, tab: &Tab) {
        if self.is_open(tab) {
            self.close(tab);
        } else {
            self.show(tab);
        }
    }

    /// Returns a copy without the tabs that are missing from `panels`, or `None` if half or more
    /// are missing.
    pub fn adapt_to_panels(&self, panels: &[runlens_plugin_api::Panel]) -> Option<Self> {
        let is_available = |tab: &Tab| !matches!(tab, Tab::Panel(id) if panels.iter().all(|panel| panel.id != *id));
        let known_tabs: Vec<_> =
            self.known_tabs.iter().filter(|tab| is_available(tab)).cloned().collect();
        if 2 * known_tabs.len() <= self.known_tabs.len() {
            return None;
        }
        let state = self.state.as_ref()?.filter_tabs(is_available);
        Some(Self { state: Some(state), known_tabs, ..Self::default() })
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }

    /// Resets the layout if one of its known tabs is not in `available_tabs`.
    pub fn reset_unless_available(&mut self, available_tabs: &[Tab]) {
        if self.known_tabs.iter().any(|tab| !available_tabs.contains(tab)) {
            self.reset();
        }
    }

    pub fn is_open(&self, tab: &Tab) -> bool {
        self.state.as_ref().is_some_and(|state| state.find_tab(tab).is_some())
    }

    /// Schedules the export of `tab`. The default is the focused tab, or else the first active one.
    pub fn export(&mut self, tab: Option<Tab>) {
        let Some(state) = &mut self.state else { return };
        let focused_tab = state.find_active_focused().map(|(_, tab)| tab.clone());
        self.pending_export =
            tab.or(focused_tab).or_else(|| Some(state.main_surface_mut().find_active()?.1.clone()));
    }
}

/// Creates the default layout:
///
/// ```text
/// | Main              | Side |
/// | Below       | Corner     |
/// ```
fn create_default_layout(
    descriptors: &[PanelDescriptor],
    get_side_fraction: f32,
) -> DockState<Tab> {
    let tabs = |place| {
        descriptors
            .iter()
            .filter(|descriptor| descriptor.place == place)
            .map(|descriptor| descriptor.tab.clone())
            .collect()
    };
    let rows: [(Vec<Tab>, Vec<Tab>, f32); 2] = [
        (tabs(Place::Main), tabs(Place::Side), 1.0 - get_side_fraction),
        (tabs(Place::Below), tabs(Place::Corner), 0.6),
    ];
    let mut rows = rows.into_iter().filter_map(|(left, right, fraction)| {
        match (left.is_empty(), right.is_empty()) {
            (true, true) => None,
            (true, false) => Some((right, None)),
            (false, _) => Some((left, (!right.is_empty()).then_some((right, fraction)))),
        }
    });
    let Some((top, top_right)) = rows.next() else { return DockState::new(Vec::new()) };
    let mut state = DockState::new(top);
    let tree = state.main_surface_mut();
    let mut splits = vec![(NodeIndex::root(), top_right)];
    if let Some((bottom, bottom_right)) = rows.next() {
        let [upper, lower] = tree.split_below(NodeIndex::root(), 0.63, bottom);
        splits[0].0 = upper;
        splits.push((lower, bottom_right));
    }
    for (node, (tabs, fraction)) in
        splits.into_iter().filter_map(|(node, right)| Some((node, right?)))
    {
        tree.split_right(node, fraction, tabs);
    }
    state
}

struct DockTabViewer<'a> {
    id: Id,
    descriptors: &'a [PanelDescriptor],
    panels: &'a mut dyn Panels,
    pending_export: &'a mut Option<Tab>,
    exported_title: &'a mut String,
}

impl TabViewer for DockTabViewer<'_> {
    type Tab = Tab;

    fn id(&mut self, tab: &mut Tab) -> Id {
        self.id.with(tab)
    }

    fn title(&mut self, tab: &mut Tab) -> WidgetText {
        match (self.descriptors.iter().find(|descriptor| descriptor.tab == *tab), tab) {
            (Some(descriptor), _) => descriptor.title.as_str().into(),
            (None, Tab::Panel(name) | Tab::Table(name)) => name.as_str().into(),
            (None, Tab::Selection) => PanelDescriptor::selection().title.into(),
        }
    }

    fn ui(&mut self, ui: &mut Ui, tab: &mut Tab) {
        if self.pending_export.take_if(|requested_tab| requested_tab == tab).is_none() {
            return self.panels.ui(ui, tab);
        }
        *self.exported_title = TabViewer::title(self, tab).text().into();
        picture::export(ui, |ui| self.panels.ui(ui, tab));
    }

    fn context_menu(&mut self, ui: &mut Ui, tab: &mut Tab, _: NodePath) {
        if ui.button("Export…").clicked() {
            *self.pending_export = Some(tab.clone());
        }
    }

    fn on_tab_button(&mut self, tab: &mut Tab, response: &egui::Response) {
        let title = self.title(tab);
        response.widget_info(|| {
            egui::WidgetInfo::labeled(egui::Role::Tab, true, format!("{} tab", title.text()))
        });
    }

    fn scroll_bars(&self, _: &Tab) -> [bool; 2] {
        [false, false]
    }
}
