//! CSV: one run a row.

use std::io::{
    Write, {self},
};

use anyhow::Result;
use thunderjar_common::result::{Mark, Outcome, RunResult};

use super::stream::ResultStream;
use crate::view::{measurement::long_label, text::safe};

type Cell = fn(&RunResult) -> Option<String>;

/// Scripts depend on the order, so a new column goes at the end. What is unknown stays empty.
const COLUMNS: [(&str, Cell); 28] = [
    ("agent", |run| text(&run.variables.harness)),
    ("task", |run| text(&run.task_id)),
    ("passed", |run| {
        number(run.outcome.is_graded().then_some(u8::from(run.outcome == Outcome::Pass)))
    }),
    ("seconds", |run| number(run.duration_seconds.map(|seconds| (seconds * 1e3).round() / 1e3))),
    ("files_changed", |run| number(run.diff.map(|diff| diff.files_changed))),
    ("insertions", |run| number(run.diff.map(|diff| diff.insertions))),
    ("deletions", |run| number(run.diff.map(|diff| diff.deletions))),
    ("outcome", |run| text(run.outcome)),
    ("model", |run| text(&run.variables.model)),
    ("prompt", |run| text(&run.variables.prompt)),
    ("commit", |run| text(&run.variables.commit_hash)),
    ("trial", |run| number(run.trial)),
    ("cost_usd", |run| number(run.usage.cost_usd)),
    ("cost_estimated", |run| {
        number(run.usage.cost_usd.map(|_| u8::from(run.usage.cost_estimated)))
    }),
    ("input_tokens", |run| number(run.usage.input_tokens)),
    ("cache_read_tokens", |run| number(run.usage.cache_read_tokens)),
    ("cache_write_tokens", |run| number(run.usage.cache_write_tokens)),
    ("output_tokens", |run| number(run.usage.output_tokens)),
    ("turns", |run| number(run.usage.turns)),
    ("failed_measurement", |run| {
        let failed = run.measurements.iter().find(|measured| measured.result == Mark::Fail)?;
        text(long_label(&failed.measurement))
    }),
    ("error", |run| text(run.error.as_ref()?.kind)),
    ("flags", |run| {
        text(run.flags.iter().map(|flag| flag.kind.to_string()).collect::<Vec<_>>().join(" "))
    }),
    ("harness_version", |run| text(run.harness_version.as_ref()?)),
    ("project", |run| text(&run.project)),
    ("experiment", |run| text(&run.experiment_id)),
    ("batch", |run| text(run.batch_id.as_ref()?)),
    ("id", |run| text(&run.id)),
    ("run_at", |run| text(humantime::format_rfc3339_seconds(run.run_at))),
];

fn number(number: Option<impl ToString>) -> Option<String> {
    number.map(|number| number.to_string())
}

/// A leading apostrophe keeps a spreadsheet from running the text as a formula. In many locales
/// it also starts a cell at each semicolon.
fn text(text: impl ToString) -> Option<String> {
    let one_line = safe(&text.to_string()).replace(['\n', '\t'], " ");
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    Some(one_line.split(';').map(defuse).collect::<Vec<_>>().join(";"))
}

/// Keeps the kind of a failed write, so that a closed pipe ends the export quietly.
fn write_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

pub async fn write(results: &mut ResultStream<'_>, out: &mut impl Write) -> Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(COLUMNS.map(|(name, _)| name)).map_err(write_error)?;
    while let Some(result) = results.next().await? {
        let cells = COLUMNS.map(|(_, cell)| cell(&result).unwrap_or_default());
        csv.write_record(cells).map_err(write_error)?;
    }
    Ok(csv.flush()?)
}
