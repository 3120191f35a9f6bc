//! Compares the index with brute force, on nested, overlapping and unsorted spans.

use super::*;
use arrow_array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, UInt8Array, UInt32Array,
};
use proptest::prelude::*;
use runlens_base::Result;
use runlens_plugin_api::{State, TimeRange};
use runlens_table::Table;
use std::sync::Arc;

const TRACK_COUNT: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct InputSpan {
    track: u32,
    start: i64,
    end: i64,
    state: u8,
}

fn create_span(track: u32, start: i64, duration: i64, state: u8) -> InputSpan {
    InputSpan { track, start, end: start + duration, state }
}

fn create_table(batches: Vec<Vec<(&str, ArrayRef)>>) -> Arc<Table> {
    let columns = batches[0].iter().map(|(name, _)| (*name).into()).collect();
    let batches = batches.into_iter().map(|columns| RecordBatch::try_from_iter(columns).unwrap());
    Arc::new(Table::new(columns, batches.collect(), None))
}

fn build_timeline(spans: &[InputSpan]) -> Result<Timeline> {
    let create_batch = |spans: &[InputSpan]| -> Vec<(&str, ArrayRef)> {
        vec![
            ("track", Arc::new(UInt32Array::from_iter_values(spans.iter().map(|span| span.track)))),
            ("start", Arc::new(Int64Array::from_iter_values(spans.iter().map(|span| span.start)))),
            ("end", Arc::new(Int64Array::from_iter_values(spans.iter().map(|span| span.end)))),
            (
                "label",
                Arc::new(UInt32Array::from_iter_values(spans.iter().map(|span| span.state.into()))),
            ),
            ("state", Arc::new(UInt8Array::from_iter_values(spans.iter().map(|span| span.state)))),
        ]
    };
    // Each span also produces a counter sample at its start, and a flow from its start to its end.
    let samples = create_table(vec![vec![
        ("track", Arc::new(UInt32Array::from_iter_values(spans.iter().map(|span| span.track)))),
        ("time", Arc::new(Int64Array::from_iter_values(spans.iter().map(|span| span.start)))),
        (
            "value",
            Arc::new(Float64Array::from_iter_values(
                spans.iter().map(|span| (span.end - span.start) as f64),
            )),
        ),
    ]]);
    let names = ["from_track", "from_time", "to_time", "to_track", "kind"];
    let mut flows: Vec<_> = names
        .into_iter()
        .zip(create_batch(spans))
        .map(|(name, (_, array))| (name, array))
        .collect();
    flows[3].1 = Arc::new(UInt32Array::from(vec![0; spans.len()]));
    let flows = create_table(vec![flows]);
    let spans = create_table(spans.chunks(100).map(create_batch).collect());
    let tracks = create_table(vec![vec![(
        "name",
        Arc::new(StringArray::from(vec!["t"; TRACK_COUNT as usize])),
    )]]);
    let directory = tempfile::tempdir().unwrap();
    let tables = Tables {
        legend: None,
        tracks: &tracks,
        spans: Some(&spans),
        counters: Some(&samples),
        flows: Some(&flows),
    };
    IndexRecord::build_in_groups(directory.path(), "test", &tables, 150, drop)?
        .open(directory.path(), &tables)
}

fn generate_spans() -> impl Strategy<Value = Vec<InputSpan>> {
    let duration = prop_oneof![10 => 0..12i64, 1 => 0..3000i64];
    let span = (0..TRACK_COUNT, -5000..5000i64, duration, 1..9u8)
        .prop_map(|(track, start, duration, state)| create_span(track, start, duration, state));
    let spans = prop::collection::vec(span, 1..900);
    // The spans of the last track are sorted and disjoint, which exercises the single-pass path.
    spans.prop_map(|mut spans| {
        let mut end = -5000;
        for span in spans.iter_mut().filter(|span| span.track == TRACK_COUNT - 1) {
            let duration = (span.end - span.start) % 40;
            span.start = end + span.start.rem_euclid(20);
            span.end = span.start + duration;
            end = span.end;
        }
        spans
    })
}

fn generate_range() -> impl Strategy<Value = TimeRange> {
    (-6000..6000i64, 1..12_000i64)
        .prop_map(|(start, duration)| TimeRange::new(start, start + duration))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lanes_partition_spans_without_overlap(input in generate_spans()) {
        let timeline = build_timeline(&input).unwrap();
        let mut actual = Vec::new();
        for (track, lane) in timeline.tracks.iter().zip(0..).flat_map(|(track, id)| track.lanes.iter().map(move |lane| (id, lane))) {
            let spans: Vec<_> = (0..lane.span_count()).map(|index| lane.span(index)).collect();
            prop_assert!(spans.is_sorted_by(|a, b| a.end <= b.start));
            actual.extend(spans.iter().map(|span| (span.row, InputSpan { track, start: span.start, end: span.end, state: span.state as u8 })));
        }
        actual.sort_unstable();
        prop_assert_eq!(actual, (0..).zip(input).collect::<Vec<_>>());
    }

    #[test]
    fn state_times_match_brute_force(input in generate_spans(), range in generate_range()) {
        for (track, id) in build_timeline(&input).unwrap().tracks.iter().zip(0..) {
            let mut expected = StateTimes::default();
            for &InputSpan { start, end, state, .. } in input.iter().filter(|span| span.track == id) {
                expected.add(State::from_code(state), TimeRange::new(start, end).overlap(range));
            }
            prop_assert_eq!(track.sum_state_times(range), expected);
        }
    }

    #[test]
    fn counter_extremes_match_brute_force(input in generate_spans(), range in generate_range(), width in 1..4000i64) {
        for (track, id) in build_timeline(&input).unwrap().tracks.iter().zip(0..) {
            let mut samples: Vec<_> = input.iter().filter(|span| span.track == id).map(|span| (span.start, (span.end - span.start) as f64)).collect();
            samples.sort_by_key(|sample| sample.0);
            let ranges = (0..5).map(|n| TimeRange::new(range.start + n * width, range.start + (n + 1) * width));
            let expected = ranges.clone().map(|range| {
                let initial = samples.iter().rfind(|sample| sample.0 <= range.start);
                let inside = samples.iter().filter(|sample| range.start < sample.0 && sample.0 < range.end);
                inside.chain(initial).map(|sample| [sample.1; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
            });
            match &track.counter {
                Some(counter) => prop_assert!(counter.iter_extremes(ranges).eq(expected)),
                None => prop_assert!(samples.is_empty()),
            }
        }
    }

    #[test]
    fn flow_queries_match_brute_force(input in generate_spans(), range in generate_range()) {
        let flows = build_timeline(&input).unwrap().flows.unwrap();
        let mut arrivals: Vec<_> = input.iter().map(|span| span.end).filter(|end| (range.start..range.end).contains(end)).collect();
        arrivals.sort_unstable();
        prop_assert!(flows.iter_arriving_flows(range).map(|flow| flow.to.1).eq(arrivals));
        let outgoing = input.iter().filter(|span| span.track == 1 && (range.start..=range.end).contains(&span.start));
        prop_assert_eq!(flows.iter_track_flows(1, range).count(), outgoing.count());
    }

    #[test]
    fn marks_are_bounded_sorted_and_complete(input in generate_spans(), range in generate_range(), bin_width in 1..900i64) {
        for lane in build_timeline(&input).unwrap().tracks.iter().flat_map(|track| &track.lanes) {
            let mut mark_ranges = Vec::new();
            let mut rows = Vec::new();
            lane.emit_marks(range, bin_width, |mark| match mark {
                Mark::Span(span) => {
                    mark_ranges.push(span.range());
                    rows.push(span.row);
                }
                Mark::Summary(summary) => {
                    // A summary in the margin outside `range` is not visible, and may be partial.
                    if summary.range.overlap(range) > 0 {
                        assert_eq!(summary.times, lane.sum_state_times(summary.range));
                    }
                    if let Some(label) = summary.get_dominant_label() {
                        assert!(2 * summary.times.get_time(State::from_code(label as u8)) > summary.times.get_total_time());
                    }
                    mark_ranges.push(summary.range);
                    rows.extend(summary.spans.clone().map(|index| lane.span(index).row));
                }
            });
            prop_assert!(mark_ranges.is_sorted_by(|a, b| a.end <= b.start));
            prop_assert!(mark_ranges.len() as i64 <= 3 * (range.duration() / bin_width + 8));
            prop_assert!(lane.find_overlapping_spans(range).all(|index| rows.contains(&lane.span(index).row)));
        }
    }
}

#[test]
fn lane_index_equals_nesting_depth() {
    let timeline = build_timeline(
        &[(2, 3), (0, 10), (3, 1), (5, 5), (10, 1)]
            .map(|(start, duration)| create_span(0, start, duration, 0)),
    )
    .unwrap();
    let list_starts = |lane: &Lane| {
        (0..lane.span_count()).map(|index| lane.span(index).start).collect::<Vec<_>>()
    };
    assert_eq!(
        timeline.tracks[0].lanes.iter().map(list_starts).collect::<Vec<_>>(),
        [vec![0, 10], vec![2, 5], vec![3]]
    );
    assert_eq!(timeline.tracks[0].sum_state_times(timeline.range).get_total_time(), 11);
}

#[test]
fn hit_test_finds_span_within_tolerance() {
    let timeline = build_timeline(
        &[(0, 10), (10, 5), (40, 1)].map(|(start, duration)| create_span(0, start, duration, 1)),
    )
    .unwrap();
    let find_span = |time| timeline.tracks[0].lanes[0].find_nearest_span(time, 2);
    assert_eq!(
        [9, 10, 16, 17, 38, 50].map(find_span),
        [Some(0), Some(1), Some(1), None, Some(2), None]
    );
}

#[test]
fn build_rejects_invalid_spans() {
    let get_error = |span| build_timeline(&[span]).err().unwrap().to_string();
    assert_eq!(
        get_error(create_span(7, 0, 1, 1)),
        "invalid track index 7 in table `spans`: `tracks` has 3 rows"
    );
    assert_eq!(
        get_error(create_span(0, 5, -1, 1)),
        "invalid span in table `spans`: `end` 4 is less than `start` 5"
    );
}
