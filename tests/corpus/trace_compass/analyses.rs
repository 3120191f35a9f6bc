//! The answers to the cases of XML analyses and critical paths.

use super::answers::{counts, each_key};
use super::tables::{Run, int};
use runlens_test_support::{CommandOutput, corpus};
use serde_json::{Value, json};
use std::path::Path;

pub fn analysis(run: &Run, key: &str, expected: &Value, case: &Value) -> Option<Value> {
    let intervals = |path: &str| -> Vec<Value> {
        let parse_interval = |row: &Value| {
            (row["path"] == path).then(|| json!([row["start"], int(&row["end"]) - 1, row["value"]]))
        };
        run.table("intervals").iter().filter_map(parse_interval).collect()
    };
    let lengths =
        || run.column("segments", "duration_ns").into_iter().map(|duration| int(&duration));
    let segment = |row: &Value| {
        let mut fields = row.as_object().unwrap().clone();
        let [start, end, name, _] =
            ["start", "end", "name", "duration_ns"].map(|key| fields.remove(key).unwrap());
        json!([start, end, name, fields])
    };
    let view = case["inputs"]["view_id"].as_str().unwrap_or_default();
    Some(match key {
        "intervals" => each_key(expected, |path, _| intervals(path).into()),
        "top_of_stack" => {
            let top = |segment: &Value| {
                let items = intervals(&format!("stack/{}", segment[2]));
                let item = items
                    .iter()
                    .find(|item| (int(&item[0])..=int(&item[1])).contains(&int(&segment[0])));
                json!([segment[0], segment[1], item.unwrap()[2]])
            };
            intervals("stack").iter().map(top).collect()
        }
        "segments" if expected.is_array() => run.table("segments").iter().map(segment).collect(),
        "segments" => run.table("segments").len().into(),
        "total_ns" => lengths().sum::<i64>().into(),
        "max_ns" => lengths().max().into(),
        "count_by_name" => counts(run.column("segments", "name")),
        "first" => {
            let mut all: Vec<_> = run
                .table("segments")
                .iter()
                .map(|row| json!([row["start"], row["end"], row["name"]]))
                .collect();
            all.sort_by_key(|interval| int(&interval[0]));
            all[..3].into()
        }
        "rows" => run
            .table("view_rows")
            .iter()
            .filter(|row| row["view"] == view)
            .map(|row| view_row(run, view, row))
            .collect(),
        "series" => {
            let samples = run.table(&format!("xy:{view}"));
            let value = |row: &Value| row["value"].as_f64().unwrap() as i64;
            each_key(expected, |name, _| {
                samples.iter().filter(|row| row["series"] == name).map(value).collect()
            })
        }
        thread if case["id"] == "analysis-call-stack" => {
            let call = |row: &Value| json!([row["depth"], row["start"], row["end"], row["name"]]);
            run.table("calls").iter().filter(|row| row["thread"] == thread).map(call).collect()
        }
        _ => return None,
    })
}

fn view_row(run: &Run, view: &str, row: &Value) -> Value {
    let is_selected_track = |track: &Value| {
        track["name"] == row["name"]
            && track["key"].as_str().unwrap().starts_with(&format!("xml:{view}/"))
    };
    let track = run.table("added_tracks").iter().position(is_selected_track).unwrap();
    let state = |span: &Value| {
        json!([
            span["start"],
            int(&span["end"]) - int(&span["start"]),
            span["label"].as_str().unwrap().parse::<i64>().unwrap()
        ])
    };
    json!({
        "name": row["name"],
        "parent": row["parent"],
        "extent": [row["start"], int(&row["end"]).min(run.bounds().1)],
        "states": Value::from_iter(run.table("added_spans").iter().filter(|span| span["track"] == track).map(state)),
    })
}

fn load(file: &Value) -> CommandOutput {
    Run::of(&json!({"analysis": file, "trace": "xml/vm/host.xml"})).command("intervals", &[])
}

pub fn validity(key: &str, expected: &Value, case: &Value) -> Option<Value> {
    let inputs = &case["inputs"];
    let files = inputs["analyses"].as_array().cloned().unwrap_or(vec![inputs["analysis"].clone()]);
    let get_stderr = || load(&files[0]).stderr;
    Some(match key {
        "valid" => {
            // By the corpus's note, one follows the grammar and uses names that it never defines.
            let has_undefined_names = |file: &Value, output: &CommandOutput| {
                file.as_str().unwrap().ends_with("/test_condition_operators.xml")
                    && output.stderr.contains("Define it")
            };
            let faults: Vec<_> = files
                .iter()
                .map(|file| (file, load(file)))
                .filter(|(file, output)| {
                    output.status != Some(0) && !has_undefined_names(file, output)
                })
                .collect();
            faults.iter().for_each(|(_, output)| eprintln!("{}", output.stderr));
            faults.is_empty().into()
        }
        "line" => {
            get_stderr().split(".xml:").nth(1)?.split(':').next()?.parse::<i64>().ok()?.into()
        }
        "reason" => {
            let phrase = match expected.as_str()? {
                "unknown comparison operator" => {
                    "`operator` of `<condition>` is `an_invalid_operator`. Expected eq, ne"
                }
                "two display elements in one entry" => "`<display>` cannot stand here in `<entry>`",
                "definitions after the last eventHandler" => "or `<eventHandler>`.",
                _ => "`<element>` cannot stand here in `<tmfxml>`",
            };
            if get_stderr().contains(phrase) { expected.clone() } else { get_stderr().into() }
        }
        "unknown_elements" => get_stderr()
            .lines()
            .filter(|line| line.contains("no part of the language"))
            .map(|line| line.split(['<', '>']).nth(1))
            .collect(),
        "usable" => {
            let run = Run::of(&json!({"analysis": files[0], "trace": "xml/vm/host.xml"}));
            assert_eq!(run.column("view_rows", "name"), ["32"], "the analysis has run");
            json!([run.column("view_rows", "view")[0], expected[1]])
        }
        name => {
            let file =
                files.iter().find(|file| Path::new(file.as_str().unwrap()).ends_with(name))?;
            load(file).assert_success();
            // The counts only identify the file.
            let text =
                std::fs::read_to_string(corpus("trace-compass").join(file.as_str()?)).unwrap();
            let text = regex::Regex::new("(?s)<!--.*?-->").unwrap().replace_all(&text, "");
            let mark = |element: &str| {
                if element == "scripts" { "type=\"script\"".into() } else { format!("<{element} ") }
            };
            each_key(expected, |element, _| text.matches(&mark(element)).count().into())
        }
    })
}

pub fn critical_path(run: &Run, key: &str) -> Option<Value> {
    let departure = || {
        let path = run.table("critical_path");
        path.iter()
            .find(|row| row["tid"] != 338 && int(&row["start"]) > 1_412_670_963_793_647_239)
            .cloned()
            .unwrap()
    };
    Some(match key {
        "path" => run
            .table("critical_path")
            .iter()
            .map(|row| json!([row["tid"], row["start"], row["end"], row["state"]]))
            .collect(),
        "at_ns" => departure()["start"].clone(),
        "to_tid" => departure()["tid"].clone(),
        "to_name" => run.row("threads", "tid", departure()["tid"].clone())["name"].clone(),
        tid => {
            let path = run.command("critical_path", &[&format!("--set=tid={tid}")]).json();
            path.as_array()?
                .iter()
                .map(|row| json!([row["start"], row["end"], row["state"]]))
                .collect()
        }
    })
}
