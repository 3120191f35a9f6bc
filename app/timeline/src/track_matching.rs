//! Matching the tracks of two runs, whose thread IDs generally differ.

use super::Timeline;
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::TrackKind;
use std::cmp::Reverse;

/// Fraction of all CPU time above which a thread name that only one run has is matched by rank.
const MIN_CPU_TIME_FRACTION: f64 = 0.1;

/// Returns `name` without its thread ID: `worker` for both `worker 412` and `worker 412 (2)`.
pub fn strip_thread_id(name: &str) -> &str {
    let is_digit = |c: char| c.is_ascii_digit();
    let without_suffix = name
        .strip_suffix(')')
        .and_then(|prefix| prefix.trim_end_matches(is_digit).strip_suffix(" ("));
    without_suffix.unwrap_or(name).trim_end_matches(is_digit).trim_end()
}

impl Timeline {
    /// Returns a key for each track that is stable across runs. The key of a thread is its name and
    /// its index among the threads of that name, ordered by thread ID: `worker#0`.
    pub fn list_track_keys(&self) -> &[String] {
        self.track_keys.get_or_init(|| self.compute_track_keys())
    }

    fn compute_track_keys(&self) -> Vec<String> {
        let mut keys: Vec<_> = self.tracks.iter().map(|track| track.key.clone()).collect();
        let mut count_by_name = HashMap::<_, usize>::default();
        for id in self.list_threads_by_tid() {
            let name = strip_thread_id(&self.tracks[id].name);
            let count = count_by_name.entry(name).or_default();
            let index = *count;
            *count += 1;
            keys[id] = format!("{name}#{index}");
            for &child in &self.tracks[id].children {
                if self.tracks[child].kind != TrackKind::Thread {
                    keys[child] = format!("{name}#{index}/{}", self.tracks[child].name);
                }
            }
        }
        keys
    }

    /// Returns, for each track of `self`, the index of the corresponding track of `other`.
    pub fn match_tracks(&self, other: &Self) -> Vec<Option<usize>> {
        let mut matches = self.match_threads(other);
        let id_by_key: HashMap<_, _> =
            other.tracks.iter().enumerate().rev().map(|(id, track)| (&*track.key, id)).collect();
        for &id in &self.order {
            let track = &self.tracks[id];
            if track.kind == TrackKind::Thread {
                continue;
            }
            matches[id] = match track.parent {
                Some(parent) if self.tracks[parent].kind == TrackKind::Thread => {
                    matches[parent].and_then(|thread| other.find_child(thread, &track.name))
                }
                _ => id_by_key.get(&*track.key).copied(),
            };
        }
        matches
    }

    /// Matches threads by name and thread ID first, which identifies a thread that is alive in both
    /// runs. The remaining threads of each name are matched in order of thread ID.
    fn match_threads(&self, other: &Self) -> Vec<Option<usize>> {
        let new_name_by_name: HashMap<_, _> = self
            .find_unmatched_busy_threads(other)
            .into_iter()
            .zip(other.find_unmatched_busy_threads(self))
            .collect();
        let mut unmatched_by_full_name: HashMap<_, _> = other
            .iter_tracks_of_kind(TrackKind::Thread)
            .map(|id| (&*other.tracks[id].name, id))
            .collect();
        let threads = self.list_threads_by_tid();
        let mut matches = vec![None; self.tracks.len()];
        for &id in &threads {
            matches[id] = unmatched_by_full_name.remove(&*self.tracks[id].name);
        }
        // In descending order of thread ID, so that `pop` returns the lowest.
        let mut unmatched_by_name = HashMap::<_, Vec<_>>::default();
        for id in other.list_threads_by_tid().into_iter().rev() {
            let full_name = &*other.tracks[id].name;
            if unmatched_by_full_name.contains_key(full_name) {
                unmatched_by_name.entry(strip_thread_id(full_name)).or_default().push(id);
            }
        }
        for id in threads {
            if matches[id].is_none() {
                let name = strip_thread_id(&self.tracks[id].name);
                let other_name = new_name_by_name.get(name).unwrap_or(&name);
                matches[id] = unmatched_by_name.get_mut(other_name).and_then(Vec::pop);
            }
        }
        matches
    }

    fn find_child(&self, parent: usize, name: &str) -> Option<usize> {
        self.tracks[parent].children.iter().copied().find(|&child| self.tracks[child].name == name)
    }

    /// Returns the indices of the thread tracks, sorted by the thread ID in their names.
    fn list_threads_by_tid(&self) -> Vec<usize> {
        let mut threads = Vec::from_iter(self.iter_tracks_of_kind(TrackKind::Thread));
        threads.sort_by_cached_key(|&id| {
            let name = &self.tracks[id].name;
            let mut numbers = name[strip_thread_id(name).len()..]
                .split(|c: char| !c.is_ascii_digit())
                .filter_map(|digits| digits.parse::<u64>().ok());
            [numbers.next(), numbers.next()]
        });
        threads
    }

    /// Returns the names of the busy threads that `other` does not have, by descending CPU time.
    /// Such names occur when the executable was renamed between the runs.
    fn find_unmatched_busy_threads(&self, other: &Self) -> Vec<&str> {
        let other_names: HashSet<_> = other
            .iter_tracks_of_kind(TrackKind::Thread)
            .map(|id| strip_thread_id(&other.tracks[id].name))
            .collect();
        let mut cpu_time_by_name = HashMap::<_, i64>::default();
        for track in self.iter_tracks_of_kind(TrackKind::Thread).map(|id| &self.tracks[id]) {
            let cpu_time = cpu_time_by_name.entry(strip_thread_id(&track.name)).or_default();
            *cpu_time = cpu_time.saturating_add(track.sum_state_times(self.range).get_busy_time());
        }
        let total_cpu_time: f64 = cpu_time_by_name.values().map(|&cpu_time| cpu_time as f64).sum();
        let min_cpu_time = MIN_CPU_TIME_FRACTION * total_cpu_time;
        let mut unmatched: Vec<_> = cpu_time_by_name
            .into_iter()
            .filter(|&(name, cpu_time)| {
                cpu_time as f64 > min_cpu_time && !other_names.contains(name)
            })
            .collect();
        unmatched.sort_by_key(|&(name, cpu_time)| (Reverse(cpu_time), name));
        unmatched.into_iter().map(|(name, _)| name).collect()
    }
}
