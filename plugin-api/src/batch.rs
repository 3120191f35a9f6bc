//! Columns on their way to and from the host. They are Arrow arrays, which no signature shows.

use crate::{ColumnSpec, Error, Fields, FieldsColumn, Format, Label, Number, Result, Scalar};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt8Type, UInt32Type, UInt64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, PrimitiveArray,
    StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use std::sync::Arc;

/// The values of one column. Collect one from numbers, text or labels, or from options of them.
pub struct Column {
    array: ArrayRef,
    format: Option<Format>,
}

impl Column {
    fn plain(array: impl Array + 'static) -> Self {
        Self { array: Arc::new(array), format: None }
    }
}

/// A number type whose column can be read as a slice.
pub trait Primitive: Sized {
    #[doc(hidden)]
    fn slice(column: &Column) -> Option<&[Self]>;
}

macro_rules! primitive_columns {
    ($($native:ty => $arrow:ty),+) => {$(
        impl FromIterator<$native> for Column {
            fn from_iter<I: IntoIterator<Item = $native>>(values: I) -> Self {
                Self::plain(PrimitiveArray::<$arrow>::from_iter_values(values))
            }
        }

        impl FromIterator<Option<$native>> for Column {
            fn from_iter<I: IntoIterator<Item = Option<$native>>>(values: I) -> Self {
                // A column without missing values needs no null buffer.
                let mut missing = Vec::new();
                let value = |(row, value): (usize, Option<$native>)| {
                    value.unwrap_or_else(|| {
                        missing.push(row);
                        Default::default()
                    })
                };
                let values: Vec<_> = values.into_iter().enumerate().map(value).collect();
                let nulls = build_null_buffer(values.len(), &missing);
                Self::plain(PrimitiveArray::<$arrow>::new(values.into(), nulls))
            }
        }

        impl Primitive for $native {
            fn slice(column: &Column) -> Option<&[Self]> {
                Some(column.array.as_primitive_opt::<$arrow>()?.values())
            }
        }
    )+};
}

fn build_null_buffer(rows: usize, missing: &[usize]) -> Option<NullBuffer> {
    let mut is_valid = vec![true; missing.first().map(|_| rows)?];
    missing.iter().for_each(|&row| is_valid[row] = false);
    Some(is_valid.into())
}

primitive_columns!(
    u8 => UInt8Type, u32 => UInt32Type, u64 => UInt64Type, i64 => Int64Type, f64 => Float64Type
);

macro_rules! converted_columns {
    ($($item:ty: $values:ident => $column:expr;)+) => {$(
        #[allow(clippy::extra_unused_lifetimes, reason = "only the text items borrow")]
        impl<'a> FromIterator<$item> for Column {
            fn from_iter<I: IntoIterator<Item = $item>>(values: I) -> Self {
                let $values = values.into_iter();
                $column
            }
        }
    )+};
}

converted_columns! {
    bool: values => Self::plain(BooleanArray::from_iter(values.map(Some)));
    &'a str: values => values.map(Some).collect();
    Option<&'a str>: values => Self::plain(StringArray::from_iter(values));
    String: values => Self::plain(StringArray::from_iter(values.map(Some)));
    Label: values => Self { format: Some(Format::Label), ..values.map(|label| label.0).collect() };
    Option<Label>: values => Self { format: Some(Format::Label), ..values.map(|l| Some(l?.0)).collect() };
    Option<Number>: values => Self::plain(build_number_array(values));
    Scalar: values => Self { format: Some(Format::Scalar), ..Self::plain(build_scalar_array(values)) };
}

fn build_scalar_array(values: impl Iterator<Item = Scalar>) -> StructArray {
    let (kinds, bits): (Vec<u8>, Vec<i64>) = values
        .map(|value| match value {
            Scalar::Null => (0, 0),
            Scalar::Int(int) => (1, int),
            Scalar::Real(real) => (2, real.to_bits() as i64),
            Scalar::Text(label) => (3, label.0.into()),
        })
        .unzip();
    StructArray::from(vec![
        build_struct_field("kind", Arc::new(PrimitiveArray::<UInt8Type>::from(kinds))),
        build_struct_field("bits", Arc::new(Int64Array::from(bits))),
    ])
}

/// Numbers of both kinds share a column as a struct in which at most one field is set.
fn build_number_array(values: impl Iterator<Item = Option<Number>>) -> StructArray {
    let (ints, reals): (Vec<_>, Vec<_>) = values
        .map(|value| match value {
            Some(Number::Int(int)) => (Some(int), None),
            Some(Number::Real(real)) => (None, Some(real)),
            None => (None, None),
        })
        .unzip();
    StructArray::from(vec![
        build_struct_field("int", Arc::new(Int64Array::from(ints))),
        build_struct_field("real", Arc::new(Float64Array::from(reals))),
    ])
}

fn build_struct_field(name: &str, array: ArrayRef) -> (Arc<Field>, ArrayRef) {
    (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
}

/// Some rows of a table, as columns of one length.
#[derive(Default)]
pub struct Batch {
    columns: Vec<(ColumnSpec, Column)>,
}

impl Batch {
    /// A batch with no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column.
    pub fn with<T>(
        mut self,
        spec: impl Into<ColumnSpec>,
        values: impl IntoIterator<Item = T>,
    ) -> Self
    where
        Column: FromIterator<T>,
    {
        let (mut spec, column): (ColumnSpec, Column) = (spec.into(), values.into_iter().collect());
        spec.format = column.format.unwrap_or(spec.format);
        self.columns.push((spec, column));
        self
    }

    /// Adds a column of fields.
    ///
    /// # Panics
    /// If they take more than 2 GiB. Split such a batch.
    pub fn with_fields(mut self, spec: impl Into<ColumnSpec>, fields: FieldsColumn) -> Self {
        let offset = |&end: &usize| i32::try_from(end).expect("a batch holds 2 GiB of fields");
        let offsets = OffsetBuffer::new([0].iter().chain(&fields.ends).map(offset).collect());
        let array = BinaryArray::new(offsets, fields.bytes.into(), None);
        self.columns.push((spec.into(), Column::plain(array)));
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.array.len())
    }

    /// A column of numbers. The value in a missing cell is unspecified: see [`Batch::is_missing`].
    pub fn values<T: Primitive>(&self, name: &str) -> Result<&[T]> {
        T::slice(self.column(name)?)
            .ok_or_else(|| wrong_type_error(name, std::any::type_name::<T>()))
    }

    /// A column of numbers, with its missing cells.
    pub fn optional<T: Primitive + Copy + 'static>(
        &self,
        name: &str,
    ) -> Result<impl Iterator<Item = Option<T>> + use<'_, T>> {
        let (values, nulls) = (self.values::<T>(name)?, self.column(name)?.array.nulls());
        let cell =
            move |(row, &value)| nulls.is_none_or(|nulls| nulls.is_valid(row)).then_some(value);
        Ok(values.iter().enumerate().map(cell))
    }

    /// Whether it has a column.
    pub fn has(&self, name: &str) -> bool {
        self.column(name).is_ok()
    }

    /// A column that was made of [`Number`]s or of `f64`, with its missing cells.
    pub fn numbers(&self, name: &str) -> Result<Vec<Option<Number>>> {
        let array = &self.column(name)?.array;
        let part = |name| array.as_struct_opt().and_then(|parts| parts.column_by_name(name));
        let reals = part("real").unwrap_or(array).as_primitive_opt::<Float64Type>();
        let reals = reals.ok_or_else(|| wrong_type_error(name, "numbers"))?.iter();
        let ints = part("int").and_then(|ints| ints.as_primitive_opt::<Int64Type>());
        let ints = ints.into_iter().flatten().chain(std::iter::repeat(None));
        Ok(reals
            .zip(ints)
            .map(|(real, int)| int.map(Number::Int).or(real.map(Number::Real)))
            .collect())
    }

    /// A column of booleans.
    pub fn flags(&self, name: &str) -> Result<Vec<bool>> {
        let flags = self.column(name)?.array.as_boolean_opt();
        Ok(flags.ok_or_else(|| wrong_type_error(name, "booleans"))?.values().iter().collect())
    }

    /// A column of text.
    pub fn texts(&self, name: &str) -> Result<impl Iterator<Item = Option<&str>>> {
        let texts = self.column(name)?.array.as_string_opt::<i32>();
        Ok(texts.ok_or_else(|| wrong_type_error(name, "text"))?.iter())
    }

    /// A column of fields. Their names are labels of the table.
    pub fn fields(&self, name: &str) -> Result<impl Iterator<Item = Fields<'_>>> {
        let cells = self.column(name)?.array.as_binary_opt::<i32>();
        let cells = cells.ok_or_else(|| wrong_type_error(name, "fields"))?;
        Ok(cells.iter().map(|cell| Fields(cell.unwrap_or_default())))
    }

    /// Whether a cell is null or lies outside the batch.
    pub fn is_missing(&self, name: &str, row: usize) -> bool {
        row >= self.rows() || self.column(name).map_or(true, |column| column.array.is_null(row))
    }

    fn column(&self, name: &str) -> Result<&Column> {
        let found = self.columns.iter().find(|(spec, _)| spec.name == name);
        found.map(|(_, column)| column).ok_or_else(|| Error::new(format!("no column `{name}`")))
    }

    pub(crate) fn specs(&self) -> Vec<ColumnSpec> {
        self.columns.iter().map(|(spec, _)| spec.clone()).collect()
    }

    pub(crate) fn into_arrow(self) -> Result<StructArray> {
        let (fields, arrays): (Vec<_>, _) = self
            .columns
            .into_iter()
            .map(|(spec, column)| build_struct_field(&spec.name, column.array))
            .unzip();
        Ok(StructArray::try_new(fields.into(), arrays, None)?)
    }

    pub(crate) fn from_arrow(batch: StructArray) -> Self {
        let (fields, arrays, _) = batch.into_parts();
        let columns = fields
            .iter()
            .zip(arrays)
            .map(|(field, array)| (field.name().as_str().into(), Column { array, format: None }));
        Self { columns: columns.collect() }
    }
}

fn wrong_type_error(column: &str, expected: &str) -> Error {
    Error::new(format!("column `{column}` does not hold {expected}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_round_trip_through_arrow() {
        let batch = Batch::new().with("n", [Some(7i64), None]).with("t", ["a", "b"]);
        let batch = Batch::from_arrow(batch.into_arrow().unwrap());
        assert_eq!(batch.values::<i64>("n").unwrap()[0], 7);
        assert!(!batch.is_missing("n", 0) && batch.is_missing("n", 1));
        assert_eq!(batch.texts("t").unwrap().collect::<Vec<_>>(), [Some("a"), Some("b")]);
        assert_eq!(batch.values::<u8>("n").unwrap_err().to_string(), "column `n` does not hold u8");
    }

    #[test]
    fn fields_round_trip_through_arrow() {
        let mut column = FieldsColumn::default();
        column.push(Label(3), crate::Value::Int(-7));
        column.end_row();
        let batch = Batch::from_arrow(Batch::new().with_fields("f", column).into_arrow().unwrap());
        let fields: Vec<_> = batch.fields("f").unwrap().flatten().collect();
        assert_eq!(fields, [(Label(3), crate::Value::Int(-7))]);
    }

    #[test]
    fn batch_rejects_unequal_column_lengths() {
        assert!(Batch::new().with("a", [1u8]).with("b", [1u8, 2]).into_arrow().is_err());
    }

    #[test]
    fn label_column_has_label_format() {
        assert_eq!(Batch::new().with("who", [Label(0)]).specs()[0].format, Format::Label);
    }
}
