//! Values that depend on the format, the version or the cache hierarchy.

use super::{create_sandbox, format_cpu, format_dump, read_metric, read_table};
use runlens_test_support::Sandbox;
use serde_json::{Value, json};

/// Returns the parts of the distribution `name` as `part=value`, without its mean and its extremes.
fn list_buckets(sandbox: &Sandbox, run: &str, name: &str) -> String {
    let rows = read_table(sandbox, &format!("stats {run}"));
    let parts = rows.iter().filter_map(|row| {
        let part = row["name"].as_str()?.strip_prefix(name)?.strip_prefix("::")?;
        let is_count = !["mean", "stdev", "min_value", "max_value", "total"].contains(&part);
        is_count.then(|| format!("{part}={}", row["value"]))
    });
    Vec::from_iter(parts).join(" ")
}

fn write_json(sandbox: &Sandbox, system: Value) {
    let root = json!({ "simulated_begin_time": 0, "simulated_end_time": 1000, "system": system });
    sandbox.write("run/stats.json", root.to_string());
}

#[test]
fn json_has_cache_misses_and_buckets() {
    let sandbox = create_sandbox();
    assert_eq!(read_metric(&sandbox, "json", "", "L1D misses per 1000 instructions"), Some(1.0));
    assert_eq!(read_metric(&sandbox, "json", "", "L1D miss rate"), Some(10.0));
    let expected = "samples=65 0=0 1=0 2=10 3=20 4=30 underflows=0 overflows=5";
    assert_eq!(list_buckets(&sandbox, "json", "system.cpu.width"), expected);
}

#[test]
fn json_buckets_start_where_the_extremes_place_them() {
    let sandbox = create_sandbox();
    for (fields, expected) in [
        (
            json!({ "min": 13, "max": 25, "bin_size": 10 }),
            "samples=7 0-9=0 10-19=3 20-29=4 underflows=0 overflows=0",
        ),
        (
            json!({ "min": 6, "max": 7, "bin_size": 1 }),
            "samples=7 5=0 6=3 7=4 underflows=0 overflows=0",
        ),
        (
            json!({ "min": 0, "max": 3, "bin_size": 1, "underflow": 2 }),
            "samples=9 1=0 2=3 3=4 underflows=2 overflows=0",
        ),
        (
            json!({ "min": 0, "max": 16, "bin_size": 8, "logs": 19.5 }),
            "samples=7 0-7=0 8-15=3 16-23=4",
        ),
    ] {
        let mut distribution = fields;
        distribution["type"] = json!("Distribution");
        distribution["value"] = json!([0, 3, 4]);
        write_json(&sandbox, json!({ "latency": distribution }));
        assert_eq!(list_buckets(&sandbox, "run", "system.latency"), expected);
    }
}

#[test]
fn json_of_v22_has_the_sums_of_its_vectors() {
    let sandbox = create_sandbox();
    let create_scalar = |value: u32| json!({ "type": "Scalar", "value": value });
    let create_vector = |value| json!({ "type": "Vector", "time_conversion": null, "cpu.data": create_scalar(value) });
    let create_command =
        |hits, misses| json!({ "hits": create_vector(hits), "misses": create_vector(misses) });
    let cpu = json!({
        "numCycles": create_scalar(5000),
        "exec_context.thread_0": { "numInsts": create_scalar(1000) },
        "mmu": { "dtb": { "readMisses": create_scalar(3), "writeMisses": create_scalar(4) } },
        "dcache": {
            "ReadReq": create_command(50, 10),
            "WriteReq": create_command(20, 5),
            "SoftPFReq": create_command(10, 5),
            "WritebackDirty": create_command(900, 900),
        },
        "icache": { "blockedCycles": { "type": "Vector", "no_mshrs": create_scalar(0) }, "writebacks": create_vector(9) },
    });
    write_json(&sandbox, json!({ "cpu": cpu }));
    for (scope, name, expected) in [
        ("", "L1D miss rate", Some(20.0)),
        ("l1d.0", "demand_misses", Some(15.0)),
        ("", "DTLB misses per 1000 instructions", Some(7.0)),
        ("", "L1I misses per 1000 instructions", None),
    ] {
        assert_eq!(read_metric(&sandbox, "run", scope, name), expected, "{name}");
    }
}

#[test]
fn ruby_controllers_decide_the_cache_level() {
    let sandbox = create_sandbox();
    let text = std::fs::read_to_string(sandbox.path("mesi_three_level/stats.txt")).unwrap();
    let renamed =
        text.replace("l1_controllers", "l0_cntrl0").replace("l2_controllers", "l1_cntrl0");
    sandbox.write("script/stats.txt", renamed.replace("l3_controllers", "l2_cntrl0"));
    sandbox.write("octopi/stats.txt", text.replace("_controllers", "_cache"));
    for run in ["mesi_three_level", "script", "octopi"] {
        let rates =
            ["L2 miss rate", "L3 miss rate"].map(|name| read_metric(&sandbox, run, "", name));
        assert_eq!(rates, [Some(10.0), Some(90.0)], "{run}");
    }
}

#[test]
fn itlb_misses_and_calls_survive_the_renames_of_v25_1() {
    let sandbox = create_sandbox();
    for run in ["itlb_v25_0", "itlb_v25_1"] {
        let counts = ["itb_misses", "itb_hits", "function_calls"]
            .map(|name| read_metric(&sandbox, run, "cpu0", name));
        assert_eq!(counts, [5000.0, 1_195_000.0, 700.0].map(Some), "{run}");
    }
}

#[test]
fn pipeline_stats_survive_the_renames_of_v25_1() {
    let sandbox = create_sandbox();
    sandbox.write("charts.ini", "[PER_CPU_STATS]\nstalls =\n  system.cpu#.rename.blockCycles\n");
    for stat in ["rename.blockCycles", "rename.status::Blocked"] {
        let lines = format_cpu(2000, 1000)
            + &format!("system.cpu.instsIssued 1200\nsystem.cpu.{stat} 77\n");
        sandbox.write("run/stats.txt", format_dump("", [0, 1000], &lines));
        assert_eq!(
            read_metric(&sandbox, "run", "cpu0", "rename.block_cycles"),
            Some(77.0),
            "{stat}"
        );
        assert_eq!(read_table(&sandbox, "mapping run charts.ini")[0]["last"], 77, "{stat}");
    }
}

#[test]
fn run_without_ticks_has_no_duration() {
    let sandbox = create_sandbox();
    let dump = format_dump("", [0, 1000], &format_cpu(2000, 1000));
    sandbox.write("run/stats.txt", dump.replace("simTicks 1000\nfinalTick 1000\n", ""));
    assert_eq!(read_metric(&sandbox, "run", "", "instructions"), Some(1000.0));
    assert_eq!(read_metric(&sandbox, "run", "", "simulated time"), None);
}
