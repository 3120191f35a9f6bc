//! Facts about a recording as a whole: its time span, lost samples and `perf record` options.

pub const WORKLOAD_COMM: &str = "perf-exec";
/// Lost samples below this fraction of the recorded ones do not change any conclusion.
const MIN_SIGNIFICANT_LOSS: f64 = 0.01;
/// The short options of `perf record` that require a value.
const SHORT_OPTIONS_WITH_VALUE: &str = "eFcoptuCGmDrjk";
const LONG_OPTIONS_WITH_VALUE: &str = "affinity branch-filter call-graph cgroup clang-opt clang-path clockid \
    control count cpu delay event filter freq max-size mmap-flush mmap-pages num-thread-synthesize \
    off-cpu-thresh output pfm-events pid proc-map-timeout realtime setup-filter switch-max-files \
    switch-output-event synth tid uid vmlinux";

#[derive(Debug, Default)]
pub struct Recording {
    /// The times of the first and last sample, exec, fork or exit, in nanoseconds.
    pub span: Option<[u64; 2]>,
    /// The sum of `PERF_RECORD_LOST`.
    pub lost_record_count: u64,
    /// The sum of `PERF_RECORD_LOST_SAMPLES`, in which perf repeats the former.
    pub lost_sample_count: u64,
    pub throttle_count: u64,
    /// Whether perf did not start the sampled workload, so that its length is arbitrary.
    pub is_measuring_window: bool,
    /// Whether sampling was delayed, paused or restricted to some CPUs.
    pub is_partially_sampled: bool,
    /// The process that has the name [`WORKLOAD_COMM`] until it executes the recorded command.
    pub workload_pid: Option<i64>,
    is_system_wide: bool,
}

/// Extends `span` to include `time`.
#[inline]
pub fn extend_span(span: &mut Option<[u64; 2]>, time: u64) {
    let [first, last] = span.unwrap_or([time; 2]);
    *span = Some([first.min(time), last.max(time)]);
}

impl Recording {
    /// Adds the time of an exec, fork or exit of `pid`. perf synthesizes records with the time 0,
    /// and with `-a` it records those of other processes even while it does not sample.
    pub fn add_task_event(&mut self, pid: Option<i64>, time: u64) {
        let is_workload = match self.workload_pid {
            Some(_) => pid == self.workload_pid,
            None => !self.is_system_wide,
        };
        if time > 0 && is_workload {
            extend_span(&mut self.span, time);
        }
    }

    pub fn get_lost_count(&self) -> u64 {
        self.lost_record_count.max(self.lost_sample_count)
    }

    pub fn has_significant_loss(&self, sample_count: u64) -> bool {
        self.throttle_count > 0
            || self.get_lost_count() as f64 > MIN_SIGNIFICANT_LOSS * sample_count as f64
    }

    /// Derives what was sampled from the arguments of `perf record`.
    pub fn apply_command_line<'a>(&mut self, arguments: impl IntoIterator<Item = &'a str>) {
        let mut arguments = arguments.into_iter().skip_while(|word| *word != "record").skip(1);
        let mut options = Vec::new();
        let command = loop {
            let Some(word) = arguments.next() else { break None };
            if word == "--" {
                break arguments.next();
            } else if let Some(option) = word.strip_prefix("--") {
                options.push(option.split_once('=').map_or(option, |(name, _)| name));
                if LONG_OPTIONS_WITH_VALUE.split_whitespace().any(|name| name == option) {
                    arguments.next();
                }
            } else if let Some(letters) = word.strip_prefix('-') {
                for (offset, letter) in letters.char_indices() {
                    let end = offset + letter.len_utf8();
                    options.push(&letters[offset..end]);
                    if SHORT_OPTIONS_WITH_VALUE.contains(letter) && end == letters.len() {
                        arguments.next();
                    }
                    // The last three take an optional value in the same word.
                    if SHORT_OPTIONS_WITH_VALUE.contains(letter) || "SIz".contains(letter) {
                        break;
                    }
                }
            } else {
                break Some(word);
            }
        };
        let has_option = |names: &[&str]| options.iter().any(|option| names.contains(option));
        let is_attached = has_option(&["p", "pid", "t", "tid", "u", "uid"]);
        let is_system_wide = has_option(&["a", "all-cpus", "C", "cpu", "G", "cgroup"]);
        let is_timer = command.is_none_or(|path| path.rsplit('/').next() == Some("sleep"));
        let is_implicitly_system_wide = command.is_none() && !options.is_empty();
        self.is_system_wide = is_system_wide || (is_implicitly_system_wide && !is_attached);
        self.is_measuring_window =
            is_attached || (is_system_wide && is_timer) || is_implicitly_system_wide;
        self.is_partially_sampled |=
            has_option(&["D", "delay", "control", "C", "cpu", "i", "no-inherit", "overwrite"]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_line_determines_measuring_window_and_partial_sampling() {
        let cases = [
            ("perf record -g -o out.data ./app -p 4 -a", false, false),
            ("perf record -F 99 --call-graph dwarf -- sleep 1", false, false),
            ("perf record -ag ./app", false, false),
            ("perf record -gp 100", true, false),
            ("perf record --pid=100 ./load-generator", true, false),
            ("perf record -F99 -a -g -- /bin/sleep 10", true, false),
            ("perf record -e cpu-clock", true, false),
            ("perf record -D 500 ./app", false, true),
        ];
        for (command_line, is_measuring_window, is_partially_sampled) in cases {
            let mut recording = Recording::default();
            recording.apply_command_line(command_line.split(' '));
            assert_eq!(recording.is_measuring_window, is_measuring_window, "{command_line}");
            assert_eq!(recording.is_partially_sampled, is_partially_sampled, "{command_line}");
        }
    }
}
