//! The real window under Xvfb, driven with xdotool. Needs the corpus, and xclip and ImageMagick.
//! All checks are on the real window, and none on its twin.

#[path = "../ui/driver.rs"]
mod driver;
mod screen;

use driver::Driver;
use runlens_run::workspace::Workspace;
use runlens_test_support::{Sandbox, corpus, repository, wait_until};
use screen::Screen;
use std::time::Duration;

#[test]
fn duplicated_trace_compares_with_eight_cores() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let trace = corpus("drmemtrace").join("upstream/threadsig-aarch64-v5").display().to_string();
    let mut headless_driver = Driver::start(&sandbox, &[]);
    let screen = Screen::start(&sandbox, sandbox.command());

    assert_eq!(screen.executable(), sandbox.executable);
    // There is no file dialog service here, so the window has to bring its own dialog.
    screen.click(&mut headless_driver, "Open folder…");
    headless_driver.wait_for_text("Open a file or folder");
    headless_driver.wait_until_idle();
    screen.enter(&mut headless_driver, &trace);
    let tracks = headless_driver.rect("Timeline tracks");
    let row_of = |headless_driver: &mut Driver, name: &str| {
        tracks
            .with_min_y(headless_driver.rect(name).top())
            .with_max_y(headless_driver.rect(name).bottom())
    };
    let core = row_of(&mut headless_driver, "Core 3");
    screen.save("run");
    assert!(screen.measure_colored_fraction(core) > 0.6, "four cores are busy throughout");

    screen.click(&mut headless_driver, "Duplicate");
    screen.click(&mut headless_driver, "Cores");
    screen.enter(&mut headless_driver, "8");
    screen.click(&mut headless_driver, "Compare");
    headless_driver.wait_until_idle();
    screen.save("comparison");
    let (early, late) = row_of(&mut headless_driver, "Core 7").split_left_right_at_fraction(0.35);
    assert!(screen.measure_colored_fraction(early) > 0.6, "the eighth core works from the start");
    assert!(screen.measure_colored_fraction(late) < 0.15, "on the shared axis, it is done early");

    screen.click(&mut headless_driver, "Copy the table as shown, up to a million rows");
    let expected = sandbox
        .run_with(["compare", &trace, &trace, "--set=2:cores=8", "--format=tsv"])
        .assert_success();
    assert!(expected.contains("\ncores\t\t\t4\t8\t4\t2\n"));
    wait_until("the clipboard holds the comparison", || screen.clipboard() == expected);

    screen.rest();
    let switches = screen.context_switches();
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(screen.context_switches(), switches, "an idle window never wakes");
}

#[test]
fn host_and_guest_show_steal_time() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let directory = corpus("trace-compass").join("xml/vm").display().to_string();
    let (mut headless_driver, screen) =
        (Driver::start(&sandbox, &[]), Screen::start(&sandbox, sandbox.command()));
    screen.click(&mut headless_driver, "Open folder…");
    headless_driver.wait_for_text("Open a file or folder");
    headless_driver.wait_until_idle();
    screen.enter(&mut headless_driver, &directory);
    headless_driver.wait_for_text(
        "Thread 130 (any) of guest seemed to run for 190 ns but really ran for 100 ns",
    );
    screen.save("guest");

    // The thread waits from 75 ns to 175, at half the height of its stolen time from 300 ns to 350.
    let (tracks, name) =
        (headless_driver.rect("Timeline tracks"), headless_driver.rect("guest: any 130"));
    let upper_half = |from: f32, to: f32| {
        let x = |time: f32| tracks.left() + tracks.width() * time / 380.0;
        egui::Rect::from_x_y_ranges(x(from)..=x(to), name.top() + 7.0..=name.center().y - 1.0)
    };
    assert!(screen.measure_colored_fraction(upper_half(305.0, 345.0)) > 0.9);
    assert!(screen.measure_colored_fraction(upper_half(80.0, 170.0)) < 0.1);

    screen.click(&mut headless_driver, "Copy the table as shown, up to a million rows");
    wait_until("the clipboard holds the threads", || {
        screen.clipboard().contains("\nguest\t130\tany\t190\t100\t40\t50\t")
    });
}

#[test]
fn kill_during_save_preserves_workspace() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let file = sandbox.write("project/work.runlens", "");
    let workspace = Workspace::read(&repository().join("tests/workspaces/format-1.runlens"));
    workspace.unwrap().write(&file).unwrap();
    let saved = std::fs::read(&file).unwrap();
    for bytes in [0, saved.len() / 2, saved.len() * 9 / 10] {
        let mut command = sandbox.command();
        command.arg(&file);
        let screen = Screen::start(&sandbox, command);
        screen.rest();
        screen.press_and_wait_for_kill("ctrl+s", bytes);
        let mut entries = file.with_file_name("").read_dir().unwrap().flatten();
        let is_temporary_file =
            |entry: std::fs::DirEntry| entry.metadata().unwrap().len() == bytes as u64;
        assert!(entries.any(is_temporary_file), "it died {bytes} bytes into the save");
        assert_eq!(std::fs::read(&file).unwrap(), saved);
    }
}

#[test]
fn quit_with_an_unsaved_mark_waits_for_the_save() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let mut headless_driver = Driver::start(&sandbox, &["sample:workers".into()]);
    let mut command = sandbox.command();
    command.arg("sample:workers");
    let screen = Screen::start(&sandbox, command);
    screen.rest();
    assert_eq!(screen.get_title(), "RunLens");
    screen.click(&mut headless_driver, "Timeline tracks");
    ["shift+m", "Return", "ctrl+q"].into_iter().for_each(|keys| screen.press(keys));
    screen.save("unsaved");
    assert_eq!(screen.get_title(), "*Untitled - RunLens");

    screen.press("Return");
    let path = sandbox.path("work.runlens");
    screen.type_text(&path.display().to_string());
    screen.press_and_wait_for_exit("Return");
    assert_eq!(Workspace::read(&path).unwrap().runs[0].look.marks.len(), 1);
}
