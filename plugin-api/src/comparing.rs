//! What a plugin tells the engine's comparison, and what it hears of the result.

use crate::{Batch, Bearing, Row};
use serde::{Deserialize, Serialize};

/// The id of a comparison's table of metrics, for [`Explanation::shown_in`].
pub const METRICS_PANEL: &str = "metrics";

/// What holds for all metrics of one name.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct MetricInfo {
    /// Their name.
    pub name: String,
    /// What kind of thing they measure, such as `caches`.
    pub group: String,
    /// A few words that are shown beside their values.
    pub note: String,
    /// A difference up to this is never significant, even in an exact run.
    pub floor: Option<f64>,
    /// How many measurements a stated error rests on, if they are few.
    pub repeats: Option<u32>,
    /// Whether the values may be wrong. They are shown, and never called significant.
    pub is_doubtful: bool,
    /// Whether a scope that the run does not list had none of it, as a function with no samples.
    pub is_zero_if_absent: bool,
}

impl MetricInfo {
    /// Nothing special yet.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl Row for MetricInfo {
    const TABLE: &'static str = "metric_info";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("name", rows.iter().map(|r| r.name.as_str()))
            .with("group", rows.iter().map(|r| r.group.as_str()))
            .with("note", rows.iter().map(|r| r.note.as_str()))
            .with("floor", rows.iter().map(|r| r.floor))
            .with("repeats", rows.iter().map(|r| r.repeats))
            .with("doubtful", rows.iter().map(|r| r.is_doubtful))
            .with("zero_if_absent", rows.iter().map(|r| r.is_zero_if_absent))
    }
}

/// A metric in the baseline and in another run, as the engine has judged it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Change {
    /// The metric's name.
    pub name: String,
    /// Its scope. Empty for the whole run.
    pub scope: String,
    /// Its mean in the baseline, and in the other run.
    pub values: [Option<f64>; 2],
    /// None where noise cannot be judged.
    pub significant: Option<bool>,
    /// Whether it is significant, or else, with noise unknown, large enough to mention.
    pub is_notable: bool,
}

/// A sentence on how one run differs from the baseline. It follows that run's verdict. One with the
/// weight 1 leads a full account, and the engine then lists no changes of its own.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The run, by its index among the inputs.
    pub input: u32,
    /// The sentence.
    pub text: String,
    /// From 0 to 1. The heavier come first.
    pub weight: f64,
    /// What it has to do with the difference in time.
    pub bearing: Bearing,
    /// The cause or the place in a few words, such as `page faults`. Plugins that use the same words
    /// confirm each other.
    pub topic: String,
    /// How much of the difference in time it accounts for, from 0 to 1. It is negative if it makes the
    /// run faster than the baseline.
    pub share: Option<f64>,
    /// The id of the panel that shows it.
    pub panel: Option<String>,
    /// What that panel is to show: a phrase for a table's filter, or a plot's pick.
    pub subject: Option<String>,
}

impl Explanation {
    /// A sentence that accounts for no time.
    pub fn new(bearing: Bearing, text: impl Into<String>) -> Self {
        let (input, topic, share, panel, subject) = Default::default();
        Self { input, text: text.into(), weight: 1.0, bearing, topic, share, panel, subject }
    }

    /// Names its topic and its share.
    pub fn accounting_for(self, topic: &str, share: f64) -> Self {
        Self { topic: topic.into(), share: Some(share).filter(|share| share.is_finite()), ..self }
    }

    /// Links it to a panel, and to a subject unless that is empty.
    pub fn shown_in(self, panel: &str, subject: &str) -> Self {
        let subject = (!subject.is_empty()).then(|| subject.into());
        Self { panel: Some(panel.into()), subject, ..self }
    }

    /// A full account of the run with this index, from sentences with the most important first.
    pub fn account(input: usize, all: Vec<Self>) -> impl Iterator<Item = Self> {
        let ranked = move |(rank, explanation)| Self {
            input: input as u32,
            weight: 1.0 / f64::from(rank),
            ..explanation
        };
        (1..).zip(all).map(ranked)
    }
}

impl Row for Explanation {
    const TABLE: &'static str = "explanations";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("input", rows.iter().map(|r| r.input))
            .with("text", rows.iter().map(|r| r.text.as_str()))
            .with("weight", rows.iter().map(|r| r.weight))
            .with("bearing", rows.iter().map(|r| r.bearing.word()))
            .with("topic", rows.iter().map(|r| r.topic.as_str()))
            .with("share", rows.iter().map(|r| r.share))
            .with("panel", rows.iter().map(|r| r.panel.as_deref()))
            .with("subject", rows.iter().map(|r| r.subject.as_deref()))
    }
}
