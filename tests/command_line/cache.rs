//! The store answers only when nothing has changed, and survives whatever is done to it.

use crate::{metric, sandbox, scripted, with_trace};
use runlens_test_support::{CommandOutput, Sandbox};
use std::fs::{self, File};
use std::path::PathBuf;

fn stored_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let children = |directory: PathBuf| {
        directory.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    children(sandbox.path("cache")).flat_map(children).flat_map(children).collect()
}

#[test]
fn job_reruns_only_on_cache_miss() {
    let sandbox = scripted();
    sandbox.script("input", "pid");
    let pid = |sandbox: &Sandbox, options: &str| {
        sandbox.run(&format!("table properties input {options}")).assert_success()
    };
    let first = pid(&sandbox, "");
    assert_ne!(pid(&sandbox, "--no-cache"), first);
    assert_ne!(pid(&sandbox, "--set then=nothing"), first);
    assert_eq!(pid(&sandbox, ""), first);
    assert_ne!(pid(&sandbox.with_plugin("scripted"), ""), first);
}

#[test]
fn cache_detects_change_with_same_size_and_mtime() {
    let sandbox = scripted();
    let path = sandbox.script("input", "metric a 1");
    let modified = path.metadata().unwrap().modified().unwrap();
    assert_eq!(metric(&sandbox, "a", "input"), 1);
    sandbox.script("input", "metric a 2");
    File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
    assert_eq!(metric(&sandbox, "a", "input"), 2);
}

#[test]
fn cache_tracks_plugin_discovered_files() {
    let sandbox = scripted();
    sandbox.script("input", "include more");
    for value in [1, 2] {
        sandbox.write("more", format!("metric a {value}"));
        assert_eq!(metric(&sandbox, "a", "input"), value);
    }
}

#[test]
fn cache_detects_removed_nested_thread_file() {
    let sandbox = sandbox();
    let directory = sandbox.copy(&runlens_test_support::sample("prodcons"), "app.dir/trace");
    assert_eq!(metric(&sandbox, "threads", "app.dir"), 13);
    fs::remove_file(directory.join("drmemtrace.prodcons.05306.1294.trace.zip")).unwrap();
    assert_eq!(metric(&sandbox, "threads", "app.dir"), 12);
}

#[test]
fn source_modified_during_read_is_reimported() {
    let sandbox = scripted();
    for ending in ["", "crash"] {
        sandbox.script("input", &format!("metric a 1\nrewrite metric a 2\n{ending}"));
        assert_eq!(metric(&sandbox, "a", "input"), 2);
    }
    sandbox.script("input", "metric a 1\ngrow");
    sandbox
        .run("table metrics input")
        .assert_status(0, &["input", "kept changing while it was read"]);
    sandbox.script("input", "grow\ncrash");
    sandbox
        .run("table metrics input")
        .assert_status(1, &["crashed", "input changed while it was read"]);
}

#[test]
fn cache_detects_corrupt_byte() {
    let (sandbox, mut random) = (sandbox(), fastrand::Rng::with_seed(1));
    sandbox.write("loop.csv", "cost\n111\n222\n333\n");
    let all = || {
        ["report loop.csv", "table spans loop.csv"].map(|words| sandbox.run(words).assert_success())
    };
    let expected = all();
    for file in stored_files(&sandbox) {
        let mut bytes = fs::read(&file).unwrap();
        let at = random.usize(..bytes.len());
        bytes[at] ^= 1;
        fs::write(&file, &bytes).unwrap();
        assert_eq!(all(), expected);
        assert_ne!(fs::read(&file).unwrap(), bytes, "{} was used", file.display());
    }
}

#[test]
fn cache_rebuilds_truncated_and_missing_files() {
    let sandbox = with_trace(sandbox());
    let report = sandbox.run("report trace").assert_success();
    for (index, file) in stored_files(&sandbox).into_iter().enumerate() {
        let bytes = fs::read(&file).unwrap();
        if index % 2 == 0 {
            fs::write(file, &bytes[..bytes.len() / 2])
        } else {
            fs::remove_file(file)
        }
        .unwrap();
        assert_eq!(sandbox.run("report trace").assert_status(0, &[]).stdout, report);
    }
}

#[test]
fn unwritable_cache_only_warns() {
    let sandbox = with_trace(sandbox());
    sandbox.write("cache", "a file is in the way");
    assert!(
        sandbox
            .run("report trace")
            .assert_status(0, &["cannot write to the cache"])
            .stdout
            .contains("13 threads")
    );
}

#[cfg(unix)]
#[test]
fn read_only_cache_only_warns() {
    use std::os::unix::{fs::MetadataExt, process::CommandExt};
    let sandbox = with_trace(sandbox());
    let report = sandbox.run("report trace").assert_success();
    fs::copy(&sandbox.executable, sandbox.path("runlens")).unwrap();
    let change_mode = |mode| {
        CommandOutput::capture(sandbox.create_command("chmod").args(["-R", mode, "."]))
            .assert_success()
    };
    change_mode("a=rX");
    let mut command = sandbox.create_command("./runlens");
    // Permissions do not bind the superuser.
    if sandbox.path("cache").metadata().unwrap().uid() == 0 {
        command.uid(65534);
    }
    let finished = CommandOutput::capture(command.args(["report", "trace"]));
    change_mode("u+w");
    assert_eq!(finished.assert_status(0, &["cannot write to the cache"]).stdout, report);
}

#[test]
fn concurrent_instances_share_cache_consistently() {
    let sandbox = with_trace(sandbox());
    let reports: Vec<_> = std::thread::scope(|scope| {
        let threads = [(); 6].map(|()| {
            scope.spawn(|| {
                CommandOutput::capture(sandbox.command().args(["report", "trace"])).assert_success()
            })
        });
        threads.map(|thread| thread.join().unwrap()).into()
    });
    assert!(reports.iter().all(|report| *report == reports[0] && report.contains("13 threads")));
}

/// A cache path close to `PATH_MAX` makes only the writes of longer file names fail, in the cache alone.
#[cfg(target_os = "linux")]
#[test]
fn write_failure_at_any_stage_falls_back_to_a_temporary_cache() {
    use runlens_test_support::kernel::{Format, Schedule};
    let sandbox = sandbox();
    Schedule { switches: 100, cpus: 2, threads: 3, is_mixed: true }
        .write(Format::Ftrace, &sandbox.path("t.txt"));
    let expected = sandbox.run("report t.txt").assert_success();
    fs::create_dir(sandbox.path("tmp")).unwrap();
    for (stage, available_length) in
        [("staging", 5), ("request", 20), ("commit", 30), ("index", 34)]
    {
        let length = 4095 - "/runlens-store-1".len() - available_length;
        let mut cache = sandbox.path(stage).display().to_string();
        while cache.len() + 200 < length {
            cache += &format!("/{}", "d".repeat(99));
        }
        cache += &format!("/{}", "d".repeat(length - cache.len() - 1));
        let mut command = sandbox.command();
        command.env("RUNLENS_CACHE_DIR", cache).env("TMPDIR", sandbox.path("tmp"));
        let finished = CommandOutput::capture(command.args(["report", "t.txt"]))
            .assert_status(0, &["cannot write to the cache", "temporary cache"]);
        assert_eq!(finished.stdout, expected, "{stage}");
        assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0, "{stage}");
    }
}

#[cfg(unix)]
#[test]
fn cache_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = with_trace(sandbox());
    sandbox.shell("mkdir -m 755 cache; umask 0; runlens report trace").assert_success();
    let store = sandbox.path("cache/runlens-store-1").metadata().unwrap();
    assert_eq!(store.permissions().mode() & 0o777, 0o700);
}

#[cfg(target_os = "linux")]
#[test]
fn log_explains_cache_misses_and_job_durations() {
    let sandbox = crate::sandbox();
    let log_path = sandbox.path("state/runlens/runlens.log");
    let write_input = |seconds| {
        sandbox.write("stat.txt", runlens_test_support::format_perf_stat("./app", &[seconds]))
    };
    write_input(1.0);
    sandbox.run("report stat.txt").assert_success();
    assert!(!log_path.exists());
    write_input(20.0);
    sandbox.shell("RUNLENS_LOG=debug runlens report stat.txt").assert_success();
    let log = std::fs::read_to_string(log_path).unwrap();
    for phrase in ["cache hit", "cache miss: an input has changed", "stat.txt\" elapsed="] {
        assert!(log.contains(phrase), "`{phrase}` is not in: {log}");
    }
    sandbox
        .shell("RUNLENS_LOG=loud runlens report stat.txt")
        .assert_status(2, &["RUNLENS_LOG=loud"]);
}
