//! gem5 statistics: totals, the mapping and its repair, and comparisons.

use crate::{metric, rows, sandbox};
use runlens_test_support::Sandbox;
use runlens_test_support::gem5::Simulation;
use serde_json::{Value, json};

fn create_sandbox_with_run(simulation: Simulation) -> Sandbox {
    let sandbox = sandbox();
    simulation.write(&sandbox.path("run"));
    sandbox
}

fn select_columns<const N: usize>(rows: &[Value], names: [&str; N]) -> Vec<[Value; N]> {
    rows.iter().map(|row| names.map(|name| row[name].clone())).collect()
}

#[test]
fn totals_and_charts_are_independent_of_resets_and_version() {
    let sandbox = create_sandbox_with_run(Simulation::default());
    let read_counters =
        |run: &str| select_columns(&rows(&sandbox, &format!("counters {run}")), ["time", "value"]);
    assert_eq!(metric(&sandbox, "instructions", "run"), 1_200_000);
    for dumps_per_reset in [2, 6] {
        Simulation { dumps_per_reset, ..Simulation::default() }.write(&sandbox.path("other"));
        let expected = read_counters("run");
        assert!(!expected.is_empty());
        assert_eq!(read_counters("other"), expected);
        for name in ["instructions", "cycles", "IPC", "L1D miss rate", "L2 miss rate"] {
            assert_eq!(metric(&sandbox, name, "run"), metric(&sandbox, name, "other"), "{name}");
        }
    }
    Simulation { is_old: true, ..Simulation::default() }.write(&sandbox.path("old"));
    let result = sandbox.run("compare old run --format json").json();
    assert_eq!(result["comparisons"][0]["verdict"], "same");
    assert_eq!(metric(&sandbox, "IPC", "old"), metric(&sandbox, "IPC", "run"));
}

#[test]
fn cumulative_ratio_is_recomputed_per_window() {
    let sandbox = create_sandbox_with_run(Simulation::default());
    Simulation { dumps_per_reset: 6, ..Simulation::default() }.write(&sandbox.path("cumulative"));
    let [reset, cumulative] = ["run", "cumulative"].map(|run| {
        let points = rows(&sandbox, &format!("stat {run} --set stat=system.cpu0.ipc"));
        Vec::from_iter(points.iter().map(|point| point["y"].as_f64().unwrap()))
    });
    assert!(reset.len() == 12 && cumulative.len() == 12);
    assert!(
        reset.iter().zip(&cumulative).all(|(a, b)| (a - b).abs() < 1e-6),
        "{reset:?} {cumulative:?}"
    );
}

const CONFIG: &str = "# mine\n[PER_CPU_STATS]\nl1 =\n  system.cpu#.dcache.overall_misses::total\n  system.cpu#.gone\n";

#[test]
fn repaired_config_resolves_exactly() {
    let sandbox = create_sandbox_with_run(Simulation::default());
    sandbox.write("c.ini", CONFIG);
    let read_statuses = |options: &str| {
        let mapping = rows(&sandbox, &format!("mapping run {options}"));
        Vec::from_iter(mapping.iter().map(|row| row["status"].as_str().unwrap().to_owned()))
    };
    assert_eq!(read_statuses("--set config=c.ini"), ["renamed", "renamed", "absent", "absent"]);
    let changes = "--set fixes=system.cpu#.gone=system.cpu1.numCycles --set added=simInsts=work";
    sandbox
        .run(&format!("export ini run -o new.ini --set config=c.ini {changes}"))
        .assert_success();
    assert_eq!(read_statuses("--set config=new.ini"), ["exact"; 5]);
    let saved = std::fs::read_to_string(sandbox.path("new.ini")).unwrap();
    assert!(saved.starts_with("# mine") && saved.contains("system.cpu#.numCycles"), "{saved}");
}

#[test]
fn invalid_input_reports_location_and_reason() {
    let sandbox = create_sandbox_with_run(Simulation::default());
    sandbox.write("c.ini", "[PER_CPU_STATS]\nl1 = a\nno equals sign\n");
    sandbox.run("report run --set config=c.ini").assert_status(1, &["c.ini:3"]);
    sandbox.write("empty/stats.txt", "");
    sandbox.run("report empty").assert_status(1, &["gem5 wrote no dump"]);
    let text = std::fs::read(sandbox.path("run/stats.txt")).unwrap();
    sandbox.write("truncated/stats.txt", &text[..text.len() - 500]);
    sandbox.run("report truncated").assert_status(3, &["a dump has no end"]);
    let metrics = sandbox.run("table metrics truncated --format csv").assert_status(3, &[]).stdout;
    assert!(
        metrics.lines().any(|row| row.starts_with("instructions,") && row.contains(",1000000,")),
        "{metrics}"
    );
}

#[test]
fn sweep_lists_stats_by_varying_parameter() {
    let sandbox = sandbox();
    for l2_kib in [256, 512, 1024] {
        Simulation { l2_kib, ..Simulation::default() }
            .write(&sandbox.path(&format!("all/l{l2_kib}")));
    }
    let text = sandbox.run("compare all/l256 all/l1024").assert_success();
    assert!(text.contains("faster") && text.contains("size"), "{text}");
    let points = rows(&sandbox, "by_parameter all");
    let ipc: Vec<_> = points.into_iter().filter(|row| row["stat"] == "IPC").collect();
    let expected = [256, 512, 1024]
        .map(|kib| [json!(f64::from(kib << 10)), metric(&sandbox, "IPC", &format!("all/l{kib}"))]);
    assert_eq!(select_columns(&ipc, ["l2.size", "value"]), expected);
    sandbox.write("all/crashed/stats.txt", "");
    let table = sandbox
        .run("table by_parameter all")
        .assert_status(3, &["a run is left out", "wrote no dump"]);
    assert!(table.stdout.contains("l1024"));
}

#[test]
fn output_does_not_overwrite_input_files() {
    let sandbox = create_sandbox_with_run(Simulation::default());
    sandbox.write("c.ini", CONFIG);
    for command in [
        "export ini run -o run/config.ini",
        "report run/stats.txt -o run/system.workload.tasks.txt",
        "table mapping run --set config=c.ini -o c.ini",
    ] {
        sandbox.run(command).assert_status(2, &["is an input"]);
    }
    sandbox.run("export ini run --set config=c.ini -o c.ini").assert_success();
}

/// Writes a `stats.txt` with the lines of `dumps`. Each dump follows a reset and lasts 1 µs.
fn create_sandbox_with_dumps(dumps: &[String]) -> Sandbox {
    let format_dump = |(lines, end): (&String, u32)| {
        format!(
            "---------- Begin Simulation Statistics ----------\nsim_ticks 1000000\nfinal_tick {end}000000\n{lines}---------- End Simulation Statistics   ----------\n"
        )
    };
    let sandbox = sandbox();
    sandbox.write("stats.txt", String::from_iter(dumps.iter().zip(1..).map(format_dump)));
    sandbox
}

fn format_cpu_stats(name: &str, instructions: u32) -> String {
    format!(
        "system.{name}.numCycles {}\nsystem.{name}.committedInsts {instructions}\n",
        2 * instructions
    )
}

fn format_cache_stats(name: &str, requestors: &[&str], hits: u32, misses: u32) -> String {
    let counts = [("hits", hits), ("misses", misses), ("accesses", hits + misses)];
    let format_line = |(stat, count)| format!("system.{name}.overall_{stat}::total {count}\n");
    let requestor_lines = requestors
        .iter()
        .map(|requestor| format!("system.{name}.overall_accesses::{requestor} 1\n"));
    counts.map(format_line).into_iter().chain(requestor_lines).collect()
}

#[test]
fn summary_excludes_fast_forward_dumps() {
    let format_phase = |fast_instructions, detailed_instructions, misses| {
        let o3 = "system.o3.commit.branchMispredicts 0\nsystem.bus.min_latency 5\n";
        format_cpu_stats("cpu", fast_instructions)
            + &format_cpu_stats("o3", detailed_instructions)
            + o3
            + &format_cache_stats("cpu.dcache", &[], 90, misses)
    };
    let names = ["simulated time", "instructions", "L1D misses per 1000 instructions"];
    let sandbox =
        create_sandbox_with_dumps(&[format_phase(9000, 0, 800), format_phase(0, 1000, 10)]);
    assert_eq!(names.map(|name| metric(&sandbox, name, "stats.txt")), [1000.0, 1000.0, 10.0]);
    let metrics = rows(&sandbox, "metrics stats.txt");
    assert_eq!(metrics.iter().find(|row| row["name"] == "min_latency").unwrap()["value"], 5);
    // In one dump, the misses are those of both CPUs.
    let sandbox = create_sandbox_with_dumps(&[format_phase(9000, 1000, 810)]);
    assert_eq!(metric(&sandbox, names[2], "stats.txt"), 81.0);
}

#[test]
fn unwired_cache_levels_follow_from_requestors() {
    let requestors = ["cpu0.inst", "cpu0.data", "cpu1.inst", "cpu1.data"];
    let private = format_cache_stats("mid0", &requestors[..2], 90, 10)
        + &format_cache_stats("mid1", &requestors[2..], 90, 10);
    let two_cpus = format_cpu_stats("cpu0", 9)
        + &format_cpu_stats("cpu1", 9)
        + &private
        + &format_cache_stats("far", &requestors, 10, 10);
    let one_cpu = format_cpu_stats("cpu0", 9)
        + &format_cache_stats("mid", &requestors[..2], 90, 10)
        + &format_cache_stats("far", &requestors[..2], 5, 5);
    for dump in [two_cpus, one_cpu] {
        let sandbox = create_sandbox_with_dumps(&[dump]);
        assert_eq!(
            ["L2 miss rate", "L3 miss rate"].map(|name| metric(&sandbox, name, "stats.txt")),
            [10.0, 50.0]
        );
    }
}
