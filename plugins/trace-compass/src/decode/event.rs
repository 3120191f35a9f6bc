//! The decoded form of an event.

use super::prev_state::PrevState;
use runlens_plugin_api::{Label, Labels, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IoDirection {
    Read,
    Write,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Syscall {
    pub name: Label,
    /// Set if the return value is a number of bytes transferred.
    pub direction: Option<IoDirection>,
    /// Whether the event has the system call's number instead of its name. A trace may have both events.
    pub is_raw: bool,
}

impl Syscall {
    pub fn from_name(name: &str, labels: &Labels) -> Self {
        let direction = match name {
            "read" | "pread" | "pread64" | "readv" | "preadv" | "preadv2" => {
                Some(IoDirection::Read)
            }
            "write" | "pwrite" | "pwrite64" | "writev" | "pwritev" | "pwritev2" => {
                Some(IoDirection::Write)
            }
            _ => None,
        };
        Self { name: labels.label(name), direction, is_raw: false }
    }
}

/// A reference to a thread in the fields of an event. `tid` 0 is the idle task of every CPU.
#[derive(Debug, Clone, Copy)]
pub struct TaskRef<'a> {
    pub tid: i64,
    pub name: Option<&'a [u8]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WakeupStage {
    /// `sched_waking`, which is emitted on the waker's CPU.
    Waking,
    /// `sched_wakeup`, which is emitted on the CPU of either thread.
    Woken,
    /// `sched_wakeup_new`, the first wakeup of a thread.
    New,
}

/// The subsystem that an interrupt, or a handler within it, serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InterruptCause {
    Timer,
    Disk,
    Network,
    Scheduler,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Protocol {
    GuestToHost,
    HostToGuest,
    Tcp,
    /// Packets with a `msgid` field.
    Numbered,
}

/// Identifies a message. Its send and receive events have equal keys.
pub type MessageKey = (Protocol, [i64; 3]);

/// An event of the block layer. A request is identified by its first sector.
#[derive(Debug, Clone, Copy)]
pub enum BlockEvent<'a> {
    DiskName(&'a [u8]),
    Insert {
        sector: i64,
    },
    /// The queued request at `from_sector` becomes part of the one at `to_sector`.
    Merge {
        from_sector: i64,
        to_sector: i64,
    },
    Issue {
        sector: i64,
    },
    Complete {
        sector: i64,
        sector_count: i64,
        direction: Option<IoDirection>,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum KernelEvent<'a> {
    Switch {
        prev: TaskRef<'a>,
        prev_state: PrevState,
        next: TaskRef<'a>,
        priority: Option<i64>,
    },
    Wakeup {
        task: TaskRef<'a>,
        target_cpu: Option<i64>,
        stage: WakeupStage,
        /// Derived from the field `common_flags`, which perf's CTF traces have.
        in_irq: bool,
    },
    Migrate {
        task: TaskRef<'a>,
        origin_cpu: Option<i64>,
        destination_cpu: Option<i64>,
    },
    /// The thread has run for `duration` nanoseconds since its switch-in or its last such event.
    Runtime {
        tid: i64,
        duration: i64,
    },
    Fork {
        parent_tid: i64,
        child: TaskRef<'a>,
        pid: Option<i64>,
    },
    /// The thread has begun to exit, and still runs.
    Exit {
        tid: i64,
    },
    Free {
        tid: i64,
    },
    /// The state of a thread at the start of tracing.
    StateDump {
        task: TaskRef<'a>,
        pid: Option<i64>,
        parent_tid: Option<i64>,
        status: Option<i64>,
    },
    SyscallEntry(Syscall),
    SyscallReturn {
        syscall: Option<Syscall>,
        result: Option<i64>,
    },
    InterruptEntry {
        is_soft: bool,
        name: Label,
        cause: InterruptCause,
    },
    /// Entry or exit of a timer callback or of the packet receive path.
    Handler {
        cause: InterruptCause,
        is_entry: bool,
    },
    InterruptExit {
        is_soft: bool,
    },
    Marker(&'a [u8]),
    /// The kernel has allocated `bytes`, or freed them if the value is negative.
    Memory {
        bytes: i64,
    },
    PageFault,
    Block {
        device: i64,
        event: BlockEvent<'a>,
    },
    KvmEntry {
        vcpu: Option<i64>,
    },
    KvmExit {
        reason: Option<Value<'a>>,
    },
    Message {
        key: MessageKey,
        is_sent: bool,
    },
    /// A known event that no analysis uses.
    Ignored,
    Unknown,
}

/// The fields of a `vmsync` event, which a guest and its host exchange.
#[derive(Debug, Clone, Copy)]
pub struct VmSync {
    pub vm_id: i64,
    /// Whether the guest, and not the host, recorded the event.
    pub is_in_guest: bool,
}

impl KernelEvent<'_> {
    pub fn as_vm_sync(&self) -> Option<VmSync> {
        let Self::Message { key: (protocol, [vm_id, ..]), is_sent } = *self else { return None };
        match protocol {
            Protocol::GuestToHost => Some(VmSync { vm_id, is_in_guest: is_sent }),
            Protocol::HostToGuest => Some(VmSync { vm_id, is_in_guest: !is_sent }),
            Protocol::Tcp | Protocol::Numbered => None,
        }
    }
}
