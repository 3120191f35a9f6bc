//! Resolves the event fields that an analysis reads, and decodes them at most once per event.

use crate::analysis::recording::{Event, Owner, Recording};
use crate::analysis::tmfxml::values::Interner;
use runlens_plugin_api::{Scalar, Value};

/// The built-in value that a field name falls back to if the event has no such field.
#[derive(Clone, Copy)]
enum Column {
    Cpu,
    Time,
    HostId,
    Host,
    Tid,
    Pid,
    Name,
}

struct RequestedField {
    /// Candidate slots by priority. The first one that the event has is used.
    slots: Vec<usize>,
    column: Option<Column>,
    was_read: bool,
    was_present: bool,
}

pub struct EventFields<'a> {
    recording: &'a Recording,
    requested: Vec<RequestedField>,
    /// Index into `slots`, for each field label.
    slot_by_label: Vec<Option<u32>>,
    /// The latest value of each field, with the number of the event that it came from.
    slots: Vec<(u64, Value<'a>)>,
    event: Option<Event<'a>>,
    event_number: u64,
    decoded_event_number: u64,
    /// Interned event names, indexed by the recording's label.
    event_names: Vec<Scalar>,
}

/// Returns the field names that `name` can refer to, by priority.
fn list_aliases(name: &str) -> [String; 3] {
    // Trace Compass keeps the underscore that CTF puts before a context field.
    let without_underscore = name.replace("._", ".");
    // What LTTng calls a thread id, ftrace and perf call a pid.
    let tid_prefix =
        name.strip_suffix("tid").filter(|prefix| prefix.is_empty() || prefix.ends_with('_'));
    [
        name.into(),
        without_underscore,
        tid_prefix.map_or(name.into(), |prefix| format!("{prefix}pid")),
    ]
}

impl<'a> EventFields<'a> {
    pub fn new(recording: &'a Recording, names: &[String]) -> Self {
        let mut slot_by_label = vec![None; recording.label_texts.len()];
        let mut slots = Vec::new();
        let mut labels_by_lowercase = foldhash::HashMap::<_, Vec<_>>::default();
        for (label, text) in recording.label_texts.iter().enumerate() {
            labels_by_lowercase.entry(text.to_ascii_lowercase()).or_default().push(label);
        }
        let resolve_field = |name: &String| {
            let column = match &*name.to_ascii_lowercase() {
                "cpu" => Some(Column::Cpu),
                "timestamp" | "timestamp ns" => Some(Column::Time),
                "hostid" => Some(Column::HostId),
                "trace" => Some(Column::Host),
                "tid" => Some(Column::Tid),
                "pid" => Some(Column::Pid),
                "event type" => Some(Column::Name),
                _ => None,
            };
            let mut candidate_slots = Vec::new();
            let find_ignoring_case = |name: &str| {
                labels_by_lowercase.get(&name.to_ascii_lowercase()).into_iter().flatten().copied()
            };
            let aliases = list_aliases(name);
            let exact = aliases.iter().flat_map(|name| {
                find_ignoring_case(name).filter(move |&label| recording.label_texts[label] == *name)
            });
            let mut labels: Vec<_> = exact.collect();
            if column.is_none() {
                labels.extend(find_ignoring_case(name));
            }
            for label in labels {
                let slot = *slot_by_label[label].get_or_insert_with(|| {
                    slots.push((0, Value::Int(0)));
                    slots.len() as u32 - 1
                });
                if !candidate_slots.contains(&(slot as usize)) {
                    candidate_slots.push(slot as usize);
                }
            }
            RequestedField { slots: candidate_slots, column, was_read: false, was_present: false }
        };
        let requested = names.iter().map(resolve_field).collect();
        Self {
            recording,
            requested,
            slot_by_label,
            slots,
            event: None,
            event_number: 0,
            decoded_event_number: 0,
            event_names: vec![Scalar::Null; recording.label_texts.len()],
        }
    }

    #[inline]
    pub fn begin_event(&mut self, event: &Event<'a>) {
        self.event = Some(*event);
        self.event_number += 1;
    }

    #[inline]
    pub fn get_event_name(&mut self, interner: &mut Interner) -> Scalar {
        let label = self.event.map_or(usize::MAX, |event| event.name.0 as usize);
        match self.event_names.get_mut(label) {
            Some(name @ Scalar::Null) => {
                *name = Scalar::Text(interner.intern(&self.recording.label_texts[label]));
                *name
            }
            cached => cached.map_or(Scalar::Null, |name| *name),
        }
    }

    /// Converts the letters of a `prev_state` to the kernel's bit mask. Other values are unchanged.
    pub fn get_state_bits(&mut self, field: usize, interner: &mut Interner) -> Scalar {
        let first = self.find_in_event(field).and_then(|value| value.as_text()?.first());
        let bit = first.and_then(|first| b"RSDTtXZPI".iter().position(|letter| letter == first));
        bit.map_or_else(|| self.get(field, interner), |bit| Scalar::Int((1 << bit) >> 1))
    }

    #[inline]
    pub fn get(&mut self, field: usize, interner: &mut Interner) -> Scalar {
        let value = match self.find_in_event(field) {
            Some(Value::Int(int)) => Scalar::Int(int),
            Some(Value::Unsigned(bits) | Value::Hex(bits)) => Scalar::Int(bits as i64),
            Some(Value::Real(float)) => Scalar::Real(float),
            Some(Value::Text(text) | Value::Json(text)) => Scalar::Text(interner.intern(text)),
            None => self.requested[field]
                .column
                .and_then(|column| self.get_column(column, interner))
                .unwrap_or_default(),
        };
        let requested = &mut self.requested[field];
        requested.was_read = true;
        requested.was_present |= value != Scalar::Null;
        value
    }

    /// Returns the field from the event's payload, without the fallback to a [`Column`].
    #[inline]
    fn find_in_event(&mut self, field: usize) -> Option<Value<'a>> {
        if self.decoded_event_number != self.event_number && !self.requested[field].slots.is_empty()
        {
            self.decode();
        }
        let mut slots = self.requested[field].slots.iter().map(|&slot| self.slots[slot]);
        slots.find(|(number, _)| *number == self.event_number).map(|(_, value)| value)
    }

    fn decode(&mut self) {
        self.decoded_event_number = self.event_number;
        for (label, value) in self.event.map(|event| event.fields).unwrap_or_default() {
            let Some(&Some(slot)) = self.slot_by_label.get(label.0 as usize) else { continue };
            self.slots[slot as usize] = (self.event_number, value);
        }
    }

    #[inline]
    fn get_column(&mut self, column: Column, interner: &mut Interner) -> Option<Scalar> {
        let event = self.event.as_ref()?;
        let recording = self.recording;
        Some(match (column, event.owner) {
            (Column::Cpu, _) => Scalar::Int(event.cpu?.into()),
            (Column::Time, _) => Scalar::Int(event.time),
            (Column::HostId, _) => Scalar::Text(interner.intern(&recording.hosts[event.host].id)),
            (Column::Host, _) => Scalar::Text(interner.intern(&recording.hosts[event.host].name)),
            (Column::Name, _) => self.get_event_name(interner),
            (_, Owner::Unknown) => return None,
            (_, Owner::Idle) => Scalar::Int(0),
            (Column::Tid, Owner::Thread(index)) => {
                Scalar::Int(recording.threads[index as usize].tid)
            }
            (Column::Pid, Owner::Thread(index)) => {
                let thread = &recording.threads[index as usize];
                Scalar::Int(thread.pid.unwrap_or(thread.tid))
            }
        })
    }

    /// Returns the indices of the fields that were read but were null in every event.
    pub fn list_missing_fields(&self) -> impl Iterator<Item = usize> {
        (0..self.requested.len())
            .filter(|&field| self.requested[field].was_read && !self.requested[field].was_present)
    }
}
