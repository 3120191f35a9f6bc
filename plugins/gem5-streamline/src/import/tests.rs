use super::collector::{Collector, ParsedFile};
use super::text;
use crate::tables::{PackedValue, Relation};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use runlens_plugin_api::Severity;
use std::collections::BTreeMap;

const MAX_STATS_PER_DUMP: usize = 8;

/// Parses `content` as a `stats.txt`. Also returns each value as `name=value`.
fn parse_text(content: &[u8], block_bytes: usize) -> (ParsedFile, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let mut values = Vec::new();
    let mut write_values = |new_values: &[PackedValue]| values.extend_from_slice(new_values);
    let mut collector = Collector::new(file.path(), &mut write_values);
    text::read_stats(file.path(), block_bytes, &mut collector, &|_| {}).unwrap();
    let parsed = collector.finish();
    let format_value = |packed: &PackedValue| {
        format!("{}={}", parsed.stats[packed.stat_index()].name, packed.value())
    };
    let values = values.iter().map(format_value).collect();
    (parsed, values)
}

fn format_dump(lines: &str) -> String {
    format!(
        "\n---------- Begin Simulation Statistics ----------\n{lines}\n---------- End Simulation Statistics   ----------\n"
    )
}

#[test]
fn parser_reads_values_units_and_descriptions() {
    let lines = "a 18446744073709 # Bytes (read) ((Byte/Second))\nb::0-7 5 50.00% 50.00% # Old (prose)\n\
                 c | 1 25.00% 25.00% | 3 75.00% 100.00%\nd -0.5\ne nan\n";
    let (parsed, values) = parse_text(format_dump(lines).as_bytes(), 1 << 10);
    assert_eq!(values, ["a=18446744073709", "b::0-7=5", "c::0=1", "c::1=3", "d=-0.5", "e=NaN"]);
    let get_metadata = |name: &str| {
        let stat = parsed.stats.iter().find(|stat| stat.name == name).unwrap();
        (&*stat.description, &*stat.unit)
    };
    assert_eq!(get_metadata("a"), ("Bytes (read)", "Byte/Second"));
    assert_eq!(get_metadata("b::0-7"), ("Old (prose)", ""));
}

#[test]
fn collector_derives_relations_and_windows_from_ticks() {
    let ticks = [(10, 10), (20, 20), (10, 30), (5, 50), (7, 7)];
    let dumps = ticks.map(|(sim_ticks, final_tick)| {
        format_dump(&format!("sim_ticks {sim_ticks}\nfinal_tick {final_tick}\n"))
    });
    let (parsed, _) = parse_text(dumps.concat().as_bytes(), 64);
    let expected = [
        (Relation::First, [0, 10]),
        (Relation::Cumulative, [10, 20]),
        (Relation::Reset, [20, 30]),
        (Relation::ResetWithGap, [45, 50]),
        (Relation::Restart, [0, 7]),
    ];
    assert!(parsed.dumps.iter().map(|dump| (dump.relation, dump.window)).eq(expected));
}

#[test]
fn label_ends_at_the_closing_dashes() {
    for (ending, expected) in [(": warm-up ----------", "warm-up"), ("---------- note", "")] {
        let text = format_dump("a 1\n").replacen(
            "Statistics ----------",
            &format!("Statistics {ending}"),
            1,
        );
        assert_eq!(parse_text(text.as_bytes(), 128).0.dumps[0].label, expected);
    }
}

/// Generates the text of a file whose dumps have overlapping sets of names, and its values as `name=value`.
fn generate_file() -> impl Strategy<Value = (String, Vec<String>)> {
    let dump = prop::collection::btree_map("[ab]{1,3}", 0..i64::MAX, 1..=MAX_STATS_PER_DUMP);
    let line_endings = prop::sample::select(&["\n", "\r\n", "   # text\n"][..]);
    (prop::collection::vec(dump, 1..6), line_endings).prop_map(|(dumps, line_ending)| {
        let format_stats = |stats: &BTreeMap<String, i64>| {
            let lines =
                stats.iter().map(|(name, value)| format!("{name} {value:>24}{line_ending}"));
            format_dump(&String::from_iter(lines))
        };
        let values = dumps.iter().flatten().map(|(name, value)| format!("{name}={value}"));
        (dumps.iter().map(format_stats).collect(), values.collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn block_size_does_not_affect_values((text, expected) in generate_file(), block_bytes in 16..400usize) {
        prop_assert_eq!(parse_text(text.as_bytes(), block_bytes).1, expected);
    }

    #[test]
    fn truncated_file_yields_value_prefix_and_diagnostic((text, expected) in generate_file(), length: Index) {
        let (parsed, actual) = parse_text(&text.as_bytes()[..length.index(text.len())], 128);
        prop_assert!(expected.starts_with(&actual));
        prop_assert_eq!(
            parsed.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Incomplete),
            parsed.dumps.iter().any(|dump| !dump.is_complete)
        );
    }

    #[test]
    fn corrupt_byte_loses_at_most_one_dump((text, expected) in generate_file(), offset: Index, byte: u8) {
        let mut bytes = text.into_bytes();
        *offset.get_mut(&mut bytes) = byte;
        prop_assert!(parse_text(&bytes, 128).1.len() + MAX_STATS_PER_DUMP >= expected.len());
    }
}
