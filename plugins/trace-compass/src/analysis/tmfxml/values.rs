//! Interning, comparison and conversion of attribute values.

use foldhash::HashMap;
use runlens_plugin_api::{Label, Labels, Scalar};
use std::cmp::Ordering;
use std::sync::Arc;

/// A value in canonical form, in which 5 and "5" are equal. Also the name of a child attribute.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ValueKey {
    Int(i64),
    Text(Label),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ValueType {
    Int,
    Long,
    Double,
    String,
}

impl ValueType {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "int" => Some(Self::Int),
            "long" => Some(Self::Long),
            "double" => Some(Self::Double),
            "string" => Some(Self::String),
            _ => None,
        }
    }
}

/// A single-threaded cache of the job's `labels`, which avoids their lock.
pub struct Interner {
    pub labels: Labels,
    label_by_bytes: HashMap<Box<[u8]>, Label>,
    /// The string and the key of each label, indexed by label.
    entries: Vec<(Arc<str>, ValueKey)>,
    null_label: Label,
}

impl Interner {
    pub fn new(labels: Labels) -> Self {
        let mut interner = Self {
            labels,
            label_by_bytes: HashMap::default(),
            entries: Vec::new(),
            null_label: Label(0),
        };
        interner.null_label = interner.intern("null");
        interner
    }

    #[inline]
    pub fn intern(&mut self, text: impl AsRef<[u8]>) -> Label {
        self.label_by_bytes
            .get(text.as_ref())
            .copied()
            .unwrap_or_else(|| self.insert(text.as_ref()))
    }

    #[cold]
    fn insert(&mut self, bytes: &[u8]) -> Label {
        let label = self.labels.label(&String::from_utf8_lossy(bytes));
        let text = self.labels.text(label);
        let number = text.parse::<i64>().ok().filter(|number| number.to_string() == *text);
        let entry = (text, number.map_or(ValueKey::Text(label), ValueKey::Int));
        self.entries.resize(self.entries.len().max(label.0 as usize + 1), entry.clone());
        self.entries[label.0 as usize] = entry;
        self.label_by_bytes.insert(bytes.into(), label);
        label
    }

    pub fn resolve(&self, label: Label) -> &str {
        &self.entries[label.0 as usize].0
    }

    pub fn format_value(&self, value: Scalar) -> String {
        match value {
            Scalar::Null => "null".into(),
            Scalar::Int(int) => int.to_string(),
            Scalar::Real(float) => format!("{float:?}"),
            Scalar::Text(label) => self.resolve(label).into(),
        }
    }

    pub fn format_key(&self, key: ValueKey) -> String {
        match key {
            ValueKey::Int(int) => int.to_string(),
            ValueKey::Text(label) => self.resolve(label).into(),
        }
    }

    /// Returns the label of `value` formatted as a string.
    pub fn intern_value(&mut self, value: Scalar) -> Label {
        if let Scalar::Text(label) = value { label } else { self.intern(self.format_value(value)) }
    }

    pub fn intern_key(&mut self, text: &str) -> ValueKey {
        let label = self.intern(text);
        self.get_key(Scalar::Text(label))
    }

    /// Returns the canonical form of `value`. Two values are equal if their keys are.
    #[inline]
    pub fn get_key(&mut self, value: Scalar) -> ValueKey {
        match value {
            Scalar::Null => ValueKey::Text(self.null_label),
            Scalar::Int(int) => ValueKey::Int(int),
            Scalar::Text(label) => self.entries[label.0 as usize].1,
            Scalar::Real(float) if float.fract() == 0.0 && float.abs() < 9e18 => {
                ValueKey::Int(float as i64)
            }
            Scalar::Real(_) => ValueKey::Text(self.intern_value(value)),
        }
    }

    /// Compares two numbers numerically, and any other pair as strings.
    pub fn compare(&self, left: Scalar, right: Scalar) -> Ordering {
        match (left, right, as_float(left).zip(as_float(right))) {
            (Scalar::Int(left), Scalar::Int(right), _) => left.cmp(&right),
            (.., Some((left, right))) => left.partial_cmp(&right).unwrap_or(left.total_cmp(&right)),
            (Scalar::Text(left), Scalar::Text(right), _) => {
                self.resolve(left).cmp(self.resolve(right))
            }
            _ => self.format_value(left).cmp(&self.format_value(right)),
        }
    }

    /// Converts a non-numeric string to null. [`ValueType::Int`] keeps 32 bits.
    pub fn convert(&mut self, value: Scalar, value_type: ValueType) -> Scalar {
        match (value, value_type) {
            (Scalar::Null, _) => value,
            (_, ValueType::String) => Scalar::Text(self.intern_value(value)),
            (Scalar::Text(label), _) => {
                let text = self.resolve(label).trim();
                let number =
                    text.parse().map(Scalar::Int).or_else(|_| text.parse().map(Scalar::Real));
                number.map_or(Scalar::Null, |number| self.convert(number, value_type))
            }
            (Scalar::Int(int), ValueType::Int) => Scalar::Int((int as i32).into()),
            (Scalar::Real(float), ValueType::Int) => Scalar::Int((float as i32).into()),
            (Scalar::Real(float), ValueType::Long) => Scalar::Int(float as i64),
            (Scalar::Int(int), ValueType::Double) => Scalar::Real(int as f64),
            _ => value,
        }
    }

    /// Returns `None` unless `value` is a number or a numeric string.
    pub fn convert_to_timestamp(&mut self, value: Scalar) -> Option<i64> {
        if let Scalar::Int(time) = self.convert(value, ValueType::Long) { Some(time) } else { None }
    }
}

pub fn as_float(value: Scalar) -> Option<f64> {
    match value {
        Scalar::Int(int) => Some(int as f64),
        Scalar::Real(float) => Some(float),
        _ => None,
    }
}

/// Returns `current + increment`, or `increment` if either is not a number.
pub fn apply_increment(current: Scalar, increment: Scalar) -> Scalar {
    match (current, increment, as_float(current).zip(as_float(increment))) {
        (Scalar::Int(left), Scalar::Int(right), _) => Scalar::Int(left.wrapping_add(right)),
        (.., Some((left, right))) => Scalar::Real(left + right),
        _ => increment,
    }
}
