//! The plugin manager, and plugins that change while the window is open.

use crate::{Driver, sandbox};
use runlens_test_support::fixture_path;

const PLAIN: &str = "tests/plugins/plain.c";

#[test]
fn plugin_manager_confirms_install_toggles_and_removes() {
    let sandbox = sandbox();
    let library = sandbox.compile("examples/long-spans/long_spans.c", "new", &[]);
    sandbox.compile(PLAIN, "plugins/old", &["-DVERSION=99"]);
    let installed =
        sandbox.path("plugins/long-spans").with_extension(std::env::consts::DLL_EXTENSION);
    let mut window =
        Driver::start(&sandbox, &[fixture_path("tracefs/sleep.txt.gz"), library.clone()]);
    window.wait_for_text("It runs with your rights");
    window.click("Cancel");
    window.wait_until_idle();
    assert!(!installed.exists());

    window.command("Plugins");
    window.wait_for_texts(&["has ABI version 99", "Kernel traces", "Reads kernel traces"]);
    window.click("Install a plugin…");
    window.wait_for_text("Choose a plugin's library");
    window.enter(&library.display().to_string());
    window.click("Install");
    window.wait_until_idle();
    window.wait_for_text("long-spans 1.0");
    window.click("Done");
    window.click("Run");
    window.click("Analyse: Long spans");
    window.wait_until_idle();
    window.click("Filter rows");
    window.enter("sleeping in");
    window.wait_for_texts(&["Shortest span", "sleeping in clock_nanosleep | 200 |"]);

    window.command("Plugins");
    window.click("Enable Long spans");
    window.wait_until_idle();
    assert!(!window.has_text("long-spans 1.0"));
    window.click(&format!("Remove {}", installed.file_name().unwrap().display()));
    window.click("Delete");
    window.wait_until_idle();
    assert!(!installed.exists() && library.exists());
}

#[test]
fn rebuilt_plugin_reimports_run() {
    let sandbox = sandbox();
    let source = std::fs::read_to_string(runlens_test_support::repository().join(PLAIN)).unwrap();
    let build = |text: &str| {
        let source = sandbox.write("own.c", source.replace("hello from C", text));
        sandbox.compile(source.to_str().unwrap(), "own", &[])
    };
    sandbox
        .run_with(["plugins".into(), "install".into(), "--link".into(), build("the first build")])
        .assert_success();
    let mut window = Driver::start(&sandbox, &[sandbox.write("input", "anything")]);
    window.wait_for_text("the first build");
    build("the second build");
    window.wait_for_text("the second build");
}

#[test]
fn ambiguous_file_reopens_with_alternative_plugin() {
    let sandbox = sandbox();
    sandbox.compile(PLAIN, "plugins/plain", &["-DSCORE=\"99\""]);
    let mut window = Driver::start(&sandbox, &[fixture_path("tracefs/base.txt.gz")]);
    window.wait_for_text("hello from C");
    window.click("Open with Kernel traces");
    window.wait_until_idle();
    window.wait_for_text("Timeline tracks");
}
