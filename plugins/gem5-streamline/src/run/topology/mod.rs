//! Identifies a run's CPUs, caches and memories. Their stats and connections take precedence over
//! their names, which the user chooses.

mod caches;
mod cpus;
mod wiring;

pub use wiring::WIRING_KEYS;

use super::names::mask_indices;
use super::objects::{Model, Object, Role, find_objects_with_stat};
use super::{Stats, Totals};
use crate::tables::Setting;
use caches::find_caches;
use cpus::{CpuFamily, CpuSelection};
use runlens_plugin_api::Result;
use std::collections::BTreeMap;
use wiring::Wiring;

/// Path components of memories that belong to devices.
const DEVICE_NAMES: [&str; 9] =
    ["realview", "nvmem", "bootmem", "boot_mem", "flash", "vram", "rom", "platform", "pc"];

#[derive(Debug)]
pub struct Topology {
    /// Indexed by [`Object::index`]. An L1 cache has the index of its CPU, so a slot can be empty.
    slots_by_role: BTreeMap<Role, Vec<Option<Object>>>,
    /// The CPU families that are not shown.
    pub excluded_cpus: Vec<CpuFamily>,
    /// The paths of the caches without a role, such as those of the page table walkers.
    pub auxiliary_caches: Vec<String>,
}

impl Topology {
    /// `requested_family` is the value of the parameter `cpus`, and may be empty.
    pub fn new(
        stats: &Stats,
        totals: &Totals,
        settings: &[Setting],
        requested_family: &str,
    ) -> Result<Self> {
        let wiring = Wiring::new(settings);
        let cpus = CpuSelection::new(stats, totals, &wiring, requested_family)?;
        let caches = find_caches(stats, totals, &wiring, &cpus);
        let mut slots_by_role = caches.slots_by_role;
        slots_by_role.insert(Role::Cpu, cpus.selected.into_iter().map(Some).collect());
        slots_by_role.insert(Role::Memory, find_memories(stats).map(Some).collect());
        Ok(Self {
            slots_by_role,
            excluded_cpus: cpus.excluded,
            auxiliary_caches: caches.auxiliary_paths,
        })
    }

    pub fn get_slots(&self, role: Role) -> &[Option<Object>] {
        self.slots_by_role.get(&role).map_or(&[], Vec::as_slice)
    }

    pub fn iter_role(&self, role: Role) -> impl Iterator<Item = &Object> {
        self.get_slots(role).iter().flatten()
    }

    /// Returns all objects, ordered by role and index.
    pub fn iter_objects(&self) -> impl Iterator<Item = &Object> {
        self.slots_by_role.values().flatten().flatten()
    }

    pub fn iter_excluded_cpu_paths(&self) -> impl Iterator<Item = &String> {
        self.excluded_cpus.iter().flat_map(|family| &family.paths)
    }
}

fn find_memories(stats: &Stats) -> impl Iterator<Item = Object> {
    let paths = find_objects_with_stat(stats, is_traffic_stat).into_iter();
    paths.filter(|path| !is_device(path)).enumerate().map(|(index, path)| Object {
        path: path.into(),
        model: Model::Memory,
        role: Role::Memory,
        index,
    })
}

fn is_traffic_stat(stat: &str) -> bool {
    ["bytes_read", "bytes_written"].contains(&stat.trim_end_matches("::total"))
        || ["bytesRead::total", "bytesWritten::total"].contains(&stat)
}

fn is_device(path: &str) -> bool {
    path.split('.')
        .any(|component| DEVICE_NAMES.contains(&mask_indices(component).trim_end_matches('#')))
}
