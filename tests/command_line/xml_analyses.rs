//! Analyses in Trace Compass's XML language.

use crate::kernel_analyses::trace;
use crate::{rows, sandbox};
use runlens_test_support::Sandbox;
use runlens_test_support::analyses::{calls, example, threads};
use runlens_test_support::kernel::{Format, Schedule};
use serde_json::{Value, json};

/// `@kind:value` stands for a step of a path, and `=kind:value` for a value.
fn write(sandbox: &Sandbox, body: &str) {
    let short =
        regex::Regex::new(r"([@=])(constant|eventField|pool|int|string):([^\s<]*)").unwrap();
    let long = |found: &regex::Captures| {
        format!(
            "<state{} type='{}' value='{}'/>",
            if &found[1] == "@" { "Attribute" } else { "Value" },
            &found[2],
            &found[3]
        )
    };
    sandbox.write("a.xml", format!("<tmfxml>\n{}</tmfxml>", short.replace_all(body, long)));
}

fn provider(event: &str, change: &str) -> String {
    format!(
        "<stateProvider id='p' version='1'><eventHandler eventName='{event}'><stateChange>{change}</stateChange></eventHandler></stateProvider>"
    )
}

fn history(sandbox: &Sandbox, path: &str) -> Value {
    let all = rows(sandbox, "intervals t.txt a.xml");
    all.iter()
        .filter(|row| row["path"] == path)
        .map(|row| json!([row["start"], row["end"], row["value"]]))
        .collect()
}

#[test]
fn lttng_analysis_is_equal_across_formats() {
    let sandbox = sandbox();
    let results = [Format::Xml, Format::Ftrace, Format::Ctf].map(|format| {
        Schedule { switches: 500, cpus: 3, threads: 12, is_mixed: true }
            .write(format, &sandbox.path(&format!("{format:?}")));
        let of = |table: &str, file: std::path::PathBuf| {
            rows(&sandbox, &format!("{table} {format:?} --set analysis_file={}", file.display()))
        };
        (of("intervals", threads()), of("segments", example()))
    });
    assert!(results[0].0.len() > 1000 && results[0].1.len() > 100);
    assert!(results[0] == results[1] && results[0] == results[2]);
    let found = rows(&sandbox, &format!("segments Ctf --set analysis_file={}", calls().display()));
    assert_eq!(found.len(), 500, "a call comes before each switch");
}

#[test]
fn future_state_change_is_kept_and_past_change_is_dropped() {
    let sandbox = trace("10 0 1 e: due=5 n=1\n20 0 1 e: due=50 n=2");
    write(
        &sandbox,
        &provider("e", "@constant:x =eventField:n <futureTime type='eventField' value='due'/>"),
    );
    assert_eq!(history(&sandbox, "x"), json!([[10, 50, null], [50, 51, 2]]));
}

#[test]
fn attribute_pool_allocates_and_clears_lowest_free_child() {
    let sandbox =
        trace("1 0 1 on: n=1\n2 0 1 on: n=2\n3 0 1 off: n=1\n4 0 1 on: n=3\n5 0 1 off: n=2");
    write(
        &sandbox,
        "<pattern id='p' version='1'><patternHandler>
           <test id='same'><if><condition>@constant:slots @pool: @constant:n =eventField:n</condition></if></test>
           <action id='take'><stateChange>@constant:slots @pool: @constant:n =eventField:n</stateChange></action>
           <fsm id='f'><state id='a'><transition event='on' target='b' action='take'/></state>
             <state id='b'><transition event='off' cond='same' target='c'/></state><final id='c'/></fsm>
         </patternHandler></pattern>",
    );
    assert_eq!(history(&sandbox, "slots/0/n"), json!([[1, 3, 1], [3, 4, null], [4, 6, 3]]));
    assert_eq!(history(&sandbox, "slots/1/n"), json!([[1, 2, null], [2, 5, 2], [5, 6, null]]));
}

/// The machine finds scenarios by key and by time. The model asks each, from the oldest on.
#[test]
fn scenario_dispatch_matches_exhaustive_evaluation() {
    for (seed, consuming) in (0..6).zip([true, false].into_iter().cycle()) {
        let (mut random, mut time) = (fastrand::Rng::with_seed(seed), 0);
        let event = |_| {
            time += random.i64(0..4);
            (
                time,
                *random.choice(&["on", "on", "on", "off", "move", "tick", "quick"]).unwrap(),
                random.i64(0..40),
            )
        };
        let events: Vec<_> = (0..1500).map(event).collect();
        let sandbox = trace(&String::from_iter(
            events.iter().map(|(time, name, key)| format!("{time} 0 1 {name}: key={key}\n")),
        ));
        let elapsed = |id, how| {
            format!(
                "<test id='{id}'><if><condition><elapsedTime><{how} since='b' value='{}'/></elapsedTime></condition></if></test>",
                if how == "less" { 3 } else { 150 }
            )
        };
        let end = |name: &str| {
            format!("<action id='{name}'><segment><segType segName='{name}'/></segment></action>")
        };
        write(
            &sandbox,
            &format!(
                "<pattern id='p' version='1'><patternHandler>{}{}{}{}{}
                   <test id='same'><if><or><not><condition operator='ne'>@constant:#CurrentScenario @constant:key =eventField:key</condition></not>
                     <condition>@constant:#CurrentScenario @constant:key =int:-1</condition></or></if></test>
                   <action id='keep'><stateChange>@constant:#CurrentScenario @constant:key =eventField:key</stateChange></action>
                   <action id='next'><stateChange>@constant:#CurrentScenario @constant:key <stateValue type='int' value='1' increment='true'/></stateChange></action>
                   <fsm id='f' consuming='{consuming}'><state id='a'><transition event='on' target='b' action='keep'/></state>
                     <state id='b'><transition event='off' cond='same' target='c' action='done'/>
                       <transition event='move' cond='same' target='b' action='next'/>
                       <transition event='tick|off' cond='old' target='c' action='late'/>
                       <transition event='quick' cond='new' target='c' action='early'/></state><final id='c'/></fsm>
                 </patternHandler></pattern>",
                elapsed("old", "more"), elapsed("new", "less"), end("done"), end("late"), end("early")
            ),
        );
        let (mut open, mut expected) = (Vec::new(), Vec::new());
        for &(now, name, key) in &events {
            let mut is_taken = false;
            open.retain_mut(|(start, scenario_key): &mut (i64, i64)| {
                let outcome = match name {
                    _ if is_taken && consuming => return true,
                    "off" if *scenario_key == key => "done",
                    "move" if *scenario_key == key => "",
                    "tick" | "off" if now - *start > 150 => "late",
                    "quick" if now - *start < 3 => "early",
                    _ => return true,
                };
                (is_taken, *scenario_key) = (true, *scenario_key + 1);
                expected.extend((!outcome.is_empty()).then(|| json!([*start, now, outcome])));
                outcome.is_empty()
            });
            open.extend((name == "on").then_some((now, key)));
        }
        let found = rows(&sandbox, "segments t.txt a.xml")
            .into_iter()
            .map(|row| json!([row["start"], row["end"], row["name"]]));
        assert!(expected.len() > 300);
        assert_eq!(Vec::from_iter(found), expected, "seed {seed}");
    }
}

#[test]
fn row_names_and_parents_come_from_attributes() {
    let sandbox =
        trace("1 0 1 e: id=1 name=init up=0\n2 0 1 e: id=2 name=shell up=1\n3 0 1 other: x=1");
    let change =
        |field: &str| format!("@constant:T @eventField:id @constant:{field} =eventField:{field}");
    let view = "<timeGraphView id='v'><definedValue name='first' value='1' color='#102030'/><entry path='T/*'>
        <display type='constant' value='id'/><id type='constant' value='id'/><parent type='constant' value='up'/><name type='constant' value='name'/>
        </entry></timeGraphView>";
    write(
        &sandbox,
        &(provider("e", &["id", "name", "up"].map(change).join("</stateChange><stateChange>"))
            + view),
    );
    let pairs = |table: &str, a: &str, b: &str| {
        Value::from_iter(
            rows(&sandbox, &format!("{table} t.txt a.xml"))
                .iter()
                .map(|row| json!([row[a], row[b]])),
        )
    };
    assert_eq!(pairs("view_rows", "name", "parent"), json!([["init", null], ["shell", "init"]]));
    assert_eq!(pairs("added_spans", "label", "start"), json!([["first", 1], ["2", 2]]));
    assert_eq!(pairs("added_legend", "label", "colour"), json!([["first", 0x102030]]));
}

#[test]
fn empty_analysis_reports_reason() {
    let sandbox = trace("1 0 1 ping: n=1");
    let run = |body: &str, phrase| {
        write(&sandbox, body);
        sandbox.run("table intervals t.txt --set analysis_file=a.xml").assert_status(0, &[phrase]);
    };
    run(
        &provider("pong", "@constant:x =int:1"),
        "a.xml:2: \"p\" yields nothing: no event has a name that it handles (`pong`). The trace has `ping`.",
    );
    run(&provider("ping", "@constant:x =eventField:m"), "none of its events has the field `m`");
    run(&provider("p*", "@eventField:size =int:1"), "none of its events has the field `size`");
    run(
        "<xyView id='v'><head><analysis id='q'/></head><entry path='x'/></xyView>",
        "its analysis `q` is not loaded",
    );
    run(
        &(provider("ping", "@constant:x =int:1") + "<xyView id='v'><entry path='y'/></xyView>"),
        "no attribute matches",
    );
}

#[test]
fn invalid_analysis_error_has_line_number() {
    let sandbox = trace("1 0 1 ping: n=1");
    let location = |id: usize, to: usize| {
        format!(
            "<location id='l{id}'>{}</location>",
            format!("<stateAttribute type='location' value='l{to}'/>").repeat(2)
        )
    };
    let through = |locations: String| {
        provider("e", "<stateAttribute type='location' value='l0'/> =int:1").replacen(
            "<eventHandler",
            &(locations + "<eventHandler"),
            1,
        )
    };
    let cases = [
        (
            provider("e", "@constant:x\n=int:$GONE"),
            "a.xml:3: no `<definedValue>` has the name `GONE`",
        ),
        (provider("e", "@constant:x =int:1.5"), "`1.5` is no whole number"),
        (provider("e(", "@constant:x =int:1"), "`e(` is no regular expression"),
        (
            provider("e", "@constant:x\n"),
            "a.xml:3: `<stateChange>` ends too early. Expected `<stateAttribute>` or `<stateValue>`.",
        ),
        (
            "\n<pattern></stateProvider>".into(),
            "a.xml:3: `</stateProvider>` comes while `<pattern>`",
        ),
        ("<pattern>\n<head>\n</pattern>".into(), "`<head>` of line 3 is not closed"),
        (through(location(0, 0)), "refers to itself"),
        (
            through(
                String::from_iter((0..40).map(|id| location(id, id + 1))) + "<location id='l40'/>",
            ),
            "more than 2000000 parts",
        ),
        ("<a>".repeat(100_000), "nest more than 200 deep"),
    ];
    for (body, phrase) in cases {
        write(&sandbox, &body);
        sandbox.run("report t.txt a.xml").assert_status(1, &[phrase]);
    }
    sandbox.run("report a.xml").assert_status(2, &["a value for `analysis_file`"]);
    sandbox.run("table segments t.txt").assert_status(1, &["--set analysis_file=FILE"]);
}

#[test]
fn corrupt_analysis_does_not_crash_plugin() {
    let (sandbox, mut random) = (
        trace("10 0 1 switch 1 R 2\n20 0 2 switch 2 R 1\n30 0 1 switch 1 S 2"),
        fastrand::Rng::with_seed(9),
    );
    let whole = std::fs::read_to_string(example()).unwrap();
    for _ in 0..60 {
        let mut lines: Vec<_> = whole.lines().collect();
        let (from, to) = (random.usize(..lines.len()), random.usize(..lines.len()));
        match random.u8(..3) {
            0 => _ = lines.remove(from),
            1 => lines[to] = lines[from],
            _ => lines.swap(from, to),
        }
        sandbox.write("a.xml", lines.join("\n"));
        let run = sandbox.run("report t.txt --set analysis_file=a.xml");
        assert!(run.status == Some(0) || run.stderr.contains("a.xml:"), "{}", run.stderr);
    }
}

#[test]
fn segments_compare_and_analysis_file_is_not_a_run() {
    let sandbox = sandbox();
    for (name, switches) in [("runs/a.txt", 400), ("runs/b.txt", 800)] {
        Schedule { switches, cpus: 2, threads: 8, is_mixed: false }
            .write(Format::Ftrace, &sandbox.write(name, ""));
    }
    std::fs::copy(example(), sandbox.path("runs/waits.xml")).unwrap();
    let result = sandbox
        .run("compare runs --as each --set analysis_file=runs/waits.xml --format json")
        .json();
    assert_eq!(result["comparisons"].as_array().unwrap().len(), 1);
    let changes = result["comparisons"][0]["changes"].as_array().unwrap();
    let count = changes
        .iter()
        .find(|change| change["name"] == "segments" && change["scope"] == "")
        .unwrap();
    assert_eq!(count["base"], rows(&sandbox, "segments runs/a.txt runs/waits.xml").len());
    assert!(count["other"].as_i64() > count["base"].as_i64());
}
