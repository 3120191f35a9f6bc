//! Parses and rewrites a stat config: groups of stats in the syntax of Python's ConfigParser.

use crate::formula::Formula;
use runlens_plugin_common::text;
use std::collections::HashMap;
use std::path::Path;

/// Maximum length of the comments before the first section of a file that a probe recognises.
const PROBE_BYTES: usize = 1 << 14;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Section {
    PerCpu,
    PerL2,
    Other,
}

const SECTIONS: [(&str, Section); 4] = [
    ("PER_CPU_STATS", Section::PerCpu),
    ("PER_L2_STATS", Section::PerL2),
    ("OTHER_STATS", Section::Other),
    ("PER_SWITCHCPU_STATS", Section::PerCpu),
];

const SECTION_CHOICES: &str = "[PER_CPU_STATS], [PER_L2_STATS] or [OTHER_STATS]";

impl Section {
    pub fn as_str(self) -> &'static str {
        SECTIONS[self as usize].0
    }
}

/// Parses a line such as `[PER_CPU_STATS]`.
fn parse_section(line: &str) -> Option<Section> {
    let name = line.strip_circumfix('[', ']')?.trim();
    let entry = SECTIONS.iter().find(|(known_name, _)| name.eq_ignore_ascii_case(known_name));
    entry.map(|&(_, section)| section)
}

fn strip_comment(line: &str) -> &str {
    let markers = [" # ", " ;", "\t#"];
    markers.iter().fold(line, |line, marker| line.split(marker).next().unwrap_or(line)).trim()
}

/// Returns `true` if `path` is a file with a section of a stat config.
pub fn is_stat_config(path: &Path) -> bool {
    let head = text::read_head(path, PROBE_BYTES);
    text::decode_lossy(&head).lines().any(|line| parse_section(strip_comment(line)).is_some())
}

#[derive(Debug, Clone)]
pub struct Line {
    pub section: Section,
    pub group: String,
    pub text: String,
    pub formula: Formula,
    /// The 1-based line number in the file. `None` for a line from the parameter `added`.
    pub line_number: Option<usize>,
}

#[derive(Debug)]
pub struct ParseError {
    pub line_number: usize,
    pub message: String,
}

struct Group {
    name: String,
    /// The indentation of its key. A line that is indented further continues the group.
    indentation: usize,
}

#[derive(Default)]
struct Parser {
    section: Option<Section>,
    group: Option<Group>,
    lines: Vec<Line>,
}

impl Parser {
    fn parse_line(&mut self, raw_line: &str, line_number: usize) -> Result<(), String> {
        let line = strip_comment(raw_line);
        if line.is_empty() || line.starts_with(['#', ';']) {
            return Ok(());
        }
        if line.starts_with('[') {
            let section = parse_section(line).ok_or_else(|| {
                format!("`{line}` is not a valid section: expected {SECTION_CHOICES}.")
            })?;
            self.section = Some(section);
            self.group = None;
            return Ok(());
        }
        let Some(section) = self.section else {
            // Other text before the first section is a heading, and is skipped.
            if is_group_or_stat(line) {
                return Err(format!(
                    "`{line}` appears before any section. Put {SECTION_CHOICES} above it, or # before it."
                ));
            }
            return Ok(());
        };
        let indentation = raw_line.len() - raw_line.trim_start().len();
        let (group, text) = match (&self.group, split_key_value(line)) {
            (Some(group), None) if indentation > group.indentation => (group.name.clone(), line),
            (_, Some((key, value))) if !key.is_empty() => {
                self.group = Some(Group { name: key.to_lowercase(), indentation });
                (key.to_lowercase(), value)
            }
            _ => {
                return Err(format!(
                    "`{line}` is not in a group. Indent it under a line such as `name =`."
                ));
            }
        };
        if !text.is_empty() {
            let formula = Formula::parse(text).map_err(|reason| {
                format!(
                    "{reason}. Write one stat per line, or a formula with spaces around + and -."
                )
            })?;
            self.lines.push(Line {
                section,
                group,
                text: text.into(),
                formula,
                line_number: Some(line_number),
            });
        }
        Ok(())
    }
}

/// Splits `key = value` or `key: value`, and trims both sides.
fn split_key_value(line: &str) -> Option<(&str, &str)> {
    // A colon without a space after it is part of a stat name.
    let split_at_colon =
        || line.split_once(':').filter(|(_, value)| value.is_empty() || value.starts_with(' '));
    let (key, value) = line.split_once('=').or_else(split_at_colon)?;
    Some((key.trim(), value.trim()))
}

fn is_group_or_stat(line: &str) -> bool {
    match split_key_value(line) {
        Some((_, value)) => value.is_empty() || Formula::parse(value).is_ok(),
        None => line.contains('.') && Formula::parse(line).is_ok(),
    }
}

pub fn parse_config(text: &str) -> Result<Vec<Line>, ParseError> {
    let mut parser = Parser::default();
    for (line_number, raw_line) in (1..).zip(text.lines()) {
        parser
            .parse_line(raw_line, line_number)
            .map_err(|message| ParseError { line_number, message })?;
    }
    if parser.lines.is_empty() {
        let message = "the config contains no stats. List some under a line such as `cycles =` in [PER_CPU_STATS].";
        return Err(ParseError { line_number: 1, message: message.into() });
    }
    Ok(parser.lines)
}

/// Edits a config while preserving its comments and layout.
struct Rewriter<'a> {
    /// Each block is a line of the original, or a new section heading, followed by the lines inserted after it.
    blocks: Vec<Vec<String>>,
    /// The index of the block with the last stat of each section.
    section_ends: HashMap<Section, usize>,
    /// The index of the block with the last stat of each group.
    group_ends: HashMap<(Section, &'a str), usize>,
}

impl<'a> Rewriter<'a> {
    fn replace_line(&mut self, line: &'a Line, index: usize, new_text: &str) {
        let Some(text) = self.blocks.get_mut(index).and_then(|block| block.first_mut()) else {
            return;
        };
        let value_offset = text.find('=').map_or(0, |offset| offset + 1);
        *text = text[..value_offset].to_owned()
            + &text[value_offset..].replacen(&line.text, new_text, 1);
        self.section_ends.insert(line.section, index);
        self.group_ends.insert((line.section, &line.group), index);
    }

    fn append_line(&mut self, line: &'a Line, new_text: &str) {
        let section_end = self.find_or_add_section(line.section);
        let index = *self.group_ends.entry((line.section, &line.group)).or_insert_with(|| {
            self.blocks[section_end].extend([String::new(), format!("{} =", line.group)]);
            section_end
        });
        self.blocks[index].push(format!("    {new_text}"));
    }

    /// Returns the index of the block to which a new group of `section` is appended.
    fn find_or_add_section(&mut self, section: Section) -> usize {
        *self.section_ends.entry(section).or_insert_with(|| {
            let heading = format!("[{}]", section.as_str());
            let index =
                self.blocks.iter().position(|block| block[0].trim().eq_ignore_ascii_case(&heading));
            index.unwrap_or_else(|| {
                self.blocks.push(vec![String::new(), heading]);
                self.blocks.len() - 1
            })
        })
    }
}

/// Returns the lines of `original` with the new text of each line of `replacements`. A line without a line
/// number is appended to its group.
pub fn rewrite_config(original: &str, replacements: &[(&Line, String)]) -> Vec<String> {
    let mut rewriter = Rewriter {
        blocks: original.lines().map(|line| vec![line.into()]).collect(),
        section_ends: HashMap::new(),
        group_ends: HashMap::new(),
    };
    let mut added_lines = Vec::new();
    for &(line, ref new_text) in replacements {
        match line.line_number {
            Some(line_number) => rewriter.replace_line(line, line_number - 1, new_text),
            None => added_lines.push((line, new_text)),
        }
    }
    // A section's last group must be extended before a new group is appended to the same block.
    added_lines.sort_by_key(|&(line, _)| {
        let is_new_group = !rewriter.group_ends.contains_key(&(line.section, &*line.group));
        (line.section, is_new_group, &line.group)
    });
    for (line, new_text) in added_lines {
        rewriter.append_line(line, new_text);
    }
    rewriter.blocks.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "; mine\n[per_cpu_stats]\nCycles = cpu#.a\n    cpu#.b::c  # why\n\n  # off\n[OTHER_STATS]\nx:\n\ta / b\n";

    #[test]
    fn parse_config_groups_lines_and_keeps_hashes_in_names() {
        let lines = parse_config(CONFIG).unwrap();
        let actual =
            Vec::from_iter(lines.iter().map(|line| (line.section, &*line.group, &*line.text)));
        let expected = [
            (Section::PerCpu, "cycles", "cpu#.a"),
            (Section::PerCpu, "cycles", "cpu#.b::c"),
            (Section::Other, "x", "a / b"),
        ];
        assert_eq!(actual, expected);
    }

    #[test]
    fn parse_config_reports_line_number_of_error() {
        for (text, line_number, expected_message) in [
            ("a =\n", 1, "before any section"),
            ("My charts\nwork: simInsts\n[OTHER_STATS]\n", 2, "before any section"),
            ("\n[CPU]\n", 2, "is not a valid section"),
            ("[OTHER_STATS]\na =\nb.c::d\n", 3, "Indent it"),
            ("[OTHER_STATS]\na =\n  b c\n", 3, "expected an operator"),
            ("", 1, "no stats"),
        ] {
            let error = parse_config(text).unwrap_err();
            assert_eq!(error.line_number, line_number, "{text}");
            assert!(error.message.contains(expected_message), "{text}: {error:?}");
        }
    }

    #[test]
    fn rewrite_config_keeps_comments_and_appends_groups() {
        let mut lines = parse_config(CONFIG).unwrap();
        for (section, group) in
            [(Section::PerL2, "l2"), (Section::PerCpu, "an extra"), (Section::PerCpu, "cycles")]
        {
            lines.push(Line {
                section,
                group: group.into(),
                line_number: None,
                ..lines[0].clone()
            });
        }
        let replacements = lines.iter().zip(["p", "q", "r", "s", "t", "u"].map(String::from));
        let expected = "; mine\n[per_cpu_stats]\nCycles = p\n    q  # why\n    u\n\nan extra =\n    t\n\n  # off\n[OTHER_STATS]\nx:\n\tr\n\n[PER_L2_STATS]\n\nl2 =\n    s";
        assert_eq!(rewrite_config(CONFIG, &Vec::from_iter(replacements)).join("\n"), expected);
    }
}
