//! Generates output directories in gem5's format.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::path::Path;

const TICKS_PER_CYCLE: u64 = 500;
const INSTRUCTIONS_PER_DUMP: u64 = 100_000;
/// The number of dumps after which the context switches repeat.
const SCHEDULE_PERIOD: u64 = 15;

/// A simulated program with three phases: compute-bound, streaming through 2 MiB, and mispredicting branches.
#[derive(Debug, Clone, Copy)]
pub struct Simulation {
    pub cores: u64,
    pub dumps: u64,
    pub l2_kib: u64,
    /// Whether the stats have the names of 2015 instead of those of v23.
    pub is_old: bool,
    /// The number of dumps between two resets of the stats.
    pub dumps_per_reset: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        Self { cores: 2, dumps: 6, l2_kib: 512, is_old: false, dumps_per_reset: 1 }
    }
}

/// The name in v23, the name in 2015 and the description of each per-CPU stat.
const CPU_STATS: [(&str, &str, &str); 16] = [
    ("numCycles", "numCycles", "Cycles"),
    ("commitStats0.numInstsNotNOP", "committedInsts", "Committed instructions, without NOPs"),
    ("commitStats0.numInsts", "commit.committedInsts", "Committed instructions"),
    ("commit.commitSquashedInsts", "commit.commitSquashedInsts", "Squashed instructions"),
    ("commit.branchMispredicts", "commit.branchMispredicts", "Mispredicted branches"),
    ("commitStats0.numLoadInsts", "commit.loads", "Committed loads"),
    ("commitStats0.numStoreInsts", "commit.refs", "Committed stores, or in 2015 all references"),
    ("rename.ROBFullEvents", "rename.ROBFullEvents", "Stalls for the reorder buffer"),
    ("rename.IQFullEvents", "rename.IQFullEvents", "Stalls for the issue queue"),
    ("rename.LQFullEvents", "rename.LQFullEvents", "Stalls for the load queue"),
    ("mmu.dtb.misses", "dtb.misses", "Data TLB misses"),
    ("icache.overallHits::total", "icache.overall_hits::total", "Hits"),
    ("icache.overallMisses::total", "icache.overall_misses::total", "Misses"),
    ("dcache.overallHits::total", "dcache.overall_hits::total", "Hits"),
    ("dcache.overallMisses::total", "dcache.overall_misses::total", "Misses"),
    ("dcache.overallAccesses::total", "dcache.overall_accesses::total", "Accesses"),
];

// Indices into `CPU_STATS`.
const CYCLES: usize = 0;
const INSTRUCTIONS: usize = 1;
const L1D_MISSES: usize = 14;
const L1D_ACCESSES: usize = 15;

/// The events of one core between two dumps.
struct CoreCounts {
    /// Indexed like [`CPU_STATS`].
    values: [u64; 16],
    l2_misses: u64,
}

/// Builds the text of `stats.txt`.
#[derive(Default)]
struct StatsWriter {
    text: String,
    /// The value of each count since the last reset.
    totals: BTreeMap<String, u64>,
}

impl StatsWriter {
    fn write_value(&mut self, name: &str, value: impl Display, description: &str) {
        writeln!(self.text, "{name:<48} {value:>12}                       # {description}")
            .unwrap();
    }

    /// Adds `increment` to the count `name`, and writes and returns its total.
    fn write_count(&mut self, name: &str, increment: u64, description: &str) -> u64 {
        let total = *self
            .totals
            .entry(name.to_owned())
            .and_modify(|total| *total += increment)
            .or_insert(increment);
        self.write_value(name, total, description);
        total
    }

    fn write_ratio(&mut self, name: &str, numerator: u64, denominator: u64, description: &str) {
        self.write_value(
            name,
            format!("{:.6}", numerator as f64 / denominator as f64),
            description,
        );
    }
}

impl Simulation {
    pub fn write(self, directory: &Path) {
        std::fs::create_dir_all(directory).unwrap();
        let (stats, tasks) = self.simulate_dumps();
        for (name, content) in [
            ("stats.txt", stats),
            ("config.ini", self.format_config()),
            ("system.workload.tasks.txt", tasks),
        ] {
            std::fs::write(directory.join(name), content).unwrap();
        }
    }

    /// Returns the contents of the statistics file and of the task file.
    fn simulate_dumps(self) -> (String, String) {
        let mut writer = StatsWriter::default();
        let mut tasks = String::new();
        let mut tick = 0;
        let mut reset_tick = 0;
        for dump in 0..self.dumps {
            self.write_context_switches(&mut tasks, dump, tick);
            if dump % self.dumps_per_reset == 0 {
                reset_tick = tick;
                writer.totals.clear();
            }
            let mut counts: Vec<_> =
                (0..self.cores).map(|core| self.simulate_core(dump, core)).collect();
            // All cores run until the slowest one has finished.
            let cycles = counts.iter().map(|core| core.values[CYCLES]).max().unwrap();
            tick += cycles * TICKS_PER_CYCLE;

            writer.text += "\n---------- Begin Simulation Statistics ----------\n";
            self.write_global_stats(&mut writer, dump, tick, reset_tick);
            for (core, core_counts) in counts.iter_mut().enumerate() {
                core_counts.values[CYCLES] = cycles;
                self.write_cpu_stats(&mut writer, &format!("system.cpu{core}"), core_counts);
            }
            self.write_shared_stats(&mut writer, &counts);
            writer.text += "\n---------- End Simulation Statistics   ----------\n";
        }
        (writer.text, tasks)
    }

    fn select_name(self, v23_name: &'static str, old_name: &'static str) -> &'static str {
        if self.is_old { old_name } else { v23_name }
    }

    fn simulate_core(self, dump: u64, core: u64) -> CoreCounts {
        let phase = (3 * dump / self.dumps) as usize;
        let jitter = (dump * 7 + core * 3) % 5;
        let loads = [20_000, 36_000, 22_000][phase];
        let stores = [6000, 12_000, 4000][phase];
        let l1d_misses = [150, 5000, 400][phase] + 40 * jitter;
        let mispredictions = [80, 40, 2600][phase] + 30 * jitter;
        let l2_misses = l1d_misses * 512 / (self.l2_kib + 512) / if phase == 1 { 1 } else { 8 };
        let values = [
            38_000 + 4 * l1d_misses + 35 * l2_misses + 15 * mispredictions,
            INSTRUCTIONS_PER_DUMP,
            INSTRUCTIONS_PER_DUMP + 50,
            22 * mispredictions,
            mispredictions,
            loads,
            if self.is_old { loads + stores } else { stores },
            l2_misses,
            l1d_misses / 10,
            l1d_misses / 4,
            l1d_misses / 30,
            30_000 + 4 * mispredictions,
            12 + jitter,
            loads + stores - l1d_misses,
            l1d_misses,
            loads + stores,
        ];
        CoreCounts { values, l2_misses }
    }

    fn write_context_switches(self, tasks: &mut String, dump: u64, tick: u64) {
        for core in 0..self.cores {
            let (pid, name) = if dump.is_multiple_of(SCHEDULE_PERIOD) {
                (410 + core, "solver")
            } else if (dump + core * 4).is_multiple_of(SCHEDULE_PERIOD) {
                (77, "logger")
            } else {
                continue;
            };
            let tgid = pid.min(410);
            writeln!(
                tasks,
                "tick={tick} 1 cpu_id={core} next_pid={pid} next_tgid={tgid} next_task={name}"
            )
            .unwrap();
        }
    }

    fn write_global_stats(self, writer: &mut StatsWriter, dump: u64, tick: u64, reset_tick: u64) {
        writer.write_value(
            self.select_name("simTicks", "sim_ticks"),
            tick - reset_tick,
            "Ticks since the last reset",
        );
        writer.write_value(
            self.select_name("finalTick", "final_tick"),
            tick,
            "Ticks since the start",
        );
        writer.write_value(
            self.select_name("simFreq", "sim_freq"),
            "1000000000000",
            "Ticks per second",
        );
        let instruction_count = (dump + 1) * self.cores * INSTRUCTIONS_PER_DUMP;
        writer.write_value(
            self.select_name("simInsts", "sim_insts"),
            instruction_count,
            "Instructions since the start",
        );
    }

    fn write_cpu_stats(self, writer: &mut StatsWriter, cpu: &str, counts: &CoreCounts) {
        let mut totals = Vec::new();
        for ((v23_name, old_name, description), value) in CPU_STATS.into_iter().zip(counts.values) {
            let name = format!("{cpu}.{}", self.select_name(v23_name, old_name));
            totals.push(writer.write_count(&name, value, description));
        }
        writer.write_ratio(
            &format!("{cpu}.ipc"),
            totals[INSTRUCTIONS],
            totals[CYCLES],
            "Instructions per cycle",
        );
        let miss_rate = self.select_name("overallMissRate::total", "overall_miss_rate::total");
        writer.write_ratio(
            &format!("{cpu}.dcache.{miss_rate}"),
            totals[L1D_MISSES],
            totals[L1D_ACCESSES],
            "Miss rate",
        );
        let cycles = counts.values[CYCLES];
        for (bucket, count) in [
            ("samples", cycles),
            ("0", cycles - 35_000),
            ("1", 9000),
            ("2-3", 14_000),
            ("4-7", 12_000),
        ] {
            let name = format!("{cpu}.commit.numCommittedDist::{bucket}");
            writer.write_count(&name, count, "Instructions committed in a cycle");
        }
    }

    fn write_shared_stats(self, writer: &mut StatsWriter, counts: &[CoreCounts]) {
        let l2_accesses: u64 = counts.iter().map(|core| core.values[L1D_MISSES]).sum();
        let l2_misses: u64 = counts.iter().map(|core| core.l2_misses).sum();
        let mut write_total = |v23_name, old_name, count, description| {
            let name = format!("system.{}::total", self.select_name(v23_name, old_name));
            writer.write_count(&name, count, description);
        };
        write_total("l2.overallHits", "l2.overall_hits", l2_accesses - l2_misses, "Hits");
        write_total("l2.overallMisses", "l2.overall_misses", l2_misses, "Misses");
        write_total("mem_ctrls.dram.bytesRead", "physmem.bytes_read", 64 * l2_misses, "Bytes read");
        write_total(
            "mem_ctrls.dram.bytesWritten",
            "physmem.bytes_written",
            64 * (l2_misses / 3),
            "Bytes written",
        );
    }

    fn format_config(self) -> String {
        let cpus = String::from_iter(
            (0..self.cores)
                .map(|core| format!("[system.cpu{core}]\ntype=BaseO3CPU\ncpu_id={core}\n\n")),
        );
        let l2_bytes = self.l2_kib << 10;
        format!(
            "[system]\ntype=System\n\n{cpus}[system.l2]\ntype=Cache\nsize={l2_bytes}\n\n[system.l2.tags]\nsize={l2_bytes}\n"
        )
    }
}
