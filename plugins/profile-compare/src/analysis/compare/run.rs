//! One input of a comparison.

use crate::analysis::breakdown::Breakdown;
use crate::model::ProfileMetadata;

pub struct ComparedRun<'a> {
    pub name: &'a str,
    pub breakdown: Breakdown,
    /// The pairing key of each function with samples.
    pub keys: Vec<String>,
    /// The factor from the weights in its table of stacks to the unit of the comparison.
    pub stack_scale: f64,
}

impl ComparedRun<'_> {
    pub fn get_metadata(&self) -> &ProfileMetadata {
        &self.breakdown.profile.metadata
    }
}
