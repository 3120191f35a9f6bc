//! The tutorial and the examples, built outside the workspace as their readers would.

use runlens_test_support::{CommandOutput, Sandbox, fixture_path, repository};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_runlens"))
}

/// The projects share one, so that their libraries are compiled once.
fn target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("authors")
}

/// Lints the project in the sandbox, with the workspace's versions of its libraries, and builds it.
fn build(sandbox: &Sandbox) {
    for file in ["Cargo.lock", "rustfmt.toml"] {
        std::fs::copy(repository().join(file), sandbox.path(file)).unwrap();
    }
    for arguments in ["fmt --check", "clippy -- -D warnings", "build"] {
        let mut cargo = Command::new(env!("CARGO"));
        CommandOutput::capture(
            cargo
                .args(arguments.split(' '))
                .current_dir(sandbox.path(""))
                .env("CARGO_TARGET_DIR", target()),
        )
        .assert_success();
    }
}

fn rows(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    serde_json::from_value(sandbox.run(&format!("table {arguments} --format json")).json()).unwrap()
}

#[test]
fn tutorial_steps_succeed() {
    let (sandbox, page) = (sandbox(), include_str!("../../docs/plugins.md"));
    let block = |language: &str| {
        page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    assert!(block("rust").lines().count() < 60 && !block("rust").contains("unsafe"));
    sandbox.write("old.steps", block("text"));
    sandbox.write("Cargo.toml", block("toml").replace("RUNLENS", repository().to_str().unwrap()));
    sandbox.write("src/lib.rs", block("rust"));
    build(&sandbox);
    std::os::unix::fs::symlink(target(), sandbox.path("target")).unwrap();
    let printed = sandbox.shell(block("sh")).assert_success();
    assert!(
        printed.contains("No fault was found")
            && printed.contains("new.steps is 50.0% slower than old.steps"),
        "{printed}"
    );
}

#[test]
fn chrome_importer_reads_all_formats_and_feeds_c_analysis() {
    let (sandbox, example) = (sandbox(), repository().join("examples/chrome-trace"));
    sandbox.copy(&example.join("src"), "src");
    let manifest = std::fs::read_to_string(example.join("Cargo.toml")).unwrap();
    sandbox.write("Cargo.toml", manifest.replace("../..", repository().to_str().unwrap()));
    build(&sandbox);
    let libraries = [
        target().join("debug/libchrome_trace.so"),
        sandbox.compile("examples/long-spans/long_spans.c", "long", &[]),
    ];

    let events = r#"
        {"ph": "E", "pid": 1, "tid": 2, "ts": 1700000000000009.5},
        {"ph": "B", "pid": 1, "tid": 2, "ts": 1700000000000001.001, "name": "outer"},
        {"ph": "X", "pid": 1, "tid": 2, "ts": "1700000000000002", "dur": 3e0, "name": "inner", "args": {"n": 1}},
        {"ph": "b", "pid": 1, "tid": 2, "ts": 1700000000000003, "name": "fetch", "cat": "net", "id": "0x1"},
        {"ph": "e", "pid": 1, "tid": "io", "ts": 1700000000000007, "name": "fetch", "cat": "net", "id": "0x1"},
        {"ph": "s", "pid": 1, "tid": 2, "ts": 1700000000000004, "id": 5},
        {"ph": "f", "pid": 1, "tid": "io", "ts": 1700000000000006, "id": 5},
        {"ph": "C", "pid": 1, "ts": 1700000000000004, "name": "heap", "args": {"used": 7}},
        {"ph": "i", "pid": 1, "tid": 2, "ts": 1700000000000011, "name": "done"},
        {"ph": "B", "pid": 1, "tid": "io", "ts": 1700000000000010, "name": "open"},
        {"ph": "M", "pid": 1, "tid": 2, "name": "thread_name", "args": {"name": "main"}}"#;
    let forms = [
        format!("[{events}]"),
        format!("[{events},\n"),
        format!("[{events},]"),
        format!("\u{feff}{{\"a\": [1], \"traceEvents\": [{events}]}}"),
    ];
    sandbox.write("trace", &forms[0]);
    for library in libraries {
        let [check, install] =
            ["check", "install"].map(|verb| vec!["plugins".into(), verb.into(), library.clone()]);
        assert!(
            sandbox
                .run_with(check.into_iter().chain(["trace".into()]))
                .assert_success()
                .ends_with("No fault was found\n")
        );
        sandbox.run_with(install).assert_success();
    }
    for form in forms {
        sandbox.write("trace", form);
        let mut spans: Vec<_> = rows(&sandbox, "spans trace")
            .iter()
            .map(|row| {
                (
                    row["label"].as_str().unwrap().to_owned(),
                    row["end"].as_i64().unwrap() - row["start"].as_i64().unwrap(),
                )
            })
            .collect();
        spans.sort();
        assert_eq!(
            json!(spans),
            json!([["fetch", 4000], ["inner", 3000], ["open", 1000], ["outer", 8499]])
        );
    }
    assert_eq!(
        ["flows", "counters", "events"]
            .map(|table| rows(&sandbox, &format!("{table} trace")).len()),
        [1; 3]
    );
    assert_eq!(rows(&sandbox, "tracks trace")[1]["name"], "main 2");
    let long = rows(&sandbox, "long_spans trace --analysis long-spans --set least=4000");
    assert_eq!(
        long,
        [
            json!({"label": "outer", "count": 1, "time": 8499}),
            json!({"label": "fetch", "count": 1, "time": 4000})
        ]
    );
    sandbox.write("trace", format!("[{}", &events[..events.len() - 20]));
    sandbox.run("table spans trace").assert_status(3, &["ends in the middle of an event"]);

    sandbox.write("kernel", std::fs::read(fixture_path("tracefs/sleep.txt.gz")).unwrap());
    let long = rows(&sandbox, "long_spans kernel --analysis long-spans --set least=1500000");
    assert!(
        long.iter().any(|row| row["label"] == "sleeping in clock_nanosleep" && row["count"] == 200),
        "{long:?}"
    );
}
