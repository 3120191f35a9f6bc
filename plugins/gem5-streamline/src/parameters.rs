//! Normalizes and hashes a run's configuration, ignoring the parameters that depend on the host.

use crate::run::names::is_descendant;
use crate::tables::Setting;
use std::borrow::Cow;
use xxhash_rust::xxh3::Xxh3;

/// The property whose value is equal for runs that can be repeats of each other.
pub const HASH_PROPERTY: &str = "configuration";
/// Keys that describe the host, or the object tree itself.
const HOST_KEYS: [&str; 13] = [
    "children",
    "cwd",
    "env",
    "errout",
    "eventq_index",
    "host_paths",
    "outdir",
    "outfile",
    "output",
    "port",
    "uid",
    "wait_for_remote_gdb",
    "remote_gdb_port",
];
/// Keys whose values are paths in the simulated system.
const GUEST_PATH_KEYS: [&str; 3] = ["app_path", "boot_osflags", "command_line"];

/// Removes the directory from a path, and from the value of `--option=path`.
fn strip_directory(word: &str) -> Cow<'_, str> {
    let (option, path) = word.split_at(word.find('=').map_or(0, |index| index + 1));
    match path.trim_end_matches('/').rsplit_once('/') {
        // A fraction or a date is not a path.
        Some((directory, file_name)) if !directory.starts_with(|c: char| c.is_ascii_digit()) => {
            format!("{option}{file_name}").into()
        }
        _ => word.into(),
    }
}

/// Returns the value of `setting` without host directories, or `None` if it only describes the host.
pub fn normalize_value(setting: &Setting) -> Option<Cow<'_, str>> {
    let Setting { key, value, .. } = setting;
    if HOST_KEYS.contains(&key.as_str()) {
        return None;
    } else if value == "NullOpt" {
        return Some("Null".into());
    }
    // gem5 prints 0.043 as 0.043000000000000003, and the two formats differ in the last digit.
    if value.contains('.')
        && let Ok(number) = value.parse::<f64>()
    {
        return Some(format!("{number:.12e}").parse().unwrap_or(number).to_string().into());
    }
    if !value.contains('/') || GUEST_PATH_KEYS.contains(&key.as_str()) {
        return Some(value.into());
    }
    let value = Vec::from_iter(value.split(' ').map(strip_directory)).join(" ");
    // The standard library writes this file into the output directory, under a generated name.
    if key == "readfile" && value.starts_with("readfile") {
        return None;
    }
    Some(value.into())
}

fn is_seed(name: &str) -> bool {
    name.to_ascii_lowercase().contains("seed")
}

/// Removes `--seed=N` and `--seed N` from a command line.
fn strip_seed_arguments(command: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    let mut words = command.split(' ');
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some((option, _)) if is_seed(option) => {}
            None if word.starts_with('-') && is_seed(word) => _ = words.next(),
            _ => arguments.push(word),
        }
    }
    arguments
}

/// Returns the hash of `setting`, or `None` if it does not affect the configuration's hash.
fn hash_setting(setting: &Setting) -> Option<u64> {
    let value = normalize_value(setting)?;
    // Only `config.ini` lists every unset parameter, and the parameters that refer to children.
    let is_ini_only = ["", "Null"].contains(&&*value) || is_descendant(&value, &setting.object);
    if is_ini_only || is_seed(&setting.key) {
        return None;
    }
    let mut hasher = Xxh3::new();
    for word in [&*setting.object, &setting.key].into_iter().chain(strip_seed_arguments(&value)) {
        hasher.update(word.as_bytes());
        hasher.update(b"\0");
    }
    Some(hasher.digest())
}

/// Returns a short hash of `settings`. It ignores their order, host directories and random seeds.
pub fn compute_hash(settings: &[Setting]) -> String {
    let hash = settings.iter().filter_map(hash_setting).fold(0, u64::wrapping_add);
    format!("{:012x}", hash >> 16)
}
