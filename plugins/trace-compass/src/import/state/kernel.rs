//! System calls and interrupts.

use super::model::{OpenInterrupt, OpenSyscall, ThreadState, TraceAnomaly};
use super::tracker::KernelTracker;
use crate::decode::Syscall;
use crate::tables::SyscallRow;
use runlens_plugin_api::{Label, State};

/// Linux's `MAX_RW_COUNT`. A larger return value is an error code of a 32-bit kernel.
const MAX_TRANSFER_BYTES: i64 = 0x7fff_f000;
/// Interrupts nest deeper than this only if their exits are lost.
const MAX_INTERRUPT_DEPTH: usize = 8;

impl KernelTracker<'_> {
    /// The entry replaces an open system call, unless it is the raw duplicate of a named entry.
    pub(super) fn handle_syscall_entry(&mut self, thread_index: usize, syscall: Syscall) {
        let thread = &mut self.model.threads[thread_index];
        let is_duplicate = syscall.is_raw
            && thread
                .open_syscall
                .is_some_and(|open| !open.syscall.is_raw && open.entry_time.is_some());
        if !is_duplicate {
            thread.open_syscall = Some(OpenSyscall { syscall, entry_time: Some(self.now) });
            thread.last_returned_syscall = None;
            self.update_syscall_spans(thread_index);
        }
    }

    /// `syscall` is `None` if the event does not identify the system call.
    pub(super) fn handle_syscall_return(
        &mut self,
        thread_index: usize,
        syscall: Option<Syscall>,
        result: Option<i64>,
    ) {
        let thread = &mut self.model.threads[thread_index];
        let open = thread.open_syscall.take();
        let previous = thread.last_returned_syscall.take();
        let is_duplicate = previous
            .zip(syscall)
            .is_some_and(|(previous, syscall)| previous.is_raw != syscall.is_raw);
        if is_duplicate {
            return;
        }
        thread.last_returned_syscall = syscall;
        if let Some(OpenSyscall { syscall: Syscall { name, .. }, entry_time: Some(time) }) = open {
            let duration = self.now - time;
            self.model.syscalls.entry(name).or_default().add(time, duration, thread.label);
            self.writers.syscalls.push(SyscallRow {
                time,
                duration,
                name,
                thread: thread.label,
                tid: thread.tid,
                result,
            });
        }
        if let Some(syscall) = syscall.or(open.map(|open| open.syscall))
            && let Some(direction) = syscall.direction
            && let Some(bytes @ 0..=MAX_TRANSFER_BYTES) = result
        {
            thread.io_bytes[direction as usize].add(self.now, bytes, &mut self.writers);
        }
        self.update_syscall_spans(thread_index);
    }

    fn update_syscall_spans(&mut self, thread_index: usize) {
        self.update_thread_span(thread_index);
        if let ThreadState::Running(Some(cpu_index)) = self.model.threads[thread_index].state {
            self.update_kernel_span(cpu_index);
        }
    }

    pub(super) fn handle_interrupt_entry(&mut self, cpu_index: usize, is_soft: bool, name: Label) {
        let stack = &mut self.model.cpus[cpu_index].interrupts;
        // A soft IRQ is never nested, and no handler interrupts itself.
        let max_depth = if is_soft {
            0
        } else {
            stack.iter().position(|interrupt| interrupt.name == name).unwrap_or(MAX_INTERRUPT_DEPTH)
        };
        stack.truncate(max_depth);
        stack.push(OpenInterrupt { is_soft, name });
        self.update_interrupt_spans(cpu_index);
    }

    pub(super) fn handle_interrupt_exit(&mut self, cpu_index: usize, is_soft: bool) {
        let cpu = &mut self.model.cpus[cpu_index];
        match cpu.interrupts.iter().rposition(|interrupt| interrupt.is_soft == is_soft) {
            Some(depth) => cpu.interrupts.truncate(depth),
            // The recording of a CPU may begin inside an interrupt.
            None if cpu.switch_count == 0 => {}
            None => self.count_anomaly(TraceAnomaly::UnmatchedInterruptExit),
        }
        self.update_interrupt_spans(cpu_index);
    }

    fn update_interrupt_spans(&mut self, cpu_index: usize) {
        self.update_kernel_span(cpu_index);
        if let Some(thread_index) = self.model.cpus[cpu_index].current.thread() {
            self.update_thread_span(thread_index);
        }
    }

    /// Updates the track of a CPU's interrupts and system calls.
    #[inline]
    pub(super) fn update_kernel_span(&mut self, cpu_index: usize) {
        let cpu = &mut self.model.cpus[cpu_index];
        let state = cpu.get_interrupt_state().or_else(|| {
            let open = self.model.threads[cpu.current.thread()?].open_syscall?;
            Some((State::Kernel, open.syscall.name))
        });
        cpu.kernel_spans.set_state(self.now, state, &mut self.writers);
    }
}
