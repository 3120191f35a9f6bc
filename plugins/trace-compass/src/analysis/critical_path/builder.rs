//! Builds the execution [`Graph`] from the events of a recording.

use super::graph::{EdgeState, Graph, NO_EDGE};
use super::inferred::StateChange;
use super::timers::unlink_timer_wakeups;
use crate::analysis::recording::{Event, Owner, Recording};
use crate::decode::{
    EventDecoder, InterruptCause, KernelEvent, MessageKey, PrevState, WakeupStage,
};
use crate::messages::{Endpoint, MessageMatcher};
use crate::tables::InferredState;
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::Result;

/// Contexts nest deeper than this only if their exits are lost.
const MAX_CONTEXT_DEPTH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum ContextKind {
    HardIrq,
    SoftIrq,
    Handler,
}

impl ContextKind {
    fn from_interrupt(is_soft: bool) -> Self {
        if is_soft { Self::SoftIrq } else { Self::HardIrq }
    }
}

/// An interrupt or a handler that is open on a CPU.
#[derive(Clone, Copy)]
struct InterruptContext {
    kind: ContextKind,
    cause: InterruptCause,
    /// The edge that sent the last packet received in this context.
    sender_edge: u32,
}

struct HostState {
    decoder: EventDecoder,
    /// Map from a tid to a stack of thread indices: the current thread is on top of those that will
    /// reuse the tid.
    threads_by_tid: HashMap<i64, Vec<u32>>,
    /// Map from a CPU to its stack of open contexts.
    contexts: HashMap<Option<u32>, Vec<InterruptContext>>,
    has_sched_waking: bool,
}

impl HostState {
    #[inline]
    fn find_thread(&self, tid: i64) -> Option<u32> {
        self.threads_by_tid.get(&tid)?.last().copied()
    }

    #[inline]
    fn get_innermost_context(&self, cpu: Option<u32>) -> Option<InterruptContext> {
        self.contexts.get(&cpu)?.last().copied()
    }

    fn enter_context(&mut self, cpu: Option<u32>, kind: ContextKind, cause: InterruptCause) {
        let stack = self.contexts.entry(cpu).or_default();
        stack.truncate(if kind == ContextKind::SoftIrq { 0 } else { MAX_CONTEXT_DEPTH });
        stack.push(InterruptContext { kind, cause, sender_edge: NO_EDGE });
    }

    fn leave_context(&mut self, cpu: Option<u32>, kind: ContextKind) {
        if let Some(stack) = self.contexts.get_mut(&cpu)
            && let Some(depth) = stack.iter().rposition(|context| context.kind == kind)
        {
            stack.truncate(depth);
        }
    }
}

struct GraphBuilder<'a> {
    recording: &'a Recording,
    graph: Graph,
    /// The payload of a send endpoint is the edge that ends with it.
    messages: MessageMatcher<u32>,
    /// Whether the trace marks the wakeups that timers cause.
    has_interrupts: bool,
    /// Indices of the edges that a wakeup on an idle CPU ended, while `has_interrupts` is unset.
    idle_wakeups: Vec<usize>,
    /// Thread and time of each switch-out whose wakeup had already occurred.
    early_switch_outs: HashSet<(u32, i64)>,
    /// Map from a thread to the end of its latest gap, within which its wakeups change nothing.
    gap_ends: HashMap<u32, i64>,
    /// Map from a running thread to the thread that has already woken it.
    early_wakers: HashMap<u32, u32>,
}

/// `state_changes` must be sorted by time.
pub fn build_graph(
    recording: &Recording,
    state_changes: Vec<StateChange>,
    report_progress: impl Fn(f32),
) -> Result<Graph> {
    let mut hosts = create_host_states(recording);
    let mut builder = GraphBuilder {
        recording,
        graph: Graph::new(recording.threads.len()),
        messages: MessageMatcher::default(),
        has_interrupts: false,
        idle_wakeups: Vec::new(),
        early_switch_outs: state_changes
            .iter()
            .filter(|change| change.state == InferredState::Runnable)
            .map(|change| (change.thread, change.time))
            .collect(),
        gap_ends: HashMap::default(),
        early_wakers: HashMap::default(),
    };
    let mut state_changes = state_changes.into_iter().peekable();
    recording.replay(report_progress, |event| {
        while let Some(change) = state_changes.next_if(|change| change.time < event.time) {
            builder.apply_state_change(change);
        }
        builder.process_event(event, &mut hosts[event.host]);
        Ok(())
    })?;
    if !builder.has_interrupts {
        unlink_timer_wakeups(&mut builder.graph.edges, &builder.idle_wakeups);
    }
    Ok(builder.graph)
}

fn create_host_states(recording: &Recording) -> Vec<HostState> {
    let labels = recording.create_labels();
    let mut hosts = Vec::new();
    for host in &recording.hosts {
        hosts.push(HostState {
            decoder: EventDecoder::new(&labels, host.release.as_deref(), None),
            threads_by_tid: HashMap::default(),
            contexts: HashMap::default(),
            has_sched_waking: false,
        });
    }
    for (index, thread) in recording.threads.iter().enumerate().rev() {
        hosts[thread.host].threads_by_tid.entry(thread.tid).or_default().push(index as u32);
    }
    hosts
}

impl GraphBuilder<'_> {
    fn apply_state_change(&mut self, StateChange { time, end, thread, state }: StateChange) {
        let next_state = match state {
            InferredState::Running => EdgeState::Running,
            InferredState::Runnable => EdgeState::Preempted,
            InferredState::Unknown => {
                self.gap_ends.insert(thread, end);
                EdgeState::Unknown
            }
        };
        self.graph.add_edge(thread, time, next_state);
    }

    #[inline]
    fn process_event(&mut self, event: &Event, host: &mut HostState) {
        let Some(decoded) = host.decoder.decode(event.name, event.fields) else { return };
        match decoded {
            KernelEvent::Switch { prev, prev_state, next, .. } => {
                if let Some(stack) = host.contexts.get_mut(&event.cpu) {
                    stack.clear();
                }
                if let Some(outgoing) = host.find_thread(prev.tid) {
                    self.switch_out(outgoing, event.time, prev_state);
                }
                if let Some(incoming) = host.find_thread(next.tid) {
                    self.graph.add_edge(incoming, event.time, EdgeState::Running);
                }
            }
            KernelEvent::Wakeup { task, stage, in_irq, .. } => {
                let event = Event { in_irq: event.in_irq || in_irq, ..*event };
                self.handle_wakeup(&event, host, task.tid, stage);
            }
            KernelEvent::Fork { parent_tid, child, .. } => {
                self.handle_fork(event.time, host, parent_tid, child.tid);
            }
            KernelEvent::InterruptEntry { is_soft, cause, .. } => {
                host.enter_context(event.cpu, ContextKind::from_interrupt(is_soft), cause);
            }
            KernelEvent::InterruptExit { is_soft } => {
                host.leave_context(event.cpu, ContextKind::from_interrupt(is_soft));
            }
            KernelEvent::Handler { cause, is_entry: true } => {
                host.enter_context(event.cpu, ContextKind::Handler, cause);
            }
            KernelEvent::Handler { is_entry: false, .. } => {
                host.leave_context(event.cpu, ContextKind::Handler);
            }
            KernelEvent::Message { key, is_sent } => self.handle_message(event, host, key, is_sent),
            _ => {}
        }
    }

    /// A waker that finds its target still on a CPU spins until the switch-out, so the path
    /// between those two events is the waker's.
    #[inline]
    fn switch_out(&mut self, thread: u32, now: i64, prev_state: PrevState) {
        let mut source = NO_EDGE;
        if !self.early_wakers.is_empty()
            && let Some(waker) = self.early_wakers.remove(&thread)
            && self.early_switch_outs.contains(&(thread, now))
            && self.graph.get_state(waker) == EdgeState::Running
        {
            source = self.graph.add_edge(waker, now, EdgeState::Running);
        }
        let next_state = if prev_state == PrevState::Runnable {
            EdgeState::Preempted
        } else {
            EdgeState::Blocked
        };
        let edge = self.graph.add_edge(thread, now, next_state);
        self.graph.edges[edge as usize].source = source;
    }

    #[inline]
    fn handle_wakeup(&mut self, event: &Event, host: &mut HostState, tid: i64, stage: WakeupStage) {
        let context = host.get_innermost_context(event.cpu);
        self.has_interrupts |=
            event.in_irq || context.is_some_and(|context| context.cause == InterruptCause::Timer);
        self.graph.has_wakeups = true;
        host.has_sched_waking |= stage == WakeupStage::Waking;
        let Some(thread) = host.find_thread(tid) else { return };
        if event.owner == Owner::Thread(thread) {
            return;
        }
        match self.graph.get_state(thread) {
            // The `sched_waking` is missing, and this event may be on the woken thread's CPU.
            EdgeState::Blocked if host.has_sched_waking && stage == WakeupStage::Woken => {
                self.graph.end_wait(thread, event.time, EdgeState::Blocked, NO_EDGE);
            }
            EdgeState::Blocked => self.wake_blocked_thread(event, thread, context),
            EdgeState::Unknown
                if self.gap_ends.get(&thread).is_none_or(|&end| end <= event.time) =>
            {
                self.graph.add_edge(thread, event.time, EdgeState::Preempted);
            }
            EdgeState::Running if stage == WakeupStage::Waking => {
                self.early_wakers.remove(&thread);
                if let Owner::Thread(waker) = event.owner
                    && !event.in_irq
                    && context.is_none()
                {
                    self.graph.add_edge(thread, event.time, EdgeState::Running);
                    self.early_wakers.insert(thread, waker);
                }
            }
            _ => {}
        }
    }

    /// Attributes the wait to the innermost interrupt `context` of the wakeup, or else to the waker.
    #[inline]
    fn wake_blocked_thread(
        &mut self,
        event: &Event,
        thread: u32,
        context: Option<InterruptContext>,
    ) {
        let (reason, source) = match context {
            None => (EdgeState::Blocked, self.add_owner_edge(event)),
            Some(context) => match context.cause {
                InterruptCause::Network => (EdgeState::Network, context.sender_edge),
                InterruptCause::Timer => (EdgeState::Timer, NO_EDGE),
                InterruptCause::Disk => (EdgeState::BlockDevice, NO_EDGE),
                InterruptCause::Scheduler => (EdgeState::Interrupted, NO_EDGE),
                InterruptCause::Other => (EdgeState::Blocked, NO_EDGE),
            },
        };
        if event.owner == Owner::Idle && context.is_none() && !self.has_interrupts {
            self.idle_wakeups.push(self.graph.edges.len());
        }
        self.graph.end_wait(thread, event.time, reason, source);
    }

    fn handle_fork(&mut self, now: i64, host: &mut HostState, parent_tid: i64, child_tid: i64) {
        let source = match host.find_thread(parent_tid) {
            Some(parent) => self.graph.add_edge(parent, now, EdgeState::Running),
            None => NO_EDGE,
        };
        let Some(stack) = host.threads_by_tid.get_mut(&child_tid) else { return };
        if let [.., successor, _] = stack[..]
            && self.recording.threads[successor as usize].first_seen <= now
        {
            stack.pop();
        }
        if let Some(&child) = stack.last() {
            self.graph.end_wait(child, now, EdgeState::Unknown, source);
        }
    }

    fn handle_message(
        &mut self,
        event: &Event,
        host: &mut HostState,
        key: MessageKey,
        is_sent: bool,
    ) {
        // A packet that an interrupt sends is not attributed to the interrupted thread.
        let edge = if is_sent && host.get_innermost_context(event.cpu).is_none() {
            self.add_owner_edge(event)
        } else {
            NO_EDGE
        };
        let endpoint = Endpoint { host: event.host as u32, time: event.time, payload: edge };
        let message = self.messages.add_endpoint(key, is_sent, endpoint);
        if !is_sent
            && let Some(context) =
                host.contexts.get_mut(&event.cpu).and_then(|stack| stack.last_mut())
        {
            context.sender_edge = message.map_or(NO_EDGE, |message| message.sender.payload);
        }
    }

    /// Ends an edge of the thread that caused `event`. Returns [`NO_EDGE`] if no thread caused it.
    fn add_owner_edge(&mut self, event: &Event) -> u32 {
        match event.owner {
            Owner::Thread(thread) if !event.in_irq => {
                self.graph.add_edge(thread, event.time, EdgeState::Running)
            }
            _ => NO_EDGE,
        }
    }
}
