//! Generated recordings of `perf record -g`.

use std::path::Path;

pub const MMAP: u32 = 1;
pub const COMM: u32 = 3;
pub const EXIT: u32 = 4;
pub const FORK: u32 = 7;
pub const SAMPLE: u32 = 9;
pub const FINISHED_ROUND: u32 = 68;
pub const MISC_KERNEL: u16 = 1;
pub const MISC_USER: u16 = 2;
pub const MISC_COMM_EXEC: u16 = 1 << 13;
pub const FEATURE_OS_RELEASE: u32 = 4;
pub const FEATURE_CMDLINE: u32 = 11;
pub const FEATURE_DIR_FORMAT: u32 = 24;
pub const PERIOD_NS: u64 = 250_000;
const HEADER_ATTR: u32 = 64;
const MODULE_BYTES: u64 = 1 << 20;

/// Packs two 32-bit fields, such as a pid and a tid, into one word.
pub fn pack_pair(low: u64, high: u64) -> u64 {
    low | high << 32
}

fn encode_words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Returns the attribute of `cpu-clock`, with samples that have an address, ids, a time and a call chain.
fn create_attribute(flags: u64) -> [u64; 8] {
    [pack_pair(1, 64), 0, PERIOD_NS, 0x27, 0, flags, 0, 0]
}

/// Encodes a `perf_header_string`.
pub fn encode_string(text: &str) -> Vec<u8> {
    [&(text.len() as u32 + 1).to_le_bytes(), text.as_bytes(), &[0]].concat()
}

/// A stream of records.
#[derive(Default)]
pub struct RecordWriter {
    pub bytes: Vec<u8>,
}

impl RecordWriter {
    /// Appends a record whose body is `words`, then `text` padded to 8 bytes, then `trailer`.
    pub fn add_record(&mut self, kind: u32, misc: u16, words: &[u64], text: &str, trailer: &[u64]) {
        let text_end = self.bytes.len() + 8 + 8 * words.len() + text.len().next_multiple_of(8);
        let size = text_end + 8 * trailer.len() - self.bytes.len();
        self.bytes.extend(kind.to_le_bytes());
        self.bytes.extend([misc, size as u16].map(u16::to_le_bytes).concat());
        self.bytes.extend(encode_words(words).into_iter().chain(text.bytes()));
        self.bytes.resize(text_end, 0);
        self.bytes.extend(encode_words(trailer));
    }

    /// Appends a sample without callers.
    pub fn add_sample(&mut self, misc: u16, pid: u64, time: u64, address: u64) {
        self.add_record(SAMPLE, misc, &[address, pack_pair(pid, pid), time, 0], "", &[]);
    }

    /// Returns a file in which records other than samples end in their ids and time. `features` are
    /// in ascending order.
    pub fn encode_file(&self, features: &[(u32, Vec<u8>)]) -> Vec<u8> {
        const DATA_OFFSET: u64 = 184;
        const SAMPLE_ID_ALL: u64 = 1 << 18;
        let data_length = self.bytes.len() as u64;
        let feature_bits = features.iter().map(|(feature, _)| 1 << feature).sum();
        let mut file = b"PERFILE2".to_vec();
        file.extend(encode_words(&[104, 80, 104, 80, DATA_OFFSET, data_length, 0, 0]));
        file.extend(encode_words(&[feature_bits, 0, 0, 0]));
        file.extend(encode_words(&create_attribute(SAMPLE_ID_ALL)));
        file.extend(encode_words(&[0, 0]));
        file.extend(&self.bytes);
        let mut offset = DATA_OFFSET + data_length + 16 * features.len() as u64;
        for (_, section) in features {
            file.extend(encode_words(&[offset, section.len() as u64]));
            offset += section.len() as u64;
        }
        file.extend(features.iter().flat_map(|(_, section)| section));
        file
    }
}

/// A large recording in perf's pipe format. It has no binaries, so each module is one function.
pub struct Recording {
    /// The number of processes. All are forked from the first, and are sampled round-robin.
    pub processes: u64,
    pub modules: u64,
    pub samples: u64,
}

impl Recording {
    pub fn write(&self, path: &Path) {
        let mut writer = RecordWriter { bytes: [*b"PERFILE2", 16u64.to_le_bytes()].concat() };
        let mut add_record =
            |kind, words: &[u64], text: &str| writer.add_record(kind, MISC_USER, words, text, &[]);
        add_record(HEADER_ATTR, &create_attribute(0), "");
        let get_address = |module: u64| (1 + module % self.modules) * MODULE_BYTES;
        for module in 0..self.modules {
            let mapping = [pack_pair(1, 1), get_address(module), MODULE_BYTES, 0];
            add_record(MMAP, &mapping, &format!("[module-{module}]\0"));
        }
        for pid in 2..=self.processes {
            add_record(FORK, &[pack_pair(pid, 1), pack_pair(pid, 1), 0], "");
        }
        for sample in 0..self.samples {
            let pid = 1 + sample % self.processes;
            let time = 1 + sample / self.processes * PERIOD_NS;
            let offset = 1 + sample % 999;
            let callee = get_address(sample * 7) + offset;
            let caller = get_address(sample / 3) + offset;
            add_record(SAMPLE, &[callee, pack_pair(pid, pid), time, 2, callee, caller], "");
            if sample % 10_000 == 0 {
                add_record(FINISHED_ROUND, &[], "");
            }
        }
        std::fs::write(path, writer.bytes).unwrap();
    }
}
