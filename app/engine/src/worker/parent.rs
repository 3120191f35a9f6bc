//! The parent's side of a worker: spawns it, detects hangs, and reports how it exited.

use super::{HEARTBEAT_INTERVAL, REQUEST_FILE, Task, WORKER_ARGUMENT, WorkerMessage};
use crate::Config;
use runlens_base::directories::create_storage_error;
use runlens_base::{Error, Result, TaskContext, cleanup};
use runlens_run::store::record::Record;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

/// Maximum length of the retained tail of a plugin's standard output and error.
const MAX_CAPTURED_OUTPUT_BYTES: usize = 1500;
/// Maximum time for a worker to flush its output and exit after its final message.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// Maximum time by which the message reader may lag behind the worker's exit on a busy machine.
const FINAL_MESSAGE_TIMEOUT: Duration = Duration::from_secs(5);
/// The interval at which cancellation is checked.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Runs `task` in a worker that writes into `staging`. The caller prefixes errors with the plugin's name.
pub(crate) fn run_task(
    config: &Config,
    task: Task,
    staging: &Path,
    hang_timeout: Duration,
    task_context: &TaskContext,
) -> Result<Record> {
    if let Some(bundled) = config.in_process {
        super::child::execute_task(task, staging, bundled, &Default::default())?;
        return Record::read(staging);
    }
    fs::write(staging.join(REQUEST_FILE), serde_json::to_vec(&task)?)
        .map_err(|error| create_storage_error(staging, error))?;
    let (message_reader, message_writer) = io::pipe()?;
    let (output_reader, output_writer) = io::pipe()?;
    let mut worker = Worker::spawn(config, staging, message_writer, output_writer)?;
    let output = spawn_output_reader(output_reader);
    let final_message = wait_for_final_message(
        &mut worker.process,
        &spawn_message_reader(message_reader),
        hang_timeout,
        task_context,
    )?;
    let captured_output = output.recv_timeout(EXIT_TIMEOUT).unwrap_or_default();
    match final_message {
        Some(WorkerMessage::Done) => {
            let mut record = Record::read(staging)?;
            if !captured_output.is_empty() {
                record.captured_output = captured_output;
                record.write(staging)?;
            }
            Ok(record)
        }
        Some(WorkerMessage::Failed(message)) => Err(Error::Failed(message)),
        Some(WorkerMessage::StorageFailed(message)) => Err(Error::Storage(message)),
        _ => {
            let status = worker.kill_and_wait()?;
            if exceeded_file_size_limit(status) {
                return Err(create_storage_error(staging, "File size limit exceeded"));
            }
            let mut message = format!("{}.", describe_exit_status(status));
            if !captured_output.is_empty() {
                message += &format!(" It printed: {captured_output}");
            }
            Err(Error::Failed(message))
        }
    }
}

/// A worker process, which is killed on drop.
struct Worker {
    process: Child,
    is_killed: bool,
}

impl Worker {
    /// Consumes the write ends of the pipes, so that the readers see end of file when the worker exits.
    fn spawn(
        config: &Config,
        staging: &Path,
        message_writer: PipeWriter,
        output_writer: PipeWriter,
    ) -> Result<Self> {
        // Resolves `/proc/self/exe` if possible, so that process lists show the program's name.
        let executable =
            config.executable.canonicalize().unwrap_or_else(|_| config.executable.clone());
        let mut command = Command::new(executable);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let process = command
            .arg(WORKER_ARGUMENT)
            .arg(staging)
            .args(config.memory_limit_bytes.map(|limit| limit.to_string()))
            .env("RUST_BACKTRACE", "0")
            .stdin(message_writer)
            .stdout(output_writer.try_clone()?)
            .stderr(output_writer)
            .spawn()
            .map_err(|error| Error::Failed(format!("could not be started ({error})")))?;
        cleanup::register_worker(process.id());
        Ok(Self { process, is_killed: false })
    }

    fn kill_and_wait(&mut self) -> io::Result<ExitStatus> {
        if !self.is_killed {
            self.is_killed = true;
            cleanup::kill_process_group(self.process.id());
            cleanup::unregister_worker(self.process.id());
        }
        self.process.kill()?;
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.kill_and_wait();
    }
}

/// Forwards progress until the worker's final message. Returns `None` if it exits without one.
fn wait_for_final_message(
    child: &mut Child,
    messages: &Receiver<WorkerMessage>,
    hang_timeout: Duration,
    task_context: &TaskContext,
) -> Result<Option<WorkerMessage>> {
    // Counts heartbeats instead of reading the clock, so that a system suspend is not taken for a hang.
    let mut idle_duration = Duration::ZERO;
    let mut time_without_heartbeat = Duration::ZERO;
    while idle_duration < hang_timeout {
        task_context.check()?;
        match messages.recv_timeout(POLL_INTERVAL) {
            Ok(WorkerMessage::Heartbeat { is_active, progress }) => {
                time_without_heartbeat = Duration::ZERO;
                idle_duration =
                    if is_active { Duration::ZERO } else { idle_duration + HEARTBEAT_INTERVAL };
                if let Some(progress) = progress {
                    task_context.report(progress);
                }
            }
            Ok(final_message) => return Ok(Some(final_message)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            // A process that the plugin started may hold the pipe open.
            Err(RecvTimeoutError::Timeout) if child.try_wait()?.is_some() => {
                let mut rest =
                    std::iter::from_fn(|| messages.recv_timeout(FINAL_MESSAGE_TIMEOUT).ok());
                return Ok(rest.find(|message| !matches!(message, WorkerMessage::Heartbeat { .. })));
            }
            Err(RecvTimeoutError::Timeout) => {
                time_without_heartbeat += POLL_INTERVAL;
                if time_without_heartbeat >= 2 * HEARTBEAT_INTERVAL {
                    idle_duration += std::mem::take(&mut time_without_heartbeat);
                }
            }
        }
    }
    Err(Error::Timeout(format!(
        "hung: it showed no progress for {} s and was stopped. If it is only slow, raise \
         RUNLENS_HANG_SECONDS.",
        hang_timeout.as_secs_f32()
    )))
}

fn spawn_message_reader(pipe: PipeReader) -> Receiver<WorkerMessage> {
    let (sender, receiver) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let lines = BufReader::new(pipe).lines().map_while(io::Result::ok);
        lines
            .filter_map(|line| serde_json::from_str(&line).ok())
            .try_for_each(|message| sender.send(message))
    });
    receiver
}

/// Drains `pipe` on a thread, and sends the tail of its content when it closes.
fn spawn_output_reader(mut pipe: PipeReader) -> Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut tail = Vec::new();
        while let Ok(1..) = pipe.by_ref().take(1 << 16).read_to_end(&mut tail) {
            tail.drain(..tail.len().saturating_sub(MAX_CAPTURED_OUTPUT_BYTES));
        }
        sender.send(String::from_utf8_lossy(&tail).trim().into())
    });
    receiver
}

/// Returns `true` if the worker was killed for a write beyond `ulimit -f`.
fn exceeded_file_size_limit(_status: ExitStatus) -> bool {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&_status)
        == Some(rustix::process::Signal::XFSZ.as_raw());
    #[cfg(not(unix))]
    false
}

fn describe_exit_status(status: ExitStatus) -> String {
    match status.code() {
        Some(code @ 0..=255) => format!("exited early, with status {code} and no result"),
        _ => format!("crashed ({status})"),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn final_message_is_received_after_worker_exit() {
        let mut child = Command::new("true").spawn().unwrap();
        let (sender, messages) = mpsc::channel();
        child.wait().unwrap();
        thread::spawn(move || {
            thread::sleep(10 * POLL_INTERVAL);
            sender.send(WorkerMessage::Heartbeat { is_active: true, progress: None }).unwrap();
            sender.send(WorkerMessage::Done).unwrap();
        });
        let final_message = wait_for_final_message(
            &mut child,
            &messages,
            Duration::from_secs(60),
            &TaskContext::default(),
        );
        assert!(matches!(final_message, Ok(Some(WorkerMessage::Done))));
    }
}
