//! The list of values that is built from `stats.json`, and accessors for the nodes of that file.

use crate::import::collector::StatInterner;
use crate::tables::PackedValue;
use runlens_plugin_api::Number;
use serde_json::Value;

/// An `f64` represents every integer below this magnitude exactly.
const MAX_EXACT_INTEGER: f64 = 9e15;

pub struct ValueList {
    pub interner: StatInterner,
    pub values: Vec<PackedValue>,
}

impl ValueList {
    /// Adds a value of the stat `name`, with the `unit` and `description` of the node `metadata`.
    pub fn add_value(&mut self, name: &str, value: Number, metadata: &Value) {
        let get_string = |key| metadata.get(key).and_then(Value::as_str).unwrap_or_default();
        let unit = get_string("unit").trim_matches(['(', ')']);
        let stat_index = self.interner.intern(name, unit, get_string("description"));
        self.values.push(PackedValue::new(stat_index, value));
    }
}

/// Returns the number in `value`, as an integer if it has no fractional part.
pub fn parse_number(value: &Value) -> Option<Number> {
    if let Some(integer) = value.as_i64() {
        return Some(Number::Int(integer));
    }
    let float = value.as_f64()?;
    let is_integer = float.fract() == 0.0 && float.abs() < MAX_EXACT_INTEGER;
    Some(if is_integer { Number::Int(float as i64) } else { Number::Real(float) })
}

/// Returns the members of an object or of an array, with their keys.
pub fn list_members(node: &Value) -> Vec<(String, &Value)> {
    match node {
        Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(members) => {
            members.iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns the elements of a vector. Up to v23 they are its direct members, and later those of its `value`.
pub fn list_elements(vector: &Value) -> Vec<(String, &Value)> {
    let mut elements = list_members(vector.get("value").unwrap_or(vector));
    if vector.get("value").is_none() {
        elements.retain(|(_, element)| element.is_object());
    }
    elements
}
