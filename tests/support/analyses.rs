//! Files in Trace Compass's XML language.

use crate::repository;
use std::path::PathBuf;

/// A pattern with views, whose scenarios are as many as there are preempted threads.
pub fn example() -> PathBuf {
    repository().join("examples/xml-analyses/preemptions.xml")
}

/// A state provider with a view.
pub fn threads() -> PathBuf {
    repository().join("tests/analyses/threads.xml")
}

/// A pattern with a segment for each system call.
pub fn calls() -> PathBuf {
    repository().join("tests/analyses/calls.xml")
}
