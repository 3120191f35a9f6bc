//! Assigns every track its name and its position in the track tree.

use super::run::{Run, format_device_number, get_thread_name};
use crate::import::hosts::make_unique_name;
use crate::import::state::{Gauge, Thread};
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::{Track, TrackId, TrackKind, TrackStyle};

/// Groups with more tracks than these are initially folded.
const MAX_UNFOLDED_CPU_COUNT: usize = 8;
const MAX_UNFOLDED_COUNTER_COUNT: usize = 4;

/// Siblings are displayed in the order of insertion.
struct TrackTree {
    /// Indexed by [`TrackId`].
    tracks: Vec<(Track, TrackStyle)>,
    last_rank: i64,
}

impl TrackTree {
    fn insert_track(
        &mut self,
        id: TrackId,
        parent: Option<TrackId>,
        kind: TrackKind,
        name: &str,
    ) -> &mut TrackStyle {
        let key = match parent {
            Some(parent) => {
                let (parent_track, _) = &self.tracks[parent.0 as usize];
                format!("{}/{name}", parent_track.key)
            }
            None => name.into(),
        };
        self.last_rank += 1;
        let (track, style) = &mut self.tracks[id.0 as usize];
        *track = Track { key, ..Track::new(parent, kind, name) };
        *style = TrackStyle::ranked(self.last_rank);
        style
    }

    /// Returns the group as a parent for other tracks. The timeline hides a group that stays empty.
    fn add_group(
        &mut self,
        parent: Option<TrackId>,
        name: &str,
        is_folded: bool,
    ) -> Option<TrackId> {
        let id = TrackId(self.tracks.len() as u32);
        self.tracks.push(create_placeholder());
        self.insert_track(id, parent, TrackKind::Group, name).is_folded = is_folded;
        Some(id)
    }

    fn insert_gauge(&mut self, gauge: &Gauge, parent: Option<TrackId>, name: &str, unit: &str) {
        if let Some(id) = gauge.track {
            self.insert_track(id, parent, TrackKind::Counter, name).unit = unit.into();
        }
    }
}

fn create_placeholder() -> (Track, TrackStyle) {
    (Track::new(None, TrackKind::Group, ""), TrackStyle::default())
}

/// Returns the tracks in the order of their ids.
pub fn build_tracks(run: &Run) -> Vec<(Track, TrackStyle)> {
    let tracks = vec![create_placeholder(); run.model.track_count as usize];
    let mut tree = TrackTree { tracks, last_rank: 0 };
    // Guests come first, since their lost time is the reason to open them with their host.
    let mut hosts = Vec::from_iter(0..run.hosts.len());
    hosts.sort_by_key(|&host| !run.is_mapped_guest(host));
    for host in hosts {
        let root = if run.hosts.len() > 1 {
            tree.add_group(None, &run.hosts[host].name, false)
        } else {
            None
        };
        insert_cpu_tracks(&mut tree, run, host, root);
        insert_counter_tracks(&mut tree, run, host, root);
        insert_thread_tracks(&mut tree, run, host, root);
    }
    tree.tracks
}

/// Sets the text of the labels that were reserved while the trace was read.
pub fn assign_reserved_labels(run: &Run) {
    let labels = &run.labels;
    let mut used_titles = HashSet::default();
    for thread in &run.model.threads {
        let name = get_thread_name(thread).unwrap_or("thread".into());
        let title = run.qualify_name(thread.host, &format!("{name} {}", thread.tid));
        // A tid may be reused, even with the same name.
        labels.name(thread.label, &make_unique_name(&title, &mut used_titles));
    }
    for vcpu in &run.model.vcpus {
        let name = format!("vCPU {}", vcpu.mapping.cpu);
        labels.name(vcpu.label, &run.qualify_name(vcpu.mapping.guest, &name));
    }
    for (host, host_state) in run.model.hosts.iter().enumerate() {
        labels.name(host_state.label, &run.hosts[host].name);
        for (&device, disk) in &host_state.disks {
            let name = disk.name.clone().unwrap_or_else(|| format_device_number(device));
            labels.name(disk.label, &run.qualify_name(host, &name));
        }
    }
}

fn insert_cpu_tracks(tree: &mut TrackTree, run: &Run, host: usize, root: Option<TrackId>) {
    let group = root.or_else(|| tree.add_group(None, "CPUs", false));
    for cpu in run.get_host_cpus(host) {
        tree.insert_track(cpu.track, group, TrackKind::Cpu, &run.format_cpu_title(cpu));
        if let Some(vcpu) = cpu.vcpu.map(|vcpu| &run.model.vcpus[vcpu]) {
            tree.insert_track(
                vcpu.spans.track,
                group,
                TrackKind::Group,
                &run.labels.text(vcpu.label),
            );
        }
        if let Some(spans) = &cpu.physical_spans {
            let name = run.qualify_name(host, &format!("physical CPU {}", cpu.number));
            tree.insert_track(spans.track, group, TrackKind::Cpu, &name);
        }
    }
    let is_folded = run.get_host_cpus(host).count() > MAX_UNFOLDED_CPU_COUNT;
    let group = tree.add_group(root, "Interrupts and system calls", is_folded);
    for cpu in run.get_host_cpus(host) {
        let name = run.qualify_name(host, &format!("kernel on CPU {}", cpu.number));
        tree.insert_track(cpu.kernel_spans.track, group, TrackKind::Group, &name);
    }
}

fn insert_counter_tracks(tree: &mut TrackTree, run: &Run, host: usize, root: Option<TrackId>) {
    let host_state = &run.model.hosts[host];
    tree.insert_gauge(&host_state.memory, root, &run.qualify_name(host, "Kernel memory"), "bytes");

    let disks_group = tree.add_group(root, "Disks", run.has_switches());
    for disk in host_state.disks.values() {
        let group = tree.add_group(disks_group, &run.labels.text(disk.label), false);
        let [read_bytes, written_bytes] = &disk.io_bytes;
        tree.insert_gauge(&disk.waiting_queue_length, group, "Waiting queue", "");
        tree.insert_gauge(&disk.driver_queue_length, group, "Driver queue", "");
        tree.insert_gauge(read_bytes, group, "Read", "bytes");
        tree.insert_gauge(written_bytes, group, "Written", "bytes");
    }

    let group = tree.add_group(root, "Bytes read and written", true);
    for thread in run.get_host_threads(host) {
        for (gauge, direction) in thread.io_bytes.iter().zip(["read", "written"]) {
            let name = format!("{} {direction}", run.labels.text(thread.label));
            tree.insert_gauge(gauge, group, &name, "bytes");
        }
    }

    let markers = &host_state.markers;
    let group =
        tree.add_group(root, "Markers", markers.counters.len() > MAX_UNFOLDED_COUNTER_COUNT);
    if let Some(track) = markers.track {
        tree.insert_track(track, group, TrackKind::Group, "Slices");
    }
    for ((process, name), &track) in &markers.counters {
        tree.insert_track(track, group, TrackKind::Counter, &format!("{name} of {process}"));
    }
}

fn insert_thread_tracks(tree: &mut TrackTree, run: &Run, host: usize, root: Option<TrackId>) {
    let (active_threads, inactive_threads): (Vec<_>, Vec<_>) =
        run.get_host_threads(host).partition(|thread| {
            thread.has_switched() || thread.marker_track.is_some() || !run.has_switches()
        });
    let group = tree.add_group(root, "Threads", false);
    insert_threads_by_process(tree, run, &active_threads, group);
    let group = tree.add_group(root, "Threads that never ran", true);
    insert_threads_by_process(tree, run, &inactive_threads, group);
}

/// Inserts `threads` of one host under `group`, with a subgroup for each process that has several.
fn insert_threads_by_process(
    tree: &mut TrackTree,
    run: &Run,
    threads: &[&Thread],
    group: Option<TrackId>,
) {
    let mut thread_count_by_pid = HashMap::<_, usize>::default();
    for pid in threads.iter().filter_map(|thread| thread.pid) {
        *thread_count_by_pid.entry(pid).or_default() += 1;
    }
    let mut group_by_pid = HashMap::default();
    for thread in threads {
        let parent = match thread.pid {
            Some(pid) if thread_count_by_pid[&pid] > 1 => {
                *group_by_pid.entry(pid).or_insert_with(|| {
                    tree.add_group(group, &format_process_title(run, thread.host, pid), false)
                })
            }
            _ => group,
        };
        tree.insert_track(
            thread.spans.track,
            parent,
            TrackKind::Thread,
            &run.labels.text(thread.label),
        );
        if let Some(track) = thread.marker_track {
            tree.insert_track(track, Some(thread.spans.track), TrackKind::Group, "Markers");
        }
    }
}

fn format_process_title(run: &Run, host: usize, pid: i64) -> String {
    let leader = run.model.hosts[host].thread_index_by_tid.get(&pid);
    match leader.and_then(|&index| get_thread_name(&run.model.threads[index])) {
        Some(name) => format!("Process {pid} ({name})"),
        None => format!("Process {pid}"),
    }
}
