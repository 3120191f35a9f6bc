//! Selects the thread tracks that form the process to replay.

use super::shared_tables::{Flow, Track};
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::figures::abridged;
use runlens_plugin_api::{Error, Result, TrackKind};
use std::cmp::Reverse;

/// Linux truncates a thread's `comm` to this length.
const MAX_COMM_BYTES: usize = 15;

/// Map from a track index to the indices of related tracks.
type AdjacencyList = HashMap<usize, Vec<usize>>;

pub struct SelectedProcess {
    pub name: String,
    /// The indices of the process's threads that ran, in ascending order.
    pub track_indices: Vec<usize>,
}

/// Splits a track name into the thread's name and its id, which is empty if there is none.
fn split_thread_name(track_name: &str) -> (&str, &str) {
    let without_suffix = track_name
        .strip_suffix(')')
        .and_then(|name| name.rsplit_once(" ("))
        .map_or(track_name, |(name, _)| name);
    without_suffix
        .rsplit_once(' ')
        .filter(|(_, tid)| tid.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or((track_name, ""))
}

fn get_thread_name(track: &Track) -> &str {
    split_thread_name(&track.name).0
}

/// Returns `true` if `pattern` is the thread's id, or its name with or without host and id.
pub fn matches_thread_name(track_name: &str, pattern: &str) -> bool {
    let (name, tid) = split_thread_name(track_name);
    let comm = name.split_once(": ").map_or(name, |(_, comm)| comm);
    [track_name, name, comm, tid].contains(&pattern)
        || (comm.len() == MAX_COMM_BYTES && pattern.starts_with(comm))
}

/// Selects the threads that match `pattern`, those in the same process group, and all that they
/// spawn. An empty `pattern` selects the process of the busiest thread.
pub fn select_process(tracks: &[Track], flows: &[Flow], pattern: &str) -> Result<SelectedProcess> {
    let mut busiest: Vec<_> =
        list_threads(tracks).filter(|&index| tracks[index].running_time > 0).collect();
    busiest.sort_by_key(|&index| Reverse(tracks[index].running_time));
    if busiest.is_empty() {
        return Err(Error::new(
            "the run has no running thread, so there is nothing to replay. Record sched_switch.",
        ));
    }
    let (children, parents) = build_spawn_graph(flows, tracks.len());

    // The single thread that `pattern` identifies. `None` if `pattern` is a name.
    let anchor_thread = busiest
        .iter()
        .copied()
        .find(|&index| pattern.is_empty() || split_thread_name(&tracks[index].name).1 == pattern);
    let main_thread =
        anchor_thread.map(|thread| find_main_thread(thread, tracks, parents, &children));
    let name = main_thread.map_or(pattern, |index| get_thread_name(&tracks[index]));
    let is_root = |&index: &usize| match main_thread {
        Some(main_thread) if !pattern.is_empty() => index == main_thread,
        _ => matches_thread_name(&tracks[index].name, name),
    };
    let roots: Vec<_> = list_threads(tracks).filter(is_root).chain(anchor_thread).collect();
    if roots.iter().all(|&index| tracks[index].running_time == 0) {
        return Err(unknown_process_error(name, tracks, &busiest));
    }

    let members = find_reachable_tracks(tracks, roots, children);
    let track_indices = list_threads(tracks)
        .filter(|index| members.contains(index) && tracks[*index].running_time > 0)
        .collect();
    Ok(SelectedProcess { name: name.into(), track_indices })
}

fn list_threads(tracks: &[Track]) -> impl Iterator<Item = usize> {
    (0..tracks.len()).filter(|&index| tracks[index].kind == Some(TrackKind::Thread))
}

/// Returns the index of the group track that represents the process of `thread`, if there is one.
fn find_process_group(tracks: &[Track], thread: usize) -> Option<usize> {
    let parent = tracks[thread].parent? as usize;
    tracks.get(parent)?.name.starts_with("Process ").then_some(parent)
}

/// Returns the children and the parent of each thread.
fn build_spawn_graph(flows: &[Flow], track_count: usize) -> (AdjacencyList, HashMap<usize, usize>) {
    let mut children = AdjacencyList::default();
    let mut parents = HashMap::default();
    for flow in flows {
        if flow.is_spawn && flow.source_track.max(flow.target_track) < track_count {
            children.entry(flow.source_track).or_default().push(flow.target_track);
            parents.insert(flow.target_track, flow.source_track);
        }
    }
    (children, parents)
}

/// Returns the topmost ancestor of `thread` in the same process, for traces without process ids.
///
/// A parent belongs to the process if it has the same name, or has spawned another busy thread. A
/// shell that starts one program satisfies neither condition.
fn find_main_thread(
    mut thread: usize,
    tracks: &[Track],
    mut parents: HashMap<usize, usize>,
    children: &AdjacencyList,
) -> usize {
    if find_process_group(tracks, thread).is_some() {
        return thread;
    }
    let min_busy_time = tracks[thread].running_time / 10;
    // Removing each visited edge guarantees termination if the graph has a cycle.
    while let Some(parent) = parents.remove(&thread) {
        let has_same_name = get_thread_name(&tracks[parent]) == get_thread_name(&tracks[thread]);
        let is_busy_sibling =
            |&child: &usize| child != thread && tracks[child].running_time > min_busy_time;
        if !has_same_name && !children[&parent].iter().any(is_busy_sibling) {
            break;
        }
        thread = parent;
    }
    thread
}

/// Returns the tracks that are reachable from `roots` through `edges` and process groups.
fn find_reachable_tracks(
    tracks: &[Track],
    roots: Vec<usize>,
    mut edges: AdjacencyList,
) -> HashSet<usize> {
    for thread in list_threads(tracks) {
        if let Some(group) = find_process_group(tracks, thread) {
            edges.entry(thread).or_default().push(group);
            edges.entry(group).or_default().push(thread);
        }
    }
    let mut visited = HashSet::default();
    let mut pending = roots;
    while let Some(index) = pending.pop() {
        visited.insert(index);
        pending.extend(edges.remove(&index).unwrap_or_default());
    }
    visited
}

fn unknown_process_error(name: &str, tracks: &[Track], busiest: &[usize]) -> Error {
    let mut seen_names = HashSet::default();
    let names = busiest
        .iter()
        .map(|&index| get_thread_name(&tracks[index]))
        .filter(|name| seen_names.insert(*name));
    Error::new(format!(
        "no thread that ran matches `process={name}`. The busiest are {}.",
        abridged(names)
    ))
}
