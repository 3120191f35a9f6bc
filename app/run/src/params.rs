//! Parses, validates and resolves the parameters that plugins declare.

use runlens_base::{Error, Result};
use runlens_plugin_api::{Param, ParamKind, Params};
use serde_json::Value;
use std::path::PathBuf;

/// Parses and validates `text`, typed by the user, as a value of `param`.
pub fn parse(param: &Param, text: &str) -> Result<Value> {
    let text = text.trim();
    // Accepts digit separators that cannot be a decimal mark, as in `20_000_000` or in the window.
    let digits = text.replace(['_', ' ', '\u{2009}', '\u{202f}', '\''], "").replace('−', "-");
    let value = match &param.kind {
        ParamKind::Bool => match text.to_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Some(true.into()),
            "false" | "off" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        ParamKind::Int { .. } => parse_integer(&digits).map(Value::from),
        ParamKind::Real { .. } => {
            digits.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::from)
        }
        ParamKind::Choice { choices } => choices
            .iter()
            .find(|choice| choice.value.eq_ignore_ascii_case(text))
            .map(|choice| choice.value.as_str().into()),
        ParamKind::File if text.is_empty() => Some(Value::Null),
        ParamKind::File => {
            std::path::absolute(text).ok().and_then(|path| path.to_str().map(Into::into))
        }
        ParamKind::Text => Some(text.into()),
        ParamKind::Map => {
            text.split_once('=').map(|(key, value)| serde_json::json!({ key.trim(): value.trim() }))
        }
    };
    value
        .filter(|value| is_valid_value(param, value))
        .ok_or_else(|| create_invalid_value_error(param, text))
}

/// Parses `20000`, `2e4` or `20k`. A point needs an exponent or a suffix: `20.000` may be 20 or 20000.
fn parse_integer(text: &str) -> Option<i64> {
    if let Ok(integer) = text.parse() {
        return Some(integer);
    }
    let expanded = [('k', "e3"), ('K', "e3"), ('M', "e6"), ('G', "e9")]
        .into_iter()
        .find_map(|(suffix, exponent)| Some(format!("{}{exponent}", text.strip_suffix(suffix)?)));
    let scientific = expanded.as_deref().unwrap_or(text);
    if !scientific.contains(['e', 'E']) {
        return None;
    }
    let float: f64 = scientific.parse().ok()?;
    // Larger integers are not exact in an `f64`.
    (float.fract() == 0.0 && float.abs() < 9e15).then_some(float as i64)
}

fn is_valid_value(param: &Param, value: &Value) -> bool {
    match &param.kind {
        ParamKind::Bool => value.is_boolean(),
        ParamKind::Int { min, max } => {
            value.as_i64().is_some_and(|integer| (*min..=*max).contains(&integer))
        }
        ParamKind::Real { min, max } => {
            value.as_f64().is_some_and(|float| (*min..=*max).contains(&float))
        }
        ParamKind::Choice { choices } => choices.iter().any(|choice| *value == choice.value),
        ParamKind::File => value.is_string() || value.is_null(),
        ParamKind::Text => value.is_string(),
        ParamKind::Map => value.as_object().is_some_and(|map| map.values().all(Value::is_string)),
    }
}

/// Describes the valid values of `param`, for messages.
pub fn describe_expected_value(param: &Param) -> String {
    match &param.kind {
        ParamKind::Bool => "true or false".into(),
        ParamKind::Int { min, max } => {
            format!("a whole number from {min} to {max}, with no point or comma")
        }
        ParamKind::Real { min, max } => {
            format!("a number from {min} to {max}, with a point as the decimal mark")
        }
        ParamKind::Choice { choices } => {
            format!(
                "one of {}",
                choices.iter().map(|choice| choice.value.as_str()).collect::<Vec<_>>().join(", ")
            )
        }
        ParamKind::File => "the path of a file".into(),
        ParamKind::Text => "text".into(),
        ParamKind::Map => "KEY=VALUE".into(),
    }
}

fn create_invalid_value_error(param: &Param, text: &str) -> Error {
    Error::Usage(format!("`{}` takes {}, not `{text}`", param.name, describe_expected_value(param)))
}

/// Sets the parameter `name`. If the old and new values are maps, they are merged.
pub fn merge_value(params: &mut Params, name: &str, value: Value) {
    match (params.0.entry(name.into()).or_default(), value) {
        (Value::Object(old), Value::Object(new)) => old.extend(new),
        (old, new) => *old = new,
    }
}

/// Formats `value` in the syntax of [`parse`].
pub fn format_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Object(map) => {
            Vec::from_iter(map.iter().map(|(key, value)| format!("{key}={}", format_value(value))))
                .join(", ")
        }
        other => other.to_string(),
    }
}

/// Returns the default of `param`, which may depend on the values of other parameters.
pub fn default<'a>(param: &'a Param, declared: &[Param], user_values: &Params) -> &'a Value {
    let get_value = |name: &str| {
        let declaration = declared.iter().find(|other| other.name == name);
        user_values.0.get(name).or(declaration.map(|other| &other.default))
    };
    let matching_rule = param.overrides.iter().find(|rule| get_value(&rule.when) == Some(&rule.is));
    matching_rule.map_or(&param.default, |rule| &rule.default)
}

/// Returns a valid value for each of `declared`. Other `user_values` belong to other jobs and are ignored.
pub fn resolve_values(declared: &[Param], user_values: &Params) -> Result<Params> {
    let mut resolved = Params::default();
    for param in declared {
        let value = match user_values.0.get(&param.name) {
            Some(value) if is_valid_value(param, value) => value,
            Some(value) => return Err(create_invalid_value_error(param, &format_value(value))),
            None => default(param, declared, user_values),
        };
        resolved.0.insert(param.name.clone(), value.clone());
    }
    Ok(resolved)
}

/// Returns the values of the parameters of kind `File`.
pub fn list_file_values(declared: &[Param], values: &Params) -> Vec<PathBuf> {
    let files = declared.iter().filter(|param| param.kind == ParamKind::File);
    files.filter_map(|param| values.0.get(&param.name)?.as_str().map(Into::into)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_quantum_param() -> Param {
        Param::new("quantum", "Slice", ParamKind::Int { min: 1, max: 1 << 40 }, 20)
            .default_when("old", true, 10)
    }

    #[test]
    fn parse_accepts_unambiguous_integer_notations() {
        for text in [
            "1500000",
            " 1_500_000 ",
            "1 500 000",
            "1\u{2009}500\u{2009}000",
            "1.5e6",
            "1.5M",
            "1500k",
        ] {
            assert_eq!(parse(&create_quantum_param(), text).unwrap(), 1_500_000, "{text}");
        }
    }

    #[test]
    fn parse_rejects_ambiguous_and_out_of_range_integers() {
        for text in ["20.000", "20,000", "0", "-1", "1.5", "1e99", "", "k", "many"] {
            let expected = format!(
                "`quantum` takes a whole number from 1 to 1099511627776, with no point or comma, not `{text}`"
            );
            assert_eq!(parse(&create_quantum_param(), text), Err(Error::Usage(expected)));
        }
    }

    #[test]
    fn resolve_prefers_user_value_to_conditional_default() {
        let declared = [create_quantum_param(), Param::new("old", "Old", ParamKind::Bool, false)];
        let resolve_quantum = |values: &[(&str, Value)]| {
            let user_values = Params(
                values.iter().map(|(name, value)| (name.to_string(), value.clone())).collect(),
            );
            resolve_values(&declared, &user_values).unwrap().0["quantum"].clone()
        };
        assert_eq!(resolve_quantum(&[]), 20);
        assert_eq!(resolve_quantum(&[("old", true.into())]), 10);
        assert_eq!(resolve_quantum(&[("old", true.into()), ("quantum", 7.into())]), 7);
    }
}
