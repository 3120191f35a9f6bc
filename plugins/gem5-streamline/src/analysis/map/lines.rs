//! Builds the lines to chart: those of the stat config, with the user's additions and fixes.

use super::options::Options;
use super::stat_config::{self, Line, Section};
use crate::formula::Formula;
use crate::run::names::{is_descendant, mask_indices};
use crate::run::objects::{Model, Object, Role};
use crate::run::topology::Topology;
use runlens_plugin_api::{Error, Result};
use runlens_plugin_common::text;
use std::path::Path;

pub fn read_config_text(options: &Options, topology: &Topology) -> Result<String> {
    match &options.config_path {
        Some(path) => text::read_to_string(path).map_err(|error| Error::at(path, error)),
        None => Ok(build_default_config(topology)),
    }
}

/// Concatenates the built-in configs for the CPU model and the cache levels of `topology`.
fn build_default_config(topology: &Topology) -> String {
    let mut configs = Vec::new();
    if let Some(model) = topology.iter_role(Role::Cpu).map(|cpu| cpu.model).max() {
        configs.push(match model {
            Model::O3 => include_str!("configs/o3.ini"),
            Model::Minor => include_str!("configs/minor.ini"),
            _ => include_str!("configs/simple.ini"),
        });
        if topology.iter_role(Role::L1d).next().is_some() {
            configs.push(include_str!("configs/l1.ini"));
        }
        if topology.iter_role(Role::L2).next().is_some() {
            configs.push(include_str!("configs/l2.ini"));
        }
    }
    configs.push(include_str!("configs/memory.ini"));
    configs.join("\n").trim_start().into()
}

/// Parses `config_text`, and applies the parameters `added` and `fixes`.
pub fn build_lines(config_text: &str, options: &Options, topology: &Topology) -> Result<Vec<Line>> {
    let mut lines = stat_config::parse_config(config_text).map_err(|error| {
        let path = options.config_path.as_deref().unwrap_or(Path::new("the built-in config"));
        Error::new(format!("{}:{}: {}", path.display(), error.line_number, error.message))
    })?;
    for (text, group) in &options.added_stats {
        let formula = parse_param_formula("added", text)?;
        let section = infer_section(&formula, topology);
        let formula = generalize_formula(&formula, section, topology);
        let group = sanitize_group_name(group);
        lines.push(Line { section, group, text: formula.to_string(), formula, line_number: None });
    }
    for (line_text, replacement) in &options.fixes {
        let replacement = parse_param_formula("fixes", replacement)?;
        for line in lines.iter_mut().filter(|line| line.text == *line_text) {
            line.formula = generalize_formula(&replacement, line.section, topology);
        }
    }
    Ok(lines)
}

fn parse_param_formula(param: &str, text: &str) -> Result<Formula> {
    Formula::parse(text).map_err(|reason| {
        Error::new(format!(
            "parameter `{param}`: `{text}` is not a valid stat or formula: {reason}"
        ))
    })
}

fn sanitize_group_name(name: &str) -> String {
    let name =
        name.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" _-".contains(c), "_");
    match name.trim() {
        "" => "added".into(),
        name => name.into(),
    }
}

/// Returns the innermost CPU, L1 cache or L2 cache that contains the stat `name`.
fn find_owner<'a>(name: &str, topology: &'a Topology) -> Option<&'a Object> {
    topology
        .iter_objects()
        .filter(|object| object.role <= Role::L2 && is_descendant(name, &object.path))
        .max_by_key(|object| object.path.len())
}

fn infer_section(formula: &Formula, topology: &Topology) -> Section {
    let names = formula.list_stats();
    match names.iter().filter_map(|name| find_owner(name, topology)).map(|owner| owner.role).min() {
        Some(Role::L2) => Section::PerL2,
        Some(_) => Section::PerCpu,
        None if names.iter().any(|name| name.contains('#')) => Section::PerCpu,
        None => Section::Other,
    }
}

/// Replaces the indices of CPUs and caches with `#`, so that `formula` applies to each object of `section`.
pub fn generalize_formula(formula: &Formula, section: Section, topology: &Topology) -> Formula {
    if section == Section::Other {
        return formula.clone();
    }
    formula.rename_stats(|name| match find_owner(name, topology) {
        Some(owner) => mask_indices(&owner.path) + &name[owner.path.len()..],
        None => name.into(),
    })
}
