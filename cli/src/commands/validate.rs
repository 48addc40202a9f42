//! `validate`.

use std::{io::Write, num::NonZeroU32};
use thunderjar_experiment::hunks::Hunk;

use anyhow::Result;
use clap::Args;
use console::style;
use serde::Serialize;
use thunderjar_common::{
    ids::{CommitId, ResultId, TaskId},
    words::{count, some_of},
};
use thunderjar_experiment::{
    Session,
    validate::{Validation, ValidationStatus},
};

use super::Format;
use crate::{
    exit::Exit,
    view::{report::why, text::safe},
};

#[derive(Args)]
#[group(skip)]
pub struct Validate {
    /// Only these tasks (ids or globs)
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    task: Vec<String>,
    /// How often to grade each base and each solution
    #[arg(long, value_name = "N", default_value = "3", value_parser = crate::commands::parse_count::<NonZeroU32>)]
    trials: NonZeroU32,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ValidationLine {
    task: TaskId,
    commit: CommitId,
    status: ValidationStatus,
    unstated_names: Vec<String>,
    untested_hunks: usize,
    untested_at: Vec<Hunk>,
    /// Without one of these no test could run.
    unproven_at: Vec<Hunk>,
    /// The run that shows the status best.
    run: Option<ResultId>,
    detail: String,
}

impl Validate {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let line = |Validation { task, commit, status, unstated_names, hunks, run }| {
            let detail = run.as_ref().map(why).unwrap_or_default();
            ValidationLine {
                task,
                commit,
                status,
                unstated_names,
                untested_hunks: hunks.untested.len(),
                untested_at: hunks.untested,
                unproven_at: hunks.unproven,
                run: run.map(|run| run.id),
                detail,
            }
        };
        let validations = session.validate(&self.task, self.trials).await?;
        let reports: Vec<_> = validations.into_iter().map(line).collect();
        self.format.print(&reports, |out| write_reports(out, &reports))?;
        let exit = |report: &ValidationLine| match report.status {
            ValidationStatus::Error => Exit::StoppedShort,
            status if status.is_sound() => Exit::Done,
            _ => Exit::GateFailed,
        };
        Ok(reports.iter().map(exit).max().unwrap_or(Exit::Done))
    }
}

fn write_reports(out: &mut impl Write, reports: &[ValidationLine]) -> std::io::Result<()> {
    for ValidationLine {
        task,
        commit,
        status,
        unstated_names,
        untested_at,
        unproven_at,
        run,
        detail,
        ..
    } in reports
    {
        let mark = if status.is_sound() { style("✓").green() } else { style("✗").red() };
        let run = run.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        writeln!(
            out,
            "{mark} {} at {}: {status}{run}{detail}",
            safe(task.as_str()),
            commit.short()
        )?;
        for (hunks, what) in [
            (untested_at, "it still passes"),
            (unproven_at, "no test can run, which proves nothing,"),
        ] {
            if !hunks.is_empty() {
                let places = some_of(hunks, 10);
                writeln!(
                    out,
                    "  {} {what} without {} of the solution: {}",
                    style("!").yellow(),
                    count(hunks.len(), "hunk"),
                    safe(&places)
                )?;
            }
        }
        if !unstated_names.is_empty() {
            writeln!(
                out,
                "  {} its hidden tests need names that its text never gives: {}",
                style("!").yellow(),
                some_of(unstated_names, 10)
            )?;
        }
    }
    let sound = reports.iter().filter(|report| report.status.is_sound()).count();
    writeln!(
        out,
        "\n{sound} of {} can be used. `show ID --log` has a run's output.",
        count(reports.len(), "task")
    )
}
