//! The hot loop: counts instructions, and retains the rare records that affect a schedule.
//!
//! Nearly every record is an instruction or a memory access. A lookup table classifies each by its
//! type and size without a branch, one block at a time. Only a block that contains another kind of
//! record is parsed record by record.

use super::records::{self, MarkerKind, Record, RecordWidth};
use crate::digest::ItemKind;
use runlens_plugin_common::fill;
use std::io::{self, Read};

/// A multiple of the block size for both record widths that fits in the L2 cache.
const BUFFER_BYTES: usize = 24 * RECORDS_PER_BLOCK * 256;
const RECORDS_PER_BLOCK: usize = 32;
/// Exceeds the sum of a block that contains only instructions.
const RARE_WEIGHT: u32 = 64;

/// Indexed by `size << 8 | type`: 1 for an instruction, [`RARE_WEIGHT`] for a record that must be
/// parsed, otherwise 0. Entries are as wide as their sum, which prevents a slow auto-vectorisation.
static RECORD_WEIGHTS: [u32; 1 << 16] = {
    let mut weights = [RARE_WEIGHT; 1 << 16];
    let mut index = 0;
    while index < weights.len() {
        let (record_type, size) = (index as u16 & 0xff, (index >> 8) as u16);
        if records::is_instruction(record_type) {
            weights[index] = (size != 0) as u32;
        } else if records::is_access(record_type)
            || matches!(record_type, records::ENCODING | records::REPEAT)
            || record_type == records::MARKER
                && matches!(records::classify_marker(size), MarkerKind::Hidden | MarkerKind::Other)
        {
            weights[index] = 0;
        }
        index += 1;
    }
    weights
};

/// The kind of a retained record, before the chunks of its file are merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordKind {
    Item(ItemKind),
    CpuId,
    FileType,
    ChunkEnd,
    Process,
}

#[derive(Debug, Clone, Copy)]
pub struct RetainedRecord {
    /// The number of instructions since the previous retained record.
    pub instructions: u64,
    pub kind: RecordKind,
    pub value: u64,
}

/// The result of scanning one chunk of a file.
#[derive(Debug, Default)]
pub struct ScannedChunk {
    pub records: Vec<RetainedRecord>,
    /// The number of instructions after the last retained record.
    pub instructions: u64,
    /// `None` if the chunk has no records.
    pub ends_with_footer: Option<bool>,
    pub error: Option<io::Error>,
}

/// Scans all records of `reader`. `buffer` is scratch space that the caller can reuse.
pub fn scan_chunk(
    reader: io::Result<Box<dyn Read + Send>>,
    width: RecordWidth,
    buffer: &mut Vec<u8>,
    on_bytes_read: &dyn Fn(usize),
) -> ScannedChunk {
    buffer.resize(BUFFER_BYTES, 0);
    let mut scanner = Scanner {
        chunk: ScannedChunk::default(),
        is_before_first_instruction: true,
        last_address: None,
    };
    let status = reader.and_then(|mut reader| match width {
        RecordWidth::Bits32 => scanner.scan_stream::<{ RecordWidth::Bits32 as usize }>(
            &mut reader,
            buffer,
            on_bytes_read,
        ),
        RecordWidth::Bits64 => scanner.scan_stream::<{ RecordWidth::Bits64 as usize }>(
            &mut reader,
            buffer,
            on_bytes_read,
        ),
    });
    ScannedChunk { error: status.err(), ..scanner.chunk }
}

struct Scanner {
    chunk: ScannedChunk,
    /// Whether only markers have occurred since the last thread switch. In that state an access is
    /// retained, because it determines whether the residency begins with an instruction.
    is_before_first_instruction: bool,
    /// The address of the last instruction in the previous buffers.
    last_address: Option<u64>,
}

impl Scanner {
    fn scan_stream<const BYTES: usize>(
        &mut self,
        reader: &mut dyn Read,
        buffer: &mut [u8],
        on_bytes_read: &dyn Fn(usize),
    ) -> io::Result<()> {
        loop {
            let (length, status) = fill(reader, buffer);
            let (records, remainder) = buffer[..length].as_chunks::<BYTES>();
            self.scan_records(records)?;
            on_bytes_read(length);
            status?;
            if !remainder.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            } else if length < buffer.len() {
                return Ok(());
            }
        }
    }

    fn scan_records<const BYTES: usize>(&mut self, records: &[[u8; BYTES]]) -> io::Result<()> {
        let (blocks, remainder) = records.as_chunks::<RECORDS_PER_BLOCK>();
        for (index, block) in blocks.iter().enumerate() {
            match count_instructions(block) {
                Some(count) if !self.is_before_first_instruction => {
                    self.chunk.instructions += u64::from(count)
                }
                _ => self.parse_records(
                    &records[..(index + 1) * RECORDS_PER_BLOCK],
                    index * RECORDS_PER_BLOCK,
                )?,
            }
        }
        self.parse_records(records, records.len() - remainder.len())?;
        self.last_address = self.find_last_instruction_address(records);
        if let Some(last) = records.last() {
            self.chunk.ends_with_footer = Some(Record::parse(last).record_type == records::FOOTER);
        }
        Ok(())
    }

    fn parse_records<const BYTES: usize>(
        &mut self,
        records: &[[u8; BYTES]],
        start_index: usize,
    ) -> io::Result<()> {
        for (index, bytes) in records.iter().enumerate().skip(start_index) {
            let Record { record_type, size, value } = Record::parse(bytes);
            match record_type {
                _ if records::is_instruction(record_type) => {
                    self.add_instructions(u64::from(size != 0))
                }
                _ if records::is_access(record_type) => self.handle_access(),
                records::REPEAT => self.handle_access(),
                records::BUNDLE => self.add_instructions(size.into()),
                records::MAYBE_REPEAT => {
                    let is_new =
                        self.find_last_instruction_address(&records[..index]) != Some(value);
                    self.add_instructions(u64::from(is_new && size != 0));
                }
                records::MARKER => self.handle_marker(size, value),
                records::THREAD => {
                    self.retain_record(RecordKind::Item(ItemKind::ThreadId), value);
                    self.is_before_first_instruction = true;
                }
                records::THREAD_EXIT => self.retain_record(RecordKind::Item(ItemKind::Exit), value),
                records::PROCESS => self.retain_record(RecordKind::Process, value),
                records::HEADER | records::FOOTER | records::ENCODING => {}
                _ => {
                    let message = format!("unknown record type {record_type}");
                    return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                }
            }
        }
        Ok(())
    }

    fn add_instructions(&mut self, instructions: u64) {
        self.chunk.instructions += instructions;
        self.is_before_first_instruction &= instructions == 0;
    }

    fn handle_access(&mut self) {
        if std::mem::take(&mut self.is_before_first_instruction) {
            self.retain_record(RecordKind::Item(ItemKind::Access), 0);
        }
    }

    fn handle_marker(&mut self, marker_type: u16, value: u64) {
        match records::classify_marker(marker_type) {
            MarkerKind::Item(kind @ (ItemKind::Idle | ItemKind::Wait)) => {
                self.is_before_first_instruction = true;
                self.retain_repeated(kind);
            }
            MarkerKind::Item(kind) => self.retain_record(RecordKind::Item(kind), value),
            MarkerKind::CpuId => self.retain_record(RecordKind::CpuId, value),
            MarkerKind::FileType => self.retain_record(RecordKind::FileType, value),
            MarkerKind::ChunkEnd => self.retain_record(RecordKind::ChunkEnd, value),
            MarkerKind::Other if self.is_before_first_instruction => {
                self.retain_repeated(ItemKind::OtherMarker)
            }
            MarkerKind::Other | MarkerKind::Hidden => {}
        }
    }

    /// Retains a record of `kind` whose value is its number of consecutive occurrences.
    fn retain_repeated(&mut self, kind: ItemKind) {
        match self.chunk.records.last_mut() {
            Some(last) if last.kind == RecordKind::Item(kind) && self.chunk.instructions == 0 => {
                last.value += 1;
            }
            _ => self.retain_record(RecordKind::Item(kind), 1),
        }
    }

    fn retain_record(&mut self, kind: RecordKind, value: u64) {
        let instructions = std::mem::take(&mut self.chunk.instructions);
        self.chunk.records.push(RetainedRecord { instructions, kind, value });
    }

    fn find_last_instruction_address<const BYTES: usize>(
        &self,
        records: &[[u8; BYTES]],
    ) -> Option<u64> {
        let has_address = |record: &Record| {
            let is_repeat = matches!(record.record_type, records::REPEAT | records::MAYBE_REPEAT);
            (is_repeat || records::is_instruction(record.record_type)) && record.size != 0
        };
        let last = records.iter().rev().map(Record::parse).find(has_address);
        last.map(|record| record.value).or(self.last_address)
    }
}

/// Returns the number of instructions in `block`, or `None` if it must be parsed record by record.
#[inline]
fn count_instructions<const BYTES: usize>(block: &[[u8; BYTES]; RECORDS_PER_BLOCK]) -> Option<u32> {
    let (mut sum, mut all_bits) = (0, 0);
    for record in block {
        let word = u32::from_le_bytes([record[0], record[1], record[2], record[3]]);
        all_bits |= word;
        sum += RECORD_WEIGHTS[(word.wrapping_mul(0x1_0100) >> 16) as usize];
    }
    // The product gives `size << 8 | type` only if both fit a byte.
    (sum < RARE_WEIGHT && all_bits & 0xff00_ff00 == 0).then_some(sum)
}
