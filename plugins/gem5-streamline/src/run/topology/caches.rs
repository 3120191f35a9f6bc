//! Infers the level of each cache and the CPU that it serves.

use super::cpus::CpuSelection;
use super::wiring::Wiring;
use crate::run::names::{mask_indices, normalize_name, split_object, split_subname};
use crate::run::objects::{Model, Object, Role, find_objects_with_stat};
use crate::run::{Stats, Totals};
use foldhash::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};

/// The only stats that an unused classic cache prints.
const BLOCKED_CYCLES_STATS: [&str; 2] = ["blocked_cycles::no_mshrs", "blockedCycles::no_mshrs"];
/// The normalized names of the access counts of classic and Ruby caches.
const ACCESS_STATS: [&str; 7] = [
    "overallhits",
    "overallmisses",
    "overallaccesses",
    "demandhits",
    "demandmisses",
    "mdemandhits",
    "mdemandmisses",
];
/// Stats that a classic cache prints and a Ruby cache does not.
const CLASSIC_MARKER_STATS: [&str; 7] = [
    "overall_accesses",
    "overall_accesses::total",
    "overallAccesses::total",
    "overall_hits::total",
    "overallHits::total",
    "overall_misses::total",
    "overallMisses::total",
];
/// Substrings of the paths of caches outside the CPUs' hierarchy.
const AUXILIARY_MARKERS: [&str; 6] = ["walk", "ptw", "iocache", "tlb", "mmu", "dma"];

/// The CPU ports whose requests reached a cache, each as the CPU's name and `inst` or `data`.
type Requestors<'a> = BTreeSet<(&'a str, &'a str)>;

#[derive(Default)]
pub struct Caches {
    pub slots_by_role: BTreeMap<Role, Vec<Option<Object>>>,
    pub auxiliary_paths: Vec<String>,
}

struct Candidate<'a> {
    path: &'a str,
    role: Option<Role>,
    /// Whether `role` follows from the configuration.
    is_wired: bool,
}

pub fn find_caches(stats: &Stats, totals: &Totals, wiring: &Wiring, cpus: &CpuSelection) -> Caches {
    let paths = find_objects_with_stat(stats, is_cache_stat);
    let mut candidates = classify_by_wiring(&paths, wiring);
    let requestors_by_cache = collect_requestors(stats);
    let has_level_zero = paths.iter().any(|path| path.contains("l0_"));
    for candidate in candidates.iter_mut().filter(|candidate| !candidate.is_wired) {
        candidate.role = classify_by_name(candidate.path, has_level_zero)
            .or_else(|| classify_by_requestors(requestors_by_cache.get(candidate.path)?));
    }
    reclassify_downstream_l2(&mut candidates, &requestors_by_cache, stats, totals);
    reclassify_shared_l2(&mut candidates, cpus);

    let mut caches = Caches::default();
    for Candidate { path, role, .. } in candidates {
        let Some(role) = role else {
            caches.auxiliary_paths.push(path.into());
            continue;
        };
        let wired_owner =
            wiring.get_peer(path, "cpu_side").and_then(|(cpu, _)| cpus.find_owner(cpu));
        let slots = caches.slots_by_role.entry(role).or_default();
        let index = match wired_owner.or(cpus.find_owner(path)) {
            Some(cpu_index)
                if role < Role::L2
                    && cpu_index < cpus.selected.len()
                    && slots.get(cpu_index).is_none_or(Option::is_none) =>
            {
                cpu_index
            }
            _ => slots.len(),
        };
        slots.resize(slots.len().max(index + 1), None);
        slots[index] =
            Some(Object { path: path.into(), model: detect_cache_model(stats, path), role, index });
    }
    caches
}

fn is_cache_stat(stat: &str) -> bool {
    // The substring tests avoid normalizing every name.
    BLOCKED_CYCLES_STATS.contains(&stat)
        || ((stat.starts_with("overall") || stat.contains("demand"))
            && ACCESS_STATS.contains(&&*normalize_name(split_subname(stat).0)))
}

fn detect_cache_model(stats: &Stats, path: &str) -> Model {
    let mut markers = CLASSIC_MARKER_STATS.iter().chain(&BLOCKED_CYCLES_STATS);
    if markers.any(|stat| stats.contains(&format!("{path}.{stat}"))) {
        Model::Classic
    } else {
        Model::Ruby
    }
}

/// Assigns L1 to the caches on a CPU's ports, and each further level to the caches behind the previous one.
fn classify_by_wiring<'a>(paths: &[&'a str], wiring: &Wiring) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for &path in paths {
        let role = match wiring.get_peer(path, "cpu_side") {
            Some((_, "icache_port")) => Some(Role::L1i),
            Some((_, "dcache_port")) => Some(Role::L1d),
            _ => None,
        };
        candidates.push(Candidate { path, role, is_wired: role.is_some() });
    }
    for (upstream_role, role) in [(Role::L1d, Role::L2), (Role::L2, Role::L3)] {
        let downstream_objects: HashSet<_> = candidates
            .iter()
            .filter(|candidate| candidate.role == Some(upstream_role))
            .filter_map(|candidate| {
                Some(normalize_name(wiring.get_peer(candidate.path, "mem_side")?.0))
            })
            .collect();
        let is_downstream = |path: &str| downstream_objects.contains(&normalize_name(path));
        for candidate in candidates.iter_mut().filter(|candidate| !candidate.is_wired) {
            let bus = wiring.get_peer(candidate.path, "cpu_side");
            if is_downstream(candidate.path) || bus.is_some_and(|(bus, _)| is_downstream(bus)) {
                candidate.role = Some(role);
                candidate.is_wired = true;
            }
        }
    }
    candidates
}

/// Uses the innermost path component that names a cache, unless a Ruby controller names an outer level:
/// MESI_Three_Level calls its third-level cache `L2cache`.
fn classify_by_name(path: &str, has_level_zero: bool) -> Option<Role> {
    let lowercase_path = path.to_lowercase();
    if AUXILIARY_MARKERS.iter().any(|marker| lowercase_path.contains(marker)) {
        return None;
    }
    let classify_controller = |component: &str| match component.to_lowercase().split('_').next()? {
        "l1" if has_level_zero => Some(Role::L2),
        "l2" if has_level_zero => Some(Role::L3),
        "l1" => Some(Role::L1d),
        "l2" => Some(Role::L2),
        "l3" => Some(Role::L3),
        _ => None,
    };
    let cache_role = path
        .rsplit('.')
        .filter_map(Role::from_path_component)
        .find(|role| ![Role::Cpu, Role::Memory].contains(role));
    let controller_role = path.rsplit('.').find_map(classify_controller);
    let parent_role = path.rsplit('.').nth(1).and_then(classify_controller);
    if has_level_zero {
        controller_role.or(cache_role)
    } else if cache_role == Some(Role::L2) && parent_role == Some(Role::L3) {
        Some(Role::L3)
    } else {
        cache_role.or(controller_role)
    }
}

/// Returns the requestors of each classic cache, from subnames as in `overall_accesses::cpu0.inst`.
fn collect_requestors(stats: &Stats) -> HashMap<&str, Requestors<'_>> {
    let mut requestors_by_cache = HashMap::<_, Requestors>::default();
    for (cache, stat) in stats.iter_names().map(split_object) {
        if stat.starts_with("overall")
            && let Some(subname) = split_subname(stat).1
            && let Some(requestor @ (_, "inst" | "data")) = subname.rsplit_once('.')
        {
            requestors_by_cache.entry(cache).or_default().insert(requestor);
        }
    }
    requestors_by_cache
}

fn classify_by_requestors(requestors: &Requestors) -> Option<Role> {
    let count_ports = |name: &str| requestors.iter().filter(|(_, port)| *port == name).count();
    match (count_ports("inst"), count_ports("data")) {
        (0, 0) => None,
        (1, 0) => Some(Role::L1i),
        (0, 1) => Some(Role::L1d),
        _ => Some(Role::L2),
    }
}

/// Changes an unwired L2 cache to L3 if it is behind an L2 cache of another family: it has all of that
/// cache's requestors, and either more requestors or fewer accesses.
fn reclassify_downstream_l2(
    candidates: &mut [Candidate],
    requestors_by_cache: &HashMap<&str, Requestors>,
    stats: &Stats,
    totals: &Totals,
) {
    struct UnwiredL2<'a> {
        candidate_index: usize,
        path: &'a str,
        family: String,
        requestors: &'a Requestors<'a>,
    }
    let count_accesses = |path: &str| {
        let accesses = stats.find_quantity(path, Model::Classic, "accesses")?;
        Some(totals.evaluate(&accesses.formula)?.as_f64())
    };
    let mut caches = Vec::new();
    for (candidate_index, &Candidate { path, role, is_wired }) in candidates.iter().enumerate() {
        if role == Some(Role::L2)
            && !is_wired
            && let Some(requestors) = requestors_by_cache.get(path)
        {
            caches.push(UnwiredL2 {
                candidate_index,
                path,
                family: mask_indices(path),
                requestors,
            });
        }
    }
    for cache in &caches {
        let is_upstream = |other: &UnwiredL2| {
            other.family != cache.family
                && other.requestors.is_subset(cache.requestors)
                && (other.requestors.len() < cache.requestors.len()
                    || count_accesses(other.path) > count_accesses(cache.path))
        };
        if caches.iter().any(is_upstream) {
            candidates[cache.candidate_index].role = Some(Role::L3);
        }
    }
}

/// Changes each shared L2 cache to L3 if the run also has a private L2 cache.
fn reclassify_shared_l2(candidates: &mut [Candidate], cpus: &CpuSelection) {
    let is_l2 = |candidate: &Candidate| candidate.role == Some(Role::L2);
    let is_private = |candidate: &Candidate| cpus.find_owner(candidate.path).is_some();
    if !candidates.iter().any(|candidate| is_l2(candidate) && is_private(candidate)) {
        return;
    }
    for candidate in candidates {
        if is_l2(candidate) && !is_private(candidate) {
            candidate.role = Some(Role::L3);
        }
    }
}
