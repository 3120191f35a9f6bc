//! The value of a stat in each window: the time range that a dump is the first to cover.

use super::kinds::{DURATION_STATS, Kind};
use super::names::split_object;
use super::renames::INSTRUCTIONS;
use super::stats::Stats;
use crate::formula::{Formula, subtract};
use crate::tables::{Dump, Relation};
use foldhash::HashMap;
use rayon::prelude::*;
use runlens_plugin_api::{Number, Result};

pub(super) const ZERO: Number = Number::Int(0);

fn has_fraction(value: Number) -> bool {
    value.as_f64().is_finite() && value.as_f64().fract() != 0.0
}

/// Returns `true` if some gem5 versions do not reset the stat `name`.
pub(super) fn may_ignore_resets(name: &str) -> bool {
    matches!(name, "sim_insts" | "sim_ops" | "simInsts" | "simOps")
        || split_object(name).1.starts_with("m_demand_")
}

/// Returns the name of the sample count if `name` is the mean of a distribution.
fn get_sample_count_name(name: &str) -> Option<String> {
    Some(format!("{}::samples", name.strip_suffix("::mean")?))
}

/// The values of some stats in each of `dumps`. A `window` parameter is an index into `dumps`.
pub struct Windows<'a> {
    stats: &'a Stats,
    pub dumps: Vec<&'a Dump>,
    series_by_stat: HashMap<usize, Series>,
}

struct Series {
    kind: Kind,
    /// The value that each dump prints.
    printed: Vec<Option<Number>>,
    /// The value for each window alone, without the earlier windows that a cumulative dump includes.
    per_window: Vec<Option<Number>>,
}

/// Returns the printed values of the stats `names` in each of `dumps`, each with its stat index.
fn read_printed_values(
    stats: &Stats,
    dumps: &[&Dump],
    names: &[String],
) -> Result<impl Iterator<Item = (usize, Vec<Option<Number>>)> + use<>> {
    let mut window_by_dump = vec![usize::MAX; stats.dumps.len()];
    for (window, dump) in dumps.iter().enumerate() {
        window_by_dump[dump.number as usize] = window;
    }
    let mut values_by_stat = vec![Vec::new(); stats.infos.len()];
    for stat_index in names.iter().filter_map(|name| stats.get_index(name)) {
        values_by_stat[stat_index].resize(dumps.len(), None);
    }
    stats.scan_values(|dump, packed| {
        if let Some(values) = values_by_stat.get_mut(packed.stat_index())
            && let Some(slot) = values.get_mut(window_by_dump[dump.number as usize])
        {
            *slot = Some(packed.value());
        }
    })?;
    Ok(values_by_stat.into_iter().enumerate().filter(|(_, values)| !values.is_empty()))
}

impl<'a> Windows<'a> {
    /// Evaluates the stats of `formulas` in the selected dumps.
    pub fn new<'f>(
        stats: &'a Stats,
        formulas: impl IntoIterator<Item = &'f Formula>,
    ) -> Result<Self> {
        let mut windows = Self::from_complete_dumps(stats, formulas)?;
        if stats.has_partial_selection() {
            for series in windows.series_by_stat.values_mut() {
                for values in [&mut series.printed, &mut series.per_window] {
                    let mut dumps = windows.dumps.iter();
                    values.retain(|_| dumps.next().is_some_and(|dump| dump.is_selected));
                }
            }
            windows.dumps.retain(|dump| dump.is_selected);
        }
        Ok(windows)
    }

    /// Evaluates the stats of `formulas` in every complete dump, whether it is selected or not.
    pub fn from_complete_dumps<'f>(
        stats: &'a Stats,
        formulas: impl IntoIterator<Item = &'f Formula>,
    ) -> Result<Self> {
        let mut names: Vec<String> =
            formulas.into_iter().flat_map(Formula::list_stats).map(String::from).collect();
        // Recomputing a ratio or a mean needs the counts behind it.
        let ratios: Vec<_> =
            names.iter().filter_map(|name| stats.find_ratio_formula(name)).collect();
        names.extend(ratios.iter().flat_map(Formula::list_stats).map(String::from));
        let sample_counts: Vec<_> =
            names.iter().filter_map(|name| get_sample_count_name(name)).collect();
        let needs_instructions = names.iter().any(|name| may_ignore_resets(name));
        let instructions =
            if needs_instructions { stats.sum_over_cpus(INSTRUCTIONS) } else { None };
        names.extend(sample_counts);
        names.extend(instructions.iter().flat_map(Formula::list_stats).map(String::from));

        let dumps: Vec<_> = stats.iter_complete_dumps().collect();
        let (unreset_stats, regular_stats): (Vec<_>, _) =
            read_printed_values(stats, &dumps, &names)?
                .partition(|(stat_index, _)| may_ignore_resets(&stats.infos[*stat_index].name));
        let mut windows = Self { stats, dumps, series_by_stat: HashMap::default() };
        // `ignores_resets` evaluates `instructions`, so the regular stats come first.
        for printed_values in [regular_stats, unreset_stats] {
            let series: Vec<_> = printed_values
                .into_par_iter()
                .map(|(index, printed)| {
                    (index, windows.build_series(index, printed, instructions.as_ref()))
                })
                .collect();
            windows.series_by_stat.extend(series);
        }
        if (1..windows.dumps.len()).any(|window| windows.is_cumulative(window)) {
            for name in &names {
                windows.recompute_level(name);
            }
        }
        Ok(windows)
    }

    /// Returns the first and the last tick of the selected dumps, or `None` if all dumps are selected.
    pub fn get_selected_range(&self) -> Option<[i64; 2]> {
        let range = [self.dumps.first()?.window[0], self.dumps.last()?.window[1]];
        self.stats.has_partial_selection().then_some(range)
    }

    fn is_cumulative(&self, window: usize) -> bool {
        self.dumps[window].relation == Relation::Cumulative
    }

    fn build_series(
        &self,
        stat_index: usize,
        printed: Vec<Option<Number>>,
        instructions: Option<&Formula>,
    ) -> Series {
        let name = &self.stats.infos[stat_index].name;
        let get_value = |window: usize| printed[window].unwrap_or(ZERO);
        let decreases = |window: usize| get_value(window).as_f64() < get_value(window - 1).as_f64();
        let decreases_without_reset =
            (1..printed.len()).any(|window| self.is_cumulative(window) && decreases(window));
        let kind = if decreases_without_reset {
            Kind::Level
        } else {
            self.stats.classify(stat_index, printed.iter().flatten().copied().any(has_fraction))
        };
        let ignores_resets = may_ignore_resets(name)
            && !(1..printed.len()).any(decreases)
            && self.ignores_resets(name, &get_value, instructions);
        let is_constant = printed.iter().all(|value| *value == printed[0]);
        let compute_window_value = |window: usize| match kind {
            Kind::Count if self.is_cumulative(window) || (ignores_resets && window > 0) => {
                Some(subtract(get_value(window), get_value(window - 1)))
            }
            Kind::Count => Some(get_value(window)),
            Kind::Level if self.is_cumulative(window) && !is_constant => None,
            Kind::Level => printed[window],
        };
        let per_window = (0..printed.len())
            .map(|window| compute_window_value(window).filter(|value| value.as_f64().is_finite()))
            .collect();
        Series { kind, printed, per_window }
    }

    /// Returns `true` if the increments of the nondecreasing stat `name` are proportional to each window's
    /// `instructions` at least as closely as its printed values are.
    fn ignores_resets(
        &self,
        name: &str,
        get_value: &dyn Fn(usize) -> Number,
        instructions: Option<&Formula>,
    ) -> bool {
        // Adding 1 keeps the logarithms finite.
        let count_instructions =
            |window| Some(self.evaluate(instructions?, window)?.as_f64() + 1.0);
        let get_count = |window| get_value(window).as_f64() + 1.0;
        let Some(first_instruction_count) = count_instructions(0) else { return true };
        let count_per_instruction =
            if name.starts_with("sim") { 1.0 } else { get_count(0) / first_instruction_count };
        let compute_log_error = |count: f64, window| {
            let expected = count_per_instruction * count_instructions(window).unwrap_or(1.0);
            (count / expected).ln().abs()
        };
        let mut error_difference = 0.0;
        for window in (1..self.dumps.len()).filter(|&window| !self.is_cumulative(window)) {
            let increment = get_count(window) - get_count(window - 1) + 1.0;
            error_difference +=
                compute_log_error(increment, window) - compute_log_error(get_count(window), window);
        }
        error_difference <= 0.0
    }

    /// Recomputes the ratio or mean `name` for each cumulative dump, whose printed value includes earlier windows.
    fn recompute_level(&mut self, name: &str) {
        let Some(stat_index) = self.stats.get_index(name) else { return };
        if self.series_by_stat.get(&stat_index).is_none_or(|series| series.kind != Kind::Level) {
            return;
        }
        let windows = (1..self.dumps.len()).filter(|&window| self.is_cumulative(window));
        let values: Vec<_> = if let Some(ratio) = self.stats.find_ratio_formula(name) {
            windows.map(|window| (window, self.evaluate(&ratio, window))).collect()
        } else if let Some(count_name) = get_sample_count_name(name) {
            windows
                .map(|window| (window, self.compute_window_mean(name, &count_name, window)))
                .collect()
        } else {
            return;
        };
        if let Some(series) = self.series_by_stat.get_mut(&stat_index) {
            for (window, value) in values {
                series.per_window[window] = value;
            }
        }
    }

    /// Returns the mean of the samples that a cumulative dump adds to its predecessor.
    fn compute_window_mean(
        &self,
        mean_name: &str,
        count_name: &str,
        window: usize,
    ) -> Option<Number> {
        let get_float = |name, window| self.get_printed(name, window).map_or(0.0, Number::as_f64);
        let get_sum_and_count = |window| {
            let count = get_float(count_name, window);
            (if count > 0.0 { get_float(mean_name, window) * count } else { 0.0 }, count)
        };
        let (previous_sum, previous_count) = get_sum_and_count(window - 1);
        let (sum, count) = get_sum_and_count(window);
        let mean = (sum - previous_sum) / (count - previous_count);
        mean.is_finite().then_some(Number::Real(mean))
    }

    fn get_series(&self, name: &str) -> Option<&Series> {
        self.series_by_stat.get(&self.stats.get_index(name)?)
    }

    pub fn get_printed(&self, name: &str, window: usize) -> Option<Number> {
        *self.get_series(name)?.printed.get(window)?
    }

    /// Evaluates `formula` in `window`. An unknown stat counts as zero, so `formula` must be resolved first.
    pub fn evaluate(&self, formula: &Formula, window: usize) -> Option<Number> {
        formula.evaluate(&|name| self.get_window_value(name, self.get_series(name), window))
    }

    /// Evaluates `formula` in each window. A formula of a single stat is looked up only once.
    pub fn evaluate_all(&self, formula: &Formula) -> impl Iterator<Item = Option<Number>> {
        let cached_series =
            if let Formula::Stat(name) = formula { Some(self.get_series(name)) } else { None };
        (0..self.dumps.len()).map(move |window| {
            formula.evaluate(&|name| {
                let series = cached_series.unwrap_or_else(|| self.get_series(name));
                self.get_window_value(name, series, window)
            })
        })
    }

    fn get_window_value(
        &self,
        name: &str,
        series: Option<&Series>,
        window: usize,
    ) -> Option<Number> {
        if DURATION_STATS.contains(&name) {
            return Some(Number::Real(self.dumps.get(window)?.duration_seconds()));
        }
        match series {
            Some(series) => *series.per_window.get(window)?,
            None => Some(ZERO),
        }
    }

    /// Evaluates `formula` on the printed values of the last dump. Returns `None` if that dump has none of its stats.
    pub fn evaluate_last_dump(&self, formula: &Formula) -> Option<Number> {
        let window = self.dumps.len().checked_sub(1)?;
        if formula.list_stats().into_iter().all(|name| self.get_printed(name, window).is_none()) {
            return None;
        }
        formula.evaluate(&|name| self.get_printed(name, window).or(Some(ZERO)))
    }

    pub fn classify(&self, formula: &Formula) -> Kind {
        let is_count = |name| self.get_series(name).is_none_or(|series| series.kind == Kind::Count);
        if formula.is_linear() && formula.list_stats().into_iter().all(is_count) {
            Kind::Count
        } else {
            Kind::Level
        }
    }
}
