//! Loading, installing and removing real shared libraries.

use crate::{metric, sandbox, scripted, with_trace};
use runlens_test_support::{Sandbox, example_library, fixture_path, gem5_sample, kernel_sample};
use std::env::consts::DLL_SUFFIX;

fn compile(sandbox: &Sandbox, name: &str, flags: &[&str]) {
    sandbox.compile("tests/plugins/plain.c", &format!("plugins/{name}"), flags);
}

#[test]
fn c_plugin_produces_table() {
    let sandbox = sandbox();
    compile(&sandbox, "plain", &[]);
    sandbox.write("input", "anything");
    let finished = sandbox
        .run("table answers input --format csv")
        .assert_status(0, &["plugin plain-c printed: hello from C"]);
    assert_eq!(finished.stdout, "answer\n42\n-7\n");
}

/// Neither the plugin nor the header beside it may ever change.
#[test]
fn version_1_plugin_runs_all_job_kinds() {
    let sandbox = sandbox();
    let library = sandbox.compile("tests/plugins/version-1/frozen.c", "plugins/frozen", &[]);
    sandbox.write("in.frozen", "");
    sandbox.run(&format!("plugins check {} in.frozen", library.display())).assert_success();
    let table = |words: &str| sandbox.run(&format!("table {words} --format csv")).assert_success();
    assert_eq!(table("spans in.frozen"), "track,start,end,label,state\n0,10,40,CPU 0,running\n");
    assert_eq!(table("metrics in.frozen --set factor=3"), "name,value\nlength,90\n");
    assert_eq!(table("metrics sample:cold"), "name,value\nlength,60\n");
    assert!(
        sandbox
            .run("compare in.frozen in.frozen --set 2:factor=4")
            .assert_success()
            .contains("slower")
    );
    sandbox.run("export ice in.frozen -o out.txt").assert_success();
    assert_eq!(std::fs::read_to_string(sandbox.path("out.txt")).unwrap(), "ice");
    sandbox
        .run("report in.frozen --set factor=0")
        .assert_status(1, &["plugin frozen: it has melted"]);
}

#[test]
fn unloadable_libraries_are_reported_and_skipped() {
    let sandbox = with_trace(sandbox());
    compile(&sandbox, "newer", &["-DVERSION=99"]);
    compile(&sandbox, "crashing", &["-DCRASH"]);
    compile(&sandbox, "hanging", &["-DHANG"]);
    compile(&sandbox, "foreign", &["-Drunlens_plugin=something_else"]);
    sandbox.write(&format!("plugins/text{DLL_SUFFIX}"), "no library");
    let reasons = [
        ("newer", "has ABI version 99, and this RunLens needs 1"),
        ("crashing", "crashed"),
        ("hanging", "hung"),
        ("foreign", "is no RunLens plugin"),
        ("text", "could not be loaded: "),
    ]
    .map(|(name, reason)| format!("{name}{DLL_SUFFIX}: {reason}"));
    let finished =
        sandbox.run("report trace").assert_status(0, &reasons.each_ref().map(String::as_str));
    assert!(finished.stdout.contains("1949379 instructions"));
}

#[test]
fn library_overrides_bundled_plugin_with_same_id() {
    let loaded = sandbox()
        .with_plugin("schedule_sim")
        .with_plugin("trace_compass")
        .with_plugin("pmu_diff")
        .with_plugin("gem5_streamline")
        .with_plugin("profile_compare");
    let [linked, loaded] = [sandbox(), loaded].map(with_trace);
    let kernel_report = |sandbox: &Sandbox| {
        sandbox.run_with(["report".into(), kernel_sample("noisy-neighbour")]).assert_success()
    };
    assert_eq!(kernel_report(&linked), kernel_report(&loaded));
    let comparisons =
        [[fixture_path("perf/base"), fixture_path("perf/faults")], [gem5_sample(), gem5_sample()]];
    for paths in comparisons {
        let [a, b] = [&linked, &loaded].map(|sandbox| {
            sandbox
                .run_with(["compare".into(), "--format=json".into()].iter().chain(&paths))
                .assert_success()
        });
        assert!(a == b && a.len() > 1000);
    }
    assert!(linked.run("plugins").assert_success().contains("(bundled)"));
    assert!(!loaded.run("plugins list").assert_success().contains("(bundled)"));
    assert_eq!(
        linked.run("report trace --set cores=3").assert_success(),
        loaded.run("report trace --set cores=3").assert_success()
    );
}

#[test]
fn plugin_check_install_and_remove_succeed() {
    let sandbox = sandbox();
    std::fs::copy(
        example_library(&sandbox.executable, "scripted"),
        sandbox.path(&format!("new{DLL_SUFFIX}")),
    )
    .unwrap();
    sandbox.script("input", "metric a 1");
    // The library lies in the current folder, beside the data, and is not loaded from there.
    sandbox.run("report input").assert_status(1, &["no plugin recognises"]);
    let checked = sandbox.run(&format!("plugins check new{DLL_SUFFIX} input")).assert_success();
    assert!(
        checked.contains("confidence 100") && checked.contains("table metrics: 1 rows"),
        "{checked}"
    );
    sandbox.run("plugins install input").assert_status(1, &["could not be loaded"]);
    sandbox.run(&format!("plugins install new{DLL_SUFFIX}")).assert_success();
    assert_eq!(metric(&sandbox, "a", "input"), 1);
    sandbox.run("plugins remove scripted").assert_success();
    sandbox.run("report input").assert_status(1, &["no plugin recognises"]);
    sandbox.run("plugins remove schedule-sim").assert_status(2, &["bundled"]);
}

#[test]
fn analysis_reads_spans_of_another_plugin() {
    let sandbox = with_trace(scripted());
    let rows = sandbox.run("table busy trace --analysis busy --format json").json();
    let cores = rows
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["label"].as_str().unwrap().starts_with("Core "));
    assert_eq!(cores.map(|row| row["time"].as_i64().unwrap()).sum::<i64>(), 1_949_379);
    sandbox.script("input", "metric a 1");
    sandbox.run("table busy input").assert_status(2, &["needs the table `spans`"]);
}

#[test]
fn failed_export_preserves_existing_file() {
    let sandbox = scripted();
    sandbox.script("good", "metric a 1\nmetric b 2");
    sandbox.script("bad", "metric unexportable 1");
    sandbox.run("export names good -o out").assert_success();
    sandbox.run("export names bad -o out").assert_status(1, &["gave up halfway"]);
    assert_eq!(std::fs::read_to_string(sandbox.path("out")).unwrap(), "a\nb");
    sandbox.run("export names good -o good").assert_status(2, &["is an input"]);
    sandbox.run("export pdf good -o out").assert_status(2, &["Known here: apc, ini, names"]);
}

#[test]
fn plugin_check_reports_faults() {
    let sandbox = scripted();
    sandbox.script("input", "faulty");
    let library = example_library(&sandbox.executable, "scripted").display().to_string();
    let faults = [
        "`metrics.value` is `many` in row 0, and must be a number",
        "`events.name` has a label in row 0 that the table `strings` lacks",
        "the panel `p` needs the column `y`, which the table `events` lacks",
        "the panel `t` shows the table `nothing`, which was not written",
        "the duration is `wall`, but no metric",
        "scripted has 5 faults",
    ];
    sandbox.run_with(["plugins", "check", &library, "input"]).assert_status(1, &faults);
    compile(&sandbox, "plain", &["-DSCORE=\"0\""]);
    sandbox
        .run(&format!("plugins check plugins/plain{DLL_SUFFIX} input"))
        .assert_status(1, &["has no `name`", "its probe gives this file 0"]);
}

#[test]
fn bundled_plugins_pass_check() {
    let sandbox = with_trace(sandbox());
    let inputs = [
        ("schedule_sim", sandbox.path("trace")),
        ("trace_compass", kernel_sample("pipeline")),
        ("pmu_diff", fixture_path("perf/base/stat.txt")),
        ("gem5_streamline", gem5_sample()),
        ("profile_compare", fixture_path("perf/base/profile.txt.gz")),
    ];
    for (name, input) in inputs {
        let checked = sandbox.run_with([
            "plugins".into(),
            "check".into(),
            example_library(&sandbox.executable, name),
            input,
        ]);
        assert!(checked.assert_success().ends_with("No fault was found\n"));
    }
}

#[test]
fn slow_library_is_skipped_unless_no_other_matches() {
    for (flag, warning) in
        [("-DLOAD_SECONDS=3", "slow to load"), ("-DPROBE_SECONDS=3", "slow to probe")]
    {
        let sandbox = with_trace(sandbox());
        compile(&sandbox, "slow", &[flag]);
        sandbox.run("report trace").assert_status(0, &[warning]);
        sandbox.write("input", "anything");
        assert_eq!(
            sandbox.run("table answers input --format csv").assert_success(),
            "answer\n42\n-7\n"
        );
    }
}

#[test]
fn disabled_or_untrusted_library_is_not_loaded() {
    let sandbox = with_trace(sandbox());
    let (telltale, library) = (sandbox.path("loaded"), format!("trace/own{DLL_SUFFIX}"));
    let flag = format!("-DTELLTALE=\"{}\"", telltale.display());
    sandbox.compile("tests/plugins/plain.c", "trace/own", &[&flag]);
    let source = serde_json::json!({"plugin": sandbox.path(&library), "paths": [{"relative": library, "absolute": "/"}]});
    sandbox.write("w.runlens", serde_json::json!({"format": "runlens workspace", "version": 1, "runs": [{"source": source, "compared": true}]}).to_string());
    sandbox.run("report trace").assert_success();
    sandbox.run("report w.runlens").assert_status(2, &["there is no plugin"]);
    assert!(!telltale.exists());

    sandbox.run(&format!("plugins install {library}")).assert_success();
    sandbox.run("plugins disable plain-c").assert_success();
    std::fs::remove_file(&telltale).unwrap();
    assert!(
        sandbox.run("plugins --no-cache").assert_success().contains("plain-c.so is disabled")
            && !telltale.exists()
    );
    sandbox.run("plugins enable plain-c").assert_success();
    assert!(sandbox.run("plugins").assert_success().contains("plain-c 1"));
    sandbox.run("plugins disable schedule-sim").assert_success();
    sandbox.run("report trace --plugin schedule-sim").assert_status(2, &["there is no plugin"]);
}
