//! Differences between configurations.

use super::{create_sandbox, format_cpu, format_dump, read_sentences, read_table};
use runlens_test_support::Sandbox;

/// Writes the runs `a` and `b`, each from its `config.ini` and the statistics beside those of its CPU.
fn write_runs(runs: [(&str, &str); 2]) -> Sandbox {
    let sandbox = create_sandbox();
    for (name, (config, lines)) in ["a", "b"].into_iter().zip(runs) {
        let config = format!("[system]\ntype=System\n[system.cpu]\ntype=BaseO3CPU\n{config}");
        sandbox.write(&format!("{name}/config.ini"), config);
        let lines = format_cpu(2000, 1000) + lines;
        sandbox.write(&format!("{name}/stats.txt"), format_dump("", [0, 1_000_000], &lines));
    }
    sandbox
}

/// Returns each row of `config_differences` as `parameter: A, B`.
fn list_differences(sandbox: &Sandbox, runs: &str) -> Vec<String> {
    let rows = read_table(sandbox, &format!("config_differences {runs}"));
    let cells = rows
        .iter()
        .map(|row| ["parameter", "run_1", "run_2"].map(|key| row[key].as_str().unwrap()));
    cells.map(|[parameter, a, b]| format!("{parameter}: {a}, {b}")).collect()
}

#[test]
fn added_and_removed_objects_are_named() {
    let sandbox = create_sandbox();
    for (runs, change) in
        [("prefetcher_on prefetcher_off", "removed"), ("prefetcher_off prefetcher_on", "added")]
    {
        let expected = format!(
            "The configuration differs: cpu.dcache.prefetcher (StridePrefetcher) {change}."
        );
        assert_eq!(read_sentences(&sandbox, runs)[0], expected);
    }
    let expected = ["cpu.dcache.prefetcher.type: StridePrefetcher, none"];
    assert_eq!(list_differences(&sandbox, "prefetcher_on prefetcher_off"), expected);
}

const L2_CONFIG: &str = "[system.l2]\ntype=Cache\nsize=4096\n[system.l2.tags]\ntype=BaseSetAssoc\n[system.tol2bus]\ntype=CoherentXBar\n";
const L2_STATS: &str = "system.l2.overallMisses::total 5\n";

#[test]
fn added_cache_is_named_without_its_children() {
    let sandbox = write_runs([("", ""), (L2_CONFIG, L2_STATS)]);
    let expected =
        "The configuration differs: l2 (Cache) added, system.tol2bus (CoherentXBar) added.";
    assert_eq!(read_sentences(&sandbox, "a b")[0], expected);
}

#[test]
fn cache_that_prints_nothing_is_not_removed() {
    let sandbox = write_runs([(L2_CONFIG, L2_STATS), (L2_CONFIG, "")]);
    assert_eq!(list_differences(&sandbox, "a b"), [""; 0]);
}

#[test]
fn host_paths_are_ignored_and_ticks_have_units() {
    let format_config = |directory: &str, period: u32| {
        format!(
            "[system.cpu.workload]\ncmd={directory}/sort --input={directory}/in.txt\ncwd={directory}\n\
             [system.redirect_paths0]\nhost_paths={directory}/fs/proc\n\
             [system.clk_domain]\nclock={period}\n[system.dram]\ntCL={}\n",
            10 * period
        )
    };
    let sandbox =
        write_runs([(&format_config("/home/a", 1000), ""), (&format_config("out", 2000), "")]);
    let expected = ["system.clk_domain.clock: 1 GHz, 500 MHz", "system.dram.tCL: 10 ns, 20 ns"];
    assert_eq!(list_differences(&sandbox, "a b"), expected);
    assert!(read_sentences(&sandbox, "a b")[0].contains("clock 1 GHz → 500 MHz"));
}

#[test]
fn one_changed_object_among_its_siblings_is_named() {
    let format_units =
        |counts: [u32; 6]| {
            let sections = counts.iter().enumerate();
            String::from_iter(sections.map(|(index, count)| {
                format!("[system.cpu.fuPool.FUList{index}]\ncount={count}\n")
            }))
        };
    let configs = [[6, 2, 4, 1, 2, 4], [6, 2, 4, 1, 6, 4]].map(format_units);
    let sandbox = write_runs([(&configs[0], ""), (&configs[1], "")]);
    assert_eq!(list_differences(&sandbox, "a b"), ["cpu0.fu_pool.fu_list4.count: 2, 6"]);
}

#[test]
fn changed_connection_is_not_called_agreement() {
    let sandbox = write_runs([("clk_domain=system.fast\n", ""), ("clk_domain=system.slow\n", "")]);
    let sentences = read_sentences(&sandbox, "a b").concat();
    assert!(sentences.contains("differ only in") && !sentences.contains("agree"), "{sentences}");
}

#[test]
fn both_formats_of_one_configuration_agree() {
    let sandbox = write_runs([
        ("isa=system.cpu.isa\nscale=0.043000000000000003\n[system.cpu.isa]\ntype=ArmISA\n", ""),
        ("", ""),
    ]);
    std::fs::remove_file(sandbox.path("b/config.ini")).unwrap();
    let cpu = r#"{"path": "system.cpu", "scale": 0.043, "isa": [{"path": "system.cpu.isa", "type": "ArmISA"}], "type": "BaseO3CPU"}"#;
    sandbox.write(
        "b/config.json",
        format!(r#"{{"system": {{"path": "system", "cpu": {cpu}, "type": "System"}}}}"#),
    );
    let sentences = read_sentences(&sandbox, "a b").concat();
    assert!(sentences.contains("The configurations agree."), "{sentences}");
}
