//! Follows a batch to its end and reports on it: the same for `run`, `submit`, `resume` and `watch`.

use std::{collections::HashMap, io::Write, time::Duration};

use anyhow::Result;
use serde::Serialize;
use thunderjar_common::{
    comparison::{ArmName, Comparison},
    connect::{is_outage, pause_after},
    ids::{BatchId, ResultId},
    result::{Outcome, RunResult},
    status::{BatchState, BatchStatus},
    words::count,
};
use thunderjar_proto::WatchResponse;
use thunderjar_worker::Worker;

use super::{Format, Signals, compare::Judge, options::stdout, result_files::ResultFiles};
use crate::{
    checkout::user_name,
    client::{Client, Selection},
    exit::Exit,
    view::{
        comparison::write_comparison,
        progress::{Progress, say, tally},
        report::write_report,
        text::safe,
    },
};

/// A larger batch prints a line for each run, and `show` has its report.
const RUNS_WITH_REPORTS: u32 = 12;

pub struct Follow<'a> {
    pub client: &'a Client,
    pub batch: BatchId,
    /// The arms' labels, where the plan is at hand.
    pub labels: HashMap<ArmName, String>,
    /// Results before this point in the journal are not news.
    pub news_from: u64,
    /// What to compare at the end.
    pub selection: Selection,
    pub format: Format,
    pub judge: &'a Judge,
    pub stake: Stake<'a>,
}

/// What this command is to the batch.
pub enum Stake<'a> {
    /// It is the batch's only worker, so the batch cannot go on without it.
    Worker(&'a Worker, &'a ResultFiles),
    /// It submitted the batch, and an interrupt cancels it.
    Submitter,
    Onlooker,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    comparison: Option<&'a Comparison>,
    batch: &'a BatchStatus,
}

struct Seen {
    progress: Progress,
    cursor: u64,
    status: Option<BatchStatus>,
    /// A run can be counted again, after a resume or a late result.
    counted: std::collections::HashSet<ResultId>,
}

impl Follow<'_> {
    pub async fn run(self, signals: &mut Signals) -> Result<Exit> {
        let mut seen = Seen {
            progress: Progress::new(),
            cursor: 0,
            status: None,
            counted: Default::default(),
        };
        let interrupted = tokio::select! {
            watched = self.watch(&mut seen, true) => watched.map(|()| false)?,
            () = signals.next() => true,
        };
        let waiting = seen.status.as_ref().map(|status| status.waiting.clone()).unwrap_or_default();
        if interrupted && matches!(self.stake, Stake::Onlooker) {
            return Ok(Exit::Interrupted);
        }
        if seen.status.as_ref().is_none_or(|status| !status.has_ended()) {
            if interrupted {
                seen.progress
                    .suspend(|| say("Stopping the agents. Press Ctrl-C again to leave at once."));
            }
            tokio::select! {
                stopped = self.stop(&mut seen) => stopped?,
                () = signals.next() => {}
            }
        }
        drop(seen.progress);
        match seen.status {
            Some(status) if !interrupted => self.conclude(&status, &waiting).await,
            status => {
                let kept = status.map_or(0, |status| status.summary.counts.graded());
                say(format!(
                    "Interrupted, with {} kept. To run the rest: {}",
                    count(kept, "result"),
                    self.resume_command()
                ));
                Ok(Exit::Interrupted)
            }
        }
    }

    fn program(&self) -> &'static str {
        if matches!(self.stake, Stake::Worker(..)) { "thunderjar" } else { "thunderjar-ctl" }
    }

    fn resume_command(&self) -> String {
        format!("{} resume {}", self.program(), self.batch)
    }

    async fn stop(&self, seen: &mut Seen) -> Result<()> {
        self.client.cancel(&self.batch, &user_name()?, true).await?;
        if let Stake::Worker(worker, _) = self.stake {
            worker.stop();
        }
        // A worker that has gone silent would otherwise hold us until it is written off.
        tokio::time::timeout(Duration::from_secs(30), self.watch(seen, false))
            .await
            .unwrap_or(Ok(()))
    }

    /// Returns when the batch has ended, or if it is stuck with nobody else to help.
    async fn watch(&self, seen: &mut Seen, leaves_if_stuck: bool) -> Result<()> {
        let leaves_if_stuck = leaves_if_stuck && matches!(self.stake, Stake::Worker(..));
        let mut failures = 0;
        loop {
            let broke = match self.client.watch(&self.batch, seen.cursor).await {
                Err(status) => status,
                Ok(mut stream) => loop {
                    match tokio::time::timeout(Duration::from_secs(1), stream.message()).await {
                        Ok(Ok(Some(message))) => {
                            failures = 0;
                            self.take(seen, &message)?;
                        }
                        Ok(Ok(None))
                            if seen.status.as_ref().is_some_and(BatchStatus::has_ended) =>
                        {
                            return Ok(());
                        }
                        Ok(Ok(None)) => break tonic::Status::unavailable("the stream ended"),
                        Ok(Err(status)) => break status,
                        Err(_) => {
                            seen.status.iter().for_each(|status| seen.progress.status(status))
                        }
                    }
                    if leaves_if_stuck && seen.status.as_ref().is_some_and(|status| status.stuck) {
                        return Ok(());
                    }
                },
            };
            let never_reached = seen.status.is_none() && matches!(self.stake, Stake::Onlooker);
            if !is_outage(&broke) || never_reached {
                return Err(self.client.explain(broke));
            }
            if failures == 4 {
                seen.progress.suspend(|| {
                    say("The coordinator is out of reach. Runs go on, and this keeps trying.")
                });
            }
            pause_after(failures).await;
            failures += 1;
        }
    }

    fn take(&self, seen: &mut Seen, message: &WatchResponse) -> Result<()> {
        let status: BatchStatus = serde_json::from_slice(&message.status_json)?;
        for (json, &index) in message.results_json.iter().zip(&message.result_cursors) {
            let result: RunResult = serde_json::from_slice(json)?;
            if let Stake::Worker(_, files) = self.stake
                && let Err(error) = files.save(&result)
            {
                tracing::warn!(
                    "result {} is stored, but its copy in bench/results could not be written: {error}",
                    result.id
                );
            }
            let is_news = index >= self.news_from;
            if result.outcome == Outcome::Cancelled || !is_news && !result.outcome.is_graded() {
                continue;
            }
            seen.counted.insert(result.id.clone());
            if is_news {
                self.announce(seen, &result, status.summary.runs);
            }
        }
        seen.progress.status(&status);
        (seen.cursor, seen.status) = (message.cursor, Some(status));
        Ok(())
    }

    fn announce(&self, seen: &mut Seen, result: &RunResult, runs: u32) {
        let arm = ArmName::from(result);
        let label = self.labels.get(&arm).cloned().unwrap_or_else(|| arm.to_string());
        seen.progress.result(result, &label, seen.counted.len(), runs);
        if runs <= RUNS_WITH_REPORTS && !self.format.is_json() {
            let mut out = stdout();
            // A reader that has left is no reason to stop paid work.
            seen.progress
                .suspend(|| {
                    write_report(&mut out, result, &label)
                        .and_then(|()| writeln!(out))
                        .and_then(|()| out.flush())
                })
                .ok();
        }
    }

    async fn conclude(&self, status: &BatchStatus, waiting: &[String]) -> Result<Exit> {
        let summary = &status.summary;
        let has_results = summary.counts.finished() > 0 || summary.runs == 0;
        let comparison = if has_results {
            Some(self.judge.compare(self.client, &self.selection).await?)
        } else {
            None
        };
        say(format!(
            "Batch {}: {} of {} finished{}.\n",
            self.batch,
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

        let resume = self.resume_command();
        let shortfall = match summary.state {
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
                self.program(),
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

impl<'a> Follow<'a> {
    pub fn new(
        client: &'a Client,
        batch: BatchId,
        format: Format,
        judge: &'a Judge,
        stake: Stake<'a>,
    ) -> Self {
        let selection = Selection { batches: vec![batch.clone()], ..Selection::default() };
        Self {
            client,
            batch,
            labels: HashMap::new(),
            news_from: 0,
            selection,
            format,
            judge,
            stake,
        }
    }

    /// For a batch that has just been submitted.
    pub fn of_plan(mut self, plan: &thunderjar_common::plan::Plan) -> Self {
        say(format!(
            "Batch {} of {}: {}",
            self.batch,
            safe(plan.experiment.as_str()),
            crate::view::plan::size(plan)
        ));
        self.labels =
            plan.arms.iter().map(ArmName::from).zip(crate::view::plan::arm_labels(plan)).collect();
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
}
