//! Follows a batch with agents to its end, and compares its arms.

use super::shared_failures::SharedFailures;
use std::collections::HashSet;

use anyhow::Result;
use thunderjar_common::{
    comparison::Comparison,
    ids::{BatchId, TaskId},
    query::Selection,
    result::Outcome,
    status::BatchStatus,
};

use super::watch::{Arrival, Watch, WatchRole, Watched};
use crate::{
    Checkout, Event, Monitor,
    client::{Client, CompareOptions},
    local::{
        LocalWorker, Machine, {self},
    },
    result_files::ResultFiles,
};

pub struct Followed {
    pub batch: BatchId,
    pub end: BatchEnd,
}

/// Whatever it is, the batch is stored and can be resumed.
pub enum BatchEnd {
    Ended(Box<BatchReport>),
    /// No agent was started, since the bases of these tasks could not be graded.
    BasesNotGraded(Vec<TaskId>),
    /// No agent was started, since these tasks pass untouched.
    BasesPass(Vec<TaskId>),
    /// No agent was started, since the solutions of these tasks do not pass.
    SolutionsFail(Vec<TaskId>),
    InterruptedBeforeAgents,
    /// With this many graded runs.
    Interrupted {
        kept: u32,
    },
}

pub struct BatchReport {
    pub status: BatchStatus,
    /// Why it was cancelled, if that was because it could not go on.
    pub stuck: Vec<String>,
    /// `None` if no run has finished.
    pub comparison: Option<Comparison>,
}

pub(super) struct Follow<'a> {
    pub watch: Watch<'a>,
    /// Results before this point in the journal are not news.
    pub news_from: u64,
    /// What to compare at the end.
    pub selection: Selection,
    pub files: Option<ResultFiles>,
}

impl<'a> Follow<'a> {
    pub fn new(watch: Watch<'a>) -> Self {
        Self {
            selection: Selection::of_batch(watch.batch.clone()),
            watch,
            news_from: 0,
            files: None,
        }
    }

    pub async fn run(self, options: &CompareOptions) -> Result<BatchEnd> {
        let Watch { client, monitor, .. } = self.watch;
        // A run can be counted again, after a resume or a late result.
        let (mut counted, mut shared) = (HashSet::new(), SharedFailures::default());
        let mut receive = |Arrival { result, cursor, runs }| {
            if let Some(Err(error)) = self.files.as_ref().map(|files| files.save(&result)) {
                let id = &result.id;
                monitor.send(Event::Warning(&format!("result {id} is stored, but its copy in bench/results could not be written: {error}")));
            }
            shared.add(&result);
            let is_news = cursor >= self.news_from && result.outcome != Outcome::Cancelled;
            if is_news || result.outcome.is_graded() {
                counted.insert(result.id.clone());
            }
            if is_news {
                monitor.send(Event::RunFinished { result: &result, done: counted.len(), runs });
            }
        };
        let (status, stuck) = match self.watch.to_the_end(&mut receive).await? {
            Watched::Ended { status, stuck } => (*status, stuck),
            Watched::Interrupted { kept } => return Ok(BatchEnd::Interrupted { kept }),
        };
        shared.warnings().for_each(|warning| monitor.send(Event::Warning(&warning)));
        let has_results = status.summary.counts.finished() > 0 || status.summary.runs == 0;
        let comparison =
            if has_results { Some(client.compare(&self.selection, options).await?) } else { None };
        Ok(BatchEnd::Ended(Box::new(BatchReport { status, stuck, comparison })))
    }

    async fn after_resuming(
        mut self,
        budget_usd: Option<f64>,
        options: &CompareOptions,
    ) -> Result<Followed> {
        let Watch { client, monitor, batch, role } = self.watch;
        monitor.send(Event::Starting);
        self.news_from = client.resume(batch, budget_usd).await?;
        Ok(Followed { batch: batch.clone(), end: role.during(self.run(options)).await? })
    }
}

/// Runs a batch's missing, cancelled and errored runs on this machine. `budget_usd` replaces its own.
pub async fn resume_here(
    checkout: &Checkout,
    machine: Machine,
    batch: &BatchId,
    budget_usd: Option<f64>,
    options: &CompareOptions,
    monitor: &Monitor,
) -> Result<Followed> {
    let data = checkout.data();
    let (client, files) = (&local::connect(&data).await?, ResultFiles::create(&checkout.root)?);
    let role = &WatchRole::Worker(
        LocalWorker::start(machine, checkout, &data, vec![batch.clone()], None).await?,
    );
    let follow =
        Follow { files: Some(files), ..Follow::new(Watch { client, monitor, batch, role }) };
    follow.after_resuming(budget_usd, options).await
}

/// The same on a fleet.
pub async fn resume_on_fleet(
    client: &Client,
    batch: &BatchId,
    budget_usd: Option<f64>,
    options: &CompareOptions,
    monitor: &Monitor,
) -> Result<Followed> {
    let watch = Watch { client, monitor, batch, role: &WatchRole::Submitter };
    Follow::new(watch).after_resuming(budget_usd, options).await
}

/// Follows a batch. An interrupt leaves it running.
pub async fn watch(
    client: &Client,
    batch: &BatchId,
    options: &CompareOptions,
    monitor: &Monitor,
) -> Result<Followed> {
    monitor.send(Event::Starting);
    let watch = Watch { client, monitor, batch, role: &WatchRole::Observer };
    Ok(Followed { batch: batch.clone(), end: Follow::new(watch).run(options).await? })
}
