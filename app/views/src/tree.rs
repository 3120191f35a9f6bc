//! A collapsible tree of rows, grouped by path. A search expands the ancestors of all matches.

use crate::scroll::ScrollPane;
use crate::task::{ArcByAddress, AsyncMemo};
use crate::theme::Palette;
use crate::widgets::{empty_state_ui, paint_caret, paint_fitted_text};
use crate::{icons, theme, widgets};
use egui::{Align2, Painter, Rect, Role, Sense, Ui, WidgetInfo, vec2};
use runlens_plugin_api::Tree;
use runlens_table::plot::Node;
use runlens_table::{Cell, Table, TableSource, format, plot};
use std::collections::BTreeSet;
use std::sync::Arc;

const ROW_HEIGHT: f32 = 20.0;
const INDENT: f32 = 14.0;

/// A table and its tree nodes, in depth-first order.
struct TreeModel {
    table: Arc<Table>,
    nodes: Vec<Node>,
}

/// The model, the search string and the expanded paths.
type VisibleNodesKey = (ArcByAddress<TreeModel>, String, BTreeSet<String>);

#[derive(Default)]
pub struct TreeView {
    model: AsyncMemo<(ArcByAddress<Table>, Tree, Option<i64>), Arc<TreeModel>>,
    /// For rows with time ranges, the timestamp to show and its formatted value.
    pub cursor: Option<(i64, String)>,
    /// Indices of the nodes that match the search or, without one, whose ancestors are expanded.
    visible_nodes: AsyncMemo<VisibleNodesKey, (Arc<TreeModel>, Arc<Vec<usize>>)>,
    search: String,
    should_focus: bool,
    open_paths: BTreeSet<String>,
    /// The path of the row that was clicked last.
    pub selected: Option<String>,
    scroll: ScrollPane,
}

fn list_visible_nodes(
    model: &TreeModel,
    search: &str,
    open_paths: &BTreeSet<String>,
) -> Vec<usize> {
    let TreeModel { table, nodes } = model;
    let words: Vec<_> = search.split_whitespace().map(str::to_lowercase).collect();
    if words.is_empty() {
        let next = |&index: &usize| {
            Some(if open_paths.contains(&nodes[index].path) { index + 1 } else { nodes[index].end })
                .filter(|&next| next < nodes.len())
        };
        return std::iter::successors((!nodes.is_empty()).then_some(0), next).collect();
    }
    let matches = |row: usize| {
        let texts = (0..table.columns().len().min(3))
            .filter_map(|column| table.cell(row, column).as_text());
        let text = Vec::from_iter(texts).join(" ").to_lowercase();
        words.iter().all(|word| text.contains(word))
    };
    // In reverse order, a node is visible if the nearest match is in its subtree.
    let mut nearest_match = usize::MAX;
    let is_visible = |&index: &usize| {
        nearest_match = if nodes[index].row.is_some_and(matches) { index } else { nearest_match };
        nearest_match < nodes[index].end
    };
    let mut visible_nodes: Vec<_> = (0..nodes.len()).rev().filter(is_visible).collect();
    visible_nodes.reverse();
    visible_nodes
}

impl TreeView {
    /// Creates a view whose search field has keyboard focus.
    pub fn with_search_focused() -> Self {
        Self { should_focus: true, ..Self::default() }
    }

    /// Returns the table and the index of the row clicked in this frame.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        table: &Arc<Table>,
        spec: &Tree,
    ) -> Option<(Arc<Table>, usize)> {
        self.toolbar_ui(ui, spec);
        self.model.update(
            ui.ctx(),
            (
                ArcByAddress(table.clone()),
                spec.clone(),
                self.cursor.as_ref().map(|(time, _)| *time),
            ),
            table.rows(),
            |(ArcByAddress(table), spec, cursor), task_context| {
                let nodes = plot::build_tree(&**table, spec, *cursor, task_context)?;
                Ok(Arc::new(TreeModel { table: table.clone(), nodes }))
            },
        );
        let model = self
            .model
            .value()?
            .as_ref()
            .inspect_err(|error| empty_state_ui(ui, icons::WARNING, &error.to_string()))
            .ok()?;
        let key = (ArcByAddress(model.clone()), self.search.clone(), self.open_paths.clone());
        let item_count = if self.search.is_empty() { 0 } else { model.nodes.len() };
        self.visible_nodes.update(
            ui.ctx(),
            key,
            item_count,
            |(ArcByAddress(model), search, open_paths), _| {
                Ok((model.clone(), Arc::new(list_visible_nodes(model, search, open_paths))))
            },
        );
        let (model, visible_nodes) = self.visible_nodes.value()?.as_ref().ok()?.clone();
        if visible_nodes.is_empty() {
            let message = if self.search.is_empty() {
                "There is nothing to show here"
            } else {
                "Nothing matches the search"
            };
            empty_state_ui(ui, icons::TRAY, message);
            return None;
        }

        let (body, _) =
            ui.allocate_exact_size(ui.available_size().max(vec2(80.0, 40.0)), Sense::hover());
        let size = [0.0, visible_nodes.len() as f64 * f64::from(ROW_HEIGHT)];
        let painter = ui.painter_at(body);
        self.scroll.handle_wheel(ui, body, size);
        let mut clicked_row = None;
        for (position, y) in self.scroll.y.iter_visible_rows(body, ROW_HEIGHT) {
            let Some(&index) = visible_nodes.get(position) else { break };
            let node = &model.nodes[index];
            let row = TreeRow {
                table: &model.table,
                node,
                rect: Rect::from_x_y_ranges(body.x_range(), y..=y + ROW_HEIGHT),
                has_children: node.end > index + 1,
                is_timed: spec.during.is_some(),
            };
            if self.row_ui(ui, &painter, body, &row) {
                self.selected = Some(node.path.clone());
                clicked_row = node.row;
            }
        }
        self.scroll.bars_ui(ui, body, size);
        clicked_row.map(|row| (model.table.clone(), row))
    }

    fn toolbar_ui(&mut self, ui: &mut Ui, spec: &Tree) {
        widgets::toolbar_ui(
            ui,
            &mut self.search,
            |ui, _| match &self.cursor {
                _ if spec.during.is_none() => {}
                Some((_, time)) => drop(ui.weak(format!("At {time}"))),
                None => drop(
                    ui.weak("At the end").on_hover_text("Click on the timeline for another time"),
                ),
            },
            |ui, search| {
                let field = widgets::filter_field_ui(ui, search, "Search")
                    .on_hover_text("Words of a name or of its description");
                if !ui.is_sizing_pass() && std::mem::take(&mut self.should_focus) {
                    field.request_focus();
                }
            },
        );
    }

    /// Draws `row` and handles expanding it. Returns `true` if a click selects it.
    fn row_ui(&mut self, ui: &Ui, painter: &Painter, body: Rect, row: &TreeRow) -> bool {
        let TreeRow { node, rect, has_children, is_timed, .. } = *row;
        let palette = Palette::from_ui(ui);
        let response =
            ui.interact(rect.intersect(body), ui.scope_id().with(&node.path), Sense::CLICK);
        response.widget_info(|| {
            WidgetInfo::labeled(Role::TreeItem, true, row.format_accessible_name())
        });
        if self.selected.as_ref() == Some(&node.path) {
            painter.rect_filled(rect, 0.0, palette.selected);
        } else if response.hovered() {
            painter.rect_filled(rect, 0.0, palette.raised);
        }
        let left = rect.left() + 8.0 + INDENT * node.depth.min(12) as f32;
        let is_open = self.open_paths.contains(&node.path);
        if has_children {
            paint_caret(
                painter,
                rect.with_min_x(left).with_max_x(left + 11.0),
                is_open || !self.search.trim().is_empty(),
                palette,
            );
        }
        let description = if is_timed { String::new() } else { row.get_cell(2).to_string() };
        row.paint_columns(painter, left + 16.0, &description, palette);
        let response = if node.row.is_some() {
            response.on_hover_text(format!("{}\n{description}", node.path).trim())
        } else {
            response
        };
        if !response.clicked() {
            return false;
        }
        ui.ctx().request_repaint();
        // A selectable row with children toggles only at its caret.
        let is_at_caret =
            response.interact_pointer_pos().is_some_and(|pointer| pointer.x < left + 16.0);
        let should_toggle = has_children && (node.row.is_none() || is_at_caret || is_timed);
        if should_toggle && is_open {
            self.open_paths.remove(&node.path);
        } else if should_toggle {
            self.open_paths.insert(node.path.clone());
        }
        !should_toggle
    }
}

/// A node and its position on screen.
struct TreeRow<'a> {
    table: &'a Table,
    node: &'a Node,
    rect: Rect,
    has_children: bool,
    /// Whether the value depends on the cursor time. Such a row has no description column.
    is_timed: bool,
}

impl TreeRow<'_> {
    fn get_cell(&self, column: usize) -> Cell<'_> {
        match self.node.row {
            Some(row) if column < self.table.columns().len() => self.table.cell(row, column),
            _ => Cell::Null,
        }
    }

    fn format_accessible_name(&self) -> String {
        let value = self.get_cell(1);
        if self.is_timed && value != Cell::Null {
            format!("{} = {value}", self.node.path)
        } else {
            self.node.path.clone()
        }
    }

    /// Paints the name, the value and the description.
    fn paint_columns(
        &self,
        painter: &Painter,
        name_left: f32,
        description: &str,
        palette: &Palette,
    ) {
        let Self { node, rect, is_timed, .. } = *self;
        let name_right = rect.left() + 0.45 * rect.width();
        let value_right =
            rect.left() + if is_timed { rect.width() - 24.0 } else { 0.45 * rect.width() + 100.0 };
        let paint_text = |left: f32, right: f32, align, text: &str, colour| {
            let text_rect = rect.with_min_x(left).with_max_x(right);
            paint_fitted_text(painter, text_rect, align, text, theme::BODY, colour);
        };
        let value = self.get_cell(1);
        let value =
            if is_timed { value.to_string() } else { format::format_number_cell(value, "") };
        paint_text(
            name_left,
            name_right,
            Align2::LEFT_CENTER,
            &node.path[node.part..],
            palette.text,
        );
        paint_text(name_right, value_right, Align2::RIGHT_CENTER, &value, palette.text);
        paint_text(
            value_right + 12.0,
            rect.right() - 12.0,
            Align2::LEFT_CENTER,
            description,
            palette.faint_text,
        );
    }
}
