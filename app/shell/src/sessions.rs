//! Saves the session after every change, so that neither a crash nor closing the window loses it.

use egui::Context;
use runlens_base::permissions::restrict_to_owner;
use runlens_base::{Result, write_private_file};
use runlens_run::workspace::{EXTENSION, Workspace, is_workspace};
use runlens_table::format;
use runlens_views::task::Task;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Number of most recent sessions that are always kept.
const MAX_RECENT_SESSIONS: usize = 20;
/// Number of older sessions that are kept because they have unsaved changes.
const MAX_UNSAVED_SESSIONS: usize = 200;
const RETRY_INTERVAL_SECONDS: f64 = 5.0;

/// Each window, and each workspace that it opens, has a session file of its own.
#[derive(Default)]
pub struct Sessions {
    /// `None` disables sessions.
    directory: Option<PathBuf>,
    file: Option<PathBuf>,
    /// The content of the last write, or the content that was restored.
    last_content: Option<Workspace>,
    /// Set while the last write has failed: the frame time at which to try again.
    retry_time: Option<f64>,
    write_task: Option<Task<()>>,
    scan_task: Option<Task<Vec<EarlierSession>>>,
    /// The most recent first.
    pub earlier: Vec<EarlierSession>,
}

/// A session that the start page offers.
pub struct EarlierSession {
    pub path: PathBuf,
    pub run_names: String,
    pub workspace_path: Option<PathBuf>,
    pub mark_count: usize,
    pub is_modified: bool,
    pub write_time: SystemTime,
}

impl Sessions {
    pub fn new(context: &Context, directory: Option<PathBuf>) -> Self {
        let mut sessions = Self { directory, ..Self::default() };
        sessions.begin(context, None);
        sessions
    }

    pub fn find_latest(&self) -> Option<PathBuf> {
        list_session_files(self.directory.as_ref()?).into_iter().next().map(|(_, path)| path)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.directory.is_some() && path.parent() == self.directory.as_deref()
    }

    pub fn is_scanning(&self) -> bool {
        self.scan_task.is_some()
    }

    /// Continues in a new file, which is written even if no run is open, so that the next start is
    /// empty too.
    pub fn restart(&mut self, context: &Context) {
        let last_content = self.last_content.take();
        self.begin(context, last_content);
    }

    /// Continues in a new file, which is created once the content differs from `initial_content`.
    pub fn begin(&mut self, context: &Context, initial_content: Option<Workspace>) {
        self.file = None;
        self.last_content = initial_content;
        if let Some(directory) = self.directory.clone() {
            self.scan_task = Some(Task::spawn(context, move |_| Ok(scan_sessions(&directory))));
        }
    }

    /// Writes `current` in the background if it has changed or the last write failed. Returns the
    /// error of the first of several consecutive failures.
    pub fn update(&mut self, context: &Context, current: &Workspace) -> Result<()> {
        if let Some(Ok(mut earlier)) = Task::take_if_finished(&mut self.scan_task) {
            earlier.retain(|session| Some(&session.path) != self.file.as_ref());
            self.earlier = earlier;
            context.request_repaint();
        }
        let now = context.input(|input| input.time);
        let mut result = Ok(());
        match Task::take_if_finished(&mut self.write_task) {
            Some(Ok(())) => self.retry_time = None,
            Some(Err(error)) => {
                let previous_retry_time = self.retry_time.replace(now + RETRY_INTERVAL_SECONDS);
                if previous_retry_time.is_none() {
                    result = Err(error);
                }
            }
            None => {}
        }
        if self.write_task.is_some() {
            return result;
        }
        if self.has_changed(current) || self.retry_time.is_some_and(|time| time <= now) {
            if let Some(file) = self.prepare_write(current) {
                let current = current.clone();
                self.write_task =
                    Some(Task::spawn(context, move |_| write_session(&file, &current)));
            }
        } else if let Some(retry_time) = self.retry_time {
            context.request_repaint_after_secs((retry_time - now) as f32);
        }
        result
    }

    /// Writes `current` unless it is on disk already, and waits for the write.
    pub fn flush(&mut self, current: &Workspace) -> Result<()> {
        let has_failed = match self.write_task.take() {
            Some(task) => task.wait().is_err(),
            None => self.retry_time.is_some(),
        };
        // Another window may have pruned the file.
        let is_missing = self.file.as_ref().is_some_and(|file| !file.exists());
        let mut result = Ok(());
        if (has_failed || is_missing || self.has_changed(current))
            && let Some(file) = self.prepare_write(current)
        {
            result = write_session(&file, current);
        }
        self.retry_time = result.is_err().then_some(0.0);
        result
    }

    fn has_changed(&self, current: &Workspace) -> bool {
        self.last_content.as_ref().map_or(!current.runs.is_empty(), |last| last != current)
    }

    /// Records `current` as the last content, and returns the file to write it to.
    fn prepare_write(&mut self, current: &Workspace) -> Option<PathBuf> {
        self.last_content = Some(current.clone());
        let directory = self.directory.as_ref()?;
        let file = self.file.get_or_insert_with(|| {
            let timestamp = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
            directory.join(format!("{timestamp}-{}.{EXTENSION}", std::process::id()))
        });
        Some(file.clone())
    }
}

fn write_session(file: &Path, workspace: &Workspace) -> Result<()> {
    write_private_file(file, &workspace.to_json(file)?)
}

/// Returns each session file with its modification time, the most recent first.
fn list_session_files(directory: &Path) -> Vec<(SystemTime, PathBuf)> {
    let mut files = Vec::new();
    for path in directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if is_workspace(&path)
            && let Ok(write_time) = path.metadata().and_then(|metadata| metadata.modified())
        {
            files.push((write_time, path));
        }
    }
    files.sort_by(|a, b| b.cmp(a));
    files
}

/// Deletes old sessions, makes the others private, and returns those with distinct content.
fn scan_sessions(directory: &Path) -> Vec<EarlierSession> {
    restrict_to_owner(directory);
    let mut distinct = Vec::<(Workspace, EarlierSession)>::new();
    let mut old_session_count = 0;
    for (index, (write_time, path)) in list_session_files(directory).into_iter().enumerate() {
        let workspace = Workspace::read(&path).ok().filter(|workspace| {
            let is_duplicate = distinct.iter().any(|(newer, _)| has_same_content(newer, workspace));
            !workspace.runs.is_empty() && !is_duplicate
        });
        if index >= MAX_RECENT_SESSIONS {
            let is_modified = workspace.as_ref().is_some_and(|workspace| workspace.view.modified);
            if !is_modified || old_session_count == MAX_UNSAVED_SESSIONS {
                _ = std::fs::remove_file(path);
                continue;
            }
            old_session_count += 1;
        }
        restrict_to_owner(&path);
        if let Some(workspace) = workspace {
            let session = EarlierSession::new(path, write_time, &workspace);
            distinct.push((workspace, session));
        }
    }
    distinct.into_iter().map(|(_, session)| session).collect()
}

/// Compares the work in two sessions, without their layouts.
fn has_same_content(first: &Workspace, second: &Workspace) -> bool {
    first.runs == second.runs
        && first.view.tracks == second.view.tracks
        && first.view.comparison == second.view.comparison
}

impl EarlierSession {
    fn new(path: PathBuf, write_time: SystemTime, Workspace { runs, view }: &Workspace) -> Self {
        let names = runs.iter().map(|run| run.look.given_name.as_ref().unwrap_or(&run.source.name));
        let run_mark_count: usize = runs.iter().map(|run| run.look.marks.len()).sum();
        Self {
            path,
            run_names: format::abridged(names),
            workspace_path: view.saved_as.clone(),
            mark_count: run_mark_count + view.comparison.marks.len(),
            is_modified: view.modified,
            write_time,
        }
    }

    /// Returns a summary that distinguishes sessions with the same runs.
    pub fn format_details(&self) -> String {
        let mut details = Vec::new();
        if self.is_modified {
            details.push("Unsaved changes".into());
        }
        if self.mark_count > 0 {
            details.push(format::counted(self.mark_count, "mark"));
        }
        let minutes = (self.write_time.elapsed().unwrap_or_default().as_secs() / 60) as usize;
        details.push(match minutes {
            0 => "just now".into(),
            1..60 => format!("{} ago", format::counted(minutes, "minute")),
            60..1440 => format!("{} ago", format::counted(minutes / 60, "hour")),
            _ => format!("{} ago", format::counted(minutes / 1440, "day")),
        });
        let file_name = self.workspace_path.as_deref().and_then(Path::file_name);
        details.extend(file_name.map(|name| name.display().to_string()));
        details.join(" · ")
    }
}
