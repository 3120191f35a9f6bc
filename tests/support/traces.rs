//! Generates drmemtrace traces with synthetic instructions.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

/// The shape of a generated trace.
#[derive(Debug, Clone, Copy)]
pub struct Workload {
    pub threads: u64,
    pub instructions_per_thread: u64,
    /// The mean number of instructions between system calls.
    pub call_every: u64,
    pub instructions_per_chunk: u64,
}

/// The records of one file.
#[derive(Default)]
struct Records(Vec<u8>);

impl Records {
    fn push(&mut self, record_type: u16, size: u16, value: u64) {
        self.0.extend(
            record_type
                .to_le_bytes()
                .into_iter()
                .chain(size.to_le_bytes())
                .chain(value.to_le_bytes()),
        );
    }

    fn push_marker(&mut self, kind: u16, value: u64) {
        self.push(28, kind, value);
    }

    fn push_timestamp(&mut self, micros: u64) {
        self.push_marker(2, micros);
        self.push_marker(3, 0);
    }
}

impl Workload {
    pub fn instructions(&self) -> u64 {
        self.threads * self.instructions_per_thread
    }

    /// Writes a version 7 trace with a zip file for each thread.
    pub fn write(&self, output_directory: &Path) {
        std::fs::create_dir_all(output_directory).unwrap();
        let worker_count = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for worker_index in 0..worker_count as u64 {
                scope.spawn(move || {
                    for index in (worker_index..self.threads).step_by(worker_count) {
                        self.write_thread(output_directory, 1000 + index);
                    }
                });
            }
        });
    }

    fn write_thread(&self, output_directory: &Path, tid: u64) {
        let file = File::create(
            output_directory.join(format!("drmemtrace.generated.{tid:06}.0001.trace.zip")),
        )
        .unwrap();
        let mut archive = rawzip::ZipArchiveWriter::new(BufWriter::new(file));
        let mut random = fastrand::Rng::with_seed(tid);
        let mut now_micros = 13_400_000_000_000_000 + tid;
        let mut records = Records::default();
        records.push(25, 0, 7);
        records.push_marker(12, 7);
        records.push_marker(9, 0x40);
        records.push(22, 4, tid);
        records.push(24, 4, 1000);
        records.push_marker(10, 64);
        records.push_marker(20, self.instructions_per_chunk);
        records.push_marker(18, 4096);
        let mut instructions_until_call = 1 + random.u64(..2 * self.call_every);
        for chunk in 0..self.instructions_per_thread.div_ceil(self.instructions_per_chunk) {
            let name = format!("chunk.{chunk:04}");
            let member = archive
                .new_file(name.as_str())
                .compression_method(rawzip::CompressionMethod::DEFLATE);
            let (mut entry, config) = member.start().unwrap();
            let mut writer = config.wrap(flate2::write::DeflateEncoder::new(
                &mut entry,
                flate2::Compression::default(),
            ));
            records.push_timestamp(now_micros);
            let first = chunk * self.instructions_per_chunk;
            let stop = self.instructions_per_thread.min(first + self.instructions_per_chunk);
            for index in first..stop {
                push_instruction(&mut records, index);
                instructions_until_call -= 1;
                if instructions_until_call == 0 {
                    instructions_until_call = 1 + random.u64(..2 * self.call_every);
                    push_system_call(&mut records, &mut now_micros, &mut random);
                } else if index % 4096 == 4095 {
                    now_micros += 4;
                    records.push_timestamp(now_micros);
                }
                if records.0.len() > 1 << 16 {
                    writer.write_all(&std::mem::take(&mut records.0)).unwrap();
                }
            }
            if stop < self.instructions_per_thread {
                records.push_marker(21, chunk);
            } else {
                records.push(23, 4, tid);
                records.push(26, 0, 0);
            }
            writer.write_all(&std::mem::take(&mut records.0)).unwrap();
            let (deflate, descriptor) = writer.finish().unwrap();
            deflate.finish().unwrap();
            entry.finish(descriptor).unwrap();
        }
        archive.finish().unwrap().flush().unwrap();
    }
}

/// Appends instruction `index` of a 48-instruction loop that reads its stack and writes to an
/// array.
fn push_instruction(records: &mut Records, index: u64) {
    let iteration = index / 48;
    let step = index % 48;
    records.push(if step == 47 { 48 } else { 10 }, 4, 0x40_0000 + 4 * step);
    match step {
        5 => records.push(1, 8, 0x7000_0000 + 8 * (iteration % 100_000)),
        _ if step.is_multiple_of(2) => records.push(0, 8, 0x7fff_0000 + 8 * step),
        _ => {}
    }
}

/// Appends a system call. One in three may block, and half of those exceed the blocking threshold.
fn push_system_call(records: &mut Records, now_micros: &mut u64, random: &mut fastrand::Rng) {
    let may_block = random.u8(..3) == 0;
    records.push_timestamp(*now_micros);
    records.push_marker(25, if may_block { 202 } else { 1 });
    if may_block {
        records.push_marker(26, 0);
    }
    *now_micros += random.u64(1..if may_block { 1200 } else { 40 });
    records.push_timestamp(*now_micros);
}
