//! Named values that differ from row to row, as those of events do, packed into one column.
//!
//! A cell is a run of fields. Each is a key, `label << 3 | kind`, and a value. Keys, numbers and
//! lengths are LEB128. The kinds, from 0: a zigzag integer; an unsigned one; an unsigned one shown
//! in hexadecimal; the bits of an `f64`; text; JSON. The last two are a length and that many bytes.

use crate::Label;
use std::fmt;

/// The value of a field.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Unsigned(u64),
    /// An address or a mask, which is shown in hexadecimal.
    Hex(u64),
    /// Any other number.
    Real(f64),
    /// Text. Bytes that are not UTF-8 are replaced when it is shown.
    Text(&'a [u8]),
    /// An array or an object, in JSON.
    Json(&'a [u8]),
}

impl<'a> Value<'a> {
    /// An integer of any kind. An unsigned one keeps its bits.
    #[inline]
    pub fn as_int(self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(int),
            Self::Unsigned(bits) | Self::Hex(bits) => Some(bits as i64),
            _ => None,
        }
    }

    /// The bytes of a text.
    #[inline]
    pub fn as_text(self) -> Option<&'a [u8]> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => int.fmt(f),
            Self::Unsigned(int) => int.fmt(f),
            Self::Hex(bits) => write!(f, "{bits:#x}"),
            Self::Real(real) => real.fmt(f),
            Self::Text(text) | Self::Json(text) => f.write_str(&String::from_utf8_lossy(text)),
        }
    }
}

/// The fields of one row, each with its name. Bytes that make no field end them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let first = *self.0.split_off_first()?;
        if first < 0x80 {
            return Some(first.into());
        }
        let (mut number, mut shift) = (u64::from(first & 0x7f), 7);
        loop {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f).checked_shl(shift)?;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (Label, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, number) = (self.number()?, self.number()?);
        let value = match key & 7 {
            0 => Value::Int((number >> 1) as i64 ^ -((number & 1) as i64)),
            1 => Value::Unsigned(number),
            2 => Value::Hex(number),
            3 => Value::Real(f64::from_bits(number)),
            4 => Value::Text(self.0.split_off(..number as usize)?),
            5 => Value::Json(self.0.split_off(..number as usize)?),
            _ => return None,
        };
        Some((Label((key >> 3) as u32), value))
    }
}

/// A column of fields in the making, for [`Batch::with_fields`](crate::Batch::with_fields).
#[derive(Debug, Clone, Default)]
pub struct FieldsColumn {
    pub(crate) bytes: Vec<u8>,
    /// Where each finished row ends.
    pub(crate) ends: Vec<usize>,
}

impl FieldsColumn {
    /// An empty column with room for so many rows and bytes.
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(rows) }
    }

    /// Adds a field to the open row.
    #[inline(always)]
    pub fn push(&mut self, name: Label, value: Value) {
        let (kind, number, bytes) = match value {
            Value::Int(int) => (0, ((int << 1) ^ (int >> 63)) as u64, None),
            Value::Unsigned(int) => (1, int, None),
            Value::Hex(bits) => (2, bits, None),
            Value::Real(real) => (3, real.to_bits(), None),
            Value::Text(text) => (4, text.len() as u64, Some(text)),
            Value::Json(json) => (5, json.len() as u64, Some(json)),
        };
        for mut number in [u64::from(name.0) << 3 | kind, number] {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
        if let Some(bytes) = bytes {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Adds fields that are packed already to the open row.
    #[inline]
    pub fn extend(&mut self, fields: Fields) {
        self.bytes.extend_from_slice(fields.0);
    }

    /// Finishes the open row, and opens the next.
    #[inline]
    pub fn end_row(&mut self) {
        self.ends.push(self.bytes.len());
    }

    /// Adds the finished rows of another column. The open row must be empty.
    pub fn append(&mut self, other: &Self) {
        self.ends.extend(other.ends.iter().map(|end| self.bytes.len() + end));
        self.bytes.extend_from_slice(&other.bytes[..other.ends.last().copied().unwrap_or(0)]);
    }

    /// Keeps so many finished rows, and empties the open one.
    pub fn truncate(&mut self, rows: usize) {
        self.ends.truncate(rows);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }

    /// A finished row.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> Fields<'_> {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        Fields(&self.bytes[start..self.ends[row]])
    }

    /// The size of all rows.
    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [Value; 8] = [
        Value::Int(i64::MIN),
        Value::Int(i64::MAX),
        Value::Int(-1),
        Value::Unsigned(u64::MAX),
        Value::Hex(128),
        Value::Real(-0.5),
        Value::Text(b"a\xff"),
        Value::Json(b"[1]"),
    ];

    fn pack_test_fields() -> (Vec<(Label, Value<'static>)>, FieldsColumn) {
        let fields: Vec<_> = (0..8).map(|n| Label(u32::MAX >> (4 * n))).zip(VALUES).collect();
        let mut column = FieldsColumn::default();
        column.end_row();
        fields.iter().for_each(|&(name, value)| column.push(name, value));
        column.end_row();
        (fields, column)
    }

    #[test]
    fn fields_round_trip() {
        let (fields, column) = pack_test_fields();
        assert_eq!(column.row(0).count(), 0);
        assert_eq!(column.row(1).collect::<Vec<_>>(), fields);
    }

    #[test]
    fn truncated_cell_yields_complete_fields() {
        let (fields, column) = pack_test_fields();
        for length in 0..column.byte_count() {
            let read: Vec<_> = Fields(&column.row(1).0[..length]).collect();
            assert!(read.len() < fields.len() && fields.starts_with(&read));
        }
        assert_eq!(Fields(&[0xff; 40]).count(), 0);
    }
}
