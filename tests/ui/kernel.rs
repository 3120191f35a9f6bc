//! The panels of kernel traces, and how they lead to each other.

use crate::{Driver, sandbox};
use egui::{Key, pos2};
use runlens_test_support::kernel_sample;

#[test]
fn latency_click_selects_maximum_and_waker() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[kernel_sample("pipeline")]);
    window.click("Wakeup latency tab");
    window.wait_for_text("118 in all · median 15.00 µs");
    window.click("Worst: 3.609 ms");
    window.wait_for_texts(&["Latency: 3609000 ns", "Thread: consumer 6438"]);
    // It now fills the middle half of the timeline.
    let at =
        pos2(window.rect("Timeline tracks").center().x, window.rect("consumer 6438").center().y);
    window.click_at(at);
    window.wait_for_texts(&[
        "State: Waiting for a core",
        "Duration: 3609000 ns",
        "Woken by: producer 6437",
    ]);
    window.press(Key::OpenBracket);
    window.wait_for_texts(&["State: In the kernel", "Detail: write"]);
}

#[test]
fn event_search_matches_fields_and_links_to_timeline() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[kernel_sample("pipeline")]);
    window.click("Filter rows");
    window.enter("name=sched_switch, next_pid=15, prev_state=R");
    let row = window.wait_for_text("next_comm=rcu_preempt");
    let time = row.split(" | ").next().unwrap().to_owned();
    let rows = window.rect("Rows");
    window.click_at(rows.left_top() + egui::vec2(30.0, 8.0));
    window.wait_for_texts(&[&format!("Time: {time} ns"), "next_comm: rcu_preempt"]);

    window.click("Filter rows");
    window.enter(" ");
    let tracks = window.rect("Timeline tracks");
    let at = pos2(tracks.lerp_inside([0.8, 0.0]).x, window.rect("CPU 1").center().y);
    window.click_at(at);
    let start = window.wait_for_text("Start: ").replace("Start: ", "").replace(" ns", "");
    window.wait_for_text(&format!("{start} | 1 | "));
}

#[test]
fn range_shows_thread_time_per_cpu() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[kernel_sample("noisy-neighbour")]);
    window.click("By both");
    window.wait_for_text("guest: server 410 | guest: CPU 0 | 38.54 ms");
    window.wait_for_text("guest: server 410 | host: physical CPU 0 | 24.26 ms");
    let tracks = window.rect("Timeline tracks");
    window.drag(tracks.lerp_inside([0.02, 0.9]), tracks.lerp_inside([0.1, 0.9]));
    window.wait_for_text("host: CPU 0/KVM 2101 | host: CPU 0 | ");
    assert!(
        !window.has_text("host: batch job 3300 | host: CPU 0 | "),
        "the batch job starts later"
    );
}

#[test]
fn host_and_guest_merge_without_unrelated_trace() {
    let sandbox = sandbox();
    let [host, guest] =
        ["host.xml.gz", "guest.xml.gz"].map(|name| kernel_sample("noisy-neighbour").join(name));
    let mut window = Driver::start(&sandbox, &[host, kernel_sample("pipeline"), guest]);
    window.wait_until_idle();
    window.wait_for_texts(&[
        "host.xml.gz + guest.xml.gz",
        "Thread 410 (server) of guest seemed to run for 38.54 ms",
        "pipeline",
    ]);
}

#[test]
fn empty_timeline_shows_reason() {
    let sandbox = sandbox();
    let mut window =
        Driver::start(&sandbox, &[sandbox.write("t.txt", "a-1 [000] 1.5: my_event: size=3\n")]);
    window.wait_for_texts(&[
        "The trace has no sched_switch events",
        "1500000000 | 0 | no | a 1 | my_event | size=3",
    ]);
}
