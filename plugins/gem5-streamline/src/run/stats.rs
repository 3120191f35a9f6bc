//! The imported stats and dumps of a run.

use crate::tables::{Dump, PackedValue, StatInfo, VALUES};
use foldhash::HashMap;
use runlens_plugin_api::{Batch, Job, Result};

/// The ranges of gem5 versions between which stats were renamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gem5Version {
    UpTo20,
    From21,
    From23,
}

pub struct Stats {
    /// Indexed by stat index. A stat that no dump contains has an empty name.
    pub infos: Vec<StatInfo>,
    pub dumps: Vec<Dump>,
    pub version: Gem5Version,
    index_by_name: HashMap<String, usize>,
    value_batches: Vec<Batch>,
}

impl Stats {
    pub fn read(job: &Job, input: usize) -> Result<Self> {
        let infos = StatInfo::read(job, input)?;
        let named_stats = infos.iter().enumerate().filter(|(_, stat)| !stat.name.is_empty());
        let index_by_name: HashMap<_, _> =
            named_stats.map(|(index, stat)| (stat.name.clone(), index)).collect();
        let has_camel_case_names =
            ["simTicks", "simFreq"].iter().any(|name| index_by_name.contains_key(*name));
        let version = if !has_camel_case_names {
            Gem5Version::UpTo20
        } else if infos.iter().any(|stat| stat.name.contains(".commitStats0.")) {
            Gem5Version::From23
        } else {
            Gem5Version::From21
        };
        Ok(Self {
            infos,
            dumps: Dump::read(job, input)?,
            version,
            index_by_name,
            value_batches: job.read(input as u32, VALUES)?,
        })
    }

    pub fn get_index(&self, name: &str) -> Option<usize> {
        self.index_by_name.get(name).copied()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.index_by_name.contains_key(name)
    }

    /// Returns each stat that a dump contains, with its index.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &StatInfo)> + Clone {
        self.infos.iter().enumerate().filter(|(_, stat)| !stat.name.is_empty())
    }

    pub fn iter_names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(_, stat)| stat.name.as_str())
    }

    pub fn iter_complete_dumps(&self) -> impl Iterator<Item = &Dump> + Clone {
        self.dumps.iter().filter(|dump| dump.is_complete)
    }

    /// Returns the dumps that charts and totals cover.
    pub fn iter_selected_dumps(&self) -> impl Iterator<Item = &Dump> + Clone {
        self.dumps.iter().filter(|dump| dump.is_selected)
    }

    /// Returns `true` if a complete dump is not selected.
    pub fn has_partial_selection(&self) -> bool {
        self.iter_complete_dumps().any(|dump| !dump.is_selected)
    }

    /// Returns the title of a column of totals.
    pub fn describe_totals(&self) -> &'static str {
        if self.has_partial_selection() { "Selected dumps" } else { "Whole run" }
    }

    /// Calls `visit` for every value, in file order.
    #[inline]
    pub fn scan_values(&self, mut visit: impl FnMut(&Dump, PackedValue)) -> Result<()> {
        let mut dumps = self.dumps.iter();
        let mut current_dump = None;
        let mut remaining_count = 0;
        for batch in &self.value_batches {
            let mut keys = batch.values::<u32>("key")?;
            let mut bits = batch.values::<i64>("bits")?;
            while !keys.is_empty() {
                if remaining_count == 0 {
                    current_dump = dumps.next();
                    remaining_count = current_dump.map_or(0, |dump| dump.value_count as usize);
                }
                let Some(dump) = current_dump else { return Ok(()) };
                let count = remaining_count.min(keys.len());
                for (&key, &bits) in keys[..count].iter().zip(bits) {
                    visit(dump, PackedValue { key, bits });
                }
                keys = &keys[count..];
                bits = &bits[count..];
                remaining_count -= count;
            }
        }
        Ok(())
    }
}
