//! Reads the shared tables `tracks`, `spans` and `flows` of the recorded run.

use runlens_plugin_api::{FlowKind, Job, Result, State, TrackKind};
use runlens_plugin_common::tables::{self, read_strings};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ThreadState {
    Running,
    Runnable,
    Blocked { label: u32 },
}

#[derive(Debug, Clone, Copy)]
pub struct StateInterval {
    pub start: i64,
    pub end: i64,
    pub state: ThreadState,
}

pub struct Track {
    pub name: String,
    pub key: String,
    pub kind: Option<TrackKind>,
    pub parent: Option<u32>,
    pub running_time: i64,
}

/// A wakeup or a spawn.
#[derive(Clone, Copy)]
pub struct Flow {
    pub source_track: usize,
    pub source_time: i64,
    pub target_track: usize,
    pub target_time: i64,
    pub is_spawn: bool,
}

impl ThreadState {
    /// Returns `None` for a span that is not a scheduling state of a thread.
    fn from_span(state_code: u8, label: u32) -> Option<Self> {
        match State::from_code(state_code) {
            State::Running | State::Kernel | State::Interrupt | State::Hypervisor => {
                Some(Self::Running)
            }
            State::Runnable | State::Stolen => Some(Self::Runnable),
            State::Blocked => Some(Self::Blocked { label }),
            State::Activity | State::Idle => None,
        }
    }
}

impl StateInterval {
    pub fn duration(&self) -> i64 {
        self.end - self.start
    }
}

/// Calls `visit(track, label, interval)` for each span that is a scheduling state.
pub fn visit_state_spans(
    job: &Job,
    mut visit: impl FnMut(usize, u32, StateInterval),
) -> Result<()> {
    let batches = job.read(0, "spans")?;
    for (index, batch) in batches.iter().enumerate() {
        job.host().progress("Finding the process", index as f32 / batches.len() as f32);
        let tracks = batch.values::<u32>("track")?;
        let labels = batch.values::<u32>("label")?;
        let states = batch.values::<u8>("state")?;
        let starts = batch.values::<i64>("start")?;
        let ends = batch.values::<i64>("end")?;
        for row in 0..batch.rows() {
            if let Some(state) = ThreadState::from_span(states[row], labels[row]) {
                let interval = StateInterval { start: starts[row], end: ends[row], state };
                visit(tracks[row] as usize, labels[row], interval);
            }
        }
    }
    Ok(())
}

pub fn read_tracks(job: &Job) -> Result<Vec<Track>> {
    let mut tracks = tables::read(job, 0, "tracks", |batch| {
        let names = read_strings(batch, "name")?;
        let kinds = read_strings(batch, "kind")?;
        let keys = read_strings(batch, "key").unwrap_or(names.clone());
        let parents = batch.optional::<u32>("parent").map_or(Vec::new(), Vec::from_iter);
        let read_track = |row: usize| Track {
            name: names[row].into(),
            key: keys[row].into(),
            kind: TrackKind::from_word(kinds[row]),
            parent: parents.get(row).copied().flatten(),
            running_time: 0,
        };
        Ok((0..batch.rows()).map(read_track).collect())
    })?;
    visit_state_spans(job, |track, _, interval| {
        if interval.state == ThreadState::Running
            && let Some(track) = tracks.get_mut(track)
        {
            track.running_time = track.running_time.saturating_add(interval.duration());
        }
    })?;
    Ok(tracks)
}

/// Returns all flows except messages.
pub fn read_flows(job: &Job) -> Result<Vec<Flow>> {
    tables::read(job, 0, "flows", |batch| {
        let source_tracks = batch.values::<u32>("from_track")?;
        let source_times = batch.values::<i64>("from_time")?;
        let target_tracks = batch.values::<u32>("to_track")?;
        let target_times = batch.values::<i64>("to_time")?;
        let kinds = batch.values::<u8>("kind")?;
        let read_flow = |row: usize| Flow {
            source_track: source_tracks[row] as usize,
            source_time: source_times[row],
            target_track: target_tracks[row] as usize,
            target_time: target_times[row],
            is_spawn: kinds[row] == FlowKind::Spawn as u8,
        };
        let rows = (0..batch.rows()).filter(|&row| kinds[row] != FlowKind::Message as u8);
        Ok(rows.map(read_flow).collect())
    })
}
