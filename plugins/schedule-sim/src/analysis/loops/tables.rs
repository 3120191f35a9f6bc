//! The tables `chunks`, `schedules` and `threads`.

use super::model::{Chunk, ThreadTotals};
use super::trials::{TimeBreakdown, Trial};
use runlens_plugin_api::{Batch, ColumnSpec, Format, Job, Result, Row};

pub const CHUNKS_TABLE: &str = "chunks";
pub const SCHEDULES_TABLE: &str = "schedules";
pub const THREADS_TABLE: &str = "threads";
pub const TABLES: [&str; 3] = [CHUNKS_TABLE, SCHEDULES_TABLE, THREADS_TABLE];
pub const BREAKDOWN_COLUMNS: [&str; 3] = ["work_ns", "handout_ns", "barrier_ns"];

pub fn round_to_ns(time: f64) -> i64 {
    time.round() as i64
}

impl Row for Chunk {
    const TABLE: &'static str = CHUNKS_TABLE;

    fn batch(chunks: &[Self]) -> Batch {
        let id_column = |name, title| ColumnSpec::new(name, title).format(Format::Id);
        Batch::new()
            .with(id_column("thread", "Thread"), chunks.iter().map(|chunk| chunk.thread as u32))
            .with(
                id_column("first", "First iteration"),
                chunks.iter().map(|chunk| chunk.iterations.start as u32),
            )
            .with(
                ColumnSpec::new("iterations", "Iterations").bar(),
                chunks.iter().map(|chunk| chunk.iterations.len() as u32),
            )
            .with(
                ColumnSpec::new("start", "Start").format(Format::Time),
                chunks.iter().map(|chunk| round_to_ns(chunk.start)),
            )
            .with(
                create_time_column("work_ns", "Work"),
                chunks.iter().map(|chunk| round_to_ns(chunk.end) - round_to_ns(chunk.start)),
            )
    }
}

pub fn write_threads_table(
    job: &mut Job,
    threads: &[ThreadTotals],
    loop_duration: f64,
) -> Result<()> {
    let batch = Batch::new()
        .with(ColumnSpec::new("thread", "Thread").format(Format::Id), 0..threads.len() as u32);
    let breakdowns = threads.iter().map(|thread| TimeBreakdown::new(thread, loop_duration));
    let batch = add_breakdown_columns(batch, breakdowns)
        .with(ColumnSpec::new("chunks", "Chunks"), threads.iter().map(|thread| thread.chunk_count))
        .with(
            ColumnSpec::new("iterations", "Iterations"),
            threads.iter().map(|thread| thread.iteration_count),
        );
    job.write(THREADS_TABLE, batch)
}

pub fn write_schedules_table(job: &mut Job, trials: &[Trial]) -> Result<()> {
    let batch = Batch::new()
        .with(
            ColumnSpec::new("schedule", "Schedule"),
            trials.iter().map(|trial| trial.clause.kind.as_str()),
        )
        .with(
            ColumnSpec::new("chunk", "Chunk size"),
            trials.iter().map(|trial| trial.clause.chunk_size as u64),
        )
        .with(
            create_time_column("time_ns", "Time"),
            trials.iter().map(|trial| round_to_ns(trial.duration)),
        );
    let batch = add_breakdown_columns(batch, trials.iter().map(|trial| trial.breakdown))
        .with(ColumnSpec::new("chunks", "Chunks"), trials.iter().map(|trial| trial.chunk_count));
    job.write(SCHEDULES_TABLE, batch)
}

fn add_breakdown_columns(batch: Batch, rows: impl Iterator<Item = TimeBreakdown> + Clone) -> Batch {
    let [work, handout, barrier] = BREAKDOWN_COLUMNS;
    batch
        .with(create_time_column(work, "Work"), rows.clone().map(|row| round_to_ns(row.work)))
        .with(
            create_time_column(handout, "Hand-out"),
            rows.clone().map(|row| round_to_ns(row.handout)),
        )
        .with(create_time_column(barrier, "Barrier"), rows.map(|row| round_to_ns(row.barrier)))
}

fn create_time_column(name: &str, title: &str) -> ColumnSpec {
    ColumnSpec::new(name, title).unit("ns").bar()
}
