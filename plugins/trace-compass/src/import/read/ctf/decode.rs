//! Decodes the fields of a packet according to a plan, for both versions of CTF.

use super::model::{CodeUnit, NumberKind, Role};
use super::plan::{Count, Node, Scalar, Step};
use runlens_plugin_api::{FieldsColumn, Label, Value};
use std::borrow::Cow;
use std::io::Write;

/// Maximum size of an array as JSON, regardless of its size in the stream.
const MAX_JSON_BYTES: usize = 16 << 20;

/// State that persists across the packets of a stream.
#[derive(Default)]
pub struct DecoderState {
    pub registers: Vec<i128>,
    /// The latest value of each role except [`Role::Clock`].
    pub roles: [Option<u64>; Role::Clock as usize],
    /// In cycles.
    pub clock: u64,
    pub task_name: Vec<u8>,
}

impl DecoderState {
    #[inline]
    pub fn take_role(&mut self, role: Role) -> Option<u64> {
        self.roles[role as usize].take()
    }
}

/// Receiver of decoded values.
pub trait Sink {
    fn write_value(&mut self, name: Label, value: Value);

    /// Writes JSON punctuation. Other sinks ignore it.
    fn write_punctuation(&mut self, _text: &str) {}

    /// Writes the array that `read` serializes as JSON.
    fn write_array(
        &mut self,
        name: Label,
        read: impl FnOnce(&mut JsonSink) -> Option<()>,
    ) -> Option<()> {
        let mut json = JsonSink(Vec::new());
        read(&mut json)?;
        self.write_value(name, Value::Json(&json.0));
        Some(())
    }
}

/// Discards values. Headers are needed only for their roles.
impl Sink for () {
    #[inline]
    fn write_value(&mut self, _: Label, _: Value) {}
}

impl Sink for FieldsColumn {
    #[inline(always)]
    fn write_value(&mut self, name: Label, value: Value) {
        self.push(name, value);
    }
}

pub struct JsonSink(Vec<u8>);

impl Sink for JsonSink {
    fn write_value(&mut self, _: Label, value: Value) {
        let output = &mut self.0;
        // Writing to memory cannot fail.
        let _ = match value {
            Value::Int(int) => serde_json::to_writer(output, &int),
            Value::Unsigned(int) | Value::Hex(int) => serde_json::to_writer(output, &int),
            Value::Real(float) => serde_json::to_writer(output, &float),
            Value::Text(text) => serde_json::to_writer(output, &String::from_utf8_lossy(text)),
            Value::Json(json) => output.write_all(json).map_err(serde_json::Error::io),
        };
    }

    fn write_punctuation(&mut self, text: &str) {
        self.0.extend(text.as_bytes());
    }
}

/// A cursor in a packet. A read past `end` returns `None`.
pub struct Decoder<'a> {
    /// From the packet's start to the file's end.
    pub bytes: &'a [u8],
    /// Relative to the packet's start, like `end`, which is within `bytes`.
    pub bit_offset: u64,
    pub end: u64,
    pub state: &'a mut DecoderState,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub fn read(&mut self, node: &Node, sink: &mut impl Sink) -> Option<()> {
        self.bit_offset = (self.bit_offset + node.align - 1) & !(node.align - 1);
        match &node.step {
            Step::Scalar(scalar) => {
                self.read_scalar(scalar).map(|value| sink.write_value(node.name, value))
            }
            _ => self.read_compound(node, sink),
        }
    }

    fn read_compound(&mut self, node: &Node, sink: &mut impl Sink) -> Option<()> {
        match &node.step {
            Step::Scalar(_) => {}
            Step::Text { length, unit, is_task_name } => {
                let text = self.read_text(*length, *unit)?;
                if *is_task_name {
                    text[..].clone_into(&mut self.state.task_name);
                }
                sink.write_value(node.name, Value::Text(&text));
            }
            Step::Struct(members) => {
                sink.write_punctuation("{");
                for (index, (key, member)) in members.iter().enumerate() {
                    sink.write_punctuation(if index > 0 { "," } else { "" });
                    sink.write_punctuation(key);
                    self.read(member, sink)?;
                }
                sink.write_punctuation("}");
            }
            Step::Array { length, element } => {
                let length = self.resolve_count(*length)?;
                sink.write_array(node.name, |json| self.read_elements(element, length, json))?;
            }
            Step::Variant { selector, options, is_optional } => {
                let selector = self.state.registers[*selector];
                match options
                    .iter()
                    .find(|(ranges, _)| ranges.iter().any(|range| range.contains(&selector)))
                {
                    Some((_, option)) => self.read(option, sink)?,
                    None => is_optional.then(|| sink.write_punctuation("null"))?,
                }
            }
        }
        Some(())
    }

    fn read_elements(&mut self, element: &Node, length: u64, json: &mut JsonSink) -> Option<()> {
        json.write_punctuation("[");
        for index in 0..length {
            let start = self.bit_offset;
            json.write_punctuation(if index > 0 { "," } else { "" });
            self.read(element, json)?;
            if json.0.len() > MAX_JSON_BYTES {
                return None;
            }
            // Zero-sized elements are identical, and their count is not bounded by the packet's size.
            if self.bit_offset == start && index >= 16 {
                break;
            }
        }
        json.write_punctuation("]");
        Some(())
    }

    fn resolve_count(&self, count: Count) -> Option<u64> {
        match count {
            Count::Fixed(count) => Some(count),
            Count::Register(register) => self.state.registers[register].try_into().ok(),
        }
    }

    /// Returns the complete bytes between the cursor and `end`.
    #[inline]
    fn get_remaining_bytes(&self) -> Option<&'a [u8]> {
        self.bytes.get((self.bit_offset / 8) as usize..(self.end / 8) as usize)
    }

    #[inline]
    fn read_text(
        &mut self,
        length: Option<Count>,
        (width, is_big_endian): CodeUnit,
    ) -> Option<Cow<'a, [u8]>> {
        let buffer = match length {
            Some(length) => {
                self.get_remaining_bytes()?.get(..self.resolve_count(length)?.try_into().ok()?)?
            }
            None => self.get_remaining_bytes()?,
        };
        let nul = match width {
            1 => memchr::memchr(0, buffer),
            _ => buffer
                .chunks_exact(width)
                .position(|unit| unit.iter().all(|&byte| byte == 0))
                .map(|units| units * width),
        };
        self.bit_offset += 8 * if length.is_some() { buffer.len() } else { nul? + width } as u64;
        let text = &buffer[..nul.unwrap_or(buffer.len())];
        let decode_unit = |bytes: &[u8]| {
            let append = |unit: u32, &byte: &u8| unit << 8 | u32::from(byte);
            if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
        };
        let units = text.chunks_exact(width).map(decode_unit);
        let replacement = char::REPLACEMENT_CHARACTER;
        let decoded: String = match width {
            1 => return Some(text.into()),
            2 => char::decode_utf16(units.map(|unit| unit as u16))
                .map(|c| c.unwrap_or(replacement))
                .collect(),
            _ => units.map(|unit| char::from_u32(unit).unwrap_or(replacement)).collect(),
        };
        Some(decoded.into_bytes().into())
    }

    #[inline(always)]
    fn read_scalar(&mut self, scalar: &Scalar) -> Option<Value<'static>> {
        let (raw, bits) = match scalar.bits {
            0 => self.read_leb128(scalar.kind)?,
            bits => (self.read_bits(bits, scalar.is_big_endian)?, bits),
        };
        let unused_bits = 64 - bits;
        let raw = if scalar.is_reversed { raw.reverse_bits() >> unused_bits } else { raw };
        let signed = (raw << unused_bits) as i64 >> unused_bits;
        self.state.registers[scalar.register] =
            if scalar.kind == NumberKind::Signed { signed.into() } else { raw.into() };
        for &role in &scalar.roles {
            if role == Role::Clock {
                // A narrow timestamp replaces the clock's low bits. A decrease means that they wrapped.
                let mask = u64::MAX >> unused_bits;
                let clock = self.state.clock;
                let wrap = if raw < clock & mask { mask.wrapping_add(1) } else { 0 };
                self.state.clock = (clock & !mask | raw).wrapping_add(wrap);
            } else {
                self.state.roles[role as usize] =
                    Some(if scalar.kind == NumberKind::Signed { signed as u64 } else { raw });
            }
        }
        Some(match (scalar.kind, bits) {
            (NumberKind::Signed, _) => Value::Int(signed),
            (NumberKind::Unsigned, _) => Value::Unsigned(raw),
            (NumberKind::Float, 32) => Value::Real(f32::from_bits(raw as u32).into()),
            (NumberKind::Float, 64) => Value::Real(f64::from_bits(raw)),
            (NumberKind::Hex | NumberKind::Float, _) => Value::Hex(raw),
        })
    }

    /// Little-endian bit fields fill a byte from its low bit, and big-endian ones from its high bit.
    #[inline(always)]
    fn read_bits(&mut self, bits: u32, is_big_endian: bool) -> Option<u64> {
        let start = (self.bit_offset / 8) as usize;
        let shift = (self.bit_offset % 8) as u32;
        self.bit_offset =
            Some(self.bit_offset + u64::from(bits)).filter(|&bit_offset| bit_offset <= self.end)?;
        let rest = self.bytes.get(start..)?;
        let window = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)));
        Some(if is_big_endian {
            (u128::from_be_bytes(window) << shift >> 64) as u64 >> (64 - bits)
        } else {
            (u128::from_le_bytes(window) >> shift) as u64 & u64::MAX >> (64 - bits)
        })
    }

    /// Returns the value and its width in bits, or `None` if it does not fit in 64 bits.
    fn read_leb128(&mut self, kind: NumberKind) -> Option<(u64, u32)> {
        let rest = self.get_remaining_bytes()?;
        let length = 1 + rest.iter().take(18).position(|&byte| byte < 0x80)?;
        self.bit_offset += 8 * length as u64;
        let wide =
            rest[..length].iter().rfold(0, |wide, &byte| wide << 7 | u128::from(byte & 0x7f));
        let bits = 7 * length as u32;
        let signed = (wide << (128 - bits)) as i128 >> (128 - bits);
        let fits = if kind == NumberKind::Signed {
            i64::try_from(signed).is_ok()
        } else {
            wide >> 64 == 0
        };
        fits.then_some((wide as u64, bits.min(64)))
    }
}
