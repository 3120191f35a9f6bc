//! A guest's CPU is a thread of its host. The guest's current thread really runs only while that
//! host thread is on a CPU and in guest mode.

use super::model::{CurrentTask, LostTime, ThreadState, Vcpu};
use super::tracker::KernelTracker;
use super::writers::{SpanBuilder, SpanState};
use crate::import::prescan::VcpuMapping;
use runlens_plugin_api::{Label, State, Value};

impl KernelTracker<'_> {
    pub(super) fn add_vcpu(&mut self, mapping: VcpuMapping) {
        let guest_cpu = self.get_or_add_cpu(mapping.guest, mapping.cpu);
        self.model.cpus[guest_cpu].vcpu = Some(self.model.vcpus.len());
        self.model.vcpus.push(Vcpu {
            mapping,
            spans: SpanBuilder::new(&mut self.writers),
            label: self.writers.labels.reserve(),
            guest_cpu,
            host_cpu: None,
            is_in_guest_mode: false,
            exit_label: None,
            preemption_label: None,
            is_traced: false,
            lost_time: LostTime::default(),
            accounted_until: 0,
        });
    }

    /// Starts the virtual CPUs of the current host, at its first event.
    pub(super) fn begin_vcpus(&mut self) {
        for vcpu in self.model.vcpus.iter_mut().filter(|vcpu| vcpu.mapping.guest == self.host) {
            vcpu.take_lost_time(self.now);
            vcpu.is_traced = true;
            self.model.cpus[vcpu.guest_cpu].slice_start = self.now;
        }
    }

    /// Updates the virtual CPUs that a switch on the CPU of a host or of a guest affects.
    pub(super) fn update_vcpus_after_switch(
        &mut self,
        cpu_index: usize,
        outgoing: CurrentTask,
        incoming: CurrentTask,
    ) {
        if let Some(vcpu_index) = self.get_task_vcpu(outgoing) {
            let label = self.writers.labels.label("preempted by the host");
            self.update_vcpu(vcpu_index, |vcpu| {
                if vcpu.host_cpu.is_none_or(|host_cpu| host_cpu == cpu_index) {
                    vcpu.preemption_label = Some(label);
                    vcpu.host_cpu = None;
                    vcpu.is_in_guest_mode = false;
                }
            });
        }
        if let Some(vcpu_index) = self.get_task_vcpu(incoming) {
            self.update_vcpu(vcpu_index, |vcpu| {
                vcpu.preemption_label = None;
                vcpu.host_cpu = Some(cpu_index);
            });
        }
        if let Some(vcpu_index) = self.model.cpus[cpu_index].vcpu {
            self.update_vcpu(vcpu_index, |_| {});
        }
        self.update_physical_span(cpu_index);
    }

    /// Returns the index of the virtual CPU that `task` runs.
    fn get_task_vcpu(&self, task: CurrentTask) -> Option<usize> {
        self.model.threads[task.thread()?].vcpu
    }

    pub(super) fn handle_kvm_entry(&mut self, thread: Option<usize>) {
        self.model.hosts[self.host].runs_guests = true;
        if let Some(vcpu_index) = thread.and_then(|thread| self.model.threads[thread].vcpu) {
            self.set_exit_label(vcpu_index, None);
        }
    }

    pub(super) fn handle_kvm_exit(&mut self, thread: Option<usize>, reason: Option<Value>) {
        self.model.hosts[self.host].runs_guests = true;
        if let Some(vcpu_index) = thread.and_then(|thread| self.model.threads[thread].vcpu) {
            let text = reason.map_or("exit".into(), |reason| format!("exit {reason}"));
            self.set_exit_label(vcpu_index, Some(self.writers.labels.label(&text)));
        }
    }

    /// `None` enters guest mode.
    fn set_exit_label(&mut self, vcpu_index: usize, exit_label: Option<Label>) {
        self.update_vcpu(vcpu_index, |vcpu| {
            vcpu.exit_label = exit_label;
            vcpu.preemption_label = None;
            vcpu.is_in_guest_mode = exit_label.is_none();
        });
    }

    /// Applies `modify` to a virtual CPU, and updates every track that depends on it.
    fn update_vcpu(&mut self, vcpu_index: usize, modify: impl FnOnce(&mut Vcpu)) {
        let vcpu = &mut self.model.vcpus[vcpu_index];
        vcpu.account_lost_time(self.now);
        modify(vcpu);
        let Vcpu { guest_cpu, host_cpu, .. } = *vcpu;
        let guest_task = self.model.cpus[guest_cpu].current;
        if vcpu.is_traced && guest_task != CurrentTask::Unknown {
            // An idle guest loses no time, whatever the state of its host thread.
            let (activity, state) = match guest_task {
                CurrentTask::Idle => ("idle", State::Idle),
                _ => ("running", vcpu.get_lost_state().map_or(State::Running, |(state, _)| state)),
            };
            let exit_suffix = if vcpu.exit_label.is_some() { "+vmm" } else { "" };
            let preemption_suffix = if vcpu.preemption_label.is_some() { "+preempted" } else { "" };
            let label =
                self.writers.labels.label(&[activity, exit_suffix, preemption_suffix].concat());
            vcpu.spans.set_state(self.now, Some((state, label)), &mut self.writers);
            if let Some(thread) = guest_task.thread()
                && self.model.threads[thread].state == ThreadState::Running(Some(guest_cpu))
            {
                self.update_thread_span(thread);
            }
        }
        if let Some(host_cpu) = host_cpu {
            self.update_physical_span(host_cpu);
        }
    }

    fn update_physical_span(&mut self, cpu_index: usize) {
        let state = self.get_physical_state(cpu_index);
        if let Some(spans) = &mut self.model.cpus[cpu_index].physical_spans {
            spans.set_state(self.now, state, &mut self.writers);
        }
    }

    /// A host's CPU runs the guest's current task in guest mode, and otherwise the host's.
    fn get_physical_state(&self, cpu_index: usize) -> SpanState {
        let cpu = &self.model.cpus[cpu_index];
        let host = &self.model.hosts[cpu.host];
        if let Some(vcpu) = self.get_task_vcpu(cpu.current).map(|index| &self.model.vcpus[index])
            && vcpu.is_in_guest_mode
        {
            let guest_task = if vcpu.is_traced {
                self.model.cpus[vcpu.guest_cpu].current
            } else {
                CurrentTask::Unknown
            };
            self.get_task_state(guest_task).or(Some((State::Running, vcpu.label)))
        } else if host.event_count < host.expected_event_count {
            self.get_task_state(cpu.current)
        } else {
            None
        }
    }

    fn get_task_state(&self, task: CurrentTask) -> SpanState {
        let state = if task == CurrentTask::Idle { State::Idle } else { State::Running };
        Some((state, self.get_task_label(task)?))
    }

    /// Handles the last event of the current host. After it, the lost time of its guests is unknown.
    pub(super) fn end_vcpus(&mut self) {
        for vcpu_index in 0..self.model.vcpus.len() {
            let vcpu = &mut self.model.vcpus[vcpu_index];
            if vcpu.mapping.guest == self.host {
                vcpu.spans.finish(self.now, &mut self.writers);
                vcpu.is_traced = false;
                // The guest's last thread gets a span on the host's CPU, even one of length 0.
                if vcpu.is_in_guest_mode
                    && let Some(host_cpu) = vcpu.host_cpu
                    && let Some(spans) = &mut self.model.cpus[host_cpu].physical_spans
                {
                    spans.finish(self.now, &mut self.writers);
                }
            } else if vcpu.mapping.host == self.host {
                self.update_vcpu(vcpu_index, |vcpu| {
                    vcpu.exit_label = None;
                    vcpu.preemption_label = None;
                });
            }
        }
        for cpu_index in 0..self.model.cpus.len() {
            if self.model.cpus[cpu_index].host == self.host {
                self.update_physical_span(cpu_index);
            }
        }
    }

    pub(super) fn finish_physical_spans(&mut self) {
        for spans in self.model.cpus.iter_mut().filter_map(|cpu| cpu.physical_spans.as_mut()) {
            spans.finish(self.now, &mut self.writers);
        }
    }
}
