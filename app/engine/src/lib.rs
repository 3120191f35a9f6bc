//! Turns paths into loaded runs and comparisons: the plugin registry, the job runner, input discovery
//! and the run loader. The window and the command line both call it. It knows no input format.

mod archive;
mod comparison;
mod config;
pub mod desktop;
mod discovery;
mod export;
mod jobs;
mod loading;
mod origin;
mod parallel;
pub mod plugins;
mod samples;
pub mod worker;

pub use config::Config;
pub use discovery::{DiscoveryResult, FailedRun, Grouping};
pub use export::ExportedFile;

use plugins::{DiscoveredPlugin, Plugin};
use runlens_base::{Result, TaskContext};
use runlens_run::store::Store;
use runlens_run::virtual_paths::Mount;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// The entry point of this crate. Each module adds the methods for its part of the work.
pub struct Engine {
    config: Config,
    /// The usable plugins, sorted by id.
    plugins: Vec<Plugin>,
    discovered_plugins: Vec<DiscoveredPlugin>,
    store: Arc<Store>,
    /// The extracted archives, by path.
    mounts: Mutex<HashMap<PathBuf, Mount>>,
}

impl Engine {
    /// Opens the store and discovers the plugins.
    pub fn start(config: Config, task_context: &TaskContext) -> Result<Self> {
        let store = Store::open(
            config.cache_directory.as_deref(),
            config.cache_quota_bytes,
            config.opens_timelines,
        )?;
        Self::with_store(config, Arc::new(store), task_context)
    }

    /// Returns a new engine on the same store. Its plugin discovery waits for slow plugins.
    pub fn rediscover_plugins(&self, task_context: &TaskContext) -> Result<Self> {
        let config = Config { wait_for_slow_plugins: true, ..self.config.clone() };
        let mut engine = Self::with_store(config, self.store.clone(), task_context)?;
        engine.config.wait_for_slow_plugins = self.config.wait_for_slow_plugins;
        Ok(engine)
    }

    fn with_store(config: Config, store: Arc<Store>, task_context: &TaskContext) -> Result<Self> {
        let mut engine = Self {
            config,
            plugins: Vec::new(),
            discovered_plugins: Vec::new(),
            store,
            mounts: Mutex::default(),
        };
        engine.discover_plugins(task_context);
        task_context.check()?;
        Ok(engine)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns a warning, once, after an unwritable cache was replaced by a temporary one.
    pub fn take_cache_warning(&self) -> Option<String> {
        self.store.location.take_warning()
    }
}
