//! A run's configuration under canonical names, such as `l1d.prefetcher`, which other runs share.

use crate::analysis::map::PARTS;
use crate::collections::IndexMap;
use crate::parameters::normalize_value;
use crate::run::names::{iter_ancestors, mask_indices, strip_indices, to_snake_case};
use crate::run::objects::format_scope;
use crate::tables::Setting;
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::{Job, Result};
use runlens_plugin_common::tables::{read, read_strings};

pub const TYPE_KEY: &str = "type";
/// The type of an object whose section states none.
const UNKNOWN_TYPE: &str = "SimObject";

/// A row of the table `parts`.
pub struct Part {
    pub path: String,
    pub role: String,
    pub model: String,
}

impl Part {
    pub fn read(job: &Job, input: usize) -> Result<Vec<Self>> {
        read(job, input, PARTS, |batch| {
            let paths = read_strings(batch, "path")?;
            let roles = read_strings(batch, "role")?;
            let models = read_strings(batch, "model")?;
            let create_part = |row: usize| Self {
                path: to_snake_case(paths[row]),
                role: roles[row].into(),
                model: models[row].into(),
            };
            Ok((0..batch.rows()).map(create_part).collect())
        })
    }
}

/// One simulated object.
pub struct Instance {
    /// Its canonical name with its indices: `cpu1.fu_pool.fu_list3`.
    pub name: String,
    /// Its nonzero indices, each with the depth of its path component. gem5 gives an only object no index.
    pub indices: Vec<(usize, u32)>,
}

/// The objects whose canonical names differ only in their indices.
#[derive(Default)]
pub struct ObjectFamily {
    /// The canonical name, with `#` for each index below a CPU, cache or memory.
    pub name: String,
    pub instances: Vec<Instance>,
    /// For each key, the index into `instances` and the value of each object that has the key.
    pub parameters: IndexMap<String, Vec<(usize, String)>>,
}

pub struct Configuration {
    /// Keyed by the canonical name without indices. Empty if the run has no configuration file.
    pub families: IndexMap<String, ObjectFamily>,
    pub ticks_per_second: i64,
}

fn list_indices(path: &str) -> Vec<(usize, u32)> {
    let parse_index = |(depth, component): (usize, &str)| {
        let index = component.get(strip_indices(component).len()..)?.parse().ok()?;
        (index > 0).then_some((depth, index))
    };
    path.split('.').enumerate().filter_map(parse_index).collect()
}

/// Maps the path of each CPU, cache and memory to its role and its index among those of its role.
struct RoleMap<'a> {
    roles_by_path: HashMap<&'a str, (&'a str, usize)>,
    /// For objects that printed no statistics in this run, keyed by the path without indices.
    roles_by_family: HashMap<String, &'a str>,
}

impl<'a> RoleMap<'a> {
    fn new(parts: &'a [Part], parts_by_run: &[&'a [Part]]) -> Self {
        let mut roles_by_path = HashMap::default();
        for parts in parts.chunk_by(|a, b| a.role == b.role) {
            let entries = parts.iter().enumerate();
            roles_by_path.extend(entries.map(|(index, part)| (&*part.path, (&*part.role, index))));
        }
        // An unused cache may print nothing, and must not appear as removed for that.
        let roles = HashSet::from_iter(parts.iter().map(|part| &part.role));
        let other_parts =
            parts_by_run.iter().copied().flatten().filter(|part| !roles.contains(&part.role));
        let roles_by_family =
            other_parts.chain(parts).map(|part| (strip_indices(&part.path), &*part.role)).collect();
        Self { roles_by_path, roles_by_family }
    }

    /// Returns the canonical names of the object at `path`: the family's name and the instance's name.
    fn find_names(&self, path: &str) -> [String; 2] {
        let find_role = |ancestor: &str| {
            let find_by_family = || {
                let index = list_indices(ancestor).last().map_or(0, |&(_, index)| index as usize);
                Some((*self.roles_by_family.get(&strip_indices(ancestor))?, index))
            };
            let (role, index) =
                self.roles_by_path.get(ancestor).copied().or_else(find_by_family)?;
            let suffix = &path[ancestor.len()..];
            let instance = format_scope(role, index);
            Some([format!("{role}{}", mask_indices(suffix)), format!("{instance}{suffix}")])
        };
        iter_ancestors(path)
            .find_map(find_role)
            .unwrap_or_else(|| [mask_indices(path), path.into()])
    }
}

impl Configuration {
    /// Reads the configuration of the run `input`, without host paths and connections between objects.
    pub fn read(
        job: &Job,
        input: usize,
        ticks_per_second: i64,
        parts_by_run: &[&[Part]],
    ) -> Result<Self> {
        let settings = Setting::read(job, input, |_| true)?;
        let roots = HashSet::from_iter(
            settings.iter().filter_map(|setting| setting.object.split('.').next()),
        );
        let is_connection = |setting: &Setting| {
            let root = setting.value.split(['.', ' ']).next().unwrap_or_default();
            // `cmd=system.elf` names a file.
            roots.contains(root) && !["cmd", "executable", TYPE_KEY].contains(&&*setting.key)
        };
        let role_map = RoleMap::new(parts_by_run[input], parts_by_run);
        let mut families = IndexMap::<String, ObjectFamily>::default();
        // In `config.json`, the children of an object are listed between its parameters.
        let mut settings_by_object = IndexMap::<&str, Vec<&Setting>>::default();
        for setting in &settings {
            settings_by_object.entry(&setting.object).or_default().push(setting);
        }
        for (object, object_settings) in settings_by_object {
            let [family_name, name] = role_map.find_names(&to_snake_case(object));
            let object_family = families
                .entry(family_name.replace('#', ""))
                .or_insert_with(|| ObjectFamily { name: family_name, ..ObjectFamily::default() });
            let instance_index = object_family.instances.len();
            object_family.instances.push(Instance { indices: list_indices(&name), name });
            let mut add_value = |key: &str, value: String| {
                let parameters = &mut object_family.parameters;
                let index = parameters.get_index_of(key);
                let index =
                    index.unwrap_or_else(|| parameters.insert_full(key.into(), Vec::new()).0);
                parameters[index].push((instance_index, value));
            };
            if object_settings.iter().all(|setting| setting.key != TYPE_KEY) {
                add_value(TYPE_KEY, UNKNOWN_TYPE.into());
            }
            for setting in object_settings.iter().filter(|setting| !is_connection(setting)) {
                if let Some(value) = normalize_value(setting) {
                    add_value(&setting.key, value.into_owned());
                }
            }
        }
        Ok(Self { families, ticks_per_second })
    }
}

impl ObjectFamily {
    /// Returns the distinct types of its objects.
    pub fn format_types(&self) -> String {
        let values = self.parameters.get(TYPE_KEY).into_iter().flatten();
        let types = indexmap::IndexSet::<_>::from_iter(values.map(|(_, value)| &**value));
        Vec::from_iter(types).join(", ")
    }
}
