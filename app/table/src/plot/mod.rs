//! Reduces table columns to a drawable number of bars, points, cells or nodes.

mod columns;
mod curves;
mod flame;
mod heat_map;
mod histogram;
mod tree;

pub use columns::list_distinct_values;
pub use curves::{Curve, Curves, build_curves};
pub use flame::{Flames, Frame, build_flame_graph};
pub use heat_map::{Heat, build_heat_map};
pub use histogram::{Bins, HistogramQuery, Statistics, build_histogram};
pub use tree::{Node, build_tree};
