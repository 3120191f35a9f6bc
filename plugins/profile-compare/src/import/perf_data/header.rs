//! The header of a recording: its events and features, from sections or, in a pipe, from records.

use super::cursor::Cursor;
use super::framing::{Record, kind, read_record};
use byteorder::{BigEndian, LittleEndian};
use foldhash::HashMap;
use linux_perf_event_reader::{
    Endianness, HardwareEventId, PerfEventAttr, PerfEventType, ReadFormat, RecordParseInfo,
    SoftwareCounterType,
};

const PIPE_HEADER_BYTES: u64 = 16;
/// The size of a `perf_file_section`: an offset and a length.
const SECTION_BYTES: u64 = 16;
const READ_FORMAT_OFFSET: u64 = 32;
const FEATURE_BUILD_ID: u64 = 2;
const FEATURE_HOSTNAME: u64 = 3;
const FEATURE_OS_RELEASE: u64 = 4;
const FEATURE_CMDLINE: u64 = 11;
const FEATURE_EVENT_DESC: u64 = 12;
const FEATURE_DIR_FORMAT: u64 = 24;
const EVENT_UPDATE_NAME: u64 = 2;
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;

pub struct Event {
    pub attribute: PerfEventAttr,
    pub parse_info: RecordParseInfo,
    name: Option<String>,
}

impl Event {
    /// Returns the recorded name. A truncated file has none, so it is derived from the attribute.
    pub fn get_name(&self) -> String {
        self.name.clone().unwrap_or_else(|| match self.attribute.type_ {
            PerfEventType::Software(SoftwareCounterType::CpuClock) => "cpu-clock".into(),
            PerfEventType::Software(SoftwareCounterType::TaskClock) => "task-clock".into(),
            PerfEventType::Software(SoftwareCounterType::PageFaults) => "page-faults".into(),
            PerfEventType::Hardware(HardwareEventId::CpuCycles, pmu) if pmu.0 != 0 => {
                format!("pmu_{}/cycles/", pmu.0)
            }
            PerfEventType::Hardware(HardwareEventId::CpuCycles, _) => "cycles".into(),
            other => format!("{other:?}"),
        })
    }
}

#[derive(Default)]
pub struct Header {
    /// Not empty.
    pub events: Vec<Event>,
    pub event_index_by_id: HashMap<u64, usize>,
    /// Keyed by path.
    pub build_ids: HashMap<Vec<u8>, Vec<u8>>,
    pub hostname: Option<String>,
    pub os_release: Option<String>,
    pub command_line: Vec<String>,
    /// Whether the files `data.0`, `data.1`, ... beside it hold records too.
    pub is_directory_format: bool,
    /// Whether the data section or a feature is truncated or corrupt.
    pub is_incomplete: bool,
}

pub fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PERFILE2") || bytes.starts_with(b"2ELIFREP")
}

impl Header {
    /// Returns the header and the records of the file `bytes`, or `None` if it has no valid events.
    pub fn parse(bytes: &[u8]) -> Option<(Self, Cursor<'_>)> {
        let file = Cursor { bytes, is_little_endian: bytes.starts_with(b"PERFILE2") };
        let mut fields = file;
        fields.read_u64()?;
        let mut header = Self::default();
        let records = if fields.read_u64()? == PIPE_HEADER_BYTES {
            let mut stream = fields;
            while let Some(record) = read_record(&mut stream) {
                header.is_incomplete |= header.add_pipe_record(record).is_none();
            }
            fields
        } else {
            header.parse_sections(file, fields)?
        };
        (!header.events.is_empty()).then_some((header, records))
    }

    /// `fields` are those of `perf_file_header` from `attr_size` on. Returns the records.
    fn parse_sections<'a>(&mut self, file: Cursor<'a>, mut fields: Cursor) -> Option<Cursor<'a>> {
        let read_section =
            |cursor: &mut Cursor| file.get_range(cursor.read_u64()?, cursor.read_u64()?);
        let attribute_bytes = fields.read_u64()?.checked_sub(SECTION_BYTES)?;
        let mut attributes = read_section(&mut fields)?;
        let mut unused_bytes = file.bytes.len();
        while !attributes.bytes.is_empty() {
            self.add_event(&mut attributes.split_off(attribute_bytes)?)?;
            let ids = read_section(&mut attributes)?;
            // The id sections of a valid file do not overlap.
            unused_bytes = unused_bytes.checked_sub(ids.bytes.len())?;
            self.add_event_ids(ids);
        }
        let data_offset = fields.read_u64()?;
        let data_length = fields.read_u64()?;
        fields.split_off(SECTION_BYTES)?;
        let feature_bits = fields.read_u64()?;
        self.is_directory_format = feature_bits >> FEATURE_DIR_FORMAT & 1 == 1;

        let mut rest = file;
        rest.split_off(data_offset)?;
        // perf writes the length of the data when it exits, so a killed recording has 0.
        let records = if data_length > 0 { rest.split_off(data_length) } else { None };
        let Some(records) = records else {
            self.is_incomplete = true;
            return Some(rest);
        };
        for feature in (0..64).filter(|bit| feature_bits >> bit & 1 == 1) {
            let section = read_section(&mut rest);
            self.is_incomplete |=
                section.and_then(|section| self.add_feature(feature, section)).is_none();
        }
        Some(records)
    }

    fn add_pipe_record(&mut self, record: Record) -> Option<()> {
        let mut body = record.body;
        match record.kind {
            kind::HEADER_ATTR => {
                self.add_event(&mut body)?;
                self.add_event_ids(body);
            }
            kind::HEADER_FEATURE => self.add_feature(body.read_u64()?, body)?,
            kind::HEADER_BUILD_ID => self.add_build_id(record)?,
            kind::EVENT_UPDATE if body.read_u64()? == EVENT_UPDATE_NAME => {
                if let Some(&index) = self.event_index_by_id.get(&body.read_u64()?) {
                    let name = String::from_utf8_lossy(body.get_c_string());
                    self.events[index].name = Some(name.into());
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Reads a `perf_event_attr`.
    fn add_event(&mut self, cursor: &mut Cursor) -> Option<()> {
        let read_format = cursor.get_range(READ_FORMAT_OFFSET, 8)?.read_u64()?;
        let (parsed, endianness) = if cursor.is_little_endian {
            (PerfEventAttr::parse::<_, LittleEndian>(&mut cursor.bytes), Endianness::LittleEndian)
        } else {
            (PerfEventAttr::parse::<_, BigEndian>(&mut cursor.bytes), Endianness::BigEndian)
        };
        let (mut attribute, _) = parsed.ok()?;
        // The library drops `PERF_FORMAT_LOST`, which changes the layout of samples.
        attribute.read_format = ReadFormat::from_bits_retain(read_format);
        let parse_info = RecordParseInfo::new(&attribute, endianness);
        self.events.push(Event { attribute, parse_info, name: None });
        Some(())
    }

    /// Assigns `ids` to the last event.
    fn add_event_ids(&mut self, mut ids: Cursor) {
        while let Some(id) = ids.read_u64() {
            self.event_index_by_id.insert(id, self.events.len() - 1);
        }
    }

    fn add_build_id(&mut self, Record { misc, mut body, .. }: Record) -> Option<()> {
        let _pid = body.read_u32()?;
        let field = body.split_off(24)?.bytes;
        let length = if misc & MISC_BUILD_ID_SIZE != 0 { field[20].min(20) } else { 20 };
        self.build_ids.insert(body.get_c_string().into(), field[..length.into()].into());
        Some(())
    }

    fn add_feature(&mut self, feature: u64, mut section: Cursor) -> Option<()> {
        match feature {
            FEATURE_BUILD_ID => {
                while !section.bytes.is_empty() {
                    self.add_build_id(read_record(&mut section)?)?;
                }
            }
            FEATURE_HOSTNAME => self.hostname = Some(section.read_string()?),
            FEATURE_OS_RELEASE => self.os_release = Some(section.read_string()?),
            FEATURE_CMDLINE => {
                for _ in 0..section.read_u32()? {
                    self.command_line.push(section.read_string()?);
                }
            }
            FEATURE_EVENT_DESC => {
                let event_count = section.read_u32()?;
                let attribute_bytes = section.read_u32()?;
                for position in 0..event_count as usize {
                    section.split_off(attribute_bytes.into())?;
                    let id_count = section.read_u32()?;
                    let name = section.read_string()?;
                    let first_id = section.split_off(8 * u64::from(id_count))?.read_u64();
                    let index = first_id.and_then(|id| self.event_index_by_id.get(&id));
                    if let Some(event) = self.events.get_mut(index.copied().unwrap_or(position)) {
                        event.name = Some(name);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}
