//! Asks the plugins which of them reads each path.

use super::DiscoveryResult;
use crate::Engine;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::Manifest;
use runlens_plugin_api::protocol::Request;
use std::path::PathBuf;

/// A confidence up to this counts only for a path that the user has named.
const MAX_WEAK_CONFIDENCE: u8 = 9;

/// The plugin that reads a path.
#[derive(Clone)]
pub struct ProbeMatch<'a> {
    pub path: PathBuf,
    pub plugin: &'a Manifest,
    pub confidence: u8,
}

/// What the plugins make of a path.
#[derive(Clone)]
pub enum ProbeResult<'a> {
    Run(ProbeMatch<'a>),
    /// The path is a value of the file parameter with this name.
    Setting(String),
    Unrecognised,
}

impl<'a> ProbeResult<'a> {
    pub fn as_match(&self) -> Option<&ProbeMatch<'a>> {
        match self {
            Self::Run(probe_match) => Some(probe_match),
            Self::Setting(_) | Self::Unrecognised => None,
        }
    }

    /// Returns `true` if a plugin claims the path firmly enough for it to count in a directory.
    pub fn is_firm(&self) -> bool {
        self.as_match().is_some_and(|probe_match| probe_match.confidence > MAX_WEAK_CONFIDENCE)
    }
}

pub struct Prober<'a> {
    pub engine: &'a Engine,
    /// The id of the only plugin to ask.
    pub plugin: Option<&'a str>,
    pub task_context: &'a TaskContext,
    pub wait_for_slow_plugins: bool,
    /// Whether it went on without a plugin that had not answered yet.
    pub has_timed_out: bool,
    /// The ids of the plugins that hung or timed out.
    pub skipped_plugins: Vec<&'a String>,
}

impl<'a> Prober<'a> {
    /// Returns the best claim on each of `paths` among the plugins that pass `filter`. Weak claims count
    /// only if `are_named`. Warnings and runners-up are added to `found`.
    pub fn probe_paths(
        &mut self,
        paths: &[PathBuf],
        are_named: bool,
        filter: impl Fn(&Manifest) -> bool,
        found: &mut DiscoveryResult,
    ) -> Result<Vec<ProbeResult<'a>>> {
        let engine = self.engine;
        let mut candidates: Vec<_> = match self.plugin {
            Some(id) => vec![engine.get_plugin(id)?],
            None => engine
                .plugins
                .iter()
                .filter(|plugin| !plugin.manifest.formats.is_empty() && filter(&plugin.manifest))
                .collect(),
        };
        candidates.retain(|plugin| !self.skipped_plugins.contains(&&plugin.manifest.id));
        let origins: Vec<_> =
            candidates.iter().map(|plugin| (&*plugin.manifest.id, &plugin.origin)).collect();
        let requests: Vec<_> =
            paths.iter().map(|path| Request::Probe { path: path.clone() }).collect();
        let responses = engine.query_plugins(
            &origins,
            &requests,
            self.wait_for_slow_plugins || paths.is_empty(),
            self.task_context,
        );
        self.task_context.check()?;
        for (plugin, answers) in candidates.iter().zip(&responses) {
            let id = &plugin.manifest.id;
            let mut errors = answers.iter().filter_map(|response| response.as_ref().err());
            let has_hung = errors.clone().any(Error::is_timeout);
            let is_late = answers.len() < paths.len();
            self.has_timed_out |= is_late && !has_hung;
            if is_late || has_hung {
                self.skipped_plugins.push(id);
            }
            let warning = match errors.next() {
                Some(error) => error.to_string(),
                None if is_late => format!(
                    "plugin {id}: hung or is slow to probe, and is passed over. --plugin {id} picks it."
                ),
                None => continue,
            };
            if !found.warnings.contains(&warning) {
                found.warnings.push(warning);
            }
        }

        let min_confidence = if are_named { 1 } else { MAX_WEAK_CONFIDENCE + 1 };
        let mut results = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            let claims = candidates.iter().zip(&responses).filter_map(|(plugin, answers)| {
                Some((&plugin.manifest, &answers.get(index)?.as_ref().ok()?.0))
            });
            let mut claims: Vec<_> =
                claims.filter(|(_, response)| response.confidence >= min_confidence).collect();
            claims.sort_by_key(|(_, response)| std::cmp::Reverse(response.confidence));
            results.push(match claims.first() {
                None => ProbeResult::Unrecognised,
                Some((_, response)) if let Some(param) = &response.setting => {
                    ProbeResult::Setting(param.clone())
                }
                Some(&(plugin, response)) => {
                    let alternative_plugins = claims[1..]
                        .iter()
                        .filter(|(_, response)| response.confidence > MAX_WEAK_CONFIDENCE);
                    found.alternative_plugins.extend(
                        alternative_plugins
                            .map(|(manifest, _)| (path.clone(), manifest.id.clone())),
                    );
                    ProbeResult::Run(ProbeMatch {
                        path: path.clone(),
                        plugin,
                        confidence: response.confidence,
                    })
                }
            });
        }
        Ok(results)
    }
}
