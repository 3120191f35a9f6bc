//! Reads the tables of an input back into rows.

use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{Batch, Job, Number, Property, Result, Row};

/// Returns the rows of `table` in the run `input`. `rows` converts one batch.
pub fn read<T>(
    job: &Job,
    input: usize,
    table: &str,
    rows: impl Fn(&Batch) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let batches = job.read(input as u32, table)?;
    let mut all = Vec::with_capacity(batches.iter().map(Batch::rows).sum());
    for batch in &batches {
        all.extend(rows(batch)?);
    }
    Ok(all)
}

/// Returns the strings of column `name`. A missing string is empty.
pub fn read_strings<'a>(batch: &'a Batch, name: &str) -> Result<Vec<&'a str>> {
    Ok(batch.texts(name)?.map(Option::unwrap_or_default).collect())
}

pub fn read_floats(batch: &Batch, name: &str) -> Result<Vec<Option<f64>>> {
    Ok(batch.numbers(name)?.into_iter().map(|value| value.map(Number::as_f64)).collect())
}

pub fn read_integers(batch: &Batch, name: &str) -> Result<Vec<Option<i64>>> {
    Ok(batch.optional(name)?.collect())
}

/// Returns the last value of the property `name` in the run `input`.
pub fn read_property(job: &Job, input: usize, name: &str) -> Result<Option<String>> {
    let values = read(job, input, Property::TABLE, |batch| {
        let rows = read_strings(batch, "name")?.into_iter().zip(read_strings(batch, "value")?);
        Ok(rows
            .filter(|(row_name, _)| *row_name == name)
            .map(|(_, value)| value.to_owned())
            .collect())
    });
    Ok(values?.pop())
}

/// Adds a paragraph to the run's report.
pub fn extend_report(job: &mut Job, lines: Vec<String>) -> Result<()> {
    let earlier = read(job, 0, REPORT, |batch| {
        Ok(read_strings(batch, "text")?.into_iter().map(String::from).collect())
    })?;
    let all = earlier.into_iter().chain([String::new()]).chain(lines);
    job.write(REPORT, Batch::new().with("text", all))
}
