//! The sentences that the plugin adds to a comparison.

use super::regions::write_run;
use super::{create_sandbox, format_cpu, format_dump, read_sentences};

#[test]
fn fewer_instructions_are_not_called_another_input() {
    let sentences = read_sentences(&create_sandbox(), "inputs/scalar inputs/vector");
    assert_eq!(sentences[0], "vector executes fewer instructions than scalar: 2M against 8M.");
    assert!(!sentences.concat().contains("input"), "{sentences:?}");
}

#[test]
fn large_ratio_of_few_events_is_not_named() {
    let sentences = read_sentences(&create_sandbox(), "trivia/a trivia/b");
    assert_eq!(sentences[0], "L1D misses rose by 1.8M, from 900k to 2.7M.");
    assert!(!sentences.concat().contains("L1I"), "{sentences:?}");
}

#[test]
fn events_rank_by_cost_and_opposed_changes_come_last() {
    let sandbox = create_sandbox();
    for (name, cycle_count, [l1i, l1d, l2, dtlb]) in [
        ("a", 10_000_000, [900_000, 100_000, 50_000, 1]),
        ("b", 20_000_000, [100_000, 400_000, 100_000, 900]),
    ] {
        let lines = format!(
            "{}system.cpu.icache.overallMisses::total {l1i}\nsystem.cpu.dcache.overallMisses::total {l1d}\n\
             system.l2.overallMisses::total {l2}\nsystem.cpu.mmu.dtb.misses {dtlb}\n",
            format_cpu(cycle_count, 5_000_000)
        );
        sandbox
            .write(&format!("{name}/stats.txt"), format_dump("", [0, 500 * cycle_count], &lines));
    }
    let expected = [
        "L2 misses rose by 50k, from 50k to 100k.",
        "L1D misses rose by 300k, from 100k to 400k.",
        "L1I misses fell by 800k, from 900k to 100k.",
        "IPC fell from 0.5 to 0.25.",
    ];
    assert_eq!(read_sentences(&sandbox, "a b")[..4], expected);
}

#[test]
fn sentences_state_which_dumps_they_cover() {
    let sandbox = create_sandbox();
    for (options, expected) in [
        ("", "In dump 0, accel executes fewer instructions than plain: 40k against 600k."),
        (
            "",
            "Over the whole run, accel executes more instructions than plain: 17.6M against 16.6M.",
        ),
        ("--set dumps=0", "The comparison covers only dump 0 of each run."),
        ("--set dumps=0", "accel executes fewer instructions than plain: 40k against 600k."),
    ] {
        let sentences = read_sentences(&sandbox, &format!("roi/plain roi/accel {options}"));
        assert!(sentences.contains(&expected.into()), "{sentences:?}");
    }
}

#[test]
fn unequal_dump_counts_are_named() {
    let sandbox = create_sandbox();
    write_run(&sandbox, "two", &[("", 500, 70_000), ("", 900, 90_000)]);
    write_run(&sandbox, "three", &[("", 500, 70_000), ("", 300, 40_000), ("", 600, 50_000)]);
    let sentences = read_sentences(&sandbox, "two three").concat();
    assert!(sentences.contains("two has 2 dumps and three has 3"), "{sentences}");
}

#[test]
fn clock_is_compared_without_a_configuration() {
    let sandbox = create_sandbox();
    for (name, period) in [("a", 500), ("b", 1000)] {
        let lines = format_cpu(1000, 1000) + &format!("system.clk_domain.clock {period}\n");
        sandbox.write(&format!("{name}/stats.txt"), format_dump("", [0, 1000 * period], &lines));
    }
    let sentences = read_sentences(&sandbox, "a b");
    assert!(sentences[0].ends_with("system.clk_domain.clock 2 GHz → 1 GHz."), "{sentences:?}");
}
