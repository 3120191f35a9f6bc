//! Tables, pictures and reports from the window.

use crate::{Driver, sandbox};
use runlens_test_support::fixture_path;

#[test]
fn table_and_timeline_exports_match_view() {
    let sandbox = sandbox();
    let switch = |time: u32, from: (&str, u32), to: (&str, u32)| {
        format!(
            "x-{1} [000] d... 1.{time:06}: sched_switch: prev_comm={0} prev_pid={1} prev_prio=120 prev_state=S ==> next_comm={2} next_pid={3} next_prio=120\n",
            from.0, from.1, to.0, to.1
        )
    };
    let (a, b) = (("=cmd()", 7), ("<script>", 8));
    let trace =
        sandbox.write("trace.txt", [switch(0, a, b), switch(10, b, a), switch(30, a, b)].concat());
    let mut window = Driver::start(&sandbox, std::slice::from_ref(&trace));
    let read = |name: &str| std::fs::read(sandbox.path(name)).unwrap();
    window.click("Threads tab");
    window.click("Filter rows");
    window.enter("cmd");
    window.click("Export the table as shown…");
    window.click("CSV…");
    window.save_as(&sandbox.path("threads.csv"));
    let csv = String::from_utf8(read("threads.csv")).unwrap();
    assert!(csv.lines().count() == 2 && csv.contains(",'=cmd(),"), "{csv}");

    for (format, name) in [("SVG…", "picture.svg"), ("PNG…", "picture.png")] {
        window.right_click("Timeline tab");
        window.click("Export…");
        window.click(format);
        window.save_as(&sandbox.path(name));
    }
    let svg = String::from_utf8(read("picture.svg")).unwrap();
    assert!(
        svg.contains(">&lt;script&gt; 8</text>")
            && svg.contains(">10 µs</text>")
            && !svg.contains("Find a track"),
        "{svg}"
    );
    assert!(read("picture.png").starts_with(b"\x89PNG") && read("picture.png").len() > 10_000);

    let before = read("trace.txt");
    window.command("Export Threads");
    window.click("JSON…");
    window.wait_for_text("Save as");
    (0..2).for_each(|_| window.enter(&trace.display().to_string()));
    window.wait_for_text("is an input");
    assert_eq!(read("trace.txt"), before);
}

#[test]
fn comparison_export_matches_command_line() {
    let (sandbox, names) = (sandbox(), ["perf/base", "perf/crowd"]);
    let mut window = crate::comparing::compared(&sandbox, &names);
    window.command("Export the comparison");
    window.click("HTML…");
    window.save_as(&sandbox.path("report.html"));
    let printed = runlens_test_support::CommandOutput::capture(
        sandbox.command().args(["compare", "--format", "html"]).args(names.map(fixture_path)),
    );
    assert_eq!(
        std::fs::read_to_string(sandbox.path("report.html")).unwrap(),
        printed.assert_success()
    );
}

#[test]
fn panel_exports_contain_no_absolute_paths() {
    let sandbox = sandbox().with_plugin("scripted");
    // The path is too long for one line of a panel.
    let directory = "customer project/".repeat(12);
    let script = format!("metric {} 1\ngrow", sandbox.path("build/bin/program").display());
    let input = sandbox.script(&format!("{directory}input"), &script);
    let mut window = Driver::start(&sandbox, std::slice::from_ref(&input));
    window.wait_for_text(&input.display().to_string());
    window.command("Export Summary");
    window.click("SVG…");
    window.save_as(&sandbox.path("summary.svg"));
    let svg = std::fs::read_to_string(sandbox.path("summary.svg")).unwrap();
    assert!(svg.contains(">input: it kept changing") && !svg.contains("customer"), "{svg}");

    window.command("Export Metrics");
    window.click("CSV…");
    window.save_as(&sandbox.path("metrics.csv"));
    let csv = std::fs::read_to_string(sandbox.path("metrics.csv")).unwrap();
    assert!(csv.contains("\nbin/program,"), "{csv}");
}
