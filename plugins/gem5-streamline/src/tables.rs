//! The tables that the import writes and the analyses read.

use runlens_plugin_api::{Batch, ColumnSpec, Format, Job, Number, Result, Row};
use runlens_plugin_common::tables::{read, read_integers, read_strings};

/// The values of all dumps. It has only two narrow columns, because writing it dominates the import time.
pub const VALUES: &str = "values";
/// The tables that every analysis reads.
pub const INPUT_TABLES: [&str; 4] = [VALUES, StatInfo::TABLE, Dump::TABLE, Setting::TABLE];
pub const DEFAULT_TICKS_PER_SECOND: i64 = 1_000_000_000_000;

/// A stat index, which is a row index into the table `names`, and a value of that stat.
#[derive(Debug, Clone, Copy)]
pub struct PackedValue {
    /// The stat index. The top bit is set if `bits` encodes an `f64`.
    pub key: u32,
    pub bits: i64,
}

impl PackedValue {
    const FLOAT_FLAG: u32 = 1 << 31;

    #[inline]
    pub fn new(stat_index: u32, value: Number) -> Self {
        match value {
            Number::Int(bits) => Self { key: stat_index, bits },
            Number::Real(float) => {
                Self { key: stat_index | Self::FLOAT_FLAG, bits: float.to_bits() as i64 }
            }
        }
    }

    #[inline]
    pub fn stat_index(self) -> usize {
        (self.key & !Self::FLOAT_FLAG) as usize
    }

    #[inline]
    pub fn value(self) -> Number {
        if self.key & Self::FLOAT_FLAG == 0 {
            Number::Int(self.bits)
        } else {
            Number::Real(f64::from_bits(self.bits as u64))
        }
    }
}

impl Row for PackedValue {
    const TABLE: &'static str = VALUES;

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("key", rows.iter().map(|row| row.key))
            .with("bits", rows.iter().map(|row| row.bits))
    }
}

#[derive(Debug, Clone, Default)]
pub struct StatInfo {
    pub name: String,
    /// Empty before gem5 21.
    pub unit: String,
    pub description: String,
}

impl Row for StatInfo {
    const TABLE: &'static str = "names";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("name", rows.iter().map(|row| &*row.name))
            .with("unit", rows.iter().map(|row| &*row.unit))
            .with("description", rows.iter().map(|row| &*row.description))
    }
}

impl StatInfo {
    pub fn read(job: &Job, input: usize) -> Result<Vec<Self>> {
        read(job, input, Self::TABLE, |batch| {
            let names = read_strings(batch, "name")?;
            let units = read_strings(batch, "unit")?;
            let descriptions = read_strings(batch, "description")?;
            let read_row = |row: usize| Self {
                name: names[row].into(),
                unit: units[row].into(),
                description: descriptions[row].into(),
            };
            Ok((0..batch.rows()).map(read_row).collect())
        })
    }
}

/// How the counts of a dump relate to those of the previous complete dump.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Relation {
    #[default]
    First,
    /// The stats were reset at the previous dump.
    Reset,
    /// The stats were reset after the previous dump, so no dump covers the time in between.
    ResetWithGap,
    /// The counts include those of the previous dump.
    Cumulative,
    /// The simulated time decreased, as when the files of two runs are concatenated.
    Restart,
}

impl Relation {
    const ALL: [Self; 5] =
        [Self::First, Self::Reset, Self::ResetWithGap, Self::Cumulative, Self::Restart];

    fn as_str(self) -> &'static str {
        match self {
            Self::First => "first",
            Self::Reset => "reset",
            Self::ResetWithGap => "reset_with_gap",
            Self::Cumulative => "cumulative",
            Self::Restart => "restart",
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|relation| relation.as_str() == name)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Dump {
    pub number: u32,
    pub label: String,
    /// The number of its rows in the table `values`.
    pub value_count: u64,
    /// The number of lines from which those values were read.
    pub line_count: u64,
    /// The ticks since the start of the simulation.
    pub final_tick: Option<i64>,
    /// The ticks since the last reset.
    pub sim_ticks: Option<i64>,
    pub ticks_per_second: i64,
    pub relation: Relation,
    /// The start and end tick of the range that no earlier dump covers.
    pub window: [i64; 2],
    pub is_complete: bool,
    /// The name of its region. Empty if it is in none.
    pub region: String,
    /// Whether charts and totals cover it. Only a complete dump is selected.
    pub is_selected: bool,
    /// The value of the parameter `dumps` that selects only this dump: its region's name or its number.
    pub selector: String,
}

/// Returns the duration of `dumps` in nanoseconds, or `None` if there are no dumps. Ticks are summed as
/// integers, so that the result does not depend on where the dumps divide the time.
pub fn sum_nanoseconds(dumps: &[&Dump]) -> Option<f64> {
    let convert_ticks = |dumps: &[&Dump]| {
        let ticks: i128 = dumps.iter().map(|dump| i128::from(dump.count_ticks())).sum();
        ticks as f64 / (dumps[0].ticks_per_second as f64 / 1e9)
    };
    let by_frequency = dumps.chunk_by(|a, b| a.ticks_per_second == b.ticks_per_second);
    by_frequency.map(convert_ticks).reduce(|a, b| a + b)
}

impl Dump {
    pub fn count_ticks(&self) -> i64 {
        self.window[1].saturating_sub(self.window[0])
    }

    pub fn duration_seconds(&self) -> f64 {
        self.count_ticks() as f64 / self.ticks_per_second as f64
    }

    /// Converts `ticks` at this dump's frequency, rounding toward zero.
    pub fn ticks_to_nanoseconds(&self, ticks: i64) -> i64 {
        (i128::from(ticks) * 1_000_000_000 / i128::from(self.ticks_per_second))
            .try_into()
            .unwrap_or(i64::MAX)
    }

    pub fn window_nanoseconds(&self) -> [i64; 2] {
        self.window.map(|tick| self.ticks_to_nanoseconds(tick))
    }

    pub fn read(job: &Job, input: usize) -> Result<Vec<Self>> {
        read(job, input, Self::TABLE, |batch| {
            let numbers = batch.values("dump")?;
            let labels = read_strings(batch, "label")?;
            let value_counts = batch.values("values")?;
            let line_counts = batch.values("lines")?;
            let final_ticks = read_integers(batch, "final_tick")?;
            let sim_ticks = read_integers(batch, "sim_ticks")?;
            let frequencies = batch.values("sim_freq")?;
            let relations = read_strings(batch, "relation")?;
            let start_ticks = batch.values("start_tick")?;
            let end_ticks = batch.values("end_tick")?;
            let complete_flags = batch.flags("complete")?;
            let regions = read_strings(batch, "region")?;
            let selected_flags = batch.flags("selected")?;
            let selectors = read_strings(batch, "selector")?;
            let read_row = |row: usize| Self {
                number: numbers[row],
                label: labels[row].into(),
                value_count: value_counts[row],
                line_count: line_counts[row],
                final_tick: final_ticks[row],
                sim_ticks: sim_ticks[row],
                ticks_per_second: frequencies[row],
                relation: Relation::from_name(relations[row]).unwrap_or_default(),
                window: [start_ticks[row], end_ticks[row]],
                is_complete: complete_flags[row],
                region: regions[row].into(),
                is_selected: selected_flags[row],
                selector: selectors[row].into(),
            };
            Ok((0..batch.rows()).map(read_row).collect())
        })
    }
}

impl Row for Dump {
    const TABLE: &'static str = "dumps";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("dump", rows.iter().map(|row| row.number))
            .with("label", rows.iter().map(|row| &*row.label))
            .with("region", rows.iter().map(|row| &*row.region))
            .with("selected", rows.iter().map(|row| row.is_selected))
            .with(
                ColumnSpec::new("duration", "").format(Format::Duration),
                rows.iter().map(|row| row.ticks_to_nanoseconds(row.count_ticks())),
            )
            .with("relation", rows.iter().map(|row| row.relation.as_str()))
            .with("complete", rows.iter().map(|row| row.is_complete))
            .with("start_tick", rows.iter().map(|row| row.window[0]))
            .with("end_tick", rows.iter().map(|row| row.window[1]))
            .with("final_tick", rows.iter().map(|row| row.final_tick))
            .with("sim_ticks", rows.iter().map(|row| row.sim_ticks))
            .with("sim_freq", rows.iter().map(|row| row.ticks_per_second))
            .with("lines", rows.iter().map(|row| row.line_count))
            .with("values", rows.iter().map(|row| row.value_count))
            .with("selector", rows.iter().map(|row| &*row.selector))
    }
}

/// A parameter of a simulated object.
#[derive(Debug, Clone)]
pub struct Setting {
    pub object: String,
    pub key: String,
    pub value: String,
}

impl Row for Setting {
    const TABLE: &'static str = "config";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with(ColumnSpec::new("object", "Object"), rows.iter().map(|row| &*row.object))
            .with(ColumnSpec::new("key", "Parameter"), rows.iter().map(|row| &*row.key))
            .with(ColumnSpec::new("value", "Value"), rows.iter().map(|row| &*row.value))
    }
}

impl Setting {
    /// Reads the settings whose key satisfies `key_filter`.
    pub fn read(job: &Job, input: usize, key_filter: impl Fn(&str) -> bool) -> Result<Vec<Self>> {
        read(job, input, Self::TABLE, |batch| {
            let objects = read_strings(batch, "object")?;
            let keys = read_strings(batch, "key")?;
            let values = read_strings(batch, "value")?;
            let read_row = |row: usize| Self {
                object: objects[row].into(),
                key: keys[row].into(),
                value: values[row].into(),
            };
            Ok((0..batch.rows()).filter(|&row| key_filter(keys[row])).map(read_row).collect())
        })
    }
}

/// From `tick` on, `cpu` runs the thread `pid` of the process `tgid`.
#[derive(Debug, Clone)]
pub struct ContextSwitch {
    pub tick: i64,
    pub cpu: u32,
    pub pid: i64,
    pub tgid: i64,
    pub name: String,
}

impl Row for ContextSwitch {
    const TABLE: &'static str = "tasks";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("tick", rows.iter().map(|row| row.tick))
            .with("cpu", rows.iter().map(|row| row.cpu))
            .with("pid", rows.iter().map(|row| row.pid))
            .with("tgid", rows.iter().map(|row| row.tgid))
            .with("name", rows.iter().map(|row| &*row.name))
    }
}

impl ContextSwitch {
    pub fn read(job: &Job) -> Result<Vec<Self>> {
        read(job, 0, Self::TABLE, |batch| {
            let ticks = batch.values("tick")?;
            let cpus = batch.values("cpu")?;
            let pids = batch.values("pid")?;
            let tgids = batch.values("tgid")?;
            let names = read_strings(batch, "name")?;
            let read_row = |row: usize| Self {
                tick: ticks[row],
                cpu: cpus[row],
                pid: pids[row],
                tgid: tgids[row],
                name: names[row].into(),
            };
            Ok((0..batch.rows()).map(read_row).collect())
        })
    }
}

/// An image file of the simulated framebuffer.
pub struct Screenshot {
    pub tick: i64,
    pub path: String,
}

impl Row for Screenshot {
    const TABLE: &'static str = "pictures";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("tick", rows.iter().map(|row| row.tick))
            .with("path", rows.iter().map(|row| &*row.path))
    }
}

impl Screenshot {
    pub fn read(job: &Job) -> Result<Vec<Self>> {
        read(job, 0, Self::TABLE, |batch| {
            let rows = batch.values("tick")?.iter().zip(read_strings(batch, "path")?);
            Ok(rows.map(|(&tick, path)| Self { tick, path: path.into() }).collect())
        })
    }
}
