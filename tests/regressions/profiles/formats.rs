//! Variants of the input formats.

use super::*;
use runlens_test_support::perf_data::*;

#[track_caller]
fn assert_coverages(sandbox: &Sandbox, input: &str, expected: &[(&str, f64)]) {
    let rows = read_table(sandbox, &format!("functions {input}"));
    for &(function, coverage) in expected {
        assert_close(get_cell(&rows, function, "coverage_pct"), coverage);
    }
}

fn count_significant_changes(comparison: &Value) -> usize {
    let changes = comparison["changes"].as_array().unwrap().iter();
    changes.filter(|change| change["significant"] == true).count()
}

#[test]
fn folded_periods_are_not_sample_counts() {
    let sandbox = create_sandbox();
    sandbox.write("a.folded", "m;f 21212377\nm;g 10100345\nm;h 3030921\nm;i 1010563\n");
    sandbox.write("b.folded", "m;f 17171009\nm;g 13130871\nm;h 5050112\n");
    for files in ["folded-period/a.folded folded-period/b.folded", "a.folded b.folded"] {
        let comparison = compare_runs(&sandbox, files);
        assert_eq!(count_significant_changes(&comparison), 0, "{comparison:#}");
        assert_contains(&join_findings(&comparison), "No function differs");
    }
    sandbox.write("a.folded", "m;f 6000\nm;g 4000\n");
    sandbox.write("b.folded", "m;f 7000\nm;g 4000\n");
    assert_eq!(count_significant_changes(&compare_runs(&sandbox, "a.folded b.folded")), 1);
}

#[test]
fn folded_stacks_may_be_empty_flat_or_fractional() {
    let sandbox = create_sandbox();
    let expected = [("step (job.py:4)", 70.0), ("load (job.py:2)", 28.0), ("[unknown]", 2.0)];
    assert_coverages(&sandbox, "folded-empty/run.folded", &expected);
    let expected = [("scan", 60.5), ("merge", 29.25), ("init", 10.25)];
    assert_coverages(&sandbox, "folded-refused/run.folded", &expected);
    let stacks = read_table(&sandbox, "stacks folded-refused/run.folded");
    assert!(stacks.iter().any(|node| node["name"] == "scan" && node["weight"] == 60.5));
    for name in ["flat.folded", "flat.txt"] {
        sandbox.write(name, "scan 60.5\nmerge 29.25\ninit 10.25\n");
        assert_coverages(&sandbox, name, &expected);
    }
    assert_contains(
        &sandbox.run("compare flat.txt folded-refused/run.folded").assert_success(),
        "No function differs",
    );
}

#[test]
fn script_needs_no_timestamps() {
    assert_coverages(&create_sandbox(), "script-no-time/run.txt", &[("inner", 75.0)]);
}

#[test]
fn perf_data_may_have_payloads_or_be_compressed() {
    let sandbox = create_sandbox();
    for file in ["data-payload/perf.data", "data-gzip/perf.data.gz"] {
        let rows = read_table(&sandbox, &format!("functions {file}"));
        assert_close(get_cell(&rows, "[unknown]", "samples"), 20.0);
    }
}

#[test]
fn perf_data_directory_is_read_in_time_order() {
    let sandbox = create_sandbox();
    let task = pack_pair(7, 7);
    let mut header = RecordWriter::default();
    header.add_record(COMM, 0, &[task], "perf-exec\0", &[0, 0]);
    sandbox
        .write("run/data", header.encode_file(&[(FEATURE_DIR_FORMAT, 1u64.to_le_bytes().into())]));
    // The samples in the first file need the mapping in the second.
    let mut writers = [RecordWriter::default(), RecordWriter::default()];
    writers[1].add_record(MMAP, MISC_USER, &[task, 0x1000, 0x1000, 0], "[code]\0", &[task, 1]);
    for index in 0..30 {
        writers[index as usize % 2].add_sample(MISC_USER, 7, (1 + index) * PERIOD_NS, 0x1010);
    }
    for (index, writer) in writers.iter().enumerate() {
        sandbox.write(&format!("run/data.{index}"), &writer.bytes);
    }
    for input in ["run", "run/data"] {
        let rows = read_table(&sandbox, &format!("functions {input}"));
        assert_eq!((rows.len(), &rows[0]["module"]), (1, &"[code]".into()));
        assert_close(get_cell(&rows, "[unknown]", "samples"), 30.0);
    }
    std::fs::remove_file(sandbox.path("run/data.0")).unwrap();
    sandbox.run("report run/data").assert_status(3, &["truncated"]);
}

#[test]
fn maqao_page_is_read_by_its_inclusive_columns() {
    let rows = read_table(&create_sandbox(), "functions maqao-inclusive/fcts_and_loops.html");
    for (column, expected) in [("coverage_pct", 90.0), ("time_s", 18.0), ("max_time_s", 18.0)] {
        assert_close(get_cell(&rows, "fill", column), expected);
    }
}

#[test]
fn maqao_csv_headings_may_be_words() {
    let rows = read_table(&create_sandbox(), "functions maqao-header-words.csv");
    for (column, expected) in [("coverage_pct", 99.78), ("time_s", 19.63), ("threads", 8.0)] {
        assert_close(get_cell(&rows, "move_particles._omp_fn.0", column), expected);
    }
}

#[test]
fn maqao_tables_may_be_copied_from_a_browser() {
    let sandbox = create_sandbox();
    sandbox.write(
        "comparison.txt",
        "Functions\nName\tModule\tCoverage (%)\tTime (s)\nold\tnew\told\tnew\n\
         solve\tapp\t80\t100\t8\t12\nload\tapp\t20\tNA\t2\tNA\nTotal\t\t100\t100\t10\t12\n\nMAQAO ONE View\n",
    );
    let rows = read_table(&sandbox, "side_by_side comparison.txt");
    assert_eq!(rows.len(), 2);
    assert_close(get_cell(&rows, "solve", "change_B"), 4.0);
    assert_close(get_cell(&rows, "load", "change_B"), -2.0);
    sandbox.write(
        "report.txt",
        "Name\tModule\tCoverage run_0 (%)\tTime w.r.t. Wall Time run_0 (s)\n\
         ▼solve\tapp\t80\t8\n○Loop 3 - app.c:4-9 - app\t\t79\t7.9\n○load\tapp\t20\t2\n",
    );
    let rows = read_table(&sandbox, "functions report.txt");
    assert_eq!((rows.len(), get_cell(&rows, "solve", "time_s")), (2, 8.0));
}
