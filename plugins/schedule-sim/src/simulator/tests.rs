//! Random workloads under random options. Skipping ticks must never change a schedule.

use super::schedule_log::{StateInterval, SwitchCause, ThreadState};
use super::*;
use crate::digest::{Item, ItemKind};
use crate::import::drmemtrace::cpu_schedule::{self, Entry};
use crate::options::Preset;
use fastrand::Rng;
use proptest::prelude::*;

fn create_input(
    tid: u64,
    version: u64,
    items: impl IntoIterator<Item = (u64, ItemKind, u64)>,
) -> Input {
    let items =
        [(0, ItemKind::Version, version)].into_iter().chain(items).chain([(0, ItemKind::End, 0)]);
    let items =
        items.map(|(instructions, kind, value)| Item { instructions, kind, value }).collect();
    Input { tid, version, items, ..Input::default() }
}

fn generate_thread(random: &mut Rng, tid: u64, threads: u64) -> Input {
    let mut now = 1000 + random.u64(..300);
    let mut items = vec![(0, ItemKind::Timestamp, now)];
    if random.u8(..8) == 0 {
        items.extend([(0, ItemKind::Syscall, 202), (0, ItemKind::Unschedule, 0)]);
    }
    for _ in 0..random.u8(1..12) {
        now += random.u64(1..30);
        let run = random.choice([2, 3, 10, 100, 400]).unwrap();
        items.extend([(run, ItemKind::Timestamp, now), (0, ItemKind::Syscall, random.u64(..3))]);
        let target = random.u64(..=threads);
        items.extend_from_slice(match random.u8(..12) {
            0..4 => &[(0, ItemKind::MaybeBlocking, 0)],
            4 => &[(0, ItemKind::Timeout, 90), (0, ItemKind::Unschedule, 0)],
            5 => &[(0, ItemKind::Unschedule, 0)],
            6 => &[(0, ItemKind::SyscallCodeStart, 0), (50, ItemKind::SyscallCodeEnd, 0)],
            7 => &[(0, ItemKind::SwitchCodeStart, 0), (20, ItemKind::SwitchCodeEnd, 0)],
            _ => &[],
        });
        items.extend(
            random
                .choice([None, None, Some(ItemKind::DirectSwitch), Some(ItemKind::Schedule)])
                .unwrap()
                .map(|kind| (0, kind, target)),
        );
        now += random.choice([1, 100, 700, 2000]).unwrap();
        items.push((0, ItemKind::Timestamp, now));
    }
    items.push((random.u64(1..20), ItemKind::Exit, 0));
    Input {
        workload: random.u32(..2),
        ..create_input(tid, random.choice([4, 7, 7]).unwrap(), items)
    }
}

fn generate_threads(random: &mut Rng) -> Vec<Input> {
    let threads = random.u64(1..12);
    (0..threads).map(|tid| generate_thread(random, tid, threads)).collect()
}

fn generate_options(random: &mut Rng) -> Options {
    let mut choose_value = |values: &[u64]| *random.choice(values).unwrap();
    Options {
        preset: [Preset::None, Preset::Dynamorio2025, Preset::Dynamorio2026]
            [choose_value(&[0, 1, 2]) as usize],
        cores: choose_value(&[1, 2, 3, 7]) as usize,
        sched_quantum: choose_value(&[1, 7, 50, 300, 1 << 30]),
        sched_time: choose_value(&[0, 0, 1]) == 1,
        sched_time_units_per_us: choose_value(&[2, 5, 20]) as f64 / 2.0,
        sched_blocking_switch_us: choose_value(&[0, 100, 600]),
        sched_block_max_us: choose_value(&[1, 10, 200]),
        sched_migration_threshold_us: choose_value(&[0, 1, 20]),
        sched_rebalance_period_us: choose_value(&[1, 20, 200]),
        sched_steal_attempt_period: choose_value(&[0, 1, 7, 100]),
        sched_exit_if_fraction_inputs_left: choose_value(&[0, 0, 3]) as f64 / 10.0,
        sched_random_initial_layout: choose_value(&[0, 2, 9]) as i64 - 1,
        sched_order_time: choose_value(&[0, 1, 1]) == 1,
        sched_infinite_timeouts: choose_value(&[0, 1]) == 1,
        sched_max_cores: choose_value(&[0, 0, 1, 2]) as usize,
        schedule_stats_print_every: 37,
        verbose: 2,
        ..Options::default()
    }
}

/// Each timestamp begins a segment on a random CPU.
fn generate_schedule(random: &mut Rng, inputs: &[Input]) -> ScheduleSource {
    let mut entries = Vec::new();
    for input in inputs {
        let mut start = 0;
        for item in &input.items {
            start += item.instructions;
            if item.kind == ItemKind::Timestamp {
                entries.push(Entry {
                    tid: input.tid,
                    timestamp: item.value,
                    cpu: random.u64(..3),
                    start,
                });
            }
        }
    }
    entries.sort_by_key(|entry| entry.timestamp);
    ScheduleSource::AsTraced(cpu_schedule::build_schedule(&entries, inputs).unwrap())
}

fn simulate(simulation: &Simulation, max_skipped_ticks: u64) -> (Outcome, Vec<StateInterval>) {
    let mut intervals = Vec::new();
    let mut drain = |log: &mut ScheduleLog, _| {
        intervals.append(&mut log.intervals);
        Ok(())
    };
    let outcome = simulation.run_with_skip_limit(max_skipped_ticks, &mut drain).unwrap();
    (outcome, intervals)
}

/// Asserts that no thread is in two states at once, no core runs two threads, and no instruction is
/// lost.
fn check_invariants(
    simulation: &Simulation,
    (outcome, intervals): &(Outcome, Vec<StateInterval>),
    runs_to_end: bool,
) {
    for (thread, input) in simulation.inputs.iter().enumerate() {
        let matching_intervals: Vec<_> =
            intervals.iter().filter(|interval| interval.thread == thread).collect();
        assert!(matching_intervals.is_sorted_by(|a, b| a.end == b.start), "{matching_intervals:?}");
        assert!(outcome.threads[thread].running <= input.count_instructions());
        if runs_to_end {
            assert_eq!(outcome.threads[thread].running, input.count_instructions());
            assert_eq!(matching_intervals.last().unwrap().cause, SwitchCause::Exit);
        }
    }
    for (core, stats) in outcome.cores.iter().enumerate() {
        let matching_intervals: Vec<_> = intervals
            .iter()
            .filter(|interval| interval.state == ThreadState::Running { core })
            .collect();
        assert!(matching_intervals.is_sorted_by(|a, b| a.end <= b.start));
        assert_eq!(
            matching_intervals.iter().map(|interval| interval.end - interval.start).sum::<u64>(),
            stats.counts.instructions
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fast_forward_preserves_simulated_schedule(seed: u64) {
        let random = &mut Rng::with_seed(seed);
        let inputs = generate_threads(random);
        let options = generate_options(random);
        let simulation = Simulation::new(&inputs, &options, ScheduleSource::Simulated);
        let fast_forwarded = simulate(&simulation, u64::MAX);
        prop_assert_eq!(&fast_forwarded, &simulate(&simulation, 0));
        let runs_to_end = options.sched_exit_if_fraction_inputs_left == 0.0;
        check_invariants(&simulation, &fast_forwarded, runs_to_end);
    }

    #[test]
    fn fast_forward_preserves_traced_schedule(seed: u64) {
        let random = &mut Rng::with_seed(seed);
        let inputs = generate_threads(random);
        let options = Options::default();
        let simulation = Simulation::new(&inputs, &options, generate_schedule(random, &inputs));
        let fast_forwarded = simulate(&simulation, u64::MAX);
        prop_assert_eq!(&fast_forwarded, &simulate(&simulation, 0));
        check_invariants(&simulation, &fast_forwarded, true);
    }
}

/// ```text
/// tick   0        100       150        250  260
/// core   |   A    |    B    |    B     | A  |
/// A      | runs   | blocked | ready    |runs|
/// ```
#[test]
fn blocked_thread_becomes_ready_after_block() {
    let call = [
        (100, ItemKind::Timestamp, 1),
        (0, ItemKind::Syscall, 202),
        (0, ItemKind::MaybeBlocking, 0),
        (0, ItemKind::Timestamp, 701),
    ];
    let inputs = [
        create_input(
            1,
            7,
            [(0, ItemKind::Timestamp, 1)].into_iter().chain(call).chain([(10, ItemKind::Exit, 0)]),
        ),
        create_input(2, 7, [(0, ItemKind::Timestamp, 2), (150, ItemKind::Exit, 0)]),
    ];
    let options = Options {
        cores: 1,
        sched_time_units_per_us: 1.0,
        sched_block_max_us: 50,
        ..Options::default()
    };
    let (outcome, intervals) =
        simulate(&Simulation::new(&inputs, &options, ScheduleSource::Simulated), u64::MAX);
    let first: Vec<_> = intervals
        .iter()
        .filter(|interval| interval.thread == 0)
        .map(|interval| (interval.start, interval.end, interval.state, interval.cause))
        .collect();
    let running = ThreadState::Running { core: 0 };
    let futex = SwitchCause::Syscall(Some(202));
    let expected = [
        (0, 100, running, futex),
        (100, 150, ThreadState::Blocked, futex),
        (150, 250, ThreadState::Ready, futex),
        (250, 260, running, SwitchCause::Exit),
    ];
    assert_eq!((first, outcome.end), (expected.into(), 260));
}

#[test]
fn fast_forward_skips_trillion_ticks() {
    let inputs =
        [create_input(1, 7, [(0, ItemKind::Timestamp, 1), (1_000_000_000_000, ItemKind::Exit, 0)])];
    let options = Options {
        sched_quantum: 1 << 50,
        sched_rebalance_period_us: 1_000_000_000,
        ..Options::default()
    };
    let (outcome, _) =
        simulate(&Simulation::new(&inputs, &options, ScheduleSource::Simulated), u64::MAX);
    assert_eq!(outcome.end, 1_000_000_000_000);
}

/// With first-in, first-out queues, reading ahead stops at the first timestamp.
#[test]
fn read_ahead_finds_unschedule_only_in_time_order() {
    let sleeper = create_input(
        1,
        7,
        [
            (0, ItemKind::Timestamp, 1),
            (0, ItemKind::Syscall, 202),
            (0, ItemKind::Unschedule, 0),
            (5, ItemKind::Exit, 0),
        ],
    );
    assert!(sleeper.read_ahead(true).unscheduled && !sleeper.read_ahead(false).unscheduled);
}

#[test]
fn core_sharded_input_resumes_thread_after_idle() {
    let items = [
        (0, ItemKind::Idle, 5),
        (0, ItemKind::ThreadId, 7),
        (10, ItemKind::Idle, 3),
        (4, ItemKind::Exit, 0),
    ];
    let inputs = [Input { file_type: 0x1_0000, ..create_input(u64::MAX, 7, items) }];
    let options = Options::default();
    let (outcome, _) =
        simulate(&Simulation::new(&inputs, &options, ScheduleSource::CoreSharded), u64::MAX);
    assert_eq!(
        (outcome.cores[0].letters.as_str(), outcome.threads.len(), outcome.end),
        ("_H_H", 1, 22)
    );
}

#[test]
fn cpu_schedule_unwraps_legacy_instruction_numbers() {
    let entry = |timestamp, start| Entry { tid: 1, timestamp, cpu: timestamp, start };
    let entries = [entry(1, 0), entry(2, 9_000_000), entry(3, 20)];
    let schedule = cpu_schedule::build_schedule(&entries, &[create_input(1, 4, [])]).unwrap();
    assert_eq!((schedule[&2][0].stop, schedule[&3][0].start), (10_000_020, 10_000_020));
    let error = cpu_schedule::build_schedule(&entries, &[create_input(1, 7, [])]).unwrap_err();
    assert!(error.to_string().starts_with("the instruction numbers of thread 1 decrease"));
}

/// Core 0 finds only sleepers at start-up, which counts as an idle call: its clock starts at 2.
#[test]
fn migration_threshold_starts_at_first_core_clock() {
    let sleeper = |tid| {
        create_input(
            tid,
            7,
            [(0, ItemKind::Timestamp, tid), (0, ItemKind::Unschedule, 0), (5, ItemKind::Exit, 0)],
        )
    };
    let worker = |tid, instructions| {
        create_input(tid, 7, [(0, ItemKind::Timestamp, tid), (instructions, ItemKind::Exit, 0)])
    };
    let inputs = [sleeper(1), worker(2, 100), sleeper(3), worker(4, 2)];
    let options = Options {
        cores: 2,
        sched_random_initial_layout: -1,
        sched_time_units_per_us: 1.0,
        sched_block_max_us: 1,
        sched_migration_threshold_us: 10,
        sched_steal_attempt_period: 1,
        ..Options::default()
    };
    let (_, intervals) =
        simulate(&Simulation::new(&inputs, &options, ScheduleSource::Simulated), u64::MAX);
    let stolen = intervals.iter().find(|interval| {
        interval.thread == 0 && interval.state == ThreadState::Running { core: 1 }
    });
    assert_eq!(stolen.unwrap().start, 10);
}

/// The tracer's entry for the time after a call counts the call's instruction as not yet run.
#[test]
fn traced_switch_at_blocking_syscall_counts_as_blocked() {
    let call = [
        (10, ItemKind::Timestamp, 2),
        (0, ItemKind::Syscall, 202),
        (0, ItemKind::MaybeBlocking, 0),
        (0, ItemKind::Timestamp, 9),
    ];
    let inputs = [
        create_input(
            1,
            7,
            [(0, ItemKind::Timestamp, 1)].into_iter().chain(call).chain([(5, ItemKind::Exit, 0)]),
        ),
        create_input(2, 7, [(0, ItemKind::Timestamp, 3), (20, ItemKind::Exit, 0)]),
    ];
    let entries = [(1, 1, 0), (2, 3, 0), (1, 9, 10)].map(|(tid, timestamp, start)| Entry {
        tid,
        timestamp,
        cpu: 0,
        start,
    });
    let options = Options::default();
    let source = ScheduleSource::AsTraced(cpu_schedule::build_schedule(&entries, &inputs).unwrap());
    let (outcome, _) = simulate(&Simulation::new(&inputs, &options, source), u64::MAX);
    assert_eq!((outcome.threads[0].blocked, outcome.threads[0].ready), (20, 0));
}
