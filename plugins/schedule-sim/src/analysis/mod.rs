//! The plugin's analyses. Each module declares its parameters and writes its tables and panels.

mod loops;
mod replay;
mod schedule;
mod sweep;

use runlens_plugin_api::{Analysis, AnalysisRequest, Error, Job, Result};

pub fn create_analyses() -> Vec<Analysis> {
    vec![
        schedule::create_analysis(),
        sweep::create_analysis(),
        loops::create_analysis(),
        replay::create_analysis(),
    ]
}

pub fn run_analysis(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
    let params = &request.params;
    match &*request.analysis {
        schedule::NAME => schedule::run_analysis(job, params.parse()?),
        sweep::NAME => sweep::run_analysis(job, params),
        loops::NAME => loops::run_analysis(job, &params.parse()?),
        replay::NAME => replay::run_analysis(job, &request.inputs[0], &params.parse()?),
        name => {
            let known_names = [schedule::NAME, sweep::NAME, loops::NAME, replay::NAME].join(", ");
            Err(Error::new(format!("unknown analysis `{name}`: expected one of {known_names}")))
        }
    }
}
