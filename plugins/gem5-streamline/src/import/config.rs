//! Reads the parameters of the simulated objects from `config.ini` or `config.json`.

use super::sidecar::read_sidecar_file;
use crate::parameters::{HASH_PROPERTY, compute_hash};
use crate::tables::Setting;
use runlens_plugin_api::{Diagnostic, Job, Property, Result, Severity};
use runlens_plugin_common::text::without_heading;
use serde_json::Value;
use std::path::{Path, PathBuf};

const FILE_NAMES: [&str; 4] = ["config.ini", "config.ini.gz", "config.json", "config.json.gz"];

pub fn find_config_file(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| directory.join(name)).find(|file| file.is_file())
}

/// Writes the table `config`. The statistics are usable without it, so an unreadable file is only a warning.
pub fn import_config(job: &mut Job, directory: &Path) -> Result<()> {
    let Some(file) = find_config_file(directory) else { return Ok(()) };
    let settings = match read_settings(job, &file) {
        Ok(settings) => settings,
        Err(error) => {
            let message = format!("skipped the configuration, which cannot be read ({error})");
            return job.add(Diagnostic::new(Severity::Warning, message).file(&file));
        }
    };
    if !settings.is_empty() {
        job.add(Property::new(HASH_PROPERTY, compute_hash(&settings)))?;
    }
    settings.into_iter().try_for_each(|setting| job.add(setting))
}

fn read_settings(job: &Job, file: &Path) -> Result<Vec<Setting>> {
    let text = without_heading(read_sidecar_file(job, file)?, &["{", "["]);
    let mut settings = Vec::new();
    if text.trim_start().starts_with('{') {
        collect_json_settings("root", &serde_json::from_str(&text)?, &mut settings);
    } else {
        collect_ini_settings(&text, &mut settings);
    }
    Ok(settings)
}

fn collect_ini_settings(text: &str, settings: &mut Vec<Setting>) {
    let mut object = None;
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some(section) = line.strip_circumfix('[', ']') {
            object = Some(section);
        } else if let Some((object, (key, value))) = object.zip(line.split_once('=')) {
            settings.push(Setting {
                object: object.into(),
                key: key.trim().into(),
                value: value.trim().into(),
            });
        }
    }
}

/// Formats `value` as `config.ini` does: a list is space-separated, and a port is replaced with its peer.
fn format_value(value: &Value) -> String {
    match value {
        Value::Null => "Null".into(),
        Value::String(text) => text.clone(),
        Value::Array(elements) => Vec::from_iter(elements.iter().map(format_value)).join(" "),
        Value::Object(port) => port.get("peer").map_or(String::new(), format_value),
        other => other.to_string(),
    }
}

fn collect_json_settings(parent: &str, node: &Value, settings: &mut Vec<Setting>) {
    let object = node["path"].as_str().unwrap_or(parent);
    let is_sim_object = |node: &Value| node["path"].is_string();
    for (key, value) in node.as_object().into_iter().flatten() {
        if ["path", "name", "cxx_class"].contains(&key.as_str()) {
            continue;
        }
        match value {
            Value::Array(elements) if elements.iter().any(is_sim_object) => {
                for child in elements {
                    collect_json_settings(object, child, settings);
                }
            }
            child if is_sim_object(child) => collect_json_settings(object, child, settings),
            value => settings.push(Setting {
                object: object.into(),
                key: key.clone(),
                value: format_value(value).trim().into(),
            }),
        }
    }
}
