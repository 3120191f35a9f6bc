//! Reports and tables for other programs.

use crate::sandbox;
use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use runlens_test_support::{Sandbox, fixture_path};
use serde_json::json;

const HOSTILE: &str = "<script>*x*|=cmd()";

fn with_hostile_names() -> Sandbox {
    let sandbox = sandbox();
    sandbox.copy(&fixture_path("perf/base"), "base");
    sandbox.copy(&fixture_path("perf/lock"), HOSTILE);
    sandbox
}

#[test]
fn comparison_formats_share_findings_and_escape_names() {
    let sandbox = with_hostile_names();
    let form = |format: &str| {
        sandbox.run(&format!("compare base {HOSTILE} --format {format}")).assert_success()
    };
    let json: serde_json::Value = serde_json::from_str(&form("json")).unwrap();
    let (text, html, markdown) = (form("text"), form("html"), form("markdown"));
    for finding in json["comparisons"][0]["findings"].as_array().unwrap() {
        let finding = finding["text"].as_str().unwrap();
        assert!(text.contains(finding));
        assert!(html.contains(&finding.replace('<', "&lt;").replace('>', "&gt;")), "{finding}");
        assert!(markdown.replace('\\', "").contains(finding), "{finding}");
    }
    assert!(markdown.starts_with("# \\<script\\>\\*x\\*\\|=cmd() against base\n"));
    assert_eq!(html.matches("<svg").count(), 3);
    for outside in ["<script", "src=", "href=", "url("] {
        assert!(!html.contains(outside), "{outside}");
    }
    sandbox
        .run(&format!("compare base {HOSTILE} -o report.html --fail-if-slower 5%"))
        .assert_status(4, &["too slow"]);
    assert_eq!(std::fs::read_to_string(sandbox.path("report.html")).unwrap(), html);
}

#[test]
fn parquet_matches_json() {
    let sandbox = with_hostile_names();
    for table in ["events", "threads", "functions"] {
        sandbox.run(&format!("table {table} base -o out.parquet")).assert_success();
        let reader = SerializedFileReader::try_from(&*sandbox.path("out.parquet")).unwrap();
        let (rows, expected) =
            (Vec::from_iter(reader), crate::rows(&sandbox, &format!("{table} base")));
        assert!(rows.len() == expected.len() && !rows.is_empty());
        for (row, expected) in rows.into_iter().map(Result::unwrap).zip(expected) {
            for (name, field) in row.get_column_iter() {
                let is_equal = match field {
                    Field::Null => expected[name].is_null(),
                    Field::Long(int) => expected[name] == *int,
                    Field::Double(real) => expected[name].as_f64() == Some(*real),
                    Field::Str(text) => expected[name] == **text,
                    other => panic!("{name} is {other:?}"),
                };
                assert!(is_equal, "{name}: {field} against {}", expected[name]);
            }
        }
    }
}

#[test]
fn workspace_loads_selected_runs_with_names() {
    let sandbox = with_hostile_names();
    let run = |directory: &str, name: &str, compared: bool| {
        let paths = [json!({"relative": format!("{directory}/stat.txt"), "absolute": "/gone"})];
        json!({"source": {"plugin": "pmu-diff", "paths": paths}, "given_name": name, "compared": compared})
    };
    let runs =
        [run("lost", "unticked", false), run("base", "old", true), run(HOSTILE, "new", true)];
    sandbox.write(
        "w.runlens",
        json!({"format": "runlens workspace", "version": 1, "runs": runs}).to_string(),
    );
    let first =
        sandbox.run("compare w.runlens").assert_success().lines().next().unwrap().to_owned();
    assert!(first.starts_with("new is ") && first.contains("slower than old"), "{first}");
}
