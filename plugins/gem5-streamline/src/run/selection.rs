//! The parameter `dumps`, which restricts totals and charts to some dumps.

use super::regions::Region;
use crate::tables::Dump;
use indexmap::IndexSet;
use runlens_plugin_api::{Error, Result};
use std::ops::RangeInclusive;

pub const DUMPS_PARAM: &str = "dumps";
const MAX_LISTED_NAMES: usize = 20;

/// Parses `1`, `2..5`, `2..` or `..5`. Both ends are included.
fn parse_range(text: &str, last_number: u32) -> Option<RangeInclusive<u32>> {
    let parse_end = |end: &str, default: u32| match end.trim() {
        "" => Some(default),
        end => end.parse().ok(),
    };
    match text.split_once("..") {
        Some((first, last)) => Some(parse_end(first, 0)?..=parse_end(last, last_number)?),
        None => text.parse().ok().map(|number| number..=number),
    }
}

/// Returns the numbers of the complete dumps that `selector` selects. Numbers take precedence over names.
fn resolve_selector(selector: &str, dumps: &[Dump]) -> Option<Vec<u32>> {
    let complete_dumps = dumps.iter().filter(|dump| dump.is_complete);
    let find_numbers = |is_match: &dyn Fn(&Dump) -> bool| {
        let matches = complete_dumps.clone().filter(|dump| is_match(dump));
        Some(Vec::from_iter(matches.map(|dump| dump.number))).filter(|numbers| !numbers.is_empty())
    };
    let last_number = dumps.last()?.number;
    let find_by_range = |text: &str| {
        let range = parse_range(text, last_number).filter(|range| *range.end() <= last_number)?;
        find_numbers(&|dump| range.contains(&dump.number))
    };
    if selector.is_empty() {
        return None;
    }
    find_by_range(selector)
        .or_else(|| find_numbers(&|dump| dump.region == selector || dump.label == selector))
        .or_else(|| find_numbers(&|dump| dump.region.eq_ignore_ascii_case(selector)))
        .or_else(|| find_by_range(selector.strip_prefix("dump ")?))
        .or_else(|| find_numbers(&|_| selector == "all"))
}

/// Records the `regions` in `dumps`, and selects the dumps that `selection` names. An empty `selection`
/// leaves all complete dumps selected.
pub fn select_dumps(dumps: &mut [Dump], regions: &[Region], selection: &str) -> Result<()> {
    for dump in dumps.iter_mut() {
        dump.selector = dump.number.to_string();
    }
    for region in regions {
        for &number in &region.dump_numbers {
            dumps[number as usize].region.clone_from(&region.name);
        }
        // A label selects the same region in a run where its dump has another number.
        if let [number] = region.dump_numbers[..] {
            dumps[number as usize].selector = region.format_selection();
        }
    }
    let selection = selection.trim();
    if selection.is_empty() {
        return Ok(());
    }
    let resolve_list = || {
        let selections =
            selection.split(',').map(|selector| resolve_selector(selector.trim(), dumps));
        selections.collect::<Option<Vec<_>>>().map(|numbers| numbers.concat())
    };
    let Some(mut numbers) = resolve_selector(selection, dumps).or_else(resolve_list) else {
        let choices = list_choices(dumps);
        return Err(Error::new(format!(
            "{DUMPS_PARAM}={selection} is not a valid selection for this run: {choices}"
        )));
    };
    numbers.sort_unstable();
    for dump in dumps {
        dump.is_selected = numbers.binary_search(&dump.number).is_ok();
    }
    Ok(())
}

fn list_choices(dumps: &[Dump]) -> String {
    let complete_dumps = Vec::from_iter(dumps.iter().filter(|dump| dump.is_complete));
    let mut choices = match complete_dumps[..] {
        [] => return "it has no complete dump".into(),
        [only] => format!("expected {}, its only complete dump", only.number),
        [first, .., last] => format!(
            "expected a dump from {0} to {1}, or an inclusive range such as {0}..{1}",
            first.number, last.number
        ),
    };
    let names = complete_dumps.iter().map(|dump| &dump.region).filter(|name| !name.is_empty());
    let names = IndexSet::<_>::from_iter(names);
    let quoted =
        Vec::from_iter(names.iter().take(MAX_LISTED_NAMES).map(|name| format!("`{name}`")));
    if !names.is_empty() {
        choices += &format!(", or a region: {}", quoted.join(", "));
    }
    if names.len() > quoted.len() {
        choices += &format!(" and {} more in the table `dumps`", names.len() - quoted.len());
    }
    choices
}

/// Formats ascending dump numbers as `0,2..5`.
fn format_numbers(numbers: &[u32]) -> String {
    let format_range = |range: &[u32]| match range {
        [first, .., last] => format!("{first}..{last}"),
        _ => range[0].to_string(),
    };
    Vec::from_iter(numbers.chunk_by(|a, b| a + 1 == *b).map(format_range)).join(",")
}

impl Region {
    /// Returns the value of [`DUMPS_PARAM`] that selects this region.
    pub fn format_selection(&self) -> String {
        let numbers = format_numbers(&self.dump_numbers);
        let is_numbered = self.name.strip_prefix("dump ") == Some(&numbers);
        if is_numbered || parse_range(&self.name, 0).is_some() {
            numbers
        } else {
            self.name.clone()
        }
    }
}

/// Returns `dump 0`, `dumps 2..5` or, for exactly the dumps of a named region, `ROI (dump 1)`.
pub fn describe_dumps(dumps: &[&Dump], regions: &[Region]) -> String {
    let numbers = Vec::from_iter(dumps.iter().map(|dump| dump.number));
    let noun = if numbers.len() == 1 { "dump" } else { "dumps" };
    let description = format!("{noun} {}", format_numbers(&numbers));
    match regions.iter().find(|region| region.dump_numbers == numbers) {
        Some(region) if region.name != description => format!("{} ({description})", region.name),
        _ => description,
    }
}
