//! The destinations and formats of `-o`.

use runlens_test_support::{CommandOutput, Sandbox};

/// Creates a sandbox with a loop-cost file, `loop.csv`.
fn create_loop_sandbox() -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    sandbox.write("loop.csv", "cost\n111\n222\n333\n");
    sandbox
}

fn read_text(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.path(name)).unwrap()
}

#[test]
fn dash_writes_to_standard_output() {
    let sandbox = create_loop_sandbox();
    for command in
        ["report loop.csv", "table spans loop.csv --format csv", "compare loop.csv loop.csv"]
    {
        assert_eq!(
            sandbox.run(&format!("{command} -o -")).assert_success(),
            sandbox.run(command).assert_success()
        );
        assert!(!sandbox.path("-").exists());
    }
    sandbox.run("report loop.csv -o ./-").assert_success();
    assert_eq!(read_text(&sandbox, "-"), sandbox.run("report loop.csv").assert_success());
}

#[test]
fn export_streams_a_file_and_rejects_a_directory() {
    let sandbox = create_loop_sandbox().with_plugin("scripted");
    sandbox.script("input", "metric a 1\nmetric b 2");
    assert_eq!(sandbox.run("export names input -o -").assert_success(), "a\nb");
    #[cfg(unix)]
    assert_eq!(sandbox.run("export names input -o /dev/fd/1").assert_success(), "a\nb");
    sandbox.run("export apc sample:phases -o -").assert_status(2, &["`apc` is a directory"]);
    assert!(!sandbox.path("-").exists());
}

#[test]
fn unsupported_extension_is_an_error_that_lists_the_formats() {
    let sandbox = create_loop_sandbox();
    for command in ["report loop.csv", "table spans loop.csv", "compare loop.csv loop.csv"] {
        for name in ["report.xlsx", "report.PDF", "report.svg", "report.csv.gz", "report.7z"] {
            sandbox
                .run(&format!("{command} -o {name}"))
                .assert_status(2, &[name, "text, json, csv, tsv, markdown, html, parquet"]);
            assert!(!sandbox.path(name).exists());
        }
        sandbox.write("old.xlsx", "old");
        sandbox.run(&format!("{command} -o old.xlsx")).assert_status(2, &["The formats are"]);
        assert_eq!(read_text(&sandbox, "old.xlsx"), "old");
    }
}

#[test]
fn extension_selects_the_format_unless_one_is_given() {
    let sandbox = create_loop_sandbox();
    let cases = [
        ("a.txt", "text"),
        ("a.LOG", "text"),
        ("a.out", "text"),
        ("a", "text"),
        ("a-1.2", "text"),
        ("tmp.aB3dE5gH9k", "text"),
        ("a.CSV", "csv"),
        ("a.htm", "html"),
        ("a.md", "markdown"),
        ("a.dat --format tsv", "tsv"),
        ("a.html --format text", "text"),
    ];
    for (options, format) in cases {
        sandbox.run(&format!("table spans loop.csv -o {options}")).assert_success();
        let expected =
            sandbox.run(&format!("table spans loop.csv --format {format}")).assert_success();
        assert_eq!(read_text(&sandbox, options.split(' ').next().unwrap()), expected, "{options}");
    }
}

#[test]
fn report_rejects_the_extension_of_another_format() {
    let sandbox = create_loop_sandbox();
    for name in ["a.html", "a.json", "a.md"] {
        sandbox.run(&format!("report loop.csv -o {name}")).assert_status(2, &["a report is text"]);
        assert!(!sandbox.path(name).exists());
    }
}

#[cfg(unix)]
#[test]
fn closed_pipe_is_not_an_error_in_any_format() {
    let sandbox = create_loop_sandbox();
    let costs = String::from_iter((1..20_000).map(|index| format!("{}\n", index * 7919 % 10_007)));
    sandbox.write("long.csv", format!("cost\n{costs}"));
    for format in ["text", "json", "csv", "tsv", "markdown", "html", "parquet"] {
        for arguments in ["loop.csv", "long.csv", "long.csv -o /dev/stdout"] {
            let mut command = sandbox.command();
            command.args(["table", "spans", "--format", format]).args(arguments.split(' '));
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let finished = CommandOutput::capture(command.stdout(writer));
            assert_eq!((finished.status, &*finished.stderr), (Some(0), ""), "{format} {arguments}");
        }
    }
}

#[test]
fn table_documents_shorten_paths_and_data_formats_keep_them() {
    let sandbox = create_loop_sandbox().with_plugin("scripted");
    let path = sandbox.path("project/build/program").display().to_string();
    sandbox.script("input", &format!("metric {path} 1\nmetric cpu/cycles/ 2"));
    for (name, is_shortened) in
        [("a.html", true), ("a.md", true), ("a.txt", true), ("a.csv", false), ("a.json", false)]
    {
        sandbox.run(&format!("table metrics input -o {name}")).assert_success();
        let text = read_text(&sandbox, name);
        assert!(text.contains("build/program") && text.contains("cpu/cycles/"), "{text}");
        assert_eq!(!text.contains(&path), is_shortened, "{text}");
    }
}
