//! A cell that contains named fields, such as the payload of an event.

use super::{Cell, Table};
use runlens_plugin_api::{Fields, Value};
use std::fmt;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) fields: Fields<'a>,
    /// The string table that resolves field names.
    pub(super) strings: Option<&'a Table>,
}

impl<'a> Record<'a> {
    pub fn iter(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.fields.map(move |(name, value)| {
            (self.strings.map_or("", |strings| strings.get_string(name.0 as usize)), value)
        })
    }

    /// Returns the first field called `name`, ignoring ASCII case.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.iter()
            .find(|(field_name, _)| field_name.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }
}

/// Calls `callback` with `value` converted to a cell, which may borrow a temporary string.
pub fn with_cell<T>(value: Value, callback: impl FnOnce(Cell) -> T) -> T {
    match value {
        Value::Int(integer) => callback(Cell::Int(integer.into())),
        Value::Unsigned(integer) | Value::Hex(integer) => callback(Cell::Int(integer.into())),
        Value::Real(float) => callback(Cell::Real(float)),
        Value::Text(text) | Value::Json(text) => {
            callback(Cell::Text(&String::from_utf8_lossy(text)))
        }
    }
}

impl PartialEq for Record<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, value)) in self.iter().enumerate() {
            if index > 0 {
                f.write_str(" ")?;
            }
            f.write_str(name)?;
            f.write_str("=")?;
            value.fmt(f)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
