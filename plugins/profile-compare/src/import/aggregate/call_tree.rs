//! Merges the stacks of samples into a tree.

use crate::model::Node;
use foldhash::HashMap;

/// Maximum number of frames of a stack. Outer frames are dropped. perf's default limit is 127.
const MAX_STACK_DEPTH: usize = 2048;

struct Leaf {
    node_index: u32,
    pmu_index: u32,
    weight: f64,
}

#[derive(Default)]
pub struct CallTree {
    nodes: Vec<Node>,
    /// Map from a parent node and a function to the child node.
    children: HashMap<(Option<u32>, u32), u32>,
    /// Keyed by a 128-bit hash of the stack and the PMU. Most samples repeat a stack.
    leaves: HashMap<[u64; 2], Leaf>,
}

impl CallTree {
    /// Adds `weight` to `stack`, which has the innermost function first and is not empty.
    #[inline]
    pub fn add_stack(&mut self, stack: &[u32], pmu_index: u32, weight: f64) {
        let stack = &stack[..stack.len().min(MAX_STACK_DEPTH)];
        let hash = xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(stack));
        let key = [hash as u64 ^ u64::from(pmu_index), (hash >> 64) as u64];
        let leaf = self.leaves.entry(key).or_insert_with(|| {
            let mut parent = None;
            for &function in stack.iter().rev() {
                parent = Some(*self.children.entry((parent, function)).or_insert_with(|| {
                    self.nodes.push(Node { parent, function, weight: 0.0 });
                    self.nodes.len() as u32 - 1
                }));
            }
            Leaf { node_index: parent.unwrap_or(0), pmu_index, weight: 0.0 }
        });
        leaf.weight += weight;
    }

    /// Returns the nodes, with each PMU's weights multiplied by its entry in `scales`. Returns none
    /// if no sample has a caller.
    pub fn into_nodes(mut self, scales: &[f64]) -> Vec<Node> {
        if self.nodes.iter().all(|node| node.parent.is_none()) {
            return Vec::new();
        }
        for leaf in self.leaves.values() {
            self.nodes[leaf.node_index as usize].weight +=
                leaf.weight * scales[leaf.pmu_index as usize];
        }
        self.nodes
    }
}
