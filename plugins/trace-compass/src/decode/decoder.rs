//! Extracts the fields that each kind of event needs.

use super::architecture::Architecture;
use super::event::{
    BlockEvent, InterruptCause, IoDirection, KernelEvent, Protocol, Syscall, TaskRef,
};
use super::keys::{FieldKey, get_integers, get_values};
use super::kinds::{EventKind, split_vector_name};
use super::prev_state::{PrevState, PrevStateEncoding, WaitKind};
use foldhash::HashMap;
use runlens_plugin_api::{Fields, Label, Labels, Value};

const PAGE_BYTES: i64 = 4096;
/// `TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ`
const IRQ_FLAGS: i64 = 0x18;
/// Indexed by the field `vec`.
const SOFTIRQ_NAMES: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];

/// Returns `true` if `name` is an event of the scheduler, system calls, interrupts or disks.
pub fn is_known_event(name: &str) -> bool {
    EventKind::classify(name, &Labels::default()) != EventKind::Unknown
}

/// Decodes the events of one host.
pub struct EventDecoder {
    labels: Labels,
    /// Cache of [`EventKind::classify`], indexed by the label of the event name.
    kinds: Vec<Option<EventKind>>,
    pub encoding: PrevStateEncoding,
    pub architecture: Option<Architecture>,
    syscall_by_number: HashMap<i64, Syscall>,
    /// Map from an event name and an IRQ number or vector to the interrupt's name and cause.
    interrupts: HashMap<(Label, i64), (Label, InterruptCause)>,
}

impl EventDecoder {
    pub fn new(labels: &Labels, release: Option<&str>, architecture: Option<Architecture>) -> Self {
        Self {
            labels: labels.clone(),
            kinds: Vec::new(),
            encoding: PrevStateEncoding::new(release),
            architecture,
            syscall_by_number: HashMap::default(),
            interrupts: HashMap::default(),
        }
    }

    /// Returns the system calls that events have identified by number.
    pub fn raw_syscalls(&self) -> impl Iterator<Item = &Syscall> {
        self.syscall_by_number.values()
    }

    #[cold]
    fn classify_and_cache(&mut self, name: Label) -> EventKind {
        let index = name.0 as usize;
        self.kinds.resize(self.kinds.len().max(index + 1), None);
        *self.kinds[index].insert(EventKind::classify(&self.labels.text(name), &self.labels))
    }

    /// Returns `None` if a required field is missing.
    #[inline]
    pub fn decode<'a>(&mut self, name: Label, fields: Fields<'a>) -> Option<KernelEvent<'a>> {
        use FieldKey::*;
        let cached_kind = self.kinds.get(name.0 as usize).copied().flatten();
        let kind = cached_kind.unwrap_or_else(|| self.classify_and_cache(name));
        Some(match kind {
            EventKind::Switch => {
                let keys = [
                    PrevComm,
                    PrevPid,
                    PrevTid,
                    FieldKey::PrevState,
                    NextComm,
                    NextPid,
                    NextTid,
                    NextPrio,
                ];
                let [prev_comm, prev_pid, prev_tid, state, next_comm, next_pid, next_tid, priority] =
                    get_values(fields, keys);
                let prev_state = state.and_then(|state| self.encoding.decode(state));
                KernelEvent::Switch {
                    prev: to_task(prev_tid.or(prev_pid), prev_comm)?,
                    prev_state: prev_state.unwrap_or(DEFAULT_PREV_STATE),
                    next: to_task(next_tid.or(next_pid), next_comm)?,
                    priority: to_integer(priority),
                }
            }
            EventKind::Handler { cause, is_entry } => KernelEvent::Handler { cause, is_entry },
            EventKind::Wakeup(stage) => {
                let [tid, pid, comm, target_cpu, flags] =
                    get_values(fields, [Tid, Pid, Comm, TargetCpu, CommonFlags]);
                KernelEvent::Wakeup {
                    task: to_task(tid.or(pid), comm)?,
                    target_cpu: to_integer(target_cpu),
                    stage,
                    in_irq: to_integer(flags).is_some_and(|flags| flags & IRQ_FLAGS != 0),
                }
            }
            EventKind::Migrate => {
                let [origin_cpu, destination_cpu] = get_integers(fields, [OrigCpu, DestCpu]);
                KernelEvent::Migrate { task: decode_task(fields)?, origin_cpu, destination_cpu }
            }
            EventKind::Runtime => {
                let [tid, pid, duration] = get_integers(fields, [Tid, Pid, Runtime]);
                match (tid.or(pid), duration) {
                    (Some(tid), Some(duration @ 0..)) => KernelEvent::Runtime { tid, duration },
                    _ => KernelEvent::Ignored,
                }
            }
            EventKind::Exit => KernelEvent::Exit { tid: decode_task(fields)?.tid },
            EventKind::Free => KernelEvent::Free { tid: decode_task(fields)?.tid },
            EventKind::Fork => decode_fork(fields)?,
            EventKind::ProcessDump => decode_state_dump(fields)?,
            EventKind::SyscallEntry(syscall) => KernelEvent::SyscallEntry(syscall),
            EventKind::SyscallReturn(syscall) => {
                KernelEvent::SyscallReturn { syscall, result: get_integers(fields, [Ret])[0] }
            }
            EventKind::RawSyscallEntry => {
                KernelEvent::SyscallEntry(self.resolve_syscall(get_integers(fields, [Id])[0]?))
            }
            EventKind::SysExit => match get_integers(fields, [Id, Ret]) {
                [None, None] => KernelEvent::SyscallEntry(Syscall::from_name("exit", &self.labels)),
                [number, result] => {
                    let syscall = number.map(|number| self.resolve_syscall(number));
                    KernelEvent::SyscallReturn { syscall, result }
                }
            },
            EventKind::IrqEntry | EventKind::VectorEntry | EventKind::SoftirqEntry => {
                let (name, cause) = self.resolve_interrupt(kind, name, fields);
                KernelEvent::InterruptEntry {
                    is_soft: kind == EventKind::SoftirqEntry,
                    name,
                    cause,
                }
            }
            EventKind::IrqExit | EventKind::SoftirqExit => {
                KernelEvent::InterruptExit { is_soft: kind == EventKind::SoftirqExit }
            }
            EventKind::Marker => KernelEvent::Marker(
                get_values(fields, [Buf, Msg]).into_iter().find_map(|value| value?.as_text())?,
            ),
            EventKind::Pages { sign } => {
                let order = get_integers(fields, [Order])[0].unwrap_or(0).clamp(0, 32);
                KernelEvent::Memory { bytes: (sign * PAGE_BYTES) << order }
            }
            EventKind::DiskName
            | EventKind::BlockInsert
            | EventKind::BlockFrontMerge
            | EventKind::BlockMergeRequests
            | EventKind::BlockIssue
            | EventKind::BlockComplete => decode_block_event(kind, fields)?,
            EventKind::KvmEntry => {
                KernelEvent::KvmEntry { vcpu: get_integers(fields, [VcpuId])[0] }
            }
            EventKind::KvmExit => {
                KernelEvent::KvmExit { reason: get_values(fields, [ExitReason])[0] }
            }
            EventKind::Message { protocol, is_sent } => match decode_message_id(protocol, fields) {
                Some(id) => KernelEvent::Message { key: (protocol, id), is_sent },
                None => KernelEvent::Ignored,
            },
            EventKind::PageFault => KernelEvent::PageFault,
            EventKind::Ignored => KernelEvent::Ignored,
            EventKind::Unknown => KernelEvent::Unknown,
        })
    }

    fn resolve_syscall(&mut self, number: i64) -> Syscall {
        *self.syscall_by_number.entry(number).or_insert_with(|| {
            let name =
                self.architecture.and_then(|architecture| architecture.get_syscall_name(number));
            let syscall =
                Syscall::from_name(name.unwrap_or(&format!("call {number}")), &self.labels);
            Syscall { is_raw: true, ..syscall }
        })
    }

    /// Returns the display name and the cause of an interrupt.
    fn resolve_interrupt(
        &mut self,
        kind: EventKind,
        event_name: Label,
        fields: Fields,
    ) -> (Label, InterruptCause) {
        let [irq, vector, device] =
            get_values(fields, [FieldKey::Irq, FieldKey::Vec, FieldKey::Name]);
        let number = to_integer(irq.or(vector)).unwrap_or(-1);
        *self.interrupts.entry((event_name, number)).or_insert_with(|| {
            let event_name = self.labels.text(event_name);
            let name = format_interrupt_name(kind, &event_name, number, device);
            (self.labels.label(&name), classify_interrupt(kind, &event_name, number))
        })
    }
}

/// The state of a switch whose `prev_state` is missing or invalid.
const DEFAULT_PREV_STATE: PrevState = PrevState::Blocked(WaitKind::Unknown);

#[inline]
fn to_integer(value: Option<Value>) -> Option<i64> {
    value?.as_int()
}

#[inline]
fn to_task<'a>(tid: Option<Value>, comm: Option<Value<'a>>) -> Option<TaskRef<'a>> {
    Some(TaskRef { tid: to_integer(tid)?, name: comm.and_then(Value::as_text) })
}

/// In ftrace and perf, the field `pid` is a thread id.
#[inline]
fn decode_task(fields: Fields<'_>) -> Option<TaskRef<'_>> {
    let [tid, pid, comm] = get_values(fields, [FieldKey::Tid, FieldKey::Pid, FieldKey::Comm]);
    to_task(tid.or(pid), comm)
}

#[inline]
fn decode_fork(fields: Fields<'_>) -> Option<KernelEvent<'_>> {
    use FieldKey::*;
    let [parent_tid, parent_pid, pid, child_tid, child_pid, child_comm] =
        get_values(fields, [ParentTid, ParentPid, Pid, ChildTid, ChildPid, ChildComm]);
    Some(KernelEvent::Fork {
        parent_tid: to_integer(parent_tid.or(parent_pid).or(pid))?,
        child: to_task(child_tid.or(child_pid), child_comm)?,
        pid: to_integer(child_tid.and(child_pid)),
    })
}

#[inline]
fn decode_state_dump(fields: Fields<'_>) -> Option<KernelEvent<'_>> {
    use FieldKey::*;
    let [tid, name, pid, parent_tid, status] = get_values(fields, [Tid, Name, Pid, Ppid, Status]);
    Some(KernelEvent::StateDump {
        task: to_task(tid, name)?,
        pid: to_integer(pid),
        parent_tid: to_integer(parent_tid),
        status: to_integer(status),
    })
}

/// For a soft IRQ, `number` is an index into [`SOFTIRQ_NAMES`].
fn classify_interrupt(kind: EventKind, event_name: &str, number: i64) -> InterruptCause {
    match (kind, number) {
        (EventKind::SoftirqEntry, 1 | 8) => InterruptCause::Timer,
        (EventKind::SoftirqEntry, 2 | 3) => InterruptCause::Network,
        (EventKind::SoftirqEntry, 4 | 5) => InterruptCause::Disk,
        (EventKind::SoftirqEntry, 7) | (EventKind::IrqEntry, 0) => InterruptCause::Scheduler,
        (EventKind::VectorEntry, _) if event_name.contains("local_timer") => InterruptCause::Timer,
        _ => InterruptCause::Other,
    }
}

fn format_interrupt_name(
    kind: EventKind,
    event_name: &str,
    number: i64,
    device: Option<Value>,
) -> String {
    let softirq_name = usize::try_from(number).ok().and_then(|index| SOFTIRQ_NAMES.get(index));
    match kind {
        EventKind::SoftirqEntry if let Some(name) = softirq_name => format!("soft IRQ {name}"),
        EventKind::SoftirqEntry => format!("soft IRQ {number}"),
        EventKind::IrqEntry if let Some(device) = device => format!("IRQ {number} {device}"),
        EventKind::IrqEntry => format!("IRQ {number}"),
        _ => {
            let (vector, _) = split_vector_name(event_name).unwrap_or_default();
            format!("IRQ {vector}")
        }
    }
}

/// Returns `None` for a packet that is not TCP, or whose header was not recorded.
fn decode_message_id(protocol: Protocol, fields: Fields) -> Option<[i64; 3]> {
    use FieldKey::*;
    let decode_tcp_header = |keys: [FieldKey; 3]| {
        let [sequence, acknowledgement, flags] = get_integers(fields, keys);
        Some([sequence?, acknowledgement?, flags?])
    };
    let [vm_id, counter, message_id] = get_integers(fields, [VmUid, Cnt, MessageId]);
    match protocol {
        Protocol::GuestToHost | Protocol::HostToGuest => Some([vm_id?, counter?, 0]),
        Protocol::Numbered => Some([message_id?, 0, 0]),
        Protocol::Tcp => [[Seq, Ack, Flags], [V4Seq, V4Ack, V4Flags], [V6Seq, V6Ack, V6Flags]]
            .into_iter()
            .find_map(decode_tcp_header),
    }
}

fn decode_block_event(kind: EventKind, fields: Fields<'_>) -> Option<KernelEvent<'_>> {
    use FieldKey::*;
    let [device, mut sector, sector_count, request_sector, next_request_sector] =
        get_integers(fields, [Dev, Sector, NrSector, RequestSector, NextRequestSector]);
    let [disk_name, rwbs] = get_values(fields, [DiskName, Rwbs]);
    // A flush is issued at sector 0, and completes at sector -1.
    if sector == Some(-1) || (sector == Some(u32::MAX.into()) && sector_count == Some(0)) {
        sector = Some(0);
    }
    let event = match kind {
        EventKind::DiskName => BlockEvent::DiskName(disk_name?.as_text()?),
        EventKind::BlockInsert if sector_count? == 0 => return Some(KernelEvent::Ignored),
        EventKind::BlockInsert => BlockEvent::Insert { sector: sector? },
        EventKind::BlockFrontMerge => BlockEvent::Merge {
            from_sector: sector?.wrapping_add(sector_count?),
            to_sector: sector?,
        },
        EventKind::BlockMergeRequests => {
            BlockEvent::Merge { from_sector: next_request_sector?, to_sector: request_sector? }
        }
        EventKind::BlockIssue => BlockEvent::Issue { sector: sector? },
        _ => BlockEvent::Complete {
            sector: sector?,
            sector_count: sector_count?,
            direction: rwbs.and_then(decode_io_direction),
        },
    };
    Some(KernelEvent::Block { device: device?, event })
}

/// `rwbs` is a string of letters in ftrace, and a bit set in LTTng.
fn decode_io_direction(rwbs: Value) -> Option<IoDirection> {
    const WRITE_FLAG: i64 = 1;
    const READ_OR_READAHEAD_FLAGS: i64 = 4 | 8;
    match rwbs {
        Value::Text(letters) if letters.contains(&b'W') => Some(IoDirection::Write),
        Value::Text(letters) => letters.contains(&b'R').then_some(IoDirection::Read),
        bits if bits.as_int()? & WRITE_FLAG != 0 => Some(IoDirection::Write),
        bits => (bits.as_int()? & READ_OR_READAHEAD_FLAGS != 0).then_some(IoDirection::Read),
    }
}
