//! Runs a loop under one clause, and streams its chunks to the timeline and the `chunks` table.

use super::model::{Clause, Team, ThreadTotals, compute_duration};
use super::tables::round_to_ns;
use runlens_plugin_api::{
    Flow, FlowKind, Job, Legend, Result, Span, State, Track, TrackId, TrackKind,
};
use runlens_plugin_common::pipeline::Rows;

/// Maximum number of chunks that are labelled with their iteration range.
const MAX_LABELLED_CHUNK_COUNT: usize = 20_000;
const HANDOUT_COLOUR: u32 = 0xd55e00;

/// Returns the totals of each thread. See [`Team::run_loop`] for `prefix_sums`.
pub fn write_timeline(
    job: &mut Job,
    team: &Team,
    clause: Clause,
    prefix_sums: &[f64],
) -> Result<Vec<ThreadTotals>> {
    let tracks: Vec<_> = (0..team.thread_count)
        .map(|thread| job.track(Track::new(None, TrackKind::Thread, &format!("thread {thread}"))))
        .collect();
    let work_label = job.label("work");
    let handout_label = job.label("hand-out");
    let barrier_label = job.label("barrier");
    let labels = job.labels();
    job.add(Legend { label: handout_label, colour: HANDOUT_COLOUR, track: None })?;
    std::thread::scope(|scope| {
        let mut spans = Rows::new(scope, job);
        let mut chunks = Rows::new(scope, job);
        let mut add_span = |thread: usize, start: f64, end: f64, label, state| {
            let start = round_to_ns(start);
            let end = round_to_ns(end);
            if start < end {
                spans.push(Span { track: tracks[thread], start, end, label, state, reason: None });
            }
        };
        let mut chunk_count = 0;
        let threads = team.run_loop(clause, prefix_sums, |chunk| {
            chunk_count += 1;
            let label = match (chunk.iterations.start, chunk.iterations.end - 1) {
                _ if chunk_count > MAX_LABELLED_CHUNK_COUNT => work_label,
                (first, last) if first == last => labels.label(&first.to_string()),
                (first, last) => labels.label(&format!("{first}–{last}")),
            };
            add_span(chunk.thread, chunk.request_time, chunk.start, handout_label, State::Activity);
            add_span(chunk.thread, chunk.start, chunk.end, label, State::Running);
            chunks.push(chunk);
        });
        let duration = compute_duration(&threads);
        for (thread, totals) in threads.iter().enumerate() {
            add_span(thread, totals.end, duration, barrier_label, State::Blocked);
        }
        write_barrier_wakeups(job, &tracks, &threads)?;
        spans.finish().and(chunks.finish())?;
        Ok(threads)
    })
}

/// Writes a wakeup from the last thread that reaches the barrier to each other thread.
fn write_barrier_wakeups(
    job: &mut Job,
    tracks: &[TrackId],
    threads: &[ThreadTotals],
) -> Result<()> {
    let duration = compute_duration(threads);
    let time = round_to_ns(duration);
    let last_track = tracks[threads.iter().position(|thread| thread.end == duration).unwrap_or(0)];
    for &track in tracks {
        if track != last_track {
            job.add(Flow { from: (last_track, time), to: (track, time), kind: FlowKind::Wakeup })?;
        }
    }
    Ok(())
}
