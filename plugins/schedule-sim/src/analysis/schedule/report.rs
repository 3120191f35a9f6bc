//! The text that DynamoRIO's `schedule_stats` prints.

use crate::options::Preset;
use crate::simulator::stats::{
    CoreStats, LATENCY_BIN_MICROS, SWITCH_BIN_INSTRUCTIONS, Switch, compute_percent,
};
use crate::simulator::{Outcome, Simulation};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

pub fn format_report(simulation: &Simulation, outcome: &Outcome) -> String {
    Report { simulation, outcome, is_2025: simulation.options.preset == Preset::Dynamorio2025 }
        .to_string()
}

struct Report<'a> {
    simulation: &'a Simulation<'a>,
    outcome: &'a Outcome,
    /// The 2025 report omits several sections.
    is_2025: bool,
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let all_cores = self.simulation.core_ids.iter().zip(&self.outcome.cores);
        // DynamoRIO omits a core that ended before its first record.
        let cores: Vec<_> = all_cores.filter(|(_, core)| !core.letters.is_empty()).collect();
        writeln!(f, "Schedule stats tool results:\nTotal counts:")?;
        write_value(f, cores.len(), "cores")?;
        self.write_section(f, &CoreStats::sum(cores.iter().map(|(_, core)| *core)), true)?;
        for (id, core) in &cores {
            writeln!(f, "Core #{id} counts:")?;
            self.write_section(f, core, false)?;
        }
        for (id, core) in &cores {
            writeln!(f, "Core #{id} schedule: {}", core.letters)?;
        }
        if self.is_2025 {
            return Ok(());
        }
        for (id, core) in &cores {
            writeln!(f, "Core #{id} switch-outs:")?;
            for (index, switch) in core.first_switches.iter().enumerate() {
                self.write_switch_out(f, index, switch)?;
            }
            if core.counts.switches > core.first_switches.len() as u64 {
                writeln!(f, "    ... (increase -verbose to see more)")?;
            }
        }
        let counts = || cores.iter().map(|(_, core)| core.counts);
        writeln!(
            f,
            "Max activity ratio between cores: {}",
            format_max_ratio(counts().map(|core| core.instructions + core.idles))
        )?;
        writeln!(
            f,
            "Max instruction ratio between cores: {}",
            format_max_ratio(counts().map(|core| core.instructions))
        )
    }
}

impl Report<'_> {
    fn write_section(&self, f: &mut Formatter, stats: &CoreStats, is_total: bool) -> fmt::Result {
        let names: Vec<_> = stats
            .threads
            .iter()
            .map(|&thread| self.simulation.threads[thread].format_name())
            .collect();
        let colon = if names.is_empty() { "" } else { ": " };
        write_value(f, names.len(), format_args!("threads{colon}{}", names.join(", ")))?;
        self.write_counts(f, stats)?;

        self.write_switch_histograms(f, stats)?;
        if is_total && !stats.threads.is_empty() {
            self.write_cores_per_thread(f)?;
        }
        if !self.is_2025 {
            write_latencies(f, stats, true, "incurred")?;
            write_latencies(f, stats, false, "did not incur")?;
        }
        Ok(())
    }

    fn write_switch_histograms(&self, f: &mut Formatter, stats: &CoreStats) -> fmt::Result {
        writeln!(f, "  Instructions per context switch histogram:")?;
        let mut count_by_bin = BTreeMap::new();
        for (&(_, bin), count) in &stats.switch_bins {
            *count_by_bin.entry(bin).or_default() += count;
        }
        for (bin, count) in count_by_bin {
            write_histogram_row(f, bin, SWITCH_BIN_INSTRUCTIONS, count)?;
        }
        if self.is_2025 {
            return Ok(());
        }
        let mut current_thread = None;
        for (&(thread, bin), &count) in &stats.switch_bins {
            let Some(thread) = thread else { continue };
            if current_thread.replace(thread) != Some(thread) {
                let name = self.simulation.threads[thread].format_name();
                writeln!(f, "  Thread {name} instructions per context switch histogram:")?;
            }
            write_histogram_row(f, bin, SWITCH_BIN_INSTRUCTIONS, count)?;
        }
        Ok(())
    }

    fn write_counts(&self, f: &mut Formatter, stats: &CoreStats) -> fmt::Result {
        let counts = &stats.counts;
        let divide_or_zero = |a: u64, b: u64| if b == 0 { 0.0 } else { a as f64 / b as f64 };
        let write_percent = |f: &mut Formatter, part, total, label| {
            writeln!(f, "{:12.2}% {label}", compute_percent(part, total))
        };
        let write_lines = |f: &mut Formatter, lines: &[(u64, &str)]| {
            lines.iter().try_for_each(|(value, label)| write_value(f, value, label))
        };
        write_lines(
            f,
            &[(counts.instructions, "instructions"), (counts.switches, "total context switches")],
        )?;
        writeln!(
            f,
            "{:12.7} CSPKI (context switches per 1000 instructions)",
            divide_or_zero(1000 * counts.switches, counts.instructions)
        )?;
        writeln!(
            f,
            "{:12.0} instructions per context switch",
            divide_or_zero(counts.instructions, counts.switches)
        )?;
        write_lines(
            f,
            &[
                (counts.voluntary_switches, "voluntary context switches"),
                (counts.direct_switches, "direct context switches"),
                (0, "context switch sequence injections"),
            ],
        )?;
        if !self.is_2025 {
            write_value(f, 0, "system call sequence injections")?;
        }
        write_percent(f, counts.voluntary_switches, counts.switches, "voluntary switches")?;
        write_percent(f, counts.direct_switches, counts.switches, "direct switches")?;
        write_lines(
            f,
            &[
                (counts.input_to_input, "switches input-to-input"),
                (counts.input_to_idle, "switches input-to-idle"),
                (counts.idle_to_input, "switches idle-to-input"),
                (counts.nops, "switches nop-ed"),
                (counts.preemptions, "quantum_preempts"),
                (counts.migrations, "migrations"),
                (counts.steals, "work steals"),
                (counts.rebalances, "rebalances"),
                (counts.limit_hits, "output limits hit"),
                (counts.syscalls, "system calls"),
                (counts.maybe_blocking_syscalls, "maybe-blocking system calls"),
                (counts.direct_switch_requests, "direct switch requests"),
                (counts.observed_migrations, "observed migrations"),
                (counts.waits, "waits"),
                (counts.idles, "idles"),
            ],
        )?;
        write_percent(
            f,
            counts.instructions,
            counts.instructions + counts.idles,
            "cpu busy by record count",
        )?;

        // DynamoRIO prints its own wall time here. Simulated time is reproducible, so it is used
        // instead.
        let to_micros = |ticks: u64| {
            (ticks as f64 / self.simulation.options.sched_time_units_per_us).round() as u64
        };
        write_lines(
            f,
            &[
                (to_micros(counts.instructions), "cpu microseconds"),
                (to_micros(counts.waits), "wait microseconds"),
                (to_micros(counts.idles), "idle microseconds"),
                (
                    to_micros(counts.idles_before_last_instruction),
                    "idle microseconds at last instr",
                ),
            ],
        )?;
        write_percent(
            f,
            counts.instructions,
            counts.instructions + counts.idles,
            "cpu busy by time",
        )?;
        let until_last = counts.instructions + counts.idles_before_last_instruction;
        write_percent(
            f,
            counts.instructions,
            until_last,
            "cpu busy by time, ignoring idle past last instr",
        )
    }

    fn write_cores_per_thread(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "  Cores per thread:")?;
        let mut cores =
            CoreStats::count_cores_per_thread(&self.outcome.cores, self.simulation.threads.len());
        cores.retain(|&count| count > 0);
        cores.sort_unstable();
        cores.chunk_by(|a, b| a == b).try_for_each(|equal_counts| {
            write_histogram_row(f, equal_counts[0], 1, equal_counts.len() as u64)
        })
    }

    fn write_switch_out(&self, f: &mut Formatter, index: usize, switch: &Switch) -> fmt::Result {
        let Some(thread) = switch.thread.map(|thread| &self.simulation.threads[thread]) else {
            return Ok(());
        };
        writeln!(
            f,
            "{index:5} W{}.T{:<6} @ {:11} instrs={:9} sys#={:4} latency={:7}{:>6}{:>7}",
            thread.workload,
            thread.tid,
            switch.start,
            switch.instructions,
            switch.call.map_or(-1, |call| call as i64),
            switch.latency.unwrap_or(-1),
            if switch.voluntary { "vol" } else { "invol" },
            if switch.direct { "direct" } else { "" },
        )
    }
}

fn write_latencies(
    f: &mut Formatter,
    stats: &CoreStats,
    switched: bool,
    verb: &str,
) -> fmt::Result {
    writeln!(f, "  Latencies for syscalls that {verb} a switch:")?;
    let mut current_syscall = None;
    for (&(_, call, bin), &count) in stats.latency_bins.iter().filter(|(key, _)| key.0 == switched)
    {
        if current_syscall.replace(call) != Some(call) {
            writeln!(f, "    #{call}")?;
        }
        write_histogram_row(f, bin, LATENCY_BIN_MICROS, count)?;
    }
    Ok(())
}

fn write_value(f: &mut Formatter, value: impl Display, label: impl Display) -> fmt::Result {
    writeln!(f, "{value:12} {label}")
}

fn write_histogram_row(f: &mut Formatter, bin: u64, width: u64, count: u64) -> fmt::Result {
    writeln!(f, "{bin:12}..{:8} {count:5}", bin.wrapping_add(width))
}

/// Returns the ratio of the largest to the smallest of `values`, formatted with two decimals.
fn format_max_ratio(values: impl Iterator<Item = u64> + Clone) -> String {
    match (values.clone().max(), values.min()) {
        (Some(max), Some(min @ 1..)) => format!("{:.2}", max as f64 / min as f64),
        _ => "inf".into(),
    }
}
