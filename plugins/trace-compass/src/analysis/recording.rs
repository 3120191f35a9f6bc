//! The tables that an import has stored, read back for the analyses.

use foldhash::HashMap;
use runlens_plugin_api::{Batch, Fields, Job, Label, Labels, Result, TimeRange};
use runlens_plugin_common::tables::{self, read_integers, read_strings};

/// The tables that [`Recording::read`] reads.
pub const TABLES: &[&str] = &["events", "hosts", "threads"];

#[derive(Default)]
pub struct Host {
    pub name: String,
    pub id: String,
    pub release: Option<String>,
}

#[derive(Default)]
pub struct Thread {
    /// Index into [`Recording::hosts`].
    pub host: usize,
    pub tid: i64,
    pub pid: Option<i64>,
    pub name: String,
    /// The name of the thread's track, which is unique in the run.
    pub title: String,
    pub first_seen: i64,
}

/// The task that an event occurred in.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Owner {
    #[default]
    Unknown,
    Idle,
    /// Index into [`Recording::threads`].
    Thread(u32),
}

#[derive(Debug, Clone, Copy)]
pub struct Event<'a> {
    pub time: i64,
    pub host: usize,
    pub cpu: Option<u32>,
    pub owner: Owner,
    pub in_irq: bool,
    /// This and the names of the fields are indices into [`Recording::label_texts`].
    pub name: Label,
    pub fields: Fields<'a>,
}

#[derive(Default)]
pub struct Recording {
    /// The table `events`.
    pub batches: Vec<Batch>,
    pub label_texts: Vec<String>,
    pub hosts: Vec<Host>,
    /// Sorted by `first_seen`.
    pub threads: Vec<Thread>,
    /// From the first event to just after the last.
    pub range: TimeRange,
}

impl Recording {
    pub fn read(job: &Job) -> Result<Self> {
        let batches = job.read(0, "events")?;
        let label_texts = job.read_labels(0, "events")?;
        let hosts = tables::read(job, 0, "hosts", parse_hosts)?;
        let mut threads =
            tables::read(job, 0, "threads", |batch| parse_threads(batch, &hosts, &label_texts))?;
        threads.sort_by_key(|thread| (thread.first_seen, thread.host, thread.tid));
        let range = get_time_range(&batches)?;
        Ok(Self { batches, label_texts, hosts, threads, range })
    }

    /// Returns a label table with the indices that the import assigned.
    pub fn create_labels(&self) -> Labels {
        let labels = Labels::default();
        for text in &self.label_texts {
            labels.name(labels.reserve(), text);
        }
        labels
    }

    /// Passes the events to `process_event` in the order of time, and skips those that are out of order.
    pub fn replay<'a>(
        &'a self,
        report_progress: impl Fn(f32),
        mut process_event: impl FnMut(&Event<'a>) -> Result<()>,
    ) -> Result<()> {
        let thread_owners = self
            .threads
            .iter()
            .zip(0..)
            .map(|(thread, index)| (&*thread.title, Owner::Thread(index)));
        let owner_by_label = self.index_by_label(thread_owners.chain([("idle", Owner::Idle)]));
        let host_by_label =
            self.index_by_label(self.hosts.iter().map(|host| &*host.name).zip(0usize..));
        let mut now = i64::MIN;
        for (batch_index, batch) in self.batches.iter().enumerate() {
            report_progress(batch_index as f32 / self.batches.len() as f32);
            let times = batch.values::<i64>("time")?;
            let names = batch.values::<u32>("name")?;
            let host_labels = if batch.has("host") { batch.values::<u32>("host")? } else { &[] };
            let irq_flags = if batch.has("in_irq") { batch.flags("in_irq")? } else { Vec::new() };
            let rows = batch
                .optional::<u32>("cpu")?
                .zip(batch.optional::<u32>("thread")?)
                .zip(batch.fields("fields")?);
            for (row, ((cpu, thread_label), fields)) in rows.enumerate() {
                if times[row] < now {
                    continue;
                }
                now = times[row];
                let host =
                    host_labels.get(row).and_then(|&label| host_by_label.get(label as usize));
                let owner = thread_label.and_then(|label| owner_by_label.get(label as usize));
                process_event(&Event {
                    time: now,
                    host: host.copied().unwrap_or(0),
                    cpu,
                    owner: owner.copied().unwrap_or_default(),
                    in_irq: irq_flags.get(row) == Some(&true),
                    name: Label(names[row]),
                    fields,
                })?;
            }
        }
        Ok(())
    }

    /// Returns, for each label, the value that `entries` has for its text, or else the default.
    fn index_by_label<'a, T: Copy + Default>(
        &self,
        entries: impl Iterator<Item = (&'a str, T)>,
    ) -> Vec<T> {
        let value_by_text: HashMap<_, _> = entries.collect();
        self.label_texts
            .iter()
            .map(|text| value_by_text.get(&**text).copied().unwrap_or_default())
            .collect()
    }
}

fn parse_hosts(batch: &Batch) -> Result<Vec<Host>> {
    let rows = read_strings(batch, "host")?
        .into_iter()
        .zip(read_strings(batch, "id")?)
        .zip(batch.texts("kernel")?);
    let mut hosts = Vec::new();
    for ((name, id), release) in rows {
        hosts.push(Host { name: name.into(), id: id.into(), release: release.map(Into::into) });
    }
    Ok(hosts)
}

fn parse_threads(batch: &Batch, hosts: &[Host], label_texts: &[String]) -> Result<Vec<Thread>> {
    let host_names = read_strings(batch, "host")?;
    let names = read_strings(batch, "name")?;
    let pids = read_integers(batch, "pid")?;
    let tids = batch.values::<i64>("tid")?;
    let first_seen_times = batch.values::<i64>("first_seen")?;
    let title_labels = batch.values::<u32>("thread")?;
    let threads = (0..batch.rows()).map(|row| Thread {
        host: hosts.iter().position(|host| host.name == host_names[row]).unwrap_or(0),
        tid: tids[row],
        pid: pids[row],
        name: names[row].into(),
        title: label_texts.get(title_labels[row] as usize).cloned().unwrap_or_default(),
        first_seen: first_seen_times[row],
    });
    Ok(threads.collect())
}

fn get_time_range(batches: &[Batch]) -> Result<TimeRange> {
    let (Some(first), Some(last)) = (batches.first(), batches.last()) else {
        return Ok(TimeRange::new(0, 1));
    };
    let start = first.values::<i64>("time")?.first().copied().unwrap_or(0);
    let last_time = last.values::<i64>("time")?.iter().copied().fold(start, i64::max);
    Ok(TimeRange::new(start, last_time + 1))
}
