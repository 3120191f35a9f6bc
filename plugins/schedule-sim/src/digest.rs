//! The digest: the records of a trace that can affect a schedule.
//!
//! The import job writes the digest as two tables, and each simulation reads them back.

use runlens_plugin_api::{Batch, ColumnSpec, Error, Format, Job, Result};

pub const INPUTS_TABLE: &str = "trace_files";
pub const ITEMS_TABLE: &str = "trace_digest";

/// The first version with a timestamp on each side of a system call.
const FIRST_VERSION_WITH_LATENCIES: u64 = 6;
const FILE_TYPE_CORE_SHARDED: u64 = 0x1_0000;
const FILE_TYPE_WHOLE_SYSTEM: u64 = 0x4_0000;
const ITEMS_PER_BATCH: usize = 1 << 18;

/// Returns `true` if traces of format `version` have no system call latencies.
pub fn is_legacy(version: u64) -> bool {
    version < FIRST_VERSION_WITH_LATENCIES
}

macro_rules! define_item_kinds {
    ($($(#[$doc:meta])* $kind:ident,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum ItemKind { $($(#[$doc])* $kind,)+ }

        const ITEM_KINDS: &[ItemKind] = &[$(ItemKind::$kind),+];
    };
}

define_item_kinds! {
    /// The last item of every input. It carries the trailing instructions.
    End,
    Timestamp,
    Version,
    /// A system call. The value is its number.
    Syscall,
    MaybeBlocking,
    SyscallCodeStart,
    SyscallCodeEnd,
    SwitchCodeStart,
    SwitchCodeEnd,
    /// A request to switch to the thread whose id is the value.
    DirectSwitch,
    Unschedule,
    /// A request to wake the thread whose id is the value.
    Schedule,
    /// The timeout in microseconds of the next `DirectSwitch` or `Unschedule`.
    Timeout,
    Exit,
    /// Any other marker, retained only before a thread's first instruction on a core.
    OtherMarker,
    /// A load or store, retained under the same condition as `OtherMarker`.
    Access,
    /// Core-sharded traces only: the id of the thread that owns the following records.
    ThreadId,
    /// Core-sharded traces only. The value is a number of idle ticks.
    Idle,
    /// Core-sharded traces only. The value is a number of wait ticks.
    Wait,
}

/// A run of instructions and the record that follows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Item {
    pub instructions: u64,
    pub kind: ItemKind,
    pub value: u64,
}

/// The digest of one file: a thread, or a core in a core-sharded trace.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Input {
    pub file: String,
    pub workload: u32,
    pub pid: u64,
    pub tid: u64,
    /// The version marker, or 0 if there is none.
    pub version: u64,
    pub file_type: u64,
    /// Ends with [`ItemKind::End`].
    pub items: Vec<Item>,
}

impl Input {
    pub fn count_instructions(&self) -> u64 {
        self.items.iter().map(|item| item.instructions).sum()
    }

    pub fn is_core_sharded(&self) -> bool {
        self.file_type & FILE_TYPE_CORE_SHARDED != 0
    }

    pub fn is_whole_system(&self) -> bool {
        self.file_type & FILE_TYPE_WHOLE_SYSTEM != 0
    }

    pub fn get_architecture(&self) -> Option<&'static str> {
        let names = [
            (0x2_0000, "register dependencies"),
            (0x8, "AArch64"),
            (0x10, "ARM"),
            (0x20, "x86"),
            (0x40, "x86-64"),
        ];
        names.into_iter().find(|(bit, _)| self.file_type & bit != 0).map(|(_, name)| name)
    }

    /// Emulates the scheduler's initial read-ahead. It stops at the first record that is not a
    /// marker, at an unschedule request, or at a timestamp: the second one if `orders_by_time` is
    /// set, otherwise the first.
    pub fn read_ahead(&self, orders_by_time: bool) -> ReadAhead {
        let max_timestamp_count = if orders_by_time { 2 } else { 1 };
        let mut read_ahead = ReadAhead::default();
        let mut timestamp_count = 0;
        for item in &self.items {
            if item.instructions > 0 {
                read_ahead.reached_instruction = true;
                break;
            }
            read_ahead.item_count += 1;
            match item.kind {
                ItemKind::Timestamp => {
                    if timestamp_count == 0 {
                        read_ahead.first_timestamp = item.value;
                    }
                    read_ahead.last_timestamp = item.value;
                    timestamp_count += 1;
                }
                ItemKind::Unschedule => read_ahead.unscheduled = true,
                _ => {}
            }
            if timestamp_count == max_timestamp_count
                || matches!(item.kind, ItemKind::Unschedule | ItemKind::Access | ItemKind::Exit)
            {
                break;
            }
        }
        read_ahead
    }
}

/// The result of [`Input::read_ahead`].
#[derive(Debug, Clone, Copy, Default)]
pub struct ReadAhead {
    pub item_count: usize,
    pub first_timestamp: u64,
    pub last_timestamp: u64,
    pub unscheduled: bool,
    pub reached_instruction: bool,
}

pub fn write_digest(job: &mut Job, inputs: &[Input]) -> Result<()> {
    let id_column = |name, title| ColumnSpec::new(name, title).format(Format::Id);
    let files = Batch::new()
        .with("file", inputs.iter().map(|input| input.file.as_str()))
        .with("workload", inputs.iter().map(|input| input.workload))
        .with(id_column("pid", ""), inputs.iter().map(|input| input.pid))
        .with(id_column("tid", ""), inputs.iter().map(|input| input.tid))
        .with("version", inputs.iter().map(|input| input.version))
        .with(id_column("file_type", ""), inputs.iter().map(|input| input.file_type))
        .with("instructions", inputs.iter().map(Input::count_instructions));
    job.write(INPUTS_TABLE, files)?;

    let mut items = inputs.iter().flat_map(|input| &input.items).peekable();
    while items.peek().is_some() {
        let batch_items: Vec<_> = items.by_ref().take(ITEMS_PER_BATCH).collect();
        let batch = Batch::new()
            .with("instructions", batch_items.iter().map(|item| item.instructions))
            .with("kind", batch_items.iter().map(|item| item.kind as u8))
            .with("value", batch_items.iter().map(|item| item.value));
        job.write(ITEMS_TABLE, batch)?;
    }
    Ok(())
}

pub fn read_digest(job: &Job) -> Result<Vec<Input>> {
    let corrupt_error = || {
        Error::new(format!(
            "the cached table `{ITEMS_TABLE}` is corrupt. Run again with --no-cache."
        ))
    };
    let mut inputs = Vec::new();
    for files in job.read(0, INPUTS_TABLE)? {
        for (row, file) in files.texts("file")?.enumerate() {
            inputs.push(Input {
                file: file.unwrap_or_default().into(),
                workload: files.values("workload")?[row],
                pid: files.values("pid")?[row],
                tid: files.values("tid")?[row],
                version: files.values("version")?[row],
                file_type: files.values("file_type")?[row],
                items: Vec::new(),
            });
        }
    }
    let mut input_index = 0;
    for batch in job.read(0, ITEMS_TABLE)? {
        let run_lengths = batch.values("instructions")?;
        let values = batch.values("value")?;
        for ((&instructions, &value), &code) in
            run_lengths.iter().zip(values).zip(batch.values::<u8>("kind")?)
        {
            let kind = *ITEM_KINDS.get(usize::from(code)).ok_or_else(corrupt_error)?;
            inputs.get_mut(input_index).ok_or_else(corrupt_error)?.items.push(Item {
                instructions,
                kind,
                value,
            });
            input_index += usize::from(kind == ItemKind::End);
        }
    }
    if inputs.is_empty() || input_index != inputs.len() {
        return Err(corrupt_error());
    }
    Ok(inputs)
}
