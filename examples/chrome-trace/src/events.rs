//! The events of a file, one at a time, so that the file need not fit in memory.

use flate2::bufread::MultiGzDecoder;
use runlens_plugin_api::{Error, Result};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// Ids are numbers in some writers and text in others.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    pub ph: String,
    pub name: Value,
    pub cat: Value,
    pub pid: Value,
    pub tid: Value,
    pub id: Value,
    pub id2: Value,
    pub args: Value,
    ts: Option<Box<RawValue>>,
    dur: Option<Box<RawValue>>,
}

/// From the digits, since a float would round the microseconds since 1970.
fn nanoseconds(microseconds: &Option<Box<RawValue>>) -> Option<i64> {
    let text = microseconds.as_ref()?.get().trim_matches('"');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match text.contains(['e', 'E']) {
        true => text.parse::<f64>().ok().map(|value| (value * 1e3).round() as i64),
        false => format!("{whole}{fraction:0<3.3}").parse().ok(),
    }
}

impl Event {
    pub fn time(&self) -> Option<i64> {
        nanoseconds(&self.ts)
    }

    pub fn duration(&self) -> Option<i64> {
        nanoseconds(&self.dur)
    }
}

/// Without its compression and its byte-order mark.
pub fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut file: Box<dyn BufRead> = Box::new(BufReader::new(File::open(path)?));
    if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        file = Box::new(BufReader::new(MultiGzDecoder::new(file)));
    }
    if file.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
        file.consume(3);
    }
    Ok(file)
}

/// Notes the last byte that was no space.
struct Tail<R>(R, u8);

impl<R: Read> Read for Tail<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1 = buffer[..count].trim_ascii_end().last().copied().unwrap_or(self.1);
        Ok(count)
    }
}

/// Says whether the file is whole. The format lets a list of events end with no bracket.
pub fn read(path: &Path, take: &mut dyn FnMut(Event) -> Result<()>) -> Result<bool> {
    let mut file = Tail(open(path).map_err(|error| Error::at(path, error))?, 0);
    let mut list = List { take, is_in_event: false };
    let outcome = (&mut list)
        .deserialize(&mut serde_json::Deserializer::from_reader(BufReader::new(&mut file)));
    match outcome {
        Ok(()) => Ok(true),
        Err(error) if error.is_eof() => Ok(!list.is_in_event),
        Err(error) if error.is_io() => Ok(false),
        // A comma before the last bracket.
        Err(error) if file.1 == b']' && error.to_string().starts_with("trailing comma") => Ok(true),
        Err(error) => Err(Error::at(path, format_args!("{error}. Is this trace-event JSON?"))),
    }
}

struct List<'a> {
    take: &'a mut dyn FnMut(Event) -> Result<()>,
    is_in_event: bool,
}

struct Element<'a>(&'a mut bool);

impl<'de> DeserializeSeed<'de> for Element<'_> {
    type Value = Event;

    fn deserialize<D: de::Deserializer<'de>>(
        self,
        json: D,
    ) -> std::result::Result<Event, D::Error> {
        *self.0 = true;
        Event::deserialize(json).inspect(|_| *self.0 = false)
    }
}

impl<'de> DeserializeSeed<'de> for &mut List<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> std::result::Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut List<'_> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a list of events, or an object with `traceEvents`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> std::result::Result<(), A::Error> {
        while let Some(event) = events.next_element_seed(Element(&mut self.is_in_event))? {
            (self.take)(event).map_err(de::Error::custom)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<(), A::Error> {
        while let Some(key) = object.next_key::<String>()? {
            match key == "traceEvents" {
                true => object.next_value_seed(&mut *self)?,
                false => _ = object.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
