//! Tells a failed run from an unrelated file, among the entries that no plugin recognises. A failed
//! run resembles the runs beside it.

use super::listing::list_visible_entries;
use runlens_plugin_common::text;
use runlens_run::RunSpec;
use std::collections::HashSet;
use std::path::Path;

/// An entry whose name begins or ends with one of these words documents or supports the runs.
const AUXILIARY_WORDS: &[&str] = &[
    "bin",
    "build",
    "changelog",
    "cmakelists",
    "cmd",
    "cmdline",
    "command",
    "commands",
    "compare",
    "comparison",
    "config",
    "configs",
    "cpuinfo",
    "doc",
    "docs",
    "env",
    "environment",
    "err",
    "figs",
    "figures",
    "graphs",
    "images",
    "info",
    "licence",
    "license",
    "log",
    "logs",
    "lscpu",
    "makefile",
    "metadata",
    "note",
    "notes",
    "plot",
    "plots",
    "output",
    "pycache",
    "readme",
    "report",
    "requirements",
    "script",
    "scripts",
    "src",
    "stderr",
    "stdout",
    "summary",
    "tmp",
    "todo",
    "version",
];
/// The output of a command that failed usually has one of these near its start.
const ERROR_PHRASES: [&str; 12] = [
    "aborted",
    "cannot",
    "denied",
    "error",
    "failed",
    "fatal",
    "fault",
    "killed",
    "no such file",
    "not found",
    "not permitted",
    "terminated",
];
const HEAD_BYTES: usize = 400;
/// The length of a common prefix or suffix that makes two names similar.
const MIN_COMMON_AFFIX_LENGTH: usize = 3;
/// Directories are compared with this many runs.
const MAX_COMPARED_DIRECTORIES: usize = 8;

/// Returns why `path` is a failed run, or `None` if it is unrelated to `siblings`, the entries beside
/// it that give runs. `is_joined` is whether those form one run.
pub fn explain_failure(path: &Path, siblings: &[&Path], is_joined: bool) -> Option<String> {
    let stem = get_stem(path);
    let words: Vec<_> = stem
        .split(|character: char| !character.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();
    // A word that the runs have too, as in `log1.txt` beside `log2.txt`, is not auxiliary.
    let is_auxiliary = |word: &&&str| {
        AUXILIARY_WORDS.contains(word)
            && !siblings.iter().any(|sibling| get_stem(sibling).contains(**word))
    };
    if words.first().filter(is_auxiliary).or(words.last().filter(is_auxiliary)).is_some() {
        return None;
    }
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => explain_directory_failure(path, siblings),
        Ok(metadata) => explain_file_failure(path, metadata.len(), siblings, is_joined),
        Err(error) => Some(format!("the link cannot be followed ({error}). Repair or remove it.")),
    }
}

fn explain_file_failure(
    path: &Path,
    size: u64,
    siblings: &[&Path],
    is_joined: bool,
) -> Option<String> {
    let extension = get_extension(path);
    let peers: Vec<_> = siblings
        .iter()
        .filter(|sibling| sibling.is_file() && get_extension(sibling) == extension)
        .collect();
    if peers.is_empty() {
        return None;
    }
    if let Err(error) = std::fs::File::open(path) {
        return Some(format!("the file cannot be read ({error}). Check its permissions."));
    }
    let head = text::read_head(path, HEAD_BYTES);
    if size == 0 || (size < HEAD_BYTES as u64 && head.trim_ascii().is_empty()) {
        return Some("the file is empty. Record it again, or remove it.".into());
    }
    let is_binary = text::is_binary(&head);
    let head = text::decode_lossy(&head).split_whitespace().collect::<Vec<_>>().join(" ");
    if !is_binary
        && ERROR_PHRASES.iter().any(|phrase| head.to_lowercase().contains(phrase))
        && !head.starts_with("#!")
    {
        let excerpt: String = head.chars().take(100).collect();
        return Some(format!(
            "the file holds no measurement, and begins with `{excerpt}`. Record it again, or remove it."
        ));
    }
    // Programs have no extension either, and are often named like their results.
    let is_peer =
        peers.iter().any(|peer| has_similar_name(path, peer)) || (peers.len() > 1 && !is_joined);
    (is_peer && !extension.is_empty()).then(|| {
        "no plugin recognises the file, unlike those beside it. Record it again, or move it out of the directory.".into()
    })
}

fn explain_directory_failure(path: &Path, siblings: &[&Path]) -> Option<String> {
    let list_names = |directory: &Path| {
        list_visible_entries(directory).map(|entries| {
            HashSet::<_>::from_iter(entries.map(|entry| RunSpec::get_file_name(&entry)))
        })
    };
    let names = list_names(path).ok()?;
    let mut peers = siblings.iter().filter(|sibling| sibling.is_dir()).peekable();
    peers.peek()?;
    let shares_file_name = peers
        .clone()
        .take(MAX_COMPARED_DIRECTORIES)
        .any(|peer| list_names(peer).is_ok_and(|peer_names| !peer_names.is_disjoint(&names)));
    if names.is_empty() {
        Some("the directory is empty. Record it again, or remove it.".into())
    } else if shares_file_name || peers.any(|peer| has_similar_name(path, peer)) {
        Some("the directory holds no result, unlike those beside it. Record it again, or move it away.".into())
    } else {
        None
    }
}

/// Returns the lower-case name of `path` without its last extension.
fn get_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Returns the lower-case extension of `path`. A number, as in `stat.3`, counts as `0`.
fn get_extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if extension.parse::<u64>().is_ok() { "0".into() } else { extension }
}

fn has_similar_name(a: &Path, b: &Path) -> bool {
    // Every number counts as `000`, so `1-old` resembles `27-new`.
    let normalize =
        |path| get_stem(path).replace(|character: char| character.is_ascii_digit(), "000");
    let (a, b) = (normalize(a), normalize(b));
    let prefix_length = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let suffix_length = a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count();
    prefix_length.max(suffix_length) >= MIN_COMMON_AFFIX_LENGTH
}
