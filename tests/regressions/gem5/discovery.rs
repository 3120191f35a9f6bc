//! Which paths are runs, failed runs and stat configs, and which runs can be repeats.

use super::{create_sandbox, read_table};
use runlens_test_support::Sandbox;

const CONFIG_JSON: &str =
    r#"{"type": "Root", "path": "root", "system": {"type": "System", "path": "system"}}"#;

#[test]
fn output_directory_without_statistics_fails_with_the_reason() {
    let sandbox = create_sandbox();
    sandbox.write("ini/config.ini", "[root]\ntype=Root\n");
    sandbox.write("json/config.json", CONFIG_JSON);
    sandbox.shell("rm json/stats.json").assert_success();
    sandbox.write("log/simout.txt", "gem5 Simulator System.  https://www.gem5.org\n");
    for run in ["ini", "json", "log"] {
        sandbox.run(&format!("report {run}")).assert_status(1, &[run, "wrote no statistics"]);
    }
    sandbox.write("ini/stats.txt", "");
    sandbox.run("report ini").assert_status(1, &["gem5 wrote no dump"]);
    sandbox.write("other/config.ini", "[server]\nport=80\n");
    assert!(!sandbox.run("report other").assert_status(1, &[]).stderr.contains("wrote no"));
}

#[test]
fn extra_configuration_does_not_hide_the_runs_beside_it() {
    let sandbox = create_sandbox();
    sandbox.write("trivia/config.json", CONFIG_JSON);
    assert!(sandbox.run("compare trivia").assert_success().contains("3.00 times slower"));
}

#[test]
fn stat_config_beside_a_run_becomes_its_config() {
    let sandbox = create_sandbox();
    sandbox.write("charts.ini", "# Charts\n\n[other_stats] ; all\nwork =\n    sim_insts\n");
    for arguments in ["mapping trivia/a charts.ini", "mapping charts.ini trivia/a"] {
        let mapping = read_table(&sandbox, arguments);
        assert!(mapping.len() == 1 && mapping[0]["target"] == "simInsts", "{mapping:?}");
    }
    sandbox.run("report charts.ini").assert_status(2, &["`config`"]);
}

fn read_configuration_hash(sandbox: &Sandbox, run: &str) -> Option<String> {
    let properties = read_table(sandbox, &format!("properties {run}"));
    let row = properties.iter().find(|row| row["name"] == "configuration")?;
    Some(row["value"].as_str().unwrap().to_owned())
}

#[test]
fn configuration_hash_ignores_host_paths_and_seeds() {
    let sandbox = create_sandbox();
    assert_eq!(read_configuration_hash(&sandbox, "trivia/a"), None);
    let hash_config = |name: &str, width: u32, program: &str, seed: u32| {
        let config = format!(
            "[system.cpu]\nwidth={width}\nrandom_seed={seed}\n[system.redirect_paths0]\nhost_paths={name}/fs/proc\n\
             [system.cpu.workload]\ncmd=/home/{name}/{program} --seed {seed} --input=/{name}/in.txt\n\
             cwd=/home/{name}\nexecutable=/home/{name}/{program}\noutput={name}.log\n"
        );
        sandbox.copy(&sandbox.path("trivia/a"), name);
        sandbox.write(&format!("{name}/config.ini"), config);
        read_configuration_hash(&sandbox, name).unwrap()
    };
    let expected = hash_config("first", 2, "sort", 1);
    assert_eq!(hash_config("second", 2, "sort", 2), expected);
    assert_ne!(hash_config("wider", 4, "sort", 1), expected);
    assert_ne!(hash_config("other", 2, "scan", 1), expected);
}
