//! Reads the schedule of a core-sharded trace, which has one file per core.

use super::cursor::{Cursor, Next};
use super::event_queue::EventQueue;
use super::recorder::{Owner, Recorder};
use super::{Simulation, Thread};
use crate::digest::{Input, ItemKind};
use runlens_plugin_api::Result;
use std::collections::{BTreeMap, HashMap};

/// Returns `true` for the `tid` in the header of a core that begins idle, at either pointer width.
fn is_placeholder(tid: u64) -> bool {
    tid == u64::MAX || tid == u64::from(u32::MAX) || tid == 0
}

pub(super) fn list_threads(inputs: &[Input]) -> Vec<Thread> {
    let mut versions = BTreeMap::new();
    for input in inputs {
        let thread_id_items = input.items.iter().filter(|item| item.kind == ItemKind::ThreadId);
        let tids = thread_id_items.map(|item| item.value).chain([input.tid]);
        versions.extend(tids.filter(|&tid| !is_placeholder(tid)).map(|tid| (tid, input.version)));
    }
    let thread = |(tid, version): (u64, u64)| Thread {
        workload: (tid >> 32) as u32,
        tid,
        letter: tid,
        version,
    };
    versions.into_iter().map(thread).collect()
}

pub(super) fn run_schedule(simulation: &Simulation, recorder: &mut Recorder) -> Result<()> {
    let thread_index_by_tid: HashMap<u64, usize> =
        simulation.threads.iter().map(|thread| thread.tid).zip(0..).collect();
    let mut cores: Vec<_> = simulation
        .inputs
        .iter()
        .map(|input| (Cursor::new(input, false), thread_index_by_tid.get(&input.tid).copied()))
        .collect();
    // Merging the files by tick keeps a thread's residencies on different cores in order.
    let mut event_queue = EventQueue::new(cores.len());
    while let Some(core) = event_queue.begin_turn() {
        let (cursor, owner) = &mut cores[core];
        match cursor.peek() {
            Next::End => continue,
            Next::Instruction => {
                let count = cursor.remaining_run_length;
                if let Some(thread) = *owner {
                    recorder.ensure_owner(core, thread, cursor.residency_start());
                    recorder.record_instructions(core, thread, count);
                }
                cursor.consume_instructions(count);
            }
            Next::Record(kind, value) => {
                match (kind, *owner) {
                    (ItemKind::ThreadId, _) => *owner = thread_index_by_tid.get(&value).copied(),
                    (ItemKind::Idle, _) => recorder.record_pause(core, Owner::Idle, value),
                    (ItemKind::Wait, _) => recorder.record_pause(core, Owner::Wait, value),
                    (_, Some(thread)) => {
                        recorder.record_item(core, thread, cursor.residency_start(), kind, value)
                    }
                    (_, None) => {}
                }
                cursor.consume_record();
            }
        }
        recorder.end_turn(core)?;
        event_queue.schedule(core, recorder.get_tick_count(core));
    }
    Ok(())
}
