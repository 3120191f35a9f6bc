//! The states that the import inferred, so that the critical path agrees with the timeline.

use crate::analysis::recording::Recording;
use crate::tables::{InferredState, InferredStateRow};
use foldhash::HashMap;
use runlens_plugin_api::{Job, Result, Row};
use runlens_plugin_common::tables::{self, read_strings};

pub struct StateChange {
    pub time: i64,
    pub end: i64,
    /// Index into [`Recording::threads`].
    pub thread: u32,
    pub state: InferredState,
}

/// Returns the changes in the order of time.
pub fn read_state_changes(job: &Job, recording: &Recording) -> Result<Vec<StateChange>> {
    let titles = recording.threads.iter().map(|thread| &*thread.title);
    let index_by_title: HashMap<_, u32> = titles.zip(0..).collect();
    let mut changes = tables::read(job, 0, InferredStateRow::TABLE, |batch| {
        let times = batch.values::<i64>("time")?;
        let ends = batch.values::<i64>("end")?;
        let labels = batch.values::<u32>("thread")?;
        let states = read_strings(batch, "state")?;
        let read_row = |row: usize| {
            let title = recording.label_texts.get(labels[row] as usize)?;
            Some(StateChange {
                time: times[row],
                end: ends[row],
                thread: *index_by_title.get(&**title)?,
                state: InferredState::ALL.into_iter().find(|state| state.name() == states[row])?,
            })
        };
        Ok((0..batch.rows()).filter_map(read_row).collect())
    })?;
    changes.sort_by_key(|change| change.time);
    Ok(changes)
}
