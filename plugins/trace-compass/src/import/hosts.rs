//! Groups traces by the host that recorded them.

use super::context::ReaderContext;
use super::discovery::find_traces;
use super::read::{Format, ctf, ftrace, xml};
use crate::stream::{Stream, merge_streams, sort_stream};
use foldhash::HashSet;
use runlens_plugin_api::{Diagnostic, Error, Job, Labels, Result, Severity};
use runlens_plugin_common::{Compression, pipeline};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const TYPICAL_COMPRESSION_RATIO: u64 = 12;
const COMPRESSION_EXTENSIONS: [&str; 5] = ["gz", "lz4", "sz", "zip", "zst"];

enum Trace {
    Xml(PathBuf),
    Text(PathBuf),
    Ctf(Arc<ctf::Trace>),
}

/// A machine with one clock, and its traces.
pub struct Host {
    pub name: String,
    /// Path of the first trace, for diagnostics.
    pub path: PathBuf,
    /// The clock's UUID, or else the name. The host whose id sorts first has the reference clock.
    pub id: String,
    pub release: Option<String>,
    pub machine: Option<String>,
    pub properties: Vec<(&'static str, String)>,
    /// Estimated uncompressed size of the traces, for progress reports.
    pub estimated_bytes: u64,
    traces: Vec<Trace>,
}

impl Host {
    fn from_file(path: &Path, trace: Trace, format_name: &str) -> Result<Self> {
        let container = File::open(path)
            .and_then(|file| Compression::detect(&file))
            .map_err(|error| Error::at(path, error))?;
        let ratio = if container == Compression::Plain { 1 } else { TYPICAL_COMPRESSION_RATIO };
        let name = get_trace_name(path);
        Ok(Self {
            id: name.clone(),
            name,
            path: path.into(),
            release: None,
            machine: None,
            properties: vec![("format", format_name.into())],
            estimated_bytes: path.metadata()?.len().saturating_mul(ratio),
            traces: vec![trace],
        })
    }

    fn from_ctf(trace: ctf::Trace) -> Self {
        let get_env =
            |keys: &[&str]| keys.iter().find_map(|key| trace.get_env(key)).map(str::to_owned);
        let directory_name =
            trace.directory.file_name().unwrap_or_default().to_string_lossy().into();
        let name = get_env(&["hostname", "host"]).unwrap_or(directory_name);
        let release = get_env(&["kernel_release", "release"]);
        let machine = get_env(&["machine"]);
        let format_name = if trace.is_version_2 { "CTF 2" } else { "CTF 1.8" };
        let properties = [
            ("format", Some(format_name.into())),
            ("tracer", get_env(&["tracer_name"])),
            ("kernel", release.clone()),
            ("machine", machine.clone()),
        ];
        Self {
            id: trace.clock_id.clone().unwrap_or(name.clone()),
            name,
            path: trace.directory.clone(),
            release,
            machine,
            properties: properties
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .collect(),
            estimated_bytes: trace.count_stream_bytes(),
            traces: vec![Trace::Ctf(trace.into())],
        }
    }

    /// Returns `true` if `candidate` has this host's clock, and is not a separate recording of its kernel.
    fn accepts_trace(&self, candidate: &ctf::Trace) -> bool {
        let is_kernel = |trace: &ctf::Trace| trace.get_env("domain") == Some("kernel");
        self.traces.iter().all(|trace| {
            let Trace::Ctf(trace) = trace else { return false };
            let has_same_clock = trace.clock_id.is_some() && trace.clock_id == candidate.clock_id;
            has_same_clock
                && (trace.id == candidate.id || !is_kernel(trace) || !is_kernel(candidate))
        })
    }

    fn merge(&mut self, other: Self) {
        self.release = self.release.take().or(other.release);
        self.estimated_bytes += other.estimated_bytes;
        self.traces.extend(other.traces);
    }

    /// Returns `true` if the format can flag events that occur in an interrupt.
    pub fn has_irq_flags(&self) -> bool {
        self.properties.iter().any(|(_, value)| value == ftrace::FTRACE_DIALECT)
    }

    pub fn has_user_space_trace(&self) -> bool {
        self.traces.iter().any(
            |trace| matches!(trace, Trace::Ctf(trace) if trace.get_env("domain") == Some("ust")),
        )
    }

    /// Returns the host id that Trace Compass uses.
    pub fn get_trace_compass_id(&self) -> String {
        match self.traces[..] {
            [Trace::Xml(_) | Trace::Text(_)] => {
                self.path.file_name().unwrap_or_default().display().to_string()
            }
            _ => self.id.clone(),
        }
    }

    /// Returns the events of all traces, ordered by the host's clock.
    pub fn open_stream(&self, labels: &Labels, context: &ReaderContext) -> Result<Stream> {
        let mut streams = Vec::new();
        for trace in &self.traces {
            match trace {
                Trace::Xml(path) => streams.push(xml::read_events(path, labels, context)?),
                Trace::Text(path) => streams.push(ftrace::read_events(path, labels, context)?),
                Trace::Ctf(trace) => streams.extend(trace.read_streams(context)?),
            }
        }
        Ok(Box::new(pipeline::prefetch_on_thread(sort_stream(merge_streams(streams)))))
    }
}

/// Returns the file name without its extension, and without that of a compression format.
fn get_trace_name(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_compressed = COMPRESSION_EXTENSIONS.iter().any(|candidate| extension == *candidate);
    let path = if is_compressed { path.with_extension("") } else { path.into() };
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns the hosts of the traces under `paths`, with unique names.
pub fn load_hosts(job: &mut Job, paths: &[PathBuf]) -> Result<Vec<Host>> {
    let mut hosts = Vec::<Host>::new();
    let mut unsupported_files = Vec::new();
    for (path, format) in find_traces(job, paths)? {
        match format {
            Format::Xml => {
                hosts.push(Host::from_file(&path, Trace::Xml(path.clone()), "Trace Compass XML")?);
            }
            Format::Text(dialect) => {
                hosts.push(Host::from_file(&path, Trace::Text(path.clone()), dialect)?);
            }
            Format::Binary(binary) => {
                unsupported_files.push((binary.format_conversion_hint(&path), path))
            }
            Format::Ctf => {
                let trace = ctf::Trace::open(&path, &job.labels())?;
                match hosts.iter_mut().find(|host| host.accepts_trace(&trace)) {
                    Some(host) => host.merge(Host::from_ctf(trace)),
                    None => hosts.push(Host::from_ctf(trace)),
                }
            }
        }
    }
    for (hint, path) in unsupported_files {
        if hosts.is_empty() {
            return Err(Error::at(&path, hint));
        }
        job.add(Diagnostic::new(Severity::Note, format!("skipped: {hint}")).file(&path))?;
    }
    let mut used_names = HashSet::default();
    for host in &mut hosts {
        host.name = make_unique_name(&host.name, &mut used_names);
    }
    Ok(hosts)
}

/// Returns the first of `name`, `name (2)`, `name (3)` and so on that is not in `used_names`, and adds it.
pub fn make_unique_name(name: &str, used_names: &mut HashSet<String>) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while !used_names.insert(candidate.clone()) {
        number += 1;
        candidate = format!("{name} ({number})");
    }
    candidate
}
