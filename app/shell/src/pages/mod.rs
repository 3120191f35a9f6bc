//! The pages that can fill the central area of the window.

pub mod comparison;
pub mod run;
pub mod start;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Start,
    Run,
    Comparison,
}
