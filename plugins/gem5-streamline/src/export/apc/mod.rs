//! Exports a capture for Arm Streamline in gator's protocol 17: two XML files and a binary file of frames.

mod counters;
mod frames;

use crate::analysis::map::PARTS;
use crate::run::objects::Role;
use crate::run::{Stats, Windows};
use crate::tables::{ContextSwitch, Screenshot};
use counters::{Counter, read_counters};
use frames::FrameWriter;
use runlens_plugin_api::{Error, Job, Number, Result};
use runlens_plugin_common::tables::{read, read_strings};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

pub const NAME: &str = "apc";
const FRAME_FILE_NAME: &str = "0000000000";
const SESSION_XML: &str = r#"<?xml version="1.0" ?>
<session version="1" call_stack_unwinding="no" parse_debug_info="no" high_resolution="yes" buffer_mode="streaming" sample_rate="low" duration="0" target_host="" target_port="8080"/>
"#;
/// The protocol has only integers, so a level is written in thousandths.
const LEVEL_SCALE: f64 = 1000.0;

pub fn write_capture(job: &mut Job, output_directory: &Path) -> Result<()> {
    let stats = Stats::read(job, 0)?;
    let switches = ContextSwitch::read(job)?;
    let counters = read_counters(job)?;
    let windows = Windows::new(&stats, counters.iter().flat_map(Counter::iter_targets))?;
    let Some(&last_dump) = windows.dumps.last() else {
        return Err(Error::new(
            "the run has no complete dump to export. Wait until gem5 has written one.",
        ));
    };
    let captured_xml =
        format_captured_xml(&counters, count_cpus(job, &switches)?, &stats, &windows);
    std::fs::create_dir(output_directory)?;
    std::fs::write(output_directory.join("captured.xml"), captured_xml)?;
    std::fs::write(output_directory.join("session.xml"), SESSION_XML)?;

    let output = BufWriter::new(File::create(output_directory.join(FRAME_FILE_NAME))?);
    let mut writer = FrameWriter { output, clock: last_dump };
    writer.write_summary()?;
    writer.write_context_switches(&switches)?;
    write_counter_values(job, &mut writer, &counters, &windows)?;
    let first_thread_id = switches.iter().map(|switch| switch.pid).find(|&pid| pid >= 0);
    for screenshot in Screenshot::read(job)? {
        writer.write_screenshot(&screenshot, first_thread_id)?;
    }
    Ok(writer.output.flush()?)
}

/// Returns the number of CPUs in the topology or in `switches`, whichever is larger, and at least 1.
fn count_cpus(job: &Job, switches: &[ContextSwitch]) -> Result<usize> {
    let cpu_flags = read(job, 0, PARTS, |batch| {
        Ok(read_strings(batch, "role")?
            .into_iter()
            .map(|role| role == Role::Cpu.as_str())
            .collect())
    })?;
    let topology_count = cpu_flags.into_iter().filter(|&is_cpu| is_cpu).count();
    let switch_count = switches.iter().map(|switch| switch.cpu as usize + 1).max().unwrap_or(1);
    Ok(topology_count.max(switch_count))
}

fn format_captured_xml(
    counters: &[Counter],
    cpu_count: usize,
    stats: &Stats,
    windows: &Windows,
) -> String {
    let elements =
        String::from_iter(counters.iter().map(|counter| counter.format_xml(stats, windows)));
    format!(
        "<?xml version=\"1.0\" ?>\n<captured version=\"1\" protocol=\"17\" backtrace_processing=\"none\">\n\t<target name=\"gem5\" sample_rate=\"1000\" cores=\"{cpu_count}\"/>\n\t<counters>\n{elements}\t</counters>\n</captured>\n"
    )
}

fn write_counter_values(
    job: &Job,
    writer: &mut FrameWriter<impl Write>,
    counters: &[Counter],
    windows: &Windows,
) -> Result<()> {
    let level_flags = Vec::from_iter(counters.iter().map(|counter| counter.is_level(windows)));
    for (window, dump) in windows.dumps.iter().enumerate() {
        job.host().progress("Exporting", window as f32 / windows.dumps.len() as f32);
        let [_, end_ns] = dump.window_nanoseconds();
        for (counter, &is_level) in counters.iter().zip(&level_flags) {
            for (core, target) in (0..).zip(&counter.targets) {
                if let Some(target) = target
                    && let Some(value) = windows.evaluate(target, window)
                {
                    writer.write_counter_value(
                        end_ns,
                        core,
                        counter.key,
                        encode_value(value, is_level),
                    )?;
                }
            }
        }
    }
    Ok(())
}

fn encode_value(value: Number, is_level: bool) -> i64 {
    if is_level {
        return (value.as_f64() * LEVEL_SCALE).round() as i64;
    }
    match value {
        Number::Int(count) => count,
        Number::Real(count) => count as i64,
    }
}
