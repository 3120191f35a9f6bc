//! Puts damaged bytes in the place of one file of a run, and takes them through all that a user would:
//! probing, import, analyses, the timeline's index, printing, and a comparison with the sound run.

#[path = "../../app/bundled.rs"]
mod bundled;
mod forms;

use runlens_base::{Result, TaskContext};
use runlens_compare::{NamedRun, report};
use runlens_engine::{Config, Engine};
use runlens_run::{Run, RunSpec};
use runlens_table::TableSource;
use runlens_table::print::{Style, print};
use runlens_test_support::{corpus, repository};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::TempDir;

/// Of a longer text, only the lines within this are used.
const MAX_TEXT_BYTES: usize = 24_000;

/// A row of `readers.tsv`.
#[derive(Debug, Clone, Copy)]
pub struct Case {
    pub reader: &'static str,
    plugin: &'static str,
    run: &'static str,
    /// Of the run's folder, or the value of `param`. Empty if the run is one file.
    file: &'static str,
    param: &'static str,
}

pub fn cases() -> impl Iterator<Item = Case> {
    include_str!("readers.tsv").lines().skip(1).map(|line| {
        let mut cells = line.split('\t');
        let [reader, plugin, run, file, param] =
            std::array::from_fn(|_| cells.next().unwrap_or(""));
        Case { reader, plugin, run, file, param }
    })
}

fn locate(path: &str) -> PathBuf {
    match path.strip_prefix("corpus/").and_then(|rest| rest.split_once('/')) {
        Some((area, rest)) => corpus(area).join(rest),
        None => repository().join(path),
    }
}

impl Case {
    pub fn needs_corpus(self) -> bool {
        self.run.starts_with("corpus/")
    }

    /// The sound bytes. A gzipped file is unpacked, unless the reader is that of containers.
    fn seed(self) -> Vec<u8> {
        self.seed_within(MAX_TEXT_BYTES)
    }

    /// The same with another limit on the length of a text.
    pub fn seed_within(self, max_bytes: usize) -> Vec<u8> {
        let path = match (self.file, self.param) {
            ("", _) => locate(self.run),
            (file, "") => locate(self.run).join(file),
            (file, _) => locate(file),
        };
        if self.reader == "containers"
            || path.extension().is_none_or(|extension| extension != "gz" && extension != "zip")
        {
            return truncate_text(fs::read(&path).unwrap(), &path, max_bytes);
        }
        let mut bytes = Vec::new();
        runlens_plugin_common::decompress(&path).unwrap().read_to_end(&mut bytes).unwrap();
        truncate_text(bytes, &path, max_bytes)
    }

    /// Cuts the file at so many offsets, and changes it in as many ways.
    pub fn assert_robust(self, rounds: usize) {
        let (subject, seed, mut random) =
            (Subject::new(self), self.seed(), fastrand::Rng::with_seed(1));
        for round in 0..rounds {
            let (cut, mut changed) = (random.usize(..seed.len()), seed.clone());
            subject.read(&seed[..if round % 4 == 0 { cut % 200 % seed.len() } else { cut }], true);
            for _ in 0..1 << (round % 5) {
                let (at, other) = (random.usize(..changed.len()), seed[random.usize(..seed.len())]);
                match random.u8(..5) {
                    0 => changed[at] = random.u8(..),
                    1 => changed[at] = [0, 0x7f, 0x80, 0xff][random.usize(..4)],
                    2 if changed[at].is_ascii_digit() => {
                        drop(changed.splice(at..at, *b"9223372036854775807"))
                    }
                    _ => changed[at] = other,
                }
            }
            subject.read(&changed, true);
        }
    }
}

fn truncate_text(mut bytes: Vec<u8>, path: &Path, max_bytes: usize) -> Vec<u8> {
    if path.to_string_lossy().contains(".txt") && bytes.len() > max_bytes && bytes.is_ascii() {
        bytes.truncate(bytes[..max_bytes].iter().rposition(|&byte| byte == b'\n').unwrap() + 1);
    }
    bytes
}

pub struct Subject {
    case: Case,
    engine: Engine,
    spec: RunSpec,
    file: PathBuf,
    sound: Run,
    /// The entries of the cache that the sound run has.
    kept: Vec<PathBuf>,
    directory: TempDir,
}

fn entries(directory: &TempDir) -> Vec<PathBuf> {
    let children =
        |directory: PathBuf| directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    children(directory.path().join("cache")).flat_map(children).collect()
}

impl Subject {
    pub fn new(case: Case) -> Self {
        let (directory, source) = (tempfile::tempdir().unwrap(), locate(case.run));
        let prepare = |name: &str| {
            let run = directory.path().join(name).join(source.file_name().unwrap());
            fs::create_dir_all(if source.is_dir() { &run } else { run.parent().unwrap() }).unwrap();
            let copy = |from: &Path, to: &Path| fs::write(to, fs::read(from).unwrap()).unwrap();
            match source.read_dir() {
                Ok(entries) => entries
                    .flatten()
                    .filter(|entry| entry.path().is_file())
                    .for_each(|entry| copy(&entry.path(), &run.join(entry.file_name()))),
                Err(_) => copy(&source, &run),
            }
            let mut spec = RunSpec::new(case.plugin, vec![run.clone()]);
            let file = match (case.file, case.param) {
                ("", _) => run,
                (file, "") => run.join(file),
                (_, param) => {
                    let file = run.with_file_name(param);
                    spec.params.0.insert(param.into(), file.to_str().into());
                    file
                }
            };
            fs::write(&file, case.seed()).unwrap();
            (spec, file)
        };
        let config = Config {
            cache_directory: Some(directory.path().join("cache")),
            in_process: Some(bundled::BUNDLED),
            ..Config::new(std::env::current_exe().unwrap(), vec![case.plugin.into()])
        };
        let engine = Engine::start(config, &TaskContext::default()).unwrap();
        let sound = engine.load_run(&prepare("sound").0, &TaskContext::default());
        let (sound, (spec, file)) = (
            sound.unwrap_or_else(|error| panic!("{case:?}: {error}")),
            prepare("beschädigt 壊れた run"),
        );
        Self { case, engine, spec, file, sound, kept: entries(&directory), directory }
    }

    /// Panics unless the bytes give a result, or a message that blames them and not the plugin.
    pub fn read(&self, bytes: &[u8], compares: bool) {
        fs::write(&self.file, bytes).unwrap();
        if let Err(error) = self.use_all(compares) {
            let text = error.to_string();
            let blame = format!("plugin {}: ", self.case.plugin);
            let is_fault = ["panicked", "wrote ", "asked for", "sent a", "passed text"]
                .iter()
                .any(|word| text.starts_with(&format!("{blame}{word}")));
            assert!(!is_fault, "{:?}: {text}", self.case);
        }
        entries(&self.directory)
            .iter()
            .filter(|path| !self.kept.contains(path))
            .for_each(|path| _ = fs::remove_dir_all(path));
    }

    fn use_all(&self, compares: bool) -> Result<()> {
        let task_context = TaskContext::default();
        self.engine.probe(
            self.engine.get_plugin(self.case.plugin)?,
            &self.spec.paths[0],
            &task_context,
        )?;
        let run = self.engine.load_run(&self.spec, &task_context)?;
        for table in run.list_table_names().filter_map(|name| run.get_table(name)) {
            print(&**table, 0..table.rows().min(20), Style::Text, &mut io::sink())?;
        }
        if !compares {
            return Ok(());
        }
        let sides = [NamedRun { name: "a", run: &self.sound }, NamedRun { name: "b", run: &run }];
        let pairing = runlens_compare::Pairing::against_first(sides.len());
        let compared = self.engine.compare_suites(&sides, &pairing, Some(5.0), &task_context)?;
        report::Report::new(&sides, &compared, &[]).render_html();
        Ok(())
    }
}
