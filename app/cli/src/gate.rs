//! The exit status of `--fail-if-slower`.

use crate::Status;
use crate::output::print_diagnostic;
use runlens_base::{Error, Result};
use runlens_compare::{ComparedSuites, GateOutcome};

/// Prints why each comparison fails the gate, and returns the most severe status.
pub fn check_gate(compared: &ComparedSuites) -> Result<Status> {
    if compared.has_arbitrary_baseline {
        return Err(Error::Failed(
            "--fail-if-slower has no pair to judge: the suites share no run name. Rename the runs, pick two with --run, or pass --no-pairing to compare all with the first.".into(),
        ));
    }
    let results = compared
        .iter_comparisons()
        .filter_map(|comparison| Some((comparison, comparison.gate.as_ref()?)));
    let has_judged_pair =
        results.clone().any(|(_, result)| result.outcome != GateOutcome::NoDuration);
    let mut status = Status::Done;
    let mut unjudged_reason = None;
    for (comparison, result) in results {
        let (kind, outcome_status) = match result.outcome {
            GateOutcome::Passed => continue,
            GateOutcome::Inconclusive => ("inconclusive", Status::Inconclusive),
            GateOutcome::Incomplete => ("incomplete", Status::Incomplete),
            GateOutcome::Failed => ("too slow", Status::TooSlow),
            // A suite may hold recordings that have no duration, such as a profile of page faults.
            GateOutcome::NoDuration
                if has_judged_pair && comparison.pair.is_some() && comparison.is_untimed =>
            {
                ("warning", Status::Done)
            }
            GateOutcome::NoDuration => {
                unjudged_reason.get_or_insert(&result.reason);
                continue;
            }
        };
        print_diagnostic(kind, &result.reason);
        status = status.max(outcome_status);
    }
    match unjudged_reason {
        Some(reason) if status != Status::TooSlow => Err(Error::Failed(reason.clone())),
        Some(reason) => {
            print_diagnostic("error", reason);
            Ok(status)
        }
        None => Ok(status),
    }
}
