//! A random but consistent schedule, as the events that a kernel would emit for it.

use fastrand::Rng;
use std::collections::BTreeMap;

pub const CPU_COUNT: usize = 3;
const THREAD_COUNT: usize = 7;
const STEP_COUNT: usize = 250;

pub struct Event {
    /// In microseconds.
    pub time: i64,
    pub cpu: usize,
    pub tid: usize,
    /// In the syntax of `format_trace`.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Runnable,
    Blocked,
    Exited,
}

pub struct Recording {
    pub events: Vec<Event>,
    /// Map from `tid` to the true running, runnable and blocked microseconds.
    pub times: BTreeMap<usize, [i64; 4]>,
    now: i64,
    /// Map from `tid` to the state and its start.
    states: BTreeMap<usize, (State, i64)>,
    /// By CPU: the current `tid`, and the time up to which its runtime has been reported.
    cpus: [(usize, i64); CPU_COUNT],
}

impl Recording {
    pub fn generate(random: &mut Rng) -> Self {
        let mut recording = Self {
            events: Vec::new(),
            times: BTreeMap::new(),
            now: 0,
            states: BTreeMap::new(),
            cpus: [(0, 0); CPU_COUNT],
        };
        for tid in 1..=THREAD_COUNT {
            recording.wake(0, tid);
        }
        for cpu in 0..CPU_COUNT {
            recording.switch(cpu, "R", random);
        }
        for _ in 0..STEP_COUNT {
            recording.now += random.i64(1..2000);
            recording.step(random);
        }
        recording.emit(0, "sched_wake_idle_without_ipi: cpu=1".into());
        for tid in Vec::from_iter(recording.states.keys().copied()) {
            recording.set_state(tid, State::Exited);
        }
        recording
    }

    fn step(&mut self, random: &mut Rng) {
        let cpu = random.usize(..CPU_COUNT);
        let other_cpu = (cpu + 1) % CPU_COUNT;
        let tid = self.cpus[cpu].0;
        let sleeper = self.choose_thread(State::Blocked, random);
        match (random.u8(..12), sleeper) {
            (0..4, Some(sleeper)) => self.wake(cpu, sleeper),
            (4, Some(sleeper)) => self.emit(
                cpu,
                format!("sched_migrate_task: comm=t pid={sleeper} orig_cpu=0 dest_cpu=1"),
            ),
            _ if tid == 0 => self.switch(cpu, "R", random),
            (5, _) => self.report_runtime(cpu),
            (6, _) => {
                self.emit(cpu, "sys_read(fd: 3)".into());
                self.now += 5;
                self.emit(cpu, "sys_read -> 0x1".into());
            }
            (7, _) if self.choose_thread(State::Runnable, random).is_some() => {
                // The wakeup overtakes the switch-out, and the thread is rescheduled soon after.
                self.emit(other_cpu, format!("waking {tid}"));
                self.now += 2;
                self.switch(cpu, "S", random);
                self.set_state(tid, State::Runnable);
                self.now += random.i64(1..500);
                self.switch_to(cpu, "R", tid);
            }
            (8, _) if random.u8(..4) == 0 => {
                let child = self.states.len() + 1;
                let fields = format!("comm=t pid={tid} child_comm=t child_pid={child}");
                self.emit(cpu, format!("sched_process_fork: {fields}"));
                self.set_state(child, State::Runnable);
                self.switch(cpu, "X", random);
            }
            (9, _) => self.switch(cpu, "R", random),
            _ => self.switch(cpu, "S", random),
        }
    }

    fn choose_thread(&self, state: State, random: &mut Rng) -> Option<usize> {
        let matches = self.states.iter().filter(|(_, entry)| entry.0 == state);
        random.choice(Vec::from_iter(matches.map(|(&tid, _)| tid)))
    }

    fn emit(&mut self, cpu: usize, text: String) {
        self.events.push(Event { time: self.now, cpu, tid: self.cpus[cpu].0, text });
    }

    fn set_state(&mut self, tid: usize, state: State) {
        if let Some((previous, start)) = self.states.insert(tid, (state, self.now)) {
            self.times.entry(tid).or_default()[previous as usize] += self.now - start;
        }
    }

    fn wake(&mut self, cpu: usize, tid: usize) {
        self.emit(cpu, format!("waking {tid}"));
        self.set_state(tid, State::Runnable);
    }

    fn report_runtime(&mut self, cpu: usize) {
        let (tid, start) = self.cpus[cpu];
        self.emit(cpu, format!("runtime {tid} {}", self.now - start));
        self.cpus[cpu].1 = self.now;
    }

    fn switch(&mut self, cpu: usize, prev_state: &str, random: &mut Rng) {
        let next = self.choose_thread(State::Runnable, random).unwrap_or(0);
        if next != 0 || prev_state != "R" {
            self.switch_to(cpu, prev_state, next);
        }
    }

    fn switch_to(&mut self, cpu: usize, prev_state: &str, next: usize) {
        let prev = self.cpus[cpu].0;
        if prev != 0 {
            self.report_runtime(cpu);
            let state = match prev_state {
                "R" => State::Runnable,
                "S" => State::Blocked,
                _ => State::Exited,
            };
            self.set_state(prev, state);
        }
        self.emit(cpu, format!("switch {prev} {prev_state} {next}"));
        self.cpus[cpu] = (next, self.now);
        if next != 0 {
            self.set_state(next, State::Running);
        }
    }
}
