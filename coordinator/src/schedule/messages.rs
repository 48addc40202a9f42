//! What goes into the scheduler and what comes out.

use std::{
    sync::Arc,
    time::{Instant, SystemTime},
};

use serde::{Deserialize, Serialize};
use thunderjar_common::{
    fleet::Need,
    ids::{AttemptId, BatchId, ResultId, RunIndex, UserName, WorkerId, WorkerName},
    plan::Plan,
    result::{Outcome, RunResult},
    status::BatchSummary,
};

#[derive(Clone, Copy)]
pub struct Now {
    /// For records.
    pub wall: SystemTime,
    /// For deadlines, which a clock that is set must not move.
    pub steady: Instant,
}

/// One stream of one worker. A later stream has a larger id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u64);

#[derive(Clone, Debug)]
pub enum Order {
    /// With the most that it may spend.
    Start(AttemptId, Arc<Plan>, Option<f64>),
    Stop(AttemptId),
    EndSpending(AttemptId),
    Drain,
    Probe(Need),
    TakeNewId,
}

/// An attempt that a worker is taken to hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub attempt: AttemptId,
    pub worker: WorkerId,
    pub worker_name: WorkerName,
    pub process: u64,
    /// The worker is part of a `thunderjar run`, so it does not come back once it has gone.
    pub exclusive: bool,
    pub started_at: SystemTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchRecord {
    pub summary: BatchSummary,
    /// Every draw before this one has finished, so quick runs cannot be over-represented in them.
    pub finished_draws: u32,
    /// Whether the number of runs depends on their results.
    pub adaptive: bool,
    pub journal_length: u64,
}

/// One line of a batch's journal. Replaying them in order rebuilds the batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Attempt(AttemptRecord),
    Resumed,
    /// `regrade` changed this run's outcome.
    Regraded(RunIndex, Outcome),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub run: RunIndex,
    pub number: u32,
    pub outcome: Outcome,
    pub standing: AttemptStanding,
    /// False where the coordinator wrote a silent worker off; its own account may still come.
    pub delivered: bool,
    pub cost_usd: Option<f64>,
    /// Whether it ended in an error that the agent may have caused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_doubtful: bool,
    /// What its prompt changed, where the batch is to settle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttemptStanding {
    /// It is the run's result.
    Counted,
    /// It gave no fair result, and another attempt follows.
    Retried,
    /// It came too late to count.
    Superseded,
}

#[derive(Clone, Debug)]
pub enum Write {
    Plan(BatchId, Arc<Plan>),
    Batch(BatchRecord),
    Lease(Lease),
    Release(AttemptId),
    Journal {
        batch: BatchId,
        index: u64,
        entry: Entry,
        result: Option<Box<RunResult>>,
    },
    /// The stored result with this id takes the grade of that run.
    Regrade(ResultId, Box<RunResult>),
}

/// The writes must be on disk, all or none, before any order is sent.
#[derive(Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    pub orders: Vec<(LinkId, Order)>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no batch {0}; `list batches` shows the ids")]
    UnknownBatch(BatchId),
    #[error("attempt {0} is not part of its batch")]
    UnknownRun(AttemptId),
    #[error("no connected worker is called {0:?}; `workers` shows the names")]
    UnknownWorker(String),
    #[error("batch {0} already exists with another plan; submit under a new id")]
    OtherPlan(BatchId),
    #[error("batch {0} belongs to {1}; add --force to cancel it anyway")]
    NotOwner(BatchId, UserName),
    #[error(
        "batch {0} cannot be read from the store ({1}); its results are not affected, and `cancel --force` closes it"
    )]
    UnreadableBatch(BatchId, String),
}
