//! The minimum and maximum timestamp of a timeline.

use runlens_base::{Error, Result};
use runlens_plugin_api::TimeRange;

/// Returns the range that covers each `(start, end)` of `bounds`, or the default range if there are
/// none. Returns an error if its duration overflows `i64`.
pub(crate) fn merge_bounds(bounds: impl IntoIterator<Item = (i64, i64)>) -> Result<TimeRange> {
    let (start, end) =
        bounds.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    if end.checked_sub(start).is_none() {
        return Err(Error::Failed(format!(
            "invalid timestamps {start} and {end}: expected a difference of less than 2^63"
        )));
    }
    Ok(TimeRange::new(start, end))
}
