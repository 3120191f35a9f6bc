//! Column specifications, formats and timeline links for the common kinds of value.

use runlens_plugin_api::figures::short;
use runlens_plugin_api::{ColumnSpec, Format, Link};

pub fn time_column(name: &str, title: &str) -> ColumnSpec {
    ColumnSpec::new(name, title).format(Format::Time)
}

pub fn duration_column(name: &str, title: &str) -> ColumnSpec {
    ColumnSpec::new(name, title).format(Format::Duration).bar()
}

pub fn id_column(name: &str, title: &str) -> ColumnSpec {
    ColumnSpec::new(name, title).format(Format::Id)
}

pub fn bytes_column(name: &str, title: &str) -> ColumnSpec {
    ColumnSpec::new(name, title).unit("bytes")
}

pub fn format_duration(nanoseconds: i64) -> String {
    if nanoseconds == 0 { "0 ns".into() } else { short(nanoseconds as f64, "ns") }
}

/// Returns a link from the rows of a table to the timeline. The arguments are column names.
pub fn create_link(time: &str, duration: Option<&str>, track: &str) -> Link {
    let mut link = Link::new(time);
    link.duration = duration.map(Into::into);
    link.track = Some(track.into());
    link
}
