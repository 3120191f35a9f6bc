//! A first pass over the events of several hosts. It collects the messages that synchronise their
//! clocks, and determines which host thread runs which virtual CPU.

use crate::decode::{EventDecoder, KernelEvent};
use crate::messages::{Endpoint, Message, MessageMatcher};
use crate::stream::{Chunk, EventHeader};
use foldhash::HashMap;
use std::collections::BTreeMap;

/// Maps CPU `cpu` of `guest` to the thread `tid` of `host` that runs it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct VcpuMapping {
    pub guest: usize,
    pub cpu: u32,
    pub host: usize,
    pub tid: i64,
}

#[derive(Default)]
struct HostScan {
    event_count: u64,
    tid_by_cpu: HashMap<u32, i64>,
    pid_by_tid: HashMap<i64, i64>,
    /// The virtual machine id of this host, if it is a guest.
    vm_id: Option<i64>,
    /// The virtual machine that each thread has exchanged a `vmsync` message with.
    vm_id_by_tid: BTreeMap<i64, i64>,
    /// The virtual CPU that each thread has entered.
    vcpu_by_tid: BTreeMap<i64, u32>,
}

impl HostScan {
    #[inline]
    fn process_event(&mut self, header: EventHeader, event: KernelEvent) {
        let current_tid = header.task().or_else(|| self.tid_by_cpu.get(&header.cpu()?).copied());
        match event {
            KernelEvent::Switch { next, .. } => {
                if let Some(cpu) = header.cpu() {
                    self.tid_by_cpu.insert(cpu, next.tid);
                }
            }
            KernelEvent::Fork { child: task, pid: Some(pid), .. }
            | KernelEvent::StateDump { task, pid: Some(pid), .. } => {
                self.pid_by_tid.insert(task.tid, pid);
            }
            KernelEvent::KvmEntry { vcpu: Some(vcpu) } => {
                if let Some(tid) = current_tid
                    && let Ok(vcpu) = vcpu.try_into()
                {
                    self.vcpu_by_tid.insert(tid, vcpu);
                }
            }
            _ => {}
        }
        if let Some(sync) = event.as_vm_sync() {
            if sync.is_in_guest {
                self.vm_id = Some(sync.vm_id);
            } else if let Some(tid) = current_tid {
                self.vm_id_by_tid.insert(tid, sync.vm_id);
            }
        }
    }
}

pub struct Prescan {
    hosts: Vec<(EventDecoder, HostScan)>,
    matcher: MessageMatcher<()>,
    pub messages: Vec<Message<()>>,
}

impl Prescan {
    pub fn new(decoders: impl Iterator<Item = EventDecoder>) -> Self {
        let hosts = decoders.map(|decoder| (decoder, HostScan::default())).collect();
        Self { hosts, matcher: MessageMatcher::default(), messages: Vec::new() }
    }

    pub fn process_chunk(&mut self, chunk: &Chunk) {
        for (header, fields) in chunk.events() {
            let (decoder, scan) = &mut self.hosts[header.host as usize];
            scan.event_count += 1;
            let Some(event) = decoder.decode(header.name, fields) else { continue };
            scan.process_event(header, event);
            if let KernelEvent::Message { key, is_sent } = event {
                let endpoint =
                    Endpoint { host: header.host.into(), time: header.time, payload: () };
                if let Some(message) = self.matcher.add_endpoint(key, is_sent, endpoint) {
                    self.messages.push(message);
                }
            }
        }
    }

    pub fn get_event_counts(&self) -> Vec<u64> {
        self.hosts.iter().map(|(_, scan)| scan.event_count).collect()
    }

    pub fn is_guest(&self, host: usize) -> bool {
        let (_, scan) = &self.hosts[host];
        scan.vm_id.is_some()
    }

    /// `get_header_pid(host, tid)` returns the process id that the event headers give for a thread.
    pub fn map_vcpus(
        &self,
        get_header_pid: impl Fn(usize, i64) -> Option<i64>,
    ) -> Vec<VcpuMapping> {
        let mut mappings = Vec::<VcpuMapping>::new();
        for (host, (_, scan)) in self.hosts.iter().enumerate() {
            let get_pid =
                |tid: i64| scan.pid_by_tid.get(&tid).copied().or_else(|| get_header_pid(host, tid));
            let vm_id_by_pid: HashMap<_, _> = scan
                .vm_id_by_tid
                .iter()
                .filter_map(|(&tid, &vm_id)| Some((get_pid(tid)?, vm_id)))
                .collect();
            for (&tid, &cpu) in &scan.vcpu_by_tid {
                let vm_id =
                    scan.vm_id_by_tid.get(&tid).or_else(|| vm_id_by_pid.get(&get_pid(tid)?));
                if tid != 0
                    && let Some(&vm_id) = vm_id
                    && let Some(guest) = self.find_guest(vm_id)
                    && guest != host
                    && !mappings.iter().any(|mapping| mapping.guest == guest && mapping.cpu == cpu)
                {
                    mappings.push(VcpuMapping { guest, cpu, host, tid });
                }
            }
        }
        mappings
    }

    fn find_guest(&self, vm_id: i64) -> Option<usize> {
        self.hosts.iter().position(|(_, scan)| scan.vm_id == Some(vm_id))
    }
}
