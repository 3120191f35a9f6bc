//! Tracks and spans, indexed so that a range query does not have to visit every span.
//!
//! The spans of a track are assigned to **lanes**, in which they are sorted and never overlap. Each
//! lane has a summary tree, whose nodes store the exact time in each state. A leaf covers a fixed
//! number of spans, not a fixed duration, so the tree stays balanced when spans come in bursts.
//! A query descends only into the nodes that are too coarse for it.

mod columns;
mod counter;
mod flows;
mod index_record;
mod lane;
mod lane_builder;
mod search;
mod span;
mod state_times;
mod summary_tree;
#[cfg(test)]
mod tests;
mod time_bounds;
mod timeline;
mod totals;
mod track_matching;

pub use counter::Counter;
pub use flows::Flows;
pub use index_record::{IndexRecord, Tables};
pub use lane::{Lane, Mark, Summary};
pub use search::{MAX_SEARCH_HITS, SearchHit};
pub use span::Span;
pub use state_times::{StateTimes, get_state_title};
pub use timeline::{LegendEntry, Timeline, TimelineSlice, Track};
pub use track_matching::strip_thread_id;
