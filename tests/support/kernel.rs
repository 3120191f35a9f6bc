//! Generated kernel traces: one made-up schedule, in each format that RunLens reads.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Int(i64),
    Text(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Xml,
    Ftrace,
    Ctf,
}

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    pub switches: usize,
    pub cpus: usize,
    /// More than there are CPUs.
    pub threads: usize,
    /// Whether each switch comes with a wakeup and a system call, which makes four events.
    pub is_mixed: bool,
}

/// With LTTng's names.
pub struct Event<'a> {
    pub time: i64,
    pub cpu: usize,
    pub name: &'a str,
    pub fields: &'a [(&'a str, Value<'a>)],
}

impl Event<'_> {
    pub fn write_xml(&self, out: &mut impl Write) {
        writeln!(out, "<event timestamp=\"{}\" name=\"{}\">", self.time, self.name).unwrap();
        writeln!(out, "<field name=\"cpu\" value=\"{}\" type=\"int\" />", self.cpu).unwrap();
        for (name, value) in self.fields {
            match value {
                Value::Int(int) => {
                    writeln!(out, "<field name=\"{name}\" value=\"{int}\" type=\"long\" />")
                }
                Value::Text(text) => {
                    writeln!(out, "<field name=\"{name}\" value=\"{text}\" type=\"string\" />")
                }
            }
            .unwrap();
        }
        writeln!(out, "</event>").unwrap();
    }

    fn write_ftrace(&self, (task, tid): (&str, i64), out: &mut impl Write) {
        let (seconds, micros) = (self.time / 1_000_000_000, self.time % 1_000_000_000 / 1000);
        write!(out, "{task:>16}-{tid:<7} [{:03}] d..2. {seconds:5}.{micros:06}: ", self.cpu)
            .unwrap();
        match self.name {
            "syscall_entry_read" => return writeln!(out, "sys_read(fd: 3)").unwrap(),
            "syscall_exit_read" => return writeln!(out, "sys_read -> 0x40").unwrap(),
            name => write!(out, "{name}:").unwrap(),
        }
        for (name, value) in self.fields {
            let name = name.replace("tid", "pid");
            match value {
                Value::Int(state) if name == "prev_state" => {
                    write!(out, " {name}={} ==>", ["R", "S"][*state as usize])
                }
                Value::Int(int) => write!(out, " {name}={int}"),
                Value::Text(text) => write!(out, " {name}={text}"),
            }
            .unwrap();
        }
        writeln!(out).unwrap();
    }
}

/// One file of a CTF trace, laid out as LTTng does on x86-64.
struct CtfStream {
    file: File,
    cpu: usize,
    events: Vec<u8>,
    times: (i64, i64),
}

const CTF_PREAMBLE: &str = r#"/* CTF 1.8 */
typealias integer { size = 16; align = 8; signed = false; } := uint16_t;
typealias integer { size = 32; align = 8; signed = false; } := uint32_t;
typealias integer { size = 64; align = 8; signed = false; } := uint64_t;
typealias integer { size = 32; align = 8; signed = true; } := int32_t;
typealias integer { size = 8; align = 8; signed = false; encoding = UTF8; } := char_t;
trace { major = 1; minor = 8; byte_order = le; packet.header := struct { uint32_t magic; uint32_t stream_id; }; };
env { hostname = "generated"; domain = "kernel"; kernel_release = "6.1.0"; };
clock { name = monotonic; freq = 1000000000; };
typealias integer { size = 32; align = 8; map = clock.monotonic.value; } := short_time_t;
typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time_t;
stream {
    id = 0;
    packet.context := struct { time_t timestamp_begin; time_t timestamp_end; uint64_t content_size; uint64_t packet_size; uint32_t cpu_id; };
    event.header := struct {
        enum : uint16_t { compact = 0 ... 65534, extended = 65535 } id;
        variant <id> { struct { short_time_t timestamp; } compact; struct { uint32_t id; time_t timestamp; } extended; } v;
    } align(8);
};
"#;

impl CtfStream {
    fn write(&mut self, id: usize, event: &Event) {
        self.times = (if self.events.is_empty() { event.time } else { self.times.0 }, event.time);
        self.events
            .extend((id as u16).to_le_bytes().into_iter().chain((event.time as u32).to_le_bytes()));
        for (_, value) in event.fields {
            match value {
                Value::Int(int) => self.events.extend((*int as i32).to_le_bytes()),
                Value::Text(text) => self.events.extend(text.bytes().chain([0; 16]).take(16)),
            }
        }
        if self.events.len() > 1 << 18 {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let bits = 8 * (44 + self.events.len() as i64);
        let words = [0xc1fc_1fc1, self.times.0, self.times.1, bits, bits].map(i64::to_le_bytes);
        let packet =
            [words.as_flattened(), &(self.cpu as u32).to_le_bytes(), &self.events].concat();
        self.file.write_all(&packet).unwrap();
        self.events.clear();
    }
}

pub fn switch_fields<'a>(
    prev: (&'a str, i64),
    state: i64,
    next: (&'a str, i64),
) -> [(&'a str, Value<'a>); 7] {
    use Value::*;
    [
        ("prev_comm", Text(prev.0)),
        ("prev_tid", Int(prev.1)),
        ("prev_prio", Int(120)),
        ("prev_state", Int(state)),
        ("next_comm", Text(next.0)),
        ("next_tid", Int(next.1)),
        ("next_prio", Int(120)),
    ]
}

impl Schedule {
    /// Gives `take` each event with the thread that it happens in, and returns each thread's CPU time.
    fn play(self, mut take: impl FnMut(&Event, (&str, i64))) -> BTreeMap<i64, i64> {
        const START: i64 = 100_000_000_000;
        let mut random = fastrand::Rng::with_seed(1);
        let names: Vec<_> =
            (0..self.threads).map(|thread| format!("worker-{}", thread % 97)).collect();
        let get_name_and_tid = |thread: usize| (names[thread].as_str(), 1000 + thread as i64);
        // The first of these are on the CPUs.
        let mut order = Vec::from_iter(0..self.threads);
        let (mut since, mut times, mut time) = (vec![START; self.cpus], BTreeMap::new(), START);
        for switch in 0..self.switches {
            let (cpu, waiting) = (
                if switch < self.cpus { switch } else { random.usize(..self.cpus) },
                random.usize(self.cpus..self.threads),
            );
            let (prev, next) = (get_name_and_tid(order[cpu]), get_name_and_tid(order[waiting]));
            let mut emit = |name, fields: &[_]| {
                time += if switch == 0 { 0 } else { 1000 * random.i64(1..9) };
                take(&Event { time, cpu, name, fields }, prev);
            };
            if self.is_mixed {
                emit("syscall_entry_read", &[("fd", Value::Int(3))]);
                emit(
                    "sched_waking",
                    &[
                        ("comm", Value::Text(next.0)),
                        ("tid", Value::Int(next.1)),
                        ("prio", Value::Int(120)),
                        ("target_cpu", Value::Int(cpu as i64)),
                    ],
                );
                emit("syscall_exit_read", &[("ret", Value::Int(64))]);
            }
            emit("sched_switch", &switch_fields(prev, (waiting % 2) as i64, next));
            *times.entry(prev.1).or_default() += time - std::mem::replace(&mut since[cpu], time);
            order.swap(cpu, waiting);
        }
        order.iter().zip(since).for_each(|(&thread, since)| {
            *times.entry(get_name_and_tid(thread).1).or_default() += time - since
        });
        times
    }

    /// Writes a file, or for CTF a folder. Returns the CPU time of each thread.
    pub fn write(self, format: Format, path: &Path) -> BTreeMap<i64, i64> {
        if format == Format::Ctf {
            return self.write_ctf(path);
        }
        let mut out = BufWriter::new(File::create(path).unwrap());
        let (opening, closing) = if format == Format::Xml {
            ("<trace>\n", "</trace>\n")
        } else {
            ("# tracer: nop\n", "")
        };
        out.write_all(opening.as_bytes()).unwrap();
        let times = self.play(|event, task| match format {
            Format::Xml => event.write_xml(&mut out),
            _ => event.write_ftrace(task, &mut out),
        });
        out.write_all(closing.as_bytes()).unwrap();
        times
    }

    fn write_ctf(self, directory: &Path) -> BTreeMap<i64, i64> {
        std::fs::create_dir_all(directory).unwrap();
        let stream = |cpu| {
            let file = File::create(directory.join(format!("channel0_{cpu}"))).unwrap();
            CtfStream { file, cpu, events: Vec::new(), times: (0, 0) }
        };
        let mut streams: Vec<_> = (0..self.cpus).map(stream).collect();
        let (mut metadata, mut names) = (CTF_PREAMBLE.to_owned(), Vec::new());
        let times = self.play(|event, _| {
            let id = names.iter().position(|name| name == event.name).unwrap_or_else(|| {
                let declare = |(name, value): &(&str, Value)| match value {
                    Value::Int(_) => format!("int32_t _{name}; "),
                    Value::Text(_) => format!("char_t _{name}[16]; "),
                };
                let (id, fields) = (names.len(), event.fields.iter().map(declare).collect::<String>());
                metadata += &format!("event {{ name = \"{}\"; id = {id}; stream_id = 0; fields := struct {{ {fields}}}; }};\n", event.name);
                names.push(event.name.to_owned());
                id
            });
            streams[event.cpu].write(id, event);
        });
        streams.iter_mut().filter(|stream| !stream.events.is_empty()).for_each(CtfStream::flush);
        std::fs::write(directory.join("metadata"), metadata).unwrap();
        times
    }
}
