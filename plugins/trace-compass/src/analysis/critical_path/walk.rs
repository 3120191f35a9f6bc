//! Finds the critical path in the graph. The walk runs backward, so it visits each edge about once.

use super::graph::{EdgeState, Graph, NO_EDGE};

/// An interval of the critical path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub start: i64,
    pub end: i64,
    /// `None` for a packet in flight.
    pub thread: Option<u32>,
    pub state: EdgeState,
}

impl Step {
    pub fn duration(&self) -> i64 {
        self.end - self.start
    }
}

/// A path that grows backward in time.
struct ReversedPath {
    steps: Vec<Step>,
    start: i64,
}

impl ReversedPath {
    /// Extends the path back to `start`, and merges the new step with an equal successor.
    #[inline]
    fn prepend_step(&mut self, start: i64, thread: Option<u32>, state: EdgeState) {
        let end = std::mem::replace(&mut self.start, start);
        if start == end {
            return;
        }
        match self.steps.last_mut() {
            Some(successor) if successor.thread == thread && successor.state == state => {
                successor.start = start;
            }
            _ => self.steps.push(Step { start, end, thread, state }),
        }
    }
}

impl Graph {
    /// Returns the steps from the first scheduling event of `thread` to its last. Adjacent steps differ
    /// in thread or state.
    pub fn find_critical_path(&self, thread: usize) -> Vec<Step> {
        let Some(first_edge) = self.edges.iter().find(|edge| edge.thread as usize == thread) else {
            return Vec::new();
        };
        let last_edge = self.tails[thread].last_edge;
        let mut path =
            ReversedPath { steps: Vec::new(), start: self.edges[last_edge as usize].end };
        // Each entry is an edge, and the time back to which its chain is followed.
        let mut stack = vec![(last_edge, first_edge.end)];
        while let Some((index, min_time)) = stack.pop() {
            let edge = self.edges[index as usize];
            let previous = self.edges.get(edge.previous as usize);
            let start = previous.map_or(min_time, |previous| previous.end.max(min_time));
            if start > min_time {
                stack.push((edge.previous, min_time));
            }
            if edge.source == NO_EDGE {
                path.prepend_step(start, Some(edge.thread), edge.state);
                continue;
            }
            // Only a packet arrives later than its source edge ends.
            let source_end = self.edges[edge.source as usize].end;
            path.prepend_step(source_end.max(start), None, EdgeState::Network);
            if source_end > start {
                stack.push((edge.source, start));
            }
        }
        path.steps.reverse();
        path.steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn add_edge(graph: &mut Graph, thread: u32, end: i64, state: EdgeState, source: u32) {
        let is_first = graph.tails[thread as usize].last_edge == NO_EDGE;
        graph.end_wait(thread, end, if is_first { EdgeState::Unknown } else { state }, source);
    }

    /// Returns the thread and state on the critical path of `thread` at `time`, by the definition.
    fn get_expected_step(graph: &Graph, thread: u32, time: i64) -> (Option<u32>, EdgeState) {
        let edge =
            graph.edges.iter().find(|edge| edge.thread == thread && edge.end > time).unwrap();
        match graph.edges.get(edge.source as usize) {
            None => (Some(thread), edge.state),
            Some(source) if time < source.end => get_expected_step(graph, source.thread, time),
            Some(_) => (None, EdgeState::Network),
        }
    }

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn path_matches_definition_at_every_time(
            edges in prop::collection::vec((0..4u32, 0..4i64, 0..8u32), 1..60),
        ) {
            let mut graph = Graph::new(4);
            let mut now = 0;
            for (thread, duration, source_distance) in edges {
                now += duration;
                let source = match source_distance {
                    1..5 => (graph.edges.len() as u32).checked_sub(source_distance).unwrap_or(NO_EDGE),
                    _ => NO_EDGE,
                };
                let state = if source_distance % 2 == 0 { EdgeState::Running } else { EdgeState::Timer };
                add_edge(&mut graph, thread, now, state, source);
            }
            let mut actual = Vec::new();
            for step in graph.find_critical_path(0) {
                actual.extend((step.start..step.end).map(|time| (time, (step.thread, step.state))));
            }
            let ends: Vec<_> =
                graph.edges.iter().filter(|edge| edge.thread == 0).map(|edge| edge.end).collect();
            let lifetime = ends.first().copied().unwrap_or(0)..ends.last().copied().unwrap_or(0);
            let expected: Vec<_> =
                lifetime.map(|time| (time, get_expected_step(&graph, 0, time))).collect();
            prop_assert_eq!(actual, expected);
        }
    }

    #[test]
    fn path_follows_a_million_nested_wakeups() {
        const DEPTH: u32 = 1_000_000;
        let mut graph = Graph::new(DEPTH as usize);
        for thread in 0..DEPTH {
            add_edge(&mut graph, thread, 0, EdgeState::Unknown, NO_EDGE);
        }
        for thread in 0..DEPTH {
            let waker_edge = if thread == 0 { NO_EDGE } else { graph.edges.len() as u32 - 1 };
            add_edge(&mut graph, thread, thread.into(), EdgeState::Blocked, waker_edge);
            add_edge(&mut graph, thread, i64::from(thread) + 1, EdgeState::Running, NO_EDGE);
        }
        let steps = graph.find_critical_path(DEPTH as usize - 1);
        assert!(steps.iter().map(|step| step.thread).eq((0..DEPTH).map(Some)));
    }
}
