//! Splits and normalizes stat names, whose case and separators vary between gem5 versions.

/// Splits `a.b.c::d.e` into the base name `a.b.c` and the subname `d.e`.
pub fn split_subname(name: &str) -> (&str, Option<&str>) {
    name.split_once("::").map_or((name, None), |(base, subname)| (base, Some(subname)))
}

/// Splits `a.b.c::d.e` into the object `a.b` and the stat `c::d.e`.
pub fn split_object(name: &str) -> (&str, &str) {
    split_subname(name).0.rfind('.').map_or(("", name), |dot| (&name[..dot], &name[dot + 1..]))
}

/// Returns `name` relative to `object`, or `None` if it is not a descendant of `object`.
pub fn strip_object_prefix<'a>(name: &'a str, object: &str) -> Option<&'a str> {
    name.strip_prefix(object)?.strip_prefix('.')
}

pub fn is_descendant(name: &str, object: &str) -> bool {
    strip_object_prefix(name, object).is_some()
}

/// Returns `path` and then its ancestors: `a.b.c`, `a.b`, `a`.
pub fn iter_ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0))
}

/// Converts `overallHits` to `overall_hits`, `commit.COM:loads` to `commit.loads` and `cpu07` to `cpu7`.
/// The subname is not converted.
pub fn to_snake_case(name: &str) -> String {
    let (base, subname) = split_subname(name);
    let mut output = String::with_capacity(name.len() + 4);
    for (index, component) in base.split('.').enumerate() {
        if index > 0 {
            output.push('.');
        }
        push_snake_case(&mut output, component.rsplit(':').next().unwrap_or(component));
    }
    if let Some(subname) = subname {
        output.extend(["::", subname]);
    }
    output
}

/// Appends `component` in snake case, without the zero padding of its index.
fn push_snake_case(output: &mut String, component: &str) {
    let prefix = component.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut letters = prefix.chars().peekable();
    let mut previous = '_';
    while let Some(letter) = letters.next() {
        let follows_acronym =
            previous.is_ascii_uppercase() && letters.peek().is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (previous.is_ascii_lowercase() || follows_acronym) {
            output.push('_');
        }
        output.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    let digits = &component[prefix.len()..];
    let padding_length = digits.find(|c| c != '0').unwrap_or(digits.len().saturating_sub(1));
    output.push_str(&digits[padding_length..]);
}

/// Returns `name` in lower case, without zero padding and separators.
pub fn normalize_name(name: &str) -> String {
    to_snake_case(name).replace(['_', '.', '-'], "").to_ascii_lowercase()
}

/// Replaces each index in `path` with `#`, which yields the name of the object's family:
/// `board.processor.cores#.core`.
pub fn mask_indices(path: &str) -> String {
    Vec::from_iter(path.split('.').map(mask_index)).join(".")
}

fn mask_index(component: &str) -> String {
    let prefix = component.trim_end_matches(|c: char| c.is_ascii_digit());
    // The digits of `l2`, `dl1` and `o3` are not indices.
    let is_cache_level =
        ["l", "il", "dl", "ul"].iter().any(|name| prefix.eq_ignore_ascii_case(name));
    if prefix.len() < component.len() && !is_cache_level && component != "o3" {
        format!("{prefix}#")
    } else {
        component.to_owned()
    }
}

/// Removes each index from `path`.
pub fn strip_indices(path: &str) -> String {
    mask_indices(path).replace('#', "")
}

/// Returns gem5's name for a histogram bucket: `8` or `8-15`.
pub fn format_bucket_name(lower_bound: f64, size: f64) -> String {
    if size > 1.0 {
        format!("{lower_bound}-{}", lower_bound + size - 1.0)
    } else {
        lower_bound.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn to_snake_case_converts_names_of_all_versions() {
        for (name, expected) in [
            ("system.cpu07.dcache.overallHits::total", "system.cpu7.dcache.overall_hits::total"),
            ("cpu00.rename.RENAME:ROBFullEvents", "cpu0.rename.rob_full_events"),
            ("cpu10.op_class::IntAlu", "cpu10.op_class::IntAlu"),
        ] {
            assert_eq!(to_snake_case(name), expected);
        }
    }

    #[test]
    fn normalize_name_ignores_case_and_separators() {
        assert_eq!(
            normalize_name("l2.ReadReq_miss_rate::total"),
            normalize_name("l2.ReadReq.missRate::total")
        );
    }

    #[test]
    fn mask_indices_keeps_cache_levels() {
        assert_eq!(mask_indices("board.cores12.l2.l1d-cache-0"), "board.cores#.l2.l1d-cache-#");
    }
}
