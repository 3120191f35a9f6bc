//! The model of a trace's metadata, common to CTF 1.8 and CTF 2.

use std::ops::RangeInclusive;
use std::sync::Arc;

/// Real metadata has a nesting depth of about 5.
pub const MAX_NESTING: usize = 64;

/// The parts of a packet and of an event, in the order in which they are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    PacketHeader,
    PacketContext,
    EventHeader,
    CommonContext,
    SpecificContext,
    Payload,
}

impl Scope {
    pub const ALL: [Self; 6] = [
        Self::PacketHeader,
        Self::PacketContext,
        Self::EventHeader,
        Self::CommonContext,
        Self::SpecificContext,
        Self::Payload,
    ];
}

/// A reference to an integer field that is decoded earlier.
#[derive(Debug, Clone)]
pub struct Location {
    /// `None` if the path starts at the enclosing structure.
    pub origin: Option<Scope>,
    /// A `None` component refers to the parent structure.
    pub path: Vec<Option<String>>,
}

#[derive(Debug, Clone)]
pub enum Length {
    Fixed(u64),
    Dynamic(Location),
}

/// The meaning of an integer field for the decoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Magic,
    StreamClass,
    TotalBits,
    ContentBits,
    Discarded,
    Sequence,
    Cpu,
    EventClass,
    Task,
    Process,
    Clock,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NumberKind {
    Unsigned,
    Hex,
    Signed,
    Float,
}

pub type Ranges = Vec<RangeInclusive<i128>>;

#[derive(Debug, Clone)]
pub struct Number {
    /// 0 for a variable-length integer.
    pub bits: u32,
    pub align: u64,
    pub kind: NumberKind,
    /// `None` for the trace's byte order.
    pub is_big_endian: Option<bool>,
    /// Whether the bit order is opposite to the byte order.
    pub is_reversed: bool,
    /// Whether an array of this class is a string.
    pub is_character: bool,
    pub roles: Vec<Role>,
    pub clock: Option<String>,
    /// Enumeration labels, with their value ranges.
    pub labels: Vec<(String, RangeInclusive<i128>)>,
}

impl Number {
    pub fn new(bits: u32, align: u64, kind: NumberKind) -> Self {
        Self {
            bits,
            align,
            kind,
            is_big_endian: None,
            is_reversed: false,
            is_character: false,
            roles: Vec::new(),
            clock: None,
            labels: Vec::new(),
        }
    }
}

/// The size of a code unit of text in bytes, and whether it is big-endian.
pub type CodeUnit = (usize, bool);
pub const UTF_8: CodeUnit = (1, false);

#[derive(Debug, Clone)]
pub struct VariantOption {
    pub name: String,
    /// `None` to use the ranges of the selector's enumeration label `name`.
    pub ranges: Option<Ranges>,
    pub class: SharedClass,
}

/// The layout of a field.
#[derive(Debug, Clone)]
pub enum Class {
    Number(Number),
    /// A string that ends at the first NUL, and occupies `length` bytes if that is set.
    Text {
        length: Option<Length>,
        unit: CodeUnit,
    },
    Struct {
        align: u64,
        members: Vec<(String, SharedClass)>,
    },
    Array {
        align: u64,
        length: Length,
        element: SharedClass,
    },
    /// If `is_optional` is set, the field is empty when no option is selected.
    Variant {
        selector: Option<Location>,
        options: Vec<VariantOption>,
        is_optional: bool,
    },
}

/// A class that may be shared, and that nests at most [`MAX_NESTING`] deep.
#[derive(Debug, Clone)]
pub struct SharedClass {
    class: Arc<Class>,
    depth: usize,
}

impl SharedClass {
    pub fn new(class: Class) -> Result<Self, String> {
        let max_child_depth = match &class {
            Class::Number(_) | Class::Text { .. } => None,
            Class::Struct { members, .. } => members.iter().map(|(_, member)| member.depth).max(),
            Class::Array { element, .. } => Some(element.depth),
            Class::Variant { options, .. } => options.iter().map(|option| option.class.depth).max(),
        };
        let depth = Some(1 + max_child_depth.unwrap_or(0)).filter(|&depth| depth <= MAX_NESTING);
        Ok(Self { class: class.into(), depth: depth.ok_or_else(format_nesting_error)? })
    }
}

pub fn format_nesting_error() -> String {
    format!("types nest more than {MAX_NESTING} deep")
}

impl std::ops::Deref for SharedClass {
    type Target = Class;

    fn deref(&self) -> &Class {
        &self.class
    }
}

#[derive(Debug, Clone)]
pub struct Clock {
    pub name: String,
    pub uuid: Option<String>,
    /// In hertz.
    pub frequency: i128,
    pub offset_seconds: i128,
    pub offset_cycles: i128,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            name: String::new(),
            uuid: None,
            frequency: 1_000_000_000,
            offset_seconds: 0,
            offset_cycles: 0,
        }
    }
}

impl Clock {
    /// Returns `None` on overflow.
    #[inline]
    pub fn to_nanoseconds(&self, cycles: u64) -> Option<i64> {
        const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
        let cycles = self.offset_cycles + i128::from(cycles);
        let elapsed = if self.frequency == NANOSECONDS_PER_SECOND {
            cycles
        } else {
            (cycles * NANOSECONDS_PER_SECOND).checked_div_euclid(self.frequency)?
        };
        (self.offset_seconds * NANOSECONDS_PER_SECOND + elapsed).try_into().ok()
    }
}

#[derive(Debug, Default)]
pub struct StreamClass {
    pub id: u64,
    /// `None` if the timestamp fields name the clock.
    pub clock: Option<String>,
    pub packet_context: Option<SharedClass>,
    pub event_header: Option<SharedClass>,
    pub common_context: Option<SharedClass>,
}

#[derive(Debug, Default)]
pub struct EventClass {
    /// `None` if the trace has only one stream class.
    pub stream: Option<u64>,
    pub id: u64,
    pub name: String,
    pub context: Option<SharedClass>,
    pub payload: Option<SharedClass>,
}

#[derive(Debug, Default)]
pub struct Metadata {
    /// CTF 2 declares roles explicitly. CTF 1.8 implies them by field name, and escapes names with `_`.
    pub is_version_2: bool,
    pub is_big_endian: bool,
    pub uuid: Option<String>,
    pub env: Vec<(String, String)>,
    pub packet_header: Option<SharedClass>,
    pub clocks: Vec<Clock>,
    pub streams: Vec<StreamClass>,
    pub events: Vec<EventClass>,
}

/// The byte offset in the metadata text, and the message.
pub type MetadataError = (usize, String);
