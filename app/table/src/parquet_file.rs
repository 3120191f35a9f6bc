//! Parquet export. Each column gets the narrowest type that represents all of its values exactly.

use super::flattened_table::FlattenedTable;
use super::{Cell, TableSource};
use arrow_array::builder::{
    BooleanBuilder, Float64Builder, Int64Builder, StringBuilder, UInt64Builder,
};
use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use std::io::{self, Write};
use std::sync::Arc;

const BATCH_ROW_COUNT: usize = 1 << 16;

/// A field is `true` if that type cannot represent at least one value of a column.
#[derive(Clone, Copy, Default)]
struct IncompatibleTypes {
    boolean: bool,
    signed: bool,
    unsigned: bool,
    float: bool,
}

impl IncompatibleTypes {
    const ALL: Self = Self { boolean: true, signed: true, unsigned: true, float: true };

    fn add_cell(&mut self, cell: Cell) {
        let types = match cell {
            Cell::Null => Self::default(),
            Cell::Bool(_) => Self { boolean: false, ..Self::ALL },
            Cell::Int(integer) => Self {
                boolean: true,
                signed: i64::try_from(integer).is_err(),
                unsigned: u64::try_from(integer).is_err(),
                float: integer as f64 as i128 != integer,
            },
            Cell::Real(_) => Self { float: false, ..Self::ALL },
            Cell::Text(_) | Cell::Record(_) => Self::ALL,
        };
        self.boolean |= types.boolean;
        self.signed |= types.signed;
        self.unsigned |= types.unsigned;
        self.float |= types.float;
    }
}

enum ColumnBuilder {
    Bool(BooleanBuilder),
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Float(Float64Builder),
    Text(StringBuilder),
}

impl ColumnBuilder {
    /// A column that contains only nulls gets the type `f64`.
    fn new(incompatible: IncompatibleTypes) -> Self {
        if !incompatible.boolean && incompatible.signed {
            Self::Bool(BooleanBuilder::new())
        } else if incompatible.boolean && !incompatible.signed {
            Self::Signed(Int64Builder::new())
        } else if incompatible.boolean && !incompatible.unsigned {
            Self::Unsigned(UInt64Builder::new())
        } else if !incompatible.float {
            Self::Float(Float64Builder::new())
        } else {
            Self::Text(StringBuilder::new())
        }
    }

    fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Self::Bool(builder), Cell::Null) => builder.append_null(),
            (Self::Bool(builder), _) => builder.append_value(cell == Cell::Bool(true)),
            (Self::Signed(builder), _) => builder.append_option(cell.as_int()),
            (Self::Unsigned(builder), _) => builder.append_option(cell.as_int()),
            (Self::Float(builder), Cell::Real(float)) => builder.append_value(float),
            (Self::Float(builder), _) => builder.append_option(cell.as_f64()),
            (Self::Text(builder), Cell::Null) => builder.append_null(),
            (Self::Text(builder), Cell::Text(text)) => builder.append_value(text),
            (Self::Text(builder), _) => builder.append_value(cell.to_string()),
        }
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Bool(builder) => Arc::new(builder.finish()),
            Self::Signed(builder) => Arc::new(builder.finish()),
            Self::Unsigned(builder) => Arc::new(builder.finish()),
            Self::Float(builder) => Arc::new(builder.finish()),
            Self::Text(builder) => Arc::new(builder.finish()),
        }
    }
}

/// Unwraps an error of the output stream, so that callers can detect a broken pipe.
pub fn to_io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        error => io::Error::other(error),
    }
}

pub fn write_table(
    table: &dyn TableSource,
    rows: impl Iterator<Item = usize> + Clone,
    output: &mut (dyn Write + Send),
) -> Result<()> {
    let flattened = FlattenedTable::new(table, rows.clone());
    let mut incompatible_types = vec![IncompatibleTypes::default(); flattened.headings.len()];
    for row in rows.clone() {
        flattened.visit_row(row, |column, cell| incompatible_types[column].add_cell(cell));
    }
    let mut builders: Vec<_> = incompatible_types.into_iter().map(ColumnBuilder::new).collect();
    let finish_batch = |builders: &mut [ColumnBuilder]| {
        let columns = flattened.headings.iter().zip(builders);
        RecordBatch::try_from_iter_with_nullable(
            columns.map(|(name, builder)| (name, builder.finish(), true)),
        )
    };
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let schema = finish_batch(&mut builders)?.schema();
    let mut writer = ArrowWriter::try_new(output, schema, Some(properties))?;
    let mut has_value = vec![false; builders.len()];
    for (row_count, row) in (1..).zip(rows) {
        has_value.fill(false);
        flattened.visit_row(row, |column, cell| {
            // If a record repeats a field name, the first value is written.
            if !has_value[column] {
                has_value[column] = true;
                builders[column].push(cell);
            }
        });
        for (builder, &has_value) in builders.iter_mut().zip(&has_value) {
            if !has_value {
                builder.push(Cell::Null);
            }
        }
        if row_count % BATCH_ROW_COUNT == 0 {
            writer.write(&finish_batch(&mut builders)?)?;
        }
    }
    writer.write(&finish_batch(&mut builders)?)?;
    writer.close()?;
    Ok(())
}
