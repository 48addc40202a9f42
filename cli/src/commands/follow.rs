//! Follows a batch to its end and reports on it: the same for `run`, `submit`, `resume` and `watch`.

use std::{
    collections::{HashMap, HashSet},
    io::Write,
};

use anyhow::Result;
use serde::Serialize;
use thunderjar_common::{
    comparison::{ArmName, Comparison},
    plan::Plan,
    result::{Outcome, RunResult},
    status::{BatchState, BatchStatus},
    words::count,
};

use super::{
    Format, Signals,
    compare::Judge,
    options::stdout,
    result_files::ResultFiles,
    watch::{Arrival, Stake, Watch, Watched},
};
use crate::{
    client::Selection,
    exit::Exit,
    view::{
        comparison::write_comparison,
        plan::{arm_labels, size},
        progress::{Progress, say, tally},
        report::write_report,
        text::safe,
    },
};

/// A larger batch prints a line for each run, and `show` has its report.
const RUNS_WITH_REPORTS: u32 = 12;

pub struct Follow<'a> {
    pub watch: Watch<'a>,
    /// The arms' labels, where the plan is at hand.
    pub labels: HashMap<ArmName, String>,
    /// Results before this point in the journal are not news.
    pub news_from: u64,
    /// What to compare at the end.
    pub selection: Selection,
    pub files: Option<&'a ResultFiles>,
    pub format: Format,
    pub judge: &'a Judge,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    comparison: Option<&'a Comparison>,
    batch: &'a BatchStatus,
}

impl<'a> Follow<'a> {
    pub fn new(watch: Watch<'a>, format: Format, judge: &'a Judge) -> Self {
        let selection = Selection { batches: vec![watch.batch.clone()], ..Selection::default() };
        Self { watch, labels: HashMap::new(), news_from: 0, selection, files: None, format, judge }
    }

    /// For a batch that has just been submitted.
    pub fn of_plan(mut self, plan: &Plan) -> Self {
        say(format!(
            "Batch {} of {}: {}",
            self.watch.batch,
            safe(plan.experiment.as_str()),
            size(plan)
        ));
        self.labels = plan.arms.iter().map(ArmName::from).zip(arm_labels(plan)).collect();
        // With `--missing`, the batch is only the remainder of what the user asked about.
        if !plan.stored_trials.is_empty() {
            let only_task =
                plan.tasks.first().filter(|_| plan.tasks.len() == 1).map(|task| task.id.clone());
            self.selection = Selection {
                experiment: Some(plan.experiment.clone()),
                task: only_task,
                batches: Vec::new(),
            };
        }
        self
    }

    pub async fn run(self, signals: &mut Signals) -> Result<Exit> {
        // A run can be counted again, after a resume or a late result.
        let mut counted = HashSet::new();
        let mut receive = |progress: &mut Progress, Arrival { result, cursor, runs }| {
            if let Some(Err(error)) = self.files.map(|files| files.save(&result)) {
                tracing::warn!(
                    "result {} is stored, but its copy in bench/results could not be written: {error}",
                    result.id
                );
            }
            let is_news = cursor >= self.news_from && result.outcome != Outcome::Cancelled;
            if is_news || result.outcome.is_graded() {
                counted.insert(result.id.clone());
            }
            if is_news {
                self.announce(progress, &result, counted.len(), runs);
            }
        };
        match self.watch.to_the_end(signals, &mut receive).await? {
            Watched::Ended { status, stuck } => return self.conclude(&status, &stuck).await,
            Watched::Interrupted { .. } if matches!(self.watch.stake, Stake::Onlooker) => {}
            Watched::Interrupted { kept } => say(format!(
                "Interrupted, with {} kept. To run the rest: {}",
                count(kept, "result"),
                self.watch.resume_command()
            )),
        }
        Ok(Exit::Interrupted)
    }

    fn announce(&self, progress: &mut Progress, result: &RunResult, done: usize, runs: u32) {
        let arm = ArmName::from(result);
        let label = self.labels.get(&arm).cloned().unwrap_or_else(|| arm.to_string());
        progress.result(result, &label, done, runs);
        if runs <= RUNS_WITH_REPORTS && !self.format.is_json() {
            let mut out = stdout();
            let write = || {
                write_report(&mut out, result, &label)
                    .and_then(|()| writeln!(out))
                    .and_then(|()| out.flush())
            };
            // A reader that has left is no reason to stop paid work.
            progress.suspend(write).ok();
        }
    }

    async fn conclude(&self, status: &BatchStatus, waiting: &[String]) -> Result<Exit> {
        let summary = &status.summary;
        let has_results = summary.counts.finished() > 0 || summary.runs == 0;
        let comparison = if has_results {
            Some(self.judge.compare(self.watch.client, &self.selection).await?)
        } else {
            None
        };
        say(format!(
            "Batch {}: {} of {} finished{}.\n",
            summary.id,
            summary.counts.finished(),
            count(summary.runs, "run"),
            Some(tally(summary))
                .filter(|tally| !tally.is_empty())
                .map(|tally| format!(": {tally}"))
                .unwrap_or_default()
        ));
        let text = |out: &mut _| {
            comparison.iter().try_for_each(|comparison| write_comparison(out, comparison))
        };
        self.format.print(&Summary { comparison: comparison.as_ref(), batch: status }, text)?;

        let resume = self.watch.resume_command();
        let shortfall = match summary.state {
            BatchState::Cancelled if let Some(check) = &summary.awaits => Some(format!(
                "The batch never started: an untouched base passed, or could not be graded. See `{} list results --batch {check}`. To run it anyway: {resume}",
                self.watch.program()
            )),
            BatchState::OverBudget => {
                Some(format!("The budget is used up. To go on: {resume} --budget USD"))
            }
            BatchState::Cancelled | BatchState::Open if waiting.is_empty() => {
                Some(format!("The batch was cancelled. To run the rest: {resume}"))
            }
            BatchState::Cancelled | BatchState::Open => Some(format!(
                "The batch cannot go on: {}\nOnce that is put right: {resume}",
                waiting.join("; ")
            )),
            _ if summary.counts.errors > 0 => Some(format!(
                "{} ended in ERROR; `{} show ID --log` says why. To try again unchanged: {resume}",
                count(summary.counts.errors, "run"),
                self.watch.program(),
            )),
            BatchState::Done | BatchState::Settled => None,
        };
        if summary.state == BatchState::Settled {
            say(format!(
                "\nSettled with {} left unrun.",
                count(summary.runs - summary.counts.finished(), "run")
            ));
        }
        let gates = comparison.map_or(Exit::Done, |comparison| self.judge.gates(&comparison));
        shortfall.iter().for_each(|text| say(format!("\n{}", safe(text))));
        Ok(if shortfall.is_some() { Exit::StoppedShort } else { gates })
    }
}
