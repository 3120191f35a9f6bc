//! The import job.
//!
//! 1. [`discovery`] finds the traces, and [`hosts`] groups them by the machine that recorded them.
//! 2. A reader in [`read`] turns each trace into a stream of events.
//! 3. With several hosts, a [`prescan`] matches their messages, which synchronise their [`clocks`].
//! 4. [`state`] tracks the state of each kernel, and writes the large tables during the read.
//! 5. [`output`] writes the tracks, summary tables, findings and panels.

mod clocks;
mod context;
mod discovery;
mod hosts;
mod options;
mod output;
mod prescan;
pub mod read;
mod state;

pub use context::ReaderContext;
pub use discovery::probe_path;
pub use options::create_params;
pub use output::{CPU_TIME_METRIC, PAGE_FAULTS_METRIC};
pub use read::SUPPORTED_FORMATS;

use crate::decode::{EventDecoder, FieldKey};
use crate::stream::{Chunk, Stream, merge_streams};
use clocks::Clock;
use hosts::Host;
use options::Options;
use output::EventTable;
use prescan::{Prescan, VcpuMapping};
use runlens_plugin_api::{Job, Result};
use state::{Coverage, HostState, KernelTracker, TableWriters};
use std::ops::ControlFlow;
use std::path::PathBuf;

/// The relations between hosts, which must be known before their events are tracked.
struct HostRelations {
    clocks: Vec<Clock>,
    vcpu_mappings: Vec<VcpuMapping>,
    /// Number of events of each host, or 0 if they were not counted.
    event_counts: Vec<u64>,
}

pub fn import_traces(job: &mut Job, paths: &[PathBuf], options: &Options) -> Result<()> {
    let labels = job.labels();
    FieldKey::register_labels(&labels);
    let hosts = hosts::load_hosts(job, paths)?;
    let relations = relate_hosts(job, &hosts, options)?;

    let (contexts, model) = std::thread::scope(|scope| {
        let mut event_table = EventTable::new(scope, job, &hosts);
        let writers = TableWriters::new(scope, job);
        let mut host_states = Vec::new();
        for (host, &event_count) in hosts.iter().zip(&relations.event_counts) {
            let decoder = create_decoder(job, host, options);
            let coverage = Coverage::new(host.has_user_space_trace());
            host_states.push(HostState::new(labels.reserve(), decoder, coverage, event_count));
        }
        let mut tracker = KernelTracker::new(writers, host_states, &relations.vcpu_mappings);
        let contexts = read_events(job, "Reading the trace", &hosts, &relations.clocks, |chunk| {
            let threads = tracker.process_chunk(&chunk);
            event_table.add_chunk(chunk, threads)
        });
        // All writers are joined before any error is returned.
        let model = tracker.finish();
        event_table.finish().and_then(|()| Ok((contexts?, model?)))
    })?;
    output::write_results(job, &hosts, &relations.clocks, &contexts, model)
}

fn create_decoder(job: &Job, host: &Host, options: &Options) -> EventDecoder {
    let architecture = options.resolve_architecture(host.machine.as_deref());
    EventDecoder::new(&job.labels(), host.release.as_deref(), architecture)
}

/// Reads all events in a first pass, unless there is only one host.
fn relate_hosts(job: &Job, hosts: &[Host], options: &Options) -> Result<HostRelations> {
    let identity_clocks = vec![Clock::default(); hosts.len()];
    if hosts.len() <= 1 {
        return Ok(HostRelations {
            clocks: identity_clocks,
            vcpu_mappings: Vec::new(),
            event_counts: vec![0; hosts.len()],
        });
    }
    let mut prescan = Prescan::new(hosts.iter().map(|host| create_decoder(job, host, options)));
    let contexts = read_events(job, "Relating the clocks", hosts, &identity_clocks, |chunk| {
        prescan.process_chunk(&chunk);
        ControlFlow::Continue(())
    })?;
    let mut precedence = Vec::from_iter(0..hosts.len());
    precedence.sort_by_key(|&host| (prescan.is_guest(host), &hosts[host].id));
    Ok(HostRelations {
        clocks: clocks::synchronise_clocks(&precedence, &prescan.messages, options.synchronise),
        vcpu_mappings: prescan.map_vcpus(|host, tid| contexts[host].lock().tasks.get(&tid)?.pid),
        event_counts: prescan.get_event_counts(),
    })
}

/// Passes the events of all `hosts` to `process_chunk`, ordered by their time on the reference clock.
/// Returns the reader context of each host.
fn read_events(
    job: &Job,
    progress_message: &str,
    hosts: &[Host],
    clocks: &[Clock],
    mut process_chunk: impl FnMut(Chunk) -> ControlFlow<()>,
) -> Result<Vec<ReaderContext>> {
    let contexts: Vec<_> = hosts.iter().map(|_| ReaderContext::default()).collect();
    let mut streams = Vec::new();
    for (index, host) in hosts.iter().enumerate() {
        let stream = host.open_stream(&job.labels(), &contexts[index])?;
        streams.push(convert_to_reference_time(stream, index as u16, clocks[index].clone()));
    }
    let total_bytes: u64 = hosts.iter().map(|host| host.estimated_bytes).sum();
    for chunk in merge_streams(streams) {
        let bytes_read: u64 = contexts.iter().map(|context| context.lock().bytes_read).sum();
        job.host().progress(progress_message, bytes_read as f32 / total_bytes as f32);
        if process_chunk(chunk?).is_break() {
            break;
        }
    }
    Ok(contexts)
}

/// Converts the timestamps of `stream` with `clock`, and tags its events with `host_index`.
fn convert_to_reference_time(stream: Stream, host_index: u16, clock: Clock) -> Stream {
    Box::new(stream.map(move |chunk| {
        let mut chunk = chunk?;
        for header in &mut chunk.headers {
            header.host = host_index;
            header.time = clock.to_reference(header.time);
        }
        Ok(chunk)
    }))
}
