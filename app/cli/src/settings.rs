//! Applies `--set` and `--range` to runs.

use crate::arguments::Setting;
use runlens_base::{Error, Result, TaskContext};
use runlens_engine::Engine;
use runlens_plugin_api::{Param, Params, TimeRange};
use runlens_run::{Run, RunSpec, params};
use runlens_table::format;

/// Restricts each run to its range. Only a loaded run knows the unit of its times.
pub fn apply_ranges(
    engine: &Engine,
    mut runs: Vec<Run>,
    ranges: &[Setting],
    task_context: &TaskContext,
) -> Result<Vec<Run>> {
    if let Some(number) =
        ranges.iter().filter_map(|range| range.run).find(|&number| number > runs.len())
    {
        return Err(Error::Usage(format!(
            "--range names run {number}, but the paths give {}",
            runs.len()
        )));
    }
    for (run_number, run) in (1..).zip(&mut runs) {
        let applicable =
            ranges.iter().filter(|range| range.run.is_none_or(|number| number == run_number));
        // A range for this run overrides one for all runs.
        if let Some(Setting { key, value, .. }) = applicable.max_by_key(|range| range.run) {
            let start = parse_time(key, run.get_axis_unit())?.unwrap_or(0);
            let end = parse_time(value, run.get_axis_unit())?.unwrap_or(i64::MAX);
            let spec = RunSpec { range: Some(TimeRange::new(start, end)), ..run.spec.clone() };
            *run = engine.load_run(&spec, task_context)?;
        }
    }
    Ok(runs)
}

/// Returns `None` if `text` is empty.
fn parse_time(text: &str, unit: &str) -> Result<Option<i64>> {
    let text = text.trim();
    match format::parse(text, unit) {
        _ if text.is_empty() => Ok(None),
        Some(time) => Ok(Some(time.round() as i64)),
        None => Err(Error::Usage(format!(
            "--range: `{text}` is not a valid time in {unit}: expected a number such as 1500 or 1.5k"
        ))),
    }
}

/// Applies each setting to every run that declares its key. Returns the settings of `joint_params`.
pub fn apply_settings(
    engine: &Engine,
    specs: &mut [RunSpec],
    settings: &[Setting],
    joint_params: &[Param],
) -> Result<Params> {
    let declared: Vec<_> =
        specs.iter().map(|spec| engine.list_run_params(spec)).collect::<Result<_>>()?;
    let mut joint_values = Params::default();
    // A setting for one run wins over a setting for all, wherever it stands.
    let (general, specific): (Vec<_>, Vec<_>) =
        settings.iter().partition(|setting| setting.run.is_none());
    for setting in general.into_iter().chain(specific) {
        if let Some(run) = setting.run.filter(|&run| run > specs.len()) {
            return Err(Error::Usage(format!(
                "--set names run {run}, but the paths give {}",
                specs.len()
            )));
        }
        let mut is_known =
            setting.run.is_none() && set_param(&mut joint_values, joint_params, setting)?;
        for (index, spec) in specs
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| setting.run.is_none_or(|run| run == index + 1))
        {
            is_known |= set_param(&mut spec.params, &declared[index], setting)?;
        }
        if !is_known {
            let known = declared.iter().flatten().chain(joint_params).map(|param| &param.name);
            return Err(Error::from_unknown_name(
                "parameter",
                &setting.key,
                known.collect::<std::collections::BTreeSet<_>>(),
            ));
        }
    }
    Ok(joint_values)
}

/// Returns `false` if the key of `setting` is not in `declared`.
pub fn set_param(values: &mut Params, declared: &[Param], setting: &Setting) -> Result<bool> {
    let Some(param) = declared.iter().find(|param| param.name == setting.key) else {
        return Ok(false);
    };
    params::merge_value(values, &param.name, params::parse(param, &setting.value)?);
    Ok(true)
}
