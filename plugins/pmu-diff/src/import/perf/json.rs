//! `perf stat -j`: one object per line. Some locales and versions produce invalid JSON.

use super::row::{Row, RowTime, parse_ungrouped_value};
use super::timing::RowMetric;
use runlens_plugin_common::numbers::parse_float;
use serde_json::{Map, Value};

pub const SCOPE_KEYS: [&str; 8] =
    ["cpu", "core", "cache", "cluster", "die", "socket", "node", "thread"];

type Object = Map<String, Value>;

/// Replaces each decimal comma outside a string with a point.
fn replace_decimal_commas(line: &str) -> String {
    let mut bytes = line.as_bytes().to_vec();
    let mut is_quoted = false;
    for index in 0..bytes.len() {
        is_quoted ^= bytes[index] == b'"';
        if bytes[index] == b','
            && !is_quoted
            && bytes.get(index + 1).is_some_and(u8::is_ascii_digit)
        {
            bytes[index] = b'.';
        }
    }
    String::from_utf8_lossy_owned(bytes)
}

/// Accepts decimal commas, and drops a metric that is invalid JSON, such as `nan`.
pub fn parse_object(line: &str) -> Option<Object> {
    serde_json::from_str(line).ok().or_else(|| {
        let line = replace_decimal_commas(line);
        serde_json::from_str(&line).ok().or_else(|| {
            let (before_metric, _) = line.split_once("\"metric-value\"")?;
            serde_json::from_str(&format!("{}}}", before_metric.trim_end_matches([' ', ',']))).ok()
        })
    })
}

fn get_text(object: &Object, key: &str) -> Option<String> {
    match object.get(key)? {
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn get_number(object: &Object, key: &str) -> Option<f64> {
    parse_float(&get_text(object, key)?)
}

pub fn get_time(object: &Object) -> RowTime {
    get_number(object, "interval").map_or(RowTime::Total, RowTime::IntervalEnd)
}

/// Returns the key of the scope, and its label.
pub fn get_scope(object: &Object) -> Option<(&'static str, String)> {
    let (key, scope) =
        SCOPE_KEYS.into_iter().find_map(|key| Some((key, get_text(object, key)?)))?;
    Some((key, if key == "cpu" { format!("CPU{scope}") } else { scope }))
}

fn get_metric(object: &Object) -> Option<RowMetric> {
    let unit = object.get("metric-unit")?.as_str()?;
    match object.get("metric-value")? {
        Value::String(text) => RowMetric::parse(text, unit),
        // Parsing has dropped the trailing zeros of perf's six decimals.
        number => RowMetric::parse(&format!("{:.6}", number.as_f64()?), unit),
    }
}

pub fn parse_row(line: &str) -> Option<Row<'static>> {
    let object = parse_object(line)?;
    let mut row = Row::new(
        get_time(&object),
        parse_ungrouped_value(&get_text(&object, "counter-value")?)?,
        get_text(&object, "unit").unwrap_or_default(),
        get_text(&object, "event").filter(|name| !name.is_empty())?,
    );
    if let Some((key, scope)) = get_scope(&object) {
        row.scope = scope.into();
        row.is_thread_scope = key == "thread";
    }
    row.add_cgroup(&get_text(&object, "cgroup").unwrap_or_default());
    row.running_pct = get_number(&object, "pcnt-running");
    row.plus_minus_pct = get_number(&object, "variance");
    if row.row_time == RowTime::Total {
        row.metric = get_metric(&object);
    }
    Some(row)
}
