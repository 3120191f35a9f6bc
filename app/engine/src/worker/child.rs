//! The worker process: loads a plugin, runs one job, and indexes its output.

use super::callbacks::Session;
use super::heartbeat::HeartbeatState;
use super::{
    Bundled, HEARTBEAT_INTERVAL, JobRequest, REQUEST_FILE, Task, WorkerMessage, limits, loader,
};
use runlens_base::{Error, Progress, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError, mpsc};

/// The entry point of a worker. If `memory_limit_bytes` is `None`, the default limit applies.
pub fn main(staging: &Path, memory_limit_bytes: Option<u64>, bundled: &[Bundled]) -> ExitCode {
    let Ok(pipe) = open_message_pipe() else { return ExitCode::FAILURE };
    let pipe = Arc::new(Mutex::new(pipe));
    let heartbeat = Arc::new(HeartbeatState::default());
    let (job, fingerprints) = match take_request_file(staging) {
        Ok(task) => task,
        Err(error) => return send_result(&pipe, Err(error)),
    };
    let (started_sender, started_receiver) = mpsc::sync_channel(1);
    std::thread::spawn({
        let pipe = pipe.clone();
        let heartbeat = heartbeat.clone();
        let staging = staging.to_owned();
        move || {
            _ = started_sender.send(());
            run_heartbeat_loop(&pipe, &heartbeat, &staging, memory_limit_bytes);
        }
    });
    // A thread cannot start while a library hangs in its constructor, which holds the loader's lock.
    if job.origin.is_library() {
        _ = started_receiver.recv();
    }
    send_result(&pipe, execute_task((&job, &fingerprints), staging, bundled, &heartbeat))
}

/// Sends heartbeats. Kills the worker if the parent has exited or the memory limit is exceeded.
fn run_heartbeat_loop(
    pipe: &Mutex<File>,
    heartbeat: &HeartbeatState,
    staging: &Path,
    mut memory_limit_bytes: Option<u64>,
) {
    loop {
        std::thread::sleep(HEARTBEAT_INTERVAL);
        if send_message(pipe, &heartbeat.take_message()).is_err() {
            _ = fs::remove_dir_all(staging);
            limits::kill_current_worker();
        }
        let limit = *memory_limit_bytes.get_or_insert_with(limits::get_default_memory_limit);
        if limit > 0 && limits::get_memory_usage() > Some(limit) {
            let message = format!(
                "took more than {} MB of memory and was stopped. If it needs them, raise RUNLENS_MEMORY_MB.",
                limit >> 20
            );
            _ = send_message(pipe, &WorkerMessage::Failed(message));
            limits::kill_current_worker();
        }
    }
}

/// Reads and deletes the serialized [`Task`].
fn take_request_file(staging: &Path) -> Result<(JobRequest, Vec<(PathBuf, u64)>)> {
    let path = staging.join(REQUEST_FILE);
    let task = serde_json::from_slice(&fs::read(&path)?)?;
    fs::remove_file(path)?;
    Ok(task)
}

pub(super) fn execute_task(
    task @ (job, _): Task,
    staging: &Path,
    bundled: &[Bundled],
    heartbeat: &HeartbeatState,
) -> Result<()> {
    let session = heartbeat.with_watchdog_suspended(|| Session::new(task, staging, heartbeat))?;
    session.run_request(loader::load_plugin(&job.origin, bundled)?, &job.request)?;
    for (origin, request) in &job.batched_requests {
        session.run_request(loader::load_plugin(origin, bundled)?, request)?;
    }
    let output = session.into_output();
    let on_progress = |fraction| {
        heartbeat.set_progress(Progress { work: "Indexing".into(), fraction: Some(fraction) })
    };
    heartbeat.with_watchdog_suspended(|| output.finish(on_progress))
}

fn send_result(pipe: &Mutex<File>, result: Result<()>) -> ExitCode {
    let message = match result {
        Ok(()) => WorkerMessage::Done,
        Err(Error::Storage(message)) => WorkerMessage::StorageFailed(message),
        Err(error) => WorkerMessage::Failed(error.to_string()),
    };
    if send_message(pipe, &message).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn send_message(pipe: &Mutex<File>, message: &WorkerMessage) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    pipe.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes())
}

/// Duplicates standard input, which the parent has set to the write end of the message pipe.
fn open_message_pipe() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    handle.map(File::from)
}
