//! Finds a quantity under the name that the run's gem5 version uses. The aliases are in `renames.tsv`.

use super::objects::{Model, detect_cpu_model, find_cpu_paths};
use super::stats::Stats;
use crate::formula::{Formula, Operand};
use std::borrow::Cow;
use std::sync::LazyLock;

pub const INSTRUCTIONS: &str = "instructions";
pub const CYCLES: &str = "cycles";

/// The O3 stats that v25.1 moved into vectors or to other groups: the name before, and the name since.
const MOVED_IN_V25_1: [(&str, &str); 25] = [
    ("commit.functionCalls", "commitStats0.functionCalls"),
    ("decode.blockedCycles", "decode.status::Blocked"),
    ("decode.idleCycles", "decode.status::Idle"),
    ("decode.runCycles", "decode.status::Running"),
    ("decode.squashCycles", "decode.status::Squashing"),
    ("decode.unblockCycles", "decode.status::Unblocking"),
    ("fetch.blockedCycles", "fetch.status::blocked"),
    ("fetch.cycles", "fetch.status::running"),
    ("fetch.icacheWaitRetryStallCycles", "fetch.status::icacheWaitRetry"),
    ("fetch.idleCycles", "fetch.status::idle"),
    ("fetch.pendingQuiesceStallCycles", "fetch.status::quiescePending"),
    ("fetch.pendingTrapStallCycles", "fetch.status::trapPending"),
    ("fetch.squashCycles", "fetch.status::squashing"),
    ("fetch.tlbCycles", "fetch.status::itlbWait"),
    ("iew.blockCycles", "iew.dispatchStatus::blocked"),
    ("iew.idleCycles", "iew.dispatchStatus::idle"),
    ("iew.squashCycles", "iew.dispatchStatus::squashing"),
    ("iew.unblockCycles", "iew.dispatchStatus::unblocking"),
    ("rename.blockCycles", "rename.status::Blocked"),
    ("rename.idleCycles", "rename.status::Idle"),
    ("rename.runCycles", "rename.status::Running"),
    ("rename.serializeStallCycles", "rename.status::SerializeStall"),
    ("rename.squashCycles", "rename.status::Squashing"),
    ("rename.unblockCycles", "rename.status::Unblocking"),
    ("statIssuedInstType_0", "issuedInstType_0"),
];

/// Replaces the name `from` with `to` in `stat`, which may be an element of a vector called `from`.
fn replace_name(stat: &str, from: &str, to: &str) -> Option<String> {
    let element =
        stat.strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with("::"))?;
    Some(format!("{to}{element}"))
}

/// Returns the name that `stat`, relative to its CPU, had before v25.1.
pub fn get_name_before_v25_1(stat: &str) -> Cow<'_, str> {
    let name = MOVED_IN_V25_1.iter().find_map(|(old, new)| replace_name(stat, new, old));
    name.map_or(stat.into(), Cow::Owned)
}

/// Returns the name of `stat`, relative to its CPU, on the other side of v25.1.
pub fn find_moved_name(stat: &str) -> Option<String> {
    MOVED_IN_V25_1.iter().find_map(|(old, new)| {
        replace_name(stat, old, new).or_else(|| replace_name(stat, new, old))
    })
}

/// A row of `renames.tsv`: a quantity of one model, independent of the gem5 version.
pub struct Quantity {
    /// The name of a [`Model`], or `cpu` for all CPU models.
    model: &'static str,
    pub name: &'static str,
    /// If gem5 prints another quantity of this set but not this one, this one is zero. May be empty.
    set: &'static str,
    /// Indexed by `Gem5Version`.
    aliases: [Vec<Formula>; 3],
}

static QUANTITIES: LazyLock<Vec<Quantity>> = LazyLock::new(|| {
    include_str!("renames.tsv")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(Quantity::parse)
        .collect()
});

impl Quantity {
    fn parse(line: &'static str) -> Self {
        let [model, name, set, up_to_v20, from_v21, from_v23] =
            Vec::from_iter(line.split('\t'))[..]
        else {
            panic!("line `{line}` of renames.tsv does not have six fields");
        };
        let from_v21 = if from_v21 == "=" { up_to_v20 } else { from_v21 };
        let from_v23 = if from_v23 == "=" { from_v21 } else { from_v23 };
        Self { model, name, set, aliases: [up_to_v20, from_v21, from_v23].map(parse_aliases) }
    }

    fn applies_to(&self, model: Model) -> bool {
        self.model == model.as_str() || (self.model == "cpu" && model.is_cpu())
    }

    fn has_alias(&self, stat: &str) -> bool {
        self.aliases
            .iter()
            .flatten()
            .any(|alias| matches!(alias, Formula::Stat(name) if name == stat))
    }
}

fn parse_aliases(field: &str) -> Vec<Formula> {
    field
        .split(" | ")
        .filter(|alias| !alias.is_empty())
        .map(|alias| Formula::parse(alias).expect("renames.tsv has valid formulas"))
        .map(|formula| formula.rename_stats(expand_abbreviation))
        .collect()
}

fn expand_abbreviation(name: &str) -> String {
    match name.split_once('.') {
        Some(("X", stat)) => format!("exec_context.thread_0.{stat}"),
        Some(("C", stat)) => format!("commitStats0.{stat}"),
        Some(("E", stat)) => format!("executeStats0.{stat}"),
        _ => name.into(),
    }
}

pub fn iter_quantities(model: Model) -> impl Iterator<Item = &'static Quantity> {
    QUANTITIES.iter().filter(move |quantity| quantity.applies_to(model))
}

/// Returns the name of the quantity that `stat` represents on `model`, or else on a model of the same category.
pub fn identify_quantity(stat: &str, model: Model) -> Option<&'static str> {
    let related_models = Model::ALL.into_iter().filter(|other| other.has_same_category(model));
    let mut quantities = [model].into_iter().chain(related_models).flat_map(iter_quantities);
    quantities.find(|quantity| quantity.has_alias(stat)).map(|quantity| quantity.name)
}

/// The result of looking up a stat or a quantity in a run.
#[derive(Debug, Clone, PartialEq)]
pub struct StatMatch {
    pub formula: Formula,
    /// `false` if gem5 omitted the stat because it is zero.
    pub is_printed: bool,
}

/// The conventions that distinguish the oldest stat names, which have a `PREFIX:` and no `::total`.
#[derive(PartialEq)]
struct NamingStyle {
    has_colon_prefix: bool,
    has_total_suffix: bool,
}

impl NamingStyle {
    fn detect(formula: &Formula) -> Self {
        let name = formula.to_string();
        Self {
            has_colon_prefix: name.replace("::", "").contains(':'),
            has_total_suffix: name.ends_with("::total"),
        }
    }
}

impl Stats {
    /// Returns the sum of the stat `name` over hardware threads. gem5 prints a total, or one stat per thread.
    fn sum_over_threads(&self, name: &str) -> Formula {
        let stat = Formula::Stat(name.into());
        if name.contains("Stats0.") {
            let other_threads = (1..)
                .map(|thread| name.replacen("Stats0.", &format!("Stats{thread}."), 1))
                .take_while(|name| self.contains(name));
            return Formula::sum([stat].into_iter().chain(other_threads.map(Formula::Stat)));
        }
        let total = format!("{name}::total");
        if !self.contains(name) && self.contains(&total) { Formula::Stat(total) } else { stat }
    }

    /// Returns the first alias of `quantity` that `object` prints. Those of the run's version are tried first.
    fn find_printed_alias(&self, object: &str, quantity: &Quantity) -> Option<Formula> {
        let versions = [self.version as usize].into_iter().chain((0..quantity.aliases.len()).rev());
        let is_printed_addend = |term: &Operand| {
            !term.is_inverted && term.formula.list_stats().iter().any(|name| self.contains(name))
        };
        // gem5 omits some terms of a sum while they are zero, but a sum with all its terms is preferred.
        let mut partial_sum = None;
        for alias in versions.flat_map(|version| &quantity.aliases[version]) {
            let alias =
                alias.replace_stats(|stat| self.sum_over_threads(&format!("{object}.{stat}")));
            if alias.list_stats().iter().all(|name| self.contains(name)) {
                return Some(alias);
            }
            if partial_sum.is_none()
                && matches!(&alias, Formula::Sum(terms) if terms.iter().any(is_printed_addend))
            {
                partial_sum = Some(alias);
            }
        }
        partial_sum
    }

    /// Returns the formula for the quantity `name` of `object`.
    pub fn find_quantity(&self, object: &str, model: Model, name: &str) -> Option<StatMatch> {
        let quantity = iter_quantities(model).find(|quantity| quantity.name == name)?;
        if let Some(formula) = self.find_printed_alias(object, quantity) {
            return Some(StatMatch { formula, is_printed: true });
        }
        if quantity.set.is_empty() {
            return None;
        }
        let printed_sibling = iter_quantities(model)
            .filter(|other| other.set == quantity.set)
            .find_map(|other| self.find_printed_alias(object, other))?;
        let style = NamingStyle::detect(&printed_sibling);
        let aliases = &quantity.aliases[self.version as usize];
        let alias =
            aliases.iter().find(|alias| NamingStyle::detect(alias) == style).or(aliases.first())?;
        Some(StatMatch {
            formula: alias.rename_stats(|stat| format!("{object}.{stat}")),
            is_printed: false,
        })
    }

    pub fn find_cpu_quantity(&self, cpu_path: &str, name: &str) -> Option<Formula> {
        Some(self.find_quantity(cpu_path, detect_cpu_model(self, cpu_path), name)?.formula)
    }

    /// Returns the sum of the quantity `name` over all CPUs, including the excluded ones.
    pub fn sum_over_cpus(&self, name: &str) -> Option<Formula> {
        let terms: Vec<_> = find_cpu_paths(self)
            .into_iter()
            .filter_map(|cpu_path| self.find_cpu_quantity(cpu_path, name))
            .collect();
        (!terms.is_empty()).then(|| Formula::sum(terms))
    }
}
