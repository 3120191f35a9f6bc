//! The engine's configuration: paths, quotas and timeouts.

use runlens_base::{Error, Result, directories};
use std::env;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Config {
    /// The executable that is started again for each job.
    pub executable: PathBuf,
    /// The ids of the plugins that are linked into it.
    pub bundled: Vec<String>,
    /// If set, jobs of these plugins run in this process, for fuzzing, without limits or isolation.
    pub in_process: Option<&'static [crate::origin::Bundled]>,
    /// Searched in order. Plugins are installed into the first.
    pub plugin_directories: Vec<PathBuf>,
    /// If `None`, results are stored in a temporary directory for the lifetime of the engine.
    pub cache_directory: Option<PathBuf>,
    pub cache_quota_bytes: u64,
    /// A job that makes no call to the host for this long counts as hung.
    pub hang_timeout: Duration,
    /// The limit for each worker. `None` means half of the machine's memory.
    pub memory_limit_bytes: Option<u64>,
    /// Whether to wait for a plugin that is slow to load or probe, even if another plugin matches.
    pub wait_for_slow_plugins: bool,
    /// Whether loading a run opens its timeline, which is slow with many tracks.
    pub opens_timelines: bool,
}

impl Config {
    pub const DEFAULT_HANG_TIMEOUT: Duration = Duration::from_secs(60);

    /// Returns the defaults, with no cache directory and no plugin directories.
    pub fn new(executable: PathBuf, bundled: Vec<String>) -> Self {
        Self {
            executable,
            bundled,
            in_process: None,
            plugin_directories: Vec::new(),
            cache_directory: None,
            cache_quota_bytes: 20 << 30,
            hang_timeout: Self::DEFAULT_HANG_TIMEOUT,
            memory_limit_bytes: None,
            wait_for_slow_plugins: false,
            opens_timelines: true,
        }
    }

    /// Uses the platform's directories, overridden by the `RUNLENS_*` environment variables.
    pub fn from_environment(bundled: Vec<String>) -> Result<Self> {
        let mut config = Self::new(get_current_executable()?, bundled);
        let platform = directories::get_platform_directories();
        config.cache_directory =
            directories::get_cache_directory().map(std::path::absolute).transpose()?;
        config.plugin_directories = match get_variable("RUNLENS_PLUGIN_PATH") {
            // `absolute` rejects an empty entry, which would load libraries from the current directory.
            Some(list) => {
                env::split_paths(&list).filter_map(|path| std::path::absolute(path).ok()).collect()
            }
            None => {
                platform.iter().map(|directories| directories.data_dir().join("plugins")).collect()
            }
        };
        if let Some(megabytes) = parse_positive_variable("RUNLENS_CACHE_MB")? {
            config.cache_quota_bytes = u64::from(megabytes) << 20;
        }
        if let Some(seconds) = parse_positive_variable("RUNLENS_HANG_SECONDS")? {
            config.hang_timeout = Duration::from_secs(seconds.into());
        }
        config.memory_limit_bytes = parse_positive_variable("RUNLENS_MEMORY_MB")?
            .map(|megabytes| u64::from(megabytes) << 20);
        Ok(config)
    }
}

/// On Linux this names the running build even after an upgrade has replaced its file.
fn get_current_executable() -> Result<PathBuf> {
    let link = PathBuf::from("/proc/self/exe");
    Ok(if cfg!(target_os = "linux") && link.exists() { link } else { env::current_exe()? })
}

fn get_variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn parse_positive_variable(name: &str) -> Result<Option<u32>> {
    let Some(text) = get_variable(name) else { return Ok(None) };
    match text.to_str().and_then(|text| text.trim().parse().ok()) {
        Some(number @ 1..) => Ok(Some(number)),
        _ => Err(Error::Usage(format!("{name} must be a whole number above 0"))),
    }
}
