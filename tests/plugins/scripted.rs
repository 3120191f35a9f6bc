//! A plugin for tests. Its input is a script of what to write, or of how to misbehave.

use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::*;
use std::path::{Path, PathBuf};
use std::time::Duration;

struct Scripted;

export_plugin!(Scripted);

impl Plugin for Scripted {
    fn manifest() -> Manifest {
        let mut busy = Analysis::new("busy", "Busy time");
        busy.reads = vec!["spans".into()];
        busy.writes = vec!["busy".into()];
        let mut count = Analysis::new("count", "Count runs");
        count.compares = true;
        let mut manifest = Manifest::new("scripted", "Scripted", "1.0.0");
        manifest.formats = vec!["test scripts".into()];
        manifest.params = vec![Param::new("then", "Then", ParamKind::Text, "")];
        manifest.analyses = vec![busy, count];
        manifest.exports =
            vec![Export { name: "names".into(), title: "The metrics' names".into() }];
        manifest
    }

    fn probe(_: &mut Job, path: &Path) -> Result<u8> {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        assert!(!text.contains("poison"), "probing was poisoned");
        Ok(if text.starts_with("script\n") { 100 } else { 0 })
    }

    fn import(job: &mut Job, paths: &[PathBuf], params: &Params) -> Result<()> {
        for path in paths {
            let script = std::fs::read_to_string(path)?;
            let lines = script.lines().skip(1).chain(params.0["then"].as_str());
            lines.into_iter().try_for_each(|line| execute_script_line(job, line, path))?;
        }
        Ok(())
    }

    fn analyse(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
        if request.analysis == "count" {
            return job.write(
                REPORT,
                Batch::new().with("text", [format!("{} runs", request.inputs.len())]),
            );
        }
        let labels = job.read_labels(0, "spans")?;
        let mut totals = vec![0; labels.len()];
        for spans in job.read(0, "spans")? {
            let (starts, ends) = (spans.values::<i64>("start")?, spans.values::<i64>("end")?);
            for (row, &label) in spans.values::<u32>("label")?.iter().enumerate() {
                totals[label as usize] += ends[row] - starts[row];
            }
        }
        job.write(
            "busy",
            Batch::new()
                .with("index", 0..labels.len() as u64)
                .with("label", labels)
                .with("time", totals),
        )?;
        let plot = Plot::new("busy", PlotStyle::Bars, "index", "time");
        job.panel(Panel::new("busy", "Busy", Place::Below, View::Plot(plot)))
    }

    fn export(job: &mut Job, request: &ExportRequest) -> Result<()> {
        let metrics = job.read(0, "metrics")?;
        let names: Vec<_> = metrics[0].texts("name")?.flatten().collect();
        std::fs::write(&request.destination, names.join("\n"))?;
        if names.contains(&"unexportable") { Err(Error::new("gave up halfway")) } else { Ok(()) }
    }
}

fn execute_script_line(job: &mut Job, line: &str, script: &Path) -> Result<()> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["run", name] => job.begin_run(name)?,
        ["metric", name, value] => job.add(Metric::new(name, value.parse::<i64>()?, ""))?,
        ["time", value] => {
            let mut info = RunInfo::default();
            info.duration_metric = Some("time".into());
            job.describe(info)?;
            job.add(Metric::new("time", value.parse::<i64>()?, "ns").better(Better::Lower))?;
        }
        ["include", name] => {
            let path = script.with_file_name(name);
            job.host().depends_on(&path)?;
            execute_script_line(job, &std::fs::read_to_string(path)?, script)?;
        }
        ["rewrite", ref words @ ..] => {
            std::fs::write(script, format!("script\n{}\n", words.join(" ")))?
        }
        ["grow"] => std::fs::write(script, std::fs::read_to_string(script)? + "\n")?,
        ["pid"] => job.add(Property::new("pid", std::process::id()))?,
        ["rows", count] => {
            job.write("numbers", Batch::new().with("n", 0..count.parse::<u64>()?))?;
            job.panel(Panel::new(
                "numbers",
                "Numbers",
                Place::Main,
                View::Table { table: "numbers".into(), time: None },
            ))?;
        }
        ["print"] => {
            println!("{{\"Done\":null}}\n\"Done\"\n{} hello from the plugin", "x".repeat(1 << 20))
        }
        ["bad-spans"] => job.write("spans", Batch::new().with("start", [1i64]))?,
        ["faulty"] => {
            job.write("metrics", Batch::new().with("name", ["a"]).with("value", ["many"]))?;
            job.write("events", Batch::new().with("time", [1i64]).with("name", [7u32]))?;
            job.panel(Panel::new(
                "p",
                "P",
                Place::Main,
                View::Plot(Plot::new("events", PlotStyle::Line, "time", "y")),
            ))?;
            job.panel(Panel::new("t", "T", Place::Main, View::table("nothing")))?;
            job.describe(RunInfo::timed_by("wall"))?;
        }
        ["hoard"] => {
            let mut blocks = Vec::new();
            while blocks.len() < 2000 {
                blocks.push(std::hint::black_box(vec![1u8; 1 << 20]));
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        ["spawn"] => {
            let child = std::process::Command::new("sleep").arg("600").spawn()?;
            std::fs::write(script.with_extension("child"), child.id().to_string())?;
        }
        ["fail"] => return Err(Error::new("the script said so")),
        ["panic"] => panic!("the script said so"),
        ["crash"] => std::process::abort(),
        ["exit"] => std::process::exit(0),
        [mode @ ("hang" | "toil")] => {
            std::fs::write(script.with_extension("pid"), std::process::id().to_string())?;
            loop {
                std::thread::sleep(Duration::from_millis(20));
                if mode == "toil" {
                    job.host().progress("Toiling", 0.25);
                }
            }
        }
        _ => {}
    }
    Ok(())
}
