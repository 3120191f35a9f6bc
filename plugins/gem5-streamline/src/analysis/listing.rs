//! The analysis `stats`, which lists every printed value of the selected dumps.

use crate::run::Stats;
use crate::tables::INPUT_TABLES;
use runlens_plugin_api::{Analysis, Batch, Job, Label, Number, Result, Row};

/// The name of the analysis and of its table.
pub const NAME: &str = "stats";

pub fn create_analysis() -> Analysis {
    Analysis::new(NAME, "List every value").reading(&INPUT_TABLES).writing(&[NAME])
}

struct PrintedValue {
    dump_number: u32,
    name: Label,
    value: Option<Number>,
}

impl Row for PrintedValue {
    const TABLE: &'static str = NAME;

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("dump", rows.iter().map(|row| row.dump_number))
            .with("name", rows.iter().map(|row| row.name))
            .with("value", rows.iter().map(|row| row.value))
    }
}

pub fn run_analysis(job: &mut Job) -> Result<()> {
    let stats = Stats::read(job, 0)?;
    let labels: Vec<_> = stats.infos.iter().map(|stat| job.label(&stat.name)).collect();
    let lists_all_dumps = !stats.has_partial_selection();
    let mut result = Ok(());
    stats.scan_values(|dump, packed| {
        if result.is_ok()
            && (dump.is_selected || lists_all_dumps)
            && let Some(&name) = labels.get(packed.stat_index())
        {
            let value = Some(packed.value()).filter(|value| !value.as_f64().is_nan());
            result = job.add(PrintedValue { dump_number: dump.number, name, value });
        }
    })?;
    result
}
