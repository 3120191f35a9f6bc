//! The execution graph: each thread is a chain of edges between its scheduling events, and an edge
//! that ends with a wakeup links to the waker's edge.

/// Sentinel edge index.
pub const NO_EDGE: u32 = u32::MAX;

/// The state of a thread during an edge.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EdgeState {
    Running,
    Preempted,
    Blocked,
    Timer,
    BlockDevice,
    Network,
    Interrupted,
    #[default]
    Unknown,
}

/// An interval that starts at the end of the edge `previous`. A thread's first edge has no start.
#[derive(Debug, Clone, Copy)]
pub struct Edge {
    pub end: i64,
    pub previous: u32,
    /// The edge of another thread that ends with the wakeup, fork or send which ended this one. Its
    /// index is always lower, so links form no cycle.
    pub source: u32,
    pub thread: u32,
    pub state: EdgeState,
}

/// The end of a thread's chain of edges.
#[derive(Debug, Clone, Copy)]
pub struct ChainTail {
    pub last_edge: u32,
    /// The thread's state since the end of `last_edge`.
    pub state: EdgeState,
}

pub struct Graph {
    pub edges: Vec<Edge>,
    /// Indexed by thread.
    pub tails: Vec<ChainTail>,
    pub has_wakeups: bool,
}

impl Graph {
    pub fn new(thread_count: usize) -> Self {
        let tail = ChainTail { last_edge: NO_EDGE, state: EdgeState::Unknown };
        Self { edges: Vec::new(), tails: vec![tail; thread_count], has_wakeups: false }
    }

    #[inline]
    pub fn get_state(&self, thread: u32) -> EdgeState {
        self.tails[thread as usize].state
    }

    /// Ends the open edge of `thread` at `end`, and returns its index.
    #[inline]
    pub fn add_edge(&mut self, thread: u32, end: i64, next_state: EdgeState) -> u32 {
        let index = self.edges.len() as u32;
        let new_tail = ChainTail { last_edge: index, state: next_state };
        let tail = std::mem::replace(&mut self.tails[thread as usize], new_tail);
        self.edges.push(Edge {
            end,
            previous: tail.last_edge,
            source: NO_EDGE,
            thread,
            state: tail.state,
        });
        index
    }

    /// Ends the wait of `thread`, which becomes runnable. The wait's edge gets `reason` and `source`.
    pub fn end_wait(&mut self, thread: u32, end: i64, reason: EdgeState, source: u32) {
        let index = self.add_edge(thread, end, EdgeState::Preempted);
        let edge = &mut self.edges[index as usize];
        edge.state = reason;
        edge.source = source;
    }
}
