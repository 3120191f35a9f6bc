//! Shortens absolute paths in exported text, which would reveal user names and directory layouts.

use crate::directories::get_cache_directory;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf, is_separator};

/// Number of final components kept of a path that is not below an input.
const DEFAULT_COMPONENT_COUNT: usize = 2;
/// Directories whose entries are home directories, also in recordings from other machines.
const HOME_PARENTS: [&str; 2] = ["/home", "/Users"];
const OTHER_PRIVATE_DIRECTORIES: [&str; 3] = ["/root", "/tmp", "/var/tmp"];
/// Paths below these directories are the same on every machine.
const SYSTEM_DIRECTORIES: [&str; 9] =
    ["/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sys", "/usr"];

/// Replaces private absolute paths in `text` with their final components.
///
/// A path is private if it is one of `paths`, is beside or below one of them, or is below a home
/// directory, the cache or the temporary directory. Different paths keep enough components to stay
/// different. Other text, such as `cpu/cycles/` or `/usr/lib/libc.so.6`, is unchanged.
///
/// `paths` are matched literally, so call this before escaping `text` as HTML, JSON or Markdown.
pub fn shorten_paths(text: &str, paths: &[PathBuf]) -> String {
    shorten_paths_in_all(&[text], paths).concat()
}

/// Applies [`shorten_paths`] to each of `texts`. Different paths stay different across all of them.
pub fn shorten_paths_in_all(texts: &[&str], paths: &[PathBuf]) -> Vec<String> {
    if texts.iter().all(|text| find_path_starts(text).next().is_none()) {
        return texts.iter().map(|&text| text.into()).collect();
    }
    let mut directories = vec![std::env::temp_dir()];
    directories.extend(get_cache_directory());
    Roots::new(paths, std::env::home_dir().as_deref(), &directories).shorten_all(texts)
}

/// The prefixes that make a path private.
struct Roots {
    inputs: Vec<String>,
    directories: Vec<String>,
    homes: Vec<String>,
}

/// A private path in a text.
struct Occurrence<'a> {
    range: Range<usize>,
    /// The longest input that the path equals or is below.
    input: Option<&'a str>,
}

impl Roots {
    fn new(inputs: &[PathBuf], home: Option<&Path>, private_directories: &[PathBuf]) -> Self {
        let mut directories = HashSet::new();
        directories.extend(private_directories.iter().map(PathBuf::as_path).chain(home));
        directories.extend(HOME_PARENTS.iter().chain(&OTHER_PRIVATE_DIRECTORIES).map(Path::new));
        for parent in inputs.iter().filter_map(|input| input.parent()) {
            if !SYSTEM_DIRECTORIES.iter().any(|directory| parent.starts_with(directory)) {
                directories.insert(parent);
            }
        }
        Self {
            inputs: list_aliases(inputs.iter().map(PathBuf::as_path)),
            directories: list_aliases(directories),
            homes: list_aliases(home),
        }
    }

    fn shorten_all(&self, texts: &[&str]) -> Vec<String> {
        let occurrences_by_text: Vec<_> =
            texts.iter().map(|&text| (text, self.find_occurrences(text))).collect();
        let mut paths: HashSet<&str> = self.inputs.iter().map(String::as_str).collect();
        for (text, occurrences) in &occurrences_by_text {
            paths.extend(occurrences.iter().map(|occurrence| &text[occurrence.range.clone()]));
        }
        let mut count_by_suffix = HashMap::<&str, usize>::new();
        for suffix in paths.into_iter().flat_map(list_suffixes) {
            *count_by_suffix.entry(suffix).or_default() += 1;
        }
        occurrences_by_text
            .into_iter()
            .map(|(text, occurrences)| {
                self.replace_occurrences(text, occurrences, &count_by_suffix)
            })
            .collect()
    }

    /// `count_by_suffix` holds the number of distinct paths that end in each suffix.
    fn replace_occurrences(
        &self,
        text: &str,
        occurrences: Vec<Occurrence>,
        count_by_suffix: &HashMap<&str, usize>,
    ) -> String {
        let find_unique_suffix = |path: &str, min_length: usize| {
            let mut suffixes = list_suffixes(path).filter(|suffix| suffix.len() >= min_length);
            let unique = suffixes.find(|suffix| count_by_suffix[suffix] == 1);
            unique.or(list_suffixes(path).last()).map_or(0, str::len)
        };

        let mut shortened = String::with_capacity(text.len());
        let mut copied_end = 0;
        for Occurrence { range, input } in occurrences {
            let path = &text[range.clone()];
            let min_length = match input {
                Some(input) => find_unique_suffix(input, 0) + path.len() - input.len(),
                None => get_default_suffix(path).len(),
            };
            let suffix_start = path.len() - find_unique_suffix(path, min_length);
            shortened += &text[copied_end..range.start];
            match self.homes.iter().find(|home| starts_with_path(path, home)) {
                Some(home) if suffix_start < home.len() => {
                    shortened.extend(["~", &path[home.len()..]])
                }
                _ => shortened += &path[suffix_start..],
            }
            copied_end = range.end;
        }
        shortened + &text[copied_end..]
    }

    fn find_occurrences(&self, text: &str) -> Vec<Occurrence<'_>> {
        let mut occurrences = Vec::<Occurrence>::new();
        for start in find_path_starts(text) {
            if occurrences.last().is_some_and(|previous| start < previous.range.end) {
                continue;
            }
            let input = find_longest_prefix(&text[start..], &self.inputs);
            let directory = find_longest_prefix(&text[start..], &self.directories);
            let Some(root_length) = input.map(str::len).max(directory.map(str::len)) else {
                continue;
            };
            // The root may contain spaces. The rest of the path ends at the first delimiter.
            let rest = text[start + root_length..].split(is_delimiter).next().unwrap_or_default();
            let rest = rest.trim_end_matches(|c| c == '.' || is_separator(c));
            occurrences.push(Occurrence { range: start..start + root_length + rest.len(), input });
        }
        occurrences
    }
}

/// Returns each absolute path as given and with symbolic links resolved, except the file system root.
fn list_aliases<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<String> {
    let mut aliases = Vec::new();
    for path in paths.into_iter().filter(|path| path.is_absolute()) {
        aliases.push(PathBuf::from_iter(path.components()));
        aliases.extend(path.canonicalize());
    }
    aliases.retain(|alias| alias.parent().is_some());
    aliases.sort();
    aliases.dedup();
    aliases.iter().map(|alias| alias.display().to_string()).collect()
}

/// Returns the last component of `path`, then the last two, and so on.
fn list_suffixes(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices(is_separator).map(|(offset, _)| &path[offset + 1..])
}

/// Returns the final components of `path`, without the user name of a home directory above them.
fn get_default_suffix(path: &str) -> &str {
    let is_in_home = HOME_PARENTS.iter().any(|parent| starts_with_path(path, parent));
    let available_count = list_suffixes(path).count().saturating_sub(1 + usize::from(is_in_home));
    let component_count = available_count.clamp(1, DEFAULT_COMPONENT_COUNT);
    list_suffixes(path).nth(component_count - 1).unwrap_or(path)
}

fn find_longest_prefix<'a>(text: &str, roots: &'a [String]) -> Option<&'a str> {
    let prefixes = roots.iter().filter(|root| starts_with_path(text, root));
    prefixes.map(String::as_str).max_by_key(|root| root.len())
}

/// Returns `true` if `text` starts with `path` and the last component of `path` ends there.
fn starts_with_path(text: &str, path: &str) -> bool {
    text.strip_prefix(path).is_some_and(|rest| {
        rest.trim_start_matches('.').chars().next().is_none_or(is_delimiter)
            || rest.starts_with(is_separator)
    })
}

fn is_delimiter(c: char) -> bool {
    let is_punctuation = "\"'`,;:=|()[]<>\\".contains(c) && !is_separator(c);
    is_punctuation || c.is_whitespace() || c.is_control()
}

/// Returns the offsets at which an absolute path may start.
fn find_path_starts(text: &str) -> impl Iterator<Item = usize> {
    let separators = text.match_indices(is_separator).map(|(offset, _)| offset);
    separators.filter_map(|offset| {
        let before = &text[..offset];
        let has_drive = cfg!(windows)
            && matches!(before.as_bytes(), [.., letter, b':'] if letter.is_ascii_alphabetic());
        let start = if has_drive { offset - 2 } else { offset };
        // A path may directly follow an option, a URL scheme or an escaped control character.
        let follows_prefix = matches!(
            before.as_bytes(),
            [.., b' ', b'-', b'A'..=b'Z' | b'o']
                | [.., b':', b'/', b'/']
                | [.., b'\\', b'n' | b't']
        );
        let starts_word = text[..start].chars().next_back().is_none_or(is_delimiter);
        (starts_word || follows_prefix).then_some(start)
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shorten(text: &str, inputs: &[&str]) -> String {
        let inputs = Vec::from_iter(inputs.iter().map(PathBuf::from));
        let roots = Roots::new(&inputs, Some(Path::new("/nfs/ada")), &["/scratch/cache".into()]);
        roots.shorten_all(&[text]).concat()
    }

    #[test]
    fn inputs_keep_their_name_and_the_components_below_it() {
        let inputs = ["/data/my runs/a.txt", "/data/m5out/", "/nfs/ada"];
        for (text, expected) in [
            ("/data/my runs/a.txt:3: truncated", "a.txt:3: truncated"),
            ("Read /data/my runs/a.txt.", "Read a.txt."),
            ("xml=/data/my runs/a.txt.old", "xml=my runs/a.txt.old"),
            ("(/data/m5out/a/b/stats.txt)", "(m5out/a/b/stats.txt)"),
            ("/data/m5out/ is empty", "m5out/ is empty"),
            ("/nfs/ada/x/y", "~/x/y"),
        ] {
            assert_eq!(shorten(text, &inputs), expected);
        }
    }

    #[test]
    fn private_directories_keep_at_most_two_components_and_no_user_name() {
        for (text, expected) in [
            ("no symbols in /nfs/ada/src/build/app", "no symbols in build/app"),
            ("\"/nfs/ada/app\", /nfs/ada", "\"~/app\", ~"),
            ("/home/bob/app /Users/eve/x/y/z", "app y/z"),
            ("/scratch/cache/store/12ab/sample/t.zip", "sample/t.zip"),
            ("cc -I/tmp/include file:///tmp/é\\n/tmp/x", "cc -Iinclude file://é\\nx"),
        ] {
            assert_eq!(shorten(text, &[]), expected);
        }
    }

    #[test]
    fn different_paths_stay_different() {
        let inputs = ["/data/x/out", "/data/y/out"];
        assert_eq!(shorten("/data/x/out/stat.txt", &inputs), "x/out/stat.txt");
        assert_eq!(
            shorten("/nfs/ada/old/bin/app -> /nfs/ada/new/bin/app", &[]),
            "old/bin/app -> new/bin/app"
        );
    }

    #[test]
    fn other_text_is_unchanged() {
        let text = "cpu/cycles/ /usr/lib/libc.so.6 ./tmp/x a/tmp/x /tmpfs/x /nfs/adam/x 1 / 2 </p>";
        assert_eq!(shorten(text, &["/usr/lib/a.txt", "/", "relative"]), text);
    }

    proptest::proptest! {
        #[test]
        fn no_input_remains_absolute(
            before in "([a-zé./ :]{0,12} )?",
            input in "(/[a-z][a-zé.]{0,3}){1,4}",
            after in "([ :/][a-zé./]{0,12})?",
        ) {
            let shortened = shorten(&format!("{before}{input}{after}"), &[&input]);
            let mut words = shortened.split(is_delimiter);
            proptest::prop_assert!(!words.any(|word| word == input), "{shortened}");
        }
    }
}
