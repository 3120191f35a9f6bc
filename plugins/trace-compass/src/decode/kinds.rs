//! Classifies events by name. The names of every tracer are accepted in every format.

use super::event::{InterruptCause, Protocol, Syscall, WakeupStage};
use runlens_plugin_api::Labels;

const IGNORED_PREFIXES: [&str; 8] =
    ["sched_", "lttng_statedump_", "softirq_", "irq_", "hrtimer_", "timer_", "block_", "ipi_"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EventKind {
    Switch,
    Wakeup(WakeupStage),
    Handler {
        cause: InterruptCause,
        is_entry: bool,
    },
    Migrate,
    Runtime,
    Fork,
    Exit,
    Free,
    ProcessDump,
    SyscallEntry(Syscall),
    /// Contains the system call if the event name includes it.
    SyscallReturn(Option<Syscall>),
    /// A system call entry whose `id` field is the system call number.
    RawSyscallEntry,
    /// A system call return with a number, or else the entry of the `exit` system call.
    SysExit,
    IrqEntry,
    /// An interrupt vector with dedicated tracepoints, such as `local_timer_entry`.
    VectorEntry,
    IrqExit,
    SoftirqEntry,
    SoftirqExit,
    Marker,
    /// `sign` is 1 for an allocation and -1 for a deallocation.
    Pages {
        sign: i64,
    },
    PageFault,
    DiskName,
    BlockInsert,
    BlockFrontMerge,
    BlockMergeRequests,
    BlockIssue,
    BlockComplete,
    KvmEntry,
    KvmExit,
    Message {
        protocol: Protocol,
        is_sent: bool,
    },
    /// An event that is common in recordings, and that no analysis uses.
    Ignored,
    Unknown,
}

/// Removes the subsystem that perf prepends, as in `sched:sched_switch`.
pub fn strip_subsystem_prefix(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

impl EventKind {
    pub fn classify(name: &str, labels: &Labels) -> Self {
        use InterruptCause::{Network, Timer};
        use Protocol::*;
        if matches!(name, "lttng_ust_tracef:event" | "lttng_logger") {
            return Self::Marker;
        }
        match strip_subsystem_prefix(name) {
            "sched_switch" => Self::Switch,
            "sched_waking" => Self::Wakeup(WakeupStage::Waking),
            "sched_wakeup" | "sched_ttwu" => Self::Wakeup(WakeupStage::Woken),
            "sched_wakeup_new" => Self::Wakeup(WakeupStage::New),
            "hrtimer_expire_entry" | "timer_hrtimer_expire_entry" => {
                Self::Handler { cause: Timer, is_entry: true }
            }
            "hrtimer_expire_exit" | "timer_hrtimer_expire_exit" => {
                Self::Handler { cause: Timer, is_entry: false }
            }
            "netif_receive_skb_internal_entry" => Self::Handler { cause: Network, is_entry: true },
            "netif_receive_skb_internal_return" => {
                Self::Handler { cause: Network, is_entry: false }
            }
            "sched_migrate_task" => Self::Migrate,
            "sched_stat_runtime" => Self::Runtime,
            "sched_process_fork" => Self::Fork,
            "sched_process_exit" => Self::Exit,
            "sched_process_free" => Self::Free,
            "lttng_statedump_process_state" => Self::ProcessDump,
            "sys_enter" => Self::RawSyscallEntry,
            "sys_exit" => Self::SysExit,
            "exit_syscall" => Self::SyscallReturn(None),
            "irq_handler_entry" => Self::IrqEntry,
            "irq_handler_exit" => Self::IrqExit,
            "softirq_entry" | "irq_softirq_entry" => Self::SoftirqEntry,
            "softirq_exit" | "irq_softirq_exit" => Self::SoftirqExit,
            "tracing_mark_write" | "print" => Self::Marker,
            "kmem_mm_page_alloc" | "mm_page_alloc" => Self::Pages { sign: 1 },
            "kmem_mm_page_free" | "mm_page_free" => Self::Pages { sign: -1 },
            "page_fault_user" | "x86_exceptions_page_fault_user" => Self::PageFault,
            "lttng_statedump_block_device" | "statedump_block_device" => Self::DiskName,
            "block_rq_insert" => Self::BlockInsert,
            "block_bio_frontmerge" => Self::BlockFrontMerge,
            "addons_elv_merge_requests" => Self::BlockMergeRequests,
            "block_rq_issue" => Self::BlockIssue,
            "block_rq_complete" => Self::BlockComplete,
            "kvm_entry" | "kvm_x86_entry" => Self::KvmEntry,
            "kvm_exit" | "kvm_x86_exit" => Self::KvmExit,
            "vmsync_gh_guest" => Self::Message { protocol: GuestToHost, is_sent: true },
            "vmsync_gh_host" => Self::Message { protocol: GuestToHost, is_sent: false },
            "vmsync_hg_host" => Self::Message { protocol: HostToGuest, is_sent: true },
            "vmsync_hg_guest" => Self::Message { protocol: HostToGuest, is_sent: false },
            "inet_sock_local_out" | "net_dev_queue" => {
                Self::Message { protocol: Tcp, is_sent: true }
            }
            "inet_sock_local_in" | "net_if_receive_skb" | "netif_receive_skb" => {
                Self::Message { protocol: Tcp, is_sent: false }
            }
            "packet_sent" => Self::Message { protocol: Numbered, is_sent: true },
            "packet_received" => Self::Message { protocol: Numbered, is_sent: false },
            name if let Some(kind) = Self::classify_syscall(name, labels) => kind,
            name if let Some(kind) = Self::classify_vector(name) => kind,
            name if IGNORED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => Self::Ignored,
            _ => Self::Unknown,
        }
    }

    fn classify_syscall(name: &str, labels: &Labels) -> Option<Self> {
        let name = name.strip_prefix("compat_").unwrap_or(name);
        let strip_any_prefix =
            |prefixes: &[&str]| prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
        let returning_syscall = match name.strip_suffix(" ->") {
            Some(name) => name.strip_prefix("sys_"),
            None if name == "sys_exit_group" => None,
            None => strip_any_prefix(&["syscall_exit_", "sys_exit_"]),
        };
        if let Some(syscall) = returning_syscall {
            return Some(Self::SyscallReturn(Some(Syscall::from_name(syscall, labels))));
        }
        let syscall = strip_any_prefix(&["syscall_entry_", "sys_enter_", "sys_"])?;
        Some(Self::SyscallEntry(Syscall::from_name(syscall, labels)))
    }

    fn classify_vector(name: &str) -> Option<Self> {
        let (vector, suffix) = split_vector_name(name)?;
        let known_vectors = [
            "local_timer",
            "reschedule",
            "call_function",
            "call_function_single",
            "irq_work",
            "x86_platform_ipi",
            "ipi",
        ];
        let kind = match suffix {
            "entry" => Self::VectorEntry,
            "exit" => Self::IrqExit,
            _ => return None,
        };
        known_vectors.contains(&vector).then_some(kind)
    }
}

/// Splits an event name such as `x86_irq_vectors_local_timer_entry` into `local_timer` and `entry`.
pub fn split_vector_name(name: &str) -> Option<(&str, &str)> {
    strip_subsystem_prefix(name).trim_start_matches("x86_irq_vectors_").rsplit_once('_')
}
