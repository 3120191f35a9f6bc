//! A generated host and guest, with a known truth: a server in a guest whose one CPU shares a
//! physical one with a batch job. The guest's clock has an origin of its own, and drifts.

use crate::kernel::{Event, Value, switch_fields};
use std::collections::BTreeMap;

pub const DRIFT_PPM: i64 = 30;

pub struct Pair {
    /// In XML.
    pub host: Vec<u8>,
    pub guest: Vec<u8>,
    /// For each guest thread, the time that it really ran, was in the hypervisor, and was preempted.
    pub truth: BTreeMap<i64, [i64; 3]>,
}

pub fn noisy_neighbour() -> Pair {
    const START: i64 = 1_790_000_000_000_000_000;
    let (vcpu, batch, server, logger) =
        (("CPU 0/KVM", 2101), ("batch job", 3300), ("server", 410), ("logger", 415));
    let (mut random, mut truth) = (fastrand::Rng::with_seed(7), BTreeMap::new());
    let [mut host, mut guest] = [(); 2].map(|()| b"<trace>\n".to_vec());
    let mut on_host = |time, name: &str, fields: &[(&str, Value)]| {
        Event { time: START + time, cpu: 0, name, fields }.write_xml(&mut host)
    };
    let mut in_guest = |time: i64, name: &str, fields: &[(&str, Value)]| {
        Event { time: 5_000_000_000 + time + time * DRIFT_PPM / 1_000_000, cpu: 0, name, fields }
            .write_xml(&mut guest)
    };
    let (enter, exit) =
        ([("vcpu_id", Value::Int(0))], |reason| [("exit_reason", Value::Int(reason))]);
    on_host(0, "sched_switch", &switch_fields(batch, 0, vcpu));
    on_host(2000, "kvm_entry", &enter);
    let (mut time, mut threads) = (5000, [logger, server]);
    for round in 0..40i64 {
        in_guest(time, "sched_switch", &switch_fields(threads[0], 1, threads[1]));
        threads.reverse();
        let shares: &mut [i64; 3] = truth.entry(threads[0].1).or_default();
        let mut pass = |share: usize, length: i64| {
            shares[share] += length;
            time += length;
            time
        };
        let sync = |step: i64| [("cnt", Value::Int(2 * round + step)), ("vm_uid", Value::Int(77))];
        let work = if threads[0] == server {
            random.i64(900_000..1_500_000)
        } else {
            random.i64(150_000..300_000)
        };
        in_guest(pass(0, work / 2), "vmsync_gh_guest", &sync(0));
        on_host(pass(0, 200), "kvm_exit", &exit(18));
        on_host(pass(1, random.i64(200..900)), "vmsync_gh_host", &sync(0));
        on_host(pass(1, 300), "vmsync_hg_host", &sync(1));
        on_host(pass(1, random.i64(200..900)), "kvm_entry", &enter);
        in_guest(pass(0, 200), "vmsync_hg_guest", &sync(1));
        on_host(pass(0, work / 4), "kvm_exit", &exit(if round % 3 == 0 { 1 } else { 48 }));
        if round % 3 == 0 && round >= 12 {
            on_host(pass(1, 20_000), "sched_switch", &switch_fields(vcpu, 0, batch));
            on_host(
                pass(2, random.i64(1_500_000..3_000_000)),
                "sched_switch",
                &switch_fields(batch, 0, vcpu),
            );
        }
        on_host(pass(1, random.i64(40_000..120_000)), "kvm_entry", &enter);
        in_guest(
            pass(0, work / 8),
            "sched_waking",
            &[("comm", Value::Text(threads[1].0)), ("tid", Value::Int(threads[1].1))],
        );
        pass(0, work / 8);
    }
    in_guest(time, "sched_switch", &switch_fields(threads[0], 1, threads[1]));
    on_host(time + 3000, "kvm_exit", &exit(1));
    [&mut host, &mut guest].into_iter().for_each(|trace| trace.extend(b"</trace>\n"));
    Pair { host, guest, truth }
}
