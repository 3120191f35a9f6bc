//! Invariants of the machine model on random scripts.

use super::*;
use crate::analysis::replay::waits::Wait;
use proptest::prelude::*;

const THREAD_COUNT: usize = 5;

struct Span {
    thread: usize,
    start: i64,
    end: i64,
    phase: Phase,
}

impl Observer for Vec<Span> {
    fn on_span(&mut self, thread: usize, start: i64, end: i64, phase: Phase) {
        self.push(Span { thread, start, end, phase });
    }
}

/// `thread` waits for `dependency`, or sleeps if that is not another active thread, and then works.
#[derive(Debug, Clone, Copy)]
struct Step {
    thread: usize,
    dependency: usize,
    sleep_time: i64,
    work: i64,
}

fn step_strategy() -> impl Strategy<Value = Step> {
    (0..THREAD_COUNT, 0..THREAD_COUNT + 2, 0..40i64, 1..60i64).prop_map(
        |(thread, dependency, sleep_time, work)| Step { thread, dependency, sleep_time, work },
    )
}

/// Returns the scripts, and the length of their critical path.
fn build_scripts(steps: &[Step]) -> (Vec<Script>, i64) {
    let mut scripts = vec![Script::default(); THREAD_COUNT];
    let mut earliest_ends = [0; THREAD_COUNT];
    for &Step { thread, dependency, sleep_time, work } in steps {
        let (condition, wait_end) = match scripts.get(dependency) {
            Some(script) if script.work > 0 && dependency != thread => (
                WaitCondition::Reached(Progress { thread: dependency, work: script.work }),
                earliest_ends[dependency].max(earliest_ends[thread]),
            ),
            _ => (WaitCondition::Elapsed(sleep_time), earliest_ends[thread] + sleep_time),
        };
        let script = &mut scripts[thread];
        script.waits.push(Wait { work_offset: script.work, condition, label: Some(0) });
        script.work += work;
        earliest_ends[thread] = wait_end + work;
    }
    (scripts, earliest_ends.into_iter().max().unwrap())
}

fn are_disjoint<'a>(spans: impl Iterator<Item = &'a Span>) -> bool {
    spans.flat_map(|span| [span.start, span.end]).is_sorted()
}

proptest! {
    #![proptest_config(crate::testing::create_proptest_config())]

    #[test]
    fn machine_conserves_work_and_respects_critical_path(
        steps in prop::collection::vec(step_strategy(), 1..50),
        core_count in 1..7usize,
        time_slice in 1..50i64,
        wakeup_latency in prop::sample::select(vec![0, 0, 7]),
    ) {
        let (scripts, critical_path_length) = build_scripts(&steps);
        let speed_factors = vec![1.0; THREAD_COUNT];
        let machine = Machine { core_count, time_slice, wakeup_latency, speed_factors };
        let mut spans = Vec::new();
        let outcome = machine.run_scripts(&scripts, &mut spans);

        for (thread, script) in scripts.iter().enumerate() {
            let thread_spans = spans.iter().filter(|span| span.thread == thread);
            let running_time: i64 = thread_spans
                .clone()
                .filter(|span| matches!(span.phase, Phase::Running(core) if core < core_count))
                .map(|span| span.end - span.start)
                .sum();
            prop_assert_eq!(running_time, script.work);
            prop_assert!(are_disjoint(thread_spans));
        }
        for core in 0..core_count {
            let core_spans = spans.iter().filter(|span| span.phase == Phase::Running(core));
            prop_assert!(are_disjoint(core_spans));
        }
        prop_assert_eq!(outcome.deadlock_count, 0);
        prop_assert!(outcome.end >= critical_path_length);
        if core_count >= THREAD_COUNT && wakeup_latency == 0 {
            prop_assert_eq!(outcome.end, critical_path_length);
        }
    }
}

#[test]
fn machine_breaks_wait_cycle() {
    let create_waiting_script = |thread| {
        let condition = WaitCondition::Reached(Progress { thread, work: 5 });
        Script { work: 9, waits: vec![Wait { work_offset: 1, condition, label: None }] }
    };
    let machine =
        Machine { core_count: 2, time_slice: 100, wakeup_latency: 0, speed_factors: vec![1.0; 2] };
    let outcome =
        machine.run_scripts(&[create_waiting_script(1), create_waiting_script(0)], &mut ());
    assert_eq!((outcome.deadlock_count, outcome.end), (1, 13));
}
