//! A read-only view of an imported run, from which all output is built.

use crate::import::clocks::Clock;
use crate::import::hosts::Host;
use crate::import::state::{Cpu, KernelModel, Thread};
use runlens_plugin_api::Labels;
use std::borrow::Cow;
use std::cmp::Reverse;

pub struct Run<'a> {
    pub hosts: &'a [Host],
    pub clocks: &'a [Clock],
    pub model: &'a KernelModel,
    pub labels: Labels,
    /// Sorted by descending CPU time.
    pub threads: Vec<&'a Thread>,
    /// Sorted by host and number.
    pub cpus: Vec<&'a Cpu>,
}

/// Fractions of the total time of a host's CPUs.
pub struct CpuFractions {
    pub busy: f64,
    pub unknown: f64,
}

impl<'a> Run<'a> {
    pub fn new(
        hosts: &'a [Host],
        clocks: &'a [Clock],
        model: &'a KernelModel,
        labels: Labels,
    ) -> Self {
        let mut threads = Vec::from_iter(&model.threads);
        threads.sort_by_cached_key(|thread| (Reverse(thread.cpu_time), thread.host, thread.tid));
        let mut cpus = Vec::from_iter(&model.cpus);
        cpus.sort_by_key(|cpu| (cpu.host, cpu.number));
        Self { hosts, clocks, model, labels, threads, cpus }
    }

    /// Prefixes `name` with the name of `host` if the run has several hosts.
    pub fn qualify_name(&self, host: usize, name: &str) -> String {
        if self.hosts.len() > 1 {
            format!("{}: {name}", self.hosts[host].name)
        } else {
            name.into()
        }
    }

    pub fn format_cpu_title(&self, cpu: &Cpu) -> String {
        self.qualify_name(cpu.host, &format!("CPU {}", cpu.number))
    }

    pub fn get_host_cpus(&self, host: usize) -> impl Iterator<Item = &Cpu> {
        self.cpus.iter().copied().filter(move |cpu| cpu.host == host)
    }

    pub fn get_host_threads(&self, host: usize) -> impl Iterator<Item = &Thread> {
        self.threads.iter().copied().filter(move |thread| thread.host == host)
    }

    /// Returns `true` if `host` is a guest whose CPUs are mapped to threads of another host.
    pub fn is_mapped_guest(&self, host: usize) -> bool {
        self.model.vcpus.iter().any(|vcpu| vcpu.mapping.guest == host)
    }

    pub fn has_reference_clock(&self, host: usize) -> bool {
        let mut relations = self.clocks.iter().filter_map(|clock| clock.relation.as_ref());
        self.clocks[host].relation.is_none()
            && (self.hosts.len() == 1 || relations.any(|relation| relation.parent_host == host))
    }

    /// Returns the time in which no event shows which task ran on `cpu`.
    pub fn get_unknown_time(&self, cpu: &Cpu) -> i64 {
        let duration = self.model.hosts[cpu.host].range.map_or(0, |range| range.duration());
        duration - cpu.busy_time - cpu.idle_time
    }

    pub fn get_cpu_fractions(&self, host: usize) -> CpuFractions {
        let busy: f64 = self.get_host_cpus(host).map(|cpu| cpu.busy_time as f64).sum();
        let idle: f64 = self.get_host_cpus(host).map(|cpu| cpu.idle_time as f64).sum();
        let unknown: f64 =
            self.get_host_cpus(host).map(|cpu| self.get_unknown_time(cpu) as f64).sum();
        let total = (busy + unknown + idle).max(1.0);
        CpuFractions { busy: busy / total, unknown: unknown / total }
    }

    pub fn has_switches(&self) -> bool {
        self.cpus.iter().any(|cpu| cpu.switch_count > 0)
    }

    pub fn count_events(&self) -> u64 {
        self.model.hosts.iter().map(|host| host.event_count).sum()
    }
}

pub fn get_thread_name(thread: &Thread) -> Option<Cow<'_, str>> {
    thread.name.as_deref().map(String::from_utf8_lossy)
}

/// Formats a kernel `dev_t` as `major,minor`.
pub fn format_device_number(device: i64) -> String {
    format!("{},{}", device >> 20, device & 0xf_ffff)
}
