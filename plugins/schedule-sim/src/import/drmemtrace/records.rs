//! The layout and numbering of drmemtrace's records.

use crate::digest::ItemKind;

pub const NEWEST_VERSION: u64 = 8;

pub const BUNDLE: u16 = 17;
pub const THREAD: u16 = 22;
pub const THREAD_EXIT: u16 = 23;
pub const PROCESS: u16 = 24;
pub const HEADER: u16 = 25;
pub const FOOTER: u16 = 26;
pub const MARKER: u16 = 28;
/// A repeat of a string instruction, which is not counted.
pub const REPEAT: u16 = 29;
/// An instruction unless it repeats the address of the one before.
pub const MAYBE_REPEAT: u16 = 30;
pub const ENCODING: u16 = 47;

pub const fn is_instruction(record_type: u16) -> bool {
    matches!(record_type, 10..=16 | 31 | 48 | 49 | 51)
}

/// Loads, stores, prefetches and flushes.
pub const fn is_access(record_type: u16) -> bool {
    matches!(record_type, 0..=9 | 18..=21 | 27 | 32..=46)
}

/// The role of a marker in the digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MarkerKind {
    Item(ItemKind),
    CpuId,
    FileType,
    ChunkEnd,
    /// A marker that DynamoRIO's trace reader consumes, so the scheduler never receives it.
    Hidden,
    Other,
}

pub const fn classify_marker(marker_type: u16) -> MarkerKind {
    MarkerKind::Item(match marker_type {
        2 => ItemKind::Timestamp,
        12 => ItemKind::Version,
        25 => ItemKind::Syscall,
        26 => ItemKind::MaybeBlocking,
        27 => ItemKind::SyscallCodeStart,
        28 => ItemKind::SyscallCodeEnd,
        31 => ItemKind::DirectSwitch,
        32 => ItemKind::Wait,
        33 => ItemKind::Idle,
        34 => ItemKind::SwitchCodeStart,
        35 => ItemKind::SwitchCodeEnd,
        37 => ItemKind::Unschedule,
        38 => ItemKind::Schedule,
        39 => ItemKind::Timeout,
        3 => return MarkerKind::CpuId,
        9 => return MarkerKind::FileType,
        21 => return MarkerKind::ChunkEnd,
        22 | 29 => return MarkerKind::Hidden,
        _ => return MarkerKind::Other,
    })
}

/// The size of a record in bytes. Its value field has the pointer width of the traced program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordWidth {
    Bits32 = 8,
    Bits64 = 12,
}

#[derive(Debug, Clone, Copy)]
pub struct Record {
    pub record_type: u16,
    pub size: u16,
    pub value: u64,
}

impl Record {
    pub fn parse<const BYTES: usize>(bytes: &[u8; BYTES]) -> Self {
        let mut value = [0; 8];
        value[..BYTES - 4].copy_from_slice(&bytes[4..]);
        Self {
            record_type: u16::from_le_bytes([bytes[0], bytes[1]]),
            size: u16::from_le_bytes([bytes[2], bytes[3]]),
            value: u64::from_le_bytes(value),
        }
    }
}

/// The format of a file, as detected from its first bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileFormat {
    Trace {
        width: RecordWidth,
        version: u64,
    },
    /// The tracer's output before post-processing.
    Raw,
    Other,
}

impl FileFormat {
    pub const HEADER_BYTES: usize = 16;

    pub fn detect(bytes: &[u8]) -> Self {
        const HEADER_BYTE: u8 = HEADER as u8;
        let can_follow_header = |record_type: u8| matches!(u16::from(record_type), THREAD | MARKER);
        let (width, version) = match *bytes {
            [HEADER_BYTE, 0, 0, 0, version, 0, 0, 0, 0, 0, 0, 0, ..] => {
                (RecordWidth::Bits64, version)
            }
            [HEADER_BYTE, 0, 0, 0, version, 0, 0, 0, next_type, 0, ..]
                if can_follow_header(next_type) =>
            {
                (RecordWidth::Bits32, version)
            }
            // A raw entry is a word with its type in the top three bits. An extended entry (6) of
            // either header kind comes first, and the thread (2) second.
            [_, _, _, _, _, _, _, 0xc0 | 0xc4, _, _, _, _, 0, 0, 0, 0x40, ..] => return Self::Raw,
            _ => return Self::Other,
        };
        Self::Trace { width, version: version.into() }
    }
}
