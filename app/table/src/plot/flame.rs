//! The layout of a flame graph.

use super::columns::{StringInterner, get_text, resolve_column, resolve_optional_column};
use crate::TableSource;
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::Flame;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Frame {
    /// An index into [`Flames::names`].
    pub name: usize,
    pub depth: usize,
    /// The horizontal offset, in the unit of [`Frame::width`].
    pub start: f64,
    /// The weights in the baseline and in the run, including callees.
    pub totals: [f64; 2],
    /// The weights in the baseline and in the run, excluding callees.
    pub self_weights: [f64; 2],
    /// The index after the frame's last descendant.
    pub end: usize,
}

#[derive(Debug)]
pub struct Flames {
    /// In pre-order, with siblings sorted by name. The first frame is the synthetic root `all`.
    pub frames: Vec<Frame>,
    pub names: Vec<String>,
}

impl Frame {
    /// Returns the sum of both total weights.
    pub fn width(&self) -> f64 {
        self.totals[0] + self.totals[1]
    }
}

/// Builds a flame graph. A row whose `parent` does not precede it becomes a child of the root.
pub fn build_flame_graph(
    table: &dyn TableSource,
    spec: &Flame,
    task_context: &TaskContext,
) -> Result<Flames> {
    let parent_column = resolve_column(table, "parent")?;
    let name_column = resolve_column(table, "name")?;
    let weight_columns =
        [resolve_optional_column(table, &spec.base)?, Some(resolve_column(table, "weight")?)];
    let mut names = StringInterner::default();
    let mut parents = vec![0];
    let mut frames = vec![Frame { name: names.intern("all".into()), ..Frame::default() }];
    for row in 0..table.rows() {
        task_context.check()?;
        let self_weights = weight_columns.map(|column| {
            let weight = column.and_then(|column| table.cell(row, column).as_f64());
            weight.filter(|&weight| weight > 0.0).unwrap_or(0.0)
        });
        // The root has index 0, so the frame of a row has index `row + 1`.
        let parent = match table.cell(row, parent_column).as_int::<usize>() {
            Some(parent_row) if parent_row < row => parent_row + 1,
            _ => 0,
        };
        frames.push(Frame {
            name: names.intern(get_text(table, row, Some(name_column))),
            depth: frames[parent].depth + 1,
            self_weights,
            totals: self_weights,
            ..Frame::default()
        });
        parents.push(parent);
    }
    let names = names.into_vec();
    Ok(Flames { frames: lay_out_frames(frames, &parents, &names), names })
}

/// Computes `totals`, `start` and `end`, and returns the frames in pre-order.
/// Each element of `frames` must come after its parent.
fn lay_out_frames(mut frames: Vec<Frame>, parents: &[usize], names: &[String]) -> Vec<Frame> {
    let mut subtree_sizes = vec![1; frames.len()];
    for index in (1..frames.len()).rev() {
        let parent = parents[index];
        let [baseline_total, run_total] = frames[index].totals;
        frames[parent].totals[0] += baseline_total;
        frames[parent].totals[1] += run_total;
        subtree_sizes[parent] += subtree_sizes[index];
    }
    let mut order: Vec<_> = (1..frames.len()).collect();
    order.sort_unstable_by_key(|&index| (parents[index], &names[frames[index].name]));
    // For each frame, the output index and the horizontal offset of its next child.
    let mut next_child = vec![(1, 0.0); frames.len()];
    let mut ordered_frames = frames.clone();
    ordered_frames[0].end = frames.len();
    for index in order {
        let (output_index, start) = next_child[parents[index]];
        let end = output_index + subtree_sizes[index];
        next_child[parents[index]] = (end, start + frames[index].width());
        next_child[index] = (output_index + 1, start);
        ordered_frames[output_index] = Frame { start, end, ..frames[index] };
    }
    ordered_frames
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cell, MemoryTable};

    #[test]
    fn layout_nests_callees_sorted_by_name() {
        let mut table = MemoryTable::new(["parent", "name", "weight"].map(Into::into).into());
        for (parent, name, weight) in [
            (Cell::Null, "main", 1),
            (Cell::Int(0), "z", 2),
            (Cell::Int(9), "lost", 8),
            (Cell::Int(0), "a", 4),
        ] {
            table.push([parent, Cell::Text(name), Cell::Int(weight)]);
        }
        let Flames { frames, names } =
            build_flame_graph(&table, &Flame::new(""), &TaskContext::default()).unwrap();
        let actual: Vec<_> = frames
            .iter()
            .map(|frame| (&*names[frame.name], frame.start, frame.width(), frame.end))
            .collect();
        assert_eq!(
            actual,
            [
                ("all", 0.0, 15.0, 5),
                ("lost", 0.0, 8.0, 2),
                ("main", 8.0, 7.0, 5),
                ("a", 8.0, 4.0, 4),
                ("z", 12.0, 2.0, 5)
            ]
        );
    }
}
