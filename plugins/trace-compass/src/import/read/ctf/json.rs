//! Parser for CTF 2 metadata, a sequence of JSON fragments. Also accepts the property names of the
//! release candidates.

use super::model::*;
use foldhash::HashMap;
use serde_json::Value;

pub const RECORD_SEPARATOR: char = '\x1e';

type Result<T> = std::result::Result<T, String>;

#[derive(Default)]
struct Parser {
    aliases: HashMap<String, SharedClass>,
    metadata: Metadata,
}

pub fn parse(text: &str) -> std::result::Result<Metadata, MetadataError> {
    let mut parser = Parser::default();
    let mut offset = 0;
    parser.metadata.is_version_2 = true;
    for fragment in text.split(RECORD_SEPARATOR) {
        let json = fragment.trim_matches(|c: char| c.is_whitespace() || c == '\0');
        if !json.is_empty() {
            let value = serde_json::from_str(json)
                .map_err(|error| format!("the fragment is not valid JSON ({error})"));
            value
                .and_then(|value| parser.parse_fragment(&value))
                .map_err(|message| (offset, message))?;
        }
        offset += fragment.len() + 1;
    }
    Ok(parser.metadata)
}

fn as_integer(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128()
}

fn get_unsigned(object: &Value, key: &str) -> Result<Option<u64>> {
    object
        .get(key)
        .map(|value| {
            value.as_u64().ok_or(format!("`{key}` is {value}, but must be an unsigned integer"))
        })
        .transpose()
}

fn require_property<T>(value: Option<T>, key: &str) -> Result<T> {
    value.ok_or_else(|| format!("`{key}` is missing"))
}

/// Returns the first of the properties `keys` that `object` has, as a string.
fn get_string(object: &Value, keys: &[&str]) -> Option<String> {
    keys.iter()
        .find_map(|key| object.get(key))
        .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
}

fn get_array<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object[key].as_array().map_or(&[], Vec::as_slice)
}

impl Parser {
    fn parse_fragment(&mut self, fragment: &Value) -> Result<()> {
        let parse_property =
            |key: &str| fragment.get(key).map(|class| self.parse_class(class)).transpose();
        let get_id = || Ok::<_, String>(get_unsigned(fragment, "id")?.unwrap_or(0));
        match require_property(fragment["type"].as_str(), "type")? {
            "preamble" if fragment["version"] != 2 => {
                return Err("only versions 1.8 and 2 of CTF are supported".into());
            }
            // An extension may change how the streams are to be read.
            "preamble"
                if fragment["extensions"]
                    .as_object()
                    .is_some_and(|extensions| !extensions.is_empty()) =>
            {
                return Err(
                    "the trace requires an extension of CTF 2, and none is supported".into()
                );
            }
            "preamble" => self.metadata.uuid = get_string(fragment, &["uuid"]),
            "field-class-alias" => {
                let aliased = require_property(parse_property("field-class")?, "field-class")?;
                self.aliases
                    .insert(require_property(get_string(fragment, &["name"]), "name")?, aliased);
            }
            "trace-class" => {
                self.metadata.packet_header = parse_property("packet-header-field-class")?;
                self.metadata.uuid = get_string(fragment, &["uid"]).or(self.metadata.uuid.take());
                let env = &fragment["environment"];
                let keys = env.as_object().into_iter().flat_map(|env| env.keys());
                self.metadata.env =
                    keys.filter_map(|key| Some((key.clone(), get_string(env, &[key])?))).collect();
            }
            "clock-class" => {
                let offset = fragment.get("offset-from-origin").unwrap_or(&fragment["offset"]);
                self.metadata.clocks.push(Clock {
                    name: require_property(get_string(fragment, &["id", "name"]), "id")?,
                    uuid: get_string(fragment, &["uid", "uuid"]),
                    frequency: require_property(
                        get_unsigned(fragment, "frequency")?.filter(|&hertz| hertz > 0),
                        "frequency",
                    )?
                    .into(),
                    offset_seconds: as_integer(&offset["seconds"]).unwrap_or(0),
                    offset_cycles: as_integer(&offset["cycles"]).unwrap_or(0),
                });
            }
            "data-stream-class" => {
                let stream = StreamClass {
                    id: get_id()?,
                    clock: get_string(
                        fragment,
                        &["default-clock-class-id", "default-clock-class-name"],
                    ),
                    packet_context: parse_property("packet-context-field-class")?,
                    event_header: parse_property("event-record-header-field-class")?,
                    common_context: parse_property("event-record-common-context-field-class")?,
                };
                self.metadata.streams.push(stream);
            }
            "event-record-class" => {
                let event = EventClass {
                    stream: Some(get_unsigned(fragment, "data-stream-class-id")?.unwrap_or(0)),
                    id: get_id()?,
                    name: get_string(fragment, &["name"]).unwrap_or(format!("event {}", get_id()?)),
                    context: parse_property("specific-context-field-class")?,
                    payload: parse_property("payload-field-class")?,
                };
                self.metadata.events.push(event);
            }
            other => return Err(format!("`{other}` is not a valid fragment type")),
        }
        Ok(())
    }

    /// The nesting limit of serde_json bounds this recursion.
    fn parse_class(&self, class: &Value) -> Result<SharedClass> {
        if let Some(alias) = class.as_str() {
            return self
                .aliases
                .get(alias)
                .cloned()
                .ok_or(format!("`{alias}` is not a defined field class alias"));
        }
        let kind = require_property(class["type"].as_str(), "type")?;
        let parse_nested_class =
            |object: &Value, key| self.parse_class(require_property(object.get(key), key)?);
        let align = get_unsigned(class, "minimum-alignment")?.unwrap_or(1);
        let parse_length = || match kind.starts_with("static") {
            true => require_property(get_unsigned(class, "length")?, "length").map(Length::Fixed),
            false => parse_location(class, "length-field-location").map(Length::Dynamic),
        };
        let parse_option = |option: &Value| {
            // An optional field without ranges is present if its boolean selector is true.
            let ranges = option
                .get("selector-field-ranges")
                .map_or(Ok(Vec::from_iter(std::iter::once(1..=i128::MAX))), parse_ranges)?;
            Ok(VariantOption {
                name: get_string(option, &["name"]).unwrap_or_default(),
                ranges: Some(ranges),
                class: parse_nested_class(option, "field-class")?,
            })
        };
        SharedClass::new(match kind {
            "null-terminated-string" => Class::Text { length: None, unit: parse_code_unit(class)? },
            "static-length-string" | "dynamic-length-string" => {
                Class::Text { length: Some(parse_length()?), unit: parse_code_unit(class)? }
            }
            "static-length-blob" | "dynamic-length-blob" => Class::Array {
                align: 8,
                length: parse_length()?,
                element: SharedClass::new(Class::Number(Number::new(8, 8, NumberKind::Hex)))?,
            },
            "static-length-array" | "dynamic-length-array" => Class::Array {
                align,
                length: parse_length()?,
                element: parse_nested_class(class, "element-field-class")?,
            },
            "structure" => {
                let parse_member = |member| {
                    Ok((
                        require_property(get_string(member, &["name"]), "name")?,
                        parse_nested_class(member, "field-class")?,
                    ))
                };
                Class::Struct {
                    align,
                    members: get_array(class, "member-classes")
                        .iter()
                        .map(parse_member)
                        .collect::<Result<_>>()?,
                }
            }
            "variant" | "optional" => {
                let is_optional = kind == "optional";
                let options = if is_optional {
                    std::slice::from_ref(class)
                } else {
                    get_array(class, "options")
                };
                let selector = Some(parse_location(class, "selector-field-location")?);
                Class::Variant {
                    selector,
                    options: options.iter().map(parse_option).collect::<Result<_>>()?,
                    is_optional,
                }
            }
            _ => Class::Number(parse_number(class, kind)?),
        })
    }
}

fn parse_number(class: &Value, name: &str) -> Result<Number> {
    let make_type_error = || format!("`{name}` is not a valid field class type");
    let (length, base_type) = name.split_once("-length-").ok_or_else(make_type_error)?;
    let kind = match base_type {
        "signed-integer" | "signed-enumeration" => NumberKind::Signed,
        "unsigned-integer" | "unsigned-enumeration" if class["preferred-display-base"] == 16 => {
            NumberKind::Hex
        }
        "unsigned-integer" | "unsigned-enumeration" | "boolean" => NumberKind::Unsigned,
        "bit-array" | "bit-map" => NumberKind::Hex,
        "floating-point-number" => NumberKind::Float,
        _ => return Err(make_type_error()),
    };
    let parse_role = |role: &Value| {
        Some(match role.as_str()? {
            "packet-magic-number" => Role::Magic,
            "data-stream-class-id" => Role::StreamClass,
            "packet-total-length" | "packet-total-size" => Role::TotalBits,
            "packet-content-length" | "packet-content-size" => Role::ContentBits,
            "discarded-event-record-counter-snapshot" => Role::Discarded,
            "packet-sequence-number" => Role::Sequence,
            "event-record-class-id" => Role::EventClass,
            "default-clock-timestamp" | "packet-beginning-default-clock-timestamp" => Role::Clock,
            _ => return None,
        })
    };
    let roles = get_array(class, "roles").iter().filter_map(parse_role).collect();
    if length == "variable" {
        return Ok(Number { roles, ..Number::new(0, 8, kind) });
    }
    let bits = get_unsigned(class, "length")?
        .and_then(|bits| bits.try_into().ok())
        .filter(|&bits| bits > 0);
    let is_big_endian =
        require_property(class["byte-order"].as_str(), "byte-order")? == "big-endian";
    Ok(Number {
        is_big_endian: Some(is_big_endian),
        is_reversed: class["bit-order"]
            == if is_big_endian { "first-to-last" } else { "last-to-first" },
        roles,
        ..Number::new(
            require_property(bits, "length")?,
            get_unsigned(class, "alignment")?.unwrap_or(1),
            kind,
        )
    })
}

fn parse_code_unit(class: &Value) -> Result<CodeUnit> {
    match class["encoding"].as_str().unwrap_or("utf-8") {
        "utf-8" => Ok(UTF_8),
        name @ ("utf-16be" | "utf-16le") => Ok((2, name.ends_with("be"))),
        name @ ("utf-32be" | "utf-32le") => Ok((4, name.ends_with("be"))),
        other => Err(format!(
            "`{other}` is not a valid encoding: expected utf-8, utf-16be, utf-16le, utf-32be or utf-32le"
        )),
    }
}

fn parse_ranges(ranges: &Value) -> Result<Ranges> {
    let parse_range = |range: &Value| Some(as_integer(&range[0])?..=as_integer(&range[1])?);
    ranges
        .as_array()
        .and_then(|pairs| pairs.iter().map(parse_range).collect())
        .ok_or(format!("{ranges} is not a valid range set: expected an array of integer pairs"))
}

fn parse_location(class: &Value, key: &str) -> Result<Location> {
    const ORIGINS: [&str; 6] = [
        "packet-header",
        "packet-context",
        "event-record-header",
        "event-record-common-context",
        "event-record-specific-context",
        "event-record-payload",
    ];
    let location = require_property(class.get(key), key)?;
    let (origin, path) = match location.as_array().and_then(|path| path.split_first()) {
        Some((origin, path)) => (Some(origin), path),
        None => (location.get("origin"), get_array(location, "path")),
    };
    let parse_origin = |origin: &Value| {
        let resolved = ORIGINS.into_iter().zip(Scope::ALL).find(|(name, _)| origin == name);
        resolved
            .map(|(_, scope)| scope)
            .ok_or(format!("{origin} is not a valid field location origin"))
    };
    Ok(Location {
        origin: origin.map(parse_origin).transpose()?,
        path: path.iter().map(|name| name.as_str().map(Into::into)).collect(),
    })
}
