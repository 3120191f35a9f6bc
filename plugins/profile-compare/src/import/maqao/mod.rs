//! Readers for MAQAO's output. Its values are imported unchanged.

pub mod csv;
pub mod page;
mod table;
pub mod text;

use crate::import::context::{ReaderContext, parse_float};
use crate::model::{Function, Profile, ProfileMetadata, SECONDS};
use runlens_plugin_api::Severity;

const MAX_RUN_COUNT: usize = 500;

/// Parses the number in a cell. `NA` and an empty cell have none.
fn parse_number(text: &str) -> Result<Option<f64>, String> {
    let text = text.trim();
    if ["", "na", "n/a", "nan", "-nan", "-"].iter().any(|blank| text.eq_ignore_ascii_case(blank)) {
        return Ok(None);
    }
    let excerpt = &text[..text.floor_char_boundary(40)];
    parse_float(text)
        .map(Some)
        .ok_or_else(|| format!("`{excerpt}` is not a number. Export the table from MAQAO again."))
}

/// Reports each of `functions` that is skipped although it has a time.
fn report_missing_coverage<'a>(
    context: &mut ReaderContext,
    functions: impl Iterator<Item = &'a Function>,
) {
    for function in functions {
        if function.coverage.is_none() && function.wall_share > Some(0.0) {
            let message = format!(
                "skipped {}, which has a time but no coverage (time_p). Export it from MAQAO again.",
                function.name
            );
            context.add_diagnostic(Severity::Incomplete, None, &message);
        }
    }
}

/// Without `wall_time`, it is derived from the time and coverage of the largest function.
fn create_profile(label: String, mut functions: Vec<Function>, wall_time: Option<f64>) -> Profile {
    functions.retain(|function| function.coverage.is_some());
    let largest = functions
        .iter()
        .filter_map(|function| function.coverage.zip(function.wall_share))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let wall_time = wall_time
        .or(largest.map(|(coverage, time)| 100.0 * time / coverage))
        .filter(|seconds| seconds.is_finite() && *seconds > 0.0);
    let metadata =
        ProfileMetadata { label, unit: SECONDS.into(), wall_time, ..ProfileMetadata::default() };
    Profile { metadata, functions, ..Profile::default() }
}
