//! Compiles metadata into a decoding plan: names become labels, and field references become registers.

use super::model::*;
use foldhash::HashMap;
use runlens_plugin_api::{Label, Labels};

/// Aliases can describe a huge layout in a few lines. LTTng's largest event has about 150 fields.
const MAX_FIELDS_PER_SCOPE: usize = 10_000;
const MAX_TOTAL_FIELDS: usize = 2_000_000;

#[derive(Debug, Clone, Copy)]
pub enum Count {
    Fixed(u64),
    Register(usize),
}

#[derive(Debug)]
pub struct Scalar {
    pub bits: u32,
    pub kind: NumberKind,
    pub is_big_endian: bool,
    pub is_reversed: bool,
    pub register: usize,
    pub roles: Vec<Role>,
}

#[derive(Debug)]
pub enum Step {
    Scalar(Scalar),
    Text {
        length: Option<Count>,
        unit: CodeUnit,
        is_task_name: bool,
    },
    /// Each member with its JSON key.
    Struct(Vec<(Box<str>, Node)>),
    Array {
        length: Count,
        element: Box<Node>,
    },
    Variant {
        selector: usize,
        options: Vec<(Ranges, Node)>,
        is_optional: bool,
    },
}

#[derive(Debug)]
pub struct Node {
    /// In bits, and a power of two.
    pub align: u64,
    /// The dotted path of the field within its scope.
    pub name: Label,
    pub step: Step,
}

pub struct EventPlan {
    pub name: Label,
    /// The specific context and the payload.
    pub scopes: Vec<Node>,
}

pub struct StreamPlan {
    pub clock: Clock,
    pub packet_context: Option<Node>,
    pub event_header: Option<Node>,
    pub common_context: Option<Node>,
    pub events: HashMap<u64, EventPlan>,
}

pub struct Plan {
    pub packet_header: Option<Node>,
    pub streams: HashMap<u64, StreamPlan>,
    pub register_count: usize,
}

type Result<T> = std::result::Result<T, String>;

struct Planner<'a> {
    metadata: &'a Metadata,
    labels: &'a Labels,
    /// The integer fields that precede the current field, with their registers.
    integer_fields: HashMap<(Scope, Vec<&'a str>), (usize, &'a Number)>,
    register_count: usize,
    scope: Scope,
    /// Member names from the scope to the current field. Variant options add no component.
    path: Vec<&'a str>,
    scope_field_count: usize,
    total_field_count: usize,
    /// The clock that the stream's timestamps name.
    clock: Option<&'a str>,
}

impl Plan {
    pub fn new(metadata: &Metadata, labels: &Labels) -> Result<Self> {
        let mut planner = Planner {
            metadata,
            labels,
            integer_fields: HashMap::default(),
            register_count: 0,
            scope: Scope::PacketHeader,
            path: Vec::new(),
            scope_field_count: 0,
            total_field_count: 0,
            clock: None,
        };
        let packet_header = planner.plan_scope(Scope::PacketHeader, &metadata.packet_header)?;
        let mut events = HashMap::<_, Vec<_>>::default();
        let default_stream_id = metadata.streams.first().map_or(0, |stream| stream.id);
        for event in &metadata.events {
            events.entry(event.stream.unwrap_or(default_stream_id)).or_default().push(event);
        }
        static DEFAULT_STREAMS: [StreamClass; 1] = [StreamClass {
            id: 0,
            clock: None,
            packet_context: None,
            event_header: None,
            common_context: None,
        }];
        let mut streams = HashMap::default();
        for stream in
            if metadata.streams.is_empty() { &DEFAULT_STREAMS[..] } else { &metadata.streams }
        {
            streams.insert(
                stream.id,
                planner.plan_stream(stream, events.remove(&stream.id).unwrap_or_default())?,
            );
        }
        Ok(Self { packet_header, streams, register_count: planner.register_count })
    }
}

impl<'a> Planner<'a> {
    fn plan_stream(
        &mut self,
        stream: &'a StreamClass,
        classes: Vec<&'a EventClass>,
    ) -> Result<StreamPlan> {
        self.clock = stream.clock.as_deref();
        let packet_context = self.plan_scope(Scope::PacketContext, &stream.packet_context)?;
        let event_header = self.plan_scope(Scope::EventHeader, &stream.event_header)?;
        let common_context = self.plan_scope(Scope::CommonContext, &stream.common_context)?;
        let clock = self
            .metadata
            .clocks
            .iter()
            .find(|clock| self.clock.is_none_or(|name| name == clock.name));
        let mut events = HashMap::default();
        for class in classes {
            let scopes =
                [(Scope::SpecificContext, &class.context), (Scope::Payload, &class.payload)];
            let scopes = scopes
                .into_iter()
                .filter_map(|(scope, class)| self.plan_scope(scope, class).transpose());
            let scopes = scopes
                .collect::<Result<_>>()
                .map_err(|message| format!("in the event `{}`, {message}", class.name))?;
            events.insert(class.id, EventPlan { name: self.labels.label(&class.name), scopes });
        }
        Ok(StreamPlan {
            clock: clock.cloned().unwrap_or_default(),
            packet_context,
            event_header,
            common_context,
            events,
        })
    }

    fn plan_scope(&mut self, scope: Scope, class: &'a Option<SharedClass>) -> Result<Option<Node>> {
        self.integer_fields.retain(|(earlier, _), _| *earlier < scope);
        self.scope = scope;
        self.scope_field_count = 0;
        let prefix = if scope == Scope::Payload { "" } else { "context" };
        class.as_ref().map(|class| self.plan_node(class, prefix)).transpose()
    }

    fn unescape_name<'n>(&self, name: &'n str) -> &'n str {
        if self.metadata.is_version_2 { name } else { name.strip_prefix('_').unwrap_or(name) }
    }

    fn plan_node(&mut self, class: &'a Class, name: &str) -> Result<Node> {
        self.scope_field_count += 1;
        self.total_field_count += 1;
        if self.scope_field_count > MAX_FIELDS_PER_SCOPE
            || self.total_field_count > MAX_TOTAL_FIELDS
        {
            return Err(format!(
                "there are more than {MAX_FIELDS_PER_SCOPE} fields in an event or {MAX_TOTAL_FIELDS} in all"
            ));
        }
        let qualify_name = |inner: &str| {
            [name, inner].join(if name.is_empty() || inner.is_empty() { "" } else { "." })
        };
        let (align, step) = match class {
            Class::Number(number) => (number.align, Step::Scalar(self.plan_scalar(number, name)?)),
            Class::Text { length, unit } => {
                let length = length.as_ref().map(|length| self.plan_count(length)).transpose()?;
                (8, Step::Text { length, unit: *unit, is_task_name: name == "context.procname" })
            }
            Class::Struct { align, members } => {
                let mut nodes = Vec::new();
                for (member, class) in members {
                    self.path.push(member);
                    let member = self.unescape_name(member);
                    let key = format!("{}:", serde_json::Value::from(member)).into();
                    nodes.push((key, self.plan_node(class, &qualify_name(member))?));
                    self.path.pop();
                }
                (
                    nodes.iter().fold(*align, |align, (_, node)| align.max(node.align)),
                    Step::Struct(nodes),
                )
            }
            Class::Array { align, length, element } => {
                let length = self.plan_count(length)?;
                let element = Box::new(self.plan_node(element, name)?);
                (element.align.max(*align), Step::Array { length, element })
            }
            Class::Variant { selector, options, is_optional } => {
                let (selector, number) =
                    self.resolve_location(selector.as_ref().ok_or("a variant has no selector")?)?;
                let mut nodes = Vec::new();
                for option in options {
                    let display_name = self.unescape_name(&option.name);
                    let find_label_ranges = |name: &str| {
                        let ranges = number.labels.iter().filter(|(label, _)| label == name);
                        Some(Vec::from_iter(ranges.map(|(_, range)| range.clone())))
                            .filter(|ranges| !ranges.is_empty())
                    };
                    let ranges = option
                        .ranges
                        .clone()
                        .or_else(|| find_label_ranges(&option.name))
                        .or_else(|| find_label_ranges(display_name));
                    nodes.push((
                        ranges.unwrap_or_default(),
                        self.plan_node(&option.class, &qualify_name(display_name))?,
                    ));
                }
                (1, Step::Variant { selector, options: nodes, is_optional: *is_optional })
            }
        };
        if !align.is_power_of_two() || align > 1 << 32 {
            return Err(format!(
                "`{name}` has an alignment of {align} bits: expected a power of two up to 2^32"
            ));
        }
        let is_output_field = self.scope > Scope::EventHeader
            && !matches!(step, Step::Struct(_) | Step::Variant { .. });
        Ok(Node {
            align,
            name: if is_output_field { self.labels.label(name) } else { Label(0) },
            step,
        })
    }

    fn plan_scalar(&mut self, number: &'a Number, name: &str) -> Result<Scalar> {
        if number.bits > 64 {
            return Err(format!("`{name}` has {} bits, and at most 64 are supported", number.bits));
        }
        let next_register = self.integer_fields.len();
        let field = self
            .integer_fields
            .entry((self.scope, self.path.clone()))
            .or_insert((next_register, number));
        let register = field.0;
        self.register_count = self.register_count.max(register + 1);
        let last = self.unescape_name(self.path.last().unwrap_or(&""));
        let mut roles = number.roles.clone();
        roles.extend(
            self.find_conventional_role(name).or_else(|| self.find_role_by_name(last, number)),
        );
        if roles.contains(&Role::Clock) {
            self.clock = self.clock.or(number.clock.as_deref());
        }
        let is_big_endian = number.is_big_endian.unwrap_or(self.metadata.is_big_endian);
        Ok(Scalar {
            bits: number.bits,
            kind: number.kind,
            is_big_endian,
            is_reversed: number.is_reversed,
            register,
            roles,
        })
    }

    /// Returns the role of the fields in which LTTng and perf store the CPU, thread and process.
    fn find_conventional_role(&self, name: &str) -> Option<Role> {
        // A user-space trace has only the ids of its PID namespace.
        let is_kernel =
            self.metadata.env.iter().any(|(key, value)| key == "domain" && value == "kernel");
        match name {
            "context.cpu_id" | "perf_cpu" => Some(Role::Cpu),
            "context.tid" | "common_pid" => Some(Role::Task),
            "context.pid" | "perf_pid" => Some(Role::Process),
            "context.vtid" if !is_kernel => Some(Role::Task),
            "context.vpid" if !is_kernel => Some(Role::Process),
            _ => None,
        }
    }

    fn find_role_by_name(&self, name: &str, number: &Number) -> Option<Role> {
        Some(match (self.scope, name) {
            _ if self.metadata.is_version_2 => return None,
            (Scope::PacketHeader, "magic") => Role::Magic,
            (Scope::PacketHeader, "stream_id") => Role::StreamClass,
            (Scope::PacketContext, "packet_size") => Role::TotalBits,
            (Scope::PacketContext, "content_size") => Role::ContentBits,
            (Scope::PacketContext, "events_discarded") => Role::Discarded,
            (Scope::PacketContext, "packet_seq_num") => Role::Sequence,
            (Scope::PacketContext, "timestamp_begin") | (Scope::EventHeader, "timestamp") => {
                Role::Clock
            }
            (Scope::EventHeader, "id") => Role::EventClass,
            (Scope::EventHeader, _) if number.clock.is_some() => Role::Clock,
            _ => return None,
        })
    }

    fn plan_count(&self, length: &Length) -> Result<Count> {
        match length {
            Length::Fixed(count) => Ok(Count::Fixed(*count)),
            Length::Dynamic(location) => Ok(Count::Register(self.resolve_location(location)?.0)),
        }
    }

    /// Looks up a relative path in each enclosing structure, innermost first, then in earlier scopes.
    fn resolve_location(&self, location: &Location) -> Result<(usize, &'a Number)> {
        let look_up = |scope: Scope, start: &[&'a str]| {
            let mut path = Vec::from_iter(start.iter().copied());
            for step in &location.path {
                match step {
                    Some(name) => path.push(name),
                    None => drop(path.pop()?),
                }
            }
            self.integer_fields.get(&(scope, path)).copied()
        };
        let enclosing = (0..self.path.len()).rev().map(|depth| (self.scope, &self.path[..depth]));
        let earlier = Scope::ALL.into_iter().rev().map(|scope| (scope, &[][..]));
        let resolved = match location.origin {
            Some(scope) => look_up(scope, &[]),
            None => enclosing.chain(earlier).find_map(|(scope, start)| look_up(scope, start)),
        };
        resolved.ok_or_else(|| {
            let path: Vec<_> =
                location.path.iter().map(|name| name.as_deref().unwrap_or("..")).collect();
            format!("`{}` does not refer to an earlier integer field", path.join("."))
        })
    }
}
