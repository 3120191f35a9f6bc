//! A table value, independent of its Arrow type.

use super::Record;
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::DataType;
use runlens_plugin_api::{Fields, Number};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    /// Wide enough for both `i64` and `u64`.
    Int(i128),
    Real(f64),
    Text(&'a str),
    Record(Record<'a>),
}

/// Returns `true` if a column of `data_type` can be read as [`Cell`] values.
pub fn is_supported_type(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().all(|field| is_number(field.data_type())),
        DataType::Boolean | DataType::Utf8 | DataType::LargeUtf8 | DataType::Binary => true,
        other => is_number(other),
    }
}

fn is_number(data_type: &DataType) -> bool {
    data_type.is_integer() || matches!(data_type, DataType::Float32 | DataType::Float64)
}

impl<'a> Cell<'a> {
    pub(super) fn from_array(array: &'a dyn Array, row: usize) -> Self {
        fn read_integer<T: ArrowPrimitiveType<Native: Into<i128>>>(
            array: &dyn Array,
            row: usize,
        ) -> Cell<'static> {
            Cell::Int(array.as_primitive::<T>().value(row).into())
        }
        if array.is_null(row) {
            return Self::Null;
        }
        match array.data_type() {
            DataType::Boolean => Self::Bool(array.as_boolean().value(row)),
            DataType::Int8 => read_integer::<Int8Type>(array, row),
            DataType::Int16 => read_integer::<Int16Type>(array, row),
            DataType::Int32 => read_integer::<Int32Type>(array, row),
            DataType::Int64 => read_integer::<Int64Type>(array, row),
            DataType::UInt8 => read_integer::<UInt8Type>(array, row),
            DataType::UInt16 => read_integer::<UInt16Type>(array, row),
            DataType::UInt32 => read_integer::<UInt32Type>(array, row),
            DataType::UInt64 => read_integer::<UInt64Type>(array, row),
            DataType::Float32 => Self::Real(array.as_primitive::<Float32Type>().value(row).into()),
            DataType::Float64 => Self::Real(array.as_primitive::<Float64Type>().value(row)),
            DataType::Utf8 => Self::Text(array.as_string::<i32>().value(row)),
            DataType::LargeUtf8 => Self::Text(array.as_string::<i64>().value(row)),
            DataType::Binary => {
                let fields = Fields(array.as_binary::<i32>().value(row));
                Self::Record(Record { fields, strings: None })
            }
            // A column of mixed integers and floats is a struct with one non-null field per row.
            DataType::Struct(_) => {
                let mut fields =
                    array.as_struct().columns().iter().map(|field| Self::from_array(field, row));
                fields.find(|cell| *cell != Self::Null).unwrap_or(Self::Null)
            }
            _ => Self::Null,
        }
    }

    /// Reads `row` of a column with `Format::Scalar`, which stores a type tag and 64 value bits.
    pub(super) fn from_scalar_array(
        array: &dyn Array,
        row: usize,
        resolve_label: impl Fn(usize) -> Self,
    ) -> Option<Self> {
        let [type_tag, bits] = array.as_struct_opt()?.columns() else { return None };
        let bits = bits.as_primitive_opt::<Int64Type>()?.value(row);
        Some(match type_tag.as_primitive_opt::<UInt8Type>()?.value(row) {
            1 => Self::Int(bits.into()),
            2 => Self::Real(f64::from_bits(bits as u64)),
            3 => resolve_label(bits as usize),
            _ => Self::Null,
        })
    }

    pub fn as_text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_record(self) -> Option<Record<'a>> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }

    pub fn as_int<T: TryFrom<i128>>(self) -> Option<T> {
        if let Self::Int(integer) = self { integer.try_into().ok() } else { None }
    }

    /// Returns `None` unless the cell is a finite number.
    pub fn as_number(self) -> Option<Number> {
        match self {
            Self::Int(integer) => {
                Some(integer.try_into().map_or(Number::Real(integer as f64), Number::Int))
            }
            Self::Real(float) if float.is_finite() => Some(Number::Real(float)),
            _ => None,
        }
    }

    pub fn as_f64(self) -> Option<f64> {
        self.as_number().map(Number::as_f64)
    }
}

impl From<Option<Number>> for Cell<'_> {
    fn from(number: Option<Number>) -> Self {
        match number {
            Some(Number::Int(integer)) => Self::Int(integer.into()),
            Some(Number::Real(float)) => Self::Real(float),
            None => Self::Null,
        }
    }
}

/// Writes the exact value without a unit. Null is written as an empty string.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Record(record) => record.fmt(f),
        }
    }
}

impl serde::Serialize for Cell<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Int(value) => serializer.serialize_i128(value),
            Self::Real(value) => serializer.serialize_f64(value),
            Self::Text(value) => serializer.serialize_str(value),
            Self::Record(record) => serializer.collect_str(&record),
        }
    }
}
