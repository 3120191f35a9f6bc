//! XML analyses and critical paths, by point and click.

use crate::{Driver, sandbox};
use runlens_test_support::{analyses, fixture_path, kernel_sample};

#[test]
fn dropped_analysis_adds_views_and_reruns_on_save() {
    let sandbox = sandbox();
    let text = std::fs::read_to_string(analyses::example()).unwrap();
    let mut window = Driver::start(&sandbox, &[kernel_sample("pipeline")]);
    window.drop_file(sandbox.write("a.xml", &text));
    window.wait_for_texts(&[
        "Preempted threads tab",
        "Preempted at once tab",
        "Segments tab",
        "Attributes tab",
        "Waiting",
    ]);

    sandbox.write("a.xml", text.replace("<head><label", "<head><lable"));
    window.wait_for_text("a.xml:5: `<lable>` cannot stand here");
    sandbox.write("a.xml", text.replace("Preempted threads", "Pushed aside"));
    window.wait_for_text("Pushed aside tab");
    assert!(!window.has_text("cannot stand here"));
}

#[test]
fn state_browser_shows_values_at_clicked_time() {
    let sandbox = sandbox();
    let switch = |time, from, to| {
        format!(
            "t-{from} [000] 0.{time}: sched_switch: prev_comm=t prev_pid={from} prev_prio=1 prev_state=R ==> next_comm=t next_pid={to} next_prio=1\n"
        )
    };
    let trace = sandbox.write("t.txt", switch(1, 7, 8) + &switch(2, 8, 9) + &switch(3, 9, 7));
    let mut window = Driver::start(&sandbox, &[analyses::threads(), trace]);
    window.click("Attributes tab");
    window.wait_for_text("At the end");
    egui_kittest::kittest::Queryable::get_all_by_label(&window.harness, "CPUs")
        .last()
        .unwrap()
        .click();
    window.wait_for_text("CPUs/0 = 7");
    let tracks = window.rect("Timeline tracks");
    window.click_at(tracks.lerp_inside([0.5, 0.9]));
    window.wait_for_text("CPUs/0 = 8");
    window.click_at(tracks.lerp_inside([0.8, 0.9]));
    window.wait_for_text("CPUs/0 = 9");
}

#[test]
fn context_menu_shows_critical_path_in_compared_runs() {
    let sandbox = sandbox();
    let mut window =
        Driver::start(&sandbox, &["tracefs/base.txt.gz", "tracefs/lock.txt.gz"].map(fixture_path));
    let thread = window
        .texts()
        .into_iter()
        .find(|text| text.starts_with("planted ") && !text.contains('|'))
        .unwrap();
    window.right_click(&thread);
    window.click("Show its critical path");
    window.wait_until_idle();
    window.wait_for_texts(&[
        &format!("Critical path of {thread}"),
        &format!("→ {thread}"),
        "Critical path tab",
    ]);
    window.command("Compare");
    window.wait_for_text("On the critical path of lock.txt.gz");
}

#[test]
fn analysis_without_run_shows_instructions() {
    let mut window = Driver::start(&sandbox(), &[analyses::example()]);
    window.wait_for_text("Open the run first");
}
