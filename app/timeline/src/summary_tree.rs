//! The layout of the summary tree of a lane or a counter.
//!
//! A tree is stored level by level, starting with the leaves. A node of a lane consists of `i64`
//! words: the header, followed by the total time of each state that occurs in the timeline.

use std::hint::select_unpredictable;

/// Number of spans or samples per leaf.
pub(crate) const LEAF_SIZE: usize = 16;
/// Number of children per inner node.
pub(crate) const FANOUT: usize = 4;

/// Number of header words.
pub(crate) const NODE_HEADER_SIZE: usize = 4;
/// Header offset of the start of the node's first span.
pub(crate) const NODE_START: usize = 0;
/// Header offset of the end of the node's last span.
pub(crate) const NODE_END: usize = 1;
/// Header offset of [`MajorityVote::label`].
pub(crate) const NODE_LABEL: usize = 2;
/// Header offset of [`MajorityVote::margin`].
pub(crate) const NODE_MARGIN: usize = 3;

/// Returns the number of nodes in each level of a tree over `element_count` spans or samples.
pub(crate) fn iter_level_sizes(element_count: usize) -> impl Iterator<Item = usize> {
    let get_parent_size = |&size: &usize| (size > 1).then(|| size.div_ceil(FANOUT));
    std::iter::successors(Some(element_count.div_ceil(LEAF_SIZE)), get_parent_size)
}

/// The state of a Boyer–Moore majority vote over labels, weighted by duration.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct MajorityVote {
    /// The current majority candidate.
    pub label: u32,
    /// The duration of `label` that other labels have not cancelled out.
    pub margin: i64,
}

impl MajorityVote {
    #[inline]
    pub fn add(&mut self, label: u32, duration: i64) {
        // Both conditions are unpredictable, so branches would be mispredicted.
        let margin = self.margin.wrapping_add(select_unpredictable(
            label == self.label,
            duration,
            duration.wrapping_neg(),
        ));
        *self = Self {
            label: select_unpredictable(margin < 0, label, self.label),
            margin: margin.wrapping_abs(),
        };
    }
}
