//! Sends describe and probe requests to all plugins concurrently, with a timeout for slow libraries.

use super::Plugin;
use crate::Engine;
use crate::origin::Origin;
use crate::worker::JobRequest;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::protocol::Request;
use runlens_run::store::record::QueryResponse;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// Maximum time to wait for a library, measured from the last response of any plugin.
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(1000);
/// Replaces [`RESPONSE_TIMEOUT`] if all pending libraries also timed out in the previous query.
const SLOW_PLUGIN_TIMEOUT: Duration = Duration::from_millis(100);

/// A response, and the protocol warnings about it.
pub(crate) type Reply = (QueryResponse, Vec<String>);

enum QueryEvent {
    Reply(Box<Result<Reply>>),
    Finished,
}

/// The state of one plugin during [`Engine::query_plugins`].
struct QueryState {
    /// The key of the store's flag for a previous timeout. `None` for a bundled plugin, which is always
    /// awaited.
    timeout_flag_key: Option<u128>,
    timed_out_before: bool,
    is_pending: bool,
    replies: Vec<Result<Reply>>,
}

impl QueryState {
    fn has_timed_out(&self) -> bool {
        self.is_pending
            || self.replies.iter().any(|reply| reply.as_ref().is_err_and(Error::is_timeout))
    }
}

impl Engine {
    /// Returns the confidence, from 0 to 100, that `plugin` can import `path`.
    pub fn probe(&self, plugin: &Plugin, path: &Path, task_context: &TaskContext) -> Result<u8> {
        let request = Request::Probe { path: path.into() };
        let (response, _) =
            self.query_plugin(&plugin.manifest.id, &plugin.origin, &request, task_context)?;
        Ok(response.confidence)
    }

    /// Sends one describe or probe request. An error message starts with `plugin_name`.
    pub(crate) fn query_plugin(
        &self,
        plugin_name: &str,
        origin: &Origin,
        request: &Request,
        task_context: &TaskContext,
    ) -> Result<Reply> {
        let job = JobRequest {
            watched_paths: Vec::from_iter(get_probed_path(request)),
            ..JobRequest::new(origin.clone(), request.clone())
        };
        let mut record = self.run_cached_job(plugin_name, &job, task_context)?.record;
        Ok((record.responses.pop().unwrap_or_default(), record.protocol_warnings))
    }

    /// Sends `requests` to the bundled ones of `plugins` in a single worker. Returns the responses
    /// grouped by plugin, or `None` if any request fails.
    fn query_bundled_plugins(
        &self,
        plugins: &[(&str, &Origin)],
        requests: &[Request],
        task_context: &TaskContext,
    ) -> Option<Vec<QueryResponse>> {
        let bundled_origins =
            plugins.iter().map(|(_, origin)| *origin).filter(|origin| !origin.is_library());
        let mut batch = bundled_origins
            .flat_map(|origin| requests.iter().map(|request| (origin.clone(), request.clone())));
        let (origin, request) = batch.next()?;
        let job = JobRequest {
            batched_requests: batch.collect(),
            watched_paths: requests.iter().filter_map(get_probed_path).collect(),
            ..JobRequest::new(origin, request)
        };
        Some(self.run_cached_job("", &job, task_context).ok()?.record.responses)
    }

    /// Sends `requests`, which are all of one kind, to each of `plugins`. Returns the replies of each
    /// plugin in order. A plugin that timed out has fewer replies than there are requests.
    pub(crate) fn query_plugins(
        &self,
        plugins: &[(&str, &Origin)],
        requests: &[Request],
        wait_for_slow_plugins: bool,
        task_context: &TaskContext,
    ) -> Vec<Vec<Result<Reply>>> {
        let bundled_responses =
            LazyLock::new(|| self.query_bundled_plugins(plugins, requests, task_context));
        let query_context = task_context.create_child();
        let get_reply = |plugin_index: usize, request_index: usize| {
            let (name, origin) = plugins[plugin_index];
            let bundled_index =
                plugins[..plugin_index].iter().filter(|(_, origin)| !origin.is_library()).count();
            if !origin.is_library()
                && let Some(responses) = &*bundled_responses
                && let Some(response) =
                    responses.get(bundled_index * requests.len() + request_index)
            {
                return Ok((response.clone(), Vec::new()));
            }
            // A separate job attributes a failure to its plugin, and does not affect the others.
            self.query_plugin(name, origin, &requests[request_index], &query_context)
        };
        let mut states: Vec<_> =
            plugins.iter().map(|(_, origin)| self.create_query_state(origin, requests)).collect();
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            for plugin_index in 0..plugins.len() {
                let sender = sender.clone();
                let get_reply = &get_reply;
                scope.spawn(move || {
                    for request_index in 0..requests.len() {
                        let reply = get_reply(plugin_index, request_index);
                        let is_final = matches!(reply, Err(Error::Cancelled | Error::Timeout(_)));
                        if sender.send((plugin_index, QueryEvent::Reply(Box::new(reply)))).is_err()
                            || is_final
                        {
                            break;
                        }
                    }
                    _ = sender.send((plugin_index, QueryEvent::Finished));
                });
            }
            drop(sender);
            collect_replies(&receiver, &mut states, wait_for_slow_plugins);
            query_context.cancel();
        });
        for state in &states {
            if let Some(key) = state.timeout_flag_key
                && state.has_timed_out() != state.timed_out_before
            {
                self.store.set_flag(key, state.has_timed_out());
            }
        }
        states.into_iter().map(|state| state.replies).collect()
    }

    fn create_query_state(&self, origin: &Origin, requests: &[Request]) -> QueryState {
        let timeout_flag_key = if origin.is_library() {
            // This job is never run. It yields one key for each build and kind of request.
            let request_kind = if requests == [Request::Describe] { "describe" } else { "probe" };
            let job = JobRequest {
                watched_paths: vec![request_kind.into()],
                ..JobRequest::new(origin.clone(), Request::Describe)
            };
            self.compute_cache_key(&job).ok()
        } else {
            None
        };
        QueryState {
            timeout_flag_key,
            timed_out_before: timeout_flag_key.is_some_and(|key| self.store.is_flagged(key)),
            is_pending: true,
            replies: Vec::new(),
        }
    }
}

/// Receives events into `states` until all plugins have finished or the pending libraries time out.
fn collect_replies(
    receiver: &Receiver<(usize, QueryEvent)>,
    states: &mut [QueryState],
    wait_for_slow_plugins: bool,
) {
    loop {
        let pending = states.iter().filter(|state| state.is_pending);
        let timeout = if pending.clone().all(|state| state.timed_out_before) {
            SLOW_PLUGIN_TIMEOUT
        } else {
            RESPONSE_TIMEOUT
        };
        let must_wait =
            wait_for_slow_plugins || pending.clone().any(|state| state.timeout_flag_key.is_none());
        match receiver.recv_timeout(timeout) {
            Ok((plugin_index, QueryEvent::Reply(reply))) => {
                states[plugin_index].replies.push(*reply)
            }
            Ok((plugin_index, QueryEvent::Finished)) => states[plugin_index].is_pending = false,
            Err(RecvTimeoutError::Timeout) if must_wait => {}
            Err(_) => return,
        }
    }
}

fn get_probed_path(request: &Request) -> Option<PathBuf> {
    if let Request::Probe { path } = request { Some(path.clone()) } else { None }
}
