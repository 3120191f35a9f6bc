//! The commands of the manual, run as they stand.

use crate::sandbox;
use runlens_test_support::{fixture_path, gem5_sample, profiles_sample, repository, sample};
use std::fs;

#[test]
fn manual_commands_succeed() {
    let sandbox = sandbox();
    for directory in ["assets", "examples", "tests"] {
        std::os::unix::fs::symlink(repository().join(directory), sandbox.path(directory)).unwrap();
    }
    // What the pages' recorders would have left.
    for directory in ["m5out", "old/m5out", "new/m5out", "sweep/1", "sweep/2"] {
        sandbox.copy(&gem5_sample(), directory);
    }
    sandbox.copy(&sample("prodcons"), "drmemtrace.program.1.dir");
    sandbox.write("o3_stat_config.ini", "[OTHER_STATS]\nwork =\n    sim_insts\n");
    for (names, source) in [
        (["old.txt", "A"], fixture_path("perf/base/stat.txt")),
        (["new.txt", "B"], fixture_path("perf/lock/stat.txt")),
        (["before.data", "after.data"], profiles_sample().join("guided.txt.gz")),
    ] {
        names.into_iter().for_each(|name| _ = sandbox.write(name, fs::read(&source).unwrap()));
    }

    let mut count = 0;
    // The suite `authors` runs the tutorial.
    let pages = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for page in
        pages.filter(|page| page.extension().unwrap() == "md" && !page.ends_with("plugins.md"))
    {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```sh\n").skip(1).flat_map(|rest| rest.split("```").next());
        for line in blocks.flat_map(str::lines).filter(|line| line.starts_with("runlens ")) {
            let done = sandbox.shell(line);
            let expected = if line.contains("--fail-if-slower") { 4 } else { 0 };
            assert_eq!(done.status, Some(expected), "{line}\n{}", done.stderr);
            count += 1;
        }
    }
    assert!(count > 25, "{count}");
}
