//! The tables and panels of a comparison of profiles.

use super::attribution::Scaling;
use super::pairing::PairedRow;
use super::run::ComparedRun;
use crate::analysis::breakdown::name_unsampled_time;
use crate::analysis::profile::panels::write_category_panel;
use crate::model::IndexMap;
use crate::{names, tables};
use runlens_plugin_api::{Batch, ColumnSpec, Flame, Job, Panel, Place, Result, View, Waterfall};

pub const SIDE_BY_SIDE: &str = "side_by_side";
const PAIRING: &str = "pairing";
pub const SCALING: &str = "efficiency";
pub const EXPORTED_TABLES: [&str; 3] = [SIDE_BY_SIDE, PAIRING, SCALING];
const MAX_WATERFALL_STEPS: usize = 8;
/// Maximum number of differential flame graphs, each of which has a tab.
const MAX_FLAME_GRAPHS: usize = 4;
/// A run with no more CPU time than this multiple of its busy time is sequential.
const MAX_SEQUENTIAL_PARALLELISM: f64 = 1.02;

/// `scalings` has an entry for each run.
pub fn write_panels(
    job: &mut Job,
    runs: &[ComparedRun],
    rows: &[PairedRow],
    scalings: &[Option<Scaling>],
) -> Result<()> {
    let has_baseline_unit =
        |&run: &usize| runs[run].get_metadata().unit == runs[0].get_metadata().unit;
    let candidate_indices: Vec<_> = (1..runs.len()).filter(has_baseline_unit).collect();
    job.write(SIDE_BY_SIDE, create_side_by_side(runs, &candidate_indices, rows, scalings))?;
    job.panel(Panel::new(SIDE_BY_SIDE, "Functions", Place::Main, View::table(SIDE_BY_SIDE)))?;
    job.write("waterfall", create_waterfall(runs, &candidate_indices, rows))?;
    let view = View::Waterfall(Waterfall::new("waterfall"));
    let panel = Panel::new("waterfall", "Waterfall", Place::Below, view);
    job.panel(panel.when_empty("The runs do not measure the same thing"))?;
    let comparable_runs = [&0].into_iter().chain(&candidate_indices).map(|&run| &runs[run]);
    let breakdowns: Vec<_> = comparable_runs.map(|run| (run.name, &run.breakdown)).collect();
    write_category_panel(job, &breakdowns)?;
    for &candidate_index in candidate_indices.iter().take(MAX_FLAME_GRAPHS) {
        write_flame_graph(job, runs, candidate_index)?;
    }
    write_pairing(job, runs, rows)?;
    write_scaling(job, runs, scalings)
}

fn write_pairing(job: &mut Job, runs: &[ComparedRun], rows: &[PairedRow]) -> Result<()> {
    struct PairingEntry<'a> {
        row: &'a PairedRow,
        run: &'a str,
        function: &'a crate::model::Function,
    }
    let mut entries = Vec::new();
    for row in rows {
        for (index, run) in runs.iter().enumerate() {
            let functions = row.list_functions(runs, index);
            entries.extend(functions.map(|function| PairingEntry { row, run: run.name, function }));
        }
    }
    let batch = Batch::new()
        .with(ColumnSpec::new("pair", "Pairs as"), entries.iter().map(|entry| &*entry.row.name))
        .with(ColumnSpec::new("rule", "By"), entries.iter().map(|entry| entry.row.rule.get_label()))
        .with(ColumnSpec::new("run", "Run"), entries.iter().map(|entry| entry.run))
        .with(
            ColumnSpec::new("function", "Function"),
            entries.iter().map(|entry| &*entry.function.name),
        )
        .with(
            ColumnSpec::new("module", "Module"),
            entries.iter().map(|entry| &*entry.function.module),
        );
    job.write(PAIRING, batch)?;
    job.panel(Panel::new(PAIRING, "Pairing", Place::Below, View::table(PAIRING)))
}

fn write_scaling(job: &mut Job, runs: &[ComparedRun], scalings: &[Option<Scaling>]) -> Result<()> {
    let list_values =
        |get_value: fn(Scaling) -> f64| scalings.iter().map(move |scaling| scaling.map(get_value));
    let batch = Batch::new()
        .with(ColumnSpec::new("run", "Run"), runs.iter().map(|run| run.name))
        .with(
            ColumnSpec::new("threads", "Threads"),
            runs.iter().map(|run| run.breakdown.threads.worker_count.map(|count| count as u32)),
        )
        .with(
            ColumnSpec::new("wall_s", "Wall time").unit("s"),
            runs.iter().map(|run| run.get_metadata().wall_time),
        )
        .with(ColumnSpec::new("speed_up", "Speed-up"), list_values(|scaling| scaling.speed_up))
        .with(
            ColumnSpec::new("efficiency_pct", "Efficiency").unit("%").bar(),
            list_values(|scaling| 100.0 * scaling.efficiency),
        )
        .with(
            ColumnSpec::new("potential_speed_up", "Potential speed-up"),
            list_values(|scaling| scaling.efficiency.recip()),
        );
    job.write(SCALING, batch)?;
    let place = if scalings.iter().any(Option::is_some) { Place::Below } else { Place::Menu };
    job.panel(Panel::new(SCALING, "Efficiency", place, View::table(SCALING)))
}

/// Returns `A` to `Z` as the shell has them, and then numbers.
fn format_run_letter(run: usize) -> String {
    ('A'..='Z').nth(run).map_or((run + 1).to_string(), String::from)
}

/// Orders the columns by metric, as MAQAO does. A row of several functions has only additive values.
fn create_side_by_side(
    runs: &[ComparedRun],
    candidate_indices: &[usize],
    rows: &[PairedRow],
    scalings: &[Option<Scaling>],
) -> Batch {
    let mut batch = Batch::new()
        .with(ColumnSpec::new("function", "Function"), rows.iter().map(|row| &*row.name));
    for &candidate_index in candidate_indices {
        let letter = format_run_letter(candidate_index);
        let spec = ColumnSpec::new(&format!("change_{letter}"), &format!("{letter} − A"));
        batch = batch.with(
            spec.unit(&runs[0].get_metadata().unit).bar().change(),
            rows.iter().map(|row| row.get_change(runs, candidate_index)),
        );
    }
    // The columns that the changes are differences of come first.
    let mut columns = if runs.iter().any(|run| run.breakdown.uses_wall_shares) {
        vec![tables::WALL_SHARE, tables::COVERAGE]
    } else {
        vec![tables::TOTAL, tables::COVERAGE, tables::WALL_SHARE]
    };
    let additive_count = columns.len();
    columns.extend(tables::THREAD_COLUMNS);
    for (column_index, column) in columns.iter().enumerate() {
        for (index, run) in runs.iter().enumerate() {
            let get_value = |row: &PairedRow| {
                let mut values = row.list_functions(runs, index).filter_map(column.get_value);
                if column_index < additive_count {
                    values.reduce(|a, b| a + b)
                } else if column.name == tables::THREAD_COUNT.name {
                    values.reduce(f64::max)
                } else if row.function_indices[index].len() == 1 {
                    values.next()
                } else {
                    None
                }
            };
            let spec = column.create_spec(run.get_metadata(), Some(&format_run_letter(index)));
            batch = batch.with(spec, rows.iter().map(get_value));
        }
    }
    for &candidate_index in candidate_indices {
        if scalings[candidate_index].is_some() {
            batch = append_efficiency(batch, runs, candidate_index, rows);
        }
    }
    let categories = rows.iter().map(|row| row.category.get_label());
    batch.with(ColumnSpec::new("category", "Category"), categories)
}

fn append_efficiency(
    batch: Batch,
    runs: &[ComparedRun],
    candidate_index: usize,
    rows: &[PairedRow],
) -> Batch {
    let get_cpu_time = |row: &PairedRow, run: usize| {
        let breakdown = &runs[run].breakdown;
        let amount = row.get_amount(runs, run).unwrap_or(0.0);
        let worker_count = breakdown.threads.worker_count.unwrap_or(1) as f64;
        if breakdown.uses_wall_shares { amount * worker_count } else { amount }
    };
    let get_efficiency = |row: &PairedRow| {
        Some(get_cpu_time(row, 0) / get_cpu_time(row, candidate_index))
            .filter(|ratio| ratio.is_finite())
    };
    let get_potential = |row: &PairedRow| {
        let fraction =
            row.get_amount(runs, candidate_index)? / runs[candidate_index].breakdown.total_amount;
        Some(100.0 * (1.0 - get_efficiency(row)?).max(0.0) * fraction)
    };
    let letter = format_run_letter(candidate_index);
    let create_spec = |name: &str, title: &str| {
        ColumnSpec::new(&format!("{name}_{letter}"), &format!("{title} {letter}")).unit("%")
    };
    batch
        .with(
            create_spec("efficiency_pct", "Efficiency"),
            rows.iter().map(|row| Some(100.0 * get_efficiency(row)?)),
        )
        .with(create_spec("potential_pct", "Potential speed-up"), rows.iter().map(get_potential))
}

struct Bar<'a> {
    name: &'a str,
    value: f64,
    is_total: bool,
}

/// Returns the time without samples of a sequential run, in which it adds to the CPU time to give
/// the wall time.
fn get_sequential_unsampled_time(run: &ComparedRun) -> Option<f64> {
    let breakdown = &run.breakdown;
    if breakdown.total_amount > MAX_SEQUENTIAL_PARALLELISM * breakdown.get_busy_time()? {
        return None;
    }
    breakdown.get_unsampled_time()
}

fn create_waterfall(
    runs: &[ComparedRun],
    candidate_indices: &[usize],
    rows: &[PairedRow],
) -> Batch {
    let metadata = runs[0].get_metadata();
    let unsampled_times: Option<Vec<_>> = runs.iter().map(get_sequential_unsampled_time).collect();
    let get_unsampled_time = |run: usize| unsampled_times.as_ref().map_or(0.0, |times| times[run]);
    let mut bars = Vec::new();
    for &candidate_index in candidate_indices {
        let [before, after] = [0, candidate_index]
            .map(|run| runs[run].breakdown.total_amount + get_unsampled_time(run));
        let create_step = |name, value| Bar { name, value, is_total: false };
        let mut steps: Vec<_> = rows
            .iter()
            .map(|row| create_step(&*row.name, row.get_change(runs, candidate_index)))
            .collect();
        let unsampled_change = get_unsampled_time(candidate_index) - get_unsampled_time(0);
        steps.push(create_step(name_unsampled_time(metadata), unsampled_change));
        steps.retain(|step| step.value.abs() >= 0.002 * before.max(after));
        steps.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
        steps.truncate(MAX_WATERFALL_STEPS);
        steps.sort_by(|a, b| b.value.total_cmp(&a.value));
        let remainder = after - before - steps.iter().map(|step| step.value).sum::<f64>();
        bars.push(Bar { name: runs[0].name, value: before, is_total: true });
        bars.extend(steps);
        bars.push(create_step("all the rest", remainder));
        bars.push(Bar { name: runs[candidate_index].name, value: after, is_total: true });
    }
    let is_wall_time = unsampled_times.is_some() || runs[0].breakdown.uses_wall_shares;
    let title = if is_wall_time { "Wall time" } else { metadata.get_amount_title() };
    Batch::new()
        .with("name", bars.iter().map(|bar| bar.name))
        .with(
            ColumnSpec::new("value", title).unit(&metadata.unit),
            bars.iter().map(|bar| bar.value),
        )
        .with("total", bars.iter().map(|bar| bar.is_total))
}

/// Merges the stacks of two runs into one tree, by the names under which their functions pair.
fn write_flame_graph(job: &mut Job, runs: &[ComparedRun], candidate_index: usize) -> Result<()> {
    let mut nodes = IndexMap::<(Option<u32>, usize), [f64; 2]>::default();
    let mut names = IndexMap::<String, ()>::default();
    for (pair_index, index) in [0, candidate_index].into_iter().enumerate() {
        let run = &runs[index];
        let mut name_indices = Vec::new();
        for (function_index, function) in run.breakdown.profile.functions.iter().enumerate() {
            let key = match run.keys.get(function_index) {
                Some(key) => key.clone(),
                None => names::get_pairing_key(function),
            };
            name_indices.push(names.insert_full(key, ()).0);
        }
        let mut merged_indices = Vec::new();
        for node in tables::read_stacks(job, index)? {
            let parent = node.parent.map(|parent| merged_indices[parent as usize]);
            let entry = nodes.entry((parent, name_indices[node.function as usize]));
            merged_indices.push(entry.index() as u32);
            entry.or_default()[pair_index] += node.weight * run.stack_scale;
        }
    }
    if nodes.is_empty() {
        return Ok(());
    }
    let labels: Vec<_> = names.keys().map(|name| job.label(name)).collect();
    let mut batch = Batch::new()
        .with("parent", nodes.keys().map(|(parent, _)| *parent))
        .with("name", nodes.keys().map(|(_, name_index)| labels[*name_index]));
    for (pair_index, (column, run)) in
        [("base", 0), ("weight", candidate_index)].into_iter().enumerate()
    {
        let spec = ColumnSpec::new(column, runs[run].name);
        let weights = nodes.values().map(|weights| weights[pair_index]);
        batch = tables::append_weights(batch, spec, runs[0].get_metadata(), weights);
    }
    let letter = format_run_letter(candidate_index);
    let table = format!("stacks_{letter}");
    job.write(&table, batch)?;
    let view = View::Flame(Flame::new(&table).against("base"));
    job.panel(Panel::new(&table, &format!("Flame graph {letter} − A"), Place::Main, view))
}
