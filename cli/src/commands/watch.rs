//! Stays with a batch until it ends, through outages and interrupts.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail, ensure};
use thunderjar_common::{
    connect::{is_outage, pause_after},
    ids::BatchId,
    result::RunResult,
    status::{BatchState, BatchStatus},
};
use thunderjar_proto::WatchResponse;
use thunderjar_worker::Worker;

use super::Signals;
use crate::{
    checkout::user_name,
    client::{Client, parse},
    exit::Interrupted,
    view::progress::{Progress, say},
};

pub struct Watch<'a> {
    pub client: &'a Client,
    pub batch: BatchId,
    pub stake: Stake<'a>,
}

/// What this command is to the batch.
#[derive(Clone, Copy)]
pub enum Stake<'a> {
    /// It is the batch's only worker, so the batch cannot go on without it.
    Worker(&'a Worker),
    /// It submitted the batch, and an interrupt cancels it.
    Submitter,
    Onlooker,
}

/// A result that has come to count.
pub struct Arrival {
    pub result: RunResult,
    /// Its place in the batch's journal.
    pub cursor: u64,
    /// How many runs the batch has.
    pub runs: u32,
}

pub enum Watched {
    /// `stuck` holds the reasons, if the batch was cancelled because it could not go on.
    Ended {
        status: Box<BatchStatus>,
        stuck: Vec<String>,
    },
    Interrupted {
        kept: u32,
    },
}

struct Seen<'a> {
    progress: Progress,
    cursor: u64,
    status: Option<BatchStatus>,
    receive: &'a mut dyn FnMut(&mut Progress, Arrival),
}

impl Seen<'_> {
    fn take(&mut self, message: &WatchResponse) -> Result<()> {
        let status: BatchStatus = parse(&message.status_json)?;
        for (json, &cursor) in message.results_json.iter().zip(&message.result_cursors) {
            (self.receive)(
                &mut self.progress,
                Arrival { result: parse(json)?, cursor, runs: status.summary.runs },
            );
        }
        self.progress.status(&status);
        (self.cursor, self.status) = (message.cursor, Some(status));
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.status.as_ref().is_some_and(BatchStatus::has_ended)
    }
}

impl Watch<'_> {
    pub fn program(&self) -> &'static str {
        if matches!(self.stake, Stake::Worker(_)) { "thunderjar" } else { "thunderjar-ctl" }
    }

    pub fn resume_command(&self) -> String {
        format!("{} resume {}", self.program(), self.batch)
    }

    pub async fn to_the_end(
        &self,
        signals: &mut Signals,
        receive: &mut dyn FnMut(&mut Progress, Arrival),
    ) -> Result<Watched> {
        let mut seen = Seen { progress: Progress::new(), cursor: 0, status: None, receive };
        let interrupted = tokio::select! {
            watched = self.stream(&mut seen, matches!(self.stake, Stake::Worker(_))) => watched.map(|()| false)?,
            () = signals.next() => true,
        };
        let stuck = seen.status.as_ref().map(|status| status.waiting.clone()).unwrap_or_default();
        if !seen.has_ended() && !matches!(self.stake, Stake::Onlooker) {
            if interrupted {
                seen.progress
                    .suspend(|| say("Stopping the runs. Press Ctrl-C again to leave at once."));
            }
            tokio::select! {
                stopped = self.stop(&mut seen) => stopped?,
                () = signals.next() => {}
            }
        }
        Ok(match seen.status {
            Some(status) if !interrupted => Watched::Ended { status: status.into(), stuck },
            status => Watched::Interrupted {
                kept: status.map_or(0, |status| status.summary.counts.graded()),
            },
        })
    }

    /// One result for each run, in the order of their arms.
    pub async fn collect(&self, signals: &mut Signals) -> Result<Vec<RunResult>> {
        let mut results = BTreeMap::new();
        let mut receive = |_: &mut Progress, Arrival { result, .. }| {
            results.insert(result.position.map(|position| (position.arm, position.draw)), result);
        };
        let Watched::Ended { status, stuck } = self.to_the_end(signals, &mut receive).await? else {
            bail!(Interrupted);
        };
        ensure!(stuck.is_empty(), "batch {} cannot go on: {}", self.batch, stuck.join("; "));
        ensure!(
            status.summary.state == BatchState::Done,
            "batch {} was cancelled; try again",
            self.batch
        );
        Ok(results.into_values().collect())
    }

    async fn stop(&self, seen: &mut Seen<'_>) -> Result<()> {
        self.client.cancel(&self.batch, &user_name()?, true).await?;
        if let Stake::Worker(worker) = self.stake {
            worker.stop();
        }
        // A worker that has gone silent would otherwise hold us until it is written off.
        tokio::time::timeout(Duration::from_secs(30), self.stream(seen, false))
            .await
            .unwrap_or(Ok(()))
    }

    async fn stream(&self, seen: &mut Seen<'_>, leaves_if_stuck: bool) -> Result<()> {
        let mut failures = 0;
        loop {
            let broke = match self.client.watch(&self.batch, seen.cursor).await {
                Err(status) => status,
                Ok(mut stream) => loop {
                    match tokio::time::timeout(Duration::from_secs(1), stream.message()).await {
                        Ok(Ok(Some(message))) => {
                            failures = 0;
                            seen.take(&message)?;
                        }
                        Ok(Ok(None)) if seen.has_ended() => return Ok(()),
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
}
