//! Tests of the readers, on generated input.

use super::context::{Options, ReaderContext};
use super::format::{detect_format, read_profiles};
use crate::model::{Function, Profile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runlens_plugin_api::{Result, Severity};

/// Returns the first profile, and whether it is incomplete.
fn read_profile(content: impl AsRef<[u8]>) -> Result<(Profile, bool)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let options = Options { symfs: None, event: String::new() };
    let mut context = ReaderContext::new(file.path(), &options, &|_| {});
    let profile = read_profiles(&mut context, detect_format(file.path()))?.swap_remove(0);
    let mut severities = context.diagnostics.iter().map(|diagnostic| diagnostic.severity);
    Ok((profile, severities.any(|severity| severity == Severity::Incomplete)))
}

fn read_complete_profile(content: impl AsRef<[u8]>) -> Profile {
    let (profile, is_incomplete) = read_profile(content).unwrap();
    assert!(!is_incomplete);
    profile
}

/// Returns `name@module=coverage` for each function with samples.
fn list_coverages(profile: &Profile) -> Vec<String> {
    let format_function = |function: &Function| {
        Some(format!("{}@{}={:.0}", function.name, function.module, function.coverage?))
    };
    profile.functions.iter().filter_map(format_function).collect()
}

/// Returns each stack with samples in the folded format, without its weight.
fn list_stacks(profile: &Profile) -> Vec<String> {
    let mut paths = Vec::<String>::new();
    for node in &profile.stacks {
        let prefix =
            node.parent.map_or(String::new(), |parent| paths[parent as usize].clone() + ";");
        paths.push(prefix + &profile.functions[node.function as usize].name);
    }
    let sampled = paths.into_iter().zip(&profile.stacks).filter(|(_, node)| node.weight > 0.0);
    sampled.map(|(path, _)| path).collect()
}

#[test]
fn script_parses_all_header_and_frame_variants() {
    let profile = read_complete_profile(
        "my app: 1 7/8 [003] 1.000000: 300 cpu-clock:u: \n\t4f get+0x1 (inlined)\n\t4f a<b, c>::f(int)+0x6a (/x y/app (deleted))\n\n\
         \x20   app 9  1.500000:  100 cpu-clock:u:  7f [unknown] (/lib/libz.so)\n\
         \x20   app 9  1.600000:  900 page-faults:  7f other (/lib/libz.so)\n",
    );
    assert_eq!(list_coverages(&profile), ["a<b, c>::f(int)@app=75", "[unknown]@libz.so=25"]);
    assert_eq!(profile.metadata.wall_time, Some(0.6));
    assert_eq!(profile.metadata.event_choices.len(), 2);
}

#[test]
fn script_fields_are_optional() {
    let frame = "          401000 f+0x1";
    let headers = [
        ("app   100 cpu-clock: ", Some("100"), 1.0),
        ("app    1000000 cpu-clock: ", None, 0.001),
        ("app   100    1000000 cpu-clock: ", Some("100"), 0.001),
        ("app   100 [001]    1000000 cpu-clock: ", Some("100"), 0.001),
        ("app   100     1.000000: ", Some("100"), 1.0),
        ("    1.000000:    1000000 ", None, 1e6),
        ("app   100 ", Some("100"), 1.0),
        ("", None, 1.0),
    ];
    for (header, thread, amount) in headers {
        let texts = [
            format!("{header}\n\t{frame} (/app)\n\n"),
            format!("{header}\n\t{frame}\n\n"),
            format!("{header}{frame} (/app)\n"),
        ];
        for text in texts {
            let profile = read_complete_profile(text.repeat(2));
            let function = &profile.functions[0];
            assert_eq!((&*function.name, function.amount), ("f", Some(2.0 * amount)), "{text}");
            let actual_thread = profile.metadata.threads.first().map(|thread| &*thread.name);
            assert_eq!(actual_thread, thread, "{text}");
        }
    }
}

#[test]
fn script_assigns_inlined_self_time_to_physical_function() {
    let header = "w 1 1.000000: 1000 cpu-clock:\n";
    let plain = "\t70 mix+0x5 (inlined)\n\t70 step+0x5 (inlined)\n\t70 work+0x5 (/w)\n\t90 start+0x1 (inlined)\n\ta0 _start (/w)\n";
    let with_source_lines = "\t70 mix+0x5\n  w.c:8 (inlined)\n\t70 step+0x5\n  w.c:9 (inlined)\n\t70 work+0x5 (/w)\n  w.c:10\n\
                             \t90 start+0x1\n  start.c:3 (inlined)\n\ta0 _start (/w)\n  ??:0\n";
    for frames in [plain, with_source_lines, &with_source_lines.replace('\t', "        ")] {
        let profile = read_complete_profile(format!("{header}{frames}"));
        assert_eq!(list_coverages(&profile), ["work@w=100"]);
        assert_eq!(list_stacks(&profile), ["_start;start;work;step;mix"]);
    }
    // perf marks a function as inlined if its debug name differs from its symbol.
    let text =
        format!("{header}\t70 copy+0x5\n  copy.S:8 (inlined)\n\t90 main+0x1 (/w)\n  w.c:3\n");
    assert_eq!(list_coverages(&read_complete_profile(text)), ["copy@[unknown]=100"]);
}

#[test]
fn script_side_band_records_set_duration_and_losses() {
    let profile = read_complete_profile(
        "perf-exec     0     0.000000: PERF_RECORD_COMM: perf-exec:7/7\n\
         w 7 1.000000: PERF_RECORD_COMM exec: w:7/7\n\
         w 7 1.500000: 1000 cpu-clock: 70 work (/w)\n\
         w 7 1.600000: PERF_RECORD_LOST lost 30\n\
         w 7 3.000000: PERF_RECORD_EXIT(7:7):(6:6)\n",
    );
    assert_eq!(list_coverages(&profile), ["work@w=100"]);
    assert_eq!((profile.metadata.wall_time, profile.metadata.has_lost_samples), (Some(2.0), true));
}

#[test]
fn clock_rate_comes_from_the_shortest_intervals() {
    let mut text = String::new();
    for burst in 0..20 {
        for offset in [0, 1, 10, 20, 30] {
            text += &format!("a 1 1.{:03}: 3000000 cycles:P: 7f f (a)\n", 40 * burst + offset);
        }
    }
    let profile = read_complete_profile(text);
    assert!((profile.functions[0].amount.unwrap() - 0.1).abs() < 1e-12);
    assert!(profile.metadata.is_time_estimated);
}

#[test]
fn cycles_without_periods_are_not_converted_to_time() {
    let format_sample = |time| format!("a 1 {time}: cycles: 7f f (a)\n");
    let profile =
        read_complete_profile(["1.000002", "1.000004", "1.2"].map(format_sample).concat());
    assert_eq!((&*profile.metadata.unit, profile.functions[0].amount), ("samples", Some(3.0)));
}

#[test]
fn text_readers_skip_idle_samples_but_keep_interrupts() {
    let texts = [
        "app 5 1.0: 10 cpu-clock:\n\t1 work (app)\n\nswapper 0 1.0: 80 cpu-clock:\n\t2 halt ([kernel.kallsyms])\n\n\
         swapper 0 1.0: 10 cpu-clock:\n\t3 receive ([kernel.kallsyms])\n\t4 __do_softirq ([kernel.kallsyms])\n",
        "app;work 10\nswapper;do_idle_[k];halt_[k] 80\nswapper;__do_softirq_[k];receive_[k] 10\n",
        "# Samples: 100  of event 'cpu-clock'\n# Event count (approx.): 100\n# Overhead  Shared Object  Symbol\n\
         80.00%  [kernel.kallsyms]  [k] intel_idle\n10.00%  app  [.] work\n10.00%  [kernel.kallsyms]  [k] receive\n",
    ];
    for text in texts {
        let profile = read_complete_profile(text);
        let sampled = profile.functions.iter().filter_map(|row| Some((&*row.name, row.coverage?)));
        assert_eq!(Vec::from_iter(sampled), [("work", 50.0), ("receive", 50.0)], "{text}");
    }
}

#[test]
fn report_coverage_is_relative_to_declared_event_count() {
    let profile = read_complete_profile(
        "# Samples: 2K of event 'cpu-clock'\n# Event count (approx.): 2000000000\n# Children      Self  Shared Object  Symbol\n\
         \x20  90,00%    25,00%  app  [.] f\n   |--9.00%--g\n   80,00%  0,00%  app  [.] main\n",
    );
    assert_eq!(list_coverages(&profile), ["f@app=25"]);
    assert_eq!(profile.functions[0].wall_share, Some(0.5));
}

fn encode_words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Returns a user-mode record.
fn encode_record(kind: u64, body: &[u8]) -> Vec<u8> {
    [&encode_words(&[kind | 2 << 32 | (8 + body.len() as u64) << 48]), body].concat()
}

/// Returns a mapping, and one sample a millisecond on each of `threads` in turn.
fn encode_samples(threads: &[u32]) -> Vec<u8> {
    let mapping = [encode_words(&[5, 0x1000, 0x1000, 0]), b"/no/app\0".into()].concat();
    let mut records = encode_record(1, &mapping);
    for (time, &thread) in (1..).zip(threads) {
        let fields = [0x1010, 5 | u64::from(thread) << 32, time * 1_000_000];
        records.extend(encode_record(9, &encode_words(&fields)));
    }
    records
}

/// Returns a recording of `cpu-clock` with `records`.
fn encode_recording(records: &[u8]) -> Vec<u8> {
    let header = encode_words(&[104, 80, 104, 80, 184, records.len() as u64, 0, 0, 0, 0, 0, 0]);
    let attribute = encode_words(&[1 | 64 << 32, 0, 1_000_000, 7, 0, 0, 0, 0, 0, 0]);
    [b"PERFILE2", &header[..], &attribute, records].concat()
}

#[test]
fn counts_that_exceed_the_recording_are_corrupt() {
    let samples = encode_samples(&[1, 2]);
    let mut event_descriptions = encode_recording(&samples);
    event_descriptions[72..80].copy_from_slice(&(1u64 << 12).to_le_bytes());
    event_descriptions.extend(encode_words(&[
        event_descriptions.len() as u64 + 16,
        8,
        u32::MAX.into(),
    ]));
    let auxtrace = encode_record(71, &encode_words(&[1 << 46, 0, 0, 0, 0]));
    let mut overlong_build_id =
        encode_record(10, &encode_words(&[5, 0x9000, 8, 0, 21, 0, 0, 0, 0]));
    overlong_build_id[5] = 0x40;
    let append = |record: Vec<u8>| encode_recording(&[samples.clone(), record].concat());
    for bytes in [event_descriptions, append(auxtrace), append(overlong_build_id)] {
        let (profile, is_incomplete) = read_profile(bytes).unwrap();
        assert!(is_incomplete);
        assert_eq!(list_coverages(&profile), ["[unknown]@app=100"]);
    }
}

#[test]
fn payloads_of_tracing_data_and_auxtrace_are_skipped() {
    for (kind, fields) in [(66, &[24][..]), (71, &[24, 0, 0, 0, 0])] {
        let record = encode_record(kind, &encode_words(fields));
        let records = [record, vec![0xff; 24], encode_samples(&[1, 1, 1])].concat();
        assert_eq!(
            read_complete_profile(encode_recording(&records)).metadata.sample_count,
            Some(3)
        );
    }
}

const TEXT_PROFILES: [&str; 5] = [
    "a 1 1.0: 5 cpu-clock: \n\t4f f+0x1 (a)\n\t5f main (a)\n\na 2 1.5: 5 cpu-clock: \n\t4f g (a)\n",
    "main;f 3\nmain;g_[k] 4\n",
    "function_id;module;function_name;time_p;time_s;\n1;a;f;50;2;\n2;a;g;50;2;\n",
    "<html><table id=\"compared_functions_table\"><tr><th rowspan=\"2\">Name</th><th rowspan=\"2\">Module</th><th colspan=\"2\">Coverage (%)</th></tr><tr><th>x</th><th>x</th></tr><tr><td>f</td><td>a</td><td>50</td><td>NA</td></tr><tr><td>g</td><td>a</td><td>50</td><td>9</td></tr></table>",
    "| Name | Module | Coverage (%) | Time (s) |\n|---|\n| x | y | x | y |\n| f | a | 50 | NA | 1 | NA |\n| g | a | 50 | 100 | 1 | 3 |\n",
];

/// A sample of 1 ms.
#[derive(Debug)]
struct GeneratedSample {
    thread: usize,
    /// The time without samples before it.
    pause_ms: u64,
    /// One letter for each frame.
    stack: String,
}

fn generate_samples() -> impl Strategy<Value = Vec<GeneratedSample>> {
    let pause = prop_oneof![4 => Just(0u64), 1 => 0..30u64];
    let sample = (0..4usize, pause, "[fgh]{2,4}")
        .prop_map(|(thread, pause_ms, stack)| GeneratedSample { thread, pause_ms, stack });
    prop::collection::vec(sample, 2..120)
}

/// `events` has the period and event of each thread.
fn format_script(samples: &[GeneratedSample], events: [&str; 4]) -> String {
    let mut thread_times = [1000; 4];
    let mut blocks = Vec::new();
    for GeneratedSample { thread, pause_ms, stack } in samples {
        thread_times[*thread] += pause_ms + 1;
        let time = thread_times[*thread];
        let header =
            format!("a {} {}.{:03}: {}:\n", thread + 1, time / 1000, time % 1000, events[*thread]);
        let frames = String::from_iter(stack.chars().map(|name| format!("\t1 {name} (a)\n")));
        blocks.push((time, header + &frames + "\n"));
    }
    blocks.sort();
    blocks.into_iter().map(|(_, text)| text).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn truncated_recording_keeps_complete_samples(threads in prop::collection::vec(1..4u32, 2..30), missing_bytes in 0..32usize) {
        let bytes = encode_recording(&encode_samples(&threads));
        let (profile, is_incomplete) = read_profile(&bytes[..bytes.len() - missing_bytes]).unwrap();
        prop_assert_eq!(is_incomplete, missing_bytes > 0);
        prop_assert_eq!(profile.metadata.sample_count, Some(threads.len() as u64 - u64::from(is_incomplete)));
        prop_assert_eq!(list_coverages(&profile), ["[unknown]@app=100"]);
    }

    #[test]
    fn compressed_records_may_be_split_anywhere(threads in prop::collection::vec(1..4u32, 2..30), chunk_bytes in 1..200usize) {
        let records = encode_samples(&threads);
        let compressed = zstd::encode_all(&records[..], 1).unwrap();
        let chunks: Vec<_> = compressed.chunks(chunk_bytes).flat_map(|chunk| encode_record(81, chunk)).collect();
        prop_assert_eq!(read_complete_profile(encode_recording(&chunks)), read_complete_profile(encode_recording(&records)));
    }

    #[test]
    fn wall_shares_and_stacks_sum_to_their_totals(samples in generate_samples()) {
        let profile = read_complete_profile(format_script(&samples, ["1000000 cpu-clock"; 4]));
        let count_samples = |thread| samples.iter().filter(|sample| sample.thread == thread).count();
        let seconds: f64 = profile.functions.iter().filter_map(|function| function.wall_share).sum();
        prop_assert_eq!((seconds * 1e3).round() as usize, (0..4).map(count_samples).max().unwrap());
        prop_assert_eq!(profile.stacks.iter().map(|node| node.weight).sum::<f64>(), samples.len() as f64 * 1e6);
    }

    #[test]
    fn thread_times_and_coverages_are_bounded(samples in generate_samples(), variant in 0..3usize) {
        let [core, atom] = ["4000000 cpu_core/cycles/P", "2500000 cpu_atom/cycles/P"];
        let events = [["1000000 cpu-clock"; 4], ["3000000 cycles:u"; 4], [core, atom, core, atom]][variant];
        let profile = read_complete_profile(format_script(&samples, events));
        let sum = |get_value: fn(&Function) -> Option<f64>| profile.functions.iter().filter_map(get_value).sum::<f64>();
        prop_assert!((sum(|function| function.coverage) - 100.0).abs() < 1e-9);
        prop_assert_eq!(profile.metadata.sample_count, Some(samples.len() as u64));
        if profile.metadata.is_timed() && let Some(wall_time) = profile.metadata.wall_time {
            let limit = wall_time * (1.0 + 1e-9);
            prop_assert!(profile.metadata.get_max_thread_amount().unwrap() <= limit);
            prop_assert!(sum(|function| function.elapsed_time) <= limit);
        }
    }

    #[test]
    fn corrupt_input_returns_profile_or_error_with_path(format_index in 0..=TEXT_PROFILES.len(), index: prop::sample::Index, byte: u8, is_truncated: bool) {
        let recording = encode_recording(&encode_samples(&[1, 2, 1]));
        let mut bytes = TEXT_PROFILES.get(format_index).map_or(recording, |text| text.as_bytes().into());
        prop_assert!(read_profile(&bytes).is_ok());
        if is_truncated { bytes.truncate(index.index(bytes.len())) } else { *index.get_mut(&mut bytes) = byte }
        match read_profile(&bytes) {
            Ok((profile, _)) => prop_assert!(profile.functions.iter().filter_map(|function| function.coverage).all(f64::is_finite)),
            Err(error) => prop_assert!(error.to_string().contains(".tmp"), "{error}"),
        }
    }
}
