//! The plugin registry: discovers plugins and reads their manifests.

mod check;
mod install;
mod query;

pub use check::list_run_faults;

use crate::origin::Origin;
use crate::worker::JobRequest;
use crate::{Config, Engine};
use runlens_base::fingerprint::compute_fingerprint;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::protocol::Request;
use runlens_plugin_api::{Analysis, Manifest};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct Plugin {
    pub manifest: Manifest,
    pub origin: Origin,
    /// Descriptions of manifest content that the host did not recognize.
    protocol_warnings: Vec<String>,
}

/// A plugin that discovery has found, whether usable or not.
#[derive(Debug, Clone, PartialEq)]
pub struct DiscoveredPlugin {
    pub origin: Origin,
    /// `None` if the plugin was not loaded.
    pub manifest: Option<Manifest>,
    pub status: PluginStatus,
    build_fingerprint: (u64, u64),
}

#[derive(Debug, Clone, PartialEq)]
pub enum PluginStatus {
    Ready,
    Disabled,
    /// A plugin earlier in the search order has the same id.
    Replaced,
    /// The plugin did not respond to `describe` in time.
    TimedOut,
    Failed(String),
}

impl DiscoveredPlugin {
    fn describe_problem(&self) -> Option<String> {
        let origin = &self.origin;
        match (&self.status, origin) {
            (PluginStatus::Failed(message), _) => Some(message.clone()),
            (PluginStatus::TimedOut, _) => Some(format!(
                "plugin {origin}: hung or is slow to load, and is used only if no other will do. `runlens plugins` waits for it."
            )),
            (PluginStatus::Replaced, Origin::Library(_)) => {
                Some(format!("plugin {origin} is passed over: an earlier one has its id"))
            }
            _ => None,
        }
    }
}

/// Returns the fingerprints of all libraries in the plugin directories and of the list of disabled ones.
pub fn fingerprint(config: &Config) -> Vec<u64> {
    let libraries =
        config.plugin_directories.iter().flat_map(|directory| list_libraries(directory));
    libraries
        .chain(install::get_disabled_list_path(config))
        .map(|path| compute_fingerprint(&path))
        .collect()
}

pub fn is_library(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == std::env::consts::DLL_EXTENSION)
        && !path.is_dir()
}

impl Engine {
    pub fn plugins(&self) -> &[Plugin] {
        &self.plugins
    }

    pub fn discovered_plugins(&self) -> &[DiscoveredPlugin] {
        &self.discovered_plugins
    }

    pub fn get_plugin(&self, id: &str) -> Result<&Plugin> {
        let known_ids = self.plugins.iter().map(|plugin| &plugin.manifest.id);
        self.plugins
            .iter()
            .find(|plugin| plugin.manifest.id == id)
            .ok_or_else(|| Error::from_unknown_name("plugin", id, known_ids))
    }

    /// Returns the analyses of all plugins.
    pub fn list_analyses(&self) -> impl Iterator<Item = (&Plugin, &Analysis)> {
        self.plugins.iter().flat_map(|plugin| {
            plugin.manifest.analyses.iter().map(move |analysis| (plugin, analysis))
        })
    }

    pub fn get_analysis(&self, name: &str) -> Result<(&Plugin, &Analysis)> {
        let known_names = self.list_analyses().map(|(_, analysis)| &analysis.name);
        self.list_analyses()
            .find(|(_, analysis)| analysis.name == name)
            .ok_or_else(|| Error::from_unknown_name("analysis", name, known_names))
    }

    /// Returns a message for each plugin that did not load.
    pub fn list_startup_problems(&self) -> Vec<String> {
        self.discovered_plugins.iter().filter_map(DiscoveredPlugin::describe_problem).collect()
    }

    /// Returns `true` if discovery has skipped a plugin that may load with a longer timeout.
    pub fn has_timed_out_plugins(&self) -> bool {
        self.discovered_plugins.iter().any(|plugin| plugin.status == PluginStatus::TimedOut)
    }

    pub(crate) fn discover_plugins(&mut self, task_context: &TaskContext) {
        // Libraries come first, so that one replaces the bundled plugin with the same id.
        let libraries =
            self.config.plugin_directories.iter().flat_map(|directory| list_libraries(directory));
        let origins: Vec<_> = libraries
            .map(Origin::Library)
            .chain(self.config.bundled.iter().cloned().map(Origin::Bundled))
            .collect();
        let disabled_keys = self.read_disabled_keys();
        // The code of a disabled library must not run.
        let should_load =
            |origin: &Origin| !origin.is_library() || !disabled_keys.contains(&origin.get_key());
        let named_origins: Vec<_> = origins
            .iter()
            .filter(|origin| should_load(origin))
            .map(|origin| (origin.get_display_name(), origin))
            .collect();
        let targets: Vec<_> =
            named_origins.iter().map(|(name, origin)| (name.as_str(), *origin)).collect();
        let mut replies_by_plugin = self
            .query_plugins(
                &targets,
                &[Request::Describe],
                self.config.wait_for_slow_plugins,
                task_context,
            )
            .into_iter();
        for origin in &origins {
            let reply = if should_load(origin) {
                replies_by_plugin.next().and_then(|mut replies| replies.pop())
            } else {
                None
            };
            self.register_plugin(origin, reply, disabled_keys.contains(&origin.get_key()));
        }
        self.plugins.sort_by(|left, right| left.manifest.id.cmp(&right.manifest.id));
    }

    /// `reply` is `None` if the plugin timed out or was not loaded.
    fn register_plugin(
        &mut self,
        origin: &Origin,
        reply: Option<Result<query::Reply>>,
        is_disabled: bool,
    ) {
        let result = reply.map(|reply| Plugin::from_reply(origin, reply?));
        let status = match &result {
            _ if is_disabled => PluginStatus::Disabled,
            Some(Ok(plugin))
                if self.plugins.iter().any(|other| other.manifest.id == plugin.manifest.id) =>
            {
                PluginStatus::Replaced
            }
            Some(Ok(plugin)) => {
                self.plugins.push(plugin.clone());
                PluginStatus::Ready
            }
            Some(Err(error)) => PluginStatus::Failed(error.to_string()),
            None => PluginStatus::TimedOut,
        };
        self.discovered_plugins.push(DiscoveredPlugin {
            origin: origin.clone(),
            manifest: result.and_then(Result::ok).map(|plugin| plugin.manifest),
            status,
            build_fingerprint: origin.fingerprint_build(&self.config.executable),
        });
    }

    /// Loads a plugin in a worker and validates its manifest.
    fn describe_plugin(&self, origin: &Origin, task_context: &TaskContext) -> Result<Plugin> {
        let reply = self.query_plugin(
            &origin.get_display_name(),
            origin,
            &Request::Describe,
            task_context,
        )?;
        Plugin::from_reply(origin, reply)
    }
}

impl Plugin {
    pub(crate) fn create_job(&self, request: Request) -> JobRequest {
        JobRequest::new(self.origin.clone(), request)
    }

    fn from_reply(origin: &Origin, (response, protocol_warnings): query::Reply) -> Result<Self> {
        let create_error =
            |reason: &str| Error::Failed(format!("plugin {}: {reason}", origin.get_display_name()));
        let manifest = response.manifest.ok_or_else(|| create_error("sent no manifest"))?;
        let is_id_character = |character| matches!(character, 'a'..='z' | '0'..='9' | '-');
        if manifest.id.is_empty() || !manifest.id.chars().all(is_id_character) {
            return Err(create_error(
                "its id must consist of lower-case letters, digits and hyphens",
            ));
        }
        Ok(Self { manifest, origin: origin.clone(), protocol_warnings })
    }
}

fn list_libraries(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut libraries: Vec<_> = entries.filter(|path| is_library(path)).collect();
    libraries.sort();
    libraries
}
