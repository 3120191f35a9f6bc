//! The table `events`, which is written while the trace is read.

use crate::import::hosts::Host;
use crate::stream::Chunk;
use crate::tables::{id_column, time_column};
use runlens_plugin_api::{Batch, ColumnSpec, FieldsColumn, Job, Label, Result};
use runlens_plugin_common::pipeline::Background;
use std::ops::ControlFlow;
use std::thread::Scope;

/// A batch is written when it reaches either size.
const BATCH_EVENT_COUNT: usize = 1 << 14;
const BATCH_FIELD_BYTES: usize = 4 << 20;

pub struct EventTable<'s> {
    writer: Background<'s>,
    /// Empty if there is only one host.
    host_labels: Vec<Label>,
    has_irq_flags: bool,
    pending: PendingEvents,
}

#[derive(Default)]
struct PendingEvents {
    /// Each chunk, with the label of each event's thread.
    chunks: Vec<(Chunk, Vec<Option<Label>>)>,
    event_count: usize,
    field_bytes: usize,
}

impl<'s> EventTable<'s> {
    pub fn new(scope: &'s Scope<'s, '_>, job: &Job<'s>, hosts: &[Host]) -> Self {
        let host_labels = if hosts.len() > 1 {
            hosts.iter().map(|host| job.labels().label(&host.name)).collect()
        } else {
            Vec::new()
        };
        Self {
            writer: Background::new(scope, job.writer("events")),
            host_labels,
            has_irq_flags: hosts.iter().any(Host::has_irq_flags),
            pending: PendingEvents::default(),
        }
    }

    /// Returns `Break` once writing has failed. [`EventTable::finish`] then returns the error.
    pub fn add_chunk(&mut self, chunk: Chunk, threads: Vec<Option<Label>>) -> ControlFlow<()> {
        let pending = &mut self.pending;
        pending.event_count += chunk.headers.len();
        pending.field_bytes += chunk.fields.byte_count();
        pending.chunks.push((chunk, threads));
        if pending.event_count >= BATCH_EVENT_COUNT || pending.field_bytes >= BATCH_FIELD_BYTES {
            self.flush();
        }
        if self.writer.has_failed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        let host_labels = self.host_labels.clone();
        let has_irq_flags = self.has_irq_flags;
        self.writer.write(move || build_batch(&pending, &host_labels, has_irq_flags));
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush();
        self.writer.finish()
    }
}

fn build_batch(events: &PendingEvents, host_labels: &[Label], has_irq_flags: bool) -> Batch {
    let mut headers = Vec::with_capacity(events.event_count);
    let mut threads = Vec::with_capacity(events.event_count);
    let mut fields = FieldsColumn::with_capacity(events.event_count, events.field_bytes);
    for (chunk, chunk_threads) in &events.chunks {
        headers.extend_from_slice(&chunk.headers);
        threads.extend_from_slice(chunk_threads);
        fields.append(&chunk.fields);
    }
    let mut batch =
        Batch::new().with(time_column("time", "Time"), headers.iter().map(|header| header.time));
    if !host_labels.is_empty() {
        let hosts = headers.iter().map(|header| host_labels[header.host as usize]);
        batch = batch.with(ColumnSpec::new("host", "Host"), hosts);
    }
    batch = batch.with(id_column("cpu", "CPU"), headers.iter().map(|header| header.cpu()));
    if has_irq_flags {
        batch = batch
            .with(ColumnSpec::new("in_irq", "IRQ"), headers.iter().map(|header| header.in_irq));
    }
    batch
        .with(ColumnSpec::new("thread", "Thread"), threads)
        .with(ColumnSpec::new("name", "Event"), headers.iter().map(|header| header.name))
        .with_fields(ColumnSpec::new("fields", "Fields"), fields)
}
