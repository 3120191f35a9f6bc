//! Generated files of event counts.

use fastrand::Rng;
use std::io::{BufWriter, Write};
use std::path::Path;

/// The dimensions of a generated file, which has a row for every event, CPU and interval.
#[derive(Debug, Clone, Copy)]
pub struct Counting {
    pub events: u32,
    pub cpus: u32,
    pub intervals: u32,
}

struct GeneratedRow<'a> {
    event: &'a str,
    interval: u32,
    /// The end of the interval, in seconds.
    end_time: &'a str,
    cpu: u32,
    value: u64,
}

impl Counting {
    /// Writes `header`, then the intervals of each group of `group_size` events. The magnitude of
    /// every 100th event depends on `seed`.
    fn write_rows(
        self,
        path: &Path,
        header: &str,
        group_size: u32,
        seed: u64,
        format_row: impl Fn(GeneratedRow) -> String,
    ) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut writer = BufWriter::new(std::fs::File::create(path).unwrap());
        let mut rng = Rng::with_seed(seed);
        writeln!(writer, "{header}").unwrap();
        for group_start in (0..self.events).step_by(group_size as usize) {
            for interval in 0..self.intervals {
                let end_time = format!("{:.9}", 0.25 * f64::from(interval + 1) + 0.001 * rng.f64());
                for event_index in group_start..self.events.min(group_start + group_size) {
                    let event = format!("UNIT_{}.SOME_EVENT_{event_index}", event_index % 37);
                    let factor = if event_index % 100 == 0 { 1 + 50 * seed } else { 1 };
                    let min_value = 10u64.pow(1 + event_index % 7) * factor;
                    for cpu in 0..self.cpus {
                        let value = rng.u64(min_value..2 * min_value);
                        let row = GeneratedRow {
                            event: &event,
                            interval,
                            end_time: &end_time,
                            cpu,
                            value,
                        };
                        writeln!(writer, "{}", format_row(row)).unwrap();
                    }
                }
            }
        }
        writer.flush().unwrap();
    }

    /// Writes autoperf's `results.csv` into `directory`.
    pub fn write_results(self, directory: &Path, seed: u64) {
        let header = "EVENT_NAME,INDEX,TIME,SOCKET,CORE,CPU,NODE,UNIT,SAMPLE_VALUE";
        self.write_rows(&directory.join("results.csv"), header, 4, seed, |row| {
            let GeneratedRow { event, interval, end_time, cpu, value } = row;
            let socket = cpu % 2;
            let core = cpu / 2;
            format!("{event},{interval},{end_time},{socket},{core},{cpu},{socket},cpu,{value}")
        });
    }

    /// Writes the output of `perf stat -aA -I 250 -x,`.
    pub fn write_perf(self, path: &Path, seed: u64) {
        let header = "# started on Sat Jan  2 07:11:30 2027";
        self.write_rows(path, header, self.events, seed, |row| {
            let GeneratedRow { event, end_time, cpu, value, .. } = row;
            format!("{end_time:>16},CPU{cpu},{value},,{event},250448017,100.00,,")
        });
    }
}
