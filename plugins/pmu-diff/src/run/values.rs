//! The values of one quantity in the repeats of a run.

use runlens_plugin_api::Number;
use smallvec::SmallVec;
use std::cell::LazyCell;

/// Pairs of a repeat index and a value, sorted by index. A repeat without a value has no entry.
#[derive(Debug, Clone, Default)]
pub struct RepeatValues(SmallVec<(u32, Number), 1>);

impl RepeatValues {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_slice(&self) -> &[(u32, Number)] {
        &self.0
    }

    pub fn iter_floats(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|(_, value)| value.as_f64())
    }

    fn find_index(&self, repeat: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&repeat, |(repeat, _)| *repeat)
    }

    pub fn insert(&mut self, repeat: u32, value: Number) {
        match self.find_index(repeat) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => self.0.insert(index, (repeat, value)),
        }
    }

    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty()).then(|| self.iter_floats().sum::<f64>() / self.0.len() as f64)
    }

    /// Returns the sample standard deviation as a percentage of the mean.
    pub fn compute_deviation_pct(&self) -> Option<f64> {
        let mean = self.mean().filter(|&mean| mean > 0.0 && self.0.len() > 1)?;
        let squared_deviations: f64 = self.iter_floats().map(|value| (value - mean).powi(2)).sum();
        Some(100.0 * (squared_deviations / (self.0.len() - 1) as f64).sqrt() / mean)
    }

    pub fn scale(&self, factor: f64) -> Self {
        self.0.iter().map(|&(repeat, value)| (repeat, value.as_f64() * factor)).collect()
    }

    pub fn round(&self) -> Self {
        self.0.iter().map(|&(repeat, value)| (repeat, value.as_f64().round())).collect()
    }

    /// Applies `operation` to the two values of each repeat. The mean of `other` replaces a value
    /// that is missing from it.
    pub fn zip_with(&self, other: &Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        let other_mean = LazyCell::new(|| other.mean());
        let results = self.0.iter().filter_map(|&(repeat, value)| {
            let other_value = match other.find_index(repeat) {
                Ok(index) => other.0[index].1.as_f64(),
                Err(_) => (*other_mean)?,
            };
            Some((repeat, operation(value.as_f64(), other_value)))
        });
        results.collect()
    }

    pub fn add(&self, other: &Self) -> Self {
        self.zip_with(other, |a, b| a + b)
    }

    pub fn divide_by(&self, divisor: &Self) -> Self {
        self.zip_with(divisor, |a, b| a / b)
    }

    /// Returns `self`, or the result of `fallback` if `self` is empty.
    pub fn or_else(self, fallback: impl FnOnce() -> Self) -> Self {
        if self.is_empty() { fallback() } else { self }
    }
}

/// Skips values that are not finite.
impl FromIterator<(u32, f64)> for RepeatValues {
    fn from_iter<I: IntoIterator<Item = (u32, f64)>>(entries: I) -> Self {
        let mut values = Self::default();
        for (repeat, value) in entries {
            if value.is_finite() {
                values.insert(repeat, Number::Real(value));
            }
        }
        values
    }
}
