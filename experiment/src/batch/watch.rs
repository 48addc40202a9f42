//! Stays with a batch until it ends, through outages and interrupts.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use anyhow::{Result, bail, ensure};
use thunderjar_common::{
    connect::{is_outage, pause_after},
    ids::BatchId,
    result::RunResult,
    status::{BatchState, BatchStatus},
};
use tokio_stream::StreamExt;

use crate::{
    Event, Interrupted, Monitor, StoppedShort,
    client::{Client, WatchUpdate},
    local::LocalWorker,
    user_name,
};

pub struct Watch<'a> {
    pub client: &'a Client,
    pub monitor: &'a Monitor,
    pub batch: &'a BatchId,
    pub role: &'a WatchRole,
}

/// What this process is to the batch.
pub enum WatchRole {
    /// It is the batch's only worker, so the batch cannot go on without it.
    Worker(LocalWorker),
    /// It submitted the batch, and an interrupt cancels it.
    Submitter,
    Observer,
}

impl WatchRole {
    /// Plays the role for as long as `following` lasts.
    pub async fn during<T>(&self, following: impl Future<Output = Result<T>>) -> Result<T> {
        let followed = match self {
            Self::Worker(worker) => worker.work_during(following).await,
            _ => following.await,
        };
        followed.map_err(StoppedShort::unless_interrupted)
    }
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
    monitor: &'a Monitor,
    cursor: u64,
    status: Option<BatchStatus>,
    receive: &'a mut dyn FnMut(Arrival),
}

impl Seen<'_> {
    fn take(&mut self, WatchUpdate { status, results, cursor }: WatchUpdate) {
        for (result, cursor) in results {
            (self.receive)(Arrival { result, cursor, runs: status.summary.runs });
        }
        (self.cursor, self.status) = (cursor, Some(status));
    }

    fn has_ended(&self) -> bool {
        self.status.as_ref().is_some_and(BatchStatus::has_ended)
    }
}

impl Drop for Seen<'_> {
    fn drop(&mut self) {
        self.monitor.send(Event::FollowingEnded);
    }
}

impl Watch<'_> {
    pub async fn to_the_end(&self, receive: &mut dyn FnMut(Arrival)) -> Result<Watched> {
        let mut seen = Seen { monitor: self.monitor, cursor: 0, status: None, receive };
        let is_worker = matches!(self.role, WatchRole::Worker(_));
        let interrupted = tokio::select! {
            watched = self.stream(&mut seen, is_worker) => watched.map(|()| false)?,
            () = self.monitor.interrupted() => true,
        };
        let stuck = seen.status.as_ref().map(|status| status.waiting.clone()).unwrap_or_default();
        if !seen.has_ended() && !matches!(self.role, WatchRole::Observer) {
            if interrupted {
                self.monitor.send(Event::Stopping);
            }
            tokio::select! {
                stopped = self.stop(&mut seen) => stopped?,
                () = self.monitor.interrupted() => {}
            }
        }
        Ok(match seen.status.take() {
            Some(status) if !interrupted => Watched::Ended { status: status.into(), stuck },
            status => Watched::Interrupted {
                kept: status.map_or(0, |status| status.summary.counts.graded()),
            },
        })
    }

    /// One result for each run, in the order of their arms.
    pub async fn collect(&self) -> Result<Vec<RunResult>> {
        let mut results = BTreeMap::new();
        let mut receive = |Arrival { result, .. }| {
            results.insert(result.position.map(|position| (position.arm, position.draw)), result);
        };
        let Watched::Ended { status, stuck } = self.to_the_end(&mut receive).await? else {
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
        self.client.cancel(self.batch, &user_name()?, true).await?;
        if let WatchRole::Worker(worker) = self.role {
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
            let broke = match self.client.watch(self.batch, seen.cursor).await {
                Err(status) => status,
                Ok(updates) => {
                    let mut updates = pin!(updates);
                    loop {
                        match tokio::time::timeout(Duration::from_secs(1), updates.next()).await {
                            Ok(Some(Ok(update))) => {
                                failures = 0;
                                seen.take(update);
                            }
                            Ok(None) if seen.has_ended() => return Ok(()),
                            Ok(None) => break tonic::Status::unavailable("the stream ended"),
                            Ok(Some(Err(status))) => break status,
                            Err(_) => {}
                        }
                        seen.status
                            .iter()
                            .for_each(|status| self.monitor.send(Event::Status(status)));
                        if leaves_if_stuck
                            && seen.status.as_ref().is_some_and(|status| status.stuck)
                        {
                            return Ok(());
                        }
                    }
                }
            };
            let never_reached = seen.status.is_none() && matches!(self.role, WatchRole::Observer);
            if !is_outage(&broke) || never_reached {
                return Err(self.client.explain(broke));
            }
            if failures == 4 {
                self.monitor.send(Event::CoordinatorOutOfReach);
            }
            pause_after(failures).await;
            failures += 1;
        }
    }
}
