//! Archives, compressed files and standard input.

use crate::create_sandbox;
use runlens_test_support::{Sandbox, format_perf_stat};
use serde_json::Value;
use tar::{EntryType, Header};

/// Returns the comparisons of `arguments`, which must exit with 0.
#[track_caller]
fn compare(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.shell(&format!("runlens compare {arguments} --format json")).json()["comparisons"]
        .take()
}

/// Returns a header whose `name` is not validated.
fn create_header(name: &str, kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

fn append_run(archive: &mut tar::Builder<Vec<u8>>, name: &str, seconds: f64) {
    let content = format_perf_stat("./app", &[seconds]);
    archive
        .append(&create_header(name, EntryType::Regular, content.len() as u64), content.as_bytes())
        .unwrap();
}

#[test]
fn zip_members_are_separate_runs() {
    let sandbox = create_sandbox("input");
    for (archive, expected_ms) in [("prof.zip", [170.0, 334.0]), ("samecmd.zip", [168.0, 331.0])] {
        let duration = compare(&sandbox, archive)[0]["duration"].take();
        let nanoseconds =
            runlens_plugin_api::figures::nanoseconds(duration["unit"].as_str().unwrap()).unwrap();
        assert_eq!(
            ["base", "other"]
                .map(|key| (duration[key].as_f64().unwrap() * nanoseconds / 1e6).round()),
            expected_ms
        );
    }
    assert_eq!(compare(&sandbox, "tr.zip --as each")[0]["verdict"], "slower");
    assert!(sandbox.run("table threads tr.zip").assert_success().contains("planted"));
    assert_eq!(sandbox.run("report run-folder.zip").assert_success().matches("\n== ").count(), 2);
    sandbox.run("report samecmd.zip/b2.txt").assert_success();
    sandbox.run("report samecmd.zip --plugin pmu-diff --run a.txt").assert_success();
}

#[test]
fn tar_archive_equals_unpacked_directory() {
    let sandbox = create_sandbox("input");
    sandbox
        .shell("mkdir two; tar xf two.tar.gz -C two; tar xf sweep.tar.gz; tar cf plain.tar two")
        .assert_success();
    let expected = compare(&sandbox, "two");
    for archive in
        ["two.tar.gz", "two.tar.xz", "two.tar.bz2", "two.tar.zst", "plain.tar", "- < two.tar.gz"]
    {
        assert_eq!(compare(&sandbox, archive), expected, "{archive}");
    }
    assert_eq!(compare(&sandbox, "sweep.tar.gz"), compare(&sandbox, "sw"));
}

#[test]
fn xz_and_bzip2_files_are_read() {
    let sandbox = create_sandbox("input");
    let expected = sandbox.run("report two.tar.gz/a.txt").assert_success();
    for file in ["stat.txt.xz", "stat.txt.bz2"] {
        assert_eq!(sandbox.run(&format!("report {file}")).assert_success(), expected);
        sandbox.shell(&format!("head -c 300 {file} > truncated-{file}")).assert_success();
        assert_ne!(sandbox.run(&format!("report truncated-{file}")).status, Some(0));
    }
}

#[test]
fn archives_pair_as_suites_and_survive_cache_removal() {
    let sandbox = create_sandbox("pairing");
    sandbox.shell("tar czf old.tgz old; tar czf new.tgz new; mkdir nightly; cp *.tgz nightly; tar cf outer.tar nightly").assert_success();
    for _ in 0..2 {
        sandbox
            .run("compare old.tgz new.tgz --fail-if-slower 5%")
            .assert_status(4, &["b_parse.txt"]);
        std::fs::remove_dir_all(sandbox.path("cache")).unwrap();
    }
    for path in ["nightly", "outer.tar"] {
        assert_eq!(compare(&sandbox, path).as_array().unwrap().len(), 3);
    }
    sandbox
        .shell("tar czf new.tgz old; runlens compare old.tgz new.tgz --fail-if-slower 5%")
        .assert_success();
    sandbox
        .run("compare old.tgz new.tgz -o new.tgz --format text")
        .assert_status(2, &["is an input"]);
}

#[test]
fn members_stay_in_cache_directory() {
    let sandbox = create_sandbox("input");
    let outside = sandbox.path("outside");
    std::fs::create_dir(&outside).unwrap();
    let mut archive = tar::Builder::new(Vec::new());
    append_run(&mut archive, "a.txt", 1.0);
    append_run(&mut archive, "../../../../../outside/parent.txt", 1.0);
    append_run(&mut archive, &format!("{}/absolute.txt", outside.display()), 1.0);
    archive
        .append_link(&mut create_header("link", EntryType::Symlink, 0), "link", &outside)
        .unwrap();
    append_run(&mut archive, "link/linked.txt", 2.0);
    sandbox.write("paths.tar", archive.into_inner().unwrap());
    sandbox
        .run("compare paths.tar")
        .assert_status(3, &["parent.txt` is skipped", "`link` is skipped"]);
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}

#[test]
fn truncated_archive_exits_3() {
    let sandbox = create_sandbox("input");
    let mut archive = tar::Builder::new(Vec::new());
    for name in ["a.txt", "b.txt", "c.txt"] {
        append_run(&mut archive, name, 1.0);
    }
    let bytes = archive.into_inner().unwrap();
    // The first length ends between two members, and the second within one.
    for length in [2048, 2600] {
        sandbox.write("partial.tar", &bytes[..length]);
        let output = sandbox
            .run("compare partial.tar")
            .assert_status(3, &["partial.tar", "truncated or corrupt"]);
        assert!(output.stdout.starts_with("b.txt takes as long as a.txt"), "{}", output.stdout);
    }
}

#[test]
fn expansion_past_limit_is_refused_before_writing() {
    let sandbox = create_sandbox("input");
    sandbox.write("huge.tar", create_header("zeros", EntryType::Regular, 1 << 40).as_bytes());
    sandbox.run("report huge.tar").assert_status(1, &["huge.tar", "limit of 256 MiB"]);
}

#[test]
fn pipes_are_read_as_files() {
    let sandbox = create_sandbox("gate");
    let expected = sandbox.run("report ok.txt").assert_success();
    assert_eq!(sandbox.shell("cat ok.txt | runlens report -").assert_success(), expected);
    assert_eq!(compare(&sandbox, "five_old.txt - < five_new.txt")[0]["other"], "stdin");
    assert_eq!(
        compare(&sandbox, "<(cat five_old.txt) <(cat five_new.txt)")[0]["verdict"],
        "slower"
    );
    sandbox.run("compare - -").assert_status(2, &["only once"]);
}
