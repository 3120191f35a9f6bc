//! A comparison in each output format. Every format names the runs that are incomplete or unpaired,
//! and none contains an absolute path.

mod charts;
mod data;
mod excerpt;
mod html;
mod markdown;
mod text;

pub use excerpt::create_thread_table;
pub use html::render_html_table;
pub use markdown::write_markdown_table;

use crate::{ComparedGroup, ComparedSuites, NamedRun};
use excerpt::{Excerpt, Heading};
use indexmap::IndexMap;
use runlens_base::redact;
use runlens_plugin_api::{Diagnostic, Severity};
use runlens_run::params;
use runlens_table::format;
use std::path::PathBuf;

/// With more pairs of runs, a document has no tables and charts for each.
const MAX_DETAILED_GROUPS: usize = 12;
/// A document lists this many warnings. It lists every incomplete run.
const MAX_LISTED_WARNINGS: usize = 50;

/// A diagnostic of a comparison, with the names of the runs that have it.
#[derive(Debug, Clone)]
pub struct RunDiagnostic {
    /// Empty if it is about the inputs as a whole, or about a run that could not be read.
    pub run_names: Vec<String>,
    pub diagnostic: Diagnostic,
}

impl std::fmt::Display for RunDiagnostic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let file = self.diagnostic.file.as_deref().unwrap_or_default();
        if !self.run_names.iter().all(|name| file.ends_with(name)) {
            write!(formatter, "{}: ", format::abridged(&self.run_names))?;
        }
        self.diagnostic.fmt(formatter)
    }
}

pub struct Report<'a> {
    sides: &'a [NamedRun<'a>],
    compared: &'a ComparedSuites,
    /// The most severe first.
    diagnostics: Vec<RunDiagnostic>,
    input_paths: Vec<PathBuf>,
}

impl<'a> Report<'a> {
    /// `input_diagnostics` are those that belong to no run in `sides`.
    pub fn new(
        sides: &'a [NamedRun<'a>],
        compared: &'a ComparedSuites,
        input_diagnostics: &[Diagnostic],
    ) -> Self {
        let mut input_paths =
            runlens_run::list_input_paths(sides.iter().map(|side| &side.run.spec));
        input_paths.extend(
            sides.iter().filter_map(|side| Some(side.run.spec.suite.as_ref()?.root.clone())),
        );
        input_paths.sort();
        input_paths.dedup();
        let details = compared.groups.iter().flat_map(|group| &group.compared.details);
        let unnamed =
            input_diagnostics.iter().cloned().chain(details.flat_map(|run| run.read_diagnostics()));
        let named = sides.iter().flat_map(|side| {
            side.run.read_diagnostics().into_iter().map(|diagnostic| (Some(side.name), diagnostic))
        });
        let mut by_text = IndexMap::<String, RunDiagnostic>::new();
        for (run_name, diagnostic) in unnamed.map(|diagnostic| (None, diagnostic)).chain(named) {
            let entry = by_text
                .entry(diagnostic.to_string())
                .or_insert_with(|| RunDiagnostic { run_names: Vec::new(), diagnostic });
            entry.run_names.extend(run_name.map(String::from));
        }
        let mut diagnostics = Vec::from_iter(by_text.into_values());
        let texts = diagnostics.iter_mut().flat_map(|RunDiagnostic { diagnostic, .. }| {
            diagnostic.file.iter_mut().chain([&mut diagnostic.message])
        });
        shorten_paths_in_place(texts, &input_paths);
        diagnostics.sort_by_key(|entry| std::cmp::Reverse(entry.diagnostic.severity));
        Self { sides, compared, diagnostics, input_paths }
    }

    /// Returns each incomplete run and the first warnings, with the number of omitted warnings.
    pub fn list_problems(&self) -> (&[RunDiagnostic], usize) {
        let count_from = |severity| {
            self.diagnostics.partition_point(|entry| entry.diagnostic.severity >= severity)
        };
        let problem_count = count_from(Severity::Warning);
        let listed_count =
            problem_count.min(count_from(Severity::Incomplete) + MAX_LISTED_WARNINGS);
        (&self.diagnostics[..listed_count], problem_count - listed_count)
    }

    fn format_title(&self) -> String {
        match (&self.compared.groups[..], self.sides) {
            ([], _) => "No runs to compare".into(),
            _ if self.compared.is_paired_by_name() => {
                self.compared.format_summary().trim_end_matches('.').into()
            }
            (_, [base, other]) => format!("{} against {}", other.name, base.name),
            (_, sides) => format!("{} runs against {}", sides.len() - 1, sides[0].name),
        }
    }

    /// Returns the sentence that lists the unpaired runs, if there are any.
    fn format_unpaired(&self) -> Option<String> {
        let names = &self.compared.unpaired_names;
        (!names.is_empty()).then(|| format!("Unpaired, and so not compared: {}.", names.join(", ")))
    }

    /// Returns the name of each run of `group`, with the parameters that the user has set.
    fn list_captions(&self, group: &ComparedGroup) -> Vec<String> {
        let format_caption = |side: NamedRun| {
            let mut caption = side.name.to_owned();
            for (name, value) in &side.run.spec.params.0 {
                caption += &format!(" {name}={}", params::format_value(value));
            }
            caption
        };
        let mut captions: Vec<_> =
            group.group.select(self.sides).into_iter().map(format_caption).collect();
        shorten_paths_in_place(&mut captions, &self.input_paths);
        captions
    }

    fn has_details(&self) -> bool {
        self.compared.groups.len() <= MAX_DETAILED_GROUPS
    }

    fn list_excerpts(&self, group: &ComparedGroup) -> Vec<Excerpt> {
        if !self.has_details() {
            return Vec::new();
        }
        let mut excerpts = excerpt::list_excerpts(&group.compared, &group.group.select(self.sides));
        let cells = excerpts.iter_mut().flat_map(|excerpt| excerpt.rows.iter_mut().flatten());
        shorten_paths_in_place(cells, &self.input_paths);
        excerpts
    }

    /// Returns a table with a row for each pair of runs, if they are paired by name.
    fn create_pair_overview(&self) -> Option<Excerpt> {
        let mut rows = Vec::new();
        for comparison in self.compared.iter_comparisons() {
            let [a, b] = match &comparison.estimate {
                Some(estimate) => [estimate.baseline, estimate.candidate]
                    .map(|value| format::quantity(value.as_f64(), &estimate.unit)),
                None => Default::default(),
            };
            rows.push(vec![
                comparison.pair.clone()?,
                a,
                b,
                format!("{} {}", comparison.other, comparison.headline),
            ]);
        }
        let headings = [("Pair", false), ("Baseline", true), ("Other", true), ("Verdict", false)];
        let headings =
            headings.map(|(text, is_numeric)| Heading { text: text.into(), is_numeric }).into();
        (!rows.is_empty()).then(|| Excerpt {
            title: "Pairs".into(),
            headings,
            rows,
            omitted_row_count: 0,
        })
    }
}

fn shorten_paths_in_place<'a>(texts: impl IntoIterator<Item = &'a mut String>, paths: &[PathBuf]) {
    let texts = Vec::from_iter(texts);
    let shortened = redact::shorten_paths_in_all(
        &Vec::from_iter(texts.iter().map(|text| text.as_str())),
        paths,
    );
    for (text, shortened) in texts.into_iter().zip(shortened) {
        *text = shortened;
    }
}
