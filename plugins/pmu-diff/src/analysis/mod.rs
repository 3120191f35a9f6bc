//! The plugin's analyses, each with its tables and panels.

mod autoperf;
mod counts;
mod explain;
mod placement;
mod running_mean;

use runlens_plugin_api::{Analysis, AnalysisRequest, Error, Job, Result};

pub fn list_analyses() -> Vec<Analysis> {
    vec![counts::create_analysis(), explain::create_analysis(), autoperf::create_analysis()]
}

pub fn run_analysis(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
    match &*request.analysis {
        counts::NAME => counts::analyse_run(job, &request.params.parse()?),
        explain::NAME => explain::explain_comparison(job, &request.inputs),
        autoperf::NAME => {
            autoperf::write_report(job, request.inputs.len(), &request.params.parse()?)
        }
        name => Err(Error::new(format!(
            "unknown analysis `{name}`: expected `{}`, `{}` or `{}`",
            counts::NAME,
            explain::NAME,
            autoperf::NAME
        ))),
    }
}
