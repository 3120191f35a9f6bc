//! A text file as other systems and editors save it.

use crate::{Case, Subject};
use runlens_base::{Result, TaskContext};
use runlens_table::TableSource;
use runlens_table::print::{Style, print};
use std::collections::BTreeMap;
use std::fs;

type Form = fn(&str) -> String;

/// Their last record would look cut short, which is reported.
const LOOK_CUT: &[&str] = &["gem5-stats", "perf-text"];

/// Each with the readers whose format does not allow it.
const FORMS: [(&str, Form, &[&str]); 6] = [
    ("Windows line ends", |text| text.replace('\n', "\r\n"), &[]),
    ("a byte-order mark", |text| format!("\u{feff}{text}"), &[]),
    ("blank lines around", |text| format!("\n\n{text}\n\n"), &[]),
    ("no last line end", |text| text.trim_end_matches('\n').into(), LOOK_CUT),
    (
        "text above",
        |text| format!("Messung vom Montag, größer: 測定 на сервере, R&D <3\n\n{text}"),
        &[],
    ),
    ("all of it", |text| format!("\u{feff}\n{text}\n").replace('\n', "\r\n"), &[]),
];

impl Case {
    /// If the file is text, it must give the same tables however it is saved. Gives the forms that do not.
    pub fn misread_forms(self) -> Vec<String> {
        let Some(text) = String::from_utf8(self.seed()).ok().filter(|text| !text.contains('\0'))
        else {
            return Vec::new();
        };
        let subject = Subject::new(self);
        let tables = |text: &str| {
            fs::write(&subject.file, text).unwrap();
            let run = subject.engine.load_run(&subject.spec, &TaskContext::default())?;
            let printed = |name: &str| {
                let (table, mut printed) = (run.get_table(name)?, Vec::new());
                print(&**table, 0..table.rows(), Style::Json, &mut printed).unwrap();
                Some((name.to_owned(), printed))
            };
            // These name lines, or repeat the text.
            let names = run
                .list_table_names()
                .filter(|name| !["diagnostics", "repaired_config"].contains(name));
            Result::Ok(BTreeMap::from_iter(names.filter_map(printed)))
        };
        let clean = tables(&text).unwrap();
        let forms = FORMS.into_iter().filter(|(.., exempt)| !exempt.contains(&self.reader));
        let fault = |(name, form, _): (&str, Form, _)| match tables(&form(&text)) {
            Ok(actual) if actual == clean => None,
            other => Some(format!("{} {} with {name}: {:?}", self.run, self.file, other.err())),
        };
        forms.filter_map(fault).collect()
    }
}
