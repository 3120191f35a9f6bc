//! The parts of a perf event name, such as `cycles:u` or `cpu_atom/cycles/P`.

use crate::model::SampledModes;

/// Prefixes of the PMUs that each cover one type of core.
const CORE_PMU_PREFIXES: [&str; 6] = ["cpu_", "armv7_", "armv8_", "armv9_", "apple_", "pmu_"];
const MODIFIER_LETTERS: &str = "ukhIGHpPSDWebRX";

#[derive(Debug, PartialEq)]
pub struct EventName<'a> {
    /// The PMU of one type of core, or empty.
    pub core_pmu: &'a str,
    /// The name without PMU, terms and modifiers.
    pub base: &'a str,
    pub modifiers: &'a str,
}

fn split_modifiers(name: &str) -> (&str, &str) {
    let is_modifier = |letter| MODIFIER_LETTERS.contains(letter);
    name.rsplit_once(':')
        .filter(|(_, modifiers)| modifiers.chars().all(is_modifier))
        .unwrap_or((name, ""))
}

impl<'a> EventName<'a> {
    pub fn parse(name: &'a str) -> Self {
        let Some((prefix, rest)) = name.split_once('/') else {
            let (base, modifiers) = split_modifiers(name);
            return Self { core_pmu: "", base, modifiers };
        };
        let (terms, suffix) = rest.rsplit_once('/').unwrap_or((rest, ""));
        let (terms, inner_modifiers) = split_modifiers(terms);
        let suffix = suffix.trim_start_matches(':');
        let modifiers = if suffix.is_empty() { inner_modifiers } else { suffix };
        let is_core_pmu =
            CORE_PMU_PREFIXES.iter().any(|start| prefix.starts_with(start)) && !is_cycles(prefix);
        // In `cycles/period=1000/`, the prefix is the event.
        let base = match terms.split(',').find(|term| !term.contains('=')) {
            Some(term) if is_core_pmu || prefix == "cpu" => term,
            None if is_core_pmu || prefix == "cpu" => terms,
            _ => prefix,
        };
        Self { core_pmu: if is_core_pmu { prefix } else { "" }, base, modifiers }
    }

    /// Returns the name that the event has on all types of core together.
    pub fn format_without_pmu(&self) -> String {
        match self.modifiers {
            "" => self.base.into(),
            modifiers => format!("{}:{modifiers}", self.base),
        }
    }

    pub fn is_clock(&self) -> bool {
        ["cpu-clock", "task-clock"].contains(&self.base)
    }

    pub fn is_cycles(&self) -> bool {
        is_cycles(self.base)
    }

    pub fn get_sampled_modes(&self) -> SampledModes {
        match (self.modifiers.contains('u'), self.modifiers.contains('k')) {
            (true, false) => SampledModes::UserOnly,
            (false, true) => SampledModes::KernelOnly,
            _ => SampledModes::All,
        }
    }
}

fn is_cycles(base: &str) -> bool {
    const NAMES: [&str; 8] = [
        "cycles",
        "cpu-cycles",
        "cpu_cycles",
        "ref-cycles",
        "cpu_clk_unhalted.thread",
        "cpu_clk_unhalted.thread_p",
        "cpu_clk_unhalted.core",
        "cpu_clk_unhalted.ref_tsc",
    ];
    NAMES.iter().any(|name| base.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_splits_pmu_base_and_modifiers() {
        let cases = [
            ("cycles:Pu", "", "cycles", "Pu"),
            ("cpu_core/cycles/P", "cpu_core", "cycles", "P"),
            ("cpu_atom/cycles:ppp/", "cpu_atom", "cycles", "ppp"),
            ("cpu_atom/cycles,period=1000/u", "cpu_atom", "cycles", "u"),
            ("armv8_cortex_a53/cpu_cycles/:u", "armv8_cortex_a53", "cpu_cycles", "u"),
            ("cpu/cycles/k", "", "cycles", "k"),
            ("cpu-clock/period=1000/u", "", "cpu-clock", "u"),
            ("sched:sched_switch", "", "sched:sched_switch", ""),
        ];
        for (name, core_pmu, base, modifiers) in cases {
            assert_eq!(EventName::parse(name), EventName { core_pmu, base, modifiers });
        }
    }
}
