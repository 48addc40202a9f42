//! Tables of results, batches and workers.

use std::{
    io::{self, Write},
    time::SystemTime,
};

use thunderjar_common::{
    result::BriefResult,
    status::{BatchStatus, WorkerStatus},
    words::some_of,
};

use super::{
    progress::tally,
    table::Table,
    text::{or_dash, outcome, safe, seconds},
};

fn plain(text: impl ToString) -> String {
    safe(&text.to_string()).into_owned()
}

fn when(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

pub fn results_table() -> Table {
    Table::with_header(&["ID", "RUN AT", "EXPERIMENT", "TASK", "ARM", "OUTCOME", "DURATION"])
}

pub fn add_result(table: &mut Table, result: BriefResult) {
    let BriefResult { id, run_at, experiment, task, arm, .. } = result;
    table.row([
        plain(id),
        when(run_at),
        plain(experiment),
        plain(task),
        plain(arm),
        outcome(result.outcome).to_string(),
        or_dash(result.seconds, seconds),
    ]);
}

fn batches_table(batches: &[BatchStatus]) -> Table {
    let mut table = Table::with_header(&[
        "BATCH",
        "SUBMITTED",
        "BY",
        "PROJECT",
        "EXPERIMENT",
        "STATE",
        "DONE",
        "RUNNING",
        "RESULTS",
    ]);
    for BatchStatus { summary, running, interrupted, .. } in batches {
        table.row([
            plain(&summary.id),
            when(summary.submitted_at),
            plain(&summary.submitted_by),
            plain(&summary.project),
            plain(&summary.experiment),
            if *interrupted { plain("interrupted") } else { plain(summary.state) },
            format!("{}/{}", summary.counts.finished(), summary.runs),
            plain(if *interrupted { 0 } else { running.len() }),
            tally(summary),
        ]);
    }
    table
}

/// For a batch that was interrupted. Only a local one can be.
pub fn resume_command(batch: &BatchStatus) -> String {
    format!("thunderjar resume {}", batch.summary.id)
}

/// The table, and how to go on with each batch that was interrupted.
pub fn write_batches(out: &mut impl Write, batches: &[BatchStatus]) -> io::Result<()> {
    batches_table(batches).write(out)?;
    for batch in batches.iter().filter(|batch| batch.interrupted) {
        let (id, resume) = (&batch.summary.id, resume_command(batch));
        writeln!(out, "\nBatch {id} was interrupted. To run the rest: {resume}")?;
    }
    Ok(())
}

pub fn running_table(batches: &[BatchStatus]) -> Table {
    let mut table = Table::with_header(&["ID", "TASK", "ARM", "TRIAL", "WORKER", "PHASE", "FOR"]);
    for run in batches.iter().flat_map(|batch| &batch.running) {
        let elapsed = seconds(run.started_at.elapsed().unwrap_or_default().as_secs_f64());
        table.row([
            plain(&run.id),
            plain(&run.task),
            plain(&run.arm),
            plain(run.trial),
            plain(&run.worker),
            plain(run.phase),
            elapsed,
        ]);
    }
    table
}

pub fn workers_table(workers: &[WorkerStatus]) -> Table {
    let mut table = Table::with_header(&["WORKER", "ID", "BUSY", "LABELS", "STATE"]);
    for worker in workers {
        let state = match &worker.notes[..] {
            _ if !worker.connected => "disconnected".to_owned(),
            [] => "ready".to_owned(),
            notes => notes.join("; "),
        };
        table.row([
            plain(&worker.name),
            plain(&worker.id),
            format!("{}/{}", worker.busy, worker.slots),
            plain(some_of(&worker.labels, 10)),
            plain(state),
        ]);
    }
    table
}
