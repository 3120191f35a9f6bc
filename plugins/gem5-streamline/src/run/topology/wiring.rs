//! The connections between objects, from the run's configuration.

use crate::run::names::{normalize_name, split_object};
use crate::tables::Setting;
use foldhash::HashMap;

/// The configuration keys that [`Wiring`] uses.
pub const WIRING_KEYS: [&str; 3] = ["cpu_side", "mem_side", "cpu_id"];

/// Map from the normalized path of an object and a key to the value.
pub struct Wiring<'a>(HashMap<(String, &'a str), &'a str>);

impl<'a> Wiring<'a> {
    pub fn new(settings: &'a [Setting]) -> Self {
        let entries = settings
            .iter()
            .map(|setting| ((normalize_name(&setting.object), &*setting.key), &*setting.value));
        Self(entries.collect())
    }

    pub fn get_cpu_id(&self, path: &str) -> Option<&'a str> {
        self.0.get(&(normalize_name(path), "cpu_id")).copied().filter(|&id| id != "-1")
    }

    /// Returns the object and the port to which `port` of the object at `path` is connected.
    pub fn get_peer(&self, path: &str, port: &'static str) -> Option<(&'a str, &'a str)> {
        let peer = *self.0.get(&(normalize_name(path), port))?;
        Some(split_object(peer.split('[').next().unwrap_or_default()))
    }
}
