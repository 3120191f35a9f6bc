//! A profile with its functions classified, and its amounts summed by category.

use crate::analysis::categories::Category;
use crate::analysis::threads::ThreadAnalysis;
use crate::model::{Function, Profile, ProfileMetadata, SampledModes};

pub type CategoryAmounts = [f64; Category::ALL.len()];

pub struct Breakdown {
    pub profile: Profile,
    /// The category of each function.
    pub categories: Vec<Category>,
    pub threads: ThreadAnalysis,
    /// Whether amounts are MAQAO's shares of the wall time, not sums over all threads.
    pub uses_wall_shares: bool,
    /// The sum of all amounts. For MAQAO, the wall time.
    pub total_amount: f64,
}

impl Breakdown {
    pub fn new(profile: Profile, uses_wall_shares: bool) -> Self {
        let categories: Vec<_> = profile.functions.iter().map(Category::classify).collect();
        let threads = ThreadAnalysis::new(&profile, &categories);
        let uses_wall_shares = uses_wall_shares && profile.metadata.is_timed();
        let total_amount = match profile.metadata.wall_time {
            Some(wall_time) if profile.metadata.is_maqao() => wall_time,
            _ if uses_wall_shares => {
                profile.functions.iter().filter_map(|function| function.wall_share).sum()
            }
            _ => profile.get_total_amount(),
        };
        Self { profile, categories, threads, uses_wall_shares, total_amount }
    }

    /// Returns the value that all panels and findings show for `function`.
    pub fn get_amount(&self, function: &Function) -> Option<f64> {
        if self.uses_wall_shares { function.wall_share } else { function.amount }
    }

    /// Returns the standard error, from sampling alone, of an `amount` of `sample_count` samples.
    /// A timer samples at fixed intervals, so only the division of the samples is random.
    pub fn compute_sampling_error(&self, amount: f64, sample_count: f64) -> Option<f64> {
        let total_count = self.profile.metadata.sample_count?.max(1) as f64;
        let variance = sample_count * (1.0 - sample_count / total_count).max(0.0) + 1.0;
        let amount_per_sample =
            if sample_count > 0.0 { amount / sample_count } else { self.get_mean_period()? };
        Some(amount_per_sample * variance.sqrt())
    }

    /// Returns the mean amount of a sample, or `None` if the number of samples is unknown.
    pub fn get_mean_period(&self) -> Option<f64> {
        self.profile.functions.first()?.sample_count?;
        Some(self.total_amount / self.profile.metadata.sample_count?.max(1) as f64)
    }

    /// Returns the amounts in the order of [`Category::ALL`].
    pub fn sum_by_category(&self) -> CategoryAmounts {
        let mut sums = CategoryAmounts::default();
        for (function, category) in self.profile.functions.iter().zip(&self.categories) {
            sums[*category as usize] += self.get_amount(function).unwrap_or(0.0);
        }
        sums
    }

    /// Returns the seconds of wall time in which at least one thread has samples.
    pub fn get_busy_time(&self) -> Option<f64> {
        if !self.profile.metadata.is_timed() || self.uses_wall_shares {
            return None;
        }
        let times = self.profile.functions.iter().filter_map(|function| function.elapsed_time);
        times.reduce(|sum, time| sum + time)
    }

    /// Returns the seconds of wall time in which no thread has samples. `None` if the recording
    /// cannot show it, because it has no timestamps or omits samples.
    pub fn get_unsampled_time(&self) -> Option<f64> {
        let metadata = &self.profile.metadata;
        if metadata.has_lost_samples || metadata.is_partially_sampled {
            return None;
        }
        Some((metadata.wall_time? - self.get_busy_time()?).max(0.0))
    }
}

/// Returns a noun phrase for what the time without samples can be.
pub fn name_unsampled_time(metadata: &ProfileMetadata) -> &'static str {
    match (metadata.sampled_modes, metadata.core_clocks.is_empty()) {
        (SampledModes::All, true) => "time off the CPU",
        (SampledModes::All, false) => "time off the CPU or lost to a lower clock rate",
        (SampledModes::UserOnly, _) => "kernel or off-CPU time",
        (SampledModes::KernelOnly, _) => "user-mode or off-CPU time",
    }
}
