//! Input past a stated limit, under a cap on each worker's memory.

use crate::sandbox;
use runlens_test_support::{CommandOutput, gzip};

/// A plugin, and a sound start of each text format that it reads.
const STARTS: [(&str, &str); 9] = [
    (
        "trace-compass",
        "# tracer: nop\na-1 [000] ..... 1.000001: sched_waking: comm=b pid=2 prio=120 target_cpu=000\n",
    ),
    (
        "trace-compass",
        "<trace>\n<event timestamp=\"1\" name=\"a\"></event>\n<event timestamp=\"2\" name=\"",
    ),
    ("pmu-diff", "12,,cycles,1000,100.00,,\n"),
    ("pmu-diff", "event,old,new\ncycles,1,2\n"),
    (
        "gem5-streamline",
        "\n---------- Begin Simulation Statistics ----------\nsim_ticks 5 # Ticks\n",
    ),
    ("profile-compare", "main;solve 3\nmain;read 1\n"),
    ("profile-compare", "app 1 1.000001: 250000 cpu-clock:\n\t 1234 work+0x10 (/bin/app)\n\n"),
    ("profile-compare", "<html><table>"),
    ("schedule-sim", "cost\n12\n"),
];

#[test]
fn import_rejects_8_gib_decompressed_line() {
    let (sandbox, mebibyte) = (sandbox(), gzip(&[b'x'; 1 << 20]));
    for (plugin, start) in STARTS {
        sandbox.write("endless", [gzip(start.as_bytes()), mebibyte.repeat(8192)].concat());
        let mut command = sandbox.command();
        command.args(["report", "endless", "--plugin", plugin]).env("RUNLENS_MEMORY_MB", "1200");
        let done = CommandOutput::capture(&mut command);
        assert!(
            done.status == Some(1) && done.stderr.contains(" MiB"),
            "{start}{:.400}",
            done.stderr
        );
    }
}
