//! `regrade`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use thunderjar_common::{
    ids::{ExperimentId, ResultId, TaskId},
    result::{Outcome, RunResult},
    words::{count, some_of},
};
use thunderjar_experiment::{
    Session,
    regrade::{GradeChange, RegradeReport},
};

use super::Format;
use crate::{
    exit::Exit,
    view::{report::why, text::safe},
};

#[derive(Args)]
#[group(skip)]
pub struct Regrade {
    /// The experiment whose results to grade again; needless if only one has results
    #[arg(long, value_name = "ID")]
    experiment: Option<ExperimentId>,
    /// Only this task's results
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct RegradeLines {
    regraded: usize,
    changed: Vec<GradeChange>,
    /// By reason. These keep their grade.
    skipped: indexmap::IndexMap<&'static str, Vec<ResultId>>,
    /// So do these.
    errors: Vec<ErrorLine>,
    damaged: Vec<ResultId>,
}

#[derive(Serialize)]
struct ErrorLine {
    id: ResultId,
    run: ResultId,
    detail: String,
}

impl Regrade {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let RegradeReport { regraded, changed, skipped, errors, damaged } =
            session.regrade(self.experiment.as_ref(), self.task).await?;
        let line =
            |(id, run): (ResultId, RunResult)| ErrorLine { id, detail: why(&run), run: run.id };
        let errors = errors.into_iter().map(line).collect();
        let report = RegradeLines { regraded, changed, skipped, errors, damaged };
        self.format.print(&report, |out| report.write(out))?;
        Ok(if report.errors.is_empty() && report.damaged.is_empty() {
            Exit::Done
        } else {
            Exit::StoppedShort
        })
    }
}

impl RegradeLines {
    fn write(&self, out: &mut impl Write) -> std::io::Result<()> {
        for GradeChange { id, task, arm, from, to } in &self.changed {
            writeln!(out, "{}", safe(&format!("{from} → {to}  {task}  {arm}  {id}")))?;
        }
        if self.changed.iter().any(|change| change.from == Outcome::Pass) {
            writeln!(
                out,
                "A patch lacks what its agent did in ignored files, which can also cost it a pass."
            )?;
        }
        for ErrorLine { id, run, detail } in &self.errors {
            writeln!(out, "{id} keeps its grade, since run {run} ended in ERROR:{detail}")?;
        }
        for id in &self.damaged {
            writeln!(out, "{id} keeps its grade, since it is damaged in the store; run `verify`.")?;
        }
        for (reason, ids) in &self.skipped {
            writeln!(
                out,
                "Skipped {}, as {reason}: {}.",
                count(ids.len(), "result"),
                some_of(ids, 5)
            )?;
        }
        writeln!(
            out,
            "Regraded {}; {} changed. Each keeps its earlier grades, which `show` lists.",
            count(self.regraded, "result"),
            self.changed.len()
        )
    }
}
