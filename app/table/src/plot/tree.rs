//! The nodes of a tree that is built from a column of paths.

use super::columns::{get_text, resolve_column, resolve_optional_column};
use crate::TableSource;
use crate::query::compare_naturally;
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::Tree;
use std::cmp::Ordering;
use std::ops::Range;

const DEFAULT_SEPARATOR: char = '.';

#[derive(Debug, PartialEq)]
pub struct Node {
    /// The path from the root to this node.
    pub path: String,
    /// The byte offset of the last component in `path`.
    pub part: usize,
    pub depth: usize,
    /// The index after the node's last descendant.
    pub end: usize,
    pub row: Option<usize>,
}

/// Returns the byte range of each component of `path`. If `separator` is `None`, the suffix after
/// the first `::` is a single component.
fn split_path(path: &str, separator: Option<char>) -> impl Iterator<Item = Range<usize>> + Clone {
    let prefix_end = match separator {
        Some(_) => path.len(),
        None => path.find("::").unwrap_or(path.len()),
    };
    let separator = separator.unwrap_or(DEFAULT_SEPARATOR);
    let ends = path[..prefix_end].match_indices(separator).map(|(offset, _)| offset);
    let components = ends.chain([prefix_end]).scan(0, move |start, end| {
        let component = *start..end;
        *start = end + separator.len_utf8();
        Some(component)
    });
    let suffix = (prefix_end < path.len()).then(|| prefix_end + "::".len()..path.len());
    components.chain(suffix)
}

/// Compares component by component in natural order. A path precedes its descendants.
fn compare_paths(a: &str, b: &str, separator: Option<char>) -> Ordering {
    for (range_a, range_b) in split_path(a, separator).zip(split_path(b, separator)) {
        let component_a = &a[range_a];
        let component_b = &b[range_b];
        if component_a != component_b {
            return compare_naturally(component_a, component_b);
        }
    }
    a.len().cmp(&b.len())
}

/// Returns the nodes in pre-order, with siblings in natural order. If the rows have time intervals,
/// only those that contain `cursor` are included. `cursor` defaults to the last covered timestamp.
pub fn build_tree(
    table: &dyn TableSource,
    spec: &Tree,
    cursor: Option<i64>,
    task_context: &TaskContext,
) -> Result<Vec<Node>> {
    let separator = spec.separator;
    let mut paths = list_paths(table, spec, cursor, task_context)?;
    paths.sort_by(|(a, _), (b, _)| compare_paths(a, b, separator));
    let mut nodes = Vec::<Node>::new();
    // The node indices from the root to the current leaf.
    let mut stack = Vec::<usize>::new();
    for (path, row) in paths {
        task_context.check()?;
        let common_depth = split_path(&path, separator)
            .zip(&stack)
            .take_while(|(component, index)| nodes[**index].path == path[..component.end])
            .count();
        stack.truncate(common_depth);
        for component in split_path(&path, separator).skip(common_depth) {
            nodes.push(Node {
                path: path[..component.end].into(),
                part: component.start,
                depth: stack.len(),
                end: 0,
                row: None,
            });
            stack.push(nodes.len() - 1);
        }
        let end = nodes.len();
        for &index in &stack {
            nodes[index].end = end;
        }
        if let Some(&leaf) = stack.last() {
            nodes[leaf].row = Some(row);
        }
    }
    Ok(nodes)
}

/// Returns the path, prefixed with its group, and the index of each row that is valid at `cursor`.
fn list_paths(
    table: &dyn TableSource,
    spec: &Tree,
    cursor: Option<i64>,
    task_context: &TaskContext,
) -> Result<Vec<(String, usize)>> {
    let path_column = resolve_column(table, &spec.path)?;
    let group_column = resolve_optional_column(table, &spec.group)?;
    let interval_columns = match &spec.during {
        Some([start, end]) => Some((resolve_column(table, start)?, resolve_column(table, end)?)),
        None => None,
    };
    let get_time = |row, column| table.cell(row, column).as_int::<i64>();
    let cursor = cursor.or_else(|| {
        let (_, end_column) = interval_columns?;
        (0..table.rows()).filter_map(|row| get_time(row, end_column)).max()?.checked_sub(1)
    });
    let mut paths = Vec::new();
    for row in 0..table.rows() {
        task_context.check()?;
        let contains_cursor = interval_columns.is_none_or(|(start_column, end_column)| {
            cursor < get_time(row, end_column) && get_time(row, start_column) <= cursor
        });
        if !contains_cursor {
            continue;
        }
        let mut path = String::new();
        if group_column.is_some() {
            path.push_str(&get_text(table, row, group_column));
            path.push(spec.separator.unwrap_or(DEFAULT_SEPARATOR));
        }
        path.push_str(&get_text(table, row, Some(path_column)));
        paths.push((path, row));
    }
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cell, MemoryTable};

    #[test]
    fn path_splits_at_dots_before_double_colon() {
        let mut table = MemoryTable::new(vec!["name".into()]);
        for name in ["cpu10.x", "cpu2.v::a.b", "cpu2.v"] {
            table.push([Cell::Text(name)]);
        }
        let nodes =
            build_tree(&table, &Tree::new("", "name"), None, &TaskContext::default()).unwrap();
        let actual: Vec<_> = nodes
            .iter()
            .map(|node| (&node.path[node.part..], node.depth, node.end, node.row))
            .collect();
        assert_eq!(
            actual,
            [
                ("cpu2", 0, 3, None),
                ("v", 1, 3, Some(2)),
                ("a.b", 2, 3, Some(1)),
                ("cpu10", 0, 5, None),
                ("x", 1, 5, Some(0))
            ]
        );
    }
}
