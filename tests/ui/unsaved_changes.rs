//! The modified marker, the prompts before work is closed or overwritten, and earlier sessions.

use crate::{Driver, sandbox, with_trace};
use egui::{Key, Modifiers, ViewportCommand, ViewportEvent, ViewportId};
use egui_kittest::kittest::Queryable;
use runlens_run::workspace::Workspace;
use runlens_test_support::{Sandbox, repository, sample, wait_until};
use std::path::{Path, PathBuf};

const PROMPT: &str = "Save the changes";

impl Driver {
    fn add_mark(&mut self, note: &str) {
        let position = self.rect("Timeline tracks").center();
        self.harness.hover_at(position);
        self.harness.run_steps(2);
        self.press_with(Modifiers::SHIFT, Key::M);
        self.enter(note);
        self.wait_for_text(&format!("Mark {note}"));
    }

    fn list_viewport_commands(&self) -> &[ViewportCommand] {
        &self.harness.output().viewport_output[&ViewportId::ROOT].commands
    }

    /// Sends the event of the window's close button. Returns `true` if the window would close.
    fn request_close(&mut self) -> bool {
        let viewport = self.harness.input_mut().viewports.entry(ViewportId::ROOT).or_default();
        viewport.events.push(ViewportEvent::Close);
        self.harness.step();
        let is_cancelled = self.list_viewport_commands().contains(&ViewportCommand::CancelClose);
        self.harness.run_steps(3);
        !is_cancelled
    }

    /// Ends the workbench as the process does at exit.
    fn exit(mut self) {
        self.harness.state_mut().as_mut().unwrap().close().unwrap();
    }
}

/// Returns a window whose one trace is saved as `work.runlens`, and that path.
fn create_saved_window(sandbox: &Sandbox) -> (Driver, PathBuf) {
    let path = sandbox.path("work.runlens");
    let mut window = with_trace(sandbox);
    window.press_with(Modifiers::COMMAND, Key::S);
    window.save_as(&path);
    (window, path)
}

fn read_notes(path: &Path) -> Vec<String> {
    let runs = Workspace::read(path).unwrap().runs;
    runs.into_iter().flat_map(|run| run.look.marks).map(|mark| mark.note).collect()
}

fn list_sessions(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = sandbox.path("sessions").read_dir().into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some()).collect()
}

#[test]
fn marker_follows_edits_undo_and_saves() {
    let sandbox = sandbox();
    let (mut window, _) = create_saved_window(&sandbox);
    assert!(!window.has_text("Modified"));
    window.press(Key::F2);
    window.enter("renamed");
    window.wait_for_text("Modified");
    window.press_with(Modifiers::COMMAND, Key::Z);
    assert!(!window.has_text("Modified"));
    window.add_mark("first");
    window.click("Modified");
    assert!(!window.has_text("Modified") && window.request_close());
}

#[test]
fn opening_and_viewing_does_not_modify() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.select([0.2, 0.4]);
    assert!(!window.has_text("Modified") && window.request_close());

    // Loading completes the spec of a run that was saved before it was read.
    let path = sandbox.path("work.runlens");
    let mut workspace =
        Workspace::read(&repository().join("tests/workspaces/format-1.runlens")).unwrap();
    workspace.runs.iter_mut().for_each(|run| run.source.is_picked = false);
    workspace.write(&path).unwrap();
    let mut window = Driver::start(&sandbox, &[path]);
    assert!(!window.has_text("Modified") && window.request_close());
    window.exit();
    let mut window = Driver::start(&sandbox, &[]);
    assert!(
        window.has_text("work.runlens") && !window.has_text("Modified") && window.request_close()
    );
}

#[test]
fn quit_prompt_cancels_saves_or_declines() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.add_mark("first");
    assert!(window.has_text("Modified") && !window.request_close());
    window.click("Cancel");
    assert!(!window.has_text(PROMPT) && !window.request_close());

    // Cancelling the file dialog cancels the quit too.
    window.click("Save…");
    window.wait_for_text("Save as");
    window.click("Cancel");
    assert!(!window.request_close());
    window.click("Save…");
    let path = sandbox.path("work.runlens");
    window.save_as(&path);
    assert!(read_notes(&path) == ["first"] && window.request_close());

    let mut window = Driver::start(&sandbox, std::slice::from_ref(&path));
    window.add_mark("second");
    assert!(!window.request_close());
    window.wait_for_text("Save the changes to work.runlens?");
    window.click("Don't save");
    assert!(read_notes(&path) == ["first"] && window.request_close());
    window.exit();
    Driver::start(&sandbox, &[]).wait_for_texts(&["Mark second", "Modified", "work.runlens"]);
}

#[test]
fn closing_all_or_opening_a_workspace_prompts() {
    let sandbox = sandbox();
    let (mut window, path) = create_saved_window(&sandbox);
    std::fs::copy(&path, sandbox.path("other.runlens")).unwrap();
    window.add_mark("first");
    window.press_with(Modifiers::COMMAND, Key::L);
    window.enter(&sandbox.path("other.runlens").display().to_string());
    window.wait_for_texts(&[PROMPT, "Mark first"]);
    window.press(Key::Enter);
    window.wait_until_idle();
    assert_eq!(read_notes(&path), ["first"]);
    assert!(window.has_text("other.runlens") && !window.has_text("Mark first"));

    window.add_mark("second");
    window.command("Close all runs");
    window.wait_for_text(PROMPT);
    window.click("Don't save");
    window.wait_until_idle();
    window.click("prodcons");
    window.wait_for_texts(&["Mark second", "Modified"]);
}

#[test]
fn failed_save_keeps_the_window_open() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.add_mark("first");
    assert!(!window.request_close());
    window.click("Save…");
    window.wait_for_text("Save as");
    window.enter(&sandbox.path("missing/work.runlens").display().to_string());
    window.wait_for_texts(&["missing/work.runlens: ", "Modified"]);
    assert!(!window.request_close());
}

#[test]
fn save_asks_after_another_window_has_saved() {
    let sandbox = sandbox();
    let (mut first, path) = create_saved_window(&sandbox);
    let mut second = Driver::start(&sandbox, std::slice::from_ref(&path));
    first.add_mark("first");
    second.add_mark("second");
    first.press_with(Modifiers::COMMAND, Key::S);
    second.press_with(Modifiers::COMMAND, Key::S);
    second.wait_for_text("work.runlens has changed on disk");
    second.click("Cancel");
    assert_eq!(read_notes(&path), ["first"]);

    // The question also follows the prompt on quit, and survives a restart.
    second.exit();
    let sessions = list_sessions(&sandbox).into_iter();
    let session = Vec::from_iter(sessions.filter(|session| read_notes(session) == ["second"]));
    let mut second = Driver::start(&sandbox, &session);
    assert!(!second.request_close());
    second.click("Save");
    second.click("Overwrite");
    assert!(read_notes(&path) == ["second"] && second.request_close());

    first.press_with(Modifiers::COMMAND, Key::S);
    first.click("Save as…");
    first.save_as(&sandbox.path("copy.runlens"));
    assert_eq!(read_notes(&sandbox.path("copy.runlens")), ["first"]);
    assert_eq!(read_notes(&path), ["second"]);
}

#[test]
fn save_asks_only_if_the_content_on_disk_differs() {
    let sandbox = sandbox();
    let (mut window, path) = create_saved_window(&sandbox);
    std::fs::write(&path, std::fs::read(&path).unwrap()).unwrap();
    window.add_mark("first");
    window.press_with(Modifiers::COMMAND, Key::S);
    assert_eq!(read_notes(&path), ["first"]);

    // The edit keeps the size and the modification time.
    let modified_time = path.metadata().unwrap().modified().unwrap();
    let edited = std::fs::read_to_string(&path).unwrap().replace("\"first\"", "\"other\"");
    std::fs::write(&path, edited).unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().set_modified(modified_time).unwrap();
    window.press_with(Modifiers::COMMAND, Key::S);
    window.click("Reload");
    window.wait_until_idle();
    assert!(window.has_text("Mark other") && !window.has_text("Modified"));
}

#[test]
fn unsaved_session_stays_reachable_after_many_later_ones() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.press(Key::F2);
    window.enter("unsaved");
    window.add_mark("first");
    // Closing the run leaves nothing to ask about.
    window.press_with(Modifiers::COMMAND, Key::W);
    assert!(window.request_close());
    window.exit();

    let mut sessions = list_sessions(&sandbox).into_iter();
    let unsaved = sessions.find(|session| read_notes(session) == ["first"]).unwrap();
    let mut later = Workspace::read(&unsaved).unwrap();
    later.view.modified = false;
    later.runs[0].look.marks.clear();
    for index in 10..40 {
        later.runs[0].look.given_name = Some(format!("later {index}"));
        later.write(&sandbox.path(&format!("sessions/9{index}.runlens"))).unwrap();
    }
    let mut window = Driver::start(&sandbox, &[sample("prodcons")]);
    window.command("Start page");
    window.click("Show all 21 sessions");
    window.harness.get_by_label("unsaved").scroll_to_me();
    window.harness.run();
    window.click("unsaved");
    window.wait_for_text("Mark first");
}

#[test]
fn failed_session_write_is_retried_while_idle_and_at_exit() {
    for waits_for_retry in [true, false] {
        let sandbox = sandbox();
        let blocking_file = sandbox.write("sessions", "not a directory");
        let mut window = with_trace(&sandbox);
        window.add_mark("first");
        window.wait_for_text("The session cannot be written");
        assert!(!window.request_close());
        window.wait_for_text("they are lost");
        window.click("Cancel");
        std::fs::remove_file(blocking_file).unwrap();
        if waits_for_retry {
            wait_until("the session is written", || {
                window.harness.step();
                !list_sessions(&sandbox).is_empty()
            });
        } else {
            window.exit();
        }
        Driver::start(&sandbox, &[]).wait_for_text("Mark first");
    }
}

#[cfg(unix)]
#[test]
fn sessions_and_settings_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = sandbox();
    let assert_private = || {
        let mut files = list_sessions(&sandbox);
        assert!(!files.is_empty());
        files.push(sandbox.path("settings.json"));
        let get_mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        files.iter().for_each(|file| assert_eq!(get_mode(file), 0o600, "{}", file.display()));
        assert_eq!(get_mode(&sandbox.path("sessions")), 0o700);
    };
    with_trace(&sandbox).exit();
    assert_private();
    sandbox.shell("chmod -R go+rX sessions settings.json").assert_success();
    Driver::start(&sandbox, &[]).exit();
    assert_private();
}
