//! Splits a stream of bytes into records.

use super::cursor::Cursor;

/// Values of `perf_event_header.type`.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const HEADER_ATTR: u32 = 64;
    pub const HEADER_TRACING_DATA: u32 = 66;
    pub const HEADER_BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const HEADER_FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
}

const HEADER_BYTES: u16 = 8;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: Cursor<'a>,
}

/// Reads the next record, and skips the payload that follows some kinds outside their size. Returns
/// `None`, and leaves `stream` unchanged, if the record is truncated or corrupt.
#[inline]
pub fn read_record<'a>(stream: &mut Cursor<'a>) -> Option<Record<'a>> {
    let mut rest = *stream;
    let kind = rest.read_u32()?;
    let misc = rest.read_u16()?;
    let body_length = rest.read_u16()?.checked_sub(HEADER_BYTES)?;
    let body = rest.split_off(body_length.into())?;
    let mut fields = body;
    let payload_length = match kind {
        kind::AUXTRACE => fields.read_u64()?,
        kind::HEADER_TRACING_DATA => fields.read_u32()?.into(),
        _ => 0,
    };
    rest.split_off(payload_length)?;
    *stream = rest;
    Some(Record { kind, misc, body })
}
