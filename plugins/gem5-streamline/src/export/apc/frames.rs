//! Encodes the binary file of a capture. A frame is a 32-bit length, followed by signed LEB128 fields.

use crate::tables::{ContextSwitch, Dump, Screenshot};
use Field::{Bytes, Int};
use indexmap::IndexMap;
use runlens_plugin_api::{Error, Result};
use std::io::Write;
use std::path::Path;

const FRAMEBUFFER_THREAD_ID: i64 = 9999;
/// gem5's conversion script declares these two threads first, and readers of its captures expect them.
const PLACEHOLDER_THREADS: [(i64, &str); 2] =
    [(FRAMEBUFFER_THREAD_ID, "framebuffer"), (9998, "System")];
/// Lets a reader detect that line endings were converted.
const NEWLINE_CANARY: &[u8] = b"1\n2\r\n3\r4\n\r5";
const COOKIE_NAME_MESSAGE: i64 = 1;
const THREAD_NAME_MESSAGE: i64 = 2;
const SWITCH_MESSAGE: i64 = 1;
const VISUAL_ANNOTATION_PREFIX: [u8; 2] = [0x1c, 0x04];

#[derive(Clone, Copy)]
enum FrameType {
    Summary = 1,
    Name = 3,
    Counter = 4,
    Annotation = 6,
    Switch = 7,
}

enum Field<'a> {
    Int(i64),
    Bytes(&'a [u8]),
}

struct Process<'a> {
    /// The protocol's identifier of the process. 0 for the kernel and the idle task.
    cookie: i64,
    name: &'a str,
}

struct Thread<'a> {
    first_tick: i64,
    name: &'a str,
}

/// The processes by `tgid` and the threads by `pid`, in order of appearance.
#[derive(Default)]
struct TaskTable<'a> {
    processes: IndexMap<i64, Process<'a>>,
    threads: IndexMap<i64, Thread<'a>>,
    last_cookie: i64,
}

impl<'a> TaskTable<'a> {
    /// As in gem5's script, each new process and each new thread consumes a cookie.
    fn add_switch(&mut self, switch: &'a ContextSwitch) {
        let process = self.processes.entry(switch.tgid).or_insert_with(|| {
            self.last_cookie += 1;
            Process {
                cookie: if switch.tgid > 0 { self.last_cookie } else { 0 },
                name: "_Unknown_",
            }
        });
        if switch.pid == switch.tgid {
            process.name = &switch.name;
        }
        let thread = self.threads.entry(switch.pid).or_insert_with(|| {
            self.last_cookie += 1;
            Thread { first_tick: switch.tick, name: "" }
        });
        thread.name = &switch.name;
    }
}

pub struct FrameWriter<'a, W> {
    pub output: W,
    /// The dump whose frequency converts the ticks of context switches and screenshots.
    pub clock: &'a Dump,
}

impl<W: Write> FrameWriter<'_, W> {
    fn write_frame(&mut self, frame_type: FrameType, core: i64, fields: &[Field]) -> Result<()> {
        let mut payload = Vec::new();
        for field in [Int(frame_type as i64), Int(core)].iter().chain(fields) {
            match *field {
                Int(value) => {
                    leb128::write::signed(&mut payload, value)?;
                }
                Bytes(bytes) => {
                    leb128::write::signed(&mut payload, bytes.len() as i64)?;
                    payload.extend(bytes);
                }
            }
        }
        self.output.write_all(&u32::try_from(payload.len())?.to_le_bytes())?;
        Ok(self.output.write_all(&payload)?)
    }

    /// Writes the first frame, with the placeholder timestamps that gem5's script uses.
    pub fn write_summary(&mut self) -> Result<()> {
        self.write_frame(
            FrameType::Summary,
            0,
            &[Bytes(NEWLINE_CANARY), Int(1234), Int(5678), Int(0), Bytes(b"")],
        )
    }

    pub fn write_counter_value(
        &mut self,
        time_ns: i64,
        core: i64,
        key: i64,
        value: i64,
    ) -> Result<()> {
        self.write_frame(FrameType::Counter, core, &[time_ns, core, key, value].map(Int))
    }

    /// Writes the names of all processes and threads, and then `switches` in order of their CPUs.
    pub fn write_context_switches(&mut self, switches: &[ContextSwitch]) -> Result<()> {
        let tick = switches.first().map_or(0, |switch| switch.tick);
        let placeholders = PLACEHOLDER_THREADS.map(|(id, name)| ContextSwitch {
            tick,
            cpu: 0,
            pid: id,
            tgid: id,
            name: name.into(),
        });
        let mut tasks = TaskTable::default();
        for switch in placeholders.iter().chain(switches) {
            tasks.add_switch(switch);
        }
        for process in tasks.processes.values().filter(|process| process.cookie > 0) {
            let fields =
                [Int(COOKIE_NAME_MESSAGE), Int(process.cookie), Bytes(process.name.as_bytes())];
            self.write_frame(FrameType::Name, 0, &fields)?;
        }
        for (&thread_id, thread) in &tasks.threads {
            let time_ns = self.clock.ticks_to_nanoseconds(thread.first_tick);
            let fields = [
                Int(THREAD_NAME_MESSAGE),
                Int(time_ns),
                Int(thread_id),
                Bytes(thread.name.as_bytes()),
            ];
            self.write_frame(FrameType::Name, 0, &fields)?;
        }
        let mut sorted_switches = Vec::from_iter(switches);
        sorted_switches.sort_by_key(|switch| switch.cpu);
        for switch in sorted_switches {
            let time_ns = self.clock.ticks_to_nanoseconds(switch.tick);
            let cookie = tasks.processes[&switch.tgid].cookie;
            let fields = [SWITCH_MESSAGE, time_ns, switch.tgid, switch.pid, cookie, 0].map(Int);
            self.write_frame(FrameType::Switch, switch.cpu.into(), &fields)?;
        }
        Ok(())
    }

    /// Writes `screenshot` as an annotation of `thread_id`, or else of the placeholder thread `framebuffer`.
    pub fn write_screenshot(
        &mut self,
        screenshot: &Screenshot,
        thread_id: Option<i64>,
    ) -> Result<()> {
        let path = Path::new(&screenshot.path);
        let image = std::fs::read(path).map_err(|error| Error::at(path, error))?;
        let ticks_per_nanosecond = self.clock.ticks_per_second as f64 / 1e9;
        let label = format!("image_{:?}.bmp.gz", screenshot.tick as f64 / ticks_per_nanosecond);
        let annotation = [
            &VISUAL_ANNOTATION_PREFIX[..],
            &(label.len() as u16).to_le_bytes(),
            label.as_bytes(),
            &u32::try_from(image.len())?.to_le_bytes(),
            &image,
        ]
        .concat();
        let thread_id = thread_id.unwrap_or(FRAMEBUFFER_THREAD_ID);
        let time_ns = self.clock.ticks_to_nanoseconds(screenshot.tick);
        self.write_frame(
            FrameType::Annotation,
            0,
            &[Int(0), Int(thread_id), Int(time_ns), Bytes(&annotation)],
        )
    }
}
