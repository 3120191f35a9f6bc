//! Durations by state.

use runlens_plugin_api::State;

/// A duration for each [`State`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StateTimes([i64; State::ALL.len()]);

impl StateTimes {
    #[inline]
    pub fn add(&mut self, state: State, time: i64) {
        self.0[state as usize] = self.0[state as usize].wrapping_add(time);
    }

    #[inline]
    pub fn get_time(&self, state: State) -> i64 {
        self.0[state as usize]
    }

    pub fn get_total_time(&self) -> i64 {
        self.0.iter().fold(0, |sum, &time| sum.wrapping_add(time))
    }

    /// Returns the time on a CPU: in user mode, in the kernel or in an interrupt.
    pub fn get_busy_time(&self) -> i64 {
        [State::Running, State::Kernel, State::Interrupt]
            .iter()
            .fold(0, |sum, &state| sum.wrapping_add(self.get_time(state)))
    }
}

pub fn get_state_title(state: State) -> &'static str {
    match state {
        State::Activity => "Activity",
        State::Running => "Running",
        State::Kernel => "In the kernel",
        State::Interrupt => "Interrupt",
        State::Hypervisor => "Hypervisor",
        State::Stolen => "Stolen",
        State::Runnable => "Waiting for a core",
        State::Blocked => "Blocked",
        State::Idle => "Idle",
    }
}
