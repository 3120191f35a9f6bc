//! Zero-copy, typed access by row to the shared tables that the index refers to.

use super::Span;
use arrow_array::Array;
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Int64Type, UInt8Type, UInt32Type};
use arrow_buffer::ScalarBuffer;
use runlens_base::{Error, Result};
use runlens_plugin_api::State;
use runlens_table::{Table, TableSource};

/// Each element of [`Batches::hints`] covers `2^HINT_BITS` rows.
const HINT_BITS: u32 = 10;

/// The typed columns of one record batch of a shared table.
pub(super) trait Columns: Sized {
    const TABLE_NAME: &str;

    fn from_batch(batch: &RecordBatch) -> Result<Self>;

    fn get_column<T: ArrowPrimitiveType>(
        batch: &RecordBatch,
        name: &str,
    ) -> Result<ScalarBuffer<T::Native>> {
        match batch.column_by_name(name).and_then(|array| array.as_primitive_opt::<T>()) {
            Some(array) if array.null_count() == 0 => Ok(array.values().clone()),
            _ => Err(Error::Failed(format!(
                "invalid column `{}.{name}`: expected {} with no nulls",
                Self::TABLE_NAME,
                T::DATA_TYPE
            ))),
        }
    }

    /// Returns `track` as an index, or an error if it is not less than `track_count`.
    fn validate_track(track: u32, track_count: usize) -> Result<usize> {
        if track as usize >= track_count {
            return Err(Error::Failed(format!(
                "invalid track index {track} in table `{}`: `tracks` has {track_count} rows",
                Self::TABLE_NAME
            )));
        }
        Ok(track as usize)
    }
}

/// The record batches of a table.
pub(super) struct Batches<C> {
    pub batches: Vec<Batch<C>>,
    /// For each block of `2^HINT_BITS` rows, the index of the batch that contains its first row.
    hints: Vec<u32>,
}

/// The rows `start_row..end_row` of a table.
pub(super) struct Batch<C> {
    pub start_row: u32,
    pub end_row: u32,
    pub columns: C,
}

impl<C: Columns> Batches<C> {
    /// `None` is treated as an empty table.
    pub fn new(table: Option<&Table>) -> Result<Self> {
        let row_count = table.map_or(0, |table| table.rows());
        if u32::try_from(row_count).is_err() {
            return Err(Error::Failed(format!(
                "table `{}` has {row_count} rows: expected at most {}",
                C::TABLE_NAME,
                u32::MAX
            )));
        }
        let mut batches = Vec::new();
        let mut hints = Vec::new();
        let mut start_row = 0;
        for batch in table.into_iter().flat_map(Table::iter_batches) {
            let end_row = start_row + batch.num_rows() as u32;
            hints.resize(end_row.div_ceil(1 << HINT_BITS) as usize, batches.len() as u32);
            batches.push(Batch { start_row, end_row, columns: C::from_batch(batch)? });
            start_row = end_row;
        }
        Ok(Self { batches, hints })
    }

    pub fn row_count(&self) -> usize {
        self.batches.last().map_or(0, |batch| batch.end_row as usize)
    }

    /// Returns the columns that contain `row`, and the offset of `row` in them. Returns `None` if
    /// `row` is out of range, which happens with a corrupt index.
    #[inline]
    pub fn locate_row(&self, row: u32) -> Option<(&C, usize)> {
        let first_candidate = *self.hints.get((row >> HINT_BITS) as usize)? as usize;
        let batch = self.batches[first_candidate..].iter().find(|batch| row < batch.end_row)?;
        Some((&batch.columns, (row - batch.start_row) as usize))
    }
}

pub(super) struct SpanColumns {
    pub track: ScalarBuffer<u32>,
    pub start: ScalarBuffer<i64>,
    pub end: ScalarBuffer<i64>,
    pub label: ScalarBuffer<u32>,
    pub state: ScalarBuffer<u8>,
}

impl Columns for SpanColumns {
    const TABLE_NAME: &str = "spans";

    fn from_batch(batch: &RecordBatch) -> Result<Self> {
        Ok(Self {
            track: Self::get_column::<UInt32Type>(batch, "track")?,
            start: Self::get_column::<Int64Type>(batch, "start")?,
            end: Self::get_column::<Int64Type>(batch, "end")?,
            label: Self::get_column::<UInt32Type>(batch, "label")?,
            state: Self::get_column::<UInt8Type>(batch, "state")?,
        })
    }
}

impl SpanColumns {
    /// Returns the span at `offset` in this batch, which is `row` in the table.
    #[inline]
    pub fn get_span(&self, offset: usize, row: u32) -> Span {
        let state = State::from_code(self.state[offset]);
        Span {
            start: self.start[offset],
            end: self.end[offset],
            label: self.label[offset],
            state,
            row,
        }
    }
}
