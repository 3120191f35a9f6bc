//! The value of each stat over the selected dumps.

use super::kinds::{DURATION_STATS, Kind};
use super::windows::{ZERO, may_ignore_resets};
use super::{Stats, Windows};
use crate::formula::{Formula, add, subtract};
use crate::tables::{Dump, Relation};
use runlens_plugin_api::{Number, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Plus,
    Minus,
}

impl Sign {
    pub fn apply(self, sum: Number, value: Number) -> Number {
        match self {
            Self::Plus => add(sum, value),
            Self::Minus => subtract(sum, value),
        }
    }
}

/// Returns the terms of a total over the selected dumps, as indices into `complete_dumps`. A cumulative
/// dump includes its predecessor, so only the last of a selected sequence is added, and an unselected
/// predecessor is subtracted.
pub fn list_terms(complete_dumps: &[&Dump]) -> Vec<(usize, Sign)> {
    let find_sign = |(index, dump): (usize, &&Dump)| {
        let is_included_in_next = complete_dumps
            .get(index + 1)
            .is_some_and(|next| next.is_selected && next.relation == Relation::Cumulative);
        match (dump.is_selected, is_included_in_next) {
            (true, false) => Some((index, Sign::Plus)),
            (false, true) => Some((index, Sign::Minus)),
            _ => None,
        }
    };
    complete_dumps.iter().enumerate().filter_map(find_sign).collect()
}

pub struct Totals<'a> {
    stats: &'a Stats,
    accumulators: Vec<Accumulator>,
    /// The sign of each term of [`list_terms`].
    signs: Vec<Sign>,
    duration_seconds: f64,
}

#[derive(Clone, Copy)]
struct Accumulator {
    /// The sum of the terms before `term_index`.
    sum: Number,
    /// The last printed value. Within one term, a later value replaces an earlier one.
    latest: Option<Number>,
    term_index: u32,
    has_fraction: bool,
    has_changed: bool,
}

impl<'a> Totals<'a> {
    pub fn new(stats: &'a Stats) -> Result<Self> {
        let complete_dumps = Vec::from_iter(stats.iter_complete_dumps());
        let terms = list_terms(&complete_dumps);
        let signs = Vec::from_iter(terms.iter().map(|&(_, sign)| sign));
        // A selected dump that is not a term belongs to the next term.
        let mut term_by_dump = vec![None; stats.dumps.len()];
        for (index, dump) in complete_dumps.iter().enumerate() {
            let term = terms.binary_search_by_key(&index, |&(term_index, _)| term_index);
            let next_term = term.err().filter(|_| dump.is_selected);
            term_by_dump[dump.number as usize] = term.ok().or(next_term).map(|term| term as u32);
        }
        let empty = Accumulator {
            sum: ZERO,
            latest: None,
            term_index: 0,
            has_fraction: false,
            has_changed: false,
        };
        let mut accumulators = vec![empty; stats.infos.len()];
        stats.scan_values(|dump, packed| {
            let Some(term_index) = term_by_dump[dump.number as usize] else { return };
            let Some(accumulator) = accumulators.get_mut(packed.stat_index()) else { return };
            let value = packed.value();
            if let Some(latest) = accumulator.latest.replace(value) {
                accumulator.has_changed |= latest != value;
                if accumulator.term_index != term_index {
                    let sign = signs[accumulator.term_index as usize];
                    accumulator.sum = sign.apply(accumulator.sum, latest);
                }
            }
            accumulator.term_index = term_index;
            accumulator.has_fraction |=
                matches!(value, Number::Real(float) if float.is_finite() && float != float as i64 as f64);
        })?;

        let duration_seconds = stats.iter_selected_dumps().map(Dump::duration_seconds).sum();
        let mut totals = Self { stats, accumulators, signs, duration_seconds };
        if totals.signs.len() > 1 || stats.has_partial_selection() {
            totals.correct_unreset_stats()?;
        }
        Ok(totals)
    }

    /// Replaces the totals of the stats that gem5 may not reset with the sum of their windows.
    fn correct_unreset_stats(&mut self) -> Result<()> {
        let unreset_stats = self.stats.iter().filter(|(_, stat)| may_ignore_resets(&stat.name));
        let formulas = Vec::from_iter(
            unreset_stats.map(|(stat_index, stat)| (stat_index, Formula::Stat(stat.name.clone()))),
        );
        if formulas.is_empty() {
            return Ok(());
        }
        let windows = Windows::new(self.stats, formulas.iter().map(|(_, formula)| formula))?;
        for (stat_index, formula) in &formulas {
            let accumulator = &mut self.accumulators[*stat_index];
            accumulator.sum = ZERO;
            accumulator.latest = windows.evaluate_all(formula).flatten().reduce(add);
            // The last term is always added.
            accumulator.term_index = self.signs.len().saturating_sub(1) as u32;
        }
        Ok(())
    }

    pub fn classify(&self, stat_index: usize) -> Kind {
        self.stats.classify(stat_index, self.accumulators[stat_index].has_fraction)
    }

    /// Returns `None` for a ratio over several terms whose counts are unknown.
    pub fn get_total(&self, stat_index: usize) -> Option<Number> {
        let accumulator = self.accumulators[stat_index];
        let name = &self.stats.infos[stat_index].name;
        let value = match self.classify(stat_index) {
            _ if DURATION_STATS.contains(&&**name) => Number::Real(self.duration_seconds),
            Kind::Count => {
                let latest = accumulator.latest?;
                let total =
                    self.signs[accumulator.term_index as usize].apply(accumulator.sum, latest);
                // The bucket of a histogram that has grown wider is missing from the later dump.
                if total.as_f64() < 0.0 && self.signs.contains(&Sign::Minus) {
                    return None;
                }
                total
            }
            Kind::Level if self.signs.len() == 1 || !accumulator.has_changed => {
                accumulator.latest?
            }
            Kind::Level => self.evaluate(&self.stats.find_ratio_formula(name)?)?,
        };
        value.as_f64().is_finite().then_some(value)
    }

    /// Evaluates `formula`. A stat that no selected dump prints counts as zero.
    pub fn evaluate(&self, formula: &Formula) -> Option<Number> {
        formula.evaluate(&|name| match self.stats.get_index(name) {
            _ if DURATION_STATS.contains(&name) => Some(Number::Real(self.duration_seconds)),
            Some(stat_index) if self.accumulators[stat_index].latest.is_some() => {
                self.get_total(stat_index)
            }
            _ => (!self.signs.is_empty()).then_some(ZERO),
        })
    }
}
