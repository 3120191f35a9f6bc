//! One sample, as a reader passes it to the aggregator.

#[derive(Debug, Clone, Copy, Default)]
pub struct Sample {
    pub thread: Option<i64>,
    /// In nanoseconds.
    pub time: Option<u64>,
    /// `None` if the file has no period.
    pub weight: Option<f64>,
    /// The number of samples that it represents.
    pub count: u64,
    /// `None` if the file does not identify the task.
    pub is_idle_task: Option<bool>,
}
