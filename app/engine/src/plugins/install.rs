//! Installs, disables and removes plugins in the user's plugin directory.

use super::{DiscoveredPlugin, Plugin};
use crate::origin::Origin;
use crate::{Config, Engine};
use runlens_base::{Error, Result, TaskContext, write_atomically};
use std::collections::BTreeSet;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};

/// The file in the first plugin directory that lists the disabled plugins, one key per line.
const DISABLED_LIST_FILE: &str = "disabled.txt";

impl Engine {
    /// Loads `library` into this engine, replacing any plugin with the same id.
    pub fn load_library(&mut self, library: &Path, task_context: &TaskContext) -> Result<Plugin> {
        let library = library.canonicalize().map_err(|error| Error::at(library, error))?;
        let plugin = self.describe_plugin(&Origin::Library(library), task_context)?;
        self.plugins.retain(|other| other.manifest.id != plugin.manifest.id);
        self.plugins.push(plugin.clone());
        Ok(plugin)
    }

    fn get_install_directory(&self) -> Result<&PathBuf> {
        self.config.plugin_directories.first().ok_or_else(|| {
            Error::Failed("there is no plugin directory. Set RUNLENS_PLUGIN_PATH.".into())
        })
    }

    /// Validates `library`, copies it into the first plugin directory, and returns the new path. With
    /// `as_link`, creates a symbolic link instead, which follows rebuilds.
    pub fn install_plugin(
        &self,
        library: &Path,
        as_link: bool,
        task_context: &TaskContext,
    ) -> Result<PathBuf> {
        let directory = self.get_install_directory()?;
        let library = library.canonicalize().map_err(|error| Error::at(library, error))?;
        let id = self.describe_plugin(&Origin::Library(library.clone()), task_context)?.manifest.id;
        // An older version in `directory` is replaced, whatever its file name.
        let target = match self.get_plugin(&id).map(|plugin| &plugin.origin) {
            Ok(Origin::Library(path)) if path.parent() == Some(directory) => path.clone(),
            _ => directory.join(format!("{id}.{}", std::env::consts::DLL_EXTENSION)),
        };
        // A library that is already in `directory` must not become a link to itself.
        if directory.canonicalize().ok().as_deref() != library.parent() {
            replace_library(&library, directory, &target, as_link)
                .map_err(|error| Error::at(&target, error))?;
        }
        self.set_plugin_enabled(&Origin::Library(target.clone()), true)?;
        Ok(target)
    }

    /// Finds a plugin by its key, by its id or, if it is not loaded, by its file stem.
    pub fn find_discovered_plugin(&self, name: &str) -> Result<&Origin> {
        let plugins = &self.discovered_plugins;
        match plugins.iter().find(|plugin| has_name(plugin, name)) {
            Some(plugin) => Ok(&plugin.origin),
            None => Err(Error::from_unknown_name(
                "plugin",
                name,
                plugins.iter().map(|plugin| plugin.origin.get_key()),
            )),
        }
    }

    /// Deletes an installed library. If it is a symbolic link, its target is kept.
    pub fn remove_plugin(&self, origin: &Origin) -> Result<()> {
        let Origin::Library(library) = origin else {
            return Err(Error::Usage(format!(
                "`{}` is bundled and cannot be removed. It can be disabled.",
                origin.get_key()
            )));
        };
        fs::remove_file(library).map_err(|error| Error::at(library, error))?;
        self.set_plugin_enabled(origin, true)
    }

    pub(super) fn read_disabled_keys(&self) -> BTreeSet<String> {
        let text = get_disabled_list_path(&self.config)
            .and_then(|file| fs::read_to_string(file).ok())
            .unwrap_or_default();
        text.lines().map(|line| line.trim().into()).collect()
    }

    pub fn set_plugin_enabled(&self, origin: &Origin, is_enabled: bool) -> Result<()> {
        let directory = self.get_install_directory()?;
        let mut disabled_keys = self.read_disabled_keys();
        let has_changed = if is_enabled {
            disabled_keys.remove(&origin.get_key())
        } else {
            disabled_keys.insert(origin.get_key())
        };
        if !has_changed {
            return Ok(());
        }
        fs::create_dir_all(directory).map_err(|error| Error::at(directory, error))?;
        write_atomically(&directory.join(DISABLED_LIST_FILE), |writer| {
            disabled_keys.iter().try_for_each(|key| writeln!(writer, "{key}"))
        })
    }
}

fn has_name(plugin: &DiscoveredPlugin, name: &str) -> bool {
    let key = plugin.origin.get_key();
    match &plugin.manifest {
        _ if key == name => true,
        Some(manifest) => manifest.id == name,
        None => Path::new(&key).file_stem().is_some_and(|stem| stem == name),
    }
}

/// Replaces `target` in `directory` by a rename, because a running worker may have the old file mapped.
fn replace_library(
    library: &Path,
    directory: &Path,
    target: &Path,
    as_link: bool,
) -> std::io::Result<()> {
    fs::create_dir_all(directory)?;
    let temporary_file = tempfile::Builder::new().make_in(directory, |path| {
        if as_link { symlink(library, path) } else { fs::copy(library, path).map(drop) }
    })?;
    Ok(temporary_file.into_temp_path().persist(target)?)
}

pub(super) fn get_disabled_list_path(config: &Config) -> Option<PathBuf> {
    Some(config.plugin_directories.first()?.join(DISABLED_LIST_FILE))
}
