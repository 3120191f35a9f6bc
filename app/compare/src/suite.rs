//! The comparisons of all groups of a [`Pairing`](crate::Pairing).

use super::{Comparison, ComparisonResult, Group, Verdict};
use runlens_table::format;

pub struct ComparedGroup {
    pub group: Group,
    pub compared: ComparisonResult,
}

pub struct ComparedSuites {
    /// One group if the runs are not paired by name.
    pub groups: Vec<ComparedGroup>,
    /// The names of the runs that have no partner.
    pub unpaired_names: Vec<String>,
    /// Whether the baseline is one run of a suite that shares no name with the other suites.
    pub has_arbitrary_baseline: bool,
}

impl Group {
    /// Returns the elements of `items` that belong to the runs of the group.
    pub fn select<T: Clone>(&self, items: &[T]) -> Vec<T> {
        self.run_indexes.iter().map(|&index| items[index].clone()).collect()
    }
}

impl ComparedSuites {
    pub fn iter_comparisons(&self) -> impl Iterator<Item = &Comparison> + Clone {
        self.groups.iter().flat_map(|group| &group.compared.table.comparisons)
    }

    pub fn is_paired_by_name(&self) -> bool {
        self.groups.iter().any(|group| group.group.name.is_some())
    }

    /// Returns `3 pairs by name: 1 slower, 2 same.`
    pub fn format_summary(&self) -> String {
        let verdicts = [
            (Verdict::Slower, "slower"),
            (Verdict::Inconclusive, "inconclusive"),
            (Verdict::Faster, "faster"),
            (Verdict::Same, "same"),
            (Verdict::Unknown, "with no verdict"),
        ];
        let mut counts = Vec::new();
        for (verdict, word) in verdicts {
            let count =
                self.iter_comparisons().filter(|comparison| comparison.verdict == verdict).count();
            if count > 0 {
                counts.push(format!("{count} {word}"));
            }
        }
        format!(
            "{} by name: {}.",
            format::counted(self.iter_comparisons().count(), "pair"),
            counts.join(", ")
        )
    }

    /// Returns the index of the group that needs attention most: the slowest, by verdict and then by ratio.
    pub fn find_worst_group(&self) -> usize {
        let get_severity = |comparison: &Comparison| {
            let rank = match comparison.verdict {
                Verdict::Slower => 4,
                Verdict::Inconclusive => 3,
                Verdict::Faster => 2,
                Verdict::Same => 1,
                Verdict::Unknown => 0,
            };
            let size = comparison
                .estimate
                .as_ref()
                .map_or(0.0, |estimate| estimate.get_relative_difference());
            (rank, size.to_bits())
        };
        let severities = self
            .groups
            .iter()
            .map(|group| group.compared.table.comparisons.iter().map(get_severity).max());
        severities
            .enumerate()
            .rev()
            .max_by_key(|&(_, severity)| severity)
            .map_or(0, |(index, _)| index)
    }
}
