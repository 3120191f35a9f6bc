//! Analyses in Trace Compass's XML language.
//!
//! A [`document`] is validated against the [`grammar`], and each analysis in it is compiled into a
//! [`program`]. [`run`] interprets the program over the stored events, and fills the attribute
//! [`history`] and the [`segments`]. The [`views`] are then built from the history.

mod compile;
mod document;
mod grammar;
mod history;
mod program;
mod run;
mod script;
mod segments;
mod timeline;
mod values;
mod views;

pub use segments::SEGMENT_TIME;

use crate::analysis::recording::{self, Recording};
use crate::tables::time_column;
use document::Element;
use history::{History, Interval, SCENARIOS_ATTRIBUTE};
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{
    Analysis, Batch, ColumnSpec, Diagnostic, Error, Job, Label, Panel, Param, ParamKind, Place,
    Result, Severity, Tree, View,
};
use runlens_plugin_common::directories;
use runlens_plugin_common::pipeline::Background;
use runlens_plugin_common::{tables, text};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const NAME: &str = "xml";
const INTERVALS_TABLE: &str = "intervals";
const FILE_PARAMETERS: [&str; 2] = ["analysis_file", "views_file"];

#[derive(Deserialize)]
pub struct Options {
    analysis_file: Option<PathBuf>,
    views_file: Option<PathBuf>,
    stored_fields: bool,
}

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "XML analysis")
        .when_set(&FILE_PARAMETERS)
        .reading(recording::TABLES)
        .writing(&[
            INTERVALS_TABLE,
            segments::SEGMENTS_TABLE,
            segments::STATISTICS_TABLE,
            views::ROWS_TABLE,
            views::CALLS_TABLE,
        ]);
    let params = [
        Param::new(FILE_PARAMETERS[0], "Analysis file", ParamKind::File, ()).help("A file in Trace Compass's XML language, or a folder of them. It runs again when it is saved"),
        Param::new(FILE_PARAMETERS[1], "Views file", ParamKind::File, ()).help("A second file, such as one with only views"),
        Param::new("stored_fields", "Segments carry stored fields", ParamKind::Bool, false)
            .help("As Trace Compass's guide says. Its current code leaves them out"),
    ];
    analysis.params = params.map(|param| param.section("XML analysis").cosmetic().shared()).into();
    analysis
}

/// Returns the parameter that accepts the file at `path`, or `None` if it is not an XML analysis.
pub fn find_file_parameter(path: &Path) -> Option<&'static str> {
    let is_view = |element: &Element| element.name.ends_with("View");
    let has_only_views = || {
        Element::read(path)
            .is_ok_and(|root| !root.children.is_empty() && root.children.iter().all(is_view))
    };
    is_analysis(path).then(|| FILE_PARAMETERS[usize::from(has_only_views())])
}

fn is_analysis(path: &Path) -> bool {
    path.is_file() && document::is_analysis(&text::read_head(path, 16 << 10))
}

/// Returns the top-level elements of all files in `options`.
fn load_elements(job: &mut Job, options: &Options) -> Result<Vec<Element>> {
    let mut files = Vec::new();
    let mut elements = Vec::new();
    for path in [&options.analysis_file, &options.views_file].into_iter().flatten() {
        let mut candidates =
            if path.is_dir() { directories::list_sorted_entries(path) } else { vec![path.clone()] };
        candidates.retain(|candidate| candidate == path || is_analysis(candidate));
        if candidates.is_empty() {
            return Err(Error::at(
                path,
                "no file in this directory has the root element `<tmfxml>`",
            ));
        }
        candidates.retain(|candidate| !files.contains(candidate));
        files.extend(candidates);
    }
    if files.is_empty() {
        return Err(Error::new(
            "the XML analysis requires the parameter `analysis_file`. Add --set analysis_file=FILE.",
        ));
    }
    for file in files {
        job.host().depends_on(&file)?;
        let mut root = Element::read(&file)?;
        for warning in grammar::validate(&mut root)? {
            job.add(warning)?;
        }
        if root.children.is_empty() {
            job.add(
                Diagnostic::new(Severity::Warning, "the file has no analysis and no view")
                    .file(&file),
            )?;
        }
        elements.extend(root.children);
    }
    Ok(elements)
}

fn is_program(element: &&Element) -> bool {
    element.name == "stateProvider" || element.name == "pattern"
}

pub fn run_analysis(job: &mut Job, options: &Options) -> Result<()> {
    let elements = load_elements(job, options)?;
    let views: Vec<_> = elements.iter().filter(|element| !is_program(element)).collect();
    let mut interner = values::Interner::new(job.labels());
    let mut scripts = script::Scripts::default();
    let mut programs = Vec::new();
    for element in
        elements.iter().flat_map(|parent| parent.children.iter().chain([parent])).filter(is_program)
    {
        let program =
            compile::compile(element, options.stored_fields, &mut interner, &mut scripts)?;
        programs.push((element, program));
    }
    let recording = Recording::read(job)?;
    let host = job.host();
    let is_single_analysis = programs.len() == 1;
    let has_views = !views.is_empty();
    let mut report_lines = Vec::new();
    let mut empty_messages = Vec::new();
    std::thread::scope(|scope| {
        let table = Background::new(scope, job.writer(INTERVALS_TABLE));
        let mut segments = segments::Segments::new(scope, job, recording.range);
        let mut stores = Vec::new();
        table.write(move || build_interval_batch(&[], (!is_single_analysis).then_some(Label(0))));
        for (element, program) in &programs {
            let title = element.get_title();
            let ids = list_program_ids(element, &views);
            let label = (!is_single_analysis).then(|| interner.intern(title));
            let mut interval_batches = Vec::new();
            let mut interval_count = 0;
            let history = History::new(&interner.labels, recording.range.start, |intervals| {
                let intervals = Arc::new(intervals);
                interval_count += intervals.len();
                if has_views {
                    interval_batches.push(intervals.clone());
                }
                table.write(move || build_interval_batch(&intervals, label));
            });
            if program.creates_segments {
                segments.begin_pattern(element.get_or_empty("id"), title);
            }
            let context = run::RunContext {
                recording: &recording,
                history,
                interner: &mut interner,
                scripts: &mut scripts,
                segments: &mut segments,
                shows_scenarios: views.iter().any(|view| shows_scenarios(view, &ids)),
            };
            let result =
                run::run_program(program, context, |fraction| host.progress(title, fraction))?;
            report_lines.push(format!(
                "{title}: {} in {}",
                counted(interval_count, "interval"),
                counted(result.parent_links.len() - 1, "attribute")
            ));
            if let Some(reason) = &result.empty_reason {
                let output = if program.creates_segments { "no segment" } else { "nothing" };
                let message = format!("\"{title}\" yields {output}: {reason}.");
                job.add(element.make_diagnostic(Severity::Warning, &message))?;
                empty_messages.push(message);
            }
            for note in &result.notes {
                job.add(
                    element.make_diagnostic(Severity::Note, &format!("in \"{title}\", {note}")),
                )?;
            }
            if has_views {
                stores.push(views::AttributeStore::new(
                    ids,
                    recording.range.start,
                    result,
                    interval_batches,
                ));
            }
        }
        let when_empty =
            empty_messages.first().map_or("There are none in this range", String::as_str);
        job.panel(build_attributes_panel(is_single_analysis).when_empty(when_empty))?;
        if programs.iter().any(|(_, program)| program.creates_segments) {
            segments.write_total_metrics(job)?;
            segments::add_panels(job, when_empty)?;
        }
        let (mut timeline, segment_lines) = segments.finish(job, &interner)?;
        report_lines.extend(segment_lines);
        views::write_views(job, &mut interner, &mut timeline, &stores, &views)?;
        timeline.finish(job).and(table.finish())
    })?;
    for diagnostic in scripts.list_diagnostics() {
        job.add(diagnostic)?;
    }
    report_lines.extend(empty_messages);
    tables::extend_report(job, report_lines)
}

/// Returns the ids by which a view can refer to `program`: those of the call stacks that wrap it,
/// then its `id` attribute.
fn list_program_ids<'a>(program: &'a Element, views: &[&'a Element]) -> Vec<&'a str> {
    let id = program.get_or_empty("id");
    let wrappers = views
        .iter()
        .filter(|view| view.name == "callstack" && views::list_analysis_ids(view).contains(&id));
    wrappers.map(|view| view.get_or_empty("id")).chain([id]).collect()
}

/// Returns `true` if `view` can display the `state` and `status` attributes of scenarios.
fn shows_scenarios(view: &Element, ids: &[&str]) -> bool {
    let matches_scenarios = |entry: &Element| {
        let first = entry.get_or_empty("path").split('/').next().unwrap_or_default();
        compile::compile_name_pattern(entry, first)
            .is_ok_and(|pattern| pattern.is_match(SCENARIOS_ATTRIBUTE))
    };
    let analysis_ids = views::list_analysis_ids(view);
    (analysis_ids.is_empty() || analysis_ids.iter().any(|id| ids.contains(id)))
        && view.find_children("entry").any(matches_scenarios)
}

/// `analysis` is `Some` if the run has several analyses, and adds the column `analysis`.
fn build_interval_batch(intervals: &[Interval], analysis: Option<Label>) -> Batch {
    let batch = Batch::new()
        .with(ColumnSpec::new("path", "Attribute"), intervals.iter().map(|interval| interval.path))
        .with(ColumnSpec::new("value", "Value"), intervals.iter().map(|interval| interval.value))
        .with(time_column("start", "Start"), intervals.iter().map(|interval| interval.start))
        .with(time_column("end", "End"), intervals.iter().map(|interval| interval.end));
    match analysis {
        Some(label) => {
            batch.with(ColumnSpec::new("analysis", "Analysis"), intervals.iter().map(|_| label))
        }
        None => batch,
    }
}

fn build_attributes_panel(is_single_analysis: bool) -> Panel {
    let mut tree = Tree::new(INTERVALS_TABLE, "path");
    tree.separator = Some('/');
    tree.during = Some(["start", "end"].map(Into::into));
    tree.group = (!is_single_analysis).then(|| "analysis".into());
    Panel::new("attributes", "Attributes", Place::Side, View::Tree(tree))
}
