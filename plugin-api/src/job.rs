//! What a running job writes and reads.

use crate::protocol::Message;
use crate::schema::STRINGS;
use crate::{Batch, Host, Label, Labels, Panel, Result, Row, RunInfo, Track, TrackId, TrackStyle};
use std::any::Any;
use std::collections::HashMap;
use std::mem::take;

/// Rows are handed to the host in batches of this size, so a table may exceed memory.
const BATCH_ROWS: usize = 1 << 16;

/// A job in progress. It collects the tables and panels of the current run.
pub struct Job<'a> {
    host: Host<'a>,
    labels: Labels,
    tracks: Vec<(Track, TrackStyle)>,
    pending: Vec<Box<dyn Pending>>,
    writers: HashMap<String, TableWriter<'a>>,
}

/// Appends batches to one table of the current run, from any thread.
pub struct TableWriter<'a> {
    host: Host<'a>,
    table: String,
    is_declared: bool,
}

impl TableWriter<'_> {
    /// Appends a batch. Every batch of a table has the same columns.
    pub fn write(&mut self, batch: Batch) -> Result<()> {
        if !std::mem::replace(&mut self.is_declared, true) {
            self.host
                .send(&Message::Table { table: self.table.clone(), columns: batch.specs() })?;
        }
        self.host.write(&self.table, batch)
    }
}

/// Rows of one type that have not been written yet.
trait Pending: Any {
    fn drain(&mut self) -> Option<(&'static str, Batch)>;
}

impl<R: Row> Pending for Vec<R> {
    fn drain(&mut self) -> Option<(&'static str, Batch)> {
        let batch = (!self.is_empty()).then(|| (R::TABLE, R::batch(self)));
        self.clear();
        batch
    }
}

impl<'a> Job<'a> {
    pub(crate) fn new(host: Host<'a>) -> Self {
        Self {
            host,
            labels: Labels::default(),
            tracks: Vec::new(),
            pending: Vec::new(),
            writers: HashMap::new(),
        }
    }

    /// The handle for progress and dependencies, which can be shared between threads.
    pub fn host(&self) -> Host<'a> {
        self.host
    }

    /// Starts the next run of an import that yields several. Labels and tracks start afresh.
    pub fn begin_run(&mut self, name: &str) -> Result<()> {
        self.finish_run()?;
        self.host.send(&Message::Run { name: name.into() })
    }

    /// States facts about the current run.
    pub fn describe(&mut self, info: RunInfo) -> Result<()> {
        self.host.send(&Message::Info(info))
    }

    /// In a probe: says that the path is a value for a file parameter. A user who opens it sets that.
    pub fn claim_as_setting(&mut self, param: &str) -> Result<()> {
        self.host.send(&Message::Setting { param: param.into() })
    }

    /// Adds a panel.
    pub fn panel(&mut self, panel: Panel) -> Result<()> {
        self.host.send(&Message::Panel(panel))
    }

    /// The label for a text. Equal texts share one.
    pub fn label(&mut self, text: &str) -> Label {
        self.labels.label(text)
    }

    /// The labels of the current run, for other threads and for names that are known only later.
    pub fn labels(&self) -> Labels {
        self.labels.clone()
    }

    /// Adds a track. Its id is its number among the run's tracks, from 0.
    pub fn track(&mut self, track: Track) -> TrackId {
        self.styled_track(track, TrackStyle::default())
    }

    /// Adds a track, and says how it is shown. Siblings of equal rank keep the order they came in.
    pub fn styled_track(&mut self, track: Track, style: TrackStyle) -> TrackId {
        self.tracks.push((track, style));
        TrackId(self.tracks.len() as u32 - 1)
    }

    /// Adds a row to its table.
    pub fn add<R: Row>(&mut self, row: R) -> Result<()> {
        let mut buffers = self.pending.iter_mut().map(|rows| rows.as_mut() as &mut dyn Any);
        let Some(rows) = buffers.find_map(|rows| rows.downcast_mut::<Vec<R>>()) else {
            self.pending.push(Box::new(vec![row]));
            return Ok(());
        };
        rows.push(row);
        if rows.len() >= BATCH_ROWS {
            let batch = R::batch(rows);
            rows.clear();
            self.write(R::TABLE, batch)?;
        }
        Ok(())
    }

    /// Makes a table exist even if no row is ever added to it.
    pub fn declare<R: Row>(&mut self) -> Result<()> {
        self.write(R::TABLE, R::batch(&[]))
    }

    /// Appends a batch to a table. Every batch of a table has the same columns.
    pub fn write(&mut self, table: &str, batch: Batch) -> Result<()> {
        let fresh = self.writer(table);
        self.writers.entry(table.into()).or_insert(fresh).write(batch)
    }

    /// A writer for a table, to hand to another thread. Tables are written side by side.
    pub fn writer(&self, table: &str) -> TableWriter<'a> {
        TableWriter { host: self.host, table: table.into(), is_declared: false }
    }

    /// The batches of a table of an input. They are mapped, not copied.
    pub fn read(&self, input: u32, table: &str) -> Result<Vec<Batch>> {
        (0..).map_while(|index| self.host.read(input, table, index).transpose()).collect()
    }

    /// The texts that the labels in a table of an input stand for.
    pub fn read_labels(&self, input: u32, table: &str) -> Result<Vec<String>> {
        let mut labels = Vec::new();
        for batch in self.read(input, &format!("{table}/{STRINGS}"))? {
            labels.extend(batch.texts("text")?.map(|text| text.unwrap_or_default().to_owned()));
        }
        Ok(labels)
    }

    pub(crate) fn finish_run(&mut self) -> Result<()> {
        for (table, batch) in take(&mut self.pending).iter_mut().filter_map(|rows| rows.drain()) {
            self.write(table, batch)?;
        }
        let tracks = take(&mut self.tracks);
        if !tracks.is_empty() {
            self.write("tracks", Track::batch(&tracks))?;
        }
        for labels in take(&mut self.labels).texts().chunks(BATCH_ROWS) {
            self.write(STRINGS, Batch::new().with("text", labels.iter().map(|text| &**text)))?;
        }
        self.writers.clear();
        Ok(())
    }
}
