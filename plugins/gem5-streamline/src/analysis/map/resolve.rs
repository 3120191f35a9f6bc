//! Resolves a name in a stat config to the equivalent stat of the run.

use super::stat_config::Section;
use crate::formula::Formula;
use crate::run::names::{
    is_descendant, mask_indices, normalize_name, split_object, split_subname, strip_indices,
    strip_object_prefix,
};
use crate::run::objects::{Object, Role};
use crate::run::renames::{StatMatch, find_moved_name, identify_quantity};
use crate::run::topology::Topology;
use crate::run::{Kind, Stats};
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::figures::abridged;
use std::sync::OnceLock;

/// Without this limit, a stat that none of 1000 cores prints would take a million lookups.
const MAX_SEARCHED_PEER_COUNT: usize = 32;
/// Maximum number of digits to which gem5 pads an object's index.
const MAX_INDEX_WIDTH: usize = 4;

/// Ordered from the closest match to no match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Exact,
    Renamed,
    Derived,
    Zero,
    Ambiguous,
    Absent,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Renamed => "renamed",
            Self::Derived => "derived",
            Self::Zero => "zero",
            Self::Ambiguous => "ambiguous",
            Self::Absent => "absent",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Resolution {
    pub status: Status,
    /// `None` if `status` is `Absent` or `Ambiguous`.
    pub target: Option<Formula>,
    pub reason: String,
}

impl Resolution {
    pub fn format_target(&self) -> Option<String> {
        self.target.as_ref().map(Formula::to_string)
    }
}

struct ResolvedStat {
    stat: StatMatch,
    /// Empty if the run has the name exactly as written.
    reason: String,
}

enum ResolveError {
    Absent(String),
    Ambiguous(String),
}

impl ResolveError {
    fn from_candidates(names: &[&str]) -> Self {
        Self::Ambiguous(format!("it may be {}", abridged(names)))
    }
}

impl From<ResolveError> for Resolution {
    fn from(error: ResolveError) -> Self {
        match error {
            ResolveError::Absent(reason) => Self { status: Status::Absent, target: None, reason },
            ResolveError::Ambiguous(reason) => {
                Self { status: Status::Ambiguous, target: None, reason }
            }
        }
    }
}

type Result<T> = std::result::Result<T, ResolveError>;

/// A name, split after the innermost path component that implies a role.
struct RoleReference<'a> {
    role: Role,
    object_path: &'a str,
    /// The rest of the name, relative to `object_path`.
    stat: &'a str,
}

impl<'a> RoleReference<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (object, _) = split_object(name);
        let (component, role) = object
            .rsplit('.')
            .find_map(|component| Some((component, Role::from_path_component(component)?)))?;
        let end = component.as_ptr().addr() - name.as_ptr().addr() + component.len();
        Some(Self { role, object_path: &name[..end], stat: &name[end + 1..] })
    }

    /// Returns the innermost index that the path states, such as 3 for `system.cpu3.dcache`.
    fn parse_explicit_index(&self) -> Option<usize> {
        let component =
            self.object_path.rsplit('.').find(|&component| mask_indices(component) != component)?;
        component[mask_indices(component).len() - 1..].parse().ok()
    }
}

fn create_printed_match(name: &str) -> StatMatch {
    StatMatch { formula: Formula::Stat(name.into()), is_printed: true }
}

pub struct Resolver<'a> {
    stats: &'a Stats,
    pub topology: &'a Topology,
    /// Map from the result of [`normalize_name`] to the stat names that have it.
    names_by_normalized_name: OnceLock<HashMap<String, Vec<&'a str>>>,
    /// The first path component of each stat name.
    roots: HashSet<&'a str>,
}

impl<'a> Resolver<'a> {
    pub fn new(stats: &'a Stats, topology: &'a Topology) -> Self {
        let roots = stats.iter_names().filter_map(|name| Some(name.split_once('.')?.0)).collect();
        Self { stats, topology, names_by_normalized_name: OnceLock::new(), roots }
    }

    /// Returns the number of objects for which a line of `section` is resolved, which is at least 1.
    pub fn count_objects(&self, section: Section) -> usize {
        match section {
            Section::PerCpu => self.topology.get_slots(Role::Cpu).len().max(1),
            Section::PerL2 => self.topology.get_slots(Role::L2).len().max(1),
            Section::Other => 1,
        }
    }

    /// Resolves each stat of `formula` for the object `index` of `section`.
    pub fn resolve_formula(&self, formula: &Formula, section: Section, index: usize) -> Resolution {
        let mut is_any_printed = false;
        let mut reasons = Vec::new();
        let result = formula.try_replace_stats(&mut |name| -> Result<Formula> {
            let ResolvedStat { stat, reason } = self.resolve_stat(name, section, index)?;
            is_any_printed |= stat.is_printed;
            if !reason.is_empty() && !reasons.contains(&reason) {
                reasons.push(reason);
            }
            Ok(stat.formula)
        });
        let target = match result {
            Ok(target) => target,
            Err(error) => return error.into(),
        };
        if !is_any_printed {
            let reason =
                "gem5 leaves it out while it is zero, and has printed its neighbours".into();
            return Resolution { status: Status::Zero, target: Some(target), reason };
        }
        let status = match target {
            Formula::Stat(_) if reasons.is_empty() => Status::Exact,
            Formula::Stat(_) => Status::Renamed,
            _ => Status::Derived,
        };
        Resolution { status, target: Some(target), reason: reasons.join("; ") }
    }

    fn resolve_stat(&self, name: &str, section: Section, index: usize) -> Result<ResolvedStat> {
        let name = self.qualify_name(name, section)?;
        let candidates = self.expand_index(&name, section, index);
        let exact_name = candidates
            .iter()
            .find(|name| self.stats.contains(name) && !self.is_excluded_cpu_stat(name));
        if let Some(exact_name) = exact_name {
            return Ok(ResolvedStat {
                stat: create_printed_match(exact_name),
                reason: String::new(),
            });
        }
        match RoleReference::parse(&name) {
            Some(reference) => self
                .resolve_by_role(&reference, (section != Section::Other).then_some(index))
                .or_else(|error| self.resolve_by_normalized_name(&candidates)?.ok_or(error)),
            None => match self.resolve_by_normalized_name(&candidates)? {
                Some(resolved) => Ok(resolved),
                None => self.resolve_by_suffix(&candidates[0]),
            },
        }
    }

    /// Prepends the object to a relative `name`, as the configs of 2013 have them.
    fn qualify_name(&self, name: &str, section: Section) -> Result<String> {
        let root = name.split('.').next().unwrap_or_default();
        let is_relative = !name.contains('#')
            && !self.stats.contains(name)
            && !["system", "board"].contains(&root)
            && !self.roots.contains(root);
        match section {
            Section::PerCpu if is_relative => Ok(format!("system.cpu#.{name}")),
            Section::PerL2 if is_relative => Ok(format!("system.l2#.{name}")),
            Section::Other if name.contains('#') => Err(ResolveError::Absent(
                "# has no meaning in OTHER_STATS. Move the line to PER_CPU_STATS or PER_L2_STATS."
                    .into(),
            )),
            _ => Ok(name.into()),
        }
    }

    /// Replaces `#` in `name` with `index` in each form that gem5 uses: zero-padded, or omitted for an only object.
    fn expand_index(&self, name: &str, section: Section, index: usize) -> Vec<String> {
        let mut names = Vec::new();
        if self.count_objects(section) == 1 {
            names.push(name.replace('#', ""));
        }
        names.extend(
            (1..=MAX_INDEX_WIDTH).map(|width| name.replace('#', &format!("{index:0width$}"))),
        );
        names
    }

    /// Returns `true` if `name` belongs to an excluded CPU. That CPU's caches stay in use, so they do not count.
    fn is_excluded_cpu_stat(&self, name: &str) -> bool {
        let caches = self.topology.iter_objects().filter(|object| object.role != Role::Cpu);
        let mut cache_paths =
            caches.map(|cache| &cache.path).chain(&self.topology.auxiliary_caches);
        self.topology.iter_excluded_cpu_paths().any(|path| is_descendant(name, path))
            && !cache_paths.any(|path| is_descendant(name, path))
    }

    fn resolve_by_normalized_name(&self, candidates: &[String]) -> Result<Option<ResolvedStat>> {
        let stat = self.find_first_by_normalized_name(candidates)?;
        Ok(stat
            .filter(|stat| !self.is_excluded_cpu_stat(&stat.formula.to_string()))
            .map(|stat| ResolvedStat { stat, reason: "gem5 now spells it otherwise".into() }))
    }

    /// Resolves `reference` on the objects that have its role. `section_index` is `None` in `OTHER_STATS`.
    fn resolve_by_role(
        &self,
        reference: &RoleReference,
        section_index: Option<usize>,
    ) -> Result<ResolvedStat> {
        let objects = self.select_objects(reference, section_index);
        let mut matches = Vec::new();
        for object in &objects {
            matches.extend(self.find_on_object_or_peers(object, reference.stat)?);
        }
        match (&objects[..], &matches[..]) {
            ([], _) => {
                let qualifier = if self.topology.get_slots(reference.role).is_empty() {
                    ""
                } else {
                    " with this index"
                };
                Err(ResolveError::Absent(format!(
                    "the run has no {}{qualifier}",
                    reference.role.display_name()
                )))
            }
            ([object, ..], []) => Err(ResolveError::Absent(format!(
                "{} ({}) has no such stat, under this or any known name",
                object.path,
                object.model.as_str()
            ))),
            ([object], [stat]) => Ok(ResolvedStat {
                stat: stat.clone(),
                reason: self.describe_match(reference, object, stat),
            }),
            _ if reference.role == Role::Memory && self.are_additive(&matches, reference.stat) => {
                let reason = format!("the sum over {} memories", matches.len());
                let is_printed = matches.iter().any(|stat| stat.is_printed);
                let formula = Formula::sum(matches.into_iter().map(|stat| stat.formula));
                Ok(ResolvedStat { stat: StatMatch { formula, is_printed }, reason })
            }
            _ => Err(ResolveError::Ambiguous(format!(
                "it may be that of {}. Give an index, or #.",
                abridged(objects.iter().map(|object| &object.path))
            ))),
        }
    }

    /// Returns the object to which `reference` refers, or all objects of its role if it implies no index.
    fn select_objects(
        &self,
        reference: &RoleReference,
        section_index: Option<usize>,
    ) -> Vec<&'a Object> {
        let slots = self.topology.get_slots(reference.role);
        let is_per_cpu = reference.role < Role::L2;
        let index = match (reference.parse_explicit_index(), section_index) {
            (Some(index), _) => Some(index),
            // A shared cache or memory serves every CPU.
            _ if slots.len() == 1 && !is_per_cpu => Some(0),
            (None, Some(index)) if is_per_cpu || reference.object_path.contains('#') => Some(index),
            _ => (slots.len() == 1).then_some(0),
        };
        match index {
            Some(index) => slots.get(index).into_iter().flatten().collect(),
            None => slots.iter().flatten().collect(),
        }
    }

    /// Returns `true` if `matches`, the stat `stat` of several memories, are counts or bandwidths.
    fn are_additive(&self, matches: &[StatMatch], stat: &str) -> bool {
        let is_count = |name| {
            self.stats
                .get_index(name)
                .is_none_or(|index| self.stats.classify(index, false) == Kind::Count)
        };
        normalize_name(stat).starts_with("bw")
            || matches.iter().flat_map(|stat| stat.formula.list_stats()).all(is_count)
    }

    /// Returns the reason for which `reference` resolves to `stat` of `object`.
    fn describe_match(
        &self,
        reference: &RoleReference,
        object: &Object,
        stat: &StatMatch,
    ) -> String {
        let noun = object.role.display_name();
        let mut reasons = Vec::new();
        if normalize_name(&reference.object_path.replace('#', ""))
            != normalize_name(&strip_indices(&object.path))
        {
            let is_switched_cpu =
                object.role == Role::Cpu && !self.topology.excluded_cpus.is_empty();
            let qualifier = if is_switched_cpu { "that did the work " } else { "" };
            reasons.push(format!("the {noun} {qualifier}is {}", object.path));
        }
        if stat.formula != Formula::Stat(format!("{}.{}", object.path, reference.stat)) {
            reasons.push("this gem5 gives it under another name".into());
        }
        if reasons.is_empty() && stat.is_printed {
            reasons.push(format!("the {noun} is {}", object.path));
        }
        reasons.join("; ")
    }

    /// Finds `stat` on `object`. If only another object of its family prints the stat, it is zero on `object`.
    fn find_on_object_or_peers(&self, object: &Object, stat: &str) -> Result<Option<StatMatch>> {
        let direct_match = self.find_on_object(object, stat)?;
        if direct_match.as_ref().is_some_and(|stat| stat.is_printed) {
            return Ok(direct_match);
        }
        let family = mask_indices(&object.path);
        let peer_match = self
            .topology
            .iter_role(object.role)
            .filter(|peer| peer.model == object.model && mask_indices(&peer.path) == family)
            .take(MAX_SEARCHED_PEER_COUNT)
            .find_map(|peer| self.infer_from_peer(object, peer, stat));
        Ok(peer_match.or(direct_match))
    }

    /// Returns the names that `stat` would have on `object`, if `peer` prints it.
    fn infer_from_peer(&self, object: &Object, peer: &Object, stat: &str) -> Option<StatMatch> {
        let peer_match = self.find_on_object(peer, stat).ok()?.filter(|stat| stat.is_printed)?;
        let formula = peer_match.formula.try_replace_stats(&mut |name| {
            let relative_name = strip_object_prefix(name, &peer.path).ok_or(())?;
            Ok::<_, ()>(Formula::Stat(format!("{}.{relative_name}", object.path)))
        });
        Some(StatMatch { formula: formula.ok()?, is_printed: false })
    }

    fn find_on_object(&self, object: &Object, stat: &str) -> Result<Option<StatMatch>> {
        let path = &object.path;
        let name = format!("{path}.{stat}");
        if self.stats.contains(&name) {
            return Ok(Some(create_printed_match(&name)));
        }
        // A known quantity is not looked up by its normalized name, which a different stat may share.
        if let Some(quantity) = identify_quantity(stat, object.model) {
            return Ok(self.stats.find_quantity(path, object.model, quantity));
        }
        let mut candidates = vec![name.clone()];
        if object.role == Role::Memory {
            // Since v20.1, a memory is a child of its controller.
            candidates.push(format!("{}.{stat}", split_object(path).0));
        } else {
            // Since v21, the TLBs are children of an MMU.
            candidates.push(format!("{path}.mmu.{stat}"));
            candidates.extend(name.strip_suffix("::total").map(String::from));
        }
        candidates.extend(find_moved_name(stat).map(|stat| format!("{path}.{stat}")));
        self.find_first_by_normalized_name(&candidates)
    }

    /// Returns the first stat that differs from one of `candidates` only in case, padding or separators.
    fn find_first_by_normalized_name(&self, candidates: &[String]) -> Result<Option<StatMatch>> {
        let names_by_normalized_name = self.names_by_normalized_name.get_or_init(|| {
            let mut names = HashMap::<_, Vec<_>>::default();
            for name in self.stats.iter_names() {
                names.entry(normalize_name(name)).or_default().push(name);
            }
            names
        });
        for candidate in candidates {
            if self.stats.contains(candidate) {
                return Ok(Some(create_printed_match(candidate)));
            }
            match names_by_normalized_name.get(&normalize_name(candidate)).map(Vec::as_slice) {
                None => {}
                Some([name]) => return Ok(Some(create_printed_match(name))),
                Some(names) => return Err(ResolveError::from_candidates(names)),
            }
        }
        Ok(None)
    }

    /// Finds the only stat whose last two path components match those of `name`.
    fn resolve_by_suffix(&self, name: &str) -> Result<ResolvedStat> {
        let normalize_suffix = |name: &str| {
            let (object, stat) = split_object(name);
            normalize_name(&format!("{}.{stat}", strip_indices(split_object(object).1)))
        };
        let suffix = normalize_suffix(name);
        let subname = split_subname(name).1;
        let matches: Vec<_> = self
            .stats
            .iter_names()
            .filter(|other| split_subname(other).1 == subname && normalize_suffix(other) == suffix)
            .collect();
        match matches[..] {
            [] => Err(ResolveError::Absent("no stat has this name, nor one like it".into())),
            [name] => Ok(ResolvedStat {
                stat: create_printed_match(name),
                reason: format!("its object is {}", split_object(name).0),
            }),
            _ => Err(ResolveError::from_candidates(&matches)),
        }
    }
}
