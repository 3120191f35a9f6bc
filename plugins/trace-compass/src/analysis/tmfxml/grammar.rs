//! Validates a document against the rules in `grammar.txt`. The compiler and the views rely on them.

use super::document::Element;
use foldhash::HashMap;
use runlens_plugin_api::{Diagnostic, Error, Result, Severity};
use std::sync::LazyLock;

type Token = &'static str;

/// One position in a sequence of child elements.
struct Term {
    /// The allowed element names, each with the name of its rule.
    elements: Vec<(Token, Token)>,
    is_optional: bool,
    is_repeated: bool,
}

struct Attribute {
    name: Token,
    is_required: bool,
    values: Option<Token>,
}

struct Rule {
    sequences: Vec<Vec<Term>>,
    attributes: Vec<Attribute>,
}

static RULES: LazyLock<HashMap<Token, Rule>> = LazyLock::new(|| {
    let lines = include_str!("grammar.txt").lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(parse_rule).collect()
});

fn parse_rule(line: Token) -> Option<(Token, Rule)> {
    let [name, children, attributes] = Vec::from_iter(line.split(';'))[..] else { return None };
    let sequences = children
        .split('/')
        .map(|sequence| sequence.split_whitespace().flat_map(parse_terms).collect())
        .collect();
    let attributes = attributes.split_whitespace().map(parse_attribute).collect();
    Some((name, Rule { sequences, attributes }))
}

/// Parses one term. `a+` expands to the two terms `a a*`.
fn parse_terms(token: Token) -> Vec<Term> {
    let names = token.trim_end_matches(['?', '*', '+']).split('|');
    let elements: Vec<_> = names.map(|name| name.split_once(':').unwrap_or((name, name))).collect();
    let make_term =
        |is_optional, is_repeated| Term { elements: elements.clone(), is_optional, is_repeated };
    match token.as_bytes().last() {
        Some(b'+') => vec![make_term(false, false), make_term(true, true)],
        Some(b'*') => vec![make_term(true, true)],
        Some(b'?') => vec![make_term(true, false)],
        _ => vec![make_term(false, false)],
    }
}

fn parse_attribute(token: Token) -> Attribute {
    let (name, values) = match token.split_once('=') {
        Some((name, values)) => (name, Some(values)),
        None => (token, None),
    };
    Attribute { name: name.trim_end_matches('!'), is_required: name.ends_with('!'), values }
}

/// Validates `root`. Removes top-level elements that are other programs' extensions of the language,
/// and returns a warning for each.
pub fn validate(root: &mut Element) -> Result<Vec<Diagnostic>> {
    if root.name != "tmfxml" {
        return Err(root.make_error(format_args!(
            "the root element is `<{}>`. Expected `<tmfxml>`.",
            root.name
        )));
    }
    let known_elements = &RULES["tmfxml"].sequences[0][0].elements;
    let is_known = |child: &Element| known_elements.iter().any(|(name, _)| *name == child.name);
    let mut warnings = Vec::new();
    if root.children.iter().any(is_known) {
        for element in root.children.extract_if(.., |child| !is_known(child)) {
            let message =
                format!("`<{}>` is no part of the language, and is skipped", element.name);
            warnings.push(element.make_diagnostic(Severity::Warning, &message));
        }
    }
    validate_element(root, &RULES["tmfxml"])?;
    Ok(warnings)
}

/// Formats the distinct `alternatives` as `a, b or c`.
fn join_alternatives(alternatives: impl IntoIterator<Item = String>) -> String {
    let mut unique = Vec::new();
    for alternative in alternatives {
        if !unique.contains(&alternative) {
            unique.push(alternative);
        }
    }
    match &unique[..] {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => unique.concat(),
    }
}

/// Matches the children of `element` against `rule` like an NFA. Each state is the remaining suffix
/// of one of the rule's sequences.
fn validate_element(element: &Element, rule: &Rule) -> Result<()> {
    validate_attributes(element, &rule.attributes)?;
    let mut suffixes: Vec<&[Term]> = rule.sequences.iter().map(Vec::as_slice).collect();
    for child in &element.children {
        let candidates = skip_optional_terms(&suffixes);
        let mut child_rule = None;
        suffixes.clear();
        for candidate in &candidates {
            let Some(term) = candidate.first() else { continue };
            if let Some((_, rule_name)) = term.elements.iter().find(|(name, _)| *name == child.name)
            {
                let next = &candidate[usize::from(!term.is_repeated)..];
                if !suffixes.iter().any(|suffix| std::ptr::eq(*suffix, next)) {
                    suffixes.push(next);
                }
                child_rule = RULES.get(rule_name);
            }
        }
        let Some(child_rule) = child_rule else {
            return Err(child.make_error(format_args!(
                "`<{}>` cannot stand here in `<{}>`. Expected {}.",
                child.name,
                element.name,
                describe_expected(element, &candidates)
            )));
        };
        validate_element(child, child_rule)?;
    }
    let candidates = skip_optional_terms(&suffixes);
    if candidates.iter().any(|suffix| suffix.is_empty()) {
        return Ok(());
    }
    let expected = describe_expected(element, &candidates);
    let message = format!("`<{}>` ends too early. Expected {expected}.", element.name);
    Err(Error::at_line(&element.file, element.last_line, message))
}

/// Returns every suffix that is reachable from `suffixes` by skipping optional terms.
fn skip_optional_terms<'a>(suffixes: &[&'a [Term]]) -> Vec<&'a [Term]> {
    let mut reachable = Vec::new();
    for &suffix in suffixes {
        let optional_count = suffix.iter().take_while(|term| term.is_optional).count();
        reachable.extend((0..=optional_count).map(|count| &suffix[count..]));
    }
    reachable.dedup_by(|left, right| std::ptr::eq(*left, *right));
    reachable
}

/// Lists the tags with which `candidates` can continue inside `parent`.
fn describe_expected(parent: &Element, candidates: &[&[Term]]) -> String {
    let elements =
        candidates.iter().filter_map(|suffix| suffix.first()).flat_map(|term| &term.elements);
    let mut tags: Vec<_> = elements.map(|(name, _)| format!("`<{name}>`")).collect();
    if candidates.iter().any(|suffix| suffix.is_empty()) {
        tags.push(format!("`</{}>`", parent.name));
    }
    join_alternatives(tags)
}

fn validate_attributes(element: &Element, allowed: &[Attribute]) -> Result<()> {
    let tag = &element.name;
    for (name, value) in &element.attributes {
        let Some(attribute) = allowed.iter().find(|attribute| attribute.name == name) else {
            if name.contains(':')
                || name == "xmlns"
                || allowed.iter().any(|attribute| attribute.name == "...")
            {
                continue;
            }
            let allowed_names =
                join_alternatives(allowed.iter().map(|attribute| format!("`{}`", attribute.name)));
            return Err(element.make_error(format_args!(
                "`<{tag}>` has no attribute `{name}`. Expected {}.",
                if allowed_names.is_empty() { "none" } else { &allowed_names }
            )));
        };
        let expected = match attribute.values {
            Some("integer") if value.trim().parse::<i64>().is_err() => "an integer".into(),
            Some("boolean") if !["true", "false", "1", "0"].contains(&value.trim()) => {
                "true or false".into()
            }
            Some("integer" | "boolean") | None => continue,
            Some(choices) if choices.split('|').any(|choice| choice == value) => continue,
            Some(choices) => join_alternatives(choices.split('|').map(Into::into)),
        };
        return Err(element.make_error(format_args!(
            "the `{name}` of `<{tag}>` is `{value}`. Expected {expected}."
        )));
    }
    let missing = allowed
        .iter()
        .find(|attribute| attribute.is_required && element.get(attribute.name).is_none());
    match missing {
        Some(attribute) => Err(element.make_error(format_args!(
            "`<{tag}>` is missing the required attribute `{}`",
            attribute.name
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_validation_error(body: &str) -> String {
        let mut root =
            Element::parse(std::path::Path::new("a").into(), &format!("<tmfxml>\n{body}</tmfxml>"))
                .unwrap();
        validate(&mut root).unwrap_err().to_string()
    }

    #[test]
    fn grammar_defines_every_referenced_rule() {
        let terms = RULES.values().flat_map(|rule| rule.sequences.iter().flatten());
        for (_, rule) in terms.flat_map(|term| &term.elements) {
            assert!(RULES.contains_key(rule), "{rule}");
        }
    }

    #[test]
    fn validation_error_names_line_and_expected_input() {
        assert_eq!(
            get_validation_error("<xyView id='v'>\n<head/>\n</xyView>"),
            "a:4: `<xyView>` ends too early. Expected `<entry>`."
        );
        assert_eq!(
            get_validation_error(
                "<xyView id='v'><entry path='a'><name type='self'/>\n<display type='self'/></entry></xyView>"
            ),
            "a:3: `<display>` cannot stand here in `<entry>`. Expected `</entry>`."
        );
        assert_eq!(
            get_validation_error("<xyView id='v'><entry path='a' displayType='Delta'/></xyView>"),
            "a:2: the `displayType` of `<entry>` is `Delta`. Expected absolute or delta."
        );
        assert_eq!(
            get_validation_error("<xyView ID='v'/>"),
            "a:2: `<xyView>` has no attribute `ID`. Expected `id`."
        );
        assert_eq!(
            get_validation_error("<pattern id='p'/>"),
            "a:2: `<pattern>` is missing the required attribute `version`"
        );
    }
}
