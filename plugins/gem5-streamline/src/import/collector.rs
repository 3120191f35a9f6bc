//! Groups the parsed values into dumps, and determines the time range that each dump covers.

use crate::collections::IndexMap;
use crate::tables::{DEFAULT_TICKS_PER_SECOND, Dump, PackedValue, Relation, StatInfo};
use runlens_plugin_api::figures::abridged;
use runlens_plugin_api::{Diagnostic, Error, Number, Result, Severity};
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// About ten times the number of stats in a simulation of 1000 cores.
const MAX_STAT_COUNT: usize = 10_000_000;
/// These stats have the lowest indices, so that [`Collector::add_values`] can match on the index.
const CLOCK_STATS: [&str; 6] =
    ["final_tick", "finalTick", "sim_ticks", "simTicks", "sim_freq", "simFreq"];
const CLOCK_STAT_COUNT: usize = CLOCK_STATS.len();

/// Map from a stat's name to its unit and description, which are `None` until a line with that name is parsed.
type StatMap = IndexMap<String, Option<(String, String)>>;

/// Assigns an index to each stat name. The parser threads share it.
#[derive(Clone)]
pub struct StatInterner(Arc<Mutex<StatMap>>);

impl StatInterner {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(
            CLOCK_STATS.into_iter().map(|name| (name.into(), None)).collect(),
        )))
    }

    fn lock(&self) -> MutexGuard<'_, StatMap> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the index of `name`. The last call for a name determines its `unit` and `description`.
    pub fn intern(&self, name: &str, unit: &str, description: &str) -> u32 {
        self.lock().insert_full(name.into(), Some((unit.into(), description.into()))).0 as u32
    }
}

/// The contents of a statistics file, except for its values.
pub struct ParsedFile {
    /// Indexed by stat index. Empty if no dump has a value.
    pub stats: Vec<StatInfo>,
    pub dumps: Vec<Dump>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Collector<'a> {
    pub interner: StatInterner,
    file: &'a Path,
    write_values: &'a mut dyn FnMut(&[PackedValue]),
    dumps: Vec<Dump>,
    /// The line number at which the current dump began. `None` between dumps.
    open_dump_line: Option<u64>,
    last_complete_index: Option<usize>,
    /// For each stat, 1 plus the number of the last dump that contained it, or 0.
    last_dump_by_stat: Vec<u32>,
    /// The indices of the stats that occur twice in one dump.
    duplicate_stats: BTreeSet<usize>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Collector<'a> {
    pub fn new(file: &'a Path, write_values: &'a mut dyn FnMut(&[PackedValue])) -> Self {
        Self {
            interner: StatInterner::new(),
            file,
            write_values,
            dumps: Vec::new(),
            open_dump_line: None,
            last_complete_index: None,
            last_dump_by_stat: Vec::new(),
            duplicate_stats: BTreeSet::new(),
            diagnostics: Vec::new(),
        }
    }

    pub fn is_in_dump(&self) -> bool {
        self.open_dump_line.is_some()
    }

    /// Records a diagnostic. Repeats of `message` are counted, and keep the first `line`.
    pub fn add_diagnostic(&mut self, severity: Severity, line: Option<u64>, message: &str) {
        match self.diagnostics.iter_mut().find(|diagnostic| diagnostic.message == message) {
            Some(diagnostic) => diagnostic.count += 1,
            None => self
                .diagnostics
                .push(Diagnostic { line, ..Diagnostic::new(severity, message).file(self.file) }),
        }
    }

    /// Begins a dump at the 1-based `line`, or at 0 if the format has no lines. A dump that is still open is incomplete.
    pub fn begin_dump(&mut self, line: u64, label: &str) {
        self.close_dump(false);
        let ticks_per_second = self.dumps.last().map_or(0, |dump| dump.ticks_per_second);
        self.dumps.push(Dump {
            number: self.dumps.len() as u32,
            label: label.into(),
            ticks_per_second,
            ..Dump::default()
        });
        self.open_dump_line = Some(line);
    }

    /// Adds `values`, read from `line_count` lines, to the current dump. Values outside a dump are ignored.
    pub fn add_values(&mut self, values: &[PackedValue], line_count: u64) -> Result<()> {
        let (Some(dump), Some(_)) = (self.dumps.last_mut(), self.open_dump_line) else {
            return Ok(());
        };
        let stat_count = self.interner.lock().len();
        if stat_count > MAX_STAT_COUNT {
            return Err(Error::at(
                self.file,
                format_args!(
                    "found {stat_count} distinct stat names, expected at most {MAX_STAT_COUNT}. Check that gem5 wrote this file."
                ),
            ));
        }
        self.last_dump_by_stat.resize(stat_count, 0);
        for packed in values {
            let stat_index = packed.stat_index();
            let last_dump =
                std::mem::replace(&mut self.last_dump_by_stat[stat_index], dump.number + 1);
            if last_dump == dump.number + 1 {
                self.duplicate_stats.insert(stat_index);
            }
            match (stat_index, packed.value()) {
                (CLOCK_STAT_COUNT.., _) => {}
                (0 | 1, Number::Int(tick @ 0..)) => dump.final_tick = Some(tick),
                (2 | 3, Number::Int(ticks @ 0..)) => dump.sim_ticks = Some(ticks),
                (4 | 5, Number::Int(frequency @ 1..)) => dump.ticks_per_second = frequency,
                _ => {}
            }
        }
        dump.value_count += values.len() as u64;
        dump.line_count += line_count;
        (self.write_values)(values);
        Ok(())
    }

    pub fn end_dump(&mut self) {
        self.close_dump(true);
    }

    fn close_dump(&mut self, is_complete: bool) {
        let Some(line) = self.open_dump_line.take() else { return };
        let index = self.dumps.len() - 1;
        let previous = self.last_complete_index.map(|index| &self.dumps[index]);
        let (relation, window) = compute_window(previous, &self.dumps[index]);
        let dump = &mut self.dumps[index];
        dump.relation = relation;
        dump.window = window;
        dump.is_complete = is_complete;
        dump.is_selected = is_complete;
        let problem = diagnose_dump(dump);
        if dump.ticks_per_second == 0 {
            dump.ticks_per_second = DEFAULT_TICKS_PER_SECOND;
        }
        if is_complete {
            self.last_complete_index = Some(index);
        }
        if let Some((severity, message)) = problem {
            self.add_diagnostic(severity, (line > 0).then_some(line), message);
        }
    }

    pub fn finish(mut self) -> ParsedFile {
        self.close_dump(false);
        let stat_map = std::mem::take(&mut *self.interner.lock());
        self.report_duplicates(&stat_map);
        let mut stats = Vec::new();
        if self.dumps.iter().any(|dump| dump.value_count > 0) {
            self.last_dump_by_stat.resize(stat_map.len(), 0);
            for ((name, metadata), &last_dump) in stat_map.into_iter().zip(&self.last_dump_by_stat)
            {
                stats.push(match metadata {
                    Some((unit, description)) if last_dump > 0 => {
                        StatInfo { name, unit, description }
                    }
                    // An empty row keeps the indices of the later stats.
                    _ => StatInfo::default(),
                });
            }
        }
        ParsedFile { stats, dumps: self.dumps, diagnostics: self.diagnostics }
    }

    fn report_duplicates(&mut self, stat_map: &StatMap) {
        let names =
            self.duplicate_stats.iter().filter_map(|&index| Some(stat_map.get_index(index)?.0));
        // gem5 21 always prints `idleCycles` twice.
        let mut names: Vec<_> = names.filter(|name| !name.ends_with(".idleCycles")).collect();
        names.sort();
        if !names.is_empty() {
            let message =
                format!("a dump has two values for {}. The later one is used.", abridged(names));
            self.add_diagnostic(Severity::Warning, None, &message);
        }
    }
}

/// Returns the most severe problem of `dump`.
fn diagnose_dump(dump: &Dump) -> Option<(Severity, &'static str)> {
    let has_ticks = dump.final_tick.is_some() && dump.sim_ticks.is_some();
    if !dump.is_complete {
        Some((
            Severity::Incomplete,
            "a dump has no end marker, so the simulation is still running or the file is truncated. The dump is listed, but excluded from charts and totals.",
        ))
    } else if dump.relation == Relation::Restart {
        Some((
            Severity::Warning,
            "the simulated time decreases, as if the files of two simulations were concatenated. The totals include both. Split the file at this line.",
        ))
    } else if dump.relation == Relation::Reset && !has_ticks {
        Some((
            Severity::Warning,
            "the dumps have no final_tick, so each is assumed to follow a reset",
        ))
    } else if dump.ticks_per_second == 0 {
        Some((Severity::Note, "the dump has no sim_freq, so a tick is assumed to be 1 ps"))
    } else {
        None
    }
}

/// Returns the relation of `dump` to the `previous` complete dump, and its [`Dump::window`].
fn compute_window(previous: Option<&Dump>, dump: &Dump) -> (Relation, [i64; 2]) {
    let get_reset_tick = |dump: &Dump| Some(dump.final_tick? - dump.sim_ticks?);
    let previous_end = previous.map_or(0, |previous| previous.window[1]);
    let start = get_reset_tick(dump).unwrap_or(previous_end);
    let end = dump.final_tick.unwrap_or(previous_end.saturating_add(dump.sim_ticks.unwrap_or(0)));
    let Some(previous) = previous else { return (Relation::First, [start, end]) };
    let is_cumulative = get_reset_tick(previous) == Some(start)
        && end >= previous_end
        && (start < previous_end || end == previous_end);
    if is_cumulative {
        (Relation::Cumulative, [previous_end, end])
    } else if start == previous_end && end >= start {
        (Relation::Reset, [start, end])
    } else if start > previous_end {
        (Relation::ResetWithGap, [start, end])
    } else {
        (Relation::Restart, [start.min(end), end])
    }
}
