//! The names of the fields that the decoder reads. They are the first labels of a run, so a field is
//! identified by comparing integers.

use runlens_plugin_api::{Fields, Label, Labels, Value};

macro_rules! define_field_keys {
    ($($key:ident = $name:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum FieldKey {
            $($key,)+
        }

        const FIELD_NAMES: &[&str] = &[$($name),+];
    };
}

// The most frequent keys come first, because the first 16 labels are encoded in one byte.
define_field_keys! {
    PrevComm = "prev_comm",
    PrevPid = "prev_pid",
    PrevTid = "prev_tid",
    PrevPrio = "prev_prio",
    PrevState = "prev_state",
    NextComm = "next_comm",
    NextPid = "next_pid",
    NextTid = "next_tid",
    NextPrio = "next_prio",
    Comm = "comm",
    Pid = "pid",
    Tid = "tid",
    Prio = "prio",
    TargetCpu = "target_cpu",
    Ret = "ret",
    Vec = "vec",
    Ack = "ack_seq",
    Args = "args",
    Buf = "buf",
    Bytes = "bytes",
    ChildComm = "child_comm",
    ChildPid = "child_pid",
    ChildTid = "child_tid",
    Cnt = "cnt",
    CommonFlags = "common_flags",
    DestCpu = "dest_cpu",
    Dev = "dev",
    DiskName = "diskname",
    ExitReason = "exit_reason",
    Flags = "flags",
    Id = "id",
    Irq = "irq",
    MessageId = "msgid",
    Msg = "msg",
    Name = "name",
    NextRequestSector = "nextrq_sector",
    NrSector = "nr_sector",
    Order = "order",
    OrigCpu = "orig_cpu",
    ParentPid = "parent_pid",
    ParentTid = "parent_tid",
    Ppid = "ppid",
    RequestSector = "rq_sector",
    Runtime = "runtime",
    Rwbs = "rwbs",
    Sector = "sector",
    Seq = "seq",
    Status = "status",
    Text = "text",
    VcpuId = "vcpu_id",
    VmUid = "vm_uid",
    V4Seq = "network_header.ipv4.transport_header.tcp.seq",
    V4Ack = "network_header.ipv4.transport_header.tcp.ack_seq",
    V4Flags = "network_header.ipv4.transport_header.tcp.flags",
    V6Seq = "network_header.ipv6.transport_header.tcp.seq",
    V6Ack = "network_header.ipv6.transport_header.tcp.ack_seq",
    V6Flags = "network_header.ipv6.transport_header.tcp.flags",
}

impl FieldKey {
    /// Interns all field names. Panics unless they become the first entries of `labels`.
    pub fn register_labels(labels: &Labels) {
        for (index, name) in (0..).zip(FIELD_NAMES) {
            assert_eq!(
                labels.label(name),
                Label(index),
                "field key `{name}` must have label {index}"
            );
        }
    }

    #[inline]
    pub fn label(self) -> Label {
        Label(self as u32)
    }
}

/// Returns the value of each of `keys`, in a single pass over `fields`.
#[inline(always)]
pub fn get_values<const N: usize>(
    fields: Fields<'_>,
    keys: [FieldKey; N],
) -> [Option<Value<'_>>; N] {
    let mut values = [None; N];
    for (name, value) in fields {
        if let Some(index) = keys.iter().position(|key| key.label() == name) {
            values[index] = Some(value);
        }
    }
    values
}

#[inline(always)]
pub fn get_integers<const N: usize>(fields: Fields, keys: [FieldKey; N]) -> [Option<i64>; N] {
    get_values(fields, keys).map(|value| value?.as_int())
}
